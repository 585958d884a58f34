//! Makes one node of a chain of cheap operations, which also takes in the broadcasts between levels and the start
//! of a sum.

use sateen_math::{DType, Op, Pointwise};
use sateen_plan::kernel::{Action, Instruction, Value};
use sateen_plan::reducer::Reducer;
use smallvec::SmallVec;

use super::context::Lowering;
use super::links::Links;
use crate::loops::MIN_ROW;
use crate::loops::chain::{Chain, Elementwise, Ending, Input, Link};
use crate::loops::reduce::FAN;
use crate::prepare::kernel::node::{Id, Kind, Node};
use crate::prepare::kernel::pattern::Form;

impl Lowering<'_> {
    /// One node for `function` and the cheap work before it, if that saves a loop, a broadcast, or a call for each row.
    pub(super) fn chained(&mut self, function: Pointwise, operands: &[Value], user: &Instruction) -> Option<Id> {
        let &Instruction { dtype, level, .. } = user;
        let same_dtype = operands.iter().all(|&value| self.instructions[value].dtype == dtype);
        Chain::new(dtype, self.isa, &[], &[], Ending::Lanes).filter(|_| same_dtype)?;
        let uniform = |value: Value| self.nodes[self.ids[value]].uniform;
        let links = Links::ending_in(function, operands, |x| {
            let only_here = self.uses[x] == operands.iter().filter(|&&operand| operand == x).count();
            let same_lanes =
                self.instructions[x].level == level && (!uniform(x) || operands.iter().all(|&y| uniform(y)));
            self.chains.get(&x).filter(|links| (only_here || self.is_shifted_load(links, level)) && same_lanes)
        })?;
        self.chains.insert(self.ids.len(), links.clone());
        let saves = |&x: &Value| {
            let id = self.source(x, &links, level);
            let has_many_rows = self.spaced_rows(id).is_some_and(|width| width < 3 * MIN_ROW);
            id != self.ids[x] || self.in_runs(id, level).is_some() || has_many_rows
        };
        (links.cost > function.cost() || links.operands.iter().any(saves))
            .then(|| self.chain(&links, user, Ending::Lanes))?
    }

    /// The lanes of the rows that a node loads, if they have gaps between them and are long enough to be read in place.
    fn spaced_rows(&self, id: Id) -> Option<usize> {
        if let Kind::Load(_, pattern) = &self.nodes[id].kind { pattern.long_rows(self.tiling) } else { None }
    }

    /// Whether a chain only subtracts a number for each row from a dense load, as centring does. That is cheaper to do
    /// again than to keep.
    fn is_shifted_load(&self, links: &Links, level: usize) -> bool {
        let (&[Link::Subtract], &[load, shift]) = (&links.links[..], &links.operands[..]) else { return false };
        let is_dense =
            matches!(&self.nodes[self.ids[load]].kind, Kind::Load(_, pattern) if pattern.form == Form::Dense);
        is_dense && (self.nodes[self.ids[shift]].uniform || self.in_runs(self.ids[shift], level).is_some())
    }

    /// The node that begins a reduction, if that is a sum of what a chain makes for it alone.
    pub(super) fn chained_to_sum(&mut self, reducer: &Reducer, value: Value, level: usize) -> Option<Id> {
        let (tiling, instruction, level) = (self.tiling, &self.instructions[value], level + 1);
        let links = self.chains.get(&value).filter(|_| self.uses[value] == 1)?.clone();
        // Only an elementwise loop reads rows with gaps between them where they lie.
        let has_gaps = |&x: &Value| self.spaced_rows(self.source(x, &links, level)).is_some();
        let varies = instruction.level == level && !self.nodes[self.ids[value]].uniform;
        let ending = match tiling.across {
            _ if *reducer != Reducer::Fold(Op::Add) || tiling.staggered || !varies => return None,
            true if tiling.has_runs(level) => Ending::Runs,
            false if tiling.length(level).is_multiple_of(FAN) => Ending::Neighbours,
            _ => return None,
        };
        let id = (!links.operands.iter().any(has_gaps)).then(|| self.chain(&links, instruction, ending))??;
        self.nodes[id].cost += 4;
        Some(id)
    }

    /// One node for a chain that ends in a value which is only stored, and for its narrowing to `f16`.
    pub(super) fn chained_to_halves(&mut self, value: Value) -> Option<Id> {
        let mut links = self.chains.get(&value).filter(|_| self.uses[value] == 1)?.clone();
        links.links.pop_if(|last| *last == Link::RoundToHalf);
        self.chain(&links, &self.instructions[value], Ending::Halves)
    }

    fn chain(&mut self, links: &Links, &Instruction { dtype, level, .. }: &Instruction, ending: Ending) -> Option<Id> {
        let sources: SmallVec<[Id; 3]> = links.operands.iter().map(|&x| self.source(x, links, level)).collect();
        let in_runs = sources.iter().any(|&id| self.in_runs(id, level).is_some());
        let (ids, inputs): (SmallVec<[Id; 3]>, Vec<Input>) = sources.iter().map(|&id| self.operand(id, level)).unzip();
        let chain = Chain::new(dtype, self.isa, &links.links, &inputs, ending)?;
        let size = if ending == Ending::Halves { DType::F16.size() } else { dtype.size() };
        let id = match in_runs || ending.begins_sum() {
            true => self.push(Kind::Runs(chain), &ids, level, size, false),
            false => self.elementwise(Elementwise::Chain(chain), &ids, level, size),
        };
        self.nodes[id].cost = links.cost;
        Some(id)
    }

    /// The node that a chain reads a value from: for a load of `f16`, the elements as they lie if the chain can widen them.
    fn source(&self, value: Value, links: &Links, level: usize) -> Id {
        let (id, Instruction { action, level: own, .. }) = (self.ids[value], &self.instructions[value]);
        let is_half = matches!(action, Action::Load { dtype: DType::F16, .. });
        let raw = is_half.then(|| self.nodes[id].operands[0]).filter(|&raw| {
            // A number for each run is read as an `f32`.
            let is_single = self.nodes[raw].uniform || matches!(self.in_runs(raw, level), Some(Input::PerRun(_)));
            !is_single && level == *own && !links.links.iter().any(|link| link.takes_two())
        });
        raw.unwrap_or(id)
    }

    /// How a chain that goes run by run reads a node without a broadcast to the lanes of `level`, if it can: from
    /// a node of an outer level, or from the memory of a load of that level.
    fn in_runs(&self, id: Id, level: usize) -> Option<Input> {
        let tiling = self.tiling;
        let node = Some(&self.nodes[id]).filter(|node| tiling.has_runs(level) && !node.uniform)?;
        let same_lanes = |other: usize| tiling.lanes(node.level) == tiling.lanes(other);
        match &node.kind {
            _ if !same_lanes(level) && tiling.across => same_lanes(0).then_some(Input::Repeated(node.size)),
            _ if !same_lanes(level) => same_lanes(level - 1).then_some(Input::PerRun(node.size as isize)),
            Kind::Load(_, pattern) if node.level == level && node.operands.is_empty() => match pattern.singles {
                Some(pitch) => Some(Input::PerRun(pitch * node.size as isize)),
                None => (pattern.repeated && !tiling.across).then_some(Input::Repeated(node.size)),
            },
            _ => None,
        }
    }

    /// What a chain of `level` takes as its operand in the place of a node, and how it reads that.
    fn operand(&mut self, id: Id, level: usize) -> (Id, Input) {
        match (self.in_runs(id, level), &self.nodes[id]) {
            (Some(input), &Node { kind: Kind::Load(pointer, ref pattern), size, .. }) if pattern.level == level => {
                (self.push(Kind::Locate(pointer, pattern.clone()), &[], level, size, true), input)
            }
            (Some(input), _) => (id, input),
            (None, node) if node.uniform => (id, Input::PerRun(0)),
            (None, &Node { size, .. }) => (self.at_level(id, level), Input::Dense(size)),
        }
    }
}
