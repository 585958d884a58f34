//! What `sateen.fft` is made of.

use pyo3::prelude::*;
use sateen_engine::{FourierOptions, Norm, Signal, Term, Views};
use sateen_math::DType;

use crate::argument::{self, Int, Ints, named};
use crate::array::PyArray;
use crate::device::{AnyDevice, or_cpu};
use crate::dtype::AnyDType;
use crate::error::Result;
use crate::operand::AnyArray;
use crate::{Object, export, run};

/// Roughly the passes of elementwise work that take as long as a transform.
const PASSES: usize = 16;

const NORMS: &[(&str, Norm)] = &[("backward", Norm::Backward), ("ortho", Norm::Ortho), ("forward", Norm::Forward)];

/// The transform that `name` stands for, such as `irfftn`. Where that has several axes, a length of −1 is the extent.
#[pyfunction]
fn _fourier(
    name: &str,
    x: &Object<'_>,
    lengths: Option<Ints>,
    axes: Option<Ints>,
    norm: Option<&str>,
) -> Result<PyArray> {
    let (term, forward) = (AnyArray::of(x)?.0, name.trim_start_matches('i'));
    let signal = match forward.as_bytes().first() {
        Some(b'r') => Signal::Real,
        Some(b'h') => Signal::Hermitian,
        _ => Signal::Complex,
    };
    let norm = match NORMS.iter().find(|(known, _)| Some(*known) == norm) {
        Some(&(_, norm)) => norm,
        None => norm.map_or(Ok(Norm::Backward), |norm| named(&format!("{name}: the norm"), NORMS, norm))?,
    };
    let length = |(number, &length): (usize, &isize), count: usize| {
        if length != -1 || name.ends_with("fft") {
            return Int(length).count(name).map(Some);
        }
        let axis = axes.as_ref().map_or(Some(number as isize - count as isize), |axes| axes.0.get(number).copied());
        let axis = axis.and_then(|axis| sateen_plan::shape::position(axis, term.rank()));
        Ok(axis.map(|axis| term.shape()[axis]))
    };
    let lengths =
        lengths.map(|Ints(all)| all.iter().enumerate().map(|it| length(it, all.len())).collect::<Result<Vec<_>>>());
    let (lengths, axes, inverse) = (lengths.transpose()?, argument::axes(&axes), forward != name);
    let result = term.fourier(FourierOptions { name, signal, inverse, axes, lengths: lengths.as_deref(), norm })?;
    run::eval(x.py(), &result, result.size().saturating_mul(PASSES))
}

#[pyfunction]
fn _frequencies(
    py: Python<'_>,
    real: bool,
    n: Int,
    d: f64,
    dtype: Option<AnyDType>,
    device: Option<AnyDevice>,
) -> Result<PyArray> {
    let (length, dtype) = (n.count(if real { "rfftfreq" } else { "fftfreq" })?, dtype.map_or(DType::F64, |it| it.0));
    run::eval(py, &Term::frequencies(length, d, real, dtype, &or_cpu(device))?, 0)
}

#[pyfunction]
fn _fourier_shift(x: &Object<'_>, axes: Option<Ints>, inverse: bool) -> Result<PyArray> {
    run::eval(x.py(), &AnyArray::of(x)?.0.fourier_shift(argument::axes(&axes), inverse)?, 0)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: _fourier, _frequencies, _fourier_shift);
    Ok(())
}
