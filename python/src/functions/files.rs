//! `load` and `save`.

mod text;

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping};
use sateen_engine::Array;
use sateen_engine::files::{self, Contents, Member};

use crate::array::PyArray;
use crate::device::{AnyDevice, or_cpu};
use crate::error::Result;
use crate::{Object, elements, export, host, run};

/// Runs `work` on the file at a path, without the GIL.
fn with_file<T: Send>(path: &Object<'_>, work: impl FnOnce(PathBuf) -> sateen_engine::Result<T> + Send) -> Result<T> {
    let (py, name) = (path.py(), path.py().import("os")?.call_method1("fspath", (path,))?);
    let path = name.extract()?;
    run::detached(py, || work(path)).map_err(|error| error.about(&name))
}

/// The array in a `.npy` file, or a dict of the members of a `.npz` or `.safetensors` file: all, or those in `names`.
///
/// A text member is a `str` or `bytes`, or with axes nested lists of them.
#[pyfunction]
#[pyo3(signature = (path, /, *, device=None, names=None))]
fn load<'py>(path: &Object<'py>, device: Option<AnyDevice>, names: Option<Vec<String>>) -> Result<Object<'py>> {
    let (py, device) = (path.py(), or_cpu(device));
    let place = |array: Array| {
        let array = host::convert(py, "load", &array, array.dtype(), &device, None)?;
        Result::Ok(Bound::new(py, PyArray::from(array))?.into_any())
    };
    let members = match with_file(path, |path| files::load(&path, names.as_deref()))? {
        Contents::One(array) => return place(array),
        Contents::Named(members) => members,
    };
    let named = PyDict::new(py);
    for (name, member) in members {
        let value = match member {
            Member::Numbers(array) => place(array)?,
            Member::Text(characters) => text::strings(py, &characters)?,
            Member::Other(bytes) => elements::bytes(py, &bytes)?.into_any(),
        };
        named.set_item(name, value)?;
    }
    Ok(named.into_any())
}

/// Writes an array as `.npy`, or a mapping of names to arrays as `.npz` or `.safetensors`, by the path's extension.
///
/// The file is replaced atomically. `.npz` also takes text, as `load` gives it, and `compress`.
#[pyfunction]
#[pyo3(signature = (path, value, /, *, compress=false))]
fn save(path: &Object<'_>, value: &Object<'_>, compress: bool) -> Result<()> {
    let Ok(mapping) = value.cast::<PyMapping>() else {
        let array = host::asarray(value, None, None, None)?;
        return with_file(path, |path| files::save(&path, &array));
    };
    let entry = |item: Object<'_>| {
        let (name, value): (String, Object<'_>) = item.extract()?;
        let member = match text::characters(&value)? {
            Some(characters) => Member::Text(characters),
            None => Member::Numbers(host::asarray(&value, None, None, None)?),
        };
        Ok((name, member))
    };
    let members = mapping.items()?.iter().map(entry).collect::<Result<Vec<_>>>()?;
    with_file(path, |path| files::save_named(&path, &members, compress))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: load, save);
    Ok(())
}
