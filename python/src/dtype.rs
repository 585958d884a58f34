//! The dtype objects, and the other ways in which Python programs name a dtype.

use std::ffi::c_long;

use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyType};
use sateen_engine::{cast_to_number, error};
use sateen_math::{DType, Kind};

use crate::array::PyArray;
use crate::cached::{Cached, intern};
use crate::error::{Raised, Result};
use crate::{Object, host, numpy, operand};

/// An element type, such as `sateen.float32`. It equals whatever else names it: `"float32"` or `numpy.float32`.
#[pyclass(frozen, module = "sateen", name = "DType")]
#[derive(Clone, Copy)]
pub struct PyDType(pub DType);

/// The letter by which NumPy knows a dtype's kind.
pub fn kind_letter(dtype: DType) -> char {
    match dtype.kind() {
        Kind::Bool => 'b',
        Kind::Unsigned => 'u',
        Kind::Signed => 'i',
        Kind::Real => 'f',
        _ => 'c',
    }
}

/// Whether NumPy has the dtype.
pub fn is_numpy(dtype: DType) -> bool {
    !matches!(dtype, DType::BF16 | DType::Complex32)
}

/// NumPy's dtype of a kind and a size in bytes.
pub fn of_kind(letter: char, size: usize) -> Option<DType> {
    DType::ALL.iter().copied().find(|&dtype| is_numpy(dtype) && kind_letter(dtype) == letter && dtype.size() == size)
}

/// The dtype with a name such as `float32`, `float` or `<f4`.
pub fn named(name: &str) -> Option<DType> {
    let name = match name {
        "?" | "bool_" => "bool",
        "b" | "byte" => "int8",
        "h" | "short" => "int16",
        "i" | "intc" => "int32",
        "q" | "int" | "int_" | "intp" | "longlong" => "int64",
        "B" | "ubyte" => "uint8",
        "H" | "ushort" => "uint16",
        "I" | "uintc" => "uint32",
        "Q" | "uint" | "uintp" | "ulonglong" => "uint64",
        "l" => return of_kind('i', size_of::<c_long>()),
        "L" => return of_kind('u', size_of::<c_long>()),
        "e" | "half" => "float16",
        "f" | "single" => "float32",
        "d" | "float" | "double" => "float64",
        "F" | "csingle" => "complex64",
        "D" | "complex" | "cdouble" => "complex128",
        name => name,
    };
    DType::ALL.iter().copied().find(|dtype| dtype.name() == name).or_else(|| {
        let mut code = name.strip_prefix(['<', '|', '=']).unwrap_or(name).chars();
        of_kind(code.next()?, code.as_str().parse().ok()?)
    })
}

/// The dtype that an object names: ours, a string, a type of Python's or NumPy's, or a NumPy dtype.
pub fn parse(object: &Object<'_>) -> PyResult<Option<DType>> {
    if let Ok(dtype) = object.cast_exact::<PyDType>() {
        return Ok(Some(dtype.get().0));
    }
    let name = match object.cast::<PyType>() {
        Ok(class) => Some(class.name()?.into_any()),
        Err(_) if object.is_instance_of::<PyString>() => Some(object.clone()),
        Err(_) if object.hasattr(intern!(object.py(), "itemsize"))? => {
            object.getattr_opt(intern!(object.py(), "name"))?
        }
        Err(_) => None,
    };
    Ok(name.and_then(|name| named(&name.cast::<PyString>().ok()?.to_string_lossy())))
}

/// The one object of a dtype.
pub fn object(py: Python<'_>, dtype: DType) -> PyResult<Bound<'_, PyDType>> {
    static OBJECTS: Cached<Vec<Py<PyDType>>> = Cached::new();
    let objects =
        OBJECTS.get_or_try_init(py, || DType::ALL.iter().map(|&each| Py::new(py, PyDType(each))).collect())?;
    Ok(objects[dtype as usize].bind(py).clone())
}

/// Whatever names a dtype, as an argument.
#[derive(Clone, Copy)]
pub struct AnyDType(pub DType);

impl<'py> FromPyObject<'_, 'py> for AnyDType {
    type Error = Raised;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> Result<AnyDType> {
        match parse(&object)? {
            Some(dtype) => Ok(AnyDType(dtype)),
            None => Err(error!(DType, "{} is not a dtype that Sateen has", object.repr()?.to_string_lossy()).into()),
        }
    }
}

/// The dtype in an optional argument.
pub fn given(dtype: Option<AnyDType>) -> Option<DType> {
    dtype.map(|dtype| dtype.0)
}

#[pymethods]
impl PyDType {
    #[new]
    fn new(py: Python<'_>, dtype: AnyDType) -> PyResult<Py<PyDType>> {
        object(py, dtype.0).map(Bound::unbind)
    }

    /// The name, such as `"float32"`.
    #[getter]
    fn name(&self) -> &'static str {
        self.0.name()
    }

    /// `"b"`, `"i"`, `"u"`, `"f"` or `"c"`, as in NumPy.
    #[getter]
    fn kind(&self) -> char {
        kind_letter(self.0)
    }

    /// The size of one element in bytes.
    #[getter]
    fn itemsize(&self) -> usize {
        self.0.size()
    }

    /// NumPy's dtype of the same name. This imports NumPy, and lets NumPy take this object as a dtype.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        py.import("numpy")?.call_method1("dtype", (self.0.name(),))
    }

    /// NumPy's scalar type of the same name. This imports NumPy.
    #[getter]
    fn r#type<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        self.dtype(py)?.getattr("type")
    }

    /// `value` as a new array of this dtype: `float32(1.5)` has no axes.
    #[pyo3(signature = (value, /))]
    fn __call__(&self, value: &Object<'_>) -> Result<PyArray> {
        if let Some(number) = operand::known(value).and_then(|(number, weak)| cast_to_number(number, weak, self.0)) {
            return Ok(number.into());
        }
        Ok(PyArray::computed(host::asarray(value, Some(self.0), None, Some(true))?))
    }

    fn __eq__(&self, other: &Object<'_>) -> PyResult<bool> {
        Ok(parse(other)? == Some(self.0))
    }

    /// NumPy's dtype answers for what other libraries ask of one beyond these attributes, such as `char`.
    fn __getattr__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Object<'py>> {
        if name.starts_with('_') || !is_numpy(self.0) || !numpy::is_imported(py)? {
            return Err(PyAttributeError::new_err(format!("'sateen.DType' object has no attribute '{name}'")));
        }
        self.dtype(py)?.getattr(name)
    }

    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        PyString::new(py, self.0.name()).hash()
    }

    fn __str__(&self) -> &'static str {
        self.0.name()
    }

    fn __repr__(&self) -> String {
        format!("sateen.{}", self.0)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (&'static str,)) {
        (py.get_type::<PyDType>(), (self.0.name(),))
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyDType>()?;
    DType::ALL.iter().try_for_each(|&dtype| module.add(dtype.name(), object(module.py(), dtype)?))
}
