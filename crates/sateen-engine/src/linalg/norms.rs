//! Norms of vectors and matrices, and the condition number.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::shape::AxisSet;
use sateen_plan::{Result, ensure, error};

use super::operands::squares;
use super::solve::unchecked_inverse;
use super::spectral::singular_values;
use super::value::Value;
use crate::node::Term;
use crate::term::Over;
use crate::views::Views;

/// Which norm of a matrix is meant.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Norm {
    /// The square root of the sum of the squared magnitudes.
    Frobenius,
    /// The sum of the singular values.
    Nuclear,
    /// For 1, the greatest sum of a column's magnitudes; for 2, the greatest singular value; and for infinity, the greatest
    /// sum of a row's magnitudes. Their negatives take the least instead.
    Order(f64),
}

/// The greatest of some magnitudes, which is 0 if there are none, or with a negative `order` the least.
fn extreme(magnitudes: &Term, over: Over<'_>, order: f64) -> Result<Term> {
    match order < 0.0 {
        true => magnitudes.min(over),
        false if magnitudes.size() == 0 => magnitudes.sum(over, None),
        false => magnitudes.max(over),
    }
}

/// The magnitudes, where integers count as `f64` and 16-bit floats as `f32`, and the dtype of their norms.
fn magnitudes(x: &Term) -> Result<(Term, DType)> {
    let dtype = if x.dtype().is_float() { x.dtype() } else { DType::F64 };
    Ok((x.cast(dtype.compute())?.unary(Op::Abs)?, dtype.real()))
}

/// `sum(|x| ** order) ** (1 / order)`, with no overflow on the way. Order 0 counts what is not zero.
pub fn vector_norm(x: &Term, over: Over<'_>, order: f64) -> Result<Term> {
    AxisSet::new("vector_norm", over.axes, x.rank())?;
    ensure!(!order.is_nan(), Value, "vector_norm: the order is NaN");
    let (magnitudes, dtype) = magnitudes(x)?;
    match order {
        2.0 => x.norm(over),
        1.0 => magnitudes.sum(over, None),
        0.0 => x.count_nonzero(over),
        _ if order.is_infinite() => extreme(&magnitudes, over, order),
        _ if x.size() == 0 => magnitudes.sum(over, None)?.binary(Op::Pow, &Term::weak(order)),
        _ => {
            let unit = Value(extreme(&magnitudes.stop_gradient(), over.kept(), order));
            let unit = unit.or_where(&(unit.is_zero() | unit.unary(Op::IsInf)), 1.0);
            let power = |x: Value, order: f64| {
                x.binary(Op::Pow, &Value(Ok(Term::scalar(Scalar::new(order).cast(magnitudes.dtype())))))
            };
            let sum = power(Value::from(&magnitudes) / &unit, order).sum(over);
            let root = power(sum.clone(), 1.0 / order);
            let root = if order > 0.0 { root.or_where(&sum.is_zero(), 0.0) } else { root }.0?;
            root.binary(Op::Multiply, &unit.0?.reshaped(root.shape().into()))
        }
    }?
    .cast(dtype)
}

/// A norm of each matrix.
pub fn matrix_norm(a: &Term, norm: Norm, keepdims: bool) -> Result<Term> {
    const NAME: &str = "matrix_norm";
    ensure!(a.rank() >= 2, Shape, "{NAME}: shape {:?} is not that of matrices", a.shape());
    let (last, (magnitudes, dtype)) = (Over::axes(&[-1]), magnitudes(a)?);
    let result = match norm {
        Norm::Frobenius => a.norm(Over::axes(&[-2, -1])),
        Norm::Nuclear => singular_values(NAME, a)?.sum(last, None),
        Norm::Order(order) => match order.abs() {
            1.0 => extreme(&magnitudes.sum(Over::axes(&[-2]), None)?, last, order),
            2.0 => extreme(&singular_values(NAME, a)?, last, order),
            f64::INFINITY => extreme(&magnitudes.sum(last, None)?, last, order),
            _ => Err(error!(Value, "{NAME}: a matrix has no norm of order {order}, only of ±1, ±2 and ±inf")),
        },
    }?
    .cast(dtype)?;
    if keepdims { result.expand_dims(&[-2, -1]) } else { Ok(result) }
}

/// NumPy's norm: of vectors over one axis, and of matrices over two. With no `norm`, it is the Euclidean one over any axes.
pub fn norm(x: &Term, norm: Option<Norm>, over: Over<'_>) -> Result<Term> {
    AxisSet::new("norm", over.axes, x.rank())?;
    let all = Vec::from_iter(0..x.rank() as isize);
    match (norm, over.axes.unwrap_or(&all)) {
        (None, _) => x.norm(over),
        (Some(Norm::Order(order)), [_]) => vector_norm(x, over, order),
        (Some(norm), axes @ [_, _]) => {
            let result = matrix_norm(&x.moveaxis(axes, &[-2, -1])?, norm, over.keepdims)?;
            if over.keepdims { result.moveaxis(&[-2, -1], axes) } else { Ok(result) }
        }
        (Some(norm), axes) => Err(error!(Value, "norm: {norm:?} is not a norm over {} axes", axes.len())),
    }
}

/// The norm of each matrix times that of its inverse, which is infinite for a singular one.
pub fn cond(a: &Term, norm: Norm) -> Result<Term> {
    ensure!(
        a.shape().iter().rev().take(2).all(|&extent| extent > 0),
        Shape,
        "cond: shape {:?} has empty matrices",
        a.shape()
    );
    if let Norm::Order(order @ (2.0 | -2.0)) = norm {
        let values = singular_values("cond", a)?;
        let [above, below] = [order, -order].map(|order| Value(extreme(&values, Over::axes(&[-1]), order)));
        return (above / &below).or_where(&below.is_zero(), f64::INFINITY).0;
    }
    let a = squares("cond", a, a)?;
    let [inverse, failed] = unchecked_inverse(&a);
    (Value(matrix_norm(&a, norm, false)) * Value(matrix_norm(&inverse.0?, norm, false)))
        .or_where(&failed, f64::INFINITY)
        .0
}
