//! Loops on 8- and 16-bit integers as they lie in memory, where those give the bits of their `i32` formulas.

use sateen_math::{DType, Op, Pointwise};

use crate::hardware::target::compile;
use crate::isa::Isa;
use crate::loops::BLOCK;
use crate::loops::block::{Map, Operands, fill, lanes, lanewise};

macro_rules! map {
    ($isa:ident, $($formula:tt)*) => { Some::<Map>(compile!(narrow $isa, |s, operands| lanewise!(s, operands, $($formula)*))) };
}

/// The loop for `<` or one of its kin on a narrow integer dtype, and the order in which it takes the two operands.
pub fn ordering(function: Pointwise, dtype: DType, isa: Isa) -> Option<(Map, [usize; 2])> {
    let (or_equal, sides) = match function {
        Pointwise::Op(op @ (Op::Less | Op::LessEqual)) => (op == Op::LessEqual, [0, 1]),
        Pointwise::Op(op @ (Op::Greater | Op::GreaterEqual)) => (op == Op::GreaterEqual, [1, 0]),
        _ => return None,
    };
    macro_rules! of {
        ($T:ty) => {
            if or_equal {
                map!(isa, |a: $T, b: $T| u8::from(a <= b))
            } else {
                map!(isa, |a: $T, b: $T| u8::from(a < b))
            }
        };
    }
    let map = match dtype {
        DType::I8 => of!(i8),
        DType::U8 => of!(u8),
        DType::I16 => of!(i16),
        DType::U16 => of!(u16),
        _ => None,
    };
    Some((map?, sides))
}

/// The loop for `function` on the low `size` bytes of its integers, if the low bytes of its result need no others.
pub fn wrapping(function: Pointwise, size: usize, isa: Isa) -> Option<Map> {
    macro_rules! table {
        ($T:ty) => {
            match function {
                Pointwise::Op(Op::Add) => map!(isa, |a: $T, b: $T| a.wrapping_add(b)),
                Pointwise::Op(Op::Subtract) => map!(isa, |a: $T, b: $T| a.wrapping_sub(b)),
                Pointwise::Op(Op::Multiply) => map!(isa, |a: $T, b: $T| a.wrapping_mul(b)),
                Pointwise::Op(Op::BitwiseAnd) => map!(isa, |a: $T, b: $T| a & b),
                Pointwise::Op(Op::BitwiseOr) => map!(isa, |a: $T, b: $T| a | b),
                Pointwise::Op(Op::BitwiseXor) => map!(isa, |a: $T, b: $T| a ^ b),
                // Given an `if`, the compiler chooses which operand to load, one lane at a time.
                Pointwise::Select => {
                    map!(isa, |test: u8, a: $T, b: $T| b ^ ((a ^ b) & <$T>::from(test != 0).wrapping_neg()))
                }
                _ => None,
            }
        };
    }
    if size == 1 { table!(u8) } else { table!(u16) }
}
