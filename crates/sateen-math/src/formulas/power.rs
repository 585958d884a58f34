//! Powers and roots of real floats.

use super::binade::{Rescale, power_of_two, shifter, split_centred};
use super::constants::INVERSE_CBRT;
use super::exponential::Scaled;
use super::logarithm::with_edges;
use super::real::{is_odd, is_whole};
use super::squaring;
use super::wide::Wide;
use crate::lane::{Ieee, Lane, Lanes};

/// By [`squaring`] where that gives a number, else [`by_logarithm`].
#[inline(always)]
pub fn pow<M: Lanes, T: Ieee>(x: Lane<M, T>, y: Lane<M, T>) -> Lane<M, T> {
    let power = squaring::power(x, y);
    let [power] = power.is_nan().rare(
        [power],
        #[inline(always)]
        || [by_logarithm(x, y)],
    );
    power
}

/// exp(y ln |x|), with the logarithm and the product at twice the precision.
#[inline(always)]
pub fn by_logarithm<M: Lanes, T: Ieee>(x: Lane<M, T>, y: Lane<M, T>) -> Lane<M, T> {
    let size = x.abs();
    let log = Wide::ln_of(size);
    let power = Scaled::exp(Wide { high: with_edges(size, log.high), low: log.low } * y).rounded();
    let power = (y.eq(0.0) | x.eq(1.0) | (size.eq(1.0) & y.is_infinite())).select::<T>(1.0, power);
    let signed = is_odd(y).select::<T>(power.times_sign_of(x), power);
    let complex = x.lt(0.0) & x.is_finite() & !is_whole(y);
    complex.select(f64::NAN, signed)
}

/// Writes |x| = 8^k m, guesses 1 / ∛m by a polynomial, and ends with a Newton step whose residual is exact.
#[inline(always)]
pub fn cbrt<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    const CBRT_2: f64 = 1.2599210498948732;
    let (exponent, mantissa) = split_centred(x.abs());
    let k = exponent.fma(1.0 / 3.0, shifter::<T>(0)) - shifter::<T>(0);
    let spare = k.fma(-3.0, exponent);
    let m = mantissa * power_of_two(spare);
    let guess = (mantissa - 1.0).convert::<f32>().polynomial(&INVERSE_CBRT).convert::<T>();
    let mut inverse = guess * spare.lt(0.0).select::<T>(CBRT_2, spare.gt(0.0).select::<T>(1.0 / CBRT_2, 1.0));
    if T::DOUBLE {
        inverse = (inverse * (1.0 / 3.0)).fma((inverse * inverse).fma(-m * inverse, 1.0), inverse);
    }
    let slope = inverse * inverse;
    let root = m * slope;
    let square = Wide::product(root, root);
    let excess = square.low.fma(root, square.high.fma(root, -m));
    let root = excess.fma(slope * (-1.0 / 3.0), root) * power_of_two(k);
    (x.is_finite() & x.ne(0.0)).select(root.times_sign_of(x), x)
}

#[inline(always)]
pub fn hypot<M: Lanes, T: Ieee>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    let Rescale { factor, inverse, .. } = Rescale::of(a, b);
    // The larger square stays unrounded, and the result does not depend on the order of the operands.
    let swap = a.abs().lt(b.abs());
    let (large, small) = (swap.select::<T>(b, a) * factor, swap.select::<T>(a, b) * factor);
    (a.is_infinite() | b.is_infinite()).select(f64::INFINITY, large.fma(large, small * small).sqrt() * inverse)
}
