//! Expressions that read no tensor, and joins, products and grids of several.

use std::panic::Location;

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
    Expr::build(|| join(parts, |terms| Term::concat(terms, axis.signed())))
}

/// Joins tensors, views or expressions of one shape along a new axis.
#[track_caller]
pub fn stack<'a, T: AnyElement>(parts: impl IntoIterator<Item: Operand<'a, T>>, axis: impl Position) -> Expr<'a, T> {
    Expr::build(|| join(parts, |terms| Term::stack(terms, axis.signed())))
}

/// Multiplies tensors, views or expressions, and sums over the axes that the result does not name, as NumPy's `einsum` does.
///
/// Each letter names an axis, and `...` those that are left, which broadcast. With no `->`, the result has the letters that
/// occur once, in alphabetical order. The operands are multiplied two at a time, in an order that needs few
/// multiplications and depends on their shapes alone, so the bits are the same on every device.
///
/// ```
/// # use sateen::{einsum, prelude::*};
/// let a = Tensor::<i32>::from_nested([[1, 2], [3, 4]], &Device::cpu())?;
/// let v = Tensor::<i32>::from_nested([1, -1], &Device::cpu())?;
/// assert_eq!(einsum("ij,jk,k->i", [&a, &a, &v]).to_vec()?, [-3, -7]);
/// assert_eq!(einsum("ii", [&a]).item()?, 5);
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn einsum<'a, T: AnyElement>(subscripts: &str, operands: impl IntoIterator<Item: Operand<'a, T>>) -> Expr<'a, T> {
    Expr::build(|| join(operands, |terms| Term::einsum(subscripts, terms, None)))
}

fn join<'a, T>(
    parts: impl IntoIterator<Item: Operand<'a, T>>,
    how: impl FnOnce(&[&Term]) -> Result<Term>,
) -> Result<Term> {
    let terms = parts.into_iter().map(|part| part.into_expr().term).collect::<Result<Vec<_>>>()?;
    how(&terms.iter().collect::<Vec<_>>())
}

/// Which axis of a [`meshgrid`] each vector runs along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Indexing {
    /// As `Ij`, with the first two axes exchanged: the first vector runs along each row, as in a plot.
    Xy,
    /// Vector `i` runs along axis `i`.
    Ij,
}

/// For each vector, its value at every point of the grid that the vectors span. The grids take no memory.
///
/// ```
/// # use sateen::prelude::*;
/// let (xs, ys) = (Expr::<i32>::arange(0, 3, 1, &Device::cpu()), Expr::arange(10, 30, 10, &Device::cpu()));
/// let [x, y] = sateen::meshgrid([xs, ys], sateen::Indexing::Xy);
/// assert_eq!(x.shape()?, [2, 3]);
/// assert_eq!((x + y).to_vec()?, [10, 11, 12, 20, 21, 22]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn meshgrid<'a, T: AnyElement, const N: usize>(
    vectors: [impl Operand<'a, T>; N],
    indexing: Indexing,
) -> [Expr<'a, T>; N] {
    let vectors: Result<Vec<Term>> = vectors.into_iter().map(|vector| vector.into_expr().term).collect();
    let caller = Location::caller();
    let grids = vectors.and_then(|vectors| Term::meshgrid(&vectors, indexing == Indexing::Xy));
    std::array::from_fn(|number| {
        Expr::wrap(grids.as_ref().map(|grids| grids[number].clone()).map_err(|error| error.clone().at(caller)))
    })
}
