//! Pickles: a call of `_unpickle` with the format's version, the dtype, the shape, the device and the elements.
//!
//! The elements are little-endian, in row-major order. From protocol 5 on they may travel out of band, with no copy.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use sateen_engine::{Array, Device, Views, error};

use crate::argument::Ints;
use crate::array::PyArray;
use crate::device::AnyDevice;
use crate::dtype::{self, AnyDType};
use crate::error::{Result, require};
use crate::{Object, export, host, run};

const VERSION: u32 = 1;

/// The method `__reduce_ex__`.
pub fn reduce<'py>(py: Python<'py>, array: &Array, protocol: u32) -> Result<Object<'py>> {
    let dtype = array.dtype();
    let elements = if protocol >= 5 && dtype::is_numpy(dtype) && array.size() > 0 {
        let copy = (!array.layout().is_dense()).then_some(true);
        let flat = host::convert(py, "pickle", array, dtype, &Device::cpu(), copy)?.reshape(&[-1])?;
        py.import("pickle")?.call_method1("PickleBuffer", (PyArray::from(flat),))?
    } else {
        crate::elements::bytes(py, array)?.into_any()
    };
    let arguments = (VERSION, dtype.name(), PyTuple::new(py, array.shape())?, array.device().to_string(), elements);
    Ok((py.import("sateen._native")?.getattr("_unpickle")?, arguments).into_bound_py_any(py)?)
}

/// Rebuilds a pickled array, in memory of its own.
#[pyfunction]
#[pyo3(signature = (version, *state))]
fn _unpickle(version: u32, state: &Bound<'_, PyTuple>) -> Result<PyArray> {
    require!(version == VERSION, Format, "pickle: the array has format version {version}, which needs a newer Sateen");
    let (dtype, shape, device, elements): (AnyDType, Ints, AnyDevice, Object<'_>) = state.extract()?;
    let (py, shape) = (state.py(), shape.shape("pickle")?);
    let elements =
        super::buffer::import(&elements)?.ok_or_else(|| error!(Format, "pickle: the elements are no buffer"))?;
    let rebuild = || elements.array.with_bytes(|bytes| Array::from_bytes(bytes, &shape, dtype.0, &device.0))?;
    Ok(run::sized(py, elements.array.size(), rebuild)?.into())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: _unpickle);
    Ok(())
}
