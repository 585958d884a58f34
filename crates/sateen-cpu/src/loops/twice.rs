//! Runs a formula on two or four elements at once, operation by operation.
//!
//! A long formula is one chain in which each operation waits for the last, and a processor looks too few instructions
//! ahead to overlap it with the next element's. Side by side, each chain fills the other's waits.

use std::marker::PhantomData;

use sateen_math::lane::{Binary, Ieee, Lanes, Rounding, Unary, Value, Word};

use super::numbers::Numbers;

/// Two lanes of `M`, which may be two lanes itself.
#[derive(Clone, Copy)]
pub struct Twice<M>(PhantomData<M>);

/// Applies a method of `M` to each of the two lanes.
macro_rules! both {
    ($method:ident($($shared:expr),*; $($operand:ident),*)) => {
        [M::$method($($shared,)* $($operand[0]),*), M::$method($($shared,)* $($operand[1]),*)]
    };
}

impl<M: Abreast> Lanes for Twice<M> {
    type Of<T: Word> = [M::Of<T>; 2];
    type Words = ();

    #[inline(always)]
    fn constant<T: Word>(value: T) -> Self::Of<T> {
        both!(constant(value;))
    }
    #[inline(always)]
    fn unary<A: Word, R: Word>(name: Unary, compute: impl Fn(A) -> R, a: Self::Of<A>) -> Self::Of<R> {
        both!(unary(name, &compute; a))
    }
    #[inline(always)]
    fn binary<A: Word, R: Word>(
        name: Binary,
        compute: impl Fn(A, A) -> R,
        a: Self::Of<A>,
        b: Self::Of<A>,
    ) -> Self::Of<R> {
        both!(binary(name, &compute; a, b))
    }
    #[inline(always)]
    fn fma<T: Ieee>(a: Self::Of<T>, b: Self::Of<T>, c: Self::Of<T>) -> Self::Of<T> {
        both!(fma(; a, b, c))
    }
    #[inline(always)]
    fn sqrt<T: Ieee>(a: Self::Of<T>) -> Self::Of<T> {
        both!(sqrt(; a))
    }
    #[inline(always)]
    fn round<T: Ieee>(rounding: Rounding, a: Self::Of<T>) -> Self::Of<T> {
        both!(round(rounding; a))
    }
    #[inline(always)]
    fn select<T: Word>(mask: Self::Of<bool>, a: Self::Of<T>, b: Self::Of<T>) -> Self::Of<T> {
        both!(select(; mask, a, b))
    }
    #[inline(always)]
    fn lookup<T: Word, const N: usize>(table: &'static [T; N], index: Self::Of<i32>) -> Self::Of<T> {
        both!(lookup(table; index))
    }
    #[inline(always)]
    fn rare<T: Word, const N: usize>(
        mask: Self::Of<bool>,
        mut common: [Self::Of<T>; N],
        _: impl FnOnce() -> [Self::Of<T>; N],
    ) -> [Self::Of<T>; N] {
        let mut i = 0;
        while i < N {
            let [a, b] = common[i];
            common[i] = [M::rare(mask[0], [a], || [a])[0], M::rare(mask[1], [b], || [b])[0]];
            i += 1;
        }
        common
    }
    #[inline(always)]
    fn repeat<T: Word, const N: usize>(
        state: [Self::Of<T>; N],
        going: impl Fn([Self::Of<T>; N]) -> Self::Of<bool>,
        _: impl Fn([Self::Of<T>; N]) -> [Self::Of<T>; N],
    ) -> [Self::Of<T>; N] {
        Self::rare(going(state), state, || state)
    }
    fn words() {}
    fn read(_: &(), index: Self::Of<u64>) -> Self::Of<u64> {
        both!(read(&(); index))
    }
    fn write(_: &(), _: Self::Of<u64>, _: Self::Of<u64>) {}
}

/// Some elements side by side, each flagged as [`Numbers`] are.
pub trait Abreast: Lanes<Words = ()> {
    const COUNT: usize;

    /// The words with the numbers from `first` on.
    fn gather<T: Word>(first: usize, word: &impl Fn(usize) -> T) -> Self::Of<T>;

    fn get<T: Word>(words: Self::Of<T>, number: usize) -> (T, bool);

    /// The elements from 0 on, as a formula sees them.
    #[inline(always)]
    fn join<V: Value>(element: impl Fn(usize) -> V) -> V::On<Self> {
        let re = Self::gather(0, &|number| V::Part::from_raw(element(number).to_parts()[0]));
        V::join([re, Self::gather(0, &|number| V::Part::from_raw(element(number).to_parts()[1]))])
    }

    /// One of a formula's results as an element, and whether it is flagged.
    #[inline(always)]
    fn element<V: Value>(value: V::On<Self>, number: usize) -> (V, bool) {
        let [re, im] = V::split(value);
        let (re, im) = (Self::get(re, number), Self::get(im, number));
        (V::from_parts([re.0.raw(), im.0.raw()]), re.1 | im.1)
    }
}

impl Abreast for Numbers<false> {
    const COUNT: usize = 1;

    #[inline(always)]
    fn gather<T: Word>(first: usize, word: &impl Fn(usize) -> T) -> (T, bool) {
        (word(first), false)
    }
    #[inline(always)]
    fn get<T: Word>(word: (T, bool), _: usize) -> (T, bool) {
        word
    }
}

impl<M: Abreast> Abreast for Twice<M> {
    const COUNT: usize = 2 * M::COUNT;

    #[inline(always)]
    fn gather<T: Word>(first: usize, word: &impl Fn(usize) -> T) -> Self::Of<T> {
        [M::gather(first, word), M::gather(first + M::COUNT, word)]
    }
    #[inline(always)]
    fn get<T: Word>(words: Self::Of<T>, number: usize) -> (T, bool) {
        M::get(words[number / M::COUNT], number % M::COUNT)
    }
}
