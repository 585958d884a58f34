//! The micro-kernels.

use super::accumulator::Accumulator;
use crate::hardware::cache::Prefetcher;
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::{Conversions, loop_type};
use crate::hardware::vector::{MAX_LANES, Vector};
use crate::isa::TUNED;
use crate::loops::block::lanes;
use crate::loops::{BLOCK, LINE};

/// The real numbers from one row of a packed left factor to the next. It divides `PRODUCT_BLOCK`.
pub const PACKED_TERMS: usize = 256;
/// The terms from one prefetch to the next.
pub const GROUP: usize = 16;

/// `count` patches side by side, each with its own *panel* of the right factor, and so many `down` from each of those.
#[derive(Clone, Copy)]
pub struct Patches<'a> {
    pub count: usize,
    pub down: usize,
    pub terms: usize,
    pub left: Span<'a>,
    pub right: Span<'a>,
    pub sums: SpanMut<'a>,
    /// The bytes from row to row and from term to term in `left`.
    pub strides: [isize; 2],
    /// The bytes from panel to panel, from one dense row or column of a panel to the next, and from row to row in `sums`.
    pub pitches: [isize; 3],
    /// Whether the chains start from +0, and not from what `sums` holds.
    pub fresh: bool,
    /// Each [`GROUP`] of a patch's terms counts as a block.
    pub prefetchers: [Prefetcher<'a>; 2],
}

loop_type!(MicroKernel(Patches));

/// The micro-kernel for `ROWS` rows of `WIDE` vectors. Unless it is `STRIDED`, its left factor is packed.
#[inline(always)]
pub fn patches<A: Accumulator, const ROWS: usize, const WIDE: usize, const STRIDED: bool>(
    s: A::Target,
    work: &Patches,
) {
    let (mut prefetchers, mut first) = (work.prefetchers, 0);
    // One row has too few sums to hide the delay of each `fma`, unless several patches go together.
    if const { TUNED && ROWS == 1 && WIDE == 2 } {
        first = abreast::<A, ROWS, WIDE, STRIDED, 4>(s, work, 0, &mut prefetchers);
        first = abreast::<A, ROWS, WIDE, STRIDED, 2>(s, work, first, &mut prefetchers);
    }
    abreast::<A, ROWS, WIDE, STRIDED, 1>(s, work, first, &mut prefetchers);
}

/// The terms of one trip through a micro-kernel's loop. The largest patches do most of the work, so they take 48 `fma`.
const fn unrolled<A: Accumulator, const ROWS: usize, const WIDE: usize>() -> usize {
    match ROWS * WIDE * A::PARTS {
        _ if ROWS <= 4 || WIDE == 1 => 1,
        ..=12 => 4,
        13..=24 => 2,
        _ => 1,
    }
}

/// Takes the patches from the `first` on, `N` at a time. Gives the first that is left.
#[inline(always)]
fn abreast<A: Accumulator, const ROWS: usize, const WIDE: usize, const STRIDED: bool, const N: usize>(
    s: A::Target,
    work: &Patches<'_>,
    first: usize,
    [soon, later]: &mut [Prefetcher<'_>; 2],
) -> usize {
    let Patches { down, terms, pitches: [panel, pitch, sums_pitch], fresh, .. } = *work;
    let (size, vectors) = (size_of::<A::Element>() as isize, (WIDE, size_of::<A>() as isize));
    let [by_row, by_term] =
        if STRIDED { work.strides } else { [PACKED_TERMS as isize * size, A::PARTS as isize * size] };
    let (count, width) = ((work.count - first) / N, size_of::<[A; WIDE]>() as isize);
    let (sums, lower) = (work.sums.offset(width, first), |stride: isize| (down, stride.wrapping_mul(ROWS as isize)));
    let sums = sums.grid([lower(sums_pitch), (count, N as isize * width), (N, width), (ROWS, sums_pitch), vectors]);
    let unroll = const { unrolled::<A, ROWS, WIDE>() };
    let (trips, rest) = (terms / unroll, terms % unroll);
    macro_rules! factors {
        ($first:expr, $trips:expr, $each:expr) => {{
            let (left, right) =
                (work.left.offset(by_term, $first), work.right.offset(panel, first).offset(pitch, $first));
            let by_trip = |stride: isize| ($trips, stride.wrapping_mul(unroll as isize));
            let (in_right, in_left) = (by_trip(pitch), by_trip(by_term));
            let right = right.grid([(count, N as isize * panel), (N, panel), in_right, ($each, pitch), vectors]);
            (left.grid([lower(by_row), in_left, ($each, by_term), (ROWS, by_row), (A::PARTS, size)]), right)
        }};
    }
    let whole = factors!(0, trips, unroll);
    for below in 0..down {
        for number in 0..count {
            let (mut patches, mut trip) = ([[[A::zero(s); WIDE]; ROWS]; N], 0);
            macro_rules! each {
                (|$at:pat_param, $sum:ident| $body:expr) => {
                    for patch in 0..N {
                        for row in 0..ROWS {
                            for vector in 0..WIDE {
                                let ($at, $sum) = ([patch, row, vector], &mut patches[patch][row][vector]);
                                $body
                            }
                        }
                    }
                };
            }
            // Terms and parts are written out. As loops they may stay loops, with the sums in memory.
            macro_rules! add {
                ($factors:ident, $trip:expr, $term:expr) => {
                    add!($factors, $trip, $term, 0);
                    if const { A::PARTS == 2 } {
                        add!($factors, $trip, $term, 1);
                    }
                };
                ($factors:ident, $trip:expr, $term:expr, $part:literal) => {
                    each!(|[patch, row, vector], sum| {
                        let b = $factors.1.get([number, patch, $trip, $term, vector]);
                        *sum = sum.plus_product(s, $part, $factors.0.get([below, $trip, $term, row, $part]), b)
                    })
                };
            }
            if !fresh {
                each!(|[patch, row, vector], sum| *sum = A::of(s, sums.get([below, number, patch, row, vector])));
            }
            while trip < trips {
                soon.prefetch_far(N * BLOCK);
                later.prefetch_far(N * BLOCK);
                let end = trips.min(trip + GROUP / unroll);
                while trip < end {
                    add!(whole, trip, 0);
                    if const { unrolled::<A, ROWS, WIDE>() > 1 } {
                        add!(whole, trip, 1);
                    }
                    if const { unrolled::<A, ROWS, WIDE>() > 2 } {
                        add!(whole, trip, 2);
                        add!(whole, trip, 3);
                    }
                    trip += 1;
                }
            }
            if rest > 0 {
                let last = factors!(terms - rest, 1, rest);
                for term in 0..rest {
                    add!(last, 0, term);
                }
            }
            each!(|[patch, row, vector], sum| sums.set([below, number, patch, row, vector], sum.to_lanes()));
        }
    }
    first + count * N
}

/// The micro-kernel for one dense row of one or two vectors, whose right factor has dense columns. It transposes `N` terms at
/// a time, which fill a vector or half of one. It does not prefetch, nor go `down`.
#[inline(always)]
pub fn transposing<V: Vector, const N: usize, const WIDE: usize>(s: V::Target, work: &Patches<'_>) {
    let Patches { count, terms, left, pitches: [panel, pitch, _], fresh, .. } = *work;
    let (size, zero) = (V::SIZE as isize, V::constant(s, 0.0));
    // The columns may all compete for one set of the cache, so each gives a whole line's terms at a time.
    let (each, squares, rest) = (LINE / V::SIZE / N, terms / N, terms % N);
    let (vectors, columns) = ((WIDE, V::LANES as isize * pitch), (V::LANES, pitch));
    for number in 0..count {
        let (right, sums) = (work.right.offset(panel, number), work.sums + number * size_of::<[V; WIDE]>());
        let mut patch = if fresh { [zero; WIDE] } else { V::read_many(s, sums.read_only(), size_of::<V>()) };
        macro_rules! add {
            (@vector $vector:expr, $left:ident, $right:ident, $trip:ident, $each:expr) => {
                for square in 0..$each {
                    let rows = transposed::<V, N>(s, #[inline(always)] |i| $right.get([$trip, $vector, square, i]));
                    for (term, b) in rows.into_iter().enumerate() {
                        patch[$vector] = V::splat(s, $left.get([$trip, square, term])).fma(b, patch[$vector]);
                    }
                }
            };
            ($first:expr, $trips:expr, $each:expr) => {
                let [trips, within] = [($trips, $each * N), ($each, N)].map(|(count, n)| (count, n as isize * size));
                let (left, right) = (left + $first * N * V::SIZE, right + $first * N * V::SIZE);
                let (left, right) = (left.grid([trips, within, (N, size)]), right.grid([trips, vectors, within, columns]));
                for trip in 0..$trips {
                    // As a loop, this would be too long to unroll, and would keep the sums in memory.
                    add!(@vector 0, left, right, trip, $each);
                    if const { WIDE > 1 } {
                        add!(@vector 1 % WIDE, left, right, trip, $each);
                    }
                }
            };
        }
        add!(0, squares / each, each);
        add!(squares / each * each, squares % each, 1);
        let [left, right] = [left, right].map(|factor| factor + (terms - rest) * V::SIZE);
        let (left, right) = (left.items(rest), right.grid([(rest, size), vectors, columns]));
        for term in 0..rest {
            for (vector, sum) in patch.iter_mut().enumerate() {
                let mut b = [V::Element::from(0.0); MAX_LANES];
                (0..V::LANES).for_each(|lane| b[lane] = right.get([term, vector, lane]));
                *sum = V::splat(s, left.get([term])).fma(V::read(s, Span::of(&b)), *sum);
            }
        }
        V::write_many(patch, sums);
    }
}

/// A vector for each of `N` terms, given those terms of each lane's `column`.
#[inline(always)]
pub(super) fn transposed<V: Vector, const N: usize>(s: V::Target, column: impl Fn(usize) -> [V::Element; N]) -> [V; N] {
    let mut square = [V::constant(s, 0.0); N];
    if const { N < V::LANES } {
        let rows = s.transpose::<N>(lanes!(i => Span::of(&[column(i), column(i + N)]).read()));
        for (vector, row) in square.iter_mut().zip(&rows.expect("a vector that has halves has their shuffles")) {
            *vector = V::read(s, Span::of(row));
        }
        return square;
    }
    for (i, vector) in square.iter_mut().enumerate() {
        *vector = V::read(s, Span::of(&column(i)));
    }
    // Each round moves one bit of an element's lane to the number of its vector.
    for _ in 0..N.ilog2() {
        let before = square;
        for i in 0..N / 2 {
            let [even, odd] = before[2 * i].unzip(before[2 * i + 1]);
            (square[i], square[i + N / 2]) = (even.sorted(), odd.sorted());
        }
    }
    square
}
