//! `load` and `save`.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping};
use sateen_engine::Array;
use sateen_engine::files::{self, Contents};

use crate::array::PyArray;
use crate::device::{AnyDevice, or_cpu};
use crate::error::Result;
use crate::{Object, export, host, run};

/// The array in a `.npy` file, or a dict of those in a `.npz` or `.safetensors` file.
#[pyfunction]
#[pyo3(signature = (path, /, *, device=None))]
fn load(py: Python<'_>, path: PathBuf, device: Option<AnyDevice>) -> Result<Object<'_>> {
    let device = or_cpu(device);
    let place =
        |array: Array| Result::Ok(PyArray::from(host::convert(py, "load", &array, array.dtype(), &device, None)?));
    match run::detached(py, || files::load(&path))? {
        Contents::One(array) => Ok(Bound::new(py, place(array)?)?.into_any()),
        Contents::Named(arrays) => {
            let named = PyDict::new(py);
            for (name, array) in arrays {
                named.set_item(name, place(array)?)?;
            }
            Ok(named.into_any())
        }
    }
}

/// Writes an array as `.npy`, or a mapping of names to arrays as `.npz` or `.safetensors`, by the path's extension.
///
/// The file is replaced atomically. `compress` applies to `.npz`.
#[pyfunction]
#[pyo3(signature = (path, value, /, *, compress=false))]
fn save(path: PathBuf, value: &Object<'_>, compress: bool) -> Result<()> {
    let Ok(mapping) = value.cast::<PyMapping>() else {
        let array = host::asarray(value, None, None, None)?;
        return run::detached(value.py(), || files::save(&path, &array));
    };
    let entry = |item: Object<'_>| {
        let (name, value): (String, Object<'_>) = item.extract()?;
        Ok((name, host::asarray(&value, None, None, None)?))
    };
    let arrays = mapping.items()?.iter().map(entry).collect::<Result<Vec<_>>>()?;
    run::detached(value.py(), || files::save_named(&path, &arrays, compress))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: load, save);
    Ok(())
}
