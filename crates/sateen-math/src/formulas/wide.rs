//! Numbers held as the sum of two floats, for the steps that need about twice the precision.

use core::ops::{Add, Div, Mul, Neg};

use super::binade::split_centred;
use super::constants::{ATANH, LN_2, THIRD};
use crate::lane::{Ieee, Lane, Lanes, Mask, Terms};

/// `high + low`, where `low` is much the smaller unless a sum has cancelled.
#[derive(Clone, Copy)]
pub struct Wide<M: Lanes, T: Ieee> {
    pub high: Lane<M, T>,
    pub low: Lane<M, T>,
}

impl<M: Lanes, T: Ieee> Wide<M, T> {
    #[inline(always)]
    pub fn of(high: Lane<M, T>) -> Self {
        // Adding −0 changes nothing, so compilers drop it.
        Wide { high, low: Lane::of(-0.0) }
    }

    #[inline(always)]
    pub fn constant(pieces: &Terms<3, 3>) -> Self {
        Wide { high: pieces.at(0), low: pieces.at(1) }
    }

    /// `a + b` exactly.
    #[inline(always)]
    pub fn sum(a: Lane<M, T>, b: Lane<M, T>) -> Self {
        let high = a + b;
        let share = high - a;
        Wide { high, low: (a - (high - share)) + (b - share) }
    }

    /// `a + b` exactly, where `a` is 0 or the larger.
    #[inline(always)]
    pub fn ordered_sum(a: Lane<M, T>, b: Lane<M, T>) -> Self {
        let high = a + b;
        Wide { high, low: b - (high - a) }
    }

    /// `a * b` exactly.
    #[inline(always)]
    pub fn product(a: Lane<M, T>, b: Lane<M, T>) -> Self {
        let high = a * b;
        Wide { high, low: a.fma(b, -high) }
    }

    /// `a` where the mask holds, else `b`.
    #[inline(always)]
    pub fn select(mask: Mask<M>, a: Self, b: Self) -> Self {
        Wide { high: mask.select(a.high, b.high), low: mask.select(a.low, b.low) }
    }

    #[inline(always)]
    pub fn parts(self) -> [Lane<M, T>; 2] {
        [self.high, self.low]
    }

    /// The nearest float.
    #[inline(always)]
    pub fn rounded(self) -> Lane<M, T> {
        self.high + self.low
    }

    /// The same number with `high` as its nearest float.
    #[inline(always)]
    pub fn normalised(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    /// The number times a power of two or its negative.
    #[inline(always)]
    pub fn scaled(self, factor: Lane<M, T>) -> Self {
        Wide { high: self.high * factor, low: self.low * factor }
    }

    /// `self + other`, where `self` is 0 or the larger.
    #[inline(always)]
    pub fn plus_smaller(self, other: Self) -> Self {
        let sum = Self::ordered_sum(self.high, other.high);
        Wide { high: sum.high, low: sum.low + (self.low + other.low) }
    }

    /// s + s z/3 + s z²/5 + … for |z| ≤ 0.03, with 11 bits to spare: atanh s if z = s², and atan s if z = −s².
    #[inline(always)]
    fn odd_series(self, z: Self) -> Self {
        let near = z.rounded();
        let factor = Self::constant(&THIRD).plus_smaller(Self::of(near * near.polynomial(&ATANH)));
        self.plus_smaller(self * z * factor)
    }

    /// [`Wide::odd_series`] with 44 bits to spare in `f64`, if `fine` asks for that. It sums Taylor's series times the
    /// least multiple of the odd numbers up to 15, so that the leading coefficients are exact.
    #[inline(always)]
    pub fn odd_series_to(self, z: Self, fine: bool) -> Self {
        const MULTIPLE: f64 = 45045.0;
        if !fine {
            return self.odd_series(z);
        }
        let (near, mut odd) = (z.rounded(), 37);
        let mut tail = Lane::<M, T>::of(MULTIPLE / f64::from(odd));
        while odd > 17 {
            odd -= 2;
            tail = tail.fma(near, MULTIPLE / f64::from(odd));
        }
        let mut sum = z * tail;
        while odd > 3 {
            odd -= 2;
            sum = z * Self::of(Lane::of(MULTIPLE / f64::from(odd))).plus_smaller(sum);
        }
        self.plus_smaller(self * sum / Self::of(Lane::of(MULTIPLE)))
    }

    /// ln `x` for a positive finite `x`.
    #[inline(always)]
    pub fn ln_of(x: Lane<M, T>) -> Self {
        Self::ln_of_to(x, false)
    }

    /// k ln 2 + 2 atanh((m − 1) / (m + 1)), where `x` is 2^k m.
    #[inline(always)]
    fn ln_of_to(x: Lane<M, T>, fine: bool) -> Self {
        let (k, mantissa) = split_centred(x);
        let f = mantissa - 1.0;
        let s = Self::of(f) / Self::ordered_sum(Lane::of(2.0), f);
        (Self::constant(&LN_2) * k).plus_smaller(s.odd_series_to(s * s, fine).scaled(Lane::of(2.0))).normalised()
    }

    /// The logarithm of a positive finite number.
    #[inline(always)]
    pub fn ln(self) -> Self {
        self.ln_to(false)
    }

    /// The logarithm of a positive finite number, with the precision of [`Wide::odd_series_to`].
    #[inline(always)]
    pub fn ln_to(self, fine: bool) -> Self {
        let ratio = self.low / self.high;
        Self::ln_of_to(self.high, fine) + Wide { high: ratio, low: ratio * ratio * -0.5 }
    }
}

impl<M: Lanes, T: Ieee> Neg for Wide<M, T> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Wide { high: -self.high, low: -self.low }
    }
}

impl<M: Lanes, T: Ieee> Add for Wide<M, T> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let sum = Self::sum(self.high, other.high);
        Wide { high: sum.high, low: sum.low + (self.low + other.low) }
    }
}

impl<M: Lanes, T: Ieee> Mul<Lane<M, T>> for Wide<M, T> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Lane<M, T>) -> Self {
        let product = Self::product(self.high, other);
        Wide { high: product.high, low: self.low.fma(other, product.low) }
    }
}

impl<M: Lanes, T: Ieee> Mul for Wide<M, T> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let product = self * other.high;
        Wide { high: product.high, low: self.high.fma(other.low, product.low) }
    }
}

impl<M: Lanes, T: Ieee> Div for Wide<M, T> {
    type Output = Self;
    #[inline(always)]
    fn div(self, other: Self) -> Self {
        let inverse = 1.0 / other.high;
        let high = self.high * inverse;
        Wide { high, low: ((-high).fma(other.high, self.high) + (-high).fma(other.low, self.low)) * inverse }
    }
}
