//! What is to be done with a term's values.

use sateen_plan::order::Combine;
use sateen_plan::{Result, ensure, shape};

use super::{Array, Term};
use crate::views::Views;

/// A term, and where its values go.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub(crate) value: Term,
    pub(crate) destination: Destination,
}

/// Where the values of an [`Assignment`] go.
#[derive(Clone, Debug)]
pub enum Destination {
    /// A new dense array.
    Fresh,
    /// A writable array of the value's shape and dtype.
    Existing(Array),
    /// A writable array, whose bins the value's rows are combined with, as in a [`Scatter`](sateen_plan::order::Scatter).
    /// The term gives the bins, and has the value's leading axes.
    Scatter(Array, Term, Combine),
}

impl Destination {
    #[inline]
    pub(crate) fn array(&self) -> Option<&Array> {
        match self {
            Destination::Fresh => None,
            Destination::Existing(array) | Destination::Scatter(array, ..) => Some(array),
        }
    }

    pub(crate) fn combine(&self) -> Option<Combine> {
        if let Destination::Scatter(.., combine) = self { Some(*combine) } else { None }
    }
}

impl Assignment {
    /// Computes `value` into a new array.
    #[inline]
    pub fn fresh(value: &Term) -> Assignment {
        Assignment { value: value.clone(), destination: Destination::Fresh }
    }

    /// Writes `value`, broadcast and cast to fit, to `array`.
    #[inline(always)]
    pub fn to(array: Array, value: Term) -> Result<Assignment> {
        ensure!(array.writable, Value, "assign: the destination is read-only, as a broadcast view is");
        let value = match value.dtype() == array.dtype && !value.is_weak() && shape::same(value.shape(), array.shape())
        {
            true => value,
            false => value.cast(array.dtype)?.without_leading_units(array.rank()).stretched("assign", array.shape())?,
        };
        Ok(Assignment { value, destination: Destination::Existing(array) })
    }
}

impl Term {
    /// The term without the axes beyond the last `rank`, if they all have extent 1.
    #[inline]
    pub(crate) fn without_leading_units(self, rank: usize) -> Term {
        match self.shape().split_at(self.rank().saturating_sub(rank)) {
            (extra @ [_, ..], rest) if extra.iter().all(|&extent| extent == 1) => self.reshaped(rest.into()),
            _ => self,
        }
    }
}
