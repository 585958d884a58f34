//! The array class, with its attributes. Its modules add conversions, indexing, operators and further methods.

pub mod borrowed;
pub mod convert;
pub mod foreign;
pub mod index;
mod iterate;
#[allow(unsafe_code)]
pub mod object;
pub mod operators;
pub mod scalar_class;

use pyo3::basic::CompareOp;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use sateen_engine::{Array, Computed, Device, Term, Views, apply_to_numbers, error, takes_numbers};
use sateen_math::{DType, Op, Scalar};

use crate::argument::Ints;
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

impl From<Scalar> for PyArray {
    /// A computed number on the CPU.
    #[inline(always)]
    fn from(value: Scalar) -> PyArray {
        PyArray { term: value.into(), computed: true }
    }
}

impl From<Computed> for PyArray {
    #[inline(always)]
    fn from(computed: Computed) -> PyArray {
        match computed {
            Computed::Number(value) => value.into(),
            Computed::Array(array) => PyArray::computed(array),
        }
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
    PyArray::of(object).is_some_and(PyArray::is_rebound)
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
        self.computed && self.extents().is_empty()
    }

    /// The shape. Unlike the term's, this gives no memory to a number that has none.
    #[inline(always)]
    pub fn extents(&self) -> &[usize] {
        if self.term.number().is_some() { &[] } else { self.term.shape() }
    }

    /// The dtype, likewise.
    #[inline(always)]
    pub fn element_type(&self) -> DType {
        self.term.number().map_or_else(|| self.term.dtype(), Scalar::dtype)
    }

    /// The value of an array with no axes on the CPU, if that is at hand and may be used in the array's place.
    #[inline(always)]
    pub fn known(&self) -> Option<Scalar> {
        match self.term.number() {
            Some(value) => takes_numbers().then_some(value),
            None if self.term.rank() == 0 => self.term.as_array()?.element(&[]),
            None => None,
        }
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

    /// The real or the imaginary parts: a view, but of a computed number another number.
    fn part(&self, py: Python<'_>, op: Op) -> Result<PyArray> {
        let number = self.known().filter(|_| self.computed).and_then(|value| apply_to_numbers(op, &[(value, false)]));
        number.map_or_else(|| elementwise::part(py, op, &self.term, self.is_rebound()), |part| Ok(part.into()))
    }
}

#[pymethods]
impl PyArray {
    /// The element type.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDType>> {
        dtype::object(py, self.element_type())
    }

    /// The device, with the stream that work on this array goes to.
    #[getter]
    fn device(&self) -> Result<PyDevice> {
        Ok(PyDevice(if self.term.number().is_some() { Device::cpu() } else { self.array()?.device().clone() }))
    }

    /// The extent of each axis. Setting it reshapes this array, if that needs no copy.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.extents())
    }

    #[setter]
    fn set_shape(&self, py: Python<'_>, shape: Ints) -> Result<()> {
        let view = manipulate::reshaped_in(py, self.array()?, &shape.0, "C", Some(false))?;
        self.term.reshape(view.term().clone());
        Ok(())
    }

    /// The step in bytes along each axis.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        Ok(PyTuple::new(py, exchange::byte_strides(self.array()?))?)
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.extents().len()
    }

    /// The number of elements.
    #[getter]
    fn size(&self) -> usize {
        self.extents().iter().product()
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
        self.part(py, Op::Real)
    }

    #[setter]
    fn set_real(this: &Bound<'_, Self>, value: &Object<'_>) -> Result<()> {
        PyArray::fill(&Bound::new(this.py(), PyArray::from(this.get().array()?.real_part()?))?, value)
    }

    /// A view of the imaginary parts, or zeros if the dtype has none.
    #[getter]
    fn imag(&self, py: Python<'_>) -> Result<PyArray> {
        self.part(py, Op::Imag)
    }

    #[setter]
    fn set_imag(this: &Bound<'_, Self>, value: &Object<'_>) -> Result<()> {
        PyArray::fill(&Bound::new(this.py(), PyArray::from(this.get().array()?.imaginary_part()?))?, value)
    }

    /// The elements under another shape: a view if the strides allow. `copy` demands or forbids a copy. With `order="F"` the
    /// elements are read and placed with the first index moving fastest.
    #[pyo3(signature = (*shape, order="C", copy=None))]
    fn reshape(&self, shape: &Bound<'_, PyTuple>, order: &str, copy: Option<bool>) -> Result<PyArray> {
        manipulate::reshaped_in(shape.py(), self.array()?, &Ints::spread(shape)?.0, order, copy)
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
    #[pyo3(signature = (order="C"))]
    fn ravel(&self, py: Python<'_>, order: &str) -> Result<PyArray> {
        manipulate::reshaped_in(py, self.array()?, &[-1], order, None)
    }

    /// A copy of the elements along one axis.
    #[pyo3(signature = (order="C"))]
    fn flatten(&self, py: Python<'_>, order: &str) -> Result<PyArray> {
        manipulate::reshaped_in(py, self.array()?, &[-1], order, Some(true))
    }

    /// A dense copy, in column-major order if that is `"F"`.
    #[pyo3(signature = (order="C"))]
    fn copy(&self, py: Python<'_>, order: &str) -> Result<PyArray> {
        require!(matches!(order, "C" | "F" | "A" | "K"), Value, "copy: the order is \"C\" or \"F\", not {order:?}");
        if order == "F" && self.extents().len() > 1 {
            return run::eval(py, &self.term.transpose()?, 0)?.reversed_axes();
        }
        let copy = self.known().map_or_else(|| run::eval(py, &self.term, 0), |value| Ok(value.into()))?;
        Ok(copy.rebound_if(self.is_rebound()))
    }

    /// Writes `value` to every element.
    fn fill(this: &Bound<'_, Self>, value: &Object<'_>) -> Result<()> {
        index::set(this, &PyTuple::empty(this.py()), value)
    }

    /// One element as a Python number: the only one, that at a row-major position, or that at an index for each axis.
    #[pyo3(signature = (*index))]
    fn item<'py>(&self, index: &Bound<'py, PyTuple>) -> Result<Object<'py>> {
        if let Some(value) = self.known().filter(|_| index.is_empty()) {
            return Ok(elements::number(index.py(), value)?);
        }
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

    fn __getitem__<'py>(this: &Bound<'py, Self>, key: &Object<'_>) -> Result<Bound<'py, PyArray>> {
        index::get(this, key)
    }

    fn __setitem__(this: &Bound<'_, Self>, key: &Object<'_>, value: &Object<'_>) -> Result<()> {
        index::set(this, key, value)
    }

    fn __delitem__(&self, _key: &Object<'_>) -> Result<()> {
        Err(error!(Value, "an array's elements cannot be deleted").into())
    }

    fn __len__(&self) -> Result<usize> {
        Ok(*self.extents().first().ok_or_else(|| error!(DType, "a 0-d array has no length, and cannot be iterated"))?)
    }

    fn __iter__(this: Bound<'_, Self>) -> Result<iterate::Rows> {
        this.get().__len__()?;
        Ok(iterate::Rows::new(this.unbind()))
    }

    fn __reversed__(&self, py: Python<'_>) -> Result<iterate::Rows> {
        self.__len__()?;
        PyArray::__iter__(Bound::new(py, PyArray::from(self.array()?.flip(Some(&[0]))?))?)
    }

    fn __contains__(this: &Bound<'_, Self>, value: &Object<'_>) -> Result<bool> {
        let equal = this.rich_compare(value, CompareOp::Eq)?;
        Ok(equal.getattr_opt("any")?.map_or(Ok(equal), |any| any.call0())?.is_truthy()?)
    }

    fn __copy__(&self, py: Python<'_>) -> Result<PyArray> {
        self.copy(py, "C")
    }

    fn __deepcopy__(&self, memo: &Object<'_>) -> Result<PyArray> {
        self.copy(memo.py(), "C")
    }
}
