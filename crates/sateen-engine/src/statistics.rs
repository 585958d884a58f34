//! Counts in bins, and statistics of sorted values, with NumPy's meanings.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::shape::{self, AxisSet};
use sateen_plan::{Index, Result, Shape, ensure, error};

use crate::search::sizes;
use crate::{IndexMode, Over, Side, Term, Views};

/// The bins of a histogram. Each holds its left edge, and the last one its right edge too.
#[derive(Clone, Debug)]
pub enum Bins {
    /// This many, of equal width, over a range or else from the least value to the greatest.
    Even(usize, Option<[f64; 2]>),
    /// Those between these rising edges.
    Edges(Term),
}

/// How a quantile that falls between two sorted values is found. These are NumPy's methods, of which the first nine are
/// Hyndman and Fan's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// The first value that has at least the share `q` at or before it.
    InvertedCdf,
    /// The same, but halfway to the next where the share is exactly `q`.
    AveragedInvertedCdf,
    /// The value whose rank, counted from 1, is nearest to `q × n`; of two, the even one.
    ClosestObservation,
    /// Linear, with the value of rank `k` at `q = k / n`.
    InterpolatedInvertedCdf,
    /// Linear, with it at `(k - 1/2) / n`.
    Hazen,
    /// Linear, with it at `k / (n + 1)`.
    Weibull,
    /// Linear, with it at `(k - 1) / (n - 1)`.
    #[default]
    Linear,
    /// Linear, with it at `(k - 1/3) / (n + 1/3)`.
    MedianUnbiased,
    /// Linear, with it at `(k - 3/8) / (n + 1/4)`.
    NormalUnbiased,
    /// The lower of the two values that `Linear` lies between.
    Lower,
    /// The higher of those.
    Higher,
    /// The nearer of those; of two, the one at an even position.
    Nearest,
    /// Halfway between those.
    Midpoint,
}

impl Interpolation {
    /// Where the quantiles `q` lie among `n` sorted values, counted from 0, and whether that is always at one of them.
    fn positions(self, q: &Term, n: f64) -> Result<(Term, bool)> {
        use Interpolation::*;
        let line = |slope: f64, start: f64| q.binary(Op::Multiply, &slope.into())?.binary(Op::Add, &start.into());
        let plotted = |a: f64, b: f64| line(n, 0.0)?.binary(Op::Add, &line(1.0 - a - b, a)?)?.plus(-1.0);
        let halfway = |a: Term, b: Term| a.binary(Op::Add, &b)?.binary(Op::Multiply, &0.5.into());
        let (linear, cdf) = (line(n - 1.0, 0.0)?, line(n, -1.0)?);
        Ok(match self {
            InvertedCdf => (cdf.unary(Op::Ceil)?, true),
            AveragedInvertedCdf => (halfway(cdf.unary(Op::Ceil)?, cdf.unary(Op::Floor)?.plus(1.0)?)?, false),
            ClosestObservation => (line(n, 0.0)?.unary(Op::Round)?.plus(-1.0)?, true),
            InterpolatedInvertedCdf => (plotted(0.0, 1.0)?, false),
            Hazen => (plotted(0.5, 0.5)?, false),
            Weibull => (plotted(0.0, 0.0)?, false),
            Linear => (linear, false),
            MedianUnbiased => (plotted(1.0 / 3.0, 1.0 / 3.0)?, false),
            NormalUnbiased => (plotted(0.375, 0.375)?, false),
            Lower => (linear.unary(Op::Floor)?, true),
            Higher => (linear.unary(Op::Ceil)?, true),
            Nearest => (linear.unary(Op::Round)?, true),
            Midpoint => (halfway(linear.unary(Op::Floor)?, linear.unary(Op::Ceil)?)?, false),
        })
    }
}

impl Term {
    /// How often each of 0, 1, 2, … is among these integers, or in `f64` the sum of its `weights`. The result has at
    /// least `length` elements, and waits for the device to learn how many.
    pub fn bincount(&self, weights: Option<&Term>, length: usize) -> Result<Term> {
        ensure!(!self.dtype().is_float(), DType, "bincount: counts integers, not {}", self.dtype());
        ensure!(self.rank() == 1, Shape, "bincount: shape {:?} is not that of a vector", self.shape());
        let [least, most] = match self.size() {
            0 => [0.0, -1.0],
            _ => sizes::<f64, 2>("bincount", [self.min(Over::ALL)?, self.max(Over::ALL)?])?,
        };
        ensure!(least >= 0.0, Value, "bincount: {least} is negative");
        let count = shape::check("bincount", &[length.max((most + 1.0) as usize)])?;
        let wide = |weights: &Term| weights.cast(crate::promote::promote(weights.dtype(), DType::F64));
        self.cast(DType::I64)?.weighed("bincount", weights.map(wide).transpose()?.as_ref(), count)
    }

    /// For each of `count` bins, how many of these positions name it, or the sum of their weights.
    fn weighed(&self, name: &str, weights: Option<&Term>, count: usize) -> Result<Term> {
        let Some(weights) = weights else { return self.tally(count) };
        let (own, other) = (self.shape(), weights.shape());
        ensure!(own == other, Shape, "{name}: weights of shape {other:?} do not match shape {own:?}");
        weights.segment_sum(self, count, IndexMode::Clip)
    }

    /// The edges of even bins, in this term's float dtype.
    fn even_edges(&self, count: usize, range: Option<[f64; 2]>) -> Result<Term> {
        ensure!(count > 0, Value, "histogram: there must be at least one bin");
        let dtype = self.statistic_type();
        let [low, high] = match range.or((self.size() == 0).then_some([0.0, 1.0])) {
            Some([low, high]) => {
                let is_valid = low <= high && low.is_finite() && high.is_finite();
                ensure!(is_valid, Value, "histogram: the range from {low} to {high} is not finite and rising");
                [low, high].map(Term::scalar)
            }
            None => [self.min(Over::ALL)?.cast(dtype.compute())?, self.max(Over::ALL)?.cast(dtype.compute())?],
        };
        let is_point = low.binary(Op::Equal, &high)?;
        let (low, high) = (is_point.select(&low.plus(-0.5)?, &low)?, is_point.select(&high.plus(0.5)?, &high)?);
        let (steps, last) = (Term::iota(&[count.saturating_add(1)], self.device().as_ref())?, count as f64);
        let width = high.binary(Op::Subtract, &low)?.binary(Op::Divide, &last.into())?;
        let edges = steps.cast(low.dtype())?.binary(Op::Multiply, &width)?.binary(Op::Add, &low)?;
        steps.binary(Op::Equal, &Term::extent(count as isize))?.select(&high, &edges)?.cast(dtype)
    }

    /// How many elements lie in each bin, or the sum of their `weights`; and the edges. Other elements, and NaNs, are left
    /// out. A `density` is divided by each bin's width and by the total. Nothing waits for the device, so where the
    /// elements set a range that is not finite, edges are NaN and every count is 0.
    pub fn histogram(&self, bins: &Bins, weights: Option<&Term>, density: bool) -> Result<(Term, Term)> {
        let edges = match bins {
            _ if self.dtype().is_complex() => return Err(error!(DType, "histogram: {} has no order", self.dtype())),
            &Bins::Even(count, range) => self.even_edges(count, range)?,
            Bins::Edges(edges) => {
                ensure!(!edges.dtype().is_complex(), DType, "histogram: {} has no order", edges.dtype());
                let shape = edges.shape();
                ensure!(
                    shape.len() == 1 && shape[0] > 0,
                    Shape,
                    "histogram: edges of shape {shape:?} are no vector of edges"
                );
                ensure!(edges.known().is_none_or(|edges| edges.is_sorted()), Value, "histogram: the edges do not rise");
                edges.beside(self)?
            }
        };
        // The place among the edges is 0 below the first, and one more than the bins above the last.
        let (count, places) = (edges.size() - 1, edges.searchsorted(self, Side::Right)?);
        let is_last = self.binary(Op::Equal, &edges.slice(&[Index::At(-1)])?)?;
        let places = is_last.select(&Term::extent(count as isize), &places)?;
        let places = edges.any_nan(Over::ALL)?.select(&Term::constant(0i64), &places)?;
        let counts = places.weighed("histogram", weights, count + 2)?.narrow(0, 1, count)?;
        if !density {
            return Ok((counts, edges));
        }
        let widths = edges.cast(edges.statistic_type())?.diff(0, 1, None, None)?.cast(DType::F64)?;
        Ok((counts.binary(Op::Divide, &widths)?.binary(Op::Divide, &counts.sum(Over::ALL, None)?)?, edges))
    }

    /// The elements behind each result of a reduction, sorted along a last axis; and the shape of the results.
    fn sorted_over(&self, name: &str, over: Over<'_>) -> Result<(Term, Shape)> {
        let (shape, rank) = (self.shape(), self.rank());
        let axes = AxisSet::new(name, over.axes, rank)?;
        let (reduced, kept): (Vec<isize>, Vec<isize>) = (0..rank as isize).partition(|&at| axes.contains(at as usize));
        let rows = [shape::size(&axes.complement(rank).select(shape)), shape::size(&axes.select(shape))];
        let sorted = self.permute_dims(&[kept, reduced].concat())?.reshaped(rows[..].into()).sort(-1, false)?;
        let extent = |axis| if axes.contains(axis) { over.keepdims.then_some(1) } else { Some(shape[axis]) };
        Ok((sorted, (0..rank).filter_map(extent).collect()))
    }

    /// The middle value, or the mean of the two. It is NaN if any element is, or if there is none.
    pub fn median(&self, over: Over<'_>) -> Result<Term> {
        ensure!(!self.dtype().is_complex(), DType, "median: {} has no order", self.dtype());
        let (sorted, shape) = self.sorted_over("median", over)?;
        let (count, along) = (sorted.shape()[1], Over::axes(&[1]));
        let middle = sorted.narrow(1, count.saturating_sub(1) / 2, (2 - count % 2).min(count))?.mean(along)?;
        let last = sorted.narrow(1, count.saturating_sub(1), count.min(1))?;
        Ok(last.any_nan(along)?.select(&f64::NAN.into(), &middle)?.reshaped(shape))
    }

    /// The values below which the shares `q` of the elements lie. The axes of `q` come first in the result.
    ///
    /// It is NaN if any element is, or if there is none. A share that is not within 0 and 1 is an error, but one on a
    /// GPU is not checked, and counts as the nearer end.
    pub fn quantile(&self, q: &Term, over: Over<'_>, method: Interpolation) -> Result<Term> {
        ensure!(!self.dtype().is_complex(), DType, "quantile: {} has no order", self.dtype());
        ensure!(!q.dtype().is_complex(), DType, "quantile: the shares must be real, not {}", q.dtype());
        let outside = q.known().into_iter().flatten().find(|q| !(0.0..=1.0).contains(q));
        outside.map_or(Ok(()), |q| Err(error!(Value, "quantile: {q} is not within 0 and 1")))?;
        let (sorted, shape) = self.sorted_over("quantile", over)?;
        let (shape, count): (Shape, _) = ([q.shape(), &shape].concat().into(), sorted.shape()[1]);
        shape::check("quantile", &shape)?;
        let dtype = Term::result_type(&[self, q]).filter(|dtype| dtype.is_float()).unwrap_or(DType::F64);
        if count == 0 {
            return self.filled(&shape, Scalar::new(f64::NAN).cast(dtype));
        }
        let (positions, is_whole) = method.positions(&q.beside(self)?.cast(DType::F64)?.flatten(), count as f64)?;
        let positions = Term::apply(Op::Clip, &[&positions, &0.0.into(), &(count as f64 - 1.0).into()])?;
        let at = |positions: &Term| sorted.transpose()?.take(&positions.cast(DType::I64)?, 0, IndexMode::Clip);
        let mut values = at(&positions)?;
        if !is_whole {
            let share = positions.binary(Op::Subtract, &positions.unary(Op::Floor)?)?.expand_dims(&[1])?;
            let [a, b, share] = [values, at(&positions.plus(1.0)?)?, share].map(|term| term.cast(dtype.compute()));
            values = between(&a?, &b?, &share?)?.cast(dtype)?;
        }
        let last = sorted.slice_axis(1, Index::At(-1))?.cast(values.dtype())?;
        Ok(last.unary(Op::IsNan)?.select(&last, &values)?.reshaped(shape))
    }
}

/// The point at `share` of the way from `a` up to `b`, counted from the nearer, so that it never passes either.
fn between(a: &Term, b: &Term, share: &Term) -> Result<Term> {
    let (distance, is_late) = (b.binary(Op::Subtract, a)?, share.binary(Op::GreaterEqual, &0.5.into())?);
    let step = distance.binary(Op::Multiply, &is_late.select(&share.plus(-1.0)?, share)?)?;
    let near = is_late.select(b, a)?.binary(Op::Add, &step)?;
    // Where the distance is not finite, a weighted mean is still right.
    let mean = a.binary(Op::Multiply, &share.unary(Op::OneMinus)?)?.binary(Op::Add, &b.binary(Op::Multiply, share)?)?;
    distance.unary(Op::IsFinite)?.select(&near, &share.select(&mean, a)?)
}
