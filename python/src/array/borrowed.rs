//! Makes functions of the namespace serve as methods of the array, so that `x.std(0)` is `std(x, 0)`.

use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::Object;
use crate::array::PyArray;
use crate::cached::Cached;

/// Each method's name and its function's, where they differ.
const METHODS: &str = "astype clip conj conjugate=conj cumprod cumsum \
                       diagonal nonzero put repeat round searchsorted squeeze std swapaxes take var";

#[pyclass(frozen, module = "sateen._native")]
struct Method(Py<PyAny>);

#[pymethods]
impl Method {
    fn __get__<'py>(
        &self,
        py: Python<'py>,
        array: &Object<'py>,
        _class: Option<&Object<'py>>,
    ) -> PyResult<Object<'py>> {
        static BOUND: Cached<Py<PyType>> = Cached::new();
        let function = self.0.bind(py);
        if array.is_none() {
            Ok(function.clone())
        } else {
            BOUND.import(py, "types", "MethodType")?.call1((function, array))
        }
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let class = module.py().get_type::<PyArray>();
    METHODS.split_whitespace().try_for_each(|entry| {
        let (method, function) = entry.split_once('=').unwrap_or((entry, entry));
        class.setattr(method, Method(module.getattr(function)?.unbind()))
    })
}
