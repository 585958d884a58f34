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
use sateen_engine::{Array, Trace};
use sateen_math::Scalar;
use smallvec::SmallVec;

use crate::array::PyArray;
use crate::error::{Result, require};
use crate::{Object, export, host, operand, run};
use traced::{Operands, Traced};
use tree::{Objects, Tree};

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
    /// The list is replaced rather than changed, so that no Python code runs while this is locked.
    traces: Mutex<Arc<Vec<Arc<Traced>>>>,
}

impl PyFused {
    /// Finds or makes the trace for a call, and passes it to `act` with the call's arrays, numbers and operands.
    #[inline]
    fn with_trace<'py, T>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
        act: impl FnOnce(&Traced, &[&Array], &[Object<'py>], &Operands) -> Result<T>,
    ) -> Result<T> {
        let (py, mut tree) = (args.py(), Tree::default());
        tree.add_call(args, kwargs)?;
        if !tree.arrays.iter().all(|array| array.is_exact_instance_of::<PyArray>()) {
            let device = operand::first_device(&tree.arrays.iter().collect::<Vec<_>>());
            for object in tree.arrays.iter_mut().filter(|array| !array.is_exact_instance_of::<PyArray>()) {
                *object = Bound::new(py, PyArray::from(host::asarray(object, None, device.clone(), None)?))?.into_any();
            }
        }
        let mut arrays: SmallVec<[&Array; 8]> = SmallVec::new();
        for array in tree.arrays.iter().filter_map(|object| object.cast_exact::<PyArray>().ok()) {
            arrays.push(array.get().array()?);
        }
        let traces = self.traces.lock().clone();
        let (mut numbers, mut operands, mut variants) = (Objects::new(), Operands::new(), Vec::new());
        for traced in traces.iter().rev().filter(|traced| traced.is_like(&tree.nodes, &arrays)) {
            if traced.admits(py, &tree, &mut numbers) && !traced.is_stale(py) && traced.bind(&numbers, &mut operands) {
                return act(traced, &arrays, &numbers, &operands);
            }
            numbers.clear();
            operands.clear();
            variants.push(traced);
        }
        let traced = Arc::new(Traced::new(self.function.bind(py), &tree, &arrays, &mut numbers)?);
        require!(traced.bind(&numbers, &mut operands), Value, "fuse: a number changed while the function was traced");
        self.keep(py, &traced, variants.get(VARIANTS - 1).copied());
        act(&traced, &arrays, &numbers, &operands)
    }

    /// Keeps a new trace, in place of `oldest` and of any that are stale.
    #[cold]
    fn keep(&self, py: Python<'_>, traced: &Arc<Traced>, oldest: Option<&Arc<Traced>>) {
        let earlier = self.traces.lock().clone();
        let useful = |old: &&Arc<Traced>| !old.is_stale(py) && !oldest.is_some_and(|oldest| Arc::ptr_eq(old, oldest));
        let recent = &earlier[earlier.len().saturating_sub(TRACES - 1)..];
        let kept = Arc::new(recent.iter().filter(useful).chain([traced]).cloned().collect());
        let replaced = std::mem::replace(&mut *self.traces.lock(), kept);
        drop(replaced);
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
        self.with_trace(args, kwargs, |traced, arrays, numbers, operands| traced.run(py, arrays, numbers, operands))
    }

    /// Describes the kernels that a call with these arguments launches. It runs none of them.
    #[pyo3(signature = (*args, **kwargs))]
    fn explain(&self, args: &Bound<'_, PyTuple>, kwargs: Option<&Bound<'_, PyDict>>) -> Result<String> {
        self.with_trace(args, kwargs, |traced, _, _, _| Ok(traced.explain()))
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
