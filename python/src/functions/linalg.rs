//! What `sateen.linalg` calls. Functions with alike arguments share an entry, which takes their name.

use pyo3::prelude::*;
use sateen_engine::linalg::{self, Norm};
use sateen_engine::{Term, Views, error};

use crate::argument::{self, Int, Ints};
use crate::array::PyArray;
use crate::dtype::{AnyDType, given};
use crate::error::{LinAlgError, Result};
use crate::{Object, export, operand, run};

/// The elements of other work that take about as long as a decomposition of these matrices.
fn cost(a: &Term) -> usize {
    a.size().saturating_mul(8 + a.shape().last().unwrap_or(&0))
}

fn unknown(name: &str) -> sateen_engine::Error {
    error!(Value, "linalg: there is no function {name:?}")
}

/// A function of one matrix. `flag` is its option, if it has one.
#[pyfunction]
fn _factor(name: &str, x: &Object<'_>, flag: bool) -> Result<Vec<PyArray>> {
    let a = &operand::terms(&[x])?[0];
    let results: Vec<Term> = match name {
        "cholesky" => vec![linalg::cholesky(a, flag)?],
        "det" => vec![linalg::det(a)?],
        "eig" => linalg::eig(a)?.into(),
        "eigh" => linalg::eigh(a)?.into(),
        "eigvals" => vec![linalg::eigvals(a)?],
        "eigvalsh" => vec![linalg::eigvalsh(a)?],
        "expm" => vec![linalg::expm(a)?],
        "inv" => vec![linalg::inv(a)?],
        "lu" => linalg::lu(a)?.into(),
        "qr" => linalg::qr(a, flag)?.into(),
        "qr_upper" => vec![linalg::qr_upper(a)?],
        "slogdet" => linalg::slogdet(a)?.into(),
        "svd" => linalg::svd(a, flag)?.into(),
        "svdvals" => vec![linalg::svdvals(a)?],
        _ => Err(unknown(name))?,
    };
    run::together(x.py(), &results, cost(a))
}

/// A function of two operands.
#[pyfunction]
fn _solve(name: &str, a: &Object<'_>, b: &Object<'_>, upper: bool, unit: bool) -> Result<PyArray> {
    let terms = operand::terms(&[a, b])?;
    let result = match name {
        "solve" => linalg::solve(&terms[0], &terms[1]),
        "solve_triangular" => linalg::solve_triangular(&terms[0], &terms[1], upper, unit),
        "outer" => linalg::outer(&terms[0], &terms[1]),
        _ => Err(unknown(name)),
    }?;
    run::eval(a.py(), &result, if name == "outer" { 0 } else { cost(&terms[0]).max(cost(&terms[1])) })
}

/// A function that drops small singular values. Only `lstsq` reads `b`.
#[pyfunction]
fn _truncated(name: &str, a: &Object<'_>, b: &Object<'_>, rtol: Option<&Object<'_>>) -> Result<Vec<PyArray>> {
    let (terms, rtol) = (operand::terms(&[a, b])?, rtol.map(|rtol| operand::beside(rtol, a)).transpose()?);
    let results: Vec<Term> = match name {
        "lstsq" => linalg::lstsq(&terms[0], &terms[1], rtol.as_ref())?.into(),
        "matrix_rank" => vec![linalg::matrix_rank(&terms[0], rtol.as_ref())?],
        "pinv" => vec![linalg::pinv(&terms[0], rtol.as_ref())?],
        _ => Err(unknown(name))?,
    };
    run::together(a.py(), &results, cost(&terms[0]).max(terms[1].size()))
}

#[pyfunction]
fn _norm(
    name: &str,
    x: &Object<'_>,
    order: Option<&Object<'_>>,
    axis: Option<Ints>,
    keepdims: bool,
) -> Result<PyArray> {
    let (a, over) = (&operand::terms(&[x])?[0], argument::over(&axis, keepdims));
    let norm = |order: &Object<'_>| match order.extract::<&str>() {
        Ok(word) => argument::named(&format!("{name}: ord"), &[("fro", Norm::Frobenius), ("nuc", Norm::Nuclear)], word),
        Err(_) => Ok(Norm::Order(order.extract()?)),
    };
    let norm = order.map(norm).transpose()?;
    let result = match (name, norm) {
        ("norm", _) => linalg::norm(a, norm, over),
        ("vector_norm", Some(Norm::Order(order))) => linalg::vector_norm(a, over, order),
        ("matrix_norm", _) => linalg::matrix_norm(a, norm.unwrap_or(Norm::Frobenius), keepdims),
        ("cond", _) => linalg::cond(a, norm.unwrap_or(Norm::Order(2.0))),
        _ => Err(error!(Value, "{name}: ord must be a number")),
    }?;
    run::eval(x.py(), &result, if name == "vector_norm" || (name, norm) == ("norm", None) { a.size() } else { cost(a) })
}

#[pyfunction]
fn _matrix_power(x: &Object<'_>, n: i64) -> Result<PyArray> {
    let a = &operand::terms(&[x])?[0];
    run::eval(x.py(), &linalg::matrix_power(a, n)?, cost(a))
}

#[pyfunction]
fn _cross(x1: &Object<'_>, x2: &Object<'_>, axis: Int) -> Result<PyArray> {
    let terms = operand::terms(&[x1, x2])?;
    run::eval(x1.py(), &linalg::cross(&terms[0], &terms[1], axis.0)?, 0)
}

#[pyfunction]
fn _trace(x: &Object<'_>, offset: Int, dtype: Option<AnyDType>) -> Result<PyArray> {
    let a = &operand::terms(&[x])?[0];
    run::eval(x.py(), &linalg::trace(a, offset.0, given(dtype))?, a.size())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: _factor, _solve, _truncated, _norm, _matrix_power, _cross, _trace);
    module.add("_LinAlgError", module.py().get_type::<LinAlgError>())
}
