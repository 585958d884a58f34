//! Matrix and vector products.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use sateen_engine::{Term, Views};

use super::Delivered;
use crate::argument::{Int, Ints};
use crate::array::{PyArray, foreign, object};
use crate::dtype::{AnyDType, given};
use crate::error::{Result, require};
use crate::run::{self, Out};
use crate::{Object, export, operand};

fn multiply<'py>(
    a: &Object<'py>,
    b: &Object<'py>,
    exact: bool,
    dtype: Option<AnyDType>,
    out: Out<'_, 'py>,
) -> Delivered<'py> {
    let (py, terms) = (a.py(), operand::terms(&[a, b])?);
    if let (None, None, false, Some(a), Some(b)) =
        (dtype, out.array, out.accumulate, terms[0].as_array(), terms[1].as_array())
        && let Some(product) = a.matmul_small(b)
    {
        return object::computed(py, product?);
    }
    let product = terms[0].matmul(&terms[1], exact, given(dtype))?;
    // A multiply-add takes about a sixteenth of the time of an element of other work.
    let size = product.size().saturating_mul(terms[0].shape().last().map_or(1, |&inner| inner)) / 16;
    out.deliver_exact(py, "matmul", &product, size)
}

/// `a @ b`, written to `out` if there is one.
pub fn operator<'py>(a: &Object<'py>, b: &Object<'py>, out: Option<&Bound<'py, PyArray>>) -> Result<Object<'py>> {
    if out.is_none()
        && let Some(result) = foreign::operator("matmul", a, b)?
    {
        return Ok(result);
    }
    Ok(multiply(a, b, false, None, Out { array: out, accumulate: false })?.into_any())
}

macro_rules! products {
    ($($(#[$doc:meta])* $name:ident $exact:literal;)*) => {$(
        $(#[$doc])*
        ///
        /// `dtype` may widen the result. With `accumulate=True`, it is added to `out`.
        #[pyfunction]
        #[pyo3(signature = (x1, x2, /, *, dtype=None, out=None, accumulate=false))]
        fn $name<'py>(
            x1: &Object<'py>,
            x2: &Object<'py>,
            dtype: Option<AnyDType>,
            out: Option<&Bound<'py, PyArray>>,
            accumulate: bool,
        ) -> Delivered<'py> {
            multiply(x1, x2, $exact, dtype, Out { array: out, accumulate })
        }
    )*};
}

products! {
    /// The matrix product, batched over broadcast leading axes. Its bits are the same on every device, but for `float16`
    /// and `bfloat16` on a GPU.
    matmul false;
    /// `matmul`, with the same bits on every device for `float16` and `bfloat16` too.
    matmul_exact true;
}

/// The sum along one axis of `conj(x1) * x2`.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, *, axis=Int(-1)), text_signature = "(x1, x2, /, *, axis=-1)")]
fn vecdot<'py>(x1: &Object<'py>, x2: &Object<'py>, axis: Int) -> Delivered<'py> {
    let (py, terms) = (x1.py(), operand::terms(&[x1, x2])?);
    if let (-1, Some(a), Some(b)) = (axis.0, terms[0].as_array(), terms[1].as_array())
        && let Some(product) = a.vecdot_small(b)
    {
        return object::computed(py, product?);
    }
    run::eval(py, &terms[0].vecdot(&terms[1], axis.0)?, terms[0].size().max(terms[1].size()))?.into_object(py)
}

/// Sums the products over pairs of axes: the last `axes` of `x1` and the first of `x2`, or those in two sequences.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, axes=None), text_signature = "(x1, x2, /, axes=2)")]
fn tensordot(x1: &Object<'_>, x2: &Object<'_>, axes: Option<&Object<'_>>) -> Result<PyArray> {
    let terms = operand::terms(&[x1, x2])?;
    let (a, b): (&Term, &Term) = (&terms[0], &terms[1]);
    let [left, right] = match (axes, axes.map_or(Ok(Some(Int(2))), Int::if_integer)?) {
        (Some(pair), None) => pair.extract::<[Ints; 2]>()?,
        (_, count) => {
            let count = count.map_or(Ok(0), |count| count.count("tensordot"))?;
            let enough = count <= a.rank().min(b.rank());
            require!(
                enough,
                Shape,
                "tensordot: shapes {:?} and {:?} do not both have {count} axes",
                a.shape(),
                b.shape()
            );
            [Ints((-(count as isize)..0).collect()), Ints((0..count as isize).collect())]
        }
    };
    run::eval(x1.py(), &a.tensordot(b, &left.0, &right.0)?, a.size().max(b.size()))
}

/// Multiplies the operands, and sums over the axes that `subscripts` does not name in the result, as NumPy's does.
///
/// They are multiplied two at a time, in an order that needs few multiplications, with the same bits on every device.
/// The result is never a view. `optimize` is taken for NumPy's sake, and changes nothing.
#[pyfunction]
#[pyo3(signature = (subscripts, /, *operands, dtype=None, out=None, optimize=None))]
fn einsum<'py>(
    subscripts: &str,
    operands: &Bound<'py, PyTuple>,
    dtype: Option<AnyDType>,
    out: Option<&Bound<'py, PyArray>>,
    optimize: Option<&Object<'py>>,
) -> Delivered<'py> {
    let (terms, _) = (operand::listed("einsum", operands)?, optimize);
    let product = Term::einsum(subscripts, &terms.iter().collect::<Vec<_>>(), given(dtype))?;
    // No step multiplies more often than this.
    let size = terms.iter().map(Term::size).fold(1, usize::saturating_mul);
    Out { array: out, accumulate: false }.deliver_exact(operands.py(), "einsum", &product, size)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: matmul, matmul_exact, vecdot, tensordot, einsum);
    Ok(())
}
