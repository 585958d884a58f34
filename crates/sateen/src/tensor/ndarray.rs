//! Views to and from the `ndarray` crate, with no copy.

use ndarray::{ArrayView, ArrayViewD, ArrayViewMut, ArrayViewMutD, Axis, Dimension, IxDyn, ShapeBuilder, StrideShape};

use super::storage::{Storage, Writable};
use crate::{Device, Element, Error, Result, Tensor, TensorView, TensorViewMut};

/// It fails if the rank is over [`MAX_RANK`](crate::MAX_RANK).
impl<'a, T: Element, D: Dimension> TryFrom<ArrayView<'a, T, D>> for TensorView<'a, T> {
    type Error = Error;

    fn try_from(view: ArrayView<'a, T, D>) -> Result<Self> {
        // SAFETY: the view's elements are host memory that is borrowed for `'a`.
        unsafe { Self::from_raw_parts(view.as_ptr(), view.shape(), view.strides(), &Device::cpu()) }
    }
}

/// It fails if the rank is over [`MAX_RANK`](crate::MAX_RANK).
impl<'a, T: Element, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for TensorViewMut<'a, T> {
    type Error = Error;

    fn try_from(mut view: ArrayViewMut<'a, T, D>) -> Result<Self> {
        // SAFETY: the view's elements are host memory that is borrowed mutably for `'a`, and it is consumed.
        unsafe { Self::from_raw_parts_mut(view.as_mut_ptr(), view.shape(), view.strides(), &Device::cpu()) }
    }
}

impl<T: Element, S: Storage> Tensor<T, S> {
    /// The lowest address, and the layout from there with every stride made positive, which is all that `ndarray` takes.
    /// An empty tensor gets strides of 0, so that no position leaves its address.
    fn ascending(&self, name: &str) -> Result<(StrideShape<IxDyn>, *mut T)> {
        self.array.host_address(name)?;
        let strides: Vec<usize> = self.strides().iter().map(|stride| stride.unsigned_abs()).collect();
        let shape = IxDyn(self.shape());
        let layout = if self.size() == 0 { shape.into() } else { shape.strides(IxDyn(&strides)) };
        Ok((layout, self.array.span().start as *mut T))
    }

    fn descending_axes(&self) -> impl Iterator<Item = Axis> {
        (0..self.ndim()).filter(|&axis| self.strides()[axis] < 0).map(Axis)
    }

    /// An `ndarray` view of the elements, if they are on the CPU and no live [`Recording`](crate::Recording) uses them.
    pub fn as_ndarray(&self) -> Result<ArrayViewD<'_, T>> {
        let (layout, lowest) = self.ascending("as_ndarray")?;
        // SAFETY: the layout names this tensor's elements, which nothing writes while it is borrowed: see `as_slice`.
        let mut view = unsafe { ArrayView::from_shape_ptr(layout, lowest) };
        self.descending_axes().for_each(|axis| view.invert_axis(axis));
        Ok(view)
    }
}

impl<T: Element, S: Writable> Tensor<T, S> {
    /// As [`as_ndarray`](Tensor::as_ndarray), for writing.
    pub fn as_ndarray_mut(&mut self) -> Result<ArrayViewMutD<'_, T>> {
        let (layout, lowest) = self.ascending("as_ndarray_mut")?;
        // SAFETY: as in `as_ndarray`; a writable tensor's elements are distinct, and nothing else can reach them.
        let mut view = unsafe { ArrayViewMut::from_shape_ptr(layout, lowest) };
        self.descending_axes().for_each(|axis| view.invert_axis(axis));
        Ok(view)
    }
}
