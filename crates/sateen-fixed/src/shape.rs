//! Shapes as types, and the traits that compute one shape from another.
//!
//! Only generic code needs to name the traits.

use core::fmt::Debug;
use core::marker::PhantomData;
use core::ops::RangeFull;

use crate::sealed::Sealed;
use crate::{Element, Tensor};

/// The greatest rank.
pub(crate) const MAX_RANK: usize = 4;

/// The extents of a tensor: [`Shape0`] to [`Shape4`], or one of those with a [`Kept`] axis.
pub trait Shape: Sealed + Copy + Debug + Send + Sync + 'static {
    /// The number of axes.
    const RANK: usize;
    /// The extent of each axis.
    const EXTENTS: &'static [usize];
    /// The number of elements.
    const SIZE: usize = product(Self::EXTENTS);
    /// `[usize; RANK]`.
    type Index: Copy + Debug + Default + AsRef<[usize]> + AsMut<[usize]>;
    /// `[isize; RANK]`.
    type Strides: Copy + Debug + Default + AsRef<[isize]> + AsMut<[isize]>;
    /// The nested array of this shape, such as `[[T; 3]; 2]`.
    type Array<T: Element>: Copy + Debug + PartialEq + Send + Sync;

    /// The nested array with `value` everywhere.
    #[doc(hidden)]
    fn fill<T: Element>(value: T) -> Self::Array<T>;
}

pub(crate) const fn product(extents: &[usize]) -> usize {
    match extents {
        [] => 1,
        [first, rest @ ..] => *first * product(rest),
    }
}

macro_rules! nested {
    ($leaf:tt) => { $leaf };
    ($leaf:tt $first:ident $($rest:ident)*) => { [nested!($leaf $($rest)*); $first] };
}

macro_rules! shapes {
    ($($(#[$doc:meta])* $name:ident<$($extent:ident),*>: $rank:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<$(const $extent: usize),*>;

        impl<$(const $extent: usize),*> Sealed for $name<$($extent),*> {}

        impl<$(const $extent: usize),*> Shape for $name<$($extent),*> {
            const RANK: usize = $rank;
            const EXTENTS: &'static [usize] = &[$($extent),*];
            type Index = [usize; $rank];
            type Strides = [isize; $rank];
            type Array<T: Element> = nested!(T $($extent)*);

            #[inline(always)]
            fn fill<T: Element>(value: T) -> Self::Array<T> {
                nested!(value $($extent)*)
            }
        }

        impl<$(const $extent: usize),*> Join for ($(Shape1<$extent>,)*) {
            type Shape = $name<$($extent),*>;
        }
    )*};
}

shapes! {
    /// The shape of one element.
    Shape0<>: 0;
    /// The shape of a vector.
    Shape1<A>: 1;
    /// The shape of a matrix of `A` rows and `B` columns.
    Shape2<A, B>: 2;
    /// A shape of three axes.
    Shape3<A, B, C>: 3;
    /// A shape of four axes.
    Shape4<A, B, C, D>: 4;
}

/// A tuple of [`Shape1`]s, which together make a shape.
#[doc(hidden)]
pub trait Join {
    type Shape: Shape;
}

/// Names axis `I`, counting from 0: `x.sum(Axis::<1>)`.
#[derive(Clone, Copy, Debug)]
pub struct Axis<const I: usize>;

/// A shape with an axis `I`.
#[diagnostic::on_unimplemented(message = "the shape `{Self}` has no axis {I}", label = "no such axis")]
pub trait HasAxis<const I: usize>: Shape {
    /// That axis alone.
    type Along: Shape;
    /// The other axes.
    type Without: Shape;
    /// The shape with that axis's extent changed to `N`.
    type With<const N: usize>: HasAxis<I, Without = Self::Without>;
}

/// A shape that can take a new axis before axis `I`.
#[diagnostic::on_unimplemented(message = "the shape `{Self}` cannot take a new axis {I}", note = "ranks go up to 4")]
pub trait Expand<const I: usize>: Shape {
    /// The shape with a new axis of extent `N`.
    type Expanded<const N: usize>: HasAxis<I, Without = Self>;
}

/// A shape that is `S`, the last axes of `S`, or `S` with a [`Kept`] axis. An operand of this shape is repeated to fit.
#[diagnostic::on_unimplemented(
    message = "the shapes `{S}` and `{Self}` do not match",
    label = "this operand has the shape `{Self}`",
    note = "an operand must have the tensor's shape or its last axes; `broadcast_to` stretches axes of extent 1"
)]
pub trait Fits<S: Shape>: Shape {}

#[diagnostic::do_not_recommend]
impl<S: Shape> Fits<S> for S {}

macro_rules! axes {
    ($($shape:ident $index:literal: [$($before:ident)*] $axis:ident [$($after:ident)*] $lower:ident $tail:ident;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$(const $before: usize,)* const $axis: usize $(, const $after: usize)*> HasAxis<$index>
            for $shape<$($before,)* $axis $(, $after)*>
        {
            type Along = Shape1<$axis>;
            type Without = $lower<$($before,)* $($after,)*>;
            type With<const N: usize> = $shape<$($before,)* N $(, $after)*>;
        }

        #[diagnostic::do_not_recommend]
        impl<$(const $before: usize,)* $(const $after: usize,)*> Expand<$index> for $lower<$($before,)* $($after,)*> {
            type Expanded<const N: usize> = $shape<$($before,)* N $(, $after)*>;
        }

        #[diagnostic::do_not_recommend]
        impl<$(const $before: usize,)* const $axis: usize $(, const $after: usize)*>
            Fits<$shape<$($before,)* $axis $(, $after)*>> for $tail<$($after),*>
        {
        }
    )*};
}

// Each row is one axis: the extents around it, the shape without it, and the shape of the axes after it.
axes! {
    Shape1 0: [] A [] Shape0 Shape0;
    Shape2 0: [] A [B] Shape1 Shape1;
    Shape2 1: [A] B [] Shape1 Shape0;
    Shape3 0: [] A [B C] Shape2 Shape2;
    Shape3 1: [A] B [C] Shape2 Shape1;
    Shape3 2: [A B] C [] Shape2 Shape0;
    Shape4 0: [] A [B C D] Shape3 Shape3;
    Shape4 1: [A] B [C D] Shape3 Shape2;
    Shape4 2: [A B] C [D] Shape3 Shape1;
    Shape4 3: [A B C] D [] Shape3 Shape0;
}

/// The shape `S` with the extent 1 on axis `I`, along which an operand is repeated: see [`keepdims`].
#[derive(Clone, Copy, Debug)]
pub struct Kept<S, const I: usize>(PhantomData<S>);

impl<S, const I: usize> Sealed for Kept<S, I> {}

impl<S: HasAxis<I>, const I: usize> Shape for Kept<S, I> {
    const RANK: usize = S::RANK;
    const EXTENTS: &'static [usize] = <S::With<1>>::EXTENTS;
    type Index = <S::With<1> as Shape>::Index;
    type Strides = <S::With<1> as Shape>::Strides;
    type Array<T: Element> = <S::With<1> as Shape>::Array<T>;

    #[inline(always)]
    fn fill<T: Element>(value: T) -> Self::Array<T> {
        <S::With<1>>::fill(value)
    }
}

#[diagnostic::do_not_recommend]
impl<S: HasAxis<I>, const I: usize> Fits<S> for Kept<S, I> {}

/// A shape whose axes `I` and `J` can change places.
#[diagnostic::on_unimplemented(message = "the shape `{Self}` lacks axis {I} or axis {J}")]
pub trait Swap<const I: usize, const J: usize>: Shape {
    /// The shape after that.
    type Swapped: Shape;
}

#[diagnostic::do_not_recommend]
impl<S, const I: usize, const J: usize, const M: usize, const N: usize> Swap<I, J> for S
where
    S: HasAxis<I, Along = Shape1<M>> + HasAxis<J, Along = Shape1<N>>,
    <S as HasAxis<I>>::With<N>: HasAxis<J>,
{
    type Swapped = <<S as HasAxis<I>>::With<N> as HasAxis<J>>::With<M>;
}

/// A tuple with one [`Axis`] for each axis of `S`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an order of the axes of `{S}`")]
pub trait Permutation<S: Shape>: Sealed {
    /// The axes of `S`, in their new order.
    const ORDER: &'static [usize];
    /// The shape in that order.
    type Shape: Shape;
}

macro_rules! permutations {
    ($($($axis:ident)*;)*) => {$(
        impl<$(const $axis: usize),*> Sealed for ($(Axis<$axis>,)*) {}

        impl<S: Shape $(+ HasAxis<$axis>)*, $(const $axis: usize),*> Permutation<S> for ($(Axis<$axis>,)*)
        where
            ($(<S as HasAxis<$axis>>::Along,)*): Join,
        {
            const ORDER: &'static [usize] = &[$($axis),*];
            type Shape = <($(<S as HasAxis<$axis>>::Along,)*) as Join>::Shape;
        }
    )*};
}

permutations! {
    I J;
    I J K;
    I J K L;
}

/// What a reduction runs over: `..` for every element, which gives one value, or an [`Axis`] or [`keepdims`] of one,
/// which give a tensor.
#[diagnostic::on_unimplemented(message = "`{Self}` names no axes of `{S}`", label = "expected `..` or `Axis::<I>`")]
pub trait Axes<S: Shape>: Sealed + Copy {
    /// The axes that are reduced.
    type Reduced: Shape;
    /// The axes that remain.
    type Kept: Shape;
    /// A value of `U`, or a tensor of them.
    type Output<U: Element>;

    /// The row-major distance between neighbours that are reduced together.
    #[doc(hidden)]
    const STEP: usize;
    #[doc(hidden)]
    fn output<U: Element>(result: Tensor<U, Self::Kept>) -> Self::Output<U>;
    #[doc(hidden)]
    fn tensor<U: Element>(output: Self::Output<U>) -> Tensor<U, Self::Kept>;
}

impl Sealed for RangeFull {}

impl<S: Shape> Axes<S> for RangeFull {
    type Reduced = S;
    type Kept = Shape0;
    type Output<U: Element> = U;
    const STEP: usize = 1;

    #[inline(always)]
    fn output<U: Element>(result: Tensor<U, Shape0>) -> U {
        result.item()
    }

    #[inline(always)]
    fn tensor<U: Element>(output: U) -> Tensor<U, Shape0> {
        Tensor::new(output)
    }
}

impl<const I: usize> Sealed for Axis<I> {}

impl<S: HasAxis<I>, const I: usize> Axes<S> for Axis<I> {
    type Reduced = S::Along;
    type Kept = S::Without;
    type Output<U: Element> = Tensor<U, S::Without>;
    const STEP: usize = product(S::EXTENTS.split_at(I + 1).1);

    #[inline(always)]
    fn output<U: Element>(result: Tensor<U, S::Without>) -> Self::Output<U> {
        result
    }

    #[inline(always)]
    fn tensor<U: Element>(output: Self::Output<U>) -> Tensor<U, S::Without> {
        output
    }
}

/// An axis that stays in a reduction's result: see [`keepdims`].
#[derive(Clone, Copy, Debug)]
pub struct KeepDims<const I: usize>;

/// Keeps the reduced axis with the extent 1, so that the result is an operand for its source. A reduction over `..`
/// gives a value, which is one already.
///
/// ```
/// # use sateen_fixed::prelude::*;
/// let x = Matrix::new([[1.0, 3.0], [2.0, 2.0]]);
/// assert_eq!(x.sum(keepdims(Axis::<1>)).to_array(), [[4.0], [4.0]]);
/// assert_eq!((x / x.sum(keepdims(Axis::<1>))).to_array(), [[0.25, 0.75], [0.5, 0.5]]);
/// ```
pub const fn keepdims<const I: usize>(_axis: Axis<I>) -> KeepDims<I> {
    KeepDims
}

impl<const I: usize> Sealed for KeepDims<I> {}

impl<S: HasAxis<I>, const I: usize> Axes<S> for KeepDims<I> {
    type Reduced = S::Along;
    type Kept = Kept<S, I>;
    type Output<U: Element> = Tensor<U, Kept<S, I>>;
    const STEP: usize = <Axis<I> as Axes<S>>::STEP;

    #[inline(always)]
    fn output<U: Element>(result: Tensor<U, Self::Kept>) -> Self::Output<U> {
        result
    }

    #[inline(always)]
    fn tensor<U: Element>(output: Self::Output<U>) -> Tensor<U, Self::Kept> {
        output
    }
}

/// A vector's or matrix's shape that can be multiplied by `Right`.
#[diagnostic::on_unimplemented(
    message = "cannot multiply the shapes `{Self}` and `{Right}`",
    label = "the inner extents must be equal",
    note = "`matmul` takes vectors and matrices"
)]
pub trait Product<Right: Shape>: Shape {
    /// The shape of the product.
    type Output: Shape;
    /// The axis that is summed over.
    type Inner: Shape;
    /// The rows of the product, or 1.
    const ROWS: usize;
    /// The columns of the product, or 1.
    const COLUMNS: usize;
    /// The shape of `W` columns of the right operand.
    #[doc(hidden)]
    type Panel<const W: usize>: Shape;
}

macro_rules! products {
    ($(<$($extent:ident),*> $left:ty, $right:ty => $output:ty, $rows:tt by $columns:tt;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$(const $extent: usize),*> Product<$right> for $left {
            type Output = $output;
            type Inner = Shape1<K>;
            const ROWS: usize = $rows;
            const COLUMNS: usize = $columns;
            type Panel<const W: usize> = Shape2<K, W>;
        }
    )*};
}

products! {
    <M, K, N> Shape2<M, K>, Shape2<K, N> => Shape2<M, N>, M by N;
    <K, N> Shape1<K>, Shape2<K, N> => Shape1<N>, 1 by N;
    <M, K> Shape2<M, K>, Shape1<K> => Shape1<M>, M by 1;
    <K> Shape1<K>, Shape1<K> => Shape0, 1 by 1;
}
