//! Records the launches of some work, to run them again with no planning and no allocation.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use sateen_math::DType;
use sateen_plan::backend::{Address, Arguments, Prepared};
use sateen_plan::{Result, ensure, error};

use crate::buffer::{Buffer, Claim};
use crate::defer::{self, Access};
use crate::device::Counter;
use crate::evaluate::decompose;
use crate::evaluate::room::Room;
use crate::evaluate::watch::{self, Drawn, Kept, Launch, Log, Watchers};
use crate::{Array, Device, Term};

/// Work that can be run again: see [`Device::record`]. It keeps the memory that it uses alive.
pub struct Recording {
    /// The launches as the back end has packed them. It refers to what the log keeps, so it drops first.
    packed: Option<Box<dyn Prepared>>,
    log: Log,
    workspace: Address,
}

/// The number of a draw that a generator has just counted as `number`. In a recording it is an offset from an array,
/// which each replay advances.
pub(crate) fn draw_number(counter: &Arc<AtomicU64>, number: u64) -> Result<(Option<Array>, u64)> {
    let recorded = watch::with_log(|Log { draws, device, .. }| {
        let known = draws.iter().position(|drawn| Arc::ptr_eq(&drawn.counter, counter));
        if known.is_none() {
            let start = Array::uploaded(&number.to_le_bytes(), &[], DType::U64, device)?;
            draws.push(Drawn { counter: counter.clone(), first: number, count: 0, start });
        }
        let last = draws.len() - 1;
        let drawn = &mut draws[known.unwrap_or(last)];
        let offset = number.wrapping_sub(drawn.first);
        drawn.count = offset.wrapping_add(1);
        Ok((Some(drawn.start.clone()), offset))
    });
    recorded.unwrap_or(Ok((None, number)))
}

/// Tells any recording that a generator's next draw will have this number.
pub(crate) fn note_next_draw(counter: &Arc<AtomicU64>, number: u64) {
    watch::with_log(|log| {
        let drawn = log.draws.iter_mut().filter(|drawn| Arc::ptr_eq(&drawn.counter, counter));
        drawn.for_each(|drawn| drawn.count = number.wrapping_sub(drawn.first));
    });
}

/// A recording in progress on this thread. Dropping it abandons the recording.
pub struct Recorder(PhantomData<*const ()>);

impl Recorder {
    /// Starts to record this thread's work on `device`.
    pub fn start(device: &Device) -> Result<Recorder> {
        watch::refuse("another recording")?;
        defer::flush()?;
        watch::replace(Watchers { log: Some(Arc::new(Mutex::new(Log::new(device)))), ..watch::watchers() });
        Ok(Recorder(PhantomData))
    }

    /// Ends the recording.
    pub fn finish(self) -> Result<Recording> {
        defer::flush()?;
        let log = watch::watchers().log;
        drop(self);
        let log = log.and_then(Arc::into_inner).ok_or_else(|| error!(Value, "record: nothing is being recorded"))?;
        let mut log = log.into_inner();
        check_replayable(&log)?;
        let bytes = log.launches.iter().map(|launch| launch.executable.workspace).max().unwrap_or(0);
        let workspace = log.keep(&Buffer::allocate(&log.device, bytes)?)?.buffer.start();
        let mut recording = Recording { packed: None, log, workspace };
        let backend = recording.log.device.backend()?;
        if !recording.arguments().any(|(prepared, _)| decompose::is_on_host(prepared)) {
            // SAFETY: the recording keeps what the launches use, and `replay` claims it all.
            recording.packed = unsafe { backend.record(&recording.arguments().collect::<Vec<_>>()) }?;
        }
        Ok(recording)
    }
}

/// Refuses work whose replay would not do what running it again does.
fn check_replayable(log: &Log) -> Result<()> {
    let is_new = |kept: &&Kept| kept.buffer.made_at >= log.started_at;
    let is_in_use = |kept: &Kept| Arc::strong_count(&kept.buffer) > 1;
    let lost = log.buffers.values().any(|kept| !is_new(&kept) && kept.is_read && !is_in_use(kept));
    let replacement = log.buffers.values().filter(is_new).any(|kept| kept.is_written && is_in_use(kept));
    ensure!(
        !(lost && replacement),
        Value,
        "record: the work dropped an array that it read, as `a = f(a)` does, so each replay would start from the old \
         values; write the result into that array instead"
    );
    // Whether that memory was made by the work too, and so should start afresh, is known only to its library.
    let imported =
        log.buffers.values().filter(is_new).any(|kept| !kept.buffer.is_ours() && kept.is_read && kept.is_written);
    ensure!(
        !imported,
        Value,
        "record: the work updated another library's array that it imported itself; import it before recording, or copy it"
    );
    Ok(())
}

impl Drop for Recorder {
    fn drop(&mut self) {
        defer::flush_or_keep_error();
        watch::replace(Watchers { log: None, ..watch::watchers() });
    }
}

impl Device {
    /// Runs `work` once, and records the kernels that it launches from this thread. Gives the recording, and what `work`
    /// returned.
    ///
    /// A replay works on the same memory: it reads the tensors' present values, and overwrites the tensors that `work`
    /// made or assigned. A tensor that `work` made from values on the host starts from those again. Scalars are frozen,
    /// so a value that changes must be a one-element tensor. Random draws advance.
    ///
    /// Whatever waits for the device is an error inside `work`, such as reading an element or checking indices. So is
    /// dropping an earlier tensor that it read, as `a = f(&a).eval()?` does, since every replay would start from the old
    /// one: use `update` or `assign`.
    pub fn record<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<(Recording, R)> {
        let recorder = Recorder::start(self)?;
        let result = work()?;
        Ok((recorder.finish()?, result))
    }
}

impl Recording {
    fn arguments(&self) -> impl Iterator<Item = (&dyn Prepared, Arguments<'_>)> {
        self.log.launches.iter().map(|Launch { executable, number, pointers, scalars }| {
            (&*executable.prepared[*number], Arguments { pointers, scalars, workspace: self.workspace })
        })
    }

    /// The number of kernels that a replay runs.
    pub fn kernels(&self) -> usize {
        self.log.launches.len()
    }

    /// Runs the recorded work again, allocating nothing. On a GPU, Sateen's own kernels run as a CUDA graph.
    pub fn replay(&mut self) -> Result<()> {
        watch::refuse("a replay")?;
        ensure!(defer::tape::count() == 0, Value, "grad: a replay has no gradient; do it before or after");
        let Log { device, draws, buffers, .. } = &self.log;
        for Drawn { counter, count, start, .. } in draws {
            start.assign(&Term::scalar(counter.fetch_add(*count, Ordering::Relaxed)))?;
        }
        for kept in buffers.values() {
            defer::settle_buffer(&kept.buffer, if kept.is_written { Access::Write } else { Access::Read })?;
        }
        let (mut room, mut kept) = (Room::new(), buffers.values());
        let buffers = room.fill(kept.len(), |_| (&*kept.next().expect("there are as many").buffer, true));
        let _claim = Claim::new(device, buffers)?;
        let backend = device.backend()?;
        let launch = |(prepared, arguments)| {
            device.count(Counter::Launches, 1);
            let _overwrite = sateen_cpu::interrupt::overwrite();
            // SAFETY: these launches were valid once, their memory is kept, and the claim covers all of it.
            unsafe { decompose::launch(backend, prepared, arguments) }
        };
        match &self.packed {
            Some(packed) => launch((&**packed, Arguments::default())),
            None => self.arguments().try_for_each(launch),
        }
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Recording({} kernels on {})", self.kernels(), self.log.device)
    }
}
