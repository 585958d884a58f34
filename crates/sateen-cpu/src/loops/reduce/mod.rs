//! Loops for reductions. All keep the order of `sateen_math::reduce`: a binary tree that merges neighbours first.
//!
//! A *state* is what a reduction knows of some elements, such as their sum, or their mean and M2. [`merge`] has one
//! round of the tree for every built-in reducer. For real floats, [`Folds`] take all the rounds of a tile in registers.

mod across;
mod along;
pub mod complex;
mod dot;
mod fold;
pub mod merge;
mod moments;
pub mod stagger;
mod widening;

use sateen_math::{DType, Op};
use sateen_plan::reducer::Reducer;

use crate::hardware::target::{Target, compile};
use crate::hardware::vector::{Vector, with_vector};
use crate::isa::{Isa, TUNED};
use across::across;
pub use along::sum_of_neighbours;
pub use dot::dots;
pub use fold::{FAN, GroupLoop, Groups};
use fold::{Fold, Greatest, Least, Product, Sum};
use moments::Moments;
pub use widening::widening_sums;

/// The loops that reduce a tile of real floats to its end. Those for moments take single elements, and not states.
#[derive(Clone, Copy)]
pub struct Folds {
    /// Reduces each group to one element. It reads nothing past them, and works in `to`, which has room for them all.
    pub along: GroupLoop,
    /// The least length at which `along` is quicker than merging round by round, even for many rows of an even length.
    pub short: usize,
    /// Reduces each group to one row. It takes whole blocks from the start of each row.
    pub across: GroupLoop,
}

/// The loops that fold values of `dtype` by `reducer`, if there are any.
pub fn folds(reducer: &Reducer, dtype: DType, isa: Isa) -> Option<Folds> {
    fn of<V: Vector, F: Fold>(s: V::Target) -> Option<Folds> {
        // Only AVX-512 reads a part of a vector as quickly as all of it.
        let short = if V::Target::ISA == Isa::Avx512 { 2 * V::SIZE + 1 } else { usize::MAX };
        Some(Folds { along: along::compiled::<V, F>(s), short, across: compile!(on s, across::<V, F>) })
    }
    with_vector!(isa, dtype, s, V => match reducer {
        Reducer::Fold(Op::Add) => of::<V, Sum>(s),
        Reducer::Fold(Op::Multiply) if TUNED => of::<V, Product>(s),
        Reducer::Fold(Op::Minimum) => of::<V, Least>(s),
        Reducer::Fold(Op::Maximum) => of::<V, Greatest>(s),
        Reducer::Moments => Some(Folds {
            along: compile!(on s, moments::along::<V>),
            short: usize::MAX,
            across: compile!(on s, across::<V, Moments>),
        }),
        _ => None,
    })
}
