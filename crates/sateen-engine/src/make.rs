//! Computes terms into new arrays, and into existing ones.

use sateen_math::{DType, Scalar};
use sateen_plan::{Result, View, ensure};

use crate::node::{Number, Source};
use crate::{Array, Assignment, Destination, Device, Term, Views, evaluate};

/// Which axis of a new tensor is adjacent in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Order {
    /// The last, as in C.
    #[default]
    RowMajor,
    /// The first, as in Fortran.
    ColumnMajor,
}

impl Term {
    /// Computes the term into a new dense array.
    #[inline]
    pub fn eval(&self) -> Result<Array> {
        let fresh = |value| [Assignment { value, destination: Destination::Fresh }];
        Ok(self.lend(fresh, |assignments| evaluate(assignments))?.pop().expect("one array for each fresh assignment"))
    }

    /// The array that the term is, or else its values in a new one.
    pub fn stored(&self) -> Result<Array> {
        self.as_array().map_or_else(|| self.eval(), |array| Ok(array.clone()))
    }

    /// This parameter of an operation on the device of its operand. It is copied there if it lies on another.
    pub(crate) fn beside(&self, operand: &Term) -> Result<Term> {
        match (self.device(), operand.device()) {
            (Some(own), Some(device)) if own != device => Ok(self.stored()?.to_device(&device)?.into()),
            _ => Ok(self.clone()),
        }
    }

    /// The values of a real parameter, if they can be checked with no wait: it is a number, or an array on the CPU that
    /// may be read now, as it may not be in a trace or a recording.
    pub(crate) fn known(&self) -> Option<Vec<f64>> {
        let read = |array: &Array| array.to_vec().ok();
        let array = self.as_array().filter(|array| array.device.is_cpu());
        self.as_number().map(|number| vec![number.to()]).or_else(|| array.and_then(read))
    }

    /// This number or array broadcast to `shape`, on `device`.
    pub fn spread_on(&self, shape: &[usize], device: &Device) -> Result<Term> {
        match &self.0.source {
            Source::Number(number) => {
                Term::number(Number { weak: false, device: Some(device.clone()), ..number.clone() })
            }
            _ if self.device().is_some_and(|own| own.is_same_queue(device)) => self.clone(),
            _ => self.stored()?.to_device(device)?.into(),
        }
        .stretched("create", shape)
    }
}

impl Array {
    /// A dense array with `value` everywhere.
    pub fn full(shape: &[usize], value: Scalar, device: &Device) -> Result<Array> {
        Term::full(shape, value, device)?.eval()
    }

    /// A dense array of zeros.
    pub fn zeros(shape: &[usize], dtype: DType, device: &Device) -> Result<Array> {
        Array::full(shape, Scalar::new(false).cast(dtype), device)
    }

    /// Zeros in a given order. With a `pitch`, rows (or columns) start that many elements apart.
    pub fn zeros_with(
        shape: &[usize],
        dtype: DType,
        device: &Device,
        order: Order,
        pitch: Option<usize>,
    ) -> Result<Array> {
        if order == Order::ColumnMajor {
            let reversed: Vec<usize> = shape.iter().rev().copied().collect();
            return Array::zeros_with(&reversed, dtype, device, Order::RowMajor, pitch)?.transpose();
        }
        let (Some(pitch), [outer @ .., row]) = (pitch, shape) else { return Array::zeros(shape, dtype, device) };
        ensure!(pitch >= *row, Shape, "zeros: a pitch of {pitch} is less than the {row} elements that it separates");
        Array::zeros(&[outer, &[pitch]].concat(), dtype, device)?.narrow(-1, 0, *row)
    }

    /// The same elements under another shape: a view if strides allow, else a copy.
    pub fn reshape(&self, shape: &[isize]) -> Result<Array> {
        self.reshape_view(shape)?.map_or_else(|| self.term().reshape(shape)?.eval(), Ok)
    }

    /// A dense copy on the same device.
    pub fn copy(&self) -> Result<Array> {
        self.term().eval()
    }

    /// Writes `value`, which is broadcast and cast to fit. It reads the old elements, even where it overlaps them.
    pub fn assign(&self, value: &Term) -> Result<()> {
        evaluate(&[Assignment::to(self.clone(), value.clone())?]).map(drop)
    }

    /// Writes `source`, which may have any layout, dtype and device, and is broadcast and cast to fit.
    pub fn copy_from(&self, source: &Array) -> Result<()> {
        View::broadcast("copy", source.shape(), self.shape())?;
        self.assign(&if source.device == self.device { source.term() } else { source.to_device(&self.device)?.term() })
    }

    /// Exchanges the elements with those of another view of the same shape and dtype, which is this one or lies apart.
    pub fn swap(&self, other: &Array) -> Result<()> {
        ensure!(self.shape() == other.shape(), Shape, "swap: shapes {:?} and {:?} differ", self.shape(), other.shape());
        ensure!(self.dtype == other.dtype, DType, "swap: dtypes {} and {} differ", self.dtype, other.dtype);
        if self.is_same_view(other) {
            return Ok(());
        }
        evaluate(&[Assignment::to(self.clone(), other.term())?, Assignment::to(other.clone(), self.term())?]).map(drop)
    }
}
