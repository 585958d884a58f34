//! The error function and the gamma function.

use super::circular::sin_pi_over_pi;
use super::constants::{ERF, ERF_TAIL, ERFC, LGAMMA, STIRLING, STIRLING_CONSTANT};
use super::exponential::Scaled;
use super::real::{is_odd, is_whole};
use super::wide::Wide;
use crate::lane::{Ieee, Lane, Lanes, Rounding, by_width};

/// A polynomial near 0. Beyond, erfc is the fourth power of a polynomial, which is cheaper than an exponential.
#[inline(always)]
pub fn erf<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let size = x.abs().at_most(by_width::<T>(4.0, 6.0));
    let near = (size * size).polynomial(&ERF).fma(size, size);
    let root = (size - 0.875).polynomial(&ERF_TAIL);
    let square = root * root;
    size.lt(0.875).select::<T>(near, (-square).fma(square, 1.0)).times_sign_of(x)
}

/// exp(−x²) / (1 + 2x), times a factor near 1 that is a polynomial in x / (x + 3).
#[inline(always)]
pub fn erfc<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let size = x.abs().at_most(by_width::<T>(10.25, 27.375));
    let q = size / (size + 3.0);
    let Scaled { value, exponent } = Scaled::exp(Wide::product(size, -size));
    let value = value.fma(q * (q - 0.375).polynomial(&ERFC), value) / size.fma(2.0, 1.0);
    let positive = Scaled { value, exponent }.rounded();
    x.lt(0.0).select(2.0 - positive, positive)
}

/// ln |Γ(x)| for a finite x that is no pole, as ±ln Γ(y) − ln |divisor| with Stirling's series at y ≥ 3.
///
/// Within ±3, y is x + 6 and the divisor is x (x + 1) … (x + 5). Below, the reflection formula has y = −x and the
/// divisor x sin(πx) / π. Near the zeros at 1 and 2, a polynomial for ln Γ(2 + z) keeps the error relative.
#[inline(always)]
fn log_gamma<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Wide<M, T> {
    let one = Lane::<M, T>::of(1.0);
    let (shifted, reflected) = (x.abs().lt(3.0), x.le(-3.0));
    let y = Wide::select(shifted, Wide::ordered_sum(Lane::of(6.0), x), Wide::of(x.abs()));
    let inverse = 1.0 / y.high;
    let series = Wide::of(inverse * (inverse * inverse).polynomial(&STIRLING));
    let main = (y + Wide::of(Lane::of(-0.5))) * (y.ln() + Wide::of(-one)).normalised();
    let stirling = main + Wide::constant(&STIRLING_CONSTANT).plus_smaller(series);

    let mut rising = Wide::of(x);
    for step in 1..6 {
        rising = rising * Wide::sum(x, Lane::of(f64::from(step)));
    }
    let sine = sin_pi_over_pi(x - x.round(Rounding::Nearest)) * x;
    let divisor = Wide::select(shifted, rising, Wide::select(reflected, sine, Wide::of(one)));

    let near_one = x.lt(1.5);
    let z = x - near_one.select::<T>(1.0, 2.0);
    let near_zero = z.abs().le(0.25);
    let divisor = Wide::select(near_zero, Wide::of(near_one.select(x, one)), divisor);
    let log =
        Wide::select(near_zero, Wide::product(z, z.polynomial(&LGAMMA)), Wide::select(reflected, -stirling, stirling));
    let total = log + -divisor.scaled(one.times_sign_of(divisor.high)).ln();
    Wide::sum(total.high, total.low)
}

#[inline(always)]
pub fn lgamma<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    // Overflow and an infinite x both leave a NaN.
    let log = log_gamma(x).high;
    let infinite = (x.le(0.0) & is_whole(x)) | log.is_nan() | x.is_infinite();
    x.is_nan().select(x, infinite.select::<T>(f64::INFINITY, log))
}

#[inline(always)]
pub fn tgamma<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let size = Scaled::exp(log_gamma(x.at_most(200.0))).rounded();
    let signed = (x.lt(0.0) & is_odd(x.round(Rounding::Down))).select::<T>(-size, size);
    let pole = x.eq(0.0).select::<T>(1.0 / x, f64::NAN);
    (x.gt(0.0) | (x.lt(0.0) & !is_whole(x))).select(signed, pole)
}
