//! One GPU: its context, its memory pool and its loaded code. It lives as long as the process.

use std::ffi::{CString, c_int};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sateen_plan::{Result, ensure};

use super::blas::Blas;
use super::context::Current;
use super::disk::Disk;
use super::driver::{self, Driver, PoolProperties, call};
use super::library::Handle;
use super::nvrtc::Compiler;
use super::queue::Queue;
use super::retired::{Quarantine, Retired};
use super::stream::Stream;
use crate::print::Program;

const OLDEST_ARCHITECTURE: u32 = 75;
/// When this many modules are loaded, the half that was used least recently is let go.
const MAX_MODULES: usize = 1024;

/// The number of GPUs. The error says whether the driver or NVRTC is missing.
pub fn count() -> Result<usize> {
    let (driver, mut count) = (Driver::get()?, 0);
    Compiler::get()?;
    // SAFETY: the pointer is to a local.
    unsafe { call!(driver, cuDeviceGetCount(&mut count)) }?;
    Ok(count as usize)
}

/// The number of the GPU whose memory holds `address`.
pub fn ordinal_of(address: usize) -> Result<usize> {
    const DEVICE_ORDINAL: c_int = 9;
    let (driver, mut ordinal) = (Driver::get()?, 0);
    // SAFETY: that attribute is an `int`. The driver only looks the address up.
    unsafe { call!(driver, cuPointerGetAttribute(&mut ordinal, DEVICE_ORDINAL, address)) }?;
    Ok(ordinal as usize)
}

pub struct Device {
    pub driver: &'static Driver,
    pub ordinal: usize,
    pub architecture: u32,
    /// Whether a kernel may start before the one ahead of it ends. Graphs allow that from CUDA 12.3 on.
    pub starts_early: bool,
    /// The bytes of its memory.
    pub capacity: usize,
    /// Its stream-ordered pool. Virtual GPUs, and Windows' TCC driver, may have none.
    pub pool: Option<Handle>,
    /// Its queues, which keep freed blocks.
    pub queues: Mutex<Vec<Weak<Queue>>>,
    pub quarantined: Quarantine,
    /// The bytes of other libraries' memory that are kept until its work is done.
    pub watched_bytes: AtomicUsize,
    pub context: Handle,
    /// What [`Device::has_exact_tensor_cores`] found.
    pub exact_tensor_cores: OnceLock<bool>,
    modules: Mutex<Modules>,
    disk: Option<Disk>,
    blas: OnceLock<Option<Blas>>,
}

/// Loaded modules by their printed source, each with the time of its last use.
#[derive(Default)]
struct Modules {
    loaded: FxHashMap<String, (Arc<Module>, usize)>,
    clock: usize,
}

impl Device {
    pub fn get(ordinal: usize) -> Result<&'static Device> {
        static DEVICES: Mutex<Vec<&'static Device>> = Mutex::new(Vec::new());
        let count = count()?;
        ensure!(ordinal < count, Device, "cuda: there is no GPU {ordinal}; this machine has {count}");
        let mut devices = DEVICES.lock();
        if let Some(device) = devices.iter().find(|device| device.ordinal == ordinal) {
            return Ok(device);
        }
        let device = Box::leak(Box::new(Device::open(ordinal)?));
        devices.push(device);
        Ok(device)
    }

    fn open(ordinal: usize) -> Result<Device> {
        /// The major and the minor compute capability, and whether memory pools are supported.
        const ATTRIBUTES: [c_int; 3] = [75, 76, 115];
        const RELEASE_THRESHOLD: c_int = 4;
        let (driver, mut id, mut attributes, mut capacity) = (Driver::get()?, 0, [0; 3], 0);
        let (mut context, mut pool) = Default::default();
        // SAFETY: every pointer is to a local of the type that the driver takes.
        unsafe {
            call!(driver, cuDeviceGet(&mut id, ordinal as c_int))?;
            for (value, attribute) in attributes.iter_mut().zip(ATTRIBUTES) {
                call!(driver, cuDeviceGetAttribute(value, attribute, id))?;
            }
            call!(driver, cuDeviceTotalMem_v2(&mut capacity, id))?;
        }
        let [major, minor, has_pools] = attributes;
        let architecture = (10 * major + minor) as u32;
        let supported = architecture >= OLDEST_ARCHITECTURE;
        ensure!(supported, Device, "cuda: GPU {ordinal} has compute capability {major}.{minor}, and 7.5 is the least");
        let properties = PoolProperties { allocation_type: 1, location_type: 1, location: id, ..Default::default() };
        // SAFETY: as above. The pool is ours alone, so keeping its memory changes nothing for other libraries.
        unsafe {
            call!(driver, cuDevicePrimaryCtxRetain(&mut context, id))?;
            let _current = Current::enter(driver, context)?.beside_captures()?;
            if has_pools != 0 {
                call!(driver, cuMemPoolCreate(&mut pool, &properties))?;
                call!(driver, cuMemPoolSetAttribute(pool, RELEASE_THRESHOLD, &u64::MAX))?;
            }
        }
        Ok(Device {
            driver,
            ordinal,
            architecture,
            starts_early: architecture >= 90 && driver::version() >= Some((12, 3)),
            capacity,
            pool: (has_pools != 0).then_some(pool),
            queues: Mutex::default(),
            quarantined: Quarantine::default(),
            watched_bytes: AtomicUsize::new(0),
            context,
            exact_tensor_cores: OnceLock::new(),
            modules: Mutex::default(),
            disk: Disk::from_environment(),
            blas: OnceLock::new(),
        })
    }

    /// Makes the device's context the calling thread's. That is enough to launch a kernel.
    #[inline]
    pub fn make_current(&self) -> Result<Current> {
        Current::enter(self.driver, self.context)
    }

    /// Prepares the calling thread for any call to the driver.
    #[inline]
    pub fn enter(&self) -> Result<Current> {
        self.make_current()?.beside_captures()
    }

    /// Lets go of things that any stream may still be using. The child of a `fork` has nothing to release.
    pub fn quarantine(&self, things: impl IntoIterator<Item = Retired>) {
        if driver::ensure_not_forked().is_ok() {
            self.quarantined.admit(things);
        }
    }

    /// cuBLAS, if it is installed. The context must be current.
    pub fn blas(&self) -> Option<&Blas> {
        self.blas.get_or_init(Blas::open).as_ref()
    }

    /// A program's code, and whether it is new to this process. The context must be current.
    pub fn module(&'static self, program: &Program) -> Result<(Arc<Module>, bool)> {
        let printed = program.printed();
        {
            let Modules { loaded, clock } = &mut *self.modules.lock();
            *clock += 1;
            if let Some((module, used)) = loaded.get_mut(&printed) {
                *used = *clock;
                return Ok((module.clone(), false));
            }
        }
        // No lock is held while compiling: threads compile side by side, at worst the same thing.
        let module = Arc::new(self.build(program)?);
        if !program.table.is_empty() {
            module.fill_table(&program.table)?;
        }
        let Modules { loaded, clock } = &mut *self.modules.lock();
        if loaded.len() >= MAX_MODULES {
            let mut times: Vec<usize> = loaded.values().map(|&(_, used)| used).collect();
            let median = *times.select_nth_unstable(MAX_MODULES / 2).1;
            loaded.retain(|_, (_, used)| *used > median);
        }
        loaded.insert(printed, (module.clone(), *clock));
        Ok((module, true))
    }

    fn build(&'static self, program: &Program) -> Result<Module> {
        let (compiler, source) = (Compiler::get()?, program.source());
        let options = compiler.options(self.architecture);
        let key = format!("// NVRTC {:?} {}\n{source}", compiler.version, options.join(" "));
        if let Some(Ok(module)) = self.disk.as_ref().and_then(|disk| disk.read(&key)).map(|image| self.load(&image)) {
            return Ok(module);
        }
        let image = compiler.compile(&source, &options)?;
        self.disk.iter().for_each(|disk| disk.write(&key, &image));
        self.load(&image)
    }

    fn load(&'static self, image: &[u8]) -> Result<Module> {
        let mut handle = Handle::default();
        // SAFETY: the image is whole, as NVRTC made it.
        unsafe { call!(self.driver, cuModuleLoadData(&mut handle, image.as_ptr())) }?;
        Ok(Module { device: self, handle })
    }
}

/// Loaded code.
pub struct Module {
    device: &'static Device,
    handle: Handle,
}

impl Module {
    /// Copies to the global variable `table`. The copy has a stream of its own, so it waits for no other work, and it
    /// has ended before any stream can launch the module's kernels.
    fn fill_table(&self, bytes: &[u8]) -> Result<()> {
        let (driver, stream, mut address, mut size) = (self.device.driver, Stream::create(self.device)?, 0, 0);
        // SAFETY: the module is loaded, and the pointers are to locals.
        unsafe { call!(driver, cuModuleGetGlobal_v2(&mut address, &mut size, self.handle, c"table".as_ptr())) }?;
        ensure!(size == bytes.len(), Device, "cuda: a module's table has {size} bytes, not {}", bytes.len());
        // SAFETY: the variable has that many bytes, and the copy has ended before this function returns.
        unsafe {
            call!(driver, cuMemcpyHtoDAsync_v2(address, bytes.as_ptr(), size, stream.handle))?;
            call!(driver, cuStreamSynchronize(stream.handle))
        }
    }

    /// A kernel, valid while the module lives, that may be launched with so many bytes of dynamic shared memory.
    pub fn function(&self, name: &str, shared_bytes: u32) -> Result<Handle> {
        const MAX_DYNAMIC_SHARED_SIZE: c_int = 8;
        let (name, mut function) = (CString::new(name).expect("a kernel's name has no NUL"), Handle::default());
        // SAFETY: the module is loaded, and the pointers are to locals.
        unsafe { call!(self.device.driver, cuModuleGetFunction(&mut function, self.handle, name.as_ptr())) }?;
        if shared_bytes > 0 {
            // SAFETY: the kernel was just found.
            unsafe {
                call!(self.device.driver, cuFuncSetAttribute(function, MAX_DYNAMIC_SHARED_SIZE, shared_bytes as c_int))
            }?;
        }
        Ok(function)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        self.device.quarantine([Retired::Module(self.handle)]);
    }
}
