//! Lowers nodes to one kernel, or says which node must be stored first.
//!
//! This module chooses the loops, and tries again with others at each [`Obstacle`]. [`values`] emits the nodes within
//! them, [`reductions`] adds the inner loops, and [`products`] writes small products out.

mod products;
mod reductions;
mod values;

pub use products::small_product_terms;
use values::Lowering;

use super::nest::{Map, Misfit, Nest};
use super::region::Region;
use super::simplify::Bound;
use super::storage::{Place, Storage};
use crate::function::{NodeId, Operation};
use crate::shape::{self, AxisSet};

/// The most pieces of one kernel: five ranges along each of three axes.
pub const MAX_PIECES: usize = 125;
/// Work of up to this many iterations gains more from one launch than from parallelism.
const SMALL: usize = 1 << 18;

/// A node to write to a place.
#[derive(Clone, Debug)]
pub struct Job {
    pub node: NodeId,
    pub place: Place,
    /// Whether this job is what stores the node. Any other reads it, if it is stored.
    pub defines: bool,
}

/// A kernel for some jobs.
#[derive(Default)]
pub struct Lowered {
    /// One, unless its loops are cut.
    pub pieces: Vec<Bound>,
    /// The stored nodes that it reads.
    pub reads: Vec<NodeId>,
    /// The reductions that it computes.
    pub reductions: Vec<NodeId>,
    /// Whether it is so large that few jobs could join it.
    pub is_heavy: bool,
}

/// What earlier tries at a kernel have shown that it needs.
#[derive(Default)]
struct Choices {
    /// The axes of the first job that are level 1.
    inner: AxisSet,
    /// The reductions that are written out.
    unrolled: Vec<NodeId>,
}

/// Why lowering stopped.
enum Obstacle {
    /// This node must be stored.
    Store(NodeId),
    /// The loop `axis` must be two loops.
    Split { axis: usize, inner: usize },
    /// The loop `axis` must be cut in two before iteration `at`, or else the `concat` be stored.
    Cut { axis: usize, at: usize, concat: NodeId },
    /// A reduced loop crosses from one operand of this `Concat` to the next.
    Reduced(NodeId),
    /// This short reduction must be written out, with no loop.
    Unroll(NodeId),
    /// Other loops wait for this reduction, which would leave a device idle.
    Idle(Option<NodeId>),
    /// These axes of the first job must be level 1, because the reduction is broadcast along them.
    Rows { inner: AxisSet, reduction: NodeId },
    /// Reductions nest too deeply. The outermost nested one is the smallest to store.
    TooDeep,
    /// The jobs cannot share loops.
    Apart,
}

/// Lowers the jobs, the largest first, to one kernel. An error has the node to store, if storing one would help.
pub fn lower(storage: &Storage<'_>, jobs: &[&Job]) -> Result<Lowered, Option<NodeId>> {
    let limit = jobs.iter().map(|job| job.node).min().unwrap_or(0);
    let mut choices = Choices::default();
    // The reduction that the loops were made into rows for. That puts the jobs' own reductions a level deeper.
    let mut rows_for = None;
    loop {
        match lower_pieces(storage, jobs, &choices) {
            Ok(lowered) => return Ok(lowered),
            Err(Obstacle::Rows { inner: axes, reduction }) if !choices.inner.is_empty() || axes.is_empty() => {
                return Err(Some(storage.finished(reduction, limit)));
            }
            Err(Obstacle::Rows { inner: axes, reduction }) => {
                (choices.inner, rows_for) = (axes, Some(storage.finished(reduction, limit)));
            }
            Err(Obstacle::Unroll(reduction)) => {
                choices.unrolled.push(reduction);
                (choices.inner, rows_for) = (AxisSet::default(), None);
            }
            Err(Obstacle::Idle(reduction)) => return Err(reduction.map(|node| storage.finished(node, limit))),
            Err(Obstacle::Store(node)) if node == jobs[0].node && rows_for.is_some() => return Err(rows_for),
            Err(Obstacle::Store(node)) if matches!(storage.nodes[node].operation, Operation::Reduce { .. }) => {
                return Err(Some(storage.finished(node, limit)));
            }
            Err(Obstacle::Store(node) | Obstacle::Reduced(node) | Obstacle::Cut { concat: node, .. }) => {
                return Err(Some(node));
            }
            Err(Obstacle::Split { .. } | Obstacle::TooDeep | Obstacle::Apart) => return Err(rows_for),
        }
    }
}

/// Lowers the jobs, splitting and cutting the loops as need be.
fn lower_pieces(storage: &Storage<'_>, jobs: &[&Job], choices: &Choices) -> Result<Lowered, Obstacle> {
    let Some(whole) = whole_region(storage, jobs, choices.inner) else {
        // A smaller job may yet fit, if the first one turns out to need loops over rows.
        let first = choices.inner.is_empty().then(|| lower_pieces(storage, &jobs[..1], choices).err()).flatten();
        return Err(first.filter(|obstacle| matches!(obstacle, Obstacle::Rows { .. })).unwrap_or(Obstacle::Apart));
    };
    let (mut waiting, mut lowered) = (vec![whole], Lowered::default());
    while let Some(mut region) = waiting.pop() {
        let mut lowering = Lowering::new(storage, &region, choices);
        let outcome = jobs.iter().zip(&region.maps).try_for_each(|(job, map)| lowering.job(job, map));
        match outcome {
            Ok(()) => lowering.finish(&mut lowered)?,
            Err(Obstacle::Split { axis, inner }) => {
                region.nest = lowering.emitter.nest;
                region.split(axis, inner);
                waiting.push(region);
            }
            Err(Obstacle::Cut { axis, at, .. }) if lowered.pieces.len() + waiting.len() + 2 <= MAX_PIECES => {
                waiting.extend([at..region.nest.axes[axis].extent, 0..at].map(|part| region.part(axis, part)));
            }
            Err(obstacle) => return Err(obstacle),
        }
    }
    Ok(lowered)
}

/// Loops over the first job's shape. Any other job has that shape too, or as many elements as level 0 has iterations.
fn whole_region(storage: &Storage<'_>, jobs: &[&Job], inner: AxisSet) -> Option<Region> {
    let (first, mut nest) = (&storage.nodes[jobs[0].node].shape, Nest::default());
    let levels = [inner.complement(first.len()).select(first), inner.select(first)];
    levels.iter().enumerate().for_each(|(level, extents)| nest.push_level(level, extents));
    loop {
        let spread = |level, shape: &[usize]| nest.unflatten(&nest.counter(level), shape);
        let map = |job: &&Job| match &storage.nodes[job.node].shape {
            shape if shape == first => Ok(weave(inner, first.len(), spread(0, &levels[0])?, spread(1, &levels[1])?)),
            shape if shape::size(shape) == nest.iterations(0..=0) => spread(0, shape),
            _ => Err(Misfit::Irregular),
        };
        match jobs.iter().map(map).collect() {
            Ok(maps) => return Some(Region { nest, maps }),
            Err(Misfit::Split { axis, inner }) => nest.split(axis, inner),
            Err(Misfit::Irregular) => return None,
        }
    }
}

/// The index whose axes in `set` come from `inside`, and the others from `outside`.
pub fn weave(set: AxisSet, rank: usize, outside: Map, inside: Map) -> Map {
    let (mut outside, mut inside) = (outside.into_iter(), inside.into_iter());
    (0..rank).filter_map(|axis| if set.contains(axis) { inside.next() } else { outside.next() }).collect()
}
