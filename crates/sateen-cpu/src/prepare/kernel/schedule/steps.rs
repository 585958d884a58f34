//! Emits the steps for a list of nodes and stores.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::buffers::Buffers;
use super::graph::Graph;
use super::traffic;
use crate::loops::copy::Copier;
use crate::prepare::kernel::node::{Id, Kind, StoredNode};
use crate::prepare::kernel::pattern::Form;
use crate::prepare::kernel::step::{Direct, Reading, Slot, Step, Steps, Store, UNIFORM};
use crate::prepare::kernel::tile::Tile;

pub struct Emitter<'a> {
    pub graph: &'a Graph<'a>,
    pub buffers: Buffers<'a>,
}

impl Emitter<'_> {
    /// The steps for values that later lists use, so that each has a buffer to itself.
    pub fn lasting(&mut self, ids: &[Id]) -> Steps {
        let step = |&id: &Id| {
            let slot = self.buffers.assign(id, false);
            self.step(id, slot)
        };
        Steps { prefetch: None, steps: ids.iter().map(step).collect(), stores: Vec::new() }
    }

    /// The steps that compute `ids`, which no later list uses, and then make the `stores`. With `again`, an earlier
    /// pass has read the same row.
    pub fn local(&mut self, ids: &[Id], stores: &[&StoredNode], again: bool) -> Steps {
        let graph = self.graph;
        let mut last_use: FxHashMap<Id, Id> = FxHashMap::default();
        for &id in ids {
            last_use.extend((!graph.is_kept(id)).then_some((id, Id::MAX)));
            for operand in &graph.nodes[id].operands {
                last_use.entry(*operand).and_modify(|user| *user = id);
            }
        }
        stores.iter().for_each(|store| _ = last_use.remove(&store.node));

        let (prefetch, rates) = traffic::prefetching(graph, ids, stores, again, &mut self.buffers.arena).unzip();
        let (mut steps, mut rates) = (Vec::new(), rates.into_iter().flatten());
        for &id in ids {
            let dying: SmallVec<[Id; 3]> = (graph.nodes[id].operands.iter().copied())
                .filter(|operand| last_use.get(operand) == Some(&id) && last_use.remove(operand).is_some())
                .collect();
            let over_operand = graph.is_blockwise(id);
            dying.iter().filter(|_| over_operand).for_each(|&operand| self.buffers.release(operand));
            let slot = self.buffers.assign(id, !graph.is_kept(id));
            dying.iter().filter(|_| !over_operand).for_each(|&operand| self.buffers.release(operand));

            let is_early = ids.last() != Some(&id);
            let writes = over_operand || (!is_early && graph.reading(id) > Reading::Split);
            let store = stores.iter().position(|store| store.node == id && store.pattern.form == Form::Dense);
            let direct = store.map(|store| Direct { store, writes, is_early, streams: over_operand });
            steps.push(Step { rate: rates.next().unwrap_or(0), direct, ..self.step(id, slot) });
        }
        Steps {
            prefetch,
            steps,
            stores: stores.iter().map(|store| self.store(store, rates.next().unwrap_or(0))).collect(),
        }
    }

    fn store(&self, store @ &StoredNode { node, pointer, ref pattern }: &StoredNode, rate: usize) -> Store {
        let (graph, size, isa) = (self.graph, self.graph.nodes[node].size, self.graph.config.isa);
        let streamed = traffic::streams(graph, store).then(|| Copier::streamed(size, isa));
        let (slot, plan) = (self.buffers.slot(node), Tile::first(graph.tiling).copy_plan(pattern, false));
        Store { slot, pointer, pattern: pattern.clone(), copier: Copier::new(size, isa), streamed, plan, rate }
    }

    /// The step of a node, which neither prefetches nor stores.
    fn step(&self, id: Id, slot: Slot) -> Step {
        let (graph, node) = (self.graph, &self.graph.nodes[id]);
        let (reading, plan) = match &node.kind {
            Kind::Load(_, pattern) => (graph.readings[id], Tile::first(graph.tiling).copy_plan(pattern, true)),
            Kind::Broadcast(from) => (Reading::Whole, Some(Tile::first(graph.tiling).broadcast(*from, node.level))),
            _ => (graph.reading(id), None),
        };
        Step {
            kind: node.kind.clone(),
            slot,
            operands: node.operands.iter().map(|&operand| self.buffers.slot(operand)).collect(),
            level: if node.uniform { UNIFORM } else { node.level },
            rate: 0,
            reading,
            keep: graph.is_kept(id),
            direct: None,
            tree: self.buffers.tree_numbers.get(&id).copied().unwrap_or(0),
            copier: Copier::new(node.size, graph.config.isa),
            plan,
        }
    }
}
