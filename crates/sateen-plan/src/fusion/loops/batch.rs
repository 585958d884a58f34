//! Computes a node of a loop's body for all the steps at once, along a new leading axis. Each row keeps its bits.

use super::parts::{add_view, stacked};
use crate::View;
use crate::fourier::Transform;
use crate::function::{Builder, Node, NodeId, Operation};
use crate::shape::AxisSet;

/// A node outside the loop that has the values of one inside.
#[derive(Clone, Copy)]
pub enum Outside {
    /// It has a row for each step.
    Rows(NodeId),
    /// Every step has this value.
    Whole(NodeId),
}

/// Adds the `count` rows of `node`, unless its operation has no such form.
pub fn add_rows(builder: &mut Builder, node: &Node, operands: &[Outside], count: usize) -> Option<NodeId> {
    let operation = match &node.operation {
        same @ (Operation::Apply(_) | Operation::Identity(_) | Operation::Reshape | Operation::Matmul { .. }) => {
            same.clone()
        }
        Operation::View(view) => Operation::View(Box::new(view.of_each_row(count))),
        &Operation::Concat(axis) => Operation::Concat(axis + 1),
        &Operation::Cumulative(op, axis) => Operation::Cumulative(op, axis + 1),
        &Operation::Fourier(transform) => Operation::Fourier(Transform { axis: transform.axis + 1, ..transform }),
        Operation::Reduce { reducer, axes, part } => {
            let axes = (0..crate::shape::MAX_RANK).filter(|&axis| axes.contains(axis)).map(|axis| axis + 1).collect();
            Operation::Reduce { reducer: reducer.clone(), axes, part: *part }
        }
        _ => return None,
    };
    let (broadcasts, rank) = (matches!(operation, Operation::Apply(_)), 1 + node.shape.len());
    let operands = operands.iter().map(|&operand| match operand {
        Outside::Rows(id) if broadcasts && builder.nodes()[id].shape.len() < rank => {
            add_view(builder, id, |shape| Ok(View::expand(shape, AxisSet::from_iter(1..=rank - shape.len()), rank)))
        }
        Outside::Whole(id) if !broadcasts => {
            add_view(builder, id, |shape| View::broadcast("scan", shape, &stacked(count, shape)))
        }
        Outside::Rows(id) | Outside::Whole(id) => id,
    });
    let operands = operands.collect();
    Some(builder.add(Node { operation, operands, dtype: node.dtype, shape: stacked(count, &node.shape) }))
}
