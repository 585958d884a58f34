//! Functions that make arrays.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use sateen_engine::{Array, Device, Order, Term, Views, error, promote};
use sateen_math::{DType, Scalar};

use crate::argument::{Int, Ints};
use crate::array::PyArray;
use crate::device::{AnyDevice, or_cpu};
use crate::dtype::{AnyDType, given};
use crate::error::{Result, require};
use crate::operand::{self, AnyArray};
use crate::{Object, export, host, run};

/// An array of `obj`: an array of any library, a buffer, a number or nested sequences.
///
/// It shares `obj`'s memory where it can. `copy=True` always copies, and `copy=False` raises `ValueError` rather than copy.
#[pyfunction]
#[pyo3(signature = (obj, /, dtype=None, *, device=None, copy=None))]
fn asarray<'py>(
    obj: &Object<'py>,
    dtype: Option<AnyDType>,
    device: Option<AnyDevice>,
    copy: Option<bool>,
) -> Result<Object<'py>> {
    if PyArray::of(obj).is_some() && dtype.is_none() && device.is_none() && copy != Some(true) {
        return Ok(obj.clone());
    }
    let array = host::asarray(obj, given(dtype), device.map(|device| device.0), copy)?;
    same_or_new(obj, array, false)
}

/// `object` itself if it is `array`. A new object with no axes is `rebound` by `+=`, or else written in place.
pub fn same_or_new<'py>(object: &Object<'py>, array: Array, rebound: bool) -> Result<Object<'py>> {
    let old = PyArray::of(object).and_then(|old| old.term().as_array());
    if old.is_some_and(|old| old.is_same_view(&array) && old.device().is_same_queue(array.device())) {
        return Ok(object.clone());
    }
    Ok(Bound::new(object.py(), PyArray::from(array).rebound_if(rebound))?.into_any())
}

/// How a new array lies in memory.
struct Storage<'a> {
    order: &'a str,
    pitch: Option<Int>,
}

const DENSE: Storage<'static> = Storage { order: "C", pitch: None };

fn filled(py: Python<'_>, shape: &[usize], value: &Term, device: &Device, storage: Storage<'_>) -> Result<PyArray> {
    let order = match storage.order {
        "C" => Order::RowMajor,
        "F" => Order::ColumnMajor,
        other => return Err(error!(Value, "the order is \"C\" or \"F\", not {other:?}").into()),
    };
    if order == Order::RowMajor && storage.pitch.is_none() {
        return Ok(match (!run::is_merging()).then(|| value.spread_small(shape, device)).flatten() {
            Some(array) => array?.into(),
            None => run::eval(py, &value.spread_on(shape, device)?, 0)?.rebound_if(false),
        });
    }
    let everywhere = value.spread_on(shape, device)?;
    let pitch = storage.pitch.map(|pitch| pitch.count("pitch")).transpose()?;
    Ok(run::detached(py, || {
        let array = Array::zeros_with(shape, value.dtype(), device, order, pitch)?;
        array.assign(&everywhere).map(|()| array)
    })?
    .into())
}

macro_rules! constants {
    ($($name:ident $like:ident $value:literal $what:literal;)*) => {$(
        #[doc = concat!("An array ", $what, ", by default `float64`.")]
        ///
        /// `order="F"` puts columns first. With a `pitch`, rows (or columns) start that many elements apart.
        #[pyfunction]
        #[pyo3(signature = (shape, dtype=None, *, device=None, order="C", pitch=None))]
        fn $name(
            py: Python<'_>,
            shape: Ints,
            dtype: Option<AnyDType>,
            device: Option<AnyDevice>,
            order: &str,
            pitch: Option<Int>,
        ) -> Result<PyArray> {
            let value = Term::scalar(Scalar::new($value).cast(given(dtype).unwrap_or(DType::F64)));
            filled(py, &shape.shape(stringify!($name))?, &value, &or_cpu(device), Storage { order, pitch })
        }

        #[doc = concat!("An array ", $what, ", with the shape of `x` and by default its dtype and device.")]
        #[pyfunction]
        #[pyo3(signature = (x, /, dtype=None, *, device=None))]
        fn $like(py: Python<'_>, x: AnyArray, dtype: Option<AnyDType>, device: Option<AnyDevice>) -> Result<PyArray> {
            like(py, &x, &Term::scalar($value), dtype, device)
        }
    )*};
}

constants! {
    zeros zeros_like false "of zeros";
    ones ones_like true "of ones";
    empty empty_like false "to be written to";
}

fn like(
    py: Python<'_>,
    x: &AnyArray,
    value: &Term,
    dtype: Option<AnyDType>,
    device: Option<AnyDevice>,
) -> Result<PyArray> {
    let device = device.map(|device| device.0).or_else(|| x.0.device()).unwrap_or_default();
    filled(py, x.0.shape(), &value.cast(given(dtype).unwrap_or(x.0.dtype()))?, &device, DENSE)
}

/// A fill value, which for a float dtype may be an integer of any size.
fn fill_term(value: &Object<'_>, dtype: Option<DType>) -> Result<Term> {
    let plain = value.is_exact_instance_of::<pyo3::types::PyInt>() && dtype.is_some_and(DType::is_float);
    if plain { Ok(Term::weak(operand::scalar("full", value)?)) } else { operand::beside(value, value) }
}

/// An array with `fill_value` everywhere. `order` and `pitch` are as for `zeros`.
#[pyfunction]
#[pyo3(signature = (shape, fill_value, dtype=None, *, device=None, order="C", pitch=None))]
fn full(
    shape: Ints,
    fill_value: &Object<'_>,
    dtype: Option<AnyDType>,
    device: Option<AnyDevice>,
    order: &str,
    pitch: Option<Int>,
) -> Result<PyArray> {
    let value = fill_term(fill_value, given(dtype))?;
    let device = device.map(|device| device.0).or_else(|| value.device()).unwrap_or_default();
    let value = value.cast(given(dtype).unwrap_or(value.dtype()))?;
    filled(fill_value.py(), &shape.shape("full")?, &value, &device, Storage { order, pitch })
}

/// An array with `fill_value` everywhere, with the shape of `x` and by default its dtype and device.
#[pyfunction]
#[pyo3(signature = (x, /, fill_value, dtype=None, *, device=None))]
fn full_like(
    x: AnyArray,
    fill_value: &Object<'_>,
    dtype: Option<AnyDType>,
    device: Option<AnyDevice>,
) -> Result<PyArray> {
    like(fill_value.py(), &x, &fill_term(fill_value, given(dtype).or(Some(x.0.dtype())))?, dtype, device)
}

/// `start + i * step` for each `i` that falls short of `stop`. With one bound, that is `stop` and `start` is 0.
#[pyfunction]
#[pyo3(signature = (start, /, stop=None, step=None, *, dtype=None, device=None))]
#[pyo3(text_signature = "(start, /, stop=None, step=1, *, dtype=None, device=None)")]
fn arange(
    start: &Object<'_>,
    stop: Option<&Object<'_>>,
    step: Option<&Object<'_>>,
    dtype: Option<AnyDType>,
    device: Option<AnyDevice>,
) -> Result<PyArray> {
    let read = |bound: Option<&Object<'_>>, default: i64| {
        bound.map_or(Ok(default.into()), |bound| operand::scalar("arange", bound))
    };
    let bounds: [Scalar; 3] = [read(stop.and(Some(start)), 0)?, read(stop.or(Some(start)), 0)?, read(step, 1)?];
    let natural = match bounds.map(Scalar::dtype) {
        dtypes if dtypes.iter().any(|dtype| dtype.is_float()) => DType::F64,
        _ if bounds.iter().any(|bound| bound.to::<u64>() > i64::MAX as u64 && bound.dtype() == DType::U64) => {
            DType::U64
        }
        _ => DType::I64,
    };
    let term = Term::arange(bounds[0], bounds[1], bounds[2], given(dtype).unwrap_or(natural), &or_cpu(device))?;
    run::eval(start.py(), &term, 0)
}

/// `num` evenly spaced values. The first is `start`, and with `endpoint` the last is `stop`.
#[pyfunction]
#[pyo3(signature = (start, stop, /, num=Int(50), *, dtype=None, device=None, endpoint=true))]
#[pyo3(text_signature = "(start, stop, /, num=50, *, dtype=None, device=None, endpoint=True)")]
fn linspace(
    start: &Object<'_>,
    stop: &Object<'_>,
    num: Int,
    dtype: Option<AnyDType>,
    device: Option<AnyDevice>,
    endpoint: bool,
) -> Result<PyArray> {
    let (first, last) = (operand::scalar("linspace", start)?, operand::scalar("linspace", stop)?);
    let natural = promote::promote(promote::promote(first.dtype(), last.dtype()), DType::F64);
    let dtype = given(dtype).unwrap_or(natural);
    run::eval(start.py(), &Term::linspace(first, last, num.count("linspace")?, endpoint, dtype, &or_cpu(device))?, 0)
}

/// A matrix with ones on the diagonal that lies `k` places above the main one, and zeros elsewhere.
#[pyfunction]
#[pyo3(signature = (n_rows, n_cols=None, /, k=Int(0), *, dtype=None, device=None))]
#[pyo3(text_signature = "(n_rows, n_cols=None, /, k=0, *, dtype=None, device=None)")]
fn eye(
    py: Python<'_>,
    n_rows: Int,
    n_cols: Option<Int>,
    k: Int,
    dtype: Option<AnyDType>,
    device: Option<AnyDevice>,
) -> Result<PyArray> {
    let (rows, columns) = (n_rows.count("eye")?, n_cols.unwrap_or(n_rows).count("eye")?);
    run::eval(py, &Term::eye(rows, columns, k.0, given(dtype).unwrap_or(DType::F64), &or_cpu(device))?, 0)
}

/// For each vector, its value at every point of the grid that the vectors span.
///
/// With `indexing="xy"` the first two axes are exchanged, so that the first vector runs along each row.
#[pyfunction]
#[pyo3(signature = (*arrays, indexing="xy"))]
fn meshgrid<'py>(arrays: &Bound<'py, PyTuple>, indexing: &str) -> Result<Bound<'py, PyTuple>> {
    require!(matches!(indexing, "xy" | "ij"), Value, "meshgrid: the indexing is \"xy\" or \"ij\", not {indexing:?}");
    let grids = Term::meshgrid(&operand::listed("meshgrid", arrays)?, indexing == "xy")?;
    let grids = grids.iter().map(|grid| run::eval(arrays.py(), grid, 0)).collect::<Result<Vec<_>>>()?;
    Ok(PyTuple::new(arrays.py(), grids)?)
}

macro_rules! triangles {
    ($($name:ident $side:literal;)*) => {$(
        #[doc = concat!("Each matrix with zeros ", $side, " the diagonal that lies `k` places above the main one.")]
        #[pyfunction]
        #[pyo3(signature = (x, /, k=Int(0)), text_signature = "(x, /, k=0)")]
        fn $name(py: Python<'_>, x: AnyArray, k: Int) -> Result<PyArray> {
            run::eval(py, &x.0.$name(k.0)?, 0)
        }
    )*};
}

triangles! {
    tril "above";
    triu "below";
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: asarray, zeros, zeros_like, ones, ones_like, empty, empty_like, full, full_like);
    export!(module: arange, linspace, eye, meshgrid, tril, triu);
    Ok(())
}
