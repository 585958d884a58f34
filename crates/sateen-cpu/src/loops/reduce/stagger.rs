//! Rounds of the tree down the columns of a tile, where the columns disagree about which rows make a pair.
//!
//! In each round an *early* column merges rows (0, 1), (2, 3), … and a *late* column merges rows (1, 2), (3, 4), …,
//! ignoring its row 0. A vector holds columns of both kinds. So that all its lanes finish together, a row of pairs is
//! emitted after row 2, row 4 and so on, when the late columns have completed theirs. Between rows each round holds one
//! row of states, which in each column is a finished pair or the first half of the next.
//!
//! `prepare::kernel::staggered` says why columns are late.

use sateen_math::{DType, Op};
use sateen_plan::reducer::Reducer;

use super::fold::{FAN, Lanewise, Product, State, Sum};
use super::moments::{Moments, even_weights};
use crate::hardware::cache::Prefetcher;
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::{compile, loop_type};
use crate::hardware::vector::{MAX_LANES, Vector, with_vector};
use crate::isa::Isa;

/// The rounds that one pass takes over whole groups of [`FAN`] rows.
pub const DEPTH: usize = FAN.ilog2() as usize;
/// The least period of [`StaggeredRows::late`].
pub const MIN_PERIOD: usize = MAX_LANES;

/// `count` rows, `pitch` bytes apart, which follow the `seen` ones that earlier calls took.
#[derive(Clone, Copy)]
pub struct InputRows<'a> {
    pub from: Span<'a>,
    pub pitch: isize,
    pub seen: usize,
    pub count: usize,
    /// Of elements, only so many columns are read.
    pub present: usize,
    /// The element that moments are taken about.
    pub origin: Span<'a>,
    /// For `count * present` lanes.
    pub prefetcher: Prefetcher<'a>,
}

/// What a loop works on. A complex number counts as two columns.
#[derive(Clone, Copy)]
pub struct StaggeredRows<'a> {
    pub rows: InputRows<'a>,
    /// The number of the first round to run. Round 0 takes elements, and later ones take states.
    pub first: usize,
    pub width: usize,
    /// The row of states that each round holds from call to call, and where the last round emits its rows. A row has
    /// `row` bytes, of whole vectors. Where a state has two parts, each takes half of the row.
    pub held: SpanMut<'a>,
    pub to: SpanMut<'a>,
    pub row: usize,
    /// For each round, a number above zero for each late column. They repeat after `period` columns, a power of two,
    /// and the next round's lie two periods further on.
    pub late: Span<'a>,
    pub period: usize,
}

loop_type!(StaggeredLoop(StaggeredRows));

/// The number of rows that have been emitted once the first `rows` have gone through so many `rounds`.
pub fn emitted(rows: usize, rounds: usize) -> usize {
    ((rows + 1) >> rounds).saturating_sub(1)
}

/// The loops of one reducer of real floats.
#[derive(Clone, Copy)]
pub struct StaggeredLoops {
    /// One round, of any rows.
    pub single: StaggeredLoop,
    /// [`DEPTH`] rounds, where `seen` and `count` are multiples of [`FAN`].
    pub deep: StaggeredLoop,
    /// The parts of a state.
    pub parts: usize,
}

pub fn loops(reducer: &Reducer, dtype: DType, isa: Isa) -> Option<StaggeredLoops> {
    fn of<V: Vector, R: Lanewise>(s: V::Target) -> Option<StaggeredLoops> {
        let (single, deep) = (compile!(on s, rounds::<V, R, false>), compile!(on s, rounds::<V, R, true>));
        Some(StaggeredLoops { single, deep, parts: R::PARTS })
    }
    with_vector!(tuned isa, dtype, s, V => match reducer {
        Reducer::Fold(Op::Add) => of::<V, Sum>(s),
        Reducer::Fold(Op::Multiply) => of::<V, Product>(s),
        Reducer::Moments => of::<V, Moments>(s),
        _ => None,
    })
}

/// A vector of one round's columns.
struct Pairing<V> {
    late: V,
    held: State<V>,
    weights: [V; 2],
}

impl<V: Vector> Pairing<V> {
    /// `a` in the columns that are late, and elsewhere `b`.
    #[inline(always)]
    fn choose(&self, a: State<V>, b: State<V>) -> State<V> {
        [self.late.where_positive(a[0], b[0]), self.late.where_positive(a[1], b[1])]
    }

    /// Takes a row with an even number, and emits a row of pairs.
    #[inline(always)]
    fn even<R: Lanewise>(&mut self, x: State<V>) -> State<V> {
        let held = std::mem::replace(&mut self.held, x);
        self.choose(R::merge(held, x, self.weights), held)
    }

    #[inline(always)]
    fn odd<R: Lanewise>(&mut self, x: State<V>) {
        self.held = self.choose(x, R::merge(self.held, x, self.weights));
    }
}

/// Takes the rows through one round, or through [`DEPTH`] of them if it is `DEEP`, a vector of columns at a time.
#[inline(always)]
fn rounds<V: Vector, R: Lanewise, const DEEP: bool>(s: V::Target, work: &StaggeredRows<'_>) {
    let (work @ StaggeredRows { rows, .. }, mut prefetcher) = (*work, work.rows.prefetcher);
    let (origin, down) = (V::splat(s, rows.origin.read()), (rows.count, rows.pitch));
    for column in (0..work.width.div_ceil(V::LANES)).map(|vector| vector * V::LANES) {
        let (from, lanes) = (rows.from + column * V::SIZE, rows.present.saturating_sub(column).min(V::LANES));
        macro_rules! down {
            ($row:ident => $state:expr) => {
                self::down::<V, R, DEEP>(
                    s,
                    &work,
                    column,
                    #[inline(always)]
                    |$row| $state,
                )
            };
        }
        if const { R::PARTS > 1 } && work.first > 0 {
            let from = from.grid([down, (2, work.row as isize / 2)]);
            down!(row => [V::new(s, from.get([row, 0])), V::new(s, from.get([row, 1]))]);
        } else if lanes == V::LANES {
            let from = from.grid([down]);
            down!(row => R::leaf(s, V::new(s, from.get([row])), origin));
        } else {
            down!(row => R::leaf(s, origin.with_first(lanes, from.offset(rows.pitch, row)), origin));
        }
        prefetcher.prefetch(rows.count * lanes);
    }
}

/// Goes down the vector of columns from `column` on. `read` gives the states of a row.
#[inline(always)]
fn down<V: Vector, R: Lanewise, const DEEP: bool>(
    s: V::Target,
    work: &StaggeredRows<'_>,
    column: usize,
    read: impl Fn(usize) -> State<V>,
) {
    let StaggeredRows { rows: InputRows { seen, count, .. }, first, row: bytes, period, .. } = *work;
    let (mut to, second_part, depth) =
        (work.to + column * V::SIZE, (R::PARTS - 1) * bytes / 2, if DEEP { DEPTH } else { 1 });
    let held = (work.held + column * V::SIZE).grid([(depth, bytes as isize), (2, second_part as isize)]);
    let late = (work.late + (column & (period - 1)) * V::SIZE).grid([(depth, (2 * period * V::SIZE) as isize)]);
    macro_rules! round {
        ($number:expr) => {{
            let number = $number % depth;
            let held = [V::new(s, held.get([number, 0])), V::new(s, held.get([number, 1]))];
            Pairing { late: V::new(s, late.get([number])), held, weights: even_weights(s, 1 << (first + number)) }
        }};
    }
    let (mut one, mut two, mut three) = (round!(0), round!(1), round!(2));
    for row in (0..count / if DEEP { FAN } else { 1 }).map(|step| step * if DEEP { FAN } else { 1 }) {
        macro_rules! pair {
            ($at:literal) => {{
                let pair = one.even::<R>(read(row + $at));
                one.odd::<R>(read(row + $at + 1));
                pair
            }};
        }
        let result = if DEEP {
            two.odd::<R>(pair!(0));
            three.odd::<R>(two.even::<R>(pair!(2)));
            two.odd::<R>(pair!(4));
            three.even::<R>(two.even::<R>(pair!(6)))
        } else if (seen + row).is_multiple_of(2) {
            one.even::<R>(read(row))
        } else {
            one.odd::<R>(read(row));
            continue;
        };
        // Row 0 completes no pair.
        if seen + row > 0 {
            R::write(result, [to, to + second_part], 0);
            to = to + bytes;
        }
    }
    for (number, round) in [one, two, three][..depth].iter().enumerate() {
        (0..R::PARTS).for_each(|part| held.set([number, part], round.held[part].lanes()));
    }
}
