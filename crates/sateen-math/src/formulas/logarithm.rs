//! Logarithms, and the inverse hyperbolic functions that are made of them.
//!
//! Each writes its argument as 2^k (1 + f), with 1 + f within a factor √2 of 1. `f32` then takes a polynomial in f;
//! `f64`, which would need twenty terms, takes one in f / (2 + f).

use core::f64::consts::FRAC_1_SQRT_2;

use super::binade::{split, split_centred, split_normal};
use super::constants::{LN_2, LOG, LOG_RATIO, LOG2_E, LOG10_2, LOG10_E};
use super::exponential::exp;
use super::real::maximum;
use super::wide::Wide;
use crate::lane::{Ieee, Lane, Lanes, Terms, two_to};

/// ln(1 + f) − f.
#[inline(always)]
fn tail<M: Lanes, T: Ieee>(f: Lane<M, T>) -> Lane<M, T> {
    if !T::DOUBLE {
        return f * f * f.polynomial(&LOG);
    }
    let (s, half) = (f / (f + 2.0), f * 0.5);
    let square = s * s;
    (-half).fma(f, s * square.fma(square.polynomial(&LOG_RATIO), half * f))
}

/// k ln 2 + ln(1 + f). The `f32` nearest ln 2 happens to be right to 28 bits.
#[inline(always)]
fn natural<M: Lanes, T: Ieee>(k: Lane<M, T>, f: Lane<M, T>) -> Lane<M, T> {
    let rest = if T::DOUBLE { f + k.fma(LN_2.at::<M, T>(1), tail(f)) } else { (f * f).fma(f.polynomial(&LOG), f) };
    k.fma(LN_2.at::<M, T>(0), rest)
}

/// `common` if `x` is positive and finite, else what any logarithm gives for `x`.
#[inline(always)]
pub fn with_edges<M: Lanes, T: Ieee>(x: Lane<M, T>, common: Lane<M, T>) -> Lane<M, T> {
    let outside = x.eq(0.0).select::<T>(f64::NEG_INFINITY, f64::NAN);
    x.gt(0.0).select(x.lt(f64::INFINITY).select::<T>(common, x), outside)
}

/// ln(2^`doublings` × `x`), for a positive normal `x`.
#[inline(always)]
pub fn log_of_normal<M: Lanes, T: Ieee>(x: Lane<M, T>, doublings: Lane<M, T>) -> Lane<M, T> {
    let (k, mantissa) = split_normal(x, FRAC_1_SQRT_2);
    natural(k + doublings, mantissa - 1.0)
}

#[inline(always)]
pub fn log<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let (k, mantissa) = split_centred(x);
    with_edges(x, natural(k, mantissa - 1.0))
}

/// ln(1 + f) × `factor` + `small`.
#[inline(always)]
fn rebased<M: Lanes, T: Ieee>(f: Lane<M, T>, factor: &Terms<3, 3>, small: Lane<M, T>) -> Lane<M, T> {
    let factor = Wide::<M, T>::constant(factor);
    f.fma(factor.high, tail(f).fma(factor.high, f.fma(factor.low, small)))
}

#[inline(always)]
pub fn log2<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let (k, mantissa) = split_centred(x);
    with_edges(x, k + rebased(mantissa - 1.0, &LOG2_E, Lane::of(0.0)))
}

#[inline(always)]
pub fn log10<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let (k, mantissa) = split_centred(x);
    let rest = rebased(mantissa - 1.0, &LOG10_E, k * LOG10_2.at::<M, T>(1));
    with_edges(x, k.fma(LOG10_2.at::<M, T>(0), rest))
}

#[inline(always)]
pub fn logb<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    with_edges(x.abs(), split(x.abs(), 1.0).0)
}

/// ln(2^`doublings` × (1 + x)), for a finite x > −1. It takes k from 1 + x, and f as 2^−k x + (2^−k − 1).
#[inline(always)]
fn log1p_inside<M: Lanes, T: Ieee>(x: Lane<M, T>, doublings: Lane<M, T>) -> Lane<M, T> {
    let sum = x + 1.0;
    let (k, mantissa) = split_normal(sum, FRAC_1_SQRT_2);
    let exponent = sum.to_bits() - mantissa.to_bits();
    // 2^−k itself may be subnormal.
    let fourfold = Lane::<M, T>::from_bits(Lane::<M, T>::of(4.0).to_bits() - exponent);
    natural(k + doublings, Lane::<M, T>::from_bits(x.to_bits() - exponent) + fourfold.fma(0.25, -1.0))
}

#[inline(always)]
pub fn log1p<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    x.eq(0.0).select(x, with_edges(x + 1.0, log1p_inside(x, Lane::of(-0.0))))
}

#[inline(always)]
pub fn logaddexp<M: Lanes, T: Ieee>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    let gap = (a - b).abs().or_zero(a.ne(b));
    maximum(a, b) + log1p_inside(exp(-gap), Lane::of(-0.0))
}

/// asinh(2^`doublings` × `size`) for `size` ≥ 0. Only a size whose asinh is ln(2 × size) may have doublings.
#[inline(always)]
pub fn asinh_of_size<M: Lanes, T: Ieee>(size: Lane<M, T>, doublings: Lane<M, T>) -> Lane<M, T> {
    let large = size.gt(two_to(T::FRACTION + 4));
    let excess = size.fma(size / (size.fma(size, 1.0).sqrt() + 1.0), size);
    let finite = log1p_inside(large.select(size, excess), large.select::<T>(1.0, 0.0) + doublings);
    size.lt(f64::INFINITY).select(finite, size)
}

#[inline(always)]
pub fn asinh<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    asinh_of_size(x.abs(), Lane::of(-0.0)).times_sign_of(x)
}

#[inline(always)]
pub fn acosh<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let large = x.gt(two_to(T::FRACTION + 4));
    let excess = (x - 1.0) + x.fma(x, -1.0).sqrt();
    let finite = log1p_inside(large.select(x, excess), large.select::<T>(1.0, 0.0));
    x.ge(1.0).select(x.lt(f64::INFINITY).select::<T>(finite, x), f64::NAN)
}

#[inline(always)]
pub fn atanh<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let size = x.abs();
    let (twice, gap) = (size + size, 1.0 - size);
    let inside = log1p_inside(twice.fma(size / gap, twice), Lane::of(-0.0)) * 0.5;
    gap.gt(0.0).select::<T>(inside, gap.eq(0.0).select::<T>(f64::INFINITY, f64::NAN)).times_sign_of(x)
}
