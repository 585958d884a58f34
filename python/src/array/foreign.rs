//! Operators whose other operand Sateen should not take for plain numbers.

use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use super::PyArray;
use crate::cached::intern;
use crate::error::Result;
use crate::{Object, argument, host, numpy, operand};

/// Who computes an operator, in rising order of precedence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Computer {
    Sateen,
    /// The operator is applied again, with a NumPy array in the place of Sateen's. That suits a masked array, a time, a
    /// data frame or a sparse matrix, which all know what to do with one.
    Numpy,
    /// The operand's own class is given Sateen's array: it is lazy, as Dask's is, or no array at all.
    Operand,
}

#[inline]
fn computer(object: &Object<'_>) -> PyResult<Computer> {
    let is_own = object.is_exact_instance_of::<PyArray>() || operand::number(object).is_some();
    if is_own || argument::is_plain_list(object) { Ok(Computer::Sateen) } else { computer_of_other(object) }
}

fn computer_of_other(object: &Object<'_>) -> PyResult<Computer> {
    let py = object.py();
    if numpy::is_numpys(object)? {
        return Ok(if numpy::is_plain(object)? { Computer::Sateen } else { Computer::Numpy });
    }
    let (ufunc, priority) = (intern!(py, "__array_ufunc__"), intern!(py, "__array_priority__"));
    let ufunc = object.get_type().getattr_opt(ufunc)?;
    if ufunc.as_ref().is_some_and(|ufunc| ufunc.is_none()) || object.hasattr(intern!(py, "__dask_graph__"))? {
        return Ok(Computer::Operand);
    }
    let has_elements = host::has_elements(object)?;
    let knows_numpy = match ufunc {
        // CuPy's arrays are plain numbers, and NumPy could not reach them.
        Some(_) => !object.hasattr(intern!(py, "__cuda_array_interface__"))?,
        None => !has_elements && object.hasattr(priority)?,
    };
    Ok(match (knows_numpy && numpy::is_imported(py)?, has_elements) {
        (true, _) => Computer::Numpy,
        (false, true) => Computer::Sateen,
        (false, false) => Computer::Operand,
    })
}

/// Whether these are a list or a tuple and a computed integer. As with NumPy's scalars, `[0] * x.sum()` repeats the list.
#[inline]
fn is_repetition(sequence: &Object<'_>, count: &Object<'_>) -> bool {
    let is_count = |count: &PyArray| count.is_rebound() && count.element_type().is_integer();
    (sequence.is_instance_of::<PyList>() || sequence.is_instance_of::<PyTuple>())
        && PyArray::of(count).is_some_and(is_count)
}

/// The result of the operator that the function `name` is, unless Sateen is to compute it.
#[inline]
pub fn operator<'py>(name: &str, a: &Object<'py>, b: &Object<'py>) -> Result<Option<Object<'py>>> {
    let py = a.py();
    if name == "multiply" && (is_repetition(a, b) || is_repetition(b, a)) {
        return Ok(Some(py.NotImplemented().into_bound(py)));
    }
    Ok(match computer(a)?.max(computer(b)?) {
        Computer::Sateen => None,
        Computer::Numpy => Some(py.import("sateen._numpy")?.call_method1("operate", (name, a, b))?),
        Computer::Operand => Some(py.NotImplemented().into_bound(py)),
    })
}
