//! Writing a tensor: assignment, whole or through an index, and the in-place forms.

use std::panic::Location;

use sateen_engine::{Array, Assignment, Combine, Term, evaluate, promote};
use sateen_math::Op;

use super::storage::{Storage, Writable};
use crate::{AnyElement, Element, Expr, Float, IndexMode, Key, Numeric, Operand, Ops, Position, Result, Tensor};

#[inline(always)]
pub(crate) fn assignment(array: Array, value: Term) -> Result<Assignment> {
    if value.dtype() != array.dtype() {
        promote::check_write("assign", value.dtype(), value.is_weak(), array.dtype())?;
    }
    Assignment::to(array, value)
}

fn assign(array: &Array, value: Result<Term>, caller: &'static Location<'static>) -> Result<()> {
    let run = || evaluate(&[assignment(array.clone(), value?)?]).map(drop);
    run().map_err(|error| error.at(caller))
}

/// Writing. After an error, the tensor is as it was.
impl<T: AnyElement, S: Writable> Tensor<T, S> {
    /// Computes `value` into this tensor, broadcasting it to fit.
    #[track_caller]
    pub fn assign<'a>(&'a mut self, value: impl Operand<'a, T>) -> Result<()> {
        assign(&self.array, value.into_expr().term, Location::caller())
    }

    /// Replaces the elements by an expression of the old ones, in one pass. Where it reads them at other indices, as
    /// in `y + y.t()`, the result goes through a temporary. The closure's argument is an error outside this call.
    #[track_caller]
    pub fn update<'a>(&'a mut self, value: impl FnOnce(Expr<'a, T>) -> Expr<'a, T>) -> Result<()> {
        crate::update(self, value)
    }

    /// Copies a tensor of any dtype, layout and device into this one, casting and broadcasting it to fit.
    pub fn copy_from(&mut self, source: &Tensor<impl AnyElement, impl Storage>) -> Result<()> {
        self.array.copy_from(&source.array)
    }

    /// Writes `values`, broadcast to fit, to the elements that [`index`](Ops::index) would read: NumPy's
    /// `x[keys] = values`. Among duplicate positions the last wins. With [`Dyn`](crate::Dyn), the values are cast to fit.
    ///
    /// One mask with one number is a single kernel, which does not wait for the device.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let mut x = Tensor::<i32>::from_nested([[1, -2], [-3, 4]], &Device::cpu())?;
    /// let negative = x.less(0).eval()?;
    /// x.assign_at([&negative], 0)?;
    /// let rows = Tensor::<i64>::from_nested([1, 0], &Device::cpu())?;
    /// x.assign_at(keys![&rows, 0], Expr::arange(8, 10, 1, &Device::cpu()))?;
    /// assert_eq!(x.to_vec()?, [9, 0, 8, 4]);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    #[track_caller]
    pub fn assign_at<'a>(
        &'a mut self,
        keys: impl IntoIterator<Item: Into<Key<'a>>>,
        values: impl Operand<'a, T>,
    ) -> Result<()> {
        let (values, caller) = (values.into_expr().term, Location::caller());
        Key::list(keys).and_then(|keys| self.array.assign_at(&keys, &values?)).map_err(|error| error.at(caller))
    }

    /// Writes `values` to the slices at the integer `indices` along one axis: the inverse of [`take`](Ops::take).
    /// Among duplicate indices the last wins, on every device. With [`Dyn`](crate::Dyn), the values are cast to fit.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let mut x = Tensor::<f32>::zeros([4], &Device::cpu())?;
    /// x.put(Tensor::<i64>::from_nested([0, -1], &Device::cpu())?, 9.0, 0, IndexMode::Check)?;
    /// assert_eq!(x.to_vec()?, [9.0, 0.0, 0.0, 9.0]);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    #[track_caller]
    pub fn put<'a, I: AnyElement>(
        &mut self,
        indices: impl Operand<'a, I>,
        values: impl Operand<'a, T>,
        axis: impl Position,
        mode: IndexMode,
    ) -> Result<()> {
        let (indices, values) = (indices.into_expr().term?, values.into_expr().term?);
        self.array.put(&indices, &values, Some(axis.signed()), mode)
    }
}

macro_rules! combining {
    ($($(#[$doc:meta])* $name:ident: $combine:ident;)*) => {
        /// Combining `values`, broadcast to fit, with the elements that [`index`](Ops::index) would read. `mode` is for the
        /// tensors of positions among the keys: [`IndexMode::Check`] fails before any write, and waits for the device.
        impl<T: AnyElement, S: Writable> Tensor<T, S> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<'a>(
                &'a mut self,
                keys: impl IntoIterator<Item: Into<Key<'a>>>,
                values: impl Operand<'a, T>,
                mode: IndexMode,
            ) -> Result<()> {
                let (values, caller) = (values.into_expr().term, Location::caller());
                let write = |keys: Vec<_>| self.array.combine_at(&keys, &values?, Combine::$combine, mode);
                Key::list(keys).and_then(write).map_err(|error| error.at(caller))
            }
        )*}
    };
}

combining! {
    /// Adds to each element the `sum` of all the values that go to it, in their order.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let mut charge = Tensor::<f32>::ones([3], &Device::best())?;
    /// let cells = Tensor::<i32>::from_nested([2, 0, 2], &Device::best())?;
    /// charge.add_at([&cells], 0.5, IndexMode::Check)?;
    /// assert_eq!(charge.to_vec()?, [1.5, 1.0, 2.0]);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    add_at: Add;
    /// Makes each element the least of itself and the values that go to it. NaN propagates, and −0 is below +0.
    minimum_at: Minimum;
    /// Makes each element the greatest of itself and the values that go to it.
    maximum_at: Maximum;
}

macro_rules! in_place {
    ($($(#[$doc:meta])* $name:ident($($operand:ident: $element:ty),*): $class:ident = |$y:ident| $value:expr;)*) => {
        /// Short forms of [`update`](Tensor::update). Rust's `+=` is not among them, as it could not report an error.
        impl<T: Element, S: Writable> Tensor<T, S> {$(
            $(#[$doc])*
            #[track_caller]
            #[allow(clippy::needless_lifetimes)]
            pub fn $name<'a>(&'a mut self, $($operand: impl Operand<'a, $element>),*) -> Result<()>
            where
                T: $class,
            {
                // Built here, and not in a closure, so that a mistake has the caller's line.
                let $y = Expr::<T>::wrap(Ok(self.array.term()));
                self.assign($value)
            }
        )*}
    };
}

in_place! {
    /// `self += other`.
    add_assign(other: T): Numeric = |y| y + other;
    /// `self -= other`.
    sub_assign(other: T): Numeric = |y| y - other;
    /// `self *= other`.
    mul_assign(other: T): Numeric = |y| y * other;
    /// `self /= other`.
    div_assign(other: T): Float = |y| y / other;
    /// Multiplies each part of each element by a real factor.
    scale_assign(factor: T::Real): Numeric = |y| y.scale(factor);
    /// Divides each part of each element by a real divisor.
    unscale_assign(divisor: T::Real): Float = |y| y.unscale(divisor);
    /// `self = 1 - self`.
    one_minus_assign(): Numeric = |y| y.one_minus();
    /// `self += a * b`, rounded once.
    add_product(a: T, b: T): Numeric = |y| a.into_expr().fma(b, y);
    /// `self += factor * x`, with the bits of that expression.
    add_scaled(factor: T, x: T): Numeric =
        |y| y + Expr::apply(Op::Multiply, [factor.into_factor().0, x.into_expr().term]);
    /// Adds the matrix product of `a` and `b`.
    add_matmul(a: T, b: T): Numeric = |y| y + a.into_expr().matmul(b);
}

impl<T: Element, S: Writable> Tensor<T, S> {
    /// Writes `value` everywhere.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.assign(value)
    }
}
