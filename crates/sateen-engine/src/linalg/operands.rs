//! Checks the operands of linear algebra, and gives them one dtype.

use sateen_math::DType;
use sateen_plan::{Result, ensure, shape};

use super::value::{Value, batched, extents};
use crate::node::Term;
use crate::views::Views;

/// The matrices `a` in the dtype that they promote to with `other`, where integers count as `f64`.
pub fn matrices(name: &str, a: &Term, other: &Term) -> Result<Term> {
    ensure!(a.rank() >= 2, Shape, "{name}: shape {:?} is not that of matrices", a.shape());
    let dtype = Term::result_type(&[a, other]).filter(|dtype| dtype.is_float()).unwrap_or(DType::F64);
    ensure!(dtype == dtype.compute(), DType, "{name}: not defined for {dtype}; cast to {}", dtype.compute());
    a.cast(dtype)
}

/// The same, for square ones.
pub fn squares(name: &str, a: &Term, other: &Term) -> Result<Term> {
    ensure!(
        matches!(a.shape(), [.., m, n] if m == n),
        Shape,
        "{name}: shape {:?} is not that of square matrices",
        a.shape()
    );
    matrices(name, a, other)
}

/// `a`, and the right sides `b` of its equations as matrices of its dtype. A vector is one column.
pub fn right_side(name: &str, a: &Term, b: &Term) -> Result<(Term, Value)> {
    let columns = if b.rank() == 1 { b.expand_dims(&[1])? } else { b.clone() };
    let fits = columns.rank() >= 2
        && extents(&columns)[0] == extents(a)[0]
        && shape::broadcast(name, &batched(a, &[]), &batched(&columns, &[])).is_ok();
    ensure!(fits, Shape, "{name}: matrices of shape {:?} do not fit a right side of shape {:?}", a.shape(), b.shape());
    Ok((a.clone(), Value(columns.cast(a.dtype()))))
}
