//! Taking and putting by index, sorting, searching and sets.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use sateen_engine::{Combine, IndexMode, Side, Unique, Views};

use super::along_or_flat;
use super::manipulate::tuple_of;

use crate::argument::{Int, named};
use crate::array::{PyArray, index};
use crate::error::{Result, require};
use crate::operand::{self, AnyArray};
use crate::{Object, export, run};

fn index_mode(mode: &str) -> Result<IndexMode> {
    named("the mode", &[("raise", IndexMode::Check), ("clip", IndexMode::Clip), ("wrap", IndexMode::Wrap)], mode)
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

macro_rules! combining {
    ($($(#[$doc:meta])* $name:ident: $combine:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// It works in place, and `index` is whatever `x[index]` takes. An index out of range raises `IndexError` before
        /// any write, which waits for the device. The modes `"clip"` and `"wrap"` do not.
        #[pyfunction]
        #[pyo3(signature = (x, index, values, /, *, mode="raise"))]
        fn $name(x: &Bound<'_, PyArray>, index: &Object<'_>, values: &Object<'_>, mode: &str) -> Result<()> {
            let (array, keys, values) = (x.get().array()?, index::keys(index, x)?, operand::beside(values, x)?);
            let mode = index_mode(mode)?;
            run::detached(x.py(), || array.combine_at(&keys, &values, Combine::$combine, mode))
        }
    )*};
}

combining! {
    /// Adds to each element of `x[index]` the `sum` of all the values that go to it, in their order.
    add_at: Add;
    /// Makes each element of `x[index]` the least of itself and all the values that go to it.
    minimum_at: Minimum;
    /// Makes each element of `x[index]` the greatest of itself and all the values that go to it.
    maximum_at: Maximum;
}

/// For each of `count` segments, the `sum` of the slices of `values` that the integers `segments` put in it, in their order.
///
/// `segments` has the leading axes of `values`, which one of `count` replaces. `mode` is as for `take`.
#[pyfunction]
#[pyo3(signature = (values, segments, /, count, *, mode="raise"))]
fn segment_sum(values: &Object<'_>, segments: &Object<'_>, count: Int, mode: &str) -> Result<PyArray> {
    let (slices, bins) = (operand::beside(values, segments)?, index::positions(segments, values)?);
    let sums = slices.segment_sum(&bins, count.count("segment_sum")?, index_mode(mode)?)?;
    run::detached(values.py(), || sums.eval()).map(PyArray::computed)
}

macro_rules! sorts {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// It is always stable. NaNs are greatest, and the two zeros are equal.
        #[pyfunction]
        #[pyo3(signature = (x, /, axis=Some(Int(-1)), *, descending=false, stable=true))]
        #[pyo3(text_signature = "(x, /, axis=-1, *, descending=False, stable=True)")]
        fn $name(py: Python<'_>, x: AnyArray, axis: Option<Int>, descending: bool, stable: bool) -> Result<PyArray> {
            let ((term, axis), _) = (along_or_flat(&x.0, axis), stable);
            run::eval(py, &term.$name(axis, descending)?, 0)
        }
    )*};
}

sorts! {
    /// A copy that is sorted along an axis.
    sort;
    /// The positions that sort an array along an axis.
    argsort;
}

#[pyfunction]
fn _top_k<'py>(py: Python<'py>, x: AnyArray, k: Int, axis: Int, mode: &str) -> Result<Bound<'py, PyTuple>> {
    let largest = named("top_k: the mode", &[("largest", true), ("smallest", false)], mode)?;
    let (values, positions) = x.0.top_k(k.count("top_k")?, axis.0, largest)?;
    Ok(PyTuple::new(py, run::together(py, &[values, positions], x.0.size())?)?)
}

/// Where each of `x2` would go in the sorted vector `x1`: before its equals with `side="left"`, else after them.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, side="left", *, sorter=None))]
fn searchsorted(x1: &Object<'_>, x2: &Object<'_>, side: &str, sorter: Option<&Object<'_>>) -> Result<PyArray> {
    let side = named("searchsorted: the side", &[("left", Side::Left), ("right", Side::Right)], side)?;
    let mut terms = operand::terms(&[x1, x2])?;
    if let Some(sorter) = sorter {
        let order = index::positions(sorter, x1)?;
        let (given, wanted) = (order.shape(), terms[0].shape());
        require!(given == wanted, Shape, "searchsorted: a sorter of shape {given:?} does not fit shape {wanted:?}");
        terms[0] = run::detached(x1.py(), || terms[0].take(&order, 0, IndexMode::Check)?.eval())?.into();
    }
    run::eval(x1.py(), &terms[0].searchsorted(&terms[1], side)?, 0)
}

/// For each axis, the positions of the elements that are not zero. It waits for the device to learn how many.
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
    export!(module: add_at, minimum_at, maximum_at, segment_sum, _top_k);
    Ok(())
}
