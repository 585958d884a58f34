//! A CUDA stream as one sequence of work, whichever thread adds to it, and the events that mark places in it.
//!
//! Apart from dropping, everything here needs the device's context to be current.

use std::ffi::c_int;

use parking_lot::Mutex;
use sateen_plan::{Result, ensure};

use super::device::Device;
use super::driver::{NOT_READY, call};
use super::library::Handle;

pub const LEGACY_STREAM: Handle = Handle(1);
const PER_THREAD_STREAM: Handle = Handle(2);

pub struct Stream {
    pub device: &'static Device,
    pub handle: Handle,
    kind: Kind,
}

enum Kind {
    Legacy,
    /// The handle names another stream in each thread. This event marks the latest work given to any of them, and the
    /// next work waits for it.
    PerThread(Mutex<Event>),
    Owned,
    Adopted,
}

impl Stream {
    /// A new stream, which runs beside the legacy one.
    pub fn create(device: &'static Device) -> Result<Stream> {
        const NON_BLOCKING: u32 = 1;
        let mut handle = Handle::default();
        // SAFETY: the pointer is to a local.
        unsafe { call!(device.driver, cuStreamCreate(&mut handle, NON_BLOCKING)) }?;
        Ok(Stream { device, handle, kind: Kind::Owned })
    }

    /// # Safety
    /// `handle` is a default stream, or a stream of the device's context that is alive whenever it is given work.
    pub unsafe fn adopt(device: &'static Device, handle: Handle) -> Result<Stream> {
        let (handle, kind) = match handle {
            Handle(0) | LEGACY_STREAM => (LEGACY_STREAM, Kind::Legacy),
            PER_THREAD_STREAM => (handle, Kind::PerThread(Mutex::new(Event::new(device)?))),
            _ => (handle, Kind::Adopted),
        };
        Ok(Stream { device, handle, kind })
    }

    /// Whether another library owns it, and so may have destroyed it since its last work.
    pub fn is_adopted(&self) -> bool {
        matches!(self.kind, Kind::Adopted)
    }

    pub fn is_per_thread(&self) -> bool {
        matches!(self.kind, Kind::PerThread(_))
    }

    /// Fails if another library is capturing the stream. Work would not run now but at each launch of that library's
    /// graph, on memory that nothing keeps for it.
    #[inline]
    pub fn refuse_capture(&self) -> Result<()> {
        /// What the legacy stream answers while a stream that it waits for is captured.
        const IMPLICIT_CAPTURE: c_int = 906;
        let (driver, mut capturing) = (self.device.driver, 0);
        // SAFETY: the stream is alive, and the pointer is to a local.
        let status = unsafe { (driver.cuStreamIsCapturing)(self.handle, &mut capturing) };
        ensure!(
            status != IMPLICIT_CAPTURE && (status != 0 || capturing == 0),
            Device,
            "cuda: another library is capturing this stream as a graph, and cannot capture Sateen's work; use `record`"
        );
        driver.check(status, "cuStreamIsCapturing")
    }

    /// Calls `work`, which queues something on the handle, after all that any thread has queued through this method.
    #[inline]
    pub fn submit<R>(&self, work: impl FnOnce(Handle) -> Result<R>) -> Result<R> {
        self.refuse_capture()?;
        let Kind::PerThread(latest) = &self.kind else { return work(self.handle) };
        let latest = latest.lock();
        latest.precede(self.handle)?;
        let result = work(self.handle);
        latest.record(self.handle).and(result)
    }

    /// An event that fires when the work so far is done.
    pub fn mark(&self) -> Result<Event> {
        let event = Event::new(self.device)?;
        self.submit(|stream| event.record(stream)).map(|()| event)
    }

    /// Makes later work wait for an event.
    pub fn follow(&self, event: &Event) -> Result<()> {
        self.submit(|stream| event.precede(stream))
    }

    /// Whether the work so far is done.
    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: the stream is alive.
        self.submit(|stream| Ok(unsafe { (self.device.driver.cuStreamQuery)(stream) } != NOT_READY))
    }

    /// Waits until the work so far is done.
    pub fn wait(&self) -> Result<()> {
        // The wait lies outside `submit`, which may hold a lock.
        let stream = self.submit(Ok)?;
        // SAFETY: the stream is alive.
        unsafe { call!(self.device.driver, cuStreamSynchronize(stream)) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Kind::Owned = self.kind
            && let Ok(_current) = self.device.enter()
        {
            // SAFETY: this is the stream's last use; the driver lets its work finish.
            unsafe { (self.device.driver.cuStreamDestroy_v2)(self.handle) };
        }
    }
}

/// A place in a stream's work. It stays valid after the stream is destroyed.
pub struct Event {
    pub device: &'static Device,
    pub handle: Handle,
}

impl Event {
    /// An event that has fired, until it is recorded.
    pub fn new(device: &'static Device) -> Result<Event> {
        const NO_TIMING: u32 = 2;
        let mut handle = Handle::default();
        // SAFETY: the pointer is to a local.
        unsafe { call!(device.driver, cuEventCreate(&mut handle, NO_TIMING)) }?;
        Ok(Event { device, handle })
    }

    fn record(&self, stream: Handle) -> Result<()> {
        // SAFETY: the event and the stream are alive.
        unsafe { call!(self.device.driver, cuEventRecord(self.handle, stream)) }
    }

    fn precede(&self, stream: Handle) -> Result<()> {
        // SAFETY: the event and the stream are alive.
        unsafe { call!(self.device.driver, cuStreamWaitEvent(stream, self.handle, 0)) }
    }

    /// Whether the work before it is done. On a device that has failed, nothing runs any more.
    pub fn has_fired(&self) -> bool {
        // SAFETY: the event is alive.
        unsafe { (self.device.driver.cuEventQuery)(self.handle) != NOT_READY }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Ok(_current) = self.device.enter() {
            // SAFETY: this is the event's last use; the driver keeps it until it has fired.
            unsafe { (self.device.driver.cuEventDestroy_v2)(self.handle) };
        }
    }
}
