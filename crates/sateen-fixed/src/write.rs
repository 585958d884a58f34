//! Writing to a tensor or a mutable view, and joining tensors.

use core::ops::IndexMut;

use crate::shape::{Expand, HasAxis};
use crate::storage::Position;
use crate::tensor::{bracketed, flat};
use crate::{Axis, Element, Error, Numeric, Operand, Shape, Shape1, Storage, StorageMut, Tensor, ViewMut, scalar};

impl<T: Element, S: Shape, D: StorageMut<T, S>> Tensor<T, S, D> {
    #[inline(always)]
    pub(crate) fn at_mut(&mut self, position: Position<S>) -> &mut T {
        self.data.at_mut(position)
    }

    /// A view of the whole tensor that can write it. Every view taken from that one can too.
    ///
    /// ```
    /// # use sateen_fixed::prelude::*;
    /// let mut x = Matrix::<i32, 2, 3>::zeros();
    /// x.view_mut().column(1)?.assign(Vector::new([7, 8]));
    /// assert_eq!(x.to_array(), [[0, 7, 0], [0, 8, 0]]);
    /// # Ok::<(), sateen_fixed::Error>(())
    /// ```
    #[inline(always)]
    pub fn view_mut(&mut self) -> ViewMut<'_, T, S> {
        Tensor::wrap(self.data.strided_mut())
    }

    /// Writes the element at `index`.
    #[inline]
    pub fn set(&mut self, index: S::Index, value: T) -> Result<(), Error> {
        *self.at_mut(Position::of(index).map_err(|cause| cause.during("set"))?) = value;
        Ok(())
    }

    /// Writes the element with a row-major index.
    #[inline]
    pub fn set_flat(&mut self, index: usize, value: T) -> Result<(), Error> {
        *self.at_mut(flat(index, "set_flat")?) = value;
        Ok(())
    }

    /// Adds `amount` to the element at `index`.
    #[inline]
    pub fn increment(&mut self, index: S::Index, amount: T) -> Result<(), Error>
    where
        T: Numeric,
    {
        let element = self.at_mut(Position::of(index).map_err(|cause| cause.during("increment"))?);
        *element = scalar::add(*element, amount);
        Ok(())
    }

    /// Writes `value` everywhere.
    #[inline]
    pub fn fill(&mut self, value: T) {
        self.assign(value);
    }

    /// Copies `source` in. A shorter shape is repeated, so a vector fills every row.
    #[inline]
    pub fn assign(&mut self, source: impl Operand<T, S>) {
        self.zip_in_place(source, |_, element| element);
    }

    /// Replaces each element by `function` of it.
    #[inline]
    pub fn map_in_place(&mut self, mut function: impl FnMut(T) -> T) {
        self.zip_in_place(T::default(), |element, _| function(element));
    }

    /// Replaces each element by `function` of it and the matching one of `other`.
    #[inline]
    pub fn zip_in_place<B: Element, O: Operand<B, S>>(&mut self, other: O, mut function: impl FnMut(T, B) -> T) {
        Position::each(D::DENSE && O::DENSE, |position| {
            *self.at_mut(position) = function(self.at(position), other.read(position));
        });
    }

    /// Exchanges every element with the matching one of `other`.
    #[inline]
    pub fn swap<E: StorageMut<T, S>>(&mut self, other: &mut Tensor<T, S, E>) {
        Position::each(D::DENSE && E::DENSE, |position| core::mem::swap(self.at_mut(position), other.at_mut(position)));
    }

    /// Exchanges two elements.
    #[inline]
    pub fn swap_elements(&mut self, a: S::Index, b: S::Index) -> Result<(), Error> {
        let [a, b] = [a, b].map(|index| Position::of(index).map_err(|cause| cause.during("swap_elements")));
        let (a, b) = (a?, b?);
        (*self.at_mut(a), *self.at_mut(b)) = (self.at(b), self.at(a));
        Ok(())
    }
}

impl<T: Element, S: Shape, D: Storage<T, S>> Tensor<T, S, D> {
    /// `self` followed by `other` along `axis`, which then has the extent `N`.
    ///
    /// ```
    /// # use sateen_fixed::prelude::*;
    /// let both: Vector<i32, 3> = Vector::new([1, 2]).concat(&Vector::new([3]), Axis::<0>);
    /// assert_eq!(both.to_array(), [1, 2, 3]);
    /// ```
    #[inline]
    pub fn concat<const N: usize, const I: usize, Other: HasAxis<I, Without = S::Without>>(
        &self,
        other: &Tensor<T, Other, impl Storage<T, Other>>,
        _axis: Axis<I>,
    ) -> Tensor<T, S::With<N>>
    where
        S: HasAxis<I>,
    {
        const { assert!(S::EXTENTS[I] + Other::EXTENTS[I] == N, "concat: the extents must add up to the result's") };
        let mut result = Tensor::<T, S::With<N>>::zeros();
        let (head, tail) = result.data.strided_mut().split::<S, Other, I>();
        ViewMut::wrap(head).assign(self);
        ViewMut::wrap(tail).assign(other);
        result
    }

    /// The tensors side by side along a new `axis`.
    #[inline]
    pub fn stack<const N: usize, const I: usize>(tensors: [&Self; N], _axis: Axis<I>) -> Tensor<T, S::Expanded<N>>
    where
        S: Expand<I>,
    {
        let mut result = Tensor::<T, S::Expanded<N>>::zeros();
        for (part, tensor) in result.data.strided_mut().parts::<I>().zip(tensors) {
            ViewMut::wrap(part).assign(tensor);
        }
        result
    }
}

impl<T: Element, S: Shape<Index = [usize; RANK]>, D: StorageMut<T, S>, const RANK: usize> IndexMut<[usize; RANK]>
    for Tensor<T, S, D>
{
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: [usize; RANK]) -> &mut T {
        self.at_mut(bracketed(index))
    }
}

impl<T: Element, const N: usize, D: StorageMut<T, Shape1<N>>> IndexMut<usize> for Tensor<T, Shape1<N>, D> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self[[index]]
    }
}
