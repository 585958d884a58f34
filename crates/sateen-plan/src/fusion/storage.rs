//! Which nodes are stored, and where.

use sateen_math::DType;

use crate::Layout;
use crate::graph::{Graph, Node, NodeId, Operation, Target};
use crate::plan::Slot;

/// Elements in memory. Until the arena is laid out, a temporary has the number of its node.
#[derive(Clone, Debug)]
pub struct Place {
    pub slot: Slot,
    pub offset: isize,
    pub layout: Layout,
    pub dtype: DType,
}

pub struct Storage<'g> {
    pub graph: &'g Graph,
    pub nodes: &'g [Node],
    stored: Vec<bool>,
    /// How many nodes are stored, which only grows.
    pub count: usize,
    /// The output that can serve as each node's memory, should the node be stored.
    homes: Vec<Option<usize>>,
    /// The node that reads each node, where just one does and no output.
    readers: Vec<Option<NodeId>>,
    /// The operations that computing an element of each node takes, up to the nearest reductions and stored nodes.
    pub costs: Vec<u32>,
}

impl<'g> Storage<'g> {
    pub fn new(graph: &'g Graph) -> Storage<'g> {
        let nodes = graph.nodes();
        let (mut uses, mut readers) = (vec![0; nodes.len()], vec![None; nodes.len()]);
        let mut costs: Vec<u32> = Vec::with_capacity(nodes.len());
        for (id, node) in nodes.iter().enumerate() {
            for &operand in &node.operands {
                uses[operand] += usize::from(readers[operand].replace(id) != Some(id));
            }
            let inherited = node.operands.iter().fold(0u32, |sum, &operand| sum.saturating_add(costs[operand]));
            costs.push(match node.operation {
                Operation::Apply(function) => inherited.saturating_add(function.cost()),
                Operation::View(_) | Operation::Reshape | Operation::Window(..) | Operation::Gather(_) => inherited,
                _ => 0,
            });
        }
        graph.outputs.iter().for_each(|output| uses[output.node] += 2);
        readers.iter_mut().zip(uses).filter(|(_, uses)| *uses != 1).for_each(|(reader, _)| *reader = None);

        let own_task = |node: &Node| {
            matches!(node.operation, Operation::Concat(_) | Operation::Scan(..) | Operation::Matmul { .. })
        };
        let stored = nodes.iter().map(own_task).collect();
        let mut storage = Storage { graph, nodes, stored, count: 0, homes: vec![None; nodes.len()], readers, costs };

        // An existing array can be written early only if nothing reads it, and no check can fail afterwards.
        let checked = nodes.iter().any(|node| matches!(node.operation, Operation::Checked { .. }));
        for (number, output) in graph.outputs.iter().enumerate() {
            let free = match &output.target {
                Target::Fresh => true,
                Target::Existing { layout, aliases } => layout.is_dense() && aliases.is_empty() && !checked,
                Target::Scatter { .. } => false,
            };
            if free {
                let node = storage.in_order(output.node);
                storage.homes[node].get_or_insert(number);
            }
        }
        storage
    }

    /// The deepest node that has the same elements as `id`, in the same row-major order.
    pub fn in_order(&self, mut id: NodeId) -> NodeId {
        loop {
            let node = &self.nodes[id];
            match &node.operation {
                Operation::Reshape => {}
                Operation::View(view) if view.keeps_order(&self.nodes[node.operands[0]].shape) => {}
                _ => return id,
            }
            id = node.operands[0];
        }
    }

    pub fn is_stored(&self, id: NodeId) -> bool {
        self.stored[id]
    }

    pub fn store(&mut self, id: NodeId) {
        self.count += usize::from(!self.stored[id]);
        self.stored[id] = true;
    }

    /// The last node after `id` that only finishes its values (`mean` after a sum), which is the better one to store.
    /// It comes before `limit`.
    pub fn finished(&self, id: NodeId, limit: NodeId) -> NodeId {
        let (mut best, mut at) = (id, id);
        while let Some(reader) = self.readers[at].filter(|&reader| reader < limit && !self.stored[reader]) {
            match self.nodes[reader].operation {
                _ if self.nodes[reader].size() != self.nodes[id].size() => break,
                Operation::Apply(_) => best = reader,
                Operation::View(_) | Operation::Reshape | Operation::Window(..) => {}
                _ => break,
            }
            at = reader;
        }
        best
    }

    /// Where the node lies if it is stored.
    pub fn home(&self, id: NodeId) -> Place {
        let slot = self.homes[id].map_or(Slot::Temporary(id), Slot::Output);
        Place { slot, offset: 0, layout: Layout::dense(&self.nodes[id].shape), dtype: self.nodes[id].dtype }
    }

    /// Where the node's elements can be read, if it is an input or stored.
    pub fn memory(&self, id: NodeId) -> Option<Place> {
        if self.stored[id] { Some(self.home(id)) } else { self.input(id) }
    }

    pub fn input(&self, id: NodeId) -> Option<Place> {
        let Operation::Input(number) = self.nodes[id].operation else { return None };
        let layout = self.graph.inputs[number].clone();
        Some(Place { slot: Slot::Input(number), offset: 0, layout, dtype: self.nodes[id].dtype })
    }

    /// Where the node's elements can be read, storing what lies under its views if need be. Also gives that node.
    pub fn demand(&mut self, id: NodeId) -> (Place, NodeId) {
        let mut views = Vec::new();
        let mut base = id;
        while !self.stored[base]
            && matches!(self.nodes[base].operation, Operation::View(_) | Operation::Reshape | Operation::Window(..))
        {
            views.push(base);
            base = self.nodes[base].operands[0];
        }
        let mut place = self.memory(base).unwrap_or_else(|| self.home(base));
        for &view in views.iter().rev() {
            let seen = match &self.nodes[view].operation {
                Operation::View(view) => Some(place.layout.view(view)),
                Operation::Window(layout, offset) => place.layout.is_dense().then(|| ((**layout).clone(), *offset)),
                _ => place.layout.reshape(&self.nodes[view].shape).map(|layout| (layout, 0)),
            };
            match seen {
                Some((layout, offset)) => place = Place { offset: place.offset + offset, layout, ..place },
                None => (place, base) = (self.home(view), view),
            }
        }
        if self.input(base).is_none() {
            self.store(base);
        }
        (place, base)
    }
}
