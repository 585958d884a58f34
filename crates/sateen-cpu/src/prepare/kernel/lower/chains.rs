//! Makes one node of a chain of cheap operations, with what it can take in at its ends: conversions from and to `f16`,
//! broadcasts between levels, and the first rounds of a sum.

use sateen_math::{DType, Op, Pointwise};
use sateen_plan::kernel::{Action, Instruction, Value};
use sateen_plan::reducer::Reducer;
use smallvec::SmallVec;

use super::context::Lowering;
use super::links::Links;
use crate::loops::chain::{Chain, Ending, Input};
use crate::loops::elementwise::Elementwise;
use crate::loops::reduce::FAN;
use crate::prepare::kernel::node::{Id, Kind, Node};

impl Lowering<'_> {
    /// One node for `function` and the cheap work before it, if that saves a loop, a conversion or a broadcast.
    pub(super) fn chained(&mut self, function: Pointwise, operands: &[Value], user: &Instruction) -> Option<Id> {
        let same_dtype = operands.iter().all(|&value| self.instructions[value].dtype == user.dtype);
        if !same_dtype || !Chain::takes(user.dtype, self.isa) {
            return None;
        }
        let uniform = |value: Value| self.nodes[self.ids[value]].uniform;
        let links = Links::ending_in(function, operands, |x| {
            let only_here = self.uses[x] == operands.iter().filter(|&&operand| operand == x).count();
            let same_lanes =
                self.instructions[x].level == user.level && (!uniform(x) || operands.iter().all(|&y| uniform(y)));
            self.chains.get(&x).filter(|_| only_here && same_lanes)
        })?;
        let takes_in = |&x: &Value| self.halves(x).is_some() || self.in_runs(x, user.level).is_some();
        let gains = links.cost > function.cost() || links.operands.iter().any(takes_in);
        self.chains.insert(self.ids.len(), links.clone());
        if gains { self.chain(links, user, Ending::Written) } else { None }
    }

    /// The node that gives `value` as `f16`, if a chain makes it and it has one use.
    pub(super) fn chained_to_half(&mut self, value: Value) -> Option<Id> {
        let alone = self.uses[value] == 1 && self.instructions[value].dtype == DType::F32;
        self.chain(self.chains.get(&value).filter(|_| alone)?.clone(), &self.instructions[value], Ending::Halves)
    }

    /// The node that begins to sum `value` over `level`, if it is loaded as `f16`, or a chain makes it for that alone.
    pub(super) fn chained_to_sum(&mut self, reducer: &Reducer, value: Value, level: usize) -> Option<Id> {
        let (tiling, own) = (self.tiling, self.instructions[value].level);
        let ending = match tiling.across {
            true => (tiling.has_runs(level) && !tiling.staggered).then_some(Ending::SumAcross),
            false => {
                (tiling.lengths_are_multiples(level, FAN) || tiling.lanes(level - 1) == 1).then_some(Ending::SumAlong)
            }
        };
        let fits = *reducer == Reducer::Fold(Op::Add) && own == level && !self.nodes[self.ids[value]].uniform;
        let links = match self.halves(value) {
            Some(_) => Links::of(value),
            None => self.chains.get(&value).filter(|_| self.uses[value] == 1)?.clone(),
        };
        // A chain cannot sum across the gaps between rows that are read in place, and copying those would cost more.
        let by_rows =
            |load: Id| matches!(&self.nodes[load].kind, Kind::Load(_, pattern) if pattern.long_rows(tiling).is_some());
        let in_rows = links.operands.iter().filter_map(|&x| self.source(x)).any(|(load, _)| by_rows(load));
        self.chain(links, &self.instructions[value], ending.filter(|_| fits && !in_rows)?)
    }

    /// The load that is `value` or that it widens from `f16`, and whether it is the latter.
    fn source(&self, value: Value) -> Option<(Id, bool)> {
        let (Action::Load { dtype, .. }, id) = (&self.instructions[value].action, self.ids[value]) else { return None };
        Some(if *dtype == DType::F16 { (self.nodes[id].operands[0], true) } else { (id, false) })
    }

    /// The load of `f16` that `value` widens, unless that is uniform.
    fn halves(&self, value: Value) -> Option<Id> {
        self.source(value).and_then(|(load, halves)| (halves && !self.nodes[load].uniform).then_some(load))
    }

    /// How a chain that goes run by run reads `value` without a broadcast to the lanes of `level`, if it can: from
    /// a node of an outer level, or from the memory of a load of that level.
    fn in_runs(&self, value: Value, level: usize) -> Option<(Id, Input)> {
        let (tiling, id) = (self.tiling, self.ids[value]);
        let node = Some(&self.nodes[id]).filter(|node| tiling.has_runs(level) && !node.uniform)?;
        let same_lanes = |other: usize| tiling.lanes(node.level) == tiling.lanes(other);
        if !same_lanes(level) {
            return match tiling.across {
                true => same_lanes(0).then_some((id, Input::Lanes { halves: false, repeated: true })),
                false => same_lanes(level - 1).then_some((id, Input::PerRun(node.size as isize))),
            };
        }
        let (load, halves) = self.source(value).filter(|_| node.level == level)?;
        let Node { kind: Kind::Load(_, pattern), operands, size, .. } = &self.nodes[load] else { return None };
        match pattern.singles {
            _ if !operands.is_empty() => None,
            Some(pitch) if !halves => Some((load, Input::PerRun(pitch * *size as isize))),
            _ => (pattern.repeated && !tiling.across).then_some((load, Input::Lanes { halves, repeated: true })),
        }
    }

    fn chain(&mut self, links: Links, &Instruction { dtype, level, .. }: &Instruction, ending: Ending) -> Option<Id> {
        let Links { links, operands: values, cost } = links;
        let flat = ending != Ending::SumAcross && values.iter().all(|&x| self.in_runs(x, level).is_none());
        let (ids, operands): (SmallVec<[Id; 3]>, Vec<Input>) = values.iter().map(|&x| self.operand(x, level)).unzip();
        let chain = Chain::new(dtype, self.isa, &links, &operands, ending)?;
        let size = if ending == Ending::Halves { DType::F16 } else { dtype }.size();
        let sums = matches!(ending, Ending::SumAlong | Ending::SumAcross);
        let id = match flat && !sums {
            true => self.elementwise(Elementwise::Chain(chain), &ids, level, size),
            false => self.push(Kind::Runs { chain, flat }, &ids, level, size, false),
        };
        self.nodes[id].cost = cost + 3 * u32::from(sums);
        Some(id)
    }

    /// The node that a chain of `level` reads `value` from, and how.
    fn operand(&mut self, value: Value, level: usize) -> (Id, Input) {
        if let Some((id, operand)) = self.in_runs(value, level) {
            return match &self.nodes[id] {
                &Node { kind: Kind::Load(pointer, ref pattern), size, .. } if pattern.level == level => {
                    (self.push(Kind::Locate(pointer, pattern.clone()), &[], level, size, true), operand)
                }
                _ => (id, operand),
            };
        }
        let halves = self.halves(value);
        let id = self.at_level(halves.unwrap_or(self.ids[value]), level);
        let lanes = Input::Lanes { halves: halves.is_some(), repeated: false };
        (id, if self.nodes[id].uniform { Input::PerRun(0) } else { lanes })
    }
}
