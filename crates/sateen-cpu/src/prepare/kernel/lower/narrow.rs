//! Works on 8- and 16-bit integers at their own width, where that gives the bits of working on `i32`.

use sateen_math::{DType, Op, Pointwise};
use sateen_plan::kernel::{Action, Instruction, Value};
use sateen_plan::reducer::Reducer;
use smallvec::SmallVec;

use super::context::Lowering;
use crate::loops::BLOCK;
use crate::loops::map::{convert, divisor, narrow};
use crate::loops::reduce::widening_sums;
use crate::prepare::kernel::node::{Id, Kind};

impl Lowering<'_> {
    /// Widens a node of `dtype` to be the present instruction's value.
    pub(super) fn widened(&mut self, raw: Id, dtype: DType, level: usize) -> Id {
        let Some(widen) = convert::widen(dtype, self.isa) else { return raw };
        self.narrow.extend(dtype.is_integer().then_some((self.ids.len(), (raw, dtype))));
        self.map(widen, &[raw], level, dtype.compute().size())
    }

    /// The least or the greatest of narrow integers, found before they are widened.
    pub(super) fn narrow_extreme(&mut self, reducer: &Reducer, value: Value, level: usize) -> Option<Id> {
        let &(raw, dtype) =
            self.narrow.get(&value).filter(|_| matches!(reducer, Reducer::Fold(Op::Minimum | Op::Maximum)))?;
        let (raw, single) = (self.written_out(raw, level + 1), self.tiling.lanes(level) == 1);
        let extreme = self.push(Kind::Reduce(reducer.clone(), dtype, None), &[raw], level, dtype.size(), single);
        Some(self.widened(extreme, dtype, level))
    }

    /// The sum along long rows of `bool`s or integers that are cast to 64 bits, by a loop that does the cast too.
    pub(super) fn narrow_sum(&mut self, reducer: &Reducer, value: Value, level: usize) -> Option<Id> {
        let (Instruction { action, dtype: wide, .. }, tiling) = (&self.instructions[value], self.tiling);
        let Action::Apply(Pointwise::Cast(DType::I64 | DType::U64), operands) = action else { return None };
        let (id, source) = (self.ids[operands[0]], &self.instructions[operands[0]]);
        let (raw, dtype) = match (&source.action, self.narrow.get(&operands[0])) {
            (_, Some(&narrow)) => narrow,
            (Action::Load { dtype: DType::Bool, .. }, _) => (self.nodes[id].operands[0], DType::Bool),
            _ => (id, source.dtype),
        };
        let fits = *reducer == Reducer::Fold(Op::Add) && !tiling.across && tiling.length(level + 1) >= 2 * BLOCK;
        let kind = Kind::Reduce(reducer.clone(), *wide, Some(widening_sums(dtype, self.isa).filter(|_| fits)?));
        let raw = self.written_out(raw, level + 1);
        Some(self.push(kind, &[raw], level, wide.size(), tiling.lanes(level) == 1))
    }

    /// The node for `function`, if it orders two narrow integers of one dtype, which then need not be widened.
    pub(super) fn narrow_order(&mut self, function: Pointwise, operands: &[Value], level: usize) -> Option<Id> {
        let &[a, b] = operands else { return None };
        let (&(a, dtype), &(b, other)) = self.narrow.get(&a).zip(self.narrow.get(&b))?;
        let (map, sides) = narrow::ordering(function, dtype, self.isa).filter(|_| dtype == other)?;
        Some(self.map(map, &sides.map(|side| [a, b][side]), level, DType::Bool.size()))
    }

    /// An `i32` value's low bits as the narrow integer `dtype`, if they can be computed at that width from narrow and
    /// uniform values in at most `depth` operations each.
    pub(super) fn wrapped(&mut self, value: Value, dtype: DType, depth: usize) -> Option<Id> {
        let (id, size, Instruction { action, level, .. }) = (self.ids[value], dtype.size(), &self.instructions[value]);
        match (action, self.narrow.get(&value)) {
            _ if self.nodes[id].uniform => Some(self.map(convert::narrow(dtype, self.isa)?, &[id], *level, size)),
            (_, Some(&(raw, own))) if own.size() == size => Some(raw),
            (Action::Apply(Pointwise::Cast(to), operands), _) if to.size() >= size => {
                let from_i32 = self.instructions[operands[0]].dtype == DType::I32;
                self.wrapped(operands[0], dtype, depth.checked_sub(1).filter(|_| from_i32)?)
            }
            (Action::Apply(Pointwise::Op(op @ (Op::FloorDivide | Op::Remainder)), operands), _) => {
                let (&(raw, own), divisor) = (self.narrow.get(&operands[0])?, self.ids[operands[1]]);
                let map = divisor::narrow(*op, own, self.isa)
                    .filter(|_| own.size() == size && self.nodes[divisor].uniform)?;
                Some(self.map(map, &[raw, divisor], *level, size))
            }
            (Action::Apply(function, operands), _) if depth > 0 => {
                let map = narrow::wrapping(*function, size, self.isa)?;
                let operands = operands.iter().map(|&operand| match self.instructions[operand].dtype {
                    DType::Bool => Some(self.ids[operand]),
                    _ => self.wrapped(operand, dtype, depth - 1),
                });
                let operands: SmallVec<[Id; 3]> = operands.collect::<Option<_>>()?;
                Some(self.map(map, &operands, *level, size))
            }
            _ => None,
        }
    }
}
