//! `scan` on flat lists. `sateen._scan` gives it nests.

use pyo3::prelude::*;
use pyo3::types::PyList;
use sateen_engine::{Term, error};

use crate::argument::Int;
use crate::array::PyArray;
use crate::error::Result;
use crate::{Object, export, operand, run};

/// The last carried values and the stacked outputs. The first `carried` operands are the first values, and the others xs.
#[pyfunction]
fn _scan(
    step: &Object<'_>,
    operands: &Object<'_>,
    carried: usize,
    length: Option<Int>,
    reverse: bool,
) -> Result<Vec<PyArray>> {
    let (py, terms, mut raised) = (step.py(), operand::listed("scan", operands)?, None);
    let (init, xs) = terms.split_at(carried.min(terms.len()));
    let length = length.map(|length| length.count("scan")).transpose()?;
    let results = sateen_engine::scan(init, xs, length, reverse, |arguments| {
        let call = || -> Result<Vec<Term>> {
            let arguments = PyList::new(py, arguments.iter().cloned().map(PyArray::from))?;
            Ok(operand::listed("scan", &step.call1((arguments,))?)?.into_vec())
        };
        call().map_err(|error| {
            raised = Some(error);
            error!(Value, "scan: the step failed")
        })
    });
    raised.map_or(Ok(()), Err)?;
    // However small its arrays are, a loop may take long.
    run::together(py, &results?, run::LONG)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: _scan);
    Ok(())
}
