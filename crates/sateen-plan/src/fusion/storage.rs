//! Which nodes are stored, and where.

use sateen_math::DType;

use super::lower::small_product_terms;
use crate::binding::{Binding, Target};
use crate::function::{Node, NodeId, Operation};
use crate::linalg::Check;
use crate::plan::{Offset, Pointer, Slot};
use crate::{Function, Layout};

/// The most operands of a `Concat` that its readers' loops are cut for.
pub const MAX_JOINED: usize = 16;

/// Elements in memory. Until the arena is laid out, a temporary has the number of its node.
#[derive(Clone, Debug)]
pub struct Place {
    pub pointer: Pointer,
    pub offset: isize,
    pub layout: Layout,
    pub dtype: DType,
}

impl Place {
    /// The elements of `layout` from the first one of `slot` on.
    pub fn new(slot: Slot, layout: Layout, dtype: DType) -> Place {
        Place { pointer: slot.into(), offset: 0, layout, dtype }
    }
}

pub struct Storage<'f> {
    pub nodes: &'f [Node],
    pub results: &'f [NodeId],
    pub binding: &'f Binding,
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

impl<'f> Storage<'f> {
    pub fn new(function: &'f Function, binding: &'f Binding) -> Storage<'f> {
        let (nodes, results) = (function.nodes(), function.results());
        let (mut uses, mut readers) = (vec![0; nodes.len()], vec![None; nodes.len()]);
        for (id, node) in nodes.iter().enumerate() {
            for &operand in &node.operands {
                uses[operand] += usize::from(readers[operand].replace(id) != Some(id));
            }
        }
        results.iter().for_each(|&result| uses[result] += 2);
        readers.iter_mut().zip(uses).filter(|(_, uses)| *uses != 1).for_each(|(reader, _)| *reader = None);

        let own_task = |node: &Node| match node.operation {
            Operation::Concat(_) => node.operands.len() > MAX_JOINED,
            Operation::Fourier(_) => true,
            Operation::Matmul { .. } => small_product_terms(nodes, node).is_none(),
            Operation::Update(_) | Operation::Cumulative(..) | Operation::Linalg(_) | Operation::Result(_) => true,
            Operation::Scatter(_) | Operation::SumByIndex | Operation::Sort { .. } | Operation::Search { .. } => true,
            _ => false,
        };
        let (stored, homes) = (nodes.iter().map(own_task).collect(), vec![None; nodes.len()]);
        let costs = vec![0; nodes.len()];
        let mut storage = Storage { nodes, results, binding, stored, count: 0, homes, readers, costs };

        // An existing array can be written early only if nothing reads it, and nothing can fail afterwards: a check, or a
        // loop or a decomposition that is interrupted.
        let may_fail = nodes
            .iter()
            .any(|node| matches!(node.operation, Operation::Checked(_) | Operation::Loop(_) | Operation::Linalg(_)));
        for (number, target) in binding.targets.iter().enumerate() {
            let free = match target {
                Target::Fresh => true,
                Target::Existing { layout, aliases, positions, .. } => {
                    layout.is_dense() && aliases.is_empty() && positions.is_none() && !may_fail
                }
            };
            if free {
                let node = storage.in_order(results[number]);
                storage.homes[node].get_or_insert(number);
                // Written operand by operand, those of one shape share their loops and what they have in common.
                storage.stored[node] |= matches!(nodes[node].operation, Operation::Concat(_));
            }
        }
        storage
    }

    /// The deepest node that has the same elements as `id`, in the same row-major order.
    pub fn in_order(&self, mut id: NodeId) -> NodeId {
        loop {
            let node = &self.nodes[id];
            match &node.operation {
                Operation::Reshape | Operation::Checked(Check::Matrix(_)) => {}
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
            match &self.nodes[reader].operation {
                _ if self.nodes[reader].size() != self.nodes[id].size() => break,
                Operation::Apply(_) => best = reader,
                operation if operation.is_view() => {}
                _ => break,
            }
            at = reader;
        }
        best
    }

    /// The memory of the node if it is stored.
    pub fn slot(&self, id: NodeId) -> Slot {
        self.homes[id].map_or(Slot::Temporary(id), Slot::Output)
    }

    /// The bytes of the arena that the node takes if it is stored.
    pub fn temporary_bytes(&self, id: NodeId) -> usize {
        if self.homes[id].is_some() { 0 } else { self.nodes[id].bytes() }
    }

    /// Where the node lies if it is stored.
    pub fn home(&self, id: NodeId) -> Place {
        Place::new(self.slot(id), Layout::dense(&self.nodes[id].shape), self.nodes[id].dtype)
    }

    /// Where the node's elements can be read, if it is an input or stored.
    pub fn memory(&self, id: NodeId) -> Option<Place> {
        if self.stored[id] { Some(self.home(id)) } else { self.input(id) }
    }

    pub fn input(&self, id: NodeId) -> Option<Place> {
        let Operation::Parameter(number) = self.nodes[id].operation else { return None };
        Some(Place::new(Slot::Input(number), self.binding.inputs.get(number)?.clone(), self.nodes[id].dtype))
    }

    /// The number of the [carried](Binding::carried) input that the node is read from, if it is.
    pub fn carried(&self, id: NodeId) -> Option<usize> {
        let Operation::Parameter(number) = self.nodes[id].operation else { return None };
        (number < self.binding.carried && !self.stored[id]).then_some(number)
    }

    /// Which of the call's scalars the node is. It must be one.
    pub fn scalar(&self, id: NodeId) -> usize {
        let Operation::Parameter(number) = self.nodes[id].operation else { unreachable!("a start is a parameter") };
        number.checked_sub(self.binding.inputs.len()).expect("a start is passed as a number")
    }

    /// `place` under another layout, `elements` times the node `start` further on. That is a `Size` or a scalar.
    pub fn advanced(&self, mut place: Place, layout: Layout, start: NodeId, elements: isize) -> Place {
        match self.nodes[start].operation {
            Operation::Size(start) => place.offset += start * elements,
            _ => {
                let factor = elements * place.dtype.size() as isize;
                place.pointer.offsets.push(Offset { scalar: self.scalar(start), factor });
            }
        }
        Place { layout, ..place }
    }

    /// Where the node's elements can be read, storing what lies under its views if need be. Also gives that node.
    pub fn demand(&mut self, id: NodeId) -> (Place, NodeId) {
        let mut views = Vec::new();
        let mut base = id;
        while !self.stored[base] && self.nodes[base].operation.is_view() {
            views.push(base);
            base = self.nodes[base].operands[0];
        }
        let mut place = self.memory(base).unwrap_or_else(|| self.home(base));
        for &view in views.iter().rev() {
            let node = &self.nodes[view];
            let seen = match &node.operation {
                &Operation::Slice { axis, unit } => {
                    let strides = place.layout.strides();
                    let (layout, step) = (Layout::new("slice", &node.shape, strides), strides[axis] * unit as isize);
                    place = self.advanced(place, layout.expect("a part of the whole"), node.operands[1], step);
                    continue;
                }
                Operation::View(view) => Some(place.layout.view(view)),
                Operation::Window(layout, offset) => place.layout.is_dense().then(|| ((**layout).clone(), *offset)),
                _ => place.layout.reshape(&node.shape).map(|layout| (layout, 0)),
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
