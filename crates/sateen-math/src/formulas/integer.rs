//! Integer functions. All wrap, and none traps.
#![allow(missing_docs)] // The table documents each function.

use crate::lane::{Int, Lane, Lanes};

#[inline(always)]
pub fn abs<M: Lanes, T: Int>(x: Lane<M, T>) -> Lane<M, T> {
    x.lt(0).select(-x, x)
}

#[inline(always)]
pub fn minimum<M: Lanes, T: Int>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    b.lt(a).select(b, a)
}

#[inline(always)]
pub fn maximum<M: Lanes, T: Int>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    a.lt(b).select(b, a)
}

#[inline(always)]
pub fn clip<M: Lanes, T: Int>(x: Lane<M, T>, low: Lane<M, T>, high: Lane<M, T>) -> Lane<M, T> {
    minimum(maximum(x, low), high)
}

#[inline(always)]
pub fn fma<M: Lanes, T: Int>(a: Lane<M, T>, b: Lane<M, T>, c: Lane<M, T>) -> Lane<M, T> {
    a * b + c
}

/// The quotient rounded down and the remainder with the divisor's sign; both 0 for a divisor of 0.
#[inline(always)]
fn divide_down<M: Lanes, T: Int>(a: Lane<M, T>, b: Lane<M, T>) -> (Lane<M, T>, Lane<M, T>) {
    let (by_zero, by_minus_one) = (b.eq(0), b.lt(0) & b.eq(-1));
    let divisor = (by_zero | by_minus_one).select::<T>(1, b);
    let quotient = a / divisor;
    let rest = a - quotient * divisor;
    let overshot = rest.ne(0) & (rest ^ b).lt(0);
    let quotient = by_minus_one.select::<T>(-a, overshot.select::<T>(quotient - 1, quotient));
    (by_zero.select(0, quotient), overshot.select(rest + b, rest))
}

#[inline(always)]
pub fn floor_divide<M: Lanes, T: Int>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    divide_down(a, b).0
}

#[inline(always)]
pub fn remainder<M: Lanes, T: Int>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    divide_down(a, b).1
}
