//! Exact functions of real floats.
#![allow(missing_docs)] // The table documents each function.

use crate::lane::{Ieee, Lane, Lanes, Mask};

#[inline(always)]
pub fn abs<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    x.abs()
}

#[inline(always)]
pub fn sqrt<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    x.sqrt()
}

#[inline(always)]
pub fn fma<M: Lanes, T: Ieee>(a: Lane<M, T>, b: Lane<M, T>, c: Lane<M, T>) -> Lane<M, T> {
    a.fma(b, c)
}

/// The two selects agree unless the operands are zeros of both signs or one is NaN. Joining their bits then gives −0,
/// or a NaN.
#[inline(always)]
pub fn minimum<M: Lanes, T: Ieee>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    Lane::from_bits(a.lt(b).select::<T>(a, b).to_bits() | b.lt(a).select::<T>(b, a).to_bits())
}

#[inline(always)]
pub fn maximum<M: Lanes, T: Ieee>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    -minimum(-a, -b)
}

#[inline(always)]
pub fn clip<M: Lanes, T: Ieee>(x: Lane<M, T>, low: Lane<M, T>, high: Lane<M, T>) -> Lane<M, T> {
    minimum(maximum(x, low), high)
}

#[inline(always)]
pub fn isnan<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Mask<M> {
    x.is_nan()
}

#[inline(always)]
pub fn isinf<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Mask<M> {
    x.abs().eq(f64::INFINITY)
}

#[inline(always)]
pub fn isfinite<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Mask<M> {
    x.abs().lt(f64::INFINITY)
}

#[inline(always)]
pub fn nextafter<M: Lanes, T: Ieee>(from: Lane<M, T>, to: Lane<M, T>) -> Lane<M, T> {
    let outwards = from.lt(to) ^ from.lt(0.0);
    let stepped = from.to_bits() + outwards.select::<T::Bits>(1, -1);
    let least = (to.to_bits() ^ to.abs().to_bits()) | 1;
    let next = from.eq(to).select::<T>(to, Lane::<M, T>::from_bits(from.eq(0.0).select(least, stepped)));
    (from.is_nan() | to.is_nan()).select(f64::NAN, next)
}
