//! `x[key]` and `x[key] = value`.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PyList, PySlice, PyTuple};
use sateen_engine::{Index, Key, MAX_RANK, Term, Views, error};
use sateen_math::DType;
use smallvec::SmallVec;

use crate::argument::Int;
use crate::array::PyArray;
use crate::error::{Result, require, type_name};
use crate::{Object, operand, run};

type Keys = SmallVec<[Key; 4]>;

fn bound(value: Object<'_>) -> Result<Option<isize>> {
    Ok(if value.is_none() { None } else { Some(Int::of(&value)?.0) })
}

fn key(entry: &Object<'_>, array: &Object<'_>) -> Result<Key> {
    let py = entry.py();
    Ok(Key::Basic(if entry.is_exact_instance_of::<PyInt>() {
        Index::At(Int::of(entry)?.0)
    } else if entry.is_exact_instance_of::<PySlice>() {
        let part = |name| bound(entry.getattr(name)?);
        let (start, stop) = (part(intern!(py, "start"))?, part(intern!(py, "stop"))?);
        Index::Range { start, stop, step: part(intern!(py, "step"))?.unwrap_or(1) }
    } else if entry.is_none() {
        Index::NewAxis
    } else if entry.is_exact_instance_of::<PyEllipsis>() {
        Index::Ellipsis
    } else {
        return other_key(entry, array);
    }))
}

fn other_key(entry: &Object<'_>, array: &Object<'_>) -> Result<Key> {
    if let Ok(positions) = entry.cast_exact::<PyArray>() {
        return Ok(Key::Array(positions.get().term().clone()));
    }
    if !entry.is_exact_instance_of::<PyBool>()
        && let Ok(Int(position)) = Int::of(entry)
    {
        return Ok(Key::Basic(Index::At(position)));
    }
    positions(entry, array).map(Key::Array)
}

/// An array or a list that indexes `array`.
pub fn positions(entry: &Object<'_>, array: &Object<'_>) -> Result<Term> {
    let term = operand::beside(entry, array).map_err(|error| match error.is_type_error(entry.py()) {
        true => error!(Index, "a {} is no index: use integers, slices, None, ... or arrays", type_name(entry)).into(),
        false => error,
    })?;
    // An empty list has no integers in it to say what it is.
    let untyped = term.size() == 0 && (entry.is_instance_of::<PyList>() || entry.is_instance_of::<PyTuple>());
    Ok(term.cast(if untyped { DType::I64 } else { term.dtype() })?)
}

fn keys(index: &Object<'_>, array: &Object<'_>) -> Result<Keys> {
    let Ok(entries) = index.cast::<PyTuple>() else { return [key(index, array)].into_iter().collect() };
    require!(entries.len() <= 2 * MAX_RANK + 1, Index, "{} indices are too many for any array", entries.len());
    entries.iter().map(|entry| key(&entry, array)).collect()
}

/// The keys, if they make a view.
fn basic(keys: &[Key]) -> Option<SmallVec<[Index; 4]>> {
    keys.iter().map(|key| if let Key::Basic(index) = key { Some(*index) } else { None }).collect()
}

pub fn get(this: &Bound<'_, PyArray>, index: &Object<'_>) -> Result<PyArray> {
    let (term, array, keys) = (this.get().term(), this.get().array()?, keys(index, this)?);
    let Some(indices) = basic(&keys) else {
        return run::detached(this.py(), || term.index(&keys)?.eval()).map(PyArray::from);
    };
    let view = array.slice(&indices)?;
    // One element is a value, as in NumPy, so that `x[i], x[j] = x[j], x[i]` swaps.
    Ok(if view.rank() == 0 && !indices.contains(&Index::Ellipsis) { view.copy()? } else { view }.into())
}

pub fn set(this: &Bound<'_, PyArray>, index: &Object<'_>, value: &Object<'_>) -> Result<()> {
    let (py, array, keys) = (this.py(), this.get().array()?, keys(index, this)?);
    let value = assigned(value, this)?;
    let Some(indices) = basic(&keys) else { return run::detached(py, || array.assign_at(&keys, &value)) };
    let view = array.slice(&indices)?;
    // `x[a:b] += y` ends by assigning the updated view to itself.
    if view.is_writable() && value.as_array().is_some_and(|source| source.is_same_view(&view)) {
        return Ok(());
    }
    match value.as_array().filter(|source| source.device() != view.device()) {
        Some(source) => run::detached(py, || view.copy_from(source)),
        None => run::assign(py, &view, &value, 0),
    }
}

/// A value to write to an array. The numbers in a list are made in the array's dtype, so that they round only once.
pub fn assigned(value: &Object<'_>, to: &Bound<'_, PyArray>) -> Result<Term> {
    if !value.is_instance_of::<PyList>() && !value.is_instance_of::<PyTuple>() {
        return operand::beside(value, to);
    }
    let array = to.get().array()?;
    Ok(crate::host::asarray(value, Some(array.dtype()), Some(array.device().clone()), None)?.into())
}
