//! Makes one node of complex arithmetic that a kernel spells as several instructions.

use sateen_math::{Op, Pointwise};
use sateen_plan::kernel::{Action, Instruction, Value};

use super::context::Lowering;
use crate::loops::block::Map;
use crate::loops::map;
use crate::prepare::kernel::node::Id;

impl Lowering<'_> {
    /// The node for `function`, if it ends `conj(a) × b`, or a product or quotient of a complex and a real number.
    pub(super) fn complex(&mut self, function: Pointwise, operands: &[Value], user: &Instruction) -> Option<Id> {
        let (map, inputs) = match (function, user.dtype.is_complex()) {
            (Pointwise::Op(Op::Multiply), true) => {
                let (Op::Conj, &[a]) = self.applied(operands[0])? else { return None };
                (map::conjugated_product(user.dtype, self.isa)?, [a, operands[1]])
            }
            (Pointwise::Compose, true) => self.scaled(operands, user)?,
            _ => return None,
        };
        let id = self.map(map, &inputs.map(|value| self.ids[value]), user.level, user.dtype.size());
        self.nodes[id].cost = 3 * Pointwise::Op(Op::Multiply).cost();
        Some(id)
    }

    /// The loop and its operands, if these `parts` are `op(real(z), r)` and `op(imag(z), r)`.
    fn scaled(&self, parts: &[Value], user: &Instruction) -> Option<(Map, [Value; 2])> {
        let ((op, &[re, r]), (other, &[im, again])) = (self.applied(parts[0])?, self.applied(parts[1])?) else {
            return None;
        };
        let ((Op::Real, &[z]), (Op::Imag, &[w])) = (self.applied(re)?, self.applied(im)?) else { return None };
        let is_alike = (op, r, z) == (other, again, w) && self.instructions[z].dtype == user.dtype;
        Some((map::scaling(op, user.dtype, self.isa).filter(|_| is_alike)?, [z, r]))
    }

    pub(super) fn applied(&self, value: Value) -> Option<(Op, &[Value])> {
        let Action::Apply(Pointwise::Op(op), operands) = &self.instructions[value].action else { return None };
        Some((*op, operands))
    }
}
