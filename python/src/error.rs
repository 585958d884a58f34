//! Turns the engine's errors into Python's exceptions.

use pyo3::exceptions::{PyIndexError, PyMemoryError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use sateen_engine::{Error, ErrorKind};

use crate::Object;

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
            ErrorKind::Memory => PyMemoryError::new_err(message),
            ErrorKind::Io(kind) => std::io::Error::new(kind, message).into(),
            _ => PyValueError::new_err(message),
        })
    }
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
    pub fn is_type_error(&self, py: Python<'_>) -> bool {
        self.0.is_instance_of::<PyTypeError>(py)
    }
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
