//! Shares memory with other libraries: [`dlpack`], the [`buffer`] protocol, the [`cuda`] array interface and [`pickle`].
//!
//! Another library's description of its own memory is trusted.

mod buffer;
mod cuda;
mod dlpack;
mod methods;
mod pickle;

use pyo3::exceptions::PyBufferError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMemoryView};
use sateen_engine::{Array, Device};

use crate::array::PyArray;
use crate::error::{Raised, Result, require};
use crate::host::{self, Imported};
use crate::{Object, dtype};

/// The memory of another library's object, if it speaks one of the protocols.
pub fn import(object: &Object<'_>) -> Result<Option<Imported>> {
    let (py, shared) = (object.py(), |array| Ok(Some(Imported { array, copied: false })));
    let refusal = match buffer::import(object) {
        Ok(Some(imported)) => return Ok(Some(imported)),
        other => other.err(),
    };
    if refusal.is_none() && object.hasattr(intern!(py, "__dlpack__"))? {
        return shared(dlpack::import(object, None, None)?);
    }
    match object.getattr_opt(intern!(py, "__cuda_array_interface__"))? {
        Some(interface) => shared(cuda::import(object, &interface)?),
        None => refusal.map_or(Ok(None), Err),
    }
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
    let options = PyDict::new(py);
    options.set_item("dtype", dtype)?;
    if copy == Some(true) && array.device().is_cpu() {
        options.set_item("copy", true)?;
    }
    let view = PyMemoryView::from(Bound::new(py, PyArray::from(on_host))?.as_any())?;
    Ok(py.import("numpy")?.call_method(if options.len() > 1 { "array" } else { "asarray" }, (view,), Some(&options))?)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    dlpack::register(module)?;
    pickle::register(module)
}
