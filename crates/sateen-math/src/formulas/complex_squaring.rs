//! Complex numbers to small whole powers, by squaring and multiplying at twice the precision of `f64`.
//!
//! The stages are apart so that a back end whose lanes all have one exponent can run each for many lanes at a time.

use super::real::floor;
use super::wide::Wide;
use crate::lane::{Lane, Lanes, Mask, Pair, two_to};

/// The real and the imaginary part of a power so far.
pub type Power<M> = [Wide<M, f64>; 2];

/// The greatest magnitude of an exponent, a power of two.
const MOST: f64 = 32.0;

/// Whether the power `w` is found in this way. The powers 0, 1 and 2 take at most one operation.
#[inline(always)]
pub fn takes<M: Lanes>(w: Pair<M, f64>) -> Mask<M> {
    w.im.eq(0.0) & floor(w.re).eq(w.re) & w.re.abs().le(MOST) & (w.re.lt(0.0) | w.re.gt(2.0))
}

#[inline(always)]
pub fn squared<M: Lanes>([re, im]: Power<M>) -> Power<M> {
    [re * re + -(im * im), (re * im).scaled(Lane::of(2.0))]
}

#[inline(always)]
pub fn times<M: Lanes>([re, im]: Power<M>, z: Pair<M, f64>) -> Power<M> {
    [re * z.re + -(im * z.im), re * z.im + im * z.re]
}

/// The power, or if it is `inverted` its inverse; and whether nothing can have overflowed or underflowed on the way.
#[inline(always)]
pub fn finish<M: Lanes>([re, im]: Power<M>, inverted: Mask<M>) -> (Pair<M, f64>, Mask<M>) {
    let (re, im) = (re.rounded(), im.rounded());
    let square = re.fma(re, im * im);
    let divisor = inverted.select::<f64>(square, 1.0);
    // Adding 0 takes the sign from −0.
    let power = Pair { re: re / divisor + 0.0, im: inverted.select::<f64>(-im, im) / divisor + 0.0 };
    (power, square.gt(two_to(-900)) & square.lt(two_to(900)))
}

/// All the stages, for a whole `exponent` that this module [`takes`].
#[inline(always)]
pub fn pow<M: Lanes>(z: Pair<M, f64>, exponent: Lane<M, f64>) -> (Pair<M, f64>, Mask<M>) {
    let (zero, one) = (Lane::<M, f64>::of(0.0), Lane::<M, f64>::of(1.0));
    // The state is the power, what is left of the exponent, and the value of its next binary digit.
    let [a, b, c, d, ..] = Lane::repeat(
        [one, zero, zero, zero, exponent.abs(), Lane::of(MOST)],
        |[.., digit]| digit.ge(1.0),
        |[a, b, c, d, left, digit]| {
            let (square, is_set) = (squared([Wide { high: a, low: b }, Wide { high: c, low: d }]), left.ge(digit));
            let product = times(square, z);
            let (re, im) = (Wide::select(is_set, product[0], square[0]), Wide::select(is_set, product[1], square[1]));
            [re.high, re.low, im.high, im.low, left - digit.or_zero(is_set), digit * 0.5]
        },
    );
    finish([Wide { high: a, low: b }, Wide { high: c, low: d }], exponent.lt(0.0))
}
