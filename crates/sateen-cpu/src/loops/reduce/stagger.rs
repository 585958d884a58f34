//! Rounds of the tree down the columns of a tile, where the columns disagree about which rows make a pair.
//!
//! In each round an *early* column merges rows (0, 1), (2, 3), … and a *late* column merges rows (1, 2), (3, 4), …,
//! ignoring its row 0. A vector holds columns of both kinds. So that all its lanes finish together, a row of pairs is
//! emitted after row 2, row 4 and so on, when the late columns have completed theirs. Between rows each round holds one
//! row of states, which in each column is a finished pair or the first half of the next.
//!
//! `prepare::kernel::staggered` says why columns are late.

use std::marker::PhantomData;

use sateen_math::{DType, Op};
use sateen_plan::backend::Address;
use sateen_plan::reducer::Reducer;

use super::across::ColumnReducer;
use super::fold::{Fold, Greatest, Least, Product, Sum};
use super::groups::FAN;
use super::moments::Moments;
use crate::isa::Isa;
use crate::loops::prefetch::Prefetcher;
use crate::loops::target::{Compiled, Loop, Target};
use crate::loops::vector::{MAX_LANES, Vector, with_vector};

/// The rounds that one pass takes over whole groups of [`FAN`] rows.
pub const DEPTH: usize = FAN.ilog2() as usize;
/// The least period of [`StaggeredRows::late`].
pub const MIN_PERIOD: usize = MAX_LANES;

/// What a loop works on. A complex number counts as two columns.
#[derive(Clone, Copy)]
pub struct StaggeredRows {
    /// The number of the first round to run. Round 0 takes elements, and later ones take states.
    pub first: usize,
    /// `count` rows of `width` columns, `pitch` bytes apart. Of elements, it reads only the first `present` columns.
    pub from: Address,
    pub pitch: isize,
    pub count: usize,
    pub width: usize,
    pub present: usize,
    /// The number of rows that earlier calls took.
    pub seen: usize,
    /// The element that moments are taken about.
    pub origin: Address,
    /// The row of states that each round holds from call to call, and where the last round emits its rows. A row has
    /// `row` bytes, of whole vectors. Where a state has two parts, each takes half of the row.
    pub held: Address,
    pub to: Address,
    pub row: usize,
    /// For each round, a number above zero for each late column. They repeat after `period` columns, a power of two,
    /// and the next round's lie two periods further on.
    pub late: Address,
    pub period: usize,
    /// For `count * present` lanes.
    pub prefetcher: Prefetcher,
}

/// The number of rows that have been emitted once the first `rows` have gone through so many `rounds`.
pub fn emitted(rows: usize, rounds: usize) -> usize {
    ((rows + 1) >> rounds).saturating_sub(1)
}

/// The loops of one reducer of real floats.
#[derive(Clone, Copy)]
pub struct StaggeredLoops {
    /// One round, of any rows.
    pub single: Compiled<StaggeredRows>,
    /// [`DEPTH`] rounds, where `seen` and `count` are multiples of [`FAN`].
    pub deep: Compiled<StaggeredRows>,
    /// The parts of a state.
    pub parts: usize,
}

pub fn loops(reducer: &Reducer, dtype: DType, isa: Isa) -> Option<StaggeredLoops> {
    fn of<S: Target, V: Vector, R: Parted<V>>() -> Option<StaggeredLoops> {
        let (single, deep) = (S::compile::<Down<V, R, false>>(), S::compile::<Down<V, R, true>>());
        Some(StaggeredLoops { single, deep, parts: R::PARTS })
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

/// A reduction whose state is one vector or two. A state of one vector repeats it as its second part.
trait Parted<V: Vector>: ColumnReducer<V> {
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
struct Pairing<V: Vector, R: Parted<V>> {
    late: V,
    held: R::State,
    weights: R::Weights,
}

impl<V: Vector, R: Parted<V>> Pairing<V, R> {
    /// Takes a row with an even number, and emits a row of pairs.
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
    /// Loads a vector of states from a row in scratch memory.
    #[inline(always)]
    unsafe fn states(work: &StaggeredRows, at: Address) -> R::State {
        // SAFETY: the caller's promise.
        unsafe { R::join([V::read(at, 0), V::read(at + (R::PARTS - 1) * work.row / 2, 0)]) }
    }

    /// Goes down a vector of columns. `read` loads the states at an address.
    ///
    /// # Safety
    /// As for [`Loop::run`], and the rounds have this column.
    #[inline(always)]
    unsafe fn down(
        work: &StaggeredRows,
        weights: &[R::Weights; DEPTH],
        column: usize,
        read: impl Fn(Address) -> R::State,
    ) {
        let size = size_of::<V::Element>();
        let (from, mut to, held) = (work.from + column * size, work.to + column * size, work.held + column * size);
        let (late, mut row) = (work.late + (column & (work.period - 1)) * size, 0);
        // SAFETY: the caller's promise.
        unsafe {
            macro_rules! round {
                ($number:expr) => {{
                    let number = if DEEP { $number } else { 0 };
                    let (late, held) = (late + 2 * number * work.period * size, held + number * work.row);
                    Pairing::<V, R> { late: V::read(late, 0), held: Self::states(work, held), weights: weights[number] }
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
                // Row 0 completes no pair.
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
    type Arguments = StaggeredRows;

    #[inline(always)]
    unsafe fn run<S: Target>(work: &StaggeredRows) {
        let (work, mut prefetcher, mut column) = (&{ *work }, work.prefetcher, 0);
        // SAFETY: `StaggeredRows` promises the rows, the origin and the queue.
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
                prefetcher.prefetch(work.count * lanes);
                column += V::LANES;
            }
        }
    }
}
