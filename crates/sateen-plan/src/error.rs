//! The one error type of every layer.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

/// A result whose error is Sateen's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of mistake or failure an [`Error`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes do not fit each other or the operation.
    Shape,
    /// The operation does not take a dtype.
    DType,
    /// An index or an axis is out of range.
    Index,
    /// Another argument has a value that the operation does not take.
    Value,
    /// A device is missing or has failed, or operands lie on different devices.
    Device,
    /// Memory ran out, or an allocation was made where none is allowed.
    Memory,
    /// A file could not be read or written, for this reason.
    Io(std::io::ErrorKind),
    /// A file's content is not what its format requires.
    Format,
    /// A matrix is singular, or not positive definite.
    LinAlg,
}

/// Why an operation failed. It displays as one line that names the operation and the cause.
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    location: Option<&'static Location<'static>>,
    os_error: Option<i32>,
}

impl Error {
    /// An error whose `message` is one line, of the form "operation: cause".
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Arc::new(Details { kind, message: message.into(), location: None, os_error: None }))
    }

    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where the faulty expression was written, if the error travelled in one.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.0.location
    }

    /// The operating system's number for the failure, if the system reported it: `errno` on Unix.
    pub fn raw_os_error(&self) -> Option<i32> {
        self.0.os_error
    }

    /// Notes the operating system's number for the failure.
    #[doc(hidden)]
    pub fn with_os_error(mut self, number: Option<i32>) -> Error {
        Arc::make_mut(&mut self.0).os_error = number;
        self
    }

    /// Notes where the mistake was made, unless that is already known.
    #[doc(hidden)]
    #[cold]
    pub fn at(mut self, location: &'static Location<'static>) -> Error {
        Arc::make_mut(&mut self.0).location.get_or_insert(location);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        self.0.location.map_or(Ok(()), |at| write!(f, " (at {}:{})", at.file(), at.line()))
    }
}

/// The same line as `Display`, since that is what `main` and `unwrap` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Builds an [`Error`] from a kind and a format string.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)*) => { $crate::Error::new($crate::ErrorKind::$kind, format!($($message)*)) };
}

/// Returns an [`Error`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        match $condition {
            true => {}
            false => return Err($crate::error!($($error)*)),
        }
    };
}
