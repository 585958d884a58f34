//! One round of the tree for each built-in reducer, with the bits of `Reducer::program`.
//!
//! A state here is a value and an auxiliary part, `aux`: M2 beside a mean, or the place of an extreme among the state's
//! elements. That part is zero for a single element. All lanes of a state stand for the same number of elements, so
//! that number is an argument of the loop and not a third part.

use std::marker::PhantomData;

use sateen_math::formulas::real;
use sateen_math::lane::Ieee;
use sateen_math::{DType, Element, Kind, Op};
use sateen_plan::reducer::Reducer;

use super::fold::{GroupLoop, Groups};
use super::moments;
use crate::hardware::cache::Prefetcher;
use crate::hardware::span::{Plain, Span, SpanMut};
use crate::hardware::target::{Portable, Target, compile, loop_type};
use crate::hardware::vector::Operators;
use crate::isa::{Isa, TUNED};
use crate::loops::BLOCK;
use crate::loops::block::{Blocks, lanes};
use crate::loops::numbers::{Arithmetic, apply, fma, with_arithmetic};

/// What a merging loop works on: values and auxiliary parts, for `lanes` lanes of input rounded up to whole blocks. An
/// output overlaps an input only if both start at one address.
#[derive(Clone, Copy)]
pub struct Round<'a> {
    pub lanes: usize,
    pub repeats: usize,
    pub output: [SpanMut<'a>; 2],
    pub earlier: [Blocks<'a>; 2],
    /// Not used by the loop over neighbours.
    pub later: [Blocks<'a>; 2],
    /// The number of elements in each earlier and each later state.
    pub counts: [usize; 2],
    pub prefetcher: Prefetcher<'a>,
}

loop_type!(RoundLoop(Round));

impl Round<'_> {
    /// Moves on by two rows, and by one in the output, where the parts of a state have these `sizes`.
    #[inline]
    fn next_rows(&mut self, sizes: [usize; 2]) {
        let (Round { lanes, output, earlier, later, .. }, rows) = (*self, 2 * self.lanes as isize);
        self.earlier = [earlier[0].skip(rows), earlier[1].skip(rows)];
        self.later = [later[0].skip(rows), later[1].skip(rows)];
        self.output = [output[0] + lanes * sizes[0], output[1] + lanes * sizes[1]];
    }

    /// Takes the output as the next input.
    #[inline]
    fn next_round(&mut self, sizes: [usize; 2]) {
        self.earlier = [Blocks::dense(self.output[0], sizes[0]), Blocks::dense(self.output[1], sizes[1])];
        (self.lanes, self.counts, self.prefetcher) = (self.lanes / 2, [2 * self.counts[0]; 2], Prefetcher::default());
    }
}

/// The loops of one reducer.
#[derive(Clone, Copy)]
pub struct Merges {
    /// Merges two rows lane by lane. Each repeat moves on by two rows, and by one in the output.
    pub rows: RoundLoop,
    /// Merges lanes `2i` and `2i + 1` into lane `i`. Each repeat does so again, to the output.
    pub neighbours: RoundLoop,
    /// For integers, extremes and complex sums: merges each group, of two blocks or more, into one element.
    pub whole: Option<GroupLoop>,
    /// For the places of extremes: finds them once `whole` has found the values.
    pub search: Option<GroupLoop>,
    /// The size of the auxiliary part, or 0.
    pub aux: usize,
}

trait Merge: 'static {
    type Value: Element + Plain;
    type Aux: Plain + Default;

    /// What is worked out once from the counts.
    #[inline(always)]
    fn weights(_counts: [usize; 2]) -> [Self::Aux; 2] {
        Default::default()
    }

    fn merge<S: Target>(a: Parts<Self>, b: Parts<Self>, weights: [Self::Aux; 2]) -> Parts<Self>;
}

type Parts<M> = (<M as Merge>::Value, <M as Merge>::Aux);

/// Gives `LANES` states for each block: a whole block from two inputs, or half a block from the neighbours in one.
#[inline(always)]
fn rounds<S: Target, M: Merge, const LANES: usize>(_: S, round: &Round<'_>) {
    if const { matches!(S::ISA, Isa::Scalar) } {
        return portable(*round, LANES == BLOCK, [size_of::<M::Value>(), size_of::<M::Aux>()], one_by_one::<M>);
    }
    let (mut round, mut weights) = (*round, M::weights(round.counts));
    for _ in 0..round.repeats {
        let Round { lanes, output, earlier, later, .. } = round;
        let (blocks, second) = (lanes.div_ceil(BLOCK), if LANES == BLOCK { later } else { earlier });
        let (a, b) =
            ((earlier[0].lanes(blocks), earlier[1].lanes(blocks)), (second[0].lanes(blocks), second[1].lanes(blocks)));
        let to = (output[0].items(blocks), output[1].items(blocks));
        for block in 0..blocks {
            let (mut values, mut auxes, mut lane) = ([Default::default(); LANES], [Default::default(); LANES], 0);
            while lane < LANES {
                let [i, j] =
                    if LANES == BLOCK { [[block, lane]; 2] } else { [[block, 2 * lane], [block, 2 * lane + 1]] };
                (values[lane], auxes[lane]) =
                    M::merge::<S>((a.0.get(i), a.1.get(i)), (b.0.get(j), b.1.get(j)), weights);
                lane += 1;
            }
            to.0.set([block], values);
            to.1.set([block], auxes);
            round.prefetcher.prefetch(BLOCK);
        }
        let sizes = [size_of::<M::Value>(), size_of::<M::Aux>()];
        if const { LANES == BLOCK } {
            round.next_rows(sizes);
        } else {
            round.next_round(sizes);
            weights = M::weights(round.counts);
        }
    }
}

/// [`rounds`] without vectors, over `rows` or else over neighbours. One copy of it serves all reducers.
#[inline(never)]
fn portable(mut round: Round<'_>, rows: bool, sizes: [usize; 2], merge: fn(&Round<'_>)) {
    for _ in 0..round.repeats {
        let lanes = round.lanes.next_multiple_of(BLOCK);
        if rows {
            merge(&Round { lanes, ..round });
            round.next_rows(sizes);
        } else {
            let from = |lane| round.earlier.map(|part| Blocks { stride: 2 * part.stride, ..part.skip(lane) });
            merge(&Round { lanes: lanes / 2, earlier: from(0), later: from(1), ..round });
            round.next_round(sizes);
        }
    }
}

/// Merges exactly `lanes` pairs of states, whose parts may have any stride.
fn one_by_one<M: Merge>(&Round { lanes, output, earlier, later, counts, .. }: &Round<'_>) {
    let (weights, to) = (M::weights(counts), (output[0].items(lanes), output[1].items(lanes)));
    let axes = |part: Blocks<'_>| [(lanes, part.stride as isize)];
    let a = (earlier[0].span.grid(axes(earlier[0])), earlier[1].span.grid(axes(earlier[1])));
    let b = (later[0].span.grid(axes(later[0])), later[1].span.grid(axes(later[1])));
    for lane in 0..lanes {
        // This saves the time that the optimiser would spend on vectorising the loop.
        let at = [std::hint::black_box(lane)];
        let (value, aux) = M::merge::<Portable>((a.0.get(at), a.1.get(at)), (b.0.get(at), b.1.get(at)), weights);
        to.0.set(at, value);
        to.1.set(at, aux);
    }
}

/// Sums or multiplies each group of integers, in whatever order the compiler finds quickest.
#[inline(always)]
fn unordered<S: Target, M: Merge<Aux = ()>>(_: S, groups: &Groups<'_>) {
    let (Groups { from, to: [to, _], count, length, mut prefetcher, .. }, size) = (*groups, size_of::<M::Value>());
    for group in 0..count {
        let from = from + group * length * size;
        let mut result = (from + (length - 1) * size).read();
        for first in (0..length - 1).step_by(1024 / size) {
            let lanes = (length - 1 - first).min(1024 / size);
            let piece = (from + first * size).items(lanes);
            for lane in 0..lanes {
                result = M::merge::<S>((result, ()), (piece.get([lane]), ()), [(); 2]).0;
            }
            prefetcher.prefetch(lanes);
        }
        (to + group * size).write(result);
    }
}

/// Merges some `blocks` into `lanes`.
#[inline(always)]
fn take<S: Target, M: Merge<Aux = ()>>(lanes: &mut [M::Value; BLOCK], from: Span<'_>, blocks: usize) {
    let from = from.items::<[M::Value; BLOCK]>(blocks);
    for block in 0..blocks {
        let next = from.get([block]);
        *lanes = lanes!([BLOCK] i => M::merge::<S>((lanes[i], ()), (next[i], ()), [(); 2]).0);
    }
}

/// As [`unordered`], for an extreme. An element may count twice, so the last block overlaps the rest.
#[inline(always)]
fn overlapping<S: Target, M: Merge<Aux = ()>>(_: S, groups: &Groups<'_>) {
    let (Groups { from, to: [to, _], count, length, mut prefetcher, .. }, size) = (*groups, size_of::<M::Value>());
    let merge = |a, b| M::merge::<S>((a, ()), (b, ()), [(); 2]).0;
    for group in 0..count {
        let from = from + group * length * size;
        let mut lanes: [M::Value; BLOCK] = (from + (length - BLOCK) * size).read();
        for piece in 0..length / (8 * BLOCK) {
            take::<S, M>(&mut lanes, from + 8 * piece * BLOCK * size, 8);
            prefetcher.prefetch(8 * BLOCK);
        }
        take::<S, M>(&mut lanes, from + length / (8 * BLOCK) * 8 * BLOCK * size, length / BLOCK % 8);
        prefetcher.prefetch(length % (8 * BLOCK));
        (to + group * size).write(lanes.iter().copied().fold(lanes[0], merge));
    }
}

/// Replaces each group's extreme by its first element that is equal or NaN, and gives that one's place.
#[inline(always)]
#[allow(clippy::eq_op)] // The test for NaN, in any type.
fn search<S: Target, T: Extremes>(_: S, groups: &Groups<'_>) {
    let (Groups { from, to, count, length, mut prefetcher, .. }, size) = (*groups, size_of::<T>());
    for group in 0..count {
        prefetcher.prefetch(length);
        let (from, extreme) = (from + group * length * size, (to[0] + group * size).read::<T>());
        let (blocks, elements) = (Blocks::dense(from, size).lanes(length / BLOCK), from.items(length));
        let (is_wanted, mut block) = (|x: T| (x == extreme) | (x != x), 0);
        while block < length / BLOCK && !(0..BLOCK).fold(false, |any, i| any | is_wanted(blocks.get([block, i]))) {
            block += 1;
        }
        let place = (block * BLOCK..length).find(|&place| is_wanted(elements.get([place]))).unwrap_or(0);
        (to[0] + group * size).write(elements.get([place]));
        (to[1] + group * size_of::<i64>()).write(place as i64);
    }
}

macro_rules! folds {
    ($($name:ident<$T:ident: $bound:path>: $method:ident;)*) => {$(
        struct $name<$T>(PhantomData<$T>);

        impl<$T: $bound> Merge for $name<$T> {
            type Value = $T;
            type Aux = ();

            #[inline(always)]
            fn merge<S: Target>(a: ($T, ()), b: ($T, ()), _: [(); 2]) -> ($T, ()) {
                ($T::$method(a.0, b.0), ())
            }
        }
    )*};
}

folds! {
    MergeSum<T: Arithmetic>: add;
    MergeProduct<T: Arithmetic>: multiply;
    MergeLeast<T: Extremes>: minimum;
    MergeGreatest<T: Extremes>: maximum;
}

trait Extremes: PartialOrd + Element + Plain {
    fn minimum(a: Self, b: Self) -> Self;
    fn maximum(a: Self, b: Self) -> Self;
}

macro_rules! extremes {
    ($($($type:ty)*: |$a:ident, $b:ident| $minimum:expr, $maximum:expr;)*) => {$($(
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
    )*)*};
}

// A `bool` in a tile is a byte of 0 or 1. The extremes of narrow integers are found as they lie in memory.
extremes! {
    u8 i8 u16 i16 u32 i32 u64 i64: |a, b| a.min(b), a.max(b);
    f32 f64: |a, b| apply!(Self, real::minimum, a, b), apply!(Self, real::maximum, a, b);
}

/// The first least or greatest value, or the first NaN, and its place.
struct MergePlaces<T, const GREATEST: bool>(PhantomData<T>);

impl<T: Extremes, const GREATEST: bool> Merge for MergePlaces<T, GREATEST> {
    type Value = T;
    type Aux = i64;

    #[inline(always)]
    fn weights([earlier, later]: [usize; 2]) -> [i64; 2] {
        [earlier as i64, later as i64]
    }

    #[inline(always)]
    #[allow(clippy::eq_op)] // The test for NaN, in any type.
    fn merge<S: Target>(a: (T, i64), b: (T, i64), [skipped, _]: [i64; 2]) -> (T, i64) {
        let keep = if GREATEST { a.0 >= b.0 } else { a.0 <= b.0 } | (a.0 != a.0);
        (if keep { a.0 } else { b.0 }, if keep { a.1 } else { b.1.wrapping_add(skipped) })
    }
}

struct MergeMoments<T>(PhantomData<T>);

impl<T: Ieee + Operators + Plain> Merge for MergeMoments<T> {
    type Value = T;
    type Aux = T;

    #[inline(always)]
    fn weights([a, b]: [usize; 2]) -> [T; 2] {
        moments::weights(T::of_i64(a as i64), T::of_i64(b as i64))
    }

    #[inline(always)]
    fn merge<S: Target>(a: (T, T), b: (T, T), weights: [T; 2]) -> (T, T) {
        moments::merge(a.into(), b.into(), weights, fma::<S, T>).into()
    }
}

/// The loops for `reducer` on values of `dtype`, unless it has to be interpreted.
pub fn merges(reducer: &Reducer, dtype: DType, isa: Isa) -> Option<Merges> {
    fn of<M: Merge>(isa: Isa) -> Option<Merges> {
        const HALF: usize = BLOCK / 2;
        let (rows, neighbours): (RoundLoop, RoundLoop) = if const { matches!(M::Value::DTYPE.kind(), Kind::Real) } {
            (compile!(isa, rounds::<_, M, BLOCK>), compile!(isa, rounds::<_, M, HALF>))
        } else {
            (compile!(narrow isa, rounds::<_, M, BLOCK>), compile!(narrow isa, rounds::<_, M, HALF>))
        };
        Some(Merges { rows, neighbours, whole: None, search: None, aux: size_of::<M::Aux>() })
    }
    fn fold<M: Merge<Aux = ()>, const EXTREME: bool>(isa: Isa) -> Option<Merges> {
        if const { M::Value::DTYPE.is_float() } {
            return of::<M>(isa);
        }
        let whole: Option<GroupLoop> = if const { EXTREME } {
            compile!(tuned isa, overlapping::<_, M>)
        } else {
            compile!(tuned isa, unordered::<_, M>)
        };
        Some(Merges { whole, ..of::<M>(isa)? })
    }
    fn extreme<T: Extremes>(reducer: &Reducer, isa: Isa) -> Option<Merges> {
        match reducer {
            Reducer::Fold(Op::Minimum) => fold::<MergeLeast<T>, true>(isa),
            Reducer::Fold(Op::Maximum) => fold::<MergeGreatest<T>, true>(isa),
            _ => None,
        }
    }
    fn places<T: Extremes, const GREATEST: bool>(isa: Isa) -> Option<Merges> {
        let values = Reducer::Fold(if GREATEST { Op::Maximum } else { Op::Minimum });
        let along = super::folds(&values, T::DTYPE, isa).map(|folds| folds.along);
        let search = searcher::<T>(isa);
        let whole = search.and(along.or(extreme::<T>(&values, isa)?.whole));
        Some(Merges { whole, search, ..of::<MergePlaces<T, GREATEST>>(isa)? })
    }
    fn searcher<T: Extremes>(isa: Isa) -> Option<GroupLoop> {
        if TUNED { Some(compile!(isa, search::<_, T>)) } else { None }
    }
    fn ordered<T: Extremes>(reducer: &Reducer, isa: Isa) -> Option<Merges> {
        match reducer {
            Reducer::ArgMin => places::<T, false>(isa),
            Reducer::ArgMax => places::<T, true>(isa),
            _ => extreme::<T>(reducer, isa),
        }
    }
    match (reducer, dtype) {
        (Reducer::Fold(Op::Add), DType::Bool) => extreme::<u8>(&Reducer::Fold(Op::Maximum), isa),
        (Reducer::Fold(Op::Multiply), DType::Bool) => extreme::<u8>(&Reducer::Fold(Op::Minimum), isa),
        (Reducer::Fold(Op::Add), DType::Complex64 | DType::Complex128) => Some(Merges {
            whole: super::complex::sums(dtype, false, isa),
            ..with_arithmetic!(dtype, T => fold::<MergeSum<T>, false>(isa))?
        }),
        (Reducer::Fold(Op::Add), _) => with_arithmetic!(dtype, T => fold::<MergeSum<T>, false>(isa)),
        (Reducer::Fold(Op::Multiply), _) => with_arithmetic!(dtype, T => fold::<MergeProduct<T>, false>(isa)),
        (Reducer::Moments, DType::F32) => of::<MergeMoments<f32>>(isa),
        (Reducer::Moments, DType::F64) => of::<MergeMoments<f64>>(isa),
        (_, DType::Bool | DType::U8) => ordered::<u8>(reducer, isa),
        (_, DType::I8) => ordered::<i8>(reducer, isa),
        (_, DType::U16) => ordered::<u16>(reducer, isa),
        (_, DType::I16) => ordered::<i16>(reducer, isa),
        (_, DType::I32) => ordered::<i32>(reducer, isa),
        (_, DType::U32) => ordered::<u32>(reducer, isa),
        (_, DType::I64) => ordered::<i64>(reducer, isa),
        (_, DType::U64) => ordered::<u64>(reducer, isa),
        (_, DType::F32) => ordered::<f32>(reducer, isa),
        (_, DType::F64) => ordered::<f64>(reducer, isa),
        _ => None,
    }
}
