//! Python's buffer protocol (PEP 3118), both ways.

use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;
use sateen_engine::{Array, Device, Foreign, Layout, Views, error};
use sateen_math::DType;

use super::{buffer_error, byte_strides, require_memory};
use crate::array::PyArray;
use crate::error::{Result, require};
use crate::host::Imported;
use crate::{Object, dtype};

/// The `struct` module's code for a dtype.
fn format_of(dtype: DType) -> Option<&'static CStr> {
    let long = size_of::<std::ffi::c_long>() == 8;
    Some(match dtype {
        DType::Bool => c"?",
        DType::I8 => c"b",
        DType::I16 => c"h",
        DType::I32 => c"i",
        DType::I64 if long => c"l",
        DType::I64 => c"q",
        DType::U8 => c"B",
        DType::U16 => c"H",
        DType::U32 => c"I",
        DType::U64 if long => c"L",
        DType::U64 => c"Q",
        DType::F16 => c"e",
        DType::F32 => c"f",
        DType::F64 => c"d",
        DType::Complex64 => c"Zf",
        DType::Complex128 => c"Zd",
        _ => return None,
    })
}

/// The dtype of a format, and whether it is big-endian.
fn parse_format(format: &str, size: usize) -> Option<(DType, bool)> {
    let kind = match format.strip_prefix(['@', '=', '<', '>', '!', '^']).unwrap_or(format) {
        "?" => 'b',
        "b" | "h" | "i" | "l" | "q" | "n" => 'i',
        "B" | "H" | "I" | "L" | "Q" | "N" => 'u',
        "e" | "f" | "d" => 'f',
        "Zf" | "Zd" | "F" | "D" => 'c',
        _ => return None,
    };
    Some((dtype::of_kind(kind, size)?, format.starts_with(['>', '!'])))
}

/// Fills a view of an array's memory.
///
/// # Safety
/// `view` points to a `Py_buffer`. If this succeeds, the caller passes it to [`release`] when done.
pub unsafe fn export(owner: Bound<'_, PyArray>, view: *mut ffi::Py_buffer, flags: c_int) -> Result<()> {
    // SAFETY: the caller vouches for the pointer. A failed request must leave the object null.
    unsafe { view.write(ffi::Py_buffer::new()) };
    let array = owner.get().array()?;
    require_memory(array)?;
    let (wants, refuse) = (|flag| flags & flag == flag, |why: &str| Err(buffer_error(format!("buffer: {why}"))));
    let (rows_first, columns_first) = (array.layout().is_dense(), array.transpose()?.layout().is_dense());
    let Some(format) = format_of(array.dtype()) else { return refuse(&format!("{} has no format", array.dtype())) };
    if !array.device().is_cpu() {
        return refuse(&format!("the array is on {}; copy it with to_device(\"cpu\")", array.device()));
    }
    if wants(ffi::PyBUF_WRITABLE) && !array.is_writable() {
        return refuse("the array is read-only");
    }
    if ((!wants(ffi::PyBUF_STRIDES) || wants(ffi::PyBUF_C_CONTIGUOUS)) && !rows_first)
        || (wants(ffi::PyBUF_F_CONTIGUOUS) && !columns_first)
        || (wants(ffi::PyBUF_ANY_CONTIGUOUS) && !rows_first && !columns_first)
    {
        return refuse("the array is not contiguous in the order asked for");
    }
    let rank = array.rank();
    let mut extents: Box<Vec<isize>> =
        Box::new(array.shape().iter().map(|&extent| extent as isize).chain(byte_strides(array)).collect());
    // SAFETY: it was initialised above.
    let view = unsafe { &mut *view };
    view.buf = array.address() as *mut _;
    view.len = (array.size() * array.dtype().size()) as isize;
    view.itemsize = array.dtype().size() as isize;
    view.readonly = (!array.is_writable()).into();
    view.ndim = if wants(ffi::PyBUF_ND) { rank as c_int } else { 1 };
    let (shape, strides) = extents.split_at_mut(rank);
    if wants(ffi::PyBUF_FORMAT) {
        view.format = format.as_ptr().cast_mut();
    }
    if rank > 0 && wants(ffi::PyBUF_ND) {
        view.shape = shape.as_mut_ptr();
    }
    if rank > 0 && wants(ffi::PyBUF_STRIDES) {
        view.strides = strides.as_mut_ptr();
    }
    view.internal = Box::into_raw(extents).cast();
    view.obj = owner.into_ptr();
    Ok(())
}

/// Frees what [`export`] allocated.
///
/// # Safety
/// `export` filled `view`, which is not used again.
pub unsafe fn release(view: *mut ffi::Py_buffer) {
    // SAFETY: `export` put this box there.
    drop(unsafe { Box::from_raw((*view).internal.cast::<Vec<isize>>()) });
}

/// The address of a view's first element, which is valid while the view is not released.
fn address(view: &Bound<'_, PyMemoryView>) -> PyResult<usize> {
    let mut raw = MaybeUninit::<ffi::Py_buffer>::uninit();
    // SAFETY: the GIL is held, and the buffer is read and released only if the request filled it.
    unsafe {
        if ffi::PyObject_GetBuffer(view.as_ptr(), raw.as_mut_ptr(), ffi::PyBUF_RECORDS_RO) < 0 {
            return Err(PyErr::fetch(view.py()));
        }
        let address = (*raw.as_ptr()).buf as usize;
        ffi::PyBuffer_Release(raw.as_mut_ptr());
        Ok(address)
    }
}

/// The memory of an object that has a buffer. It is copied only if it is misaligned or big-endian.
pub fn import(object: &Object<'_>) -> Result<Option<Imported>> {
    // SAFETY: the GIL is held, and the object is alive.
    if unsafe { ffi::PyObject_CheckBuffer(object.as_ptr()) } == 0 {
        return Ok(None);
    }
    let (py, view) = (object.py(), PyMemoryView::from(object));
    let view = match view {
        Err(error)
            if error.is_instance_of::<pyo3::exceptions::PyBufferError>(py) && object.hasattr("__dlpack__")? =>
        {
            return Ok(None);
        }
        view => view?,
    };
    let format: String = view.getattr(pyo3::intern!(py, "format"))?.extract()?;
    let size: usize = view.getattr(pyo3::intern!(py, "itemsize"))?.extract()?;
    let shape: Vec<usize> = view.getattr(pyo3::intern!(py, "shape"))?.extract()?;
    let strides: Vec<isize> = view.getattr(pyo3::intern!(py, "strides"))?.extract()?;
    let unknown = || error!(DType, "asarray: no dtype holds elements of the buffer format {format:?}");
    let (dtype, big_endian) = parse_format(&format, size).ok_or_else(unknown)?;
    let (address, part) = (address(&view)?, dtype.real().size());
    let whole = |(&extent, stride): (&usize, &isize)| extent <= 1 || stride % size as isize == 0;
    if (big_endian && part > 1) || !address.is_multiple_of(part) || !shape.iter().zip(&strides).all(whole) {
        let packed = view.call_method0("tobytes")?;
        let packed: &[u8] = packed.extract().map_err(PyErr::from)?;
        require!(
            packed.len() == shape.iter().product::<usize>() * size,
            Value,
            "asarray: the buffer's length is wrong"
        );
        let array = Array::from_fill(&shape, dtype, |bytes| {
            bytes.copy_from_slice(packed);
            bytes.chunks_exact_mut(part).filter(|_| big_endian).for_each(<[u8]>::reverse);
            Ok(())
        })?;
        return Ok(Some(Imported { array, copied: true }));
    }
    let layout =
        Layout::new("asarray", &shape, &strides.iter().map(|stride| stride / size as isize).collect::<Vec<_>>())?;
    let writable = !view.getattr(pyo3::intern!(py, "readonly"))?.is_truthy()?;
    let foreign =
        Foreign { address, dtype, layout, device: Device::cpu(), writable, owner: Some(Box::new(view.unbind())) };
    // SAFETY: the exporter keeps the memory in place until the view is released, and only the owner refers to the view.
    Ok(Some(Imported { array: unsafe { Array::from_foreign(foreign) }?, copied: false }))
}
