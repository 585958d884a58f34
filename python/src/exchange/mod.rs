//! Shares memory with other libraries: [`dlpack`], the [`buffer`] protocol, the [`cuda`] array interface and [`pickle`].
//!
//! Another library's description of its own memory is trusted. [`owner`] keeps that memory alive.

pub mod buffer;
mod cuda;
mod dlpack;
mod held;
mod methods;
mod owner;
mod pickle;

use pyo3::exceptions::{PyBufferError, PyException};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMemoryView};
use sateen_engine::{Array, Device, Foreign};

use crate::array::PyArray;
use crate::cached::intern;
use crate::error::{Raised, Result, require};
use crate::host::{self, Imported};
use crate::{Object, dtype, run};
pub use held::Held;
pub use owner::releasing;

/// The memory of another library's object, if it speaks one of the protocols.
pub fn import(object: &Object<'_>) -> Result<Option<Imported>> {
    let py = object.py();
    let refusal = match buffer::import(object) {
        Ok(Some(imported)) => return Ok(Some(imported)),
        other => other.err().map(PyErr::from),
    };
    let speaks_dlpack = object.hasattr(intern!(py, "__dlpack__"))?;
    match refusal {
        None if speaks_dlpack => dlpack::import(object, None, None).map(Some),
        Some(interruption) if !interruption.is_instance_of::<PyException>(py) => Err(interruption.into()),
        // CuPy's arrays have a buffer that refuses, and their interface cannot describe `bfloat16`.
        _ => match cuda::import(object) {
            Ok(None) => refusal.map_or(Ok(None), |refusal| Err(refusal.into())),
            Err(error) if speaks_dlpack && error.is_type_error(py) => dlpack::import(object, None, None).map(Some),
            array => Ok(array?.map(|array| Imported { array, copied: false })),
        },
    }
}

/// Views another library's memory.
///
/// # Safety
/// As for [`Array::from_foreign`].
unsafe fn view(py: Python<'_>, foreign: Foreign) -> Result<Array> {
    // This is also where a loop over another library's arrays gives the earlier ones back.
    releasing(|| {
        if foreign.device.keeps_too_much() {
            run::detached(py, || foreign.device.catch_up())?;
        }
        // SAFETY: the caller's promises are the same.
        Ok(unsafe { Array::from_foreign(foreign) }?)
    })
}

fn buffer_error(message: impl Into<String>) -> Raised {
    PyBufferError::new_err(message.into()).into()
}

/// Runs any deferred work on an array, whose memory another library is about to get.
fn require_memory(array: &Array) -> Result<()> {
    Python::attach(|py| crate::run::sized(py, 0, || array.share()))
}

pub fn byte_strides(array: &Array) -> impl ExactSizeIterator<Item = isize> {
    array.layout().strides().iter().map(|stride| stride * array.dtype().size() as isize)
}

/// A GPU with a stream that Python code names by its handle.
pub fn adopt_stream(device: &Device, stream: usize) -> Result<Device> {
    // SAFETY: every protocol that passes a stream as an integer leaves it to the caller that the handle is live.
    Ok(unsafe { device.adopt_stream(stream) }?)
}

/// The method `__array__`.
pub fn to_numpy<'py>(
    py: Python<'py>,
    array: &Array,
    dtype: Option<Object<'py>>,
    copy: Option<bool>,
) -> Result<Object<'py>> {
    require_memory(array)?;
    let own = array.dtype();
    require!(dtype::is_numpy(own), DType, "NumPy has no {own}; cast the array with astype first");
    let on_host = host::convert(py, "numpy.asarray", array, own, &Device::cpu(), copy.filter(|copy| !copy))?;
    let view = PyMemoryView::from(Bound::new(py, PyArray::from(on_host))?.as_any())?;
    let numpy = py.import("numpy")?;
    let shared = numpy.call_method1("asarray", (view,))?;
    let own = shared.getattr("dtype")?;
    let dtype = dtype.map_or_else(|| Ok(own.clone()), |dtype| numpy.call_method1("dtype", (dtype,)))?;
    require!(
        copy != Some(false) || dtype.eq(&own)?,
        Value,
        "numpy.asarray: {own} cannot become {dtype} without a copy"
    );
    let options = PyDict::new(py);
    options.set_item("copy", copy == Some(true) && array.device().is_cpu())?;
    Ok(shared.call_method("astype", (dtype,), Some(&options))?)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    dlpack::register(module)?;
    owner::register(module)?;
    pickle::register(module)
}
