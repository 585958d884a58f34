//! A function for each row of the table of operations, the operators, and the other elementwise functions.

use pyo3::prelude::*;
use pyo3::types::PyInt;
use sateen_engine::{Term, Views, Word, takes_numbers};
use sateen_math::{DType, Op, Scalar, Yields};
use smallvec::SmallVec;

use super::Delivered;
use crate::argument::Int;
use crate::array::{PyArray, foreign, is_number, object};
use crate::dtype::{AnyDType, given};
use crate::error::Result;
use crate::operand::{self, AnyArray, Terms};
use crate::run::{self, Out};
use crate::{Object, export};

/// The term of an array, unless that is a number with no memory.
#[inline(always)]
fn with_memory<'a>(object: &'a Object<'_>) -> Option<&'a Term> {
    PyArray::of(object).filter(|array| array.term.number().is_none()).map(PyArray::term)
}

/// `op` of some objects. With a `dtype`, they are cast to it first.
#[inline]
fn applied(op: Op, operands: &[&Object<'_>], dtype: Option<DType>) -> Result<Term> {
    let arrays: Option<SmallVec<[&Term; 3]>> = operands.iter().map(|operand| with_memory(operand)).collect();
    let apply = |terms: &[&Term]| match dtype {
        Some(dtype) => Term::apply_in(op, terms, dtype),
        None => Term::apply(op, terms),
    };
    Ok(match arrays {
        Some(arrays) => apply(&arrays)?,
        None => {
            let terms = match operand::values(operands) {
                Err(error) if error.is_value_error(operands[0].py()) => beyond_integers(op, operands)?.ok_or(error)?,
                terms => terms?,
            };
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

/// `op` of some objects in a new array, if they are Sateen's and Python's own and there is a short way for them.
#[inline(always)]
fn shortly<'py>(op: Op, operands: &[&Object<'py>]) -> Result<Option<Bound<'py, PyArray>>> {
    let py = operands[0].py();
    match run::on_numbers(op, operands) {
        Some(value) => object::number(py, value).map(Some),
        None => {
            let array = run::directly(op, operands, false).transpose()?.flatten();
            array.map(|array| PyArray::computed(array).into_object(py)).transpose()
        }
    }
}

#[inline(never)]
fn through_terms<'py>(op: Op, operands: &[&Object<'py>]) -> Delivered<'py> {
    run::eval(operands[0].py(), &applied(op, operands, None)?, 0)?.into_object(operands[0].py())
}

/// `op` of some objects in a new array.
pub fn computed<'py>(op: Op, operands: &[&Object<'py>]) -> Delivered<'py> {
    shortly(op, operands)?.map_or_else(|| through_terms(op, operands), Ok)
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

/// `a op b` in the commonest case of a loop over elements, where one of them is a computed number.
#[inline(always)]
fn on_words(op: Op, a: &Object<'_>, b: &Object<'_>) -> Option<Scalar> {
    let (a, b) = (operand::word(a)?, operand::word(b)?);
    if takes_numbers() { Word::apply(op, a, b) } else { None }
}

/// `a op b`, where one of them is an array.
#[inline(always)]
pub fn operator<'py>(op: Op, a: &Object<'py>, b: &Object<'py>) -> Result<Object<'py>> {
    match on_words(op, a, b) {
        Some(value) => Ok(object::number(a.py(), value)?.into_any()),
        None => any_operator(op, a, b),
    }
}

#[inline(never)]
fn any_operator<'py>(op: Op, a: &Object<'py>, b: &Object<'py>) -> Result<Object<'py>> {
    let array = match shortly(op, &[a, b])? {
        Some(array) => array,
        None => match foreign::operator(op.name(), a, b)? {
            Some(result) => return Ok(result),
            None => through_terms(op, &[a, b])?,
        },
    };
    Ok(array.into_any())
}

/// `this op= other`, which gives the object to bind to the name: `this`, unless it stands for a number.
pub fn in_place<'py>(op: Op, this: &Bound<'py, PyArray>, other: &Object<'py>) -> Delivered<'py> {
    if this.get().is_rebound() {
        return rebound(op, this, other);
    }
    match run::directly(op, &[this, other], true) {
        Some(done) => drop(done?),
        None => run::write(this.py(), op.name(), this.get().array()?, &applied(op, &[this, other], None)?, 0)?,
    }
    Ok(this.clone())
}

/// `this op other` in a new array of `this`'s dtype, unless the result is of a higher kind.
fn rebound<'py>(op: Op, this: &Bound<'py, PyArray>, other: &Object<'py>) -> Delivered<'py> {
    let own = this.get().element_type();
    if let Some(value) =
        on_words(op, this, other).or_else(|| run::on_numbers(op, &[this, other])).filter(|value| value.dtype() == own)
    {
        return object::number(this.py(), value);
    }
    let term = applied(op, &[this, other], None)?;
    let term = if term.dtype().kind() <= own.kind() { term.cast(own)? } else { term };
    run::eval(this.py(), &term, 0)?.into_object(this.py())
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
pub fn part(py: Python<'_>, op: Op, term: &Term, rebound: bool) -> Result<PyArray> {
    match (op, term.as_array()) {
        (Op::Real, Some(array)) => Ok(PyArray::from(array.real_part()?).rebound_if(rebound)),
        (_, Some(array)) if term.dtype().is_complex() => Ok(PyArray::from(array.imaginary_part()?).rebound_if(rebound)),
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
            part(x.py(), Op::$op, &AnyArray::of(x)?.0, is_number(x))?.into_object(x.py())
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
    let working = given(dtype).or_else(|| Some(PyArray::of(x)?.element_type()));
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
    let terms = operand::values(&[condition, x1, x2])?;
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
