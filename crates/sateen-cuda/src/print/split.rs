//! Reductions that are too long for one block. Each block leaves its states in the workspace, and a second kernel
//! merges them and finishes the work. Blocks take aligned powers of two, so the order is unchanged.

use std::sync::Arc;

use sateen_math::DType;
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store, Value};
use sateen_plan::reducer::Reducer;
use sateen_plan::{Kernel, Result};

use super::schedule::Schedule;
use super::{Place, Program, kernel};

/// Prints a kernel, as two if its schedule splits level 1.
pub fn print(program: &mut Program, whole: &Kernel, places: &[Place]) -> Result<()> {
    let schedule = Schedule::new(whole, places, program.architecture);
    let splits = schedule.splits();
    if splits == 1 {
        return kernel::print(program, whole, places, &schedule);
    }

    // Each result's states lie together.
    let (outer, elements, mut stride) = (whole.axes_of(0).len(), whole.iterations(0) * splits, splits);
    let mut strides = vec![0; whole.axes.len()];
    for axis in (0..outer).rev() {
        strides[axis] = stride as isize;
        stride *= whole.axes[axis].extent;
    }

    let (mut places, access) = (places.to_vec(), whole.accesses.len());
    let mut first = Body { instructions: whole.body.instructions.clone(), stores: Vec::new() };
    let mut second = Rewrite::default();
    for (value, instruction) in whole.body.instructions.iter().enumerate() {
        let copy = match &instruction.action {
            _ if instruction.level > 0 => Value::MAX,
            Action::Reduce(reducer, operands) => {
                let parts = operands.iter().enumerate().map(|(part, &operand)| {
                    let (dtype, pointer) = (whole.body.instructions[operand].dtype, places.len());
                    // Promising no more alignment than an element's keeps the count of splits out of the source.
                    places.push(program.reserve(elements * dtype.size()).aligned_to(dtype.size()));
                    first.instructions.push(Instruction { action: Action::Part(value, part), dtype, level: 0 });
                    first.stores.push(Store { value: first.instructions.len() - 1, pointer, dtype, access, level: 0 });
                    second.push(Action::Load { pointer, dtype, access, shift: None }, dtype, 1)
                });
                let action = Action::Reduce(of_states(reducer, instruction.dtype), parts.collect());
                second.push(action, instruction.dtype, 0)
            }
            action => {
                let mut action = action.clone();
                action.operands_mut().iter_mut().for_each(|operand| *operand = second.copies[*operand]);
                second.push(action, instruction.dtype, 0)
            }
        };
        second.copies.push(copy);
    }

    let mut accesses = whole.accesses.clone();
    accesses.push(Access { offset: 0, strides: strides.into() });
    let first = Kernel::new(Arc::new(first), whole.axes.clone(), accesses.clone());
    kernel::print(program, &first, &places, &schedule)?;

    accesses.iter_mut().for_each(|access| access.strides.truncate(outer + 1));
    accesses[access].strides[outer] = 1;
    let axes = [&whole.axes[..outer], &[Axis { extent: splits, level: 1 }]].concat();
    let stores = whole.body.stores.iter().map(|store| Store { value: second.copies[store.value], ..*store }).collect();
    let second = Kernel::new(Arc::new(Body { instructions: second.instructions, stores }), axes, accesses);
    kernel::print(program, &second, &places, &Schedule::merging(&second))
}

/// The reducer for operands that are states already, and so lack the form that the built-in tuples promise.
fn of_states(reducer: &Reducer, dtype: DType) -> Reducer {
    match reducer {
        Reducer::Fold(_) => reducer.clone(),
        _ => Reducer::Custom(reducer.program(dtype)),
    }
}

/// The second kernel's instructions, and which of them each original value has become.
#[derive(Default)]
struct Rewrite {
    instructions: Vec<Instruction>,
    copies: Vec<Value>,
}

impl Rewrite {
    fn push(&mut self, action: Action, dtype: DType, level: usize) -> Value {
        self.instructions.push(Instruction { action, dtype, level });
        self.instructions.len() - 1
    }
}
