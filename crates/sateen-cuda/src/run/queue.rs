//! A CUDA stream as a [`Backend`].

use std::any::Any;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use sateen_plan::backend::{Address, Arguments, Prepared};
use sateen_plan::{Backend, ErrorKind, Result, Task, ensure, error};

use super::device::Device;
use super::driver::{self, call};
use super::library::Handle;
use super::prepared::Ready;

const LEGACY_STREAM: Handle = Handle(1);
const PER_THREAD_STREAM: Handle = Handle(2);

/// The driver's pool takes a microsecond or two, as long as a small launch. So a queue keeps freed blocks of up to this
/// many bytes for itself, by powers of two.
const SMALL: usize = 1 << 20;
const SMALLEST: usize = 256;
const CLASSES: usize = (SMALL / SMALLEST).ilog2() as usize + 1;
/// The most blocks that a queue keeps of each size.
const KEPT: usize = 32;
/// An upload of up to this many bytes does not wait for the queue.
const SMALL_UPLOAD: usize = 64 << 10;

/// One stream of one GPU. Clones are the same queue.
#[derive(Clone)]
pub struct Cuda(Arc<Queue>);

pub struct Queue {
    device: &'static Device,
    stream: Handle,
    owned: bool,
    kept: Mutex<[Vec<Address>; CLASSES]>,
}

impl Cuda {
    /// The default queue of a GPU: the legacy default stream of its primary context, as in PyTorch and CuPy.
    pub fn open(ordinal: usize) -> Result<Cuda> {
        Ok(Cuda::on(Device::get(ordinal)?, LEGACY_STREAM, false))
    }

    /// A new stream on the same GPU, which runs beside the others.
    pub fn new_stream(&self) -> Result<Cuda> {
        const NON_BLOCKING: u32 = 1;
        let (device, mut stream) = (self.0.device, Handle::default());
        let _current = device.enter()?;
        // SAFETY: the pointer is to a local.
        unsafe { call!(device.driver, cuStreamCreate(&mut stream, NON_BLOCKING)) }?;
        Ok(Cuda::on(device, stream, true))
    }

    /// The caller's stream on the same GPU. 0 and 1 are the legacy default stream, and 2 the per-thread one.
    ///
    /// # Safety
    /// `handle` is a stream of this GPU's primary context, and outlives the queue.
    pub unsafe fn adopt_stream(&self, handle: usize) -> Result<Cuda> {
        driver::ensure_not_forked()?;
        Ok(Cuda::on(self.0.device, Handle(handle.max(LEGACY_STREAM.0)), false))
    }

    /// The GPU's number.
    pub fn ordinal(&self) -> usize {
        self.0.device.ordinal
    }

    /// The `CUstream`.
    pub fn stream(&self) -> usize {
        self.0.stream.0
    }

    fn on(device: &'static Device, stream: Handle, owned: bool) -> Cuda {
        let queue = Arc::new(Queue { device, stream, owned, kept: Mutex::default() });
        let mut queues = device.queues.lock();
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(&queue));
        Cuda(queue)
    }
}

/// The size class of a small block.
fn class_of(bytes: usize) -> Option<usize> {
    (bytes <= SMALL).then(|| bytes.div_ceil(SMALLEST).next_power_of_two().ilog2() as usize)
}

impl Queue {
    fn take_from_pool(&self, bytes: usize) -> Result<Address> {
        let (device, mut address) = (self.device, 0);
        let _current = device.enter()?;
        // SAFETY: the pointer is to a local.
        unsafe { call!(device.driver, cuMemAllocFromPoolAsync(&mut address, bytes, device.pool, self.stream)) }?;
        Ok(address)
    }

    /// Gives the kept blocks to the pool. The context must be current.
    fn return_kept(&self) {
        for address in std::mem::take(&mut *self.kept.lock()).into_iter().flatten() {
            // SAFETY: the block was freed on this stream, and has not been handed out since.
            unsafe { (self.device.driver.cuMemFreeAsync)(address, self.stream) };
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if let Ok(_current) = self.device.enter() {
            self.return_kept();
            if self.owned {
                // SAFETY: this is the stream's last use; the driver lets its work finish.
                unsafe { (self.device.driver.cuStreamDestroy_v2)(self.stream) };
            }
        }
    }
}

impl Backend for Cuda {
    fn allocate(&self, bytes: usize) -> Result<Address> {
        driver::ensure_not_forked()?;
        let (queue, class) = (&*self.0, class_of(bytes));
        if let Some(address) = class.and_then(|class| queue.kept.lock()[class].pop()) {
            return Ok(address);
        }
        let (ordinal, capacity) = (queue.device.ordinal, queue.device.capacity);
        let exhausted = || {
            error!(Memory, "allocate: out of memory for {bytes} bytes on cuda:{ordinal}, which has {capacity} in all")
        };
        if bytes > capacity {
            return Err(exhausted());
        }
        let rounded = class.map_or(bytes, |class| SMALLEST << class);
        queue.take_from_pool(rounded).or_else(|error| {
            if error.kind() != ErrorKind::Memory {
                return Err(error);
            }
            self.release_pool()?;
            queue.take_from_pool(rounded).or_else(|_| self.release_pool().and(Err(exhausted())))
        })
    }

    unsafe fn free(&self, address: Address, bytes: usize) {
        let queue = &*self.0;
        let Ok(_current) = queue.device.enter() else { return };
        // The per-thread stream is another stream in each thread, so its order protects no kept block.
        if let Some(class) = class_of(bytes).filter(|_| queue.stream != PER_THREAD_STREAM) {
            let blocks = &mut queue.kept.lock()[class];
            if blocks.len() < KEPT {
                return blocks.push(address);
            }
        }
        // SAFETY: the caller gives up a block of this device's pool.
        unsafe { (queue.device.driver.cuMemFreeAsync)(address, queue.stream) };
    }

    fn release_pool(&self) -> Result<()> {
        let device = self.0.device;
        let _current = device.enter()?;
        let queues: Vec<Arc<Queue>> = device.queues.lock().iter().filter_map(Weak::upgrade).collect();
        queues.iter().for_each(|queue| queue.return_kept());
        // SAFETY: trimming releases only blocks whose freeing has been waited for.
        unsafe {
            call!(device.driver, cuCtxSynchronize())?;
            call!(device.driver, cuMemPoolTrimTo(device.pool, 0))
        }
    }

    unsafe fn upload(&self, source: &[u8], destination: Address) -> Result<()> {
        let Queue { device, stream, .. } = *self.0;
        let _current = device.enter()?;
        // The driver has read pageable memory when it returns, but the caller's may be pinned, and a copy is not.
        let copy = (source.len() <= SMALL_UPLOAD).then(|| source.to_vec());
        let source = copy.as_deref().unwrap_or(source);
        // SAFETY: the caller vouches for the destination, and the source has been read before this function returns.
        unsafe { call!(device.driver, cuMemcpyHtoDAsync_v2(destination, source.as_ptr(), source.len(), stream)) }?;
        if copy.is_some() { Ok(()) } else { self.wait() }
    }

    unsafe fn download(&self, source: Address, destination: &mut [u8]) -> Result<()> {
        let (Queue { device, stream, .. }, bytes) = (&*self.0, destination.len());
        let _current = device.enter()?;
        // SAFETY: the caller vouches for the source, and the copy has ended before this function returns.
        unsafe { call!(device.driver, cuMemcpyDtoHAsync_v2(destination.as_mut_ptr(), source, bytes, *stream)) }?;
        self.wait()
    }

    fn prepare(&self, task: &Task, alignments: &[usize]) -> Result<Box<dyn Prepared>> {
        let _current = self.0.device.enter()?;
        Ok(Box::new(Ready::new(self.0.device, task, alignments)?))
    }

    unsafe fn launch(&self, prepared: &dyn Prepared, arguments: Arguments<'_>) -> Result<()> {
        let _current = self.0.device.enter()?;
        // SAFETY: the caller's promises are the same.
        unsafe { Ready::of(prepared)?.launch(self.0.stream, arguments) }
    }

    unsafe fn record(&self, launches: &[(&dyn Prepared, Arguments<'_>)]) -> Result<Option<Box<dyn Prepared>>> {
        let launches = launches.iter().map(|&(prepared, arguments)| Ok((Ready::of(prepared)?, arguments)));
        let launches: Vec<_> = launches.collect::<Result<_>>()?;
        // Capturing on a stream of its own leaves this one free for other threads, and works for the default streams.
        let (private, _current) = (self.new_stream()?, self.0.device.enter()?);
        // SAFETY: the caller's promises are the same.
        Ok(Some(Box::new(unsafe { Ready::record(self.0.device, private.0.stream, &launches) }?)))
    }

    fn follow(&self, other: &dyn Backend) -> Result<()> {
        const NO_TIMING: u32 = 2;
        let Queue { device, stream, .. } = *self.0;
        let Some(Cuda(other)) = (other as &dyn Any).downcast_ref() else { return other.wait() };
        ensure!(other.device.ordinal == device.ordinal, Device, "cuda: a stream cannot follow one of another GPU");
        let (_current, driver, mut event) = (device.enter()?, device.driver, Handle::default());
        // SAFETY: both streams are alive, and the driver keeps a destroyed event until it has fired.
        unsafe {
            call!(driver, cuEventCreate(&mut event, NO_TIMING))?;
            let recorded = call!(driver, cuEventRecord(event, other.stream));
            let ordered = recorded.and_then(|()| call!(driver, cuStreamWaitEvent(stream, event, 0)));
            (driver.cuEventDestroy_v2)(event);
            ordered
        }
    }

    fn wait(&self) -> Result<()> {
        let _current = self.0.device.enter()?;
        // SAFETY: the stream is alive.
        unsafe { call!(self.0.device.driver, cuStreamSynchronize(self.0.stream)) }
    }
}
