//! Reductions and scans.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyTuple};
use sateen_engine::{Term, Views};
use sateen_math::DType;

use super::Delivered;
use crate::argument::{Int, Ints, items, over};
use crate::array::PyArray;
use crate::dtype::{self, AnyDType, given};
use crate::error::{Result, require};
use crate::operand::{self, AnyArray};
use crate::run::{self, Out};
use crate::{Object, export};

type Target<'a, 'py> = Option<&'a Bound<'py, PyArray>>;

fn cast(term: &Term, dtype: Option<DType>) -> sateen_engine::Result<Term> {
    term.cast(dtype.unwrap_or(term.dtype()))
}

/// The reduction that `build` makes of `x`.
fn reduced<'py>(
    py: Python<'py>,
    name: &str,
    x: &Term,
    build: &dyn Fn(&Term) -> sateen_engine::Result<Term>,
    out: Out<'_, 'py>,
) -> Delivered<'py> {
    match (out.array.is_none() && !out.accumulate).then(|| run::defer_from(x, build)).flatten() {
        Some(deferred) => deferred.into_object(py),
        None => out.deliver_exact(py, name, &build(x)?, x.size()),
    }
}

/// Declares a function for each of the engine's reductions of one operand.
macro_rules! reductions {
    (@term $name:ident, $x:expr, $over:expr, $dtype:expr) => { cast($x, $dtype)?.$name($over)? };
    (@term $name:ident, $x:expr, $over:expr, $dtype:expr, widening) => { $x.$name($over, $dtype)? };
    ($($(#[$doc:meta])* $name:ident $($widening:ident)?;)*) => {
        $(
            $(#[$doc])*
            #[pyfunction]
            #[pyo3(signature = (x, /, axis=None, *, dtype=None, keepdims=false, out=None, accumulate=false))]
            fn $name<'py>(
                py: Python<'py>,
                x: AnyArray,
                axis: Option<Ints>,
                dtype: Option<AnyDType>,
                keepdims: bool,
                out: Target<'_, 'py>,
                accumulate: bool,
            ) -> Delivered<'py> {
                let build = |x: &Term| Ok(reductions!(@term $name, x, over(&axis, keepdims), given(dtype) $(, $widening)?));
                reduced(py, stringify!($name), &x.0, &build, Out { array: out, accumulate })
            }
        )*

        fn register_plain(module: &Bound<'_, PyModule>) -> PyResult<()> {
            export!(module: $($name),*);
            Ok(())
        }
    };
}

reductions! {
    /// The sum, in one order on every device. Integers and `bool` widen to 64 bits unless `dtype` says otherwise.
    sum widening;
    /// The product, with dtypes as for `sum`.
    prod widening;
    /// The sum divided by the count. Integers give `float64`.
    mean;
    /// The least element. NaN propagates, and -0 is below +0.
    min;
    /// The greatest element. NaN propagates, and -0 is below +0.
    max;
    /// The position of the first least element, or of the first NaN.
    argmin;
    /// The position of the first greatest element, or of the first NaN.
    argmax;
    /// Whether any element is not zero.
    any;
    /// Whether no element is zero.
    all;
    /// The number of elements that are not zero.
    count_nonzero;
    /// The Euclidean norm, which neither overflows nor underflows on the way.
    norm;
    /// The sum of the squared magnitudes.
    sum_squares;
    /// The mean of the squared magnitudes.
    mean_squares;
    /// The sum of the magnitudes.
    sum_abs;
    /// The mean of the magnitudes.
    mean_abs;
    /// The greatest magnitude.
    max_abs;
    /// The least magnitude.
    min_abs;
    /// Whether any element is NaN.
    any_nan;
    /// Whether every element is finite.
    all_finite;
}

/// A `bool`, or as NumPy also takes it an integer.
fn flag(given: &Object<'_>) -> PyResult<bool> {
    given.extract().or_else(|_| Ok(given.extract::<isize>()? != 0))
}

/// Calls `sateen.numpy`'s reduction of this name, for `initial` and `where`, which only it has.
#[cold]
fn with_options<'py>(
    name: &str,
    x: &Bound<'py, PyArray>,
    (axis, dtype, keepdims, out): (Option<Ints>, Option<DType>, bool, Target<'_, 'py>),
    options: [Option<&Object<'py>>; 2],
) -> Delivered<'py> {
    let (py, named) = (x.py(), ["initial", "where"].into_iter().zip(options));
    let options = named.filter(|(_, value)| value.is_some()).into_py_dict(py)?;
    options.set_item("axis", axis.map(|axes| PyTuple::new(py, axes.0)).transpose()?)?;
    options.set_item("keepdims", keepdims)?;
    options.set_item("out", out)?;
    if let Some(dtype) = dtype {
        options.set_item("dtype", dtype::object(py, dtype)?)?;
    }
    Ok(py.import("sateen.numpy")?.call_method(name, (x,), Some(&options))?.cast_into().map_err(PyErr::from)?)
}

/// Makes some of those methods of the array too. They are called so often that a bound method would be felt, and so
/// would `**options`, for which PyO3 has Python build a tuple and a dict.
macro_rules! methods {
    ($($name:ident)*) => {
        #[pymethods]
        impl PyArray {$(
            #[doc = concat!("The function `", stringify!($name), "` of this array, or with `initial` or `where` that of `sateen.numpy`.")]
            #[pyo3(signature = (axis=None, *, dtype=None, keepdims=false, out=None, accumulate=false, initial=None, r#where=None))]
            #[allow(clippy::too_many_arguments)]
            fn $name<'py>(
                this: &Bound<'py, Self>,
                axis: Option<Ints>,
                dtype: Option<AnyDType>,
                #[pyo3(from_py_with = flag)] keepdims: bool,
                out: Target<'_, 'py>,
                accumulate: bool,
                initial: Option<&Object<'py>>,
                r#where: Option<&Object<'py>>,
            ) -> Delivered<'py> {
                if initial.is_none() && r#where.is_none() {
                    return $name(this.py(), AnyArray(this.get().term().clone()), axis, dtype, keepdims, out, accumulate);
                }
                require!(!accumulate, Value, "{}: accumulate=True goes with none of NumPy's options", stringify!($name));
                with_options(stringify!($name), this, (axis, given(dtype), keepdims, out), [initial, r#where])
            }
        )*}
    };
}

methods!(all any argmax argmin max mean min prod sum);

macro_rules! spreads {
    ($($(#[$doc:meta])* $function:ident $name:literal $method:ident;)*) => {$(
        $(#[$doc])*
        #[pyfunction(name = $name)]
        #[pyo3(signature = (x, /, axis=None, *, correction=0.0, keepdims=false, ddof=None, dtype=None, out=None, accumulate=false))]
        #[allow(clippy::too_many_arguments)]
        fn $function<'py>(
            py: Python<'py>,
            x: AnyArray,
            axis: Option<Ints>,
            correction: f64,
            keepdims: bool,
            ddof: Option<f64>,
            dtype: Option<AnyDType>,
            out: Target<'_, 'py>,
            accumulate: bool,
        ) -> Delivered<'py> {
            require!(ddof.is_none() || correction == 0.0, Value, "{}: ddof is another name for correction; give one", $name);
            let term = cast(&x.0, given(dtype))?.$method(over(&axis, keepdims), ddof.unwrap_or(correction))?;
            Out { array: out, accumulate }.deliver_exact(py, $name, &term, x.0.size())
        }
    )*};
}

spreads! {
    /// The sum of squared distances from the mean, divided by the count less `correction` (NumPy's `ddof`).
    variance "var" var;
    /// The square root of `var`.
    deviation "std" std;
}

/// `(mean(x), std(x))` from one pass.
#[pyfunction]
#[pyo3(signature = (x, /, axis=None, *, correction=0.0, keepdims=false, dtype=None))]
fn mean_std(
    py: Python<'_>,
    x: AnyArray,
    axis: Option<Ints>,
    correction: f64,
    keepdims: bool,
    dtype: Option<AnyDType>,
) -> Result<Bound<'_, PyTuple>> {
    let (term, over) = (cast(&x.0, given(dtype))?, over(&axis, keepdims));
    Ok(PyTuple::new(py, run::together(py, &[term.mean(over)?, term.std(over, correction)?], term.size())?)?)
}

/// The sum of `abs(x1 - x2)`.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, axis=None, *, dtype=None, keepdims=false, out=None, accumulate=false))]
fn sum_abs_diff<'py>(
    x1: &Object<'py>,
    x2: &Object<'py>,
    axis: Option<Ints>,
    dtype: Option<AnyDType>,
    keepdims: bool,
    out: Target<'_, 'py>,
    accumulate: bool,
) -> Delivered<'py> {
    let mut terms = operand::terms(&[x1, x2])?;
    if let Some(dtype) = given(dtype) {
        terms = terms.iter().map(|term| term.cast(dtype)).collect::<sateen_engine::Result<_>>()?;
    }
    let (term, size) = (terms[0].sum_abs_diff(&terms[1], over(&axis, keepdims))?, terms[0].size().max(terms[1].size()));
    Out { array: out, accumulate }.deliver_exact(x1.py(), "sum_abs_diff", &term, size)
}

/// `(x - mean) / (std + epsilon)`, with the given statistics or else those of `x` over `axis`.
#[pyfunction]
#[pyo3(signature = (x, /, axis=None, *, mean=None, std=None, epsilon=0.0, out=None))]
fn standardize<'py>(
    x: &Object<'py>,
    axis: Option<Ints>,
    mean: Option<&Object<'py>>,
    std: Option<&Object<'py>>,
    epsilon: f64,
    out: Target<'_, 'py>,
) -> Delivered<'py> {
    require!(mean.is_some() == std.is_some(), Value, "standardize: give both mean and std, or neither");
    let term = match mean.zip(std) {
        Some((mean, std)) => {
            let terms = operand::terms(&[x, mean, std])?;
            let padded = || terms[2].binary(sateen_math::Op::Add, &Term::weak(epsilon));
            let deviation = match (epsilon, operand::number(std)) {
                (0.0, _) => terms[2].clone(),
                (_, Some(number)) => {
                    let _mode = sateen_engine::DefaultMode::enter();
                    Term::weak(number.to::<f64>() + epsilon)
                }
                _ => padded()?,
            };
            terms[0].standardize_by(&terms[1], &deviation)?
        }
        None => AnyArray::of(x)?.0.standardize(over(&axis, false), epsilon)?,
    };
    Out { array: out, accumulate: false }.deliver_exact(x.py(), "standardize", &term, 0)
}

/// Your own reduction, on any device.
///
/// `x` is an array, or a tuple of arrays that make one state. `merge(earlier, later)` combines two states with
/// elementwise functions, and must be associative. `identity` is only the result where there are no elements.
#[pyfunction]
#[pyo3(signature = (merge, x, /, identity, axis=None, *, keepdims=false))]
fn reduce<'py>(
    merge: &Object<'py>,
    x: &Object<'py>,
    identity: &Object<'py>,
    axis: Option<Ints>,
    keepdims: bool,
) -> Result<Object<'py>> {
    let (py, several) = (x.py(), x.is_instance_of::<PyTuple>());
    let parts =
        |state: &Object<'py>| if several { items("reduce", state, operand::PIECE) } else { Ok(vec![state.clone()]) };
    let pack = |mut parts: Vec<PyArray>| match several {
        true => PyTuple::new(py, parts).map(Bound::into_any),
        false => Bound::new(py, parts.remove(0)).map(Bound::into_any),
    };
    let terms = |state: &Object<'py>| operand::terms(&parts(state)?.iter().collect::<Vec<_>>());
    let identity = parts(identity)?.iter().map(|part| operand::scalar("reduce", part)).collect::<Result<Vec<_>>>()?;
    let (state, mut raised) = (terms(x)?, None);
    let results =
        Term::reduce(&state.iter().collect::<Vec<_>>(), &identity, over(&axis, keepdims), |earlier, later| {
            let lazy = |state: &[Term]| pack(state.iter().cloned().map(PyArray::lazy).collect());
            run::merging(|| terms(&merge.call1((lazy(earlier)?, lazy(later)?))?))
                .map(|merged| merged.into_vec())
                .map_err(|error| {
                    raised = Some(error);
                    sateen_engine::error!(Value, "reduce: the merge failed")
                })
        });
    raised.map_or(Ok(()), Err)?;
    Ok(pack(run::together(py, &results?, state[0].size())?)?)
}

type Running = fn(&Term, isize, Option<DType>, bool) -> sateen_engine::Result<Term>;

macro_rules! scans {
    ($($(#[$doc:meta])* $name:ident $numpy:ident;)*) => {$(
        $(#[$doc])*
        #[pyfunction]
        #[pyo3(signature = (x, /, axis=None, *, dtype=None, include_initial=false, out=None))]
        fn $name<'py>(
            py: Python<'py>,
            x: AnyArray,
            axis: Option<Int>,
            dtype: Option<AnyDType>,
            include_initial: bool,
            out: Target<'_, 'py>,
        ) -> Delivered<'py> {
            const NAME: &str = stringify!($name);
            require!(axis.is_some() || x.0.rank() <= 1, Value, "{NAME}: shape {:?} needs an axis", x.0.shape());
            let term = scanned(Term::$name, &x.0, axis, dtype, include_initial)?;
            Out { array: out, accumulate: false }.deliver_exact(py, NAME, &term, 0)
        }

        $(#[$doc])*
        /// With no axis, it runs over all elements in row-major order.
        #[pyfunction]
        #[pyo3(signature = (x, /, axis=None, *, dtype=None, out=None))]
        fn $numpy<'py>(
            py: Python<'py>,
            x: AnyArray,
            axis: Option<Int>,
            dtype: Option<AnyDType>,
            out: Target<'_, 'py>,
        ) -> Delivered<'py> {
            let term = scanned(Term::$name, &x.0, axis, dtype, false)?;
            Out { array: out, accumulate: false }.deliver_exact(py, stringify!($numpy), &term, 0)
        }
    )*};
}

fn scanned(scan: Running, x: &Term, axis: Option<Int>, dtype: Option<AnyDType>, include_initial: bool) -> Result<Term> {
    let (x, axis) = super::along_or_flat(x, axis);
    Ok(scan(&x, axis, given(dtype), include_initial)?)
}

scans! {
    /// Running sums: element `i` has the bits of `sum(x[: i + 1])`.
    cumulative_sum cumsum;
    /// Running products: element `i` has the bits of `prod(x[: i + 1])`.
    cumulative_prod cumprod;
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    export!(module: variance, deviation, mean_std, sum_abs_diff, standardize, reduce);
    export!(module: cumulative_sum, cumulative_prod, cumsum, cumprod);
    register_plain(module)
}
