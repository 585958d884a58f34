//! `fuse`: calls a function while the engine defers its operations, and runs those when it returns or raises.

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::gc::{PyTraverseError, PyVisit};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use sateen_engine::{Explanation, Fusing, forget_unused};

use crate::error::Result;
use crate::{Object, interrupt, run};

#[pyclass(frozen, subclass, module = "sateen._native", name = "_Fused")]
pub struct PyFused {
    function: Py<PyAny>,
}

#[pymethods]
impl PyFused {
    #[new]
    fn new(function: Py<PyAny>) -> PyFused {
        PyFused { function }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(&self, args: &Bound<'py, PyTuple>, kwargs: Option<&Bound<'py, PyDict>>) -> PyResult<Object<'py>> {
        let (py, fusing) = (args.py(), Fusing::start());
        let result = self.function.bind(py).call(args, kwargs);
        if result.as_ref().is_err_and(|error| error.is_instance_of::<PyKeyboardInterrupt>(py)) {
            // Ctrl-C outranks any failure of the work, which its arrays report when they are used.
            drop(fusing.end_with(|work| run::deferred(py, move || interrupt::after_ctrl_c(work))));
            return result;
        }
        let Err(error) = fusing.end_with(|work| run::deferred(py, work)) else { return result };
        // Unfused, the operation that failed would have raised first.
        let error = PyErr::from(error);
        match result {
            Ok(unfinished) => drop(unfinished),
            Err(later) => error.set_cause(py, Some(later)),
        }
        forget_unused();
        Err(error)
    }

    /// Calls the function, and describes the kernels that it launched.
    #[pyo3(signature = (*args, **kwargs))]
    fn explain(&self, args: &Bound<'_, PyTuple>, kwargs: Option<&Bound<'_, PyDict>>) -> Result<String> {
        run::flush(args.py())?;
        let explanation = Explanation::start()?;
        // Within another fused call, the results are computed only if they are still there at the flush.
        let _results = self.__call__(args, kwargs)?;
        run::flush(args.py())?;
        Ok(explanation.end()?)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        visit.call(&self.function)
    }
}
