//! The rounds of one staggered reduction: from a tile's rows to the states of its subtrees, in their logical order.

use std::ops::Range;

use sateen_plan::backend::Address;

use crate::loops::prefetch::Prefetcher;
use crate::loops::reduce::stagger::{DEPTH, StaggeredRows, emitted};
use crate::loops::reduce::{FAN, merge};
use crate::prepare::kernel::staggered::StaggeredTree;

/// The columns of a tile.
#[derive(Clone, Copy)]
pub struct TileColumns {
    /// The first one's number, and the logical place of its first element.
    pub first: usize,
    pub place: usize,
    pub count: usize,
}

/// Rows to reduce.
pub struct InputRows {
    pub from: Address,
    /// The bytes from one row to the next.
    pub pitch: isize,
    /// Their numbers, from the start of a job.
    pub numbers: Range<usize>,
    /// How many of the tile's columns they have. The last shifted tile lacks one, and the subtree that needs it is
    /// redone.
    pub present: usize,
    /// The element that moments are taken about.
    pub origin: Address,
}

impl StaggeredTree {
    /// Takes up to a chunk of rows.
    ///
    /// # Safety
    /// `scratch` is laid out for this tree and has seen the job's earlier rows. These are readable, and start before
    /// the end of the job's last subtree.
    pub unsafe fn push_rows(&self, scratch: Address, columns: TileColumns, rows: InputRows, prefetcher: Prefetcher) {
        let ([start, end], waiting) =
            ([rows.numbers.start, rows.numbers.end].map(|rows| emitted(rows, DEPTH)), scratch + self.waiting);
        let ready = start / FAN * FAN..end / FAN * FAN;
        // SAFETY: the caller's promise, and fewer than `FAN` rows were waiting.
        unsafe {
            self.run(scratch, columns, 0..DEPTH, rows, waiting + start % FAN * self.row, prefetcher.spread(self.reals));
            if !ready.is_empty() {
                let rest = waiting + ready.len() * self.row;
                self.run_waiting(scratch, columns, ready);
                std::ptr::copy_nonoverlapping(rest as *const u8, waiting as *mut u8, end % FAN * self.row);
            }
        }
    }

    /// Takes the waiting rows, which have these `numbers`, through the later rounds.
    unsafe fn run_waiting(&self, scratch: Address, columns: TileColumns, numbers: Range<usize>) {
        let to = scratch + self.finished + emitted(numbers.start, self.rounds - DEPTH) * self.row;
        let (from, pitch) = (scratch + self.waiting, self.row as isize);
        let rows = InputRows { from, pitch, numbers, present: columns.count, origin: merge::zeros().address };
        // SAFETY: as for `push_rows`.
        unsafe { self.run(scratch, columns, DEPTH..self.rounds, rows, to, Prefetcher::default()) }
    }

    /// Takes rows through some `rounds`, the last of which emits to `end`.
    unsafe fn run(
        &self,
        scratch: Address,
        columns: TileColumns,
        mut rounds: Range<usize>,
        rows: InputRows,
        end: Address,
        mut prefetcher: Prefetcher,
    ) {
        let &StaggeredTree { size, reals, period, row, pairs: [mut spare, mut other], .. } = self;
        let InputRows { mut from, mut pitch, mut numbers, present, origin } = rows;
        let (width, mut present, phase) =
            (columns.count * reals, present * reals, (columns.first * reals) & (period - 1));
        while !rounds.is_empty() && !numbers.is_empty() {
            let (first, count, seen) = (rounds.start, numbers.len(), numbers.start);
            let deep = (count | seen) % FAN == 0 && rounds.len() >= DEPTH;
            let (run, depth) = if deep { (self.loops.deep, DEPTH) } else { (self.loops.single, 1) };
            let late = self.late.as_ptr() as Address + (2 * first * period + phase) * size;
            let held = scratch + self.held + first * row;
            let to = if depth == rounds.len() { end } else { scratch + spare };
            // SAFETY: as for `push_rows`, and each buffer has space for what is emitted.
            unsafe {
                run(&StaggeredRows {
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
                    prefetcher,
                })
            };
            (from, pitch, present, prefetcher) = (to, row as isize, width, Prefetcher::default());
            (rounds.start, spare, other) = (first + depth, other, spare);
            numbers = emitted(seen, depth)..emitted(seen + count, depth);
        }
    }

    /// Ends a job of so many `rows`. It copies the states of each column's `subtrees` to their logical places.
    ///
    /// # Safety
    /// `scratch` has seen those rows, which reach to the end of these subtrees. The `pointers` are the launch's.
    pub unsafe fn finish(
        &self,
        scratch: Address,
        columns: TileColumns,
        rows: usize,
        subtrees: Range<usize>,
        pointers: &[Address],
    ) {
        let end = emitted(rows, DEPTH);
        // SAFETY: the caller's promise.
        unsafe {
            self.run_waiting(scratch, columns, end / FAN * FAN..end);
            for (part, &pointer) in self.pointers.iter().enumerate() {
                let places = [scratch + self.finished + part * self.row / 2, pointers[pointer]];
                match self.reals * self.size {
                    4 => self.scatter::<u32>(places, columns, subtrees.clone()),
                    8 => self.scatter::<u64>(places, columns, subtrees.clone()),
                    _ => self.scatter::<u128>(places, columns, subtrees.clone()),
                }
            }
        }
    }

    unsafe fn scatter<E>(&self, [finished, states]: [Address; 2], columns: TileColumns, subtrees: Range<usize>) {
        let (rounds, length, row) = (self.rounds, self.length, self.row);
        let first_subtree = |column: usize| (columns.place + column * length + (1 << rounds) - 1) >> rounds;
        for column in 0..columns.count {
            let (first, mut from) = (first_subtree(column), (finished as *const E).wrapping_add(column));
            for subtree in first + subtrees.start..first_subtree(column + 1).min(first + subtrees.end) {
                // SAFETY: as for `finish`.
                unsafe { (states as *mut E).add(subtree).write_unaligned(from.read()) };
                from = from.wrapping_byte_add(row);
            }
        }
    }

    /// Copies the state of one `subtree` to its place, from where each `part` lies.
    ///
    /// # Safety
    /// Those are readable, and the `pointers` are the launch's.
    pub unsafe fn put(&self, subtree: usize, part: impl Fn(usize) -> Address, pointers: &[Address]) {
        let size = self.reals * self.size;
        for (number, &pointer) in self.pointers.iter().enumerate() {
            let to = pointers[pointer] + subtree * size;
            // SAFETY: the caller's promise.
            unsafe { std::ptr::copy_nonoverlapping(part(number) as *const u8, to as *mut u8, size) };
        }
    }
}
