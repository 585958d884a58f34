//! Matrix and vector products, and the norm.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::function::{Derivative, Operation};
use sateen_plan::shape::{self, AxisSet};
use sateen_plan::{Result, Shape, ensure, error};

use super::{Over, Source, Term};
use crate::promote;
use crate::views::Views;

impl Term {
    /// The matrix product, batched over broadcast leading axes. A vector on the left is a row, and on the right a
    /// column. The bits are the same on every device, though for `f16` and `bf16` only with `exact`. `dtype` may widen
    /// the result.
    pub fn matmul(&self, other: &Term, exact: bool, dtype: Option<DType>) -> Result<Term> {
        let name = if exact { "matmul_exact" } else { "matmul" };
        let misfit = || error!(Shape, "{name}: shapes {:?} and {:?} do not multiply", self.shape(), other.shape());
        let left = if self.rank() == 1 { self.expand_dims(&[0])? } else { self.clone() };
        let right = if other.rank() == 1 { other.expand_dims(&[1])? } else { other.clone() };
        let ([left_batch @ .., m, k], [right_batch @ .., inner, n]) = (left.shape(), right.shape()) else {
            return Err(misfit());
        };
        let batch = shape::broadcast(name, left_batch, right_batch).ok().filter(|_| k == inner).ok_or_else(misfit)?;
        let with = |last: &[usize]| batch.iter().chain(last).copied().collect::<Shape>();
        shape::check(name, &with(&[*m, *n]))?;
        let shape = with(
            &[(self.rank() > 1, *m), (other.rank() > 1, *n)]
                .iter()
                .filter_map(|&(kept, extent)| kept.then_some(extent))
                .collect::<Shape>(),
        );

        let common = promote::promote(self.dtype(), other.dtype());
        let dtype = dtype.unwrap_or(common);
        ensure!(promote::can_cast(common, dtype), DType, "{name}: a product of {common} does not fit {dtype}");
        if *k == 0 {
            return self.filled(&shape, Scalar::new(false).cast(dtype));
        }
        let (operand, result) = match dtype {
            DType::Bool => (DType::I64, DType::I64),
            _ if dtype == common.compute() && dtype.is_float() => (common, dtype),
            _ => (dtype, dtype),
        };
        let (left, right) =
            (left.cast(operand)?.factor(name, &with(&[*m, *k]))?, right.cast(operand)?.factor(name, &with(&[*k, *n]))?);
        let operation = Operation::Matmul { exact: exact || !matches!(operand, DType::F16 | DType::BF16) };
        Term::node(operation, [left, right], result, with(&[*m, *n])).reshaped(shape).cast(dtype)
    }

    /// The term broadcast to `shape`, with any conjugation moved outside its views, where a product can absorb it.
    fn factor(&self, name: &str, shape: &[usize]) -> Result<Term> {
        let conjugation = Operation::Apply(sateen_math::Pointwise::Op(Op::Conj));
        let inside = |term: &Term| match &term.0.source {
            Source::Operation(operation, _) if *operation == conjugation => Some(term.0.operands[0].clone()),
            _ => None,
        };
        let stretched = self.stretched(name, shape)?;
        let plain = match &stretched.0.source {
            Source::Operation(Operation::View(view), _) => {
                inside(&stretched.0.operands[0]).map(|term| term.view((**view).clone()))
            }
            _ => inside(&stretched),
        };
        match plain {
            Some(plain) if plain.dtype().is_complex() => plain.unary(Op::Conj),
            plain => Ok(plain.unwrap_or(stretched)),
        }
    }

    /// The sum along one axis of `conj(self) × other`. A negative axis counts from the end of each operand.
    pub fn vecdot(&self, other: &Term, axis: isize) -> Result<Term> {
        let is_last = |term: &Term| axis == -1 && term.rank() > 0;
        let [a, b] =
            [self, other].map(|term| if is_last(term) { Ok(term.clone()) } else { term.moveaxis(&[axis], &[-1]) });
        let misfit =
            || error!(Shape, "vecdot: shapes {:?} and {:?} do not match on axis {axis}", self.shape(), other.shape());
        let (a, b) = a.ok().zip(b.ok()).filter(|(a, b)| a.shape().last() == b.shape().last()).ok_or_else(misfit)?;
        let dtype = promote::promote(a.dtype(), b.dtype());
        let (a, b) = (a.cast(dtype)?.cast(dtype.compute())?, b.cast(dtype)?.cast(dtype.compute())?);
        let a = if dtype.is_complex() { a.unary(Op::Conj)? } else { a };
        a.binary(Op::Multiply, &b)?.sum(Over::axes(&[-1]), Some(dtype.compute()))?.cast(dtype)
    }

    /// Sums the products over pairs of axes, in the order of a matrix product. The result has the other axes of each operand.
    pub fn tensordot(&self, other: &Term, axes: &[isize], other_axes: &[isize]) -> Result<Term> {
        let split = |term: &Term, axes: &[isize], summed_last: bool| {
            let kept = AxisSet::new("tensordot", Some(axes), term.rank())?.complement(term.rank());
            let start = if summed_last { term.rank() - axes.len() } else { 0 };
            let moved = term.moveaxis(axes, &(start as isize..).take(axes.len()).collect::<Vec<_>>())?;
            let summed = Shape::from_slice(&moved.shape()[start..start + axes.len()]);
            Ok::<_, crate::Error>((moved, kept.select(term.shape()), summed))
        };
        let ((a, rows, summed), (b, columns, other_summed)) =
            (split(self, axes, true)?, split(other, other_axes, false)?);
        let (left, right) = (self.shape(), other.shape());
        ensure!(
            summed == other_summed,
            Shape,
            "tensordot: axes {axes:?} of {left:?} do not match axes {other_axes:?} of {right:?}"
        );
        let [m, k, n] = [&rows, &summed, &columns].map(|extents| shape::size(extents));
        let shape: Shape = rows.iter().chain(&columns).copied().collect();
        shape::check("tensordot", &shape)?;
        Ok(a.reshaped(Shape::from_slice(&[m, k]))
            .matmul(&b.reshaped(Shape::from_slice(&[k, n])), true, None)?
            .reshaped(shape))
    }

    /// The Euclidean norm, in one pass that neither overflows nor underflows on the way.
    ///
    /// Squares of `f32` fit an `f64`. Those of `f64` are summed at three scales, by size, as Blue (1978) does.
    pub fn norm(&self, over: Over<'_>) -> Result<Term> {
        let axes = AxisSet::new("norm", over.axes, self.rank())?;
        self.composite("norm", (axes, over.keepdims, 0), Derivative::Norm(axes), |x| x.scaled_norm(over))
    }

    fn scaled_norm(&self, over: Over<'_>) -> Result<Term> {
        let dtype = if self.dtype().is_float() { self.dtype().real() } else { DType::F64 };
        let parts = if self.dtype().is_complex() {
            vec![self.unary(Op::Real)?, self.unary(Op::Imag)?]
        } else {
            vec![self.clone()]
        };
        let parts = parts.iter().map(|part| part.cast(DType::F64)?.unary(Op::Abs)).collect::<Result<Vec<_>>>()?;
        let sum_of_squares = |scale: &dyn Fn(&Term) -> Result<Term>| {
            let mut squares = parts.iter().map(|part| scale(part)?.unary(Op::Square));
            let first = squares.next().expect("there is a real part")?;
            squares.try_fold(first, |sum, square| sum.binary(Op::Add, &square?))?.sum(over, None)
        };
        if self.dtype().real() != DType::F64 {
            return sum_of_squares(&|part| Ok(part.clone()))?.unary(Op::Sqrt)?.cast(dtype);
        }
        let power = |exponent: i64| Term::constant(f64::from_bits(((1023 + exponent) as u64) << 52));
        let (zero, times) = (Term::constant(0.0), |term: &Term, exponent| term.binary(Op::Multiply, &power(exponent)));
        let (is_large, is_small) =
            (|x: &Term| x.binary(Op::Greater, &power(400)), |x: &Term| x.binary(Op::Less, &power(-400)));
        let large = sum_of_squares(&|x| is_large(x)?.select(&times(x, -600)?, &zero))?;
        let small = sum_of_squares(&|x| is_small(x)?.select(&times(x, 600)?, &zero))?;
        let middle = sum_of_squares(&|x| is_large(x)?.binary(Op::BitwiseOr, &is_small(x)?)?.select(&zero, x))?;
        let joined =
            |upper: &Term, lower: &Term| upper.binary(Op::Add, &times(&times(lower, -600)?, -600)?)?.unary(Op::Sqrt);
        let without_large = middle.select(&joined(&middle, &small)?, &times(&small.unary(Op::Sqrt)?, -600)?)?;
        large.select(&times(&joined(&large, &middle)?, 600)?, &without_large)
    }
}
