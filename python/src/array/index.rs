//! `x[key]` and `x[key] = value`.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PyList, PySlice, PyTuple};
use sateen_engine::{Index, Key, MAX_RANK, Term, Views, error};
use sateen_math::DType;
use smallvec::SmallVec;

use crate::argument::Int;
use crate::array::PyArray;
use crate::error::{Result, require, type_name};
use crate::{Object, operand, run};

type Indices = SmallVec<[Index; 4]>;

/// An entry of an index, if it is one of Python's own kinds that make a view.
#[inline]
fn plain(entry: &Object<'_>) -> Result<Option<Index>> {
    Ok(if let Ok(slice) = entry.cast_exact::<PySlice>() {
        Some(range(slice)?)
    } else if entry.is_exact_instance_of::<PyInt>() {
        Some(Index::At(Int::of(entry)?.0))
    } else if entry.is_none() {
        Some(Index::NewAxis)
    } else {
        entry.is_exact_instance_of::<PyEllipsis>().then_some(Index::Ellipsis)
    })
}

#[inline]
#[allow(unsafe_code)]
fn range(slice: &Bound<'_, PySlice>) -> PyResult<Index> {
    let (mut start, mut stop, mut step) = (0, 0, 0);
    // SAFETY: the GIL is held, and the object is a slice. A missing bound becomes one beyond that end.
    match unsafe { pyo3::ffi::PySlice_Unpack(slice.as_ptr(), &mut start, &mut stop, &mut step) } {
        0 => Ok(Index::Range { start: Some(start), stop: Some(stop), step }),
        _ => Err(PyErr::fetch(slice.py())),
    }
}

fn other_key(entry: &Object<'_>, array: &Object<'_>) -> Result<Key> {
    if let Ok(positions) = entry.cast_exact::<PyArray>() {
        return Ok(Key::Array(positions.get().term().clone()));
    }
    if !entry.is_exact_instance_of::<PyBool>()
        && let Some(Int(position)) = Int::if_integer(entry)?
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

/// Reads an index into `indices` if it makes a view, and otherwise gives its keys.
#[inline]
fn read(index: &Object<'_>, array: &Object<'_>, indices: &mut Indices) -> Result<Option<Vec<Key>>> {
    let mut keys: Option<Vec<Key>> = None;
    let mut add = |entry: &Object<'_>| {
        let key = match plain(entry)? {
            Some(index) => Key::Basic(index),
            None => other_key(entry, array)?,
        };
        match (key, &mut keys) {
            (Key::Basic(index), None) => indices.push(index),
            (key, keys) => keys.get_or_insert_with(|| indices.drain(..).map(Key::Basic).collect()).push(key),
        }
        Result::Ok(())
    };
    match index.cast::<PyTuple>() {
        Ok(entries) => {
            require!(entries.len() <= 2 * MAX_RANK + 1, Index, "{} indices are too many for any array", entries.len());
            entries.iter_borrowed().try_for_each(|entry| add(&entry))?;
        }
        Err(_) => add(index)?,
    }
    Ok(keys)
}

/// The keys of any index into `array`.
pub fn keys(index: &Object<'_>, array: &Object<'_>) -> Result<Vec<Key>> {
    let mut indices = Indices::new();
    Ok(read(index, array, &mut indices)?.unwrap_or_else(|| indices.into_iter().map(Key::Basic).collect()))
}

pub fn get(this: &Bound<'_, PyArray>, index: &Object<'_>) -> Result<PyArray> {
    let (term, array, mut indices) = (this.get().term(), this.get().array()?, Indices::new());
    if let Some(keys) = read(index, this, &mut indices)? {
        return run::detached(this.py(), || term.index(&keys)?.eval()).map(PyArray::computed);
    }
    let view = array.slice(&indices)?;
    // One element is a value, as in NumPy, so that `x[i], x[j] = x[j], x[i]` swaps.
    Ok(if view.rank() == 0 && !indices.contains(&Index::Ellipsis) {
        run::eval(this.py(), &view.into(), 0)?
    } else {
        view.into()
    })
}

pub fn set(this: &Bound<'_, PyArray>, index: &Object<'_>, value: &Object<'_>) -> Result<()> {
    let (py, array, mut indices) = (this.py(), this.get().array()?, Indices::new());
    let (keys, value) = (read(index, this, &mut indices)?, assigned(value, this)?);
    if let Some(keys) = keys {
        return run::detached(py, || array.assign_at(&keys, &value));
    }
    let view = if indices[..] == [Index::Ellipsis] { array.clone() } else { array.slice(&indices)? };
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
