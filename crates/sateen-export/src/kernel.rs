//! A fused kernel as nested loops. Each reduction has loops of its own, and so have the stores of level 1.
//! A value is computed outside the inner loops that it does not depend on.

use sateen_math::DType;
use sateen_plan::kernel::{Access, Action, Body, Instruction, Kernel};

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
    /// For each value, how many loops must be open to compute it.
    depths: Vec<usize>,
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
    let extents = (0..kernel.levels()).map(extents).collect();
    let frame = Frame { first_pointer, ..Frame::with_loops(&kernel.body, &kernel.accesses, extents, scalars) };
    frame.within(writer, 0, &frame.stored(0), &mut |writer, frame| frame.store_all(writer));
}

impl<'k> Frame<'k> {
    /// A body with no reductions, within loops that have these indices.
    pub fn new(body: &'k Body, accesses: &'k [Access], indices: Vec<String>, scalars: &'k [Value]) -> Frame<'k> {
        Frame { indices, ..Frame::with_loops(body, accesses, Vec::new(), scalars) }
    }

    fn with_loops(body: &'k Body, accesses: &'k [Access], extents: Vec<Vec<usize>>, scalars: &'k [Value]) -> Frame<'k> {
        let mut depths = Vec::<usize>::new();
        for Instruction { action, level, .. } in &body.instructions {
            let own = match *action {
                Action::Index(access) | Action::Load { access, .. } => {
                    accesses[access].strides.iter().rposition(|&stride| stride != 0).map_or(0, |axis| axis + 1)
                }
                _ => 0,
            };
            depths.push(match action {
                Action::Reduce(..) => extents[..=*level].iter().map(Vec::len).sum(),
                _ => action.operands().iter().map(|&operand| depths[operand]).fold(own, usize::max),
            });
        }
        let known = vec![None; depths.len()];
        Frame { body, accesses, extents, depths, indices: Vec::new(), first_pointer: 0, scalars, known }
    }

    /// Opens the rest of the loops up to the end of a level, computes the `wanted` values on the way, and writes `body`.
    fn within(
        &self,
        writer: &mut Writer<'_>,
        level: usize,
        wanted: &[usize],
        body: &mut dyn FnMut(&mut Writer<'_>, &mut Frame<'k>),
    ) {
        let mut frame = self.clone();
        frame.compute(writer, wanted);
        let Some(extent) = self.extents[..=level].iter().flatten().nth(self.indices.len()) else {
            return body(writer, &mut frame);
        };
        writer.within(&[extent], |writer, index| {
            frame.indices.extend_from_slice(index);
            frame.within(writer, level, wanted, body)
        });
    }

    /// The values that are stored at this level or a deeper one.
    fn stored(&self, level: usize) -> Vec<usize> {
        self.body.stores.iter().filter(|store| store.level >= level).map(|store| store.value).collect()
    }

    /// Makes every store, within the loops of level 0. Each element is stored after its last load.
    pub fn store_all(&mut self, writer: &mut Writer<'_>) {
        self.compute(writer, &self.stored(0));
        if let inner @ [_, ..] = &self.stored(1)[..] {
            self.within(writer, 1, inner, &mut |writer, frame| frame.store(writer, 1));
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

    /// Computes what the `wanted` values need, as far as the open loops allow.
    fn compute(&mut self, writer: &mut Writer<'_>, wanted: &[usize]) {
        let (instructions, mut is_needed) = (&self.body.instructions, vec![false; self.known.len()]);
        wanted.iter().for_each(|&value| is_needed[value] = true);
        for (value, instruction) in instructions.iter().enumerate().rev() {
            is_needed[value] &= self.known[value].is_none();
            instruction.action.operands().iter().for_each(|&operand| is_needed[operand] |= is_needed[value]);
        }
        for (value, instruction) in instructions.iter().enumerate().filter(|&(value, _)| is_needed[value]) {
            if self.depths[value] > self.indices.len() {
                continue;
            }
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
                    let (program, level) = (reducer.program(instruction.dtype), instruction.level);
                    let tree = Tree::new(writer, &program, self.extents[level + 1].iter().product());
                    self.within(writer, level + 1, operands, &mut |writer, frame| {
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
