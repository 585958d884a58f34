//! Cuts a matrix product into jobs, and lays out their scratch memory.
//!
//! The order is fixed: one chain of `fma` through each block of 1,024 terms, and a tree over the blocks. A job is a
//! *rectangle* of one result. For each 256 terms it packs the right factor to stay in the second-level cache, and a few
//! rows of the left at a time to stay in the first. A micro-kernel then adds those terms to one *patch* of the
//! rectangle after another.
//!
//! A complex `fma` is two real ones on each part: `a.re × b`, and then `a.im × ib`. So a complex product is a real one
//! with twice the terms, once each row of the right factor is followed by i times itself.

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_math::{Op, Pointwise};
use sateen_plan::task::{Factor, Matmul};

use super::arena::Arena;
use super::config::Config;
use super::cycles;
use crate::loops::buffer_bytes;
use crate::loops::copy::{Copier, CopyPlan, Dim};
use crate::loops::map::{self, Map, convert};
use crate::loops::prefetch::ENTRY;
use crate::loops::product::{MicroKernels, PACKED_TERMS};

/// The most bytes in a row of a job's rectangle.
const ROW_BYTES: usize = 1024;
/// The most rows of a job's rectangle.
const ROWS: usize = 1056;
/// The most entries in a list of what to prefetch.
pub const MAX_PREFETCHES: usize = 2048;

/// The pieces to cut the rows and the columns of each result into: at least `cuts`, and if that makes few jobs, enough
/// for a multiple of the threads.
fn cuts([m, n]: [usize; 2], [mut down, mut along]: [usize; 2], batch: usize, threads: usize) -> [usize; 2] {
    while batch * down * along < 4 * threads && !(batch * down * along).is_multiple_of(threads) {
        *if m / down >= n / along { &mut down } else { &mut along } += 1;
    }
    [down, along]
}

pub struct ProductProgram {
    pub matmul: Matmul,
    /// The strides of the result's rows and columns, which are swapped if the transposed product is computed.
    pub strides: [usize; 2],
    /// The pointer of each factor.
    pub pointers: [usize; 2],
    pub micro_kernels: MicroKernels,
    /// The extents of a whole job. Its columns are a multiple of a patch's.
    pub rows: usize,
    pub columns: usize,
    pub threads: usize,
    /// The bytes of an element of the compute dtype.
    pub size: usize,
    /// 2 if it is complex, else 1.
    pub parts: usize,
    /// The columns of a patch, and the terms that are packed at once.
    pub wide: usize,
    pub depth: usize,
    /// For each micro-kernel, the copy that packs its rows of the left factor.
    pub plans: Vec<CopyPlan>,
    /// Whether the factors are too large to be in the cache already.
    pub prefetches: bool,
    /// The copiers for the factors and for the result.
    pub copiers: [Copier; 2],
    pub widen: Option<Map>,
    pub narrow: Option<Map>,
    pub conjugate: Map,
    pub add: Map,
    /// Offsets in scratch memory: the packed factors, a factor before it is widened, the lists to prefetch, and the
    /// stack of blocks' sums, which is empty if the sums can stay in the result.
    pub left: usize,
    pub right: usize,
    pub raw: usize,
    pub prefetch_lists: [usize; 2],
    pub sums: Vec<usize>,
    pub scratch: usize,
}

impl ProductProgram {
    pub fn new(matmul: &Matmul, config: Config) -> ProductProgram {
        let isa = config.isa;
        let (mut matmul, compute) = (matmul.clone(), matmul.dtype.compute());
        let (size, mut strides) = (compute.size(), [matmul.n, 1]);
        let micro_kernels = MicroKernels::new(compute.real(), isa);
        let (mut pointers, parts) = ([0, 1], size / compute.real().size());
        // Lanes run along the columns, so a very narrow result is computed transposed. But a complex `fma`
        // would round differently with its factors swapped.
        if 2 * matmul.n <= micro_kernels.columns && matmul.m > matmul.n && !compute.is_complex() {
            let transposed = |factor: &Factor| Factor { row: factor.column, column: factor.row, ..factor.clone() };
            (matmul.left, matmul.right) = (transposed(&matmul.right), transposed(&matmul.left));
            (matmul.m, matmul.n, strides, pointers) = (matmul.n, matmul.m, [1, matmul.n], [1, 0]);
        }
        let Matmul { m, n, k, .. } = matmul;
        let batch: usize = matmul.batch.iter().product();
        let cycles = cycles::of_product(&Matmul { n: n.next_multiple_of(micro_kernels.columns), ..matmul.clone() });
        let threads = config.threads_for(cycles);
        let tall = micro_kernels.loops[0].0;
        let [down, along] = cuts([m, n], [m.div_ceil(ROWS), (n * size).div_ceil(ROW_BYTES)], batch, threads);
        let (rows, columns) =
            (m.div_ceil(down).next_multiple_of(tall).min(m), n.div_ceil(along).next_multiple_of(micro_kernels.columns));

        let mut arena = Arena::default();
        let mut buffer = |lanes: usize| arena.reserve(buffer_bytes(lanes, size));
        let (left, right) = (buffer(tall * PACKED_TERMS), buffer((k * parts).min(PACKED_TERMS) * columns));
        let widen = convert::widen(matmul.dtype, isa);
        let raw = buffer(if widen.is_some() { PACKED_TERMS * columns.max(tall) } else { 0 });
        let (wide, depth) = (micro_kernels.columns / parts, PACKED_TERMS / parts);
        let in_result = k <= PRODUCT_BLOCK && matmul.result == compute && strides[1] == 1 && n.is_multiple_of(wide);
        let height = k.div_ceil(PRODUCT_BLOCK).next_power_of_two().ilog2() + u32::from(!in_result);
        let sums = (0..height).map(|_| buffer(rows * columns)).collect();
        let prefetch_lists = [0; 2].map(|_| arena.reserve(MAX_PREFETCHES * ENTRY));
        let function = |op| map::function(Pointwise::Op(op), compute, isa);
        let mut product = ProductProgram {
            plans: Vec::new(),
            prefetches: batch.saturating_mul((m * k + k * n + m * n) * size) >= 1 << 20,
            wide,
            depth,
            prefetch_lists,
            copiers: [matmul.dtype, matmul.result].map(|dtype| Copier::new(dtype.size(), isa)),
            narrow: convert::narrow(matmul.result, isa),
            conjugate: function(Op::Conj),
            add: function(Op::Add),
            scratch: arena.bytes,
            matmul,
            strides,
            pointers,
            micro_kernels,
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
        let plan = |(tall, _)| CopyPlan::new(&mut product.left_dims(tall, k.min(depth)));
        product.plans = product.micro_kernels.loops.map(plan).into();
        product
    }

    /// The box that packs rows of the left factor.
    pub fn left_dims(&self, rows: usize, terms: usize) -> [Dim; 2] {
        [Dim::new(rows, self.matmul.left.row, self.depth as isize), Dim::new(terms, self.matmul.left.column, 1)]
    }

    pub fn strategy(&self) -> String {
        let (tall, wide) = (self.micro_kernels.loops[0].0, self.wide);
        format!("rectangles of {} × {}, patches of {tall} × {wide}, threads: {}", self.rows, self.columns, self.threads)
    }
}
