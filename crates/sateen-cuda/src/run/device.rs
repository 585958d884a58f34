//! One GPU: its context, its memory pool and its loaded code. It lives as long as the process.

use std::ffi::{CString, c_int};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sateen_plan::{Result, ensure};

use super::blas::Blas;
use super::disk::Disk;
use super::driver::{self, Driver, PoolProperties, call};
use super::library::Handle;
use super::nvrtc::Compiler;
use super::queue::Queue;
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
    pub pool: Handle,
    /// Its queues, which keep small blocks of the pool.
    pub queues: Mutex<Vec<Weak<Queue>>>,
    context: Handle,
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
        const CAPABILITY: [c_int; 2] = [75, 76];
        const RELEASE_THRESHOLD: c_int = 4;
        let (driver, mut id, mut capability, mut capacity) = (Driver::get()?, 0, [0; 2], 0);
        let (mut context, mut pool) = Default::default();
        // SAFETY: every pointer is to a local of the type that the driver takes.
        unsafe {
            call!(driver, cuDeviceGet(&mut id, ordinal as c_int))?;
            for (value, attribute) in capability.iter_mut().zip(CAPABILITY) {
                call!(driver, cuDeviceGetAttribute(value, attribute, id))?;
            }
            call!(driver, cuDeviceTotalMem_v2(&mut capacity, id))?;
        }
        let [major, minor] = capability;
        let architecture = (10 * major + minor) as u32;
        let supported = architecture >= OLDEST_ARCHITECTURE;
        ensure!(supported, Device, "cuda: GPU {ordinal} has compute capability {major}.{minor}, and 7.5 is the least");
        let properties = PoolProperties { allocation_type: 1, location_type: 1, location: id, ..Default::default() };
        // SAFETY: as above. The pool is ours alone, so keeping its memory changes nothing for other libraries.
        unsafe {
            call!(driver, cuDevicePrimaryCtxRetain(&mut context, id))?;
            let _current = Current::enter(driver, context)?;
            call!(driver, cuMemPoolCreate(&mut pool, &properties))?;
            call!(driver, cuMemPoolSetAttribute(pool, RELEASE_THRESHOLD, &u64::MAX))?;
        }
        let (queues, modules, blas, disk) =
            (Mutex::default(), Mutex::default(), OnceLock::new(), Disk::from_environment());
        let starts_early = architecture >= 90 && driver::version() >= Some((12, 3));
        Ok(Device { driver, ordinal, architecture, starts_early, capacity, pool, queues, context, modules, disk, blas })
    }

    /// Makes the device's context the calling thread's, which nearly every call to the driver needs.
    #[inline]
    pub fn enter(&self) -> Result<Current> {
        driver::ensure_not_forked()?;
        Current::enter(self.driver, self.context)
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

/// While it lives, a context is current. Another library's is then put back, since that is its choice of GPU.
pub struct Current(Option<(&'static Driver, Handle)>);

impl Current {
    #[inline]
    fn enter(driver: &'static Driver, context: Handle) -> Result<Current> {
        let mut before = Handle::default();
        // SAFETY: the pointer is to a local, and the context is retained for good.
        unsafe {
            call!(driver, cuCtxGetCurrent(&mut before))?;
            if before != context {
                call!(driver, cuCtxSetCurrent(context))?;
            }
        }
        Ok(Current((before != context && before != Handle::default()).then_some((driver, before))))
    }
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if let Some((driver, before)) = self.0 {
            // SAFETY: this thread had that context a moment ago.
            unsafe { (driver.cuCtxSetCurrent)(before) };
        }
    }
}

/// Loaded code.
pub struct Module {
    device: &'static Device,
    handle: Handle,
}

impl Module {
    /// A kernel, valid while the module lives.
    pub fn function(&self, name: &str) -> Result<Handle> {
        let (name, mut function) = (CString::new(name).expect("a kernel's name has no NUL"), Handle::default());
        // SAFETY: the module is loaded, and the pointers are to locals.
        unsafe { call!(self.device.driver, cuModuleGetFunction(&mut function, self.handle, name.as_ptr())) }?;
        Ok(function)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        if let Ok(_current) = self.device.enter() {
            // SAFETY: nothing can launch the module's kernels any more, and those that were launched are waited for.
            unsafe {
                (self.device.driver.cuCtxSynchronize)();
                (self.device.driver.cuModuleUnload)(self.handle);
            }
        }
    }
}
