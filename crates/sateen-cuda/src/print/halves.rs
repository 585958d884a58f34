//! Prints arithmetic on `f16` and `bf16` two elements at a time.
//!
//! A kernel computes in `f32`, and rounds after each operation. Where the operands are known to have 16 bits, one
//! instruction does both for two elements. Such a value has a second array, `h`, of packed pairs, and the compiler
//! drops whichever array is not read.

use sateen_math::{DType, Op, Pointwise};
use sateen_plan::kernel::{Action, Instruction, Value};

use super::kernel::Printer;
use super::text::{list, put, type_of};

const HALVES: &str = include_str!("../cu/halves.cu");
const FIRST_ARCHITECTURE: u32 = 80;

/// How a value is known to have 16 bits.
#[derive(Clone, Copy)]
pub struct Half {
    pub dtype: DType,
    /// Whether it has an array of pairs.
    pub paired: bool,
}

/// Whether a GPU works on pairs of this dtype.
pub fn has_pairs(dtype: DType, architecture: u32) -> bool {
    matches!(dtype, DType::F16 | DType::BF16) && architecture >= FIRST_ARCHITECTURE
}

/// The instructions' values that have 16 bits.
pub fn find(instructions: &[Instruction], architecture: u32) -> Vec<Option<Half>> {
    let mut halves: Vec<Option<Half>> = Vec::new();
    for Instruction { action, .. } in instructions {
        let kept = |operands: &[Value], paired| {
            let dtype = operands.iter().find_map(|&operand| halves[operand])?.dtype;
            operands
                .iter()
                .all(|&operand| fits(instructions, &halves, operand, dtype))
                .then_some(Half { dtype, paired })
        };
        let half = match action {
            Action::Load { dtype, shift, .. } => Some(Half { dtype: *dtype, paired: shift.is_none() }),
            Action::Apply(Pointwise::Cast(dtype), operands) => {
                Some(Half { dtype: *dtype, paired: instructions[operands[0]].dtype == DType::F32 })
            }
            Action::Apply(Pointwise::Op(Op::Negative | Op::Abs | Op::Minimum | Op::Maximum | Op::Clip), operands) => {
                kept(operands, true)
            }
            Action::Apply(Pointwise::Select, operands) => kept(&operands[1..], false),
            _ => None,
        };
        halves.push(half.filter(|half| has_pairs(half.dtype, architecture)));
    }
    halves
}

/// Whether rounding `value` to `dtype` is known to change nothing.
fn fits(instructions: &[Instruction], halves: &[Option<Half>], value: Value, dtype: DType) -> bool {
    match instructions[value].action {
        Action::Constant(constant) => constant.cast(dtype).widen() == constant,
        _ => halves[value].is_some_and(|half| half.dtype == dtype),
    }
}

/// The member of `f16x2` and `bf16x2` that applies a function and rounds.
fn member(function: Pointwise) -> Option<&'static str> {
    use Op::*;
    match function {
        Pointwise::FmaOdd => Some("fma"),
        Pointwise::Op(op @ (Add | Subtract | Multiply | Square | OneMinus)) => Some(op.name()),
        Pointwise::Op(op @ (Negative | Abs | Minimum | Maximum | Clip)) => Some(op.name()),
        _ => None,
    }
}

impl Printer<'_> {
    /// The dtype of a value's pairs, if it has any.
    pub fn pairs_of(&self, value: Value) -> Option<DType> {
        self.halves[value].filter(|half| half.paired).map(|half| half.dtype)
    }

    /// Declares an array of pairs for the slots of `level`.
    pub fn declare_pairs(&mut self, name: &str, dtype: DType, level: usize) {
        put!(self.text, "Run<{}, {}, 2> {name};", type_of(dtype), self.slots(level));
    }

    /// Defines the array of pairs `name` as `value` rounded to `dtype`.
    pub fn round_pairs(&mut self, name: &str, value: Value, dtype: DType, level: usize) {
        self.program.include(HALVES);
        self.declare_pairs(name, dtype, level);
        let pair = self.pair(value, dtype, level);
        put!(self.text, "EACH(p, {}) {name}.words[p] = {pair};", self.slots(level).div_ceil(2));
    }

    /// The pair `p` of `value` rounded to `dtype`.
    fn pair(&mut self, value: Value, dtype: DType, level: usize) -> String {
        let (instructions, half) = (&self.kernel.body.instructions, type_of(dtype));
        if self.known[value] && self.pairs_of(value) == Some(dtype) && instructions[value].level == level {
            return format!("h{value}.words[p]");
        }
        let slots = ["(2 * p)".into(), format!("least(2 * p + 1, {})", self.slots(level) - 1)];
        let elements = match &instructions[value].action {
            Action::Apply(Pointwise::Cast(_), operands) if !self.known[value] => {
                return self.pair(operands[0], dtype, level);
            }
            Action::Apply(function, operands)
                if instructions[value].level == level
                    && operands.iter().all(|&operand| fits(instructions, &self.halves, operand, dtype)) =>
            {
                if let Some(member) = member(*function) {
                    let pairs = list(operands.iter().map(|&operand| self.pair(operand, dtype, level)));
                    return format!("{half}x2::{member}({pairs})");
                }
                slots.map(|slot| {
                    let mut at = |value| self.element(value, level, &slot);
                    match function {
                        Pointwise::Op(Op::Divide) => {
                            format!("{half}_quotient({}, {})", at(operands[0]), at(operands[1]))
                        }
                        Pointwise::Op(Op::Reciprocal) => format!("{half}_quotient(1, {})", at(operands[0])),
                        _ => at(value),
                    }
                })
            }
            _ => slots.map(|slot| self.element(value, level, &slot)),
        };
        format!("{half}x2::round({})", list(elements))
    }
}
