//! Reductions of real floats in registers: what their loops take, and how two vectors of states merge.

use crate::hardware::cache::Prefetcher;
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::loop_type;
use crate::hardware::vector::Vector;
use crate::loops::block::Blocks;

/// The elements that one pass in registers merges into one: three rounds of the tree.
pub const FAN: usize = 8;

/// `count` dense groups at `from`, each of `length` rows of `width` elements. Only `Folds::across` takes a width above
/// 1.
#[derive(Clone, Copy)]
pub struct Groups<'a> {
    pub from: Span<'a>,
    /// What is subtracted from the elements before their moments are taken: an element for each result, or one block
    /// for all. They have a block of slack. For a dot product, these are the other factors.
    pub origins: Blocks<'a>,
    /// Where each part of the results goes.
    pub to: [SpanMut<'a>; 2],
    pub count: usize,
    pub length: usize,
    pub width: usize,
    /// For all the groups' elements.
    pub prefetcher: Prefetcher<'a>,
}

loop_type!(GroupLoop(Groups));

/// A state for each lane. Where it has only one part, nothing uses the second, and the compiler drops that.
pub type State<V> = [V; 2];

/// A reduction, lane by lane.
pub trait Lanewise {
    /// The parts of a state.
    const PARTS: usize;

    fn leaf<V: Vector>(s: V::Target, elements: V, origins: V) -> State<V>;
    /// Only moments use the `weights`, which depend on the numbers of elements in the two states.
    fn merge<V: Vector>(earlier: State<V>, later: State<V>, weights: [V; 2]) -> State<V>;

    #[inline(always)]
    fn write<V: Vector>(state: State<V>, to: [SpanMut<'_>; 2], offset: usize) {
        state[0].write(to[0] + offset);
        if Self::PARTS > 1 {
            state[1].write(to[1] + offset);
        }
    }
}

/// A sum, a product or an extreme.
pub trait Fold {
    /// A value that changes no bit of what it is merged with. For a sum that is −0, since +0 would turn −0 into +0.
    const NEUTRAL: f32;
    /// Whether only neighbours may be merged.
    const ORDERED: bool;

    fn fold<V: Vector>(a: V, b: V) -> V;
}

macro_rules! folds {
    ($($name:ident: $method:ident, $neutral:expr, $ordered:literal;)*) => {$(
        pub struct $name;

        impl Fold for $name {
            const NEUTRAL: f32 = $neutral;
            const ORDERED: bool = $ordered;

            #[inline(always)]
            fn fold<V: Vector>(a: V, b: V) -> V {
                a.$method(b)
            }
        }
    )*};
}

folds! {
    Sum: add, -0.0, true;
    Product: mul, 1.0, true;
    Least: minimum, f32::INFINITY, false;
    Greatest: maximum, f32::NEG_INFINITY, false;
}

impl<F: Fold> Lanewise for F {
    const PARTS: usize = 1;

    #[inline(always)]
    fn leaf<V: Vector>(_: V::Target, elements: V, _: V) -> State<V> {
        [elements; 2]
    }

    #[inline(always)]
    fn merge<V: Vector>(earlier: State<V>, later: State<V>, _: [V; 2]) -> State<V> {
        [F::fold(earlier[0], later[0]); 2]
    }
}

/// `N` vectors of the first `count` elements at `from`, with `fill` in the lanes after those.
#[inline(always)]
pub fn read_filled<V: Vector, const N: usize>(from: Span<'_>, count: usize, fill: V) -> [V; N] {
    let mut vectors = [fill; N];
    for (number, vector) in vectors.iter_mut().enumerate() {
        *vector = fill.with_first(count.saturating_sub(number * V::LANES), from + number * size_of::<V>());
    }
    vectors
}
