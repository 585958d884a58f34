//! An array's elements as Python's numbers, bytes and lists.
//!
//! PyO3's constructors panic when memory runs out, so the objects are made through the C API, which raises `MemoryError`.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt};
use sateen_engine::{Array, Views, cast_scalar};
use sateen_math::{Complex, DType, Kind, Scalar};
use sateen_plan::shape;

use crate::error::Result;
use crate::{Object, run};

/// The value of an `int`, if an `i64` holds it.
#[inline(always)]
pub fn small_integer(integer: &Bound<'_, PyInt>) -> Option<i64> {
    let mut overflow = 0;
    // SAFETY: the GIL is held, and for an `int` the call raises nothing.
    let value = unsafe { ffi::PyLong_AsLongLongAndOverflow(integer.as_ptr(), &mut overflow) };
    (overflow == 0).then_some(value)
}

/// The Python number with a scalar's value.
#[inline(always)]
pub fn number(py: Python<'_>, value: Scalar) -> PyResult<Object<'_>> {
    // SAFETY: the GIL is held, and each call gives a new reference, or null with an exception.
    unsafe {
        let object = match value.dtype().kind() {
            Kind::Bool => ffi::PyBool_FromLong(value.to::<bool>().into()),
            Kind::Unsigned => ffi::PyLong_FromUnsignedLongLong(value.to()),
            Kind::Signed => ffi::PyLong_FromLongLong(value.to()),
            Kind::Real if value.dtype() == DType::F64 => ffi::PyFloat_FromDouble(value.to()),
            Kind::Real => ffi::PyFloat_FromDouble(cast_scalar(value, DType::F64).to()),
            _ => {
                let Complex { re, im } = cast_scalar(value, DType::Complex128).to::<Complex<f64>>();
                ffi::PyComplex_FromDoubles(re, im)
            }
        };
        Bound::from_owned_ptr_or_err(py, object)
    }
}

/// The only element of an array, as a Python number.
pub fn item<'py>(py: Python<'py>, array: &Array) -> Result<Object<'py>> {
    Ok(number(py, run::reading(py, array, || array.item())?)?)
}

/// A copy of the elements' bytes, in row-major order.
pub fn bytes<'py>(py: Python<'py>, array: &Array) -> Result<Bound<'py, PyBytes>> {
    let fill = |copy: &mut [u8]| Ok(run::reading(py, array, || array.with_bytes(|bytes| copy.copy_from_slice(bytes)))?);
    Ok(PyBytes::new_with(py, array.size() * array.dtype().size(), fill)?)
}

/// The elements as nested lists.
pub fn lists<'py>(py: Python<'py>, array: &Array) -> Result<Object<'py>> {
    let (dtype, bytes) = (array.dtype(), bytes(py, array)?);
    let (bytes, shape) = (bytes.as_bytes(), array.shape());
    let word = |bytes: &[u8]| u64::from_ne_bytes(bytes.try_into().expect("an element has 8 bytes"));
    Ok(match dtype {
        DType::F64 => nested(py, bytes, shape, 8, &|bytes| number(py, Scalar::new(f64::from_bits(word(bytes))))),
        DType::I64 => nested(py, bytes, shape, 8, &|bytes| number(py, Scalar::new(word(bytes) as i64))),
        _ => nested(py, bytes, shape, dtype.size(), &|bytes| number(py, Scalar::from_bytes(dtype, bytes))),
    }?)
}

/// Nested lists of what `item` makes of each `size` bytes.
pub fn nested<'py>(
    py: Python<'py>,
    bytes: &[u8],
    shape: &[usize],
    size: usize,
    item: &impl Fn(&[u8]) -> PyResult<Object<'py>>,
) -> PyResult<Object<'py>> {
    let Some((&extent, inner)) = shape.split_first() else { return item(&bytes[..size]) };
    // SAFETY: as in `number`. The list is given out only once it is full, and Python can drop one that is not.
    let list = unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyList_New(extent as isize)) }?;
    let step = shape::size(inner) * size;
    for position in 0..extent {
        let bytes = &bytes[position * step..];
        let item = if inner.is_empty() { item(&bytes[..size]) } else { nested(py, bytes, inner, size, item) }?;
        // SAFETY: the position is within the list, which takes over the reference.
        unsafe { ffi::PyList_SetItem(list.as_ptr(), position as isize, item.into_ptr()) };
    }
    Ok(list)
}
