//! Decides what a kernel that outgrows the cache does about it: which stores are streamed, and what is prefetched.

use super::graph::Graph;
use crate::hardware::cache::{ENTRY, can_stream};
use crate::isa::Isa;
use crate::loops::BLOCK;
use crate::prepare::arena::Arena;
use crate::prepare::kernel::node::{Id, Kind, StoredNode};
use crate::prepare::kernel::pattern::Pattern;
use crate::prepare::kernel::prefetch::{self, MAX_ACCESSES, Prefetch, Upcoming};
use crate::prepare::kernel::step::Reading;
use crate::prepare::kernel::tile::Tile;

/// What it costs a loop to stream one byte of each lane.
const STREAMING_COST: u32 = 3;
/// What it costs to copy a lane to or from strided memory.
const COPYING_COST: u32 = 12;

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

/// What to prefetch while `ids` are computed, and the rate of each of those and then of each of the `stores`. With
/// `again`, an earlier pass has read the same row.
pub fn prefetching(
    graph: &Graph<'_>,
    ids: &[Id],
    stores: &[&StoredNode],
    again: bool,
    arena: &mut Arena,
) -> Option<(Prefetch, Vec<usize>)> {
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
    let large = large.filter(|(_, pattern, _)| {
        bytes >= config.cache_bytes || !pattern.is_box(tiling) || pattern.long_rows(tiling).is_some()
    });
    let upcoming = large.filter_map(|(pointer, pattern, size)| Upcoming::new(tiling, pointer, pattern, size, again));
    let mut accesses = Vec::from_iter(upcoming.take(MAX_ACCESSES));
    let loops = ids.iter().map(|&id| loop_of(graph, id, stores));
    let loops = Vec::from_iter(loops.chain(stores.iter().map(|store| copy_of(graph, &store.pattern))));
    if loops.iter().flatten().count() == 1 && accesses.len() <= 2 && !tiling.across {
        accesses.iter_mut().for_each(Upcoming::keep_near);
    }
    let (rates, length) = prefetch::rates(accesses.iter().map(|upcoming| upcoming.offsets.len()).sum(), &loops);
    let looks_ahead = accesses.iter().any(|upcoming| upcoming.in_next_tile);
    (length > 0).then(|| (Prefetch { accesses, looks_ahead, queue: arena.reserve(length * ENTRY), length }, rates))
}

/// The cost and the number of blocks of the copy that loads or stores a strided box, if it prefetches. That pays only for
/// what lies beyond the last-level cache.
fn copy_of(graph: &Graph<'_>, pattern: &Pattern) -> Option<(u32, usize)> {
    let prefetches = pattern.is_box(graph.tiling) && graph.bytes >= graph.config.cache_bytes;
    prefetches.then(|| (COPYING_COST, graph.tiling.lanes(pattern.level).div_ceil(BLOCK)))
}

/// The cost and the number of blocks of a node's loop, if that runs in every tile and can prefetch.
fn loop_of(graph: &Graph<'_>, id: Id, stores: &[&StoredNode]) -> Option<(u32, usize)> {
    let node = &graph.nodes[id];
    let level = match &node.kind {
        Kind::Map(_) | Kind::Runs(_) if !node.uniform => node.level,
        Kind::Reduce(..) if !graph.nodes[node.operands[0]].ending().begins_sum() => node.level + 1,
        Kind::Load(_, pattern) if graph.readings[id] == Reading::Whole && !graph.is_kept(id) => {
            return copy_of(graph, pattern);
        }
        _ => return None,
    };
    let streamed = stores.iter().filter(|store| store.node == id && streams(graph, store)).count() * node.size;
    Some((node.cost + STREAMING_COST * streamed as u32, graph.tiling.lanes(level).div_ceil(BLOCK)))
}
