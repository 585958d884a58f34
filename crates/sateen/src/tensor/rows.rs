//! Iterators over the positions of one axis, as views.

use sateen_engine::{Array, Index, Views};

use super::storage::{Storage, Writable};
use crate::{AnyElement, Position, Result, Tensor, TensorView, TensorViewMut};

/// The caller sees to it that `S` is true of each view.
fn along<T: AnyElement, S: Storage>(
    name: &str,
    array: &Array,
    axis: isize,
) -> Result<impl DoubleEndedIterator<Item = Tensor<T, S>> + ExactSizeIterator> {
    let extent = array.shape()[sateen_plan::shape::axis(name, axis, array.rank())?];
    let view = move |position| array.slice_axis(axis, Index::At(position as isize)).expect("it is within the axis");
    Ok((0..extent).map(view).map(Tensor::wrap))
}

impl<T: AnyElement, S: Storage> Tensor<T, S> {
    /// A view of each position of one axis, without that axis.
    #[doc(alias = "outer_iter", alias = "unstack")]
    pub fn axis_iter(
        &self,
        axis: impl Position,
    ) -> Result<impl DoubleEndedIterator<Item = TensorView<'_, T>> + ExactSizeIterator> {
        along("axis_iter", &self.array, axis.signed())
    }

    /// Each [`row`](Tensor::row) in turn.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let mut x = Tensor::<f32>::ones([2, 3], &Device::best())?;
    /// for (mut row, factor) in x.rows_mut()?.zip([2.0, 3.0]) {
    ///     row.mul_assign(factor)?;
    /// }
    /// let sums: sateen::Result<Vec<f32>> = x.rows()?.map(|row| row.sum(..).item()).collect();
    /// assert_eq!(sums?, [6.0, 9.0]);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn rows(&self) -> Result<impl DoubleEndedIterator<Item = TensorView<'_, T>> + ExactSizeIterator> {
        along("rows", &self.array, -2)
    }

    /// Each [`column`](Tensor::column) in turn.
    pub fn columns(&self) -> Result<impl DoubleEndedIterator<Item = TensorView<'_, T>> + ExactSizeIterator> {
        along("columns", &self.array, -1)
    }
}

/// The views share no element, so all can be written at the same time.
impl<T: AnyElement, S: Writable> Tensor<T, S> {
    /// As [`axis_iter`](Tensor::axis_iter), for writing.
    pub fn axis_iter_mut(
        &mut self,
        axis: impl Position,
    ) -> Result<impl DoubleEndedIterator<Item = TensorViewMut<'_, T>> + ExactSizeIterator> {
        along("axis_iter_mut", &self.array, axis.signed())
    }

    /// As [`rows`](Tensor::rows), for writing.
    pub fn rows_mut(&mut self) -> Result<impl DoubleEndedIterator<Item = TensorViewMut<'_, T>> + ExactSizeIterator> {
        along("rows_mut", &self.array, -2)
    }

    /// As [`columns`](Tensor::columns), for writing.
    pub fn columns_mut(&mut self) -> Result<impl DoubleEndedIterator<Item = TensorViewMut<'_, T>> + ExactSizeIterator> {
        along("columns_mut", &self.array, -1)
    }
}
