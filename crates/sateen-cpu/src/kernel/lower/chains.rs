//! Makes one node of a chain of cheap operations, with the conversions from and to `f16` at its ends.

use sateen_math::{DType, Function};
use sateen_plan::kernel::{Action, Instruction, Value};
use smallvec::SmallVec;

use super::{Id, Kind, Lowering};
use crate::kernel::links::Chain;
use crate::loops::chain;
use crate::loops::elementwise::Elementwise;

impl Lowering<'_> {
    /// One node for `function` and the cheap work before it, if there is any.
    pub(super) fn chained(&mut self, function: Function, operands: &[Value], user: &Instruction) -> Option<Id> {
        let same_dtype = operands.iter().all(|&value| self.instructions[value].dtype == user.dtype);
        chain::function(user.dtype, self.isa, [false; 2]).filter(|_| same_dtype)?;
        let uniform = |value: Value| self.nodes[self.ids[value]].uniform;
        let chain = Chain::ending_in(function, operands, |x| {
            let only_here = self.uses[x] == operands.iter().filter(|&&operand| operand == x).count();
            let same_lanes =
                self.instructions[x].level == user.level && (!uniform(x) || operands.iter().all(|&y| uniform(y)));
            self.chains.get(&x).filter(|_| only_here && same_lanes)
        })?;
        let gains = chain.cost > function.cost() || chain.operands.iter().any(|&value| self.halves(value).is_some());
        self.chains.insert(self.ids.len(), chain);
        if gains { self.chain(self.ids.len(), false) } else { None }
    }

    /// The node that gives `value` as `f16`, if a chain makes it and it has one use.
    pub(super) fn chained_to_half(&mut self, value: Value) -> Option<Id> {
        let alone = self.uses[value] == 1 && self.instructions[value].dtype == DType::F32;
        if alone { self.chain(value, true) } else { None }
    }

    /// The load of `f16` that `value` widens, if it has one use and differs from tile to tile.
    fn halves(&self, value: Value) -> Option<Id> {
        let Action::Load { dtype: DType::F16, .. } = self.instructions[value].action else { return None };
        let load = self.nodes[self.ids[value]].operands[0];
        let kept = matches!(&self.nodes[load].kind, Kind::Load(_, walk) if walk.next == Some(0));
        (self.uses[value] == 1 && !self.nodes[load].uniform && !kept).then_some(load)
    }

    fn chain(&mut self, value: Value, to_half: bool) -> Option<Id> {
        let (Chain { links, operands, cost }, user) = (self.chains.get(&value)?.clone(), &self.instructions[value]);
        let halves = operands.iter().rfold(0, |mask, &operand| mask << 1 | u16::from(self.halves(operand).is_some()));
        let operands: SmallVec<[Id; 3]> = operands.iter().map(|&x| self.halves(x).unwrap_or(self.ids[x])).collect();
        let run = chain::function(user.dtype, self.isa, [halves != 0, to_half])?;
        let size = if to_half { DType::F16 } else { user.dtype }.size();
        let id = self.elementwise(Elementwise::Chain(run, links.into(), halves), &operands, user.level, size);
        self.nodes[id].cost = cost;
        Some(id)
    }
}
