//! Elementwise loops: one for each formula of `sateen-math`, and those that convert between dtypes.

mod block;
pub mod convert;
pub mod divisor;
mod formula;
pub mod narrow;
mod power;

use sateen_math::{DType, Element, Formula, Kind, Op, Pointwise, Visitor};

use crate::isa::Isa;
use block::Each;
pub use block::{Map, Operands, Output};
use formula::Applied;

/// The loop for `function`, where its last operand has `dtype`.
pub fn function(function: Pointwise, dtype: DType, isa: Isa) -> Map {
    match (function, dtype) {
        (Pointwise::Cast(DType::F16), DType::F32) if isa != Isa::Scalar => convert::round_to_half(isa),
        (Pointwise::Op(Op::Pow), DType::F32) if isa != Isa::Scalar => power::function::<f32>(isa),
        (Pointwise::Op(Op::Pow), DType::F64) if isa != Isa::Scalar => power::function::<f64>(isa),
        _ => function.dispatch(dtype, isa).expect("a kernel is well typed"),
    }
}

impl Visitor for Isa {
    type Output = Map;

    fn visit<F: Formula>(self) -> Map {
        if const { divisor::takes::<F>() } {
            return self.compile::<divisor::Divided<F>>();
        }
        // To save build time, only the formulas that gain most are compiled for AVX-512: those of real floats or `i32`,
        // the costly ones of other integers, and `abs` of complex numbers.
        if const {
            let costly = matches!(F::OP, Some(Op::Pow));
            let real = is_real(F::A::DTYPE) || is_real(F::R::DTYPE);
            match F::A::DTYPE.is_complex() {
                true => matches!(F::OP, Some(Op::Abs)),
                false => real || F::ARITY == 3 || costly || matches!(F::A::DTYPE, DType::I32),
            }
        } {
            self.compile::<Each<Applied<F>>>()
        } else {
            self.compile_narrow::<Each<Applied<F>>>()
        }
    }
}

const fn is_real(dtype: DType) -> bool {
    matches!(dtype.kind(), Kind::Real)
}
