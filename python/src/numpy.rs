//! Tells NumPy's plain numbers from what its arrays may also be: masked, matrices, times, text or objects.
//!
//! NumPy is never imported here. Until the program has imported it, no object can be one of its arrays.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyType};
use sateen_engine::error;
use sateen_math::{DType, Scalar};

use crate::cached::{Cached, intern};
use crate::error::{Result, require, type_name};
use crate::exchange::buffer;
use crate::{Object, dtype};

/// A class of a module, found once the program has imported that.
struct Class {
    module: &'static str,
    name: &'static str,
    found: Cached<Py<PyAny>>,
}

static ARRAY: Class = Class::new("numpy", "ndarray");
static MAPPED: Class = Class::new("numpy", "memmap");
static SCALAR: Class = Class::new("numpy", "generic");
static MASKED: Class = Class::new("numpy.ma.core", "MaskedArray");

impl Class {
    const fn new(module: &'static str, name: &'static str) -> Class {
        Class { module, name, found: Cached::new() }
    }

    fn get<'py>(&'static self, py: Python<'py>) -> PyResult<Option<&'py Object<'py>>> {
        static MODULES: Cached<Py<PyDict>> = Cached::new();
        if self.found.get().is_none()
            && let Some(module) = MODULES.import(py, "sys", "modules")?.get_item(self.module)?
            && let Some(class) = module.getattr_opt(self.name)?.filter(|class| class.is_instance_of::<PyType>())
        {
            self.found.get_or_init(py, || class.unbind());
        }
        Ok(self.found.get().map(|class| class.bind(py)))
    }

    fn includes(&'static self, object: &Object<'_>) -> PyResult<bool> {
        self.get(object.py())?.map_or(Ok(false), |class| object.get_type().is_subclass(class))
    }

    fn is_type_of(&'static self, object: &Object<'_>) -> PyResult<bool> {
        Ok(self.get(object.py())?.is_some_and(|class| object.get_type().is(class)))
    }
}

/// Whether the program has imported NumPy.
pub fn is_imported(py: Python<'_>) -> PyResult<bool> {
    Ok(ARRAY.get(py)?.is_some())
}

/// Whether an object is one of NumPy's arrays, of no subclass.
pub fn is_array(object: &Object<'_>) -> PyResult<bool> {
    ARRAY.is_type_of(object)
}

/// The dtype of one of NumPy's own classes of scalars, if Sateen has it.
fn dtype_of_class(class: &Object<'_>) -> PyResult<Option<DType>> {
    static CLASSES: Cached<Vec<(Py<PyAny>, DType)>> = Cached::new();
    let py = class.py();
    if !is_imported(py)? {
        return Ok(None);
    }
    let find = || {
        let (maker, mut classes) = (py.import("numpy")?.getattr("dtype")?, Vec::new());
        for code in "dlfiq?bhBHILQeFD".chars() {
            let dtype = maker.call1((code,))?;
            let class = dtype.getattr("type")?.unbind();
            classes.extend(dtype::parse(&dtype)?.map(|dtype| (class, dtype)));
        }
        PyResult::Ok(classes)
    };
    Ok(CLASSES.get_or_try_init(py, find)?.iter().find(|(own, _)| own.is(class)).map(|&(_, dtype)| dtype))
}

/// The value of one of NumPy's own scalars, of no subclass.
#[inline]
pub fn scalar(object: &Object<'_>) -> Option<Scalar> {
    // Every slice in an index is asked too, and lacks a buffer.
    let class = buffer::has_one(object).then(|| object.get_type())?;
    buffer::element(object, dtype_of_class(&class).ok()??)
}

/// Whether an object is one of NumPy's arrays or scalars, of any subclass.
pub fn is_numpys(object: &Object<'_>) -> PyResult<bool> {
    Ok(ARRAY.includes(object)? || SCALAR.includes(object)?)
}

/// Whether Sateen has the dtype of one of NumPy's arrays or scalars.
fn has_dtype_of(object: &Object<'_>) -> PyResult<bool> {
    let py = object.py();
    // A dtype's `type` is many times quicker to get than its name.
    let dtype = object.getattr(intern!(py, "dtype"))?;
    Ok(dtype_of_class(&dtype.getattr(intern!(py, "type"))?)?.is_some() || dtype::parse(&dtype)?.is_some())
}

/// Whether one of NumPy's arrays or scalars is only numbers of a dtype that Sateen has. A subclass of the array may mean
/// more: a mask, a unit, or `*` as the matrix product.
pub fn is_plain(object: &Object<'_>) -> PyResult<bool> {
    Ok((ARRAY.is_type_of(object)? || MAPPED.is_type_of(object)? || SCALAR.includes(object)?) && has_dtype_of(object)?)
}

/// What NumPy's `function` makes of a long list of its plain arrays of one dtype, if that is what `sequence` is and NumPy
/// can join them. Copying them there is many times quicker than viewing each.
pub fn joined<'py>(function: &str, sequence: &Object<'py>, axis: Option<isize>) -> Result<Option<Object<'py>>> {
    let py = sequence.py();
    let Some(list) = sequence.cast_exact::<PyList>().ok().filter(|list| list.len() >= 8) else { return Ok(None) };
    let mut first = None;
    for item in list {
        let dtype = if ARRAY.is_type_of(&item)? { item.getattr(intern!(py, "dtype"))? } else { return Ok(None) };
        if !dtype.is(&*first.get_or_insert_with(|| dtype.clone())) {
            return Ok(None);
        }
    }
    let function = py.import("numpy")?.getattr(function)?;
    match axis.map_or_else(|| function.call1((list,)), |axis| function.call1((list, axis))) {
        Err(error) if error.is_instance_of::<PyException>(py) => Ok(None),
        joined => Ok(Some(joined?)),
    }
}

/// Refuses a masked array, which shares its memory as if no element were hidden.
pub fn require_no_mask(name: &str, object: &Object<'_>) -> Result<()> {
    require!(
        ARRAY.is_type_of(object)? || !MASKED.includes(object)?,
        DType,
        "{name}: Sateen has no masks; pass the {}'s filled(value), compressed() or data",
        type_name(object)
    );
    Ok(())
}

/// Refuses those of NumPy's objects whose memory would be misread as numbers: masked arrays, times and the like.
pub fn require_numbers(object: &Object<'_>) -> Result<()> {
    if !is_numpys(object)? {
        return Ok(());
    }
    require_no_mask("asarray", object)?;
    if has_dtype_of(object)? {
        return Ok(());
    }
    let dtype = object.getattr(intern!(object.py(), "dtype"))?.str()?;
    Err(error!(DType, "asarray: no dtype holds elements of NumPy's {}", dtype.to_string_lossy()).into())
}
