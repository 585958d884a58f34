//! Chooses how threads share a kernel's loops.
//!
//! Every kernel runs by one scheme, and only its numbers differ. The aim is always the same: a warp's accesses fill
//! whole sectors of memory, each thread has several wide loads in flight, and unrolling stays within what compiles
//! quickly and fits in registers.

mod elementwise;
mod pairs;
mod reduction;

use sateen_math::DType;
use sateen_plan::Kernel;
use sateen_plan::kernel::Action;

use super::dimension::{Dimension, Stream};
use super::{Place, floor_power};

const WARP: usize = 32;
/// The bytes of the widest access.
const VECTOR: usize = 16;
/// The bytes of a cache line.
const LINE: usize = 128;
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
    pub fn new(kernel: &Kernel, places: &[Place], architecture: u32) -> Schedule {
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
        let wraps = streams.iter().any(|stream| stream.shift.is_some_and(|shift| !shift.is_loaded));
        // Small operands stay in cache, however they are read.
        let streams = streams.into_iter().filter(|stream| stream.footprint(kernel) >= largest / 16).collect();
        let chooser = Chooser { kernel, streams, cost, most_slots, wraps, has_clusters: architecture >= 90 };
        if kernel.levels() > 1 {
            chooser.pairs().unwrap_or_else(|| chooser.reduction())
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

    /// The blocks that share level 1 and each other's results.
    pub fn cluster(&self) -> usize {
        self.dimensions.iter().find(|dimension| dimension.clustered).map_or(1, Dimension::blocks)
    }

    /// The blocks that share level 1, and leave their results to a second kernel.
    pub fn splits(&self) -> usize {
        self.grid()[1] / self.cluster()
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
    /// Whether it gathers at positions that it works out itself, as for a `roll`.
    wraps: bool,
    /// Whether blocks can run as a cluster.
    has_clusters: bool,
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

    /// The size of the widest element that it moves.
    fn widest(&self) -> usize {
        self.streams.iter().map(|stream| stream.dtype.size()).max().unwrap_or(4)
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
