//! Finds elements: those that are not zero, the places of values in a sorted vector, and the distinct values.

use sateen_math::{DType, Op, Scalar};
use sateen_plan::{Result, ensure};

use crate::{Array, IndexMode, Term, Views};

/// On which side of its equals a value would be inserted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Side {
    /// Before them.
    Left,
    /// After them.
    Right,
}

/// Whether a sort puts `a` before `b`.
fn precedes(a: &Term, b: &Term) -> Result<Term> {
    let dtype = Term::result_type(&[a, b]).unwrap_or(a.dtype());
    if !a.dtype().is_float() && !b.dtype().is_float() {
        return a.binary(Op::Less, b);
    }
    let (a, b) = (a.cast(dtype)?, b.cast(dtype)?);
    if !dtype.is_complex() {
        let only_b_is_nan = a.unary(Op::IsNan)?.binary(Op::Less, &b.unary(Op::IsNan)?)?;
        return a.binary(Op::Less, &b)?.binary(Op::BitwiseOr, &only_b_is_nan);
    }
    let (left, right) = (a.unary(Op::Real)?, b.unary(Op::Real)?);
    let (before, after) = (precedes(&left, &right)?, precedes(&right, &left)?);
    before.binary(Op::Equal, &after)?.select(&precedes(&a.unary(Op::Imag)?, &b.unary(Op::Imag)?)?, &before)
}

impl Term {
    /// The `i64` position at which each of `values` would keep this vector sorted. The search runs on the device.
    ///
    /// A weak number keeps all its digits: rounded to this vector's dtype, it could pass an element.
    pub fn searchsorted(&self, values: &Term, side: Side) -> Result<Term> {
        ensure!(self.rank() == 1, Shape, "searchsorted: the sorted array has shape {:?}, not one axis", self.shape());
        if self.size() == 0 {
            return self.filled(values.shape(), Scalar::new(0i64));
        }
        let values = &values.cast(values.dtype())?;
        let lies_before = |position: &Term| {
            let element = self.take(position, 0, IndexMode::Clip)?;
            if side == Side::Left {
                precedes(&element, values)
            } else {
                precedes(values, &element)?.unary(Op::BitwiseInvert)
            }
        };
        // The place is within `start..=start + length`, and every value takes the same number of steps.
        let (mut start, mut length) = (Term::constant(0i64), self.size());
        while length > 1 {
            let middle = start.binary(Op::Add, &Term::extent(length as isize / 2))?;
            (start, length) = (lies_before(&middle)?.select(&middle, &start)?, length.div_ceil(2));
        }
        start.binary(Op::Add, &lies_before(&start)?)
    }

    /// Whether each element equals some element of `set`, or with `invert` none. The set is sorted on the host.
    pub fn isin(&self, set: &Term, invert: bool) -> Result<Term> {
        let nearest = match set.size() {
            0 => return set.filled(self.shape(), invert.into()),
            _ if set.rank() == 0 => set.clone(),
            _ => {
                let sorted = set.flatten().stored()?.sort(0, false)?.term();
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

impl Array {
    /// For each axis, the `i64` positions of the elements that are not zero, in row-major order. It reads on the host.
    pub fn nonzero(&self) -> Result<Vec<Array>> {
        ensure!(self.rank() > 0, Shape, "nonzero: a 0-d array has no axis to give positions on");
        let truths = self.term().cast(DType::Bool)?.stored()?;
        let flat = truths.moved_to(&crate::Device::cpu())?.with_bytes(|truths| {
            let count = truths.iter().filter(|&&truth| truth != 0).count();
            // Each position is written and then kept or not, with no branch, which needs one place more.
            let fill = |bytes: &mut [u8]| {
                let (places, mut next) = (bytes.as_chunks_mut().0, 0);
                for (&truth, position) in truths.iter().zip(0i64..) {
                    places[next.min(count)] = position.to_le_bytes();
                    next += usize::from(truth != 0);
                }
                Ok(())
            };
            Array::from_fill(&[count + 1], DType::I64, fill)?.narrow(0, 0, count)
        })??;
        let mut rest = flat.moved_to(&self.device)?;
        let mut positions = Vec::new();
        for &extent in self.shape()[1..].iter().rev() {
            let (whole, extent) = (rest.term(), Term::extent(extent as isize));
            rest = whole.binary(Op::FloorDivide, &extent)?.eval()?;
            positions.push(whole.binary(Op::Subtract, &rest.term().binary(Op::Multiply, &extent)?)?.eval()?);
        }
        Ok([rest].into_iter().chain(positions.into_iter().rev()).collect())
    }
}

/// The distinct values of an array, in rising order. Every NaN is distinct, and the two zeros are one value.
pub struct Unique {
    source: Array,
    /// The row-major positions that sort the elements.
    order: Term,
    /// Whether each sorted element begins a run of equals, and where those runs begin.
    begins: Term,
    starts: Term,
}

impl Unique {
    /// Sorts the elements on the host.
    pub fn of(source: &Array) -> Result<Unique> {
        let (flat, size) = (source.reshape(&[-1])?, source.size());
        let order = flat.argsort(0, false)?.term();
        let sorted = flat.term().take(&order, 0, IndexMode::Clip)?.eval()?.term();
        let (first, pairs) = (size.min(1), size.saturating_sub(1));
        let differs = sorted.narrow(0, first, pairs)?.binary(Op::NotEqual, &sorted.narrow(0, 0, pairs)?)?;
        let begins = Term::concat(&[&sorted.filled(&[first], true.into())?, &differs], 0)?.eval()?;
        Ok(Unique { source: source.clone(), order, starts: begins.nonzero()?.remove(0).into(), begins: begins.into() })
    }

    /// The values.
    pub fn values(&self) -> Result<Array> {
        self.source.term().flatten().take(&self.indices()?.term(), 0, IndexMode::Clip)?.eval()
    }

    /// The row-major position of each value's first element.
    pub fn indices(&self) -> Result<Array> {
        self.order.take(&self.starts, 0, IndexMode::Clip)?.eval()
    }

    /// For each element, the position of its value among the values.
    pub fn inverse(&self) -> Result<Array> {
        let inverse = Array::zeros(self.source.shape(), DType::I64, &self.source.device)?;
        let runs = self.begins.cumulative_sum(0, None, false)?.binary(Op::Subtract, &Term::constant(1i64))?;
        inverse.put(&self.order, &runs, None, IndexMode::Clip)?;
        Ok(inverse)
    }

    /// How many elements have each value.
    pub fn counts(&self) -> Result<Array> {
        self.starts.diff(0, 1, None, Some(&Term::scalar(self.source.size() as i64)))?.eval()
    }
}
