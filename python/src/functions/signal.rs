//! Padding, convolution and linear interpolation, with NumPy's arguments.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sateen_engine::{MAX_RANK, Overlap, Padding, Term, Views};
use sateen_plan::shape;

use crate::argument::{self, Int, Ints, named};
use crate::array::PyArray;
use crate::error::{Result, require};
use crate::operand::{self, AnyArray};
use crate::{Object, export, run};

/// One count for both sides, or one for each.
fn sides(Ints(counts): Ints) -> Result<[usize; 2]> {
    require!(matches!(counts.len(), 1 | 2), Value, "pad: {counts:?} is not a width before and a width after");
    Ok([Int(counts[0]).count("pad")?, Int(counts[counts.len() - 1]).count("pad")?])
}

/// A pair for each axis, from one for all axes, a sequence of them, or a dict of them by axis.
fn widths(given: &Object<'_>, rank: usize) -> Result<Vec<[usize; 2]>> {
    if let Ok(by_axis) = given.cast::<PyDict>() {
        let mut widths = vec![[0; 2]; rank];
        for (axis, pair) in by_axis {
            widths[shape::axis("pad", Int::of(&axis)?.0, rank)?] = sides(Ints::of(&pair)?)?;
        }
        return Ok(widths);
    }
    let is_nested =
        argument::length(given)?.is_some_and(|length| length > 0) && argument::length(&given.get_item(0)?)?.is_some();
    let pairs = match is_nested {
        true => given.try_iter()?.take(MAX_RANK + 1).map(|pair| sides(Ints::of(&pair?)?)).collect::<Result<_>>()?,
        false => vec![sides(Ints::of(given)?)?],
    };
    Ok(if pairs.len() == 1 { pairs.repeat(rank) } else { pairs })
}

const PADDINGS: &[(&str, Option<Padding>)] = &[
    ("constant", None),
    ("edge", Some(Padding::Edge)),
    ("reflect", Some(Padding::Reflect)),
    ("symmetric", Some(Padding::Symmetric)),
    ("wrap", Some(Padding::Wrap)),
];

/// Adds elements before and after each axis. `pad_width` and `constant_values` are each one for all, a pair for all axes,
/// or a pair for each. The modes are `"constant"`, `"edge"`, `"reflect"`, `"symmetric"` and `"wrap"`.
#[pyfunction]
#[pyo3(signature = (array, /, pad_width, mode="constant", *, constant_values=None))]
fn pad(
    array: &Object<'_>,
    pad_width: &Object<'_>,
    mode: &str,
    constant_values: Option<&Object<'_>>,
) -> Result<PyArray> {
    let (term, padding) = (AnyArray::of(array)?.0, named("pad: the mode", PADDINGS, mode)?);
    let widths = widths(pad_width, term.rank())?;
    require!(padding.is_none() || constant_values.is_none(), Value, "pad: the mode {mode:?} takes no constant_values");
    let values = constant_values.map_or(Ok(Term::weak(false)), |values| operand::beside(values, array))?;
    let padded = padding.map_or_else(|| term.pad_with(&widths, &values), |padding| term.pad(&widths, padding))?;
    run::eval(array.py(), &padded, 0)
}

/// The convolution of two vectors: all of it, the middle part as long as the longer, or where the shorter lies within that.
#[pyfunction]
#[pyo3(signature = (a, v, /, mode="full"))]
fn convolve(a: &Object<'_>, v: &Object<'_>, mode: &str) -> Result<PyArray> {
    let overlaps = [("full", Overlap::Full), ("same", Overlap::Same), ("valid", Overlap::Valid)];
    let (terms, overlap) = (operand::terms(&[a, v])?, named("convolve: the mode", &overlaps, mode)?);
    run::eval(a.py(), &terms[0].convolve(&terms[1], overlap)?, terms[0].size().saturating_mul(terms[1].size()))
}

/// At each of `x`, the line through the two rising knots `xp` beside it and their values `fp`, in double precision.
///
/// Beyond the knots it is `left` or `right`, by default the nearest value. With a `period`, the knots repeat.
#[pyfunction]
#[pyo3(signature = (x, /, xp, fp, left=None, right=None, period=None))]
fn interp(
    x: &Object<'_>,
    xp: &Object<'_>,
    fp: &Object<'_>,
    left: Option<&Object<'_>>,
    right: Option<&Object<'_>>,
    period: Option<f64>,
) -> Result<PyArray> {
    let terms = operand::terms(&[x, xp, fp].into_iter().chain(left).chain(right).collect::<Vec<_>>())?;
    let ends = [left.and(terms.get(3)), right.and(terms.last())];
    run::eval(x.py(), &terms[0].interp(&terms[1], &terms[2], ends, period)?, terms[1].size())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: pad, convolve, interp);
    Ok(())
}
