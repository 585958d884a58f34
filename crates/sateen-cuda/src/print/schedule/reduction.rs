//! Schedules for reductions along rows, along columns, and within each other.

use sateen_plan::kernel::{Action, Instruction};

use super::{Chooser, LINE, SHALLOW_ROUNDS, SHARED_BYTES, Schedule, WARP};
use crate::print::dimension::Dimension;
use crate::print::{MAX_GRID, floor_power};

/// Blocks that keep a large GPU busy to the end.
const MANY_BLOCKS: usize = 2048;
/// The most blocks of a cluster, and the warps of each unless that is too few.
const MAX_CLUSTER: usize = 8;
const CLUSTER_WARPS: usize = 8;

impl Chooser<'_> {
    pub(super) fn reduction(&self) -> Schedule {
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
            if nested.lanes == 1 && nested.blocks() == 1 && nested.count() < 8 {
                // The three coordinates of a point take three slots, and need no bounds.
                nested.run = nested.run.min(1 << nested.count().trailing_zeros());
                nested.runs = nested.count() / nested.run;
            }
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
                    // Every thread takes part in each reduction, and a gradient has several, so it wants few threads.
                    let is_reduction = |it: &&Instruction| matches!(it.action, Action::Reduce(..));
                    let least = if kernel.body.instructions.iter().filter(is_reduction).count() > 2 { 16 } else { 1 };
                    loading(if streaming { 32 } else { 64 }).max(least).max(reduced.groups_of(256)).min(slots)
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
        let kept = !splittable && self.kernel.levels() == 2;
        let shareable =
            self.has_clusters && !columns && (2 * CLUSTER_WARPS + 1..=MAX_CLUSTER * most_warps).contains(&tiles);
        if kept && shareable {
            // Several small blocks fit a multiprocessor, so that one loads while another computes.
            reduced.warps = tiles.div_ceil(tiles.div_ceil(CLUSTER_WARPS).next_power_of_two().min(MAX_CLUSTER));
            reduced.clustered = true;
            if reduced.run == 4 && self.streams.iter().all(|stream| stream.run_width(reduced, 4).is_none()) {
                // A warp's loads of single elements then touch half as many cache lines.
                (reduced.run, reduced.runs) = (2, 2 * reduced.runs);
            }
        } else if kept && tiles > 1 && tiles <= most_warps {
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
}
