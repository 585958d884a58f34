//! One thread's part in a product: packs the factors of a rectangle of the result, and runs patches over it.

use std::ops::Range;

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_plan::backend::Address;
use sateen_plan::task::{Factor, Matmul};

use super::patch::{self, GROUP, Panels};
use super::{Product, WISHES, corner};
use crate::interrupt::Stop;
use crate::loops::copy::Side;
use crate::loops::map::Operands;
use crate::loops::traffic::{PIECE, Queue, WHOLE};
use crate::loops::{BLOCK, Stream, offset};

/// The terms of the right factor that are packed together, each a stream for the processor's prefetcher.
const STRIPE: usize = 16;
/// The most bytes of a right factor that is used where it lies.
const UNPACKED_BYTES: usize = 1 << 14;

/// Pieces of memory for the patches to prefetch.
struct Wishes {
    start: Address,
    queue: Queue,
}

impl Wishes {
    fn clear(&mut self) {
        self.queue = Queue { next: self.start, end: self.start, slack: 0 };
    }

    /// Adds a matrix whose sides are each an extent and a stride in elements, as far as there is room.
    ///
    /// # Safety
    /// `start` has room for [`WISHES`] addresses.
    unsafe fn add(&mut self, first: Address, size: usize, sides: [(usize, isize); 2]) {
        let [inner, outer] = if sides[0].1.abs() < sides[1].1.abs() { sides } else { [sides[1], sides[0]] };
        let ((rows, pitch), bytes) = match inner {
            (extent, 1) if outer.1 == extent as isize => ((1, 0), outer.0 * extent * size),
            (extent, 1) => (outer, extent * size),
            _ => return,
        };
        let pieces = bytes.div_ceil(PIECE).min(WISHES);
        let room = WISHES - (self.queue.end - self.start) / size_of::<Address>();
        // SAFETY: the caller's promise.
        let free = unsafe { std::slice::from_raw_parts_mut(self.queue.end as *mut Address, room) };
        for (entries, row) in free.chunks_exact_mut(pieces).zip(0..rows as isize) {
            let start = offset(first, row * pitch, size);
            entries.iter_mut().zip(0..).for_each(|(entry, piece)| *entry = start.wrapping_add(piece * PIECE));
            self.queue.end += size_of_val(entries);
        }
    }
}

/// Each unsafe method needs the pointers to be those of a launch, and `scratch` to be laid out for the product.
pub struct Rectangle<'a> {
    product: &'a Product,
    pointers: &'a [Address],
    scratch: Address,
    stop: Stop,
    /// The rectangle's extents, and its first element of each factor.
    rows: usize,
    columns: usize,
    factors: [Address; 2],
    /// What the next rows need, and then what the next terms or matrices do.
    wishes: [Wishes; 2],
}

impl<'a> Rectangle<'a> {
    pub fn new(product: &'a Product, pointers: &'a [Address], scratch: Address, stop: Stop) -> Rectangle<'a> {
        let wishes = product.wishes.map(|offset| Wishes { start: scratch + offset, queue: Queue::default() });
        Rectangle { product, pointers, scratch, stop, rows: 0, columns: 0, factors: [0; 2], wishes }
    }

    /// Computes the rectangle that starts at `[row, column]` of a matrix.
    pub unsafe fn compute(&mut self, matrix: usize, [row, column]: [usize; 2]) {
        let product = self.product;
        let Matmul { m, n, k, ref left, ref right, .. } = product.matmul;
        let (rows, columns) = (product.rows.min(m - row), product.columns.min(n - column));
        let positions = corner(&product.matmul, matrix, [row, column]);
        let [from, to] = product.movers.map(|mover| mover.size);
        let factors = [0, 1].map(|side| offset(self.pointers[product.sides[side]], positions[side], from));
        (self.rows, self.columns, self.factors) = (rows, columns, factors);
        let [down, along] = product.strides;
        let result = self.pointers[2] + (matrix * m * n + row * down + column * along) * to;

        let (lanes, blocks, scratch) = (rows * product.columns, k.div_ceil(PRODUCT_BLOCK), self.scratch);
        let sums = |entry: usize| Stream::dense(scratch + product.sums[entry], product.size);
        self.wishes[1].clear();
        // SAFETY: the type's requirement.
        unsafe {
            if product.prefetches && k <= product.depth && (rows, columns) == (m, n) {
                let next = |side: usize, factor: &Factor| {
                    offset(factors[side], factor.batch.last().copied().unwrap_or(0), from)
                };
                self.wishes[1].add(next(1, right), from, [(k, right.row), (n, right.column)]);
                self.wishes[1].add(next(0, left), from, [(m, left.row), (k, left.column)]);
                self.wishes[1].add(result + m * n * to, to, [(1, (m * n) as isize), (m * n, 1)]);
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
            let sides =
                [Side::new(rows, product.columns as isize, down as isize), Side::new(columns, 1, along as isize)];
            product.movers[1].copy(sums(0).address, result, &mut { sides });
        }
    }

    /// Runs the rectangle's chains through one block of terms, into `sums`, whose rows lie `pitch` apart.
    unsafe fn block(&mut self, terms: Range<usize>, sums: Address, pitch: usize) {
        let (product, Matmul { k, right, .. }) = (self.product, &self.product.matmul);
        let (depth, size, stop) = (product.depth, product.movers[0].size, self.stop);
        for first in terms.clone().step_by(depth).take_while(|_| !stop.is_due()) {
            // SAFETY: the type's requirement.
            unsafe {
                // With few rows, fetching the right factor is much of the work.
                if product.prefetches && first + depth < *k && self.rows <= 256 {
                    let next = offset(self.factors[1], (first + depth) as isize * right.row, size);
                    self.wishes[1].clear();
                    self.wishes[1].add(next, size, [(depth, right.row), (self.columns, right.column)]);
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
        // SAFETY: both buffers have room for the lanes, and slack.
        unsafe {
            if let Some(widen) = product.widen {
                widen(&Operands::new(lanes, to, &[Stream::dense(raw, product.movers[0].size)]));
            }
            if factor.conjugate {
                (product.conjugate)(&Operands::new(lanes, to, &[Stream::dense(to, product.size)]));
            }
        }
    }

    /// Makes some rows of the right factor into panels as wide as a patch. Gives the first panel's address, and the
    /// bytes from one panel and from one row to the next.
    unsafe fn panels(&self, terms: Range<usize>) -> (Address, usize, usize) {
        let Product { size, parts, wide, movers: [ref mover, _], matmul: Matmul { ref right, .. }, .. } = *self.product;
        let (from, terms) = (offset(self.factors[1], terms.start as isize * right.row, mover.size), terms.len());
        let (whole, rest, panel) = (self.columns / wide, self.columns % wide, terms * parts * wide);
        let plain = parts == 1 && size == mover.size && right.column == 1 && rest == 0;
        if plain && (0..=(UNPACKED_BYTES / size / terms) as isize).contains(&right.row) {
            return (from, wide * size, right.row as usize * size);
        }
        let (packed, panels) = (self.scratch + self.product.right, self.columns.div_ceil(wide));
        let down = |terms| Side::new(terms, right.row, (parts * wide) as isize);
        let (twice, stripe) = (Side::new(parts, 0, wide as isize), if right.column == 1 { STRIPE } else { terms });
        // SAFETY: the type's requirement.
        unsafe {
            self.pack(right, packed, panels * panel, |to| {
                for first in (0..terms).step_by(stripe).filter(|_| whole > 0) {
                    let along = Side::new(whole, wide as isize * right.column, panel as isize);
                    let sides = &mut [along, down(stripe.min(terms - first)), twice, Side::new(wide, right.column, 1)];
                    let from = offset(from, first as isize * right.row, mover.size);
                    mover.copy(from, to + first * parts * wide * mover.size, sides);
                }
                if rest > 0 {
                    let from = offset(from, (whole * wide) as isize * right.column, mover.size);
                    let to = to + whole * panel * mover.size;
                    // Stale lanes could be subnormal, which is slow.
                    (to as *mut u8).write_bytes(0, panel * mover.size);
                    mover.copy(from, to, &mut [down(terms), twice, Side::new(rest, right.column, 1)]);
                }
            });
            match (parts, size) {
                (2, 8) => patch::turn::<f32>(packed, panels * terms, wide),
                (2, _) => patch::turn::<f64>(packed, panels * terms, wide),
                _ => {}
            }
        }
        (packed, panel * size, wide * size)
    }

    /// Runs the rectangle's chains through as many terms as are packed at once.
    unsafe fn run(&mut self, terms: Range<usize>, sums: Address, pitch: usize) {
        let product = self.product;
        let Product { size, parts, wide, depth, movers: [ref mover, _], matmul: Matmul { ref left, .. }, .. } =
            *product;
        let (packed, fresh) = (self.scratch + product.left, terms.start.is_multiple_of(PRODUCT_BLOCK));
        let (first, count) = (offset(self.factors[0], terms.start as isize * left.column, mover.size), terms.len());
        let (from, sums) =
            (|row: usize| offset(first, row as isize * left.row, mover.size), |row| sums + row * pitch * size);
        let (mut row, groups) = (0, (count * parts).div_ceil(GROUP));
        // SAFETY: the type's requirement.
        unsafe {
            let (right, panel, right_pitch) = self.panels(terms);
            for (&(tall, patch), route) in product.patches.loops.iter().zip(&product.routes) {
                while row + tall <= self.rows {
                    self.pack(left, packed, (tall - 1) * depth + count, |to| {
                        match count == product.matmul.k.min(depth) {
                            true => mover.follow(route, from(row), to),
                            false => mover.copy(from(row), to, &mut product.left_sides(tall, count)),
                        }
                    });
                    self.wishes[0].clear();
                    if product.prefetches && self.rows * (count + self.columns) * size > UNPACKED_BYTES {
                        self.wishes[0].add(sums(row + tall), size, [(tall, pitch as isize), (self.columns, 1)]);
                        self.wishes[0].add(from(row + tall), mover.size, [(tall, left.row), (count, left.column)]);
                    }
                    for number in 0..self.columns.div_ceil(wide) {
                        let soon = self.wishes[0].queue.len() >= groups;
                        // The rate at which memory delivers: more at once would stall the arithmetic.
                        let rate = if self.columns / wide >= 4 && soon { 1 } else { 6 };
                        patch(&Panels {
                            terms: count * parts,
                            left: packed,
                            right: right + number * panel,
                            sums: sums(row) + number * wide * size,
                            pitches: [right_pitch, pitch * size],
                            fresh,
                            ahead: self.wishes[usize::from(!soon)].queue.take(groups * BLOCK, rate * WHOLE),
                        });
                    }
                    row += tall;
                }
            }
        }
    }
}
