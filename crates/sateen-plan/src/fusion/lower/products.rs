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
/// With up to this many terms, or rows and columns, a chain is about as quick as tiles however large the product is.
const FEW_TERMS: usize = 4;
const FEW_LINES: usize = 8;
/// Any other is up to four times slower, which matters past this many multiplications.
const MAX_MULTIPLICATIONS: usize = 1 << 16;

/// The terms of each element of `node`, if it is a product that is small enough to be written out.
pub fn small_product_terms(nodes: &[Node], node: &Node) -> Option<usize> {
    let (Operation::Matmul { .. }, &[.., m, n]) = (&node.operation, &node.shape[..]) else { return None };
    let k = *nodes[node.operands[0]].shape.last()?;
    let is_small = k == 1 || (k <= MAX_TERMS && k * m.min(n) <= MAX_ELEMENTS);
    let is_quick = k <= FEW_TERMS || m.max(n) <= FEW_LINES || node.size() <= MAX_MULTIPLICATIONS / k.max(1);
    // A matrix that a vector multiplies is read once, so fusing it saves its store at no cost.
    let matrix = &nodes[node.operands[usize::from(m < n)]];
    let saves_a_store = m.min(n) == 1 && matches!(matrix.operation, Operation::Apply(_) | Operation::Concat(_));
    (is_small && (is_quick || saves_a_store)).then_some(k)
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
