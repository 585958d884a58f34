//! The two ways in which a plan runs a [`Loop`](crate::function::Loop): as one kernel, or as repeated launches.

use std::fmt::{self, Display, Formatter};

use crate::kernel::{Action, Kernel, Value};
use crate::plan::{Plan, Pointer};

/// Independent loops, one for each *lane*, each of which carries a few scalars from step to step.
///
/// `x = 2 x + y[step]`, with every `x` kept, is
///
/// ```text
/// first = load x[lane] (level 0)     old = carried 0 (level 1)     row = load y[step, lane] (level 1)
/// next = 2 old + row (level 1)       store next to all[step, lane]     carried: [(first, next)]
/// ```
///
/// The kernel has two axes, whose extents may be 1: the lanes are level 0, and the steps level 1, in the order in which
/// they run. It has no reduction, though it may have products, and no store overlaps a load. It differs from other kernels in three ways:
///
/// - a `Scalar` of level 1 is the present value of the carried scalar with that number;
/// - a store of level 0 is of a carried scalar, and happens after the last step;
/// - a store whose position is the same in every lane has the same value in every lane, and only the first makes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LoopKernel {
    /// What is computed. Some instructions may be unused.
    pub kernel: Kernel,
    /// The carried scalars.
    pub carried: Vec<Carried>,
}

/// A scalar that passes from each step to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Carried {
    /// What it is before the first step, of level 0.
    pub first: Value,
    /// What it is after each step.
    pub next: Value,
}

impl LoopKernel {
    /// The axis of the lanes, and so the place of their stride in an access.
    pub const LANES: usize = 0;
    /// The axis of the steps.
    pub const STEPS: usize = 1;

    /// The number of independent loops.
    pub fn lanes(&self) -> usize {
        self.kernel.axes[LoopKernel::LANES].extent
    }

    /// The number of steps of each.
    pub fn steps(&self) -> usize {
        self.kernel.axes[LoopKernel::STEPS].extent
    }

    /// The number of the carried scalar that `value` is, if it is one.
    pub fn carried_number(&self, value: Value) -> Option<usize> {
        let instruction = &self.kernel.body.instructions[value];
        if let (&Action::Scalar(number), 1) = (&instruction.action, instruction.level) { Some(number) } else { None }
    }
}

impl Display for LoopKernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "  a loop of {} steps i1, in each of {} independent lanes i0", self.steps(), self.lanes())?;
        self.kernel.write_body(f)?;
        let mut carried = self.carried.iter().enumerate();
        carried.try_for_each(|(number, Carried { first, next })| {
            writeln!(f, "    carried {number} starts as v{first}, and becomes v{next}")
        })
    }
}

/// A plan that runs once for each row, on other addresses each time.
#[derive(Clone, Debug)]
pub struct Repeat {
    /// The number of rows.
    pub count: usize,
    /// Whether the last row comes first.
    pub reverse: bool,
    /// One step. It has no check.
    pub body: Plan,
    /// The body's first inputs, and its first outputs.
    pub carried: Vec<Turns>,
    /// Its other inputs.
    pub inputs: Vec<Rows>,
    /// Its other outputs.
    pub outputs: Vec<Rows>,
    /// The number of the call's scalar behind each of its scalars, or `None` for the row's number as an `i64`.
    pub scalars: Vec<Option<usize>>,
    /// A temporary that starts with the body's arena. It also holds what only this loop needs of its carried values.
    pub scratch: Pointer,
    /// The bytes of that temporary.
    pub scratch_bytes: usize,
}

/// An address for each row: `start + stride × row` bytes on from a pointer.
#[derive(Clone, Debug)]
pub struct Rows {
    /// The memory.
    pub pointer: Pointer,
    /// The bytes up to the first row.
    pub start: isize,
    /// The bytes from one row to the next: 0 for what every step reads whole.
    pub stride: isize,
}

/// The dense arrays that hold a carried value in turn. Each step reads the one that the step before wrote.
#[derive(Clone, Debug)]
pub struct Turns {
    /// What the first step reads.
    pub first: Rows,
    /// What the last step writes, and what the step before it writes, and so on back. If the body changes the value in
    /// place, all three are the same.
    pub written: [Rows; 2],
}

impl Repeat {
    /// Every pointer that it reads or writes through.
    pub(crate) fn pointers(&mut self) -> impl Iterator<Item = &mut Pointer> {
        let turns = self.carried.iter_mut().flat_map(|Turns { first, written }| written.iter_mut().chain([first]));
        let rows = turns.chain(&mut self.inputs).chain(&mut self.outputs);
        rows.map(|rows| &mut rows.pointer).chain([&mut self.scratch])
    }
}

/// The heading of the body's steps, which says what its inputs and outputs are.
impl Display for Repeat {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "a loop of {} steps{}, as launches", self.count, if self.reverse { " in reverse" } else { "" })?;
        for (number, Turns { first, written: [last, _] }) in self.carried.iter().enumerate() {
            writeln!(f, "  its input and output {number} are carried from {} to {}", first.pointer, last.pointer)?;
        }
        for (kind, all) in [("input", &self.inputs), ("output", &self.outputs)] {
            for (Rows { pointer, stride, .. }, number) in all.iter().zip(self.carried.len()..) {
                writeln!(f, "  its {kind} {number} is {}{pointer}", if *stride == 0 { "" } else { "a row of " })?;
            }
        }
        Ok(())
    }
}
