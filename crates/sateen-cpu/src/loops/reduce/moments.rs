//! The mean and M2 (the sum of squared deviations) of real floats, with the bits of `Reducer::Moments`.

use std::marker::PhantomData;

use sateen_plan::backend::Address;

use super::across::ColumnReducer;
use super::groups::{FAN, Groups};
use crate::loops::prefetch::Prefetcher;
use crate::loops::target::{Loop, Target};
use crate::loops::vector::{Real, Vector};

/// The mean and M2.
type MeanAndM2<V> = [V; 2];

pub struct Moments;

/// A count of a tile's elements, which is exact in any float.
#[inline(always)]
unsafe fn counted<V: Vector>(count: usize) -> V {
    // SAFETY: the processor has `V`.
    unsafe { V::splat((count as i32 as f32).into()) }
}

/// What [`merge`] needs of the numbers of elements in two states: the later one's share of them, and the weight of the
/// squared difference of the means.
///
/// # Safety
/// The processor has `R`.
#[inline(always)]
pub unsafe fn weights<R: Real>(earlier: R, later: R) -> [R; 2] {
    // SAFETY: the caller's promise.
    unsafe {
        let share = R::divide(later, R::add(earlier, later));
        [share, R::multiply(earlier, share)]
    }
}

/// Chan, Golub and LeVeque's merge of two states. Every loop for variances uses this one.
///
/// # Safety
/// The processor has `R`.
#[inline(always)]
pub unsafe fn merge<R: Real>(a: MeanAndM2<R>, b: MeanAndM2<R>, [share, weight]: [R; 2]) -> MeanAndM2<R> {
    // SAFETY: the caller's promise.
    unsafe {
        let delta = R::subtract(b[0], a[0]);
        [R::fma(delta, share, a[0]), R::fma(R::multiply(delta, delta), weight, R::add(a[1], b[1]))]
    }
}

impl<V: Vector> ColumnReducer<V> for Moments {
    type State = MeanAndM2<V>;
    type Weights = [V; 2];

    #[inline(always)]
    unsafe fn leaf(elements: V, origins: V) -> MeanAndM2<V> {
        // SAFETY: the trait's requirement.
        unsafe { [V::subtract(elements, origins), counted(0)] }
    }

    #[inline(always)]
    unsafe fn weights([earlier, later]: [usize; 2]) -> [V; 2] {
        // SAFETY: the trait's requirement.
        unsafe { weights(counted(earlier), counted(later)) }
    }

    #[inline(always)]
    unsafe fn even(count: usize) -> [V; 2] {
        // SAFETY: the trait's requirement.
        unsafe { [V::splat(0.5.into()), V::multiply(counted(count), V::splat(0.5.into()))] }
    }

    #[inline(always)]
    unsafe fn merge(a: MeanAndM2<V>, b: MeanAndM2<V>, weights: [V; 2]) -> MeanAndM2<V> {
        // SAFETY: the trait's requirement.
        unsafe { merge(a, b, weights) }
    }

    #[inline(always)]
    unsafe fn write(state: MeanAndM2<V>, to: [Address; 2], number: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            state[0].write(to[0], number);
            state[1].write(to[1], number);
        }
    }
}

/// The sizes of some states in a row: each stands for `each` elements until `elements` run out. Lanes after that hold
/// none.
#[derive(Clone, Copy)]
struct Counts {
    each: usize,
    elements: usize,
}

/// Merges the neighbours among the lanes of two vectors, the first that `sizes` counts. Only if it is `RAGGED` may the
/// elements run out within them.
#[inline(always)]
unsafe fn pair<V: Vector, const RAGGED: bool>(a: MeanAndM2<V>, b: MeanAndM2<V>, sizes: Counts) -> MeanAndM2<V> {
    // SAFETY: the processor has `V`.
    unsafe {
        let (means, squares) = (V::unzip(a[0], b[0]), V::unzip(a[1], b[1]));
        let (earlier, later) = ([means[0], squares[0]], [means[1], squares[1]]);
        if !RAGGED || sizes.elements >= 2 * V::LANES * sizes.each {
            let merged = Moments::merge(earlier, later, Moments::even(sizes.each));
            return [V::sorted(merged[0]), V::sorted(merged[1])];
        }
        let (each, places) = (counted::<V>(sizes.each), V::places());
        let odd = V::unzip(places, V::add(places, counted(V::LANES)))[1];
        let counts = V::minimum(V::subtract(counted(sizes.elements), V::multiply(odd, each)), each);
        let merged = Moments::merge(earlier, later, weights(each, counts));
        [
            V::sorted(V::where_positive(counts, merged[0], earlier[0])),
            V::sorted(V::where_positive(counts, merged[1], earlier[1])),
        ]
    }
}

/// Three rounds of [`pair`].
#[inline(always)]
unsafe fn tree<V: Vector, const RAGGED: bool>(states: [MeanAndM2<V>; FAN], sizes: Counts) -> MeanAndM2<V> {
    macro_rules! pair {
        ($round:literal, $i:literal: $a:expr, $b:expr) => {{
            let each = sizes.each << $round;
            pair::<V, RAGGED>(
                $a,
                $b,
                Counts { each, elements: sizes.elements.saturating_sub(2 * $i * V::LANES * each) },
            )
        }};
    }
    let [a, b, c, d, e, f, g, h] = states;
    // SAFETY: the processor has `V`.
    unsafe {
        pair!(2, 0: pair!(1, 0: pair!(0, 0: a, b), pair!(0, 1: c, d)), pair!(1, 1: pair!(0, 2: e, f), pair!(0, 3: g, h)))
    }
}

/// Three rounds over a row of states, or of elements about an `origin`, which leave a vector at `to` for each [`FAN`]
/// at `from`. Gives the last one.
#[inline(always)]
unsafe fn pass<V: Vector>(
    [from, to]: [[Address; 2]; 2],
    origin: Option<V>,
    sizes: Counts,
    prefetcher: &mut Prefetcher,
) -> MeanAndM2<V> {
    let (span, shift) = (FAN * V::LANES, sizes.each.trailing_zeros());
    let (whole, count) = ((sizes.elements >> shift) / span, (sizes.elements + sizes.each - 1) >> shift);
    // SAFETY: the processor has `V`, and the states are valid. Each vector is written behind what is yet to be read.
    unsafe {
        let zero = counted::<V>(0);
        let (mut states, mut last) = ([[zero; 2]; FAN], [zero; 2]);
        for group in 0..whole {
            for (state, number) in states.iter_mut().zip(group * FAN..) {
                *state = match origin {
                    Some(origin) => Moments::leaf(V::read(from[0], number), origin),
                    None => [V::read(from[0], number), V::read(from[1], number)],
                };
            }
            last = tree::<V, false>(states, sizes);
            Moments::write(last, to, group);
            prefetcher.prefetch(span);
        }
        if count > whole * span {
            for (state, number) in states.iter_mut().zip(whole * FAN..) {
                let (lanes, start) = (count.saturating_sub(number * V::LANES).min(V::LANES), number * size_of::<V>());
                *state = match origin {
                    Some(origin) => Moments::leaf(V::first(from[0] + start, lanes, origin), origin),
                    None => [V::first(from[0] + start, lanes, zero), V::first(from[1] + start, lanes, zero)],
                };
            }
            last = tree::<V, true>(states, Counts { elements: sizes.elements - whole * span * sizes.each, ..sizes });
            Moments::write(last, to, whole);
            prefetcher.prefetch(count - whole * span);
        }
        last
    }
}

pub struct MomentsAlong<V>(PhantomData<V>);

impl<V: Vector> Loop for MomentsAlong<V> {
    type Arguments = Groups;

    #[inline(always)]
    unsafe fn run<S: Target>(&Groups { from, origins, to, count, length, mut prefetcher, .. }: &Groups) {
        let size = size_of::<V::Element>();
        for row in 0..count {
            let work = to.map(|to| (to + row * size).next_multiple_of(size_of::<V>()));
            let (from, mut sizes) = (from + row * length * size, Counts { each: 1, elements: length });
            // SAFETY: `Groups` promises the elements, and the passes work after the results so far.
            unsafe {
                let origin = V::splat((origins.lane(row) as *const V::Element).read_unaligned());
                let mut last = pass::<V>([[from; 2], work], Some(origin), sizes, &mut prefetcher);
                sizes.each *= FAN;
                while sizes.each * V::LANES < length {
                    last = pass::<V>([work; 2], None, sizes, &mut Prefetcher::default());
                    sizes.each *= FAN;
                }
                while sizes.each < length {
                    last = pair::<V, true>(last, last, sizes);
                    sizes.each *= 2;
                }
                for (part, to) in last.iter().zip(to) {
                    (to as *mut V::Element).add(row).write((&raw const *part).cast::<V::Element>().read());
                }
            }
        }
    }
}
