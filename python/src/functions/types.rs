//! Casts and promotion.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use sateen_engine::{error, promote};
use sateen_math::DType;

use super::create::same_or_new;
use crate::array::is_number;
use crate::device::AnyDevice;
use crate::dtype::{self, AnyDType, PyDType};
use crate::error::Result;
use crate::operand::{self, AnyArray};
use crate::{Object, export, host, run};

/// The values in another dtype, with one rounding. With `copy=False`, `x` itself if nothing would change.
#[pyfunction]
#[pyo3(signature = (x, /, dtype, *, copy=true, device=None))]
fn astype<'py>(x: &Object<'py>, dtype: AnyDType, copy: bool, device: Option<AnyDevice>) -> Result<Object<'py>> {
    let (py, operand) = (x.py(), AnyArray::of(x)?);
    if device.is_none() && (copy || operand.0.dtype() != dtype.0) {
        let cast = run::eval(py, &operand.0.cast(dtype.0)?, 0)?;
        return Ok(Bound::new(py, cast.rebound_if(is_number(x)))?.into_any());
    }
    let array = operand.array()?;
    let device = device.map_or_else(|| array.device().clone(), |device| device.0);
    same_or_new(x, host::convert(py, "astype", array, dtype.0, &device, copy.then_some(true))?, is_number(x))
}

/// The dtype of a dtype, an array or a number, and whether it gives way to others as a Python number's does.
fn dtype_of(object: &Object<'_>) -> Result<(DType, bool)> {
    if let Some(dtype) = dtype::parse(object)? {
        return Ok((dtype, false));
    }
    let term = operand::beside(object, object)?;
    Ok((term.dtype(), term.is_weak()))
}

/// The dtype that arrays, dtypes and numbers promote to, as in NumPy 2.
#[pyfunction]
#[pyo3(signature = (*arrays_and_dtypes))]
fn result_type<'py>(arrays_and_dtypes: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyDType>> {
    let dtypes = arrays_and_dtypes.iter().map(|object| dtype_of(&object)).collect::<Result<Vec<_>>>()?;
    let dtype =
        promote::result_type(dtypes).ok_or_else(|| error!(Value, "result_type: there is nothing to promote"))?;
    Ok(dtype::object(arrays_and_dtypes.py(), dtype)?)
}

/// Whether `from_`, a dtype or an array, promotes with `to` to `to`.
#[pyfunction]
#[pyo3(signature = (from_, to, /))]
fn can_cast(from_: &Object<'_>, to: AnyDType) -> Result<bool> {
    Ok(promote::can_cast(dtype_of(from_)?.0, to.0))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: astype, result_type, can_cast);
    Ok(())
}
