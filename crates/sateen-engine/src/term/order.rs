//! Sorts and searches. NaNs are greatest, in either part of a complex number. The two zeros are equal, and complex
//! numbers go by real part first.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::function::Operation;
use sateen_plan::{Result, Shape, ensure, shape};

use super::{IndexMode, Term};
use crate::views::Views;

/// On which side of its equals a value would be inserted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Side {
    /// Before them.
    Left,
    /// After them.
    Right,
}

impl Term {
    /// The first `keep` of each row after a stable sort along the last axis: their values, or their positions.
    pub(crate) fn sort_rows(&self, keep: usize, descending: bool, positions: bool) -> Result<Term> {
        let (mut shape, length) = (Shape::from_slice(self.shape()), self.shape()[self.rank() - 1]);
        shape[self.rank() - 1] = keep;
        let dtype = if positions { DType::I64 } else { self.dtype() };
        if shape.contains(&0) {
            return self.filled(&shape, Scalar::new(false).cast(dtype));
        }
        if !self.dtype().is_complex() {
            return Ok(Term::node(Operation::Sort { descending, positions }, [self.clone()], dtype, shape));
        }
        // Each stable sort leaves its equals in the order of the one before.
        let pick = |term: &Term, at: &Term| term.take_along_axis(at, -1, IndexMode::Clip);
        let mut order = self.unary(Op::Imag)?.sort_rows(length, descending, true)?;
        for (key, keep) in [(Op::Real, length), (Op::IsNan, keep)] {
            order = pick(&order, &pick(&self.unary(key)?, &order)?.sort_rows(keep, descending, true)?)?;
        }
        if positions { Ok(order) } else { pick(self, &order) }
    }

    fn sort_along(
        &self,
        name: &str,
        axis: isize,
        keep: Option<usize>,
        descending: bool,
        positions: bool,
    ) -> Result<Term> {
        let length = self.shape()[shape::axis(name, axis, self.rank())?];
        let keep = keep.unwrap_or(length);
        ensure!(keep <= length, Value, "{name}: {keep} is more than axis {axis} of shape {:?} has", self.shape());
        if self.rank() == 1 || axis == -1 || axis == self.rank() as isize - 1 {
            return self.sort_rows(keep, descending, positions);
        }
        self.moveaxis(&[axis], &[-1])?.sort_rows(keep, descending, positions)?.moveaxis(&[-1], &[axis])
    }

    /// The elements sorted along an axis. Equal ones keep their order, descending too.
    pub fn sort(&self, axis: isize, descending: bool) -> Result<Term> {
        self.sort_along("sort", axis, None, descending, false)
    }

    /// The `i64` positions that [sort](Term::sort) the elements along an axis.
    pub fn argsort(&self, axis: isize, descending: bool) -> Result<Term> {
        self.sort_along("argsort", axis, None, descending, true)
    }

    /// The `k` largest or smallest elements along an axis, and their `i64` positions: the first `k` of a sort.
    pub fn top_k(&self, k: usize, axis: isize, largest: bool) -> Result<(Term, Term)> {
        let positions = self.sort_along("top_k", axis, Some(k), largest, true)?;
        Ok((self.take_along_axis(&positions, axis, IndexMode::Clip)?, positions))
    }

    /// The `i64` position at which each of `values` would keep this vector sorted.
    ///
    /// A weak number keeps all its digits: rounded to this vector's dtype, it could pass an element.
    pub fn searchsorted(&self, values: &Term, side: Side) -> Result<Term> {
        ensure!(self.rank() == 1, Shape, "searchsorted: the sorted array has shape {:?}, not one axis", self.shape());
        if self.size() == 0 || values.size() == 0 {
            return self.filled(values.shape(), Scalar::new(0i64));
        }
        let values = &values.cast(values.dtype())?;
        let common = Term::result_type(&[self, values]).unwrap_or(self.dtype());
        // Signed and unsigned integers have no common dtype, and a few values are not worth a cast of the whole vector, or
        // the dense copy of a long one.
        let has_gaps = self.as_array().is_some_and(|array| !array.layout.is_dense());
        let is_copied = has_gaps && self.size() >= (1 << 16).max(values.size().saturating_mul(64));
        let is_exact = !common.is_float() || self.dtype().is_float() || values.dtype().is_float();
        if common.is_complex() || !is_exact || is_copied || (common != self.dtype() && values.size() < self.size()) {
            return self.bisect(values, side);
        }
        let operands = [self.cast(common)?, values.cast(common)?];
        Ok(Term::node(Operation::Search { right: side == Side::Right }, operands, DType::I64, values.shape().into()))
    }

    /// The steps of an `Operation::Search`, for any two dtypes.
    fn bisect(&self, values: &Term, side: Side) -> Result<Term> {
        let lies_before = |position: &Term| {
            let element = self.take(position, 0, IndexMode::Clip)?;
            if side == Side::Left {
                precedes(&element, values)
            } else {
                precedes(values, &element)?.unary(Op::BitwiseInvert)
            }
        };
        let (mut start, mut length) = (Term::constant(0i64), self.size());
        while length > 1 {
            let middle = start.binary(Op::Add, &Term::extent(length as isize / 2))?;
            (start, length) = (lies_before(&middle)?.select(&middle, &start)?, length.div_ceil(2));
        }
        start.binary(Op::Add, &lies_before(&start)?)
    }

    /// Whether each element equals some element of `set`, or with `invert` none.
    pub fn isin(&self, set: &Term, invert: bool) -> Result<Term> {
        let nearest = match set.size() {
            0 => return set.filled(self.shape(), invert.into()),
            _ if set.rank() == 0 => set.clone(),
            _ => {
                let sorted = set.flatten().sort(0, false)?;
                // The search must see a weak float as the comparison below does.
                let common =
                    Term::result_type(&[self, set]).filter(|_| self.dtype().is_float() || set.dtype().is_float());
                let sought = self.cast(common.unwrap_or(self.dtype()))?;
                sorted.take(&sorted.searchsorted(&sought, Side::Left)?, 0, IndexMode::Clip)?
            }
        };
        self.binary(if invert { Op::NotEqual } else { Op::Equal }, &nearest)
    }
}

/// Whether a sort puts `a` before `b`.
fn precedes(a: &Term, b: &Term) -> Result<Term> {
    let dtype = Term::result_type(&[a, b]).unwrap_or(a.dtype());
    if !a.dtype().is_float() && !b.dtype().is_float() {
        return a.binary(Op::Less, b);
    }
    let (a, b) = (a.cast(dtype)?, b.cast(dtype)?);
    let (a_is_nan, b_is_nan) = (a.unary(Op::IsNan)?, b.unary(Op::IsNan)?);
    if !dtype.is_complex() {
        return a.binary(Op::Less, &b)?.binary(Op::BitwiseOr, &a_is_nan.binary(Op::Less, &b_is_nan)?);
    }
    let (left, right) = (a.unary(Op::Real)?, b.unary(Op::Real)?);
    let (before, after) = (precedes(&left, &right)?, precedes(&right, &left)?);
    let by_parts =
        before.binary(Op::Equal, &after)?.select(&precedes(&a.unary(Op::Imag)?, &b.unary(Op::Imag)?)?, &before)?;
    a_is_nan.binary(Op::Equal, &b_is_nan)?.select(&by_parts, &b_is_nan)
}
