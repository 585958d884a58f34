//! The native module of the Python package: a thin binding of `sateen-engine`.
//!
//! [`array`] is the array class and [`functions`] the namespace. [`operand`], [`argument`] and [`host`] read Python's
//! values and [`elements`] makes them, [`run`] evaluates, [`fuse`] defers and [`exchange`] shares memory with other
//! libraries.

#![deny(unsafe_code)]
// `#[pymethods]` names a target that older compilers do not know.
#![allow(unexpected_cfgs)]

mod argument;
mod array;
mod cached;
mod device;
mod dtype;
#[allow(unsafe_code)]
mod elements;
mod error;
#[allow(unsafe_code)]
mod exchange;
mod exporting;
#[allow(unsafe_code)]
mod fork;
mod functions;
mod fuse;
mod host;
#[allow(unsafe_code)]
mod interrupt;
mod nests;
mod numpy;
mod operand;
mod random;
mod record;
mod run;
mod scan;
mod transform;

use pyo3::prelude::*;

/// Any Python object.
type Object<'py> = Bound<'py, PyAny>;

/// Adds functions to a module.
macro_rules! export {
    ($module:ident: $($function:ident),* $(,)?) => { $($module.add_function(wrap_pyfunction!($function, $module)?)?;)* };
}
use export;

/// Sateen's arrays and functions. Import them from `sateen`.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    cached::fill_those_of_pyo3(module.py())?;
    #[cfg(unix)]
    fork::hooks::register(module.py())?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<array::PyArray>()?;
    array::object::register(module.py())?;
    module.add_class::<fuse::PyFused>()?;
    module.add_class::<random::PyRng>()?;
    module.add_class::<record::PyRecording>()?;
    dtype::register(module)?;
    device::register(module)?;
    exchange::register(module)?;
    functions::register(module)?;
    interrupt::register(module)?;
    nests::register(module)?;
    record::register(module)?;
    scan::register(module)?;
    exporting::register(module)?;
    transform::register(module)?;
    array::borrowed::register(module)?;
    array::operators::register(module)?;
    array::scalar_class::register(module)?;
    let mut public: Vec<String> = module.index()?.extract()?;
    public.retain(|name| !name.starts_with('_'));
    public.sort();
    public.dedup();
    module.setattr("__all__", public)
}
