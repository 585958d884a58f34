//! Reductions. Narrow floats accumulate in `f32`, and round once at the end.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::function::{Derivative, Operation};
use sateen_plan::reducer::Reducer;
use sateen_plan::shape::{self, AxisSet};
use sateen_plan::{Result, Shape, View, ensure};

use super::Term;
use crate::views::Views;

/// The axes of a reduction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Over<'a> {
    /// The axes, or `None` for all. A negative one counts from the last.
    pub axes: Option<&'a [isize]>,
    /// Whether they stay in the result, with extent 1.
    pub keepdims: bool,
}

impl<'a> Over<'a> {
    /// Every axis.
    pub const ALL: Over<'static> = Over { axes: None, keepdims: false };

    /// These axes.
    pub fn axes(axes: &'a [isize]) -> Over<'a> {
        Over { axes: Some(axes), keepdims: false }
    }

    /// The same axes, kept in the result.
    pub fn kept(self) -> Over<'a> {
        Over { keepdims: true, ..self }
    }
}

/// Checked axes of one shape.
pub(super) struct Reduction {
    axes: AxisSet,
    rank: usize,
    keepdims: bool,
    /// The number of elements behind each result.
    pub count: usize,
    pub shape: Shape,
}

impl Reduction {
    #[inline(always)]
    pub(super) fn new(name: &str, shape: &[usize], over: Over<'_>) -> Result<Reduction> {
        let (rank, axes) = (shape.len(), AxisSet::new(name, over.axes, shape.len())?);
        let (count, shape) = (shape::size(&axes.select(shape)), axes.complement(rank).select(shape));
        Ok(Reduction { axes, rank, keepdims: over.keepdims, count, shape })
    }

    #[inline(always)]
    pub(super) fn part(&self, reducer: Reducer, state: &[Term], part: usize, dtype: DType) -> Term {
        let operation = Operation::Reduce { reducer, axes: self.axes, part };
        Term::node(operation, state.iter().cloned(), dtype, shape::copy(&self.shape))
    }

    /// Folds `term` in its compute dtype. With no elements the result is `identity`.
    fn fold(&self, op: Op, term: &Term, identity: bool) -> Result<Term> {
        let dtype = term.dtype().compute();
        if self.count == 0 {
            return term.filled(&self.shape, Scalar::new(identity).cast(dtype));
        }
        Ok(self.part(Reducer::Fold(op), &[term.cast(dtype)?], 0, dtype))
    }

    fn count(&self, dtype: DType) -> Result<Term> {
        Term::extent(self.count as isize).cast(dtype)
    }

    pub(super) fn finish(&self, term: Term, dtype: DType) -> Result<Term> {
        let term = if term.dtype() == dtype && !term.is_weak() { term } else { term.cast(dtype)? };
        Ok(if self.keepdims { term.view(View::expand(term.shape(), self.axes, self.rank)) } else { term })
    }

    /// The variance of a real term of a compute dtype.
    fn variance(&self, term: &Term, correction: f64) -> Result<Term> {
        let dtype = term.dtype();
        if self.count == 0 {
            return term.filled(&self.shape, Scalar::new(f64::NAN).cast(dtype));
        }
        // No shift changes a variance, so no derivative need pass through this one.
        let first = term.view(View::first_of(term.shape(), self.axes)).stop_gradient();
        let shifted = [term.binary(Op::Subtract, &first.view(View::expand(&self.shape, self.axes, self.rank)))?];
        let [mean, m2] = [0, 1].map(|part| self.part(Reducer::Moments, &shifted, part, dtype));
        let freedom = Term::scalar(Scalar::new((self.count as f64 - correction).max(0.0)).cast(dtype));
        m2.binary(Op::Add, &mean.binary(Op::Subtract, &mean)?.stop_gradient())?.binary(Op::Divide, &freedom)
    }
}

impl Term {
    fn accumulate(&self, name: &str, op: Op, over: Over<'_>, dtype: Option<DType>) -> Result<Term> {
        let (reduction, dtype) = (Reduction::new(name, self.shape(), over)?, dtype.unwrap_or(self.dtype().sum()));
        let op = match (op, dtype) {
            (Op::Add, DType::Bool) => Op::Maximum,
            (Op::Multiply, DType::Bool) => Op::Minimum,
            _ => op,
        };
        reduction.finish(reduction.fold(op, &self.cast(dtype)?, matches!(op, Op::Multiply | Op::Minimum))?, dtype)
    }

    /// The sum of the elements cast to `dtype`. By default integers and `bool` widen to 64 bits.
    pub fn sum(&self, over: Over<'_>, dtype: Option<DType>) -> Result<Term> {
        self.accumulate("sum", Op::Add, over, dtype)
    }

    /// The product, with dtypes as for the sum.
    pub fn prod(&self, over: Over<'_>, dtype: Option<DType>) -> Result<Term> {
        self.accumulate("prod", Op::Multiply, over, dtype)
    }

    /// Whether any element is not zero.
    pub fn any(&self, over: Over<'_>) -> Result<Term> {
        self.accumulate("any", Op::Add, over, Some(DType::Bool))
    }

    /// Whether no element is zero.
    pub fn all(&self, over: Over<'_>) -> Result<Term> {
        self.accumulate("all", Op::Multiply, over, Some(DType::Bool))
    }

    /// The number of elements that are not zero.
    pub fn count_nonzero(&self, over: Over<'_>) -> Result<Term> {
        self.cast(DType::Bool)?.accumulate("count_nonzero", Op::Add, over, None)
    }

    fn nonempty(&self, name: &str, over: Over<'_>) -> Result<Reduction> {
        let reduction = Reduction::new(name, self.shape(), over)?;
        ensure!(!self.dtype().is_complex(), DType, "{name}: {} has no order", self.dtype());
        ensure!(reduction.count > 0, Shape, "{name}: a reduced axis of shape {:?} has no elements", self.shape());
        Ok(reduction)
    }

    pub(super) fn extreme(&self, name: &str, op: Op, over: Over<'_>) -> Result<Term> {
        let reduction = self.nonempty(name, over)?;
        reduction.finish(reduction.fold(op, self, op == Op::Minimum)?, self.dtype())
    }

    /// The least element. NaN propagates, and −0 is below +0.
    pub fn min(&self, over: Over<'_>) -> Result<Term> {
        self.extreme("min", Op::Minimum, over)
    }

    /// The greatest element. NaN propagates, and −0 is below +0.
    pub fn max(&self, over: Over<'_>) -> Result<Term> {
        self.extreme("max", Op::Maximum, over)
    }

    fn position_of(&self, name: &str, reducer: Reducer, over: Over<'_>) -> Result<Term> {
        let reduction = self.nonempty(name, over)?;
        let dtype = if self.dtype() == DType::Bool { DType::I32 } else { self.dtype().compute() };
        reduction.finish(reduction.part(reducer, &[self.cast(dtype)?], 1, DType::I64), DType::I64)
    }

    /// The row-major position, within the reduced axes, of the first least element or the first NaN.
    pub fn argmin(&self, over: Over<'_>) -> Result<Term> {
        self.position_of("argmin", Reducer::ArgMin, over)
    }

    /// The row-major position, within the reduced axes, of the first greatest element or the first NaN.
    pub fn argmax(&self, over: Over<'_>) -> Result<Term> {
        self.position_of("argmax", Reducer::ArgMax, over)
    }

    /// The dtype of a statistic: integers and `bool` give `f64`.
    pub(crate) fn statistic_type(&self) -> DType {
        if self.dtype().is_float() { self.dtype() } else { DType::F64 }
    }

    /// The sum divided by the count.
    pub fn mean(&self, over: Over<'_>) -> Result<Term> {
        let (reduction, dtype) = (Reduction::new("mean", self.shape(), over)?, self.statistic_type());
        let sum = reduction.fold(Op::Add, &self.cast(dtype)?, false)?;
        reduction.finish(sum.binary(Op::Divide, &reduction.count(dtype.compute().real())?)?, dtype)
    }

    fn spread(&self, name: &'static str, over: Over<'_>, correction: f64, root: bool) -> Result<Term> {
        let (reduction, dtype) = (Reduction::new(name, self.shape(), over)?, self.statistic_type());
        ensure!(!correction.is_nan(), Value, "{name}: the correction is NaN");
        self.composite(name, (reduction.axes, over.keepdims, correction.to_bits()), Derivative::OfNodes, |x| {
            let wide = x.cast(dtype.compute())?;
            let variance = if dtype.is_complex() {
                let [re, im] = [Op::Real, Op::Imag].map(|part| reduction.variance(&wide.unary(part)?, correction));
                re?.binary(Op::Add, &im?)?
            } else {
                reduction.variance(&wide, correction)?
            };
            reduction.finish(if root { variance.unary(Op::Sqrt)? } else { variance }, dtype.real())
        })
    }

    /// The sum of squared distances from the mean, divided by the count less `correction`, in one pass.
    pub fn var(&self, over: Over<'_>, correction: f64) -> Result<Term> {
        self.spread("var", over, correction, false)
    }

    /// The square root of the variance.
    pub fn std(&self, over: Over<'_>, correction: f64) -> Result<Term> {
        self.spread("std", over, correction, true)
    }
}
