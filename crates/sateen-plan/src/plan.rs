//! A function cut into launches.

use crate::Task;
use crate::linalg::Check;
use crate::loops::Repeat;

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

/// What a task's pointer points to: a slot, or some way on from it that each call chooses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    /// The memory.
    pub slot: Slot,
    /// Each adds a number of bytes.
    pub offsets: Vec<Offset>,
}

impl From<Slot> for Pointer {
    fn from(slot: Slot) -> Pointer {
        Pointer { slot, offsets: Vec::new() }
    }
}

/// A multiple of one of the call's scalars, which is an `i64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Offset {
    /// The number of the scalar.
    pub scalar: usize,
    /// What it is multiplied by.
    pub factor: isize,
}

impl Offset {
    /// The offset times `factor`.
    pub fn times(self, factor: isize) -> Offset {
        Offset { factor: self.factor * factor, ..self }
    }
}

/// One thing to do.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly every step is a launch")]
pub enum Step {
    /// Launch a task.
    Launch {
        /// The task.
        task: Task,
        /// What each of its pointers points to.
        pointers: Vec<Pointer>,
        /// The number of the call's scalar behind each of its scalars.
        scalars: Vec<usize>,
    },
    /// Run another plan again and again.
    Repeat(Box<Repeat>),
    /// Read an `i64`, and fail unless it is 0.
    Check {
        /// Where it lies.
        witness: Slot,
        /// What it is a witness of.
        check: Check,
    },
}

impl Step {
    /// The memory that the step reads or writes.
    pub(crate) fn slots(&mut self) -> Vec<&mut Slot> {
        match self {
            Step::Launch { pointers, .. } => pointers.iter_mut().map(|pointer| &mut pointer.slot).collect(),
            Step::Repeat(repeat) => repeat.pointers().map(|pointer| &mut pointer.slot).collect(),
            Step::Check { witness, .. } => vec![witness],
        }
    }
}

/// Steps that compute a function's outputs. No existing array is written before the last check.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The steps, in order.
    pub steps: Vec<Step>,
    /// The position in bytes of each temporary within one arena. Those that are never live together may overlap.
    pub temporaries: Vec<usize>,
    /// The size of that arena in bytes; `usize::MAX` if it is more.
    pub arena: usize,
    /// The most bytes of it that are in use at once.
    pub live: usize,
    /// The carried inputs that it only writes parts of. Each must have the address of the output with its number.
    pub in_place: Vec<usize>,
}
