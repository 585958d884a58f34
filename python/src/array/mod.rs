//! The array class, with its attributes and conversions. Its modules add indexing, operators and further methods.

pub mod borrowed;
pub mod foreign;
pub mod index;
pub mod operators;

use pyo3::basic::CompareOp;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyComplex, PyFloat, PyInt, PyRange, PyTuple};
use sateen_engine::{Array, Term, Views, cast_scalar, error, print};
use sateen_math::{DType, Op};

use crate::argument::{Int, Ints};
use crate::device::{AnyDevice, PyDevice};
use crate::dtype::{self, PyDType};
use crate::error::{Result, require};
use crate::functions::{elementwise, manipulate};
use crate::{Object, elements, exchange, host, run};

/// An n-dimensional array of one dtype on one device. Make one with `asarray`, `zeros`, `arange` and the like.
///
/// Calls run at once, slices are views, and dtypes promote as in NumPy 2.
#[pyclass(frozen, weakref, module = "sateen", name = "Array")]
pub struct PyArray {
    pub(crate) term: exchange::Held,
    /// Whether it was computed, as a sum or `x[0]` is, rather than made as an array or a view. With no axes it then
    /// stands for a number, and `+=` binds the name to a new array, as it does with NumPy's scalars.
    computed: bool,
}

impl From<Array> for PyArray {
    #[inline]
    fn from(array: Array) -> PyArray {
        PyArray { term: Term::from(array).into(), computed: false }
    }
}

/// The array that a term is. Only the states in a user's merge are not arrays.
#[inline]
pub fn stored(term: &Term) -> Result<&Array> {
    Ok(term
        .as_array()
        .ok_or_else(|| error!(Value, "reduce: a state has no elements; use only elementwise functions"))?)
}

/// Whether an object is a computed array with no axes. Its copies, casts and parts stand for numbers too.
pub fn is_number(object: &Object<'_>) -> bool {
    object.cast_exact::<PyArray>().is_ok_and(|array| array.get().is_rebound())
}

impl PyArray {
    /// An object that only serves as an operand.
    pub fn lazy(term: Term) -> PyArray {
        PyArray { term: term.into(), computed: false }
    }

    /// The result of a computation.
    #[inline]
    pub fn computed(array: Array) -> PyArray {
        PyArray { term: Term::from(array).into(), computed: true }
    }

    /// Whether `+=` gives a new array, and leaves this one as it is.
    #[inline]
    pub fn is_rebound(&self) -> bool {
        self.computed && self.term.rank() == 0
    }

    /// The same array, which with no axes is rebound by `+=` or else written in place.
    pub fn rebound_if(self, rebound: bool) -> PyArray {
        PyArray { computed: rebound, ..self }
    }

    #[inline]
    pub fn term(&self) -> &Term {
        &self.term
    }

    #[inline]
    pub fn array(&self) -> Result<&Array> {
        stored(&self.term)
    }

    /// The array as text. A state in a user's merge has no values to show.
    fn text(&self, py: Python<'_>, show: fn(&Array) -> sateen_engine::Result<String>) -> Result<String> {
        match self.term.as_array() {
            Some(array) => run::detached(py, || show(array)),
            None => Ok(format!("<{} state of shape {:?}>", self.term.dtype(), self.term.shape())),
        }
    }

    /// The element of a 0-d array, for a conversion to a Python number.
    fn only<'py>(&self, py: Python<'py>, to: &str) -> Result<Object<'py>> {
        let shape = self.term.shape();
        require!(self.term.size() == 1, DType, "{to}: shape {shape:?} does not have exactly one element");
        elements::item(py, self.array()?)
    }
}

#[pymethods]
impl PyArray {
    /// The element type.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDType>> {
        dtype::object(py, self.term.dtype())
    }

    /// The device, with the stream that work on this array goes to.
    #[getter]
    fn device(&self) -> Result<PyDevice> {
        Ok(PyDevice(self.array()?.device().clone()))
    }

    /// The extent of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.term.shape())
    }

    /// The step in bytes along each axis.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        Ok(PyTuple::new(py, exchange::byte_strides(self.array()?))?)
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.term.rank()
    }

    /// The number of elements.
    #[getter]
    fn size(&self) -> usize {
        self.term.size()
    }

    /// The size of one element in bytes.
    #[getter]
    fn itemsize(&self) -> usize {
        self.term.dtype().size()
    }

    /// The size of all elements in bytes.
    #[getter]
    fn nbytes(&self) -> usize {
        self.size() * self.itemsize()
    }

    /// Whether it can be written to. A broadcast view cannot, nor can memory that was lent for reading.
    #[getter]
    fn writable(&self) -> Result<bool> {
        Ok(self.array()?.is_writable())
    }

    /// A view with the axes in reverse order.
    #[getter(T)]
    fn reversed_axes(&self) -> Result<PyArray> {
        Ok(self.array()?.transpose()?.into())
    }

    /// A view with the last two axes exchanged.
    #[getter(mT)]
    fn matrix_transpose(&self) -> Result<PyArray> {
        Ok(self.array()?.matrix_transpose()?.into())
    }

    /// A view of the real parts.
    #[getter]
    fn real(&self, py: Python<'_>) -> Result<PyArray> {
        elementwise::part(py, Op::Real, &self.term, self.is_rebound())
    }

    #[setter]
    fn set_real(this: &Bound<'_, Self>, value: &Object<'_>) -> Result<()> {
        PyArray::fill(&Bound::new(this.py(), PyArray::from(this.get().array()?.real_part()?))?, value)
    }

    /// A view of the imaginary parts, or zeros if the dtype has none.
    #[getter]
    fn imag(&self, py: Python<'_>) -> Result<PyArray> {
        elementwise::part(py, Op::Imag, &self.term, self.is_rebound())
    }

    #[setter]
    fn set_imag(this: &Bound<'_, Self>, value: &Object<'_>) -> Result<()> {
        PyArray::fill(&Bound::new(this.py(), PyArray::from(this.get().array()?.imaginary_part()?))?, value)
    }

    /// The elements under another shape: a view if the strides allow. `copy` demands or forbids a copy.
    #[pyo3(signature = (*shape, copy=None))]
    fn reshape(&self, shape: &Bound<'_, PyTuple>, copy: Option<bool>) -> Result<PyArray> {
        manipulate::reshaped(shape.py(), self.array()?, &Ints::spread(shape)?.0, copy)
    }

    /// A view with the axes in the given order, or by default reversed.
    #[pyo3(signature = (*axes))]
    fn transpose(&self, axes: &Bound<'_, PyTuple>) -> Result<PyArray> {
        if axes.is_empty() || (axes.len() == 1 && axes.get_item(0)?.is_none()) {
            return self.reversed_axes();
        }
        Ok(self.array()?.permute_dims(&Ints::spread(axes)?.0)?.into())
    }

    /// The elements along one axis: a view if the strides allow.
    fn ravel(&self, py: Python<'_>) -> Result<PyArray> {
        manipulate::reshaped(py, self.array()?, &[-1], None)
    }

    /// A copy of the elements along one axis.
    fn flatten(&self, py: Python<'_>) -> Result<PyArray> {
        manipulate::reshaped(py, self.array()?, &[-1], Some(true))
    }

    /// A dense copy.
    fn copy(&self, py: Python<'_>) -> Result<PyArray> {
        Ok(run::eval(py, &self.term, 0)?.rebound_if(self.is_rebound()))
    }

    /// Writes `value` to every element.
    fn fill(this: &Bound<'_, Self>, value: &Object<'_>) -> Result<()> {
        index::set(this, &PyTuple::empty(this.py()), value)
    }

    /// One element as a Python number: the only one, that at a row-major position, or that at an index for each axis.
    #[pyo3(signature = (*index))]
    fn item<'py>(&self, index: &Bound<'py, PyTuple>) -> Result<Object<'py>> {
        let (array, positions) = (self.array()?, Ints::spread(index)?.0);
        let element = match positions[..] {
            [flat] => {
                let outside = || error!(Index, "item: flat index {flat} is out of range for shape {:?}", array.shape());
                array.at_flat(sateen_plan::shape::position(flat, array.size()).ok_or_else(outside)?)?
            }
            _ => array.slice(&positions.into_iter().map(sateen_engine::Index::At).collect::<Vec<_>>())?,
        };
        elements::item(index.py(), &element)
    }

    /// The elements as nested lists of Python's numbers.
    fn tolist<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        elements::lists(py, self.array()?)
    }

    /// The elements' bytes in row-major order.
    fn tobytes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        elements::bytes(py, self.array()?)
    }

    /// A 64-bit hash of the dtype, the shape and the values, with all NaNs alike. It is not cryptographic.
    fn digest(&self, py: Python<'_>) -> Result<u64> {
        let array = self.array()?;
        run::reading(py, array, || array.digest())
    }

    /// The array on a device: a copy if that has other memory, else a view whose work goes to the device's stream.
    #[pyo3(signature = (device, /, *, stream=None))]
    fn to_device(&self, py: Python<'_>, device: AnyDevice, stream: Option<Object<'_>>) -> Result<PyArray> {
        let (array, stream) = (self.array()?, device.with_stream(stream)?);
        let moved = host::convert(py, "to_device", array, array.dtype(), &stream, None)?;
        Ok(PyArray::from(moved).rebound_if(self.is_rebound()))
    }

    fn __getitem__(this: &Bound<'_, Self>, key: &Object<'_>) -> Result<PyArray> {
        index::get(this, key)
    }

    fn __setitem__(this: &Bound<'_, Self>, key: &Object<'_>, value: &Object<'_>) -> Result<()> {
        index::set(this, key, value)
    }

    fn __delitem__(&self, _key: &Object<'_>) -> Result<()> {
        Err(error!(Value, "an array's elements cannot be deleted").into())
    }

    fn __len__(&self) -> Result<usize> {
        Ok(*self
            .term
            .shape()
            .first()
            .ok_or_else(|| error!(DType, "a 0-d array has no length, and cannot be iterated"))?)
    }

    fn __iter__<'py>(this: &Bound<'py, Self>) -> Result<Object<'py>> {
        let (py, length) = (this.py(), this.get().__len__()?);
        let arguments = (this.getattr(intern!(py, "__getitem__"))?, PyRange::new(py, 0, length as isize)?);
        Ok(py.import("builtins")?.call_method1("map", arguments)?)
    }

    fn __reversed__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        self.__len__()?;
        PyArray::__iter__(&Bound::new(py, PyArray::from(self.array()?.flip(Some(&[0]))?))?)
    }

    fn __contains__(this: &Bound<'_, Self>, value: &Object<'_>) -> Result<bool> {
        let equal = this.rich_compare(value, CompareOp::Eq)?;
        Ok(equal.getattr_opt("any")?.map_or(Ok(equal), |any| any.call0())?.is_truthy()?)
    }

    fn __bool__(&self, py: Python<'_>) -> Result<bool> {
        let shape = self.term.shape();
        require!(
            self.term.size() == 1,
            Value,
            "the truth of an array of shape {shape:?} is ambiguous; use any() or all()"
        );
        let array = &self.array()?.to_inspect()?;
        Ok(cast_scalar(run::reading(py, array, || array.item())?, DType::Bool).to())
    }

    fn __int__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        Ok(py.get_type::<PyInt>().call1((self.only(py, "int")?,))?)
    }

    fn __trunc__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        self.__int__(py)
    }

    fn __float__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        Ok(py.get_type::<PyFloat>().call1((self.only(py, "float")?,))?)
    }

    fn __complex__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        Ok(py.get_type::<PyComplex>().call1((self.only(py, "complex")?,))?)
    }

    fn __index__<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let (dtype, shape) = (self.term.dtype(), self.term.shape());
        require!(dtype.is_integer() && shape.is_empty(), DType, "{dtype} of shape {shape:?} is not one integer");
        self.only(py, "index")
    }

    #[pyo3(signature = (ndigits=None))]
    fn __round__<'py>(&self, py: Python<'py>, ndigits: Option<Int>) -> Result<Object<'py>> {
        Ok(self.only(py, "round")?.call_method1("__round__", (ndigits.map(|digits| digits.0),))?)
    }

    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        self.text(py, |array| print::repr(array, "Array"))
    }

    fn __str__(&self, py: Python<'_>) -> Result<String> {
        self.text(py, print::values)
    }

    fn __format__<'py>(&self, py: Python<'py>, format: &str) -> Result<String> {
        match format {
            "" => self.__str__(py),
            _ => Ok(PyArray::from(self.array()?.to_inspect()?)
                .only(py, "format")?
                .call_method1("__format__", (format,))?
                .extract()?),
        }
    }

    fn __copy__(&self, py: Python<'_>) -> Result<PyArray> {
        self.copy(py)
    }

    fn __deepcopy__(&self, memo: &Object<'_>) -> Result<PyArray> {
        self.copy(memo.py())
    }
}
