//! One round of the tree for each built-in reducer, with the bits of `Reducer::program`.
//!
//! A state here is a value and an auxiliary part, `aux`: M2 beside a mean, or the place of an extreme among the state's
//! elements. That part is zero for a single element. All lanes of a state stand for the same number of elements, so
//! that number is an argument of the loop and not a third part.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use sateen_math::formulas::{integer, real};
use sateen_math::lane::Ieee;
use sateen_math::{DType, Element, Op};
use sateen_plan::backend::Address;
use sateen_plan::reducer::Reducer;

use super::groups::Groups;
use super::moments;
use crate::isa::Isa;
use crate::loops::numbers::{self, Arithmetic, apply, fma, with_arithmetic};
use crate::loops::prefetch::Prefetcher;
use crate::loops::target::{Compiled, Loop, Portable, Target};
use crate::loops::vector::Real;
use crate::loops::{BLOCK, BlockPtr};

/// The auxiliary parts of single elements: a uniform block of zeros, of any type.
pub fn zeros() -> BlockPtr {
    static ZEROS: [u64; BLOCK] = [0; BLOCK];
    BlockPtr { address: ZEROS.as_ptr() as Address, step: 0 }
}

/// What a merging loop works on: values and auxiliary parts, valid for `lanes` lanes of input rounded up to whole
/// blocks. An output overlaps an input only if both start at one address.
#[derive(Clone, Copy)]
pub struct Round {
    pub lanes: usize,
    pub repeats: usize,
    pub output: [Address; 2],
    pub earlier: [BlockPtr; 2],
    /// Not used by the loop over neighbours.
    pub later: [BlockPtr; 2],
    /// The number of elements in each earlier and each later state.
    pub counts: [usize; 2],
    pub prefetcher: Prefetcher,
}

/// The loops of one reducer.
#[derive(Clone, Copy)]
pub struct Merges {
    /// Merges two rows lane by lane. Each repeat moves on by two rows, and by one in the output.
    pub rows: Compiled<Round>,
    /// Merges lanes `2i` and `2i + 1` into lane `i`. Each repeat does so again, to the output.
    pub neighbours: Compiled<Round>,
    /// For integers, whose order does not matter: merges each group, of a block or more, into one element.
    pub unordered: Option<Compiled<Groups>>,
    /// The size of the auxiliary part, or 0.
    pub aux: usize,
}

trait Merge {
    type Value: Element;
    type Aux: Copy;
    /// What is worked out once from the counts.
    type Weights: Copy;

    fn weights(counts: [usize; 2]) -> Self::Weights;
    fn merge<S: Target>(a: Parts<Self>, b: Parts<Self>, weights: Self::Weights) -> Parts<Self>;
}

type Parts<M> = (<M as Merge>::Value, <M as Merge>::Aux);

/// The loop that gives `LANES` states for each block: a whole block from two inputs, or half a block from one.
struct Merging<M, const LANES: usize>(PhantomData<M>);

impl<M: Merge, const LANES: usize> Loop for Merging<M, LANES> {
    type Arguments = Round;

    #[inline(always)]
    unsafe fn run<S: Target>(round: &Round) {
        let Round { mut lanes, repeats, mut output, mut earlier, mut later, mut counts, mut prefetcher } = *round;
        let (mut weights, sizes) = (M::weights(counts), [size_of::<M::Value>(), size_of::<M::Aux>()]);
        for _ in 0..repeats {
            let (mut a, mut b) = (earlier, later);
            for block in 0..lanes.div_ceil(BLOCK) {
                let (mut values, mut auxes) = ([MaybeUninit::uninit(); LANES], [MaybeUninit::uninit(); LANES]);
                // SAFETY: `Round` promises these blocks, and the queue.
                unsafe {
                    let mut lane = 0;
                    while lane < LANES {
                        let (i, b, j) = if LANES == BLOCK { (lane, b, lane) } else { (2 * lane, a, 2 * lane + 1) };
                        let merged = M::merge::<S>((a[0].read(i), a[1].read(i)), (b[0].read(j), b[1].read(j)), weights);
                        (values[lane], auxes[lane]) = (MaybeUninit::new(merged.0), MaybeUninit::new(merged.1));
                        lane = numbers::lane::<S>(lane + 1);
                    }
                    (output[0] as *mut [MaybeUninit<M::Value>; LANES]).add(block).write_unaligned(values);
                    (output[1] as *mut [MaybeUninit<M::Aux>; LANES]).add(block).write_unaligned(auxes);
                    prefetcher.prefetch(BLOCK);
                }
                for part in 0..2 {
                    a[part].advance();
                    b[part].advance();
                }
            }
            for part in 0..2 {
                if LANES == BLOCK {
                    earlier[part].address += 2 * lanes * (earlier[part].step / BLOCK);
                    later[part].address += 2 * lanes * (later[part].step / BLOCK);
                    output[part] += lanes * sizes[part];
                } else {
                    earlier[part] = BlockPtr::dense(output[part], sizes[part]);
                }
            }
            if LANES < BLOCK {
                (lanes, counts, prefetcher) = (lanes / 2, [2 * counts[0]; 2], Prefetcher::default());
                weights = M::weights(counts);
            }
        }
    }
}

/// Sums or multiplies integers in whatever order the compiler finds quickest.
struct Unordered<M>(PhantomData<M>);

impl<M: Merge<Aux = (), Weights = ()>> Loop for Unordered<M> {
    type Arguments = Groups;

    #[inline(always)]
    unsafe fn run<S: Target>(&Groups { from, to: [to, _], count, length, mut prefetcher, .. }: &Groups) {
        let piece = 1024 / size_of::<M::Value>();
        for group in 0..count {
            // SAFETY: `Groups` promises the elements, and room for the results.
            unsafe {
                let from = (from as *const M::Value).add(group * length);
                let mut result = from.add(length - 1).read_unaligned();
                for first in (0..length - 1).step_by(piece) {
                    let end = (length - 1).min(first + piece);
                    for lane in first..end {
                        result = M::merge::<S>((result, ()), (from.add(lane).read_unaligned(), ()), ()).0;
                    }
                    prefetcher.prefetch(end - first);
                }
                (to as *mut M::Value).add(group).write(result);
            }
        }
    }
}

/// As [`Unordered`], for an extreme of a block or more. An element may count twice, so the last block overlaps the
/// rest.
struct Overlapping<M>(PhantomData<M>);

impl<M: Merge<Aux = (), Weights = ()>> Loop for Overlapping<M> {
    type Arguments = Groups;

    #[inline(always)]
    unsafe fn run<S: Target>(&Groups { from, to: [to, _], count, length, mut prefetcher, .. }: &Groups) {
        const PIECE: usize = 4 * BLOCK;
        let merge = |a, b| M::merge::<S>((a, ()), (b, ()), ()).0;
        for group in 0..count {
            // SAFETY: `Groups` promises the elements, and room for the results.
            unsafe {
                let from = (from as *const M::Value).add(group * length);
                let mut lanes = from.add(length - BLOCK).cast::<[M::Value; BLOCK]>().read_unaligned();
                let mut take = |first: usize| {
                    for (lane, extreme) in lanes.iter_mut().enumerate() {
                        *extreme = merge(*extreme, from.add(first + lane).read_unaligned());
                    }
                };
                for piece in 0..length / PIECE {
                    (0..PIECE / BLOCK).for_each(|block| take(piece * PIECE + block * BLOCK));
                    prefetcher.prefetch(PIECE);
                }
                (length / PIECE * PIECE / BLOCK..length / BLOCK).for_each(|block| take(block * BLOCK));
                prefetcher.prefetch(length % PIECE);
                (to as *mut M::Value).add(group).write(lanes.iter().copied().fold(lanes[0], merge));
            }
        }
    }
}

macro_rules! folds {
    ($($name:ident<$T:ident: $bound:path>($a:ident, $b:ident) = $body:expr;)*) => {$(
        struct $name<$T>(PhantomData<$T>);

        impl<$T: $bound> Merge for $name<$T> {
            type Value = $T;
            type Aux = ();
            type Weights = ();

            fn weights(_: [usize; 2]) {}

            #[inline(always)]
            fn merge<S: Target>(($a, ()): ($T, ()), ($b, ()): ($T, ()), (): ()) -> ($T, ()) {
                ($body, ())
            }
        }
    )*};
}

folds! {
    MergeSum<T: Arithmetic>(a, b) = T::add(a, b);
    MergeProduct<T: Arithmetic>(a, b) = T::multiply(a, b);
    MergeLeast<T: Extremes>(a, b) = T::minimum(a, b);
    MergeGreatest<T: Extremes>(a, b) = T::maximum(a, b);
}

trait Extremes: PartialOrd + Element {
    fn minimum(a: Self, b: Self) -> Self;
    fn maximum(a: Self, b: Self) -> Self;
}

macro_rules! extremes {
    ($($type:ty: |$a:ident, $b:ident| $minimum:expr, $maximum:expr;)*) => {$(
        impl Extremes for $type {
            #[inline(always)]
            fn minimum($a: Self, $b: Self) -> Self {
                $minimum
            }
            #[inline(always)]
            fn maximum($a: Self, $b: Self) -> Self {
                $maximum
            }
        }
    )*};
    ($($type:ty: $formulas:ident),*) => {
        extremes!($($type: |a, b| apply!(Self, $formulas::minimum, a, b), apply!(Self, $formulas::maximum, a, b);)*);
    };
}

extremes!(i32: integer, u32: integer, i64: integer, u64: integer, f32: real, f64: real);
// A `bool` in a tile is a byte of 0 or 1. The extremes of narrow integers are found as they lie in memory.
extremes! {
    u8: |a, b| a.min(b), a.max(b);
    i8: |a, b| a.min(b), a.max(b);
    u16: |a, b| a.min(b), a.max(b);
    i16: |a, b| a.min(b), a.max(b);
}

/// The first least or greatest value, or the first NaN, and its place.
struct MergePlaces<T, const GREATEST: bool>(PhantomData<T>);

impl<T: Extremes, const GREATEST: bool> Merge for MergePlaces<T, GREATEST> {
    type Value = T;
    type Aux = i64;
    type Weights = i64;

    fn weights([earlier, _]: [usize; 2]) -> i64 {
        earlier as i64
    }

    #[inline(always)]
    #[allow(clippy::eq_op)] // The test for NaN, in any type.
    fn merge<S: Target>(a: (T, i64), b: (T, i64), skipped: i64) -> (T, i64) {
        let keep = if GREATEST { a.0 >= b.0 } else { a.0 <= b.0 } | (a.0 != a.0);
        (if keep { a.0 } else { b.0 }, if keep { a.1 } else { b.1.wrapping_add(skipped) })
    }
}

/// One float, computed with the instructions of `S`.
#[derive(Clone, Copy)]
struct Float<S, T>(T, PhantomData<S>);

impl<S: Target, T: Ieee> Float<S, T> {
    #[inline(always)]
    fn new(value: T) -> Self {
        Float(value, PhantomData)
    }
}

impl<S: Target, T: Ieee> Real for Float<S, T> {
    #[inline(always)]
    unsafe fn add(a: Self, b: Self) -> Self {
        Self::new(a.0.add(b.0))
    }
    #[inline(always)]
    unsafe fn subtract(a: Self, b: Self) -> Self {
        Self::new(a.0.subtract(b.0))
    }
    #[inline(always)]
    unsafe fn multiply(a: Self, b: Self) -> Self {
        Self::new(a.0.multiply(b.0))
    }
    #[inline(always)]
    unsafe fn divide(a: Self, b: Self) -> Self {
        Self::new(a.0.divide(b.0))
    }
    #[inline(always)]
    unsafe fn fma(a: Self, b: Self, c: Self) -> Self {
        Self::new(fma::<S, T>(a.0, b.0, c.0))
    }
}

struct MergeMoments<T>(PhantomData<T>);

impl<T: Ieee> Merge for MergeMoments<T> {
    type Value = T;
    type Aux = T;
    type Weights = [T; 2];

    #[inline(always)]
    fn weights([a, b]: [usize; 2]) -> [T; 2] {
        let count = |count: usize| Float::<Portable, T>::new(T::of_i64(count as i64));
        // SAFETY: a `Float` needs nothing of the processor.
        let [share, weight] = unsafe { moments::weights(count(a), count(b)) };
        [share.0, weight.0]
    }

    #[inline(always)]
    fn merge<S: Target>(a: (T, T), b: (T, T), [share, weight]: [T; 2]) -> (T, T) {
        let new = Float::<S, T>::new;
        // SAFETY: as above.
        let [mean, m2] =
            unsafe { moments::merge([new(a.0), new(a.1)], [new(b.0), new(b.1)], [new(share), new(weight)]) };
        (mean.0, m2.0)
    }
}

/// The loops for `reducer` on values of `dtype`, unless it has to be interpreted.
pub fn merges(reducer: &Reducer, dtype: DType, isa: Isa) -> Option<Merges> {
    fn of<M: Merge>(isa: Isa) -> Option<Merges> {
        let (rows, neighbours) = if const { M::Value::DTYPE.is_float() && !M::Value::DTYPE.is_complex() } {
            (isa.compile::<Merging<M, BLOCK>>(), isa.compile::<Merging<M, { BLOCK / 2 }>>())
        } else {
            (isa.compile_narrow::<Merging<M, BLOCK>>(), isa.compile_narrow::<Merging<M, { BLOCK / 2 }>>())
        };
        Some(Merges { rows, neighbours, unordered: None, aux: size_of::<M::Aux>() })
    }
    fn with<M: Merge, Whole: Loop<Arguments = Groups>>(isa: Isa) -> Option<Merges> {
        let unordered = if const { M::Value::DTYPE.is_float() } { None } else { Some(isa.compile_narrow::<Whole>()) };
        Some(Merges { unordered, ..of::<M>(isa)? })
    }
    fn fold<M: Merge<Aux = (), Weights = ()>>(isa: Isa) -> Option<Merges> {
        with::<M, Unordered<M>>(isa)
    }
    fn extreme<T: Extremes>(reducer: &Reducer, isa: Isa) -> Option<Merges> {
        match reducer {
            Reducer::Fold(Op::Minimum) => with::<MergeLeast<T>, Overlapping<MergeLeast<T>>>(isa),
            Reducer::Fold(Op::Maximum) => with::<MergeGreatest<T>, Overlapping<MergeGreatest<T>>>(isa),
            _ => None,
        }
    }
    fn ordered<T: Extremes>(reducer: &Reducer, isa: Isa) -> Option<Merges> {
        match reducer {
            Reducer::ArgMin => of::<MergePlaces<T, false>>(isa),
            Reducer::ArgMax => of::<MergePlaces<T, true>>(isa),
            _ => extreme::<T>(reducer, isa),
        }
    }
    match (reducer, dtype) {
        (Reducer::Fold(Op::Add), DType::Bool) => extreme::<u8>(&Reducer::Fold(Op::Maximum), isa),
        (Reducer::Fold(Op::Multiply), DType::Bool) => extreme::<u8>(&Reducer::Fold(Op::Minimum), isa),
        (Reducer::Fold(Op::Add), _) => with_arithmetic!(dtype, T => fold::<MergeSum<T>>(isa)),
        (Reducer::Fold(Op::Multiply), _) => with_arithmetic!(dtype, T => fold::<MergeProduct<T>>(isa)),
        (Reducer::Moments, DType::F32) => of::<MergeMoments<f32>>(isa),
        (Reducer::Moments, DType::F64) => of::<MergeMoments<f64>>(isa),
        (_, DType::Bool) => ordered::<u8>(reducer, isa),
        (_, DType::U8) => extreme::<u8>(reducer, isa),
        (_, DType::I8) => extreme::<i8>(reducer, isa),
        (_, DType::U16) => extreme::<u16>(reducer, isa),
        (_, DType::I16) => extreme::<i16>(reducer, isa),
        (_, DType::I32) => ordered::<i32>(reducer, isa),
        (_, DType::U32) => ordered::<u32>(reducer, isa),
        (_, DType::I64) => ordered::<i64>(reducer, isa),
        (_, DType::U64) => ordered::<u64>(reducer, isa),
        (_, DType::F32) => ordered::<f32>(reducer, isa),
        (_, DType::F64) => ordered::<f64>(reducer, isa),
        _ => None,
    }
}
