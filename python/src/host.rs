//! Arrays from Python's data.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyRange, PyTuple, PyType};
use sateen_engine::{Array, Computed, Device, MAX_RANK, Shape, Term, Views, cast_scalar, error, promote};
use sateen_math::{DType, Scalar};
use sateen_plan::shape;

use crate::array::PyArray;
use crate::cached::{Cached, intern};
use crate::error::{Result, require, require_room, type_name};
use crate::{Object, argument, exchange, numpy, operand, run};

/// An object's elements as an array.
pub struct Imported {
    pub array: Array,
    /// Whether the array has memory of its own, rather than the object's.
    pub copied: bool,
}

/// The function `asarray`.
pub fn asarray(object: &Object<'_>, dtype: Option<DType>, device: Option<Device>, copy: Option<bool>) -> Result<Array> {
    let Imported { array, copied } = import(object, dtype)?;
    require!(!copied || copy != Some(false), Value, "asarray: a {} cannot be used without a copy", type_name(object));
    let (dtype, device) = (dtype.unwrap_or(array.dtype()), device.unwrap_or_else(|| array.device().clone()));
    let copy = if copied { None } else { copy };
    convert(object.py(), "asarray", &array, dtype, &device, copy)
}

/// An array in a dtype and on a device. `copy` demands or forbids a copy.
pub fn convert(
    py: Python<'_>,
    name: &str,
    array: &Array,
    dtype: DType,
    device: &Device,
    copy: Option<bool>,
) -> Result<Array> {
    let (from, source) = (array.dtype(), array.device());
    let unchanged = from == dtype && source == device;
    require!(
        unchanged || copy != Some(false),
        Value,
        "{name}: {from} on {source} cannot become {dtype} on {device} without a copy"
    );
    if source != device {
        let cast = |array: Array| if array.dtype() == dtype { Ok(array) } else { array.term().cast(dtype)?.eval() };
        // The narrower dtype crosses the bus.
        return run::detached(py, || match dtype.size() < from.size() {
            true => cast(array.clone())?.to_device(device),
            false => cast(array.to_device(device)?),
        });
    }
    let array = if source.is_same_queue(device) { array.clone() } else { array.on_stream(device)? };
    if unchanged && copy != Some(true) {
        return Ok(array);
    }
    let cast = array.term().cast(dtype)?;
    match (array.rank() > 0).then(|| cast.eval_small()).flatten().transpose()? {
        Some(Computed::Array(small)) => Ok(small),
        _ => run::sized(py, array.size(), || cast.eval()),
    }
}

/// The elements of any object that has some. Python's numbers are made in `dtype`, if there is one.
pub fn import(object: &Object<'_>, dtype: Option<DType>) -> Result<Imported> {
    if let Some(array) = PyArray::of(object) {
        return Ok(Imported { array: array.array()?.clone(), copied: false });
    }
    if is_sequence(object)? || operand::number(object).is_some() || object.is_exact_instance_of::<PyInt>() {
        return Ok(Imported { array: nested(object, dtype)?, copied: true });
    }
    if let Some((value, _)) = operand::other_number(object)? {
        let array = Array::from_bytes(&value.to_bytes()[..value.dtype().size()], &[], value.dtype(), &Device::cpu())?;
        return Ok(Imported { array, copied: true });
    }
    if let Some(imported) = shared(object)? {
        return Ok(imported);
    }
    let py = object.py();
    let refused = || error!(DType, "cannot make an array of a {}", type_name(object));
    let converter = object.getattr_opt(intern!(py, "__array__"))?.ok_or_else(refused)?;
    Ok(shared(&converter.call0()?)?.ok_or_else(refused)?)
}

fn shared(object: &Object<'_>) -> Result<Option<Imported>> {
    numpy::require_numbers(object)?;
    exchange::import(object)
}

/// Whether an object is another library's array, or one of its scalars.
fn is_array(object: &Object<'_>) -> PyResult<bool> {
    let py = object.py();
    Ok(object.hasattr(intern!(py, "__array__"))?
        || object.hasattr(intern!(py, "__dlpack__"))?
        || object.hasattr(intern!(py, "__cuda_array_interface__"))?)
}

/// Whether [`import`] might make an array of an object.
pub fn has_elements(object: &Object<'_>) -> PyResult<bool> {
    Ok(is_sequence(object)?
        || object.is_instance_of::<PyInt>()
        || object.is_instance_of::<PyFloat>()
        || is_array(object)?)
}

/// Whether an object with one element is a number rather than a 0-d array, whose element could change.
pub fn is_scalar(object: &Object<'_>) -> PyResult<bool> {
    Ok(!object.hasattr(intern!(object.py(), "__setitem__"))?)
}

fn is_sequence(object: &Object<'_>) -> PyResult<bool> {
    static DEQUE: Cached<Py<PyType>> = Cached::new();
    Ok(object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PyRange>()
        || object.get_type().is(DEQUE.import(object.py(), "collections", "deque")?))
}

/// Nested sequences as an array.
fn nested(object: &Object<'_>, dtype: Option<DType>) -> Result<Array> {
    let (mut shape, mut first) = (Shape::new(), object.clone());
    while is_sequence(&first)? && shape.last() != Some(&0) {
        require!(shape.len() < MAX_RANK, Shape, "asarray: the nesting is deeper than the limit of {MAX_RANK}");
        let length = argument::length(&first)?.unwrap_or(0);
        shape.push(length);
        if length > 0 {
            first = first.get_item(0)?;
        }
    }
    let (size, mut numbers) = (shape::check("asarray", &shape)?, Vec::new());
    numbers.try_reserve_exact(size).map_err(|_| error!(Memory, "out of memory: cannot hold {size} numbers"))?;
    let mut reader = Reader { shape: &shape, numbers, dtype };
    if !reader.read(object, 0)? {
        require_room("asarray", size, operand::PIECE)?;
        return stacked(object, dtype);
    }
    let numbers = reader.numbers;
    let dtype = dtype.unwrap_or_else(|| inferred(&numbers));
    let fill = |bytes: &mut [u8]| {
        for (place, &number) in bytes.chunks_exact_mut(dtype.size()).zip(&numbers) {
            let lossy = number.dtype().is_complex() && !dtype.is_complex() && dtype != DType::Bool;
            sateen_engine::ensure!(!lossy, DType, "asarray: {dtype} would drop a number's imaginary part");
            let value = if number.dtype() == dtype { number } else { sateen_engine::cast_number(number, true, dtype)? };
            place.copy_from_slice(&value.to_bytes()[..dtype.size()]);
        }
        Ok(())
    };
    Ok(Array::from_fill(&shape, dtype, fill)?)
}

/// NumPy's dtype for a list of numbers.
fn inferred(numbers: &[Scalar]) -> DType {
    let dtypes = numbers.iter().map(|number| number.dtype());
    let integers = dtypes.clone().all(|dtype| !dtype.is_float());
    let values = numbers.iter().map(|number| number.to::<f64>());
    let needs_u64 = || values.clone().all(|value| value >= 0.0) && values.clone().any(|value| value >= i64::MAX as f64);
    match dtypes.reduce(promote::promote) {
        Some(DType::F64) if integers && needs_u64() => DType::U64,
        common => common.unwrap_or(DType::F64),
    }
}

/// Collects the numbers in nested sequences of one shape.
struct Reader<'a> {
    shape: &'a [usize],
    numbers: Vec<Scalar>,
    dtype: Option<DType>,
}

impl Reader<'_> {
    /// Gives `false` on meeting something other than a sequence or a number.
    fn read(&mut self, object: &Object<'_>, depth: usize) -> Result<bool> {
        let shape = self.shape;
        let ragged = || error!(Shape, "asarray: the nested sequences do not all have shape {shape:?}").into();
        let number = match operand::known(object) {
            // An array's element is cast as an array is, so it wraps where Python's integer would be refused.
            Some((number, false)) if PyArray::of(object).is_some() => Some(
                self.dtype.filter(|_| number.dtype().is_integer()).map_or(number, |dtype| cast_scalar(number, dtype)),
            ),
            Some((number, _)) => Some(number),
            None if object.is_exact_instance_of::<PyArray>() => return Ok(false),
            None if object.is_exact_instance_of::<PyInt>() => {
                Some(operand::huge_integer(object, self.dtype.is_some_and(DType::is_float))?)
            }
            None if !is_sequence(object)? => operand::other_number(object)?.map(|(number, _)| number),
            None => None,
        };
        if let Some(number) = number {
            self.numbers.push(number);
            return if depth == shape.len() { Ok(true) } else { Err(ragged()) };
        }
        if !is_sequence(object)? {
            return Ok(false);
        }
        if shape.get(depth) != argument::length(object)?.as_ref() {
            return Err(ragged());
        }
        let before = self.numbers.len();
        for item in object.try_iter()?.take(shape[depth]) {
            if !self.read(&item?, depth + 1)? {
                return Ok(false);
            }
        }
        // Reading an item may run code that shortens the sequence.
        if self.numbers.len() - before == shape::size(&shape[depth..]) { Ok(true) } else { Err(ragged()) }
    }
}

/// A sequence with arrays in it, as their stack.
fn stacked(sequence: &Object<'_>, dtype: Option<DType>) -> Result<Array> {
    /// The pieces of a stack, with numbers and NumPy's scalars left as they are so that they suit any device.
    fn pieces(sequence: &Object<'_>, dtype: Option<DType>, depth: usize) -> Result<Term> {
        require!(depth < MAX_RANK, Shape, "asarray: the nesting is deeper than the limit of {MAX_RANK}");
        let items = argument::items("asarray", sequence, operand::PIECE)?;
        let beside = items.iter().find(|item| item.is_exact_instance_of::<PyArray>()).unwrap_or(sequence);
        let piece = |item: &Object<'_>| {
            let term = match PyArray::of(item).is_none() && is_sequence(item)? && !item.is_empty()? {
                true => pieces(item, dtype, depth + 1)?,
                false => operand::beside(item, beside)?,
            };
            Ok(if dtype.is_some() || term.is_weak() { term.cast(dtype.unwrap_or(term.dtype()))? } else { term })
        };
        let terms = items.iter().map(piece).collect::<Result<Vec<_>>>()?;
        let terms: Vec<&Term> = terms.iter().collect();
        let first = terms[0].shape();
        // Joining the rows end to end needs no view of each.
        if depth == 0 && !first.is_empty() && terms.iter().all(|term| shape::same(term.shape(), first)) {
            let shape = [terms.len()].into_iter().chain(first.iter().copied()).map(|extent| extent as isize);
            return Ok(Term::concat(&terms, 0)?.reshape(&shape.collect::<Vec<_>>())?);
        }
        Ok(Term::stack(&terms, 0)?)
    }
    if let Some(joined) = numpy::joined("asarray", sequence, None)? {
        return asarray(&joined, dtype, None, Some(true));
    }
    let term = pieces(sequence, dtype, 0)?;
    Ok(run::eval(sequence.py(), &term, 0)?.array()?.clone())
}
