//! `scan` on flat lists. `sateen._scan` gives it nests.

use pyo3::prelude::*;
use pyo3::types::PyList;
use sateen_engine::Array;

use crate::argument::Int;
use crate::array::PyArray;
use crate::error::{Result, across_engine, reraised};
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
    let (py, terms) = (step.py(), operand::listed("scan", operands)?);
    let (init, xs) = terms.split_at(carried.min(terms.len()));
    let length = length.map(|length| length.count("scan")).transpose()?;
    let call = |arguments: &[Array]| {
        let arguments = PyList::new(py, arguments.iter().cloned().map(PyArray::from))?;
        Ok(operand::listed("scan", &step.call1((arguments,))?)?.into_vec())
    };
    let results = sateen_engine::scan(init, xs, length, reverse, |arguments| across_engine(|| call(arguments)));
    // However small its arrays are, a loop may take long.
    run::together(py, &reraised(results)?, run::LONG)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: _scan);
    Ok(())
}
