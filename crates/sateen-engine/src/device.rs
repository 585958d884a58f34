//! Devices: a memory, a queue of work on it, and what is cached and counted for them.

use std::any::Any;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use sateen_cpu::{Cpu, Immediate, Isa, interrupt};
#[cfg(feature = "cuda")]
use sateen_cuda::Cuda;
use sateen_plan::backend::Address;
use sateen_plan::{Backend, Error, Result, ensure, error};

use crate::plans::PlanCache;

/// Where tensors live and work runs: the CPU, or one stream of one GPU.
///
/// Clones are the same device. Two devices are equal if they share memory, whatever their streams.
#[derive(Clone)]
pub struct Device(Reference);

/// Every array holds its device, so the default queues, which last as long as the process, are not counted.
#[derive(Clone)]
enum Reference {
    Lasting(&'static Queue),
    Counted(Arc<Queue>),
}

impl std::ops::Deref for Reference {
    type Target = Queue;

    #[inline]
    fn deref(&self) -> &Queue {
        match self {
            Reference::Lasting(queue) => queue,
            Reference::Counted(queue) => queue,
        }
    }
}

struct Queue {
    /// An error here is a bad setting in the environment, which every use reports.
    backend: Result<Arc<dyn Backend>>,
    gpu: Option<usize>,
    /// The loops for small work that has no plan. Only the CPU's default queue has them.
    immediate: Option<Immediate>,
    plans: Arc<PlanCache>,
    counters: [AtomicU64; 5],
    /// The scratch memory of the last launch that needed some, kept for the next.
    workspace: Mutex<Option<(Address, usize)>>,
}

/// What a device has done since it was made. Subtract two readings to count what lies between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Kernels launched. A reduction that is split among threads counts once, and so does a replay on a GPU.
    pub launches: u64,
    /// Plans that had to be made, because work of that structure and those shapes had not run lately.
    pub plans: u64,
    /// Kernels that had to be compiled, or loaded from the disk cache.
    pub compilations: u64,
    /// Allocations for tensors and temporaries, from the pool or not.
    pub allocations: u64,
    /// The bytes of those allocations.
    pub allocated_bytes: u64,
}

impl std::ops::Sub for Stats {
    type Output = Stats;

    fn sub(self, earlier: Stats) -> Stats {
        Stats {
            launches: self.launches.saturating_sub(earlier.launches),
            plans: self.plans.saturating_sub(earlier.plans),
            compilations: self.compilations.saturating_sub(earlier.compilations),
            allocations: self.allocations.saturating_sub(earlier.allocations),
            allocated_bytes: self.allocated_bytes.saturating_sub(earlier.allocated_bytes),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Counter {
    Launches,
    Plans,
    Compilations,
    Allocations,
    AllocatedBytes,
}

/// The default stream of each GPU that has been asked for.
static OPENED: Mutex<BTreeMap<usize, Device>> = Mutex::new(BTreeMap::new());

/// The default streams of the GPUs that are in use.
pub fn opened_gpus() -> Vec<Device> {
    OPENED.lock().values().cloned().collect()
}

#[cfg(feature = "cuda")]
fn open_gpu(ordinal: usize) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(Cuda::open(ordinal)?))
}

#[cfg(not(feature = "cuda"))]
fn open_gpu(ordinal: usize) -> Result<Arc<dyn Backend>> {
    Err(error!(Device, "cuda:{ordinal}: Sateen was built without its feature `cuda`"))
}

thread_local! {
    static ALLOCATION_FORBIDDEN: Cell<bool> = const { Cell::new(false) };
}

impl Device {
    fn new(backend: Result<Arc<dyn Backend>>, gpu: Option<usize>, plans: Arc<PlanCache>) -> Device {
        Device(Reference::Counted(Arc::new(Queue::new(backend, gpu, plans))))
    }

    fn lasting(backend: Result<Arc<dyn Backend>>, gpu: Option<usize>) -> Device {
        let mut queue = Box::new(Queue::new(backend, gpu, Arc::default()));
        queue.immediate =
            queue.backend.as_deref().ok().and_then(|it| (it as &dyn Any).downcast_ref()).map(Immediate::new);
        Device(Reference::Lasting(Box::leak(queue)))
    }

    /// The CPU, with the threads and the instruction set that `SATEEN_THREADS` and `SATEEN_ISA` choose.
    #[inline]
    pub fn cpu() -> Device {
        static CPU: LazyLock<Device> =
            LazyLock::new(|| Device::lasting(Cpu::new().map(|cpu| Arc::new(cpu) as _), None));
        CPU.clone()
    }

    /// The CPU with a given instruction set and number of threads.
    #[doc(hidden)]
    pub fn cpu_with(isa: Isa, threads: usize) -> Result<Device> {
        Ok(Device::new(Ok(Arc::new(Cpu::with(isa, threads)?)), None, Arc::default()))
    }

    /// The default stream of a GPU. The error says what is missing: the feature `cuda`, the driver, NVRTC or that GPU.
    pub fn cuda(ordinal: usize) -> Result<Device> {
        let mut opened = OPENED.lock();
        if let Some(device) = opened.get(&ordinal) {
            return Ok(device.clone());
        }
        let device = Device::lasting(Ok(open_gpu(ordinal)?), Some(ordinal));
        Ok(opened.entry(ordinal).or_insert(device).clone())
    }

    /// The first GPU if one can be used, else the CPU.
    pub fn best() -> Device {
        Device::cuda(0).unwrap_or_else(|_| Device::cpu())
    }

    /// The CPU, then every GPU that can be used.
    pub fn all() -> Vec<Device> {
        #[cfg(feature = "cuda")]
        let count = sateen_cuda::count().unwrap_or(0);
        #[cfg(not(feature = "cuda"))]
        let count = 0;
        let gpus = (0..count).filter_map(|ordinal| Device::cuda(ordinal).ok());
        std::iter::once(Device::cpu()).chain(gpus).collect()
    }

    /// Whether this is the CPU.
    #[inline]
    pub fn is_cpu(&self) -> bool {
        self.0.gpu.is_none()
    }

    /// The number of the GPU, if this is one.
    pub fn cuda_ordinal(&self) -> Option<usize> {
        self.0.gpu
    }

    /// The `CUstream` that work is queued on, if this is a GPU.
    pub fn cuda_stream(&self) -> Option<usize> {
        #[cfg(feature = "cuda")]
        if let Some(cuda) = self.as_cuda() {
            return Some(cuda.stream());
        }
        None
    }

    #[cfg(feature = "cuda")]
    fn as_cuda(&self) -> Option<&Cuda> {
        (self.backend().ok()? as &dyn Any).downcast_ref()
    }

    /// The same device with a new stream and its own [`Stats`]. On the CPU, where calls do not queue, only the latter
    /// is new. A tensor may be used on any stream of its device; Sateen orders the uses.
    pub fn new_stream(&self) -> Result<Device> {
        #[cfg(feature = "cuda")]
        if let Some(cuda) = self.as_cuda() {
            return Ok(self.with_backend(Arc::new(cuda.new_stream()?)));
        }
        Ok(self.with_backend(self.0.backend.clone()?))
    }

    fn with_backend(&self, backend: Arc<dyn Backend>) -> Device {
        Device::new(Ok(backend), self.0.gpu, self.0.plans.clone())
    }

    /// The same GPU with the caller's stream. 0 and 1 are the legacy default stream, and 2 is the default stream of
    /// whichever thread gives the work. While another library captures the stream as a graph, work on it is an error.
    ///
    /// # Safety
    /// `stream` is a `CUstream` of this GPU's primary context, which outlives the device and every tensor used on it.
    #[cfg(feature = "cuda")]
    pub unsafe fn adopt_stream(&self, stream: usize) -> Result<Device> {
        let cuda = self.as_cuda().ok_or_else(|| error!(Device, "adopt_stream: the CPU has no streams"))?;
        // SAFETY: the caller vouches for the stream.
        Ok(self.with_backend(Arc::new(unsafe { cuda.adopt_stream(stream) }?)))
    }

    /// The GPU whose memory holds `address`.
    #[doc(hidden)]
    #[cfg(feature = "cuda")]
    pub fn holding(address: usize) -> Result<Device> {
        Device::cuda(if sateen_cuda::count()? > 1 { sateen_cuda::ordinal_of(address)? } else { 0 })
    }

    /// Makes this stream's later work wait for the work given so far to `other`, a stream of the same device.
    #[doc(hidden)]
    pub fn follow(&self, other: &Device) -> Result<()> {
        ensure!(self == other, Device, "a stream of {self} cannot follow one of {other}");
        self.backend()?.follow(other.backend()?)
    }

    /// Runs `work` with this GPU, if it is one, as the current GPU of other libraries.
    #[doc(hidden)]
    #[cfg(feature = "cuda")]
    pub fn while_current<R>(&self, work: impl FnOnce() -> R) -> Result<R> {
        match self.as_cuda() {
            Some(cuda) => cuda.while_current(work),
            None => Ok(work()),
        }
    }

    /// Whether so much foreign memory awaits the end of queued work that [`Device::catch_up`] should precede any more.
    #[doc(hidden)]
    #[cfg(feature = "cuda")]
    pub fn keeps_too_much(&self) -> bool {
        self.as_cuda().is_some_and(Cuda::keeps_too_much)
    }

    /// Waits until [`Device::keeps_too_much`] is false.
    #[doc(hidden)]
    #[cfg(feature = "cuda")]
    pub fn catch_up(&self) -> Result<()> {
        self.as_cuda().map_or(Ok(()), Cuda::catch_up)
    }

    /// Waits until the work queued on this stream is done.
    pub fn synchronize(&self) -> Result<()> {
        self.backend()?.wait()
    }

    /// The counts of this stream's work so far.
    pub fn stats(&self) -> Stats {
        let [launches, plans, compilations, allocations, allocated_bytes] =
            self.0.counters.each_ref().map(|n| n.load(Relaxed));
        Stats { launches, plans, compilations, allocations, allocated_bytes }
    }

    /// Gives the memory that is pooled for reuse back to the system.
    pub fn release_pool(&self) -> Result<()> {
        self.0.release_workspace();
        self.backend()?.release_pool()
    }

    /// Runs `work`, in which any allocation of a tensor or a temporary by this thread, on any device, is an error.
    pub fn without_allocation<R>(work: impl FnOnce() -> R) -> R {
        struct Restore(bool);
        impl Drop for Restore {
            fn drop(&mut self) {
                Device::forbid_allocation(self.0);
            }
        }
        let _restore = Restore(Device::forbid_allocation(true));
        work()
    }

    /// Sets whether this thread's allocations are errors, and gives the earlier setting.
    #[doc(hidden)]
    pub fn forbid_allocation(forbidden: bool) -> bool {
        ALLOCATION_FORBIDDEN.replace(forbidden)
    }

    #[inline]
    pub(crate) fn forbids_allocation() -> bool {
        ALLOCATION_FORBIDDEN.get()
    }

    /// Whether both are the same stream of the same device.
    #[doc(hidden)]
    #[inline]
    pub fn is_same_queue(&self, other: &Device) -> bool {
        std::ptr::eq::<Queue>(&*self.0, &*other.0)
    }

    #[inline]
    pub(crate) fn backend(&self) -> Result<&dyn Backend> {
        self.0.backend.as_deref().map_err(Error::clone)
    }

    #[inline]
    pub(crate) fn immediate(&self) -> Option<&Immediate> {
        self.0.immediate.as_ref()
    }

    #[inline]
    pub(crate) fn plans(&self) -> &PlanCache {
        &self.0.plans
    }

    #[inline]
    pub(crate) fn count(&self, counter: Counter, amount: usize) {
        self.0.counters[counter as usize].fetch_add(amount as u64, Relaxed);
    }

    pub(crate) fn allocate(&self, bytes: usize) -> Result<Address> {
        ensure!(!ALLOCATION_FORBIDDEN.get(), Memory, "allocation of {bytes} bytes on {self}, where none is allowed");
        ensure!(bytes <= isize::MAX as usize / 2, Memory, "out of memory: cannot allocate {bytes} bytes on {self}");
        if bytes >= 1 << 22 && self.is_cpu() {
            // Filling this much on the host takes a while, and an interrupt in the meantime must not be missed.
            _ = interrupt::check(bytes);
        }
        let address = self.backend()?.allocate(bytes)?;
        self.count(Counter::Allocations, 1);
        self.count(Counter::AllocatedBytes, bytes);
        Ok(address)
    }

    /// Frees memory after the work queued so far: on this stream, or if it is `shared` with another library, on any.
    ///
    /// # Safety
    /// `address` came from `allocate(bytes)` on this device, and no later work uses it.
    #[inline]
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub(crate) unsafe fn free(&self, address: Address, bytes: usize, shared: bool) {
        // SAFETY: the caller's promises are the same.
        unsafe {
            #[cfg(feature = "cuda")]
            if let Some(cuda) = shared.then(|| self.as_cuda()).flatten() {
                return cuda.free_shared(address, bytes);
            }
            self.backend().into_iter().for_each(|backend| backend.free(address, bytes))
        }
    }

    /// As [`Device::free`], for `bytes` of foreign memory that `keeper` keeps alive. On a GPU this does not wait, and
    /// another thread may drop the keeper.
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub(crate) fn drop_after_work(&self, keeper: Box<dyn Any + Send + Sync>, bytes: usize, shared: bool) {
        #[cfg(feature = "cuda")]
        if let Some(cuda) = self.as_cuda() {
            cuda.drop_after_work(keeper, bytes, shared);
        }
    }

    /// Calls `launch` with scratch memory that no other call has meanwhile. Later work on this stream may reuse it.
    pub(crate) fn with_workspace<R>(&self, bytes: usize, launch: impl FnOnce(Address) -> Result<R>) -> Result<R> {
        /// The largest workspace that is kept.
        const KEPT: usize = 32 << 20;
        if bytes == 0 {
            return launch(0);
        }
        let spare = self.0.workspace.lock().take_if(|&mut (_, size)| size >= bytes);
        let workspace = spare.map_or_else(|| self.backend()?.allocate(bytes).map(|address| (address, bytes)), Ok)?;
        let result = launch(workspace.0);
        let unwanted = if workspace.1 <= KEPT { self.0.workspace.lock().replace(workspace) } else { Some(workspace) };
        self.0.free_workspace(unwanted);
        result
    }
}

impl Queue {
    fn new(backend: Result<Arc<dyn Backend>>, gpu: Option<usize>, plans: Arc<PlanCache>) -> Queue {
        Queue { backend, gpu, immediate: None, plans, counters: Default::default(), workspace: Mutex::new(None) }
    }

    fn free_workspace(&self, workspace: Option<(Address, usize)>) {
        if let (Some((address, bytes)), Ok(backend)) = (workspace, &self.backend) {
            // SAFETY: it was allocated and used on this queue alone, and whoever passes it here held its only copy.
            unsafe { backend.free(address, bytes) }
        }
    }

    fn release_workspace(&self) {
        self.free_workspace(self.workspace.lock().take());
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.release_workspace();
    }
}

impl Default for Device {
    fn default() -> Device {
        Device::cpu()
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Device) -> bool {
        self.0.gpu == other.0.gpu
    }
}

impl Eq for Device {}

impl std::hash::Hash for Device {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.gpu.hash(state);
    }
}

/// Parses `cpu`, `cuda` or `cuda:N`, and opens that device.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Device> {
        match (name, name.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok())) {
            ("cpu", _) => Ok(Device::cpu()),
            ("cuda", _) => Device::cuda(0),
            (_, Some(ordinal)) => Device::cuda(ordinal),
            _ => Err(error!(Value, "unknown device {name:?}: expected \"cpu\", \"cuda\" or \"cuda:N\"")),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.gpu.map_or("cpu".into(), |ordinal| format!("cuda:{ordinal}")))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
