//! Chooses how threads share a kernel's loops.
//!
//! Every kernel runs by one scheme, and only its numbers differ. The aim is always the same: a warp's accesses fill
//! whole sectors of memory, each thread has several wide loads in flight, and unrolling stays within what compiles
//! quickly and fits in registers.

use sateen_math::DType;
use sateen_plan::Kernel;
use sateen_plan::kernel::Action;

use super::dimension::{Dimension, Stream};
use super::{MAX_GRID, Place, floor_power};

const WARP: usize = 32;
/// The bytes of the widest access.
const VECTOR: usize = 16;
/// The bytes of a cache line.
const LINE: usize = 128;
/// Blocks that keep a large GPU busy to the end.
const MANY_BLOCKS: usize = 2048;
/// The most rounds whose carries stay in registers.
pub const SHALLOW_ROUNDS: usize = 16;
/// The shared memory that reductions may use, of the 48 KiB that every GPU gives a block.
const SHARED_BYTES: usize = 40 << 10;

/// A kernel's dimensions: up to three outer ones, then one for each further level.
pub struct Schedule {
    pub dimensions: Vec<Dimension>,
    /// The kind of kernel, which also names it.
    pub kind: &'static str,
}

impl Schedule {
    pub fn new(kernel: &Kernel, places: &[Place]) -> Schedule {
        let streams = Stream::all(kernel, places);
        let cost = kernel.body.instructions.iter().map(|instruction| match instruction.action {
            Action::Apply(function, _) if instruction.dtype.is_complex() => 3 * function.cost() as usize,
            Action::Apply(function, _) if instruction.dtype == DType::F64 => 2 * function.cost() as usize,
            Action::Apply(function, _) => function.cost() as usize,
            _ => 1,
        });
        let cost = cost.sum::<usize>().max(1);
        let most_slots = floor_power(2048 / cost).min(64);
        let largest = streams.iter().map(|stream| stream.footprint(kernel)).max().unwrap_or(0);
        // Small operands stay in cache, however they are read.
        let streams = streams.into_iter().filter(|stream| stream.footprint(kernel) >= largest / 16).collect();
        let chooser = Chooser { kernel, streams, cost, most_slots };
        if kernel.levels() > 1 {
            chooser.reduction()
        } else {
            chooser.transpose().or_else(|| chooser.stencil()).unwrap_or_else(|| chooser.map())
        }
    }

    /// For the kernel that merges a split reduction's states. They are few, so it is kept small, to compile quickly.
    pub fn merging(kernel: &Kernel) -> Schedule {
        let [mut outer, mut states] = [0, 1].map(|level| Dimension::new(kernel, level, kernel.axes_of(level)));
        (states.run, states.any_count) = (4, true);
        states.lanes = if states.count() <= 16 { 4 } else { WARP };
        (outer.lanes, outer.lane_step, outer.warps) = (WARP / states.lanes, states.lanes, 4);
        if states.blocks() > 1 {
            (states.warps, outer.warps) = (if outer.count() < 64 { 16 } else { 4 }, 1);
            states.rounds = Some(states.groups_of(states.span()));
        }
        Schedule { dimensions: vec![outer, states], kind: "merge" }
    }

    /// One element for each thread, in blocks of one warp, for a kernel with no reduction.
    pub fn thin(kernel: &Kernel) -> Schedule {
        let mut all = Dimension::new(kernel, 0, kernel.axes_of(0));
        all.lanes = WARP;
        Schedule { dimensions: vec![all], kind: "map" }
    }

    /// Whether a warp reads short pieces of many long rows.
    pub fn reads_pieces(&self) -> bool {
        self.kind == "transpose" || (self.kind == "columns" && self.dimensions[0].count() >= WARP)
    }

    pub fn splits(&self) -> usize {
        self.grid()[1]
    }

    pub fn threads(&self) -> usize {
        WARP * self.dimensions.iter().map(|dimension| dimension.warps).product::<usize>()
    }

    /// The blocks over the outer dimensions, and the blocks that level 1 is split into.
    pub fn grid(&self) -> [usize; 2] {
        let blocks = |level| self.dimensions.iter().filter(move |dimension| dimension.level == level);
        [0, 1].map(|level| blocks(level).map(Dimension::blocks).product())
    }

    pub fn describe(&self) -> String {
        let [blocks, splits] = self.grid();
        let slots: Vec<String> = self.dimensions.iter().map(|dimension| dimension.slots().to_string()).collect();
        let (kind, threads, slots) = (self.kind, self.threads(), slots.join("×"));
        format!("{kind}: {} blocks of {threads} threads, {slots} elements in each", blocks * splits)
    }
}

struct Chooser<'a> {
    kernel: &'a Kernel,
    /// The loads and stores whose speed matters.
    streams: Vec<Stream<'a>>,
    /// A rough count of the body's machine operations.
    cost: usize,
    /// The most copies of the body that a thread may unroll.
    most_slots: usize,
}

impl Chooser<'_> {
    fn dimension(&self, level: usize) -> Dimension {
        Dimension::new(self.kernel, level, self.kernel.axes_of(level))
    }

    /// The run along `dimension`: one access of the widest stream. A load that cannot take a run at once still finds
    /// the rest of it in L1, but stores go straight to L2, so no run is longer than they can take.
    fn run(&self, dimension: &Dimension, most: usize) -> usize {
        let moving = || self.streams.iter().filter(|stream| dimension.inner_stride(stream.strides) != 0);
        let widest = moving().map(|stream| stream.dtype.size()).max().unwrap_or(4);
        let stores = moving().filter(|stream| stream.stores);
        stores.fold((VECTOR / widest).min(most), |run, store| store.longest_run(dimension, run))
    }

    /// The bytes that the kernel loads for each element of a level or a deeper one.
    fn loaded(&self, level: usize) -> usize {
        let loads = self.streams.iter().filter(|stream| !stream.stores && stream.level >= level);
        loads.map(|stream| stream.dtype.size()).sum()
    }

    fn map(&self) -> Schedule {
        let mut all = self.dimension(0);
        all.run = self.run(&all, self.most_slots);
        // One wide load in each thread keeps memory busy. A long formula needs a second, to overlap with.
        let moved: usize = self.streams.iter().map(|stream| stream.dtype.size()).sum();
        let (bytes, warps) = if self.cost <= 6 * moved.min(8) { (VECTOR, 16) } else { (2 * VECTOR, 4) };
        let widest = self.streams.iter().map(|stream| stream.dtype.size()).max();
        all.runs = ((bytes / widest.unwrap_or(4).max(2)).min(self.most_slots) / all.run).max(1);
        (all.lanes, all.warps) = (WARP, warps);
        Schedule { dimensions: vec![all], kind: "map" }
    }

    /// Several windows with the same strides are most likely neighbours in one array. A block then takes several rows,
    /// so that most of its loads hit L1.
    fn stencil(&self) -> Option<Schedule> {
        let axes = self.kernel.axes.len();
        let (mut rows, mut row) =
            (Dimension::new(self.kernel, 0, 0..axes.checked_sub(1)?), Dimension::new(self.kernel, 0, [axes - 1]));
        let loads =
            || self.streams.iter().filter(|stream| !stream.stores && !self.dimension(0).is_linear(stream.strides));
        let repeated = loads().any(|a| loads().filter(|b| a.strides == b.strides).count() > 2);
        row.run = self.run(&row, self.most_slots);
        (row.runs, row.lanes) = ((self.most_slots.min(4) / row.run).max(1), WARP);
        (rows.run, rows.warps) = ((self.most_slots / row.slots()).min(2), 4);
        let filled = rows.count() >= 4 * rows.span() && row.count() >= 4 * row.span();
        (repeated && filled).then(|| Schedule { dimensions: vec![rows, row], kind: "stencil" })
    }

    /// Where a load and the store disagree about the fast axes, each gets a dimension, and a thread transposes a small
    /// tile in its registers.
    fn transpose(&self) -> Option<Schedule> {
        let store = self.streams.iter().find(|stream| stream.stores)?;
        let (other, [written, read]) =
            self.streams.iter().find_map(|other| Some((other, self.fast_axes(store, other)?)))?;
        let rest = self.kernel.axes_of(0).filter(|axis| !written.contains(axis) && !read.contains(axis));
        let mut rest = Dimension::new(self.kernel, 0, rest);
        let [mut written, mut read] =
            [written, read].map(|axes| Dimension::new(self.kernel, 0, axes.into_iter().rev()));

        let widest = store.dtype.size().max(other.dtype.size());
        let edge = (VECTOR / widest).clamp(2, 8).min(floor_power(self.most_slots.isqrt()));
        written.run = self.run(&written, edge);
        read.run = other.longest_run(&read, edge);
        for dimension in [&mut written, &mut read] {
            dimension.runs = (edge.min(4) / dimension.run).clamp(1, dimension.count().div_ceil(dimension.run));
        }
        // Stores that move one element at a time need more lanes to fill their sectors.
        let (lanes, warps) = if written.run > 1 { (4, 4) } else { (WARP, 1) };
        let needs = [&written, &read].map(|dimension| dimension.groups_of(dimension.slots()));
        [written.lanes, read.lanes, rest.lanes] = deal(WARP, lanes, needs);
        let needs = [&written, &read].map(|dimension| dimension.groups_of(dimension.tile()));
        [written.warps, read.warps, rest.warps] = deal(8, warps, needs);
        (read.lane_step, rest.lane_step) = (written.lanes, written.lanes * read.lanes);
        Some(Schedule { dimensions: vec![rest, read, written], kind: "transpose" })
    }

    /// The axes that each stream should run along, fastest first, if they part ways within a cache line.
    fn fast_axes(&self, store: &Stream<'_>, other: &Stream<'_>) -> Option<[Vec<usize>; 2]> {
        let count = |axes: &[usize]| axes.iter().map(|&axis| self.kernel.axes[axis].extent).product::<usize>();
        let orders = [store.order(), other.order()];
        let common = orders[0].iter().zip(&orders[1]).take_while(|(a, b)| a == b).count();
        let parting = *orders[0].get(common)?;
        if other.strides[parting] == 0 || count(&orders[0][..common]) * other.dtype.size() >= LINE {
            return None;
        }
        let mut taken = [orders[0][..=common].to_vec(), vec![orders[1][common]]];
        let mut next = [common + 1; 2];
        for side in [0, 1].repeat(4) {
            let free = |axis: &&usize| taken.iter().all(|axes| !axes.contains(axis));
            if let Some(&axis) = orders[side].get(next[side]).filter(free).filter(|_| count(&taken[side]) < 64) {
                taken[side].push(axis);
                next[side] += 1;
            }
        }
        Some(taken)
    }

    fn reduction(&self) -> Schedule {
        let (kernel, splittable) = (self.kernel, self.kernel.body.is_splittable());
        let main = self.streams.iter().max_by_key(|stream| (stream.level > 0, stream.footprint(kernel)));
        let fast = main.and_then(|main| main.order().first().map(|&axis| kernel.axes[axis]));
        let fast_level = fast.map_or(1, |axis| axis.level);
        let (mut outer, mut reduced) = (self.dimension(0), self.dimension(1));
        let mut slots = self.most_slots.min(floor_power(LINE / self.loaded(1).max(4))).max(2);

        let mut nested = (kernel.levels() > 2).then(|| self.dimension(2));
        // Whether the main operand is read once for all of level 1, as a point is for all the centres.
        let reused = main.is_some_and(|main| reduced.axes.iter().all(|&(axis, _)| main.strides[axis] == 0));
        if let Some(nested) = &mut nested {
            self.along_rows(nested, if fast_level == 2 { WARP } else { 1 }, self.most_slots.clamp(2, 16), !reused);
            nested.rounds = (nested.blocks() > 1).then(|| nested.groups_of(nested.tile()));
            slots = floor_power(self.most_slots.min(32) / nested.slots());
        }
        let inside = nested.as_ref().map_or(1, |nested| nested.lanes);
        let free = WARP / inside;

        let columns = fast_level == 0 || (nested.is_some() && reused && outer.count() * inside >= 1 << 14);
        if columns {
            if let (Some(main), None) = (main, &nested) {
                let most = if self.has_tuples() { 2 } else { 4 };
                outer.run = main.longest_run(&outer, self.run(&outer, most.min(slots / 2)));
            }
            // A kernel of several passes takes a narrow strip, which then stays in registers or in cache.
            let widest = if splittable { WARP } else { (WARP / outer.run).max(8) };
            let row = fast.filter(|axis| axis.level == 0).map_or(WARP, |axis| axis.extent.div_ceil(outer.run));
            let spare = (free / row.next_power_of_two().min(widest)).max(1);
            // Lanes with long runs lie in many cache lines, which slows a load. But a tuple's shuffles cost more.
            let slots = if splittable && spare > 1 { slots.min(16) } else { slots };
            let longest = if splittable && spare > 1 && !self.has_tuples() { 8 } else { 16 };
            reduced.run = (slots / outer.run).min(longest).min(reduced.groups_of(1));
            reduced.lanes = spare.min(reduced.groups_of(reduced.run));
            outer.lanes = free / reduced.lanes;
            (outer.lane_step, reduced.lane_step) = (inside, inside * outer.lanes);
        } else {
            let loading = |bytes: usize| floor_power(bytes / self.loaded(1).clamp(2, 8)).min(slots);
            let wanted = match splittable {
                true => loading(if self.has_tuples() { 128 } else { 64 }),
                // A row that is kept goes to at most 256 threads while their registers last. Unless it is read and
                // written in wide words, arithmetic sets the pace, and longer shares have fewer shuffles.
                false => {
                    let stored = self.streams.iter().any(|stream| stream.stores && stream.level == 1);
                    let streaming = stored && self.loaded(1) >= 4 && self.run(&reduced, slots) > 1;
                    loading(if streaming { 32 } else { 64 }).max(reduced.groups_of(256)).min(slots)
                }
            };
            self.along_rows(&mut reduced, free, wanted, true);
            outer.lanes = free / reduced.lanes;
            (reduced.lane_step, outer.lane_step) = (inside, inside * reduced.lanes);
            // Each run's index takes a register, so many single elements go in twos.
            if !splittable && reduced.run == 1 && reduced.runs >= 16 && (512..=8192).contains(&reduced.count()) {
                (reduced.run, reduced.runs) = (2, reduced.runs / 2);
            }
            // A row of a little more than one tile is better kept in one warp than left to a second.
            let runs = reduced.count().div_ceil(reduced.run * reduced.lanes);
            if !splittable && runs < 2 * reduced.runs && runs * reduced.run <= slots {
                reduced.runs = runs;
            }
            if nested.is_none() && reduced.blocks() == 1 {
                // Slots past the end of a row load nothing, so a thread takes more such rows.
                let rows = floor_power(loading(32) * reduced.lanes * 4 / (3 * reduced.count()));
                outer.runs = rows.min(floor_power(slots / reduced.slots())).min(4);
            }
        }

        self.cover(&mut outer, &mut reduced, splittable, columns);
        let kind = match (&nested, columns) {
            (Some(_), _) => "nested",
            (None, true) => "columns",
            (None, false) => "rows",
        };
        Schedule { dimensions: [outer, reduced].into_iter().chain(nested).collect(), kind }
    }

    /// Lays up to `lanes` lanes of up to `slots` elements along a dimension. Unless its operand is in cache anyway,
    /// even a short row is `shared`, so that each access covers whole sectors.
    fn along_rows(&self, dimension: &mut Dimension, lanes: usize, slots: usize, shared: bool) {
        dimension.run = self.run(dimension, slots);
        // Each run costs shuffles, and a tuple several times as many. Without stores, nothing else limits a run.
        if self.has_tuples() && self.kernel.levels() == 2 && self.kernel.body.is_splittable() {
            dimension.run = (2 * dimension.run).min(slots);
        }
        dimension.run = dimension.run.min(dimension.groups_of(1));
        let fewest = if shared && dimension.count() > 4 { dimension.groups_of(dimension.run).min(4) } else { 1 };
        dimension.lanes = dimension.groups_of(slots).max(fewest).min(lanes);
        dimension.runs = dimension.groups_of(dimension.run * dimension.lanes).min(slots / dimension.run);
    }

    /// Chooses the warps, the rounds and so the splits that cover level 1.
    fn cover(&self, outer: &mut Dimension, reduced: &mut Dimension, splittable: bool, columns: bool) {
        let tiles = reduced.blocks();
        let board = self.state_bytes() * outer.slots() * WARP / reduced.lanes;
        // A block of 32 warps leaves each thread only 64 registers.
        let roomy = if outer.slots() * reduced.slots() > 16 && self.loaded(1) > 4 { 16 } else { 32 };
        let most_warps = floor_power(SHARED_BYTES / board).min(roomy);
        let alone = outer.blocks() >= 4 * MANY_BLOCKS && (tiles <= SHALLOW_ROUNDS || self.kernel.levels() > 2);
        if tiles > 1 && !splittable && tiles <= most_warps && self.kernel.levels() == 2 {
            reduced.warps = tiles;
        } else if tiles > 1 {
            let wide = !splittable || (!columns && tiles >= 64 && !self.has_tuples());
            reduced.warps =
                if alone { 1 } else { most_warps.min(if wide { 32 } else { tiles.next_power_of_two().min(16) }) };
            reduced.rounds = Some(reduced.groups_of(reduced.tile() * reduced.warps));
        }
        // Rows that shared a block would wait for each other at its barriers.
        outer.warps = if reduced.warps > 1 { 1 } else { most_warps.min(4) };

        if let Some(rounds) = reduced.rounds.filter(|&rounds| splittable && rounds > 4 && outer.blocks() < MANY_BLOCKS)
        {
            // Memory is quickest when blocks sweep it in order, but a block of columns leaves many states to merge.
            let blocks = if columns { MANY_BLOCKS / 8 } else { 2 * MANY_BLOCKS };
            let share = floor_power(outer.blocks() * rounds / blocks);
            // Where the blocks cannot all run at once, the last few run alone, and had better be short.
            let waves = columns && share.min(rounds) > SHALLOW_ROUNDS;
            let spread = share.min(if waves { SHALLOW_ROUNDS / 2 } else { SHALLOW_ROUNDS });
            reduced.rounds = Some(spread.max(rounds.div_ceil(MAX_GRID[1]).next_power_of_two()));
        }
    }

    /// Whether a reduction's state has several parts.
    fn has_tuples(&self) -> bool {
        self.kernel.body.instructions.iter().any(|it| matches!(&it.action, Action::Reduce(_, parts) if parts.len() > 1))
    }

    /// A bound on the bytes of one state of each reduction of level 1.
    fn state_bytes(&self) -> usize {
        let instructions = &self.kernel.body.instructions;
        let reductions = instructions.iter().filter(|it| it.level == 0 && matches!(it.action, Action::Reduce(..)));
        let parts = reductions.flat_map(|reduction| reduction.action.operands());
        parts.map(|&part| instructions[part].dtype.size().max(8)).sum::<usize>().max(1)
    }
}

/// Deals `total` lanes or warps to two dimensions that can use `needs`, the first taking `share` if both want more, and
/// what is left to a third.
fn deal(total: usize, share: usize, needs: [usize; 2]) -> [usize; 3] {
    let second = needs[1].min(total / needs[0].min(share));
    let first = needs[0].min(total / second);
    [first, second, total / (first * second)]
}
