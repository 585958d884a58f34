//! Notation for float lanes that is a few primitives long: signs, bounds and polynomials.

use core::ops::{Div, Sub};

use super::{Ieee, Lane, Lanes, Mask, Operand};

/// A list of numbers, with one version for `f32` and one for `f64`.
pub struct Terms<const S: usize, const D: usize> {
    /// The version for `f32`.
    pub single: [f32; S],
    /// The version for `f64`.
    pub double: [f64; D],
}

impl<const S: usize, const D: usize> Terms<S, D> {
    /// The number at `index`.
    #[inline(always)]
    pub fn at<M: Lanes, T: Ieee>(&self, index: usize) -> Lane<M, T> {
        Lane::constant(if T::DOUBLE { T::of_f64(self.double[index]) } else { T::of_f32(self.single[index]) })
    }
}

/// The literal for `T`.
#[inline(always)]
pub const fn by_width<T: Ieee>(single: f64, double: f64) -> f64 {
    if T::DOUBLE { double } else { single }
}

/// The literal 2^`exponent`.
#[inline(always)]
pub const fn two_to(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

impl<M: Lanes, T: Ieee> Sub<Lane<M, T>> for f64 {
    type Output = Lane<M, T>;
    #[inline(always)]
    fn sub(self, other: Lane<M, T>) -> Lane<M, T> {
        Lane::<M, T>::of(self) - other
    }
}

impl<M: Lanes, T: Ieee> Div<Lane<M, T>> for f64 {
    type Output = Lane<M, T>;
    #[inline(always)]
    fn div(self, other: Lane<M, T>) -> Lane<M, T> {
        Lane::<M, T>::of(self) / other
    }
}

impl<M: Lanes, T: Ieee> Lane<M, T> {
    /// The polynomial with these coefficients, from the constant term up, by Horner's rule. In a long one, the terms
    /// past the first three form two chains in the square, which a processor runs side by side.
    #[inline(always)]
    pub fn polynomial<const S: usize, const D: usize>(self, terms: &Terms<S, D>) -> Self {
        let mut index = if T::DOUBLE { D } else { S } - 1;
        let mut sum = terms.at::<M, T>(index);
        if index >= 9 {
            let (square, mut other) = (self * self, terms.at::<M, T>(index - 1));
            index -= 1;
            while index > 3 {
                index -= 1;
                (sum, other) = (other, sum.fma(square, terms.at::<M, T>(index)));
            }
            sum = sum.fma(self, other);
        }
        self.continued(sum, terms, index)
    }
    /// [`Lane::polynomial`] in one chain, for where the odd and the even terms would cancel.
    #[inline(always)]
    pub fn horner<const S: usize, const D: usize>(self, terms: &Terms<S, D>) -> Self {
        let last = if T::DOUBLE { D } else { S } - 1;
        self.continued(terms.at(last), terms, last)
    }
    /// Horner's rule from `sum` down through the terms before `index`.
    #[inline(always)]
    fn continued<const S: usize, const D: usize>(self, mut sum: Self, terms: &Terms<S, D>, mut index: usize) -> Self {
        while index > 0 {
            index -= 1;
            sum = sum.fma(self, terms.at::<M, T>(index));
        }
        sum
    }
    /// The value, or `limit` if that is less. A NaN value stays. `limit` must not be a constant zero.
    #[inline(always)]
    pub fn at_most(self, limit: impl Operand<M, T>) -> Self {
        self.gt(limit).select(limit, self)
    }
    /// The value, or `limit` if that is more. A NaN value stays. `limit` must not be a constant zero.
    #[inline(always)]
    pub fn at_least(self, limit: impl Operand<M, T>) -> Self {
        self.lt(limit).select(limit, self)
    }
    /// The value, negated if the sign bit of `other` is set. Where `other` can be NaN, the value must be NaN too.
    #[inline(always)]
    pub fn times_sign_of(self, other: Self) -> Self {
        Self::from_bits(self.to_bits() ^ (other.to_bits() & Self::of(-0.0).to_bits()))
    }
    /// The value if `keep` holds, else +0. It masks the bits: compilers turn a select against zero into a minimum.
    #[inline(always)]
    pub fn or_zero(self, keep: Mask<M>) -> Self {
        Self::from_bits(self.to_bits() & keep.select::<T::Bits>(-1, 0))
    }
    /// Whether the value is infinite.
    #[inline(always)]
    pub fn is_infinite(self) -> Mask<M> {
        self.abs().eq(f64::INFINITY)
    }
    /// Whether the value is neither infinite nor NaN.
    #[inline(always)]
    pub fn is_finite(self) -> Mask<M> {
        self.abs().lt(f64::INFINITY)
    }
}
