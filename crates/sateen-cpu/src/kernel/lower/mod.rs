//! Turns a kernel's instructions into nodes that each take one loop over a tile.
//!
//! Conversions from and to memory, and broadcasts between levels, become nodes of their own. Chains of cheap operations
//! become one node. Nodes that nothing uses are left in the list.

mod chains;
mod narrow;

use rustc_hash::FxHashMap;
use sateen_math::{DType, Function, Op, Scalar};
use sateen_plan::kernel::{Access, Action, Instruction, Store, Value};
use sateen_plan::reducer::Reducer;
use smallvec::SmallVec;

use super::links::Links;
use super::step::MIN_ROW;
use super::tile::{Form, Walk};
use super::tiling::Tiling;
use crate::Isa;
use crate::isa::Compiled;
use crate::loops::chain::{Chain, Ending};
use crate::loops::elementwise::Elementwise;
use crate::loops::fold::{self, Groups};
use crate::loops::map::{self, Map};
use crate::loops::{circle, convert, merge};

/// The position of a node in its list.
pub type Id = usize;

pub enum Kind {
    Scalar(usize),
    Constant(Scalar),
    Index(Walk),
    /// Elements as they lie in memory, from a pointer. An operand is a uniform position to add.
    Load(usize, Walk),
    /// The elements at the operand's positions, from a pointer.
    Gather(usize),
    /// Where the tile's first element lies, for a chain that reads its runs in place.
    Origin(usize, Walk),
    Map(Elementwise),
    /// A chain that ends in a sum, or goes through the tile run by run. Only the former can be `flat`, as one run.
    Runs {
        chain: Chain,
        flat: bool,
    },
    /// A buffer for a loop's second result, which that loop takes as an operand.
    Room,
    /// What lies in the first operand, a room, once the second has run.
    Filled,
    /// The operand, repeated for each iteration of the deeper levels.
    Expand,
    /// With a loop that does all of a chunk, if the operand is narrower than the result, or if there is a second one
    /// that is the origin of moments.
    Reduce(Reducer, DType, Option<Compiled<Groups>>),
    Part(usize),
}

pub struct Node {
    pub kind: Kind,
    pub operands: SmallVec<[Id; 3]>,
    pub level: usize,
    /// The bytes of one element.
    pub size: usize,
    /// Whether all lanes of a tile are equal.
    pub uniform: bool,
    /// A rough count of the machine operations on one element.
    pub cost: u32,
}

impl Node {
    pub fn ending(&self) -> Ending {
        if let Kind::Runs { chain, .. } = &self.kind { chain.ending } else { Ending::Written }
    }
}

/// A node to write to memory. It has an element for each lane of the walk's level.
pub struct Output {
    pub node: Id,
    pub pointer: usize,
    pub walk: Walk,
}

struct Lowering<'a> {
    tiling: &'a Tiling,
    isa: Isa,
    instructions: &'a [Instruction],
    uses: Vec<usize>,
    nodes: Vec<Node>,
    /// The node of each instruction so far.
    ids: Vec<Id>,
    expanded: FxHashMap<(Id, usize), Id>,
    /// The chain that ends in each cheap operation.
    chains: FxHashMap<Value, Links>,
    /// The nodes of the sine and the cosine of a value.
    circles: FxHashMap<Value, [Id; 2]>,
    /// For each value that is a widened narrow integer, the node and the dtype that it had.
    narrow: FxHashMap<Value, (Id, DType)>,
}

pub fn lower(tiling: &Tiling, isa: Isa) -> (Vec<Node>, Vec<Output>) {
    let body = &*tiling.kernel.body;
    let instructions = &body.instructions[..];
    let mut uses = vec![0; instructions.len()];
    let operands = instructions.iter().flat_map(|instruction| instruction.action.operands());
    operands.chain(body.stores.iter().map(|store| &store.value)).for_each(|&value| uses[value] += 1);
    let (nodes, ids, expanded, chains, narrow, circles) = Default::default();
    let mut lowering = Lowering { tiling, isa, instructions, uses, nodes, ids, expanded, chains, narrow, circles };
    for instruction in instructions {
        let id = lowering.instruction(instruction);
        lowering.ids.push(id);
    }
    let outputs = body.stores.iter().map(|store| lowering.output(store, body.stores.len() == 1)).collect();
    (lowering.nodes, outputs)
}

/// The nodes that `roots` need and that are not `available`, in order.
pub fn needed(nodes: &[Node], roots: impl Iterator<Item = Id>, available: impl Fn(Id) -> bool) -> Vec<Id> {
    let (mut wanted, mut needed) = (vec![false; nodes.len()], Vec::new());
    roots.for_each(|id| wanted[id] = true);
    for id in (0..nodes.len()).rev().filter(|&id| !available(id)) {
        if wanted[id] {
            nodes[id].operands.iter().for_each(|&operand| wanted[operand] = true);
            needed.push(id);
        }
    }
    needed.reverse();
    needed
}

impl Lowering<'_> {
    fn push(&mut self, kind: Kind, operands: &[Id], level: usize, size: usize, uniform: bool) -> Id {
        self.nodes.push(Node { kind, operands: operands.into(), level, size, uniform, cost: 1 });
        self.nodes.len() - 1
    }

    /// `id` with lanes that line up with those of `level`.
    fn at_level(&mut self, id: Id, level: usize) -> Id {
        let Node { level: own, size, uniform, .. } = self.nodes[id];
        if uniform || self.tiling.lanes(own) == self.tiling.lanes(level) {
            return id;
        }
        let known = self.expanded.get(&(id, level)).copied();
        let expanded = known.unwrap_or_else(|| self.push(Kind::Expand, &[id], level, size, false));
        *self.expanded.entry((id, level)).or_insert(expanded)
    }

    /// A copy of `id` in a buffer of its own, with every lane of `level` written out.
    fn copy(&mut self, id: Id, level: usize) -> Id {
        let size = self.nodes[id].size;
        self.push(Kind::Map(Elementwise::Map(convert::identity(size, self.isa))), &[id], level, size, false)
    }

    /// `id` with an element in memory for each lane of `level`.
    fn written_out(&mut self, id: Id, level: usize) -> Id {
        let id = self.at_level(id, level);
        if self.nodes[id].uniform && self.tiling.lanes(level) > 1 { self.copy(id, level) } else { id }
    }

    fn map(&mut self, map: Map, operands: &[Id], level: usize, size: usize) -> Id {
        self.elementwise(Elementwise::Map(map), operands, level, size)
    }

    fn elementwise(&mut self, work: Elementwise, operands: &[Id], level: usize, size: usize) -> Id {
        let operands: SmallVec<[Id; 3]> = operands.iter().map(|&id| self.at_level(id, level)).collect();
        let uniform = operands.iter().all(|&id| self.nodes[id].uniform);
        self.push(Kind::Map(work), &operands, level, size, uniform)
    }

    fn index(&mut self, access: usize, level: usize) -> Id {
        let Access { offset, strides } = &self.tiling.kernel.accesses[access];
        if strides.iter().all(|&stride| stride == 0) {
            return self.push(Kind::Constant(Scalar::new(*offset as i64)), &[], 0, size_of::<i64>(), true);
        }
        let walk = Walk::new(self.tiling, access, level);
        let uniform = walk.form == Form::Uniform;
        self.push(Kind::Index(walk), &[], level, size_of::<i64>(), uniform)
    }

    fn load(&mut self, pointer: usize, size: usize, access: usize, shift: Option<Value>, level: usize) -> Id {
        let shift = shift.map(|shift| self.ids[shift]);
        let Some(shift) = shift.filter(|&shift| !self.nodes[shift].uniform) else {
            let mut walk = Walk::new(self.tiling, access, level);
            if shift.is_some() {
                (walk.next, walk.end) = (None, None);
            }
            let uniform = walk.form == Form::Uniform;
            return self.push(Kind::Load(pointer, walk), shift.as_slice(), level, size, uniform);
        };
        let operands = [self.index(access, level), shift];
        let add = map::function(Function::Op(Op::Add), DType::I64, self.isa);
        let positions = self.map(add, &operands, level, size_of::<i64>());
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
                if *function == Function::Cast(last) {
                    return self.ids[operands[0]];
                }
                if let Some(id) = self
                    .narrow_comparison(*function, operands, instruction)
                    .or_else(|| self.on_circle(*function, operands[0], instruction))
                    .or_else(|| self.chained(*function, operands, instruction))
                {
                    return id;
                }
                let operands: SmallVec<[Id; 3]> = operands.iter().map(|&value| self.ids[value]).collect();
                let id = self.map(map::function(*function, last, self.isa), &operands, level, size);
                self.nodes[id].cost = function.cost() * if last.is_complex() { 3 } else { 1 };
                id
            }
            Action::Reduce(reducer, operands) => {
                if let Some(id) = self
                    .narrow_extreme(reducer, operands[0], level)
                    .or_else(|| self.narrow_sum(reducer, operands[0], level))
                    .or_else(|| self.moments_about(reducer, operands[0], level))
                {
                    return id;
                }
                let used = if merge::native(reducer, dtype, self.isa).is_some() { 1 } else { operands.len() };
                let operands: SmallVec<[Id; 3]> = match self.chained_to_sum(reducer, operands[0], level + 1) {
                    Some(begun) => [begun][..].into(),
                    None => operands[..used].iter().map(|&x| self.written_out(self.ids[x], level + 1)).collect(),
                };
                let id = self.push(Kind::Reduce(reducer.clone(), dtype, None), &operands, level, size, single);
                self.nodes[id].cost = 4;
                id
            }
            Action::Part(reduction, part) => match (&self.instructions[*reduction].action, part) {
                (Action::Reduce(Reducer::Moments, _), 2) => {
                    let count = Scalar::new(self.tiling.kernel.iterations(level + 1) as i64);
                    self.push(Kind::Constant(count), &[], 0, size, true)
                }
                _ => self.push(Kind::Part(*part), &[self.ids[*reduction]], level, size, single),
            },
        }
    }

    /// The moments of a difference from one origin for each row, with the subtraction in their own loop.
    fn moments_about(&mut self, reducer: &Reducer, difference: Value, level: usize) -> Option<Id> {
        let (Instruction { action, dtype, .. }, tiling) = (&self.instructions[difference], self.tiling);
        let (Reducer::Moments, Action::Apply(Function::Op(Op::Subtract), operands)) = (reducer, action) else {
            return None;
        };
        let (folds, single) = (fold::loops(reducer, *dtype, self.isa)?, tiling.lanes(level) == 1);
        let along = (single || tiling.lengths(level + 1).0 >= MIN_ROW).then_some(folds.along);
        let whole = if tiling.is_across() { folds.across } else { along };
        let whole = whole.filter(|_| self.instructions[operands[1]].level <= level)?;
        let operands =
            [self.written_out(self.ids[operands[0]], level + 1), self.at_level(self.ids[operands[1]], level)];
        let id = self.push(Kind::Reduce(Reducer::Moments, *dtype, Some(whole)), &operands, level, dtype.size(), single);
        self.nodes[id].cost = 8;
        Some(id)
    }

    /// The sine or the cosine of an angle whose other one is wanted too.
    fn on_circle(
        &mut self,
        function: Function,
        angle: Value,
        &Instruction { dtype, level, .. }: &Instruction,
    ) -> Option<Id> {
        let both = [Op::Sin, Op::Cos].map(Function::Op);
        let part = both.iter().position(|&own| own == function)?;
        let other = Instruction { action: Action::Apply(both[1 - part], [angle][..].into()), dtype, level };
        if !self.circles.contains_key(&angle) {
            let wanted = !self.nodes[self.ids[angle]].uniform && self.instructions.contains(&other);
            let together = circle::function(dtype, self.isa).filter(|_| wanted)?;
            let room = self.push(Kind::Room, &[], level, dtype.size(), false);
            let sin = self.map(together, &[self.ids[angle], room], level, dtype.size());
            self.nodes[sin].cost = function.cost();
            let cos = self.push(Kind::Filled, &[room, sin], level, dtype.size(), false);
            self.circles.insert(angle, [sin, cos]);
        }
        Some(self.circles[&angle][part])
    }

    fn output(&mut self, store: &Store, only: bool) -> Output {
        let (mut id, mut value) = (self.ids[store.value], store.value);
        let mut narrow = convert::narrow(store.dtype, self.isa);
        match &self.instructions[store.value].action {
            // Narrowing undoes widening.
            Action::Load { dtype, .. } if *dtype == store.dtype && narrow.is_some() => {
                (id, narrow) = (self.nodes[id].operands[0], None);
            }
            // Narrowing rounds or wraps by itself.
            Action::Apply(Function::Cast(to), operands)
                if *to == store.dtype && self.instructions[operands[0]].dtype == to.compute() =>
            {
                (id, value) = (self.ids[operands[0]], operands[0]);
            }
            _ => {}
        }
        if store.dtype == DType::F16
            && self.uses[store.value] == 1
            && let Some(chained) = self.chained_to_half(value)
        {
            (id, narrow) = (chained, None);
        }
        if narrow.is_some()
            && store.dtype.is_integer()
            && let Some(wrapped) = self.wrapped(store.value, store.dtype, 6)
        {
            (id, narrow) = (wrapped, None);
        }
        if let Some(narrow) = narrow {
            id = self.map(narrow, &[id], self.nodes[id].level, store.dtype.size());
        }
        id = self.written_out(id, store.level);
        let walk = Walk::new(self.tiling, store.access, store.level);
        // A load may be the memory itself, which another store could change first. And a loop can prefetch.
        if matches!(&self.nodes[id].kind, Kind::Load(_, from) if !only || from.form == Form::Dense) {
            id = self.copy(id, store.level);
        }
        Output { node: id, pointer: store.pointer, walk }
    }
}
