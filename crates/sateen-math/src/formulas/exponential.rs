//! Exponentials, and the hyperbolic functions and the sigmoid that are made of them.
//!
//! Each writes x = k ln 2 + r with |r| ≤ ln 2 / 2, takes a polynomial in r, and scales by 2^k.

use super::binade::{power_from_shifted, power_of_two, scale, scale_by_shifted, shifter};
use super::constants::{COSH, EXP, EXP2, EXPM1, LN_2, LOG2_E, ROUGH_EXP2, SINH, TANH};
use super::wide::Wide;
use crate::lane::{Ieee, Lane, Lanes, by_width};

/// Beyond ± this, eˣ is 0 or infinite.
#[inline(always)]
const fn limit<T: Ieee>() -> f64 {
    by_width::<T>(105.0, 747.0)
}

/// The largest power of two that [`Scaled`] values take in. Beside it, 1 is lost in rounding.
const LEAD: f64 = 60.0;

/// x = k ln 2 + `exact` + `slight`.
#[derive(Clone, Copy)]
struct Reduced<M: Lanes, T: Ieee> {
    /// `k + shifter(offset)`.
    shifted: Lane<M, T>,
    k: Lane<M, T>,
    exact: Lane<M, T>,
    slight: Lane<M, T>,
    /// `exact + slight`, rounded.
    r: Lane<M, T>,
}

#[inline(always)]
fn reduce<M: Lanes, T: Ieee>(x: Lane<M, T>, offset: i64) -> Reduced<M, T> {
    let shifted = x.fma(LOG2_E.at::<M, T>(0), shifter::<T>(offset));
    let k = shifted - shifter::<T>(offset);
    let (exact, rest) = (k.fma(-LN_2.at::<M, T>(0), x), -LN_2.at::<M, T>(1));
    Reduced { shifted, k, exact, slight: k * rest, r: k.fma(rest, exact) }
}

#[inline(always)]
fn exp_within_limits<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let Reduced { shifted, r, .. } = reduce(x, 2 * T::BIAS);
    scale_by_shifted(r.polynomial(&EXP).fma(r, 1.0).fma(r, 1.0), shifted)
}

#[inline(always)]
pub fn exp<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    exp_within_limits(x.at_least(-limit::<T>()).at_most(limit::<T>()))
}

#[inline(always)]
pub fn exp2<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let x = x.at_least(-1.5 * limit::<T>()).at_most(1.5 * limit::<T>());
    let shifted = x + shifter::<T>(2 * T::BIAS);
    let r = x - (shifted - shifter::<T>(2 * T::BIAS));
    scale_by_shifted(r.polynomial(&EXP2).fma(r, 1.0), shifted)
}

/// `value` × 2^`exponent`, which may lie so far out of range that its product with any float does too.
#[derive(Clone, Copy)]
pub struct Scaled<M: Lanes, T: Ieee> {
    pub value: Lane<M, T>,
    pub exponent: Lane<M, T>,
}

impl<M: Lanes, T: Ieee> Scaled<M, T> {
    /// The greatest |x| whose exponential this holds.
    pub const REACH: f64 = by_width::<T>(210.0, 1456.0);

    /// eˣ, whose error before its last rounding is under 0.2 ULP, so that a result that is a float comes out exactly.
    #[inline(always)]
    pub fn exp(x: Wide<M, T>) -> Self {
        let Reduced { k, exact, slight, .. } = reduce(x.high.at_least(-Self::REACH).at_most(Self::REACH), 0);
        let slight = slight + x.low.or_zero(x.high.abs().lt(Self::REACH));
        let r = exact + slight;
        let head = Wide::ordered_sum(Lane::of(1.0), exact);
        let value = head.high + (r * r).fma(r.polynomial(&EXPM1), head.low + slight);
        let lead = k.at_least(-LEAD).at_most(LEAD);
        Scaled { value: value * power_of_two(lead), exponent: k - lead }
    }

    /// The nearest float.
    #[inline(always)]
    pub fn rounded(self) -> Lane<M, T> {
        scale(self.value, self.exponent)
    }

    /// The product with `factor`, as a float.
    #[inline(always)]
    pub fn times(self, factor: Lane<M, T>) -> Lane<M, T> {
        scale(self.value * factor, self.exponent)
    }
}

/// (2^k − 1) + 2^k (eʳ − 1), with the leading terms added first, where they may cancel exactly.
#[inline(always)]
pub fn expm1<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let Reduced { k, exact, slight, r, .. } = reduce(x.at_least(-40.0).at_most(limit::<T>()), 0);
    let lead = k.at_most(LEAD);
    let power = power_of_two(lead);
    let less_one = Wide::sum(power, Lane::of(-1.0));
    let tail = power.fma((r * r).fma(r.polynomial(&EXPM1), slight), less_one.low);
    x.eq(0.0).select(x, (power.fma(exact, less_one.high) + tail) * power_of_two(k - lead))
}

/// (sinh x, cosh x), by the addition theorems for k ln 2 + r. The two share their exponent.
#[inline(always)]
pub fn sinh_cosh<M: Lanes, T: Ieee>(x: Lane<M, T>) -> (Scaled<M, T>, Scaled<M, T>) {
    let Reduced { k, exact, slight, r, .. } = reduce(x.abs().at_most(Scaled::<M, T>::REACH), 0);
    let lead = k.at_most(LEAD);
    let (rising, falling) = (power_of_two(lead - 1.0), power_of_two(-1.0 - lead));
    let (sinh, cosh) = (Wide::ordered_sum(rising, -falling), Wide::ordered_sum(rising, falling));
    let square = r * r;
    let (even, odd) = (square * square.polynomial(&COSH), (square * r).fma(square.polynomial(&SINH), slight));
    let sinh_value = cosh.high.fma(exact, sinh.high) + sinh.high.fma(even, cosh.high.fma(odd, sinh.low));
    let cosh_value = cosh.high + sinh.high.fma(exact, cosh.high.fma(even, sinh.high.fma(odd, cosh.low)));
    let exponent = k - lead;
    (Scaled { value: sinh_value.times_sign_of(x), exponent }, Scaled { value: cosh_value, exponent })
}

#[inline(always)]
pub fn sinh<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    sinh_cosh(x).0.rounded()
}

#[inline(always)]
pub fn cosh<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    sinh_cosh(x).1.rounded()
}

/// A polynomial up to 0.7, and 1 − 2 / (e²ˣ + 1) beyond, which shrinks the exponential's error.
#[inline(always)]
pub fn tanh<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let size = x.abs().at_most(20.0);
    let shifted = size.fma(2.0 * LOG2_E.double[0], shifter::<T>(T::BIAS));
    let r = size.fma(2.0 * LOG2_E.double[0], shifter::<T>(T::BIAS) - shifted);
    let divisor = r.polynomial(&ROUGH_EXP2).fma(r, 1.0).fma(power_from_shifted(shifted), 1.0);
    let far = divisor.normal_reciprocal().fma(-2.0, 1.0);
    let square = size * size;
    let near = (square * square.polynomial(&TANH)).fma(size, size);
    size.lt(0.7).select::<T>(near, far).times_sign_of(x)
}

/// Takes the exponential of −|x|, so that results underflow gradually.
#[inline(always)]
pub fn sigmoid<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let small = exp_within_limits((-x.abs()).at_least(-limit::<T>()));
    x.lt(0.0).select::<T>(small, 1.0) / (small + 1.0)
}

#[inline(always)]
pub fn fast_tanh<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    let x = x.at_least(-3.0).at_most(3.0);
    let square = x * x;
    x * (square + 27.0) / (square * 9.0 + 27.0)
}

#[inline(always)]
pub fn fast_sigmoid<M: Lanes, T: Ieee>(x: Lane<M, T>) -> Lane<M, T> {
    fast_tanh(x * 0.5) * 0.5 + 0.5
}
