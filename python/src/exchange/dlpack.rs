//! DLPack 1.x and its unversioned predecessor, both ways.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use sateen_engine::{Array, Device, Foreign, Layout, MAX_RANK, Views, error};
use sateen_math::{DType, Kind};

use super::{adopt_stream, buffer_error, require_memory};
use crate::array::PyArray;
use crate::device::AnyDevice;
use crate::error::{Result, require, type_name};
use crate::{Object, export, host};

const VERSION: (u32, u32) = (1, 0);
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;
const CUDA_MANAGED: i32 = 13;

/// The handle of CUDA's legacy default stream.
const LEGACY_STREAM: isize = 1;

/// `DLTensor`.
#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

type Deleter<M> = Option<unsafe extern "C" fn(*mut M)>;

/// `DLManagedTensor`.
#[repr(C)]
struct Unversioned {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Deleter<Unversioned>,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    major: u32,
    minor: u32,
    context: *mut c_void,
    deleter: Deleter<Versioned>,
    flags: u64,
    tensor: Tensor,
}

/// Either form of a tensor with an owner.
trait Managed: Sized {
    /// The name of its capsule before and after a consumer takes it.
    const NAME: &CStr;
    const USED: &CStr;

    fn new(tensor: Tensor, flags: u64, deleter: Deleter<Self>) -> Self;
    fn deleter(&self) -> Deleter<Self>;
    /// The tensor and its flags, unless its version is one that this code cannot read.
    fn contents(&self) -> Option<(&Tensor, u64)>;
}

impl Managed for Unversioned {
    const NAME: &CStr = c"dltensor";
    const USED: &CStr = c"used_dltensor";

    fn new(tensor: Tensor, _flags: u64, deleter: Deleter<Self>) -> Self {
        Unversioned { tensor, context: std::ptr::null_mut(), deleter }
    }
    fn deleter(&self) -> Deleter<Self> {
        self.deleter
    }
    fn contents(&self) -> Option<(&Tensor, u64)> {
        Some((&self.tensor, 0))
    }
}

impl Managed for Versioned {
    const NAME: &CStr = c"dltensor_versioned";
    const USED: &CStr = c"used_dltensor_versioned";

    fn new(tensor: Tensor, flags: u64, deleter: Deleter<Self>) -> Self {
        Versioned { major: VERSION.0, minor: VERSION.1, context: std::ptr::null_mut(), deleter, flags, tensor }
    }
    fn deleter(&self) -> Deleter<Self> {
        self.deleter
    }
    fn contents(&self) -> Option<(&Tensor, u64)> {
        (self.major == VERSION.0).then_some((&self.tensor, self.flags))
    }
}

fn type_code(dtype: DType) -> u8 {
    match dtype.kind() {
        Kind::Signed => 0,
        Kind::Unsigned => 1,
        Kind::Real if dtype == DType::BF16 => 4,
        Kind::Real => 2,
        Kind::Bool => 6,
        _ => 5,
    }
}

pub fn device_code(device: &Device) -> (i32, i32) {
    device.cuda_ordinal().map_or((CPU, 0), |ordinal| (CUDA, ordinal as i32))
}

fn device_of((kind, number): (i32, i32)) -> Result<Device> {
    match (kind, usize::try_from(number)) {
        (CPU | CUDA_HOST, _) => Ok(Device::cpu()),
        (CUDA | CUDA_MANAGED, Ok(ordinal)) => Device::cuda(ordinal).map_err(|error| buffer_error(error.to_string())),
        _ => Err(buffer_error(format!("DLPack: device ({kind}, {number}) is neither the CPU nor a CUDA GPU"))),
    }
}

/// A lent tensor, followed by what it points to.
#[repr(C)]
struct Loan<M> {
    managed: M,
    /// The shape, then the strides.
    extents: Vec<i64>,
    array: Array,
}

/// The deleter of our own tensors. It needs no GIL.
unsafe extern "C" fn end_loan<M>(managed: *mut M) {
    // SAFETY: `lend` boxed a loan, whose first field this is, and a deleter is called once.
    let loan = unsafe { Box::from_raw(managed.cast::<Loan<M>>()) };
    // Consumers often let go with work still queued. Most use the default stream, so reuse of the memory follows that.
    if let Some(ordinal) = loan.array.device().cuda_ordinal() {
        drop(Device::cuda(ordinal).and_then(|default| loan.array.on_stream(&default)));
    }
}

/// Destroys a capsule, and its tensor unless a consumer has renamed the capsule to take it.
unsafe extern "C" fn destroy<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python holds the GIL here, and a capsule of this name holds a live tensor, which nothing else will delete.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) != 0 {
            let managed = ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast::<M>();
            // The deleter may run Python code, which must not see an exception that is being raised.
            let [mut class, mut value, mut traceback] = [std::ptr::null_mut(); 3];
            #[allow(deprecated)]
            ffi::PyErr_Fetch(&mut class, &mut value, &mut traceback);
            (*managed).deleter().into_iter().for_each(|delete| delete(managed));
            #[allow(deprecated)]
            ffi::PyErr_Restore(class, value, traceback);
        }
    }
}

/// A capsule that owns a tensor.
///
/// # Safety
/// The tensor is live, and nothing else will delete it.
unsafe fn capsule<M: Managed>(py: Python<'_>, managed: NonNull<M>) -> PyResult<Bound<'_, PyCapsule>> {
    // SAFETY: the destructor expects just such a tensor.
    unsafe { PyCapsule::new_with_pointer_and_destructor(py, managed.cast(), M::NAME, Some(destroy::<M>)) }
}

fn lend<M: Managed>(py: Python<'_>, array: Array, flags: u64) -> Result<Object<'_>> {
    let (rank, dtype, (device_type, device_id)) = (array.rank(), array.dtype(), device_code(array.device()));
    let shape = array.shape().iter().map(|&extent| extent as i64);
    let extents: Vec<i64> = shape.chain(array.layout().strides().iter().map(|&stride| stride as i64)).collect();
    let tensor = Tensor {
        data: (if array.size() == 0 { 0 } else { array.address() }) as *mut c_void,
        device_type,
        device_id,
        ndim: rank as i32,
        code: type_code(dtype),
        bits: 8 * dtype.size() as u8,
        lanes: 1,
        shape: extents.as_ptr(),
        strides: extents[rank..].as_ptr(),
        byte_offset: 0,
    };
    let loan = Box::new(Loan { managed: M::new(tensor, flags, Some(end_loan::<M>)), extents, array });
    // SAFETY: the loan is leaked until its deleter is called.
    Ok(unsafe { capsule(py, NonNull::from(Box::leak(loan)).cast::<M>()) }?.into_any())
}

/// The method `__dlpack__`.
pub fn export<'py>(
    py: Python<'py>,
    array: &Array,
    stream: Option<isize>,
    max_version: Option<(u32, u32)>,
    dl_device: Option<(i32, i32)>,
    copy: Option<bool>,
) -> Result<Object<'py>> {
    require_memory(array)?;
    let wanted = dl_device.map(device_of).transpose()?.filter(|device| device != array.device());
    if let (Some(device), Some(false)) = (&wanted, copy) {
        return Err(buffer_error(format!(
            "DLPack: an array on {} cannot reach {device} without a copy",
            array.device()
        )));
    }
    let copied = copy == Some(true) || wanted.is_some();
    let device = wanted.unwrap_or_else(|| array.device().clone());
    let (versioned, read_only) = (max_version.is_some_and(|(major, _)| major >= 1), !copied && !array.is_writable());
    if read_only && !versioned {
        return Err(buffer_error("DLPack: a read-only array needs a consumer of version 1.0 or later, or a copy"));
    }
    let valid = stream.is_none_or(|stream| stream == -1 || (stream > 0 && !device.is_cpu()));
    require!(valid, Value, "DLPack: {} is not a stream of {device}", stream.unwrap_or_default());
    let array = host::convert(py, "DLPack", array, array.dtype(), &device, copy)?;
    if let (Some(_), consumer @ 1..) = (device.cuda_ordinal(), stream.unwrap_or(LEGACY_STREAM)) {
        array.precede(&adopt_stream(&device, consumer as usize)?)?;
    }
    let flags = (READ_ONLY * u64::from(read_only)) | (IS_COPIED * u64::from(copied));
    if versioned { lend::<Versioned>(py, array, flags) } else { lend::<Unversioned>(py, array, flags) }
}

/// Takes the tensor in a producer's capsule. On a GPU, it has been made ready for the default stream.
fn take<M: Managed>(given: &Bound<'_, PyCapsule>) -> Result<(Array, u64)> {
    let managed = given.pointer_checked(Some(M::NAME))?.cast::<M>();
    // SAFETY: a capsule of this name holds a live tensor, which is ours to delete once the capsule is renamed.
    let (owner, contents) = unsafe {
        if ffi::PyCapsule_SetName(given.as_ptr(), M::USED.as_ptr()) < 0 {
            return Err(PyErr::fetch(given.py()).into());
        }
        (capsule(given.py(), managed)?, managed.as_ref().contents())
    };
    let (tensor, flags) = contents.ok_or_else(|| buffer_error("DLPack: the tensor's major version is not 1"))?;
    let is_it =
        |dtype: &DType| (type_code(*dtype), 8 * dtype.size(), 1) == (tensor.code, tensor.bits.into(), tensor.lanes);
    let unknown = || {
        buffer_error(format!("DLPack: no dtype has code {} with {} × {} bits", tensor.code, tensor.lanes, tensor.bits))
    };
    let dtype = DType::ALL.iter().copied().find(is_it).ok_or_else(unknown)?;
    let rank =
        usize::try_from(tensor.ndim).ok().filter(|&rank| rank <= MAX_RANK && (rank == 0 || !tensor.shape.is_null()));
    let rank = rank.ok_or_else(|| error!(Shape, "from_dlpack: rank {} is not from 0 to {MAX_RANK}", tensor.ndim))?;
    // SAFETY: a tensor's shape, and its strides if it has any, have an entry for each axis.
    let read = |entries: *const i64| (0..rank).map(move |axis| unsafe { entries.add(axis).read() });
    let shape: Vec<usize> = read(tensor.shape).map(|extent| extent.try_into().unwrap_or(usize::MAX)).collect();
    sateen_plan::shape::check("from_dlpack", &shape)?;
    let layout = match tensor.strides.is_null() {
        true => Layout::dense(&shape),
        false => {
            Layout::new("from_dlpack", &shape, &read(tensor.strides).map(|stride| stride as isize).collect::<Vec<_>>())?
        }
    };
    let foreign = Foreign {
        address: (tensor.data as usize).wrapping_add(tensor.byte_offset as usize),
        dtype,
        layout,
        device: device_of((tensor.device_type, tensor.device_id))?,
        writable: flags & READ_ONLY == 0,
        owner: Some(Box::new(owner.unbind())),
    };
    // SAFETY: the producer keeps the memory valid until the deleter is called, which the owner does.
    Ok((unsafe { Array::from_foreign(foreign) }?, flags))
}

/// The memory of an object with `__dlpack__`, by default on its own device.
pub fn import(object: &Object<'_>, device: Option<Device>, copy: Option<bool>) -> Result<Array> {
    let py = object.py();
    let code: (i32, i32) = object.call_method0("__dlpack_device__")?.extract()?;
    let (old, new) = (PyDict::new(py), PyDict::new(py));
    // The producer is asked to move the data only from a device that Sateen cannot read.
    let source = match (device_of(code), &device) {
        (Err(_), Some(_)) => new.set_item("dl_device", (CPU, 0)).map(|()| Device::cpu())?,
        (source, _) => source?,
    };
    if !source.is_cpu() {
        old.set_item("stream", LEGACY_STREAM)?;
    }
    new.update(old.as_mapping())?;
    new.set_item("max_version", VERSION)?;
    if copy == Some(false) {
        new.set_item("copy", false)?;
    }
    let given = match object.call_method("__dlpack__", (), Some(&new)) {
        Err(error) if error.is_instance_of::<pyo3::exceptions::PyTypeError>(py) => {
            object.call_method("__dlpack__", (), Some(&old))
        }
        given => given,
    }?;
    let given =
        given.cast::<PyCapsule>().map_err(|_| error!(DType, "from_dlpack: __dlpack__ gave a {}", type_name(&given)))?;
    let versioned = given.is_valid_checked(Some(Versioned::NAME));
    let (array, flags) = if versioned { take::<Versioned>(given)? } else { take::<Unversioned>(given)? };
    placed(py, &array, device, copy.filter(|&copy| !copy || flags & IS_COPIED == 0))
}

fn placed(py: Python<'_>, array: &Array, device: Option<Device>, copy: Option<bool>) -> Result<Array> {
    host::convert(py, "from_dlpack", array, array.dtype(), device.as_ref().unwrap_or(array.device()), copy)
}

/// An array that shares the memory of any object with `__dlpack__`. `copy` demands or forbids a copy.
#[pyfunction]
#[pyo3(signature = (x, /, *, device=None, copy=None))]
fn from_dlpack(x: &Object<'_>, device: Option<AnyDevice>, copy: Option<bool>) -> Result<PyArray> {
    crate::numpy::require_no_mask("from_dlpack", x)?;
    let device = device.map(|device| device.0);
    match x.cast_exact::<PyArray>() {
        Ok(own) => placed(x.py(), own.get().array()?, device, copy),
        Err(_) => import(x, device, copy),
    }
    .map(PyArray::from)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: from_dlpack);
    Ok(())
}
