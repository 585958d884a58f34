//! Finds elements: those that are not zero, and the distinct values. Only their number is read on the host.

use sateen_math::{DType, Op};
use sateen_plan::{Result, ensure};

use crate::{Array, IndexMode, Over, Term, Views};

impl Term {
    /// The row-major `i64` positions of the elements that are not zero.
    pub(crate) fn flat_nonzero(&self) -> Result<Term> {
        let truths = self.cast(DType::Bool)?.stored()?.term().flatten();
        // Half as wide a sum is twice as quick.
        let counter = if self.size() <= i32::MAX as usize { DType::I32 } else { DType::I64 };
        let count = truths.sum(Over::ALL, Some(counter))?.eval()?.item()?.to::<i64>();
        truths.sort_rows(count as usize, true, true)
    }

    /// For each axis, the `i64` positions of the elements that are not zero, in row-major order.
    pub fn nonzero(&self) -> Result<Vec<Term>> {
        ensure!(self.rank() > 0, Shape, "nonzero: a 0-d array has no axis to give positions on");
        let (mut rest, mut positions) = (self.flat_nonzero()?, Vec::new());
        for &extent in self.shape()[1..].iter().rev() {
            let (whole, extent) = (rest, Term::extent(extent as isize));
            rest = whole.binary(Op::FloorDivide, &extent)?;
            positions.push(whole.binary(Op::Subtract, &rest.binary(Op::Multiply, &extent)?)?);
        }
        Ok([rest].into_iter().chain(positions.into_iter().rev()).collect())
    }
}

impl Array {
    /// [`Term::nonzero`], computed.
    pub fn nonzero(&self) -> Result<Vec<Array>> {
        let assignments: Vec<_> = self.term().nonzero()?.iter().map(crate::Assignment::fresh).collect();
        Ok(crate::evaluate(&assignments)?.into_vec())
    }

    /// [`Term::argsort`], computed.
    pub fn argsort(&self, axis: isize, descending: bool) -> Result<Array> {
        self.term().argsort(axis, descending)?.eval()
    }

    /// [`Term::sort`], computed.
    pub fn sort(&self, axis: isize, descending: bool) -> Result<Array> {
        self.term().sort(axis, descending)?.eval()
    }
}

/// The distinct values of an array, in rising order. Every NaN is distinct, and the two zeros are one value.
pub struct Unique {
    source: Array,
    sorted: Term,
    /// The row-major positions that sort the elements, which are not yet computed unless they were asked for.
    order: Term,
    /// Whether each sorted element begins a run of equals, and where those runs begin.
    begins: Term,
    starts: Term,
}

impl Unique {
    /// Sorts the elements. With `positions`, it keeps what [`Unique::indices`] and [`Unique::inverse`] need, which would
    /// otherwise each sort again.
    pub fn of(source: &Array, positions: bool) -> Result<Unique> {
        let (flat, size) = (source.term().flatten(), source.size());
        let (order, sorted) = match flat.argsort(0, false)? {
            order if positions => {
                let order = order.eval()?.term();
                (order.clone(), flat.take(&order, 0, IndexMode::Clip)?)
            }
            order => (order, flat.sort(0, false)?),
        };
        let (sorted, first, pairs) = (sorted.eval()?.term(), size.min(1), size.saturating_sub(1));
        let differs = sorted.narrow(0, first, pairs)?.binary(Op::NotEqual, &sorted.narrow(0, 0, pairs)?)?;
        let begins = Term::concat(&[&sorted.filled(&[first], true.into())?, &differs], 0)?.eval()?.term();
        let starts = begins.flat_nonzero()?.eval()?.term();
        Ok(Unique { source: source.clone(), sorted, order, begins, starts })
    }

    /// The values.
    pub fn values(&self) -> Result<Array> {
        self.sorted.take(&self.starts, 0, IndexMode::Clip)?.eval()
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
