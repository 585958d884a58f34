//! Turns a loop's step into nodes, each with the work that computes it.
//!
//! The step is lowered as an ordinary kernel of one level, which loads what only a loop has: the carried values, the
//! step's number and the columns of products.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use sateen_math::{DType, Op, Pointwise, Scalar};
use sateen_plan::Kernel;
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store, Value, Weights};
use sateen_plan::loops::LoopKernel;

use super::call::Work;
use super::layers;
use crate::isa::Isa;
use crate::loops::MIN_ROW;
use crate::loops::layer;
use crate::loops::registers::{Operation, Positions};
use crate::prepare::kernel::lower::lower_values;
use crate::prepare::kernel::node::{self, Id, Kind, Node};
use crate::prepare::kernel::tiling::Tiling;

pub struct Step {
    pub nodes: Vec<Node>,
    /// What computes each node. A carried value has nothing, and neither has a product's later column.
    pub works: Vec<Option<Work>>,
    /// Whether each node differs from step to step, and whether the interpreter's registers can hold it.
    pub changes: Vec<bool>,
    pub fits_register: Vec<bool>,
    /// The nodes of each carried scalar: its present value, its first and its next.
    pub carried: Vec<[Id; 3]>,
    /// The node that each of the loop's stores writes.
    pub stored: Vec<Id>,
    /// The matrix of each product, with the bytes of an element and the number of rows.
    pub weights: Vec<(Weights, usize, usize)>,
}

/// What a pointer of the ordinary kernel stands for.
#[derive(Clone, Copy)]
enum Source {
    Memory(usize, Positions),
    /// These positions, which are the same in every lane.
    Index(Positions),
    /// A carried scalar, or a column of a product.
    Slot,
}

pub fn positions(access: &Access) -> Positions {
    let [lane_stride, step_stride] = [LoopKernel::LANES, LoopKernel::STEPS].map(|axis| access.strides[axis]);
    Positions { offset: access.offset, lane_stride, step_stride }
}

/// The ordinary kernel, under construction.
struct Ordinary {
    instructions: Vec<Instruction>,
    /// The first is dense.
    accesses: Vec<Access>,
    sources: Vec<Source>,
    /// Its value for each of the loop's so far.
    values: Vec<Value>,
}

impl Ordinary {
    fn push(&mut self, action: Action, dtype: DType) -> Value {
        self.instructions.push(Instruction { action, dtype, level: 0 });
        self.instructions.len() - 1
    }

    fn along(&mut self, stride: isize) -> usize {
        self.accesses.push(Access { offset: 0, strides: [stride][..].into() });
        self.accesses.len() - 1
    }

    fn load(&mut self, source: Source, dtype: DType, shift: Option<Value>) -> Value {
        let access =
            if let Source::Memory(_, at) | Source::Index(at) = source { self.along(at.lane_stride) } else { 0 };
        self.sources.push(source);
        self.push(Action::Load { pointer: self.sources.len() - 1, dtype, access, shift }, dtype.compute())
    }

    /// A column of a product, written out for a processor that has no loop for it.
    fn chain(&mut self, product: &Instruction, column: usize) -> Value {
        let Instruction { action: Action::Product(weights, terms), dtype, .. } = product else {
            unreachable!("a product")
        };
        let mut sum = self.push(Action::Constant(Scalar::new(0).cast(*dtype)), *dtype);
        for (row, &term) in terms.iter().enumerate() {
            let offset = weights.offset + row as isize * weights.strides[0] + column as isize * weights.strides[1];
            let source = Source::Memory(weights.pointer, Positions { offset, lane_stride: 0, step_stride: 0 });
            let operands = [self.values[term], self.load(source, *dtype, None), sum];
            sum = self.push(Action::Apply(Pointwise::Op(Op::Fma), operands[..].into()), *dtype);
        }
        sum
    }

    fn add(&mut self, looped: &LoopKernel, value: Value, isa: Isa) -> Value {
        let (instructions, accesses) = (&looped.kernel.body.instructions, &looped.kernel.accesses);
        let Instruction { ref action, dtype, .. } = instructions[value];
        match *action {
            Action::Scalar(_) if looped.carried_number(value).is_some() => self.load(Source::Slot, dtype, None),
            Action::Product(..) | Action::Part(..) if layer::function(dtype, isa).is_some() => {
                self.load(Source::Slot, dtype, None)
            }
            Action::Product(..) => self.chain(&instructions[value], 0),
            Action::Part(product, column) => self.chain(&instructions[product], column),
            Action::Load { pointer, dtype, access, shift } => self.load(
                Source::Memory(pointer, positions(&accesses[access])),
                dtype,
                shift.map(|shift| self.values[shift]),
            ),
            Action::Index(access) => {
                let positions = positions(&accesses[access]);
                let first = self.load(Source::Index(Positions { lane_stride: 0, ..positions }), dtype, None);
                if positions.lane_stride == 0 {
                    return first;
                }
                let lanes = Action::Index(self.along(positions.lane_stride));
                let terms = [first, self.push(lanes, dtype)];
                self.push(Action::Apply(Pointwise::Op(Op::Add), terms[..].into()), dtype)
            }
            _ => {
                let mut action = action.clone();
                action.operands_mut().iter_mut().for_each(|operand| *operand = self.values[*operand]);
                self.push(action, dtype)
            }
        }
    }
}

fn work_of(Node { kind, operands, .. }: &Node, sources: &[Source]) -> Option<Work> {
    Some(match kind {
        Kind::Scalar(number) => Work::Scalar(*number),
        Kind::Constant(value) => Work::Constant(*value),
        Kind::Index(pattern) => Work::Index(Positions { offset: 0, lane_stride: pattern.strides[0], step_stride: 0 }),
        Kind::Map(work) => Work::Map(work.clone(), operands[..].into()),
        Kind::Load(source, _) | Kind::Gather(source) => match sources[*source] {
            Source::Slot => return None,
            Source::Index(positions) => Work::Index(positions),
            Source::Memory(pointer, positions) if matches!(kind, Kind::Gather(_)) => {
                Work::Gather { pointer, positions, shifts: operands[0] }
            }
            Source::Memory(pointer, positions) => Work::Load { pointer, positions, shift: operands.first().copied() },
        },
        _ => unreachable!("a kernel of one level has no such node"),
    })
}

impl Step {
    /// With `registers`, the cheap work on that dtype is the interpreter's.
    pub fn new(looped: &LoopKernel, isa: Isa, registers: Option<DType>) -> Step {
        let (Body { instructions: own, stores }, (instructions, sources, values)) =
            (&*looped.kernel.body, Default::default());
        let mut ordinary = Ordinary { instructions, accesses: Vec::new(), sources, values };
        ordinary.along(1);
        let mut finishes = FxHashMap::from_iter(layers::finishes(looped));
        finishes.retain(|&product, _| layer::function(own[product].dtype, isa).is_some());
        let done = FxHashMap::from_iter(finishes.values().flat_map(|finish| finish.done.iter().copied()));
        let mut floors = FxHashMap::default();
        for value in 0..own.len() {
            // A node's operands come before it, so a product gets its own copy of its floor.
            if let Some(floor) = finishes.get(&value).and_then(|finish| finish.floor) {
                floors.insert(value, ordinary.add(looped, floor, isa));
            }
            let copy = match done.get(&value) {
                Some(&column) => ordinary.values[column],
                None => ordinary.add(looped, value, isa),
            };
            ordinary.values.push(copy);
        }
        // What the kernel stores gets a node with all its lanes, and is computed by no chain of another's.
        let carried = looped.carried.iter().flat_map(|carried| [carried.first, carried.next]);
        let terms =
            own.iter().filter(|it| matches!(it.action, Action::Product(..))).flat_map(|it| it.action.operands());
        let whole = |value: Value| (value, own[value].dtype);
        let stored = carried.map(whole).chain(stores.iter().map(|store| (store.value, store.dtype)));
        let stored = Vec::from_iter(stored.chain(terms.copied().map(whole)));
        let Ordinary { instructions, accesses, sources, values } = ordinary;
        let store =
            |&(value, dtype): &(Value, _)| Store { value: values[value], pointer: 0, dtype, access: 0, level: 0 };
        let body = Arc::new(Body { stores: stored.iter().map(store).collect(), instructions });
        let kernel = Kernel::new(body, vec![Axis { extent: MIN_ROW, level: 0 }], accesses);
        let (mut nodes, outputs, ids) = lower_values(&Tiling::new(&kernel, 1), isa);
        floors.values_mut().for_each(|floor| *floor = ids[*floor]);
        let ids = Vec::from_iter(values.iter().map(|&value| ids[value]));
        // No store of a loop overlaps a load, so a loaded value needs no copy.
        let stored = Vec::from_iter(stored.iter().zip(outputs).map(|(&(value, dtype), output)| {
            if dtype == own[value].dtype && !nodes[ids[value]].uniform { ids[value] } else { output.node }
        }));
        let (ends, stored) = stored.split_at(2 * looped.carried.len());
        let mut carried = Vec::from_iter(ends.chunks(2).map(|ends| [0, ends[0], ends[1]]));

        let mut works = Vec::from_iter(nodes.iter().map(|node| work_of(node, &sources)));
        let (mut changes, mut fits_register) = (vec![false; nodes.len()], vec![false; nodes.len()]);
        let (mut weights, mut later_columns) = (Vec::new(), Vec::new());
        for (value, (&Instruction { ref action, dtype, .. }, &id)) in own.iter().zip(&ids).enumerate() {
            if done.contains_key(&value) {
                continue;
            }
            let operands = action.operands().iter().map(|&operand| ids[operand]);
            fits_register[id] = Some(dtype) == registers;
            if let Some(number) = looped.carried_number(value) {
                // A loaded `bool` has a second node, which makes it 0 or 1. Loops read either.
                let slot = if dtype == DType::Bool { nodes[id].operands[0] } else { id };
                (carried[number][0], changes[slot]) = (slot, true);
            }
            match (action, layer::function(dtype, isa)) {
                (Action::Product(matrix, terms), Some(function)) => {
                    let mut columns = vec![None; matrix.columns].into_boxed_slice();
                    let finish = finishes.get(&value);
                    let (bias, floor) = (finish.is_some(), floors.get(&value).copied());
                    (columns[0], nodes[id].operands) = (Some(id), operands.clone().chain(floor).collect());
                    let (number, slots) = (weights.len(), operands.collect());
                    works[id] = Some(Work::Layer { function, weights: number, bias, floor, terms: slots, columns });
                    weights.push(((**matrix).clone(), dtype.size(), terms.len()));
                    weights.extend(finish.map(|finish| (finish.bias.clone(), dtype.size(), 1)));
                }
                (&Action::Part(product, column), Some(_)) => {
                    nodes[id].operands = operands.collect();
                    later_columns.push((ids[product], column, id));
                }
                (Action::Apply(function, taken), _)
                    if fits_register[id] && own[taken[taken.len() - 1]].dtype == dtype =>
                {
                    let Some(operation) = Operation::of(*function) else { continue };
                    nodes[id].operands = operands.clone().collect();
                    works[id] = Some(Work::Arithmetic(operation, operands.collect()));
                }
                _ => {}
            }
        }

        let stored = stored[..stores.len()].to_vec();
        let needed = node::needed(&nodes, ends.iter().chain(&stored).copied(), |_| false);
        for (product, column, id) in later_columns.into_iter().filter(|(.., id)| needed.binary_search(id).is_ok()) {
            if let Some(Work::Layer { columns, .. }) = &mut works[product] {
                columns[column] = Some(id);
            }
        }
        for (id, node) in nodes.iter().enumerate() {
            let moves = match works[id] {
                Some(Work::Index(at) | Work::Load { positions: at, .. } | Work::Gather { positions: at, .. }) => {
                    at.step_stride != 0
                }
                _ => false,
            };
            changes[id] |= moves || node.operands.iter().any(|&operand| changes[operand]);
        }
        Step { nodes, works, changes, fits_register, carried, stored, weights }
    }
}
