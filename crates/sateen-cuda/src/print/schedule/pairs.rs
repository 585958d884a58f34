//! The schedule for a reduction over pairs of points, such as the forces between bodies.
//!
//! The points stay in cache, and each is read many times. What limits the kernel is how many cache lines each load
//! touches: a point's coordinates lie together, so one coordinate of 32 points is spread over several lines.

use super::{Chooser, SHARED_BYTES, Schedule, WARP};
use crate::print::dimension::{Dimension, Stream};
use crate::print::{MAX_GRID, floor_power};

impl Chooser<'_> {
    pub(super) fn pairs(&self) -> Option<Schedule> {
        let (kernel, mut outer, mut reduced) = (self.kernel, self.dimension(0), self.dimension(1));
        let nested = (kernel.levels() > 2).then(|| self.dimension(2));
        let loads = || self.streams.iter().filter(|stream| !stream.stores);
        let pairs = outer.count().saturating_mul(reduced.count());
        let is_reused =
            |load: &Stream<'_>| load.shift.is_none() && load.footprint(kernel) / load.dtype.size() <= pairs / 64;
        let is_strided = |load: &Stream<'_>| reduced.inner_stride(load.strides).abs() > 1;
        let is_short = nested.as_ref().is_none_or(|nested| nested.count() < 8);
        let stores_results = kernel.body.stores.iter().all(|store| store.level == 0);
        if !(is_short && stores_results && loads().all(is_reused) && loads().any(is_strided)) {
            return None;
        }
        if outer.count() >= 512 && reduced.count() >= 256 {
            // Lanes lie across the results, and so read the same few points. Each thread reduces runs of its own.
            (outer.lanes, outer.runs) = (floor_power(outer.count() / 256).min(WARP), 2);
            reduced.run = (self.most_slots / 2).clamp(1, 32 / self.widest().max(4));
            (reduced.lanes, reduced.lane_step) = (WARP / outer.lanes, outer.lanes);
            let most_warps = floor_power(SHARED_BYTES / (self.state_bytes() * outer.tile())).min(16);
            reduced.warps = reduced.groups_of(8 * reduced.tile()).min(most_warps);
            outer.warps = if reduced.warps > 1 { 1 } else { 4 };
            reduced.rounds = Some(reduced.groups_of(reduced.span()));
        } else if kernel.body.is_splittable() && reduced.count() >= 1 << 18 {
            // There are few results, as for an energy. Short runs keep a warp's points close together.
            (reduced.run, reduced.runs) = (2, (self.most_slots / 2).clamp(1, 4));
            (reduced.lanes, reduced.warps, outer.lane_step) = (WARP, 4, WARP);
            reduced.rounds = Some(reduced.groups_of(reduced.span() * MAX_GRID[1]).max(8));
        } else {
            return None;
        }
        let nested = nested.map(|nested| Dimension { runs: nested.count(), ..nested });
        Some(Schedule { dimensions: [outer, reduced].into_iter().chain(nested).collect(), kind: "pairs" })
    }
}
