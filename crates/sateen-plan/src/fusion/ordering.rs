//! The work for sorts, searches and scatters, whose operands must lie dense in memory.

use sateen_math::{DType, Op, Pointwise, Scalar};

use super::storage::{Place, Storage};
use super::work::{List, WorkId};
use crate::function::{NodeId, Operation};
use crate::order::{Combine, Scatter, Search, Sort};
use crate::plan::{Pointer, Slot};
use crate::task::Task;

impl List {
    /// The task that stores a `Sort`, a `Search` or a `SumByIndex`.
    pub(super) fn ordering(&mut self, storage: &mut Storage<'_>, id: NodeId) -> WorkId {
        let (node, home) = (&storage.nodes[id], storage.home(id));
        if node.operation == Operation::SumByIndex {
            return self.scatter(storage, &home, [node.operands[0], node.operands[1]], None);
        }
        let first = &storage.nodes[node.operands[0]];
        let (dtype, length) = (first.dtype, first.shape[first.shape.len() - 1]);
        let rows = first.size() / length;
        let task = match node.operation {
            Operation::Sort { descending, positions } => {
                Task::Sort(Sort { dtype, rows, length, keep: node.size() / rows, descending, positions })
            }
            Operation::Search { right } => {
                Task::Search(Search { dtype, rows, length, count: node.size() / rows, right })
            }
            _ => unreachable!("it is one of the three"),
        };
        let mut reads = Vec::new();
        let operands = node.operands.iter().map(|&operand| dense(storage, operand, &mut reads));
        let pointers = operands.chain([home.pointer]).collect();
        self.launch(task, pointers, reads, Vec::new())
    }

    /// The task that combines values with the old elements at `place`, or with no `combine` fills it with their sums.
    pub(super) fn scatter(
        &mut self,
        storage: &mut Storage<'_>,
        place: &Place,
        [positions, values]: [NodeId; 2],
        combine: Option<Combine>,
    ) -> WorkId {
        let count = storage.nodes[positions].size();
        let (width, elements) = (storage.nodes[values].size() / count, place.layout.reach());
        let reach = elements.start / width as isize..elements.end / width as isize;
        let unclipped = (reach.start == 0).then(|| unclipped(storage, positions, reach.end)).flatten();
        let (positions, from_end) = unclipped.unwrap_or((positions, false));
        let (fresh, combine) = (combine.is_none(), combine.unwrap_or(Combine::Add));
        let task = Scatter { dtype: place.dtype, combine, fresh, count, width, reach, from_end };
        let mut reads = Vec::new();
        let [positions, values] = [positions, values].map(|operand| dense(storage, operand, &mut reads));
        self.launch(Task::Scatter(task), vec![place.pointer.clone(), positions, values], reads, Vec::new())
    }
}

/// Where the node's elements lie dense: in an input that no output overwrites, or else stored, and added to `reads`.
fn dense(storage: &mut Storage<'_>, id: NodeId, reads: &mut Vec<NodeId>) -> Pointer {
    let source = storage.in_order(id);
    let mut aliases = storage.binding.targets.iter().flat_map(|target| target.aliases());
    match storage.input(source) {
        Some(Place { pointer, layout, .. })
            if layout.is_dense() && aliases.all(|alias| pointer.slot != Slot::Input(alias.input)) =>
        {
            pointer
        }
        _ => {
            storage.store(source);
            reads.push(source);
            storage.slot(source).into()
        }
    }
}

/// A scatter keeps its positions within its bins, so an array of indices needs no copy that does. If the node is
/// `clip(p, 0, bins - 1)`, this gives `p` and false; if that `p` is `where(q < 0, q + bins, q)`, it gives `q` and true.
fn unclipped(storage: &Storage<'_>, id: NodeId, bins: isize) -> Option<(NodeId, bool)> {
    let nodes = storage.nodes;
    let operands = |id: NodeId, op| match &nodes[id].operation {
        Operation::Apply(Pointwise::Op(applied)) if *applied == op => &nodes[id].operands[..],
        _ => &[],
    };
    let is = |id: NodeId, value: isize| {
        [Operation::Size(value), Operation::Constant(Scalar::new(value as i64))].contains(&nodes[id].operation)
    };
    let mut clipped = storage.in_order(id);
    if matches!(nodes[clipped].operation, Operation::Checked { .. }) {
        clipped = nodes[clipped].operands[0];
    }
    let &[forward, low, high] = operands(clipped, Op::Clip) else { return None };
    if !is(low, 0) || !is(high, bins - 1) || nodes[forward].size() != nodes[id].size() {
        return None;
    }
    if nodes[forward].operation == Operation::Apply(Pointwise::Select)
        && let [negative, moved, given] = nodes[forward].operands[..]
        && matches!(operands(negative, Op::Less), &[left, zero] if left == given && is(zero, 0))
        && matches!(operands(moved, Op::Add), &[left, extent] if left == given && is(extent, bins))
        && nodes[given].size() == nodes[id].size()
    {
        return Some((given, true));
    }
    (nodes[forward].dtype == DType::I64).then_some((forward, false))
}
