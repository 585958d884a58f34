//! Arithmetic on pairs of `f16` and `bf16` gives the bits of `f32` arithmetic rounded, for every two operands.

use std::sync::Arc;

use sateen_math::{DType, Op, Pointwise, Scalar};
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store, Value};
use sateen_plan::reducer::Reducer;
use sateen_plan::{Kernel, Task};

use crate::rig::{self, each_case, gpu, memory_of};

const VALUES: usize = 1 << 16;

/// Each operation that has a way of its own for halves, with each of their dtypes.
fn cases() -> Vec<(Op, DType)> {
    use Op::*;
    let ops =
        [Add, Subtract, Multiply, Divide, Fma, Minimum, Maximum, Clip, Square, OneMinus, Reciprocal, Negative, Abs];
    ops.into_iter().flat_map(|op| [(op, DType::F16), (op, DType::BF16)]).collect()
}

/// A kernel that applies `op` to every two values, from pointer 0 as halves and from pointer 1 as `f32`, and marks at
/// pointer 2 each second operand for which the results ever differ. A third operand runs backwards.
pub fn comparing(op: Op, dtype: DType) -> Task {
    let mut instructions = Vec::new();
    let mut push = |action, dtype, level| -> Value {
        instructions.push(Instruction { action, dtype, level });
        instructions.len() - 1
    };
    let [paired, plain] = [(0, dtype), (1, DType::F32)].map(|(pointer, stored)| {
        let load = |access| Action::Load { pointer, dtype: stored, access, shift: None };
        let operands = (0..op.arity()).map(|access| push(load(access), DType::F32, usize::from(access != 1))).collect();
        let result = push(Action::Apply(Pointwise::of(op, dtype), operands), DType::F32, 1);
        push(Action::Apply(Pointwise::Cast(dtype), [result][..].into()), DType::F32, 1)
    });
    let mut test = |op, operands: &[Value]| push(Action::Apply(Pointwise::Op(op), operands.into()), DType::Bool, 1);
    // Neither of two NaNs is less than the other, and both count as positive.
    let differences = [Op::IsNan, Op::SignBit].map(|op| [test(op, &[paired]), test(op, &[plain])]);
    let [nan, sign] = differences.map(|both| test(Op::NotEqual, &both));
    let others = [sign, test(Op::Less, &[paired, plain]), test(Op::Greater, &[paired, plain])];
    let differs = others.into_iter().fold(nan, |any, next| test(Op::BitwiseOr, &[any, next]));
    let value = push(Action::Reduce(Reducer::Fold(Op::Maximum), [differs][..].into()), DType::Bool, 0);

    let stores = vec![Store { value, pointer: 2, dtype: DType::Bool, access: 1, level: 0 }];
    let accesses = [(0, [0, 1]), (0, [1, 0]), (VALUES as isize - 1, [0, -1])];
    Task::Kernel(Kernel::new(
        Arc::new(Body { instructions, stores }),
        [0, 1].map(|level| Axis { extent: VALUES, level }).into(),
        accesses.map(|(offset, strides)| Access { offset, strides: strides[..].into() }).into(),
    ))
}

#[test]
fn paired_arithmetic_has_the_bits_of_f32_rounded_for_every_two_operands() {
    let Some(cuda) = gpu() else { return };
    let cases = cases();
    each_case(cases.len(), |case| {
        let Some(&(op, dtype)) = cases.get(case) else { return };
        let values = || (0..=u16::MAX).map(|bits| Scalar::from_bytes(dtype, &bits.to_le_bytes()));
        let marks = memory_of(0, [Scalar::new(true)].repeat(VALUES));
        let memory = [memory_of(0, values()), memory_of(0, values().map(Scalar::widen)), marks];
        let (got, _) = rig::run(&cuda, &comparing(op, dtype), &memory, &[]);
        let marked = got[2].bytes.iter().position(|&mark| mark != 0);
        assert_eq!(marked, None, "{op:?} of {dtype} differs where the second operand has these bits");
    });
}
