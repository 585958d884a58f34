//! Writes a small matrix product out as its chain of `fma`, so that it fuses with what it reads and what reads it.

use sateen_math::{Op, Pointwise, Scalar};

use super::Obstacle;
use super::values::Lowering;
use crate::function::{Node, NodeId, Operation};
use crate::fusion::nest::{Affine, Map};
use crate::kernel::Value;

/// The most terms of a product that is written out.
const MAX_TERMS: usize = 16;
/// The most elements of its smaller operand. With more, tiles that reuse what they load are quicker.
const MAX_ELEMENTS: usize = 64;

/// The terms of each element of `node`, if it is a product that is small enough to be written out.
pub fn small_product_terms(nodes: &[Node], node: &Node) -> Option<usize> {
    let (Operation::Matmul { .. }, &[.., m, n]) = (&node.operation, &node.shape[..]) else { return None };
    let k = *nodes[node.operands[0]].shape.last()?;
    (k == 1 || (k <= MAX_TERMS && k * m.min(n) <= MAX_ELEMENTS)).then_some(k)
}

impl Lowering<'_> {
    /// The element at `map` of a small product.
    pub(super) fn product(&mut self, id: NodeId, map: &Map) -> Result<Value, Obstacle> {
        let (nodes, rank) = (self.storage.nodes, map.len());
        let (node, sum_dtype) = (&nodes[id], nodes[id].dtype.compute());
        let terms = small_product_terms(nodes, node).expect("any other product is stored");
        for mut operand in node.operands.iter().copied() {
            while nodes[operand].operation.is_view() && !self.storage.is_stored(operand) {
                operand = nodes[operand].operands[0];
            }
            if self.is_repeated(operand, map, terms) {
                return Err(Obstacle::Store(operand));
            }
        }
        let mut sum = self.emitter.constant(Scalar::new(0).cast(sum_dtype));
        for term in 0..terms as isize {
            let (mut left, mut right) = (map.clone(), map.clone());
            (left[rank - 1], right[rank - 2]) = (Affine::constant(term), Affine::constant(term));
            let (left, right) = (self.value(node.operands[0], &left)?, self.value(node.operands[1], &right)?);
            sum = self.emitter.apply(Pointwise::Op(Op::Fma), &[left, right, sum], sum_dtype);
        }
        Ok(self.emitter.apply(Pointwise::Cast(node.dtype), &[sum], node.dtype))
    }
}
