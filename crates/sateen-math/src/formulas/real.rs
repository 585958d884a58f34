//! Exact functions of real floats.

use super::binade::split;
use crate::lane::{Ieee, Lane, Lanes, Mask, Rounding, two_to};

#[inline(always)]
pub fn abs<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    x.abs()
}

#[inline(always)]
pub fn sqrt<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    x.sqrt()
}

#[inline(always)]
pub fn fma<M: Lanes, T: Ieee>(a: Lane<M, T>, b: Lane<M, T>, c: Lane<M, T>) -> Lane<M, T> {
    a.fma(b, c)
}

/// The two selects agree unless the operands are zeros of both signs or one is NaN. Joining their bits then gives −0,
/// or a NaN.
#[inline(always)]
pub fn minimum<M: Lanes, T: Ieee>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    Lane::from_bits(a.lt(b).select::<T>(a, b).to_bits() | b.lt(a).select::<T>(b, a).to_bits())
}

#[inline(always)]
pub fn maximum<M: Lanes, T: Ieee>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    -minimum(-a, -b)
}

#[inline(always)]
pub fn clip<M: Lanes, T: Ieee>(x: Lane<M, T>, low: Lane<M, T>, high: Lane<M, T>) -> Lane<M, T> {
    minimum(maximum(x, low), high)
}

#[inline(always)]
pub fn isnan<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Mask<M> {
    x.is_nan()
}

#[inline(always)]
pub fn isinf<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Mask<M> {
    x.is_infinite()
}

#[inline(always)]
pub fn isfinite<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Mask<M> {
    x.is_finite()
}

#[inline(always)]
pub fn nextafter<M: Lanes, T: Ieee>(from: Lane<M, T>, to: Lane<M, T>) -> Lane<M, T> {
    let outwards = from.lt(to) ^ from.lt(0.0);
    let stepped = from.to_bits() + outwards.select::<T::Bits>(1, -1);
    let least = (to.to_bits() ^ to.abs().to_bits()) | 1;
    let next = from.eq(to).select::<T>(to, Lane::<M, T>::from_bits(from.eq(0.0).select(least, stepped)));
    (from.is_nan() | to.is_nan()).select(f64::NAN, next)
}

#[inline(always)]
pub fn reciprocal<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    1.0 / x
}

#[inline(always)]
pub fn signbit<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Mask<M> {
    x.to_bits().lt(0) & !x.is_nan()
}

#[inline(always)]
pub fn copysign<M: Lanes, T: Ieee>(size: Lane<M, T>, sign: Lane<M, T>) -> Lane<M, T> {
    sign.is_nan().select(size.abs(), size.abs().times_sign_of(sign))
}

#[inline(always)]
pub fn sign<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    x.abs().gt(0.0).select(Lane::<M, T>::of(1.0).times_sign_of(x), x.abs())
}

#[inline(always)]
pub fn ceil<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    x.round(Rounding::Up)
}

#[inline(always)]
pub fn floor<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    x.round(Rounding::Down)
}

#[inline(always)]
pub fn trunc<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    x.round(Rounding::Zero)
}

#[inline(always)]
pub fn round<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    x.round(Rounding::Nearest)
}

/// Adds the float just under 1/2, with which only a true half rounds up to the next whole number.
#[inline(always)]
pub fn round_away<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    trunc(x + Lane::<M, T>::of(0.5 - two_to(-T::FRACTION - 2)).times_sign_of(x))
}

/// Whether `x` is a whole number or infinite.
#[inline(always)]
pub fn is_whole<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Mask<M> {
    trunc(x).eq(x)
}

/// Whether `x` is an odd whole number.
#[inline(always)]
pub fn is_odd<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Mask<M> {
    is_whole(x) & !is_whole(x * 0.5)
}

/// The rounded quotient may have reached a whole number that the true one falls short of.
#[inline(always)]
pub fn floor_divide<M: Lanes, T: Ieee>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    let quotient = floor(a / b);
    let overshot = (-quotient).fma(b, a).times_sign_of(b).lt(0.0) & quotient.abs().le(two_to(T::FRACTION + 1));
    overshot.select(quotient - 1.0, quotient)
}

/// `a` modulo `b` exactly, for positive operands whose quotient is below 2^`FRACTION`.
#[inline(always)]
fn modulo<M: Lanes, T: Ieee>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    let rest = (-trunc(a / b)).fma(b, a);
    rest.lt(0.0).select(rest + b, rest)
}

/// While the quotient is too large to be exact, takes `a` modulo `b` times a power of two.
#[inline(always)]
pub fn remainder<M: Lanes, T: Ieee>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    let divisor = b.abs();
    let [reduced] = Lane::repeat(
        [a.abs()],
        #[inline(always)]
        |[rest]| rest.gt(divisor * two_to(T::FRACTION)) & rest.lt(f64::INFINITY) & divisor.gt(0.0),
        #[inline(always)]
        |[rest]| {
            let binade = Lane::<M, T>::from_bits(rest.to_bits() & Lane::<M, T>::of(f64::INFINITY).to_bits());
            [modulo(rest, binade * split(divisor, 1.0).1 * two_to(2 - T::FRACTION))]
        },
    );
    let rest = reduced.lt(divisor).select::<T>(reduced, modulo(reduced, divisor));
    ((a.lt(0.0) ^ b.lt(0.0)) & rest.ne(0.0)).select::<T>(divisor - rest, rest).times_sign_of(b)
}

/// `a * b`, but +0 if either is 0.
#[inline(always)]
pub fn strong_product<M: Lanes, T: Ieee>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    (a.eq(0.0) | b.eq(0.0)).select(0.0, a * b)
}

/// 1 where `a > b`, 0 where `a < b`, and otherwise ½.
#[inline(always)]
pub fn above<M: Lanes, T: Ieee>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    a.gt(b).select::<T>(1.0, a.lt(b).select::<T>(0.0, 0.5))
}
