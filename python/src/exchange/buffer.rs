//! Python's buffer protocol (PEP 3118), both ways.

use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;
use sateen_engine::{Array, Device, Export, Foreign, Layout, Shape, Views, error};
use sateen_math::{DType, Scalar};
use smallvec::SmallVec;

use super::owner::Owner;
use super::{buffer_error, byte_strides, require_memory};
use crate::array::PyArray;
use crate::cached::intern;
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
    // `ctypes` calls a union or a packed structure "B", whatever its size.
    let kind = match (format.strip_prefix(['@', '=', '<', '>', '!', '^']).unwrap_or(format), size) {
        ("?", 1) => 'b',
        ("b", 1) | ("h", 2) | ("i", 4) | ("l" | "n", 4 | 8) | ("q", 8) => 'i',
        ("B", 1) | ("H", 2) | ("I", 4) | ("L" | "N", 4 | 8) | ("Q", 8) => 'u',
        ("e", 2) | ("f", 4) | ("d", 8) => 'f',
        ("Zf" | "F", 8) | ("Zd" | "D", 16) => 'c',
        _ => return None,
    };
    Some((dtype::of_kind(kind, size)?, format.starts_with(['>', '!'])))
}

/// What a view points to.
struct Internal {
    /// The shape, then the strides.
    extents: Vec<isize>,
    _export: Export,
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
    let extents = array.shape().iter().map(|&extent| extent as isize).chain(byte_strides(array)).collect();
    let mut internal = Box::new(Internal { extents, _export: array.export(false) });
    // SAFETY: it was initialised above.
    let view = unsafe { &mut *view };
    view.buf = array.address() as *mut _;
    view.len = (array.size() * array.dtype().size()) as isize;
    view.itemsize = array.dtype().size() as isize;
    view.readonly = (!array.is_writable()).into();
    view.ndim = if wants(ffi::PyBUF_ND) { rank as c_int } else { 1 };
    let (shape, strides) = internal.extents.split_at_mut(rank);
    if wants(ffi::PyBUF_FORMAT) {
        view.format = format.as_ptr().cast_mut();
    }
    if rank > 0 && wants(ffi::PyBUF_ND) {
        view.shape = shape.as_mut_ptr();
    }
    if rank > 0 && wants(ffi::PyBUF_STRIDES) {
        view.strides = strides.as_mut_ptr();
    }
    view.internal = Box::into_raw(internal).cast();
    view.obj = owner.into_ptr();
    Ok(())
}

/// Frees what [`export`] allocated.
///
/// # Safety
/// `export` filled `view`, which is not used again.
pub unsafe fn release(view: *mut ffi::Py_buffer) {
    // SAFETY: `export` put this box there.
    drop(unsafe { Box::from_raw((*view).internal.cast::<Internal>()) });
}

/// Whether an object has a buffer.
#[inline]
pub fn has_one(object: &Object<'_>) -> bool {
    // SAFETY: the GIL is held, and the object is alive.
    unsafe { ffi::PyObject_CheckBuffer(object.as_ptr()) != 0 }
}

/// Calls `read` on an object's description of its memory, which lasts until `read` returns.
fn described<R>(object: &Object<'_>, flags: c_int, read: impl FnOnce(&ffi::Py_buffer) -> R) -> PyResult<R> {
    let mut raw = MaybeUninit::<ffi::Py_buffer>::uninit();
    // SAFETY: the GIL is held, and the buffer is read and released only if the request filled it.
    unsafe {
        if ffi::PyObject_GetBuffer(object.as_ptr(), raw.as_mut_ptr(), flags) < 0 {
            return Err(PyErr::fetch(object.py()));
        }
        let result = read(raw.assume_init_ref());
        ffi::PyBuffer_Release(raw.as_mut_ptr());
        Ok(result)
    }
}

/// The value of an object whose buffer is one element of `dtype`. The bytes are exact, while a conversion to Python's
/// number would run in whatever floating-point mode the thread has.
pub fn element(object: &Object<'_>, dtype: DType) -> Option<Scalar> {
    let read = |raw: &ffi::Py_buffer| {
        // SAFETY: a simple buffer is that many consecutive bytes.
        let bytes = || unsafe { std::slice::from_raw_parts(raw.buf.cast(), dtype.size()) };
        (raw.len as usize == dtype.size()).then(|| Scalar::from_bytes(dtype, bytes()))
    };
    described(object, ffi::PyBUF_SIMPLE, read).ok()?
}

/// How the elements of a `memoryview` lie, with the strides in bytes.
struct Description {
    /// Valid while the view is not released; `None` if its rows are reached through pointers.
    address: Option<usize>,
    format: String,
    size: usize,
    shape: Shape,
    strides: SmallVec<[isize; 4]>,
    writable: bool,
}

impl Description {
    fn of(view: &Bound<'_, PyMemoryView>) -> PyResult<Description> {
        described(view, ffi::PyBUF_FULL_RO, |raw| {
            // SAFETY: for these flags, a `memoryview` gives a format, and an extent and a stride for each axis.
            unsafe {
                Description {
                    address: raw.suboffsets.is_null().then_some(raw.buf as usize),
                    format: CStr::from_ptr(raw.format).to_string_lossy().into_owned(),
                    size: raw.itemsize as usize,
                    shape: (0..raw.ndim as usize).map(|axis| *raw.shape.add(axis) as usize).collect(),
                    strides: (0..raw.ndim as usize).map(|axis| *raw.strides.add(axis)).collect(),
                    writable: raw.readonly == 0,
                }
            }
        })
    }
}

/// The owner of a view's memory.
fn owner_of(view: Bound<'_, PyMemoryView>) -> PyResult<Box<Owner>> {
    let exporter = view.getattr(intern!(view.py(), "obj"))?;
    let class = exporter.get_type();
    // SAFETY: the GIL is held, and the class is alive.
    let is_static = unsafe { ffi::PyType_GetFlags(class.as_type_ptr()) } & ffi::Py_TPFLAGS_HEAPTYPE == 0;
    // From Python 3.12 on, a class can release its buffer with Python code.
    let release = if is_static { None } else { class.getattr_opt(intern!(view.py(), "__release_buffer__"))? };
    if release.is_some_and(|method| method.hasattr("__code__").unwrap_or(true)) {
        return Ok(Owner::new(view.into_any()));
    }
    // SAFETY: a view keeps its exporter alive.
    Ok(unsafe { Owner::of(view.into_any(), &exporter) })
}

/// The memory of an object that has a buffer. It is copied only if it is misaligned, big-endian or indirect.
pub fn import(object: &Object<'_>) -> Result<Option<Imported>> {
    if !has_one(object) {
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
    let Description { address, format, size, shape, mut strides, writable } = Description::of(&view)?;
    let unknown = || error!(DType, "asarray: no dtype holds elements of the buffer format {format:?}");
    let (dtype, big_endian) = parse_format(&format, size).ok_or_else(unknown)?;
    let part = dtype.real().size();
    let whole = |(&extent, stride): (&usize, &isize)| extent <= 1 || stride % size as isize == 0;
    let usable = (!big_endian || part == 1) && shape.iter().zip(&strides).all(whole);
    let Some(address) = address.filter(|address| usable && address.is_multiple_of(part)) else {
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
    };
    strides.iter_mut().for_each(|stride| *stride /= size as isize);
    let layout = Layout::new("asarray", &shape, &strides)?;
    let foreign = Foreign { address, dtype, layout, device: Device::cpu(), writable, owner: Some(owner_of(view)?) };
    // SAFETY: the exporter keeps the memory in place until the view is released, and only the owner refers to the view.
    Ok(Some(Imported { array: unsafe { super::view(py, foreign) }?, copied: false }))
}
