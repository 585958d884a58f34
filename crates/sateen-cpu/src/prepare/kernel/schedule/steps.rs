//! Emits the steps for a list of nodes and stores.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::buffers::Buffers;
use super::graph::Graph;
use super::traffic;
use crate::loops::copy::Copier;
use crate::prepare::kernel::node::{Id, Kind, StoredNode};
use crate::prepare::kernel::pattern::{Form, Pattern};
use crate::prepare::kernel::step::{MemoryAccess, Reading, Slot, Step, UNIFORM};
use crate::prepare::kernel::tile::Tile;

pub struct Emitter<'a> {
    pub graph: &'a Graph<'a>,
    pub buffers: Buffers<'a>,
}

impl Emitter<'_> {
    /// The steps for values that later lists use, so that each has a buffer to itself.
    pub fn lasting(&mut self, ids: &[Id]) -> Vec<Step> {
        let step = |&id: &Id| {
            let slot = self.buffers.assign(id, false);
            self.step(id, slot, 0)
        };
        ids.iter().filter_map(step).collect()
    }

    /// The steps that compute `ids`, which no later list uses, and then make the `stores`. With `again`, an earlier
    /// pass has read the same row.
    pub fn local(&mut self, ids: &[Id], stores: &[&StoredNode], again: bool) -> Vec<Step> {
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
        let (mut steps, rates) = (Vec::from_iter(prefetch), rates.unwrap_or_default());
        for &id in ids {
            let dying: SmallVec<[Id; 3]> = (graph.nodes[id].operands.iter().copied())
                .filter(|operand| last_use.get(operand) == Some(&id) && last_use.remove(operand).is_some())
                .collect();
            let over_operand = graph.is_blockwise(id);
            dying.iter().filter(|_| over_operand).for_each(|&operand| self.buffers.release(operand));
            let slot = self.buffers.assign(id, !graph.is_kept(id));
            dying.iter().filter(|_| !over_operand).for_each(|&operand| self.buffers.release(operand));

            if let Some(store) = stores.iter().find(|store| store.node == id && store.pattern.form == Form::Dense) {
                let (may_stream, reading) = (traffic::streams(graph, store), graph.reading(id));
                let memory = || self.memory(store.pointer, &store.pattern, id, false);
                // An earlier loop's result must stay in its buffer, where later loops can read whole blocks of it.
                if ids.last() == Some(&id) && (over_operand || reading > Reading::Split) {
                    steps.push(Step::WriteInPlace { slot, memory: memory(), may_stream, reading });
                }
                steps.extend((may_stream && over_operand).then(|| Step::StreamAlong { slot, memory: memory() }));
            }
            steps.extend(self.step(id, slot, rates.get(&id).copied().unwrap_or(0)));
        }
        for &store in stores {
            let memory = self.memory(store.pointer, &store.pattern, store.node, false);
            let streamed =
                traffic::streams(graph, store).then(|| Copier::streamed(memory.copier.size, graph.config.isa));
            steps.push(Step::Store { slot: self.buffers.slot(store.node), memory, streamed });
        }
        steps
    }

    /// A `load` of a node's elements, or else a store.
    fn memory(&self, pointer: usize, pattern: &Pattern, id: Id, load: bool) -> MemoryAccess {
        let Graph { tiling, config, nodes, .. } = self.graph;
        let plan = Tile::first(tiling).copy_plan(pattern, load);
        MemoryAccess { pointer, pattern: pattern.clone(), copier: Copier::new(nodes[id].size, config.isa), plan }
    }

    /// The step of a node, unless another step gives its value.
    fn step(&self, id: Id, slot: Slot, rate: usize) -> Option<Step> {
        let (graph, node) = (self.graph, &self.graph.nodes[id]);
        let (copier, keep) = (Copier::new(node.size, graph.config.isa), graph.is_kept(id));
        let level = if node.uniform { UNIFORM } else { node.level };
        let mut operands = node.operands.iter().map(|&operand| self.buffers.slot(operand));
        Some(match &node.kind {
            Kind::Scalar(number) => Step::Scalar { slot, number: *number, copier },
            Kind::Constant(value) => Step::Constant { slot, value: *value, copier },
            Kind::Index(pattern) => Step::Index { slot, pattern: pattern.clone(), copier },
            Kind::Load(pointer, pattern) => {
                let (memory, reading) = (self.memory(*pointer, pattern, id, true), graph.readings[id]);
                Step::Load { slot, memory, shift: operands.next(), keep, reading, rate }
            }
            Kind::Gather(pointer) => {
                Step::Gather { slot, pointer: *pointer, positions: operands.next()?, level, copier }
            }
            Kind::Map(work) => {
                let (work, reading) = (work.clone(), graph.reading(id));
                Step::Map { slot, work, operands: operands.collect(), level, rate, reading, copier }
            }
            Kind::Locate(pointer, pattern) => Step::Locate { slot, memory: self.memory(*pointer, pattern, id, true) },
            &Kind::Runs { ref chain, flat } => {
                Step::Runs { slot, chain: chain.clone(), operands: operands.collect(), level, flat, rate }
            }
            Kind::Broadcast => {
                let levels = [graph.nodes[node.operands[0]].level, node.level];
                let plan = Tile::first(graph.tiling).broadcast(levels[0], levels[1]);
                Step::Broadcast { slot, source: operands.next()?, levels, copier, plan, keep }
            }
            Kind::Reduce(..) => {
                let (tree, ending) = (self.buffers.tree_numbers[&id], graph.nodes[node.operands[0]].ending());
                Step::Reduce { tree, operands: operands.collect(), ending, rate }
            }
            Kind::Part(_) => return None,
        })
    }
}
