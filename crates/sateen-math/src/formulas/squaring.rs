//! Powers with small whole exponents, and those halfway between, by repeated squaring at twice the precision.
//!
//! [`power`] takes the stages in turn, with a branch for each that a lane may skip. The stages are public so that a
//! vector loop can take the same ones, and skip those that none of its lanes needs.

use super::real::{floor, is_whole};
use super::wide::Wide;
use crate::lane::{Ieee, Lane, Lanes, Mask, two_to};

/// Five rounds reach this exponent, and on a GPU cost about as much as a logarithm and an exponential.
const LARGEST: f64 = 32.0;

/// `x` to the power `y`, or NaN where squaring does not give it.
#[inline(always)]
pub fn power<M: Lanes, T: Ieee>(x: Lane<M, T>, y: Lane<M, T>) -> Lane<M, T> {
    let [value] = applies(y).rare(
        [Lane::of(f64::NAN)],
        #[inline(always)]
        || {
            let [high, low] = needs_root(y).rare(
                Wide::of(x).parts(),
                #[inline(always)]
                || root(x).parts(),
            );
            let product = first_product(Wide { high, low }, count(y));
            let [_, _, high, low, _] = Lane::repeat(
                [high, low, product.high, product.low, count(y)],
                #[inline(always)]
                |[.., count]| has_round(count),
                #[inline(always)]
                |[base_high, base_low, high, low, count]| {
                    let (base, product) = (Wide { high: base_high, low: base_low }, Wide { high, low });
                    let (base, count) = (base * base, halved(count));
                    let product = Wide::select(is_odd(count), product * base, product);
                    [base.high, base.low, product.high, product.low, count]
                },
            );
            let [high, low] = needs_inverse(y).rare(
                [high, low],
                #[inline(always)]
                || inverse(Wide { high, low }).parts(),
            );
            [finish(x, y, Wide { high, low })]
        },
    );
    value
}

/// Whether the exponent is one for squaring. The later stages expect no other.
#[inline(always)]
pub fn applies<M: Lanes, T: Ieee>(y: Lane<M, T>) -> Mask<M> {
    is_whole(y + y) & y.abs().le(LARGEST)
}

#[inline(always)]
pub fn needs_root<M: Lanes, T: Ieee>(y: Lane<M, T>) -> Mask<M> {
    !is_whole(y)
}

/// The least magnitude whose low part cannot underflow.
#[inline(always)]
fn least<T: Ieee>() -> f64 {
    two_to(T::FRACTION + 4 - T::BIAS)
}

/// Its low part is NaN if `x` is too small to give one.
#[inline(always)]
pub fn root<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Wide<M, T> {
    // Adding 0 takes the sign from −0.
    let high = (x + 0.0).sqrt();
    Wide { high, low: x.ge(least::<T>()).select((-high).fma(high, x) / (high + high), f64::NAN) }
}

#[inline(always)]
pub fn needs_inverse<M: Lanes, T: Ieee>(y: Lane<M, T>) -> Mask<M> {
    y.lt(0.0)
}

/// It comes last, so that a processor can multiply other lanes while it divides.
#[inline(always)]
pub fn inverse<M: Lanes, T: Ieee>(x: Wide<M, T>) -> Wide<M, T> {
    let high = 1.0 / x.high;
    Wide { high, low: (-high).fma(x.low, (-high).fma(x.high, 1.0)) * high }
}

/// How many factors the power has, each the base or its root.
#[inline(always)]
pub fn count<M: Lanes, T: Ieee>(y: Lane<M, T>) -> Lane<M, T> {
    needs_root(y).select::<T>(y + y, y).abs()
}

#[inline(always)]
pub fn has_round<M: Lanes, T: Ieee>(count: Lane<M, T>) -> Mask<M> {
    count.ge(2.0)
}

#[inline(always)]
pub fn halved<M: Lanes, T: Ieee>(count: Lane<M, T>) -> Lane<M, T> {
    floor(count * 0.5)
}

#[inline(always)]
pub fn is_odd<M: Lanes, T: Ieee>(count: Lane<M, T>) -> Mask<M> {
    halved(count).lt(count * 0.5)
}

#[inline(always)]
pub fn first_product<M: Lanes, T: Ieee>(base: Wide<M, T>, count: Lane<M, T>) -> Wide<M, T> {
    Wide { high: is_odd(count).select(base.high, 1.0), low: base.low.or_zero(is_odd(count)) }
}

/// Whether no low part can have underflowed on the way to a power or its inverse.
#[inline(always)]
pub fn is_safe<M: Lanes, T: Ieee>(high: Lane<M, T>) -> Mask<M> {
    high.abs().ge(least::<T>()) & high.abs().le(1.0 / least::<T>())
}

/// Whether the high part is rounded only once, so that it has the bits of `x * x`, `1 / x` or `sqrt(x)`.
#[inline(always)]
pub fn is_one_operation<M: Lanes, T: Ieee>(y: Lane<M, T>) -> Mask<M> {
    y.abs().eq(1.0) | y.eq(2.0) | y.eq(0.5)
}

/// The power, or NaN if it is not safe.
#[inline(always)]
pub fn finish<M: Lanes, T: Ieee>(x: Lane<M, T>, y: Lane<M, T>, power: Wide<M, T>) -> Lane<M, T> {
    (is_one_operation(y) | x.eq(0.0)).select(power.high, is_safe(power.high).select::<T>(power.rounded(), f64::NAN))
}
