//! What watches a thread's launches: the log of a recording, and the text of an explanation.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sateen_math::Scalar;
use sateen_plan::backend::Address;
use sateen_plan::linalg::Check;
use sateen_plan::plan::Step;
use sateen_plan::{Result, Task, ensure};

use crate::buffer::{self, Buffer, Memory};
use crate::device::Device;
use crate::node::Array;
use crate::plans::Executable;

/// One launch, with its arguments.
pub(crate) struct Launch {
    pub executable: Arc<Executable>,
    pub number: usize,
    pub pointers: Vec<Address>,
    pub scalars: Vec<Scalar>,
}

/// What a recording has seen.
pub(crate) struct Log {
    pub device: Device,
    /// When it started, by the buffers' clock.
    pub started_at: u64,
    pub launches: Vec<Launch>,
    pub draws: Vec<Drawn>,
    /// The memory that the launches use, by the address of its `Buffer`.
    pub buffers: FxHashMap<usize, Kept>,
}

/// The `count` draws that one run takes from the generator with this counter, the first time from number `first` on.
pub(crate) struct Drawn {
    pub counter: Arc<AtomicU64>,
    pub first: u64,
    pub count: u64,
    /// Holds the number of the present run's first draw.
    pub start: Array,
}

pub(crate) struct Kept {
    pub buffer: Arc<Buffer>,
    pub is_read: bool,
    pub is_written: bool,
}

impl Drop for Kept {
    fn drop(&mut self) {
        self.buffer.recordings.fetch_sub(1, Ordering::Release);
    }
}

impl Log {
    pub fn new(device: &Device) -> Log {
        let (launches, draws, buffers) = Default::default();
        Log { device: device.clone(), started_at: buffer::tick(), launches, draws, buffers }
    }

    /// Keeps a buffer alive for replays.
    pub fn keep(&mut self, buffer: &Arc<Buffer>) -> Result<&mut Kept> {
        ensure!(
            !buffer.is_borrowed(),
            Value,
            "record: borrowed memory cannot be recorded, as a replay could outlive it"
        );
        Ok(self.buffers.entry(Arc::as_ptr(buffer) as usize).or_insert_with(|| {
            buffer.recordings.fetch_add(1, Ordering::AcqRel);
            Kept { buffer: buffer.clone(), is_read: false, is_written: false }
        }))
    }
}

/// The watchers of one thread. Another thread that runs its deferred work borrows them.
#[derive(Clone, Default)]
pub(crate) struct Watchers {
    pub log: Option<Arc<Mutex<Log>>>,
    pub explanation: Option<Arc<Mutex<String>>>,
}

thread_local! {
    static IS_WATCHED: Cell<bool> = const { Cell::new(false) };
    static WATCHERS: RefCell<Watchers> = const { RefCell::new(Watchers { log: None, explanation: None }) };
}

#[inline]
pub(crate) fn is_watched() -> bool {
    IS_WATCHED.get()
}

/// This thread's watchers.
#[inline]
pub(crate) fn watchers() -> Watchers {
    if is_watched() { WATCHERS.with_borrow(Watchers::clone) } else { Watchers::default() }
}

/// Sets this thread's watchers, and gives the earlier ones.
pub(crate) fn replace(watchers: Watchers) -> Watchers {
    IS_WATCHED.set(watchers.log.is_some() || watchers.explanation.is_some());
    WATCHERS.replace(watchers)
}

/// Calls `act` on the log, if this thread records.
#[inline]
pub(crate) fn with_log<R>(act: impl FnOnce(&mut Log) -> R) -> Option<R> {
    watchers().log.map(|log| act(&mut log.lock()))
}

/// Fails while this thread records, since a replay could not repeat `what`.
#[inline]
pub(crate) fn refuse(what: &str) -> Result<()> {
    ensure!(watchers().log.is_none(), Value, "record: {what} cannot be recorded; do it before or after");
    Ok(())
}

/// Whether this thread records work on `device`.
pub(crate) fn records_on(device: &Device) -> bool {
    with_log(|log| log.device == *device) == Some(true)
}

/// Whether Sateen made the buffer during this thread's recording.
pub(crate) fn made_within(buffer: &Buffer) -> bool {
    buffer.shared_at() == 0 && with_log(|log| buffer.made_at >= log.started_at) == Some(true)
}

/// Tells the watchers of a plan that is about to run, and gives whether its launches must be [logged](log).
#[cold]
pub(super) fn note<'a>(
    executable: &Executable,
    device: &Device,
    inputs: &[Memory<'_>],
    mut written: impl Iterator<Item = &'a Arc<Buffer>>,
) -> Result<bool> {
    let Watchers { log, explanation } = watchers();
    if let Some(text) = explanation {
        text.lock().push_str(&executable.describe(device));
    }
    let Some(log) = log else { return Ok(false) };
    let mut log = log.lock();
    ensure!(*device == log.device, Device, "record: work on {device} cannot be recorded on {}", log.device);
    let is_unchecked =
        !executable.plan.steps.iter().any(|step| matches!(step, Step::Check { check: Check::Index(_), .. }));
    ensure!(is_unchecked, Value, "record: checking indices waits for the device; use the mode `clip` or `wrap`");
    for step in &executable.plan.steps {
        if let Step::Launch { task: Task::Linalg(task), .. } = step {
            task.routine.check_repeatable("record", task.extents)?;
        }
    }
    inputs.iter().try_for_each(|input| log.keep(input.buffer).map(|kept| kept.is_read = true))?;
    written.try_for_each(|buffer| log.keep(buffer).map(|kept| kept.is_written = true))?;
    Ok(true)
}

pub(super) fn log(launch: Launch) {
    with_log(|log| log.launches.push(launch));
}
