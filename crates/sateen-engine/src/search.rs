//! Results whose shape depends on values: the elements that are not zero, repeats, and the distinct values. Only the
//! shape is read on the host.

use sateen_math::{DType, Op};
use sateen_plan::{ErrorKind, Result, ensure, error, shape};

use crate::term::counter;
use crate::{Array, IndexMode, Over, Term, Views};

/// Waits for the 0-d numbers from which the operation `name` learns its result's shape.
pub(crate) fn sizes<T: sateen_math::Element, const N: usize>(name: &str, numbers: [Term; N]) -> Result<[T; N]> {
    let numbers = numbers.iter().map(|number| number.cast(T::DTYPE)).collect::<Result<Vec<_>>>()?;
    let read = Term::stack(&numbers.iter().collect::<Vec<_>>(), 0)?.eval()?.to_vec::<T>();
    let read = read.map_err(|error| match error.kind() {
        ErrorKind::Value => error!(Value, "{name}: the result's shape depends on values, but {error}"),
        _ => error,
    })?;
    Ok(std::array::from_fn(|number| read[number]))
}

impl Term {
    /// The row-major `i64` positions of the elements that are not zero, for the operation `name`.
    pub(crate) fn flat_nonzero(&self, name: &str) -> Result<Term> {
        let truths = self.cast(DType::Bool)?.stored()?.term().flatten();
        let [count] = sizes::<i64, 1>(name, [truths.sum(Over::ALL, Some(counter(self.size())))?])?;
        truths.sort_rows(count as usize, true, true)
    }

    /// For each axis, the `i64` positions of the elements that are not zero, in row-major order.
    pub fn nonzero(&self) -> Result<Vec<Term>> {
        ensure!(self.rank() > 0, Shape, "nonzero: a 0-d array has no axis to give positions on");
        self.flat_nonzero("nonzero")?.unravelled(self.shape())
    }

    /// Whether each element of a vector differs from the one before it, or is the first.
    pub(crate) fn run_starts(&self) -> Result<Term> {
        let (first, pairs) = (self.size().min(1), self.size().saturating_sub(1));
        let differs = self.narrow(0, first, pairs)?.binary(Op::NotEqual, &self.narrow(0, 0, pairs)?)?;
        Term::concat(&[&self.filled(&[first], true.into())?, &differs], 0)
    }

    /// Repeats each slice along an axis by its own count.
    pub fn repeat_each(&self, counts: &Term, axis: isize) -> Result<Term> {
        let extent = self.shape()[shape::axis("repeat", axis, self.rank())?];
        ensure!(counts.dtype().is_integer(), DType, "repeat: the counts must be integers, not {}", counts.dtype());
        let own = counts.stretched("repeat", &[extent])?;
        if extent == 0 {
            return Ok(self.clone());
        }
        // A total in `f64` does not wrap, and is exact at any size that memory can hold.
        let [least, total] = sizes::<f64, 2>("repeat", [own.min(Over::ALL)?, own.sum(Over::ALL, Some(DType::F64))?])?;
        ensure!(least >= 0.0, Value, "repeat: a count is negative");
        let total = shape::check("repeat", &[total as usize])?;
        // The source of each position is the number of runs that have ended by then.
        let ends = counts.beside(self)?.stretched("repeat", &[extent])?.cumulative_sum(0, Some(DType::I64), false)?;
        let sources = ends.tally(total + 1)?.narrow(0, 0, total)?.cumulative_sum(0, None, false)?;
        self.take(&sources, axis, IndexMode::Clip)
    }
}

impl Array {
    /// [`Term::nonzero`], computed.
    pub fn nonzero(&self) -> Result<Vec<Array>> {
        if let Some(positions) = self.nonzero_small() {
            return positions;
        }
        let assignments: Vec<_> = self.term().nonzero()?.iter().map(crate::Assignment::fresh).collect();
        Ok(crate::evaluate(&assignments)?.into_vec())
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
        let flat = source.term().flatten();
        let (order, sorted) = match flat.argsort(0, false)? {
            order if positions => {
                let order = order.eval()?.term();
                (order.clone(), flat.take(&order, 0, IndexMode::Clip)?)
            }
            order => (order, flat.sort(0, false)?),
        };
        let sorted = sorted.eval()?.term();
        let begins = sorted.run_starts()?.eval()?.term();
        let starts = begins.flat_nonzero("unique")?.eval()?.term();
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
