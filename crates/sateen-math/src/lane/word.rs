//! The seven types that a lane can hold, and the definition of each primitive on them.
#![allow(missing_docs)] // Each method is the primitive of the same name in `Unary` or `Binary`.

use core::ops::{BitAnd, BitOr, BitXor, Not};

use super::Rounding;
use crate::{Ordered, hardware};

/// `bool`, a 32- or 64-bit integer, `f32` or `f64`.
pub trait Word: Ordered {
    /// The bits, extended with zeros.
    #[inline(always)]
    fn raw(self) -> u64 {
        self.to_parts()[0]
    }
    /// The value with the low bits of `raw`.
    #[inline(always)]
    fn from_raw(raw: u64) -> Self {
        Self::from_parts([raw, 0])
    }
}

/// A word with bitwise operations.
pub trait Logic:
    Word + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
}

/// A word with arithmetic.
pub trait Number: Word {
    fn add(self, other: Self) -> Self;
    fn subtract(self, other: Self) -> Self;
    fn multiply(self, other: Self) -> Self;
    fn divide(self, other: Self) -> Self;
    fn negate(self) -> Self;
    fn convert<R: Number>(self) -> R;
    fn of_i32(value: i32) -> Self;
    fn of_u32(value: u32) -> Self;
    fn of_i64(value: i64) -> Self;
    fn of_u64(value: u64) -> Self;
    fn of_f32(value: f32) -> Self;
    fn of_f64(value: f64) -> Self;
}

/// An integer word.
pub trait Int: Number + Logic {
    const BITS: u32;
    const SIGNED: bool;
    /// The unsigned type of the same width.
    type Unsigned: Int;
    fn multiply_high(self, other: Self) -> Self;
    fn shift_left(self, count: Self) -> Self;
    fn shift_right(self, count: Self) -> Self;
    fn count_leading_zeros(self) -> Self;
}

/// `f32` or `f64`.
pub trait Ieee: Number {
    /// The signed integer of the same width.
    type Bits: Int;
    /// Whether this is `f64`.
    const DOUBLE: bool;
    /// The number of stored bits of the significand.
    const FRACTION: i64;
    /// The exponent's bias.
    const BIAS: i64;
    fn abs(self) -> Self;
    fn fma(self, b: Self, c: Self) -> Self;
    fn sqrt(self) -> Self;
    fn round(self, rounding: Rounding) -> Self;
}

impl Word for bool {}
impl Logic for bool {}

macro_rules! conversions {
    ($of:ident) => {
        #[inline(always)]
        fn convert<R: Number>(self) -> R {
            R::$of(self)
        }
        conversions!(of_i32 i32, of_u32 u32, of_i64 i64, of_u64 u64, of_f32 f32, of_f64 f64);
    };
    ($($name:ident $source:ty),*) => {$(
        #[inline(always)]
        fn $name(value: $source) -> Self {
            value as Self
        }
    )*};
}

macro_rules! methods {
    ($($name:ident($($argument:ident),*) = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $argument: Self)*) -> Self {
            ($body)(self $(, $argument)*)
        }
    )*};
}

macro_rules! integers {
    ($($type:ty: $unsigned:ty, $double:ty, $of:ident;)*) => {$(
        impl Word for $type {}
        impl Logic for $type {}
        impl Number for $type {
            conversions!($of);
            methods! {
                add(other) = Self::wrapping_add;
                subtract(other) = Self::wrapping_sub;
                multiply(other) = Self::wrapping_mul;
                divide(other) = |a: Self, b| a.checked_div(b).unwrap_or(0);
                negate() = Self::wrapping_neg;
            }
        }
        impl Int for $type {
            const BITS: u32 = <$type>::BITS;
            const SIGNED: bool = <$type>::MIN != 0;
            type Unsigned = $unsigned;
            methods! {
                multiply_high(other) = |a, b| (<$double>::from(a).wrapping_mul(<$double>::from(b)) >> Self::BITS) as Self;
                shift_left(count) = |a: Self, count| a.wrapping_shl(count as u32);
                shift_right(count) = |a: Self, count| a.wrapping_shr(count as u32);
                count_leading_zeros() = |a: Self| a.leading_zeros() as Self;
            }
        }
    )*};
}

integers! {
    i32: u32, i64, of_i32;
    u32: u32, u64, of_u32;
    i64: u64, i128, of_i64;
    u64: u64, u128, of_u64;
}

macro_rules! floats {
    ($($type:ty: $bits:ty, $of:ident, $fma:ident, $sqrt:ident, $round:ident;)*) => {$(
        impl Word for $type {}
        impl Number for $type {
            conversions!($of);
            methods! {
                add(other) = |a, b| a + b;
                subtract(other) = |a, b| a - b;
                multiply(other) = |a, b| a * b;
                divide(other) = |a, b| a / b;
                negate() = |a: Self| -a;
            }
        }
        impl Ieee for $type {
            type Bits = $bits;
            const DOUBLE: bool = size_of::<$type>() == 8;
            const FRACTION: i64 = <$type>::MANTISSA_DIGITS as i64 - 1;
            const BIAS: i64 = <$type>::MAX_EXP as i64 - 1;
            methods! {
                abs() = <$type>::abs;
                fma(b, c) = hardware::$fma;
                sqrt() = hardware::$sqrt;
            }
            #[inline(always)]
            fn round(self, rounding: Rounding) -> Self {
                hardware::$round(self, rounding)
            }
        }
    )*};
}

floats! {
    f32: i32, of_f32, fma_f32, sqrt_f32, round_f32;
    f64: i64, of_f64, fma_f64, sqrt_f64, round_f64;
}
