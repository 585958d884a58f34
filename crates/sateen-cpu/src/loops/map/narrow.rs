//! Loops on 8- and 16-bit integers as they lie in memory, where those give the bits of their `i32` formulas.

use sateen_math::{DType, Op, Pointwise};

use crate::hardware::target::compile;
use crate::isa::Isa;
use crate::loops::BLOCK;
use crate::loops::block::{Map, Operands, fill, lanes, lanewise};

macro_rules! map {
    ($isa:ident, $($formula:tt)*) => { compile!(tuned $isa, |s, operands| lanewise!(s, operands, $($formula)*)) as Option<Map> };
}

/// Evaluates `$body`, an `Option`, with `$T` naming a narrow integer dtype's type.
macro_rules! with_narrow {
    ($dtype:expr, $T:ident => $body:expr) => { with_narrow!(@arms $dtype, $T, $body, I8 i8, U8 u8, I16 i16, U16 u16) };
    (@arms $dtype:expr, $T:ident, $body:expr, $($name:ident $type:ty),*) => {
        match $dtype {
            $(DType::$name => { type $T = $type; $body })*
            _ => None,
        }
    };
}
pub(super) use with_narrow;

/// The loop for a comparison, `minimum` or `maximum` of a narrow integer dtype, and the order in which it takes the two
/// operands.
pub fn comparing(op: Op, dtype: DType, isa: Isa) -> Option<(Map, [usize; 2])> {
    let map = with_narrow!(dtype, T => match op {
        Op::Less | Op::Greater => map!(isa, |a: T, b: T| u8::from(a < b)),
        Op::LessEqual | Op::GreaterEqual => map!(isa, |a: T, b: T| u8::from(a <= b)),
        Op::Equal => map!(isa, |a: T, b: T| u8::from(a == b)),
        Op::NotEqual => map!(isa, |a: T, b: T| u8::from(a != b)),
        Op::Minimum => map!(isa, |a: T, b: T| a.min(b)),
        Op::Maximum => map!(isa, |a: T, b: T| a.max(b)),
        _ => None,
    });
    Some((map?, if matches!(op, Op::Greater | Op::GreaterEqual) { [1, 0] } else { [0, 1] }))
}

/// The loop for `abs` of a signed narrow dtype, and the unsigned dtype that holds its results.
pub fn magnitude(dtype: DType, isa: Isa) -> Option<(Map, DType)> {
    match dtype {
        DType::I8 => map!(isa, |x: i8| x.unsigned_abs()).zip(Some(DType::U8)),
        DType::I16 => map!(isa, |x: i16| x.unsigned_abs()).zip(Some(DType::U16)),
        _ => None,
    }
}

/// The loop for `>>` of a narrow integer dtype by one `i32`.
pub fn shifting(dtype: DType, isa: Isa) -> Option<Map> {
    with_narrow!(dtype, T => compile!(tuned isa, |s, operands| {
        // A count that is negative, or not below the width, leaves only the sign.
        let Operands { inputs: [_, counts, _], .. } = *operands;
        let count = counts.span.read::<u32>();
        let (first, second) = (count.min(T::BITS - 1), u32::from(count >= T::BITS));
        lanewise!(s, operands, |x: T| x >> first >> second)
    }) as Option<Map>)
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
                Pointwise::Op(Op::BitwiseInvert) => map!(isa, |x: $T| !x),
                Pointwise::Op(Op::Negative) => map!(isa, |x: $T| x.wrapping_neg()),
                Pointwise::Op(Op::Square) => map!(isa, |x: $T| x.wrapping_mul(x)),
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
