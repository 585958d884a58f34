//! Sine, cosine and tangent, and their inverses.
//!
//! An angle is reduced to within about π/4 of a multiple of π/2: by taking away that multiple in three pieces, or for
//! huge angles by multiplying with the right bits of 1 / 2π (Payne and Hanek). Two polynomials do the rest.

use super::binade::shifter;
use super::constants::{ASIN, ATAN, COS, HALF_PI, SIN, SIN_PI, TURNS_PER_RADIAN};
use super::real::{copysign, signbit};
use super::wide::Wide;
use crate::lane::{Ieee, Lane, Lanes, Mask, Terms, by_width, two_to};

/// A whole number of right angles, and the rest.
#[derive(Clone, Copy)]
pub struct Angle<M: Lanes, T: Ieee> {
    /// Holds the number of right angles in its low bits.
    pub shifted: Lane<M, T>,
    /// In radians, unless [`Angle::reduce`] was given another unit.
    pub rest: Wide<M, T>,
}

impl<M: Lanes, T: Ieee> Angle<M, T> {
    /// The angle of `size` ≥ 0 radians.
    #[inline(always)]
    pub fn of(size: Lane<M, T>) -> Self {
        Self::reduce(size, &HALF_PI, &TURNS_PER_RADIAN)
    }

    /// The angle of `size` ≥ 0 in a unit of which `right` make a right angle, and one makes `turns` turns.
    #[inline(always)]
    pub fn reduce(size: Lane<M, T>, right: &Terms<3, 3>, turns: &'static [u64; 32]) -> Self {
        let shifted = size.fma(1.0 / right.double[0], shifter::<T>(0));
        let k = shifted - shifter::<T>(0);
        let high = k.fma(-right.at::<M, T>(1), k.fma(-right.at::<M, T>(0), size));
        let huge = size.gt(by_width::<T>(two_to(20), two_to(40))) & size.lt(f64::INFINITY);
        let [shifted, high, low] = huge.rare(
            [shifted, high, k * -right.at::<M, T>(2)],
            #[inline(always)]
            || {
                let (quadrant, fraction) = right_angles(size, turns);
                let rest = (fraction * Wide::constant(right)).normalised();
                [quadrant + shifter::<T>(0), rest.high, rest.low]
            },
        );
        Angle { shifted, rest: Wide { high, low } }
    }

    /// The sine and the cosine of the rest alone.
    #[inline(always)]
    fn of_rest(self) -> (Lane<M, T>, Lane<M, T>) {
        let Wide { high, low } = self.rest;
        let square = high * high;
        (high + (square * high).fma(square.polynomial(&SIN), low), square.fma(square.polynomial(&COS), 1.0))
    }

    #[inline(always)]
    fn is_odd(self) -> Mask<M> {
        (self.shifted.to_bits() << (8 * size_of::<T>() as i64 - 1)).lt(0)
    }

    /// (sine, cosine).
    #[inline(always)]
    pub fn sin_cos(self) -> (Lane<M, T>, Lane<M, T>) {
        let ((sin, cos), odd) = (self.of_rest(), self.is_odd());
        let lower_half = Lane::<M, T>::from_bits(self.shifted.to_bits() << (8 * size_of::<T>() as i64 - 2));
        (odd.select::<T>(cos, sin).times_sign_of(lower_half), odd.select::<T>(-sin, cos).times_sign_of(lower_half))
    }
}

/// `size` × `turns` modulo 1, in right angles: a whole number, and a fraction within ±1/2. `size` must be at least 1.
#[inline(always)]
fn right_angles<M: Lanes, T: Ieee>(size: Lane<M, T>, turns: &'static [u64; 32]) -> (Lane<M, T>, Wide<M, T>) {
    let bits = size.to_bits().convert::<u64>();
    let significand = (bits & ((1 << T::FRACTION) - 1)) | (1 << T::FRACTION);
    // The bits of `turns` before this position only add whole turns.
    let position = (bits >> T::FRACTION) + (64 - T::BIAS - T::FRACTION);
    let (word, shift) = ((position >> 6).convert::<i32>(), position & 63);
    let mut window = [significand; 3];
    for (offset, slot) in (0..).zip(&mut window) {
        let (this, next) =
            (Lane::<M, u64>::lookup(turns, word + offset), Lane::<M, u64>::lookup(turns, word + offset + 1));
        *slot = this << shift | next >> 1 >> (shift ^ 63);
    }
    let partial = significand * window[1];
    let lower = partial + significand.multiply_high(window[2]);
    let upper = significand * window[0] + significand.multiply_high(window[1]) + lower.lt(partial).select::<u64>(1, 0);
    let quadrant = ((upper + (1 << 61)) >> 62).convert::<i32>().convert::<T>();
    // The fraction, in units of 2^−62 and 2^−125.
    let (coarse, fine) = ((upper << 2).reinterpret::<i64>() >> 2, (lower >> 1).reinterpret::<i64>());
    let high = coarse.convert::<T>();
    let low = fine.convert::<T>().fma(two_to(-63), (coarse - high.convert::<i64>()).convert::<T>());
    (quadrant, Wide { high, low }.scaled(Lane::of(two_to(-62))))
}

/// (sin x, cos x).
#[inline(always)]
pub fn sin_cos<M: Lanes, T: Ieee>(x: Lane<M, T>) -> (Lane<M, T>, Lane<M, T>) {
    let (sin, cos) = Angle::of(x.abs()).sin_cos();
    (sin.times_sign_of(x), cos)
}

#[inline(always)]
pub fn sin<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    sin_cos(x).0
}

#[inline(always)]
pub fn cos<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    sin_cos(x).1
}

/// Divides the sine and the cosine before either is rounded.
#[inline(always)]
pub fn tan<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let angle = Angle::of(x.abs());
    let Wide { high, low } = angle.rest;
    let square = high * high;
    let sin = Wide::sum(high, (square * high).fma(square.polynomial(&SIN), low));
    let cos = Wide::ordered_sum(Lane::of(1.0), square * square.polynomial(&COS));
    let odd = angle.is_odd();
    (Wide::select(odd, -cos, sin) / Wide::select(odd, sin, cos)).rounded().times_sign_of(x)
}

/// sin(πx) / π, for |x| ≤ 1/2.
#[inline(always)]
pub fn sin_pi_over_pi<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Wide<M, T> {
    let square = x * x;
    Wide::ordered_sum(x, x * square * square.polynomial(&SIN_PI))
}

/// `right_angles` × π/2 + x + x × `tail`, for 0, 1 or 2 right angles.
#[inline(always)]
fn turned<M: Lanes, T: Ieee>(right_angles: Lane<M, T>, x: Lane<M, T>, tail: Lane<M, T>) -> Lane<M, T> {
    let head = Wide::ordered_sum(right_angles * HALF_PI.at::<M, T>(0), x);
    head.high + x.fma(tail, right_angles.fma(HALF_PI.at::<M, T>(1), head.low))
}

/// For `size` ≤ 1/2, (`size`, t) with asin `size` = `size` (1 + t). Beyond, (w, t) with acos `size` = w (1 + t).
#[inline(always)]
fn arc<M: Lanes, T: Ieee>(size: Lane<M, T>, beyond: Mask<M>) -> (Lane<M, T>, Lane<M, T>) {
    let square = beyond.select::<T>(size.fma(-0.5, 0.5), size * size);
    (beyond.select(square.sqrt() * 2.0, size), square * square.polynomial(&ASIN))
}

#[inline(always)]
pub fn asin<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let beyond = x.abs().gt(0.5);
    let (w, tail) = arc(x.abs(), beyond);
    turned(beyond.select(1.0, 0.0), beyond.select(-w, w), tail).times_sign_of(x)
}

#[inline(always)]
pub fn acos<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let beyond = x.abs().gt(0.5);
    let (w, tail) = arc(x.abs(), beyond);
    let right_angles = beyond.select::<T>(x.lt(0.0).select::<T>(2.0, 0.0), 1.0);
    turned(right_angles, beyond.select::<T>(w, -w).times_sign_of(x), tail)
}

/// Near ±1 the terms alternate and shrink slowly: in two chains they would take `f64` just past its bound.
#[inline(always)]
pub fn atan<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let steep = x.abs().gt(1.0);
    let slope = steep.select::<T>(-1.0 / x.abs(), x.abs());
    let square = slope * slope;
    turned(steep.select(1.0, 0.0), slope, square * square.horner(&ATAN)).times_sign_of(x)
}

#[inline(always)]
pub fn atan2<M: Lanes, T: Ieee>(y: Lane<M, T>, x: Lane<M, T>) -> Lane<M, T> {
    let (rise, run, left) = (y.abs(), x.abs(), signbit(x));
    let steep = rise.gt(run);
    let ratio = steep.select::<T>(run, rise) / steep.select::<T>(rise, run);
    // Two zeros have slope 0, and two infinities slope 1.
    let slope = rise.eq(run).select::<T>(rise.eq(0.0).select::<T>(rise, 1.0), ratio);
    let right_angles = steep.select::<T>(1.0, left.select::<T>(2.0, 0.0));
    let square = slope * slope;
    copysign(turned(right_angles, (steep ^ left).select(-slope, slope), square * square.polynomial(&ATAN)), y)
}
