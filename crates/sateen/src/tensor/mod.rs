//! Tensors and their borrowed views: an untyped array with its dtype and its borrow in the type.

#[allow(unsafe_code)]
mod borrow;
mod compare;
mod create;
mod elements;
mod fixed;
#[allow(unsafe_code)]
mod guard;
#[cfg(feature = "ndarray")]
#[allow(unsafe_code)]
mod ndarray;
mod rows;
mod search;
pub mod storage;
mod views;
mod write;

use std::fmt;
use std::marker::PhantomData;

pub use create::Nested;
pub use guard::{Elements, ElementsMut};
use sateen_engine::{Array, Views, print};
pub use search::UniqueAll;
use storage::{Exclusive, Owned, Shared, Storage, Writable};
pub(crate) use write::assignment;

use crate::{AnyElement, DType, Device, Result};

/// Elements of type `T` in one device's memory, with a shape and strides.
///
/// A `Tensor<T>` owns its elements, and cloning it copies them, as with a `Vec`. A [`TensorView`] borrows elements for
/// reading and a [`TensorViewMut`] for writing; they differ only in `S`, so this page lists the methods of all three.
/// To compute, see [`Ops`](crate::Ops).
///
/// ```
/// # use sateen::prelude::*;
/// let mut x = Tensor::<f32>::zeros([2, 3], &Device::best())?;
/// x.row_mut(0)?.fill(1.0)?;
/// x.update(|x| x * 2.0 + 1.0)?;
/// assert_eq!(x.column(-1)?.to_vec()?, [3.0, 1.0]);
/// # Ok::<(), sateen::Error>(())
/// ```
pub struct Tensor<T, S = Owned> {
    /// Of `T`'s dtype. While `S` says that its elements are borrowed, only a recording's replay can write them; and
    /// while `S` is [`Writable`], no other tensor, view or expression that is in use can reach them.
    pub(crate) array: Array,
    marker: PhantomData<(T, S)>,
}

/// Elements that are borrowed for reading. Its methods are listed under [`Tensor`].
///
/// An expression on a view borrows the elements themselves, so it may outlive the view but not them:
///
/// ```compile_fail,E0515
/// # use sateen::prelude::*;
/// fn doubled() -> sateen::Result<Expr<'static, f32>> {
///     let elements = vec![1.0f32; 3];
///     Ok(TensorView::over(&elements, [3])? * 2.0)
/// }
/// ```
pub type TensorView<'a, T> = Tensor<T, Shared<'a>>;

/// Elements that are borrowed for writing. Its methods are listed under [`Tensor`].
///
/// Two at once must come from [`split_at_mut`](Tensor::split_at_mut) or [`split_mut`](Tensor::split_mut):
///
/// ```compile_fail,E0499
/// # use sateen::prelude::*;
/// fn overlap(x: &mut Tensor<f32>) -> sateen::Result<()> {
///     sateen::assign((x.row_mut(0)?, x.column_mut(0)?), (1.0, 2.0))
/// }
/// ```
pub type TensorViewMut<'a, T> = Tensor<T, Exclusive<'a>>;

impl<T: AnyElement, S: Storage> Tensor<T, S> {
    /// The caller sees to it that `S` is true of the array.
    #[inline]
    pub(crate) fn wrap(array: Array) -> Self {
        assert!(T::FIXED.is_none_or(|dtype| dtype == array.dtype()), "a tensor's dtype is its type's");
        Tensor { array, marker: PhantomData }
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.array.shape()
    }

    /// The step in elements along each axis.
    pub fn strides(&self) -> &[isize] {
        self.array.layout().strides()
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.array.rank()
    }

    /// The number of elements.
    #[doc(alias = "len")]
    pub fn size(&self) -> usize {
        self.array.size()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.array.dtype()
    }

    /// The device, with the stream that work on this tensor goes to.
    pub fn device(&self) -> &Device {
        self.array.device()
    }

    /// Whether the elements lie in row-major order with no gaps.
    pub fn is_contiguous(&self) -> bool {
        self.array.layout().is_dense()
    }

    /// A view of the whole tensor.
    pub fn view(&self) -> TensorView<'_, T> {
        Tensor::wrap(self.array.clone())
    }

    /// A contiguous copy on `device`, which may be this tensor's own.
    #[doc(alias = "to_device")]
    pub fn to(&self, device: &Device) -> Result<Tensor<T>> {
        self.array.to_device(device).map(Tensor::wrap)
    }

    /// A contiguous copy on the same device. It is how a view becomes a tensor: cloning a view gives a view.
    #[doc(alias = "to_owned")]
    pub fn copy(&self) -> Result<Tensor<T>> {
        self.array.copy().map(Tensor::wrap)
    }

    /// The same elements, with later work on them going to another stream of the same device. An expression runs on
    /// the stream of its destination, or else of its first tensor.
    pub fn on_stream(self, stream: &Device) -> Result<Self> {
        self.array.on_stream(stream).map(Tensor::wrap)
    }

    /// A hash of the dtype, the shape and the values, with all NaNs alike, for comparing results between devices and
    /// machines. It is the same in Python and in later releases, and is not cryptographic.
    pub fn digest(&self) -> Result<u64> {
        self.array.digest()
    }
}

impl<T: AnyElement, S: Writable> Tensor<T, S> {
    /// A mutable view of the whole tensor.
    pub fn view_mut(&mut self) -> TensorViewMut<'_, T> {
        Tensor::wrap(self.array.clone())
    }
}

/// Copies the elements. It panics where [`Tensor::copy`] gives an error, such as when memory runs out.
impl<T: AnyElement> Clone for Tensor<T> {
    fn clone(&self) -> Self {
        self.copy().expect("cannot clone the tensor")
    }
}

impl<T: AnyElement> Clone for TensorView<'_, T> {
    fn clone(&self) -> Self {
        Tensor::wrap(self.array.clone())
    }
}

/// The elements as NumPy prints them, with long axes elided. `{:.3}` sets the precision.
impl<T, S> fmt::Display for Tensor<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(print::values_with(&self.array, f.precision()), f)
    }
}

/// The elements and the dtype, with the device if that is a GPU.
impl<T, S> fmt::Debug for Tensor<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(print::repr(&self.array, "Tensor"), f)
    }
}

/// A formatter's error would be a panic in `println!`, so elements that cannot be read show the reason.
fn show(text: Result<String>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_str(&text.unwrap_or_else(|error| format!("<{error}>")))
}
