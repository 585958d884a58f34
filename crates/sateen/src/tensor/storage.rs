//! Who holds a tensor's elements: the second type parameter of [`Tensor`](crate::Tensor).

use std::marker::PhantomData;

mod sealed {
    pub trait Sealed {}
}

/// [`Owned`], [`Shared`] or [`Exclusive`].
pub trait Storage: sealed::Sealed {}

/// Storage that can be written to: [`Owned`] or [`Exclusive`].
pub trait Writable: Storage {}

/// The tensor owns its elements.
pub struct Owned(());

/// The elements are borrowed for reading, as in a [`TensorView`](crate::TensorView).
pub struct Shared<'a>(PhantomData<&'a ()>);

/// The elements are borrowed for writing, as in a [`TensorViewMut`](crate::TensorViewMut).
pub struct Exclusive<'a>(PhantomData<&'a mut ()>);

impl sealed::Sealed for Owned {}
impl sealed::Sealed for Shared<'_> {}
impl sealed::Sealed for Exclusive<'_> {}

impl<S: sealed::Sealed> Storage for S {}

impl Writable for Owned {}
impl Writable for Exclusive<'_> {}
