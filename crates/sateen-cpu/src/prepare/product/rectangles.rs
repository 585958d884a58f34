//! Cuts a matrix product into jobs, and lays out their scratch memory.
//!
//! A job is a *rectangle* of one result. For each 256 terms it packs the right factor to stay in the second-level
//! cache, and a few rows of the left at a time to stay in the first. A micro-kernel then adds those terms to the patches
//! of those rows. A factor that is small, or that is read only once, is used where it lies. Once a *band* of rows has
//! had all its terms, it is stored, or goes through the epilogue.

use std::sync::Arc;

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_math::{DType, Op, Pointwise};
use sateen_plan::Kernel;
use sateen_plan::kernel::{Access, Action, Axis};
use sateen_plan::task::{Epilogue, Factor, Matmul};

use crate::hardware::cache::ENTRY;
use crate::loops::block::Map;
use crate::loops::copy::{Copier, CopyPlan, Dim};
use crate::loops::map::{self, convert};
use crate::loops::product::{Layout, MicroKernels, PACKED_TERMS};
use crate::loops::{BLOCK, buffer_bytes};
use crate::prepare::arena::Arena;
use crate::prepare::config::Config;
use crate::prepare::cycles;
use crate::prepare::kernel::tiled::Tiled;
use crate::prepare::kernel::tiling::Tiling;

/// The most bytes in a row of a real rectangle, and its most rows, where the right factor is read again and again.
const ROW_BYTES: usize = 1024;
const ROWS: usize = 1056;
/// The bytes of the right factor that are taken at a time, where it is read only once.
const STREAMED_BYTES: usize = 1 << 16;
/// The bytes that stay in the first-level cache.
pub const SMALL_BYTES: usize = 1 << 14;
/// The most rows or columns that count as few.
const NARROW: usize = 4;
/// The most bytes in a column of a result that is computed transposed to save transposing its right factor.
const SHORT_BYTES: usize = 128;
/// The patches whose rows are packed together where the left factor has dense columns, so that whole lines are read.
const GROUPED_PATCHES: usize = 8;
/// The fewest elements of a matrix whose epilogue runs on its bands.
const MIN_FUSED: usize = 1 << 10;
/// The most entries in a list of what to prefetch.
pub const MAX_PREFETCHES: usize = 2048;

pub struct Rectangles {
    /// The product, or its transpose if it is `swapped`.
    pub matmul: Matmul,
    pub swapped: bool,
    pub layout: Layout,
    pub micro_kernels: MicroKernels,
    /// The extents of a whole job, which are multiples of a `band`'s rows and of the columns of a patch.
    pub rows: usize,
    pub columns: usize,
    pub band: usize,
    pub wide: usize,
    /// The terms that are taken at a time. It divides `PRODUCT_BLOCK`.
    pub depth: usize,
    pub threads: usize,
    /// The bytes of an element of the compute dtype.
    pub size: usize,
    /// The rows of the left factor that are packed at a time, and the copy that does so, unless it is used where it lies.
    pub group: usize,
    pub packing: Option<CopyPlan>,
    /// Whether the right factor's whole panels are used where they lie.
    pub right_in_place: bool,
    /// Whether the factors are too large to be in the cache already. A vector times a matrix reads a few long
    /// stretches, which the processor prefetches better by itself.
    pub prefetches: bool,
    /// What to prefetch for the epilogue.
    pub streams: Vec<Stream>,
    /// The copiers for the factors and for the result.
    pub copiers: [Copier; 2],
    pub widen: Option<Map>,
    pub narrow: Option<Map>,
    pub conjugate: Map,
    pub add: Map,
    /// Has a tile for each band of each rectangle.
    pub epilogue: Option<Tiled>,
    pub scratch: Scratch,
}

/// An array with an element for each of the result's, which the epilogue reads or writes.
pub struct Stream {
    pub pointer: usize,
    pub size: usize,
    pub access: Access,
}

/// Offsets in a thread's scratch memory, which starts with the epilogue's.
pub struct Scratch {
    /// The packed factors, and a factor before it is widened.
    pub left: usize,
    pub right: usize,
    pub raw: usize,
    pub prefetch_lists: [usize; 2],
    /// The stack of blocks' sums, which is empty if the sums can stay in the result. If all the terms are taken at once,
    /// it holds only one band.
    pub sums: Vec<usize>,
    /// The bytes from one band's sums to the next.
    pub band: usize,
    pub bytes: usize,
}

/// The pieces to cut the rows and the columns of each result into: at least `cuts`, and if that makes few jobs, enough
/// for a multiple of the threads.
fn cuts([m, n]: [usize; 2], [mut down, mut along]: [usize; 2], batch: usize, threads: usize) -> [usize; 2] {
    while batch * down * along < 4 * threads && !(batch * down * along).is_multiple_of(threads) {
        *if m / down >= n / along { &mut down } else { &mut along } += 1;
    }
    [down, along]
}

/// Whether the product's transpose is quicker. Lanes run along the result's columns, and so want many of them, and a
/// right factor with dense rows.
fn is_better_transposed(&Matmul { dtype, m, n, k, ref left, ref right, .. }: &Matmul) -> bool {
    let few_columns = n <= NARROW && m > n && (n == 1 || left.row == 1 || !dtype.is_float());
    let few_rows = m > 1 && m * dtype.compute().size() <= SHORT_BYTES && 4 * m <= n.min(k);
    // A complex `fma` would round differently with its factors swapped.
    !dtype.is_complex() && (few_columns || (few_rows && right.row == 1 && right.column != 1))
}

fn transposed(matmul: &Matmul) -> Matmul {
    let flipped = |factor: &Factor| Factor { row: factor.column, column: factor.row, ..factor.clone() };
    Matmul { m: matmul.n, n: matmul.m, left: flipped(&matmul.right), right: flipped(&matmul.left), ..matmul.clone() }
}

/// The epilogue in tiles of `[band, columns]`. It reads the product as if each row had just that many columns.
fn tiled_epilogue(matmul: &Matmul, [band, columns]: [usize; 2], config: Config) -> Option<Tiled> {
    let (Epilogue { mut body, mut accesses }, shape) = (matmul.epilogue.clone()?, matmul.shape());
    let last = shape.len() - 1;
    let pitch = |axis: usize| if axis == last { 1 } else { shape[axis + 1..last].iter().product::<usize>() * columns };
    // Dense loads and stores may share the product's access, so it gets a new one.
    for instruction in &mut Arc::make_mut(&mut body).instructions {
        if let Action::Load { pointer: Epilogue::PRODUCT, access, .. } = &mut instruction.action {
            *access = accesses.len();
        }
    }
    accesses.push(Access { offset: 0, strides: (0..=last).map(|axis| pitch(axis) as isize).collect() });
    let looped = || (0..=last).filter(|&axis| shape[axis] > 1);
    accesses.iter_mut().for_each(|access| access.strides = looped().map(|axis| access.strides[axis]).collect());
    let axes = looped().map(|axis| Axis { extent: shape[axis], level: 0 }).collect();
    let extents = looped().map(|axis| [columns, band].get(last - axis).map_or(1, |&extent| shape[axis].min(extent)));
    Some(Tiled::with_tiling(Tiling::boxes(Kernel::new(body, axes, accesses), extents.collect()), config, 1))
}

/// The first two streams of an epilogue. An update in place is one.
fn streams(matmul: &Matmul) -> Vec<Stream> {
    let Some(Epilogue { body, accesses }) = &matmul.epilogue else { return Vec::new() };
    let loads = body.instructions.iter().filter_map(|instruction| match instruction.action {
        Action::Load { pointer, dtype, access, .. } if pointer != Epilogue::PRODUCT => Some((pointer, dtype, access)),
        _ => None,
    });
    let mut all =
        Vec::from_iter(loads.chain(body.stores.iter().map(|store| (store.pointer, store.dtype, store.access))));
    all.retain(|&(.., access)| matches!(accesses[access].strides[..], [.., row, 1] if row != 0));
    all.dedup();
    let stream = |(pointer, dtype, access): (_, DType, usize)| Stream {
        pointer,
        size: dtype.size(),
        access: accesses[access].clone(),
    };
    all.into_iter().take(2).map(stream).collect()
}

impl Rectangles {
    pub fn new(given: &Matmul, config: Config) -> Rectangles {
        let (isa, compute, swapped) = (config.isa, given.dtype.compute(), is_better_transposed(given));
        let (size, parts) = (compute.size(), if compute.is_complex() { 2 } else { 1 });
        let matmul = if swapped { transposed(given) } else { given.clone() };
        let Matmul { m, n, k, ref left, ref right, .. } = matmul;
        let batch = matmul.batch.iter().product::<usize>();
        let is_plain = |factor: &Factor| matmul.dtype == compute && !factor.conjugate;
        // Few columns would not repay packing the left factor.
        let few = m <= NARROW || n * size <= ROW_BYTES / 2;
        let layout = match parts {
            1 if m == 1 && right.row == 1 && right.column != 1 => Layout::Transposed,
            _ if is_plain(left) && few => Layout::Strided,
            _ => Layout::Packed,
        };
        let (layout, micro_kernels) = match MicroKernels::of_vectors(compute, isa, layout, n) {
            Some(micro_kernels) => (layout, micro_kernels),
            None => (Layout::Packed, MicroKernels::of_numbers(compute, isa)),
        };
        let (tall, wide) = (micro_kernels.loops[0].0, micro_kernels.columns);
        let left_in_place = is_plain(left)
            && match layout {
                Layout::Packed => false,
                Layout::Strided => true,
                Layout::Transposed => left.column == 1,
            };
        let threads = config.threads_for(cycles::of_product(&Matmul { n: n.next_multiple_of(wide), ..matmul.clone() }));

        // A right factor that is read once is taken in long stretches of memory.
        let once = m <= tall && (right.column == 1 || layout == Layout::Transposed);
        let most_columns = match layout {
            Layout::Transposed => (STREAMED_BYTES / size / k.min(PRODUCT_BLOCK)).clamp(wide, ROW_BYTES),
            _ if once => STREAMED_BYTES / size / (2 * m + 2),
            _ => ROW_BYTES * parts / size,
        };
        let [down, along] = cuts([m, n], [m.div_ceil(ROWS), n.div_ceil(most_columns)], batch, threads);
        let columns = n.div_ceil(along).next_multiple_of(wide);
        let depth = match layout {
            Layout::Transposed => PRODUCT_BLOCK,
            _ if once => (STREAMED_BYTES / size / columns).next_power_of_two().min(PACKED_TERMS / parts),
            // With one patch to a row, the time goes to reading the left factor.
            _ if left_in_place && left.column == 1 && columns == wide => PRODUCT_BLOCK,
            _ => PACKED_TERMS / parts,
        };
        // Rounding up to whole bands must not leave the last rectangle with too few rows.
        let most_patches = if down == 1 { m.div_ceil(tall) } else { m.div_ceil(down).div_ceil(4 * tall) };
        let band = tall * (SMALL_BYTES / size / columns / tall).clamp(1, most_patches);
        let rows = m.div_ceil(down).next_multiple_of(band);
        let fuses = !swapped && m * n >= MIN_FUSED;
        let epilogue = fuses.then(|| tiled_epilogue(&matmul, [band, columns], config)).flatten();

        let mut arena = Arena { bytes: epilogue.as_ref().map_or(0, |tiled| tiled.schedule.arena.bytes) };
        let prefetch_lists = [0; 2].map(|_| arena.reserve(MAX_PREFETCHES * ENTRY));
        let mut buffer = |lanes: usize| arena.reserve(buffer_bytes(lanes, size));
        let group = if left.row == 1 && !left_in_place { GROUPED_PATCHES * tall } else { tall };
        let lanes = [group.min(m) * depth.max(PACKED_TERMS), k.min(depth) * columns];
        let widen = convert::widen(matmul.dtype, isa);
        let raw = buffer(if widen.is_some() { lanes[0].max(lanes[1]) } else { 0 });
        let stays = k <= PRODUCT_BLOCK && matmul.result == compute && n.is_multiple_of(wide) && epilogue.is_none();
        let height = k.div_ceil(PRODUCT_BLOCK).next_power_of_two().ilog2() + u32::from(!stays || (swapped && m > 1));
        // A loop over one band runs on to the end of a block, which must not be in the next band.
        let (band_lanes, bands) =
            ((band.min(m) * columns).next_multiple_of(BLOCK), if k <= depth { 1 } else { rows / band });
        let (sums, [packed_left, packed_right]) =
            ((0..height).map(|_| buffer(bands * band_lanes)).collect(), lanes.map(buffer));
        let scratch = Scratch {
            left: packed_left,
            right: packed_right,
            raw,
            prefetch_lists,
            sums,
            band: band_lanes * size,
            bytes: arena.bytes,
        };

        // Rows that are short lie as close together as they would if they were packed.
        let pitch = right.row.unsigned_abs().saturating_mul(size);
        let small = right.column == 1 && (pitch <= ROW_BYTES / 4 || pitch.saturating_mul(k.min(depth)) <= SMALL_BYTES);
        let bytes = batch.saturating_mul((m * k + k * n + m * n).saturating_mul(size));
        let function = |op| map::function(Pointwise::Op(op), compute, isa);
        Rectangles {
            packing: (!left_in_place).then(|| CopyPlan::new(&mut left_dims(&matmul, group.min(m), k.min(depth)))),
            right_in_place: is_plain(right) && (once || small),
            prefetches: bytes >= config.cache_bytes / 32 && !(once && m == 1),
            streams: if epilogue.is_some() { streams(&matmul) } else { Vec::new() },
            copiers: [matmul.dtype, matmul.result].map(|dtype| Copier::new(dtype.size(), isa)),
            narrow: convert::narrow(matmul.result, isa),
            conjugate: function(Op::Conj),
            add: function(Op::Add),
            matmul,
            swapped,
            layout,
            micro_kernels,
            rows,
            columns,
            band,
            group,
            wide,
            depth,
            threads,
            size,
            widen,
            epilogue,
            scratch,
        }
    }

    /// The rectangles down and along each result.
    pub fn counts(&self) -> [usize; 2] {
        [self.matmul.m.div_ceil(self.rows), self.matmul.n.div_ceil(self.columns)]
    }

    pub fn strategy(&self) -> String {
        let (Rectangles { columns, wide, threads, .. }, tall) = (self, self.micro_kernels.loops[0].0);
        format!(
            "rectangles of {} × {columns}, patches of {tall} × {wide}, threads: {threads}",
            self.rows.min(self.matmul.m)
        )
    }
}

/// The box that packs some rows of the left factor.
pub fn left_dims(Matmul { dtype, left, .. }: &Matmul, rows: usize, terms: usize) -> [Dim; 2] {
    let pitch = if dtype.is_complex() { PACKED_TERMS / 2 } else { PACKED_TERMS };
    [Dim::new(rows, left.row, pitch as isize), Dim::new(terms, left.column, 1)]
}
