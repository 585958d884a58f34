//! Powers with small whole exponents, and those halfway between, by repeated squaring at twice the precision.
//!
//! [`power`] takes the stages in turn, with a branch for each that a lane may skip. The stages are public so that a
//! vector loop can take the same ones, and skip those that none of its lanes needs.

use super::real::{floor, is_whole};
use super::wide::Wide;
use crate::lane::{Ieee, Lane, Lanes, Mask, two_to};

/// Five rounds reach this exponent, and on a GPU cost about as much as a logarithm and an exponential.
const LARGEST: f64 = 32.0;

/// A number as a high and a low part.
pub type Parts<M, T> = [Lane<M, T>; 2];

/// `x` to the power `y`, or NaN where squaring does not give it.
#[inline(always)]
pub fn power<M: Lanes, T: Ieee>(x: Lane<M, T>, y: Lane<M, T>) -> Lane<M, T> {
    let [value] = applies(y).rare(
        [Lane::of(f64::NAN)],
        #[inline(always)]
        || {
            let base = needs_root(y).rare(
                exactly(x),
                #[inline(always)]
                || root(x),
            );
            let base = needs_inverse(y).rare(
                base,
                #[inline(always)]
                || inverse(base),
            );
            let product = first_product(base, count(y));
            let [_, _, high, low, _] = Lane::repeat(
                [base[0], base[1], product[0], product[1], count(y)],
                #[inline(always)]
                |[.., count]| has_round(count),
                #[inline(always)]
                |[base_high, base_low, high, low, count]| {
                    let (base, count) = (times([base_high, base_low], [base_high, base_low]), halved(count));
                    let product = either(is_odd(count), times([high, low], base), [high, low]);
                    [base[0], base[1], product[0], product[1], count]
                },
            );
            [finish(x, y, [high, low])]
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
pub fn exactly<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Parts<M, T> {
    let Wide { high, low } = Wide::of(x);
    [high, low]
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
pub fn root<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Parts<M, T> {
    // Adding 0 takes the sign from −0.
    let high = (x + 0.0).sqrt();
    [high, x.ge(least::<T>()).select((-high).fma(high, x) / (high + high), f64::NAN)]
}

#[inline(always)]
pub fn needs_inverse<M: Lanes, T: Ieee>(y: Lane<M, T>) -> Mask<M> {
    y.lt(0.0)
}

#[inline(always)]
pub fn inverse<M: Lanes, T: Ieee>([high, low]: Parts<M, T>) -> Parts<M, T> {
    let Wide { high, low } = Wide::of(Lane::of(1.0)) / Wide { high, low };
    [high, low]
}

/// How many factors the power has, once the base is the root or the inverse.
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
pub fn first_product<M: Lanes, T: Ieee>([high, low]: Parts<M, T>, count: Lane<M, T>) -> Parts<M, T> {
    [is_odd(count).select(high, 1.0), low.or_zero(is_odd(count))]
}

#[inline(always)]
pub fn times<M: Lanes, T: Ieee>(a: Parts<M, T>, b: Parts<M, T>) -> Parts<M, T> {
    let Wide { high, low } = Wide { high: a[0], low: a[1] } * Wide { high: b[0], low: b[1] };
    [high, low]
}

#[inline(always)]
pub fn either<M: Lanes, T: Ieee>(mask: Mask<M>, a: Parts<M, T>, b: Parts<M, T>) -> Parts<M, T> {
    [mask.select(a[0], b[0]), mask.select(a[1], b[1])]
}

/// The power, or NaN if it is near overflow or the low parts may have underflowed.
#[inline(always)]
pub fn finish<M: Lanes, T: Ieee>(x: Lane<M, T>, y: Lane<M, T>, [high, low]: Parts<M, T>) -> Lane<M, T> {
    let safe = high.abs().ge(least::<T>()) & high.abs().le(two_to(T::BIAS));
    // Here the high part was rounded only once, so it has the bits of `x * x`, `1 / x` or `sqrt(x)`.
    let nearest = y.abs().eq(1.0) | y.eq(2.0) | y.eq(0.5) | x.eq(0.0);
    nearest.select(high, safe.select::<T>(high + low, f64::NAN))
}
