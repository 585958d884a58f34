//! A CUDA stream and the memory that waits on it, as a [`Backend`].

use std::any::Any;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use sateen_plan::backend::{Address, Arguments, Member, Prepared};
use sateen_plan::{Backend, ErrorKind, Result, Task, ensure, error};

use super::blocks::{self, Blocks};
use super::device::Device;
use super::driver::{self, call};
use super::library::Handle;
use super::prepared::Ready;
use super::retired::{Keeper, Retired};
use super::stream::{LEGACY_STREAM, Stream};
use super::watcher;

/// An upload of up to this many bytes does not wait for the queue.
const SMALL_UPLOAD: usize = 64 << 10;

/// One stream of one GPU. Clones are the same queue.
#[derive(Clone)]
pub struct Cuda(Arc<Queue>);

pub struct Queue {
    stream: Stream,
    freed: Mutex<Freed>,
}

/// What was let go after its last use on a queue.
#[derive(Default)]
struct Freed {
    kept: Blocks,
    /// What is released ahead of the queue's next work.
    waiting: Vec<Retired>,
}

impl Cuda {
    /// The default queue of a GPU: the legacy default stream of its primary context, as in PyTorch and CuPy.
    pub fn open(ordinal: usize) -> Result<Cuda> {
        // SAFETY: the legacy stream is always there.
        unsafe { Stream::adopt(Device::get(ordinal)?, LEGACY_STREAM) }.map(Cuda::on)
    }

    /// A new stream on the same GPU, which runs beside the others.
    pub fn new_stream(&self) -> Result<Cuda> {
        let _current = self.device().enter()?;
        Stream::create(self.device()).map(Cuda::on)
    }

    /// The caller's stream on the same GPU. 0 and 1 are the legacy default stream. With 2, work goes to the default
    /// stream of the thread that gives it, after the work that other threads gave to this queue.
    ///
    /// # Safety
    /// `handle` is a stream of this GPU's primary context, and is alive whenever the queue is given work.
    pub unsafe fn adopt_stream(&self, handle: usize) -> Result<Cuda> {
        let _current = self.device().enter()?;
        // SAFETY: the caller vouches for the stream.
        unsafe { Stream::adopt(self.device(), Handle(handle)) }.map(Cuda::on)
    }

    /// The GPU's number.
    pub fn ordinal(&self) -> usize {
        self.device().ordinal
    }

    /// The `CUstream`. What the calling thread queues on it is ordered after this queue's work so far.
    pub fn stream(&self) -> usize {
        self.0.join_this_thread();
        self.0.stream.handle.0
    }

    /// Runs `work` with this GPU as the thread's current one, as other libraries see it.
    pub fn while_current<R>(&self, work: impl FnOnce() -> R) -> Result<R> {
        self.device().make_current().map(|_current| work())
    }

    /// As [`Backend::free`], for memory that any stream of the GPU may still be using.
    ///
    /// # Safety
    /// `address` came from `allocate(bytes)` on a queue of the same device, and no later work uses it.
    pub unsafe fn free_shared(&self, address: Address, bytes: usize) {
        self.device().quarantine([Retired::Block(address, blocks::size_for(self.device(), bytes))]);
    }

    /// Drops what keeps `bytes` of another library's memory alive, once this queue's work so far is done, or if the
    /// memory is `shared`, that of every stream. It does not wait, and another thread may do the dropping.
    pub fn drop_after_work(&self, keeper: Keeper, bytes: usize, shared: bool) {
        let (queue, memory) = (&*self.0, Retired::Foreign(keeper, bytes));
        let Ok(_current) = self.device().enter() else { return };
        if shared {
            self.device().quarantine([memory]);
        } else if queue.stream.refuse_capture().is_err() {
            queue.freed.lock().waiting.push(memory);
        } else {
            // SAFETY: this queue used it last.
            unsafe { memory.release(&queue.stream) }
        }
    }

    /// Whether so much of other libraries' memory awaits this GPU's work that no more should be taken on.
    pub fn keeps_too_much(&self) -> bool {
        watcher::keeps_too_much(self.device())
    }

    /// Waits until [`Cuda::keeps_too_much`] is false.
    pub fn catch_up(&self) -> Result<()> {
        watcher::catch_up(self.device())
    }

    fn on(stream: Stream) -> Cuda {
        let mut queues = stream.device.queues.lock();
        let queue = Arc::new(Queue { stream, freed: Mutex::default() });
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(&queue));
        Cuda(queue)
    }

    #[inline]
    fn device(&self) -> &'static Device {
        self.0.stream.device
    }
}

impl Queue {
    /// Releases what waits for this queue's next work. The context must be current.
    #[inline]
    fn settle(&self) -> Result<()> {
        let (stream, device) = (&self.stream, self.stream.device);
        if self.freed.lock().waiting.is_empty() && !device.quarantined.is_full() {
            return Ok(());
        }
        let _current = device.enter()?;
        stream.refuse_capture()?;
        let waiting = std::mem::take(&mut self.freed.lock().waiting);
        // SAFETY: this queue used them last, and only a GPU with a pool has blocks among them.
        waiting.into_iter().for_each(|thing| unsafe { thing.release(stream) });
        if device.quarantined.is_full() {
            // If the device cannot be waited for now, a later call tries again.
            drop(device.quarantined.empty(stream, false));
        }
        Ok(())
    }

    /// Calls `work`, which queues something on the stream. The context must be current.
    #[inline]
    fn submit<R>(&self, work: impl FnOnce(Handle) -> Result<R>) -> Result<R> {
        self.settle()?;
        self.stream.submit(work)
    }

    /// On the per-thread stream, orders what the calling thread queues by itself with what all threads give this queue.
    #[inline]
    fn join_this_thread(&self) {
        if self.stream.is_per_thread() {
            drop(self.stream.device.enter().and_then(|_current| self.stream.submit(Ok)));
        }
    }

    fn new_block(&self, size: usize) -> Result<Address> {
        let (device, mut address) = (self.stream.device, 0);
        let _current = device.enter()?;
        // SAFETY: the pointer is to a local.
        self.submit(|stream| unsafe {
            match device.pool {
                Some(pool) => call!(device.driver, cuMemAllocFromPoolAsync(&mut address, size, pool, stream)),
                None => call!(device.driver, cuMemAlloc_v2(&mut address, size)),
            }
        })?;
        Ok(address)
    }

    fn retire_all(&self) -> Vec<Retired> {
        let Freed { kept, waiting } = &mut *self.freed.lock();
        kept.retire_all().chain(waiting.drain(..)).collect()
    }

    /// Gives the system all the memory that the GPU's queues have freed. It waits for each queue in turn, which does not
    /// disturb another library's capture; for the whole device only if it must, or is asked to.
    fn reclaim(&self, mut whole_device: bool) -> Result<()> {
        let device = self.stream.device;
        let _current = device.enter()?;
        self.stream.refuse_capture()?;
        let queues: Vec<Arc<Queue>> = device.queues.lock().iter().filter_map(Weak::upgrade).collect();
        for queue in queues {
            let may_be_gone = queue.stream.is_adopted() && !std::ptr::eq(&*queue, self);
            if may_be_gone || device.pool.is_none() {
                device.quarantine(queue.retire_all());
                whole_device = true;
            } else if queue.stream.refuse_capture().is_ok() {
                // SAFETY: that queue used them last, and the GPU has a pool.
                queue.retire_all().into_iter().for_each(|thing| unsafe { thing.release(&queue.stream) });
                queue.stream.wait()?;
            }
        }
        if whole_device || !device.quarantined.is_empty() {
            device.quarantined.empty(&self.stream, true)?;
            self.stream.wait()?;
        }
        watcher::poll();
        // SAFETY: trimming releases only blocks whose freeing has been waited for.
        device.pool.map_or(Ok(()), |pool| unsafe { call!(device.driver, cuMemPoolTrimTo(pool, 0)) })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.stream.device.quarantine(self.retire_all());
    }
}

impl Backend for Cuda {
    fn allocate(&self, bytes: usize) -> Result<Address> {
        driver::ensure_not_forked()?;
        let (queue, Device { ordinal, capacity, .. }) = (&*self.0, self.device());
        let exhausted = || {
            error!(Memory, "allocate: out of memory for {bytes} bytes on cuda:{ordinal}, which has {capacity} in all")
        };
        if bytes > *capacity {
            return Err(exhausted());
        }
        let size = blocks::size_for(self.device(), bytes);
        if let Some(address) = queue.freed.lock().kept.take(size) {
            return Ok(address);
        }
        queue.new_block(size).or_else(|error| {
            if error.kind() != ErrorKind::Memory {
                return Err(error);
            }
            queue.reclaim(true)?;
            queue.new_block(size).or_else(|_| queue.reclaim(false).and(Err(exhausted())))
        })
    }

    unsafe fn free(&self, address: Address, bytes: usize) {
        if driver::ensure_not_forked().is_err() {
            return;
        }
        let (device, size) = (self.device(), blocks::size_for(self.device(), bytes));
        self.0.join_this_thread();
        let Freed { kept, waiting } = &mut *self.0.freed.lock();
        if kept.keep(device, address, size) {
            return;
        }
        match device.pool {
            Some(_) => waiting.push(Retired::Block(address, size)),
            None => device.quarantine([Retired::Block(address, size)]),
        }
    }

    fn release_pool(&self) -> Result<()> {
        self.0.reclaim(false)
    }

    unsafe fn upload(&self, source: &[u8], destination: Address) -> Result<()> {
        let (driver, _current) = (self.device().driver, self.device().enter()?);
        // The driver has read pageable memory when it returns, but the caller's may be pinned, and a copy is not.
        let copy = (source.len() <= SMALL_UPLOAD).then(|| source.to_vec());
        let source = copy.as_deref().unwrap_or(source);
        // SAFETY: the caller vouches for the destination, and the source has been read before this function returns.
        self.0.submit(|stream| unsafe {
            call!(driver, cuMemcpyHtoDAsync_v2(destination, source.as_ptr(), source.len(), stream))
        })?;
        if copy.is_some() { Ok(()) } else { self.wait() }
    }

    unsafe fn download(&self, source: Address, destination: &mut [u8]) -> Result<()> {
        let (driver, _current) = (self.device().driver, self.device().enter()?);
        // SAFETY: the caller vouches for the source, and the copy has ended before this function returns.
        self.0.submit(|stream| unsafe {
            call!(driver, cuMemcpyDtoHAsync_v2(destination.as_mut_ptr(), source, destination.len(), stream))
        })?;
        self.wait()
    }

    fn prepare(&self, task: &Task, alignments: &[usize]) -> Result<Box<dyn Prepared>> {
        let _current = self.device().enter()?;
        self.0.stream.refuse_capture()?;
        Ok(Box::new(Ready::new(self.device(), task, alignments)?))
    }

    unsafe fn launch(&self, prepared: &dyn Prepared, arguments: Arguments<'_>) -> Result<()> {
        let (ready, _current) = (Ready::of(prepared)?, self.device().make_current()?);
        // SAFETY: the caller's promises are the same.
        self.0.submit(|stream| unsafe { ready.launch(stream, arguments) })
    }

    unsafe fn record(&self, launches: &[(&dyn Prepared, Arguments<'_>)]) -> Result<Option<Box<dyn Prepared>>> {
        let launches = launches.iter().map(|&(prepared, arguments)| Ok((Ready::of(prepared)?, arguments)));
        let launches: Vec<_> = launches.collect::<Result<_>>()?;
        let _current = self.device().enter()?;
        // SAFETY: the caller's promises are the same.
        Ok(Some(Box::new(unsafe { Ready::record(self.device(), &launches) }?)))
    }

    fn bundle(&self, members: &[Member<'_>]) -> Option<Box<dyn Prepared>> {
        Some(Box::new(Ready::bundle(self.device(), members)?))
    }

    fn follow(&self, other: &dyn Backend) -> Result<()> {
        let Some(other) = (other as &dyn Any).downcast_ref::<Cuda>() else { return other.wait() };
        ensure!(other.ordinal() == self.ordinal(), Device, "cuda: a stream cannot follow one of another GPU");
        let (stream, other) = (&self.0.stream, &other.0.stream);
        if stream.handle == other.handle && !stream.is_per_thread() {
            return Ok(());
        }
        let _current = self.device().enter()?;
        stream.follow(&other.mark()?)
    }

    fn wait(&self) -> Result<()> {
        let _current = self.device().enter()?;
        self.0.settle()?;
        self.0.stream.wait().inspect(|()| watcher::poll())
    }
}
