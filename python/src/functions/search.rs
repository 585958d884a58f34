//! Taking and putting by index, sorting, searching and sets.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use sateen_engine::{IndexMode, Side, Unique, error};

use super::along_or_flat;
use super::manipulate::tuple_of;
use crate::argument::Int;
use crate::array::{PyArray, index};
use crate::error::Result;
use crate::operand::{self, AnyArray};
use crate::{Object, export, run};

fn index_mode(mode: &str) -> Result<IndexMode> {
    match mode {
        "raise" => Ok(IndexMode::Check),
        "clip" => Ok(IndexMode::Clip),
        "wrap" => Ok(IndexMode::Wrap),
        _ => Err(error!(Value, "the mode is \"raise\", \"clip\" or \"wrap\", not {mode:?}").into()),
    }
}

/// The slices at `indices` along an axis, or with no axis the elements at those row-major positions.
///
/// An index out of range raises `IndexError`, which waits for the device. The modes `"clip"` and `"wrap"` never wait.
#[pyfunction]
#[pyo3(signature = (x, indices, /, axis=None, *, mode="raise"))]
fn take(x: &Object<'_>, indices: &Object<'_>, axis: Option<Int>, mode: &str) -> Result<PyArray> {
    let (term, axis) = along_or_flat(&AnyArray::of(x)?.0, axis);
    let taken = term.take(&index::positions(indices, x)?, axis, index_mode(mode)?)?;
    run::detached(x.py(), || taken.eval()).map(PyArray::computed)
}

/// For each element of `indices`, which has the rank of `x`, the element at that position along an axis.
#[pyfunction]
#[pyo3(signature = (x, indices, /, axis=Int(-1), *, mode="raise"))]
#[pyo3(text_signature = "(x, indices, /, axis=-1, *, mode='raise')")]
fn take_along_axis(x: &Object<'_>, indices: &Object<'_>, axis: Int, mode: &str) -> Result<PyArray> {
    let taken = AnyArray::of(x)?.0.take_along_axis(&index::positions(indices, x)?, axis.0, index_mode(mode)?)?;
    run::detached(x.py(), || taken.eval()).map(PyArray::computed)
}

/// Writes `values` where `take` would read. Among duplicate indices the last wins, and an error changes nothing.
#[pyfunction]
#[pyo3(signature = (x, indices, values, /, *, axis=None, mode="raise"))]
fn put(x: &Bound<'_, PyArray>, indices: &Object<'_>, values: &Object<'_>, axis: Option<Int>, mode: &str) -> Result<()> {
    let (array, indices, values) = (x.get().array()?, index::positions(indices, x)?, index::assigned(values, x)?);
    let mode = index_mode(mode)?;
    run::detached(x.py(), || array.put(&indices, &values, axis.map(|axis| axis.0), mode))
}

macro_rules! sorts {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// It is always stable. NaNs are greatest, the two zeros are equal, and the work is done on the host.
        #[pyfunction]
        #[pyo3(signature = (x, /, axis=Some(Int(-1)), *, descending=false, stable=true))]
        #[pyo3(text_signature = "(x, /, axis=-1, *, descending=False, stable=True)")]
        fn $name(py: Python<'_>, x: AnyArray, axis: Option<Int>, descending: bool, stable: bool) -> Result<PyArray> {
            let (array, _) = (x.array()?, stable);
            let sorted = run::reading(py, array, || match axis {
                Some(axis) => array.$name(axis.0, descending),
                None => array.reshape(&[-1])?.$name(0, descending),
            });
            Ok(sorted?.into())
        }
    )*};
}

sorts! {
    /// A copy that is sorted along an axis.
    sort;
    /// The positions that sort an array along an axis.
    argsort;
}

/// Where each of `x2` would go in the sorted vector `x1`: before its equals with `side="left"`, else after them.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, side="left", *, sorter=None))]
fn searchsorted(x1: &Object<'_>, x2: &Object<'_>, side: &str, sorter: Option<&Object<'_>>) -> Result<PyArray> {
    let side = match side {
        "left" => Side::Left,
        "right" => Side::Right,
        _ => return Err(error!(Value, "searchsorted: the side is \"left\" or \"right\", not {side:?}").into()),
    };
    let mut terms = operand::terms(&[x1, x2])?;
    if let Some(sorter) = sorter {
        let order = index::positions(sorter, x1)?;
        terms[0] = run::detached(x1.py(), || terms[0].take(&order, 0, IndexMode::Check)?.eval())?.into();
    }
    run::eval(x1.py(), &terms[0].searchsorted(&terms[1], side)?, 0)
}

/// For each axis, the positions of the elements that are not zero. They are found on the host.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn nonzero(py: Python<'_>, x: AnyArray) -> Result<Bound<'_, PyTuple>> {
    let array = x.array()?;
    tuple_of(py, "nonzero", run::reading(py, array, || array.nonzero())?.into_iter().map(Ok))
}

/// Whether each element of `x1` equals some element of `x2`, or with `invert` none.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, *, invert=false))]
fn isin(x1: &Object<'_>, x2: &Object<'_>, invert: bool) -> Result<PyArray> {
    let terms = operand::terms(&[x1, x2])?;
    run::detached(x1.py(), || terms[0].isin(&terms[1], invert)?.eval()).map(PyArray::computed)
}

/// The distinct values in rising order, and then whichever of their first positions, the inverse and their counts are
/// wanted.
#[pyfunction]
fn _unique(py: Python<'_>, x: AnyArray, indices: bool, inverse: bool, counts: bool) -> Result<Bound<'_, PyTuple>> {
    let array = x.array()?;
    let parts = run::reading(py, array, || {
        let unique = Unique::of(array, indices || inverse)?;
        let wanted =
            [indices.then(|| unique.indices()), inverse.then(|| unique.inverse()), counts.then(|| unique.counts())];
        [unique.values()].into_iter().chain(wanted.into_iter().flatten()).collect::<sateen_engine::Result<Vec<_>>>()
    })?;
    tuple_of(py, "unique", parts.into_iter().map(Ok))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: take, take_along_axis, put, sort, argsort, searchsorted, nonzero, isin, _unique);
    Ok(())
}
