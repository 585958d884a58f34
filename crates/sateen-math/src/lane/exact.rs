//! Lanes that are plain numbers.

use core::cell::Cell;
use core::marker::PhantomData;

use super::{Binary, Ieee, Lanes, Rounding, Unary, WORDS, Word};
use crate::hardware::{Portable, Unit};

/// Runs a formula on one element, on any target.
pub type Exact = Plain<Portable>;

/// Runs a formula on one element, with the fused multiply-add of `U`.
#[derive(Clone, Copy)]
pub struct Plain<U>(PhantomData<U>);

impl<U: Unit> Lanes for Plain<U> {
    type Of<T: Word> = T;
    type Words = [Cell<u64>; WORDS];

    #[inline(always)]
    fn constant<T: Word>(value: T) -> T {
        value
    }
    #[inline(always)]
    fn unary<A: Word, R: Word>(_: Unary, compute: impl Fn(A) -> R, a: A) -> R {
        compute(a)
    }
    #[inline(always)]
    fn binary<A: Word, R: Word>(_: Binary, compute: impl Fn(A, A) -> R, a: A, b: A) -> R {
        compute(a, b)
    }
    #[inline(always)]
    fn fma<T: Ieee>(a: T, b: T, c: T) -> T {
        U::fma(a, b, c)
    }
    #[inline(always)]
    fn sqrt<T: Ieee>(a: T) -> T {
        a.sqrt()
    }
    #[inline(always)]
    fn round<T: Ieee>(rounding: Rounding, a: T) -> T {
        a.round(rounding)
    }
    #[inline(always)]
    fn select<T: Word>(mask: bool, a: T, b: T) -> T {
        if mask { a } else { b }
    }
    #[inline(always)]
    fn lookup<T: Word, const N: usize>(table: &'static [T; N], index: i32) -> T {
        table[index as usize % N]
    }
    #[inline(always)]
    fn rare<T: Word, const N: usize>(mask: bool, common: [T; N], rare: impl FnOnce() -> [T; N]) -> [T; N] {
        if mask { rare() } else { common }
    }
    #[inline(always)]
    fn repeat<T: Word, const N: usize>(
        mut state: [T; N],
        going: impl Fn([T; N]) -> bool,
        step: impl Fn([T; N]) -> [T; N],
    ) -> [T; N] {
        while going(state) {
            state = step(state);
        }
        state
    }
    #[inline(always)]
    fn words() -> Self::Words {
        [const { Cell::new(0) }; WORDS]
    }
    #[inline(always)]
    fn read(words: &Self::Words, index: u64) -> u64 {
        words[index as usize].get()
    }
    #[inline(always)]
    fn write(words: &Self::Words, index: u64, value: u64) {
        words[index as usize].set(value);
    }
}
