//! Decides what a kernel that outgrows the cache does about it: which stores are streamed, and what is prefetched.

use rustc_hash::FxHashMap;

use super::graph::Graph;
use crate::hardware::cache::{ENTRY, can_stream};
use crate::isa::Isa;
use crate::loops::BLOCK;
use crate::prepare::arena::Arena;
use crate::prepare::kernel::node::{Id, Kind, StoredNode};
use crate::prepare::kernel::prefetch::{self, MAX_ACCESSES, Prefetch, Upcoming};
use crate::prepare::kernel::tile::Tile;

/// What it costs a loop to stream one byte of each lane.
const STREAMING_COST: u32 = 3;

/// Whether a store is best streamed: it is large, and writes at least 256 consecutive bytes at a time.
pub fn streams(graph: &Graph<'_>, store: &StoredNode) -> bool {
    let (size, cache) = (graph.nodes[store.node].size, graph.config.cache_bytes);
    let large = graph.bytes >= cache && store.pattern.elements.saturating_mul(size) >= cache / 8;
    let consecutive = || match Tile::first(graph.tiling).copy_plan(&store.pattern, false) {
        Some(plan) => plan.run(),
        None => graph.tiling.lanes(store.pattern.level),
    };
    can_stream(graph.config.isa) && large && consecutive() * size >= 256
}

/// What to prefetch while `ids` are computed, and the rate of each of those that takes part. With
/// `again`, an earlier pass has read the same row.
pub fn prefetching(
    graph: &Graph<'_>,
    ids: &[Id],
    stores: &[&StoredNode],
    again: bool,
    arena: &mut Arena,
) -> Option<(Prefetch, FxHashMap<Id, usize>)> {
    let &Graph { tiling, config, nodes, bytes, .. } = graph;
    // Portable loops do not prefetch.
    if bytes < config.cache_bytes / 4 || config.isa == Isa::Scalar {
        return None;
    }
    let loads = ids.iter().filter_map(|&id| match &nodes[id].kind {
        Kind::Load(pointer, pattern) => Some((*pointer, pattern, nodes[id].size)),
        _ => None,
    });
    let cached = stores.iter().filter(|store| !streams(graph, store));
    let stored = cached.map(|store| (store.pointer, &store.pattern, nodes[store.node].size));
    let large = loads
        .chain(stored)
        .filter(|(_, pattern, size)| pattern.elements.saturating_mul(*size) >= config.cache_bytes / 32);
    let upcoming = large.filter_map(|(pointer, pattern, size)| Upcoming::new(tiling, pointer, pattern, size, again));
    let mut accesses = Vec::from_iter(upcoming.take(MAX_ACCESSES));
    let (ids, loops): (Vec<Id>, Vec<_>) = ids.iter().filter_map(|&id| Some((id, loop_of(graph, id, stores)?))).unzip();
    if loops.len() == 1 && accesses.len() <= 2 && !tiling.across {
        accesses.iter_mut().for_each(Upcoming::keep_near);
    }
    let (rates, length) = prefetch::rates(accesses.iter().map(|upcoming| upcoming.entries).sum(), &loops);
    let prefetch = (length > 0).then(|| Prefetch { accesses, queue: arena.reserve(length * ENTRY), length })?;
    Some((prefetch, ids.into_iter().zip(rates).collect()))
}

/// The cost and the number of blocks of a node's loop, if that runs in every tile and can prefetch.
fn loop_of(graph: &Graph<'_>, id: Id, stores: &[&StoredNode]) -> Option<(u32, usize)> {
    let node = &graph.nodes[id];
    let level = match &node.kind {
        Kind::Map(_) | Kind::Runs(_) if !node.uniform => node.level,
        Kind::Reduce(..) => node.level + 1,
        _ => return None,
    };
    let streamed = stores.iter().filter(|store| store.node == id && streams(graph, store)).count() * node.size;
    Some((node.cost + STREAMING_COST * streamed as u32, graph.tiling.lanes(level).div_ceil(BLOCK)))
}
