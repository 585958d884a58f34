//! Complex exponentials, logarithms and powers, with the special values of C's Annex G.

use super::binade::{Rescale, shifter};
use super::circular::{Angle, atan2, sin_cos};
use super::complex::{isfinite, isinf, logical_not, multiply, one, plain_product, scaled, select};
use super::constants::{
    ATAN_HALF, ATAN_QUARTER, HALF_PI, HALF_PI_OVER_LN_2, LN_2, LOG2_E, LOG10_E, TURNS_PER_LN_2, TWO_OVER_PI,
};
use super::exponential::{self, Scaled};
use super::logarithm::{log_of_normal, with_edges};
use super::real::{self, signbit};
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
fn squared_size<M: Lanes, T: Ieee>(re: Wide<M, T>, im: Lane<M, T>) -> (Wide<M, T>, Rescale<M, T>) {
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

/// The argument of a finite `z` other than 0 in right angles, so that the axes and diagonals are exact. It turns `z` to
/// within 10° of the real axis by the slope 0, 1/4, 1/2 or 1, with which products are exact.
#[inline(always)]
fn argument<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Wide<M, T> {
    let (zero, unit) = (Wide::<M, T>::of(Lane::of(0.0)), Lane::<M, T>::of(1.0));
    let (steep, left) = (z.im.abs().gt(z.re.abs()), signbit(z.re));
    let (rise, run) = (steep.select::<T>(z.re, z.im).abs(), steep.select::<T>(z.im, z.re).abs());
    let (mut slope, mut base) = (zero.high, zero);
    for (above, next, angle) in [
        (0.125, 0.25, Wide::constant(&ATAN_QUARTER)),
        (0.37, 0.5, Wide::constant(&ATAN_HALF)),
        (0.72, 1.0, Wide::of(Lane::of(0.5))),
    ] {
        let past = rise.gt(run * above);
        (slope, base) = (past.select(next, slope), Wide::select(past, angle, base));
    }
    let s = Wide::of((-slope).fma(run, rise)) / Wide::ordered_sum(run, slope * rise);
    let octant = base.plus_smaller(s.odd_series(-(s * s)) * Wide::constant(&TWO_OVER_PI));
    let axis = Wide::of(steep.select::<T>(1.0, left.select::<T>(2.0, 0.0)));
    axis.plus_smaller(Wide::select(steep ^ left, -octant, octant)).scaled(unit.times_sign_of(z.im))
}

/// exp(w log z) in `f64`, with the logarithm and the product at twice that precision.
#[inline(always)]
fn pow_of_doubles<M: Lanes>(z: Pair<M, f64>, w: Pair<M, f64>) -> Pair<M, f64> {
    let (square, rescale) = squared_size(Wide::of(z.re), z.im);
    let log_size = square.ln().scaled(Lane::of(0.5)) + Wide::constant(&LN_2) * rescale.exponent;
    let turn = argument(scaled(z, rescale.factor));
    let growth = log_size * w.re + turn * Wide::constant(&HALF_PI) * -w.im;
    let phase = turn * w.re + log_size * Wide::constant(&TWO_OVER_PI) * w.im;
    let phase = Wide::sum(within_a_turn(phase.high), within_a_turn(phase.low));
    let shifted = phase.high + shifter::<f64>(0);
    let rest = Wide::sum(phase.high - (shifted - shifter::<f64>(0)), phase.low) * Wide::constant(&HALF_PI);
    let (sin, cos) = Angle { shifted, rest }.sin_cos();
    let size = Scaled::exp(Wide::sum(growth.high, growth.low));
    let common = Pair { re: size.times(cos + 0.0), im: size.times(sin + 0.0) };

    let vanishes = logical_not(z) & w.re.gt(0.0);
    let ordinary = isfinite(z) & !logical_not(z) & growth.rounded().is_finite() & phase.high.is_finite();
    let [re, im] = (!ordinary & !vanishes).rare(
        [common.re.or_zero(!vanishes), common.im.or_zero(!vanishes)],
        #[inline(always)]
        || {
            // A real exponent scales each part, so that an infinite base keeps its direction.
            let log = log(z);
            let power = exp(select(w.im.eq(0.0), scaled(log, w.re), multiply(w, log)));
            [power.re, power.im]
        },
    );
    Pair { re, im }
}

/// A number of right angles, less the nearest whole number of turns.
#[inline(always)]
fn within_a_turn<M: Lanes, T: Ieee>(right_angles: Lane<M, T>) -> Lane<M, T> {
    real::round(right_angles * 0.25).fma(-4.0, right_angles)
}

/// The powers 0, 1 and 2 are what arithmetic gives.
#[inline(always)]
pub fn pow<M: Lanes, T: Ieee>(z: Pair<M, T>, w: Pair<M, T>) -> Pair<M, T> {
    let (base, exponent) =
        (Pair { re: z.re.convert(), im: z.im.convert() }, Pair { re: w.re.convert(), im: w.im.convert() });
    let power = pow_of_doubles::<M>(base, exponent);
    let power = Pair { re: power.re.convert(), im: power.im.convert() };
    let (real, square) = (w.im.eq(0.0), plain_product(z, z));
    let power = select(real & w.re.eq(2.0) & isfinite(square), square, select(real & w.re.eq(1.0), z, power));
    select(logical_not(w), one(), power)
}
