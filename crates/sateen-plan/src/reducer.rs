//! How a reduction merges two states.

use std::sync::Arc;

use sateen_math::{DType, Op, Pointwise, Scalar};

use crate::kernel::{Action, Instruction, Value};

/// An associative function of two states, each a tuple of values of compute dtypes.
///
/// [`Reducer::program`] defines every one of them, so a back end needs no other code. It may match on the variant to
/// get the same bits faster.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    /// One value, merged by `Add`, `Multiply`, `Minimum` or `Maximum`. Order matters only to float sums and products.
    Fold(Op),
    /// (value, `i64` position): the first least value, or the first NaN. The position operand is always the element's
    /// number within the level, so a back end may count for itself.
    ArgMin,
    /// As `ArgMin`, for the first greatest value.
    ArgMax,
    /// (mean, M2, `i64` count), merged as `sateen_math::reduce` says. The operands are always (x, +0, 1).
    Moments,
    /// The user's own.
    Custom(Arc<Program>),
}

/// Straight-line code from two states of n parts to one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Program {
    /// Only `Scalar`, `Constant` and `Apply`, all of level 0. The first 2n are `Scalar(0)` to `Scalar(2n - 1)`: the
    /// parts of the earlier state, then those of the later one.
    pub instructions: Vec<Instruction>,
    /// The parts of the merged state.
    pub results: Vec<Value>,
}

impl Program {
    /// A program that so far has only its parameters, for states of the compute dtypes `state`.
    pub fn new(state: &[DType]) -> Program {
        let parameter = |(number, &dtype)| Instruction { action: Action::Scalar(number), dtype, level: 0 };
        Program { instructions: state.iter().chain(state).enumerate().map(parameter).collect(), results: Vec::new() }
    }

    /// Appends a constant of a compute dtype.
    pub fn constant(&mut self, value: Scalar) -> Value {
        self.instructions.push(Instruction { action: Action::Constant(value), dtype: value.dtype(), level: 0 });
        self.instructions.len() - 1
    }

    /// Appends an application of `function`, which must take the operands' dtypes.
    pub fn apply(&mut self, function: Pointwise, operands: &[Value]) -> Value {
        let last = self.instructions[operands[operands.len() - 1]].dtype;
        let dtype = function.result(last).expect("the function takes its operands' dtype");
        self.instructions.push(Instruction { action: Action::Apply(function, operands.into()), dtype, level: 0 });
        self.instructions.len() - 1
    }

    fn op(&mut self, op: Op, operands: &[Value]) -> Value {
        self.apply(Pointwise::Op(op), operands)
    }
}

impl Reducer {
    /// The merge, for a state whose first part has the compute dtype `dtype`.
    pub fn program(&self, dtype: DType) -> Arc<Program> {
        Arc::new(match self {
            Reducer::Fold(op) => {
                let mut program = Program::new(&[dtype]);
                program.results = vec![program.op(*op, &[0, 1])];
                program
            }
            Reducer::ArgMin => extreme(Op::LessEqual, dtype),
            Reducer::ArgMax => extreme(Op::GreaterEqual, dtype),
            Reducer::Moments => moments(dtype),
            Reducer::Custom(program) => return program.clone(),
        })
    }
}

fn extreme(keeps: Op, dtype: DType) -> Program {
    let mut program = Program::new(&[dtype, DType::I64]);
    let mut keep = program.op(keeps, &[0, 2]);
    if dtype.is_float() {
        let nan = program.op(Op::IsNan, &[0]);
        keep = program.op(Op::BitwiseOr, &[keep, nan]);
    }
    program.results = [0, 1].map(|part| program.apply(Pointwise::Select, &[keep, part, part + 2])).into();
    program
}

fn moments(dtype: DType) -> Program {
    let mut program = Program::new(&[dtype, dtype, DType::I64]);
    let [mean_a, m2_a, count_a, mean_b, m2_b, count_b] = [0, 1, 2, 3, 4, 5];
    let count = program.op(Op::Add, &[count_a, count_b]);
    let [a, b, both] = [count_a, count_b, count].map(|count| program.apply(Pointwise::Cast(dtype), &[count]));
    let share = program.op(Op::Divide, &[b, both]);
    let weight = program.op(Op::Multiply, &[a, share]);
    let delta = program.op(Op::Subtract, &[mean_b, mean_a]);
    let mean = program.op(Op::Fma, &[delta, share, mean_a]);
    let square = program.op(Op::Multiply, &[delta, delta]);
    let within = program.op(Op::Add, &[m2_a, m2_b]);
    let m2 = program.op(Op::Fma, &[square, weight, within]);
    program.results = vec![mean, m2, count];
    program
}
