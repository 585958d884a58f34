//! Schedules for kernels with no reduction.

use super::{Chooser, LINE, Schedule, VECTOR, WARP};
use crate::print::dimension::{Dimension, Stream};
use crate::print::floor_power;

impl Chooser<'_> {
    pub(super) fn map(&self) -> Schedule {
        let mut all = self.dimension(0);
        all.run = self.run(&all, self.most_slots);
        // One wide load in each thread keeps memory busy. A long formula needs a second, to overlap with.
        let moved: usize = self.streams.iter().map(|stream| stream.dtype.size()).sum();
        let (bytes, warps) = if self.cost <= 6 * moved.min(8) { (VECTOR, 16) } else { (2 * VECTOR, 4) };
        all.runs = ((bytes / self.widest().max(2)).min(self.most_slots) / all.run).max(1);
        (all.lanes, all.warps) = (WARP, warps);
        if self.streams.iter().any(|stream| stream.shift.is_some() && stream.run_width(&all, all.run).is_some()) {
            // A gathered row waits for its index first, so more loads must be under way.
            (all.runs, all.warps) = ((self.most_slots / all.run).clamp(1, 4), 4);
        }
        if self.wraps {
            // A periodic stencil takes many registers, and small blocks leave fewer of those unused.
            all.warps = 4;
        }
        Schedule { dimensions: vec![all], kind: "map" }
    }

    /// Several windows with the same strides are most likely neighbours in one array. A block then takes several rows,
    /// or a long stretch through them, so that most of its loads hit L1.
    pub(super) fn stencil(&self) -> Option<Schedule> {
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
        let wastes = row.blocks() * row.span() > row.count() + row.count() / 8;
        let unaligned = row.run == 1 || loads().any(|load| load.longest_run(&row, row.run) < row.run);
        if repeated && unaligned && (axes > 2 || wastes || !filled) {
            // One run of positions through all the rows leaves no lane idle at their ends. Neighbouring lanes take
            // neighbouring words, since most of the windows are not aligned for wider loads.
            let mut all = self.dimension(0);
            all.run = self.run(&all, (4 / self.widest()).clamp(1, self.most_slots));
            (all.runs, all.lanes, all.warps) = ((self.most_slots / all.run).min(4), WARP, 8);
            return Some(Schedule { dimensions: vec![all], kind: "stencil" });
        }
        (repeated && filled).then(|| Schedule { dimensions: vec![rows, row], kind: "stencil" })
    }

    /// Where a load and the store disagree about the fast axes, each gets a dimension, and a thread transposes a small
    /// tile in its registers.
    pub(super) fn transpose(&self) -> Option<Schedule> {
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
}

/// Deals `total` lanes or warps to two dimensions that can use `needs`, the first taking `share` if both want more, and
/// what is left to a third.
fn deal(total: usize, share: usize, needs: [usize; 2]) -> [usize; 3] {
    let second = needs[1].min(total / needs[0].min(share));
    let first = needs[0].min(total / second);
    [first, second, total / (first * second)]
}
