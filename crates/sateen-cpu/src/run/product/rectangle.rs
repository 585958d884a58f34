//! Computes one rectangle of a product after another.

use std::ops::Range;

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_plan::backend::Address;
use sateen_plan::task::{Epilogue, Matmul};
use smallvec::SmallVec;

use super::factors::{Panels, corner, position};
use crate::hardware::cache::{ENTRY, FAR_BYTES, PrefetchQueue};
use crate::hardware::span::{Span, SpanMut};
use crate::launch::Launch;
use crate::loops::BLOCK;
use crate::loops::block::{Blocks, Operands};
use crate::loops::copy::Dim;
use crate::loops::product::{GROUP, Patches};
use crate::prepare::product::rectangles::{MAX_PREFETCHES, Rectangles, SMALL_BYTES, Stream};
use crate::run::machine::Machine;

/// A matrix to prefetch: its first element, the size of each, and for each axis an extent and a stride in elements.
type Upcoming<'a> = (Span<'a>, usize, [(usize, isize); 2]);

/// Lists at `to` the lines of those `matrices` that have dense rows or columns, as far as there is space.
fn list<'a>(to: SpanMut<'a>, matrices: &[Upcoming<'_>]) -> PrefetchQueue<'a> {
    let mut listed = 0;
    for &(first, size, dims) in matrices {
        let [inner, outer] =
            if dims[0].1 == 1 && (dims[1].1 != 1 || dims[0].0 > dims[1].0) { dims } else { [dims[1], dims[0]] };
        let ((rows, pitch), bytes) = match inner {
            (extent, 1) if outer.1 == extent as isize => ((1, 0), outer.0 * extent * size),
            (extent, 1) => (outer, extent * size),
            _ => continue,
        };
        let pairs = bytes.div_ceil(FAR_BYTES).min(MAX_PREFETCHES);
        for row in 0..rows.min((MAX_PREFETCHES - listed) / pairs) {
            let (start, entries) =
                (first.offset(row as isize * pitch, size), (to + listed * ENTRY).items::<Address>(pairs));
            (0..pairs).for_each(|pair| entries.set([pair], (start + pair * FAR_BYTES).address()));
            listed += pairs;
        }
    }
    PrefetchQueue::new(to.read_only(), listed, 0)
}

/// The rectangle that a thread is at.
pub struct Rectangle<'a> {
    product: &'a Rectangles,
    launch: Launch<'a>,
    scratch: SpanMut<'a>,
    epilogue: Option<Machine<'a>>,
    /// The number of its matrix, its first row and column, and its extents.
    matrix: usize,
    origin: [usize; 2],
    rows: usize,
    columns: usize,
    /// What the next terms, or the next matrices, need.
    later: PrefetchQueue<'a>,
}

impl<'a> Rectangle<'a> {
    pub fn new(product: &'a Rectangles, launch: Launch<'a>, scratch: SpanMut<'a>) -> Rectangle<'a> {
        let (epilogue, later) =
            (product.epilogue.as_ref().map(|tiled| Machine::new(tiled, launch, scratch)), Default::default());
        Rectangle { product, launch, scratch, epilogue, matrix: 0, origin: [0; 2], rows: 0, columns: 0, later }
    }

    /// Where a row of the rectangle goes, if there is no epilogue.
    fn result(&self, row: usize) -> SpanMut<'a> {
        let (Matmul { m, n, result, .. }, [first, column]) = (&self.product.matmul, self.origin);
        let within = if self.product.swapped { column * m + first + row } else { (first + row) * n + column };
        self.launch.writable(2) + (self.matrix * m * n + within) * result.size()
    }

    /// Where the band from `row` on has its sums in an `entry` of the stack, and the elements from row to row.
    fn sums(&self, entry: usize, row: usize) -> (SpanMut<'a>, usize) {
        let Rectangles { ref matmul, columns, band, depth, ref scratch, .. } = *self.product;
        let bands = if matmul.k <= depth { 0 } else { row / band };
        match scratch.sums.get(entry) {
            Some(&offset) => (self.scratch + offset + bands * scratch.band, columns),
            None => (self.result(row), matmul.n),
        }
    }

    /// Computes the rectangle with this number, among those of all the matrices.
    pub fn compute(&mut self, number: usize) {
        let (product, [down, along]) = (self.product, self.product.counts());
        let (&Matmul { m, n, k, ref left, ref right, .. }, size) = (&product.matmul, product.copiers[0].size);
        (self.matrix, self.origin) =
            (number / (along * down), [number / along % down * product.rows, number % along * product.columns]);
        (self.rows, self.columns) = (product.rows.min(m - self.origin[0]), product.columns.min(n - self.origin[1]));
        let starts = corner(&product.matmul, self.matrix, self.origin);
        let [a, b] =
            [0, 1].map(|side| self.launch.readable(side ^ usize::from(product.swapped)).offset(starts[side], size));
        for first in (0..k.div_ceil(product.depth)).map(|step| step * product.depth) {
            if self.launch.workers.stop.is_due() {
                return;
            }
            let (terms, to) = (first..k.min(first + product.depth), self.scratch + product.scratch.prefetch_lists[1]);
            let next_right = |stride: isize| {
                (b.offset(stride, size), size, [(k.min(product.depth), right.row), (self.columns, right.column)])
            };
            // With few rows, fetching the right factor is much of the work.
            self.later = match (left.batch.last(), right.batch.last()) {
                _ if !product.prefetches || self.rows > 256 => PrefetchQueue::default(),
                _ if terms.end < k => {
                    let next = a.offset(terms.end as isize * left.column, size);
                    let next_left = (next, size, [(self.rows, left.row), (product.depth, left.column)]);
                    list(to, &[next_right(terms.end as isize * right.row), next_left][..1 + usize::from(left.row == 1)])
                }
                _ if along > 1 => list(to, &[next_right(self.columns as isize * right.column)]),
                (Some(&to_left), Some(&to_right)) if down == 1 && first == 0 => {
                    let next_left = (a.offset(to_left, size), size, [(m, left.row), (k, left.column)]);
                    let bytes = m * n * product.copiers[1].size;
                    let next_result = ((self.result(0) + bytes).read_only(), 1, [(1, bytes as isize), (bytes, 1)]);
                    list(
                        to,
                        &[next_right(to_right), next_left, next_result][..2 + usize::from(self.epilogue.is_none())],
                    )
                }
                _ => PrefetchQueue::default(),
            };
            let panels =
                product.right(self.scratch, b.offset(first as isize * right.row, size), [terms.len(), self.columns]);
            let (a, block) = (a.offset(first as isize * left.column, size), first / PRODUCT_BLOCK);
            for row in (0..self.rows.div_ceil(product.band)).map(|band| band * product.band) {
                let rows = row..self.rows.min(row + product.band);
                self.add_terms(rows.clone(), terms.clone(), a, &panels);
                if terms.end == k || terms.end.is_multiple_of(PRODUCT_BLOCK) {
                    self.end_block(rows, block, terms.end == k);
                }
            }
        }
    }

    /// What to prefetch while some `rows` take some `terms`: the left factor and the sums of the next rows, and what the
    /// epilogue will need for these.
    fn upcoming(
        &self,
        rows: Range<usize>,
        terms: Range<usize>,
        first: Span<'a>,
        sums: (Span<'a>, usize),
    ) -> PrefetchQueue<'a> {
        let (product, tall, mut matrices) = (self.product, rows.len(), SmallVec::<[Upcoming<'_>; 4]>::new());
        let (Matmul { batch, left, k, .. }, stored) = (&product.matmul, product.copiers[0].size);
        for &Stream { pointer, size, ref access } in product.streams.iter().filter(|_| terms.end == *k) {
            let (pitch, corner) = (access.strides[batch.len()], position(batch, &access.strides, self.matrix));
            let start =
                access.offset + corner + (self.origin[0] + rows.start) as isize * pitch + self.origin[1] as isize;
            matrices.push((
                self.launch.readable(pointer).offset(start, size),
                size,
                [(tall, pitch), (self.columns, 1)],
            ));
        }
        if left.row == 1 {
            // Each line of a dense column serves several patches. So each of those fetches its share of the next lines.
            let group = product.group.max((FAR_BYTES / stored).next_multiple_of(tall));
            let (next, share) = (rows.start - rows.start % group + group, (terms.len() * tall).div_ceil(group));
            let skipped = rows.start % group / tall * share;
            if next < self.rows && skipped < terms.len() {
                let dims = [(group.min(self.rows - next), 1), (share.min(terms.len() - skipped), left.column)];
                matrices.push((first.offset(next as isize + skipped as isize * left.column, stored), stored, dims));
            }
        } else if rows.end < self.rows {
            let next = first.offset(rows.end as isize * left.row, stored);
            matrices.push((next, stored, [(tall, left.row), (terms.len(), left.column)]));
        }
        // If all the terms are taken at once, each band has its sums where the last one had.
        if rows.end < self.rows && (*k > product.depth || product.scratch.sums.is_empty()) {
            matrices.push((sums.0, product.size, [(tall, sums.1 as isize), (self.columns, 1)]));
        }
        list(self.scratch + product.scratch.prefetch_lists[0], &matrices)
    }

    /// Runs the chains of a band's `rows` through some `terms`. `first` is the left factor's first of those in row 0.
    #[inline]
    fn add_terms(&mut self, rows: Range<usize>, terms: Range<usize>, first: Span<'a>, panels: &[Panels<'a>; 2]) {
        let (product, count) = (self.product, terms.len());
        let (&Rectangles { size, wide, ref matmul, .. }, stored) = (product, product.copiers[0].size);
        // The stack has a subtree for each bit of the number of blocks so far.
        let (band, pitch) = self.sums((terms.start / PRODUCT_BLOCK).count_ones() as usize, rows.start);
        let (from, sums) = (
            |row: usize| first.offset(row as isize * matmul.left.row, stored),
            |row| band + (row - rows.start) * pitch * size,
        );
        let (mut row, groups, fresh) = (rows.start, count.div_ceil(GROUP), terms.start.is_multiple_of(PRODUCT_BLOCK));
        let looks_ahead = product.prefetches && self.rows * (count + self.columns) * size > SMALL_BYTES;
        for &(tall, micro_kernel) in &product.micro_kernels.loops {
            while row + tall <= rows.end {
                let (left, strides) = product.left(self.scratch, from(row), row..self.rows, count);
                // One call takes all the rows that it can, unless each patch's must be packed or prefetched first.
                let down = if looks_ahead || product.packing.is_some() { 1 } else { (rows.end - row) / tall };
                let mut soon = match looks_ahead {
                    true => self.upcoming(row..row + tall, terms.clone(), first, (sums(row + tall).read_only(), pitch)),
                    false => PrefetchQueue::default(),
                };
                // What these rows prefetch is spread over their patches, and the rest over all the rows that are left.
                let all = groups * (panels[0].count + panels[1].count);
                let rate = |queue: &PrefetchQueue<'_>, groups: usize| {
                    if queue.len() == 0 { 0 } else { (queue.len() * ENTRY).div_ceil(groups) }
                };
                let rates = [rate(&soon, all.div_ceil(2)), rate(&self.later, all * (self.rows - row) / tall)];
                let mut sums = sums(row);
                for &Panels { count: patches, first: right, pitches } in panels.iter().filter(|panels| panels.count > 0)
                {
                    let lanes = down * patches * groups * BLOCK;
                    let prefetchers = [soon.take(lanes, rates[0]), self.later.take(lanes, rates[1])];
                    let pitches = [pitches[0], pitches[1], (pitch * size) as isize];
                    micro_kernel.run(&Patches {
                        count: patches,
                        down,
                        terms: count,
                        left,
                        right,
                        sums,
                        strides,
                        pitches,
                        fresh,
                        prefetchers,
                    });
                    sums = sums + patches * wide * size;
                }
                row += down * tall;
            }
        }
    }

    /// Adds a band's sums of a `block` of terms to the subtrees that it completes. After the `last`, it finishes the band.
    #[inline]
    fn end_block(&mut self, rows: Range<usize>, block: usize, last: bool) {
        let (product, height) = (self.product, block.count_ones() as usize);
        let (lanes, size, pitch) = (rows.len() * product.columns, product.size, product.columns);
        if product.scratch.sums.is_empty() {
            return;
        }
        for entry in (if last { 0 } else { height - block.trailing_ones() as usize }..height).rev() {
            let (earlier, later) = (self.sums(entry, rows.start).0, self.sums(entry + 1, rows.start).0);
            product.add.run(&Operands::new(
                lanes,
                earlier,
                &[Blocks::dense(earlier, size), Blocks::dense(later, size)],
            ));
        }
        if !last {
            return;
        }
        let (Matmul { m, n, result, .. }, sums) = (&product.matmul, self.sums(0, rows.start).0);
        if let Some(narrow) = product.narrow {
            narrow.run(&Operands::new(lanes, sums, &[Blocks::dense(sums, size)]));
        }
        let Some(machine) = &mut self.epilogue else {
            let (down, along) = if product.swapped { (1, *m as isize) } else { (*n as isize, 1) };
            let dims = &mut [Dim::new(rows.len(), pitch as isize, down), Dim::new(self.columns, 1, along)];
            return product.copiers[1].copy(sums.read_only(), self.result(rows.start), dims);
        };
        let (row, column) = (self.origin[0] + rows.start, self.origin[1]);
        let position = (self.matrix * m + row) * pitch + column;
        machine.pointers[Epilogue::PRODUCT] = sums.offset(-(position as isize), result.size()).into();
        machine.run_tile(
            (self.matrix * m.div_ceil(product.band) + row / product.band) * n.div_ceil(pitch) + column / pitch,
        );
    }
}
