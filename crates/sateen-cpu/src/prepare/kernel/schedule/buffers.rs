//! Gives each value a slot and a buffer in scratch memory, and uses a buffer again once its value is dead.

use rustc_hash::FxHashMap;

use super::graph::Graph;
use crate::loops::buffer_bytes;
use crate::prepare::arena::Arena;
use crate::prepare::kernel::node::{Id, Kind};
use crate::prepare::kernel::step::Slot;
use crate::prepare::kernel::tree::{Temporaries, Tree};

pub struct Buffers<'a> {
    graph: &'a Graph<'a>,
    /// The slot of each node that is available at this point of the schedule.
    pub slots: Vec<Option<Slot>>,
    /// As in `Schedule::buffers`.
    pub of_slots: Vec<(usize, usize)>,
    pub trees: Vec<Tree>,
    /// The number of each reduction's tree.
    pub tree_numbers: FxHashMap<Id, usize>,
    pub arena: Arena,
    /// The offsets of buffers that hold no live value, by their lanes and element size.
    free: FxHashMap<(usize, usize), Vec<usize>>,
    temporaries: Temporaries,
}

impl<'a> Buffers<'a> {
    pub fn new(graph: &'a Graph<'a>) -> Self {
        let reductions = graph.nodes.iter().filter_map(|node| match &node.kind {
            Kind::Reduce(reducer, dtype, _) => Some((reducer, *dtype, node.level)),
            _ => None,
        });
        let (of_slots, trees, tree_numbers, mut arena, free) = Default::default();
        let temporaries = Temporaries::new(reductions, graph.tiling, graph.config.isa, &mut arena);
        Buffers { graph, slots: vec![None; graph.nodes.len()], of_slots, trees, tree_numbers, arena, free, temporaries }
    }

    pub fn slot(&self, id: Id) -> Slot {
        self.slots[id].expect("operands are scheduled first")
    }

    /// The lanes and the element size of a node's buffer.
    fn class(&self, id: Id) -> (usize, usize) {
        let node = &self.graph.nodes[id];
        (if node.uniform { 1 } else { self.graph.tiling.lanes(node.level) }, node.size)
    }

    /// Gives a node a slot and a buffer, which may be `shared` with values that are dead by now.
    pub fn assign(&mut self, id: Id, shared: bool) -> Slot {
        let (Graph { tiling, config, nodes, .. }, class) = (self.graph, self.class(id));
        let (node, arena) = (&nodes[id], &mut self.arena);
        let offset = match &node.kind {
            &Kind::Reduce(ref reducer, dtype, whole) => {
                let tree = Tree::new(reducer, dtype, node.level, tiling, self.temporaries, config.isa, arena);
                self.tree_numbers.insert(id, self.trees.len());
                self.trees.push(Tree { whole, begun: nodes[node.operands[0]].ending(), ..tree });
                self.trees[self.trees.len() - 1].result(0)
            }
            Kind::Part(part) => self.trees[self.tree_numbers[&node.operands[0]]].result(*part),
            _ => (self.free.get_mut(&class).filter(|_| shared).and_then(Vec::pop))
                .unwrap_or_else(|| arena.reserve(buffer_bytes(class.0, class.1))),
        };
        self.of_slots.push((offset, if node.uniform { 0 } else { node.size }));
        *self.slots[id].insert(self.of_slots.len() - 1)
    }

    /// Lets later values share a dead one's buffer.
    pub fn release(&mut self, id: Id) {
        let (offset, _) = self.of_slots[self.slot(id)];
        self.free.entry(self.class(id)).or_default().push(offset);
    }
}
