//! Devices, their streams and their counters.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString, PyType};
use sateen_engine::{Device, Stats, error};

use crate::error::{Raised, Result, require, type_name};
use crate::{Object, exchange, export, run};

/// Where arrays live and work runs: the CPU, or one stream of one GPU.
///
/// `Device("cpu")`, `Device("cuda")` and `Device("cuda:1")` name them, and any function that takes a device takes those
/// strings too. Two devices are equal if they share memory, whatever their streams.
#[pyclass(frozen, module = "sateen", name = "Device")]
pub struct PyDevice(pub Device);

/// A device or its name, as an argument.
pub struct AnyDevice(pub Device);

impl<'py> FromPyObject<'_, 'py> for AnyDevice {
    type Error = Raised;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<AnyDevice> {
        if let Ok(device) = object.cast_exact::<PyDevice>() {
            return Ok(AnyDevice(device.get().0.clone()));
        }
        let refused = |_| error!(DType, "a device is a Device or a name such as \"cuda\", not {}", type_name(&object));
        Ok(AnyDevice(object.cast::<PyString>().map_err(refused)?.to_str()?.parse()?))
    }
}

impl AnyDevice {
    /// This device with the argument `stream`, which is a device or the handle of a CUDA stream.
    pub fn with_stream(self, stream: Option<Object<'_>>) -> Result<Device> {
        let Some(stream) = stream else { return Ok(self.0) };
        if stream.is_instance_of::<PyInt>() {
            let handle = stream.extract().map_err(|_| error!(Value, "to_device: {stream} is not a stream's handle"))?;
            return exchange::adopt_stream(&self.0, handle);
        }
        let AnyDevice(stream) = stream.extract()?;
        require!(stream == self.0, Device, "to_device: the stream is of {stream}, not of {}", self.0);
        Ok(stream)
    }
}

/// The device in an optional argument, which by default is the CPU.
pub fn or_cpu(device: Option<AnyDevice>) -> Device {
    device.map_or_else(Device::cpu, |device| device.0)
}

#[pymethods]
impl PyDevice {
    #[new]
    fn new(name: AnyDevice) -> PyDevice {
        PyDevice(name.0)
    }

    /// The first GPU if one can be used, else the CPU.
    #[staticmethod]
    fn best() -> PyDevice {
        PyDevice(Device::best())
    }

    /// The CPU, then every GPU that can be used.
    #[staticmethod]
    fn all() -> Vec<PyDevice> {
        Device::all().into_iter().map(PyDevice).collect()
    }

    /// The handle of the CUDA stream that work is queued on; `None` on the CPU.
    #[getter]
    fn cuda_stream(&self) -> Option<usize> {
        self.0.cuda_stream()
    }

    /// The same device with a new stream and its own counters. Sateen orders an array's uses on different streams.
    fn new_stream(&self) -> Result<PyDevice> {
        Ok(PyDevice(self.0.new_stream()?))
    }

    /// The same GPU with another library's stream, given by its handle. The stream must outlive every array used on it.
    ///
    /// 0 and 1 are the legacy default stream, and 2 is the default stream of whichever thread gives the work.
    fn adopt_stream(&self, stream: usize) -> Result<PyDevice> {
        Ok(PyDevice(exchange::adopt_stream(&self.0, stream)?))
    }

    /// Waits until the work queued on this stream is done.
    fn synchronize(&self, py: Python<'_>) -> Result<()> {
        run::flush(py)?;
        let wait = || self.0.synchronize();
        exchange::releasing(|| if self.0.is_cpu() { Ok(wait()?) } else { run::detached(py, wait) })
    }

    /// The counts of this stream's work so far. Subtract two readings to count what lies between.
    fn stats(&self, py: Python<'_>) -> Result<PyStats> {
        run::flush(py)?;
        Ok(PyStats(self.0.stats()))
    }

    /// Gives the memory that is pooled for reuse back to the system.
    fn release_pool(&self, py: Python<'_>) -> Result<()> {
        exchange::releasing(|| run::detached(py, || self.0.release_pool()))
    }

    fn __eq__(&self, other: &Object<'_>) -> bool {
        match other.extract::<&str>() {
            Ok("cuda") => self.0.cuda_ordinal() == Some(0),
            Ok(name) => self.0.to_string() == name,
            Err(_) => other.cast::<PyDevice>().is_ok_and(|other| other.get().0 == self.0),
        }
    }

    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        PyString::new(py, &self.__str__()).hash()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("Device('{}')", self.0)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (String,)) {
        (py.get_type::<PyDevice>(), (self.__str__(),))
    }
}

/// What a device has done: see `Device.stats`.
#[pyclass(frozen, eq, module = "sateen", name = "Stats")]
#[derive(PartialEq)]
struct PyStats(Stats);

#[pymethods]
impl PyStats {
    /// Kernels launched.
    #[getter]
    fn launches(&self) -> u64 {
        self.0.launches
    }

    /// Plans that had to be made, because work of that structure and those shapes had not run lately.
    #[getter]
    fn plans(&self) -> u64 {
        self.0.plans
    }

    /// Kernels that had to be compiled, or loaded from the disk cache.
    #[getter]
    fn compilations(&self) -> u64 {
        self.0.compilations
    }

    /// Allocations for arrays and temporaries, from the pool or not.
    #[getter]
    fn allocations(&self) -> u64 {
        self.0.allocations
    }

    /// The bytes of those allocations.
    #[getter]
    fn allocated_bytes(&self) -> u64 {
        self.0.allocated_bytes
    }

    fn __sub__(&self, earlier: &PyStats) -> PyStats {
        PyStats(self.0 - earlier.0)
    }

    fn __repr__(&self) -> String {
        let Stats { launches, plans, compilations, allocations, allocated_bytes, .. } = self.0;
        format!(
            "Stats(launches={launches}, plans={plans}, compilations={compilations}, allocations={allocations}, \
             allocated_bytes={allocated_bytes})"
        )
    }
}

/// Waits until the work queued on a device is done, or by default that on the default stream of every GPU in use.
#[pyfunction]
#[pyo3(signature = (device=None))]
fn synchronize(py: Python<'_>, device: Option<AnyDevice>) -> Result<()> {
    run::flush(py)?;
    match device {
        Some(device) => PyDevice(device.0).synchronize(py),
        None => sateen_engine::opened_gpus().into_iter().try_for_each(|gpu| PyDevice(gpu).synchronize(py)),
    }
}

/// Runs the work that is deferred, under the setting that it was deferred under.
#[pyfunction]
fn _flush(py: Python<'_>) -> Result<()> {
    run::flush(py)
}

#[pyfunction]
fn _forbid_allocation(forbidden: bool) -> bool {
    Device::forbid_allocation(forbidden)
}

#[pyfunction]
fn _search_cuda_libraries_in(directory: PathBuf) {
    sateen_engine::search_cuda_libraries_in(directory);
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyDevice>()?;
    module.add_class::<PyStats>()?;
    export!(module: synchronize, _flush, _forbid_allocation, _search_cuda_libraries_in);
    Ok(())
}
