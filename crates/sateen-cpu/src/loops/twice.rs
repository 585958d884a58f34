//! Runs a formula on two elements at once, operation by operation.
//!
//! A long formula is one chain in which each operation waits for the last, and a processor looks too few instructions
//! ahead to overlap it with the next element's. Side by side, each chain fills the other's waits.

use std::marker::PhantomData;

use sateen_math::lane::{Binary, Ieee, Lanes, Rounding, Unary, Value, Word};

use super::numbers::{Numbers, flag, lift, lower};

/// Two lanes of [`Numbers`].
#[derive(Clone, Copy)]
pub struct Twice<M>(PhantomData<M>);

type Two<T> = [(T, bool); 2];

/// Applies a method of [`Numbers`] to each of the two lanes.
macro_rules! both {
    ($method:ident($($shared:expr),*; $($operand:ident),*)) => {
        [Numbers::<SOFT>::$method($($shared,)* $($operand[0]),*), Numbers::<SOFT>::$method($($shared,)* $($operand[1]),*)]
    };
}

impl<const SOFT: bool> Lanes for Twice<Numbers<SOFT>> {
    type Of<T: Word> = Two<T>;
    type Words = ();

    #[inline(always)]
    fn constant<T: Word>(value: T) -> Two<T> {
        both!(constant(value;))
    }
    #[inline(always)]
    fn unary<A: Word, R: Word>(name: Unary, compute: impl Fn(A) -> R, a: Two<A>) -> Two<R> {
        both!(unary(name, &compute; a))
    }
    #[inline(always)]
    fn binary<A: Word, R: Word>(name: Binary, compute: impl Fn(A, A) -> R, a: Two<A>, b: Two<A>) -> Two<R> {
        both!(binary(name, &compute; a, b))
    }
    #[inline(always)]
    fn fma<T: Ieee>(a: Two<T>, b: Two<T>, c: Two<T>) -> Two<T> {
        both!(fma(; a, b, c))
    }
    #[inline(always)]
    fn sqrt<T: Ieee>(a: Two<T>) -> Two<T> {
        both!(sqrt(; a))
    }
    #[inline(always)]
    fn round<T: Ieee>(rounding: Rounding, a: Two<T>) -> Two<T> {
        both!(round(rounding; a))
    }
    #[inline(always)]
    fn select<T: Word>(mask: Two<bool>, a: Two<T>, b: Two<T>) -> Two<T> {
        both!(select(; mask, a, b))
    }
    #[inline(always)]
    fn lookup<T: Word, const N: usize>(table: &'static [T; N], index: Two<i32>) -> Two<T> {
        both!(lookup(table; index))
    }
    #[inline(always)]
    fn rare<T: Word, const N: usize>(
        mask: Two<bool>,
        mut common: [Two<T>; N],
        _: impl FnOnce() -> [Two<T>; N],
    ) -> [Two<T>; N] {
        let mut i = 0;
        while i < N {
            common[i] = [flag([common[i][0]], mask[0])[0], flag([common[i][1]], mask[1])[0]];
            i += 1;
        }
        common
    }
    #[inline(always)]
    fn repeat<T: Word, const N: usize>(
        state: [Two<T>; N],
        going: impl Fn([Two<T>; N]) -> Two<bool>,
        _: impl Fn([Two<T>; N]) -> [Two<T>; N],
    ) -> [Two<T>; N] {
        Self::rare(going(state), state, || state)
    }
    fn words() {}
    fn read(_: &(), _: Two<u64>) -> Two<u64> {
        [(0, true); 2]
    }
    fn write(_: &(), _: Two<u64>, _: Two<u64>) {}
}

/// Two elements as a formula sees them.
#[inline(always)]
pub fn join<const SOFT: bool, V: Value>(a: V, b: V) -> V::On<Twice<Numbers<SOFT>>> {
    let (a, b) = (V::split(lift::<Numbers<SOFT>, V>(a)), V::split(lift::<Numbers<SOFT>, V>(b)));
    V::join([[a[0], b[0]], [a[1], b[1]]])
}

/// A formula's two results as elements, and whether each is flagged.
#[inline(always)]
pub fn split<const SOFT: bool, V: Value>(value: V::On<Twice<Numbers<SOFT>>>) -> [(V, bool); 2] {
    let [re, im] = V::split(value);
    [lower::<SOFT, V>(V::join([re[0], im[0]])), lower::<SOFT, V>(V::join([re[1], im[1]]))]
}
