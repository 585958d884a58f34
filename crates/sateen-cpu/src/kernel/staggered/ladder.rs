//! The rounds of one staggered reduction, from a tile's rows to its blocks in their logical order.

use std::ops::Range;

use sateen_math::{DType, Op, Scalar};
use sateen_plan::backend::Address;
use sateen_plan::kernel::Store;
use sateen_plan::reducer::Reducer;

use crate::Isa;
use crate::kernel::tiling::Tiling;
use crate::loops::fold::FAN;
use crate::loops::merge;
use crate::loops::stagger::{self, DEPTH, Loops, MIN_PERIOD, Rounds, given};
use crate::loops::traffic::{Ahead, LINE};
use crate::memory::Arena;

pub struct Ladder {
    loops: Loops,
    rounds: usize,
    /// The elements of a column.
    length: usize,
    /// The bytes of a real number, and how many of those make an element.
    size: usize,
    reals: usize,
    /// The launch's pointer to each part of the states.
    pointers: Vec<usize>,
    /// The numbers for [`Rounds::late`], and their period.
    late: Vec<u8>,
    period: usize,
    /// The bytes of a row in scratch memory.
    row: usize,
    /// Offsets in scratch memory: of the rows that the rounds hold, and of two buffers for their pairs in turn.
    held: usize,
    pairs: [usize; 2],
    /// The same, of what the first [`DEPTH`] rounds give, which waits until there are [`FAN`] rows, and of the blocks.
    waiting: usize,
    finished: usize,
}

/// The columns of a tile.
#[derive(Clone, Copy)]
pub struct Columns {
    /// The first one's number, and the logical place of its first element.
    pub first: usize,
    pub place: usize,
    pub count: usize,
}

/// Rows to reduce.
pub struct Rows {
    pub from: Address,
    /// The bytes from one row to the next.
    pub pitch: isize,
    /// Their numbers, from the start of a job.
    pub numbers: Range<usize>,
    /// The columns that they have. A block that needs another means nothing.
    pub present: usize,
    /// The element that moments are taken about.
    pub origin: Address,
}

impl Ladder {
    /// For jobs of up to `each` blocks in a column, if the reducer has loops. It takes its parts' pointers from
    /// `stores`. A block is longer than [`FAN`].
    pub fn new<'a>(
        (reducer, dtype): (&Reducer, DType),
        stores: impl Iterator<Item = &'a Store>,
        [block, each]: [usize; 2],
        (tiling, isa): (&Tiling, Isa),
        arena: &mut Arena,
    ) -> Option<Ladder> {
        let real = if *reducer == Reducer::Fold(Op::Add) { dtype.real() } else { dtype };
        let (loops, size, length) = (stagger::loops(reducer, real, isa)?, real.size(), tiling.row);
        let pointers = stores.take(loops.parts).map(|store| store.pointer).collect();
        let (reals, rounds) = (dtype.size() / size, block.ilog2() as usize);
        let (period, numbers) = ((reals * block).max(MIN_PERIOD), [0, 1].map(|n| Scalar::new(n).cast(real).to_bytes()));
        let mut late = Vec::with_capacity(2 * rounds * period * size);
        for round in 0..rounds {
            for lane in 0..2 * period {
                let first_block = (lane / reals).wrapping_mul(length).wrapping_neg();
                late.extend_from_slice(&numbers[first_block >> round & 1][..size]);
            }
        }
        // Rows a whole number of pages apart would be mistaken for each other in the processor's queue of stores.
        let row = loops.parts * ((tiling.rows * dtype.size()).next_multiple_of(LINE) | LINE);
        let (chunk, finished) = (tiling.chunk, each + tiling.chunk / block + 1);
        let [held, first, second, waiting, finished] =
            [rounds, chunk.max(FAN) / 2, chunk.max(FAN) / 4, chunk / FAN + FAN, finished]
                .map(|rows| arena.reserve(rows * row));
        let pairs = [first, second];
        Some(Ladder { loops, rounds, length, size, reals, pointers, late, period, row, held, pairs, waiting, finished })
    }

    /// Takes up to a chunk of rows.
    ///
    /// # Safety
    /// `scratch` is laid out for this ladder and has seen the job's earlier rows. These are readable, and start before
    /// the end of the job's last block.
    pub unsafe fn climb(&self, scratch: Address, columns: Columns, rows: Rows, ahead: Ahead) {
        let ([start, end], waiting) =
            ([rows.numbers.start, rows.numbers.end].map(|rows| given(rows, DEPTH)), scratch + self.waiting);
        let ready = start / FAN * FAN..end / FAN * FAN;
        // SAFETY: the caller's promise, and fewer than `FAN` rows were waiting.
        unsafe {
            self.run(scratch, columns, 0..DEPTH, rows, waiting + start % FAN * self.row, ahead.spread(self.reals));
            if !ready.is_empty() {
                let rest = waiting + ready.len() * self.row;
                self.run_waiting(scratch, columns, ready);
                std::ptr::copy_nonoverlapping(rest as *const u8, waiting as *mut u8, end % FAN * self.row);
            }
        }
    }

    /// Takes the waiting rows, which have these `numbers`, through the later rounds.
    unsafe fn run_waiting(&self, scratch: Address, columns: Columns, numbers: Range<usize>) {
        let to = scratch + self.finished + given(numbers.start, self.rounds - DEPTH) * self.row;
        let (from, pitch) = (scratch + self.waiting, self.row as isize);
        let rows = Rows { from, pitch, numbers, present: columns.count, origin: merge::zeros().address };
        // SAFETY: as for `climb`.
        unsafe { self.run(scratch, columns, DEPTH..self.rounds, rows, to, Ahead::default()) }
    }

    /// Takes rows through some `rounds`, the last of which gives to `end`.
    unsafe fn run(
        &self,
        scratch: Address,
        columns: Columns,
        mut rounds: Range<usize>,
        rows: Rows,
        end: Address,
        mut ahead: Ahead,
    ) {
        let &Ladder { size, reals, period, row, pairs: [mut spare, mut other], .. } = self;
        let Rows { mut from, mut pitch, mut numbers, present, origin } = rows;
        let (width, mut present, phase) =
            (columns.count * reals, present * reals, (columns.first * reals) & (period - 1));
        while !rounds.is_empty() && !numbers.is_empty() {
            let (first, count, seen) = (rounds.start, numbers.len(), numbers.start);
            let deep = (count | seen) % FAN == 0 && rounds.len() >= DEPTH;
            let (run, depth) = if deep { (self.loops.deep, DEPTH) } else { (self.loops.single, 1) };
            let late = self.late.as_ptr() as Address + (2 * first * period + phase) * size;
            let held = scratch + self.held + first * row;
            let to = if depth == rounds.len() { end } else { scratch + spare };
            // SAFETY: as for `climb`, and each buffer has room for what it is given.
            unsafe {
                run(&Rounds {
                    first,
                    from,
                    pitch,
                    count,
                    width,
                    present,
                    seen,
                    origin,
                    held,
                    to,
                    row,
                    late,
                    period,
                    ahead,
                })
            };
            (from, pitch, present, ahead) = (to, row as isize, width, Ahead::default());
            (rounds.start, spare, other) = (first + depth, other, spare);
            numbers = given(seen, depth)..given(seen + count, depth);
        }
    }

    /// Ends a job of so many `rows`. It copies its `blocks`, as each column counts those that begin in it, to their
    /// places among the states.
    ///
    /// # Safety
    /// `scratch` has seen those rows, which reach to the end of these blocks. The `pointers` are the launch's.
    pub unsafe fn finish(
        &self,
        scratch: Address,
        columns: Columns,
        rows: usize,
        blocks: Range<usize>,
        pointers: &[Address],
    ) {
        let end = given(rows, DEPTH);
        // SAFETY: the caller's promise.
        unsafe {
            self.run_waiting(scratch, columns, end / FAN * FAN..end);
            for (part, &pointer) in self.pointers.iter().enumerate() {
                let places = [scratch + self.finished + part * self.row / 2, pointers[pointer]];
                match self.reals * self.size {
                    4 => self.scatter::<u32>(places, columns, blocks.clone()),
                    8 => self.scatter::<u64>(places, columns, blocks.clone()),
                    _ => self.scatter::<u128>(places, columns, blocks.clone()),
                }
            }
        }
    }

    unsafe fn scatter<E>(&self, [finished, states]: [Address; 2], columns: Columns, blocks: Range<usize>) {
        let (rounds, length, row) = (self.rounds, self.length, self.row);
        let first_block = |column: usize| (columns.place + column * length + (1 << rounds) - 1) >> rounds;
        for column in 0..columns.count {
            let (first, mut from) = (first_block(column), (finished as *const E).wrapping_add(column));
            for block in first + blocks.start..first_block(column + 1).min(first + blocks.end) {
                // SAFETY: as for `finish`.
                unsafe { (states as *mut E).add(block).write_unaligned(from.read()) };
                from = from.wrapping_byte_add(row);
            }
        }
    }

    /// Copies the state of one `block` to its place, from where each `part` lies.
    ///
    /// # Safety
    /// Those are readable, and the `pointers` are the launch's.
    pub unsafe fn put(&self, block: usize, part: impl Fn(usize) -> Address, pointers: &[Address]) {
        let size = self.reals * self.size;
        for (number, &pointer) in self.pointers.iter().enumerate() {
            let to = pointers[pointer] + block * size;
            // SAFETY: the caller's promise.
            unsafe { std::ptr::copy_nonoverlapping(part(number) as *const u8, to as *mut u8, size) };
        }
    }
}
