//! Prints which elements of each dimension a thread takes: its slots.
//!
//! A thread has `runs` runs of `run` neighbouring elements. The runs of `lanes` threads of a warp interleave to make a
//! tile, and `warps` warps take different tiles. All this is printed as plain arithmetic, which compiles a tenth quicker
//! than a template of it. A `slot` here is an expression that is constant once loops are unrolled.

use super::REDUCE;
use super::dimension::{Dimension, Edge};
use super::kernel::Printer;
use super::text::{list, put, type_of};

impl Printer<'_> {
    /// Declares each dimension's `count`, and a reduced one's `Share`, named `d0`, `d1`, …. The outer ones take their tiles.
    pub fn shares(&mut self) {
        let (index, mut warp_step) = (type_of(self.index), 32);
        put!(self.text, "{index} block = {};", self.block);
        for (d, dimension) in self.schedule.dimensions.iter().enumerate().rev() {
            let Dimension { level, run, runs, lanes, lane_step, warps, rounds, .. } = *dimension;
            let count = self.parameters.size(&format!("count{d}"), self.index, dimension.count() as i64);
            let block = match (d, level) {
                (0, _) => "block".into(),
                (_, 0) => {
                    self.parameters.quickest_divisor(&format!("blocks{d}"), self.index, dimension.blocks())
                        + ".peel(block)"
                }
                (_, 1) if dimension.blocks() > 1 => "blockIdx.y".into(),
                _ => "0".into(),
            };
            put!(self.text, "const {index} end{d} = {count};");
            if level == 0 {
                self.take(d, &format!("{block} * {warps} + (int)({} / {warp_step} % {warps})", self.thread));
            } else {
                let rounds = rounds.map(|n| self.parameters.size(&format!("rounds{d}"), self.index, n as i64));
                let (rounds, edge) =
                    (rounds.as_deref().unwrap_or("1"), format!("{:?}", dimension.edge()).to_uppercase());
                let shape = format!("{run}, {runs}, {lanes}, {lane_step}, {warps}, {warp_step}, {edge}");
                self.program.include(REDUCE);
                put!(self.text, "Share<{index}, {shape}> d{d}(end{d}, {block}, {rounds});");
            }
            warp_step *= warps;
        }
    }

    /// Gives the slots of dimension `d` their indices in a tile, as the array `at`. A slot past the end repeats an
    /// element, so that it is safe to load.
    pub fn take(&mut self, d: usize, tile: &str) {
        let (index, dimension) = (type_of(self.index), &self.schedule.dimensions[d]);
        let (&Dimension { run, runs, lanes, lane_step, .. }, edge) = (dimension, dimension.edge());
        let lane = format!("(int)({} / {lane_step} % {lanes})", self.thread);
        put!(self.text, "const {index} first{d} = ({tile}) * {} + {lane} * {run};", dimension.tile());
        let starts = (0..runs).map(|r| match (format!("first{d} + {}", r * run * lanes), edge) {
            (start, Edge::Tiled) => format!("run{d}_{r} = {start}"),
            (start, _) => format!("run{d}_{r} = least({start}, (end{d} - 1) & -{run})"),
        });
        put!(self.text, "const {index} {};", list(starts));
        let indices = (0..runs * run).map(|slot| match (slot / run, slot % run) {
            (r, 0) => format!("run{d}_{r}"),
            (r, place) if edge == Edge::Ragged => format!("least(run{d}_{r} + {place}, end{d} - 1)"),
            (r, place) => format!("run{d}_{r} + {place}"),
        });
        put!(self.text, "const {index} at{d}[] = {{{}}};", list(indices));
    }

    /// The index of a slot that is live.
    pub fn live_index(&self, d: usize, slot: &str) -> String {
        let Dimension { run, lanes, .. } = self.schedule.dimensions[d];
        format!("(first{d} + ({slot} / {run} * {} + {slot} % {run}))", run * lanes)
    }

    /// The condition that a slot is not past the end, unless none can be.
    pub fn is_live(&self, d: usize, slot: &str) -> Option<String> {
        let dimension = &self.schedule.dimensions[d];
        let Dimension { run, lanes, .. } = *dimension;
        match dimension.edge() {
            Edge::Tiled => None,
            Edge::Whole => Some(format!("first{d} + {slot} / {run} * {} < end{d}", run * lanes)),
            Edge::Ragged => Some(format!("{} < end{d}", self.live_index(d, slot))),
        }
    }

    /// The number of elements that can be loaded from a slot that starts a run.
    pub fn loadable(&self, d: usize, slot: &str) -> String {
        format!("(int)least(end{d} - at{d}[{slot}], ({}){})", type_of(self.index), self.schedule.dimensions[d].run)
    }
}
