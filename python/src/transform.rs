//! Gradients and `vmap` on flat lists. The Python modules that call these give them nests.

use pyo3::prelude::*;
use pyo3::types::PyList;
use sateen_engine::{Array, Derived, Linearized, Pullback, Term, error};

use crate::array::{PyArray, stored};
use crate::error::{Result, across_engine, reraised};
use crate::{Object, export, operand, run};

/// Computes terms that may take long however small they are, as the results of a loop do.
fn computed(py: Python<'_>, terms: &[Term]) -> Result<Vec<PyArray>> {
    run::together(py, terms, run::LONG)
}

/// Calls `function` on a list of arrays.
fn call<'py>(function: &Object<'py>, arrays: &[Array]) -> Result<Object<'py>> {
    Ok(function.call1((PyList::new(function.py(), arrays.iter().cloned().map(PyArray::computed))?,))?)
}

/// The operands in a sequence, as arrays on the device of `beside`.
fn arrays(name: &str, sequence: &Object<'_>, beside: &[Array]) -> Result<Vec<Array>> {
    let array = |term: &Term| match beside.first().map(Array::device) {
        Some(device) if term.device().as_ref() != Some(device) => {
            term.spread_on(sateen_engine::Views::shape(term), device)?.stored()
        }
        _ => term.stored(),
    };
    Ok(operand::listed(name, sequence)?.iter().map(array).collect::<sateen_engine::Result<_>>()?)
}

/// What `convert` makes of the items that are not `None`, each in its place.
fn optional<T>(sequence: &Object<'_>, convert: impl FnOnce(&Object<'_>) -> Result<Vec<T>>) -> Result<Vec<Option<T>>> {
    let items: Vec<Option<Object<'_>>> = sequence.extract()?;
    let given = PyList::new(sequence.py(), items.iter().flatten().collect::<Vec<_>>())?;
    let mut converted = convert(&given)?.into_iter();
    Ok(items.iter().map(|item| item.as_ref().and_then(|_| converted.next())).collect())
}

/// One call of a function, of which derivatives can be asked.
#[pyclass(frozen, module = "sateen._native", name = "_Linearized")]
pub struct PyLinearized(Linearized);

type Pair = (Vec<PyArray>, Vec<PyArray>);

impl PyLinearized {
    fn computed(py: Python<'_>, derived: sateen_engine::Result<Derived>) -> Result<Pair> {
        let (results, derivatives) = reraised(derived)?;
        let mut arrays = computed(py, &[&results[..], &derivatives].concat())?;
        let derivatives = arrays.split_off(results.len());
        Ok((arrays, derivatives))
    }

    /// Tangents or cotangents, on the function's device.
    fn seeds(&self, sequence: &Object<'_>) -> Result<Vec<Option<Term>>> {
        let moved = |term: &Term| match term.as_array() {
            Some(array) if array.device() != self.0.device() => array.to_device(self.0.device()).map(Term::from),
            _ => Ok(term.clone()),
        };
        optional(sequence, |given| operand::listed("grad", given)?.iter().map(|term| Ok(moved(term)?)).collect())
    }
}

#[pymethods]
impl PyLinearized {
    #[new]
    fn new(name: &str, function: &Object<'_>, arguments: &Object<'_>) -> Result<PyLinearized> {
        let known = ["grad", "value_and_grad", "vjp", "jvp", "jacobian"].into_iter().find(|&known| known == name);
        let name = known.ok_or_else(|| error!(Value, "{name} is no transform"))?;
        let body = |given: &[Array]| across_engine(|| arrays(name, &call(function, given)?, given));
        reraised(Linearized::of_arrays(name, &operand::listed(name, arguments)?, body)).map(PyLinearized)
    }

    fn results(&self, py: Python<'_>) -> Result<Vec<PyArray>> {
        computed(py, &self.0.results())
    }

    fn gradient(&self, py: Python<'_>) -> Result<Pair> {
        PyLinearized::computed(py, self.0.gradient())
    }

    fn pull_back(&self, cotangents: &Object<'_>) -> Result<Vec<PyArray>> {
        computed(cotangents.py(), &reraised(self.0.pull_back(&self.seeds(cotangents)?))?.1)
    }

    fn push_forward(&self, tangents: &Object<'_>) -> Result<Pair> {
        PyLinearized::computed(tangents.py(), self.0.push_forward(&self.seeds(tangents)?))
    }

    fn jacobian(&self, py: Python<'_>, count: usize, holomorphic: bool) -> Result<Pair> {
        PyLinearized::computed(py, self.0.jacobian(count, holomorphic))
    }
}

/// `function` gives its results, and for each whether it is stacked.
#[pyfunction]
fn _vmap(function: &Object<'_>, arguments: &Object<'_>) -> Result<Vec<PyArray>> {
    let body = |rows: &[Array]| {
        let (results, stacked): (Object<'_>, Vec<bool>) = call(function, rows)?.extract()?;
        Ok(operand::listed("vmap", &results)?.into_iter().zip(stacked).collect())
    };
    let results = sateen_engine::vmap(&operand::listed("vmap", arguments)?, |rows| across_engine(|| body(rows)));
    computed(function.py(), &reraised(results)?)
}

/// `forward` gives its results and its pullback. Gives `None` if no derivative needs that.
#[pyfunction]
fn _custom_vjp(forward: &Object<'_>, arguments: Vec<PyRef<'_, PyArray>>) -> Result<Option<Vec<PyArray>>> {
    const NAME: &str = "custom_vjp";
    let body = |given: &[Array]| {
        let (results, pullback): (Object<'_>, Py<PyAny>) = call(forward, given)?.extract()?;
        let pull = move |py: Python<'_>, cotangents: &[Array]| {
            optional(&call(pullback.bind(py), cotangents)?, |pulled| arrays(NAME, pulled, cotangents))
        };
        let pullback: Pullback =
            Box::new(move |cotangents| Python::attach(|py| across_engine(|| pull(py, cotangents))));
        Ok((arrays(NAME, &results, given)?, pullback))
    };
    let results = sateen_engine::custom_vjp(&unwrapped(&arguments)?, |given| across_engine(|| body(given)));
    reraised(results)?.map(|results| computed(forward.py(), &results)).transpose()
}

/// Calls `function`, which gives the arrays that it has made from the `arguments`.
#[pyfunction]
fn _checkpoint(function: &Object<'_>, arguments: Vec<PyRef<'_, PyArray>>) -> Result<()> {
    let body = || across_engine(|| unwrapped(&function.call0()?.extract::<Vec<_>>()?));
    reraised(sateen_engine::checkpoint(&unwrapped(&arguments)?, body))
}

fn unwrapped(arrays: &[PyRef<'_, PyArray>]) -> Result<Vec<Array>> {
    arrays.iter().map(|array| stored(array.term()).cloned()).collect()
}

#[pyfunction]
fn _stop_gradient(py: Python<'_>, array: &PyArray) -> Result<PyArray> {
    run::eval(py, &array.term().stop_gradient(), 0)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyLinearized>()?;
    export!(module: _vmap, _custom_vjp, _checkpoint, _stop_gradient);
    Ok(())
}
