//! The meaning of a kernel, one element at a time. Back ends are tested against it.

use sateen_math::{Scalar, reduce};

use crate::kernel::{Action, Kernel, Value};
use crate::reducer::Program;

/// A pointer into memory, for [`run`].
pub struct Memory {
    /// The bytes.
    pub bytes: Vec<u8>,
    /// The position in `bytes` that the pointer points to.
    pub origin: usize,
}

/// Runs `kernel` slowly, with one [`Memory`] for each of its pointers.
pub fn run(kernel: &Kernel, memory: &mut [Memory], scalars: &[Scalar]) {
    let (index, known) = (vec![0; kernel.axes.len()], vec![None; kernel.body.instructions.len()]);
    let mut state = State { kernel, memory, scalars, index, known };
    for outer in 0..kernel.iterations(0) {
        state.enter(0, outer);
        let mut writes = Vec::new();
        for store in &kernel.body.stores {
            for inner in 0..if store.level == 0 { 1 } else { kernel.iterations(1) } {
                state.enter(1, inner);
                let value = state.value(store.value)[0].narrow(store.dtype);
                writes.push((store.pointer, state.position(store.access), value));
            }
        }
        for (pointer, position, value) in writes {
            let (memory, size) = (&mut state.memory[pointer], value.dtype().size());
            let start = memory.origin.wrapping_add_signed(position * size as isize);
            memory.bytes[start..][..size].copy_from_slice(&value.to_bytes()[..size]);
        }
    }
}

/// Merges two states.
pub fn merge(program: &Program, earlier: &[Scalar], later: &[Scalar]) -> Vec<Scalar> {
    let mut values = [earlier, later].concat();
    for instruction in &program.instructions[values.len()..] {
        values.push(match &instruction.action {
            Action::Apply(function, operands) => {
                let operands: Vec<Scalar> = operands.iter().map(|&operand| values[operand]).collect();
                function.evaluate(&operands).expect("a program is well typed")
            }
            Action::Constant(value) => *value,
            other => unreachable!("{other:?} in a program"),
        });
    }
    program.results.iter().map(|&result| values[result]).collect()
}

struct State<'a> {
    kernel: &'a Kernel,
    memory: &'a mut [Memory],
    scalars: &'a [Scalar],
    index: Vec<usize>,
    /// The parts of each value that has been computed at the present index.
    known: Vec<Option<Vec<Scalar>>>,
}

impl State<'_> {
    fn enter(&mut self, level: usize, mut iteration: usize) {
        for axis in self.kernel.axes_of(level).rev() {
            self.index[axis] = iteration % self.kernel.axes[axis].extent;
            iteration /= self.kernel.axes[axis].extent;
        }
        for (known, instruction) in self.known.iter_mut().zip(&self.kernel.body.instructions) {
            known.take_if(|_| instruction.level >= level);
        }
    }

    fn position(&self, access: usize) -> isize {
        let access = &self.kernel.accesses[access];
        access.offset + access.strides.iter().zip(&self.index).map(|(stride, &i)| stride * i as isize).sum::<isize>()
    }

    fn values(&mut self, values: &[Value]) -> Vec<Scalar> {
        values.iter().map(|&value| self.value(value)[0]).collect()
    }

    fn value(&mut self, value: Value) -> Vec<Scalar> {
        if let Some(parts) = &self.known[value] {
            return parts.clone();
        }
        let instruction = &self.kernel.body.instructions[value];
        let parts = match &instruction.action {
            Action::Scalar(number) => vec![self.scalars[*number]],
            Action::Constant(value) => vec![*value],
            Action::Index(access) => vec![Scalar::new(self.position(*access) as i64)],
            Action::Load { pointer, dtype, access, shift } => {
                let shift = shift.map_or(0, |shift| self.value(shift)[0].to::<i64>() as isize);
                let memory = &self.memory[*pointer];
                let start = memory.origin.wrapping_add_signed((self.position(*access) + shift) * dtype.size() as isize);
                vec![Scalar::from_bytes(*dtype, &memory.bytes[start..]).widen()]
            }
            Action::Apply(function, operands) => {
                vec![function.evaluate(&self.values(operands)).expect("a kernel is well typed")]
            }
            Action::Reduce(reducer, operands) => {
                let (program, level) = (reducer.program(instruction.dtype), instruction.level + 1);
                let count = self.kernel.iterations(level);
                let outside = self.index.clone();
                let element = |iteration| {
                    self.enter(level, iteration);
                    self.values(operands)
                };
                let state = reduce::tree(count, element, |a, b| merge(&program, &a, &b));
                self.enter(level, 0);
                self.index = outside;
                state.expect("no extent is 0")
            }
            Action::Product(..) => unreachable!("only a loop has one"),
            Action::Part(reduction, part) => vec![self.value(*reduction)[*part]],
        };
        self.known[value] = Some(parts.clone());
        parts
    }
}
