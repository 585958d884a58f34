//! A fused kernel as nested loops. Each reduction has loops of its own, and so have the stores of level 1.

use sateen_math::DType;
use sateen_plan::kernel::{Access, Action, Body, Kernel};

use crate::syntax::Type;
use crate::tree::Tree;
use crate::writer::{Value, Writer, position};

/// A kernel's body at one place in its loops.
#[derive(Clone)]
pub struct Frame<'k> {
    body: &'k Body,
    accesses: &'k [Access],
    /// The extents of each level's loops.
    extents: Vec<Vec<usize>>,
    /// The indices of the loops that are open.
    indices: Vec<String>,
    /// The number of the task's pointer that is the body's first, and the body's scalars.
    first_pointer: usize,
    scalars: &'k [Value],
    /// The parts of each value that has been computed there.
    pub known: Vec<Option<Vec<Value>>>,
}

pub fn write(writer: &mut Writer<'_>, kernel: &Kernel, first_pointer: usize, scalars: &[Value]) {
    let extents = |level| kernel.axes[kernel.axes_of(level)].iter().map(|axis| axis.extent).collect();
    let frame = Frame::new(&kernel.body, &kernel.accesses, Vec::new(), scalars);
    let frame = Frame { extents: (0..kernel.levels().max(2)).map(extents).collect(), first_pointer, ..frame };
    frame.within(writer, 0, |writer, mut frame| frame.store_all(writer));
}

impl<'k> Frame<'k> {
    pub fn new(body: &'k Body, accesses: &'k [Access], indices: Vec<String>, scalars: &'k [Value]) -> Frame<'k> {
        Frame {
            body,
            accesses,
            extents: Vec::new(),
            indices,
            first_pointer: 0,
            scalars,
            known: vec![None; body.instructions.len()],
        }
    }

    /// Writes `body` within the loops of a level.
    fn within(&self, writer: &mut Writer<'_>, level: usize, body: impl FnOnce(&mut Writer<'_>, Frame<'k>)) {
        writer.within(&self.extents[level], |writer, indices| {
            body(writer, Frame { indices: [&self.indices, indices].concat(), ..self.clone() })
        });
    }

    /// Makes every store, within the loops of level 0. Each element is stored after its last load.
    pub fn store_all(&mut self, writer: &mut Writer<'_>) {
        let stored = |level| {
            Vec::from_iter(self.body.stores.iter().filter(|store| store.level >= level).map(|store| store.value))
        };
        let (all, inner) = (stored(0), stored(1));
        self.compute(writer, 0, &all);
        if !inner.is_empty() {
            self.within(writer, 1, |writer, mut frame| {
                frame.compute(writer, 1, &inner);
                frame.store(writer, 1);
            });
        }
        self.store(writer, 0);
    }

    fn store(&self, writer: &mut Writer<'_>, level: usize) {
        for store in self.body.stores.iter().filter(|store| store.level == level) {
            writer.store(
                self.first_pointer + store.pointer,
                store.dtype,
                &self.position(store.access),
                self.value(store.value),
            );
        }
    }

    fn value(&self, value: usize) -> &Value {
        &self.known[value].as_ref().expect("operands come first")[0]
    }

    fn position(&self, access: usize) -> String {
        let Access { offset, strides } = &self.accesses[access];
        position(*offset, self.indices.iter().map(String::as_str).zip(strides.iter().copied()))
    }

    /// Computes the values of this level that the `wanted` ones need.
    fn compute(&mut self, writer: &mut Writer<'_>, level: usize, wanted: &[usize]) {
        let (instructions, mut is_needed) = (&self.body.instructions, vec![false; self.known.len()]);
        wanted.iter().for_each(|&value| is_needed[value] = true);
        for (value, instruction) in instructions.iter().enumerate().rev() {
            is_needed[value] &= self.known[value].is_none();
            instruction.action.operands().iter().for_each(|&operand| is_needed[operand] |= is_needed[value]);
        }
        for (value, instruction) in
            instructions.iter().enumerate().filter(|(value, it)| is_needed[*value] && it.level == level)
        {
            self.known[value] = Some(match &instruction.action {
                Action::Scalar(number) => vec![self.scalars[*number].clone()],
                Action::Constant(value) => vec![Value::constant(writer.syntax, *value)],
                Action::Index(access) => {
                    let index = Value::real(DType::I64, self.wide_position(writer, *access));
                    vec![writer.variable(&index, false)]
                }
                &Action::Load { pointer, dtype, access, shift } => {
                    let shift = shift
                        .map(|shift| format!(" + {}", writer.syntax.cast(&self.value(shift).parts[0], Type::Index)));
                    vec![writer.load(
                        self.first_pointer + pointer,
                        dtype,
                        &(self.position(access) + &shift.unwrap_or_default()),
                    )]
                }
                Action::Apply(function, operands) => {
                    vec![writer.apply(*function, &Vec::from_iter(operands.iter().map(|&operand| self.value(operand))))]
                }
                Action::Reduce(reducer, operands) => {
                    let program = reducer.program(instruction.dtype);
                    let tree = Tree::new(writer, &program, self.extents[level + 1].iter().product());
                    self.within(writer, level + 1, |writer, mut frame| {
                        frame.compute(writer, level + 1, operands);
                        tree.push(
                            writer,
                            &Vec::from_iter(operands.iter().map(|&operand| frame.value(operand).clone())),
                        );
                    });
                    tree.total(writer)
                }
                Action::Product(..) => unreachable!("only a loop kernel for the CPU has one"),
                &Action::Part(reduction, part) => {
                    vec![self.known[reduction].as_ref().expect("it comes first")[part].clone()]
                }
            });
        }
    }

    /// A position as an `i64`. It names no memory, so it may not fit the target's pointers.
    fn wide_position(&self, writer: &Writer<'_>, access: usize) -> String {
        let indices =
            Vec::from_iter(self.indices.iter().map(|index| writer.syntax.cast(index, Type::Value(DType::I64))));
        let Access { offset, strides } = &self.accesses[access];
        position(*offset, indices.iter().map(String::as_str).zip(strides.iter().copied()))
    }
}
