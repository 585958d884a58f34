//! Values that are found on first use and then kept, in a way that is safe across `fork`.
//!
//! PyO3's `PyOnceLock`, and its `intern!`, give up the GIL while they hold their lock. If another thread forks just then,
//! the child waits for ever at its first use of the value. Here a value is made with no lock held, and stored with the
//! GIL, so two threads may both make it but none ever waits. `clippy.toml` forbids PyO3's two.

use std::convert::Infallible;
use std::sync::OnceLock;

use pyo3::PyTypeCheck;
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyIterator, PyMapping, PySequence, PyTuple, PyType};

use crate::Object;

/// A value for a `static`.
pub struct Cached<T>(OnceLock<T>);

impl<T> Cached<T> {
    pub const fn new() -> Self {
        Cached(OnceLock::new())
    }

    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }

    #[inline]
    pub fn get_or_init(&self, py: Python<'_>, make: impl FnOnce() -> T) -> &T {
        let Ok(value) = self.get_or_try_init(py, || Ok::<T, Infallible>(make()));
        value
    }

    #[inline]
    pub fn get_or_try_init<E>(&self, _: Python<'_>, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        self.get().map_or_else(|| make().map(|value| self.0.get_or_init(|| value)), Ok)
    }
}

impl<T: PyTypeCheck> Cached<Py<T>> {
    /// The attribute `name` of `module`.
    #[inline]
    pub fn import<'py>(&self, py: Python<'py>, module: &str, name: &str) -> PyResult<&Bound<'py, T>> {
        let find = || PyResult::Ok(py.import(module)?.getattr(name)?.cast_into()?.unbind());
        Ok(self.get_or_try_init(py, find)?.bind(py))
    }
}

/// A constant text as an interned Python string.
macro_rules! intern {
    ($py:expr, $text:expr) => {{
        static TEXT: $crate::cached::Cached<pyo3::Py<pyo3::types::PyString>> = $crate::cached::Cached::new();
        let py = $py;
        TEXT.get_or_init(py, || pyo3::types::PyString::intern(py, $text).unbind()).bind(py)
    }};
}
pub(crate) use intern;

#[pyfunction]
fn takes_a_bool(_value: bool) {}

/// Has PyO3 fill the `PyOnceLock`s of its own that our calls reach, while no other thread can be in such a call. They
/// hold some classes, the hint of an iterator's length, and the names that it reads for a `bool` or a bad argument.
pub fn fill_those_of_pyo3(py: Python<'_>) -> PyResult<()> {
    _ = (py.get_type::<PyIterator>(), py.get_type::<PyMapping>(), py.get_type::<PySequence>());
    _ = py.get_type::<PanicException>();
    _ = PyTuple::empty(py).try_iter()?.size_hint();
    // PyO3 knows NumPy's `bool` by its name.
    let namespace = [("__module__", "numpy")].into_py_dict(py)?;
    let class: Object<'_> = py.get_type::<PyType>().call1(("bool", (), namespace))?;
    _ = wrap_pyfunction!(takes_a_bool, py)?.call1((class.call0()?,));
    Ok(())
}
