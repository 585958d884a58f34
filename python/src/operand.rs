//! Python's values as operands: arrays, numbers that take their dtype from the arrays, and whatever `asarray` takes.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt};
use sateen_engine::{Array, Device, Term, Views, error};
use sateen_math::{Complex, Scalar};
use smallvec::SmallVec;

use crate::array::PyArray;
use crate::error::{Raised, Result, require, type_name};
use crate::{Object, dtype, host, run};

pub type Terms = SmallVec<[Term; 3]>;

/// The value of a `bool`, a `float`, a `complex` or an `int` of up to 64 bits, and of no subclass.
#[inline]
pub fn number(object: &Object<'_>) -> Option<Scalar> {
    if let Ok(float) = object.cast_exact::<PyFloat>() {
        Some(float.value().into())
    } else if object.is_exact_instance_of::<PyInt>() {
        object.extract::<i64>().map(Scalar::new).or_else(|_| object.extract::<u64>().map(Scalar::new)).ok()
    } else if let Ok(truth) = object.cast_exact::<PyBool>() {
        Some(truth.is_true().into())
    } else {
        object.cast_exact::<PyComplex>().ok().map(|value| Complex { re: value.real(), im: value.imag() }.into())
    }
}

/// An `int` of more than 64 bits, which only a float can stand for.
pub fn huge_integer(object: &Object<'_>, as_float: bool) -> Result<Scalar> {
    require!(as_float, Value, "an integer of more than 64 bits is out of range for every integer dtype");
    Ok(object.extract::<f64>().map_err(|_| error!(Value, "the integer is out of range for float64"))?.into())
}

/// The value of one of NumPy's scalars, which has a dtype, or of a subclass of Python's numbers, which is weak.
pub fn other_number(object: &Object<'_>) -> Result<Option<(Scalar, bool)>> {
    let py = object.py();
    if host::is_scalar(object) && object.hasattr(intern!(py, "__array_interface__"))? {
        let dtype = object.getattr_opt(intern!(py, "dtype"))?.and_then(|dtype| dtype::parse(&dtype));
        let Some(dtype) = dtype.filter(|_| object.len().is_err()) else { return Ok(None) };
        return Ok(number(&object.call_method0(intern!(py, "item"))?).map(|value| (value.cast(dtype), false)));
    }
    for class in [py.get_type::<PyInt>(), py.get_type::<PyFloat>(), py.get_type::<PyComplex>()] {
        if object.get_type().is_subclass(&class)? {
            return Ok(number(&class.call1((object,))?).map(|value| (value, true)));
        }
    }
    Ok(None)
}

/// Any one number: Python's, NumPy's or a 0-d array, which is read on the host.
pub fn scalar(name: &str, object: &Object<'_>) -> Result<Scalar> {
    if let Some(value) = number(object) {
        return Ok(value);
    }
    if object.is_exact_instance_of::<PyInt>() {
        return huge_integer(object, true);
    }
    if let Some((value, _)) = other_number(object)? {
        return Ok(value);
    }
    let array = host::import(object, None)?.array;
    require!(
        array.rank() == 0,
        DType,
        "{name}: expected a number, not a {} of shape {:?}",
        type_name(object),
        array.shape()
    );
    run::reading(object.py(), &array, || array.item())
}

/// The operands of one operation. Lists and other libraries' arrays go to the device of the first Sateen array.
#[inline]
pub fn terms(objects: &[&Object<'_>]) -> Result<Terms> {
    let mut terms = Terms::new();
    for object in objects {
        terms.push(match object.cast_exact::<PyArray>() {
            Ok(array) => array.get().term().clone(),
            Err(_) => number(object).map_or_else(|| other(object, objects), |value| Ok(Term::weak(value)))?,
        });
    }
    Ok(terms)
}

/// One operand, to go with the array `beside`.
#[inline]
pub fn beside(object: &Object<'_>, beside: &Object<'_>) -> Result<Term> {
    match object.cast_exact::<PyArray>() {
        Ok(array) => Ok(array.get().term().clone()),
        Err(_) => number(object).map_or_else(|| other(object, &[beside]), |value| Ok(Term::weak(value))),
    }
}

/// The device of the first Sateen array among some objects.
pub fn first_device(objects: &[&Object<'_>]) -> Option<Device> {
    objects
        .iter()
        .find_map(|object| Some(object.cast_exact::<PyArray>().ok()?.get().term().as_array()?.device().clone()))
}

fn other(object: &Object<'_>, all: &[&Object<'_>]) -> Result<Term> {
    if object.is_exact_instance_of::<PyInt>() {
        let is_float = |other: &&Object<'_>| match other.cast_exact::<PyArray>() {
            Ok(array) => array.get().term().dtype().is_float(),
            Err(_) => other.is_instance_of::<PyFloat>(),
        };
        return Ok(Term::weak(huge_integer(object, all.iter().any(is_float))?));
    }
    if let Some((value, weak)) = other_number(object)? {
        return Ok(if weak { Term::weak(value) } else { Term::scalar(value) });
    }
    let array = host::import(object, None)?.array;
    match first_device(all).filter(|device| device != array.device()) {
        Some(device) => Ok(run::detached(object.py(), || array.to_device(&device))?.into()),
        None => Ok(array.into()),
    }
}

/// An array, or whatever `asarray` makes one of, as an argument.
pub struct AnyArray(pub Term);

impl AnyArray {
    pub fn of(object: &Object<'_>) -> Result<AnyArray> {
        match object.cast_exact::<PyArray>() {
            Ok(array) => Ok(AnyArray(array.get().term().clone())),
            Err(_) => Ok(AnyArray(host::asarray(object, None, None, None)?.into())),
        }
    }

    pub fn array(&self) -> Result<&Array> {
        crate::array::stored(&self.0)
    }
}

impl<'py> FromPyObject<'_, 'py> for AnyArray {
    type Error = Raised;

    #[inline]
    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<AnyArray> {
        AnyArray::of(&object)
    }
}

/// The operands in a sequence.
pub fn listed(sequence: &Object<'_>) -> Result<Terms> {
    let objects = sequence.try_iter()?.collect::<PyResult<Vec<_>>>()?;
    terms(&objects.iter().collect::<Vec<_>>())
}
