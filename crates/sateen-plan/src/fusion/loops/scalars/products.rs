//! Emits an element of a matrix product: as a column of one `Product` if the other factor is a matrix that all lanes and
//! steps share, and otherwise as its own chain of `fma`.

use sateen_math::{DType, Op, Pointwise, Scalar, reduce};

use super::Argument;
use super::elements::{Emitted, Obstacle, Writer, constant_of};
use crate::function::{NodeId, Operation};
use crate::fusion::nest::{Affine, Map};
use crate::fusion::storage::Place;
use crate::kernel::{Action, Instruction, Weights};

/// A matrix of fewer elements is quicker written out.
const MIN_WEIGHTS: usize = 12;

impl Writer<'_> {
    pub fn product(&mut self, id: NodeId, map: &Map) -> Emitted {
        let (node, rank) = (&self.body.nodes()[id], map.len());
        let left = &self.body.nodes()[node.operands[0]];
        let count = left.shape[rank - 1];
        if count > reduce::PRODUCT_BLOCK {
            return Err(Obstacle::TooLarge);
        }
        // The terms run along the left factor's last axis, and along the right factor's last but one.
        let factor = |writer: &mut Self, side: usize, term: usize| {
            let mut map = map.clone();
            map[rank - 1 - side] = Affine::constant(term as isize);
            writer.value(node.operands[side], &map)
        };
        if let Some((side, place, column)) = [1, 0].into_iter().find_map(|side| self.shared_matrix(id, side, map)) {
            let (along, across, mut first) = (rank - 1 - side, rank - 2 + side, map.clone());
            if column > 0 {
                first[across] = Affine::default();
                let first = self.value(id, &first)?;
                let &Instruction { action: Action::Product(..), level, .. } = self.emitter.get(first) else {
                    return Err(Obstacle::Unfit);
                };
                return Ok(self.emitter.push(Action::Part(first, column), node.dtype, level));
            }
            let terms: Vec<_> = (0..count).map(|term| factor(self, 1 - side, term)).collect::<Result<_, _>>()?;
            self.spare_weights =
                self.spare_weights.checked_sub(count * node.shape[across]).ok_or(Obstacle::TooLarge)?;
            let level = terms.iter().map(|&term| self.emitter.get(term).level).max().unwrap_or(0);
            let (pointer, strides) = (self.emitter.pointers.number(place.pointer), place.layout.strides());
            let (strides, columns) = ([strides[along], strides[across]], node.shape[across]);
            let weights = Box::new(Weights { pointer, offset: place.offset, strides, columns });
            return Ok(self.emitter.push(Action::Product(weights, terms.into()), node.dtype, level));
        }
        let mut sum = self.emitter.constant(Scalar::new(0).cast(left.dtype.compute()));
        for term in 0..count {
            let operands = [factor(self, 0, term)?, factor(self, 1, term)?, sum];
            sum = self.emitter.apply(Pointwise::Op(Op::Fma), &operands, left.dtype);
        }
        Ok(self.rounded(sum, node.dtype))
    }

    /// If the factor on one `side` of the product `id` is such a matrix: that side, where the matrix lies, and which of
    /// the results that it gives is the one at `map`.
    fn shared_matrix(&self, id: NodeId, side: usize, map: &Map) -> Option<(usize, Place, usize)> {
        let (nodes, rank) = (self.body.nodes(), map.len());
        let (factor, column) = (&nodes[nodes[id].operands[side]], constant_of(&map[rank - 2 + side])?);
        let size = factor.shape[rank - 2] * factor.shape[rank - 1];
        if !matches!(factor.dtype, DType::F32 | DType::F64) || !(MIN_WEIGHTS..=self.limits.weights).contains(&size) {
            return None;
        }
        let mut place = self.whole_place(nodes[id].operands[side])?;
        place.offset += constant_of(&Affine::flatten(&map[..rank - 2], place.layout.strides()))?;
        map[..rank - 2].iter().all(Affine::is_known).then_some((side, place, column as usize))
    }

    /// Where a node lies, if it is a view of an operand that every step reads whole from memory.
    fn whole_place(&self, mut id: NodeId) -> Option<Place> {
        let (nodes, mut views) = (self.body.nodes(), Vec::new());
        while let Operation::View(_) | Operation::Reshape | Operation::Identity(_) = nodes[id].operation {
            views.push(&nodes[id]);
            id = nodes[id].operands[0];
        }
        let Operation::Parameter(number) = nodes[id].operation else { return None };
        let is_whole = number >= self.repeat.carried + self.repeat.sliced;
        let (Argument::Memory(place), true) = (&self.arguments[number], is_whole) else { return None };
        views.into_iter().rev().try_fold(place.clone(), |place, node| {
            let (layout, offset) = match &node.operation {
                Operation::View(view) => place.layout.view(view),
                _ => (place.layout.reshape(&node.shape)?, 0),
            };
            Some(Place { layout, offset: place.offset + offset, ..place })
        })
    }
}
