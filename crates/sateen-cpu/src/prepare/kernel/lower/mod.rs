//! Turns a kernel's instructions into nodes that each take one loop over a tile.
//!
//! Conversions from and to memory, and broadcasts between levels, become nodes of their own. Chains of cheap operations
//! become one node. Nodes that nothing uses are left in the list.

mod chains;
mod complex;
mod context;
mod links;
mod narrow;

use sateen_math::{DType, Op, Pointwise, Scalar};
use sateen_plan::kernel::{Access, Action, Instruction, Store, Value};
use sateen_plan::reducer::Reducer;
use smallvec::SmallVec;

use super::node::{Id, Kind, Node, StoredNode};
use super::pattern::{Form, Pattern};
use super::tiling::Tiling;
use crate::isa::Isa;
use crate::loops::map::{self, convert};
use crate::loops::reduce::{self, FAN, merge};
use crate::loops::{BLOCK, MIN_ROW};
use context::Lowering;

pub fn lower(tiling: &Tiling, isa: Isa) -> (Vec<Node>, Vec<StoredNode>) {
    let (nodes, stored, _) = lower_values(tiling, isa);
    (nodes, stored)
}

/// The same, and the node of each instruction.
pub fn lower_values(tiling: &Tiling, isa: Isa) -> (Vec<Node>, Vec<StoredNode>, Vec<Id>) {
    let body = &*tiling.kernel.body;
    let instructions = &body.instructions[..];
    let mut uses = vec![0; instructions.len()];
    let operands = instructions.iter().flat_map(|instruction| instruction.action.operands());
    operands.chain(body.stores.iter().map(|store| &store.value)).for_each(|&value| uses[value] += 1);
    let (nodes, ids, broadcasts, chains, narrow) = Default::default();
    let mut lowering = Lowering { tiling, isa, instructions, uses, nodes, ids, broadcasts, chains, narrow };
    for instruction in instructions {
        let id = lowering.instruction(instruction);
        lowering.ids.push(id);
    }
    let outputs = body.stores.iter().map(|store| lowering.output(store, body.stores.len() == 1)).collect();
    (lowering.nodes, outputs, lowering.ids)
}

impl Lowering<'_> {
    fn position(&mut self, position: isize) -> Id {
        self.push(Kind::Constant(Scalar::new(position as i64)), &[], 0, size_of::<i64>(), true)
    }

    fn index(&mut self, access: usize, level: usize) -> Id {
        let Access { offset, strides } = &self.tiling.kernel.accesses[access];
        if strides.iter().all(|&stride| stride == 0) {
            return self.position(*offset);
        }
        let pattern = Pattern::new(self.tiling, access, level);
        let uniform = pattern.form == Form::Uniform;
        self.push(Kind::Index(pattern), &[], level, size_of::<i64>(), uniform)
    }

    fn load(&mut self, pointer: usize, size: usize, access: usize, shift: Option<Value>, level: usize) -> Id {
        let shift = shift.map(|shift| self.ids[shift]);
        let Some(shift) = shift.filter(|&shift| !self.nodes[shift].uniform) else {
            let mut pattern = Pattern::new(self.tiling, access, level);
            if shift.is_some() {
                (pattern.next, pattern.end) = (None, None);
            }
            let uniform = pattern.form == Form::Uniform;
            return self.push(Kind::Load(pointer, pattern), shift.as_slice(), level, size, uniform);
        };
        let pattern = Pattern::new(self.tiling, access, 0);
        let along = pattern.along.filter(|_| level == 1 && self.nodes[shift].level == 0 && !self.tiling.staggered);
        let Access { offset, strides } = &self.tiling.kernel.accesses[access];
        let moves = |axes| strides[..axes].iter().any(|&stride| stride != 0);
        // What the access adds to the shift: at the start of each row if rows are gathered, and else at each element.
        let (start, deepest) = match along {
            Some(_) if moves(self.tiling.extents.len()) => {
                let uniform = pattern.form == Form::Uniform;
                (
                    Some(self.push(
                        Kind::Index(Pattern { along: Some(0), ..pattern }),
                        &[],
                        0,
                        size_of::<i64>(),
                        uniform,
                    )),
                    0,
                )
            }
            Some(_) => ((*offset != 0).then(|| self.position(*offset)), 0),
            None => ((*offset != 0 || moves(strides.len())).then(|| self.index(access, level)), level),
        };
        let add = map::function(Pointwise::Op(Op::Add), DType::I64, self.isa);
        let positions = match start {
            Some(start) => self.map(add, &[start, shift], deepest, size_of::<i64>()),
            None => self.at_level(shift, deepest),
        };
        if let Some(stride) = along {
            return self.push(Kind::GatherRows(pointer, stride), &[positions], level, size, false);
        }
        let gather = self.push(Kind::Gather(pointer), &[positions], level, size, self.nodes[positions].uniform);
        self.nodes[gather].cost = 24;
        gather
    }

    fn instruction(&mut self, instruction: &Instruction) -> Id {
        let (dtype, level, size) = (instruction.dtype, instruction.level, instruction.dtype.size());
        let single = self.tiling.lanes(level) == 1;
        match &instruction.action {
            Action::Scalar(number) => self.push(Kind::Scalar(*number), &[], 0, size, true),
            Action::Constant(value) => self.push(Kind::Constant(*value), &[], 0, size, true),
            Action::Index(access) => self.index(*access, level),
            Action::Load { pointer, dtype, access, shift } => {
                let raw = self.load(*pointer, dtype.size(), *access, *shift, level);
                self.widened(raw, *dtype, level)
            }
            Action::Apply(function, operands) => {
                let last = self.instructions[operands[operands.len() - 1]].dtype;
                let keeps_bits =
                    |to: DType| to == last || (to.is_integer() && last.is_integer() && to.size() == last.size());
                if matches!(*function, Pointwise::Cast(to) if keeps_bits(to)) {
                    return self.ids[operands[0]];
                }
                if let Some(id) = self
                    .chained(*function, operands, instruction)
                    .or_else(|| self.complex(*function, operands, instruction))
                    .or_else(|| self.narrow_function(*function, operands, level))
                {
                    return id;
                }
                let operands: SmallVec<[Id; 3]> = operands.iter().map(|&value| self.for_formula(value)).collect();
                let id = self.map(map::function(*function, last, self.isa), &operands, level, size);
                self.nodes[id].cost = function.cost() * if last.is_complex() { 3 } else { 1 };
                id
            }
            Action::Reduce(reducer, operands) => {
                if let Some(id) = self
                    .narrow_extreme(reducer, operands[0], level)
                    .or_else(|| self.narrow_sum(reducer, operands[0], level))
                    .or_else(|| self.narrow_place(reducer, operands[0], level))
                    .or_else(|| self.moments_about(reducer, operands[0], level))
                    .or_else(|| self.dot(reducer, operands[0], level))
                {
                    return id;
                }
                // A built-in merge supplies the counts and the places itself.
                let used = if merge::merges(reducer, dtype, self.isa).is_some() { 1 } else { operands.len() };
                let operands: SmallVec<[Id; 3]> = match self.chained_to_sum(reducer, operands[0], level) {
                    Some(begun) => [begun][..].into(),
                    None => operands[..used].iter().map(|&x| self.written_out(self.ids[x], level + 1)).collect(),
                };
                let id = self.push(Kind::Reduce(reducer.clone(), dtype, None), &operands, level, size, single);
                self.nodes[id].cost = 4;
                id
            }
            Action::Product(..) => unreachable!("only a loop has one"),
            Action::Part(reduction, part) => match (&self.instructions[*reduction].action, part) {
                (Action::Reduce(Reducer::Moments, _), 2) => {
                    let count = Scalar::new(self.tiling.kernel.iterations(level + 1) as i64);
                    self.push(Kind::Constant(count), &[], 0, size, true)
                }
                _ => self.push(Kind::Part(*part), &[self.ids[*reduction]], level, size, single),
            },
        }
    }

    /// The moments of `x - origin`, with one origin for each row, by a loop that does the subtraction too.
    fn moments_about(&mut self, reducer: &Reducer, difference: Value, level: usize) -> Option<Id> {
        let (Instruction { action, dtype, .. }, tiling) = (&self.instructions[difference], self.tiling);
        let (Reducer::Moments, Action::Apply(Pointwise::Op(Op::Subtract), operands)) = (reducer, action) else {
            return None;
        };
        let (folds, single) = (reduce::folds(reducer, *dtype, self.isa)?, tiling.lanes(level) == 1);
        let along = (single || tiling.length(level + 1) >= MIN_ROW).then_some(folds.along);
        let whole = if tiling.across { Some(folds.across) } else { along };
        let whole = whole.filter(|_| self.instructions[operands[1]].level <= level)?;
        let operands =
            [self.written_out(self.ids[operands[0]], level + 1), self.at_level(self.ids[operands[1]], level)];
        let id = self.push(Kind::Reduce(Reducer::Moments, *dtype, Some(whole)), &operands, level, dtype.size(), single);
        self.nodes[id].cost = 8;
        Some(id)
    }

    /// The sum along long rows of a real `a × b` or a complex `conj(a) × b`, by a loop that does the multiplication too.
    fn dot(&mut self, reducer: &Reducer, product: Value, level: usize) -> Option<Id> {
        let (dtype, tiling) = (self.instructions[product].dtype, self.tiling);
        let fits = !tiling.across && tiling.length(level + 1) >= 2 * BLOCK && self.uses[product] == 1;
        let factors = match self.applied(product).filter(|_| fits && *reducer == Reducer::Fold(Op::Add))? {
            (Op::Multiply, &[left, b]) if dtype.is_complex() => {
                let (Op::Conj, &[a]) = self.applied(left)? else { return None };
                [a, b]
            }
            (Op::Multiply, &[a, b]) => [a, b],
            (Op::Square, &[a]) if !dtype.is_complex() => [a, a],
            _ => return None,
        };
        // A chain multiplies by a number, or by its row's, without spreading that along the row. It also takes in the
        // work on a factor, where it can begin the sum.
        let is_chained = tiling.length(level + 1).is_multiple_of(FAN)
            && self.chains.get(&product).is_some_and(|links| links.links.len() > 1);
        if is_chained || (!dtype.is_complex() && factors.iter().any(|&factor| self.instructions[factor].level <= level))
        {
            return None;
        }
        let whole = reduce::dots(dtype, self.isa)?;
        let operands = factors.map(|value| self.written_out(self.ids[value], level + 1));
        let kind = Kind::Reduce(reducer.clone(), dtype, Some(whole));
        let id = self.push(kind, &operands, level, dtype.size(), tiling.lanes(level) == 1);
        self.nodes[id].cost = if dtype.is_complex() { 12 } else { 5 };
        Some(id)
    }

    fn output(&mut self, store: &Store, only: bool) -> StoredNode {
        let (mut id, mut narrow) = (self.ids[store.value], convert::narrow(store.dtype, self.isa));
        match &self.instructions[store.value].action {
            // Narrowing undoes widening.
            Action::Load { dtype, .. } if *dtype == store.dtype && narrow.is_some() => {
                (id, narrow) = (self.nodes[id].operands[0], None);
            }
            // Narrowing rounds or wraps by itself.
            Action::Apply(Pointwise::Cast(to), operands)
                if *to == store.dtype && self.instructions[operands[0]].dtype == to.compute() =>
            {
                id = self.ids[operands[0]];
            }
            _ => {}
        }
        if narrow.is_some()
            && store.dtype.is_integer()
            && let Some(wrapped) = self.wrapped(store.value, store.dtype, narrow::DEPTH)
        {
            (id, narrow) = (wrapped, None);
        }
        if store.dtype == DType::F16
            && let Some(chain) = self.chained_to_halves(store.value)
        {
            (id, narrow) = (chain, None);
        }
        if let Some(narrow) = narrow {
            id = self.map(narrow, &[id], self.nodes[id].level, store.dtype.size());
        }
        id = self.written_out(id, store.level);
        let pattern = Pattern::new(self.tiling, store.access, store.level);
        // A loaded value may still lie in its tensor, which another store could change first, so it is copied.
        if matches!(&self.nodes[id].kind, Kind::Load(_, from) if !only || from.form == Form::Dense) {
            id = self.copy(id, store.level);
        }
        StoredNode { node: id, pointer: store.pointer, pattern }
    }
}
