//! The CUDA driver's entry points and errors.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use sateen_plan::{Error, ErrorKind, Result, ensure, error};

use super::library::{self, Handle, entry_points};

pub const OUT_OF_MEMORY: c_int = 2;
pub const NOT_READY: c_int = 600;

/// `CUmemPoolProps`.
#[derive(Default)]
#[repr(C)]
pub struct PoolProperties {
    pub allocation_type: c_int,
    pub handle_types: c_int,
    pub location_type: c_int,
    pub location: c_int,
    pub reserved: [u64; 9],
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfiguration {
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub stream: Handle,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: c_uint,
}

/// `CUlaunchAttribute`: a number, and its value.
#[repr(C)]
pub struct LaunchAttribute(u64, [u64; 8]);

/// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`: the kernel waits for the one before it by itself.
pub static EARLY_START: LaunchAttribute = LaunchAttribute(6, [1, 0, 0, 0, 0, 0, 0, 0]);

/// `CUgraphEdgeData` that does for the later of two kernels what [`EARLY_START`] does in a stream: the port and the type
/// are both "programmatic".
pub static EARLY_START_EDGE: [u8; 8] = [1, 0, 1, 0, 0, 0, 0, 0];

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub parameters: *mut *mut c_void,
    pub extra: *mut *mut c_void,
    /// A kernel and a context, which stand in for a null `function`.
    pub unused: [Handle; 2],
}

entry_points! {
    /// The driver API, as of CUDA 12.0.
    Driver {
        cuInit(c_uint);
        cuDriverGetVersion(*mut c_int);
        cuGetErrorString(c_int, *mut *const c_char);
        cuDeviceGetCount(*mut c_int);
        cuDeviceGet(*mut c_int, c_int);
        cuDeviceGetAttribute(*mut c_int, c_int, c_int);
        cuDeviceTotalMem_v2(*mut usize, c_int);
        cuDevicePrimaryCtxRetain(*mut Handle, c_int);
        cuCtxGetCurrent(*mut Handle);
        cuCtxPushCurrent_v2(Handle);
        cuCtxPopCurrent_v2(*mut Handle);
        cuCtxSynchronize();
        cuThreadExchangeStreamCaptureMode(*mut c_int);
        cuPointerGetAttribute(*mut c_int, c_int, usize);
        cuMemAlloc_v2(*mut usize, usize);
        cuMemFree_v2(usize);
        cuMemPoolCreate(*mut Handle, *const PoolProperties);
        cuMemPoolSetAttribute(Handle, c_int, *const u64);
        cuMemPoolTrimTo(Handle, usize);
        cuMemAllocFromPoolAsync(*mut usize, usize, Handle, Handle);
        cuMemFreeAsync(usize, Handle);
        cuMemcpyHtoDAsync_v2(usize, *const u8, usize, Handle);
        cuMemcpyDtoHAsync_v2(*mut u8, usize, usize, Handle);
        cuModuleLoadData(*mut Handle, *const u8);
        cuModuleUnload(Handle);
        cuModuleGetGlobal_v2(*mut usize, *mut usize, Handle, *const c_char);
        cuModuleGetFunction(*mut Handle, Handle, *const c_char);
        cuFuncSetAttribute(Handle, c_int, c_int);
        cuLaunchKernelEx(*const LaunchConfiguration, Handle, *mut *mut c_void, *mut *mut c_void);
        cuStreamCreate(*mut Handle, c_uint);
        cuStreamDestroy_v2(Handle);
        cuStreamSynchronize(Handle);
        cuStreamWaitEvent(Handle, Handle, c_uint);
        cuStreamQuery(Handle);
        cuStreamIsCapturing(Handle, *mut c_int);
        cuEventCreate(*mut Handle, c_uint);
        cuEventRecord(Handle, Handle);
        cuEventQuery(Handle);
        cuEventDestroy_v2(Handle);
        cuGraphCreate(*mut Handle, c_uint);
        cuGraphAddKernelNode_v2(*mut Handle, Handle, *const Handle, usize, *const KernelNode);
        cuGraphAddDependencies(Handle, *const Handle, *const Handle, usize);
        cuGraphExecKernelNodeSetParams_v2(Handle, Handle, *const KernelNode);
        cuGraphInstantiateWithFlags(*mut Handle, Handle, u64);
        cuGraphDestroy(Handle);
        cuGraphLaunch(Handle, Handle);
        cuGraphExecDestroy(Handle);
    }
    // From CUDA 12.3 and 12.5 on.
    newer {
        cuGraphAddDependencies_v2(Handle, *const Handle, *const Handle, *const [u8; 8], usize);
        cuCtxRecordEvent(Handle, Handle);
    }
}

/// Calls a function of the driver, and turns its status into a `Result`. It needs an `unsafe` block.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),*)) => {
        $driver.check(($driver.$name)($($argument),*), stringify!($name))
    };
}
pub(super) use call;

static FORKED: AtomicBool = AtomicBool::new(false);

/// An error in a child of `fork`, where the parent's driver state is of no use.
#[inline]
pub fn ensure_not_forked() -> Result<()> {
    ensure!(
        !FORKED.load(Ordering::Relaxed),
        Device,
        "cuda: this process was forked after CUDA had started, and cannot use it; start it with 'spawn' instead"
    );
    Ok(())
}

#[cfg(unix)]
fn watch_for_fork() {
    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic, which is allowed between `fork` and `exec`.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
}

/// The library, before it is initialised.
fn loaded() -> Result<&'static Driver> {
    static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
    let load = || {
        let name = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
        let library = library::open(name).ok_or_else(|| error!(Device, "cuda: no NVIDIA driver was found ({name})"))?;
        Driver::find(library).map_err(|name| error!(Device, "cuda: the NVIDIA driver is too old: it lacks {name}"))
    };
    DRIVER.get_or_init(load).as_ref().map_err(Error::clone)
}

/// The newest major and minor version of CUDA that the driver runs, if there is a driver.
pub fn version() -> Option<(u32, u32)> {
    let (driver, mut version) = (loaded().ok()?, 0);
    // SAFETY: the pointer is to a local, and this call needs no initialisation.
    unsafe { call!(driver, cuDriverGetVersion(&mut version)) }.ok()?;
    Some((version as u32 / 1000, version as u32 % 1000 / 10))
}

impl Driver {
    /// The driver, loaded and initialised.
    pub fn get() -> Result<&'static Driver> {
        static STARTED: OnceLock<Result<&'static Driver>> = OnceLock::new();
        ensure_not_forked()?;
        let start = || {
            let driver = loaded()?;
            ensure!(version() >= Some((12, 0)), Device, "cuda: the NVIDIA driver is older than CUDA 12");
            // SAFETY: the flags must be 0.
            unsafe { call!(driver, cuInit(0)) }?;
            #[cfg(unix)]
            watch_for_fork();
            Ok(driver)
        };
        STARTED.get_or_init(start).clone()
    }

    #[inline]
    pub fn check(&self, status: c_int, function: &str) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.error(status, function)) }
    }

    #[cold]
    fn error(&self, status: c_int, function: &str) -> Error {
        let mut text = std::ptr::null();
        // SAFETY: the driver leaves null or a static C string in `text`.
        let cause = unsafe {
            (self.cuGetErrorString)(status, &mut text);
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        let kind = if status == OUT_OF_MEMORY { ErrorKind::Memory } else { ErrorKind::Device };
        Error::new(kind, format!("cuda: {} (error {status} in {function})", cause.to_string_lossy()))
    }
}
