//! Where a tensor's elements lie: inline, or borrowed with strides. All of the crate's `unsafe` is under this module.
#![allow(unsafe_code)]

mod position;
mod strided;

pub(crate) use position::Position;
pub use strided::Strided;

use crate::sealed::Sealed;
use crate::{Element, Shape};

/// The elements of a tensor: [`Inline`] or [`Strided`]. A function that takes `&Tensor<T, S, impl Storage<T, S>>`
/// takes tensors and views alike.
pub trait Storage<T: Element, S: Shape>: Sealed {
    /// Whether the type promises row-major order with no gaps.
    #[doc(hidden)]
    const DENSE: bool;
    #[doc(hidden)]
    fn strided(&self) -> Strided<T, S, &T>;
    #[doc(hidden)]
    fn at(&self, position: Position<S>) -> &T;
}

/// Elements that can be written.
pub trait StorageMut<T: Element, S: Shape>: Storage<T, S> {
    #[doc(hidden)]
    fn strided_mut(&mut self) -> Strided<T, S, &mut T>;
    #[doc(hidden)]
    fn at_mut(&mut self, position: Position<S>) -> &mut T;
}

/// Elements held in the tensor itself, in row-major order.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Inline<T: Element, S: Shape>(pub(crate) S::Array<T>);

impl<T: Element, S: Shape> Inline<T, S> {
    #[inline(always)]
    pub(crate) const fn zeros() -> Self {
        // SAFETY: `Element` is sealed, and in each of its types the bytes of 0 are zeros.
        unsafe { core::mem::zeroed() }
    }

    #[inline(always)]
    pub(crate) const fn as_slice(&self) -> &[T] {
        // SAFETY: `Shape` is sealed, and each `Array` is nested arrays of `SIZE` elements in all.
        unsafe { core::slice::from_raw_parts((&raw const self.0).cast(), S::SIZE) }
    }

    #[inline(always)]
    pub(crate) const fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: as for `as_slice`.
        unsafe { core::slice::from_raw_parts_mut((&raw mut self.0).cast(), S::SIZE) }
    }
}

impl<T: Element, S: Shape> Sealed for Inline<T, S> {}

impl<T: Element, S: Shape> Storage<T, S> for Inline<T, S> {
    const DENSE: bool = true;

    #[inline(always)]
    fn strided(&self) -> Strided<T, S, &T> {
        Strided::of(self)
    }

    #[inline(always)]
    fn at(&self, position: Position<S>) -> &T {
        // SAFETY: a position's flat index is below `SIZE`.
        unsafe { self.as_slice().get_unchecked(position.flat()) }
    }
}

impl<T: Element, S: Shape> StorageMut<T, S> for Inline<T, S> {
    #[inline(always)]
    fn strided_mut(&mut self) -> Strided<T, S, &mut T> {
        Strided::of_mut(self)
    }

    #[inline(always)]
    fn at_mut(&mut self, position: Position<S>) -> &mut T {
        // SAFETY: a position's flat index is below `SIZE`.
        unsafe { self.as_mut_slice().get_unchecked_mut(position.flat()) }
    }
}
