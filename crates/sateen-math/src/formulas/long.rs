//! Fixed-point numbers of over a thousand bits, for the rare branches that need them.
//!
//! Word 0 is the whole part, and each later word holds 64 more bits of the fraction. Every operation is a loop over the
//! words in use, so its code is short and its time follows the precision. Positions and exponents are `u64`s in two's
//! complement.

use super::integer::{shift_left, shift_right};
use crate::lane::{Lane, Lanes, Mask};

pub type Unsigned<M> = Lane<M, u64>;

/// A number, as the function from a position to its word there.
pub trait Digits<M: Lanes>: Fn(Unsigned<M>) -> Unsigned<M> {}

impl<M: Lanes, F: Fn(Unsigned<M>) -> Unsigned<M>> Digits<M> for F {}

/// `value` × 2^`exponent`.
#[inline(always)]
pub fn placed<M: Lanes>(value: Unsigned<M>, exponent: Unsigned<M>) -> impl Digits<M> {
    move |at: Unsigned<M>| shift_left(value, exponent + (at << 6)) | shift_right(value, -(exponent + (at << 6)))
}

/// Applies `step` to `state` at each position from `last` down to 0.
#[inline(always)]
fn descend<M: Lanes>(
    last: Unsigned<M>,
    [a, b, c]: [Unsigned<M>; 3],
    step: impl Fn(Unsigned<M>, [Unsigned<M>; 3]) -> [Unsigned<M>; 3],
) -> [Unsigned<M>; 3] {
    let [_, a, b, c] = Lane::repeat(
        [last, a, b, c],
        |[at, ..]| at.ne(-1),
        |[at, a, b, c]| {
            let [a, b, c] = step(at, [a, b, c]);
            [at - 1, a, b, c]
        },
    );
    [a, b, c]
}

/// The sum's low word, and its carry.
#[inline(always)]
fn carrying<M: Lanes>(a: Unsigned<M>, b: Unsigned<M>) -> (Unsigned<M>, Unsigned<M>) {
    let sum = a + b;
    (sum, sum.lt(b).select(1, 0))
}

/// A variable, in two's complement.
pub struct Long<M: Lanes> {
    words: M::Words,
    last: Unsigned<M>,
}

impl<M: Lanes> Long<M> {
    /// 0, in the words up to `last`, which is below [`WORDS`](crate::lane::WORDS).
    #[inline(always)]
    pub fn zero(last: Unsigned<M>) -> Self {
        Long { words: M::words(), last }
    }

    /// The word at a position up to `last`.
    #[inline(always)]
    pub fn word(&self, at: Unsigned<M>) -> Unsigned<M> {
        Lane(M::read(&self.words, at.0))
    }

    #[inline(always)]
    pub fn is_negative(&self) -> Mask<M> {
        self.word(Lane::of(0)).reinterpret::<i64>().lt(0)
    }

    /// The number times 2^`exponent`, without its sign.
    #[inline(always)]
    pub fn shifted(&self, exponent: Unsigned<M>) -> impl Digits<M> {
        let (words, bits) = ((exponent.reinterpret::<i64>() >> 6).reinterpret::<u64>(), exponent & 63);
        let word = |at: Unsigned<M>| at.le(self.last).select::<u64>(self.word(at.le(self.last).select(at, 0)), 0);
        move |at: Unsigned<M>| word(at + words) << bits | word(at + words + 1) >> 1 >> (bits ^ 63)
    }

    /// Whether the number, which is not negative, is at least 2^`exponent`, for `exponent` ≤ 0.
    #[inline(always)]
    pub fn reaches(&self, exponent: Unsigned<M>) -> Mask<M> {
        let shifted = self.shifted(-exponent);
        descend(self.last, [Lane::of(0); 3], |at, [any, b, c]| [any | shifted(-at), b, c])[0].ne(0)
    }

    /// Takes the value of `digits`, which may read this number at its own position and before.
    #[inline(always)]
    pub fn set(&self, digits: impl Digits<M>) {
        descend(self.last, [Lane::of(0); 3], |at, unused| {
            M::write(&self.words, at.0, digits(at).0);
            unused
        });
    }

    /// Adds `digits`, or subtracts them if `negative` holds.
    #[inline(always)]
    pub fn add(&self, negative: Mask<M>, digits: impl Digits<M>) {
        self.set_sum(|at| self.word(at), negative, digits);
    }

    /// Takes the magnitude, and says whether the number was negative.
    #[inline(always)]
    pub fn take_sign(&self) -> Mask<M> {
        let negative = self.is_negative();
        self.set_sum(|_| Lane::of(0), negative, |at| self.word(at));
        negative
    }

    #[inline(always)]
    fn set_sum(&self, first: impl Digits<M>, negative: Mask<M>, second: impl Digits<M>) {
        let flip = negative.select::<u64>(-1, 0);
        descend(self.last, [flip & 1; 3], |at, [carry, b, c]| {
            let (partial, one) = carrying(first(at), second(at) ^ flip);
            let (sum, other) = carrying(partial, carry);
            M::write(&self.words, at.0, sum.0);
            [one | other, b, c]
        });
    }

    /// Takes the product of two numbers that are not negative, of which either may be this one. It sums column by
    /// column and leaves out those past the last word, so it falls short by up to 20 units of the word before that.
    #[inline(always)]
    pub fn set_product(&self, a: &Self, b: &Self) {
        descend(self.last, [Lane::of(0); 3], |column, carried| {
            let [low, middle, high] = descend(column, carried, |at, [low, middle, high]| {
                let (x, y) = (a.word(at), b.word(column - at));
                let (low, carry) = carrying(low, x * y);
                let (middle, carry) = carrying(middle, x.multiply_high(y) + carry);
                [low, middle, high + carry]
            });
            M::write(&self.words, column.0, low.0);
            [middle, high, Lane::of(0)]
        });
    }
}
