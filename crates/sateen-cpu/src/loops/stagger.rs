//! Rounds of the tree down the columns of a tile, where some columns pair their rows from the first and the *late* ones
//! from the second.
//!
//! A pair is given when the late columns have theirs: after the third row, and every second one from there. Until then
//! each round holds one row, with what each column has of it.

use std::marker::PhantomData;

use sateen_math::{DType, Op};
use sateen_plan::backend::Address;
use sateen_plan::reducer::Reducer;

use super::across::Columns;
use super::fold::{FAN, Fold, Greatest, Least, Product, Sum};
use super::moments::Moments;
use super::traffic::Ahead;
use super::vector::{MAX_LANES, Vector, with_vector};
use crate::isa::{Compiled, Isa, Loop, Target};

/// The rounds that one pass takes over whole groups of [`FAN`] rows.
pub const DEPTH: usize = FAN.ilog2() as usize;
/// The least period of [`Rounds::late`].
pub const MIN_PERIOD: usize = MAX_LANES;

/// What a loop works on. It counts columns in real numbers.
#[derive(Clone, Copy)]
pub struct Rounds {
    /// The number of the first. Round 0 takes elements, and later ones take states.
    pub first: usize,
    /// `count` rows of `width` columns, `pitch` bytes apart. Of elements, it reads only the first `present` columns.
    pub from: Address,
    pub pitch: isize,
    pub count: usize,
    pub width: usize,
    pub present: usize,
    /// The rows that came before.
    pub seen: usize,
    /// The element that moments are taken about.
    pub origin: Address,
    /// Each round's row of states, kept from call to call, and where the last one's pairs go. Such rows are `row` bytes
    /// each, of whole vectors. Where a state has two parts, each has half of that.
    pub held: Address,
    pub to: Address,
    pub row: usize,
    /// For each round, a number above zero for each late column. They repeat after `period` columns, a power of two,
    /// and the next round's lie two periods further on.
    pub late: Address,
    pub period: usize,
    /// For `count * present` lanes.
    pub ahead: Ahead,
}

/// What is given by the first `rows` rows, after so many `rounds`.
pub fn given(rows: usize, rounds: usize) -> usize {
    ((rows + 1) >> rounds).saturating_sub(1)
}

/// The loops of one reducer of real floats.
#[derive(Clone, Copy)]
pub struct Loops {
    /// One round, of any rows.
    pub single: Compiled<Rounds>,
    /// [`DEPTH`] rounds, where `seen` and `count` are multiples of [`FAN`].
    pub deep: Compiled<Rounds>,
    /// The parts of a state.
    pub parts: usize,
}

pub fn loops(reducer: &Reducer, dtype: DType, isa: Isa) -> Option<Loops> {
    fn of<S: Target, V: Vector, R: Parted<V>>() -> Option<Loops> {
        let (single, deep) = (S::compile::<Down<V, R, false>>(), S::compile::<Down<V, R, true>>());
        Some(Loops { single, deep, parts: R::PARTS })
    }
    with_vector!(isa, dtype, S, V => match reducer {
        Reducer::Fold(Op::Add) => of::<S, V, Sum>(),
        Reducer::Fold(Op::Multiply) => of::<S, V, Product>(),
        Reducer::Fold(Op::Minimum) => of::<S, V, Least>(),
        Reducer::Fold(Op::Maximum) => of::<S, V, Greatest>(),
        Reducer::Moments => of::<S, V, Moments>(),
        _ => None,
    })
}

/// A reduction whose state is one vector or two. The first is given twice where there is no second.
trait Parted<V: Vector>: Columns<V> {
    const PARTS: usize;

    fn split(state: Self::State) -> [V; 2];
    fn join(parts: [V; 2]) -> Self::State;

    /// `a` in the columns that are `late`, and elsewhere `b`. The processor must have `V`.
    #[inline(always)]
    unsafe fn choose(late: V, a: Self::State, b: Self::State) -> Self::State {
        let (a, b) = (Self::split(a), Self::split(b));
        // SAFETY: the caller's promise.
        unsafe { Self::join([V::where_positive(late, a[0], b[0]), V::where_positive(late, a[1], b[1])]) }
    }
}

impl<V: Vector, F: Fold> Parted<V> for F {
    const PARTS: usize = 1;

    #[inline(always)]
    fn split(state: V) -> [V; 2] {
        [state; 2]
    }
    #[inline(always)]
    fn join([state, _]: [V; 2]) -> V {
        state
    }
}

impl<V: Vector> Parted<V> for Moments {
    const PARTS: usize = 2;

    #[inline(always)]
    fn split(state: [V; 2]) -> [V; 2] {
        state
    }
    #[inline(always)]
    fn join(parts: [V; 2]) -> [V; 2] {
        parts
    }
}

/// A vector of one round's columns. Each method needs the processor to have `V`.
struct Round<V: Vector, R: Parted<V>> {
    late: V,
    held: R::State,
    weights: R::Weights,
}

impl<V: Vector, R: Parted<V>> Round<V, R> {
    /// Takes a row with an even number, and gives the pair before it.
    #[inline(always)]
    unsafe fn even(&mut self, x: R::State) -> R::State {
        let held = std::mem::replace(&mut self.held, x);
        // SAFETY: the caller's promise.
        unsafe { R::choose(self.late, R::merge(held, x, self.weights), held) }
    }

    #[inline(always)]
    unsafe fn odd(&mut self, x: R::State) {
        // SAFETY: the caller's promise.
        self.held = unsafe { R::choose(self.late, x, R::merge(self.held, x, self.weights)) };
    }
}

struct Down<V, R, const DEEP: bool>(PhantomData<(V, R)>);

impl<V: Vector, R: Parted<V>, const DEEP: bool> Down<V, R, DEEP> {
    /// The states at an address in a row of those.
    #[inline(always)]
    unsafe fn states(work: &Rounds, at: Address) -> R::State {
        // SAFETY: the caller's promise.
        unsafe { R::join([V::read(at, 0), V::read(at + (R::PARTS - 1) * work.row / 2, 0)]) }
    }

    /// Goes down a vector of columns. `read` gives the one at an address.
    ///
    /// # Safety
    /// As for [`Loop::run`], and the rounds have this column.
    #[inline(always)]
    unsafe fn down(work: &Rounds, weights: &[R::Weights; DEPTH], column: usize, read: impl Fn(Address) -> R::State) {
        let size = size_of::<V::Element>();
        let (from, mut to, held) = (work.from + column * size, work.to + column * size, work.held + column * size);
        let (late, mut row) = (work.late + (column & (work.period - 1)) * size, 0);
        // SAFETY: the caller's promise.
        unsafe {
            macro_rules! round {
                ($number:expr) => {{
                    let number = if DEEP { $number } else { 0 };
                    let (late, held) = (late + 2 * number * work.period * size, held + number * work.row);
                    Round::<V, R> { late: V::read(late, 0), held: Self::states(work, held), weights: weights[number] }
                }};
            }
            let (mut first, mut second, mut third) = (round!(0), round!(1), round!(2));
            macro_rules! next {
                () => {{
                    row += 1;
                    read(from.wrapping_add_signed((row - 1) as isize * work.pitch))
                }};
            }
            macro_rules! pair {
                () => {{
                    let pair = first.even(next!());
                    first.odd(next!());
                    pair
                }};
            }
            while row < work.count {
                let before = work.seen + row;
                let result = if DEEP {
                    second.odd(pair!());
                    third.odd(second.even(pair!()));
                    second.odd(pair!());
                    third.even(second.even(pair!()))
                } else if before.is_multiple_of(2) {
                    first.even(next!())
                } else {
                    first.odd(next!());
                    continue;
                };
                // What is made of the rows before the first is never given.
                if before > 0 {
                    R::write(result, [to, to + work.row / 2], 0);
                    to += work.row;
                }
            }
            for (number, round) in [first, second, third][..if DEEP { DEPTH } else { 1 }].iter().enumerate() {
                let held = held + number * work.row;
                R::write(round.held, [held, held + work.row / 2], 0);
            }
        }
    }
}

impl<V: Vector, R: Parted<V>, const DEEP: bool> Loop for Down<V, R, DEEP> {
    type Arguments = Rounds;

    #[inline(always)]
    unsafe fn run<S: Target>(work: &Rounds) {
        let (work, mut ahead, mut column) = (&{ *work }, work.ahead, 0);
        // SAFETY: `Rounds` promises the rows, the origin and the queue.
        unsafe {
            let weights = &[R::even(1 << work.first), R::even(2 << work.first), R::even(4 << work.first)];
            let origin = V::splat((work.origin as *const V::Element).read_unaligned());
            while column < work.width {
                let lanes = V::LANES.min(work.present.saturating_sub(column));
                macro_rules! down {
                    ($from:ident => $state:expr) => {
                        Self::down(
                            work,
                            weights,
                            column,
                            #[inline(always)]
                            |$from| $state,
                        )
                    };
                }
                if R::PARTS > 1 && work.first > 0 {
                    down!(from => Self::states(work, from));
                } else if lanes == V::LANES {
                    down!(from => R::leaf(V::read(from, 0), origin));
                } else {
                    down!(from => R::leaf(V::first(from, lanes, origin), origin));
                }
                ahead.prefetch(work.count * lanes);
                column += V::LANES;
            }
        }
    }
}
