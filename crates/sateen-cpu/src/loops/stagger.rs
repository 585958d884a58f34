//! Rounds of the tree down the columns of a tile, where some columns pair their rows from the first and the *late* ones
//! from the second.
//!
//! A pair is given when the late columns have theirs: after the third row, and every second one from there. Until then
//! each round holds one row, with what each column has of it.

use std::marker::PhantomData;

use sateen_math::{DType, Op};
use sateen_plan::backend::Address;

use super::fold::{FAN, Fold, Greatest, Least, Product, Sum};
use super::traffic::Ahead;
use super::vector::{Vector, with_vector};
use crate::isa::{Compiled, Isa, Loop, Target};

/// The rounds that one pass takes over whole groups of [`FAN`] rows.
pub const DEPTH: usize = FAN.ilog2() as usize;
/// The least period of [`Rounds::late`]: the most lanes of a vector.
pub const MIN_PERIOD: usize = 16;

/// What a loop works on. It counts columns in real numbers.
#[derive(Clone, Copy)]
pub struct Rounds {
    /// `count` rows of `present` columns, `pitch` bytes apart. It reads nothing else there.
    pub from: Address,
    pub pitch: isize,
    pub count: usize,
    pub present: usize,
    /// The rows that came before.
    pub seen: usize,
    /// The columns, of which those that are not present count as neutral.
    pub width: usize,
    /// Each round's row, kept from call to call, and where the last one's pairs go. These rows are whole vectors, `row`
    /// bytes each.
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

/// The loops that fold real floats by one operation.
#[derive(Clone, Copy)]
pub struct Loops {
    /// One round, of any rows.
    pub single: Compiled<Rounds>,
    /// [`DEPTH`] rounds, where `seen` and `count` are multiples of [`FAN`].
    pub deep: Compiled<Rounds>,
}

pub fn loops(op: Op, dtype: DType, isa: Isa) -> Option<Loops> {
    fn of<S: Target, V: Vector, F: Fold>() -> Option<Loops> {
        Some(Loops { single: S::compile::<Down<V, F, false>>(), deep: S::compile::<Down<V, F, true>>() })
    }
    with_vector!(isa, dtype, S, V => match op {
        Op::Add => of::<S, V, Sum>(),
        Op::Multiply => of::<S, V, Product>(),
        Op::Minimum => of::<S, V, Least>(),
        Op::Maximum => of::<S, V, Greatest>(),
        _ => None,
    })
}

/// A vector of one round's columns. Each method needs the processor to have `V`.
#[derive(Clone, Copy)]
struct Round<V> {
    late: V,
    held: V,
}

impl<V: Vector> Round<V> {
    /// Takes a row with an even number, and gives the pair before it.
    #[inline(always)]
    unsafe fn even<F: Fold>(&mut self, x: V) -> V {
        let held = std::mem::replace(&mut self.held, x);
        // SAFETY: the caller's promise.
        unsafe { V::where_positive(self.late, F::merge(held, x), held) }
    }

    #[inline(always)]
    unsafe fn odd<F: Fold>(&mut self, x: V) {
        // SAFETY: the caller's promise.
        self.held = unsafe { V::where_positive(self.late, x, F::merge(self.held, x)) };
    }
}

struct Down<V, F, const DEEP: bool>(PhantomData<(V, F)>);

impl<V: Vector, F: Fold, const DEEP: bool> Down<V, F, DEEP> {
    /// Goes down a vector of columns. `read` gives the one at an address.
    ///
    /// # Safety
    /// As for [`Loop::run`], and the rounds have this column.
    #[inline(always)]
    unsafe fn down(work: &Rounds, column: usize, read: impl Fn(Address) -> V) {
        let size = size_of::<V::Element>();
        let (from, mut to, held) = (work.from + column * size, work.to + column * size, work.held + column * size);
        let (late, depth) = (work.late + (column & (work.period - 1)) * size, if DEEP { DEPTH } else { 1 });
        // SAFETY: the caller's promise.
        unsafe {
            let mut rounds = [Round { late: V::read(late, 0), held: V::read(held, 0) }; DEPTH];
            for (number, round) in rounds[..depth].iter_mut().enumerate() {
                let (late, held) = (late + 2 * number * work.period * size, held + number * work.row);
                *round = Round { late: V::read(late, 0), held: V::read(held, 0) };
            }
            let ([first, second, third], mut row) = (&mut rounds, 0);
            while row < work.count {
                macro_rules! next {
                    () => {{
                        row += 1;
                        read(from.wrapping_add_signed((row - 1) as isize * work.pitch))
                    }};
                }
                macro_rules! pair {
                    () => {{
                        let pair = first.even::<F>(next!());
                        first.odd::<F>(next!());
                        pair
                    }};
                }
                // What is made of the rows before the first is never given.
                let (before, result) = if DEEP {
                    second.odd::<F>(pair!());
                    third.odd::<F>(second.even::<F>(pair!()));
                    second.odd::<F>(pair!());
                    let result = third.even::<F>(second.even::<F>(pair!()));
                    (work.seen + row - FAN, result)
                } else if (work.seen + row).is_multiple_of(2) {
                    (work.seen + row, first.even::<F>(next!()))
                } else {
                    first.odd::<F>(next!());
                    continue;
                };
                if before > 0 {
                    result.write(to, 0);
                    to += work.row;
                }
            }
            for (number, round) in rounds[..depth].iter().enumerate() {
                round.held.write(held + number * work.row, 0);
            }
        }
    }
}

impl<V: Vector, F: Fold, const DEEP: bool> Loop for Down<V, F, DEEP> {
    type Arguments = Rounds;

    #[inline(always)]
    unsafe fn run<S: Target>(work: &Rounds) {
        let (work, mut ahead, mut column) = (&{ *work }, work.ahead, 0);
        // SAFETY: `Rounds` promises the rows and the queue.
        unsafe {
            while column < work.width {
                let (lanes, neutral) = (work.present.saturating_sub(column).min(V::LANES), V::splat(F::NEUTRAL.into()));
                if lanes == V::LANES {
                    Self::down(
                        work,
                        column,
                        #[inline(always)]
                        |from| V::read(from, 0),
                    );
                } else {
                    Self::down(
                        work,
                        column,
                        #[inline(always)]
                        |from| V::first(from, lanes, neutral),
                    );
                }
                ahead.prefetch(work.count * lanes);
                column += V::LANES;
            }
        }
    }
}
