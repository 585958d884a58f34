//! Loops on 8- and 16-bit integers as they lie in memory, where those give the bits of their `i32` formulas.

use sateen_math::{Op, Pointwise};

use crate::hardware::target::compile;
use crate::isa::Isa;
use crate::loops::BLOCK;
use crate::loops::block::{Map, Operands, fill, lanes, lanewise};

/// The loop for `function` on the low `size` bytes of its integers, if the low bytes of its result need no others.
pub fn wrapping(function: Pointwise, size: usize, isa: Isa) -> Option<Map> {
    macro_rules! map {
        ($($formula:tt)*) => { Some::<Map>(compile!(narrow isa, |s, operands| lanewise!(s, operands, $($formula)*))) };
    }
    macro_rules! table {
        ($T:ty) => {
            match function {
                Pointwise::Op(Op::Add) => map!(|a: $T, b: $T| a.wrapping_add(b)),
                Pointwise::Op(Op::Subtract) => map!(|a: $T, b: $T| a.wrapping_sub(b)),
                Pointwise::Op(Op::Multiply) => map!(|a: $T, b: $T| a.wrapping_mul(b)),
                Pointwise::Op(Op::BitwiseAnd) => map!(|a: $T, b: $T| a & b),
                Pointwise::Op(Op::BitwiseOr) => map!(|a: $T, b: $T| a | b),
                Pointwise::Op(Op::BitwiseXor) => map!(|a: $T, b: $T| a ^ b),
                // Given an `if`, the compiler chooses which operand to load, one lane at a time.
                Pointwise::Select => {
                    map!(|test: u8, a: $T, b: $T| b ^ ((a ^ b) & <$T>::from(test != 0).wrapping_neg()))
                }
                _ => None,
            }
        };
    }
    if size == 1 { table!(u8) } else { table!(u16) }
}
