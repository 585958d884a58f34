//! Runs a matrix product: each thread packs the factors of one rectangle after another, and runs micro-kernels on them.

use std::ops::Range;

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_plan::Result;
use sateen_plan::backend::{Address, Arguments};
use sateen_plan::task::{Factor, Matmul};

use crate::interrupt::Stop;
use crate::loops::copy::Dim;
use crate::loops::map::Operands;
use crate::loops::prefetch::{ENTRY, LINE_PAIR, PrefetchQueue};
use crate::loops::product::{GROUP, Panels, times_i};
use crate::loops::{BLOCK, BlockPtr, offset};
use crate::prepare::product::{MAX_PREFETCHES, ProductProgram};
use crate::workers::Workers;

/// The rows of the right factor that are packed together: few enough for the processor to prefetch along each.
const STRIPE: usize = 16;
/// The bytes that stay in the first-level cache. A right factor of this size is used where it lies.
const SMALL_BYTES: usize = 1 << 14;

/// # Safety
/// As for `Backend::launch`.
pub unsafe fn run(product: &ProductProgram, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
    let Matmul { m, n, k, ref batch, .. } = product.matmul;
    let (down, along) = (m.div_ceil(product.rows), n.div_ceil(product.columns));
    let all = batch.iter().product::<usize>() * down * along;
    let each = ((1 << 18) / (product.rows * product.columns).saturating_mul(k)).clamp(1, all.div_ceil(product.threads));
    workers.run(product.threads, all.div_ceil(each), product.scratch, |scratch, jobs| {
        let mut rectangle = Rectangle::new(product, arguments.pointers, scratch, workers.stop);
        for number in jobs.flat_map(|job| job * each..all.min((job + 1) * each)) {
            let corner = [number / along % down * product.rows, number % along * product.columns];
            // SAFETY: the caller's promise, and each rectangle belongs to one job.
            unsafe { rectangle.compute(number / (along * down), corner) };
        }
    })
}

/// The positions in both factors of the first term of one result's element.
fn corner(Matmul { batch, left, right, .. }: &Matmul, mut matrix: usize, [row, column]: [usize; 2]) -> [isize; 2] {
    let mut positions = [left.offset + row as isize * left.row, right.offset + column as isize * right.column];
    for (axis, &extent) in batch.iter().enumerate().rev() {
        positions[0] += (matrix % extent) as isize * left.batch[axis];
        positions[1] += (matrix % extent) as isize * right.batch[axis];
        matrix /= extent;
    }
    positions
}

/// A queue in scratch memory, of what the micro-kernels are to prefetch.
struct PrefetchList {
    start: Address,
    queue: PrefetchQueue,
}

impl PrefetchList {
    fn clear(&mut self) {
        self.queue = PrefetchQueue { next: self.start, end: self.start, slowdown: 0 };
    }

    /// Adds a matrix whose dims are each an extent and a stride in elements, as far as there is space.
    ///
    /// # Safety
    /// `start` has space for [`MAX_PREFETCHES`] addresses.
    unsafe fn add(&mut self, first: Address, size: usize, dims: [(usize, isize); 2]) {
        let [inner, outer] = if dims[0].1.abs() < dims[1].1.abs() { dims } else { [dims[1], dims[0]] };
        let ((rows, pitch), bytes) = match inner {
            (extent, 1) if outer.1 == extent as isize => ((1, 0), outer.0 * extent * size),
            (extent, 1) => (outer, extent * size),
            _ => return,
        };
        let pairs = bytes.div_ceil(LINE_PAIR).min(MAX_PREFETCHES);
        let space = MAX_PREFETCHES - (self.queue.end - self.start) / size_of::<Address>();
        // SAFETY: the caller's promise.
        let free = unsafe { std::slice::from_raw_parts_mut(self.queue.end as *mut Address, space) };
        for (entries, row) in free.chunks_exact_mut(pairs).zip(0..rows as isize) {
            let start = offset(first, row * pitch, size);
            entries.iter_mut().zip(0..).for_each(|(entry, pair)| *entry = start.wrapping_add(pair * LINE_PAIR));
            self.queue.end += size_of_val(entries);
        }
    }
}

/// Each unsafe method needs the pointers to be those of a launch, and `scratch` to be laid out for the product.
struct Rectangle<'a> {
    product: &'a ProductProgram,
    pointers: &'a [Address],
    scratch: Address,
    stop: Stop,
    /// The rectangle's extents, and its first element of each factor.
    rows: usize,
    columns: usize,
    factors: [Address; 2],
    /// What the next rows of the left factor need, and what the next terms or the next matrices need.
    lists: [PrefetchList; 2],
}

impl<'a> Rectangle<'a> {
    fn new(product: &'a ProductProgram, pointers: &'a [Address], scratch: Address, stop: Stop) -> Rectangle<'a> {
        let lists = product
            .prefetch_lists
            .map(|offset| PrefetchList { start: scratch + offset, queue: PrefetchQueue::default() });
        Rectangle { product, pointers, scratch, stop, rows: 0, columns: 0, factors: [0; 2], lists }
    }

    /// Computes the rectangle that starts at `[row, column]` of a matrix.
    unsafe fn compute(&mut self, matrix: usize, [row, column]: [usize; 2]) {
        let product = self.product;
        let Matmul { m, n, k, ref left, ref right, .. } = product.matmul;
        let (rows, columns) = (product.rows.min(m - row), product.columns.min(n - column));
        let positions = corner(&product.matmul, matrix, [row, column]);
        let [from, to] = product.copiers.map(|copier| copier.size);
        let factors = [0, 1].map(|side| offset(self.pointers[product.pointers[side]], positions[side], from));
        (self.rows, self.columns, self.factors) = (rows, columns, factors);
        let [down, along] = product.strides;
        let result = self.pointers[2] + (matrix * m * n + row * down + column * along) * to;

        let (lanes, blocks, scratch) = (rows * product.columns, k.div_ceil(PRODUCT_BLOCK), self.scratch);
        let sums = |entry: usize| BlockPtr::dense(scratch + product.sums[entry], product.size);
        self.lists[1].clear();
        // SAFETY: the type's requirement.
        unsafe {
            if product.prefetches && k <= product.depth && (rows, columns) == (m, n) {
                let next = |side: usize, factor: &Factor| {
                    offset(factors[side], factor.batch.last().copied().unwrap_or(0), from)
                };
                self.lists[1].add(next(1, right), from, [(k, right.row), (n, right.column)]);
                self.lists[1].add(next(0, left), from, [(m, left.row), (k, left.column)]);
                self.lists[1].add(result + m * n * to, to, [(1, (m * n) as isize), (m * n, 1)]);
            }
            if product.sums.is_empty() {
                return self.block(0..k, result, down);
            }
            // A stack of subtrees, largest first.
            let mut height = 0;
            for block in 0..blocks {
                if self.stop.is_due() {
                    return;
                }
                self.block(
                    block * PRODUCT_BLOCK..k.min((block + 1) * PRODUCT_BLOCK),
                    sums(height).address,
                    product.columns,
                );
                for _ in 0..if block + 1 == blocks { height } else { block.trailing_ones() as usize } {
                    height -= 1;
                    (product.add)(&Operands::new(lanes, sums(height).address, &[sums(height), sums(height + 1)]));
                }
                height += 1;
            }
            if let Some(narrow) = product.narrow {
                narrow(&Operands::new(lanes, sums(0).address, &[sums(0)]));
            }
            let dims = [Dim::new(rows, product.columns as isize, down as isize), Dim::new(columns, 1, along as isize)];
            product.copiers[1].copy(sums(0).address, result, &mut { dims });
        }
    }

    /// Runs the rectangle's chains through one block of terms, into `sums`, whose rows lie `pitch` apart.
    unsafe fn block(&mut self, terms: Range<usize>, sums: Address, pitch: usize) {
        let (product, Matmul { k, right, .. }) = (self.product, &self.product.matmul);
        let (depth, size, stop) = (product.depth, product.copiers[0].size, self.stop);
        for first in terms.clone().step_by(depth).take_while(|_| !stop.is_due()) {
            // SAFETY: the type's requirement.
            unsafe {
                // With few rows, fetching the right factor is much of the work.
                if product.prefetches && first + depth < *k && self.rows <= 256 {
                    let next = offset(self.factors[1], (first + depth) as isize * right.row, size);
                    self.lists[1].clear();
                    self.lists[1].add(next, size, [(depth, right.row), (self.columns, right.column)]);
                }
                self.run(first..terms.end.min(first + depth), sums, pitch);
            }
        }
    }

    /// Packs part of a factor as `lanes` elements of the compute dtype at `to`. `copy` moves them as they are.
    #[inline(always)]
    unsafe fn pack(&self, factor: &Factor, to: Address, lanes: usize, copy: impl FnOnce(Address)) {
        let product = self.product;
        let raw = if product.widen.is_some() { self.scratch + product.raw } else { to };
        copy(raw);
        // SAFETY: both buffers have space for the lanes, and slack.
        unsafe {
            if let Some(widen) = product.widen {
                widen(&Operands::new(lanes, to, &[BlockPtr::dense(raw, product.copiers[0].size)]));
            }
            if factor.conjugate {
                (product.conjugate)(&Operands::new(lanes, to, &[BlockPtr::dense(to, product.size)]));
            }
        }
    }

    /// Makes some rows of the right factor into panels as wide as a patch. Gives the first panel's address, and the
    /// bytes from one panel and from one row to the next.
    unsafe fn panels(&self, terms: Range<usize>) -> (Address, usize, usize) {
        let ProductProgram { size, parts, wide, copiers: [ref copier, _], matmul: Matmul { ref right, .. }, .. } =
            *self.product;
        let (from, terms) = (offset(self.factors[1], terms.start as isize * right.row, copier.size), terms.len());
        let (whole, rest, panel) = (self.columns / wide, self.columns % wide, terms * parts * wide);
        let plain = parts == 1 && size == copier.size && right.column == 1 && rest == 0;
        if plain && (0..=(SMALL_BYTES / size / terms) as isize).contains(&right.row) {
            return (from, wide * size, right.row as usize * size);
        }
        let (packed, panels) = (self.scratch + self.product.right, self.columns.div_ceil(wide));
        let down = |terms| Dim::new(terms, right.row, (parts * wide) as isize);
        let (twice, stripe) = (Dim::new(parts, 0, wide as isize), if right.column == 1 { STRIPE } else { terms });
        // SAFETY: the type's requirement.
        unsafe {
            self.pack(right, packed, panels * panel, |to| {
                for first in (0..terms).step_by(stripe).filter(|_| whole > 0) {
                    let along = Dim::new(whole, wide as isize * right.column, panel as isize);
                    let dims = &mut [along, down(stripe.min(terms - first)), twice, Dim::new(wide, right.column, 1)];
                    let from = offset(from, first as isize * right.row, copier.size);
                    copier.copy(from, to + first * parts * wide * copier.size, dims);
                }
                if rest > 0 {
                    let from = offset(from, (whole * wide) as isize * right.column, copier.size);
                    let to = to + whole * panel * copier.size;
                    // Stale lanes could be subnormal, which is slow.
                    (to as *mut u8).write_bytes(0, panel * copier.size);
                    copier.copy(from, to, &mut [down(terms), twice, Dim::new(rest, right.column, 1)]);
                }
            });
            match (parts, size) {
                (2, 8) => times_i::<f32>(packed, panels * terms, wide),
                (2, _) => times_i::<f64>(packed, panels * terms, wide),
                _ => {}
            }
        }
        (packed, panel * size, wide * size)
    }

    /// Runs the rectangle's chains through as many terms as are packed at once.
    unsafe fn run(&mut self, terms: Range<usize>, sums: Address, pitch: usize) {
        let product = self.product;
        let ProductProgram {
            size, parts, wide, depth, copiers: [ref copier, _], matmul: Matmul { ref left, .. }, ..
        } = *product;
        let (packed, fresh) = (self.scratch + product.left, terms.start.is_multiple_of(PRODUCT_BLOCK));
        let (first, count) = (offset(self.factors[0], terms.start as isize * left.column, copier.size), terms.len());
        let (from, sums) =
            (|row: usize| offset(first, row as isize * left.row, copier.size), |row| sums + row * pitch * size);
        let (mut row, groups) = (0, (count * parts).div_ceil(GROUP));
        // SAFETY: the type's requirement.
        unsafe {
            let (right, panel, right_pitch) = self.panels(terms);
            for (&(tall, micro_kernel), plan) in product.micro_kernels.loops.iter().zip(&product.plans) {
                while row + tall <= self.rows {
                    self.pack(left, packed, (tall - 1) * depth + count, |to| {
                        match count == product.matmul.k.min(depth) {
                            true => copier.copy_planned(plan, from(row), to),
                            false => copier.copy(from(row), to, &mut product.left_dims(tall, count)),
                        }
                    });
                    self.lists[0].clear();
                    if product.prefetches && self.rows * (count + self.columns) * size > SMALL_BYTES {
                        self.lists[0].add(sums(row + tall), size, [(tall, pitch as isize), (self.columns, 1)]);
                        self.lists[0].add(from(row + tall), copier.size, [(tall, left.row), (count, left.column)]);
                    }
                    for number in 0..self.columns.div_ceil(wide) {
                        let soon = self.lists[0].queue.len() >= groups;
                        // Prefetching faster than memory delivers would stall the arithmetic.
                        let rate = if self.columns / wide >= 4 && soon { 1 } else { 6 };
                        micro_kernel(&Panels {
                            terms: count * parts,
                            left: packed,
                            right: right + number * panel,
                            sums: sums(row) + number * wide * size,
                            pitches: [right_pitch, pitch * size],
                            fresh,
                            prefetcher: self.lists[usize::from(!soon)].queue.take(groups * BLOCK, rate * ENTRY),
                        });
                    }
                    row += tall;
                }
            }
        }
    }
}
