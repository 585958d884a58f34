//! What `sateen.numpy` needs beyond the public functions.

use pyo3::gc::{PyTraverseError, PyVisit};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use sateen_engine::{DefaultMode, Layout, Views, print};

use crate::argument::Ints;
use crate::array::convert::PRINT_OPTIONS;
use crate::array::{PyArray, is_number};
use crate::cached::intern;
use crate::error::Result;
use crate::operand::{self, AnyArray};
use crate::{Object, export, run};

/// The base of `sateen.numpy.ufunc`. A call with only the operands goes straight to `function`, and any other to the
/// subclass's `_call`. A `__call__` in Python would take longer than the arithmetic on a number does.
#[pyclass(frozen, subclass, module = "sateen._native", name = "_Ufunc")]
struct Ufunc {
    #[pyo3(get, name = "_function")]
    function: Py<PyAny>,
    #[pyo3(get)]
    nin: usize,
}

#[pymethods]
impl Ufunc {
    #[new]
    fn new(function: Py<PyAny>, nin: usize) -> Ufunc {
        Ufunc { function, nin }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        match kwargs {
            None if args.len() == this.get().nin => this.get().function.bind(this.py()).call1(args),
            _ => this.call_method(intern!(this.py(), "_call"), args, kwargs),
        }
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        visit.call(&self.function)
    }
}

/// Whether an object is a computed array with no axes, which stands for one of NumPy's scalars.
#[pyfunction]
fn _is_number(object: &Object<'_>) -> bool {
    is_number(object)
}

#[pyfunction]
fn _isclose(a: &Object<'_>, b: &Object<'_>, relative: &Object<'_>, absolute: &Object<'_>) -> Result<PyArray> {
    let terms = operand::values(&[a, b, relative, absolute])?;
    run::eval(a.py(), &terms[0].isclose(&terms[1], &terms[2], &terms[3])?, 0)
}

/// A read-only view with any strides, counted in elements, that stay between the ends of `x`.
#[pyfunction]
fn _restrided(x: AnyArray, shape: Ints, strides: Ints) -> Result<PyArray> {
    Ok(x.array()?.restrided(Layout::new("as_strided", &shape.shape("as_strided")?, &strides.0)?)?.into())
}

/// The elements as text, under the present options.
#[pyfunction]
fn _text(py: Python<'_>, x: AnyArray, separator: &str) -> Result<String> {
    let (array, options) = (x.array()?, *PRINT_OPTIONS.lock());
    run::sized(py, if array.rank() == 0 { 0 } else { run::LONG }, || print::values_as(array, &options, separator))
}

/// `[float(field) for field in fields]` in a fraction of the time. It takes no `_` and no digits but ASCII's.
#[pyfunction]
fn _floats(fields: Vec<Bound<'_, PyString>>) -> PyResult<Vec<f64>> {
    let _mode = DefaultMode::enter();
    fields.iter().map(|field| Ok(field.to_str()?.trim().parse::<f64>()?)).collect()
}

#[pyfunction]
fn _set_print_options(precision: usize, suppress: bool, threshold: usize, edgeitems: usize, linewidth: usize) {
    *PRINT_OPTIONS.lock() = print::Options { precision, suppress, threshold, edge: edgeitems, width: linewidth };
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: _floats, _is_number, _isclose, _restrided, _set_print_options, _text);
    module.add_class::<Ufunc>()
}
