//! The rounds of one staggered reduction, from a tile's rows to its blocks in their logical order.

use std::ops::Range;

use sateen_math::{DType, Op, Scalar};
use sateen_plan::backend::Address;

use crate::Isa;
use crate::kernel::tiling::Tiling;
use crate::loops::fold::FAN;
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
    parts: usize,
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
    /// The columns that they have. The others count as neutral.
    pub present: usize,
}

impl Ladder {
    /// For jobs of up to `each` blocks in a column, if there are loops that fold `dtype` by `op`. A block is longer
    /// than [`FAN`].
    pub fn new(
        (op, dtype): (Op, DType),
        [block, each]: [usize; 2],
        tiling: &Tiling,
        isa: Isa,
        arena: &mut Arena,
    ) -> Option<Ladder> {
        let real = if op == Op::Add { dtype.real() } else { dtype };
        let (loops, size, length) = (stagger::loops(op, real, isa)?, real.size(), tiling.row);
        let (parts, rounds) = (dtype.size() / size, block.ilog2() as usize);
        let (period, numbers) = ((parts * block).max(MIN_PERIOD), [0, 1].map(|n| Scalar::new(n).cast(real).to_bytes()));
        let mut late = Vec::with_capacity(2 * rounds * period * size);
        for round in 0..rounds {
            for lane in 0..2 * period {
                let first_block = (lane / parts).wrapping_mul(length).wrapping_neg();
                late.extend_from_slice(&numbers[first_block >> round & 1][..size]);
            }
        }
        // Rows a whole number of pages apart would be mistaken for each other in the processor's queue of stores.
        let row = (tiling.rows * dtype.size()).next_multiple_of(LINE) | LINE;
        let (chunk, finished) = (tiling.chunk, each + tiling.chunk / block + 1);
        let [held, first, second, waiting, finished] =
            [rounds, chunk.max(FAN) / 2, chunk.max(FAN) / 4, chunk / FAN + FAN, finished]
                .map(|rows| arena.reserve(rows * row));
        let pairs = [first, second];
        Some(Ladder { loops, rounds, length, size, parts, late, period, row, held, pairs, waiting, finished })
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
            self.run(scratch, columns, 0..DEPTH, rows, waiting + start % FAN * self.row, ahead.spread(self.parts));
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
        let rows = Rows { from: scratch + self.waiting, pitch: self.row as isize, numbers, present: columns.count };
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
        let &Ladder { size, parts, period, row, pairs: [mut spare, mut other], .. } = self;
        let Rows { mut from, mut pitch, mut numbers, present } = rows;
        let (width, mut present, phase) =
            (columns.count * parts, present * parts, (columns.first * parts) & (period - 1));
        while !rounds.is_empty() && !numbers.is_empty() {
            let (count, seen) = (numbers.len(), numbers.start);
            let deep = (count | seen) % FAN == 0 && rounds.len() >= DEPTH;
            let (run, depth) = if deep { (self.loops.deep, DEPTH) } else { (self.loops.single, 1) };
            let late = self.late.as_ptr() as Address + (2 * rounds.start * period + phase) * size;
            let held = scratch + self.held + rounds.start * row;
            let to = if depth == rounds.len() { end } else { scratch + spare };
            // SAFETY: as for `climb`, and each buffer has room for what it is given.
            unsafe { run(&Rounds { from, pitch, count, present, seen, width, held, to, row, late, period, ahead }) };
            (from, pitch, present, ahead) = (to, row as isize, width, Ahead::default());
            (rounds.start, spare, other) = (rounds.start + depth, other, spare);
            numbers = given(seen, depth)..given(seen + count, depth);
        }
    }

    /// Ends a job of so many `rows`. It copies its `blocks`, as each column counts those that begin in it, to their
    /// places among the `states`.
    ///
    /// # Safety
    /// `scratch` has seen those rows, which reach to the end of these blocks, and the places are writable.
    pub unsafe fn finish(
        &self,
        scratch: Address,
        columns: Columns,
        rows: usize,
        blocks: Range<usize>,
        states: Address,
    ) {
        let end = given(rows, DEPTH);
        // SAFETY: the caller's promise.
        unsafe {
            self.run_waiting(scratch, columns, end / FAN * FAN..end);
            match self.parts * self.size {
                4 => self.scatter::<u32>(scratch, columns, blocks, states as _),
                8 => self.scatter::<u64>(scratch, columns, blocks, states as _),
                _ => self.scatter::<u128>(scratch, columns, blocks, states as _),
            }
        }
    }

    unsafe fn scatter<E>(&self, scratch: Address, columns: Columns, blocks: Range<usize>, states: *mut E) {
        let (rounds, length, row) = (self.rounds, self.length, self.row);
        let first_block = |column: usize| (columns.place + column * length + (1 << rounds) - 1) >> rounds;
        for column in 0..columns.count {
            let (first, mut from) =
                (first_block(column), (scratch + self.finished + column * size_of::<E>()) as *const E);
            for block in first + blocks.start..first_block(column + 1).min(first + blocks.end) {
                // SAFETY: as for `finish`.
                unsafe { states.add(block).write_unaligned(from.read()) };
                from = from.wrapping_byte_add(row);
            }
        }
    }
}
