//! Sums, products and extremes of real floats, with three rounds of the tree at a time in registers.
//!
//! A row is filled up with a value that changes no bit of what it is merged with: −0 for a sum (+0 would turn −0 into
//! +0), 1 for a product, and an infinity for an extreme. So an odd one out needs no step of its own.

use sateen_plan::backend::Address;

use super::across::ColumnReducer;
use super::groups::FAN;
use crate::loops::prefetch::Prefetcher;
use crate::loops::vector::Vector;

pub trait Fold {
    const NEUTRAL: f32;
    /// Whether only neighbours may be merged.
    const ORDERED: bool;

    unsafe fn merge<V: Vector>(a: V, b: V) -> V;
}

macro_rules! folds {
    ($($name:ident: $merge:ident, $neutral:expr, $ordered:literal;)*) => {$(
        pub struct $name;

        impl Fold for $name {
            const NEUTRAL: f32 = $neutral;
            const ORDERED: bool = $ordered;

            #[inline(always)]
            unsafe fn merge<V: Vector>(a: V, b: V) -> V {
                // SAFETY: the caller's promise.
                unsafe { V::$merge(a, b) }
            }
        }
    )*};
}

folds! {
    Sum: add, -0.0, true;
    Product: multiply, 1.0, true;
    Least: minimum, f32::INFINITY, false;
    Greatest: maximum, f32::NEG_INFINITY, false;
}

/// Merges two vectors into one: lane by lane, or else the `neighbours` among the lanes of both.
#[inline(always)]
pub unsafe fn pair<V: Vector, F: Fold>(a: V, b: V, neighbours: bool) -> V {
    // SAFETY: the processor has `V`.
    unsafe {
        if !neighbours {
            return <F as Fold>::merge(a, b);
        }
        let [even, odd] = V::unzip(a, b);
        V::sorted(<F as Fold>::merge(even, odd))
    }
}

/// Three rounds of [`pair`]. Where a register has two halves, each is first reduced apart, which needs no sorting.
#[inline(always)]
pub unsafe fn tree<V: Vector, F: Fold>(mut vectors: [V; FAN], neighbours: bool) -> V {
    for count in [4, 2, 1] {
        for i in 0..count {
            let (a, b, merged) = (vectors[2 * i], vectors[2 * i + 1], FAN / count);
            // SAFETY: the processor has `V`.
            vectors[i] = unsafe {
                match V::halves(a, b).filter(|_| neighbours && merged <= V::LANES) {
                    Some(halves) => {
                        let [x, y] = if merged == V::LANES { halves } else { V::unzip(a, b) };
                        <F as Fold>::merge(x, y)
                    }
                    None => pair::<V, F>(a, b, neighbours),
                }
            };
        }
    }
    vectors[0]
}

/// Three rounds over `length` elements, which leave a vector at `to` for each [`FAN`] at `from`. Gives the last one.
#[inline(always)]
pub unsafe fn pass<V: Vector, F: Fold>(
    [from, to]: [Address; 2],
    length: usize,
    neighbours: bool,
    prefetcher: &mut Prefetcher,
) -> V {
    let span = FAN * V::LANES;
    // SAFETY: the processor has `V`, and the elements are valid. Each vector is written behind what is yet to be read.
    unsafe {
        let (whole, rest, neutral) = (length / span, length % span, V::splat(F::NEUTRAL.into()));
        let (mut vectors, mut last) = ([neutral; FAN], neutral);
        for group in 0..whole {
            for (number, vector) in vectors.iter_mut().enumerate() {
                *vector = V::read(from, group * FAN + number);
            }
            last = tree::<V, F>(vectors, neighbours);
            last.write(to, group);
            prefetcher.prefetch(span);
        }
        if rest > 0 {
            for (number, vector) in vectors.iter_mut().enumerate() {
                let count = rest.saturating_sub(number * V::LANES).min(V::LANES);
                *vector = V::first(from + (whole * FAN + number) * size_of::<V>(), count, neutral);
            }
            last = tree::<V, F>(vectors, neighbours);
            last.write(to, whole);
            prefetcher.prefetch(rest);
        }
        last
    }
}

impl<V: Vector, F: Fold> ColumnReducer<V> for F {
    type State = V;
    type Weights = ();

    #[inline(always)]
    unsafe fn leaf(elements: V, _: V) -> V {
        elements
    }
    #[inline(always)]
    unsafe fn weights(_: [usize; 2]) {}
    #[inline(always)]
    unsafe fn even(_: usize) {}
    #[inline(always)]
    unsafe fn merge(earlier: V, later: V, (): ()) -> V {
        // SAFETY: the trait's requirement.
        unsafe { <F as Fold>::merge(earlier, later) }
    }
    #[inline(always)]
    unsafe fn write(state: V, to: [Address; 2], number: usize) {
        // SAFETY: the caller's promise.
        unsafe { state.write(to[0], number) }
    }
}
