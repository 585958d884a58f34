//! Complex arithmetic.
#![allow(missing_docs)] // The table documents each function.

use crate::lane::{Ieee, Lane, Lanes, Mask, Pair};

#[inline(always)]
pub fn negative<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    Pair { re: -z.re, im: -z.im }
}

#[inline(always)]
pub fn conj<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    Pair { re: z.re, im: -z.im }
}

#[inline(always)]
pub fn real<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Lane<M, T> {
    z.re
}

#[inline(always)]
pub fn imag<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Lane<M, T> {
    z.im
}

#[inline(always)]
pub fn add<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Pair<M, T> {
    Pair { re: a.re + b.re, im: a.im + b.im }
}

#[inline(always)]
pub fn subtract<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Pair<M, T> {
    Pair { re: a.re - b.re, im: a.im - b.im }
}

#[inline(always)]
pub fn multiply<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Pair<M, T> {
    Pair { re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re }
}

/// Each part is two real `fma`s onto `c`, the product with `a.re` first. `matmul_exact` takes this step.
#[inline(always)]
pub fn fma<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>, c: Pair<M, T>) -> Pair<M, T> {
    Pair { re: (-a.im).fma(b.im, a.re.fma(b.re, c.re)), im: a.im.fma(b.re, a.re.fma(b.im, c.im)) }
}

#[inline(always)]
pub fn equal<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Mask<M> {
    a.re.eq(b.re) & a.im.eq(b.im)
}

#[inline(always)]
pub fn not_equal<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Mask<M> {
    !equal(a, b)
}
