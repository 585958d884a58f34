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
use crate::hardware::vector::{Vector, with_vector};
use crate::isa::Isa;

/// The loop for `function`, where its last operand has `dtype`.
pub fn function(function: Pointwise, dtype: DType, isa: Isa) -> Map {
    match (function, dtype) {
        (Pointwise::Cast(DType::F16), DType::F32) if isa != Isa::Scalar => convert::round_to_half(isa),
        (Pointwise::Op(Op::Pow), DType::F32) if isa != Isa::Scalar => compile!(isa, power::apply::<_, f32>),
        (Pointwise::Op(Op::Pow), DType::F64) if isa != Isa::Scalar => compile!(isa, power::apply::<_, f64>),
        _ => {
            of_complex(function, dtype, isa).or_else(|| function.dispatch(dtype, isa)).expect("a kernel is well typed")
        }
    }
}

/// The loop of its own that a function of complex numbers has, if any.
fn of_complex(function: Pointwise, dtype: DType, isa: Isa) -> Option<Map> {
    let (Pointwise::Op(op), true) = (function, dtype.is_complex()) else { return None };
    with_vector!(isa, dtype.real(), s, V => Some::<Map>(match op {
        Op::Multiply => compile!(on s, |s, operands| complex::multiply::<V, false>(s, Op::Multiply, operands)),
        Op::Square => compile!(on s, |s, operands| complex::multiply::<V, false>(s, Op::Square, operands)),
        Op::Pow => compile!(on s, complex::power::<V, _>),
        _ => return None,
    }))
}

/// The loop for `conj(a) × b` of a complex dtype, if there is one.
pub fn conjugated_product(dtype: DType, isa: Isa) -> Option<Map> {
    with_vector!(isa, dtype.real(), s, V => {
        Some::<Map>(compile!(on s, |s, operands| complex::multiply::<V, true>(s, Op::Multiply, operands)))
    })
}

/// The loop for `op` of each part of a complex dtype and a real number, if there is one.
pub fn scaling(op: Op, dtype: DType, isa: Isa) -> Option<Map> {
    type Part<V> = <V as Vector>::Element;
    with_vector!(isa, dtype.real(), s, V => Some::<Map>(match op {
        Op::Multiply => compile!(on s, complex::scale::<_, Part<V>, false>),
        Op::Divide => compile!(on s, complex::scale::<_, Part<V>, true>),
        _ => return None,
    }))
}

impl Visitor for Isa {
    type Output = Map;

    fn visit<F: Formula>(self) -> Map {
        if const { twin::<F>().is_some() } {
            of_row(const { twin::<F>() }, self)
        } else if const { divisor::takes::<F>() } {
            compile!(self, divisor::apply::<_, F>)
        } else if const { gains_by_avx512::<F>() } {
            compile!(self, formula::apply::<_, F>)
        } else {
            compile!(narrow self, formula::apply::<_, F>)
        }
    }
}

#[inline(never)]
fn of_row(row: Option<(Op, DType)>, isa: Isa) -> Map {
    row.and_then(|(op, dtype)| Pointwise::Op(op).dispatch(dtype, isa)).expect("the row takes that dtype")
}

/// Another row and dtype whose loop gives the same bytes as `F`'s, so that `F` needs none of its own.
const fn twin<F: Formula>() -> Option<(Op, DType)> {
    use Op::*;
    let (Some(op), dtype) = (F::OP, F::A::DTYPE) else { return None };
    let signed = if dtype.size() == 4 { DType::I32 } else { DType::I64 };
    Some(match (op, dtype.kind()) {
        (Ceil | Floor | Trunc | RoundAway | Round, Kind::Signed | Kind::Unsigned)
        | (Conj | Real, Kind::Signed | Kind::Unsigned | Kind::Real)
        | (Positive, Kind::Unsigned | Kind::Real)
        | (Abs, Kind::Unsigned) => (Positive, signed),
        (Ceil | Floor | Trunc | RoundAway | Round | Real, Kind::Bool) => (Abs, dtype),
        (IsInf, Kind::Signed | Kind::Bool) => (IsNan, dtype),
        (Negative | Square | OneMinus | Add | Subtract | Multiply | Fma | Equal | NotEqual | Imag, Kind::Unsigned)
        | (BitwiseAnd | BitwiseOr | BitwiseXor | BitwiseInvert | BitwiseLeftShift, Kind::Unsigned)
        | (LogicalAnd | LogicalOr | LogicalXor | LogicalNot | IsNan | IsInf | IsFinite, Kind::Unsigned) => (op, signed),
        _ => return None,
    })
}

/// To save build time, only the formulas that gain most are compiled for AVX-512: those of real floats or `i32`, the
/// costly ones of other integers, and `abs` and `pow` of complex numbers. Powers of real floats have a loop of their own.
const fn gains_by_avx512<F: Formula>() -> bool {
    let real = matches!(F::A::DTYPE.kind(), Kind::Real) || matches!(F::R::DTYPE.kind(), Kind::Real);
    match F::OP {
        _ if F::A::DTYPE.is_complex() => matches!(F::OP, Some(Op::Abs | Op::Pow)),
        Some(Op::Pow) => !real,
        _ => real || F::ARITY == 3 || matches!(F::A::DTYPE, DType::I32),
    }
}
