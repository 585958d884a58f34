//! Makes one node of a chain of cheap operations, which also takes in the broadcasts between levels.

use sateen_math::Pointwise;
use sateen_plan::kernel::{Instruction, Value};
use smallvec::SmallVec;

use super::context::Lowering;
use super::links::Links;
use crate::loops::chain::{Chain, Elementwise, Input};
use crate::prepare::kernel::node::{Id, Kind, Node};

impl Lowering<'_> {
    /// One node for `function` and the cheap work before it, if that saves a loop or a broadcast.
    pub(super) fn chained(&mut self, function: Pointwise, operands: &[Value], user: &Instruction) -> Option<Id> {
        let &Instruction { dtype, level, .. } = user;
        let same_dtype = operands.iter().all(|&value| self.instructions[value].dtype == dtype);
        Chain::new(dtype, self.isa, &[], &[]).filter(|_| same_dtype)?;
        let uniform = |value: Value| self.nodes[self.ids[value]].uniform;
        let links = Links::ending_in(function, operands, |x| {
            let only_here = self.uses[x] == operands.iter().filter(|&&operand| operand == x).count();
            let same_lanes =
                self.instructions[x].level == level && (!uniform(x) || operands.iter().all(|&y| uniform(y)));
            self.chains.get(&x).filter(|_| only_here && same_lanes)
        })?;
        self.chains.insert(self.ids.len(), links.clone());
        let in_runs = links.operands.iter().any(|&x| self.in_runs(x, level).is_some());
        if links.cost == function.cost() && !in_runs {
            return None;
        }
        let (ids, inputs): (SmallVec<[Id; 3]>, Vec<Input>) =
            links.operands.iter().map(|&x| self.operand(x, level)).unzip();
        let chain = Chain::new(dtype, self.isa, &links.links, &inputs)?;
        let id = match in_runs {
            true => self.push(Kind::Runs(chain), &ids, level, dtype.size(), false),
            false => self.elementwise(Elementwise::Chain(chain), &ids, level, dtype.size()),
        };
        self.nodes[id].cost = links.cost;
        Some(id)
    }

    /// How a chain that goes run by run reads `value` without a broadcast to the lanes of `level`, if it can: from
    /// a node of an outer level, or from the memory of a load of that level.
    fn in_runs(&self, value: Value, level: usize) -> Option<Input> {
        let tiling = self.tiling;
        let node = Some(&self.nodes[self.ids[value]]).filter(|node| tiling.has_runs(level) && !node.uniform)?;
        let same_lanes = |other: usize| tiling.lanes(node.level) == tiling.lanes(other);
        match &node.kind {
            _ if !same_lanes(level) && tiling.across => same_lanes(0).then_some(Input::Repeated),
            _ if !same_lanes(level) => same_lanes(level - 1).then_some(Input::PerRun(node.size as isize)),
            Kind::Load(_, pattern) if node.level == level && node.operands.is_empty() => match pattern.singles {
                Some(pitch) => Some(Input::PerRun(pitch * node.size as isize)),
                None => (pattern.repeated && !tiling.across).then_some(Input::Repeated),
            },
            _ => None,
        }
    }

    /// The node that a chain of `level` reads `value` from, and how.
    fn operand(&mut self, value: Value, level: usize) -> (Id, Input) {
        let id = self.ids[value];
        match (self.in_runs(value, level), &self.nodes[id]) {
            (Some(input), &Node { kind: Kind::Load(pointer, ref pattern), size, .. }) if pattern.level == level => {
                (self.push(Kind::Locate(pointer, pattern.clone()), &[], level, size, true), input)
            }
            (Some(input), _) => (id, input),
            (None, node) if node.uniform => (id, Input::PerRun(0)),
            (None, _) => (self.at_level(id, level), Input::Dense),
        }
    }
}
