//! The functions of the namespace, by the chapters of the Array API standard.

mod create;
pub mod elementwise;
mod files;
mod fourier;
mod linalg;
pub mod manipulate;
mod numpy;
pub mod product;
mod reduce;
mod search;
mod signal;
mod statistics;
mod types;

use pyo3::prelude::*;

use sateen_engine::Term;

use crate::argument::Int;
use crate::array::PyArray;

/// A result that may be the caller's `out`.
type Delivered<'py> = crate::error::Result<Bound<'py, PyArray>>;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    create::register(module)?;
    elementwise::register(module)?;
    files::register(module)?;
    fourier::register(module)?;
    linalg::register(module)?;
    manipulate::register(module)?;
    numpy::register(module)?;
    product::register(module)?;
    reduce::register(module)?;
    search::register(module)?;
    signal::register(module)?;
    statistics::register(module)?;
    types::register(module)
}

/// A term and an axis of it. With no axis, that is the term's elements in row-major order, as in NumPy.
fn along_or_flat(term: &Term, axis: Option<Int>) -> (Term, isize) {
    axis.map_or_else(|| (term.flatten(), 0), |axis| (term.clone(), axis.0))
}
