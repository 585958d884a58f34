//! Copying several tensors into one.

use crate::shape::{Expand, HasAxis};
use crate::{Axis, Element, Storage, StorageMut, Tensor, TensorViewMut};

/// `a` followed by `b` along `axis`, which then has the extent `N`.
///
/// ```
/// # use sateen_fixed::{concat, prelude::*};
/// let both: Vector<i32, 3> = concat(&Vector::new([1, 2]), &Vector::new([3]), Axis::<0>);
/// assert_eq!(both.to_array(), [1, 2, 3]);
/// ```
#[inline]
pub fn concat<const N: usize, const I: usize, T: Element, A: HasAxis<I>, B: HasAxis<I, Without = A::Without>>(
    a: &Tensor<T, A, impl Storage<T, A>>,
    b: &Tensor<T, B, impl Storage<T, B>>,
    _axis: Axis<I>,
) -> Tensor<T, A::With<N>> {
    const { assert!(A::EXTENTS[I] + B::EXTENTS[I] == N, "concat: the extents must add up to the result's") };
    let mut result = Tensor::<T, A::With<N>>::zeros();
    let (head, tail) = result.data.strided_mut().split_at::<A, B, I>();
    TensorViewMut::wrap(head).assign(a);
    TensorViewMut::wrap(tail).assign(b);
    result
}

/// Tensors of one shape side by side along a new `axis`.
#[inline]
pub fn stack<const N: usize, const I: usize, T: Element, S: Expand<I>>(
    tensors: [&Tensor<T, S, impl Storage<T, S>>; N],
    _axis: Axis<I>,
) -> Tensor<T, S::Expanded<N>> {
    let mut result = Tensor::<T, S::Expanded<N>>::zeros();
    for (part, tensor) in result.data.strided_mut().parts::<I>().zip(tensors) {
        TensorViewMut::wrap(part).assign(tensor);
    }
    result
}
