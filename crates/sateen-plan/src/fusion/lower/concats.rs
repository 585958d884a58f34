//! Lowers a `Concat`, whose elements each come from one of its operands.
//!
//! As a rule the loops are cut until each piece reads one operand: see [`region`]. But a piece that is one column wide
//! has each element in a cache line of its own, and leaves its neighbour's rows out of alignment, which costs a GPU more
//! than working out an index does. So there a `roll` by a few places along rows keeps those whole, and gathers.

use sateen_math::{DType, Op, Pointwise};

use super::{Lowering, Obstacle};
use crate::binding::Machine;
use crate::function::{NodeId, Operation};
use crate::fusion::emit::Emitter;
use crate::fusion::nest::{Affine, Map};
use crate::fusion::region::{self, Located};
use crate::kernel::Value;
use crate::shape::Shape;

/// An operand of a smaller extent would make a piece that is narrower than a warp.
const THIN: usize = 32;
/// With more gathers than this in one kernel, as in a stencil of 27 points, pieces are quicker after all.
const MAX_GATHERS: usize = 8;

impl Lowering<'_> {
    /// The value of the `Concat` node `id` at `map`. Only outer loops can be cut, as reduced ones keep their order.
    pub fn concat(&mut self, id: NodeId, axis: usize, map: &Map) -> Result<Value, Obstacle> {
        if !map[axis].is_known() {
            return Err(Obstacle::Store(id));
        }
        let nodes = self.storage.nodes;
        let extents: Shape = nodes[id].operands.iter().map(|&operand| nodes[operand].shape[axis]).collect();
        let (cut, at) = match region::locate(&self.emitter.nest, &map[axis], &extents) {
            Located::Within { operand, start } => {
                let mut map = map.clone();
                map[axis].offset -= start;
                return self.value(nodes[id].operands[operand], &map);
            }
            Located::Across { axis, at } => (axis, at),
        };
        let axes = &self.emitter.nest.axes;
        if axes[cut].level > 0 {
            return Err(Obstacle::Reduced(id));
        }
        let is_innermost = axes.get(cut + 1).is_none_or(|next| next.level > 0);
        let is_thin = is_innermost && extents.iter().any(|&extent| extent < THIN);
        let gathers = is_thin && self.storage.binding.machine == Machine::Gpu && !self.choices.always_cuts;
        if let Some((source, map)) = gathers.then(|| self.common_source(id, axis, map)).flatten() {
            let value = self.value(source, &map);
            if self.emitter.gathers.items.len() > MAX_GATHERS {
                return Err(Obstacle::Gathers);
            }
            // A reduction or a reshape would be stored rather than follow a gathered index, and then pieces do better.
            if !matches!(value, Err(Obstacle::Store(_))) {
                return value;
            }
        }
        Err(Obstacle::Cut { axis: cut, at, concat: id })
    }

    /// If the `Concat` joins two views of one node, that node and the index in it of the element at `map`.
    fn common_source(&mut self, id: NodeId, axis: usize, map: &Map) -> Option<(NodeId, Map)> {
        let nodes = self.storage.nodes;
        let &[first, second] = &nodes[id].operands[..] else { return None };
        let boundary = nodes[first].shape[axis] as isize;
        let through = |operand: NodeId, start: isize| {
            let Operation::View(view) = &nodes[operand].operation else { return None };
            let mut map = map.clone();
            map[axis].offset -= start;
            Some((nodes[operand].operands[0], Affine::through(view, &map)))
        };
        let ((source, before), (other, after)) = through(first, 0).zip(through(second, boundary))?;
        if source != other || before.iter().zip(&after).any(|(a, b)| a != b && !(a.is_known() && b.is_known())) {
            return None;
        }
        // A GPU takes two instructions for 64 bits.
        let is_small = nodes[id].shape.iter().chain(&nodes[source].shape).all(|&extent| i32::try_from(extent).is_ok());
        let (emitter, dtype) = (&mut self.emitter, if is_small { DType::I32 } else { DType::I64 });
        let narrow = |emitter: &mut Emitter, index| {
            let wide = emitter.index(index);
            emitter.apply(Pointwise::Cast(dtype), &[wide], dtype)
        };
        let sides = [map[axis].clone(), Affine::constant(boundary)].map(|index| narrow(emitter, index));
        let is_before = emitter.apply(Pointwise::Op(Op::Less), &sides, DType::Bool);
        let choose = |((before, after), &extent): ((Affine, Affine), &usize)| {
            if before == after {
                return before;
            }
            let operands = [is_before, narrow(emitter, before), narrow(emitter, after)];
            let position = emitter.apply(Pointwise::Select, &operands, dtype);
            Affine::gather(emitter.apply(Pointwise::Cast(DType::I64), &[position], DType::I64), extent)
        };
        Some((source, before.into_iter().zip(after).zip(&nodes[source].shape).map(choose).collect()))
    }
}
