//! Writing to a tensor or a mutable view.

use core::ops::IndexMut;

use crate::storage::Position;
use crate::tensor::{bracketed, flat};
use crate::{
    Element, Error, Numeric, Operand, Shape, Shape1, Shape2, StorageMut, Tensor, TensorViewMut, Views, scalar,
};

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
    pub fn view_mut(&mut self) -> TensorViewMut<'_, T, S> {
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

    /// Adds `amount` to the element with a row-major index.
    #[inline]
    pub fn increment_flat(&mut self, index: usize, amount: T) -> Result<(), Error>
    where
        T: Numeric,
    {
        let element = self.at_mut(flat(index, "increment_flat")?);
        *element = scalar::add(*element, amount);
        Ok(())
    }

    /// `self += factor * x`, with the bits of that expression and no temporary.
    #[inline]
    pub fn add_scaled(&mut self, factor: T, x: impl Operand<T, S>)
    where
        T: Numeric,
    {
        self.zip_in_place(x, |y, x| scalar::add(y, scalar::multiply(factor, x)));
    }

    /// `self += a * b`, rounded once.
    #[inline]
    pub fn add_product<A: Operand<T, S>, B: Operand<T, S>>(&mut self, a: A, b: B)
    where
        T: Numeric,
    {
        self.zip3_in_place(a, b, |sum, a, b| scalar::fma(a, b, sum));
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

    /// `self.assign(x.map(function))`, with no temporary.
    #[inline]
    pub fn assign_map<A: Element>(&mut self, x: impl Operand<A, S>, mut function: impl FnMut(A) -> T) {
        self.zip_in_place(x, |_, x| function(x));
    }

    /// `self.assign(a.zip_map(b, function))`, with no temporary.
    #[inline]
    pub fn assign_zip_map<A: Element, B: Element>(
        &mut self,
        a: impl Operand<A, S>,
        b: impl Operand<B, S>,
        mut function: impl FnMut(A, B) -> T,
    ) {
        self.zip3_in_place(a, b, |_, a, b| function(a, b));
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

    /// As [`zip_in_place`](Self::zip_in_place), with two others.
    #[inline]
    pub fn zip3_in_place<B: Element, C: Element, O: Operand<B, S>, P: Operand<C, S>>(
        &mut self,
        second: O,
        third: P,
        mut function: impl FnMut(T, B, C) -> T,
    ) {
        Position::each(D::DENSE && O::DENSE && P::DENSE, |position| {
            *self.at_mut(position) = function(self.at(position), second.read(position), third.read(position));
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

/// Short forms of the commonest views of [`view_mut`](Tensor::view_mut).
impl<T: Element, const R: usize, const C: usize, D: StorageMut<T, Shape2<R, C>>> Tensor<T, Shape2<R, C>, D> {
    /// As [`Views::row`], for writing.
    #[inline(always)]
    pub fn row_mut(&mut self, index: usize) -> Result<TensorViewMut<'_, T, Shape1<C>>, Error> {
        self.view_mut().row(index)
    }

    /// As [`Views::column`], for writing.
    #[inline(always)]
    pub fn column_mut(&mut self, index: usize) -> Result<TensorViewMut<'_, T, Shape1<R>>, Error> {
        self.view_mut().column(index)
    }

    /// As [`Views::block`], for writing.
    #[inline(always)]
    pub fn block_mut<const ROWS: usize, const COLUMNS: usize>(
        &mut self,
        corner: [usize; 2],
    ) -> Result<TensorViewMut<'_, T, Shape2<ROWS, COLUMNS>>, Error> {
        self.view_mut().block(corner)
    }

    /// As [`Views::t`], for writing.
    #[inline(always)]
    pub fn t_mut(&mut self) -> TensorViewMut<'_, T, Shape2<C, R>> {
        self.view_mut().t()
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
