//! Python's strings to and from the text members of an archive, in which each string is padded with zeros to one width.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString, PyTuple};
use sateen_engine::{Array, MAX_RANK, Shape, Views};
use sateen_math::DType;
use sateen_plan::shape;

use crate::error::{Result, require, require_room};
use crate::{Object, argument, elements};

/// More than the bytes that a short string takes on its way to a file.
const STRING: usize = 128;

/// How NumPy stores a `str`.
const ENCODING: (&str, &str) = ("utf-32-le", "surrogatepass");

/// The string, or the nested lists of strings, whose characters lie along an array's last axis.
pub fn strings<'py>(py: Python<'py>, characters: &Array) -> Result<Object<'py>> {
    let (shape, width) = characters.shape().split_at(characters.rank() - 1);
    let unit = characters.dtype().size();
    let string = |padded: &[u8]| {
        let length = padded.iter().rposition(|&byte| byte != 0).map_or(0, |last| (last + 1).next_multiple_of(unit));
        let bytes = PyBytes::new_with(py, length, |bytes| {
            bytes.copy_from_slice(&padded[..length]);
            Ok(())
        })?;
        if unit == 1 { Ok(bytes.into_any()) } else { bytes.call_method1("decode", ENCODING) }
    };
    Ok(elements::nested(py, elements::bytes(py, characters)?.as_bytes(), shape, width[0] * unit, &string)?)
}

fn is_list(object: &Object<'_>) -> bool {
    object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>()
}

/// The inverse of [`strings`], if `value` is a `str`, a `bytes` or nested lists of either.
pub fn characters(value: &Object<'_>) -> Result<Option<Array>> {
    let (mut shape, mut first) = (Shape::new(), value.clone());
    while is_list(&first) && !first.is_empty()? && shape.len() < MAX_RANK {
        shape.push(first.len()?);
        first = first.get_item(0)?;
    }
    let dtype = match first {
        _ if first.is_instance_of::<PyString>() => DType::U32,
        _ if first.is_instance_of::<PyBytes>() => DType::U8,
        _ => return Ok(None),
    };
    require_room("save", shape::check("save", &shape)?, STRING)?;
    let mut items = vec![value.clone()];
    for &extent in &shape {
        let mut inner = Vec::new();
        for list in items {
            require!(is_list(&list) && list.len()? == extent, Shape, "save: the lists do not all have shape {shape:?}");
            inner.extend(argument::items("save", &list, STRING)?);
        }
        items = inner;
    }
    let strings = items.iter().map(|item| encoded(item, dtype)).collect::<Result<Vec<_>>>()?;
    let width = strings.iter().map(|string| string.as_bytes().len()).fold(dtype.size(), usize::max);
    shape.push(width / dtype.size());
    let fill = |bytes: &mut [u8]| {
        for (place, string) in bytes.chunks_exact_mut(width).zip(&strings) {
            place[..string.as_bytes().len()].copy_from_slice(string.as_bytes());
        }
        Ok(())
    };
    Ok(Some(Array::from_fill(&shape, dtype, fill)?))
}

fn encoded<'py>(item: &Object<'py>, dtype: DType) -> Result<Bound<'py, PyBytes>> {
    let is_text = if dtype == DType::U8 { item.is_instance_of::<PyBytes>() } else { item.is_instance_of::<PyString>() };
    require!(is_text, DType, "save: a list of text must be all str or all bytes");
    let bytes = if dtype == DType::U8 { item.clone() } else { item.call_method1("encode", ENCODING)? };
    let bytes = bytes.cast_into::<PyBytes>().map_err(PyErr::from)?;
    let keeps_its_end = !bytes.as_bytes().ends_with(&[0; 4][..dtype.size()]);
    require!(keeps_its_end, Value, "save: text in .npz loses a NUL at its end; for raw bytes, save asarray(value)");
    Ok(bytes)
}
