//! Elementwise functions, as new tensors and in place. The methods are the rows of `sateen-math`'s table.

use core::marker::PhantomData;

use sateen_math::hardware::{Job, Unit};
use sateen_math::{Op, scalar, yields};

use crate::machine::run;
use crate::storage::Position;
use crate::{Element, Operand, Real, Shape, Storage, StorageMut, Tensor};

/// One row of the table, for elements of type `T`.
trait Row<T> {
    const OP: Op;
    type Output: Element;
    /// A row of fewer than three operands ignores the last ones.
    fn apply<U: Unit>(unit: U, operands: [T; 3]) -> Self::Output;
}

/// The row `R` over a tensor and its other two operands. It gives a new tensor, or writes where `X` is mutable.
struct Apply<R, X, B, C>(PhantomData<R>, X, B, C);

impl<R: Row<T>, T: Element, S: Shape, D: Storage<T, S>, B: Operand<T, S>, C: Operand<T, S>> Job
    for Apply<R, &Tensor<T, S, D>, &B, &C>
{
    type Output = Tensor<R::Output, S>;

    #[inline(always)]
    fn run<U: Unit>(self, unit: U) -> Self::Output {
        let Apply(_, a, b, c) = self;
        Tensor::generate(
            D::DENSE && B::DENSE && C::DENSE,
            #[inline(always)]
            |position| R::apply(unit, [a.at(position), b.read(position), c.read(position)]),
        )
    }
}

impl<R: Row<T, Output = T>, T: Element, S: Shape, D: StorageMut<T, S>, B: Operand<T, S>, C: Operand<T, S>> Job
    for Apply<R, &mut Tensor<T, S, D>, &B, &C>
{
    type Output = ();

    #[inline(always)]
    fn run<U: Unit>(self, unit: U) {
        let Apply(_, a, b, c) = self;
        Position::each(
            D::DENSE && B::DENSE && C::DENSE,
            #[inline(always)]
            |position| *a.at_mut(position) = R::apply(unit, [a.at(position), b.read(position), c.read(position)]),
        );
    }
}

/// A tensor whose elementwise methods overwrite it: see [`Tensor::in_place`].
pub struct InPlace<'a, T: Element, S: Shape, D>(&'a mut Tensor<T, S, D>);

macro_rules! call {
    ($op:ident, $tensor:expr, $($operand:ident)*) => {{
        let (b, c, ..) = ($(&$operand,)* &T::default(), &T::default());
        run(S::SIZE * const { <rows::$op as Row<T>>::OP.cost() as usize }, Apply(PhantomData::<rows::$op>, $tensor, b, c))
    }};
}

/// A row's method in place, where its result can take its operand's place.
macro_rules! in_place {
    (Bool $($row:tt)*) => {};
    (Real $(#[$doc:meta])* $op:ident $name:ident $class:ident $($operand:ident)*) => {
        $(#[$doc])*
        #[inline]
        pub fn $name(self $(, $operand: impl Operand<T, S>)*) -> Self
        where
            T: sateen_math::$class + Element<Real = T>,
        {
            call!($op, &mut *self.0, $($operand)*);
            self
        }
    };
    ($same:ident $(#[$doc:meta])* $op:ident $name:ident $class:ident $($operand:ident)*) => {
        $(#[$doc])*
        #[inline]
        pub fn $name(self $(, $operand: impl Operand<T, S>)*) -> Self
        where
            T: sateen_math::$class,
        {
            call!($op, &mut *self.0, $($operand)*);
            self
        }
    };
}

macro_rules! methods {
    ($($(#[$doc:meta])* $op:ident $name:ident($first:ident $(, $operand:ident)*): $class:ident -> $yields:ident,
       $details:tt;)*) => {
        mod rows {
            $(pub struct $op;)*
        }

        $(impl<T: sateen_math::$class> Row<T> for rows::$op {
            const OP: Op = Op::$op;
            type Output = yields!($yields, T);

            #[inline(always)]
            fn apply<U: Unit>(unit: U, [$first, $($operand,)* ..]: [T; 3]) -> Self::Output {
                scalar::on::$name(unit, $first $(, $operand)*)
            }
        })*

        /// # Elementwise functions
        /// `self` is the first operand: `x`, or `a` where there are several.
        #[allow(clippy::should_implement_trait)] // The operators are there too.
        impl<T: Element, S: Shape, D: Storage<T, S>> Tensor<T, S, D> {$(
            $(#[$doc])*
            #[inline]
            pub fn $name(&self $(, $operand: impl Operand<T, S>)*) -> Tensor<yields!($yields, T), S>
            where
                T: sateen_math::$class,
            {
                call!($op, self, $($operand)*)
            }
        )*}

        #[allow(clippy::should_implement_trait)] // `+=` is on the tensor itself.
        impl<T: Element, S: Shape, D: StorageMut<T, S>> InPlace<'_, T, S, D> {
            $(in_place!($yields $(#[$doc])* $op $name $class $($operand)*);)*
        }
    };
}

sateen_math::operations!(methods);

impl<T: Element, S: Shape, D: Storage<T, S>> Tensor<T, S, D> {
    /// `function` of each element. The functions in [`scalar`] give the bits that the methods give.
    ///
    /// ```
    /// # use sateen_fixed::{prelude::*, scalar};
    /// let x = Vector::new([4.0f32, 9.0]);
    /// assert_eq!(x.map(|x| scalar::sqrt(x) + 1.0), x.sqrt() + 1.0);
    /// ```
    #[inline]
    pub fn map<U: Element>(&self, mut function: impl FnMut(T) -> U) -> Tensor<U, S> {
        Tensor::generate(D::DENSE, |position| function(self.at(position)))
    }

    /// `function` of each element and the matching one of `other`.
    #[inline]
    pub fn zip_map<B: Element, U: Element, O: Operand<B, S>>(
        &self,
        other: O,
        mut function: impl FnMut(T, B) -> U,
    ) -> Tensor<U, S> {
        Tensor::generate(D::DENSE && O::DENSE, |position| function(self.at(position), other.read(position)))
    }

    /// As [`zip_map`](Self::zip_map), for three operands.
    #[inline]
    pub fn zip3_map<B: Element, C: Element, U: Element>(
        &self,
        second: impl Operand<B, S>,
        third: impl Operand<C, S>,
        mut function: impl FnMut(T, B, C) -> U,
    ) -> Tensor<U, S> {
        Tensor::generate(false, |position| function(self.at(position), second.read(position), third.read(position)))
    }

    /// Each element cast to `U` with one rounding. A float becomes an integer by truncating and saturating.
    #[inline]
    pub fn cast<U: Element>(&self) -> Tensor<U, S> {
        const {
            let loses = T::DTYPE.is_complex() && !U::DTYPE.is_complex() && !matches!(U::DTYPE, crate::DType::Bool);
            assert!(!loses, "cast: a complex number has no real value; take `real` or `abs` first");
        }
        self.map(scalar::cast)
    }

    /// `(self - mean) / std`, by given statistics.
    #[inline]
    pub fn standardize_by(&self, mean: impl Operand<T, S>, std: impl Operand<T, S>) -> Tensor<T, S>
    where
        T: Real,
    {
        self.subtract(mean).divide(std)
    }
}

impl<S: Shape, D: Storage<bool, S>> Tensor<bool, S, D> {
    /// `a` where `self` holds, else `b`: the Array API's `where`.
    #[inline]
    pub fn select<T: Element, A: Operand<T, S>, B: Operand<T, S>>(&self, a: A, b: B) -> Tensor<T, S> {
        let dense = D::DENSE && A::DENSE && B::DENSE;
        Tensor::generate(dense, |position| if self.at(position) { a.read(position) } else { b.read(position) })
    }
}

impl<T: Element, S: Shape, D: StorageMut<T, S>> Tensor<T, S, D> {
    /// The elementwise functions, each overwriting this tensor.
    ///
    /// ```
    /// # use sateen_fixed::prelude::*;
    /// let mut x = Vector::new([-5.0, 3.0, 8.0]);
    /// x.in_place().add(1.0).maximum(0.0).sqrt();
    /// assert_eq!(x.to_array(), [0.0, 2.0, 3.0]);
    /// ```
    #[inline(always)]
    pub fn in_place(&mut self) -> InPlace<'_, T, S, D> {
        InPlace(self)
    }
}
