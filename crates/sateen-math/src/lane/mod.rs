//! The lane trait: the few exact operations that every formula is built from.
//!
//! A formula sees one element, as a [`Lane`] or a [`Pair`]. What a lane *is* depends on the [`Lanes`] it runs on:
//! a number ([`Exact`]), a number inside a loop that the compiler vectorises, or the name of a CUDA variable.

mod exact;
mod float;
mod operators;
mod word;

pub use exact::{Exact, Plain};
pub use float::{Terms, by_width, two_to};
pub use operators::{Lane, Mask, Operand};
pub use word::{Ieee, Int, Logic, Number, Word};

use crate::{Complex, Element};

/// A primitive of one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Flips a float's sign; negates an integer, wrapping.
    Negate,
    /// Clears a float's sign.
    Abs,
    /// `1 / a`, where both are normal floats or NaN. A GPU then needs no branch.
    Reciprocal,
    /// Inverts every bit, or a `bool`.
    Not,
    /// Counts an integer's leading zero bits, in its own type.
    LeadingZeros,
    /// Rust's `as`: integers wrap or extend, floats round to nearest even, and a float becomes an integer by
    /// truncating and saturating, with 0 for NaN.
    Convert,
    /// The same bits as another type of the same size.
    Reinterpret,
}

/// A primitive of two operands of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `a + b`; integers wrap.
    Add,
    /// `a - b`; integers wrap.
    Subtract,
    /// `a * b`; integers wrap.
    Multiply,
    /// `a / b`. Integers are unsigned and round down; the caller rules out 0.
    Divide,
    /// The upper half of the full product of two integers.
    MultiplyHigh,
    /// `a & b`.
    And,
    /// `a | b`.
    Or,
    /// `a ^ b`.
    Xor,
    /// `a << b`, with `b` taken modulo the width.
    ShiftLeft,
    /// `a >> b`, with `b` taken modulo the width; arithmetic for signed types.
    ShiftRight,
    /// `a < b`.
    Less,
    /// `a <= b`.
    LessEqual,
    /// `a == b`.
    Equal,
}

/// Which whole number a float rounds to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// The nearest, with ties to even.
    Nearest,
    /// Towards −∞.
    Down,
    /// Towards +∞.
    Up,
    /// Towards 0.
    Zero,
}

/// The length of [`Lanes::Words`].
pub const WORDS: usize = 20;

/// A way to run formulas. Formulas use it through [`Lane`], never directly.
pub trait Lanes: Copy + 'static {
    /// What stands for a value of type `T`.
    type Of<T: Word>: Copy;
    /// What stands for an array of [`WORDS`] `u64`s, which only a rare branch may use.
    type Words;

    /// A value known when the formula is written.
    fn constant<T: Word>(value: T) -> Self::Of<T>;

    /// The primitive `name`, which `compute` defines.
    fn unary<A: Word, R: Word>(name: Unary, compute: impl Fn(A) -> R, a: Self::Of<A>) -> Self::Of<R>;

    /// The primitive `name`, which `compute` defines.
    fn binary<A: Word, R: Word>(
        name: Binary,
        compute: impl Fn(A, A) -> R,
        a: Self::Of<A>,
        b: Self::Of<A>,
    ) -> Self::Of<R>;

    /// `a * b + c`, rounded once.
    fn fma<T: Ieee>(a: Self::Of<T>, b: Self::Of<T>, c: Self::Of<T>) -> Self::Of<T>;

    /// The square root, correctly rounded.
    fn sqrt<T: Ieee>(a: Self::Of<T>) -> Self::Of<T>;

    /// A whole number near `a`, with the sign of `a`.
    fn round<T: Ieee>(rounding: Rounding, a: Self::Of<T>) -> Self::Of<T>;

    /// `a` where `mask` holds, else `b`.
    fn select<T: Word>(mask: Self::Of<bool>, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T>;

    /// `table[index % N]`, for `N` a power of two.
    fn lookup<T: Word, const N: usize>(table: &'static [T; N], index: Self::Of<i32>) -> Self::Of<T>;

    /// `rare()` where `mask` holds, else `common`. `rare` may be slow, and is skipped where no lane needs it.
    fn rare<T: Word, const N: usize>(
        mask: Self::Of<bool>,
        common: [Self::Of<T>; N],
        rare: impl FnOnce() -> [Self::Of<T>; N],
    ) -> [Self::Of<T>; N];

    /// Applies `step` to `state` while `going` holds. Like `rare`, it is for inputs that are seldom met.
    fn repeat<T: Word, const N: usize>(
        state: [Self::Of<T>; N],
        going: impl Fn([Self::Of<T>; N]) -> Self::Of<bool>,
        step: impl Fn([Self::Of<T>; N]) -> [Self::Of<T>; N],
    ) -> [Self::Of<T>; N];

    /// A new array of zeros.
    fn words() -> Self::Words;

    /// `words[index]`, for an index below [`WORDS`].
    fn read(words: &Self::Words, index: Self::Of<u64>) -> Self::Of<u64>;

    /// Sets `words[index]`, for an index below [`WORDS`].
    fn write(words: &Self::Words, index: Self::Of<u64>, value: Self::Of<u64>);
}

/// A complex number on lanes.
#[derive(Clone, Copy)]
pub struct Pair<M: Lanes, T: Ieee> {
    /// The real part.
    pub re: Lane<M, T>,
    /// The imaginary part.
    pub im: Lane<M, T>,
}

/// One of the nine compute types: a [`Word`], or a complex pair of them.
pub trait Value: Element {
    /// The type of each part.
    type Part: Word;
    /// 2 for a complex number, else 1.
    const PARTS: usize;
    /// What a formula sees: a [`Lane`] or a [`Pair`].
    type On<M: Lanes>: Copy;

    /// Builds the value from its parts; a real one ignores the second.
    fn join<M: Lanes>(parts: [M::Of<Self::Part>; 2]) -> Self::On<M>;
    /// The value's parts; a real one gives itself twice.
    fn split<M: Lanes>(value: Self::On<M>) -> [M::Of<Self::Part>; 2];
}

macro_rules! values {
    ($($word:ty),*; $($part:ty),*) => {
        $(impl Value for $word {
            type Part = $word;
            const PARTS: usize = 1;
            type On<M: Lanes> = Lane<M, $word>;
            #[inline(always)]
            fn join<M: Lanes>(parts: [M::Of<$word>; 2]) -> Lane<M, $word> {
                Lane(parts[0])
            }
            #[inline(always)]
            fn split<M: Lanes>(value: Lane<M, $word>) -> [M::Of<$word>; 2] {
                [value.0, value.0]
            }
        })*
        $(impl Value for Complex<$part> {
            type Part = $part;
            const PARTS: usize = 2;
            type On<M: Lanes> = Pair<M, $part>;
            #[inline(always)]
            fn join<M: Lanes>(parts: [M::Of<$part>; 2]) -> Pair<M, $part> {
                Pair { re: Lane(parts[0]), im: Lane(parts[1]) }
            }
            #[inline(always)]
            fn split<M: Lanes>(value: Pair<M, $part>) -> [M::Of<$part>; 2] {
                [value.re.0, value.im.0]
            }
        })*
    };
}

values!(bool, i32, u32, i64, u64, f32, f64; f32, f64);
