//! DLPack 1.x and its unversioned predecessor, both ways.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

use pyo3::exceptions::{PyBufferError, PyException, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use sateen_engine::{Array, Device, Export, Foreign, Layout, MAX_RANK, Views, error};
use sateen_math::{DType, Kind};

use super::owner::{Owner, releasing};
use super::{adopt_stream, buffer_error, require_memory, view};
use crate::array::PyArray;
use crate::device::AnyDevice;
use crate::error::{Raised, Result, require, type_name};
use crate::fork::Running;
use crate::host::{self, Imported};
use crate::{Object, export};

const VERSION: (u32, u32) = (1, 0);
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;
const CUDA_MANAGED: i32 = 13;

/// The handles of CUDA's default streams, and what a consumer passes to see to the order by itself.
const LEGACY_STREAM: isize = 1;
const PER_THREAD_STREAM: isize = 2;
const NO_STREAM: isize = -1;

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
    export: Export,
}

/// The deleter of our own tensors. Any thread may call it, with or without the GIL, even after Python has ended. It never
/// touches the consumer's stream, which may have been destroyed.
unsafe extern "C" fn end_loan<M>(managed: *mut M) {
    releasing(|| {
        let _running = Running::start();
        // SAFETY: `lend` boxed a loan, whose first field this is, and a deleter is called once.
        drop(unsafe { Box::from_raw(managed.cast::<Loan<M>>()) });
    });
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

fn lend<'py, M: Managed>(py: Python<'py>, array: &Array, export: Export, flags: u64) -> Result<Object<'py>> {
    let (rank, dtype, (device_type, device_id)) = (array.rank(), array.dtype(), device_code(array.device()));
    let shape = array.shape().iter().map(|&extent| extent as i64);
    // This gives a plain stride to each axis that is never stepped along.
    let layout = Layout::new("DLPack", array.shape(), array.layout().strides())?;
    let extents: Vec<i64> = shape.chain(layout.strides().iter().map(|&stride| stride as i64)).collect();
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
    let loan = Box::new(Loan { managed: M::new(tensor, flags, Some(end_loan::<M>)), extents, export });
    // SAFETY: the loan is leaked until its deleter is called.
    Ok(unsafe { capsule(py, NonNull::from(Box::leak(loan)).cast::<M>()) }?.into_any())
}

/// Whether PyTorch is the caller. It aborts the process on a negative stride, which DLPack allows and NumPy and CuPy
/// take, and nothing in its request says so.
fn called_by_pytorch(py: Python<'_>) -> bool {
    let module = || py.import("sys")?.call_method0("_getframe")?.getattr("f_globals")?.get_item("__name__")?.extract();
    module().is_ok_and(|module: String| module.starts_with("torch."))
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
    let device = dl_device.map_or_else(|| Ok(array.device().clone()), device_of)?;
    if let Some(code) = dl_device.filter(|&code| code != device_code(&device)) {
        return Err(buffer_error(format!("DLPack: Sateen has no memory of device {code:?}")));
    }
    let moved = device != *array.device();
    let device = if moved { device } else { array.device().clone() };
    let unfit = !moved && array.layout().reach().start < 0 && called_by_pytorch(py);
    if copy == Some(false) && (moved || unfit) {
        return Err(buffer_error(match moved {
            true => format!("DLPack: an array on {} cannot reach {device} without a copy", array.device()),
            false => "DLPack: PyTorch cannot take negative strides without a copy".into(),
        }));
    }
    let copied = copy == Some(true) || moved || unfit;
    let (versioned, read_only) = (max_version.is_some_and(|(major, _)| major >= 1), !copied && !array.is_writable());
    if read_only && !versioned {
        return Err(buffer_error("DLPack: a read-only array needs a consumer of version 1.0 or later, or a copy"));
    }
    let valid = stream.is_none_or(|stream| stream == NO_STREAM || (stream > 0 && !device.is_cpu()));
    require!(valid, Value, "DLPack: {} is not a stream of {device}", stream.unwrap_or_default());
    let array = host::convert(py, "DLPack", array, array.dtype(), &device, Some(copied))?;
    // A copy may not have been computed yet.
    require_memory(&array)?;
    let consumer = stream.unwrap_or(LEGACY_STREAM);
    if !device.is_cpu() && consumer != NO_STREAM {
        array.precede(&adopt_stream(&device, consumer as usize)?)?;
    }
    let export = array.export(consumer > PER_THREAD_STREAM);
    let flags = (READ_ONLY * u64::from(read_only)) | (IS_COPIED * u64::from(copied));
    if versioned {
        lend::<Versioned>(py, &array, export, flags)
    } else {
        lend::<Unversioned>(py, &array, export, flags)
    }
}

/// Takes the tensor in a producer's capsule. On a GPU, it has been made ready for the default stream.
fn take<M: Managed>(given: &Bound<'_, PyCapsule>) -> Result<Imported> {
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
    // Strides count as addresses do, modulo 2^64 bytes: CuPy gives −1 of an 8-byte dtype as 2^61 − 1.
    let signed = |stride: i64| (stride as isize).wrapping_mul(dtype.size() as isize) / dtype.size() as isize;
    let layout = match tensor.strides.is_null() {
        true => Layout::dense(&shape),
        false => Layout::new("from_dlpack", &shape, &read(tensor.strides).map(signed).collect::<Vec<_>>())?,
    };
    let address = (tensor.data as usize).wrapping_add(tensor.byte_offset as usize);
    if layout.size() > 0 && !address.is_multiple_of(dtype.real().size()) {
        return Err(buffer_error(format!("DLPack: {dtype} elements at {address:#x} are misaligned, and need a copy")));
    }
    let (device, writable) = (device_of((tensor.device_type, tensor.device_id))?, flags & READ_ONLY == 0);
    let foreign = Foreign { address, dtype, layout, device, writable, owner: Some(Owner::new(owner.into_any())) };
    // SAFETY: the producer keeps the memory valid until the deleter is called, which the owner does.
    Ok(Imported { array: unsafe { view(given.py(), foreign) }?, copied: flags & IS_COPIED != 0 })
}

/// Asks a producer for its tensor, on `source`. One from before version 1.0 knows none of `options`, and is asked without
/// them unless they are `binding`.
fn request(object: &Object<'_>, source: &Device, options: &Bound<'_, PyDict>, binding: bool) -> PyResult<Imported> {
    let (py, old) = (object.py(), PyDict::new(object.py()));
    if !source.is_cpu() {
        old.set_item("stream", LEGACY_STREAM)?;
    }
    options.update(old.as_mapping())?;
    let call = || match object.call_method("__dlpack__", (), Some(options)) {
        Err(error) if !binding && error.is_instance_of::<PyTypeError>(py) => {
            object.call_method("__dlpack__", (), Some(&old))
        }
        given => given,
    };
    // PyTorch exports only from the current GPU, and the handle of the legacy stream means that GPU's.
    let given = source.while_current(call).map_err(Raised::from)??;
    let refused = |_| Raised::from(error!(DType, "from_dlpack: __dlpack__ gave a {}", type_name(&given)));
    let given = given.cast::<PyCapsule>().map_err(refused)?;
    let versioned = given.is_valid_checked(Some(Versioned::NAME));
    Ok(if versioned { take::<Versioned>(given) } else { take::<Unversioned>(given) }?)
}

/// The memory of an object with `__dlpack__`. It is a copy only if it cannot be shared and `copy` does not forbid one,
/// or if Sateen cannot read the object's device and is to move it to another.
pub fn import(object: &Object<'_>, target: Option<&Device>, copy: Option<bool>) -> Result<Imported> {
    let (py, options) = (object.py(), PyDict::new(object.py()));
    let source = match (device_of(object.call_method0("__dlpack_device__")?.extract()?), target) {
        (Err(_), Some(_)) => options.set_item("dl_device", (CPU, 0)).map(|()| Device::cpu())?,
        (source, _) => source?,
    };
    options.set_item("max_version", VERSION)?;
    if copy == Some(false) {
        options.set_item("copy", false)?;
    }
    // The producer is asked for a copy only as a last resort, since not all of them can make one.
    Ok(match request(object, &source, &options, false) {
        Err(refusal) if refusal.is_instance_of::<PyBufferError>(py) && copy != Some(false) => {
            options.set_item("copy", true)?;
            let copied = request(object, &source, &options, true).map(|imported| Imported { copied: true, ..imported });
            copied.map_err(|error| if error.is_instance_of::<PyException>(py) { refusal } else { error })
        }
        imported => imported,
    }?)
}

/// An array that shares the memory of any object with `__dlpack__`. `copy` demands or forbids a copy.
#[pyfunction]
#[pyo3(signature = (x, /, *, device=None, copy=None))]
fn from_dlpack(x: &Object<'_>, device: Option<AnyDevice>, copy: Option<bool>) -> Result<PyArray> {
    crate::numpy::require_no_mask("from_dlpack", x)?;
    let device = device.map(|device| device.0);
    let Imported { array, copied } = match x.cast_exact::<PyArray>() {
        Ok(own) => Imported { array: own.get().array()?.clone(), copied: false },
        Err(_) => import(x, device.as_ref(), copy)?,
    };
    require!(!copied || copy != Some(false), Value, "from_dlpack: a {} cannot be used without a copy", type_name(x));
    let (device, copy) = (device.as_ref().unwrap_or(array.device()), copy.filter(|_| !copied || !array.is_writable()));
    Ok(host::convert(x.py(), "from_dlpack", &array, array.dtype(), device, copy)?.into())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: from_dlpack);
    Ok(())
}
