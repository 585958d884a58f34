//! The engine's generator. `sateen.random` gives it NumPy's arguments.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use sateen_engine::{Array, Device, Rng, Shape, Term, Views, cast_scalar, error, promote};
use sateen_math::{DType, Element, Scalar};
use sateen_plan::shape;

use crate::argument::{Int, Ints};
use crate::array::{PyArray, object};
use crate::device::{AnyDevice, or_cpu};
use crate::dtype::AnyDType;
use crate::error::Result;
use crate::operand::{self, AnyArray};
use crate::run;

type Drawn<'py> = Result<Bound<'py, PyArray>>;

/// The most elements that are quicker to draw one by one than through a term.
const FEW: usize = 32;

/// The elements that `fill` writes, if the shape has only a few: a number, or an array on the CPU.
#[inline(always)]
fn filled<'py, T: Element + Default>(
    py: Python<'py>,
    shape: &[usize],
    fill: impl Fn(&mut [T]) -> Option<()>,
) -> Option<Drawn<'py>> {
    if shape.is_empty() {
        let mut one = [T::default()];
        return fill(&mut one).map(|()| object::number(py, Scalar::new(one[0])));
    }
    let mut room = [T::default(); FEW];
    let elements = room.get_mut(..shape::check("", shape).ok()?)?;
    fill(elements)?;
    let array = Array::from_slice(elements, shape, &Device::cpu());
    Some(array.map_err(Into::into).and_then(|array| PyArray::computed(array).into_object(py)))
}

#[pyclass(frozen, module = "sateen._native", name = "_Rng")]
pub struct PyRng(pub Rng);

impl PyRng {
    /// A small draw whose two parameters are numbers, if the engine has a short way for it.
    #[inline(always)]
    fn small<'py>(
        &self,
        name: &str,
        parameters: &Bound<'py, PyTuple>,
        shape: &[usize],
        dtype: DType,
    ) -> Option<Drawn<'py>> {
        let py = parameters.py();
        let parameter = |number: usize| {
            let (value, _) = operand::known(&*parameters.get_borrowed_item(number).ok()?)?;
            promote::can_cast(value.dtype(), dtype).then(|| cast_scalar(value, dtype))
        };
        let (a, b) = (parameters.len() == 2).then(|| parameter(0).zip(parameter(1)))??;
        match (name, dtype) {
            ("uniform", DType::F64) => filled(py, shape, |all| self.0.fill_uniform(a.to(), b.to(), all)),
            ("normal", DType::F64) => filled(py, shape, |all| self.0.fill_normal(a.to(), b.to(), all)),
            ("integers", DType::I64) => filled(py, shape, |all| self.0.fill_integers(a.to(), b.to(), all)),
            _ => None,
        }
    }
}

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

    /// One standard normal or else uniform `float64` as Python's number, unless it has to be drawn as an array.
    fn standard(&self, is_normal: bool) -> Option<f64> {
        let mut one = [0.0];
        if is_normal { self.0.fill_normal(0.0, 1.0, &mut one) } else { self.0.fill_uniform(0.0, 1.0, &mut one) }?;
        Some(one[0])
    }

    /// Draws from a distribution whose parameters give the shape and the device if those are `None`.
    fn draw<'py>(
        &self,
        name: &str,
        parameters: &Bound<'py, PyTuple>,
        size: Option<Ints>,
        dtype: AnyDType,
        device: Option<AnyDevice>,
    ) -> Drawn<'py> {
        let size = size.map(|size| size.shape(name)).transpose()?;
        if device.is_none()
            && let Some(drawn) = self.small(name, parameters, size.as_deref().unwrap_or(&[]), dtype.0)
        {
            return drawn;
        }
        let (py, mut terms) = (parameters.py(), operand::listed(name, parameters)?);
        let device =
            device.map(|device| device.0).or_else(|| terms.iter().find_map(|term| term.device())).unwrap_or_default();
        for term in &mut terms {
            if let Some(array) = term.as_array().filter(|array| *array.device() != device) {
                *term = run::detached(py, || array.to_device(&device))?.into();
            }
        }
        let broadcast = |shape: Shape, term: &Term| shape::broadcast(name, &shape, term.shape());
        let shape = &match size {
            Some(size) => size,
            None => terms.iter().try_fold(Shape::new(), broadcast)?,
        };
        let drawn = match (name, &terms[..]) {
            ("uniform", [low, high]) => self.0.uniform(low, high, shape, dtype.0, &device),
            ("normal", [mean, deviation]) => self.0.normal(mean, deviation, shape, dtype.0, &device),
            ("integers", [low, last]) => self.0.integers(low, last, shape, dtype.0, &device),
            ("exponential", [scale]) => self.0.exponential(scale, shape, dtype.0, &device),
            ("gamma", [k, scale]) => self.0.gamma(k, scale, shape, dtype.0, &device),
            _ => Err(error!(Value, "random: no distribution {name:?} has {} parameters", terms.len())),
        };
        run::eval(py, &drawn?, 0)?.into_object(py)
    }

    /// Positions below `count`, on the device of the probabilities if none is given.
    fn choice(
        &self,
        py: Python<'_>,
        count: Int,
        size: Ints,
        replace: bool,
        p: Option<AnyArray>,
        device: Option<AnyDevice>,
    ) -> Result<PyArray> {
        let (count, shape, p) = (count.count("choice")?, size.shape("choice")?, p.map(|p| p.0));
        let device = device.map(|device| device.0).or_else(|| p.as_ref()?.device()).unwrap_or_default();
        run::detached(py, || self.0.choice(count, &shape, replace, p.as_ref(), &device)?.eval()).map(PyArray::computed)
    }

    fn permutation(&self, py: Python<'_>, count: Int, device: Option<AnyDevice>) -> Result<PyArray> {
        let (count, device) = (count.count("permutation")?, or_cpu(device));
        Ok(run::detached(py, || self.0.permutation(count, &device))?.into())
    }
}
