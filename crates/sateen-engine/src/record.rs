//! Records the launches of some work, to run them again with no planning and no allocation.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;
use sateen_math::{Op, Scalar};
use sateen_plan::backend::{Address, Arguments, Prepared};
use sateen_plan::{Result, ensure, error};

use crate::buffer::{Buffer, Claim};
use crate::device::Counter;
use crate::evaluate::{Executable, Room};
use crate::random::{Drawn, Tally};
use crate::{Array, Device, Term};

/// One launch, with its arguments.
pub(crate) struct Launch {
    pub executable: Arc<Executable>,
    pub number: usize,
    pub pointers: Vec<Address>,
    pub scalars: Vec<Scalar>,
}

/// Work that can be run again: see [`Device::record`]. It keeps the memory that it uses alive.
pub struct Recording {
    device: Device,
    /// The launches as the back end has packed them. It refers to what the later fields keep, so it drops first.
    packed: Option<Box<dyn Prepared>>,
    launches: Vec<Launch>,
    draws: Tally,
    /// For each generator among `draws`, the number of a run's first draw.
    firsts: Vec<Array>,
    workspace: Address,
    buffers: FxHashMap<usize, Kept>,
}

struct Kept(Arc<Buffer>);

impl Drop for Kept {
    fn drop(&mut self) {
        self.0.recordings.fetch_sub(1, Ordering::Release);
    }
}

thread_local! {
    static ACTIVE: Cell<bool> = const { Cell::new(false) };
    static CURRENT: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

#[inline]
pub(crate) fn is_active() -> bool {
    ACTIVE.get()
}

/// Fails while this thread records, since a replay could not repeat `what`.
#[inline]
pub(crate) fn refuse(what: &str) -> Result<()> {
    ensure!(!is_active(), Value, "record: {what} cannot be recorded; do it before or after");
    Ok(())
}

fn current<R>(act: impl FnOnce(&mut Recording) -> R) -> R {
    CURRENT.with_borrow_mut(|recording| act(recording.as_mut().expect("a recording is active")))
}

/// Makes the active recording keep these buffers.
pub(crate) fn keep<'a>(device: &Device, mut buffers: impl Iterator<Item = &'a Arc<Buffer>>) -> Result<()> {
    current(|recording| {
        ensure!(
            *device == recording.device,
            Device,
            "record: work on {device} cannot be recorded on {}",
            recording.device
        );
        buffers.try_for_each(|buffer| recording.keep(buffer))
    })
}

pub(crate) fn log(launch: Launch) {
    current(|recording| recording.launches.push(launch));
}

/// The number of a draw that a generator has just counted as `number`, such that each replay advances it.
pub(crate) fn draw_number(counter: &Arc<AtomicU64>, number: u64) -> Result<Term> {
    current(|recording| {
        let (generator, offset) = recording.draws.note(counter, number);
        if generator == recording.firsts.len() {
            let first = Array::from_slice(&[number], &[], &recording.device);
            recording.firsts.push(first.inspect_err(|_| recording.draws.0.truncate(generator))?);
        }
        recording.firsts[generator].term().binary(Op::Add, &Term::scalar(offset))
    })
}

/// A recording in progress on this thread. Dropping it abandons the recording.
pub struct Recorder(PhantomData<*const ()>);

impl Recorder {
    /// Starts to record this thread's work on `device`.
    pub fn start(device: &Device) -> Result<Recorder> {
        refuse("another recording")?;
        let (device, (launches, draws, firsts, buffers)) = (device.clone(), Default::default());
        CURRENT.set(Some(Recording { device, packed: None, launches, draws, firsts, workspace: 0, buffers }));
        ACTIVE.set(true);
        Ok(Recorder(PhantomData))
    }

    /// Ends the recording.
    pub fn finish(self) -> Result<Recording> {
        let mut recording = CURRENT.take().ok_or_else(|| error!(Value, "record: nothing is being recorded"))?;
        drop(self);
        let bytes = recording.launches.iter().map(|launch| launch.executable.workspace).max().unwrap_or(0);
        let (buffer, address) = Buffer::allocate(&recording.device, bytes)?;
        recording.workspace = address;
        recording.keep(&buffer)?;
        // SAFETY: the recording keeps what the launches use, and `replay` claims it all.
        recording.packed = unsafe { recording.device.backend()?.record(&recording.arguments().collect::<Vec<_>>()) }?;
        Ok(recording)
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        ACTIVE.set(false);
        CURRENT.take();
    }
}

impl Device {
    /// Runs `work` once, and records the kernels that it launches from this thread. Gives the recording, and what `work`
    /// returned.
    ///
    /// A replay works on the same memory: it reads the tensors' present values, and overwrites the tensors that `work`
    /// made or assigned. Scalars are frozen, so a value that changes must be a one-element tensor. Random draws advance.
    /// Whatever waits for the device is an error inside `work`, such as reading an element or checking indices.
    pub fn record<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<(Recording, R)> {
        let recorder = Recorder::start(self)?;
        let result = work()?;
        Ok((recorder.finish()?, result))
    }
}

impl Recording {
    fn keep(&mut self, buffer: &Arc<Buffer>) -> Result<()> {
        ensure!(
            !buffer.is_borrowed(),
            Value,
            "record: borrowed memory cannot be recorded, as a replay could outlive it"
        );
        self.buffers.entry(Arc::as_ptr(buffer) as usize).or_insert_with(|| {
            buffer.recordings.fetch_add(1, Ordering::AcqRel);
            Kept(buffer.clone())
        });
        Ok(())
    }

    fn arguments(&self) -> impl Iterator<Item = (&dyn Prepared, Arguments<'_>)> {
        self.launches.iter().map(|Launch { executable, number, pointers, scalars }| {
            (&*executable.prepared[*number], Arguments { pointers, scalars, workspace: self.workspace })
        })
    }

    /// The number of kernels that a replay runs.
    pub fn kernels(&self) -> usize {
        self.launches.len()
    }

    /// Runs the recorded work again, allocating nothing. On a GPU it is one launch of a CUDA graph.
    pub fn replay(&mut self) -> Result<()> {
        refuse("a replay")?;
        for (Drawn { counter, count, .. }, first) in self.draws.0.iter().zip(&self.firsts) {
            first.assign(&Term::scalar(counter.fetch_add(*count, Ordering::Relaxed)))?;
        }
        let (mut room, mut kept) = (Room::new(), self.buffers.values());
        let buffers = room.fill(kept.len(), |_| (&*kept.next().expect("there are as many").0, true));
        let _claim = Claim::new(&self.device, buffers)?;
        let backend = self.device.backend()?;
        let launch = |(prepared, arguments)| {
            self.device.count(Counter::Launches, 1);
            let _overwrite = crate::interrupt::overwrite();
            // SAFETY: these launches were valid once, their memory is kept, and the claim covers all of it.
            unsafe { backend.launch(prepared, arguments) }
        };
        match &self.packed {
            Some(packed) => launch((&**packed, Arguments::default())),
            None => self.arguments().try_for_each(launch),
        }
    }
}

impl std::fmt::Debug for Recording {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Recording({} kernels on {})", self.kernels(), self.device)
    }
}
