//! Orders a kernel's nodes into lists of steps, by how often each must run.
//!
//! If a row fits in one chunk, a tile is one list. A longer row takes a *pass* over its chunks for each reduction that
//! must wait for another, and one more for its stores. Each pass computes the row's values anew, so a long softmax
//! takes three: for the maximum, for the sum, and to store.

mod buffers;
mod graph;
mod steps;
mod traffic;

use super::lower::lower;
use super::node::{self, Id, Kind, Node, StoredNode};
use super::step::{Reading, Steps};
use super::tiling::Tiling;
use super::tree::Tree;
use crate::prepare::arena::Arena;
use crate::prepare::config::Config;
use buffers::Buffers;
use graph::Graph;
use steps::Emitter;

pub struct Pass {
    /// Runs once for each tile.
    pub before: Steps,
    /// Runs for each chunk.
    pub each: Steps,
}

pub struct Schedule {
    /// Runs once on each thread.
    pub setup: Steps,
    pub passes: Vec<Pass>,
    /// Runs once for each tile, after the passes.
    pub last: Steps,
    /// Each slot's buffer: its offset in scratch memory, and the bytes from lane to lane, or 0 if it is uniform.
    pub buffers: Vec<(usize, usize)>,
    pub trees: Vec<Tree>,
    pub arena: Arena,
    /// Whether some step has a quicker way in a launch where no store replaces a load.
    pub gains_if_disjoint: bool,
}

impl Schedule {
    pub fn new(tiling: &Tiling, config: Config) -> Schedule {
        let (nodes, stores) = lower(tiling, config.isa);
        let needed = node::needed(&nodes, stores.iter().map(|store| store.node), |_| false);
        let graph = &Graph::new(tiling, config, &nodes, &stores, &needed);
        let mut emitter = Emitter { graph, buffers: Buffers::new(graph) };
        // The nodes that some stores and reductions need, and that have not been computed.
        let missing = |emitter: &Emitter<'_>, stores: &[&StoredNode], reductions: &[Id]| {
            let roots = stores.iter().map(|store| store.node).chain(reductions.iter().copied());
            node::needed(&nodes, roots, |id| emitter.buffers.slots[id].is_some())
        };

        // For each node: whether it is the same in every tile, and how many passes must end before it is known.
        let ends_pass = |id: Id| matches!(nodes[id].kind, Kind::Reduce(..)) && nodes[id].level == 0;
        let (mut invariant, mut after) = (vec![false; nodes.len()], vec![0; nodes.len()]);
        for &id in &needed {
            let Node { kind, operands, uniform, .. } = &nodes[id];
            let pure = matches!(kind, Kind::Scalar(_) | Kind::Constant(_) | Kind::Map(_));
            invariant[id] = pure && *uniform && operands.iter().all(|&operand| invariant[operand]);
            after[id] = operands.iter().map(|&operand| after[operand]).max().unwrap_or(0) + usize::from(ends_pass(id));
        }
        let setup = emitter.lasting(&Vec::from_iter(needed.iter().copied().filter(|&id| invariant[id])));

        let chunked = tiling.chunks() > 1;
        let (by_chunk, by_tile): (Vec<_>, Vec<_>) = stores.iter().partition(|store| chunked && store.pattern.level > 0);
        let reducing = after.iter().copied().max().filter(|_| chunked).unwrap_or(0);
        let mut passes = Vec::new();
        for number in 1..=reducing + usize::from(!by_chunk.is_empty()) {
            let stores = if number > reducing { &by_chunk[..] } else { &[] };
            let reductions = Vec::from_iter(needed.iter().copied().filter(|&id| ends_pass(id) && after[id] == number));
            let (each, before): (Vec<Id>, Vec<Id>) = missing(&emitter, stores, &reductions)
                .into_iter()
                .partition(|&id| nodes[id].level > 0 || ends_pass(id));
            passes.push(Pass { before: emitter.lasting(&before), each: emitter.local(&each, stores, number > 1) });
            each.iter().filter(|&&id| !ends_pass(id)).for_each(|&id| emitter.buffers.slots[id] = None);
        }
        let last = emitter.local(&missing(&emitter, &by_tile, &[]), &by_tile, !passes.is_empty());

        let gains = |store: &StoredNode| traffic::streams(graph, store) || graph.reading(store.node) > Reading::Split;
        let gains_if_disjoint = stores.len() > 1 || stores.iter().any(gains);
        let Buffers { of_slots: buffers, trees, arena, .. } = emitter.buffers;
        Schedule { setup, passes, last, buffers, trees, arena, gains_if_disjoint }
    }
}
