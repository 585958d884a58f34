//! The mean and M2 of real floats in registers, with the bits of `Reducer::Moments`.

use std::marker::PhantomData;

use sateen_plan::backend::Address;

use super::across::Columns;
use super::fold::{FAN, Groups};
use super::traffic::Ahead;
use super::vector::Vector;
use crate::isa::{Loop, Target};

/// A vector of means, and one of M2.
type State<V> = [V; 2];

pub struct Moments;

/// A count of a tile's elements, which is exact in any float.
#[inline(always)]
unsafe fn counted<V: Vector>(count: usize) -> V {
    // SAFETY: the processor has `V`.
    unsafe { V::splat((count as i32 as f32).into()) }
}

/// The later state's share of the elements, and the weight of the squared difference of the means.
#[inline(always)]
unsafe fn weights<V: Vector>(earlier: V, later: V) -> [V; 2] {
    // SAFETY: the processor has `V`.
    unsafe {
        let share = V::divide(later, V::add(earlier, later));
        [share, V::multiply(earlier, share)]
    }
}

impl<V: Vector> Columns<V> for Moments {
    type State = State<V>;
    type Weights = [V; 2];

    #[inline(always)]
    unsafe fn leaf(elements: V, origins: V) -> State<V> {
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
    unsafe fn merge(a: State<V>, b: State<V>, [share, weight]: [V; 2]) -> State<V> {
        // SAFETY: the trait's requirement.
        unsafe {
            let delta = V::subtract(b[0], a[0]);
            [V::fma(delta, share, a[0]), V::fma(V::multiply(delta, delta), weight, V::add(a[1], b[1]))]
        }
    }

    #[inline(always)]
    unsafe fn write(state: State<V>, to: [Address; 2], number: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            state[0].write(to[0], number);
            state[1].write(to[1], number);
        }
    }
}

/// A run of states, each of `each` elements until `elements` run out. Lanes after that hold none.
#[derive(Clone, Copy)]
struct Run {
    each: usize,
    elements: usize,
}

/// Merges the neighbours among the lanes of two vectors, which start `run`. Only a `RAGGED` one may end within them.
#[inline(always)]
unsafe fn pair<V: Vector, const RAGGED: bool>(a: State<V>, b: State<V>, run: Run) -> State<V> {
    // SAFETY: the processor has `V`.
    unsafe {
        let (means, squares) = (V::unzip(a[0], b[0]), V::unzip(a[1], b[1]));
        let (earlier, later) = ([means[0], squares[0]], [means[1], squares[1]]);
        if !RAGGED || run.elements >= 2 * V::LANES * run.each {
            let merged = Moments::merge(earlier, later, Moments::even(run.each));
            return [V::sorted(merged[0]), V::sorted(merged[1])];
        }
        let (each, places) = (counted::<V>(run.each), V::places());
        let odd = V::unzip(places, V::add(places, counted(V::LANES)))[1];
        let counts = V::minimum(V::subtract(counted(run.elements), V::multiply(odd, each)), each);
        let merged = Moments::merge(earlier, later, weights(each, counts));
        [
            V::sorted(V::where_positive(counts, merged[0], earlier[0])),
            V::sorted(V::where_positive(counts, merged[1], earlier[1])),
        ]
    }
}

/// Three rounds of [`pair`].
#[inline(always)]
unsafe fn tree<V: Vector, const RAGGED: bool>(states: [State<V>; FAN], run: Run) -> State<V> {
    macro_rules! pair {
        ($round:literal, $i:literal: $a:expr, $b:expr) => {{
            let each = run.each << $round;
            pair::<V, RAGGED>($a, $b, Run { each, elements: run.elements.saturating_sub(2 * $i * V::LANES * each) })
        }};
    }
    let [a, b, c, d, e, f, g, h] = states;
    // SAFETY: the processor has `V`.
    unsafe {
        pair!(2, 0: pair!(1, 0: pair!(0, 0: a, b), pair!(0, 1: c, d)), pair!(1, 1: pair!(0, 2: e, f), pair!(0, 3: g, h)))
    }
}

/// Three rounds over a run of states, or of elements about an `origin`, which leave a vector at `to` for each [`FAN`] at
/// `from`. Gives the last one.
#[inline(always)]
unsafe fn pass<V: Vector>([from, to]: [[Address; 2]; 2], origin: Option<V>, run: Run, ahead: &mut Ahead) -> State<V> {
    let (span, shift) = (FAN * V::LANES, run.each.trailing_zeros());
    let (whole, count) = ((run.elements >> shift) / span, (run.elements + run.each - 1) >> shift);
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
            last = tree::<V, false>(states, run);
            Moments::write(last, to, group);
            ahead.prefetch(span);
        }
        if count > whole * span {
            for (state, number) in states.iter_mut().zip(whole * FAN..) {
                let (lanes, start) = (count.saturating_sub(number * V::LANES).min(V::LANES), number * size_of::<V>());
                *state = match origin {
                    Some(origin) => Moments::leaf(V::first(from[0] + start, lanes, origin), origin),
                    None => [V::first(from[0] + start, lanes, zero), V::first(from[1] + start, lanes, zero)],
                };
            }
            last = tree::<V, true>(states, Run { elements: run.elements - whole * span * run.each, ..run });
            Moments::write(last, to, whole);
            ahead.prefetch(count - whole * span);
        }
        last
    }
}

pub struct Along<V>(PhantomData<V>);

impl<V: Vector> Loop for Along<V> {
    type Arguments = Groups;

    #[inline(always)]
    unsafe fn run<S: Target>(&Groups { from, origins, to, count, length, mut ahead, .. }: &Groups) {
        let size = size_of::<V::Element>();
        for row in 0..count {
            let work = to.map(|to| (to + row * size).next_multiple_of(size_of::<V>()));
            let (from, mut run) = (from + row * length * size, Run { each: 1, elements: length });
            // SAFETY: `Groups` promises the elements, and the passes work after the results so far.
            unsafe {
                let origin = V::splat((origins.lane(row) as *const V::Element).read_unaligned());
                let mut last = pass::<V>([[from; 2], work], Some(origin), run, &mut ahead);
                run.each *= FAN;
                while run.each * V::LANES < length {
                    last = pass::<V>([work; 2], None, run, &mut Ahead::default());
                    run.each *= FAN;
                }
                while run.each < length {
                    last = pair::<V, true>(last, last, run);
                    run.each *= 2;
                }
                for (part, to) in last.iter().zip(to) {
                    (to as *mut V::Element).add(row).write((&raw const *part).cast::<V::Element>().read());
                }
            }
        }
    }
}
