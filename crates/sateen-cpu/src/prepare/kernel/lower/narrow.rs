//! Works on 8- and 16-bit integers at their own width, where that gives the bits of working on `i32`, and on `bool`s as
//! they lie in memory, where any byte but 0 is true.

use sateen_math::{DType, Op, Pointwise};
use sateen_plan::kernel::{Action, Instruction, Value};
use sateen_plan::reducer::Reducer;
use smallvec::SmallVec;

use super::context::Lowering;
use crate::loops::BLOCK;
use crate::loops::map::{convert, divisor, narrow};
use crate::loops::reduce::{GroupLoop, widening_sums};
use crate::prepare::kernel::node::{Id, Kind};

/// The most operations, one after another, that are done at a narrow width for the sake of their last.
pub(super) const DEPTH: usize = 6;

impl Lowering<'_> {
    /// Widens a node of `dtype` to be the present instruction's value.
    pub(super) fn widened(&mut self, raw: Id, dtype: DType, level: usize) -> Id {
        let Some(widen) = convert::widen(dtype, self.isa) else { return raw };
        self.narrow.extend((!dtype.is_float()).then_some((self.ids.len(), (raw, dtype))));
        self.map(widen, &[raw], level, dtype.compute().size())
    }

    /// The node that a formula's loop reads a value from. Such a loop takes any byte for a `bool`.
    pub(super) fn for_formula(&self, value: Value) -> Id {
        if let Some(&(raw, DType::Bool)) = self.narrow.get(&value) { raw } else { self.ids[value] }
    }

    /// The least or the greatest of `bool`s or narrow integers, found before they are widened.
    pub(super) fn narrow_extreme(&mut self, reducer: &Reducer, value: Value, level: usize) -> Option<Id> {
        let &(raw, dtype) =
            self.narrow.get(&value).filter(|_| matches!(reducer, Reducer::Fold(Op::Minimum | Op::Maximum)))?;
        let extreme = self.reduce_raw(reducer, raw, dtype, None, level);
        Some(self.widened(extreme, dtype, level))
    }

    /// The sum along long rows of `bool`s or integers that are cast to 64 bits, by a loop that does the cast too.
    pub(super) fn narrow_sum(&mut self, reducer: &Reducer, value: Value, level: usize) -> Option<Id> {
        let (Instruction { action, dtype: wide, .. }, tiling) = (&self.instructions[value], self.tiling);
        let Action::Apply(Pointwise::Cast(DType::I64 | DType::U64), operands) = action else { return None };
        let source = operands[0];
        let (raw, dtype) = *self.narrow.get(&source).unwrap_or(&(self.ids[source], self.instructions[source].dtype));
        let fits = *reducer == Reducer::Fold(Op::Add) && !tiling.across && tiling.length(level + 1) >= 2 * BLOCK;
        let sums = widening_sums(dtype, self.isa).filter(|_| fits)?;
        Some(self.reduce_raw(reducer, raw, *wide, Some(sums), level))
    }

    /// The place of the first least or greatest of `bool`s or narrow integers, found before they are widened, if nothing
    /// uses that extreme itself.
    pub(super) fn narrow_place(&mut self, reducer: &Reducer, value: Value, level: usize) -> Option<Id> {
        let (this, instructions) = (self.ids.len(), self.instructions);
        (matches!(reducer, Reducer::ArgMin | Reducer::ArgMax) && self.uses[this] == 1).then_some(())?;
        let (raw, dtype) = match &instructions[value].action {
            Action::Apply(Pointwise::Cast(_), operands) if instructions[operands[0]].dtype == DType::Bool => {
                (self.ids[operands[0]], DType::Bool)
            }
            _ => *self.narrow.get(&value).filter(|(_, dtype)| dtype.is_integer())?,
        };
        instructions[this..].iter().find(|user| user.action == Action::Part(this, 1))?;
        Some(self.reduce_raw(reducer, raw, dtype, None, level))
    }

    /// Reduces a node that has not been widened to states of `dtype`, by the loop `whole` if there is one.
    fn reduce_raw(&mut self, reducer: &Reducer, raw: Id, dtype: DType, whole: Option<GroupLoop>, level: usize) -> Id {
        let (raw, single) = (self.written_out(raw, level + 1), self.tiling.lanes(level) == 1);
        self.push(Kind::Reduce(reducer.clone(), dtype, whole), &[raw], level, dtype.size(), single)
    }

    /// The node for a `function` that needs all the bits of its operands, if those are narrow integers of one dtype and
    /// it has a loop for them.
    pub(super) fn narrow_function(&mut self, function: Pointwise, operands: &[Value], level: usize) -> Option<Id> {
        let dtype = operands.iter().find_map(|&value| self.narrow_dtype(value))?;
        let (op, size) = match function {
            Pointwise::Op(op) => (op, dtype.size()),
            Pointwise::Cast(DType::Bool) if dtype.size() == 1 => {
                let raw = self.exactly(operands[0], dtype)?;
                return Some(self.widened(raw, DType::Bool, level));
            }
            _ => return None,
        };
        let (raw, result) = match (op, operands) {
            (Op::Abs, &[x]) => {
                let ((map, unsigned), x) = (narrow::magnitude(dtype, self.isa)?, self.exactly(x, dtype)?);
                (self.map(map, &[x], level, size), unsigned)
            }
            (Op::BitwiseRightShift, &[x, count]) if self.nodes[self.ids[count]].uniform => {
                let (map, x) = (narrow::shifting(dtype, self.isa)?, self.exactly(x, dtype)?);
                (self.map(map, &[x, self.ids[count]], level, size), dtype)
            }
            (Op::Clip, &[x, low, high]) => {
                let (x, low, high) = (self.exactly(x, dtype)?, self.exactly(low, dtype)?, self.exactly(high, dtype)?);
                let [raise, lower] = [Op::Maximum, Op::Minimum].map(|op| narrow::comparing(op, dtype, self.isa));
                let raised = self.map(raise?.0, &[x, low], level, size);
                (self.map(lower?.0, &[raised, high], level, size), dtype)
            }
            (_, &[a, b]) => {
                let (map, sides) = narrow::comparing(op, dtype, self.isa)?;
                let (both, result) = ([self.exactly(a, dtype)?, self.exactly(b, dtype)?], op.result(dtype)?);
                (self.map(map, &sides.map(|side| both[side]), level, result.size()), result)
            }
            _ => return None,
        };
        Some(if result == DType::Bool { raw } else { self.widened(raw, result, level) })
    }

    /// The narrow integer dtype that is known to hold a value.
    fn narrow_dtype(&self, value: Value) -> Option<DType> {
        let dtype = match (self.narrow.get(&value), &self.instructions[value].action) {
            (Some(&(_, dtype)), _) | (_, &Action::Apply(Pointwise::Cast(dtype), _)) => dtype,
            _ => return None,
        };
        (dtype.is_integer() && dtype != dtype.compute()).then_some(dtype)
    }

    /// A value as the narrow integer `dtype`, if that is known to hold it.
    fn exactly(&mut self, value: Value, dtype: DType) -> Option<Id> {
        let fits = match self.instructions[value].action {
            Action::Constant(constant) => constant.cast(dtype).widen() == constant,
            _ => self.narrow_dtype(value) == Some(dtype),
        };
        let raw = fits.then(|| self.wrapped(value, dtype, DEPTH))??;
        self.narrow.entry(value).or_insert((raw, dtype));
        Some(raw)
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
                    DType::Bool => Some(self.for_formula(operand)),
                    _ => self.wrapped(operand, dtype, depth - 1),
                });
                let operands: SmallVec<[Id; 3]> = operands.collect::<Option<_>>()?;
                Some(self.map(map, &operands, *level, size))
            }
            _ => None,
        }
    }
}
