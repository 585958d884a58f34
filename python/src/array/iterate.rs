//! Iteration over an array's first axis.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pyo3::prelude::*;
use sateen_engine::{Index, Views};

use super::{PyArray, index, object};
use crate::error::Result;

/// Gives `x[0]`, `x[1]` and so on, each as it is when its turn comes.
#[pyclass(frozen, module = "sateen._native", name = "_Rows")]
pub struct Rows {
    array: Py<PyArray>,
    next: AtomicUsize,
}

impl Rows {
    /// For an array that has an axis.
    pub fn new(array: Py<PyArray>) -> Rows {
        Rows { array, next: 0.into() }
    }
}

#[pymethods]
impl Rows {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> Result<Option<Bound<'py, PyArray>>> {
        let (array, position) = (self.array.get().array()?, self.next.load(Relaxed));
        if position == array.shape()[0] {
            return Ok(None);
        }
        self.next.store(position + 1, Relaxed);
        match array.element(&[position as isize]) {
            Some(value) => object::number(py, value).map(Some),
            None => index::viewed(py, array, &[Index::At(position as isize)])?.into_object(py).map(Some),
        }
    }

    fn __length_hint__(&self) -> usize {
        self.array.get().term().shape()[0] - self.next.load(Relaxed)
    }
}
