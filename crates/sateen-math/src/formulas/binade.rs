//! Taking a float apart into a power of two and the rest, and putting it together again.
//!
//! Whole numbers are held in floats. Adding a shifter rounds a float to a whole number and leaves that in the low bits,
//! so no float is ever converted to an integer.

use core::f64::consts::FRAC_1_SQRT_2;

use crate::lane::{Ieee, Int, Lane, Lanes, two_to};

/// What to add to a small float so that the low bits of the sum hold its nearest whole number plus `offset`.
#[inline(always)]
pub const fn shifter<T: Ieee>(offset: i64) -> f64 {
    ((3 << (T::FRACTION - 1)) + offset) as f64
}

/// The power of two whose biased exponent is in the low bits of `shifted`.
#[inline(always)]
pub fn power_from_shifted<M: Lanes, T: Ieee>(shifted: Lane<M, T>) -> Lane<M, T> {
    Lane::from_bits(shifted.to_bits() << T::FRACTION)
}

/// 2^`k`, for a whole `k` that gives a normal number.
#[inline(always)]
pub fn power_of_two<M: Lanes, T: Ieee>(k: Lane<M, T>) -> Lane<M, T> {
    power_from_shifted(k + shifter::<T>(T::BIAS))
}

/// [`scale`], where `shifted` is `k + shifter(2 * BIAS)`.
#[inline(always)]
pub fn scale_by_shifted<M: Lanes, T: Ieee>(x: Lane<M, T>, shifted: Lane<M, T>) -> Lane<M, T> {
    let half = shifted.to_bits() >> 1;
    x * Lane::<M, T>::from_bits(half << T::FRACTION)
        * Lane::<M, T>::from_bits((shifted.to_bits() - half) << T::FRACTION)
}

/// `x` × 2^`k` in two steps, for a whole `k` of up to twice the range of exponents. If `k` is NaN, `x` must be too.
#[inline(always)]
pub fn scale<M: Lanes, T: Ieee>(x: Lane<M, T>, k: Lane<M, T>) -> Lane<M, T> {
    scale_by_shifted(x, k + shifter::<T>(2 * T::BIAS))
}

/// (k, m) with `x` = 2^k × m and m in [`least`, 2 × `least`), for a positive normal `x`.
#[inline(always)]
pub fn split_normal<M: Lanes, T: Ieee>(x: Lane<M, T>, least: f64) -> (Lane<M, T>, Lane<M, T>) {
    let (shifted, mantissa) = split_shifted(x, least);
    (shifted - shifter::<T>(T::BIAS), mantissa)
}

/// [`split_normal`] for subnormal numbers too.
#[inline(always)]
pub fn split<M: Lanes, T: Ieee>(x: Lane<M, T>, least: f64) -> (Lane<M, T>, Lane<M, T>) {
    let subnormal = x.lt(two_to(1 - T::BIAS));
    let (shifted, mantissa) = split_shifted(subnormal.select(x * two_to(T::FRACTION), x), least);
    (shifted - subnormal.select::<T>(shifter::<T>(T::BIAS + T::FRACTION), shifter::<T>(T::BIAS)), mantissa)
}

/// [`split`] with m within a factor √2 of 1.
#[inline(always)]
pub fn split_centred<M: Lanes, T: Ieee>(x: Lane<M, T>) -> (Lane<M, T>, Lane<M, T>) {
    split(x, FRAC_1_SQRT_2)
}

#[inline(always)]
fn split_shifted<M: Lanes, T: Ieee>(x: Lane<M, T>, least: f64) -> (Lane<M, T>, Lane<M, T>) {
    let least = Lane::<M, T>::of(least).to_bits();
    let carried = x.to_bits() + (Lane::<M, T>::of(1.0).to_bits() - least);
    let exponent = (carried.reinterpret::<<T::Bits as Int>::Unsigned>() >> T::FRACTION).reinterpret::<T::Bits>();
    let shifted = Lane::from_bits(exponent | Lane::<M, T>::of(shifter::<T>(0)).to_bits());
    (shifted, Lane::from_bits((carried & ((1 << T::FRACTION) - 1)) + least))
}

/// A power of two that brings very large or very small numbers to where their squares are normal.
#[derive(Clone, Copy)]
pub struct Rescale<M: Lanes, T: Ieee> {
    /// What to multiply by; 1 for ordinary numbers.
    pub factor: Lane<M, T>,
    /// 1 / `factor`.
    pub inverse: Lane<M, T>,
    /// log₂ `inverse`, which is even.
    pub exponent: Lane<M, T>,
}

impl<M: Lanes, T: Ieee> Rescale<M, T> {
    /// The rescaling that suits the larger of `a` and `b`.
    #[inline(always)]
    pub fn of(a: Lane<M, T>, b: Lane<M, T>) -> Self {
        let size = a.abs() + b.abs();
        let (large, small) = (size.gt(two_to(T::BIAS / 3)), size.lt(two_to(-T::BIAS / 3)));
        let step = (T::BIAS + 1) / 4 * 3;
        let exponent = large.select::<T>(step as f64, small.select::<T>(-step as f64, 0.0));
        Rescale { factor: power_of_two(-exponent), inverse: power_of_two(exponent), exponent }
    }
}
