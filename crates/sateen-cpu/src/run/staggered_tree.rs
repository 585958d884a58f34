//! The rounds of one staggered reduction: from a tile's rows to the states of its subtrees, in their logical order.

use std::ops::Range;

use crate::hardware::cache::Prefetcher;
use crate::hardware::span::{Pointer, Span, SpanMut};
use crate::loops::block::Blocks;
use crate::loops::copy::with_size;
use crate::loops::reduce::FAN;
use crate::loops::reduce::stagger::{DEPTH, InputRows, StaggeredRows, emitted};
use crate::prepare::kernel::staggered::StaggeredTree;

/// A tree at work on the columns of one tile.
#[derive(Clone, Copy)]
pub struct TileTree<'a> {
    pub tree: &'a StaggeredTree,
    pub scratch: SpanMut<'a>,
    /// The first column's number, the logical place of its first element, and the number of columns.
    pub first: usize,
    pub place: usize,
    pub columns: usize,
}

impl<'a> TileTree<'a> {
    /// Takes up to a chunk of rows, with its columns counted in elements. The last shifted tile lacks a column, and the
    /// subtree that needs that one is redone.
    pub fn push(self, rows: InputRows<'a>) {
        let (StaggeredTree { row, reals, copier, .. }, waiting) = (self.tree, self.scratch + self.tree.waiting);
        let [start, end] = [rows.seen, rows.seen + rows.count].map(|rows| emitted(rows, DEPTH));
        let rows = InputRows { present: rows.present * reals, prefetcher: rows.prefetcher.spread(*reals), ..rows };
        self.run(0..DEPTH, rows, waiting + start % FAN * row);
        let ready = start / FAN * FAN..end / FAN * FAN;
        self.run_waiting(ready.clone());
        if !ready.is_empty() && end % FAN > 0 {
            copier.copy_run((waiting + ready.len() * row).read_only(), waiting, end % FAN * row);
        }
    }

    /// Takes the waiting rows, which have these `numbers`, through the later rounds.
    fn run_waiting(self, numbers: Range<usize>) {
        let StaggeredTree { rounds, row, reals, waiting, finished, .. } = *self.tree;
        let (from, seen, present) = ((self.scratch + waiting).read_only(), numbers.start, self.columns * reals);
        let (origin, prefetcher) = (Blocks::zeros().span, Prefetcher::default());
        let rows = InputRows { from, pitch: row as isize, seen, count: numbers.len(), present, origin, prefetcher };
        self.run(DEPTH..rounds, rows, self.scratch + finished + emitted(seen, rounds - DEPTH) * row)
    }

    /// Takes rows through some `rounds`, the last of which emits to `end`.
    fn run(self, mut rounds: Range<usize>, mut rows: InputRows<'a>, end: SpanMut<'a>) {
        let StaggeredTree { loops, size, reals, period, row, pairs: [mut spare, mut other], .. } = *self.tree;
        let (width, phase) = (self.columns * reals, (self.first * reals) & (period - 1));
        while !rounds.is_empty() && rows.count > 0 {
            let deep = (rows.count | rows.seen).is_multiple_of(FAN) && rounds.len() >= DEPTH;
            let (first, (function, depth)) = (rounds.start, if deep { (loops.deep, DEPTH) } else { (loops.single, 1) });
            let late = Span::of(&self.tree.late) + (2 * first * period + phase) * size;
            let (held, to) = (
                self.scratch + self.tree.held + first * row,
                if depth == rounds.len() { end } else { self.scratch + spare },
            );
            function.run(&StaggeredRows { rows, first, width, held, to, row, late, period });
            let (seen, prefetcher) = (emitted(rows.seen, depth), Prefetcher::default());
            let count = emitted(rows.seen + rows.count, depth) - seen;
            rows = InputRows {
                from: to.read_only(),
                pitch: row as isize,
                seen,
                count,
                present: width,
                prefetcher,
                ..rows
            };
            (rounds.start, spare, other) = (first + depth, other, spare);
        }
    }

    /// Ends a job of so many `rows`. It copies the states of each column's `subtrees` to their logical places.
    pub fn finish(self, rows: usize, subtrees: Range<usize>, pointers: &[Pointer<'_>]) {
        let (&StaggeredTree { rounds, length, row, .. }, end) = (self.tree, emitted(rows, DEPTH));
        self.run_waiting(end / FAN * FAN..end);
        let first_subtree = |column: usize| (self.place + column * length + (1 << rounds) - 1) >> rounds;
        for (part, &pointer) in self.tree.pointers.iter().enumerate() {
            let (finished, states) = (self.scratch + self.tree.finished + part * row / 2, pointers[pointer].writable());
            with_size!(self.tree.reals * self.tree.size, E => for column in 0..self.columns {
                let first = first_subtree(column) + subtrees.start;
                let count = first_subtree(column + 1).saturating_sub(first).min(subtrees.len());
                let from = (finished + column * size_of::<E>()).grid::<E, 1>([(count, row as isize)]);
                let to = (states + first * size_of::<E>()).items(count);
                (0..count).for_each(|subtree| to.set([subtree], from.get([subtree])));
            })
        }
    }
}
