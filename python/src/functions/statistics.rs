//! Counts in bins, medians and quantiles, with NumPy's arguments.

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use sateen_engine::{Bins, Interpolation, Views};

use super::Delivered;

use crate::argument::{Int, Ints, named, over};
use crate::array::{PyArray, index};
use crate::error::{Result, require};
use crate::operand::{self, AnyArray};
use crate::run::{self, Out};
use crate::{Object, export};

/// How often each of 0, 1, 2, … is in a vector of integers, or in `float64` the sum of its `weights`.
///
/// The result's length depends on the greatest, so this waits for the device. `segment_sum` need not.
#[pyfunction]
#[pyo3(signature = (x, /, weights=None, minlength=Int(0)), text_signature = "(x, /, weights=None, minlength=0)")]
fn bincount(x: &Object<'_>, weights: Option<&Object<'_>>, minlength: Int) -> Result<PyArray> {
    let (bins, length) = (index::positions(x, weights.unwrap_or(x))?, minlength.count("bincount")?);
    let weights = weights.map(|weights| operand::beside(weights, x)).transpose()?;
    run::detached(x.py(), || bins.bincount(weights.as_ref(), length)?.eval()).map(PyArray::computed)
}

/// How many elements lie in each bin, or the sum of their `weights`; and the edges.
///
/// `bins` is the rising edges, or a number of even bins over `range`, by default from the least element to the greatest.
/// Each bin holds its left edge, and the last its right one too. A `density` is divided by the widths and the total.
#[pyfunction]
#[pyo3(signature = (a, /, bins=None, range=None, density=None, weights=None))]
#[pyo3(text_signature = "(a, /, bins=10, range=None, density=None, weights=None)")]
fn histogram<'py>(
    a: &Object<'py>,
    bins: Option<&Object<'py>>,
    range: Option<Vec<f64>>,
    density: Option<bool>,
    weights: Option<&Object<'py>>,
) -> Result<Bound<'py, PyTuple>> {
    require!(range.as_ref().is_none_or(|range| range.len() == 2), Value, "histogram: the range is two numbers");
    let range = range.map(|range| [range[0], range[1]]);
    let bins = match bins {
        None => Bins::Even(10, range),
        Some(bins) => match Int::if_integer(bins)? {
            Some(count) => Bins::Even(count.count("histogram")?, range),
            None => {
                require!(!bins.is_instance_of::<PyString>(), DType, "histogram: give a number of bins, or their edges");
                Bins::Edges(AnyArray::of(bins)?.0)
            }
        },
    };
    let (values, weights) = (AnyArray::of(a)?.0, weights.map(|weights| operand::beside(weights, a)).transpose()?);
    let (counts, edges) = run::detached(a.py(), || values.histogram(&bins, weights.as_ref(), density == Some(true)))?;
    Ok(PyTuple::new(a.py(), run::together(a.py(), &[counts, edges], values.size())?)?)
}

/// The middle value, or the mean of the two. It is NaN if any element is, or if there is none.
#[pyfunction]
#[pyo3(signature = (a, /, axis=None, out=None, overwrite_input=false, keepdims=false))]
fn median<'py>(
    py: Python<'py>,
    a: AnyArray,
    axis: Option<Ints>,
    out: Option<&Bound<'py, PyArray>>,
    #[allow(unused_variables)] overwrite_input: bool,
    keepdims: bool,
) -> Delivered<'py> {
    let term = a.0.median(over(&axis, keepdims))?;
    Out { array: out, accumulate: false }.deliver_exact(py, "median", &term, a.0.size())
}

const METHODS: &[(&str, Interpolation)] = &[
    ("linear", Interpolation::Linear),
    ("lower", Interpolation::Lower),
    ("higher", Interpolation::Higher),
    ("nearest", Interpolation::Nearest),
    ("midpoint", Interpolation::Midpoint),
    ("inverted_cdf", Interpolation::InvertedCdf),
    ("averaged_inverted_cdf", Interpolation::AveragedInvertedCdf),
    ("closest_observation", Interpolation::ClosestObservation),
    ("interpolated_inverted_cdf", Interpolation::InterpolatedInvertedCdf),
    ("hazen", Interpolation::Hazen),
    ("weibull", Interpolation::Weibull),
    ("median_unbiased", Interpolation::MedianUnbiased),
    ("normal_unbiased", Interpolation::NormalUnbiased),
];

/// The values below which the shares `q` of the elements lie, by any of NumPy's methods. The axes of `q` come first.
#[pyfunction]
#[pyo3(signature = (a, /, q, axis=None, out=None, overwrite_input=false, method="linear", keepdims=false))]
fn quantile<'py>(
    a: AnyArray,
    q: &Object<'py>,
    axis: Option<Ints>,
    out: Option<&Bound<'py, PyArray>>,
    #[allow(unused_variables)] overwrite_input: bool,
    method: &str,
    keepdims: bool,
) -> Delivered<'py> {
    let (shares, method) = (operand::terms(&[q])?.remove(0), named("quantile: the method", METHODS, method)?);
    let term = run::sized(q.py(), a.0.size(), || a.0.quantile(&shares, over(&axis, keepdims), method))?;
    Out { array: out, accumulate: false }.deliver_exact(q.py(), "quantile", &term, a.0.size())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: bincount, histogram, median, quantile);
    Ok(())
}
