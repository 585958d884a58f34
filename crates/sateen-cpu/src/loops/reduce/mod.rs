//! Loops for reductions. All keep the order of `sateen_math::reduce`: a binary tree that merges neighbours first.
//!
//! A *state* is what a reduction knows of some elements, such as their sum, or their mean and M2. [`merge`] has one
//! round of the tree for every built-in reducer. For real floats, [`Folds`] take all the rounds of a tile in registers.

mod across;
mod along;
pub(super) mod fold;
mod groups;
pub mod merge;
mod moments;
pub mod stagger;

use sateen_math::{DType, Op};
use sateen_plan::reducer::Reducer;

use super::target::{Compiled, Target};
use super::vector::{Vector, with_vector};
use crate::isa::Isa;
use across::Across;
use along::Along;
use fold::{Fold, Greatest, Least, Product, Sum};
pub use groups::{FAN, Groups};
use moments::{Moments, MomentsAlong};

/// The loops that reduce a tile of real floats to its end. Those for moments take single elements, and not states.
#[derive(Clone, Copy)]
pub struct Folds {
    /// Reduces each group to one element. It reads nothing past them, and works in `to`, which has room for them all.
    pub along: Compiled<Groups>,
    /// The least length at which `along` is quicker than merging round by round, even for many rows of an even length.
    pub short: usize,
    /// Reduces each group to one row. It takes whole blocks from the start of each row.
    pub across: Compiled<Groups>,
}

/// The loops that fold values of `dtype` by `reducer`, if there are any.
pub fn folds(reducer: &Reducer, dtype: DType, isa: Isa) -> Option<Folds> {
    fn of<S: Target, V: Vector, F: Fold>() -> Option<Folds> {
        // Only AVX-512 reads a part of a vector as quickly as all of it.
        let short = if S::ISA == Isa::Avx512 { 2 * size_of::<V::Element>() + 1 } else { usize::MAX };
        Some(Folds { along: S::compile::<Along<V, F>>(), short, across: S::compile::<Across<V, F>>() })
    }
    with_vector!(isa, dtype, S, V => match reducer {
        Reducer::Fold(Op::Add) => of::<S, V, Sum>(),
        Reducer::Fold(Op::Multiply) => of::<S, V, Product>(),
        Reducer::Fold(Op::Minimum) => of::<S, V, Least>(),
        Reducer::Fold(Op::Maximum) => of::<S, V, Greatest>(),
        Reducer::Moments => Some(Folds {
            along: S::compile::<MomentsAlong<V>>(),
            short: usize::MAX,
            across: S::compile::<Across<V, Moments>>(),
        }),
        _ => None,
    })
}
