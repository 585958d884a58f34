//! Sums, products and extremes of real floats, with three rounds of the tree at a time in registers.
//!
//! A row is filled up with a value that changes no bit of what it is merged with: −0 for a sum (+0 would turn −0 into
//! +0), 1 for a product, and an infinity for an extreme. So an odd one out needs no step of its own.

use std::marker::PhantomData;

use sateen_math::{DType, Kind, Op};
use sateen_plan::backend::Address;
use sateen_plan::reducer::Reducer;

use super::Stream;
use super::across::{Across, Columns};
use super::along::Along;
use super::moments::{self, Moments};
use super::place::Place;
use super::traffic::Ahead;
use super::vector::{Vector, with_vector};
use crate::isa::{Compiled, Isa, Loop, Target};

/// The elements that one pass merges into one.
pub const FAN: usize = 8;

/// What a loop works on: `count` dense groups at `from`, each of `length` rows of `width` elements. Only
/// [`Folds::across`] takes a width above 1. It prefetches for each block of those.
#[derive(Clone, Copy)]
pub struct Groups {
    pub from: Address,
    /// Moments are taken about these: an element for each result, or one block for all. They have a block of slack.
    pub origins: Stream,
    /// Where the values go, and their companions.
    pub to: [Address; 2],
    pub count: usize,
    pub length: usize,
    pub width: usize,
    pub ahead: Ahead,
}

/// The loops of one reducer. If its states have companions, they take only single elements.
#[derive(Clone, Copy)]
pub struct Folds {
    /// Reduces each group to one element. It reads nothing past them, and works in `to`, which has room for them all.
    pub along: Compiled<Groups>,
    /// The least length at which `along` is quicker than halving, even for many rows of an even length.
    pub short: usize,
    /// Reduces each group, which is [`FAN`] neighbours, to one element. It reads nothing past them.
    pub neighbours: Option<Compiled<Groups>>,
    /// Reduces each group to one row. It takes whole blocks from the start of each row.
    pub across: Option<Compiled<Groups>>,
}

/// The loops that fold values of `dtype` by `reducer`, if there are any.
pub fn loops(reducer: &Reducer, dtype: DType, isa: Isa) -> Option<Folds> {
    fn of<S: Target, V: Vector, F: Fold>() -> Option<Folds> {
        Some(Folds {
            along: S::compile::<Along<V, F>>(),
            // Only AVX-512 reads a part of a vector as quickly as all of it.
            short: if S::ISA == Isa::Avx512 { 2 * size_of::<V::Element>() + 1 } else { usize::MAX },
            neighbours: Some(S::compile::<Neighbours<V, F>>()),
            across: Some(S::compile::<Across<V, F>>()),
        })
    }
    fn place<S: Target, V: Vector, F: Fold>() -> Option<Folds> {
        Some(Folds {
            along: S::compile::<Place<V::Element, Along<V, F>>>(),
            short: usize::MAX,
            neighbours: None,
            across: None,
        })
    }
    with_vector!(isa, dtype, S, V => match reducer {
        Reducer::Fold(Op::Add) => of::<S, V, Sum>(),
        Reducer::Fold(Op::Multiply) => of::<S, V, Product>(),
        Reducer::Fold(Op::Minimum) => of::<S, V, Least>(),
        Reducer::Fold(Op::Maximum) => of::<S, V, Greatest>(),
        Reducer::ArgMin => place::<S, V, Least>(),
        Reducer::ArgMax => place::<S, V, Greatest>(),
        Reducer::Moments => Some(Folds {
            along: S::compile::<moments::Along<V>>(),
            short: usize::MAX,
            neighbours: None,
            across: Some(S::compile::<Across<V, Moments>>()),
        }),
        _ => None,
    })
}

/// Whether [`Folds::across`] exists wherever there are vectors.
pub fn goes_across(reducer: &Reducer, dtype: DType) -> bool {
    dtype.kind() == Kind::Real
        && matches!(reducer, Reducer::Fold(Op::Add | Op::Multiply | Op::Minimum | Op::Maximum) | Reducer::Moments)
}

pub(super) trait Fold {
    const NEUTRAL: f32;
    /// Whether only neighbours may be merged.
    const ORDERED: bool;

    unsafe fn merge<V: Vector>(a: V, b: V) -> V;
}

macro_rules! folds {
    ($($name:ident: $merge:ident, $neutral:expr, $ordered:literal;)*) => {$(
        pub(super) struct $name;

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
pub(super) unsafe fn pair<V: Vector, F: Fold>(a: V, b: V, neighbours: bool) -> V {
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
pub(super) unsafe fn tree<V: Vector, F: Fold>(mut vectors: [V; FAN], neighbours: bool) -> V {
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
pub(super) unsafe fn pass<V: Vector, F: Fold>(
    [from, to]: [Address; 2],
    length: usize,
    neighbours: bool,
    ahead: &mut Ahead,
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
            ahead.prefetch(span);
        }
        if rest > 0 {
            for (number, vector) in vectors.iter_mut().enumerate() {
                let count = rest.saturating_sub(number * V::LANES).min(V::LANES);
                *vector = V::first(from + (whole * FAN + number) * size_of::<V>(), count, neutral);
            }
            last = tree::<V, F>(vectors, neighbours);
            last.write(to, whole);
            ahead.prefetch(rest);
        }
        last
    }
}

struct Neighbours<V, F>(PhantomData<(V, F)>);

impl<V: Vector, F: Fold> Loop for Neighbours<V, F> {
    type Arguments = Groups;

    #[inline(always)]
    unsafe fn run<S: Target>(&Groups { from, to: [to, _], count, mut ahead, .. }: &Groups) {
        // SAFETY: `Groups` promises the elements.
        unsafe { pass::<V, F>([from, to], count * FAN, true, &mut ahead) };
    }
}

impl<V: Vector, F: Fold> Columns<V> for F {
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
