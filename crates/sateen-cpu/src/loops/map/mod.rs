//! Elementwise loops: one for each formula of `sateen-math`, and those that convert between dtypes.

mod complex;
pub mod convert;
pub mod divisor;
mod formula;
pub mod narrow;
mod power;

use sateen_math::{DType, Element, Formula, Kind, Op, Pointwise, Visitor};

use super::block::Map;
use crate::hardware::target::compile;
use crate::isa::Isa;

/// The loop for `function`, where its last operand has `dtype`.
pub fn function(function: Pointwise, dtype: DType, isa: Isa) -> Map {
    match (function, dtype) {
        (Pointwise::Cast(DType::F16), DType::F32) if isa != Isa::Scalar => convert::round_to_half(isa),
        (Pointwise::Op(Op::Pow), DType::F32) if isa != Isa::Scalar => compile!(isa, power::apply::<_, f32>),
        (Pointwise::Op(Op::Pow), DType::F64) if isa != Isa::Scalar => compile!(isa, power::apply::<_, f64>),
        (Pointwise::Op(op @ (Op::Multiply | Op::Square | Op::Pow)), DType::Complex64) if isa != Isa::Scalar => {
            of_complex::<f32>(op, isa)
        }
        (Pointwise::Op(op @ (Op::Multiply | Op::Square | Op::Pow)), DType::Complex128) if isa != Isa::Scalar => {
            of_complex::<f64>(op, isa)
        }
        _ => function.dispatch(dtype, isa).expect("a kernel is well typed"),
    }
}

fn of_complex<T: complex::Part>(op: Op, isa: Isa) -> Map {
    match op {
        Op::Multiply => compile!(narrow isa, complex::multiply::<_, T, false>),
        Op::Square => compile!(narrow isa, complex::multiply::<_, T, true>),
        _ => compile!(narrow isa, complex::power::<_, T>),
    }
}

impl Visitor for Isa {
    type Output = Map;

    fn visit<F: Formula>(self) -> Map {
        if const { divisor::takes::<F>() } {
            compile!(self, divisor::apply::<_, F>)
        } else if const { gains_by_avx512::<F>() } {
            compile!(self, formula::apply::<_, F>)
        } else {
            compile!(narrow self, formula::apply::<_, F>)
        }
    }
}

/// To save build time, only the formulas that gain most are compiled for AVX-512: those of real floats or `i32`, the
/// costly ones of other integers, and `abs` of complex numbers. Powers of real floats have a loop of their own.
const fn gains_by_avx512<F: Formula>() -> bool {
    let real = matches!(F::A::DTYPE.kind(), Kind::Real) || matches!(F::R::DTYPE.kind(), Kind::Real);
    match F::OP {
        _ if F::A::DTYPE.is_complex() => matches!(F::OP, Some(Op::Abs)),
        Some(Op::Pow) => !real,
        _ => real || F::ARITY == 3 || matches!(F::A::DTYPE, DType::I32),
    }
}
