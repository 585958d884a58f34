//! Turns the engine's errors into Python's exceptions.
//!
//! Any call into Python may raise `KeyboardInterrupt`, so no error of one is dropped unseen: see [`unless_mistyped`].

use std::cell::Cell;
use std::io;

use pyo3::exceptions::{PyIndexError, PyMemoryError, PyOSError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use sateen_engine::{Error, ErrorKind, error};

use crate::Object;

pub use class::LinAlgError;

#[expect(clippy::disallowed_types, reason = "the class is made on import")]
mod class {
    use pyo3::exceptions::PyValueError;

    pyo3::create_exception!(
        sateen.linalg,
        LinAlgError,
        PyValueError,
        "A matrix is singular, or not positive definite."
    );
}

/// An exception, which `?` makes from an error of either Python or the engine.
pub struct Raised(Box<PyErr>);

pub type Result<T> = std::result::Result<T, Raised>;

impl From<Error> for Raised {
    #[cold]
    fn from(error: Error) -> Raised {
        let message = error.to_string();
        Raised::from(match error.kind() {
            ErrorKind::DType => PyTypeError::new_err(message),
            ErrorKind::Index => PyIndexError::new_err(message),
            ErrorKind::LinAlg => LinAlgError::new_err(message),
            ErrorKind::Memory => PyMemoryError::new_err(message),
            ErrorKind::Io(kind) => {
                Python::attach(|py| os_error(py, kind, error.raw_os_error(), message)).unwrap_or_else(|error| error)
            }
            _ => PyValueError::new_err(message),
        })
    }
}

/// An `OSError` with its `errno`, from which Python chooses the subclass. `number` is the system's, if it gave one.
fn os_error(py: Python<'_>, kind: io::ErrorKind, number: Option<i32>, message: String) -> PyResult<PyErr> {
    let name = match (number, kind) {
        (Some(number), _) if cfg!(windows) => return Ok(PyOSError::new_err((0, message, None::<i32>, number))),
        (Some(number), _) => return Ok(PyOSError::new_err((number, message))),
        (None, io::ErrorKind::NotFound) => "ENOENT",
        (None, io::ErrorKind::PermissionDenied) => "EACCES",
        (None, io::ErrorKind::IsADirectory) => "EISDIR",
        (None, io::ErrorKind::ReadOnlyFilesystem) => "EROFS",
        (None, io::ErrorKind::StorageFull) => "ENOSPC",
        (None, io::ErrorKind::InvalidInput) => "EINVAL",
        (None, io::ErrorKind::Interrupted) => "EINTR",
        (None, _) => "EIO",
    };
    Ok(PyOSError::new_err((py.import("errno")?.getattr(name)?.extract::<i32>()?, message)))
}

impl From<PyErr> for Raised {
    #[cold]
    fn from(error: PyErr) -> Raised {
        Raised(Box::new(error))
    }
}

impl From<Raised> for PyErr {
    fn from(raised: Raised) -> PyErr {
        *raised.0
    }
}

impl Raised {
    /// Names the file in an `OSError`.
    pub fn about(self, path: &Object<'_>) -> Raised {
        if !self.0.is_instance_of::<PyOSError>(path.py()) {
            return self;
        }
        self.0.value(path.py()).setattr("filename", path).map_or_else(Raised::from, |()| self)
    }

    pub fn is_value_error(&self, py: Python<'_>) -> bool {
        self.0.is_instance_of::<PyValueError>(py)
    }

    pub fn is_type_error(&self, py: Python<'_>) -> bool {
        self.0.is_instance_of::<PyTypeError>(py)
    }
}

thread_local! {
    /// An exception that is on its way out through the engine.
    static CROSSING: Cell<Option<Raised>> = const { Cell::new(None) };
}

/// Runs Python for the engine. An exception makes the engine fail, and [`reraised`] then raises it as it was.
pub fn across_engine<T>(callback: impl FnOnce() -> Result<T>) -> sateen_engine::Result<T> {
    callback().map_err(|raised| {
        CROSSING.set(Some(raised));
        error!(Value, "a Python function raised an exception")
    })
}

/// The result of engine work whose callbacks ran [`across_engine`].
pub fn reraised<T>(result: sateen_engine::Result<T>) -> Result<T> {
    result.map_err(|error| CROSSING.take().unwrap_or_else(|| error.into()))
}

/// The result of a call that may not suit its object, or `None` if it raised `TypeError`. Any other error is passed on.
pub fn unless_mistyped<T>(py: Python<'_>, result: std::result::Result<T, impl Into<Raised>>) -> Result<Option<T>> {
    match result.map_err(Into::into) {
        Err(error) if error.is_type_error(py) => Ok(None),
        result => result.map(Some),
    }
}

/// Raises `MemoryError` unless `count` things of `size` bytes would fit. They are then allocated in small pieces, and
/// failing to get one of those would abort the process.
pub fn require_room(name: &str, count: usize, size: usize) -> Result<()> {
    let fits = std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(count.saturating_mul(size)).is_ok();
    if fits { Ok(()) } else { Err(error!(Memory, "{name}: out of memory for {count} items").into()) }
}

/// The name of an object's type, for a message.
pub fn type_name(object: &Object<'_>) -> String {
    object.get_type().name().map_or_else(|_| "object".into(), |name| name.to_string())
}

/// Raises the exception for an engine error of some kind, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($error:tt)*) => {
        match $condition {
            true => {}
            false => return Err(sateen_engine::error!($($error)*).into()),
        }
    };
}
pub(crate) use require;
