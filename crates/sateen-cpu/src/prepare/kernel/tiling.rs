//! Cuts a kernel's loops into tiles.
//!
//! A kernel's level 0 is its outer axes, and each iteration of those has a *row*: the iterations of level 1, which are
//! reduced. A *tile* is a box of level 0, times a *chunk* of consecutive iterations of level 1, times all of level 2.
//! A chunk is the whole row or a power of two, so it is a subtree of each reduction.
//!
//! A tile's elements are its *lanes*, and lie densely in a buffer in one of two orders. Lanes run *along* rows for
//! `a.sum(axis=1)`: one row's chunk comes after another's. They run *across* rows for `a.sum(axis=0)`: the first
//! elements of all the rows come first, then their second elements, and so on.

use sateen_math::Op;
use sateen_plan::Kernel;
use sateen_plan::kernel::{Action, Instruction, Store};
use sateen_plan::reducer::Reducer;
use sateen_plan::shape::sort_axes;

use super::budget::{MAX_LANES, TILE_BYTES, UNCACHED_BYTES, floor_power, is_bare, lanes_for};
use super::footprint::{Extents, Footprint, footprints};
use super::seams::Seams;
use crate::loops::reduce::FAN;
use crate::loops::{BLOCK, LINE, MIN_ROW};

/// The most lanes of a tile that is transposed on the way, and lives in the second-level cache.
const TRANSPOSED_LANES: usize = 1 << 14;
/// The lanes of a tile that takes a cache line for each element of several accesses. Neighbouring columns share those
/// lines, which must therefore stay in the cache from one access to the next.
const SPARSE_LANES: usize = 256;
/// The least number of neighbouring rows that is worth running across.
const MIN_ACROSS: usize = 16;

pub struct Tiling {
    /// The kernel, with the axes of level 0 in the order of the tiles.
    pub kernel: Kernel,
    /// A whole tile's extent along each axis of level 0.
    pub extents: Extents,
    /// The number of tiles along each axis of level 0.
    pub counts: Extents,
    /// If the tiles lie along one axis, the number of whole ones, and else 0.
    pub alike: usize,
    /// The iterations of level 0 in a whole tile.
    pub rows: usize,
    /// The iterations of level 1 in all, and in a whole chunk.
    pub row: usize,
    pub chunk: usize,
    /// The iterations of level 2.
    pub nested: usize,
    /// Whether lanes run across the rows.
    pub across: bool,
    /// Whether it is for a `Staggered` reduction, which reads its rows of elements where they lie.
    pub staggered: bool,
    /// Those of each access, if the kernel is one long row that has any.
    pub seams: Vec<Seams>,
}

/// False for a reduction whose bits depend on the order of its elements.
pub fn takes_any_order(Instruction { action, dtype, .. }: &Instruction) -> bool {
    match action {
        Action::Reduce(Reducer::Fold(op), _) => matches!(op, Op::Minimum | Op::Maximum) || !dtype.is_float(),
        Action::Reduce(..) => false,
        _ => true,
    }
}

/// Sorts the axes of level 0 by falling `strides`, which are those of the largest access. An axis along which that
/// access is broadcast sorts as if it had the least stride of the reduced axes, so that a row is reused while it is in
/// the cache. With two levels, the axes of level 1 are sorted too, if no reduction depends on their order.
fn reorder(kernel: &mut Kernel, strides: &[usize]) {
    let mut order: Extents = kernel.axes_of(0).collect();
    let reduced = strides[order.len()..].iter().copied().filter(|&stride| stride > 0).min().unwrap_or(0);
    sort_axes(&mut order, &|axis| -(if strides[axis] == 0 { reduced } else { strides[axis] } as i128));
    let rank = order.len();
    order.extend(rank..kernel.axes.len());
    if kernel.levels() == 2 && kernel.body.instructions.iter().all(takes_any_order) {
        sort_axes(&mut order[rank..], &|axis| -(strides[axis].wrapping_sub(1) as i128));
    }
    kernel.axes = order.iter().map(|&axis| kernel.axes[axis]).collect();
    for access in &mut kernel.accesses {
        access.strides = order.iter().map(|&axis| access.strides[axis]).collect();
    }
}

impl Tiling {
    /// Tiles `kernel` so that `threads` threads all have work, if it allows that.
    pub fn new(kernel: &Kernel, threads: usize) -> Tiling {
        let (mut kernel, mut accesses) = (kernel.clone(), footprints(kernel));
        if let (2.., Some(largest)) = (kernel.levels(), accesses.first()) {
            reorder(&mut kernel, &largest.strides);
            accesses = footprints(&kernel);
        }
        let lanes = lanes_for(&kernel.body);
        let mut tiling = Tiling::uncut(kernel);
        if tiling.row == 1 {
            tiling.cut_flat(lanes, &accesses);
        } else {
            let in_place = accesses.first().is_some_and(|largest| largest.is_long(&tiling.kernel));
            // Tiles are doubled for nested reductions, to spread the cost of their many small steps, and for a single
            // pass over memory that is read in place, which needs few buffers.
            let doubled = tiling.nested > 1 || (in_place && tiling.kernel.body.is_splittable());
            // Short rows are merged round by round, through buffers that leave less room for prefetched lines.
            let is_large = accesses.first().is_some_and(|largest| largest.bytes >= UNCACHED_BYTES);
            let halved = is_large && tiling.row < BLOCK && is_bare(&tiling.kernel.body, 1);
            let lanes = if doubled { 2 * lanes } else { lanes >> u8::from(halved) };
            tiling.cut_rows(lanes, &accesses, threads);
        }
        tiling.counted()
    }

    /// Tiles the first stage of a staggered reduction, across its last axis of level 0 and in several chunks. Each tile
    /// has two rows or more, so that it still has one in [`Tiling::shifted`].
    pub fn staggered(kernel: Kernel) -> Tiling {
        let (lanes, last) = (lanes_for(&kernel.body), kernel.axes_of(0).end - 1);
        let instructions = &kernel.body.instructions;
        let in_place = instructions.iter().all(|Instruction { action, dtype, level }| match *action {
            Action::Load { dtype: stored, access, shift: None, .. } if *level > 0 => {
                stored == *dtype && kernel.accesses[access].strides[last] == 1
            }
            _ => *level == 0,
        });
        let (columns, mut tiling) = (kernel.axes[last].extent, Tiling::uncut(kernel));
        // Only a tile that is read where it lies need not fit in the first-level cache.
        tiling.grow([last].into_iter(), lanes / FAN * if in_place { 2 } else { 1 });
        while columns % tiling.extents[last] == 1 {
            tiling.extents[last] = columns.min(tiling.extents[last] + BLOCK);
        }
        let chunk = floor_power((lanes / tiling.extents[last]).max(FAN).min(tiling.row / 2));
        Tiling { across: true, chunk, staggered: true, ..tiling }.counted()
    }

    /// The same staggered tiles, moved on by one along their last axis, so that the last tile is one narrower.
    pub fn shifted(&self) -> Tiling {
        let (mut kernel, mut extents, last) = (self.kernel.clone(), self.extents.clone(), self.extents.len() - 1);
        kernel.axes[last].extent -= 1;
        kernel.accesses.iter_mut().for_each(|access| access.offset += access.strides[last]);
        extents[last] = extents[last].min(kernel.axes[last].extent);
        Tiling { kernel, extents, counts: Extents::new(), seams: Vec::new(), ..*self }.counted()
    }

    /// Tiles a kernel of two levels by single rows, in chunks of `subtree`.
    pub fn by_subtrees(kernel: Kernel, subtree: usize) -> Tiling {
        Tiling { chunk: subtree, ..Tiling::uncut(kernel) }.counted()
    }

    /// Tiles a kernel of one level in boxes of these `extents`.
    pub fn boxes(kernel: Kernel, extents: Extents) -> Tiling {
        Tiling { extents, ..Tiling::uncut(kernel) }.counted()
    }

    fn uncut(kernel: Kernel) -> Tiling {
        let extents = kernel.axes_of(0).map(|_| 1).collect();
        let (row, nested, counts) = (kernel.iterations(1), kernel.iterations(2), Extents::new());
        Tiling {
            kernel,
            extents,
            counts,
            alike: 0,
            rows: 1,
            row,
            chunk: 1,
            nested,
            across: false,
            staggered: false,
            seams: Vec::new(),
        }
    }

    fn counted(self) -> Tiling {
        let axes = self.kernel.axes.iter().zip(&self.extents);
        let counts: Extents = axes.map(|(axis, &extent)| axis.extent.div_ceil(extent)).collect();
        let is_line = counts.iter().filter(|&&count| count > 1).count() <= 1;
        let alike = if is_line { self.kernel.iterations(0) / self.lanes(0) } else { 0 };
        Tiling { counts, alike, rows: self.lanes(0), ..self }
    }

    /// The lanes of a whole tile's values of `level`.
    pub fn lanes(&self, level: usize) -> usize {
        self.extents.iter().product::<usize>() * [1, self.chunk, self.chunk * self.nested][level]
    }

    pub fn tiles(&self) -> usize {
        self.counts.iter().product()
    }

    pub fn chunks(&self) -> usize {
        self.row.div_ceil(self.chunk)
    }

    /// Whether a chain can take the lanes of `level` as runs: one for each row, which must be long and of whole blocks,
    /// or across rows, one for each iteration of the level.
    pub fn has_runs(&self, level: usize) -> bool {
        let whole_blocks = self.length(level).is_multiple_of(BLOCK) && (level == 2 || self.row.is_multiple_of(BLOCK));
        match level {
            0 => false,
            _ if self.across => self.lanes(0) >= MIN_ROW,
            _ => self.lanes(level - 1) > 1 && self.length(level) >= MIN_ROW && whole_blocks,
        }
    }

    /// The iterations of a level above 0 in a whole tile.
    pub fn length(&self, level: usize) -> usize {
        if level == 2 { self.nested } else { self.chunk }
    }

    /// Grows the box along `axes`, in that order, until it has about `lanes` lanes along them.
    fn grow(&mut self, axes: impl Iterator<Item = usize>, lanes: usize) {
        let mut inside = 1;
        for axis in axes {
            let (extent, space) = (self.kernel.axes[axis].extent, (lanes / inside).max(1));
            if extent > space + space / 2 {
                // Equal pieces, of whole blocks if there is space, so that memory can be used in place.
                let unit = (BLOCK >> inside.trailing_zeros().min(BLOCK.ilog2())).min(floor_power(space));
                let piece = extent.div_ceil(extent.div_ceil(space)).next_multiple_of(unit);
                self.extents[axis] = self.extents[axis].max(piece.min(extent));
                return;
            }
            self.extents[axis] = extent;
            inside *= extent;
        }
    }

    /// The consecutive bytes that an access spans within one tile, unless the tile holds all of the access.
    fn stretch(&self, access: &Footprint) -> Option<usize> {
        let mut bytes = access.size;
        for axis in access.axes() {
            bytes = (access.size * access.strides[axis]).max(bytes) * self.extents[axis];
            if self.extents[axis] < self.kernel.axes[axis].extent {
                return Some(bytes);
            }
        }
        None
    }

    /// Tiles a kernel of one level: along its innermost axes, unless that would use only a sliver of some access's
    /// cache lines. Then the box takes a stretch of each access's own fastest axes.
    fn cut_flat(&mut self, lanes: usize, accesses: &[Footprint]) {
        let rank = self.extents.len();
        if accesses.iter().filter(|access| access.gap() >= LINE).count() > 2 {
            return self.grow((0..rank).rev(), SPARSE_LANES);
        }
        let long_rows = rank > 1 && self.kernel.axes[rank - 1].extent >= lanes / 4;
        // Most live values are then read or written where they lie, and take no buffer, unless they are 16-bit floats.
        let is_half = |store: &Store| store.dtype.is_float() && store.dtype != store.dtype.compute();
        let most = if self.kernel.body.stores.iter().any(is_half) { lanes } else { MAX_LANES.min(2 * lanes) };
        // Bytes take so little time each that the cost of entering a tile would show.
        let most = if accesses.iter().all(|access| access.size == 1 && access.gap() <= 1) { 2 * most } else { most };
        self.grow((0..rank).rev().take(if long_rows { 1 } else { rank }), most);
        let suffers =
            |access: &Footprint| access.bytes > TILE_BYTES / 2 && self.stretch(access).is_some_and(|bytes| bytes < 128);
        let strided =
            |access: &Footprint| access.axes().iter().any(|&axis| access.strides[axis] > 1 && self.extents[axis] > 1);
        if !accesses.iter().any(|access| suffers(access) && strided(access)) {
            return;
        }
        for stretch in [512, 256, 128, 64, 16, 1] {
            self.extents.fill(1);
            accesses.iter().for_each(|access| self.grow(access.axes().into_iter(), (stretch / access.size).max(1)));
            if self.lanes(0) <= 2 * TRANSPOSED_LANES {
                break;
            }
        }
        let mut stretch = 1;
        while self.lanes(0) < lanes.min(self.kernel.iterations(0)) {
            stretch *= 2;
            self.grow((0..rank).rev(), stretch);
        }
    }

    /// Tiles a kernel with reductions, following the layout of its largest access.
    fn cut_rows(&mut self, mut lanes: usize, accesses: &[Footprint], threads: usize) {
        let (rank, rows, whole) = (self.extents.len(), self.kernel.iterations(0), self.row * self.nested);
        let order = accesses.first().map(Footprint::axes).unwrap_or_default();
        // The number of rows whose elements lie side by side in memory: 1 for `a.sum(axis=1)`, all for `a.sum(axis=0)`.
        let fast_axes = order.iter().take_while(|&&axis| axis < rank);
        let neighbours: usize = fast_axes.map(|&axis| self.kernel.axes[axis].extent).product();
        let splittable = self.kernel.body.is_splittable();
        // Each thread needs a tile of its own, unless the threads can split long rows instead.
        let most_rows = if splittable && self.row > 64 * threads { rows } else { rows.div_ceil(threads) };
        // A short level 2, such as a point's coordinates, would fill few lanes. Running across rows then costs a
        // transposition, which is worth more if all of level 1 reuses it, as when each point meets every centre.
        let reused = self.kernel.axes_of(1).all(|axis| !order.contains(&axis));
        let short_nest = (2..if reused { 65 } else { 16 }).contains(&self.nested);
        // Even a few neighbours are copied together if lanes run across rows, and else one by one.
        let few = neighbours > 1 && self.nested == 1 && (self.row < BLOCK || neighbours > 4) && rows >= MIN_ROW;
        self.across = (neighbours >= MIN_ACROSS && self.nested <= 64) || (short_nest && rows >= BLOCK) || few;
        // What fills no buffer can take more at a time, which spreads the cost of each tile and of merging the chunks.
        let is_nest_bare = is_bare(&self.kernel.body, 2);
        let is_bare = is_bare(&self.kernel.body, 1) && accesses.iter().all(|access| access.gap() == access.size);
        if self.across {
            let wanted = match neighbours {
                MIN_ACROSS.. => neighbours.min(lanes / self.nested),
                _ if short_nest && reused => floor_power((lanes << u8::from(is_nest_bare)) / self.nested).max(MIN_ROW),
                _ => MIN_ROW,
            };
            // Neighbours that nearly fill their blocks are read in place, where a wider tile would be copied.
            let in_place = 4 * neighbours >= 3 * neighbours.next_multiple_of(BLOCK) && neighbours * whole >= lanes / 6;
            let least = if in_place { 0 } else { lanes / whole };
            self.grow((0..rank).rev(), wanted.max(least).min(most_rows).max(BLOCK));
        } else {
            // Chains take long rows of whole blocks as runs, and need few buffers, so more such rows fit in a tile.
            let in_runs = !splittable && self.nested == 1 && whole >= MIN_ROW && whole.is_multiple_of(BLOCK);
            if in_runs {
                lanes = MAX_LANES.min(2 * lanes);
            }
            if is_bare && splittable && (2 * BLOCK..=lanes).contains(&whole) {
                let more = lanes * if whole < 4 * MIN_ROW { 4 } else { 2 };
                lanes = if threads == 1 || rows >= 16 * threads * more / whole { more } else { lanes };
            }
            // Any other long row gets a tile to itself. Its values of level 0 are then uniform, and need no broadcast.
            let alone = !in_runs && self.nested == 1 && whole >= (lanes / 2).max(256);
            let wanted = if alone { 1 } else { floor_power(lanes * 3 / 2 / whole) };
            self.grow((0..rank).rev(), wanted.min(most_rows).max(neighbours.min(MIN_ACROSS)));
        }
        // A transposed row needs a chunk that is long enough to use all of each cache line.
        let transposed = accesses.first().and_then(|access| access.transposed_axis(&self.kernel)).is_some();
        let budget = match (transposed, is_bare && !self.across) {
            (true, _) => lanes.max(4 * TRANSPOSED_LANES),
            // A ragged last chunk is copied, and so must stay a small part of the row.
            (_, true) => floor_power(self.row / 8).clamp(lanes, 8 * lanes),
            _ => lanes,
        };
        // With fewer than `FAN` rows at a time, most of the work would be to merge the chunks.
        let least = if self.across && splittable && self.nested == 1 && self.lanes(0) <= lanes / 4 { FAN } else { 1 };
        let fits = (budget / (self.lanes(0) * self.nested)).max(least);
        // A row in one chunk keeps its values from one reduction to the next, which is worth up to 4 times the budget.
        let halves = if splittable || self.nested > 1 { 3 } else { 8 };
        let short = !self.across && self.lanes(0) > 1 && self.lanes(0) * whole <= 2 * lanes;
        self.chunk = if short || 2 * self.row <= halves * fits { self.row } else { floor_power(fits) };
    }
}
