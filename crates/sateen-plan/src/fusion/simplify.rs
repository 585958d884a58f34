//! Turns what was emitted into a kernel: drops unused values, then flips, sorts and merges the loops.

use std::cmp::Reverse;

use std::sync::Arc;

use super::emit::Emitter;
use crate::kernel::{Access, Action, Body, Instruction, Kernel, Store};
use crate::plan::Pointer;
use crate::shape::sort_axes;

/// A kernel with what it works on.
pub struct Bound {
    pub kernel: Kernel,
    pub pointers: Vec<Pointer>,
    pub scalars: Vec<usize>,
}

pub fn finish(emitter: Emitter) -> Bound {
    let mut axes = emitter.nest.axes;
    let mut body = prune(emitter.instructions.items, emitter.stores);
    // Loops that were made for a reduction that turned out unused have no users.
    let reduced = body.instructions.iter().filter(|instruction| matches!(instruction.action, Action::Reduce(..)));
    let levels = reduced.map(|instruction| instruction.level + 2).max().unwrap_or(1);
    if levels == 1 && body.stores.iter().all(|store| store.level > 0) {
        axes.iter_mut().filter(|axis| axis.level == 1).for_each(|axis| axis.level = 0);
        body.instructions.iter_mut().for_each(|instruction| instruction.level = 0);
        body.stores.iter_mut().for_each(|store| store.level = 0);
    }
    let levels = body.stores.iter().map(|store| store.level + 1).fold(levels, usize::max);
    axes.retain(|axis| axis.level < levels);
    let accesses = emitter.accesses.items.into_iter().map(|position| {
        let mut strides = position.coefficients;
        strides.resize(axes.len(), 0);
        Access { offset: position.offset, strides }
    });
    let mut kernel =
        Kernel { body: Arc::new(body), accesses: accesses.collect(), axes, gathers: emitter.gathers.items };
    order_outer_axes(&mut kernel);
    merge_axes(&mut kernel);
    Bound { kernel, pointers: emitter.pointers.items, scalars: emitter.scalars.items }
}

pub fn prune(instructions: Vec<Instruction>, mut stores: Vec<Store>) -> Body {
    let mut live = vec![false; instructions.len()];
    stores.iter().for_each(|store| live[store.value] = true);
    for (value, instruction) in instructions.iter().enumerate().rev() {
        if live[value] {
            instruction.action.operands().iter().for_each(|&operand| live[operand] = true);
        }
    }
    let (mut kept, mut renamed) = (Vec::new(), Vec::new());
    for (mut instruction, live) in instructions.into_iter().zip(live) {
        renamed.push(kept.len());
        if live {
            instruction.action.operands_mut().iter_mut().for_each(|operand| *operand = renamed[*operand]);
            kept.push(instruction);
        }
    }
    stores.iter_mut().for_each(|store| store.value = renamed[store.value]);
    Body { instructions: kept, stores }
}

/// The access that moves the most elements: a store, among equals.
pub fn widest_access(kernel: &Kernel) -> usize {
    let loads = kernel.body.instructions.iter().filter_map(|instruction| match instruction.action {
        Action::Load { access, .. } => Some(access),
        _ => None,
    });
    let elements = |&access: &usize| {
        let moving = kernel.accesses[access].strides.iter().zip(&kernel.axes).filter(|&(&stride, _)| stride != 0);
        Reverse(moving.map(|(_, axis)| axis.extent).fold(1, usize::saturating_mul))
    };
    kernel.body.stores.iter().map(|store| store.access).chain(loads).min_by_key(elements).unwrap_or(0)
}

/// Makes the widest access run forwards through memory. Reduced axes keep their order and direction.
pub fn order_outer_axes(kernel: &mut Kernel) {
    let (widest, first_store) = (widest_access(kernel), kernel.body.stores[0].access);
    let guide = |kernel: &Kernel, axis: usize| match kernel.accesses[widest].strides[axis] {
        0 => kernel.accesses[first_store].strides[axis],
        stride => stride,
    };
    let mut order: Vec<usize> = (0..kernel.axes.len()).collect();
    sort_axes(&mut order[kernel.axes_of(0)], &|axis| -(guide(kernel, axis).abs() as i128));
    for axis in kernel.axes_of(0) {
        if guide(kernel, axis) < 0 {
            let last = kernel.axes[axis].extent as isize - 1;
            for access in &mut kernel.accesses {
                access.offset += last * access.strides[axis];
                access.strides[axis] *= -1;
            }
        }
    }
    kernel.axes = order.iter().map(|&axis| kernel.axes[axis]).collect();
    for access in &mut kernel.accesses {
        access.strides = order.iter().map(|&axis| access.strides[axis]).collect();
    }
}

pub fn merge_axes(kernel: &mut Kernel) {
    for inner in (1..kernel.axes.len()).rev() {
        let (outer, extent) = (inner - 1, kernel.axes[inner].extent);
        let even = |access: &Access| access.strides[outer] == access.strides[inner] * extent as isize;
        if kernel.axes[outer].level == kernel.axes[inner].level && kernel.accesses.iter().all(even) {
            kernel.axes[inner].extent *= kernel.axes[outer].extent;
            kernel.axes.remove(outer);
            for access in &mut kernel.accesses {
                access.strides.remove(outer);
            }
        }
    }
}
