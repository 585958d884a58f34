//! Common reductions that are an elementwise function and a plain reduction, and standardising.

use sateen_math::{DType, Op};
use sateen_plan::Result;
use sateen_plan::shape::{self, AxisSet};

use super::{Over, Term};
use crate::views::Views;

impl Term {
    /// The elements in the dtype that their sum accumulates in, where squares and differences do not wrap or overflow
    /// as soon.
    fn widened(&self) -> Result<Term> {
        self.cast(self.dtype().sum().compute())
    }

    /// The squared magnitudes, widened.
    fn squares(&self) -> Result<Term> {
        let wide = self.widened()?;
        let square = |part| wide.unary(part)?.unary(Op::Square);
        if self.dtype().is_complex() {
            square(Op::Real)?.binary(Op::Add, &square(Op::Imag)?)
        } else {
            wide.unary(Op::Square)
        }
    }

    /// Takes a real statistic of the widened elements back to their precision.
    fn narrowed(&self, statistic: Term) -> Result<Term> {
        if self.dtype().is_float() { statistic.cast(self.dtype().real()) } else { Ok(statistic) }
    }

    /// The sum of the squared magnitudes.
    pub fn sum_squares(&self, over: Over<'_>) -> Result<Term> {
        AxisSet::new("sum_squares", over.axes, self.rank())?;
        self.narrowed(self.squares()?.sum(over, None)?)
    }

    /// The mean of the squared magnitudes.
    pub fn mean_squares(&self, over: Over<'_>) -> Result<Term> {
        AxisSet::new("mean_squares", over.axes, self.rank())?;
        let floats = if self.dtype().is_float() { self.clone() } else { self.cast(DType::F64)? };
        self.narrowed(floats.squares()?.mean(over)?)
    }

    /// The sum of the magnitudes.
    pub fn sum_abs(&self, over: Over<'_>) -> Result<Term> {
        AxisSet::new("sum_abs", over.axes, self.rank())?;
        self.narrowed(self.widened()?.unary(Op::Abs)?.sum(over, None)?)
    }

    /// The mean of the magnitudes.
    pub fn mean_abs(&self, over: Over<'_>) -> Result<Term> {
        AxisSet::new("mean_abs", over.axes, self.rank())?;
        self.narrowed(self.widened()?.unary(Op::Abs)?.mean(over)?)
    }

    /// The greatest magnitude. Integers widen as for a sum, so that of −128 is 128.
    pub fn max_abs(&self, over: Over<'_>) -> Result<Term> {
        self.narrowed(self.widened()?.unary(Op::Abs)?.extreme("max_abs", Op::Maximum, over)?)
    }

    /// The least magnitude. Integers widen as for a sum.
    pub fn min_abs(&self, over: Over<'_>) -> Result<Term> {
        self.narrowed(self.widened()?.unary(Op::Abs)?.extreme("min_abs", Op::Minimum, over)?)
    }

    /// The sum of the distances between the elements and those of `other`. Unsigned differences do not wrap.
    pub fn sum_abs_diff(&self, other: &Term, over: Over<'_>) -> Result<Term> {
        let rank = shape::broadcast("sum_abs_diff", self.shape(), other.shape())?.len();
        AxisSet::new("sum_abs_diff", over.axes, rank)?;
        let dtype = Term::result_type(&[self, other]).unwrap_or(self.dtype());
        let common = self.cast(dtype)?;
        let (a, b) = (common.widened()?, other.cast(dtype)?.widened()?);
        let distances = match dtype.is_float() {
            true => a.binary(Op::Subtract, &b)?.unary(Op::Abs)?,
            false => a.binary(Op::Maximum, &b)?.binary(Op::Subtract, &a.binary(Op::Minimum, &b)?)?,
        };
        common.narrowed(distances.sum(over, None)?)
    }

    /// Whether any element is NaN.
    pub fn any_nan(&self, over: Over<'_>) -> Result<Term> {
        AxisSet::new("any_nan", over.axes, self.rank())?;
        self.unary(Op::IsNan)?.any(over)
    }

    /// Whether every element is finite.
    pub fn all_finite(&self, over: Over<'_>) -> Result<Term> {
        AxisSet::new("all_finite", over.axes, self.rank())?;
        self.unary(Op::IsFinite)?.all(over)
    }

    /// `(x - mean) / (std + epsilon)`, with the statistics taken over some axes.
    pub fn standardize(&self, over: Over<'_>, epsilon: f64) -> Result<Term> {
        AxisSet::new("standardize", over.axes, self.rank())?;
        let deviation = self.std(over.kept(), 0.0)?.binary(Op::Add, &Term::weak(epsilon))?;
        self.standardize_by(&self.mean(over.kept())?, &deviation)
    }

    /// `(x - mean) / deviation`, where integers count as `f64`.
    pub fn standardize_by(&self, mean: &Term, deviation: &Term) -> Result<Term> {
        let common = Term::result_type(&[self, mean]).filter(|dtype| dtype.is_float()).unwrap_or(DType::F64);
        self.cast(common)?.binary(Op::Subtract, mean)?.binary(Op::Divide, deviation)
    }
}
