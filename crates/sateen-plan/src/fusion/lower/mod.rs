//! Lowers nodes to one kernel, or says which node must be stored first.
//!
//! This module chooses the loops, and tries again with others at each [`Obstacle`]. [`values`] emits the nodes within
//! them, [`reductions`] adds the inner loops, [`products`] writes small products out, and [`concats`] chooses among the
//! operands of a `Concat`.

mod concats;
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
/// The most coordinates of a point. A reduction over so few is written out rather than stored, if it has many results.
const FEW: usize = 4;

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
    /// A short axis of the first job that has no loop. The job is emitted once for each index, and those share values.
    components: Option<usize>,
    /// Whether the loops are cut for every `Concat`, even where a GPU could gather.
    always_cuts: bool,
}

/// Why lowering stopped.
enum Obstacle {
    /// This node must be stored.
    Store(NodeId),
    /// The loop `axis` must be two loops.
    Split { axis: usize, inner: usize },
    /// The loop `axis` must be cut in two before iteration `at`, or else the `concat` be stored.
    Cut { axis: usize, at: usize, concat: NodeId },
    /// Too many loads gather in order to keep the loops whole.
    Gathers,
    /// A reduced loop crosses from one operand of this `Concat` to the next.
    Reduced(NodeId),
    /// This short reduction must be written out, with no loop.
    Unroll(NodeId),
    /// Other loops wait for this reduction, which would leave a device idle.
    Idle(Option<NodeId>),
    /// These axes of the first job must be level 1, because the reduction is broadcast along them.
    Rows { inner: AxisSet, reduction: NodeId },
    /// This short axis of the first job must be written out, and the short reduction too, which is broadcast along it:
    /// as the distance between two bodies is, along the three components of a force.
    Components { axis: usize, reduction: NodeId },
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
    // The reduction that an axis was written out for, which is stored after all if that does not end in a kernel.
    let mut components_for = None;
    let is_short = |axis: usize| storage.nodes[jobs[0].node].shape[axis] <= FEW;
    loop {
        match lower_pieces(storage, jobs, &choices) {
            Ok(lowered) => return Ok(lowered),
            Err(Obstacle::Components { axis, reduction })
                if components_for.is_none() && choices.inner.is_empty() && is_short(axis) =>
            {
                choices.unrolled.push(reduction);
                (choices.components, components_for) = (Some(axis), Some(storage.finished(reduction, limit)));
            }
            Err(Obstacle::Components { reduction, .. }) => return Err(Some(storage.finished(reduction, limit))),
            Err(Obstacle::Apart | Obstacle::TooDeep | Obstacle::Rows { .. }) if components_for.is_some() => {
                return Err(components_for);
            }
            Err(Obstacle::Rows { inner: axes, reduction }) if !choices.inner.is_empty() || axes.is_empty() => {
                return Err(Some(storage.finished(reduction, limit)));
            }
            Err(Obstacle::Rows { inner: axes, reduction }) => {
                (choices.inner, rows_for) = (axes, Some(storage.finished(reduction, limit)));
            }
            Err(Obstacle::Gathers) => choices.always_cuts = true,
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
    let Some(whole) = whole_region(storage, jobs, choices) else {
        // A smaller job may yet fit, if the first one turns out to need other loops.
        let first = choices.inner.is_empty().then(|| lower_pieces(storage, &jobs[..1], choices).err()).flatten();
        let changes_loops =
            |obstacle: &Obstacle| matches!(obstacle, Obstacle::Rows { .. } | Obstacle::Components { .. });
        return Err(first.filter(changes_loops).unwrap_or(Obstacle::Apart));
    };
    let (mut waiting, mut lowered) = (vec![whole], Lowered::default());
    while let Some(mut region) = waiting.pop() {
        let mut lowering = Lowering::new(storage, jobs, &region, choices);
        let outcome = jobs.iter().zip(&region.maps).try_for_each(|(job, map)| lowering.job(job, map));
        let outcome = outcome.and_then(|()| later_components(&mut lowering, jobs, &region));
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

/// Emits the jobs that have the first one's shape again, for each further index of the axis that is written out.
fn later_components(lowering: &mut Lowering<'_>, jobs: &[&Job], region: &Region) -> Result<(), Obstacle> {
    let Some(axis) = lowering.choices.components else { return Ok(()) };
    let nodes = lowering.storage.nodes;
    let shape = &nodes[jobs[0].node].shape;
    for (job, map) in jobs.iter().zip(&region.maps).filter(|(job, _)| nodes[job.node].shape == *shape) {
        let mut map = map.clone();
        for _ in 1..shape[axis] {
            map[axis].offset += 1;
            lowering.job(job, &map)?;
        }
    }
    Ok(())
}

/// Loops over the first job's shape. Any other job has that shape too, or as many elements as level 0 has iterations.
fn whole_region(storage: &Storage<'_>, jobs: &[&Job], choices: &Choices) -> Option<Region> {
    let (first, mut nest) = (&storage.nodes[jobs[0].node].shape, Nest::default());
    let (inner, mut looped) = (choices.inner, first.clone());
    choices.components.into_iter().for_each(|axis| looped[axis] = 1);
    let levels = [inner.complement(first.len()).select(&looped), inner.select(&looped)];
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
