//! Complex trigonometric and hyperbolic functions and their inverses, with the special values of C's Annex G.
//!
//! Each function of one family is its twin of the other, turned by a right angle.

use core::f64::consts::{FRAC_PI_2, LN_2};

use super::binade::{Rescale, scale};
use super::circular::{atan2, sin_cos};
use super::complex::{direction, isinf, isnan, scaled, select, sqrt};
use super::exponential::sinh_cosh;
use super::logarithm::{asinh_of_size, log, log1p};
use super::real::copysign;
use crate::lane::{Ieee, Lane, Lanes, Pair, two_to};

#[inline(always)]
fn times_i<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    Pair { re: -z.im, im: z.re }
}

#[inline(always)]
fn over_i<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    Pair { re: z.im, im: -z.re }
}

#[inline(always)]
pub fn sinh<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    let ((sinh, cosh), (sin, cos)) = (sinh_cosh(z.re), sin_cos(z.im));
    let kept = !z.im.is_finite() & (z.re.eq(0.0) | z.re.is_infinite());
    Pair { re: kept.select(z.re, sinh.times(cos)), im: z.im.eq(0.0).select(z.im, cosh.times(sin)) }
}

#[inline(always)]
pub fn cosh<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    let ((sinh, cosh), (sin, cos)) = (sinh_cosh(z.re), sin_cos(z.im));
    let re = (z.re.is_infinite() & !z.im.is_finite()).select(f64::INFINITY, cosh.times(cos));
    let im = sinh.times(sin);
    Pair { re, im: im.or_zero(!(im.is_nan() & (z.re.eq(0.0) | z.im.eq(0.0)))) }
}

/// (sinh x cosh x + i sin y cos y) / (sinh² x + cos² y), in which nothing cancels.
#[inline(always)]
pub fn tanh<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    let ((sinh, cosh), (sin, cos)) = (sinh_cosh(z.re), sin_cos(z.im));
    let divisor = sinh.value * sinh.value + cos * cos;
    let im = scale(sin * cos / divisor, (sinh.exponent * -2.0).at_least((2 - 2 * T::BIAS) as f64));
    let saturated = z.re.abs().gt(20.0) & (z.im.is_finite() | z.re.is_infinite());
    let re = saturated.select::<T>(Lane::<M, T>::of(1.0).times_sign_of(z.re), sinh.value * cosh.value / divisor);
    let flat = z.re.is_infinite() | z.im.eq(0.0);
    Pair { re: z.re.eq(0.0).select(z.re, re), im: flat.select(copysign(Lane::of(0.0), z.im), im) }
}

#[inline(always)]
pub fn sin<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    over_i(sinh(times_i(z)))
}

#[inline(always)]
pub fn cos<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    cosh(times_i(z))
}

#[inline(always)]
pub fn tan<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    over_i(tanh(times_i(z)))
}

/// What the inverse sine and cosine share, by Kahan's products of √(1 − z) and √(1 + z).
struct Arc<M: Lanes, T: Ieee> {
    /// The real part of asin z is atan2(`opposite`, `adjacent`).
    opposite: Lane<M, T>,
    adjacent: Lane<M, T>,
    /// The magnitude of the imaginary part.
    height: Lane<M, T>,
}

#[inline(always)]
fn arc<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Arc<M, T> {
    // Far out, only the direction matters to the real part, and halving z takes ln 2 from the height.
    let large = (z.re.abs() + z.im.abs()).gt(two_to(T::BIAS - 2));
    let distant = scaled(direction(z), Lane::of(two_to(T::BIAS - 4)));
    let near = select(isinf(z) & !isnan(z), distant, scaled(z, large.select(0.125, 1.0)));
    let (x, y) = (near.re.abs(), near.im.abs());
    let (below, above) = (sqrt(Pair { re: 1.0 - x, im: y }), sqrt(Pair { re: x + 1.0, im: y }));
    let height = asinh_of_size(below.re.fma(above.im, below.im * above.re), large.select(3.0, 0.0));
    Arc {
        opposite: near.re,
        adjacent: x.eq(0.0).select(1.0, below.re.fma(above.re, below.im * above.im)),
        height: isinf(z).select(f64::INFINITY, height),
    }
}

#[inline(always)]
pub fn asin<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    let Arc { opposite, adjacent, height } = arc(z);
    Pair { re: atan2(opposite, adjacent), im: copysign(height, z.im) }
}

#[inline(always)]
pub fn acos<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    let Arc { opposite, adjacent, height } = arc(z);
    Pair { re: atan2(adjacent, opposite), im: -copysign(height, z.im) }
}

#[inline(always)]
pub fn asinh<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    let Pair { re, im } = asin(Pair { re: z.im, im: z.re });
    Pair { re: im, im: re }
}

#[inline(always)]
pub fn acosh<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    let Pair { re, im } = acos(z);
    Pair { re: im.abs(), im: copysign(re, z.im) }
}

/// log1p(4x / ((1 − x)² + y²)) / 4 + i atan2(2y, 1 − x² − y²) / 2, with a large z scaled down along with the 1.
#[inline(always)]
pub fn atanh<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    let unit = Rescale::of(z.re, z.im).factor.at_most(1.0);
    let (x, y) = (z.re.abs() * unit, z.im.abs() * unit);
    let gap = unit - x;
    let at_pole = z.re.abs().eq(1.0) & z.im.abs().lt(two_to(-T::BIAS / 3)) & y.ne(0.0);
    let [size] = at_pole.rare(
        [log1p(x * 4.0 / gap.fma(gap, y * y) * unit) * 0.25],
        #[inline(always)]
        || [(LN_2 - log(y)) * 0.5],
    );
    let angle = atan2((y + y) * unit, (-y).fma(y, gap * (unit + x))) * 0.5;
    let angle = (isinf(z) & !z.im.is_nan()).select(FRAC_PI_2, angle);
    Pair { re: copysign(size.or_zero(!isinf(z) & z.re.ne(0.0)), z.re), im: copysign(angle, z.im) }
}

#[inline(always)]
pub fn atan<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    over_i(atanh(times_i(z)))
}
