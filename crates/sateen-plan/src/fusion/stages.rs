//! Splits a reduction into two kernels with the same bits, for a back end that finds those quicker.
//!
//! Where a power of two divides the last reduced axis, each block of that many elements is a subtree. The first kernel
//! reduces the blocks, in whatever order suits memory, and the second reduces their states in logical order.

use std::sync::Arc;

use sateen_math::{DType, Op, Pointwise, Scalar};
use smallvec::SmallVec;

use super::simplify::{merge_axes, order_outer_axes, prune, widest_access};
use crate::kernel::{Access, Action, Axis, Instruction, Kernel, Store, Value};
use crate::reducer::Reducer;
use crate::shape::sort_axes;

/// Two kernels that do the work of one.
pub struct Stages {
    /// The kernels, in order.
    pub kernels: [Kernel; 2],
    /// How many of the one kernel's pointers they take.
    pub pointers: usize,
    /// The bytes at each further pointer, for a part of the blocks' states.
    pub buffers: Vec<usize>,
}

impl Stages {
    /// The stages for blocks of `block` elements, a power of two above 1 that divides the last extent. The kernel must
    /// be splittable, with two levels and several reduced axes. One that finds the place of an extreme has no stages.
    pub fn new(kernel: &Kernel, block: usize) -> Option<Stages> {
        let blocks = blocks_of(kernel, block);
        let rest = states_of(&blocks, kernel.axes_of(0).len());
        let mut stages = Stages::with_loops(kernel, block, [blocks, rest])?;
        order_outer_axes(&mut stages.kernels[0]);
        stages.kernels.iter_mut().for_each(merge_axes);
        Some(stages)
    }

    /// Shares the kernel's body between the loops of two others. Each has one more access than it, to the states. If
    /// `rest` has one reduced axis, the last block may be short.
    pub fn with_loops(kernel: &Kernel, block: usize, [mut blocks, mut rest]: [Kernel; 2]) -> Option<Stages> {
        let (mut first, access) = (kernel.body.instructions.clone(), kernel.accesses.len());
        let states = rest.iterations(0).saturating_mul(rest.iterations(1));
        let loaded = first.iter().filter_map(|instruction| match instruction.action {
            Action::Load { pointer, .. } => Some(pointer),
            _ => None,
        });
        let pointers = loaded.chain(kernel.body.stores.iter().map(|store| store.pointer)).max()? + 1;

        let (mut parts, mut second, mut renamed) = (Vec::<Store>::new(), Vec::new(), Vec::<Value>::new());
        for (value, mut instruction) in kernel.body.instructions.iter().cloned().enumerate() {
            instruction.action.operands_mut().iter_mut().for_each(|operand| *operand = renamed[*operand]);
            if let Action::Reduce(reducer, operands) = &mut instruction.action {
                for (part, operand) in operands.iter_mut().enumerate() {
                    let Instruction { dtype, .. } = second[*operand];
                    let (action, level) = if (&*reducer, part) == (&Reducer::Moments, 2) {
                        count_of(kernel.iterations(1), block, &mut rest, &mut second)
                    } else {
                        let pointer = pointers + parts.len();
                        let value =
                            if part == 0 { value } else { push(&mut first, Action::Part(value, part), dtype, 0) };
                        parts.push(Store { value, pointer, dtype, access, level: 0 });
                        (Action::Load { pointer, dtype, access, shift: None }, 1)
                    };
                    *operand = push(&mut second, action, dtype, level);
                }
                match reducer {
                    Reducer::ArgMin | Reducer::ArgMax => return None,
                    // Its own loops expect the states of single elements.
                    Reducer::Moments => *reducer = Reducer::Custom(reducer.program(instruction.dtype)),
                    Reducer::Fold(_) | Reducer::Custom(_) => {}
                }
            }
            renamed.push(push(&mut second, instruction.action, instruction.dtype, instruction.level));
        }
        let stores = kernel.body.stores.iter().map(|store| Store { value: renamed[store.value], ..*store });
        rest.body = Arc::new(prune(second, stores.collect()));
        let buffers = parts.iter().map(|part| states.saturating_mul(part.dtype.size())).collect();
        blocks.body = Arc::new(prune(first, parts));
        Some(Stages { kernels: [blocks, rest], pointers, buffers })
    }
}

fn push(instructions: &mut Vec<Instruction>, action: Action, dtype: DType, level: usize) -> Value {
    instructions.push(Instruction { action, dtype, level });
    instructions.len() - 1
}

/// The action and the level of the number of elements that each of `rest`'s states stands for, out of `all`.
fn count_of(all: usize, block: usize, rest: &mut Kernel, instructions: &mut Vec<Instruction>) -> (Action, usize) {
    let whole = Action::Constant(Scalar::new(block as i64));
    if all.is_multiple_of(block) {
        return (whole, 0);
    }
    let strides = rest.axes.iter().map(|axis| if axis.level == 1 { -(block as isize) } else { 0 }).collect();
    rest.accesses.push(Access { offset: all as isize, strides });
    let left = push(instructions, Action::Index(rest.accesses.len() - 1), DType::I64, 1);
    (Action::Apply(Pointwise::Op(Op::Minimum), [left, push(instructions, whole, DType::I64, 0)][..].into()), 1)
}

/// The kernel with only a block on level 1, and one more access, which lays the blocks out as the widest does.
fn blocks_of(kernel: &Kernel, block: usize) -> Kernel {
    let (mut blocks, last) = (kernel.clone(), kernel.axes.len() - 1);
    blocks.axes.iter_mut().for_each(|axis| axis.level = 0);
    blocks.axes[last] = Axis { extent: block, level: 1 };
    if kernel.axes[last].extent > block {
        blocks.axes.insert(last, Axis { extent: kernel.axes[last].extent / block, level: 0 });
        for Access { strides, .. } in &mut blocks.accesses {
            strides.insert(last, strides[last] * block as isize);
        }
    }
    let mut order: Vec<usize> = blocks.axes_of(0).collect();
    let widest = &blocks.accesses[widest_access(kernel)];
    sort_axes(&mut order, &|axis| widest.strides[axis].unsigned_abs().wrapping_sub(1) as i128);
    let (mut strides, mut span) = (SmallVec::from_elem(0, blocks.axes.len()), 1isize);
    for axis in order {
        (strides[axis], span) = (span, span.saturating_mul(blocks.axes[axis].extent as isize));
    }
    blocks.accesses.push(Access { offset: 0, strides });
    blocks
}

/// The loops that reduce the states of `blocks` over all but the first `kept` axes.
fn states_of(blocks: &Kernel, kept: usize) -> Kernel {
    let (mut rest, states) = (blocks.clone(), blocks.accesses.len() - 1);
    rest.axes.pop();
    rest.axes[kept..].iter_mut().for_each(|axis| axis.level = 1);
    for (access, Access { strides, .. }) in rest.accesses.iter_mut().enumerate() {
        strides.pop();
        if access != states {
            strides[kept..].fill(0);
        }
    }
    rest
}
