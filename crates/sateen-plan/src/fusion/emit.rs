//! Collects a kernel's instructions, sharing equal ones.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use sateen_math::{DType, Op, Pointwise, Scalar};
use smallvec::SmallVec;

use super::nest::{Affine, Nest};
use super::storage::Place;
use crate::kernel::{Action, Instruction, Store, Value};
use crate::plan::Pointer;
use crate::reducer::{Program, Reducer};

/// The parts of a reduction's state.
pub type State = SmallVec<[Value; 3]>;

/// Distinct things, numbered in the order in which they were first met.
pub struct Numbered<T> {
    pub items: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Numbered { items: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

/// A kernel under construction. Its loads, stores and scalars name the pointers and accesses listed here.
#[derive(Default)]
pub struct Emitter {
    pub nest: Nest,
    pub instructions: Numbered<Instruction>,
    pub stores: Vec<Store>,
    pub accesses: Numbered<Affine>,
    pub pointers: Numbered<Pointer>,
    pub scalars: Numbered<usize>,
    /// As in `Kernel::gathers`.
    pub gathers: Numbered<(usize, usize, [isize; 2])>,
}

impl Emitter {
    /// A measure of size that bounds the registers, the compile time and the launch's arguments.
    pub fn weight(&self) -> usize {
        let arguments = self.pointers.items.len() * 3 + self.scalars.items.len() * 2;
        self.instructions.items.len() + arguments + self.accesses.items.len() * (1 + self.nest.axes.len())
    }

    pub fn get(&self, value: Value) -> &Instruction {
        &self.instructions.items[value]
    }

    pub fn push(&mut self, action: Action, dtype: DType, level: usize) -> Value {
        self.instructions.number(Instruction { action, dtype: dtype.compute(), level })
    }

    pub fn constant(&mut self, value: Scalar) -> Value {
        self.push(Action::Constant(value.widen()), value.dtype(), 0)
    }

    pub fn scalar(&mut self, slot: usize, dtype: DType) -> Value {
        let number = self.scalars.number(slot);
        let scalar = self.push(Action::Scalar(number), dtype, 0);
        // The cast of a narrow number changes nothing, but tells a back end that narrow arithmetic will do.
        if dtype.is_complex() { scalar } else { self.apply(Pointwise::Cast(dtype), &[scalar], dtype) }
    }

    /// The value of an index that gathers nothing.
    pub fn index(&mut self, mut index: Affine) -> Value {
        let (level, offsets) = (self.nest.level_of(&index), std::mem::take(&mut index.offsets));
        let access = self.accesses.number(index);
        let known = self.push(Action::Index(access), DType::I64, level);
        offsets.into_iter().fold(known, |sum, offset| {
            let factor = self.index(Affine::constant(offset.factor));
            let scalar = self.scalar(offset.scalar, DType::I64);
            let term = self.apply(Pointwise::Op(Op::Multiply), &[scalar, factor], DType::I64);
            self.apply(Pointwise::Op(Op::Add), &[sum, term], DType::I64)
        })
    }

    pub fn apply(&mut self, function: Pointwise, operands: &[Value], dtype: DType) -> Value {
        if function == Pointwise::Cast(self.get(operands[0]).dtype) {
            return operands[0];
        }
        let level = operands.iter().map(|&operand| self.get(operand).level).max().unwrap_or(0);
        self.push(Action::Apply(function, operands.into()), dtype, level)
    }

    /// The state of one element with these `values`, whose number among those that are reduced with it is `position`.
    pub fn state(&mut self, reducer: &Reducer, mut values: State, position: Affine) -> State {
        match reducer {
            Reducer::ArgMin | Reducer::ArgMax => values.push(self.index(position)),
            Reducer::Moments => {
                let zero = Scalar::new(0).cast(self.get(values[0]).dtype);
                values.extend([zero, Scalar::new(1i64)].map(|start| self.constant(start)));
            }
            _ => {}
        }
        values
    }

    /// Emits one merge of two states.
    pub fn merge(&mut self, program: &Program, earlier: State, later: State) -> State {
        let mut values: Vec<Value> = earlier.into_iter().chain(later).collect();
        for Instruction { action, dtype, .. } in &program.instructions[values.len()..] {
            values.push(match action {
                Action::Apply(function, operands) => {
                    self.apply(*function, &operands.iter().map(|&value| values[value]).collect::<State>(), *dtype)
                }
                constant => self.push(constant.clone(), *dtype, 0),
            });
        }
        program.results.iter().map(|&result| values[result]).collect()
    }

    /// The part of `Σ strides[axis] × map[axis]` that is gathered.
    pub fn shift(&mut self, map: &[Affine], strides: &[isize]) -> Option<Value> {
        let mut shift = None;
        for (index, stride) in map.iter().zip(strides) {
            let Some((mut term, step, _)) = index.gathered else { continue };
            if step * stride != 1 {
                let factor = self.index(Affine::constant(step * stride));
                term = self.apply(Pointwise::Op(Op::Multiply), &[term, factor], DType::I64);
            }
            shift = Some(shift.map_or(term, |sum| self.apply(Pointwise::Op(Op::Add), &[sum, term], DType::I64)));
        }
        shift
    }

    /// The level, the access and the pointer of the element at `map`. The pointer takes the offsets that a call chooses.
    fn access(&mut self, place: &Place, map: &[Affine]) -> (usize, usize, usize) {
        let (mut position, mut pointer) = (Affine::flatten(map, place.layout.strides()), place.pointer.clone());
        position.offset += place.offset;
        pointer.offsets.extend(position.offsets.drain(..).map(|offset| offset.times(place.dtype.size() as isize)));
        (self.nest.level_of(&position), self.accesses.number(position), self.pointers.number(pointer))
    }

    pub fn load(&mut self, place: &Place, map: &[Affine]) -> Value {
        let shift = self.shift(map, place.layout.strides());
        let (level, access, pointer) = self.access(place, map);
        let level = level.max(shift.map_or(0, |shift| self.get(shift).level));
        if shift.is_some() {
            self.gathers.number((pointer, access, Affine::gathered_ends(map, place.layout.strides())));
        }
        self.push(Action::Load { pointer, dtype: place.dtype, access, shift }, place.dtype, level)
    }

    pub fn store(&mut self, place: &Place, map: &[Affine], mut value: Value) {
        // The store itself rounds to a narrow dtype.
        if let Action::Apply(Pointwise::Cast(dtype), operands) = &self.get(value).action
            && *dtype == place.dtype
            && self.get(operands[0]).dtype == dtype.compute()
        {
            value = operands[0];
        }
        let (level, access, pointer) = self.access(place, map);
        self.stores.push(Store { value, pointer, dtype: place.dtype, access, level });
    }
}
