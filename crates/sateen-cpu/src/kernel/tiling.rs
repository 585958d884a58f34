//! Cuts a kernel's loops into tiles.
//!
//! A tile is a box of level 0, times a *chunk* of consecutive iterations of level 1, times all of level 2. A chunk is
//! the whole row or a power of two, so it is a subtree of each reduction. The lanes of a tile are dense. Each axis of
//! level 0 lies either outside the other levels or inside them, where lanes run *across* the rows.

use std::cmp::Reverse;

use sateen_math::{DType, Function, Op};
use sateen_plan::Kernel;
use sateen_plan::kernel::{Action, Body, Instruction};
use sateen_plan::reducer::Reducer;
use smallvec::SmallVec;

use super::accesses::{Traffic, traffic};
use super::step::MIN_ROW;
use crate::loops::{BLOCK, fold};

/// The bytes that a tile's live values should take, to stay in the first-level cache.
const TILE_BYTES: usize = 1 << 15;
/// The most lanes that are chosen for that reason.
const MAX_LANES: usize = 4096;
/// The most lanes of a tile that is transposed on the way, and lives in the second-level cache.
const CROSSED_LANES: usize = 1 << 14;
/// The least number of neighbouring rows that is worth running across.
const MIN_ACROSS: usize = 16;

pub type Extents = SmallVec<[usize; 6]>;

pub struct Tiling {
    /// The kernel, with the axes of level 0 in the order of the tiles.
    pub kernel: Kernel,
    /// A whole tile's extent along each axis of level 0.
    pub extents: Extents,
    /// The number of tiles along each axis of level 0.
    pub counts: Extents,
    /// The iterations of level 0 in a whole tile.
    pub rows: usize,
    /// The iterations of level 1 in all, and in a whole chunk.
    pub row: usize,
    pub chunk: usize,
    /// The iterations of level 2.
    pub nested: usize,
    /// How many of the first axes of level 0 lie outside the other levels.
    pub outside: usize,
    /// The iterations of level 1 from an element to its neighbour in memory, where no chunk is long enough to hold many
    /// neighbours. Chunks that share cache lines should then run one after another.
    pub period: Option<usize>,
    /// Whether it is for `staggered`, whose reductions take each element as it is.
    pub staggered: bool,
}

/// The number of lanes, a power of two, at which the values that are live together fill [`TILE_BYTES`].
fn lanes_for(body: &Body) -> usize {
    let count = body.instructions.len();
    let mut last_use: Vec<usize> = (0..count).collect();
    for (user, instruction) in body.instructions.iter().enumerate() {
        instruction.action.operands().iter().for_each(|&operand| last_use[operand] = user);
    }
    body.stores.iter().for_each(|store| last_use[store.value] = count);
    let deepest = body.instructions.iter().map(|instruction| instruction.level).max();
    let (mut freed, mut live, mut most) = (vec![0; count + 1], 0, 1);
    for (value, Instruction { action, dtype, level }) in body.instructions.iter().enumerate() {
        // A result can take an operand's place. The positions of an `argmax` are never written out.
        let counted =
            |user: usize| !matches!(body.instructions.get(user), Some(Instruction { action: Action::Reduce(..), .. }));
        let bytes = match action {
            Action::Scalar(_) | Action::Constant(_) => 0,
            Action::Index(_) if !counted(last_use[value]) => 0,
            _ => dtype.size() * usize::from(Some(*level) == deepest),
        };
        live = live + bytes - freed[value];
        freed[last_use[value]] += bytes;
        most = most.max(live);
    }
    // One more value is on its way in or out.
    let most = most + body.stores.iter().map(|store| store.dtype.compute().size()).max().unwrap_or(0);
    floor_power((TILE_BYTES / most).clamp(256, MAX_LANES))
}

/// How many times more lanes fit a tile because they are narrow integers, which are reduced as they lie in memory.
fn narrowness(body: &Body) -> usize {
    let limits = body.instructions.iter().filter_map(|instruction| match instruction.action {
        Action::Load { dtype, .. } if instruction.level > 0 && !dtype.is_float() => {
            Some((size_of::<i32>() / dtype.size()).max(1))
        }
        Action::Apply(Function::Cast(DType::I64 | DType::U64), _) | Action::Reduce(Reducer::Fold(_), _) => None,
        Action::Reduce(..) => Some(1),
        _ => (instruction.level > 0).then_some(1),
    });
    limits.min().unwrap_or(1)
}

fn floor_power(number: usize) -> usize {
    1 << number.max(1).ilog2()
}

pub fn takes_any_order(Instruction { action, dtype, .. }: &Instruction) -> bool {
    match action {
        Action::Reduce(Reducer::Fold(op), _) => matches!(op, Op::Minimum | Op::Maximum) || !dtype.is_float(),
        Action::Reduce(..) => false,
        _ => true,
    }
}

/// Sorts the axes of level 0 by falling `strides`, to follow the heaviest access. An axis that it stands still on
/// goes just outside the reduced ones, so that each row is used up while it is in the cache. With two levels, the
/// axes of level 1 are sorted too, if no reduction depends on their order.
fn reorder(kernel: &mut Kernel, strides: &[usize]) {
    let mut order: Extents = kernel.axes_of(0).collect();
    let reduced = strides[order.len()..].iter().copied().filter(|&stride| stride > 0).min().unwrap_or(0);
    order.sort_by_key(|&axis| Reverse(if strides[axis] == 0 { reduced } else { strides[axis] }));
    let rank = order.len();
    order.extend(rank..kernel.axes.len());
    if kernel.levels() == 2 && kernel.body.instructions.iter().all(takes_any_order) {
        order[rank..].sort_by_key(|&axis| Reverse(strides[axis].wrapping_sub(1)));
    }
    kernel.axes = order.iter().map(|&axis| kernel.axes[axis]).collect();
    for access in &mut kernel.accesses {
        access.strides = order.iter().map(|&axis| access.strides[axis]).collect();
    }
}

impl Tiling {
    /// Tiles `kernel` so that `threads` threads all have work, if it allows that.
    pub fn new(kernel: &Kernel, threads: usize) -> Tiling {
        let (mut kernel, mut accesses) = (kernel.clone(), traffic(kernel));
        if let (2.., Some(heaviest)) = (kernel.levels(), accesses.first()) {
            reorder(&mut kernel, &heaviest.strides);
            accesses = traffic(&kernel);
        }
        let (lanes, mut tiling) = (lanes_for(&kernel.body), Tiling::uncut(kernel));
        if tiling.row == 1 {
            tiling.cut_flat(lanes, &accesses);
        } else {
            let in_place = accesses.first().is_some_and(|heaviest| heaviest.is_long(&tiling.kernel));
            // Nested reductions have many small steps to spread the cost of, and a single round writes little.
            let twice = tiling.nested > 1 || (in_place && tiling.kernel.body.is_splittable());
            match accesses.first().and_then(|heaviest| tiling.axes_around_slabs(heaviest, lanes)) {
                Some(outside) => tiling.cut_slabs(outside, lanes, threads),
                None => tiling.cut_rows(if twice { 2 * lanes } else { lanes }, &accesses, threads),
            }
        }
        tiling.counted()
    }

    /// Tiles a kernel of two levels across its last axis of level 0 alone, in several chunks. Each tile has two rows or
    /// more, so that it still has one in [`Tiling::beside`].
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
        tiling.grow([last].into_iter(), lanes / fold::FAN * if in_place { 2 } else { 1 });
        while columns % tiling.extents[last] == 1 {
            tiling.extents[last] = columns.min(tiling.extents[last] + BLOCK);
        }
        let chunk = floor_power((lanes / tiling.extents[last]).max(fold::FAN).min(tiling.row / 2));
        Tiling { outside: 0, chunk, staggered: true, ..tiling }.counted()
    }

    /// The same staggered tiles one row further on, so that the last is a row short.
    pub fn beside(&self) -> Tiling {
        let (mut kernel, mut extents, last) = (self.kernel.clone(), self.extents.clone(), self.extents.len() - 1);
        kernel.axes[last].extent -= 1;
        kernel.accesses.iter_mut().for_each(|access| access.offset += access.strides[last]);
        extents[last] = extents[last].min(kernel.axes[last].extent);
        Tiling { kernel, extents, counts: Extents::new(), ..*self }.counted()
    }

    /// Tiles a kernel of two levels by single rows, in chunks of `block`.
    pub fn by_blocks(kernel: Kernel, block: usize) -> Tiling {
        Tiling { chunk: block, ..Tiling::uncut(kernel) }.counted()
    }

    fn uncut(kernel: Kernel) -> Tiling {
        let (extents, outside) = (kernel.axes_of(0).map(|_| 1).collect(), kernel.axes_of(0).len());
        let (row, nested, counts) = (kernel.iterations(1), kernel.iterations(2), Extents::new());
        Tiling { kernel, extents, counts, rows: 1, row, chunk: 1, nested, outside, period: None, staggered: false }
    }

    fn counted(self) -> Tiling {
        let axes = self.kernel.axes.iter().zip(&self.extents);
        let counts = axes.map(|(axis, &extent)| axis.extent.div_ceil(extent)).collect();
        Tiling { counts, rows: self.lanes(0), ..self }
    }

    /// The lanes of a whole tile's values of `level`.
    pub fn lanes(&self, level: usize) -> usize {
        self.extents.iter().product::<usize>() * [1, self.chunk, self.chunk * self.nested][level]
    }

    pub fn is_across(&self) -> bool {
        self.outside < self.extents.len()
    }

    pub fn tiles(&self) -> usize {
        self.counts.iter().product()
    }

    pub fn chunks(&self) -> usize {
        self.row.div_ceil(self.chunk)
    }

    /// Whether chains can go through the lanes of `level` run by run. Runs along a level must be whole blocks.
    pub fn has_runs(&self, level: usize) -> bool {
        let (width, lengths) = self.lengths(level);
        match self.is_across() {
            _ if level == 0 => false,
            true => self.outside == 0 && self.lanes(0) >= MIN_ROW,
            false => self.lanes(level - 1) > 1 && width >= MIN_ROW && lengths.is_multiple_of(BLOCK),
        }
    }

    /// The iterations of a level above 0 in a whole tile, and a number whose factors of two each tile's iterations share.
    pub fn lengths(&self, level: usize) -> (usize, usize) {
        if level == 2 { (self.nested, self.nested) } else { (self.chunk, self.chunk | self.row) }
    }

    /// Grows the box along `axes`, in that order, until it has about `lanes` lanes along them.
    fn grow(&mut self, axes: impl Iterator<Item = usize>, lanes: usize) {
        let mut inside = 1;
        for axis in axes {
            let (extent, room) = (self.kernel.axes[axis].extent, (lanes / inside).max(1));
            if extent > room + room / 2 {
                // Equal pieces, of whole blocks if there is room, so that memory can be used in place.
                let unit = (BLOCK >> inside.trailing_zeros().min(BLOCK.ilog2())).min(floor_power(room));
                let piece = extent.div_ceil(extent.div_ceil(room)).next_multiple_of(unit);
                self.extents[axis] = self.extents[axis].max(piece.min(extent));
                return;
            }
            self.extents[axis] = extent;
            inside *= extent;
        }
    }

    /// The bytes that an access reads at a stretch within one tile, if it could be longer.
    fn stretch(&self, access: &Traffic) -> Option<usize> {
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
    fn cut_flat(&mut self, lanes: usize, accesses: &[Traffic]) {
        let rank = self.extents.len();
        let long_rows = rank > 1 && self.kernel.axes[rank - 1].extent >= lanes / 4;
        // Most live values are then read or written where they lie, and take no buffer.
        self.grow((0..rank).rev().take(if long_rows { 1 } else { rank }), MAX_LANES.min(2 * lanes));
        let suffers =
            |access: &Traffic| access.bytes > TILE_BYTES / 2 && self.stretch(access).is_some_and(|bytes| bytes < 128);
        let crossed =
            |access: &Traffic| access.axes().iter().any(|&axis| access.strides[axis] > 1 && self.extents[axis] > 1);
        if !accesses.iter().any(|access| suffers(access) && crossed(access)) {
            return;
        }
        for stretch in [512, 256, 128, 64, 16, 1] {
            self.extents.fill(1);
            accesses.iter().for_each(|access| self.grow(access.axes().into_iter(), (stretch / access.size).max(1)));
            if self.lanes(0) <= 2 * CROSSED_LANES {
                break;
            }
        }
        let mut stretch = 1;
        while self.lanes(0) < lanes.min(self.kernel.iterations(0)) {
            stretch *= 2;
            self.grow((0..rank).rev(), stretch);
        }
    }

    /// Whether several rows in a tile cost no copy: each access goes straight on from one row to the next.
    fn rows_run_on(&self, accesses: &[Traffic]) -> bool {
        let rank = self.extents.len();
        let runs_on = |access: &Traffic| access.strides[rank - 1..] == [self.row, 1];
        let stores = self.kernel.body.stores.len();
        rank > 0 && accesses.iter().filter(|access| !runs_on(access)).count() <= stores
    }

    /// If an access is a series of small dense *slabs*, each the whole of level 1 by a few neighbouring rows: how many
    /// axes of level 0 lead from one slab to the next. The reductions must have loops that go down a slab's columns.
    fn axes_around_slabs(&self, access: &Traffic, lanes: usize) -> Option<usize> {
        let (Kernel { axes, body, .. }, rank) = (&self.kernel, self.extents.len());
        let outside =
            (0..rank).rev().take_while(|&axis| access.strides[axis] < access.strides[axes.len() - 1]).last()?;
        let mut order = (0..outside).chain(rank..axes.len()).chain(outside..rank).rev();
        order.try_fold(1, |span, axis| (access.strides[axis] == span).then(|| span * axes[axis].extent))?;
        let width = access.strides[axes.len() - 1];
        let by_columns = body.instructions.iter().all(|Instruction { action, dtype, .. }| match action {
            Action::Reduce(reducer, _) => fold::goes_across(reducer, *dtype),
            _ => true,
        });
        // Smaller slabs are quicker transposed, and wider ones as the runs of chains.
        let fits = self.nested == 1 && (3..MIN_ROW).contains(&width) && (BLOCK..=lanes).contains(&(width * self.row));
        (outside > 0 && fits && by_columns).then_some(outside)
    }

    /// Gives a tile several whole slabs, as they lie in memory.
    fn cut_slabs(&mut self, outside: usize, lanes: usize, threads: usize) {
        (self.outside, self.chunk) = (outside, self.row);
        self.grow((outside..self.extents.len()).rev(), MIN_ROW);
        let slabs = self.kernel.iterations(0) / self.lanes(0);
        self.grow((0..outside).rev(), (lanes / self.lanes(1)).min(slabs.div_ceil(threads)));
    }

    /// Tiles a kernel with reductions, following the layout of its heaviest access.
    fn cut_rows(&mut self, mut lanes: usize, accesses: &[Traffic], threads: usize) {
        let (rank, rows) = (self.extents.len(), self.kernel.iterations(0));
        let order = accesses.first().map(Traffic::axes).unwrap_or_default();
        let inside = order.iter().take_while(|&&axis| axis < rank);
        let neighbours: usize = inside.map(|&axis| self.kernel.axes[axis].extent).product();
        let splittable = self.kernel.body.is_splittable();
        let share = if splittable && self.row > 64 * threads { rows } else { rows.div_ceil(threads) };
        // Running across nested rows costs a transposition, unless it serves the whole of level 1.
        let reused = self.kernel.axes_of(1).all(|axis| !order.contains(&axis));
        let (whole, narrow) = (self.row * self.nested, (2..if reused { 65 } else { 16 }).contains(&self.nested));
        // Where only a few neighbours lie together, lanes across short rows are copied in runs, and not one by one.
        let in_runs = neighbours > 1 && self.nested == 1 && (self.row < BLOCK || neighbours > 4) && rows >= 4 * BLOCK;
        let across = (neighbours >= MIN_ACROSS && self.nested <= 64) || (narrow && rows >= BLOCK) || in_runs;
        let outer = (0..rank).rev();
        if across {
            self.outside = 0;
            let wanted = match neighbours {
                MIN_ACROSS.. => neighbours.min(lanes / self.nested),
                _ if narrow && reused => floor_power(lanes / self.nested).max(4 * BLOCK),
                _ => 4 * BLOCK,
            };
            // Neighbours that nearly fill their blocks are read in place, where a wider tile would be copied.
            let in_place = 4 * neighbours >= 3 * neighbours.next_multiple_of(BLOCK) && neighbours * whole >= lanes / 6;
            let least = if in_place { 0 } else { lanes / whole };
            self.grow(outer.clone(), wanted.max(least).min(share).max(BLOCK));
        } else {
            if splittable && self.nested == 1 && whole >= 2 * BLOCK {
                lanes *= narrowness(&self.kernel.body);
            }
            // A row to itself makes each value of level 0 uniform, so that it need not be repeated.
            let long = self.nested == 1 && whole >= (lanes / 2).max(256);
            // Chains take rows of whole blocks as runs, with few values written out, so more of those share a tile.
            let wanted = if !splittable && self.nested == 1 && whole >= MIN_ROW && whole.is_multiple_of(BLOCK) {
                lanes = MAX_LANES.min(2 * lanes);
                floor_power(lanes * 3 / 2 / whole)
            } else if long && !(splittable && self.rows_run_on(accesses)) {
                1
            } else {
                floor_power(lanes * 3 / 2 / whole)
            };
            // Rows whose short pieces are interleaved share their cache lines.
            let woven = accesses.first().map_or(1, |access| {
                let within = order.iter().rev().skip_while(|&&axis| axis < rank);
                let close = within.filter(|&&axis| axis < rank && access.strides[axis] * access.size < 1024);
                close.map(|&axis| self.kernel.axes[axis].extent).product()
            });
            self.grow(outer, wanted.min(share).max(neighbours.max(woven).min(MIN_ACROSS)));
            // A chunk should then hold many of each row's pieces, since those at its ends are copied apart.
            if woven > 1 && neighbours == 1 && splittable && self.nested == 1 {
                lanes *= 4;
            }
        }
        let room = (lanes / (self.lanes(0) * self.nested)).max(1);
        // A row whose fast axis is not its last needs a chunk long enough to come back to each cache line.
        let crossed = accesses.first().and_then(|access| access.transposed_axis(&self.kernel));
        let ordered = crossed.filter(|_| splittable && rows * self.nested == 1);
        self.period = ordered.map(|axis| self.kernel.iterations_after(axis)).filter(|&period| period > CROSSED_LANES);
        let room = match self.period {
            None if crossed.is_some() => room.max(4 * CROSSED_LANES / (self.lanes(0) * self.nested)),
            Some(_) => room.min(MAX_LANES / 2),
            None => room,
        };
        // A row in one chunk keeps its values from one reduction to the next, which is worth a larger tile.
        let slack = if splittable || self.nested > 1 { 3 } else { 8 };
        let short = !across && self.lanes(0) > 1 && self.lanes(0) * whole <= 2 * lanes;
        self.chunk = if short || 2 * self.row <= slack * room { self.row } else { floor_power(room) };
    }
}
