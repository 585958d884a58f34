//! Borrowed elements on the CPU, which a loop indexes as it would a slice.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use sateen_engine::{Array, Views, ensure};

use super::storage::{Storage, Writable};
use crate::{Element, Result, Tensor};

/// The elements of a tensor of rank `N`, borrowed for reading: see [`Tensor::elements`].
pub struct Elements<'a, T, const N: usize> {
    /// Every index within `shape` leads by `strides` from here to a valid `T`, which nothing else writes during `'a`.
    first: *mut T,
    shape: [usize; N],
    strides: [isize; N],
    borrow: PhantomData<&'a [T]>,
}

/// The elements of a tensor of rank `N`, borrowed for writing: see [`Tensor::elements_mut`].
pub struct ElementsMut<'a, T, const N: usize>(Elements<'a, T, N>, PhantomData<&'a mut [T]>);

// SAFETY: it is a shared borrow of `T`s, as a slice is. `ElementsMut` adds a mutable one, and so needs `T: Send` too.
unsafe impl<T: Sync, const N: usize> Send for Elements<'_, T, N> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync, const N: usize> Sync for Elements<'_, T, N> {}

impl<T, const N: usize> Elements<'_, T, N> {
    /// The caller sees to it that the array's elements are `T`s, and stay borrowed.
    fn of(name: &str, array: &Array) -> Result<Self> {
        let (shape, strides) = (array.shape(), array.layout().strides());
        ensure!(shape.len() == N, Shape, "{name}: shape {shape:?} does not have the {N} axes of the index");
        let (shape, strides) = (std::array::from_fn(|axis| shape[axis]), std::array::from_fn(|axis| strides[axis]));
        Ok(Elements { first: array.host_address(name)? as *mut T, shape, strides, borrow: PhantomData })
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    #[inline]
    fn locate(&self, index: [usize; N]) -> Option<*mut T> {
        let mut offset = 0;
        for (axis, position) in index.into_iter().enumerate() {
            if position >= self.shape[axis] {
                return None;
            }
            offset += position as isize * self.strides[axis];
        }
        Some(self.first.wrapping_offset(offset))
    }

    /// The element at an index, unless that is out of range.
    #[inline]
    pub fn get(&self, index: [usize; N]) -> Option<&T> {
        // SAFETY: see `first`.
        self.locate(index).map(|element| unsafe { &*element })
    }
}

impl<T, const N: usize> ElementsMut<'_, T, N> {
    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> [usize; N] {
        self.0.shape
    }

    /// The element at an index, unless that is out of range.
    #[inline]
    pub fn get(&self, index: [usize; N]) -> Option<&T> {
        self.0.get(index)
    }

    /// As [`get`](ElementsMut::get), for writing.
    #[inline]
    pub fn get_mut(&mut self, index: [usize; N]) -> Option<&mut T> {
        // SAFETY: see `first`. The tensor is writable and borrowed mutably, so nothing else reaches its elements.
        self.0.locate(index).map(|element| unsafe { &mut *element })
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn out_of_range<const N: usize>(index: [usize; N], shape: [usize; N]) -> ! {
    panic!("index {index:?} is out of range for shape {shape:?}")
}

macro_rules! indexed {
    ($($type:ident)*) => {$(
        /// It panics if the index is out of range, as a slice's does.
        impl<T, const N: usize> Index<[usize; N]> for $type<'_, T, N> {
            type Output = T;

            #[inline]
            #[track_caller]
            fn index(&self, index: [usize; N]) -> &T {
                let Some(element) = self.get(index) else { out_of_range(index, self.shape()) };
                element
            }
        }
    )*};
}

indexed!(Elements ElementsMut);

impl<T, const N: usize> IndexMut<[usize; N]> for ElementsMut<'_, T, N> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: [usize; N]) -> &mut T {
        let shape = self.shape();
        let Some(element) = self.get_mut(index) else { out_of_range(index, shape) };
        element
    }
}

impl<T: Element, S: Storage> Tensor<T, S> {
    /// Borrows the elements, so that `x[[i, j]]` is as quick as indexing a slice. They may have any strides, but must be on
    /// the CPU, and no live [`Recording`](crate::Recording) may use them. The index has a position for each axis.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let x = Tensor::<i32>::from_nested([[1, 2], [3, 4]], &Device::cpu())?;
    /// let mut y = Tensor::<i32>::zeros([2, 2], &Device::cpu())?;
    /// let (from, mut to) = (x.elements()?, y.elements_mut()?);
    /// for i in 0..2 {
    ///     to[[i, i]] = from[[i, 0]] + from[[i, 1]];
    /// }
    /// assert_eq!(y.to_vec()?, [3, 0, 0, 7]);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn elements<const N: usize>(&self) -> Result<Elements<'_, T, N>> {
        Elements::of("elements", &self.array)
    }
}

impl<T: Element, S: Writable> Tensor<T, S> {
    /// As [`elements`](Tensor::elements), for writing.
    ///
    /// ```compile_fail,E0502
    /// # use sateen::prelude::*;
    /// fn aliased(x: &mut Tensor<f32>) -> sateen::Result<f32> {
    ///     let mut elements = x.elements_mut()?;
    ///     elements[[0]] = x.sum(..).item()?;
    ///     Ok(elements[[0]])
    /// }
    /// ```
    pub fn elements_mut<const N: usize>(&mut self) -> Result<ElementsMut<'_, T, N>> {
        Elements::of("elements_mut", &self.array).map(|elements| ElementsMut(elements, PhantomData))
    }
}
