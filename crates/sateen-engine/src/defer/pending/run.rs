//! Runs deferred work as one evaluation, and deals with its failure.

use std::io::ErrorKind::Interrupted;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering;

use sateen_plan::{ErrorKind, Result, error};
use smallvec::SmallVec;

use super::Pending;
use crate::buffer::Memory;
use crate::defer::Fusing;
use crate::device::Device;
use crate::evaluate::immediate;
use crate::evaluate::watch::{self, Watchers};
use crate::evaluate::{Arrays, Flat};
use crate::marks::{Access, SHARED_MARKS};
use crate::node::Array;
use crate::term::{Assignment, Destination};

/// Work of more nodes than this is quicker with a plan, however small its arrays are.
const SHORT: usize = 2;

/// The settings of a thread that its deferred work runs under, on whichever thread.
#[derive(Clone, Default)]
pub(super) struct Settings {
    watchers: Watchers,
    pub forbids_allocation: bool,
}

impl Settings {
    /// This thread's.
    #[inline(always)]
    pub fn present() -> Settings {
        Settings { watchers: watch::watchers(), forbids_allocation: Device::forbids_allocation() }
    }

    /// Makes them this thread's, and gives the earlier ones.
    fn install(self) -> Settings {
        let forbids_allocation = Device::forbid_allocation(self.forbids_allocation);
        Settings { watchers: watch::replace(self.watchers), forbids_allocation }
    }
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.nodes == 0 && self.noted.is_empty() && self.device.is_none()
    }

    /// Runs the work, and is then empty. A variable that cannot be computed gives an error wherever it is used.
    ///
    /// But Ctrl-C, which changes no memory, leaves the work as it was, unless that has been [put off](Pending::postpone).
    pub fn run(&mut self) -> Result<()> {
        let panicked = |_| Err(error!(Device, "fuse: an internal error stopped the work"));
        let mut refused = Ok(());
        let ran = catch_unwind(AssertUnwindSafe(|| self.evaluate(&mut refused))).unwrap_or_else(panicked);
        match (&ran, &self.device) {
            (Err(error), Some(device)) if error.kind() == ErrorKind::Io(Interrupted) && !self.is_postponed => {
                self.variables.iter().for_each(|variable| variable.buffer.unfulfil(device));
                return ran;
            }
            (Err(error), _) => self.variables.iter().for_each(|variable| variable.buffer.fail(error)),
            (Ok(()), _) => {}
        }
        self.clear();
        ran.and(refused)
    }

    /// As [`Pending::run`], on another thread than its own.
    pub fn run_for_owner(&mut self) -> Result<()> {
        let own = self.settings.clone().install();
        let result = self.run();
        own.install();
        if self.is_empty() {
            self.failure = self.failure.take().or(result.clone().err());
        }
        result
    }

    /// Drops the writes of work that Ctrl-C stopped, as it does those of one operation. The variables stay, to be computed
    /// when they are used: they may be all that is left of a model's weights.
    pub fn postpone(&mut self) {
        for noted in self.noted.iter_mut().filter(|noted| !noted.writes.is_empty()) {
            noted.writes.clear();
            noted.buffer.marks.remove(Access::Write.mark());
            noted.marks -= Access::Write.mark();
        }
        (self.is_postponed, self.settings) = (true, Settings::default());
    }

    /// Forgets postponed work if none of its variables is in use, and tells whether it is now empty.
    pub fn clear_if_unused(&mut self) -> bool {
        if !self.variables.iter().any(|variable| variable.is_in_use()) {
            self.clear();
        }
        self.is_empty()
    }

    fn clear(&mut self) {
        for variable in self.variables.iter().filter(|variable| variable.is_in_use()) {
            variable.buffer.marks.remove(Access::Write.mark());
        }
        self.noted.iter().for_each(|noted| noted.buffer.marks.remove(noted.marks));
        self.variables.clear();
        self.noted.clear();
        if !self.shared.is_empty() {
            SHARED_MARKS.fetch_sub(self.shared.len(), Ordering::AcqRel);
            self.shared.clear();
        }
        self.positions.clear();
        (self.device, self.settings, self.nodes, self.next_review, self.new_bytes) = Default::default();
    }

    /// One result that gets no memory does not stop the others, or the writes. Its error goes to `refused`.
    fn evaluate(&mut self, refused: &mut Result<()>) -> Result<()> {
        let Some(device) = &self.device else { return Ok(()) };
        let (mut assignments, mut outputs) = (SmallVec::<[Assignment; 4]>::new(), SmallVec::<[Memory<'_>; 4]>::new());
        for variable in self.variables.iter_mut().filter(|variable| variable.is_in_use()) {
            if let Err(error) = variable.buffer.fulfil(device) {
                variable.buffer.fail(&error);
                *refused = Err(error);
                continue;
            }
            assignments.push(Assignment { value: variable.contents.copy(), destination: Destination::Fresh });
            outputs.push(Memory { buffer: &variable.buffer, offset: 0 });
        }
        for noted in self.noted.iter().filter(|noted| !noted.writes.is_empty()) {
            assignments.extend(noted.writes.assignments(&noted.buffer, device));
        }
        if assignments.is_empty() {
            return Ok(());
        }
        for write in &assignments[outputs.len()..] {
            outputs.extend(write.destination.array().map(Array::memory));
        }
        if let Some(ran) = (self.nodes <= SHORT).then(|| immediate::run_due(&assignments, &outputs, device)).flatten() {
            return ran;
        }
        // A value that is needed within a call is often one of a loop's, whose shapes may never come again.
        let in_turn = || immediate::run_due_in_turn(&assignments, &outputs, device);
        let unplanned = || Some(Fusing::is_active().then(in_turn)??.map(|()| Arrays::new()));
        Flat::with(|flat| {
            flat.fill(&assignments)?;
            flat.run_into(device, &outputs, unplanned).map(drop)
        })
    }
}
