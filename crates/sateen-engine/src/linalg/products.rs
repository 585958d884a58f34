//! The cross product, the outer product and the trace, for any numeric dtype.

use sateen_math::{DType, Op};
use sateen_plan::{Result, ensure, error};

use super::value::Value;
use crate::node::Term;
use crate::term::Over;
use crate::views::Views;

/// The cross products of the vectors of 3 elements along one axis. A negative axis counts from the end of each operand.
pub fn cross(a: &Term, b: &Term, axis: isize) -> Result<Term> {
    let misfit = || {
        error!(Shape, "cross: shapes {:?} and {:?} do not both have 3 elements on axis {axis}", a.shape(), b.shape())
    };
    let vectors =
        |x: &Term| x.moveaxis(&[axis], &[-1]).ok().filter(|x| x.shape().last() == Some(&3)).ok_or_else(misfit);
    let (a, b) = (vectors(a)?, vectors(b)?);
    let shape = sateen_plan::shape::broadcast("cross", a.shape(), b.shape())?;
    let at = |x: &Term, i: usize| Value(x.narrow(-1, i % 3, 1));
    let parts = [0, 1, 2].map(|i| at(&a, i + 1) * at(&b, i + 2) - at(&a, i + 2) * at(&b, i + 1));
    let [x, y, z] = parts.map(|part| part.0);
    Term::concat(&[&x?, &y?, &z?], -1)?.stretched("cross", &shape)?.moveaxis(&[-1], &[axis])
}

/// The matrix of the products of two vectors' elements.
pub fn outer(a: &Term, b: &Term) -> Result<Term> {
    ensure!(
        a.rank() == 1 && b.rank() == 1,
        Shape,
        "outer: shapes {:?} and {:?} are not both vectors",
        a.shape(),
        b.shape()
    );
    a.expand_dims(&[1])?.binary(Op::Multiply, b)
}

/// The sum of each matrix's diagonal that lies `offset` places above the main one, with dtypes as for `sum`.
pub fn trace(a: &Term, offset: isize, dtype: Option<DType>) -> Result<Term> {
    ensure!(a.rank() >= 2, Shape, "trace: shape {:?} is not that of matrices", a.shape());
    a.diagonal(offset)?.sum(Over::axes(&[-1]), dtype)
}
