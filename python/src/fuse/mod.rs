//! `fuse`: finds or makes the trace for a call, and runs it.
//!
//! The engine traces the work on arrays. `sateen._numbers` traces the arithmetic among plain numbers, and
//! `sateen._captures` lists what the function reads besides its arguments.

mod traced;
mod tree;

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::gc::{PyTraverseError, PyVisit};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyInt, PyTuple, PyType};
use sateen_engine::{Argument, Signature, Trace, error};
use sateen_math::Scalar;
use smallvec::SmallVec;

use crate::array::PyArray;
use crate::error::Result;
use crate::{Object, export, host, operand, run};
use traced::{Arguments, Call, Traced};
use tree::Tree;

/// The most traces that a function keeps, and the most of those that differ only in numbers and fixed objects.
const TRACES: usize = 256;
const VARIANTS: usize = 32;

pub fn is_traced_number(object: &Object<'_>) -> PyResult<bool> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    Ok(object.get_type().is(CLASS.import(object.py(), "sateen._numbers", "Number")?))
}

/// If this is a traced number, its value, which the trace then holds only for.
pub fn pinned<'py>(object: &Object<'py>) -> PyResult<Option<Object<'py>>> {
    is_traced_number(object)?.then(|| object.call_method0(intern!(object.py(), "_pin"))).transpose()
}

/// If this is a traced number, what stands for it in an operation.
pub fn traced_operand<'py>(object: &Object<'py>) -> PyResult<Option<Object<'py>>> {
    if run::is_merging() || !Trace::is_active() {
        return pinned(object);
    }
    is_traced_number(object)?.then(|| object.call_method0(intern!(object.py(), "_operand"))).transpose()
}

/// The value of a number that a kernel can take: one of Python's of up to 64 bits, or one of NumPy's.
#[inline]
fn operand_value(number: &Object<'_>) -> Option<Scalar> {
    let other = || (!number.is_exact_instance_of::<PyInt>()).then(|| operand::scalar("fuse", number).ok())?;
    operand::number(number).or_else(other)
}

/// Adds a number to the arguments of the active trace, and gives its stand-in; `None` if no kernel can take it.
#[pyfunction]
fn _add_number(number: &Object<'_>) -> Result<Option<PyArray>> {
    let Some(value) = operand_value(number) else { return Ok(None) };
    let weak = Trace::number(value)?;
    Ok(Some(PyArray::lazy(if operand::number(number).is_some() { weak } else { weak.cast(value.dtype())? })))
}

/// Whether an object is an array that only stands for one in a trace.
#[pyfunction]
fn _is_traced(object: &Object<'_>) -> bool {
    object
        .cast_exact::<PyArray>()
        .is_ok_and(|array| array.get().term().as_array().is_none_or(|array| array.is_traced()))
}

/// A function with its traces, the most recently made last.
#[pyclass(frozen, subclass, module = "sateen._native", name = "_Fused")]
pub struct PyFused {
    function: Py<PyAny>,
    /// No Python code runs while this is locked.
    traces: Mutex<Vec<Arc<Traced>>>,
}

impl PyFused {
    #[inline]
    fn prepare<'py>(
        &self,
        py: Python<'py>,
        tree: &Tree<'py>,
        arguments: &mut Arguments,
    ) -> Result<(Arc<Traced>, Call<'py>)> {
        for object in &tree.arrays {
            arguments.push(Argument::Array(match object.cast_exact::<PyArray>() {
                Ok(array) => array.get().array()?.clone(),
                Err(_) => {
                    host::asarray(object, None, operand::first_device(&tree.arrays.iter().collect::<Vec<_>>()), None)?
                }
            }));
        }
        let signature = Signature::of(arguments);
        let alike: SmallVec<[Arc<Traced>; 2]> =
            self.traces.lock().iter().rev().filter(|traced| traced.is_like(&tree.nodes, &signature)).cloned().collect();
        for traced in &alike {
            if let Some(call) = traced.admit(py, tree)?
                && !traced.is_stale(py)
                && traced.bind(&call, arguments)
            {
                return Ok((traced.clone(), call));
            }
        }
        self.trace(py, tree, arguments, alike.get(VARIANTS - 1))
    }

    /// Makes a new trace, which takes the place of `oldest` and of any that are stale.
    #[cold]
    fn trace<'py>(
        &self,
        py: Python<'py>,
        tree: &Tree<'py>,
        arguments: &mut Arguments,
        oldest: Option<&Arc<Traced>>,
    ) -> Result<(Arc<Traced>, Call<'py>)> {
        let (traced, call) = Traced::new(self.function.bind(py), tree, arguments)?;
        if !traced.bind(&call, arguments) {
            return Err(error!(Value, "fuse: a number changed while the function was traced").into());
        }
        let (traced, earlier) = (Arc::new(traced), self.traces.lock().clone());
        let useful = |old: &&Arc<Traced>| !old.is_stale(py) && !oldest.is_some_and(|oldest| Arc::ptr_eq(old, oldest));
        let kept = earlier[earlier.len().saturating_sub(TRACES - 1)..]
            .iter()
            .filter(useful)
            .chain([&traced])
            .cloned()
            .collect();
        let replaced = std::mem::replace(&mut *self.traces.lock(), kept);
        drop(replaced);
        Ok((traced, call))
    }
}

#[pymethods]
impl PyFused {
    #[new]
    fn new(function: Py<PyAny>) -> PyFused {
        PyFused { function, traces: Mutex::default() }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(&self, args: &Bound<'py, PyTuple>, kwargs: Option<&Bound<'py, PyDict>>) -> Result<Object<'py>> {
        let py = args.py();
        if Trace::is_active() || run::is_merging() {
            return Ok(self.function.bind(py).call(args, kwargs)?);
        }
        let mut arguments = Arguments::new();
        let (traced, call) = self.prepare(py, &Tree::of_call(args, kwargs)?, &mut arguments)?;
        traced.run(py, &call, &arguments)
    }

    /// Describes the kernels that a call with these arguments launches. It runs none of them.
    #[pyo3(signature = (*args, **kwargs))]
    fn explain(&self, args: &Bound<'_, PyTuple>, kwargs: Option<&Bound<'_, PyDict>>) -> Result<String> {
        let mut arguments = Arguments::new();
        self.prepare(args.py(), &Tree::of_call(args, kwargs)?, &mut arguments)?.0.explain(&arguments)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        visit.call(&self.function)?;
        self.traces.try_lock().map_or(Ok(()), |traces| traces.iter().try_for_each(|traced| traced.traverse(visit)))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: _add_number, _is_traced);
    Ok(())
}
