//! Folds each row of a tile to its end. A row is first brought down to one vector, and then as many rows as a vector
//! has lanes take the last rounds together. Rows are filled up with the neutral value, so an odd one out needs no step
//! of its own.

use super::fold::{FAN, Fold, GroupLoop, Groups, Sum, read_filled};
use crate::hardware::cache::Prefetcher;
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::compile;
use crate::hardware::vector::{MAX_LANES, Vector};

/// Merges the first `count` vectors, a power of two, into one: lane by lane, or else the `neighbours` among the lanes.
/// Where a register has two halves, each is first reduced apart, which needs no sorting.
#[inline(always)]
pub(super) fn tree<V: Vector, F: Fold, const N: usize>(mut vectors: [V; N], count: usize, neighbours: bool) -> V {
    for round in 0..count.ilog2() {
        for i in 0..count >> (round + 1) {
            let (a, b, merged) = (vectors[2 * i], vectors[2 * i + 1], 2 << round);
            vectors[i] = match (a.halves(b).filter(|_| count >= V::LANES && merged <= V::LANES), a.unzip(b)) {
                _ if !neighbours => F::fold(a, b),
                (Some([x, y]), _) if merged == V::LANES => F::fold(x, y),
                (Some(_), [even, odd]) => F::fold(even, odd),
                (None, [even, odd]) => F::fold(even, odd).sorted(),
            };
        }
    }
    vectors[0]
}

/// The sum of each [`FAN`] neighbouring lanes of as many vectors, or fewer.
#[inline(always)]
pub fn sum_of_neighbours<V: Vector>(s: V::Target, some: &[V]) -> V {
    let mut vectors = [V::constant(s, Sum::NEUTRAL); FAN];
    for (number, &vector) in some.iter().enumerate() {
        vectors[number] = vector;
    }
    tree::<V, Sum, FAN>(vectors, FAN, true)
}

/// Leaves a vector for each of the rows from `from` on, which fill more than half of `N` vectors each.
#[inline(always)]
fn short<V: Vector, F: Fold, const N: usize>(
    s: V::Target,
    (from, length): (Span<'_>, usize),
    rows: &mut [V],
    prefetcher: &mut Prefetcher<'_>,
) {
    for (row, result) in rows.iter_mut().enumerate() {
        let (from, mut vectors) = (from + row * length * V::SIZE, [V::constant(s, F::NEUTRAL); N]);
        for (number, vector) in vectors.iter_mut().enumerate() {
            let (from, count) = (from + number * size_of::<V>(), length.saturating_sub(number * V::LANES));
            *vector = if number < N / 2 { V::read(s, from) } else { vector.with_first(count, from) };
        }
        *result = tree::<V, F, N>(vectors, N, F::ORDERED);
        if N > 2 {
            prefetcher.prefetch(length);
        }
    }
    // One very short row would be due less than an entry of the queue, which would round to none.
    if N <= 2 {
        prefetcher.prefetch(rows.len() * length);
    }
}

/// Three rounds over `length` elements, which leave a vector at `to` for each [`FAN`] at `from`. Gives the last one.
#[inline(always)]
fn pass<V: Vector, F: Fold>(s: V::Target, (from, length): (Span<'_>, usize), to: SpanMut, ahead: &mut Prefetcher) -> V {
    let (span, neutral) = (FAN * V::LANES, V::constant(s, F::NEUTRAL));
    let (whole, rest, mut last) = (length / span, length % span, neutral);
    for group in 0..whole {
        last = tree::<V, F, FAN>(V::read_many(s, from + group * span * V::SIZE, size_of::<V>()), FAN, F::ORDERED);
        last.write(to + group * size_of::<V>());
        ahead.prefetch(span);
    }
    if rest > 0 {
        last = tree::<V, F, FAN>(read_filled(from + whole * span * V::SIZE, rest, neutral), FAN, F::ORDERED);
        last.write(to + whole * size_of::<V>());
        ahead.prefetch(rest);
    }
    last
}

#[inline(always)]
fn along<V: Vector, F: Fold>(s: V::Target, groups: &Groups<'_>) {
    let Groups { from, to: [to, _], count, length, mut prefetcher, .. } = *groups;
    let mut vectors = [V::constant(s, 0.0); MAX_LANES];
    for first in (0..count).step_by(V::LANES) {
        let (from, to) = (from + first * length * V::SIZE, to + first * V::SIZE);
        let rows = &mut vectors[..V::LANES.min(count - first)];
        match length.div_ceil(V::LANES) {
            1 => short::<V, F, 1>(s, (from, length), rows, &mut prefetcher),
            2 => short::<V, F, 2>(s, (from, length), rows, &mut prefetcher),
            3 | 4 => short::<V, F, 4>(s, (from, length), rows, &mut prefetcher),
            5..=8 => short::<V, F, 8>(s, (from, length), rows, &mut prefetcher),
            _ => {
                // The passes work after the results so far.
                for (row, result) in rows.iter_mut().enumerate() {
                    let mut left = length;
                    *result = pass::<V, F>(s, (from + row * length * V::SIZE, length), to, &mut prefetcher);
                    while left > FAN * V::LANES {
                        left = left.div_ceil(FAN * V::LANES) * V::LANES;
                        *result = pass::<V, F>(s, (to.read_only(), left), to, &mut Prefetcher::default());
                    }
                }
            }
        }
        if rows.len() == V::LANES {
            tree::<V, F, MAX_LANES>(vectors, V::LANES, true).write(to);
            continue;
        }
        for (row, &vector) in rows.iter().enumerate() {
            let mut last = vector;
            for _ in 0..V::LANES.ilog2() {
                let [even, odd] = last.unzip(last);
                last = F::fold(even, odd).sorted();
            }
            (to + row * V::SIZE).write(last.first_lane());
        }
    }
}

/// [`along`], compiled.
pub fn compiled<V: Vector, F: Fold>(s: V::Target) -> GroupLoop {
    compile!(on s, along::<V, F>)
}

/// Sums rows whose elements have so many `PARTS`. `begin` gives the first three rounds of each part, for up to [`FAN`]
/// vectors of elements: it gets where they lie, where their origins do, and how many they are. Three more rounds follow
/// while the next elements are on their way, and [`along`] does the rest.
#[inline(always)]
pub(super) fn in_two_stages<V: Vector, const PARTS: usize>(
    s: V::Target,
    groups: &Groups<'_>,
    begin: impl Fn([Span<'_>; 2], usize) -> [V; PARTS],
) {
    let (Groups { from, origins, to: [to, _], count, length, mut prefetcher, .. }, span) = (*groups, FAN * V::LANES);
    // A short row would take those rounds mostly on filling.
    let fan = if length > FAN * span { FAN } else { 1 };
    // What is left of the rows lies after the results, and after the room in which its own sum works.
    let left = length.div_ceil(fan * span);
    let rows = to + (PARTS * count + left * V::LANES) * V::SIZE;
    let (vectors, neutral) = (rows.items::<V::Lanes>(PARTS * count * left), V::constant(s, Sum::NEUTRAL));
    let mut begun = [[neutral; FAN]; PARTS];
    for row in 0..count {
        for number in 0..left {
            for place in 0..fan {
                let first = (number * fan + place) * span;
                let (at, lanes) = (PARTS * (row * length + first) * V::SIZE, span.min(length.saturating_sub(first)));
                // A constant count of lanes leaves a whole group with no branches.
                let parts = match lanes {
                    0 => [neutral; PARTS],
                    _ if lanes == span => begin([from + at, origins.span + at], span),
                    _ => begin([from + at, origins.span + at], lanes),
                };
                for (part, begun) in begun.iter_mut().enumerate() {
                    begun[place] = parts[part];
                }
                prefetcher.prefetch(lanes);
            }
            for (part, begun) in begun.iter().enumerate() {
                let vector = if fan == 1 { begun[0] } else { tree::<V, Sum, FAN>(*begun, FAN, true) };
                vectors.set([(PARTS * row + part) * left + number], vector.lanes());
            }
        }
    }
    let (from, count, length, prefetcher) = (rows.read_only(), PARTS * count, left * V::LANES, Prefetcher::default());
    compiled::<V, Sum>(s).run(&Groups { from, count, length, prefetcher, ..*groups });
}
