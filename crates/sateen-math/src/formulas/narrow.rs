//! Rounding to `f16` and `bf16`, whose values are computed with as `f32`.
//!
//! Rounding twice to nearest can go wrong by a tie. Rounding first to odd (truncate, and set the last bit if anything
//! was lost) cannot, as long as that first format has two bits to spare.

use crate::lane::{Int, Lane, Lanes};
use crate::{bf16, f16};

/// A 16-bit float.
pub trait Half {
    /// The number of an `f32`'s significand bits that this format lacks.
    const DROPPED: i64;
    /// The least positive value.
    const LEAST: f64;
    /// The nearest value of this format, with ties to even.
    fn round<M: Lanes>(x: Lane<M, f32>) -> Lane<M, f32>;
}

impl Half for bf16 {
    const DROPPED: i64 = 16;
    const LEAST: f64 = f32::from_bits(1 << 16) as f64;

    #[inline(always)]
    fn round<M: Lanes>(x: Lane<M, f32>) -> Lane<M, f32> {
        let bits = x.to_bits();
        let rounded = Lane::<M, f32>::from_bits((bits + 0x7fff + ((bits >> 16) & 1)) & !0xffff);
        x.is_nan().select(f64::NAN, rounded)
    }
}

impl Half for f16 {
    const DROPPED: i64 = 13;
    const LEAST: f64 = 1.0 / (1 << 24) as f64;

    /// Adds and takes away a power of two whose last place is the `f16`'s.
    #[inline(always)]
    fn round<M: Lanes>(x: Lane<M, f32>) -> Lane<M, f32> {
        let size = x.abs();
        let power = Lane::<M, f32>::from_bits(size.to_bits() & 0x7f80_0000) * 8192.0;
        let shifter = power.gt(0.5).select::<f32>(power, 0.5);
        let rounded = size.ge(65520.0).select::<f32>(f64::INFINITY, (size + shifter) - shifter);
        Lane::from_bits(rounded.to_bits() | (x.to_bits() ^ size.to_bits()))
    }
}

/// `x` rounded to odd.
#[inline(always)]
pub fn to_odd<M: Lanes>(x: Lane<M, f64>) -> Lane<M, f32> {
    let nearest = x.convert::<f32>();
    let (back, size, bits) = (nearest.convert::<f64>().abs(), x.abs(), nearest.to_bits());
    Lane::from_bits(back.gt(size).select::<i32>((bits - 1) | 1, back.lt(size).select::<i32>(bits | 1, bits)))
}

/// A 64-bit integer rounded to odd. Beyond 2^53, the low 11 bits fold into the next, which makes the `f64` exact.
#[inline(always)]
pub fn long_to_odd<M: Lanes, T: Int>(x: Lane<M, T>) -> Lane<M, f32> {
    let folded = (x | ((x & 0x7ff) + 0x7ff)) & !0x7ff;
    let large = x.convert::<f64>().abs().ge((1u64 << 53) as f64);
    to_odd(large.select::<T>(folded, x).convert())
}

/// `a * b + c` rounded to odd. The product is exact in `f64`, and Knuth's two-sum gives the sum's error.
#[inline(always)]
pub fn fma_to_odd<M: Lanes>(a: Lane<M, f32>, b: Lane<M, f32>, c: Lane<M, f32>) -> Lane<M, f32> {
    let (product, c) = (a.convert::<f64>() * b.convert::<f64>(), c.convert::<f64>());
    let sum = product + c;
    let share = sum - product;
    let error = (product - (sum - share)) + (c - share);
    let bits = sum.to_bits();
    let odd = (bits + ((bits ^ error.to_bits()) >> 63)) | 1;
    to_odd(Lane::from_bits(error.abs().gt(0.0).select(odd, bits)))
}

/// The next value of `H` after `from`, towards `to`.
#[inline(always)]
pub fn nextafter<M: Lanes, H: Half>(from: Lane<M, f32>, to: Lane<M, f32>) -> Lane<M, f32> {
    let size = from.abs();
    let unit = 1i64 << H::DROPPED;
    // A step is one unit of the significand, or the least value where that is more.
    let (above, below) = (Lane::<M, f32>::from_bits(size.to_bits() + unit), Lane::from_bits(size.to_bits() - unit));
    let larger = H::round(above.gt(size + H::LEAST).select(above, size + H::LEAST));
    let smaller = size.gt(H::LEAST).select::<f32>(below.lt(size - H::LEAST).select::<f32>(below, size - H::LEAST), 0.0);
    let largest = if H::DROPPED == 13 { f16::MAX.to_f64_const() } else { bf16::MAX.to_f64_const() };
    let smaller = size.eq(f64::INFINITY).select::<f32>(largest, smaller);
    let outwards = from.eq(0.0) | (from.lt(to) ^ from.lt(0.0));
    let sign = from.eq(0.0).select::<f32>(to, from).to_bits() & (1 << 31);
    let next = Lane::<M, f32>::from_bits(outwards.select::<f32>(larger, smaller).to_bits() | sign);
    (from.is_nan() | to.is_nan()).select(f64::NAN, from.eq(to).select::<f32>(to, next))
}
