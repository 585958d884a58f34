//! Python's values as operands: arrays, numbers that take their dtype from the arrays, and whatever `asarray` takes.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt};
use sateen_engine::{Array, Device, Term, Views, Word, error, takes_numbers};
use sateen_math::{Complex, Scalar};
use smallvec::SmallVec;

use crate::array::PyArray;
use crate::cached::intern;
use crate::error::{Raised, Result, require, type_name};
use crate::{Object, argument, dtype, elements, host, numpy, run};

pub type Terms = SmallVec<[Term; 3]>;

/// The value of a `bool`, a `float`, a `complex` or an `int` of up to 64 bits, and of no subclass.
#[inline(always)]
pub fn number(object: &Object<'_>) -> Option<Scalar> {
    if let Ok(float) = object.cast_exact::<PyFloat>() {
        Some(float.value().into())
    } else if let Ok(integer) = object.cast_exact::<PyInt>() {
        elements::small_integer(integer).map(Scalar::new).or_else(|| object.extract::<u64>().map(Scalar::new).ok())
    } else if let Ok(truth) = object.cast_exact::<PyBool>() {
        Some(truth.is_true().into())
    } else {
        object.cast_exact::<PyComplex>().ok().map(|value| Complex { re: value.real(), im: value.imag() }.into())
    }
}

/// The value of one of Python's numbers, which is weak, of one of NumPy's, or of an array with no axes that is
/// [known](PyArray::known).
#[inline(always)]
pub fn known(object: &Object<'_>) -> Option<(Scalar, bool)> {
    match PyArray::of(object) {
        Some(array) => Some((array.known()?, false)),
        None => foreign_number(object),
    }
}

/// The value of one of Python's numbers, which is weak, or of one of NumPy's.
#[inline(always)]
pub fn foreign_number(object: &Object<'_>) -> Option<(Scalar, bool)> {
    number(object).map(|value| (value, true)).or_else(|| Some((numpy::scalar(object)?, false)))
}

/// The value of Python's or NumPy's number, or of a computed one that has no memory, if it is a [`Word`]. The last may stand
/// for its array only where the engine [`takes_numbers`].
#[inline(always)]
pub fn word(object: &Object<'_>) -> Option<Word> {
    if let Some(array) = PyArray::of(object) {
        Word::of(&array.term.number()?)
    } else if let Ok(integer) = object.cast_exact::<PyInt>() {
        elements::small_integer(integer).map(|value| Word::Whole(value, None))
    } else if let Ok(float) = object.cast_exact::<PyFloat>() {
        Some(Word::Weak(float.value()))
    } else {
        Word::of(&numpy::scalar(object)?)
    }
}

/// An `int` of more than 64 bits, which only a float can stand for.
pub fn huge_integer(object: &Object<'_>, as_float: bool) -> Result<Scalar> {
    require!(as_float, Value, "an integer of more than 64 bits is out of range for every integer dtype");
    Ok(object.extract::<f64>().map_err(|_| error!(Value, "the integer is out of range for float64"))?.into())
}

/// The value of a scalar like NumPy's, which has a dtype, or of a subclass of Python's numbers, which is weak.
pub fn other_number(object: &Object<'_>) -> Result<Option<(Scalar, bool)>> {
    let py = object.py();
    if argument::is_plain_list(object) || numpy::is_array(object)? {
        return Ok(None);
    }
    if let Some(value) = numpy::scalar(object) {
        return Ok(Some((value, false)));
    }
    if host::is_scalar(object)? && object.hasattr(intern!(py, "__array_interface__"))? {
        let dtype = object.getattr_opt(intern!(py, "dtype"))?.map_or(Ok(None), |dtype| dtype::parse(&dtype))?;
        let (Some(dtype), None) = (dtype, argument::length(object)?) else { return Ok(None) };
        // Its bytes are exact, while `item` casts in whatever floating-point mode the thread has.
        let Some(tobytes) = object.getattr_opt(intern!(py, "tobytes"))? else { return Ok(None) };
        let bytes: Vec<u8> = tobytes.call0()?.extract()?;
        return Ok((bytes.len() == dtype.size()).then(|| (Scalar::from_bytes(dtype, &bytes), false)));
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
    if let Some((value, _)) = known(object) {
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
    let (mut terms, mut company) = (Terms::with_capacity(objects.len()), None);
    for object in objects {
        terms.push(match plain(object) {
            Some(term) => term,
            None => other(object, company.get_or_insert_with(|| Company::of(objects)))?,
        });
    }
    Ok(terms)
}

/// One operand, to go with the array `beside`.
#[inline]
pub fn beside(object: &Object<'_>, beside: &Object<'_>) -> Result<Term> {
    plain(object).map_or_else(|| other(object, &Company::of(&[beside])), Ok)
}

/// One of Sateen's arrays or Python's numbers.
#[inline(always)]
fn plain(object: &Object<'_>) -> Option<Term> {
    match PyArray::of(object) {
        Some(array) => Some(array.term().clone()),
        None => number(object).map(Term::weak),
    }
}

/// As [`terms`], for an operation that does with a number just what it does with an array that holds it. A computed number
/// then needs no memory.
#[inline]
pub fn values(objects: &[&Object<'_>]) -> Result<Terms> {
    let mut values = Terms::new();
    for object in objects {
        values.push(match PyArray::of(object) {
            // A number would suit any device, while the array that it stands for lies on the CPU.
            Some(array) => match array.term.number().filter(|_| takes_numbers()) {
                Some(value) => Term::scalar(value),
                None if array.term().as_array().is_some_and(|array| array.device().is_cpu()) => array.term().clone(),
                _ => return terms(objects),
            },
            None => match foreign_number(object) {
                Some((value, true)) => Term::weak(value),
                Some((value, false)) => Term::scalar(value),
                None => return terms(objects),
            },
        });
    }
    Ok(values)
}

/// What an operand needs to know of all the operands.
struct Company {
    device: Option<Device>,
    has_float: bool,
}

impl Company {
    fn of(objects: &[&Object<'_>]) -> Company {
        let is_float = |object: &&Object<'_>| match PyArray::of(object) {
            Some(array) => array.element_type().is_float(),
            None => object.is_instance_of::<PyFloat>(),
        };
        Company { device: first_device(objects), has_float: objects.iter().any(is_float) }
    }
}

/// The device of the first Sateen array among some objects.
fn first_device(objects: &[&Object<'_>]) -> Option<Device> {
    objects.iter().find_map(|object| Some(PyArray::of(object)?.term().as_array()?.device().clone()))
}

fn other(object: &Object<'_>, company: &Company) -> Result<Term> {
    if object.is_exact_instance_of::<PyInt>() {
        return Ok(Term::weak(huge_integer(object, company.has_float)?));
    }
    if let Some((value, weak)) = other_number(object)? {
        return Ok(if weak { Term::weak(value) } else { Term::scalar(value) });
    }
    let array = host::import(object, None)?.array;
    match company.device.as_ref().filter(|device| *device != array.device()) {
        Some(device) => Ok(run::detached(object.py(), || array.to_device(device))?.into()),
        None => Ok(array.into()),
    }
}

/// An array, or whatever `asarray` makes one of, as an argument.
pub struct AnyArray(pub Term);

impl AnyArray {
    pub fn of(object: &Object<'_>) -> Result<AnyArray> {
        match PyArray::of(object) {
            Some(array) => Ok(AnyArray(array.term().clone())),
            None => Ok(AnyArray(host::asarray(object, None, None, None)?.into())),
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

/// More than the bytes that it takes to plan the copy of one piece of a join.
pub const PIECE: usize = 6 << 10;

/// The operands in a sequence.
pub fn listed(name: &str, sequence: &Object<'_>) -> Result<Terms> {
    terms(&argument::items(name, sequence, PIECE)?.iter().collect::<Vec<_>>())
}
