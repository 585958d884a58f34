//! The CUDA array interface, version 3, both ways.

use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use sateen_engine::{Array, Device, Foreign, Layout, Views, error};

use super::owner::Owner;
use super::{adopt_stream, byte_strides, require_memory, view};
use crate::argument::Ints;
use crate::array::PyArray;
use crate::cached::intern;
use crate::error::{Result, require};
use crate::{Object, dtype};

/// The attribute `__cuda_array_interface__`, which an array on the CPU lacks.
pub fn interface<'py>(py: Python<'py>, object: &PyArray) -> Result<Bound<'py, PyDict>> {
    let array = object.array()?;
    let (dtype, device) = (array.dtype(), array.device());
    let Some(stream) = device.cuda_stream().filter(|_| dtype::is_numpy(dtype)) else {
        return Err(
            PyAttributeError::new_err(format!("a {dtype} array on {device} has no __cuda_array_interface__")).into()
        );
    };
    require_memory(array)?;
    // The consumer waits for one stream, which must first follow any other that used the array.
    array.precede(device)?;
    object.term.keep(|| array.export(false));
    let (interface, order) = (PyDict::new(py), if dtype.size() == 1 { '|' } else { '<' });
    interface.set_item("version", 3)?;
    interface.set_item("shape", PyTuple::new(py, array.shape())?)?;
    interface.set_item("typestr", format!("{order}{}{}", dtype::kind_letter(dtype), dtype.size()))?;
    interface.set_item("data", (if array.size() == 0 { 0 } else { array.address() }, !array.is_writable()))?;
    interface.set_item(
        "strides",
        (!array.layout().is_dense()).then(|| PyTuple::new(py, byte_strides(array))).transpose()?,
    )?;
    interface.set_item("stream", stream)?;
    Ok(interface)
}

/// The memory that `object` describes, if it has the attribute.
pub fn import(object: &Object<'_>) -> Result<Option<Array>> {
    const NAME: &str = "__cuda_array_interface__";
    let py = object.py();
    let Some(interface) = object.getattr_opt(intern!(py, NAME))? else { return Ok(None) };
    let optional = |key: &str| interface.call_method1("get", (key,)).map(|value| (!value.is_none()).then_some(value));
    require!(optional("mask")?.is_none(), Value, "{NAME}: masked arrays are not supported");
    let code: String = interface.get_item("typestr")?.extract()?;
    let dtype = dtype::named(&code).ok_or_else(|| error!(DType, "{NAME}: {code:?} is not a dtype that Sateen has"))?;
    let (shape, size) = (Ints::of(&interface.get_item("shape")?)?.shape(NAME)?, dtype.size() as isize);
    let empty = sateen_plan::shape::check(NAME, &shape)? == 0;
    let layout = match optional("strides")?.map(|strides| Ints::of(&strides)).transpose()? {
        Some(Ints(strides)) => {
            let whole = shape.iter().zip(&strides).all(|(&extent, stride)| extent == 1 || stride % size == 0);
            require!(empty || whole, Value, "{NAME}: strides {strides:?} split a {dtype}");
            Layout::new(NAME, &shape, &strides.iter().map(|stride| stride / size).collect::<Vec<_>>())?
        }
        None => Layout::dense(&shape),
    };
    let (address, read_only): (usize, Object<'_>) = interface.get_item("data")?.extract()?;
    let device = if empty { Device::cuda(0)? } else { Device::holding(address)? };
    if optional("stream")?.is_some() {
        // A producer names its current stream of the current GPU, so it is asked again with the right GPU current.
        let stream: usize =
            device.while_current(|| object.getattr(intern!(py, NAME))?.get_item("stream"))??.extract()?;
        require!(stream != 0, Value, "{NAME}: stream 0 is ambiguous, and not allowed");
        device.follow(&adopt_stream(&device, stream)?)?;
    }
    // SAFETY: the object is its own source, and the interface promises that the memory is valid while it lives.
    unsafe {
        let (writable, owner) = (!read_only.is_truthy()?, Owner::of(object.clone(), object));
        view(py, Foreign { address, dtype, layout, device, writable, owner: Some(owner) }).map(Some)
    }
}
