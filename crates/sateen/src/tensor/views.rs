//! Views, which copy nothing. One table gives them to tensors, views, mutable views and expressions.

use sateen_engine::{Array, Index, Views, ensure, error};

use super::storage::{Storage, Writable};
use crate::{AnyElement, Axes, Complex, Element, Expr, Indices, Position, Real, Result, Slice};
use crate::{Tensor, TensorView, TensorViewMut};

/// A row reads `name [name_mut name_move](arguments) = |source| view;`, with no brackets if the view may repeat or copy.
macro_rules! views {
    ($($(#[$doc:meta])* $name:ident $([$name_mut:ident $name_move:ident])? ($($argument:tt)*) = |$x:ident| $view:expr;)*) => {
        /// Views, which copy nothing. A negative axis or position counts from the end.
        ///
        /// ```
        /// # use sateen::prelude::*;
        /// let x = Tensor::<i32>::arange(0, 24, 1, &Device::cpu())?.into_shape([2, 3, 4])?;
        /// assert_eq!(x.moveaxis(0, -1)?.shape(), [3, 4, 2]);
        /// assert_eq!(x.slice_axis(0, 1)?.block([1, 2], [2, 2])?.to_vec()?, [18, 19, 22, 23]);
        /// assert_eq!(x.as_matrix()?.flip(1)?.diagonal(0)?.to_vec()?, [3, 6, 9, 12]);
        /// # Ok::<(), sateen::Error>(())
        /// ```
        impl<T: AnyElement, S: Writable> Tensor<T, S> {$(
            views!(@method $(#[$doc])* $name [] ($($argument)*) -> TensorView<'_, T> = |$x| $view);
            views!(@mutable $($name_mut)?, $name ($($argument)*) = |$x| $view);
        )*}

        /// Views of a view, which borrow the elements for as long as it does.
        impl<'a, T: AnyElement> TensorView<'a, T> {$(
            views!(@method $(#[$doc])* $name [] ($($argument)*) -> TensorView<'a, T> = |$x| $view);
        )*}

        /// Views that take a mutable view's place, so that a chain of them can be kept.
        ///
        /// ```
        /// # use sateen::prelude::*;
        /// let mut x = Tensor::<i32>::zeros([2, 3], &Device::cpu())?;
        /// let mut end = x.row_mut(1)?.flip_move(0)?.slice_move(s![..2])?;
        /// end.set(0, 7)?;
        /// assert_eq!(x.to_vec()?, [0, 0, 0, 0, 0, 7]);
        /// # Ok::<(), sateen::Error>(())
        /// ```
        impl<T: AnyElement> TensorViewMut<'_, T> {$(
            views!(@moving $($name_move)?, $name ($($argument)*) = |$x| $view);
        )*}

        /// Views, which fuse. A negative axis or position counts from the end.
        impl<T: AnyElement> Expr<'_, T> {$(
            views!(@lazy $(#[$doc])* $name ($($argument)*) = |$x| $view);
        )*}
    };
    (@mutable , $($rest:tt)*) => {};
    (@mutable $name_mut:ident, $name:ident $arguments:tt = |$x:ident| $view:expr) => {
        views!(@method #[doc = concat!("As `", stringify!($name), "`, for writing.")]
            $name_mut [mut] $arguments -> TensorViewMut<'_, T> = |$x| $view);
    };
    (@moving , $($rest:tt)*) => {};
    (@moving $name_move:ident, $name:ident ($($argument:tt)*) = |$x:ident| $view:expr) => {
        #[doc = concat!("As `", stringify!($name), "_mut`, for as long as this view's borrow lasts.")]
        pub fn $name_move(self, $($argument)*) -> Result<Self> {
            let $x = &self.array;
            $view.map(Tensor::wrap)
        }
    };
    (@method $(#[$doc:meta])* $name:ident [$($mut:tt)?] ($($argument:tt)*) -> $result:ty = |$x:ident| $view:expr) => {
        $(#[$doc])*
        pub fn $name(&$($mut)? self, $($argument)*) -> Result<$result> {
            let $x = &self.array;
            $view.map(Tensor::wrap)
        }
    };
    (@lazy $(#[$doc:meta])* $name:ident ($($argument:tt)*) = |$x:ident| $view:expr) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, $($argument)*) -> Self {
            Expr::build(|| self.term().and_then(|$x| $view))
        }
    };
}

views! {
    /// Indexes and slices the leading axes: see [`s!`](crate::s).
    slice [slice_mut slice_move](entries: impl AsRef<[Slice]>) = |x| x.slice(&Slice::indices(entries.as_ref()));
    /// Indexes one axis with a position, which removes it, or slices it with a range.
    slice_axis [slice_axis_mut slice_axis_move](axis: impl Position, entry: impl Into<Slice>) =
        |x| x.slice_axis(axis.signed(), entry.into().index());
    /// One position of the last axis but one: a row of a matrix.
    row [row_mut row_move](index: impl Position) = |x| x.slice_axis(-2, Index::At(index.signed()));
    /// One position of the last axis: a column of a matrix.
    column [column_mut column_move](index: impl Position) = |x| x.slice_axis(-1, Index::At(index.signed()));
    /// `length` positions of one axis from `start`. Unlike a slice, it must lie within the axis.
    narrow [narrow_mut narrow_move](axis: impl Position, start: usize, length: usize) = |x| x.narrow(axis.signed(), start, length);
    /// The block of the last two axes that starts at `corner` and has `shape`. It must lie within them.
    block [block_mut block_move](corner: [usize; 2], shape: [usize; 2]) =
        |x| x.narrow(-2, corner[0], shape[0]).and_then(|rows| rows.narrow(-1, corner[1], shape[1]));
    /// Reorders the axes: the result's axis `i` is `axes[i]`.
    permute_dims [permute_dims_mut permute_dims_move](axes: impl Indices) = |x| x.permute_dims(&axes.list());
    /// Exchanges two axes.
    swap_axes [swap_axes_mut swap_axes_move](a: impl Position, b: impl Position) = |x| x.swap_axes(a.signed(), b.signed());
    /// Moves each axis of `source` to the position in `destination`, and keeps the others in order.
    moveaxis [moveaxis_mut moveaxis_move](source: impl Indices, destination: impl Indices) =
        |x| x.moveaxis(&source.list(), &destination.list());
    /// Exchanges the last two axes, which transposes each matrix of a batch.
    matrix_transpose [matrix_transpose_mut matrix_transpose_move]() = |x| x.matrix_transpose();
    /// Reverses the order of the elements along some axes.
    flip [flip_mut flip_move](axes: impl Axes) = |x| x.flip(axes.chosen().over().axes);
    /// Removes some axes of extent 1, or with `..` all of them.
    squeeze [squeeze_mut squeeze_move](axes: impl Axes) = |x| x.squeeze(axes.chosen().over().axes);
    /// Inserts axes of extent 1, at these positions of the result.
    expand_dims [expand_dims_mut expand_dims_move](axes: impl Indices) = |x| x.expand_dims(&axes.list());
    /// Replaces the last two axes by the diagonal that lies `offset` places above the main one.
    diagonal [diagonal_mut diagonal_move](offset: impl Position) = |x| x.diagonal(offset.signed());
    /// Repeats the elements to fill `shape`.
    broadcast_to(shape: impl AsRef<[usize]>) = |x| x.broadcast_to(shape.as_ref());
    /// The elements in row-major order under another shape, in which one extent may be −1 for whatever is left. They
    /// are copied only if no strides can express it.
    reshape(shape: impl Indices) = |x| x.reshape(&shape.list());
    /// The elements in row-major order along one axis. They are copied only if no stride can express it.
    flatten() = |x| x.reshape(&[-1]);
    /// Merges all the axes but the last into one, as `reshape` would.
    as_matrix() = |x| x.reshape(&matrix_shape(x.shape()));
}

fn matrix_shape(shape: &[usize]) -> [isize; 2] {
    let (columns, rows) = shape.split_last().unwrap_or((&1, &[]));
    [rows.iter().product(), *columns].map(|extent: usize| extent as isize)
}

fn transposed<V: Views>(source: &V) -> V {
    source.transpose().expect("the reverse is an order of the axes")
}

fn reshaped(array: &Array, wanted: &[isize]) -> Result<Array> {
    let (shape, strides) = (array.shape(), array.layout().strides());
    let refused = || error!(Shape, "reshape: shape {shape:?} with strides {strides:?} has no view as {wanted:?}");
    array.reshape_view(wanted)?.ok_or_else(refused)
}

fn split(array: &Array, axis: isize, lengths: impl FnOnce(usize) -> Result<Vec<usize>>) -> Result<Vec<Array>> {
    let extent = array.shape()[sateen_plan::shape::axis("split", axis, array.rank())?];
    let mut end = 0;
    let part = |length| {
        end += length;
        array.narrow(axis, end - length, length)
    };
    lengths(extent)?.into_iter().map(part).collect()
}

impl<T: AnyElement> Tensor<T> {
    /// As `reshape`, but keeps ownership.
    pub fn into_shape(self, shape: impl Indices) -> Result<Self> {
        self.array.reshape(&shape.list()).map(Tensor::wrap)
    }
}

impl<T: AnyElement, S: Storage> Tensor<T, S> {
    /// As `reshape`, but an error where that would copy.
    pub fn reshape_view(&self, shape: impl Indices) -> Result<TensorView<'_, T>> {
        reshaped(&self.array, &shape.list()).map(Tensor::wrap)
    }
}

impl<T: AnyElement, S: Writable> Tensor<T, S> {
    /// Reverses the order of the axes.
    pub fn t(&self) -> TensorView<'_, T> {
        self.view().t()
    }

    /// As `t`, for writing.
    pub fn t_mut(&mut self) -> TensorViewMut<'_, T> {
        Tensor::wrap(transposed(&self.array))
    }

    /// As [`reshape_view`](Tensor::reshape_view), for writing.
    pub fn reshape_mut(&mut self, shape: impl Indices) -> Result<TensorViewMut<'_, T>> {
        reshaped(&self.array, &shape.list()).map(Tensor::wrap)
    }

    /// As `as_matrix`, for writing. It is an error where that would copy.
    pub fn as_matrix_mut(&mut self) -> Result<TensorViewMut<'_, T>> {
        self.reshape_mut(matrix_shape(self.shape()))
    }

    /// The positions before `index` on one axis, and the rest, which can be written at the same time.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let mut x = Tensor::<i32>::from_nested([1, 2, 3, 4], &Device::cpu())?;
    /// let (mut front, back) = x.split_at_mut(0, 2)?;
    /// front.add_assign(&back)?;
    /// assert_eq!(x.to_vec()?, [4, 6, 3, 4]);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn split_at_mut(
        &mut self,
        axis: impl Position,
        index: usize,
    ) -> Result<(TensorViewMut<'_, T>, TensorViewMut<'_, T>)> {
        let parts = split(&self.array, axis.signed(), |extent| Ok(vec![index, extent.saturating_sub(index)]))?;
        let [front, back] = parts.try_into().expect("there are two lengths");
        Ok((Tensor::wrap(front), Tensor::wrap(back)))
    }

    /// Cuts one axis into parts of these lengths, which must add up to its extent.
    pub fn split_mut(
        &mut self,
        axis: impl Position,
        lengths: impl AsRef<[usize]>,
    ) -> Result<Vec<TensorViewMut<'_, T>>> {
        let lengths = lengths.as_ref();
        let parts = split(&self.array, axis.signed(), |extent| {
            let total = lengths.iter().try_fold(0usize, |total, &length| total.checked_add(length));
            ensure!(total == Some(extent), Shape, "split: lengths {lengths:?} do not add up to the extent {extent}");
            Ok(lengths.to_vec())
        })?;
        Ok(parts.into_iter().map(Tensor::wrap).collect())
    }
}

impl<T: AnyElement> TensorViewMut<'_, T> {
    /// As `t_mut`, for as long as this view's borrow lasts.
    pub fn t_move(self) -> Self {
        Tensor::wrap(transposed(&self.array))
    }

    /// As `reshape_mut`, for as long as this view's borrow lasts.
    pub fn reshape_move(self, shape: impl Indices) -> Result<Self> {
        reshaped(&self.array, &shape.list()).map(Tensor::wrap)
    }
}

impl<T: AnyElement> TensorView<'_, T> {
    /// Reverses the order of the axes.
    pub fn t(&self) -> Self {
        Tensor::wrap(transposed(&self.array))
    }
}

impl<T: AnyElement> Expr<'_, T> {
    /// Reverses the order of the axes.
    pub fn t(&self) -> Self {
        Expr::wrap(self.term().map(transposed))
    }
}

impl<R: Real, S: Storage> Tensor<Complex<R>, S>
where
    Complex<R>: Element,
{
    /// Views of the real and the imaginary parts.
    pub fn parts(&self) -> Result<(TensorView<'_, R>, TensorView<'_, R>)> {
        Ok((Tensor::wrap(self.array.real_part()?), Tensor::wrap(self.array.imaginary_part()?)))
    }

    /// As [`parts`](Tensor::parts), for writing.
    pub fn parts_mut(&mut self) -> Result<(TensorViewMut<'_, R>, TensorViewMut<'_, R>)>
    where
        S: Writable,
    {
        Ok((Tensor::wrap(self.array.real_part()?), Tensor::wrap(self.array.imaginary_part()?)))
    }
}
