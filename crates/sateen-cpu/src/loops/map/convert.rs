//! Loops between a dtype in memory and its compute dtype.

use sateen_math::DType;

use crate::hardware::target::{Conversions, compile};
use crate::isa::Isa;
use crate::loops::BLOCK;
use crate::loops::block::{Map, Operands, fill, lanes, lanewise};
use crate::loops::copy::with_size;

/// The loop for a formula of one lane, or of 16 real numbers at a time, of which a block has so many `groups`.
macro_rules! map {
    ($isa:expr, $groups:tt groups, |$s:ident, $x:ident| $value:expr) => {
        compile!($isa, |$s, &Operands { inputs, output, .. }| {
            let input = inputs[0].whole::<[_; $groups]>(output.blocks);
            fill!($s, output, number => lanes!([$groups] group => { let $x = input.get([number])[group]; $value }))
        })
    };
    ($isa:expr, $($formula:tt)*) => { compile!($isa, |s, operands| lanewise!(s, operands, $($formula)*)) };
}

/// The loop that copies elements of `size`.
pub fn identity(size: usize, isa: Isa) -> Map {
    with_size!(size, E => compile!(isa, |s, &Operands { inputs, output, .. }| {
        let input = inputs[0].whole::<[E; BLOCK]>(output.blocks);
        fill!(s, output, number => input.get([number]))
    }))
}

/// The loop that rounds `f32` values to those of `f16`.
pub fn round_to_half(isa: Isa) -> Map {
    map!(isa, 2 groups, |s, x| s.widen_f16(s.narrow_to_f16(x)))
}

/// The loop from `dtype` in memory to its compute dtype, if they differ.
pub fn widen(dtype: DType, isa: Isa) -> Option<Map> {
    Some::<Map>(match dtype {
        DType::Bool => map!(isa, |x: u8| u8::from(x != 0)),
        DType::I8 => map!(isa, |x: i8| i32::from(x)),
        DType::U8 => map!(isa, |x: u8| i32::from(x)),
        DType::I16 => map!(isa, |x: i16| i32::from(x)),
        DType::U16 => map!(isa, |x: u16| i32::from(x)),
        DType::BF16 => map!(isa, |x: u16| u32::from(x) << 16),
        DType::F16 => map!(isa, 2 groups, |s, x| s.widen_f16(x)),
        DType::Complex32 => map!(isa, 4 groups, |s, x| s.widen_f16(x)),
        _ => return None,
    })
}

/// The loop from the compute dtype of `dtype` to `dtype` in memory, if they differ.
pub fn narrow(dtype: DType, isa: Isa) -> Option<Map> {
    Some::<Map>(match dtype {
        DType::I8 | DType::U8 => map!(isa, |x: i32| x as u8),
        DType::I16 | DType::U16 => map!(isa, |x: i32| x as u16),
        DType::BF16 => map!(isa, |x: f32| to_bf16(x)),
        DType::F16 => map!(isa, 2 groups, |s, x| s.narrow_to_f16(x)),
        DType::Complex32 => map!(isa, 4 groups, |s, x| s.narrow_to_f16(x)),
        _ => return None,
    })
}

#[inline(always)]
fn to_bf16(x: f32) -> u16 {
    let bits = x.to_bits();
    (if x.is_nan() { bits | 1 << 22 } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) } >> 16) as u16
}
