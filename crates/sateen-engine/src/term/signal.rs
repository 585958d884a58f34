//! Padding, convolution and linear interpolation, each made of views, joins, gathers and elementwise work.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::function::Operation;
use sateen_plan::{Layout, Result, Shape, ensure, shape};

use super::{IndexMode, Over, Side, Term};
use crate::views::Views;

/// With up to so many taps, the ends of a convolution gather their elements. A padded line would have the planner make a
/// piece of a kernel for each sum.
const FEW_TAPS: usize = 32;

/// What lies beyond the ends of an axis. The examples pad `1 2 3` by two on each side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Padding {
    /// `1 1 1 2 3 3 3`.
    Edge,
    /// `3 2 1 2 3 2 1`.
    Reflect,
    /// `2 1 1 2 3 3 2`.
    Symmetric,
    /// `2 3 1 2 3 1 2`.
    Wrap,
}

/// Which part of the convolution of `n` elements with `m`, which is no more, is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overlap {
    /// All `n + m - 1` places at which the two meet.
    Full,
    /// The middle `n`.
    Same,
    /// The `n - m + 1` at which the shorter lies within the longer.
    Valid,
}

impl Term {
    /// Joins to each axis in turn the two borders that `border` makes, given the term so far, the axis, the side and the
    /// border's shape.
    fn bordered(
        &self,
        widths: &[[usize; 2]],
        border: impl Fn(&Term, usize, usize, &[usize]) -> Result<Term>,
    ) -> Result<Term> {
        let (count, own) = (widths.len(), self.shape());
        ensure!(count == own.len(), Value, "pad: {count} pairs of widths do not match shape {own:?}");
        let extents =
            own.iter().zip(widths).map(|(extent, pair)| pair.iter().fold(*extent, |a, &b| a.saturating_add(b)));
        shape::check("pad", &extents.collect::<Shape>())?;
        widths.iter().enumerate().try_fold(self.cast(self.dtype())?, |term, (axis, widths)| {
            let side = |side: usize| {
                let mut shape = Shape::from_slice(term.shape());
                shape[axis] = widths[side];
                (widths[side] > 0).then(|| border(&term, axis, side, &shape)).transpose()
            };
            let pieces = [side(0)?, Some(term.clone()), side(1)?];
            Term::concat(&pieces.iter().flatten().collect::<Vec<_>>(), axis as isize)
        })
    }

    /// Adds constants before and after each axis. `values` broadcasts to a pair for each axis, and is cast to fit.
    pub fn pad_with(&self, widths: &[[usize; 2]], values: &Term) -> Result<Term> {
        let values = values.cast(self.dtype())?;
        let pairs = values.stretched("pad", &[self.rank(), 2])?;
        self.bordered(widths, |_, axis, side, shape| match values.rank() {
            0 => values.stretched("pad", shape),
            _ => pairs.slice(&[axis, side].map(|at| sateen_plan::Index::At(at as isize)))?.stretched("pad", shape),
        })
    }

    /// Adds some of its own elements before and after each axis.
    pub fn pad(&self, widths: &[[usize; 2]], padding: Padding) -> Result<Term> {
        self.bordered(widths, |term, axis, side, shape| {
            let (extent, width, along) = (term.shape()[axis], shape[axis], axis as isize);
            ensure!(extent > 0, Value, "pad: axis {axis} of shape {:?} has no elements to extend", self.shape());
            // A border that is a view of the term fuses with what reads it.
            let inner = |skip, count| term.narrow(along, if side == 0 { skip } else { extent - skip - count }, count);
            let (period, mirror) = match padding {
                Padding::Reflect if width < extent => return inner(1, width)?.flip(Some(&[along])),
                Padding::Symmetric if width <= extent => return inner(0, width)?.flip(Some(&[along])),
                Padding::Wrap if width <= extent => return inner(extent - width, width),
                Padding::Reflect if extent > 1 => (2 * extent - 2, 2 * extent - 2),
                Padding::Symmetric => (2 * extent, 2 * extent - 1),
                Padding::Wrap => (extent, 2 * extent),
                _ => return inner(0, 1)?.stretched("pad", shape),
            };
            let first = Term::extent(if side == 0 { -(width as isize) } else { extent as isize });
            let phase = Term::iota(&[width], None)?.binary(Op::Add, &first)?;
            let phase = phase.binary(Op::Remainder, &Term::extent(period as isize))?;
            let mirrored = Term::extent(mirror as isize).binary(Op::Subtract, &phase)?;
            term.take(&phase.binary(Op::Minimum, &mirrored)?, along, IndexMode::Clip)
        })
    }

    /// The convolution of two vectors. Each element is a `sum` of products, in the order of the longer vector.
    pub fn convolve(&self, other: &Term, overlap: Overlap) -> Result<Term> {
        let (a, b) = (self.shape(), other.shape());
        ensure!(a.len() <= 1 && b.len() <= 1, Shape, "convolve: shapes {a:?} and {b:?} are not both vectors");
        ensure!(self.size() > 0 && other.size() > 0, Shape, "convolve: shape {a:?} or {b:?} has no elements");
        let dtype = Term::result_type(&[self, other]).unwrap_or(self.dtype());
        let wide = |term: &Term| term.cast(dtype)?.cast(dtype.compute()).map(|term| term.flatten());
        let (long, short) = if other.size() > self.size() { (other, self) } else { (self, other) };
        let (long, taps) = (wide(long)?, wide(short)?.flip(None)?);
        let (n, m) = (long.size(), taps.size());
        let sum = |products: Term| products.sum(Over::axes(&[1]), Some(dtype.compute()));
        let windows = |line: &Term| {
            let layout = Layout::new("convolve", &[line.size() + 1 - m, m], &[1, 1])?;
            let shape = layout.shape().into();
            Ok(Term::node(Operation::Window(Box::new(layout), 0), [line.clone()], line.dtype(), shape))
        };
        let times_taps = |elements: Result<Term>| elements?.binary(Op::Multiply, &taps);
        // Sums in which the taps reach past an end. Those that do are left out, since ∞ × 0 would be NaN.
        let end = |start: usize, widths: [usize; 2]| {
            let (count, zero) = (widths[0] + widths[1], Term::constant(Scalar::new(false).cast(dtype.compute())));
            if count == 0 {
                return Ok(None);
            }
            let line = long.narrow(0, start, m - 1)?;
            let (line, is_inside) = if m <= FEW_TAPS {
                let at = Term::iota(&[count + m - 1], None)?.binary(Op::Subtract, &Term::extent(widths[0] as isize))?;
                let length = Term::extent(m as isize - 1).cast(DType::U64)?;
                (line.take(&at, 0, IndexMode::Clip)?, at.cast(DType::U64)?.binary(Op::Less, &length)?)
            } else {
                let is_inside = line.filled(&[m - 1], true.into())?.pad_with(&[widths], &Term::constant(false))?;
                (line.pad_with(&[widths], &zero)?, is_inside)
            };
            sum(windows(&is_inside)?.select(&times_taps(windows(&line))?, &zero)?).map(Some)
        };
        let (before, after) = match overlap {
            Overlap::Full => (m - 1, m - 1),
            Overlap::Same => (m / 2, (m - 1) / 2),
            Overlap::Valid => (0, 0),
        };
        let parts = [end(0, [before, 0])?, Some(sum(times_taps(windows(&long))?)?), end(n - m + 1, [0, after])?];
        Term::concat(&parts.iter().flatten().collect::<Vec<_>>(), 0)?.cast(dtype)
    }

    /// At each of these points, the line through the two `knots` beside it and their `values`, in `f64` or its complex.
    ///
    /// The knots rise. Beyond them the result is the nearer of `ends`, by default the value there. With a `period` the
    /// knots may be in any order, and repeat.
    pub fn interp(&self, knots: &Term, values: &Term, ends: [Option<&Term>; 2], period: Option<f64>) -> Result<Term> {
        let (a, b) = (knots.shape(), values.shape());
        let fits = a.len() == 1 && a == b && a[0] > 0;
        ensure!(fits, Shape, "interp: shapes {a:?} and {b:?} are not those of two vectors with as many elements");
        let dtype = if values.dtype().is_complex() { DType::Complex128 } else { DType::F64 };
        let (x, knots, values) = (self.cast(DType::F64)?, knots.cast(DType::F64)?, values.cast(dtype)?);
        let (count, at) = (a[0], |term: &Term, at: &Term| term.take(at, 0, IndexMode::Clip));
        if let Some(period) = period {
            ensure!(period != 0.0, Value, "interp: the period is 0");
            let period = Term::scalar(period.abs());
            let knots = knots.binary(Op::Remainder, &period)?;
            let order = knots.argsort(0, false)?;
            let [knots, values] = [&knots, &values].map(|term| at(term, &order)?.pad(&[[1, 1]], Padding::Wrap));
            let turns = Term::iota(&[count + 2], None)?.binary(Op::Subtract, &Term::constant(1i64))?;
            let turns = turns.binary(Op::FloorDivide, &Term::extent(count as isize))?;
            let knots = knots?.binary(Op::Add, &turns.binary(Op::Multiply, &period)?)?;
            return x.binary(Op::Remainder, &period)?.interp(&knots, &values?, [None; 2], None);
        }
        let next = knots.searchsorted(&x, Side::Right)?.binary(Op::Minimum, &Term::extent(count as isize - 1))?;
        let previous = next.binary(Op::Subtract, &Term::constant(1i64))?;
        let [x0, x1, y0, y1] =
            [at(&knots, &previous)?, at(&knots, &next)?, at(&values, &previous)?, at(&values, &next)?];
        let slope = y1.binary(Op::Subtract, &y0)?.binary(Op::Divide, &x1.binary(Op::Subtract, &x0)?)?;
        let from = |knot: &Term, y| slope.binary(Op::Multiply, &x.binary(Op::Subtract, knot)?)?.binary(Op::Add, y);
        let or = |a: Term, b: Term| a.unary(Op::IsNan)?.select(&b, &a);
        // An infinite value makes the line from one side NaN, and perhaps from both.
        let is_level = y0.binary(Op::Equal, &y1)?.binary(Op::BitwiseAnd, &x.binary(Op::Equal, &x)?)?;
        let is_level = is_level.binary(Op::BitwiseOr, &x.binary(Op::Equal, &x0)?)?;
        let line = or(from(&x0, &y0)?, is_level.select(&y0, &from(&x1, &y1)?)?)?;
        let mut result = x.binary(Op::Equal, &x1)?.select(&y1, &line)?;
        for (end, (position, beyond)) in ends.into_iter().zip([(0, Op::Less), (count - 1, Op::Greater)]) {
            let [knot, value] = [&knots, &values].map(|term| term.slice(&[sateen_plan::Index::At(position as isize)]));
            let value = end.map_or(value, |end| end.cast(dtype)?.stretched("interp", self.shape()))?;
            result = x.binary(beyond, &knot?)?.select(&value, &result)?;
        }
        Ok(result)
    }
}
