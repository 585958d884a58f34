//! Reduces each row of a tile to its end. A row is first brought down to one vector, and then as many rows as a vector
//! has lanes take the last rounds together.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use sateen_plan::backend::Address;

use super::fold::{Fold, pair, pass};
use super::groups::{FAN, Groups};
use crate::loops::prefetch::Prefetcher;
use crate::loops::target::{Loop, Target};
use crate::loops::vector::{MAX_LANES, Vector};

/// Merges the first `count` vectors, a power of two, into one.
#[inline(always)]
unsafe fn halve<V: Vector, F: Fold>(vectors: &mut [V], count: usize, neighbours: bool) -> V {
    for round in 1..=count.ilog2() {
        for i in 0..count >> round {
            // SAFETY: the processor has `V`.
            vectors[i] = unsafe { pair::<V, F>(vectors[2 * i], vectors[2 * i + 1], neighbours) };
        }
    }
    vectors[0]
}

/// Leaves a vector for each of the rows from `from` on, which fill more than half of `N` vectors each.
#[inline(always)]
unsafe fn short<V: Vector, F: Fold, const N: usize>(
    from: Address,
    length: usize,
    rows: &mut [MaybeUninit<V>],
    prefetcher: &mut Prefetcher,
) {
    // SAFETY: the processor has `V`, and the rows and the queue are readable.
    unsafe {
        let neutral = V::splat(F::NEUTRAL.into());
        for (row, result) in rows.iter_mut().enumerate() {
            let (from, mut vectors) = (from + row * length * size_of::<V::Element>(), [neutral; N]);
            for (number, vector) in vectors.iter_mut().enumerate() {
                let (from, count) = (from + number * size_of::<V>(), length.saturating_sub(number * V::LANES));
                *vector = if number < N / 2 { V::read(from, 0) } else { V::first(from, count.min(V::LANES), neutral) };
            }
            result.write(halve::<V, F>(&mut vectors, N, F::ORDERED));
            if N > 2 {
                prefetcher.prefetch(length);
            }
        }
        // One very short row would be due less than an entry of the queue, which would round to none.
        if N <= 2 {
            prefetcher.prefetch(rows.len() * length);
        }
    }
}

/// The vector that is left of a row of any length, by passes in `work`.
#[inline(always)]
unsafe fn long<V: Vector, F: Fold>([from, work]: [Address; 2], mut length: usize, prefetcher: &mut Prefetcher) -> V {
    // SAFETY: the processor has `V`, the row and the queue are readable, and `work` has room for the row.
    unsafe {
        let mut last = pass::<V, F>([from, work], length, F::ORDERED, prefetcher);
        while length > FAN * V::LANES {
            length = length.div_ceil(FAN * V::LANES) * V::LANES;
            last = pass::<V, F>([work; 2], length, F::ORDERED, &mut Prefetcher::default());
        }
        last
    }
}

pub(super) struct Along<V, F>(PhantomData<(V, F)>);

impl<V: Vector, F: Fold> Loop for Along<V, F> {
    type Arguments = Groups;

    #[inline(always)]
    unsafe fn run<S: Target>(&Groups { from, to: [to, _], count, length, mut prefetcher, .. }: &Groups) {
        let (size, mut vectors) = (size_of::<V::Element>(), [MaybeUninit::<V>::uninit(); MAX_LANES]);
        for first in (0..count).step_by(V::LANES) {
            let (from, to) = (from + first * length * size, to + first * size);
            let rows = &mut vectors[..V::LANES.min(count - first)];
            // SAFETY: `Groups` promises the elements, and the passes work after the results so far. Each row's vector
            // is written before it is read.
            unsafe {
                match length.div_ceil(V::LANES) {
                    1 => short::<V, F, 1>(from, length, rows, &mut prefetcher),
                    2 => short::<V, F, 2>(from, length, rows, &mut prefetcher),
                    3 | 4 => short::<V, F, 4>(from, length, rows, &mut prefetcher),
                    5..=8 => short::<V, F, 8>(from, length, rows, &mut prefetcher),
                    _ => {
                        for (row, result) in rows.iter_mut().enumerate() {
                            let places = [from + row * length * size, to.next_multiple_of(size_of::<V>())];
                            result.write(long::<V, F>(places, length, &mut prefetcher));
                        }
                    }
                }
                if rows.len() == V::LANES {
                    let mut all = [rows[0].assume_init(); MAX_LANES];
                    for (vector, row) in all.iter_mut().zip(&*rows) {
                        *vector = row.assume_init();
                    }
                    halve::<V, F>(&mut all, V::LANES, true).write(to, 0);
                    continue;
                }
                for (row, vector) in rows.iter().enumerate() {
                    let mut last = vector.assume_init();
                    for _ in 0..V::LANES.ilog2() {
                        last = pair::<V, F>(last, last, true);
                    }
                    (to as *mut V::Element).add(row).write((&raw const last).cast::<V::Element>().read());
                }
            }
        }
    }
}
