//! The few mistakes that types cannot rule out.

use core::fmt;

/// Why an index, a slice or a reshape was refused. Nothing was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    operation: &'static str,
    cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Index { index: usize, extent: usize },
    Range { start: usize, length: usize, step: isize, extent: usize },
    Length { wanted: usize, given: usize },
    Overlap,
    Strides,
    Argument(&'static str),
}

impl Cause {
    pub(crate) const fn during(self, operation: &'static str) -> Error {
        Error { operation, cause: self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.operation)?;
        match self.cause {
            Cause::Index { index, extent } => write!(f, "index {index} is out of bounds for an extent of {extent}"),
            Cause::Range { start, length, step, extent } => {
                write!(f, "{length} elements from {start} in steps of {step} do not fit in an extent of {extent}")
            }
            Cause::Length { wanted, given } => write!(f, "the shape needs {wanted} elements, but there are {given}"),
            Cause::Overlap => f.write_str("the strides of a mutable view must keep its elements apart"),
            Cause::Strides => f.write_str("no strides give that shape; copy with `to_owned` first"),
            Cause::Argument(text) => f.write_str(text),
        }
    }
}

impl core::error::Error for Error {}
