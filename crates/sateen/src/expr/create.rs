//! Expressions that read no tensor, and joins of several.

use sateen_engine::Term;
use sateen_math::Scalar;

use crate::{AnyElement, Device, Element, Expr, Float, Numeric, Operand, Ordered, Position, Result};

/// These take no memory: each element is computed where it is used. [`Tensor`](crate::Tensor) has the stored forms.
impl<T: Element> Expr<'_, T> {
    /// `value` everywhere.
    #[track_caller]
    pub fn full(shape: impl AsRef<[usize]>, value: T, device: &Device) -> Self {
        Expr::build(|| Term::full(shape.as_ref(), Scalar::new(value), device))
    }

    /// `start + i × step` for each `i` that falls short of `stop`.
    #[track_caller]
    pub fn arange(start: T, stop: T, step: T, device: &Device) -> Self
    where
        T: Numeric + Ordered,
    {
        Expr::build(|| Term::arange(start.into(), stop.into(), step.into(), T::DTYPE, device))
    }

    /// `count` evenly spaced values, of which the first is `start` and the last is `stop`.
    #[track_caller]
    pub fn linspace(start: T, stop: T, count: usize, device: &Device) -> Self
    where
        T: Float,
    {
        Expr::build(|| Term::linspace(start.into(), stop.into(), count, true, T::DTYPE, device))
    }

    /// The identity matrix with `size` rows.
    #[track_caller]
    pub fn eye(size: usize, device: &Device) -> Self {
        Expr::build(|| Term::eye(size, size, 0, T::DTYPE, device))
    }
}

/// Joins tensors, views or expressions along an axis. Their other extents must agree.
///
/// ```
/// # use sateen::prelude::*;
/// let x = Tensor::<i32>::from_nested([1, 2], &Device::cpu())?;
/// assert_eq!(sateen::concat([&x, &x], 0).to_vec()?, [1, 2, 1, 2]);
/// assert_eq!(sateen::stack([x.expr(), &x * 10], -1).to_vec()?, [1, 10, 2, 20]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn concat<'a, T: AnyElement>(parts: impl IntoIterator<Item: Operand<'a, T>>, axis: impl Position) -> Expr<'a, T> {
    Expr::build(|| join(Term::concat, parts, axis.signed()))
}

/// Joins tensors, views or expressions of one shape along a new axis.
#[track_caller]
pub fn stack<'a, T: AnyElement>(parts: impl IntoIterator<Item: Operand<'a, T>>, axis: impl Position) -> Expr<'a, T> {
    Expr::build(|| join(Term::stack, parts, axis.signed()))
}

fn join<'a, T>(
    how: fn(&[&Term], isize) -> Result<Term>,
    parts: impl IntoIterator<Item: Operand<'a, T>>,
    axis: isize,
) -> Result<Term> {
    let terms = parts.into_iter().map(|part| part.into_expr().term).collect::<Result<Vec<_>>>()?;
    how(&terms.iter().collect::<Vec<_>>(), axis)
}
