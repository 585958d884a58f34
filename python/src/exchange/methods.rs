//! The array's methods that other libraries call.

use std::ffi::c_int;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::{buffer, cuda, dlpack, pickle, to_numpy};
use crate::Object;
use crate::argument::Int;
use crate::array::PyArray;
use crate::error::{Result, require};

#[pymethods]
impl PyArray {
    /// The module `sateen`, which follows the Array API standard.
    #[pyo3(signature = (*, api_version=None))]
    fn __array_namespace__<'py>(&self, py: Python<'py>, api_version: Option<&str>) -> Result<Bound<'py, PyModule>> {
        let version = api_version.unwrap_or("2025.12");
        let known = matches!(version, "2021.12" | "2022.12" | "2023.12" | "2024.12" | "2025.12");
        require!(known, Value, "version {version:?} of the Array API is not supported; the latest is 2025.12");
        Ok(py.import("sateen")?)
    }

    /// Lends the memory to another library, as a DLPack capsule.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Int>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> Result<Object<'py>> {
        dlpack::export(py, self.array()?, stream.map(|stream| stream.0), max_version, dl_device, copy)
    }

    /// DLPack's device type and number.
    fn __dlpack_device__(&self) -> Result<(i32, i32)> {
        Ok(dlpack::device_code(self.array()?.device()))
    }

    #[getter(__cuda_array_interface__)]
    fn cuda_array_interface<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        cuda::interface(py, self)
    }

    /// The elements as a NumPy array: a view on the CPU, and a copy from a GPU.
    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(&self, py: Python<'py>, dtype: Option<Object<'py>>, copy: Option<bool>) -> Result<Object<'py>> {
        to_numpy(py, self.array()?, dtype, copy)
    }

    unsafe fn __getbuffer__(this: Bound<'_, Self>, view: *mut ffi::Py_buffer, flags: c_int) -> Result<()> {
        // SAFETY: Python passes a view for this slot to fill.
        unsafe { buffer::export(this, view, flags) }
    }

    unsafe fn __releasebuffer__(&self, view: *mut ffi::Py_buffer) {
        // SAFETY: Python passes, once, each view that `__getbuffer__` filled.
        unsafe { buffer::release(view) }
    }

    fn __reduce_ex__<'py>(&self, py: Python<'py>, protocol: u32) -> Result<Object<'py>> {
        pickle::reduce(py, self.array()?, protocol)
    }
}
