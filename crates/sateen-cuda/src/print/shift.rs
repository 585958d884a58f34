//! What is known of the value that shifts a gather. Where it picks whole rows, as `table[words]` does, it is the same
//! along a row and a multiple of the row's length, so the row can be read in wide accesses.

use sateen_math::{Op, Pointwise};
use sateen_plan::Kernel;
use sateen_plan::kernel::{Action, Value};

use super::alignment_of;

#[derive(Clone, Copy)]
pub struct Shift {
    /// A bit for each axis along which it may change. Axes past the last bit share that one.
    axes: u64,
    /// A power of two up to 16 that divides it.
    pub divisor: isize,
    /// Whether it depends on memory, and not just on the loops' indices and the call's numbers.
    pub is_loaded: bool,
}

fn bit(axis: usize) -> u64 {
    1 << axis.min(63)
}

impl Shift {
    pub fn of(kernel: &Kernel, value: Value) -> Shift {
        let moving = |access: usize| {
            let strides = kernel.accesses[access].strides.iter().enumerate();
            strides.filter(|&(_, &stride)| stride != 0).fold(0, |axes, (axis, _)| axes | bit(axis))
        };
        let mut known: Vec<Shift> = Vec::with_capacity(value + 1);
        for instruction in &kernel.body.instructions[..=value] {
            let operands = || instruction.action.operands().iter().map(|&operand| known[operand]);
            let divisors = || operands().map(|operand| operand.divisor);
            let (own, divisor) = match instruction.action {
                Action::Index(access) if moving(access) == 0 => (0, kernel.accesses[access].offset),
                Action::Index(access) | Action::Load { access, .. } => (moving(access), 1),
                Action::Apply(Pointwise::Op(Op::Multiply), _) => (0, divisors().product()),
                Action::Apply(Pointwise::Op(Op::Add), _) => (0, divisors().min().unwrap_or(1)),
                _ => (0, 1),
            };
            let axes = operands().fold(own, |axes, operand| axes | operand.axes);
            let is_loaded = matches!(instruction.action, Action::Load { .. }) || operands().any(|it| it.is_loaded);
            known.push(Shift { axes, divisor: alignment_of(divisor) as isize, is_loaded });
        }
        known[value]
    }

    pub fn varies(self, axis: usize) -> bool {
        self.axes & bit(axis) != 0
    }
}
