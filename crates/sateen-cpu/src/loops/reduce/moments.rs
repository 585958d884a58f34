//! The mean and M2 (the sum of squared deviations) of real floats, with the bits of `Reducer::Moments`.

use super::fold::{FAN, Groups, Lanewise, State, read_filled};
use crate::hardware::cache::Prefetcher;
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::vector::{MAX_LANES, Operators, Vector};
use crate::loops::block::lanes;

/// A count of a tile's elements, which is exact in any float.
#[inline(always)]
pub fn counted<V: Vector>(s: V::Target, count: usize) -> V {
    V::constant(s, count as i32 as f32)
}

/// What [`merge`] needs of the numbers of elements in two states: the later one's share of them, and the weight of the
/// squared difference of the means.
#[inline(always)]
pub fn weights<R: Operators>(earlier: R, later: R) -> [R; 2] {
    let share = later / (earlier + later);
    [share, earlier * share]
}

/// [`weights`] for two states of `count` elements each.
#[inline(always)]
pub fn even_weights<V: Vector>(s: V::Target, count: usize) -> [V; 2] {
    [V::constant(s, 0.5), counted::<V>(s, count) * V::constant(s, 0.5)]
}

/// Chan, Golub and LeVeque's merge of two states. Every loop for variances uses this one.
#[inline(always)]
pub fn merge<R: Operators>(a: [R; 2], b: [R; 2], [share, weight]: [R; 2], fma: impl Fn(R, R, R) -> R) -> [R; 2] {
    let delta = b[0] - a[0];
    [fma(delta, share, a[0]), fma(delta * delta, weight, a[1] + b[1])]
}

pub struct Moments;

impl Lanewise for Moments {
    const PARTS: usize = 2;

    #[inline(always)]
    fn leaf<V: Vector>(s: V::Target, elements: V, origins: V) -> State<V> {
        [elements - origins, V::constant(s, 0.0)]
    }

    #[inline(always)]
    fn merge<V: Vector>(a: State<V>, b: State<V>, weights: [V; 2]) -> State<V> {
        merge(a, b, weights, V::fma)
    }
}

/// Merges the neighbours among the lanes of two vectors, whose states stand for `each` elements until the `elements`
/// run out. Only if it is `RAGGED` may that be within these lanes.
#[inline(always)]
fn pair<V: Vector, const RAGGED: bool>(s: V::Target, [a, b]: [State<V>; 2], each: usize, elements: usize) -> State<V> {
    let (means, squares) = (a[0].unzip(b[0]), a[1].unzip(b[1]));
    let (earlier, later) = ([means[0], squares[0]], [means[1], squares[1]]);
    if !RAGGED || elements >= 2 * V::LANES * each {
        let merged = Moments::merge(earlier, later, even_weights(s, each));
        return [merged[0].sorted(), merged[1].sorted()];
    }
    let places = lanes!([MAX_LANES] lane => lane as f32).map(V::Element::from);
    let (each, places) = (counted::<V>(s, each), V::read(s, Span::of(&places)));
    let odd = places.unzip(places + counted(s, V::LANES))[1];
    let counts = (counted::<V>(s, elements) - odd * each).minimum(each);
    let merged = Moments::merge(earlier, later, weights(each, counts));
    [counts.where_positive(merged[0], earlier[0]).sorted(), counts.where_positive(merged[1], earlier[1]).sorted()]
}

/// Three rounds of [`pair`].
#[inline(always)]
fn tree<V: Vector, const RAGGED: bool>(
    s: V::Target,
    states: [State<V>; FAN],
    each: usize,
    elements: usize,
) -> State<V> {
    macro_rules! pair {
        ($round:literal, $i:literal: $a:expr, $b:expr) => {
            pair::<V, RAGGED>(
                s,
                [$a, $b],
                each << $round,
                elements.saturating_sub(2 * $i * V::LANES * (each << $round)),
            )
        };
    }
    let [a, b, c, d, e, f, g, h] = states;
    pair!(2, 0: pair!(1, 0: pair!(0, 0: a, b), pair!(0, 1: c, d)), pair!(1, 1: pair!(0, 2: e, f), pair!(0, 3: g, h)))
}

/// Three rounds over a row of states of `each` elements, or of single elements about an `origin`. They leave a vector
/// at `to` for each [`FAN`] at `from`. Gives the last one.
#[inline(always)]
fn pass<V: Vector>(
    s: V::Target,
    (from, to): ([Span<'_>; 2], [SpanMut<'_>; 2]),
    origin: Option<V>,
    [each, elements]: [usize; 2],
    prefetcher: &mut Prefetcher<'_>,
) -> State<V> {
    let (span, shift, zero) = (FAN * V::LANES, each.trailing_zeros(), V::constant(s, 0.0));
    let (whole, count) = ((elements >> shift) / span, (elements + each - 1) >> shift);
    let (mut states, mut last) = ([[zero; 2]; FAN], [zero; 2]);
    macro_rules! group {
        ($group:expr, $lanes:expr, $ragged:literal, |$from:ident| $read:expr) => {{
            let $from = from[0] + $group * span * V::SIZE;
            let (first, $from): ([V; FAN], _) = ($read, from[1] + $group * span * V::SIZE);
            let second = if origin.is_some() { first } else { $read };
            for (i, state) in states.iter_mut().enumerate() {
                *state =
                    if let Some(origin) = origin { Moments::leaf(s, first[i], origin) } else { [first[i], second[i]] };
            }
            last = tree::<V, $ragged>(s, states, each, elements - $group * span * each);
            Moments::write(last, to, $group * size_of::<V>());
            prefetcher.prefetch($lanes);
        }};
    }
    for group in 0..whole {
        group!(group, span, false, |from| V::read_many(s, from, size_of::<V>()));
    }
    if count > whole * span {
        group!(whole, count - whole * span, true, |from| read_filled(
            from,
            count - whole * span,
            origin.unwrap_or(zero)
        ));
    }
    last
}

/// Reduces each row of a tile to its end.
#[inline(always)]
pub fn along<V: Vector>(s: V::Target, &Groups { from, origins, to, count, length, mut prefetcher, .. }: &Groups<'_>) {
    for row in 0..count {
        // The passes work after the results so far, from the start of a vector.
        let (after, mut each) = ((row * V::SIZE).next_multiple_of(size_of::<V>()), FAN);
        let (from, work) = (from + row * length * V::SIZE, [to[0] + after, to[1] + after]);
        let origin = V::splat(s, origins.skip(row as isize).span.read());
        let mut last = pass(s, ([from; 2], work), Some(origin), [1, length], &mut prefetcher);
        while each * V::LANES < length {
            let from = [work[0].read_only(), work[1].read_only()];
            (last, each) = (pass(s, (from, work), None, [each, length], &mut Prefetcher::default()), each * FAN);
        }
        while each < length {
            (last, each) = (pair::<V, true>(s, [last; 2], each, length), each * 2);
        }
        (to[0] + row * V::SIZE).write(last[0].first_lane());
        (to[1] + row * V::SIZE).write(last[1].first_lane());
    }
}
