//! Complex exponentials and logarithms, with the special values of C's Annex G.

use super::binade::Rescale;
use super::circular::{Angle, atan2, sin_cos};
use super::complex::{isinf, scaled, select};
use super::constants::{HALF_PI_OVER_LN_2, LN_2, LOG2_E, LOG10_E, TURNS_PER_LN_2};
use super::exponential::{self, Scaled};
use super::logarithm::{log_of_normal, with_edges};
use super::wide::Wide;
use crate::lane::{Ieee, Lane, Lanes, Pair};

/// `size` × (`cos` + i `sin`) as the exponential of `z`, whose special values it takes.
#[inline(always)]
fn polar<M: Lanes, T: Ieee>(z: Pair<M, T>, size: Scaled<M, T>, (sin, cos): (Lane<M, T>, Lane<M, T>)) -> Pair<M, T> {
    let common = Pair { re: size.times(cos), im: z.im.eq(0.0).select(z.im, size.times(sin)) };
    let large = z.re.gt(0.0);
    let limit = Pair { re: large.select(f64::INFINITY, 0.0), im: large.select(f64::NAN, 0.0) };
    select(z.re.is_infinite() & !z.im.is_finite(), limit, common)
}

#[inline(always)]
pub fn exp<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    polar(z, Scaled::exp(Wide::of(z.re)), sin_cos(z.im))
}

/// The angle is reduced before it is multiplied by ln 2, so that a large one loses nothing.
#[inline(always)]
pub fn exp2<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    let Angle { shifted, rest } = Angle::reduce(z.im.abs(), &HALF_PI_OVER_LN_2, &TURNS_PER_LN_2);
    let (sin, cos) = Angle { shifted, rest: rest * Wide::constant(&LN_2) }.sin_cos();
    polar(z, Scaled::exp(Wide::constant(&LN_2) * z.re), (sin.times_sign_of(z.im), cos))
}

/// For a small real part x, the result's is expm1(x) cos y − (1 − cos y).
#[inline(always)]
pub fn expm1<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    let (sin, cos) = sin_cos(z.im);
    let power = polar(z, Scaled::exp(Wide::of(z.re)), (sin, cos));
    let versine = cos.gt(0.5).select::<T>(sin * sin / (cos + 1.0), 1.0 - cos);
    let near = exponential::expm1(z.re).fma(cos, 0.0 - versine);
    Pair { re: z.re.abs().lt(1.0).select(near, power.re - 1.0), im: power.im }
}

/// |re + i im|² at twice the precision, after the rescaling that is returned with it.
#[inline(always)]
pub(super) fn squared_size<M: Lanes, T: Ieee>(re: Wide<M, T>, im: Lane<M, T>) -> (Wide<M, T>, Rescale<M, T>) {
    let rescale = Rescale::of(re.high, im);
    let (re, im) = (re.scaled(rescale.factor), im * rescale.factor);
    (re * re + Wide::product(im, im), rescale)
}

/// The logarithm of `re` + i `im`. Its real part stays accurate near the unit circle.
#[inline(always)]
fn log_of<M: Lanes, T: Ieee>(re: Wide<M, T>, im: Lane<M, T>) -> Pair<M, T> {
    let (square, rescale) = squared_size(re, im);
    let twice = log_of_normal(square.high, rescale.exponent * 2.0) + square.low / square.high;
    let size = isinf(Pair { re: re.high, im }).select(f64::INFINITY, with_edges(square.high, twice * 0.5));
    Pair { re: size, im: atan2(im, re.high) }
}

#[inline(always)]
pub fn log<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    log_of(Wide::of(z.re), z.im)
}

#[inline(always)]
pub fn log1p<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    log_of(Wide::sum(Lane::of(1.0), z.re), z.im)
}

#[inline(always)]
pub fn log2<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    scaled(log(z), LOG2_E.at(0))
}

#[inline(always)]
pub fn log10<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    scaled(log(z), LOG10_E.at(0))
}
