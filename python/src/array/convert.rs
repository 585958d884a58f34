//! An array as one of Python's numbers, as a truth value, as a hash and as text.

use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyFloat, PyInt, PyTuple};
use sateen_engine::{Array, Views, cast_scalar, error, print};
use sateen_math::DType;

use super::PyArray;
use crate::argument::Int;
use crate::error::{Result, require};
use crate::{Object, elements, run};

/// How all arrays are printed, which `sateen.numpy.set_printoptions` sets.
pub static PRINT_OPTIONS: parking_lot::Mutex<print::Options> = parking_lot::Mutex::new(print::Options::DEFAULT);

/// One of Python's numbers as a `T`.
#[inline]
fn converted<T: pyo3::PyTypeInfo>(number: Object<'_>) -> Result<Object<'_>> {
    Ok(if number.is_exact_instance_of::<T>() { number } else { number.py().get_type::<T>().call1((number,))? })
}

impl PyArray {
    /// The array as text. A state in a user's merge has no values to show.
    fn text(
        &self,
        py: Python<'_>,
        show: fn(&Array, &print::Options) -> sateen_engine::Result<String>,
    ) -> Result<String> {
        let options = *PRINT_OPTIONS.lock();
        match self.term.as_array() {
            Some(array) => run::detached(py, || show(array, &options)),
            None => Ok(format!("<{} state of shape {:?}>", self.term.dtype(), self.term.shape())),
        }
    }

    /// The element of a 0-d array, for a conversion to a Python number.
    fn only<'py>(&self, py: Python<'py>, to: &str) -> Result<Object<'py>> {
        if let Some(value) = self.known() {
            return Ok(elements::number(py, value)?);
        }
        let shape = self.term.shape();
        require!(self.term.size() == 1, DType, "{to}: shape {shape:?} does not have exactly one element");
        elements::item(py, self.array()?)
    }
}

#[pymethods]
impl PyArray {
    /// A computed number hashes as Python's number of its value does, so it serves as a key.
    fn __hash__(&self, py: Python<'_>) -> Result<isize> {
        require!(
            self.is_rebound(),
            DType,
            "unhashable type: 'sateen.Array'; only a computed number, such as x[0], has a hash"
        );
        let number = self.only(py, "hash").map_err(|error| match error.is_value_error(py) {
            true => error!(DType, "unhashable type: this 'sateen.Array' has no value that may be read now").into(),
            false => error,
        })?;
        // Python hashes each NaN by its address, which would differ from call to call.
        Ok(if number.ne(&number)? { 0 } else { number.hash()? })
    }

    fn __bool__(&self, py: Python<'_>) -> Result<bool> {
        if let Some(value) = self.known() {
            return Ok(if value.dtype() == DType::Bool { value.to() } else { cast_scalar(value, DType::Bool).to() });
        }
        let shape = self.term.shape();
        require!(
            self.term.size() == 1,
            Value,
            "the truth of an array of shape {shape:?} is ambiguous; use any() or all()"
        );
        let array = &self.array()?.to_inspect()?;
        Ok(cast_scalar(run::reading(py, array, || array.item())?, DType::Bool).to())
    }

    fn __int__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        converted::<PyInt>(self.only(py, "int")?)
    }

    fn __trunc__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        self.__int__(py)
    }

    fn __float__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        converted::<PyFloat>(self.only(py, "float")?)
    }

    fn __complex__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        converted::<PyComplex>(self.only(py, "complex")?)
    }

    fn __index__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let (dtype, shape) = (self.element_type(), self.extents());
        require!(dtype.is_integer() && shape.is_empty(), DType, "{dtype} of shape {shape:?} is not one integer");
        self.only(py, "index")
    }

    #[pyo3(signature = (ndigits=None))]
    fn __round__<'py>(&self, py: Python<'py>, ndigits: Option<Int>) -> Result<Object<'py>> {
        Ok(self.only(py, "round")?.call_method1("__round__", PyTuple::new(py, ndigits.map(|digits| digits.0))?)?)
    }

    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        self.text(py, |array, options| print::repr_as(array, "Array", options))
    }

    fn __str__(&self, py: Python<'_>) -> Result<String> {
        self.text(py, |array, options| print::values_as(array, options, " "))
    }

    fn __format__<'py>(&self, py: Python<'py>, format: &str) -> Result<String> {
        match format {
            "" => self.__str__(py),
            _ => {
                let inspected = || PyArray::from(self.array()?.to_inspect()?).only(py, "format");
                let number = if self.known().is_some() { self.only(py, "format") } else { inspected() }?;
                Ok(number.call_method1("__format__", (format,))?.extract()?)
            }
        }
    }
}
