//! The engine's generator. `sateen.random` gives it NumPy's arguments.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use sateen_engine::{Rng, Shape, Views, error};
use sateen_plan::shape;

use crate::argument::{Int, Ints};
use crate::array::PyArray;
use crate::device::{AnyDevice, or_cpu};
use crate::dtype::AnyDType;
use crate::error::Result;
use crate::{operand, run};

#[pyclass(frozen, module = "sateen._native", name = "_Rng")]
pub struct PyRng(Rng);

#[pymethods]
impl PyRng {
    #[new]
    fn new(seed: u64) -> PyRng {
        PyRng(Rng::new(seed))
    }

    #[staticmethod]
    fn from_bytes(state: &[u8]) -> Result<PyRng> {
        Ok(PyRng(Rng::from_bytes(state)?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.to_bytes())
    }

    fn split(&self) -> PyRng {
        PyRng(self.0.split())
    }

    /// Draws from a distribution with two parameters, which give the shape and the device if those are `None`.
    fn draw(
        &self,
        name: &str,
        parameters: &Bound<'_, PyTuple>,
        size: Option<Ints>,
        dtype: AnyDType,
        device: Option<AnyDevice>,
    ) -> Result<PyArray> {
        let (py, mut terms) = (parameters.py(), operand::listed(name, parameters)?);
        let device =
            device.map(|device| device.0).or_else(|| terms.iter().find_map(|term| term.device())).unwrap_or_default();
        for term in &mut terms {
            if let Some(array) = term.as_array().filter(|array| *array.device() != device) {
                *term = run::detached(py, || array.to_device(&device))?.into();
            }
        }
        let (draw, [a, b]) = match (name, &terms[..]) {
            ("uniform", [a, b]) => (Rng::uniform as fn(_, _, _, _, _, _) -> _, [a, b]),
            ("normal", [a, b]) => (Rng::normal as _, [a, b]),
            ("integers", [a, b]) => (Rng::integers as _, [a, b]),
            _ => return Err(error!(Value, "random: no distribution {name:?} has {} parameters", terms.len()).into()),
        };
        let shape: Shape =
            size.map_or_else(|| Ok(shape::broadcast(name, a.shape(), b.shape())?), |size| size.shape(name))?;
        run::eval(py, &draw(&self.0, a, b, &shape[..], dtype.0, &device)?, 0)
    }

    fn permutation(&self, py: Python<'_>, count: Int, device: Option<AnyDevice>) -> Result<PyArray> {
        let (count, device) = (count.count("permutation")?, or_cpu(device));
        Ok(run::detached(py, || self.0.permutation(count, &device))?.into())
    }
}
