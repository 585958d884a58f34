//! New tensors.

use sateen_engine::Array;

use crate::{Device, Element, Expr, Float, Numeric, Order, Ordered, Result, Tensor};

pub trait Sealed<T> {
    fn parts(&self) -> (&[T], Vec<usize>);
}

/// An array of elements of type `T`, nested one to four deep.
pub trait Nested<T>: Sealed<T> {}

impl<T, N: Sealed<T>> Nested<T> for N {}

macro_rules! nested {
    ($($type:ty: [$($extent:ident)*] $($flatten:ident)*;)*) => {$(
        impl<T: Element, $(const $extent: usize),*> Sealed<T> for $type {
            fn parts(&self) -> (&[T], Vec<usize>) {
                (self$(.$flatten())*, vec![$($extent),*])
            }
        }
    )*};
}

nested! {
    [T; A]: [A];
    [[T; B]; A]: [A B] as_flattened;
    [[[T; C]; B]; A]: [A B C] as_flattened as_flattened;
    [[[[T; D]; C]; B]; A]: [A B C D] as_flattened as_flattened as_flattened;
}

/// New tensors. Their memory starts at a multiple of 64 bytes.
impl<T: Element> Tensor<T> {
    /// `value` everywhere.
    pub fn full(shape: impl AsRef<[usize]>, value: T, device: &Device) -> Result<Self> {
        Array::full(shape.as_ref(), value.into(), device).map(Tensor::wrap)
    }

    /// Zeros.
    pub fn zeros(shape: impl AsRef<[usize]>, device: &Device) -> Result<Self> {
        Tensor::full(shape, T::default(), device)
    }

    /// Ones.
    pub fn ones(shape: impl AsRef<[usize]>, device: &Device) -> Result<Self> {
        Tensor::full(shape, T::from_f64(1.0), device)
    }

    /// Zeros in a given order. With a `pitch`, rows (or in column-major order, columns) start that many elements apart.
    ///
    /// ```
    /// # use sateen::{Order, prelude::*};
    /// let padded = Tensor::<f32>::zeros_with([3, 10], Order::RowMajor, Some(16), &Device::cpu())?;
    /// assert_eq!(padded.strides(), [16, 1]);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn zeros_with(shape: impl AsRef<[usize]>, order: Order, pitch: Option<usize>, device: &Device) -> Result<Self> {
        Array::zeros_with(shape.as_ref(), T::DTYPE, device, order, pitch).map(Tensor::wrap)
    }

    /// One element with no axes. It broadcasts as a number does, and a recording reads it anew at each replay.
    pub fn scalar(value: T, device: &Device) -> Result<Self> {
        Tensor::full([], value, device)
    }

    /// A copy of elements in row-major order. To view them with no copy, see [`TensorView::over`](Tensor::over).
    pub fn from_slice(elements: &[T], shape: impl AsRef<[usize]>, device: &Device) -> Result<Self> {
        Array::from_slice(elements, shape.as_ref(), device).map(Tensor::wrap)
    }

    /// As [`from_slice`](Tensor::from_slice): the elements move to aligned memory.
    pub fn from_vec(elements: Vec<T>, shape: impl AsRef<[usize]>, device: &Device) -> Result<Self> {
        Tensor::from_slice(&elements, shape, device)
    }

    /// A copy of a Rust array, with one axis for each level of nesting.
    pub fn from_nested(elements: impl Nested<T>, device: &Device) -> Result<Self> {
        let (elements, shape) = elements.parts();
        Tensor::from_slice(elements, shape, device)
    }

    /// The value of `element` at each index. It is called on the host, in row-major order.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let x = Tensor::from_fn([2, 2], |index| (10 * index[0] + index[1]) as u8, &Device::cpu())?;
    /// assert_eq!(x.to_vec()?, [0, 1, 10, 11]);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn from_fn(
        shape: impl AsRef<[usize]>,
        mut element: impl FnMut(&[usize]) -> T,
        device: &Device,
    ) -> Result<Self> {
        let (shape, host) = (shape.as_ref(), if device.is_cpu() { device.clone() } else { Device::cpu() });
        let (mut tensor, mut index) = (Tensor::zeros(shape, &host)?, vec![0; shape.len()]);
        for place in tensor.as_mut_slice()? {
            *place = element(&index);
            for (position, &extent) in index.iter_mut().zip(shape).rev() {
                *position += 1;
                if *position < extent {
                    break;
                }
                *position = 0;
            }
        }
        if device.is_cpu() { Ok(tensor) } else { tensor.to(device) }
    }

    /// `start + i × step` for each `i` that falls short of `stop`.
    #[track_caller]
    pub fn arange(start: T, stop: T, step: T, device: &Device) -> Result<Self>
    where
        T: Numeric + Ordered,
    {
        Expr::arange(start, stop, step, device).eval()
    }

    /// `count` evenly spaced values, of which the first is `start` and the last is `stop`.
    #[track_caller]
    pub fn linspace(start: T, stop: T, count: usize, device: &Device) -> Result<Self>
    where
        T: Float,
    {
        Expr::linspace(start, stop, count, device).eval()
    }

    /// The identity matrix with `size` rows.
    #[track_caller]
    pub fn eye(size: usize, device: &Device) -> Result<Self> {
        Expr::eye(size, device).eval()
    }
}
