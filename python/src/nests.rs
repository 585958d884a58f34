//! Takes nests apart and builds them again, which every call of a gradient does several times. This module knows plain tuples
//! and lists, and asks `_nests.py` about any other container.

use pyo3::exceptions::{PyRecursionError, PyStopIteration};
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList, PyTuple};

use crate::array::PyArray;
use crate::{Object, export};

/// The most containers within each other. A nest that holds itself would otherwise overflow the stack.
const MAX_DEPTH: usize = 256;

/// What a container holds, or `None` for a leaf. The function `members` gives the same for what is not known here.
fn inside<'py>(members: &Object<'py>, nest: &Object<'py>, depth: usize) -> PyResult<Option<Vec<Object<'py>>>> {
    if depth > MAX_DEPTH {
        return Err(PyRecursionError::new_err(format!("a nest holds itself, or is more than {MAX_DEPTH} deep")));
    }
    Ok(if PyArray::of(nest).is_some() || nest.is(nest.py().get_type::<PyArray>()) {
        None
    } else if let Ok(list) = nest.cast_exact::<PyList>() {
        Some(list.iter().collect())
    } else if let Ok(tuple) = nest.cast_exact::<PyTuple>() {
        Some(tuple.iter().collect())
    } else if nest.is_none() {
        Some(Vec::new())
    } else {
        members.call1((nest,))?.extract()?
    })
}

/// The leaves of a nest, in order.
#[pyfunction]
fn _leaves<'py>(members: &Object<'py>, nest: Object<'py>) -> PyResult<Vec<Object<'py>>> {
    let (mut waiting, mut leaves) = (vec![(nest, 0)], Vec::new());
    while let Some((nest, depth)) = waiting.pop() {
        match inside(members, &nest, depth)? {
            Some(items) => waiting.extend(items.into_iter().rev().map(|item| (item, depth + 1))),
            None => leaves.push(nest),
        }
    }
    Ok(leaves)
}

/// A nest like `model`, with the next items of `new` as its leaves. `like(container, items)` makes any other container.
#[pyfunction]
fn _rebuild<'py>(
    members: &Object<'py>,
    like: &Object<'py>,
    model: &Object<'py>,
    mut new: Bound<'py, PyIterator>,
) -> PyResult<Object<'py>> {
    rebuilt([members, like], model, &mut new, 0)
}

fn rebuilt<'py>(
    helpers @ [members, like]: [&Object<'py>; 2],
    model: &Object<'py>,
    new: &mut Bound<'py, PyIterator>,
    depth: usize,
) -> PyResult<Object<'py>> {
    let Some(mut items) = inside(members, model, depth)? else {
        return new.next().unwrap_or_else(|| Err(PyStopIteration::new_err(())));
    };
    for item in &mut items {
        *item = rebuilt(helpers, item, new, depth + 1)?;
    }
    Ok(if model.is_exact_instance_of::<PyList>() {
        PyList::new(model.py(), items)?.into_any()
    } else if model.is_exact_instance_of::<PyTuple>() {
        PyTuple::new(model.py(), items)?.into_any()
    } else if model.is_none() {
        model.clone()
    } else {
        like.call1((model, items))?
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: _leaves, _rebuild);
    Ok(())
}
