//! Matrix products, in the exact order: one chain of `fma` through each block of terms, and a tree over the blocks.
//!
//! A job is a rectangle of one result. For each run of terms, it packs the right factor to stay in the second-level
//! cache, and a few rows of the left at a time to stay in the first.
//!
//! A complex `fma` is two real ones on each part: `a.re × b`, and then `a.im × ib`. So a complex product is a real one
//! with twice the terms, once each row of the right factor is followed by i times itself.

mod patch;
mod thin;

use std::ops::Range;

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_math::{Function, Op};
use sateen_plan::Result;
use sateen_plan::backend::{Address, Arguments};
use sateen_plan::task::{Factor, Matmul};

use crate::kernel::Tiled;
use crate::loops::copy::{Mover, Side};
use crate::loops::map::{self, Map, Operands};
use crate::loops::{Stream, buffer_bytes, convert, offset};
use crate::memory::Arena;
use crate::workers::{self, Workers};
use crate::{Isa, Runnable};
use patch::{DEPTH, Panels, Patches};

/// The most bytes in a row of a job's rectangle.
const ROW_BYTES: usize = 2048;
/// The most rows of a job's rectangle.
const ROWS: usize = 528;

pub fn prepare(matmul: &Matmul, isa: Isa, threads: usize) -> Box<dyn Runnable> {
    match thin::kernel(matmul) {
        Some(kernel) => Box::new(Tiled::new(&kernel, isa, threads)),
        None => Box::new(Product::new(matmul, isa, threads)),
    }
}

struct Product {
    matmul: Matmul,
    /// The strides of the result's rows and columns, which are swapped if the transposed product is computed.
    strides: [usize; 2],
    /// The pointer of each factor.
    sides: [usize; 2],
    patches: Patches,
    /// The extents of a whole job. Its columns are a multiple of a patch's.
    rows: usize,
    columns: usize,
    threads: usize,
    /// The bytes of an element of the compute dtype.
    size: usize,
    /// 2 if it is complex, else 1.
    parts: usize,
    movers: [Mover; 2],
    widen: Option<Map>,
    narrow: Option<Map>,
    conjugate: Map,
    add: Map,
    /// Offsets in scratch memory: the packed factors, a factor before it is widened, and the counter of blocks.
    left: usize,
    right: usize,
    raw: usize,
    sums: Vec<usize>,
    scratch: usize,
}

impl Product {
    fn new(matmul: &Matmul, isa: Isa, threads: usize) -> Product {
        let (mut matmul, compute) = (matmul.clone(), matmul.dtype.compute());
        let (patches, size, mut strides) = (Patches::new(compute.real(), isa), compute.size(), [matmul.n, 1]);
        let (mut sides, parts) = ([0, 1], size / compute.real().size());
        // Lanes run along the columns. A complex `fma` would round differently with its factors swapped.
        if 2 * matmul.n <= patches.columns && matmul.m > matmul.n && !compute.is_complex() {
            let transposed = |factor: &Factor| Factor { row: factor.column, column: factor.row, ..factor.clone() };
            (matmul.left, matmul.right) = (transposed(&matmul.right), transposed(&matmul.left));
            (matmul.m, matmul.n, strides, sides) = (matmul.n, matmul.m, [1, matmul.n], [1, 0]);
        }
        let Matmul { m, n, k, .. } = matmul;
        let batch: usize = matmul.batch.iter().product();
        let cycles =
            (batch * (m + 8) * n.next_multiple_of(patches.columns)).saturating_mul((k + 8) * size * parts) / 128;
        let threads = workers::threads_for(cycles, threads);
        let tall = patches.loops[0].0;
        let (mut down, mut along) = (m.div_ceil(ROWS), (n * size).div_ceil(ROW_BYTES));
        // Few jobs should be a multiple of the threads.
        while batch * down * along < 4 * threads && !(batch * down * along).is_multiple_of(threads) {
            *if m / down >= n / along { &mut down } else { &mut along } += 1;
        }
        let (rows, columns) =
            (m.div_ceil(down).next_multiple_of(tall).min(m), n.div_ceil(along).next_multiple_of(patches.columns));

        let mut arena = Arena::default();
        let mut buffer = |lanes: usize| arena.reserve(buffer_bytes(lanes, size));
        let (left, right) = (buffer(tall * DEPTH), buffer((k * parts).min(DEPTH) * columns));
        let widen = convert::widen(matmul.dtype, isa);
        let raw = buffer(if widen.is_some() { DEPTH * columns.max(tall) } else { 0 });
        let depth = k.div_ceil(PRODUCT_BLOCK).ilog2() as usize + 1 + usize::from(k > 2 * PRODUCT_BLOCK);
        let sums = (0..depth).map(|_| buffer(rows * columns)).collect();
        let function = |op| map::function(Function::Op(op), compute, isa);
        Product {
            movers: [matmul.dtype, matmul.result].map(|dtype| Mover::new(dtype.size(), isa)),
            narrow: convert::narrow(matmul.result, isa),
            conjugate: function(Op::Conj),
            add: function(Op::Add),
            scratch: arena.bytes,
            matmul,
            strides,
            sides,
            patches,
            rows,
            columns,
            threads,
            size,
            parts,
            widen,
            left,
            right,
            raw,
            sums,
        }
    }

    /// Packs boxes of a factor into `lanes` elements of the compute dtype at `to`. `copy` moves them as they are.
    unsafe fn pack(&self, scratch: Address, factor: &Factor, to: Address, lanes: usize, copy: impl FnOnce(Address)) {
        let raw = if self.widen.is_some() { scratch + self.raw } else { to };
        copy(raw);
        // SAFETY: both buffers have room for the lanes, and slack.
        unsafe {
            if let Some(widen) = self.widen {
                widen(&Operands::new(lanes, to, &[Stream::dense(raw, self.movers[0].size)]));
            }
            if factor.conjugate {
                (self.conjugate)(&Operands::new(lanes, to, &[Stream::dense(to, self.size)]));
            }
        }
    }

    /// Runs the chains of a rectangle through at most [`DEPTH`] real terms. The factors are given at its first elements.
    unsafe fn accumulate(
        &self,
        scratch: Address,
        factors: [Address; 2],
        [rows, columns]: [usize; 2],
        terms: Range<usize>,
        sums: Address,
    ) {
        let (Matmul { left: a, right: b, .. }, mover, parts) = (&self.matmul, &self.movers[0], self.parts);
        let (wide, depth) = (self.patches.columns / parts, DEPTH / parts);
        let (left, right, first, fresh) = (
            scratch + self.left,
            scratch + self.right,
            terms.start as isize,
            terms.start.is_multiple_of(PRODUCT_BLOCK),
        );
        let (terms, panels) = (terms.len(), columns.div_ceil(wide));
        let panel = terms * parts * wide;
        // SAFETY: the caller promises the factors' elements; the buffers were laid out for a whole job.
        unsafe {
            self.pack(scratch, b, right, panels * panel, |to| {
                let (from, whole) = (offset(factors[1], first * b.row, mover.size), columns / wide);
                let (down, twice) =
                    (Side::new(terms, b.row, (parts * wide) as isize), Side::new(parts, 0, wide as isize));
                if whole > 0 {
                    let along = Side::new(whole, wide as isize * b.column, panel as isize);
                    mover.copy(from, to, &mut [along, down, twice, Side::new(wide, b.column, 1)]);
                }
                if whole < panels {
                    // Stale lanes could be subnormal, which is slow.
                    let (from, to) =
                        (offset(from, (whole * wide) as isize * b.column, mover.size), to + whole * panel * mover.size);
                    (to as *mut u8).write_bytes(0, panel * mover.size);
                    mover.copy(from, to, &mut [down, twice, Side::new(columns % wide, b.column, 1)]);
                }
            });
            match (parts, self.size) {
                (2, 8) => patch::turn::<f32>(right, panels * terms, wide),
                (2, _) => patch::turn::<f64>(right, panels * terms, wide),
                _ => {}
            }
            let mut row = 0;
            for (tall, patch) in self.patches.loops {
                while row + tall <= rows {
                    self.pack(scratch, a, left, (tall - 1) * depth + terms, |to| {
                        let from = offset(factors[0], row as isize * a.row + first * a.column, mover.size);
                        mover.copy(
                            from,
                            to,
                            &mut [Side::new(tall, a.row, depth as isize), Side::new(terms, a.column, 1)],
                        );
                    });
                    for number in 0..panels {
                        let (right, sums) = (
                            right + number * panel * self.size,
                            sums + (row * self.columns + number * wide) * self.size,
                        );
                        patch(&Panels { terms: terms * parts, left, right, sums, pitch: self.columns * parts, fresh });
                    }
                    row += tall;
                }
            }
        }
    }

    /// Computes the rectangle of matrix `matrix` that starts at `[row, column]`.
    unsafe fn rectangle(&self, scratch: Address, pointers: &[Address], matrix: usize, [row, column]: [usize; 2]) {
        let Matmul { m, n, k, ref batch, ref left, ref right, .. } = self.matmul;
        let (rows, columns) = (self.rows.min(m - row), self.columns.min(n - column));
        let (mut positions, mut rest) =
            ([left.offset + row as isize * left.row, right.offset + column as isize * right.column], matrix);
        for (axis, &extent) in batch.iter().enumerate().rev() {
            let index = (rest % extent) as isize;
            (positions, rest) =
                ([positions[0] + index * left.batch[axis], positions[1] + index * right.batch[axis]], rest / extent);
        }
        let factors = [0, 1].map(|side| offset(pointers[self.sides[side]], positions[side], self.movers[0].size));
        let (lanes, blocks, depth) = (rows * self.columns, k.div_ceil(PRODUCT_BLOCK), DEPTH / self.parts);
        let sums = |entry: usize| Stream::dense(scratch + self.sums[entry], self.size);
        // SAFETY: the caller promises the matrices; the buffers were laid out for a whole job.
        unsafe {
            // A stack of subtrees, largest first.
            let mut height = 0;
            for block in 0..blocks {
                for first in (block * PRODUCT_BLOCK..k.min((block + 1) * PRODUCT_BLOCK)).step_by(depth) {
                    self.accumulate(
                        scratch,
                        factors,
                        [rows, columns],
                        first..k.min(first + depth),
                        sums(height).address,
                    );
                }
                for _ in 0..if block + 1 == blocks { height } else { block.trailing_ones() as usize } {
                    height -= 1;
                    (self.add)(&Operands::new(lanes, sums(height).address, &[sums(height), sums(height + 1)]));
                }
                height += 1;
            }
            if let Some(narrow) = self.narrow {
                narrow(&Operands::new(lanes, sums(0).address, &[sums(0)]));
            }
            let ([down, along], mover) = (self.strides, &self.movers[1]);
            let to = pointers[2] + (matrix * m * n + row * down + column * along) * mover.size;
            let sides =
                &mut [Side::new(rows, self.columns as isize, down as isize), Side::new(columns, 1, along as isize)];
            mover.copy(sums(0).address, to, sides);
        }
    }
}

impl Runnable for Product {
    unsafe fn run(&self, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
        let Matmul { m, n, k, ref batch, .. } = self.matmul;
        let (down, along) = (m.div_ceil(self.rows), n.div_ceil(self.columns));
        let all = batch.iter().product::<usize>() * down * along;
        let each = ((1 << 18) / (self.rows * self.columns).saturating_mul(k)).clamp(1, all.div_ceil(self.threads));
        workers.run(self.threads, all.div_ceil(each), self.scratch, |scratch, jobs| {
            for number in jobs.flat_map(|job| job * each..all.min((job + 1) * each)) {
                let corner = [number / along % down * self.rows, number % along * self.columns];
                // SAFETY: the caller's promise, and each rectangle belongs to one job.
                unsafe { self.rectangle(scratch, arguments.pointers, number / (along * down), corner) };
            }
        })
    }

    fn strategy(&self) -> String {
        let (tall, wide) = (self.patches.loops[0].0, self.patches.columns);
        format!("rectangles of {} × {}, patches of {tall} × {wide}, threads: {}", self.rows, self.columns, self.threads)
    }
}
