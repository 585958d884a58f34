//! A function for each row of the table of operations, the operators, and the other elementwise functions.

use pyo3::prelude::*;
use pyo3::types::PyInt;
use sateen_engine::{Term, Views};
use sateen_math::{DType, Op, Scalar, Yields};
use smallvec::SmallVec;

use super::Delivered;
use crate::argument::Int;
use crate::array::PyArray;
use crate::dtype::{AnyDType, given};
use crate::error::Result;
use crate::operand::{self, AnyArray, Terms};
use crate::run::{self, Out};
use crate::{Object, export};

/// `op` of some objects. With a `dtype`, they are cast to it first.
#[inline]
fn applied(op: Op, operands: &[&Object<'_>], dtype: Option<DType>) -> Result<Term> {
    let arrays: Option<SmallVec<[&Term; 3]>> =
        operands.iter().map(|operand| operand.cast_exact::<PyArray>().ok().map(|array| array.get().term())).collect();
    let apply = |terms: &[&Term]| match dtype {
        Some(dtype) => Term::apply_in(op, terms, dtype),
        // NumPy divides truth values as `int8`.
        None if matches!(op, Op::FloorDivide | Op::Remainder) && Term::result_type(terms) == Some(DType::Bool) => {
            Term::apply_in(op, terms, DType::I8)
        }
        None => Term::apply(op, terms),
    };
    Ok(match arrays {
        Some(arrays) => apply(&arrays)?,
        None => {
            let terms = operand::terms(operands).or_else(|error| beyond_integers(op, operands)?.ok_or(error))?;
            apply(&terms.iter().collect::<SmallVec<[_; 3]>>())?
        }
    })
}

/// The operands of a comparison with an integer of more than 64 bits, which to other integers is as good as infinite.
#[cold]
fn beyond_integers(op: Op, operands: &[&Object<'_>]) -> Result<Option<Terms>> {
    let term = |operand: &&Object<'_>| {
        if operand.is_exact_instance_of::<PyInt>() && operand::number(operand).is_none() {
            return Ok(Term::weak(if operand.lt(0)? { f64::NEG_INFINITY } else { f64::INFINITY }));
        }
        operand::beside(operand, operand)
    };
    (op.yields() == Yields::Bool && op.arity() == 2).then(|| operands.iter().map(term).collect()).transpose()
}

/// `op` of some objects in a new array.
#[inline]
pub fn computed<'py>(op: Op, operands: &[&Object<'py>]) -> Delivered<'py> {
    let py = operands[0].py();
    let array = match run::directly(op, operands, false).transpose()?.flatten() {
        Some(array) => array.into(),
        None => run::eval(py, &applied(op, operands, None)?, 0)?,
    };
    Ok(Bound::new(py, array)?)
}

fn call<'py>(
    op: Op,
    operands: &[&Object<'py>],
    out: Option<&Bound<'py, PyArray>>,
    dtype: Option<AnyDType>,
) -> Delivered<'py> {
    if out.is_none() && dtype.is_none() {
        return computed(op, operands);
    }
    let term = applied(op, operands, given(dtype))?;
    Out { array: out, accumulate: false }.deliver(operands[0].py(), op.name(), &term, 0)
}

/// Whether an operator should leave an operand to its own class: it is nothing that an array can be made of, or it has
/// a higher priority, as a Dask array does.
pub fn defers_to(object: &Object<'_>) -> bool {
    if object.is_exact_instance_of::<PyArray>() || operand::number(object).is_some() {
        return false;
    }
    let has = |name| object.hasattr(name).unwrap_or(false);
    has("__dask_graph__") || !crate::host::has_elements(object)
}

/// `a op b`, where one of them is an array.
#[inline]
pub fn operator<'py>(op: Op, a: &Object<'py>, b: &Object<'py>) -> Result<Object<'py>> {
    let py = a.py();
    if defers_to(a) || defers_to(b) {
        return Ok(py.NotImplemented().into_bound(py));
    }
    Ok(computed(op, &[a, b])?.into_any())
}

/// `this op= other`.
pub fn in_place(op: Op, this: &Bound<'_, PyArray>, other: &Object<'_>) -> Result<()> {
    if let Some(done) = run::directly(op, &[this, other], true) {
        return done.map(drop);
    }
    run::write(this.py(), op.name(), this.get().array()?, &applied(op, &[this, other], None)?, 0)
}

mod rows {
    use pyo3::prelude::*;
    use sateen_math::Op;

    use super::{AnyDType, Delivered, Object, PyArray, call, export};

    macro_rules! functions {
        ($($(#[doc = $doc:literal])* $op:ident $name:ident($($operand:ident),+): $class:ident -> $yields:ident,
           $formulas:tt;)*) => {
            $(
                $(#[doc = $doc])*
                #[pyfunction]
                #[pyo3(signature = ($($operand),+, /, *, out=None, dtype=None))]
                fn $name<'py>(
                    $($operand: &Object<'py>,)+
                    out: Option<&Bound<'py, PyArray>>,
                    dtype: Option<AnyDType>,
                ) -> Delivered<'py> {
                    call(Op::$op, &[$($operand),+], out, dtype)
                }
            )*

            pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
                export!(module: $($name),*);
                Ok(())
            }
        };
    }

    sateen_math::operations!(functions);
}

/// The real or the imaginary parts of an array, as a view where it has them.
pub fn part(py: Python<'_>, op: Op, term: &Term) -> Result<PyArray> {
    match (op, term.as_array()) {
        (Op::Real, Some(array)) => Ok(array.real_part()?.into()),
        (_, Some(array)) if term.dtype().is_complex() => Ok(array.imaginary_part()?.into()),
        _ => run::eval(py, &term.unary(op)?, 0),
    }
}

macro_rules! parts {
    ($($(#[$doc:meta])* $name:ident $op:ident;)*) => {$(
        $(#[$doc])*
        #[pyfunction]
        #[pyo3(signature = (x, /, *, out=None, dtype=None))]
        fn $name<'py>(x: &Object<'py>, out: Option<&Bound<'py, PyArray>>, dtype: Option<AnyDType>) -> Delivered<'py> {
            if out.is_some() || dtype.is_some() {
                return call(Op::$op, &[x], out, dtype);
            }
            Ok(Bound::new(x.py(), part(x.py(), Op::$op, &AnyArray::of(x)?.0)?)?)
        }
    )*};
}

parts! {
    /// A view of the real parts.
    real Real;
    /// A view of the imaginary parts, or zeros if the dtype has none.
    imag Imag;
}

/// Whether a bound is a Python integer that no value of an integer dtype lies beyond.
fn is_idle(bound: &Object<'_>, dtype: DType, end: f64) -> PyResult<bool> {
    if !dtype.is_integer() || !bound.is_instance(&bound.py().get_type::<PyInt>())? {
        return Ok(false);
    }
    let limit = crate::elements::number(bound.py(), Scalar::new(end).cast(dtype))?;
    if end < 0.0 { bound.le(limit) } else { bound.ge(limit) }
}

/// `minimum(maximum(x, min), max)`. Either bound may be `None`.
#[pyfunction]
#[pyo3(signature = (x, /, min=None, max=None, *, out=None, dtype=None))]
fn clip<'a, 'py>(
    x: &Object<'py>,
    mut min: Option<&'a Object<'py>>,
    mut max: Option<&'a Object<'py>>,
    out: Option<&Bound<'py, PyArray>>,
    dtype: Option<AnyDType>,
) -> Delivered<'py> {
    let working = given(dtype).or_else(|| Some(x.cast_exact::<PyArray>().ok()?.get().term().dtype()));
    for (bound, end) in [(&mut min, f64::NEG_INFINITY), (&mut max, f64::INFINITY)] {
        if bound.zip(working).map_or(Ok(false), |(bound, dtype)| is_idle(bound, dtype, end))? {
            *bound = None;
        }
    }
    match (min, max) {
        (Some(min), Some(max)) => call(Op::Clip, &[x, min, max], out, dtype),
        (Some(min), None) => call(Op::Maximum, &[x, min], out, dtype),
        (None, Some(max)) => call(Op::Minimum, &[x, max], out, dtype),
        (None, None) => call(Op::Maximum, &[x, x], out, dtype),
    }
}

/// The nearest multiple of `10 ** -decimals`, with ties to even.
#[pyfunction]
#[pyo3(signature = (x, /, decimals=Int(0), *, out=None, dtype=None), text_signature = "(x, /, decimals=0, *, out=None, dtype=None)")]
fn round<'py>(
    x: &Object<'py>,
    decimals: Int,
    out: Option<&Bound<'py, PyArray>>,
    dtype: Option<AnyDType>,
) -> Delivered<'py> {
    let term = operand::beside(x, x)?;
    let term = term.cast(given(dtype).unwrap_or(term.dtype()))?.round_to(decimals.0)?;
    Out { array: out, accumulate: false }.deliver(x.py(), "round", &term, 0)
}

/// `x1` where `condition` is true, else `x2`.
#[pyfunction(name = "where")]
#[pyo3(signature = (condition, x1, x2, /, *, out=None, dtype=None))]
fn select<'py>(
    condition: &Object<'py>,
    x1: &Object<'py>,
    x2: &Object<'py>,
    out: Option<&Bound<'py, PyArray>>,
    dtype: Option<AnyDType>,
) -> Delivered<'py> {
    let terms = operand::terms(&[condition, x1, x2])?;
    let term = match given(dtype) {
        Some(dtype) => terms[0].select(&terms[1].cast(dtype)?, &terms[2].cast(dtype)?)?,
        None => terms[0].select(&terms[1], &terms[2])?,
    };
    Out { array: out, accumulate: false }.deliver(x1.py(), "where", &term, 0)
}

/// `y += a * x` in one pass, with the bits of that statement. Gives `y`.
#[pyfunction]
#[pyo3(signature = (y, a, x, /))]
fn add_scaled<'py>(y: &Bound<'py, PyArray>, a: &Object<'py>, x: &Object<'py>) -> Delivered<'py> {
    let terms = operand::terms(&[y, a, x])?;
    let product = terms[1].binary(Op::Multiply, &terms[2])?;
    Out { array: Some(y), accumulate: true }.deliver(y.py(), "add_scaled", &product, 0)
}

/// Exchanges the elements of two views of one shape and dtype, which must not overlap.
#[pyfunction]
#[pyo3(signature = (x1, x2, /))]
fn swap(py: Python<'_>, x1: &PyArray, x2: &PyArray) -> Result<()> {
    let (a, b) = (x1.array()?, x2.array()?);
    run::sized(py, a.size(), || a.swap(b))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    rows::register(module)?;
    // These replace the rows of the same names.
    export!(module: clip, imag, real, round);
    export!(module: add_scaled, select, swap);
    Ok(())
}
