//! Lets a script that was written for NumPy take a computed number for one of NumPy's scalars.
//!
//! NumPy's `float64` is a `float`, and scripts branch on that. No class can derive from both `float` and the array, but
//! `isinstance` also believes an object's `__class__`. Only a module that has imported `sateen.numpy` is given such a class:
//! other code must still find an array, and `json` would go on to read the object as a `float`.

use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyDict, PyFloat, PyTuple};
use sateen_math::{DType, Kind};

use super::PyArray;
use crate::cached::{Cached, intern};
use crate::{Object, export};

/// What a module that has imported `sateen.numpy` holds one of.
static SIGNS: Cached<Py<PyTuple>> = Cached::new();

/// Whether the running Python code belongs to such a module.
fn is_numpy_script(py: Python<'_>) -> PyResult<bool> {
    static FRAME: Cached<Py<PyAny>> = Cached::new();
    let Some(signs) = SIGNS.get() else { return Ok(false) };
    let mut frame = FRAME.import(py, "sys", "_getframe")?.call0()?;
    loop {
        let globals = frame.getattr(intern!(py, "f_globals"))?.cast_into::<PyDict>()?;
        let name = globals.get_item(intern!(py, "__name__"))?;
        match name.as_ref().map_or(Ok(""), |name| name.extract())? {
            // An abstract class, such as `numbers.Real`, asks on its caller's behalf.
            "abc" => frame = frame.getattr(intern!(py, "f_back"))?,
            name if name.starts_with("sateen.") || name == "sateen" => return Ok(false),
            _ => {
                return Ok(globals.iter().any(|(_, value)| signs.bind(py).iter_borrowed().any(|sign| sign.is(&value))));
            }
        }
    }
}

#[pymethods]
impl PyArray {
    #[getter(__class__)]
    fn class<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let dtype = self.element_type();
        let abstract_class = match dtype.kind() {
            _ if !self.is_rebound() || dtype == DType::Bool || !is_numpy_script(py).unwrap_or(false) => {
                return Ok(py.get_type::<PyArray>().into_any());
            }
            _ if dtype == DType::F64 => return Ok(py.get_type::<PyFloat>().into_any()),
            _ if dtype == DType::Complex128 => return Ok(py.get_type::<PyComplex>().into_any()),
            Kind::Complex => "Complex",
            Kind::Real => "Real",
            _ => "Integral",
        };
        py.import("numbers")?.getattr(abstract_class)
    }
}

/// Names the objects by which a module shows that it has imported `sateen.numpy`.
#[pyfunction]
#[pyo3(signature = (*signs))]
fn _know_numpy_scripts_by(signs: Bound<'_, PyTuple>) {
    SIGNS.get_or_init(signs.py(), || signs.clone().unbind());
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: _know_numpy_scripts_by);
    Ok(())
}
