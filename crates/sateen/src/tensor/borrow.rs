//! Memory lent to tensors by Rust slices and raw pointers, and lent by tensors to them.

use sateen_engine::{Array, Foreign, Layout, ensure};

use super::storage::{Storage, Writable};
use crate::{DType, Device, Element, Result, Tensor, TensorView, TensorViewMut};

/// # Safety
/// As for [`Array::from_foreign`], with no owner.
unsafe fn lend(address: usize, dtype: DType, layout: Layout, device: &Device, writable: bool) -> Result<Array> {
    let (shape, strides) = (layout.shape(), layout.strides());
    let disjoint = !writable || layout.is_injective();
    ensure!(
        disjoint,
        Shape,
        "view: a mutable view needs distinct elements, not shape {shape:?} with strides {strides:?}"
    );
    // SAFETY: the caller vouches for the memory.
    unsafe { Array::from_foreign(Foreign { address, dtype, layout, device: device.clone(), writable, owner: None }) }
}

/// Views `length` elements from `start`: all of them with no strides, else those that the layout reaches.
///
/// # Safety
/// They are a slice that stays borrowed, mutably if `writable`, whenever the array is used.
unsafe fn lend_slice(
    (start, length, dtype): (usize, usize, DType),
    shape: &[usize],
    strides: Option<&[isize]>,
    writable: bool,
) -> Result<Array> {
    let layout = match strides {
        Some(strides) => Layout::new("view", shape, strides)?,
        None => sateen_plan::shape::check("view", shape).map(|_| Layout::dense(shape))?,
    };
    let reach = layout.reach();
    let fits = if strides.is_some() { reach.len() <= length } else { reach.len() == length };
    let (needed, strides) = (reach.len(), layout.strides());
    ensure!(fits, Shape, "view: shape {shape:?} with strides {strides:?} needs {needed} elements, not {length}");
    // SAFETY: with its lowest element at the slice's start, the layout reaches no further than the slice.
    unsafe { lend(start + reach.start.unsigned_abs() * dtype.size(), dtype, layout, &Device::cpu(), writable) }
}

impl<'a, T: Element> TensorView<'a, T> {
    /// Views all of a slice in row-major order, with no copy.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let samples = [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
    /// assert_eq!(TensorView::over(&samples, [2, 3])?.sum(0).to_vec()?, [5.0, 7.0, 9.0]);
    /// assert_eq!(TensorView::with_strides(&samples, [3], [-2])?.to_vec()?, [5.0, 3.0, 1.0]);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn over(elements: &'a [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        let slice = (elements.as_ptr() as usize, elements.len(), T::DTYPE);
        // SAFETY: the view, and all that is made from it, borrows the slice.
        unsafe { lend_slice(slice, shape.as_ref(), None, false) }.map(Tensor::wrap)
    }

    /// Views part of a slice with strides, counted in elements. The element with the lowest address is the slice's
    /// first, so a negative stride starts further in.
    pub fn with_strides(elements: &'a [T], shape: impl AsRef<[usize]>, strides: impl AsRef<[isize]>) -> Result<Self> {
        let slice = (elements.as_ptr() as usize, elements.len(), T::DTYPE);
        // SAFETY: as in `over`.
        unsafe { lend_slice(slice, shape.as_ref(), Some(strides.as_ref()), false) }.map(Tensor::wrap)
    }

    /// Views memory of `device` whose element at index 0 is at `pointer`.
    ///
    /// # Safety
    /// Every element is a valid `T` in that device's memory, which nothing writes during `'a`, nor on a GPU until the
    /// work queued on the view is done. `device`'s stream is ordered after whatever wrote it.
    pub unsafe fn from_raw_parts(
        pointer: *const T,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
        device: &Device,
    ) -> Result<Self> {
        let layout = Layout::new("view", shape.as_ref(), strides.as_ref())?;
        // SAFETY: the caller vouches for the memory.
        unsafe { lend(pointer as usize, T::DTYPE, layout, device, false) }.map(Tensor::wrap)
    }
}

impl<'a, T: Element> TensorViewMut<'a, T> {
    /// Views all of a slice in row-major order for writing, with no copy.
    pub fn over_mut(elements: &'a mut [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        let slice = (elements.as_mut_ptr() as usize, elements.len(), T::DTYPE);
        // SAFETY: the view, and all that is made from it, borrows the slice mutably.
        unsafe { lend_slice(slice, shape.as_ref(), None, true) }.map(Tensor::wrap)
    }

    /// As [`with_strides`](Tensor::with_strides), for writing. Each stride must clear all the smaller ones, so that no
    /// two elements share a position.
    pub fn with_strides_mut(
        elements: &'a mut [T],
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
    ) -> Result<Self> {
        let slice = (elements.as_mut_ptr() as usize, elements.len(), T::DTYPE);
        // SAFETY: as in `over_mut`.
        unsafe { lend_slice(slice, shape.as_ref(), Some(strides.as_ref()), true) }.map(Tensor::wrap)
    }

    /// As [`from_raw_parts`](Tensor::from_raw_parts), for writing.
    ///
    /// # Safety
    /// As for `from_raw_parts`, and nothing else reads the elements meanwhile either.
    pub unsafe fn from_raw_parts_mut(
        pointer: *mut T,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
        device: &Device,
    ) -> Result<Self> {
        let layout = Layout::new("view", shape.as_ref(), strides.as_ref())?;
        // SAFETY: the caller vouches for the memory.
        unsafe { lend(pointer as usize, T::DTYPE, layout, device, true) }.map(Tensor::wrap)
    }
}

/// The address of an array's elements, if Rust may refer to them as a slice.
fn slice_address(name: &str, array: &Array) -> Result<usize> {
    let (shape, strides) = (array.layout().shape(), array.layout().strides());
    let address = array.host_address(name)?;
    ensure!(array.layout().is_dense(), Shape, "{name}: shape {shape:?} with strides {strides:?} is not contiguous");
    Ok(address)
}

impl<T: Element, S: Storage> Tensor<T, S> {
    /// The elements, if they are contiguous and on the CPU, and no live [`Recording`](crate::Recording) uses them.
    pub fn as_slice(&self) -> Result<&[T]> {
        let address = slice_address("as_slice", &self.array)?;
        // SAFETY: they are that many valid elements of host memory. Only a replay could write them while `self` is
        // borrowed, and a recording made from now on cannot write what is borrowed.
        Ok(unsafe { std::slice::from_raw_parts(address as *const T, self.size()) })
    }

    /// The address of the element at index 0 in the device's memory, for the caller's own kernels. Queue those on
    /// [`device().cuda_stream()`](Device::cuda_stream), which this orders after every use of the tensor so far.
    pub fn as_ptr(&self) -> Result<*const T> {
        Ok(self.array.on_stream(self.device())?.address() as *const T)
    }
}

impl<T: Element, S: Writable> Tensor<T, S> {
    /// As [`as_slice`](Tensor::as_slice), for writing.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        let address = slice_address("as_mut_slice", &self.array)?;
        // SAFETY: as in `as_slice`, and nothing else can reach the elements of a writable tensor that is borrowed mutably.
        Ok(unsafe { std::slice::from_raw_parts_mut(address as *mut T, self.size()) })
    }

    /// As [`as_ptr`](Tensor::as_ptr), for writing.
    pub fn as_mut_ptr(&mut self) -> Result<*mut T> {
        self.array.share()?;
        self.as_ptr().map(<*const T>::cast_mut)
    }
}
