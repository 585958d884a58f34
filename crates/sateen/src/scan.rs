//! Loops that run with no host code between their steps.

use std::ops::RangeFull;
use std::panic::Location;

use sateen_engine::{Array, ensure};

use crate::Result;
use crate::together::{Loose, Nest, terms_of};

/// The steps of a [`scan`]: `..` for one for each row, a number, or [`reversed`] of either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Steps {
    length: Option<usize>,
    reverse: bool,
}

impl From<RangeFull> for Steps {
    fn from(_: RangeFull) -> Steps {
        Steps { length: None, reverse: false }
    }
}

impl From<usize> for Steps {
    fn from(length: usize) -> Steps {
        Steps { length: Some(length), reverse: false }
    }
}

/// The same steps, from the last row to the first. Each still writes the row that it reads.
pub fn reversed(steps: impl Into<Steps>) -> Steps {
    let Steps { length, reverse } = steps.into();
    Steps { length, reverse: !reverse }
}

/// The loop `for x in xs { (carry, y) = step(carry, x)? }`, from `carry = init`. It gives the last carry, and each `y`
/// stacked along a new leading axis, with the bits and the draws of that loop. `xs` and `y` may be `()`.
///
/// `step` is traced: it is called twice, on expressions that have no values, and must do the same both times. It cannot
/// read their elements, write to a tensor that it captures, or [check](crate::IndexMode::Check) indices. The carry keeps
/// its shapes from step to step.
///
/// The results are expressions. Pass them to [`eval`](crate::eval) together, so that the loop runs once.
///
/// ```
/// # use sateen::prelude::*;
/// let rewards = Tensor::<f32>::from_nested([[1.0, 0.0], [1.0, 0.0], [1.0, 8.0]], &Device::cpu())?;
/// let none = Tensor::<f32>::zeros([2], rewards.device())?;
/// let (_, returns) = sateen::scan(&none, &rewards, sateen::reversed(..), |later, reward| {
///     let value = reward + later * 0.5;
///     Ok((value.clone(), value))
/// })?;
/// assert_eq!(returns.to_vec()?, [1.75, 2.0, 1.5, 4.0, 1.0, 8.0]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn scan<'a, C: Nest<'a>, X: Nest<'a>, Y: Nest<'a>>(
    init: C,
    xs: X,
    steps: impl Into<Steps>,
    mut step: impl FnMut(C::Exprs, X::Exprs) -> Result<(C::Exprs, Y)>,
) -> Result<(C::Exprs, Y::Exprs)> {
    let (Steps { length, reverse }, caller, mut traced) = (steps.into(), Location::caller(), None);
    let ((first, carry_lengths), (rows, _)) = (terms_of(&init)?, terms_of(&xs)?);
    let results = sateen_engine::scan(&first, &rows, length, reverse, |arguments| {
        let arguments = &mut Loose::of(arguments.iter().map(Array::term));
        let (carry, y) = step(init.exprs(arguments), xs.exprs(arguments))?;
        let ((next, lengths), (outputs, y_lengths)) = (terms_of(&carry)?, terms_of(&y)?);
        ensure!(lengths == carry_lengths, Value, "scan: the step changes the length of a list in the carry");
        let (_, first_lengths) = traced.get_or_insert((y, y_lengths.clone()));
        ensure!(y_lengths == *first_lengths, Value, "scan: a list in y differed in length between two traces");
        Ok([next, outputs].concat())
    });
    let results = &mut Loose::of(results.map_err(|error| error.at(caller))?);
    Ok((init.exprs(results), traced.expect("the step was traced").0.exprs(results)))
}
