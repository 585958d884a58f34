//! Elements as they lie in a scatter's destination, and as they are computed with.

use crate::hardware::span::Plain;
use sateen_math::{bf16, f16};

/// A real compute type, or the byte of a `bool`, with the functions of [`Combine`](sateen_plan::order::Combine).
pub trait Wide: Plain + Default + Send + Sync {
    fn plus(self, other: Self) -> Self;
    fn least(self, other: Self) -> Self;
    fn greatest(self, other: Self) -> Self;
}

macro_rules! wide {
    ($($($type:ident)*: |$a:ident, $b:ident| $plus:expr, $least:expr, $greatest:expr;)*) => {$($(
        impl Wide for $type {
            wide!(@each plus $a $b $plus);
            wide!(@each least $a $b $least);
            wide!(@each greatest $a $b $greatest);
        }
    )*)*};
    (@each $name:ident $a:ident $b:ident $body:expr) => {
        #[inline(always)]
        fn $name(self, $b: Self) -> Self {
            let $a = self;
            $body
        }
    };
}

wide! {
    u8 i32 u32 i64 u64: |a, b| a.wrapping_add(b), a.min(b), a.max(b);
    // Where neither is less, the bits of both together are a NaN if one is, and −0 if one is.
    f32 f64: |a, b| a + b,
        Self::from_bits((if a < b { a } else { b }).to_bits() | (if b < a { b } else { a }).to_bits()),
        -(-a).least(-b);
}

pub trait Stored {
    type Bits: Plain + Default + Send + Sync;
    /// The type of the values that are combined with it.
    type Wide: Wide;
    fn widen(bits: Self::Bits) -> Self::Wide;
    /// Rounds or wraps.
    fn narrow(wide: Self::Wide) -> Self::Bits;
}

macro_rules! stored {
    ($($type:ty: $bits:ty, $wide:ty, $widen:expr, $narrow:expr;)*) => {$(
        impl Stored for $type {
            type Bits = $bits;
            type Wide = $wide;
            #[inline(always)]
            fn widen(bits: $bits) -> $wide {
                $widen(bits)
            }
            #[inline(always)]
            fn narrow(wide: $wide) -> $bits {
                $narrow(wide)
            }
        }
    )*};
    (numbers $($type:ty: $wide:ty),*) => {
        stored!($($type: $type, $wide, |bits| bits as $wide, |wide| wide as $type;)*);
    };
}

stored!(numbers i8: i32, i16: i32, i32: i32, i64: i64, u8: i32, u16: i32, u32: u32, u64: u64, f32: f32, f64: f64);
stored! {
    bool: u8, u8, |byte: u8| byte.min(1), |byte: u8| byte.min(1);
    f16: u16, f32, |bits| f16::from_bits(bits).to_f32(), |wide| f16::from_f32(wide).to_bits();
    bf16: u16, f32, |bits| bf16::from_bits(bits).to_f32(), |wide| bf16::from_f32(wide).to_bits();
}
