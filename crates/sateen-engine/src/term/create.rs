//! Expressions that read no array, and joins of several.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::function::Operation;
use sateen_plan::{Result, Shape, ensure, error, shape};

use super::{Number, Source, Term};
use crate::device::Device;
use crate::number::DefaultMode;
use crate::views::Views;

impl Term {
    /// `value` everywhere.
    pub fn full(shape: &[usize], value: Scalar, device: &Device) -> Result<Term> {
        Term::number(Number { value, weak: false, device: Some(device.clone()) }).stretched("create", shape)
    }

    /// `value` everywhere, on this term's device but without reading it.
    pub(crate) fn filled(&self, shape: &[usize], value: Scalar) -> Result<Term> {
        Term::leaf(Source::Operation(Operation::Constant(value), self.device()), value.dtype(), &[])
            .stretched("create", shape)
    }

    /// Each element's position in row-major order, as an `i64`.
    pub fn iota(shape: &[usize], device: Option<&Device>) -> Result<Term> {
        shape::check("arange", shape)?;
        Ok(Term::leaf(Source::Operation(Operation::Iota, device.cloned()), DType::I64, shape))
    }

    /// `start + i × step` for each `i` that falls short of `stop`. Integer arguments are counted exactly, and others in
    /// `f64`; each value is then cast to `dtype`.
    pub fn arange(start: Scalar, stop: Scalar, step: Scalar, dtype: DType, device: &Device) -> Result<Term> {
        let _mode = DefaultMode::enter();
        let arguments = [start, stop, step];
        ensure!(arguments.iter().all(|value| !value.dtype().is_complex()), DType, "arange: the bounds must be real");
        ensure!(step.to::<bool>(), Value, "arange: the step cannot be 0");
        let (count, working) = if arguments.iter().any(|value| value.dtype().is_float()) {
            let [start, stop, step] = arguments.map(Scalar::to::<f64>);
            let count = ((stop - start) / step).ceil();
            ensure!(!count.is_nan(), Value, "arange: no count of steps of {step} leads from {start} to {stop}");
            ((count as usize).max(usize::from(count == 0.0 && (stop - start) * step.signum() > 0.0)), DType::F64)
        } else {
            let whole = |value: Scalar| {
                if value.dtype() == DType::U64 { value.to::<u64>().into() } else { value.to::<i64>().into() }
            };
            let [start, stop, step]: [i128; 3] = arguments.map(whole);
            let count = (((stop - start) * step.signum()).max(0) as u128).div_ceil(step.unsigned_abs());
            (
                count.try_into().unwrap_or(usize::MAX),
                if start.max(stop) > i64::MAX.into() { DType::U64 } else { DType::I64 },
            )
        };
        let index = Term::iota(&[count], Some(device))?.cast(working)?;
        if [start, step].map(Scalar::to::<f64>) == [0.0, 1.0] {
            return index.cast(dtype);
        }
        let [start, step] = [start, step].map(|value| Term::scalar(value.cast(working)));
        index.binary(Op::Multiply, &step)?.binary(Op::Add, &start)?.cast(dtype)
    }

    /// `count` evenly spaced values, computed in `f64` and cast to `dtype`, or floored. The first is `start`, and with `endpoint`
    /// the last is `stop`.
    pub fn linspace(
        start: Scalar,
        stop: Scalar,
        count: usize,
        endpoint: bool,
        dtype: DType,
        device: &Device,
    ) -> Result<Term> {
        let _mode = DefaultMode::enter();
        let index = Term::iota(&[count], Some(device))?;
        let steps = count.saturating_sub(endpoint.into()).max(1);
        let line = |part: Op| {
            let [start, stop] = [start, stop].map(|end| Scalar::apply(part, &[end]).map_or(0.0, Scalar::to::<f64>));
            // Where the distance overflows, the line is drawn at half scale.
            let scale = if (stop - start).is_finite() { 1.0 } else { 2.0 };
            let step = Term::scalar((stop / scale - start / scale) / steps as f64);
            let values = index.binary(Op::Multiply, &step)?.binary(Op::Add, &Term::scalar(start / scale))?;
            let values = values.binary(Op::Multiply, &Term::scalar(scale))?;
            let values =
                index.binary(Op::Equal, &Term::extent(steps as isize))?.select(&Term::scalar(stop), &values)?;
            index.binary(Op::Equal, &Term::constant(0i64))?.select(&Term::scalar(start), &values)
        };
        let complex = start.dtype().is_complex() || stop.dtype().is_complex();
        if complex {
            Term::complex(&line(Op::Real)?, &line(Op::Imag)?)?
        } else if dtype.is_integer() {
            line(Op::Real)?.unary(Op::Floor)?
        } else {
            line(Op::Real)?
        }
        .cast(dtype)
    }

    /// For each element of a matrix, how many places above the main diagonal it lies, as an `i64`.
    pub fn diagonal_offsets(rows: usize, columns: usize, device: Option<&Device>) -> Result<Term> {
        Term::iota(&[columns], device)?.binary(Op::Subtract, &Term::iota(&[rows, 1], device)?)
    }

    /// Ones on the diagonal that lies `offset` places above the main one, and zeros elsewhere.
    pub fn eye(rows: usize, columns: usize, offset: isize, dtype: DType, device: &Device) -> Result<Term> {
        shape::check("eye", &[rows, columns])?;
        Term::diagonal_offsets(rows, columns, Some(device))?
            .binary(Op::Equal, &Term::scalar(offset as i64))?
            .cast(dtype)
    }

    /// Joins terms along an axis, promoting their dtypes.
    pub fn concat(terms: &[&Term], axis: isize) -> Result<Term> {
        let dtype = Term::result_type(terms).ok_or_else(|| error!(Value, "concat: there is nothing to join"))?;
        let first = terms[0].shape();
        let axis = shape::axis("concat", axis, first.len())?;
        let mut shape = Shape::from_slice(first);
        shape[axis] = 0;
        for other in terms.iter().map(|term| term.shape()) {
            let agree = other.len() == first.len() && (0..first.len()).all(|i| i == axis || other[i] == first[i]);
            ensure!(agree, Shape, "concat: shapes {first:?} and {other:?} differ on more than axis {axis}");
            shape[axis] = shape[axis].saturating_add(other[axis]);
        }
        if shape::check("concat", &shape)? == 0 {
            return terms[0].filled(&shape, Scalar::new(false).cast(dtype));
        }
        let mut pieces = Vec::with_capacity(terms.len());
        for &term in terms.iter().filter(|term| term.size() > 0) {
            pieces.push(term.cast(dtype)?);
        }
        Ok(if pieces.len() == 1 { pieces.remove(0) } else { Term::node(Operation::Concat(axis), pieces, dtype, shape) })
    }

    /// Joins terms of one shape along a new axis.
    pub fn stack(terms: &[&Term], axis: isize) -> Result<Term> {
        let first = terms.first().ok_or_else(|| error!(Value, "stack: there is nothing to join"))?.shape();
        shape::axis("stack", axis, first.len() + 1)?;
        let lift = |term: &&Term| {
            ensure!(term.shape() == first, Shape, "stack: shapes {first:?} and {:?} differ", term.shape());
            term.expand_dims(&[axis])
        };
        Term::concat(&terms.iter().map(lift).collect::<Result<Vec<_>>>()?.iter().collect::<Vec<_>>(), axis)
    }
}
