//! `export` on flat lists. `sateen._export` gives it nests.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use sateen_engine::{Argument, Language, error};

use crate::array::PyArray;
use crate::error::{Result, across_engine, reraised};
use crate::random::PyRng;
use crate::{Object, export, operand};

/// The source text. Each example is an array or a generator, and `body` takes a list of those and gives one of arrays.
#[pyfunction]
fn _export(body: &Object<'_>, examples: Vec<Object<'_>>, name: &str, language: &str) -> Result<String> {
    let language = match language {
        "c" => Language::C,
        "rust" => Language::Rust,
        _ => return Err(error!(Value, "export: the language is \"c\" or \"rust\", not {language:?}").into()),
    };
    let example = |example: &Object<'_>| match example.cast::<PyRng>() {
        Ok(rng) => Ok(Argument::Generator(rng.get().0.clone())),
        Err(_) => Ok(Argument::Array(example.extract::<operand::AnyArray>()?.0.stored()?)),
    };
    let examples = examples.iter().map(example).collect::<Result<Vec<_>>>()?;
    let object = |argument: Argument| match argument {
        Argument::Array(array) => PyArray::from(array).into_bound_py_any(body.py()),
        Argument::Generator(rng) => PyRng(rng).into_bound_py_any(body.py()),
    };
    reraised(sateen_engine::export(name, language, &examples, |arguments| {
        across_engine(|| {
            let arguments = arguments.into_iter().map(object).collect::<PyResult<Vec<_>>>()?;
            Ok(operand::listed("export", &body.call1((arguments,))?)?.into_vec())
        })
    }))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: _export);
    Ok(())
}
