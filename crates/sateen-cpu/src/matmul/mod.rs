//! Matrix products. A few whose order is free go to [`thin`]. The rest have the exact order: one chain of `fma` through
//! each block of terms, and a tree over the blocks.
//!
//! A job is a rectangle of one result. For each run of terms, it packs the right factor to stay in the second-level
//! cache, and a few rows of the left at a time to stay in the first.
//!
//! A complex `fma` is two real ones on each part: `a.re × b`, and then `a.im × ib`. So a complex product is a real one
//! with twice the terms, once each row of the right factor is followed by i times itself.

mod patch;
mod rectangle;
mod thin;

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_math::{Function, Op};
use sateen_plan::Result;
use sateen_plan::backend::{Address, Arguments};
use sateen_plan::task::{Factor, Matmul};

use crate::loops::copy::{Mover, Route, Side};
use crate::loops::map::{self, Map};
use crate::loops::{buffer_bytes, convert};
use crate::memory::Arena;
use crate::workers::{self, Workers};
use crate::{Cpu, Isa, Runnable};
use patch::{DEPTH, Patches};
use rectangle::Rectangle;

/// The most bytes in a row of a job's rectangle.
const ROW_BYTES: usize = 1024;
/// The most rows of a job's rectangle.
const ROWS: usize = 1056;
/// The most pieces in a list of what to prefetch.
const WISHES: usize = 2048;

pub fn prepare(matmul: &Matmul, cpu: &Cpu) -> Box<dyn Runnable> {
    match thin::kernel(matmul) {
        Some(kernel) => crate::kernel::prepare(&kernel, cpu),
        None => Box::new(Product::new(matmul, cpu.isa, cpu.threads())),
    }
}

/// A rough count of the cycles that a product takes on one thread. Packing costs as much as 8 more rows and terms.
pub fn cycles(&Matmul { dtype, ref batch, m, n, k, .. }: &Matmul) -> usize {
    let bytes = dtype.compute().size() * if dtype.is_complex() { 2 } else { 1 };
    [m + 8, n, k + 8, bytes].iter().chain(batch).fold(1, |count: usize, &factor| count.saturating_mul(factor)) / 128
}

/// The pieces to cut the rows and the columns of each result into: at least `cuts`, and if that makes few jobs, enough
/// for a multiple of the threads.
fn cuts([m, n]: [usize; 2], [mut down, mut along]: [usize; 2], batch: usize, threads: usize) -> [usize; 2] {
    while batch * down * along < 4 * threads && !(batch * down * along).is_multiple_of(threads) {
        *if m / down >= n / along { &mut down } else { &mut along } += 1;
    }
    [down, along]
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
    /// The columns of a patch, and the terms that are packed at once.
    wide: usize,
    depth: usize,
    /// For each patch, the copy that packs its rows of the left factor.
    routes: Vec<Route>,
    prefetches: bool,
    /// For the factors and for the result.
    movers: [Mover; 2],
    widen: Option<Map>,
    narrow: Option<Map>,
    conjugate: Map,
    add: Map,
    /// Offsets in scratch memory: the packed factors, a factor before it is widened, the lists to prefetch, and the
    /// stack of blocks' sums, which is empty if the sums can stay in the result.
    left: usize,
    right: usize,
    raw: usize,
    wishes: [usize; 2],
    sums: Vec<usize>,
    scratch: usize,
}

impl Product {
    fn new(matmul: &Matmul, isa: Isa, threads: usize) -> Product {
        let (mut matmul, compute) = (matmul.clone(), matmul.dtype.compute());
        let (size, mut strides) = (compute.size(), [matmul.n, 1]);
        let patches = Patches::new(compute.real(), isa, matmul.n * size >= ROW_BYTES);
        let (mut sides, parts) = ([0, 1], size / compute.real().size());
        // Lanes run along the columns. A complex `fma` would round differently with its factors swapped.
        if 2 * matmul.n <= patches.columns && matmul.m > matmul.n && !compute.is_complex() {
            let transposed = |factor: &Factor| Factor { row: factor.column, column: factor.row, ..factor.clone() };
            (matmul.left, matmul.right) = (transposed(&matmul.right), transposed(&matmul.left));
            (matmul.m, matmul.n, strides, sides) = (matmul.n, matmul.m, [1, matmul.n], [1, 0]);
        }
        let Matmul { m, n, k, .. } = matmul;
        let batch: usize = matmul.batch.iter().product();
        let cycles = cycles(&Matmul { n: n.next_multiple_of(patches.columns), ..matmul.clone() });
        let threads = workers::threads_for(cycles, threads);
        let tall = patches.loops[0].0;
        let [down, along] = cuts([m, n], [m.div_ceil(ROWS), (n * size).div_ceil(ROW_BYTES)], batch, threads);
        let (rows, columns) =
            (m.div_ceil(down).next_multiple_of(tall).min(m), n.div_ceil(along).next_multiple_of(patches.columns));

        let mut arena = Arena::default();
        let mut buffer = |lanes: usize| arena.reserve(buffer_bytes(lanes, size));
        let (left, right) = (buffer(tall * DEPTH), buffer((k * parts).min(DEPTH) * columns));
        let widen = convert::widen(matmul.dtype, isa);
        let raw = buffer(if widen.is_some() { DEPTH * columns.max(tall) } else { 0 });
        let (wide, depth) = (patches.columns / parts, DEPTH / parts);
        let in_result = k <= PRODUCT_BLOCK && matmul.result == compute && strides[1] == 1 && n.is_multiple_of(wide);
        let height = k.div_ceil(PRODUCT_BLOCK).next_power_of_two().ilog2() + u32::from(!in_result);
        let sums = (0..height).map(|_| buffer(rows * columns)).collect();
        let wishes = [0; 2].map(|_| arena.reserve(WISHES * size_of::<Address>()));
        let function = |op| map::function(Function::Op(op), compute, isa);
        let mut product = Product {
            routes: Vec::new(),
            prefetches: batch.saturating_mul((m * k + k * n + m * n) * size) >= 1 << 20,
            wide,
            depth,
            wishes,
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
        };
        let route = |(tall, _)| Route::new(&mut product.left_sides(tall, k.min(depth)));
        product.routes = product.patches.loops.map(route).into();
        product
    }

    /// The box that packs rows of the left factor.
    fn left_sides(&self, rows: usize, terms: usize) -> [Side; 2] {
        [Side::new(rows, self.matmul.left.row, self.depth as isize), Side::new(terms, self.matmul.left.column, 1)]
    }
}

impl Runnable for Product {
    unsafe fn run(&self, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
        let Matmul { m, n, k, ref batch, .. } = self.matmul;
        let (down, along) = (m.div_ceil(self.rows), n.div_ceil(self.columns));
        let all = batch.iter().product::<usize>() * down * along;
        let each = ((1 << 18) / (self.rows * self.columns).saturating_mul(k)).clamp(1, all.div_ceil(self.threads));
        workers.run(self.threads, all.div_ceil(each), self.scratch, |scratch, jobs| {
            let mut rectangle = Rectangle::new(self, arguments.pointers, scratch, workers.stop);
            for number in jobs.flat_map(|job| job * each..all.min((job + 1) * each)) {
                let corner = [number / along % down * self.rows, number % along * self.columns];
                // SAFETY: the caller's promise, and each rectangle belongs to one job.
                unsafe { rectangle.compute(number / (along * down), corner) };
            }
        })
    }

    fn strategy(&self) -> String {
        let (tall, wide) = (self.patches.loops[0].0, self.wide);
        format!("rectangles of {} × {}, patches of {tall} × {wide}, threads: {}", self.rows, self.columns, self.threads)
    }
}
