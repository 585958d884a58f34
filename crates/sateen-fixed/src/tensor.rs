//! The tensor type: making one, borrowing one, and reading its elements.

use core::fmt;
use core::marker::PhantomData;
use core::ops::Index;

use sateen_math::scalar;

use crate::error::Cause;
use crate::storage::Position;
use crate::{Element, Error, Inline, Numeric, Shape, Shape0, Shape1, Shape2, Storage, Strided};

/// Elements of type `T` in the shape `S`. By default they are inline, and the tensor is laid out as a nested array.
///
/// ```
/// # use sateen_fixed::prelude::*;
/// let cube = Tensor::<i32, Shape3<2, 3, 4>>::from_fn(|[i, j, k]| (100 * i + 10 * j + k) as i32);
/// assert_eq!(cube[[1, 2, 3]], 123);
/// assert_eq!(size_of_val(&cube), 24 * 4);
/// ```
#[derive(Clone, Copy)]
#[repr(transparent)]
#[must_use]
pub struct Tensor<T: Element, S: Shape, D = Inline<T, S>> {
    pub(crate) data: D,
    of: PhantomData<(T, S)>,
}

/// A tensor of one axis.
pub type Vector<T, const N: usize> = Tensor<T, Shape1<N>>;
/// A tensor of `R` rows and `C` columns.
pub type Matrix<T, const R: usize, const C: usize> = Tensor<T, Shape2<R, C>>;
/// A tensor that borrows its elements.
pub type TensorView<'a, T, S> = Tensor<T, S, Strided<T, S, &'a T>>;
/// A tensor that borrows its elements, and can write them.
pub type TensorViewMut<'a, T, S> = Tensor<T, S, Strided<T, S, &'a mut T>>;

impl<T: Element, S: Shape, D> Tensor<T, S, D> {
    #[inline(always)]
    pub(crate) const fn wrap(data: D) -> Self {
        Tensor { data, of: PhantomData }
    }
}

impl<T: Element, S: Shape> Tensor<T, S> {
    /// A tensor with the elements of a nested array. It can initialise a `const` or a `static`.
    #[inline(always)]
    pub const fn new(elements: S::Array<T>) -> Self {
        Tensor::wrap(Inline(elements))
    }

    /// A tensor with `value` everywhere.
    #[inline(always)]
    pub fn full(value: T) -> Self {
        Tensor::new(S::fill(value))
    }

    /// A tensor of zeros. It can initialise a `const` or a `static`.
    #[inline(always)]
    pub const fn zeros() -> Self {
        Tensor::wrap(Inline::zeros())
    }

    /// A tensor of ones.
    #[inline]
    pub fn ones() -> Self {
        Tensor::full(T::from_f64(1.0))
    }

    /// A tensor with `element(index)` at each index, called in row-major order.
    #[inline]
    pub fn from_fn(mut element: impl FnMut(S::Index) -> T) -> Self {
        Tensor::generate(false, |position| element(position.index()))
    }

    /// A copy of `elements`, in row-major order. Their number must be the shape's.
    #[inline]
    pub fn from_slice(elements: &[T]) -> Result<Self, Error> {
        Ok(TensorView::over(elements)?.to_owned())
    }

    #[inline(always)]
    pub(crate) fn generate(dense: bool, mut element: impl FnMut(Position<S>) -> T) -> Self {
        let mut result = Self::zeros();
        Position::each(
            dense,
            #[inline(always)]
            |position| *result.at_mut(position) = element(position),
        );
        result
    }

    /// The same elements, in row-major order, in the shape `To`.
    #[inline]
    pub fn into_shape<To: Shape>(self) -> Tensor<T, To> {
        const { assert!(S::SIZE == To::SIZE, "into_shape: the shapes must have the same number of elements") };
        Tensor::generate(true, |position| self.as_slice()[position.flat()])
    }

    /// The elements as a nested array.
    #[inline(always)]
    pub const fn as_array(&self) -> &S::Array<T> {
        &self.data.0
    }

    /// The elements in row-major order.
    #[inline(always)]
    pub const fn as_slice(&self) -> &[T] {
        self.data.as_slice()
    }

    /// The elements in row-major order, to write.
    #[inline(always)]
    pub const fn as_mut_slice(&mut self) -> &mut [T] {
        self.data.as_mut_slice()
    }
}

impl<T: Element, const R: usize, const C: usize> Matrix<T, R, C> {
    /// Ones on the diagonal, and zeros elsewhere.
    #[inline]
    pub fn eye() -> Self {
        Self::from_fn(|[row, column]| scalar::cast(row == column))
    }
}

impl<T: Numeric, const N: usize> Vector<T, N> {
    /// 0, 1, …, `N` − 1.
    #[inline]
    pub fn arange() -> Self {
        Self::from_fn(|[index]| scalar::cast(index as u64))
    }
}

impl<'a, T: Element, S: Shape> TensorView<'a, T, S> {
    /// Views `elements` in row-major order. Their number must be the shape's.
    #[inline]
    pub fn over(elements: &'a [T]) -> Result<Self, Error> {
        Strided::over(elements, None).map(Tensor::wrap).map_err(|cause| cause.during("view"))
    }

    /// Views `elements` with `strides`, counted in elements. An axis with a negative stride starts from its far end.
    ///
    /// ```
    /// # use sateen_fixed::prelude::*;
    /// let padded = [1, 2, 0, 0, 3, 4];
    /// let pitched = TensorView::<_, Shape2<2, 2>>::with_strides(&padded, [4, 1])?;
    /// assert_eq!(pitched.to_array(), [[1, 2], [3, 4]]);
    /// # Ok::<(), sateen_fixed::Error>(())
    /// ```
    #[inline]
    pub fn with_strides(elements: &'a [T], strides: S::Strides) -> Result<Self, Error> {
        Strided::over(elements, Some(strides)).map(Tensor::wrap).map_err(|cause| cause.during("with_strides"))
    }
}

impl<'a, T: Element, S: Shape> TensorViewMut<'a, T, S> {
    /// As [`TensorView::over`], to write.
    #[inline]
    pub fn over_mut(elements: &'a mut [T]) -> Result<Self, Error> {
        Strided::over_mut(elements, None).map(Tensor::wrap).map_err(|cause| cause.during("view"))
    }

    /// As [`TensorView::with_strides`], to write. Each axis must step over all the axes with smaller strides.
    #[inline]
    pub fn with_strides_mut(elements: &'a mut [T], strides: S::Strides) -> Result<Self, Error> {
        Strided::over_mut(elements, Some(strides)).map(Tensor::wrap).map_err(|cause| cause.during("with_strides_mut"))
    }
}

impl<T: Element, S: Shape, D: Storage<T, S>> Tensor<T, S, D> {
    #[inline(always)]
    pub(crate) fn at(&self, position: Position<S>) -> T {
        *self.data.at(position)
    }

    /// The extent of each axis.
    pub const fn shape(&self) -> &'static [usize] {
        S::EXTENTS
    }

    /// The number of axes.
    pub const fn ndim(&self) -> usize {
        S::RANK
    }

    /// The number of elements.
    pub const fn size(&self) -> usize {
        S::SIZE
    }

    /// The distance between neighbours along each axis, in elements.
    pub fn strides(&self) -> S::Strides {
        let mut strides = S::Strides::default();
        strides.as_mut().copy_from_slice(self.data.strided().strides());
        strides
    }

    /// A view of the whole tensor.
    #[inline(always)]
    pub fn view(&self) -> TensorView<'_, T, S> {
        Tensor::wrap(self.data.strided())
    }

    /// A copy with inline elements.
    #[inline]
    pub fn to_owned(&self) -> Tensor<T, S> {
        self.map(|element| element)
    }

    /// A copy as a nested array.
    #[inline]
    pub fn to_array(&self) -> S::Array<T> {
        self.to_owned().data.0
    }

    /// The element at `index`. Indexing with `[]` does the same, and panics out of bounds as an array does.
    #[inline]
    pub fn get(&self, index: S::Index) -> Result<T, Error> {
        Ok(self.at(Position::of(index).map_err(|cause| cause.during("get"))?))
    }

    /// The element with a row-major index.
    #[inline]
    pub fn get_flat(&self, index: usize) -> Result<T, Error> {
        Ok(self.at(flat(index, "get_flat")?))
    }

    /// The elements in row-major order.
    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = T> + ExactSizeIterator {
        (0..S::SIZE).map(|flat| self.at(Position::new(flat)))
    }

    /// The element of a tensor that has just one.
    #[inline(always)]
    pub fn item(&self) -> T {
        const { assert!(S::SIZE == 1, "item: the tensor must have exactly one element") };
        self.at(Position::new(0))
    }
}

#[inline(always)]
pub(crate) fn flat<S: Shape>(index: usize, operation: &'static str) -> Result<Position<S>, Error> {
    if index < S::SIZE {
        Ok(Position::new(index))
    } else {
        Err(Cause::Index { index, extent: S::SIZE }.during(operation))
    }
}

/// The position of an index in `[]`.
#[inline(always)]
#[track_caller]
pub(crate) fn bracketed<S: Shape>(index: S::Index) -> Position<S> {
    match Position::of(index) {
        Ok(position) => position,
        Err(cause) => panic!("{}", cause.during("index")),
    }
}

impl<T: Element, S: Shape<Index = [usize; RANK]>, D: Storage<T, S>, const RANK: usize> Index<[usize; RANK]>
    for Tensor<T, S, D>
{
    type Output = T;
    #[inline(always)]
    #[track_caller]
    fn index(&self, index: [usize; RANK]) -> &T {
        self.data.at(bracketed(index))
    }
}

impl<T: Element, const N: usize, D: Storage<T, Shape1<N>>> Index<usize> for Tensor<T, Shape1<N>, D> {
    type Output = T;
    #[inline(always)]
    #[track_caller]
    fn index(&self, index: usize) -> &T {
        &self[[index]]
    }
}

impl<T: Element, S: Shape> Default for Tensor<T, S> {
    fn default() -> Self {
        Tensor::zeros()
    }
}

impl<T: Element> From<T> for Tensor<T, Shape0> {
    fn from(element: T) -> Self {
        Tensor::new(element)
    }
}

impl<T: Element, S: Shape, D: Storage<T, S>, E: Storage<T, S>> PartialEq<Tensor<T, S, E>> for Tensor<T, S, D> {
    fn eq(&self, other: &Tensor<T, S, E>) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<T: Element, S: Shape, D: Storage<T, S>> fmt::Debug for Tensor<T, S, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_array().fmt(f)
    }
}
