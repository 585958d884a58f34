//! `x[key]` and `x[key] = value`.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PyList, PySlice, PyTuple};
use sateen_engine::{Array, Index, Key, MAX_RANK, Term, Views, Word, error, is_tracing};
use sateen_math::DType;
use smallvec::SmallVec;

use crate::argument::Int;
use crate::array::{PyArray, object};
use crate::error::{Result, require, type_name};
use crate::{Object, operand, run};

type Indices = SmallVec<[Index; 4]>;

/// An entry of an index, if it is one of Python's own kinds that make a view.
#[inline(always)]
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

#[inline(always)]
#[allow(unsafe_code)]
fn range(slice: &Bound<'_, PySlice>) -> PyResult<Index> {
    let (mut start, mut stop, mut step) = (0, 0, 0);
    // SAFETY: the GIL is held, and the object is a slice. A missing bound becomes one beyond that end.
    match unsafe { pyo3::ffi::PySlice_Unpack(slice.as_ptr(), &mut start, &mut stop, &mut step) } {
        0 => Ok(Index::Range { start: Some(start), stop: Some(stop), step }),
        _ => Err(PyErr::fetch(slice.py())),
    }
}

/// When a computed integer in an index, such as `x.argmax()`, is read, to be a position as Python's integers are.
#[derive(Clone, Copy, PartialEq)]
enum Reads {
    Never,
    IfAtHand,
    /// Wherever it has a value, so that `x[i]` is a view as it is in NumPy.
    Always,
}

fn other_key(entry: &Object<'_>, array: &Object<'_>, reads: Reads) -> Result<Key> {
    if let Some(positions) = PyArray::of(entry) {
        let is_position = reads != Reads::Never && positions.is_rebound() && positions.element_type().is_integer();
        return Ok(match is_position && (positions.known().is_some() || (reads == Reads::Always && !is_tracing())) {
            true => Key::Basic(Index::At(Int::of(entry)?.0)),
            false => Key::Array(positions.term().clone()),
        });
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
fn read(index: &Object<'_>, array: &Object<'_>, indices: &mut Indices, reads: Reads) -> Result<Option<Vec<Key>>> {
    let mut keys: Option<Vec<Key>> = None;
    let mut add = |entry: &Object<'_>| {
        let key = match plain(entry)? {
            Some(index) if keys.is_none() => {
                indices.push(index);
                return Ok(());
            }
            Some(index) => Key::Basic(index),
            None => other_key(entry, array, reads)?,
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
    Ok(read(index, array, &mut indices, Reads::Never)?.unwrap_or_else(|| indices.into_iter().map(Key::Basic).collect()))
}

/// The most axes of an array whose single elements take the short way.
const SHORT_RANK: usize = 6;

/// Calls `act` on an index that is an integer for each of `rank` axes, if it is one and its values are at hand.
#[inline(always)]
fn at_element<R>(index: &Object<'_>, rank: usize, act: impl FnOnce(&[isize]) -> Option<R>) -> Option<R> {
    #[inline(always)]
    fn position(entry: &Object<'_>) -> Option<isize> {
        match (operand::word(entry), PyArray::of(entry)) {
            // Where `act` can do anything, a computed number may stand for its array.
            (Some(Word::Whole(position, _)), _) => position.try_into().ok(),
            (None, Some(array)) => {
                array.known().filter(|value| value.dtype() == DType::I64)?.to::<i64>().try_into().ok()
            }
            _ => None,
        }
    }
    let Ok(entries) = index.cast_exact::<PyTuple>() else {
        return if rank == 1 { act(&[position(index)?]) } else { None };
    };
    let positions = &mut [0; SHORT_RANK];
    let positions = positions.get_mut(..rank).filter(|_| entries.len() == rank)?;
    for (place, entry) in positions.iter_mut().zip(entries.iter_borrowed()) {
        *place = position(&entry)?;
    }
    act(positions)
}

#[inline(always)]
pub fn get<'py>(this: &Bound<'py, PyArray>, index: &Object<'_>) -> Result<Bound<'py, PyArray>> {
    let (py, array) = (this.py(), this.get().array()?);
    if let Some(value) = at_element(
        index,
        array.rank(),
        #[inline(always)]
        |positions| array.element(positions),
    ) {
        return object::number(py, value);
    }
    get_part(this, array, index)
}

#[inline(never)]
fn get_part<'py>(this: &Bound<'py, PyArray>, array: &Array, index: &Object<'_>) -> Result<Bound<'py, PyArray>> {
    let py = this.py();
    let picked = match plain(index)? {
        Some(entry) => viewed(py, array, &[entry])?,
        None => get_any(this, array, index)?,
    };
    picked.into_object(py)
}

#[inline(never)]
fn get_any(this: &Bound<'_, PyArray>, array: &Array, index: &Object<'_>) -> Result<PyArray> {
    let mut indices = Indices::new();
    let Some(keys) = read(index, this, &mut indices, Reads::Always)? else { return viewed(this.py(), array, &indices) };
    match array.index_small(&keys, false) {
        Some(picked) => Ok(PyArray::computed(picked?)),
        None => {
            let general = || array.term().index(&keys)?.eval();
            run::detached(this.py(), || array.index_small(&keys, true).unwrap_or_else(general)).map(PyArray::computed)
        }
    }
}

/// What an index with no arrays gives.
#[inline(always)]
pub fn viewed(py: Python<'_>, array: &Array, indices: &[Index]) -> Result<PyArray> {
    let view = array.slice(indices)?;
    // One element is a value, as in NumPy, so that `x[i], x[j] = x[j], x[i]` swaps.
    Ok(if view.rank() == 0 && !indices.contains(&Index::Ellipsis) {
        run::eval(py, &view.into(), 0)?
    } else {
        view.into()
    })
}

#[inline(always)]
pub fn set(this: &Bound<'_, PyArray>, index: &Object<'_>, value: &Object<'_>) -> Result<()> {
    let array = this.get().array()?;
    let write =
        |positions: &[isize]| operand::known(value).and_then(|(value, weak)| array.set_element(positions, value, weak));
    at_element(index, array.rank(), write).map_or_else(|| set_any(this, array, index, value), Ok)
}

fn set_any(this: &Bound<'_, PyArray>, array: &Array, index: &Object<'_>, value: &Object<'_>) -> Result<()> {
    let (py, mut indices) = (this.py(), Indices::new());
    let (keys, value) = (read(index, this, &mut indices, Reads::IfAtHand)?, assigned(value, this)?);
    if let Some(keys) = keys {
        return match array.assign_at_small(&keys, &value, false) {
            Some(written) => Ok(written?),
            None => run::detached(py, || {
                array.assign_at_small(&keys, &value, true).unwrap_or_else(|| array.assign_at(&keys, &value))
            }),
        };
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
        let known =
            operand::known(value).filter(|&(_, weak)| !weak && to.get().array().is_ok_and(|to| to.device().is_cpu()));
        return known.map_or_else(|| operand::beside(value, to), |(value, _)| Ok(Term::scalar(value)));
    }
    let array = to.get().array()?;
    Ok(crate::host::asarray(value, Some(array.dtype()), Some(array.device().clone()), None)?.into())
}
