//! Turns the bits of elements into unsigned *keys* that rise in the order of a sort, and back.
//!
//! One formula with a few constants serves every dtype of a size, so each loop is compiled four times and not thirteen.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use sateen_math::{DType, Kind};
use sateen_plan::order::infinity;

use crate::hardware::span::Plain;

/// An unsigned integer: the bits of an element, or a key.
pub trait Word:
    Plain
    + Ord
    + Default
    + Send
    + Sync
    + Into<u64>
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    /// The narrowest key that holds it.
    type Key: Word;
    /// The low bits of `wide`.
    fn cut(wide: u64) -> Self;
    fn minus(self, other: Self) -> Self;
}

macro_rules! words {
    ($($word:ty: $key:ty),*) => {$(
        impl Word for $word {
            type Key = $key;
            #[inline(always)]
            fn cut(wide: u64) -> Self {
                wide as $word
            }
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
        }
    )*};
}
words!(u8: u32, u16: u32, u32: u32, u64: u64);

/// Evaluates `$body` with `$W` naming the word of a real dtype's size.
macro_rules! with_word {
    ($dtype:expr, $W:ident => $body:expr) => {
        with_word!(@arms $dtype, $W, $body, 1 u8, 2 u16, 4 u32, _ u64)
    };
    (@arms $dtype:expr, $W:ident, $body:expr, $($size:tt $word:ty),*) => {
        match $dtype.size() {
            $($size => { type $W = $word; $body })*
        }
    };
}
pub(super) use with_word;

/// The order of one dtype, rising or falling.
#[derive(Clone, Copy)]
pub struct Ranks<W> {
    /// A float's sign bit, and otherwise 0.
    sign: W,
    /// The key of +0.
    zero: W,
    /// The key of −0.
    negative_zero: W,
    /// The greatest magnitude that has a key to itself, and the key of all above it: NaNs, or bytes that are true.
    limit: W,
    above: W,
    /// All ones for a falling order.
    flip: W,
}

impl<W: Word> Ranks<W> {
    /// Keys that are equal just where the elements are: `sateen_plan::order::rank`.
    pub fn new(dtype: DType, descending: bool) -> Ranks<W> {
        let top = 1 << (8 * dtype.size() - 1);
        let [sign, zero, limit, above] = match dtype.kind() {
            Kind::Bool => [0, 0, 0, 1],
            Kind::Unsigned => [0, 0, u64::MAX, 0],
            Kind::Signed => [0, top, u64::MAX, 0],
            _ => [top, top, infinity(dtype), top + infinity(dtype) + 1],
        }
        .map(W::cut);
        Ranks { sign, zero, negative_zero: zero, limit, above, flip: W::cut(if descending { u64::MAX } else { 0 }) }
    }

    /// The same, but with −0 below +0, so that every element but a NaN can be had from its key.
    pub fn with_signed_zeros(self) -> Ranks<W> {
        Ranks { negative_zero: self.zero.minus(W::cut(1)), ..self }
    }

    #[inline(always)]
    pub fn key(self, bits: W) -> W {
        let magnitude = bits & !self.sign;
        let number = if bits == magnitude { bits ^ self.zero } else { self.negative_zero.minus(magnitude) };
        (if magnitude > self.limit { self.above } else { number }) ^ self.flip
    }

    /// The element that has this key.
    #[inline(always)]
    pub fn bits(self, key: W) -> W {
        let key = key ^ self.flip;
        if key >= self.sign { key ^ self.zero } else { self.negative_zero.minus(key) | self.sign }
    }

    /// Whether this is a float that others equal, though their bits differ: a NaN or −0.
    #[inline(always)]
    pub fn is_ambiguous(self, bits: W) -> bool {
        (self.sign != W::default()) & ((bits == self.sign) | (bits & !self.sign > self.limit))
    }

    /// The keys of zero and of NaN.
    pub fn ambiguous(self) -> [W; 2] {
        [self.zero ^ self.flip, self.above ^ self.flip]
    }
}
