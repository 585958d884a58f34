//! Runs terms at once: [`flatten`] lists their nodes and operands, [`prepare`] makes the plan unless the device has it,
//! and [`launch`] runs it, telling any recording or explanation that keeps [`watch`]. A single operation can take the
//! shorter way of [`direct`], and a small one on the CPU the [`immediate`] way, with no plan.
//! [`decompose`] runs the linear algebra that is left to the host, and [`bundles`] packs a GPU's launches.

mod bundles;
#[allow(unsafe_code)]
pub(crate) mod decompose;
pub(crate) mod direct;
#[allow(unsafe_code)]
mod flatten;
#[allow(unsafe_code)]
pub(crate) mod immediate;
#[allow(unsafe_code)]
mod launch;
mod prepare;
#[allow(unsafe_code)]
pub(crate) mod room;
pub(crate) mod watch;

use std::sync::atomic::Ordering;

use sateen_plan::{Result, Task};
use smallvec::SmallVec;

pub(crate) use flatten::{Flat, are_apart};
use immediate::{Choice, Computed};

use crate::buffer::Memory;
use crate::device::Device;
use crate::marks::{Access, SHARED_MARKS};
use crate::node::Array;
use crate::plans::Executable;
use crate::term::{Assignment, Destination};

/// The new arrays of an evaluation.
pub type Arrays = SmallVec<[Array; 1]>;

/// Whether it is certain that no deferred work must run before these are read and written.
#[inline(always)]
pub(crate) fn is_settled(inputs: &[Memory<'_>], destinations: &[Memory<'_>]) -> bool {
    let any_shared = SHARED_MARKS.load(Ordering::Acquire) > 0;
    let is_clear = |memory: &Memory<'_>, access| {
        !(memory.buffer.marks.bar(access, 0) || (any_shared && memory.buffer.shared_at() > 0))
    };
    inputs.iter().all(|memory| is_clear(memory, Access::Read))
        && destinations.iter().all(|memory| is_clear(memory, Access::Write))
}

impl Flat<'_> {
    /// Whether no deferred work touches its arrays, as far as their marks tell.
    #[inline]
    pub fn is_settled(&self) -> bool {
        let (inputs, destinations) = self.memory.split_at(self.inputs.len());
        is_settled(inputs, destinations)
    }

    /// Runs the assignments on their device, and gives the new arrays.
    #[inline]
    pub fn run(&self) -> Result<Arrays> {
        self.run_into(&self.device(), &self.memory[self.inputs.len()..], || self.run_unplanned())
    }

    /// The same, where `outputs` is the memory of each destination, or of every assignment. Until work of this kind has
    /// come a few times, `unplanned` may do it.
    #[inline]
    pub fn run_into(
        &self,
        device: &Device,
        outputs: &[Memory<'_>],
        unplanned: impl FnOnce() -> Option<Result<Arrays>>,
    ) -> Result<Arrays> {
        let inputs = &self.memory[..self.inputs.len()];
        let run = |executable: &std::sync::Arc<Executable>| executable.run(device, inputs, &self.scalars, outputs);
        device.plans().with(device.is_cpu(), &self.key.0, unplanned, || Executable::new(self, device), run)
    }

    /// Runs a single small assignment with no plan, if it is one.
    #[inline(never)]
    fn run_unplanned(&self) -> Option<Result<Arrays>> {
        let ([Assignment { value, destination }], true) = (self.assignments, immediate::is_allowed()) else {
            return None;
        };
        match destination {
            Destination::Fresh => {
                Some(immediate::compute(value, Choice::AnySmall, false)?.map(|computed| match computed {
                    Computed::Array(array) => Arrays::from([array]),
                    Computed::Number(_) => unreachable!("an array was asked for"),
                }))
            }
            Destination::Existing(array) => {
                Some(immediate::assign(array, value, Choice::AnySmall)?.map(|()| Arrays::new()))
            }
            Destination::Scatter(..) => None,
        }
    }
}

/// Describes the kernels that [`evaluate`](crate::evaluate) would launch, and their loops. It compiles them, but runs
/// nothing.
pub fn explain(assignments: &[Assignment]) -> Result<String> {
    let mut flat = Flat::default();
    flat.fill(assignments)?;
    let device = flat.device();
    let describe = |executable: &std::sync::Arc<Executable>| Ok(executable.describe(&device));
    device.plans().with(device.is_cpu(), &flat.key.0, || None, || Executable::new(&flat, &device), describe)
}

/// The tasks that [`evaluate`](crate::evaluate) would launch on a GPU, each with its pointers' alignments. They suit any
/// device.
pub fn tasks(assignments: &[Assignment]) -> Result<Vec<(Task, Vec<usize>)>> {
    let mut flat = Flat::default();
    flat.fill(assignments)?;
    Ok(prepare::launches(&flat.plan(sateen_plan::binding::Machine::Gpu), &flat)
        .into_iter()
        .map(|(task, alignments)| (task.clone(), alignments))
        .collect())
}
