//! Views that copy nothing.

use crate::sealed::Sealed;
use crate::shape::{Expand, HasAxis, Permutation, Swap};
use crate::{Axis, Element, Error, Shape, Shape1, Shape2, Storage, Strided, Tensor, TensorView};

/// A view of shape `S` that borrows as `V` does.
type Of<V, S> = Tensor<<V as Views>::Elem, S, Strided<<V as Views>::Elem, S, <V as Views>::Borrow>>;

/// The views of a `&Tensor`, a [`TensorView`] or a [`TensorViewMut`](crate::TensorViewMut). Only those of the last can write.
///
/// ```
/// # use sateen_fixed::prelude::*;
/// let x = Matrix::new([[1, 2, 3], [4, 5, 6]]);
/// assert_eq!(x.t().row(2)?.to_array(), [3, 6]);
/// assert_eq!(x.block::<2, 2>([0, 1])?.diagonal().to_array(), [2, 6]);
/// assert_eq!(x.narrow::<2, _>(Axis::<1>, 0)?.flip(Axis::<0>).to_array(), [[4, 5], [1, 2]]);
/// assert_eq!(x.reshape::<Shape2<3, 2>>()?.to_array(), [[1, 2], [3, 4], [5, 6]]);
/// # Ok::<(), sateen_fixed::Error>(())
/// ```
#[allow(clippy::type_complexity)]
pub trait Views: Sealed + Sized {
    /// The type of the elements.
    type Elem: Element;
    /// The shape.
    type Shape: Shape;
    /// `&T` or `&mut T`.
    type Borrow;

    #[doc(hidden)]
    fn into_strided(self) -> Strided<Self::Elem, Self::Shape, Self::Borrow>;

    /// The part at `index` along `axis`, without that axis.
    #[inline(always)]
    fn slice_axis<const I: usize>(
        self,
        _axis: Axis<I>,
        index: usize,
    ) -> Result<Of<Self, <Self::Shape as HasAxis<I>>::Without>, Error>
    where
        Self::Shape: HasAxis<I>,
    {
        self.into_strided().slice_axis(index).map(Tensor::wrap).map_err(|cause| cause.during("slice_axis"))
    }

    /// The part at each index along `axis`. Mutable parts can be held at the same time.
    #[inline(always)]
    fn unstack<const I: usize>(
        self,
        _axis: Axis<I>,
    ) -> impl DoubleEndedIterator<Item = Of<Self, <Self::Shape as HasAxis<I>>::Without>> + ExactSizeIterator
    where
        Self::Shape: HasAxis<I>,
    {
        self.into_strided().parts().map(Tensor::wrap)
    }

    /// One row of a matrix.
    #[inline(always)]
    fn row<const R: usize, const C: usize>(self, index: usize) -> Result<Of<Self, Shape1<C>>, Error>
    where
        Self: Views<Shape = Shape2<R, C>>,
    {
        self.into_strided().slice_axis::<0>(index).map(Tensor::wrap).map_err(|cause| cause.during("row"))
    }

    /// One column of a matrix.
    #[inline(always)]
    fn column<const R: usize, const C: usize>(self, index: usize) -> Result<Of<Self, Shape1<R>>, Error>
    where
        Self: Views<Shape = Shape2<R, C>>,
    {
        self.into_strided().slice_axis::<1>(index).map(Tensor::wrap).map_err(|cause| cause.during("column"))
    }

    /// `R` rows and `C` columns of a matrix, from `corner` on.
    #[inline(always)]
    fn block<const R: usize, const C: usize>(self, corner: [usize; 2]) -> Result<Of<Self, Shape2<R, C>>, Error>
    where
        Self::Shape: HasAxis<0, With<R>: HasAxis<1, Without = Shape1<R>>>,
    {
        let rows = self.into_strided().narrow::<<Self::Shape as HasAxis<0>>::With<R>, 0>(corner[0], 1);
        rows.and_then(|rows| rows.narrow::<_, 1>(corner[1], 1)).map(Tensor::wrap).map_err(|cause| cause.during("block"))
    }

    /// The range of `N` indices from `start` along `axis`.
    #[inline(always)]
    fn narrow<const N: usize, const I: usize>(
        self,
        axis: Axis<I>,
        start: usize,
    ) -> Result<Of<Self, <Self::Shape as HasAxis<I>>::With<N>>, Error>
    where
        Self::Shape: HasAxis<I>,
    {
        self.narrow_by::<N, I>(axis, start, 1)
    }

    /// The `N` indices `start`, `start + step`, … along `axis`. The step may be negative.
    #[inline(always)]
    fn narrow_by<const N: usize, const I: usize>(
        self,
        _axis: Axis<I>,
        start: usize,
        step: isize,
    ) -> Result<Of<Self, <Self::Shape as HasAxis<I>>::With<N>>, Error>
    where
        Self::Shape: HasAxis<I>,
    {
        self.into_strided().narrow::<_, I>(start, step).map(Tensor::wrap).map_err(|cause| cause.during("narrow"))
    }

    /// The first `N` indices along `axis`, and the other `M`.
    #[inline(always)]
    fn split_at<const N: usize, const M: usize, const I: usize>(
        self,
        _axis: Axis<I>,
    ) -> (Of<Self, <Self::Shape as HasAxis<I>>::With<N>>, Of<Self, <Self::Shape as HasAxis<I>>::With<M>>)
    where
        Self::Shape: HasAxis<I>,
    {
        let (head, tail) = self.into_strided().split_at::<_, _, I>();
        (Tensor::wrap(head), Tensor::wrap(tail))
    }

    /// The elements in reverse order along `axis`.
    #[inline(always)]
    fn flip<const I: usize>(self, _axis: Axis<I>) -> Of<Self, Self::Shape>
    where
        Self::Shape: HasAxis<I>,
    {
        Tensor::wrap(self.into_strided().flip())
    }

    /// The transpose of a matrix.
    #[inline(always)]
    fn t<const R: usize, const C: usize>(self) -> Of<Self, Shape2<C, R>>
    where
        Self: Views<Shape = Shape2<R, C>>,
    {
        self.permute_dims((Axis::<1>, Axis::<0>))
    }

    /// The axes in another order, such as `(Axis::<2>, Axis::<0>, Axis::<1>)`. Each must be named once:
    ///
    /// ```compile_fail,E0080
    /// # use sateen_fixed::prelude::*;
    /// let twice = Matrix::<f32, 2, 2>::eye().permute_dims((Axis::<0>, Axis::<0>)).sum(..);
    /// ```
    #[inline(always)]
    fn permute_dims<P: Permutation<Self::Shape>>(self, _order: P) -> Of<Self, P::Shape> {
        Tensor::wrap(self.into_strided().permute::<P>())
    }

    /// The view in which two axes have changed places.
    #[inline(always)]
    fn swap_axes<const I: usize, const J: usize>(
        self,
        _: Axis<I>,
        _: Axis<J>,
    ) -> Of<Self, <Self::Shape as Swap<I, J>>::Swapped>
    where
        Self::Shape: Swap<I, J>,
    {
        Tensor::wrap(self.into_strided().swap())
    }

    /// The diagonal of a square matrix.
    #[inline(always)]
    fn diagonal<const N: usize>(self) -> Of<Self, Shape1<N>>
    where
        Self: Views<Shape = Shape2<N, N>>,
    {
        Tensor::wrap(self.into_strided().diagonal())
    }

    /// The same elements, in row-major order, in the shape `To`. Only a view whose strides forbid that fails.
    #[inline(always)]
    fn reshape<To: Shape>(self) -> Result<Of<Self, To>, Error> {
        self.into_strided().reshape().map(Tensor::wrap).map_err(|cause| cause.during("reshape"))
    }

    /// Drops `axis`, whose extent must be 1.
    #[inline(always)]
    fn squeeze<const I: usize>(self, _axis: Axis<I>) -> Of<Self, <Self::Shape as HasAxis<I>>::Without>
    where
        Self::Shape: HasAxis<I, Along = Shape1<1>>,
    {
        Tensor::wrap(self.into_strided().slice_axis(0).expect("the axis has the extent 1"))
    }

    /// Adds an axis of extent 1, which becomes `axis`.
    #[doc(alias = "unsqueeze")]
    #[inline(always)]
    fn expand_dims<const I: usize>(self, _axis: Axis<I>) -> Of<Self, <Self::Shape as Expand<I>>::Expanded<1>>
    where
        Self::Shape: Expand<I>,
    {
        Tensor::wrap(self.into_strided().expand())
    }

    /// Repeats the elements along new first axes, and along axes of extent 1. The result is read-only.
    #[inline(always)]
    fn broadcast_to<'a, To: Shape>(self) -> TensorView<'a, Self::Elem, To>
    where
        Self: Views<Borrow = &'a <Self as Views>::Elem>,
    {
        Tensor::wrap(self.into_strided().broadcast())
    }
}

impl<T: Element, S: Shape> Sealed for &Tensor<T, S> {}

impl<'a, T: Element, S: Shape> Views for &'a Tensor<T, S> {
    type Elem = T;
    type Shape = S;
    type Borrow = &'a T;

    #[inline(always)]
    fn into_strided(self) -> Strided<T, S, &'a T> {
        self.data.strided()
    }
}

impl<T: Element, S: Shape, B> Sealed for Tensor<T, S, Strided<T, S, B>> {}

impl<T: Element, S: Shape, B> Views for Tensor<T, S, Strided<T, S, B>> {
    type Elem = T;
    type Shape = S;
    type Borrow = B;

    #[inline(always)]
    fn into_strided(self) -> Strided<T, S, B> {
        self.data
    }
}
