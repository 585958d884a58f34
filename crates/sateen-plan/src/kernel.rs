//! A fused kernel: nested loops, and the values computed in them.
//!
//! The loops form a chain of *levels*. Level 0 runs over the outer axes, whose iterations are independent. Each
//! further level runs, in logical row-major order, over axes that are reduced. A value of level `l` has one element
//! for each iteration of levels `0..=l`, and is broadcast to the values of deeper levels that use it. A reduction
//! takes values of level `l + 1` (or less) to level `l`. So softmax is
//!
//! ```text
//! x = load (level 1)    m = max x (level 0)    e = exp(x - m) (level 1)    s = sum e (level 0)    store e / s
//! ```
//!
//! and a back end chooses whether to keep `e` or to compute it twice. The planner guarantees that:
//!
//! - there are at most [`MAX_LEVELS`] levels, and no extent is 0 or 1; only level 0 may have no axes;
//! - every level after the first is reduced by some instruction, and stores are of level 0 or 1;
//! - unless the kernel [is splittable](Body::is_splittable), level 1 has at most [`MAX_ROW`] iterations and each
//!   deeper one at most [`MAX_NESTED`], and either level 0 gives enough parallelism or the whole kernel is small;
//! - no two iterations store to one address, and a store overlaps a load only if both have the same level, address
//!   and strides. A back end keeps that safe by storing an element after its last load of it.

use std::ops::Range;
use std::sync::Arc;

use sateen_math::{DType, Pointwise, Scalar};
use smallvec::SmallVec;

use crate::reducer::Reducer;

/// The most levels of a kernel.
pub const MAX_LEVELS: usize = 3;
/// The most iterations of level 1 in a kernel that is not splittable.
pub const MAX_ROW: usize = 1 << 16;
/// The most iterations of level 2.
pub const MAX_NESTED: usize = 1 << 12;

/// The position of an instruction in its list, which also names its result.
pub type Value = usize;

/// One step of a kernel. Its operands come earlier in the list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// What it does.
    pub action: Action,
    /// The dtype of its result: always a compute dtype.
    pub dtype: DType,
    /// The deepest level whose loop variables its result depends on.
    pub level: usize,
}

/// What an [`Instruction`] does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// The launch's scalar with this number, or a [`Program`](crate::reducer::Program)'s parameter.
    Scalar(usize),
    /// A value fixed in the kernel.
    Constant(Scalar),
    /// The position that an access gives, as an `i64`. With no strides, it is a size that is not compiled in.
    Index(usize),
    /// Reads an element, and widens it to its compute dtype. Any non-zero `bool` byte is true.
    Load {
        /// The number of the launch's pointer.
        pointer: usize,
        /// The dtype in memory.
        dtype: DType,
        /// The access that gives the position from that pointer, in elements.
        access: usize,
        /// An `i64` value added to the position: a gather. It is always within its ends in [`Kernel::gathers`].
        shift: Option<Value>,
    },
    /// Applies a function; dispatch on the dtype of the last operand.
    Apply(Pointwise, SmallVec<[Value; 3]>),
    /// Reduces a tuple of values over the next level, in the order of `sateen_math::reduce`. The result is the first
    /// part of the final state.
    Reduce(Reducer, SmallVec<[Value; 3]>),
    /// The first column of a row of real values times a matrix in memory: one chain of `fma` from +0. Only a
    /// [loop](crate::loops::LoopKernel) that is planned for the CPU has one.
    Product(Box<Weights>, SmallVec<[Value; 3]>),
    /// A later part of a `Reduce`'s final state, or a later column of a `Product`.
    Part(Value, usize),
}

/// The matrix of an [`Action::Product`], which has that instruction's dtype and a row for each of its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Weights {
    /// The number of the launch's pointer.
    pub pointer: usize,
    /// The position of the first element from that pointer.
    pub offset: isize,
    /// The strides from one row to the next, and from one column to the next.
    pub strides: [isize; 2],
    /// The number of columns.
    pub columns: usize,
}

impl Action {
    /// The values that this action reads.
    pub fn operands(&self) -> &[Value] {
        match self {
            Action::Scalar(_) | Action::Constant(_) | Action::Index(_) => &[],
            Action::Load { shift, .. } => shift.as_slice(),
            Action::Apply(_, operands) | Action::Reduce(_, operands) | Action::Product(_, operands) => operands,
            Action::Part(reduction, _) => std::slice::from_ref(reduction),
        }
    }

    /// The values that this action reads, to renumber.
    pub fn operands_mut(&mut self) -> &mut [Value] {
        match self {
            Action::Scalar(_) | Action::Constant(_) | Action::Index(_) => &mut [],
            Action::Load { shift, .. } => shift.as_mut_slice(),
            Action::Apply(_, operands) | Action::Reduce(_, operands) | Action::Product(_, operands) => operands,
            Action::Part(reduction, _) => std::slice::from_mut(reduction),
        }
    }
}

/// Writes a value to memory, narrowing it as `Scalar::narrow` does: integers wrap, and floats round to nearest even.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    /// The value, of dtype `dtype.compute()` and of this level or a lower one.
    pub value: Value,
    /// The number of the launch's pointer.
    pub pointer: usize,
    /// The dtype in memory.
    pub dtype: DType,
    /// The access that gives the position from that pointer, in elements.
    pub access: usize,
    /// The store happens once for each iteration of levels `0..=level`.
    pub level: usize,
}

/// The part of a kernel that holds no size: what a back end compiles.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Body {
    /// The instructions, none of them unused.
    pub instructions: Vec<Instruction>,
    /// The results.
    pub stores: Vec<Store>,
}

impl Body {
    /// For each value, how many reductions must have finished, one after another, before it can be computed.
    pub fn phases(&self) -> Vec<usize> {
        let mut phases: Vec<usize> = Vec::with_capacity(self.instructions.len());
        for Instruction { action, .. } in &self.instructions {
            let latest = action.operands().iter().map(|&operand| phases[operand]).max().unwrap_or(0);
            phases.push(latest + usize::from(matches!(action, Action::Reduce(..))));
        }
        phases
    }

    /// Whether the kernel is one pass of independent reductions with all its stores at level 0. Level 1 may then be
    /// of any length, and a back end may share it out in aligned power-of-two blocks.
    pub fn is_splittable(&self) -> bool {
        let flat = |(instruction, phase): (&Instruction, usize)| phase == 0 || (phase == 1 && instruction.level == 0);
        self.stores.iter().all(|store| store.level == 0) && self.instructions.iter().zip(self.phases()).all(flat)
    }
}

/// A position as a function of the loop variables: `offset + Σ strides[axis] × index[axis]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// The position when every loop variable is 0.
    pub offset: isize,
    /// One stride for each axis of the kernel. It is 0 on levels deeper than the user's.
    pub strides: SmallVec<[isize; 6]>,
}

/// One loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    /// The number of iterations.
    pub extent: usize,
    /// The level that it belongs to.
    pub level: usize,
}

/// A body with its loops.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// What is computed.
    pub body: Arc<Body>,
    /// The loops, by level, and outermost first within each. Neighbours that could merge have been merged. The axes of
    /// level 0 are sorted by falling stride of the largest operand or the first store, and a back end may reorder or
    /// tile them; the other levels' order is fixed.
    pub axes: Vec<Axis>,
    /// The accesses that the body names.
    pub accesses: Vec<Access>,
    /// For each gather: its pointer, its access, and the least and the greatest that its shift can be.
    pub gathers: Vec<(usize, usize, [isize; 2])>,
}

impl Kernel {
    /// A kernel that gathers nothing.
    pub fn new(body: Arc<Body>, axes: Vec<Axis>, accesses: Vec<Access>) -> Kernel {
        Kernel { body, axes, accesses, gathers: Vec::new() }
    }

    /// The number of levels, 1 or more.
    pub fn levels(&self) -> usize {
        self.axes.last().map_or(1, |axis| axis.level + 1)
    }

    /// The positions in `axes` of a level's loops.
    pub fn axes_of(&self, level: usize) -> Range<usize> {
        self.axes.partition_point(|axis| axis.level < level)..self.axes.partition_point(|axis| axis.level <= level)
    }

    /// The number of iterations of all the loops inside `axis`.
    pub fn iterations_after(&self, axis: usize) -> usize {
        self.axes[axis + 1..].iter().map(|axis| axis.extent).product()
    }

    /// The number of iterations of one level.
    pub fn iterations(&self, level: usize) -> usize {
        self.axes[self.axes_of(level)].iter().map(|axis| axis.extent).product()
    }
}
