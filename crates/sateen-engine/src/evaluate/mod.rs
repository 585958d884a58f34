//! Runs terms: [`flatten`] lists their nodes and operands, [`cache`] finds or makes the plan, and [`launch`] runs it.
//! A single operation can take the shorter way of [`direct`].

mod cache;
mod direct;
#[allow(unsafe_code)]
mod flatten;
mod graph;
#[allow(unsafe_code)]
mod launch;
#[allow(unsafe_code)]
mod room;

use sateen_plan::{Result, Task, ensure, fusion, shape};
use smallvec::SmallVec;

pub(crate) use cache::{Executable, PlanCache};
pub use direct::{Plain, apply_directly};
pub(crate) use flatten::{Flat, alignment};
pub(crate) use launch::Memory;
pub(crate) use room::Room;

use crate::{Array, Term, Trace, Views, trace};

/// The new arrays of an evaluation.
pub type Arrays = SmallVec<[Array; 1]>;

/// A term, and where its values go.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub(crate) value: Term,
    pub(crate) destination: Destination,
}

/// Where the values of an [`Assignment`] go.
#[derive(Clone, Debug)]
pub enum Destination {
    /// A new dense array.
    Fresh,
    /// A writable array of the value's shape and dtype.
    Existing(Array),
    /// A writable array of the value's dtype, at the positions that a term of the value's shape gives.
    Scatter(Array, Term),
}

impl Destination {
    #[inline]
    pub(crate) fn array(&self) -> Option<&Array> {
        match self {
            Destination::Fresh => None,
            Destination::Existing(array) | Destination::Scatter(array, _) => Some(array),
        }
    }
}

impl Assignment {
    /// Computes `value` into a new array.
    #[inline]
    pub fn fresh(value: &Term) -> Assignment {
        Assignment { value: value.clone(), destination: Destination::Fresh }
    }

    /// Writes `value`, broadcast and cast to fit, to `array`.
    #[inline(always)]
    pub fn to(array: Array, value: Term) -> Result<Assignment> {
        ensure!(array.writable, Value, "assign: the destination is read-only, as a broadcast view is");
        let value = match value.dtype() == array.dtype && !value.is_weak() && shape::same(value.shape(), array.shape())
        {
            true => value,
            false => value.cast(array.dtype)?.without_leading_units(array.rank()).stretched("assign", array.shape())?,
        };
        Ok(Assignment { value, destination: Destination::Existing(array) })
    }
}

impl Term {
    /// The term without the axes beyond the last `rank`, if they all have extent 1.
    #[inline]
    pub(crate) fn without_leading_units(self, rank: usize) -> Term {
        match self.shape().split_at(self.rank().saturating_sub(rank)) {
            (extra @ [_, ..], rest) if extra.iter().all(|&extent| extent == 1) => self.reshaped(rest.into()),
            _ => self,
        }
    }
}

/// Runs the assignments together, in as few passes as the planner finds, and gives the new arrays in order.
///
/// Every value reads the old elements of every destination. After an error, no destination has changed.
pub fn evaluate(assignments: &[Assignment]) -> Result<Arrays> {
    if Trace::is_active() {
        return trace::defer(assignments);
    }
    Flat::with(|flat| {
        flat.fill(assignments)?;
        let (device, (inputs, destinations)) = (flat.device(), flat.memory.split_at(flat.inputs.len()));
        let make = || Executable::new(flat, &device);
        PlanCache::with(&device, &flat.key.0, make, |executable| {
            executable.run(&device, inputs, &flat.scalars, destinations)
        })
    })
}

/// Describes the kernels that [`evaluate`] would launch, and their loops. It compiles them, but runs nothing.
pub fn explain(assignments: &[Assignment]) -> Result<String> {
    let mut flat = Flat::default();
    flat.fill(assignments)?;
    let device = flat.device();
    Ok(device.plans().find(&flat, &device)?.describe(&device))
}

/// The tasks that [`evaluate`] would launch, on any device, each with its pointers' alignments.
pub fn tasks(assignments: &[Assignment]) -> Result<Vec<(Task, Vec<usize>)>> {
    let mut flat = Flat::default();
    flat.fill(assignments)?;
    Ok(cache::launches(&fusion::plan(&flat.graph()), &flat)
        .map(|(task, alignments)| (task.clone(), alignments))
        .collect())
}
