//! A graph cut into launches.

use crate::Task;

/// Memory that a step works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// The first element of the call's input with this number.
    Input(usize),
    /// The first element of the output with this number.
    Output(usize),
    /// The temporary with this number.
    Temporary(usize),
}

/// One thing to do.
#[derive(Clone, Debug)]
pub enum Step {
    /// Launch a task.
    Launch {
        /// The task.
        task: Task,
        /// What each of its pointers points to.
        pointers: Vec<Slot>,
        /// The number of the call's scalar behind each of its scalars.
        scalars: Vec<usize>,
    },
    /// Read an `i64`, and unless it is 0, fail with it as an index that is out of range.
    Check {
        /// Where it lies.
        witness: Slot,
        /// The extent of the indexed axis.
        extent: usize,
    },
}

impl Step {
    /// The memory that the step reads or writes.
    pub fn slots(&self) -> &[Slot] {
        match self {
            Step::Launch { pointers, .. } => pointers,
            Step::Check { witness, .. } => std::slice::from_ref(witness),
        }
    }
}

/// Steps that compute a graph's outputs. No existing array is written before the last check.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The steps, in order.
    pub steps: Vec<Step>,
    /// The position in bytes of each temporary within one arena. Those that are never live together may overlap.
    pub temporaries: Vec<usize>,
    /// The size of that arena in bytes; `usize::MAX` if it is more.
    pub arena: usize,
}
