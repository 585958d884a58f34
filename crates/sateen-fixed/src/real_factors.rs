//! Complex numbers times real ones. Each part is multiplied on its own, so an infinite part makes no NaN of the other.

use core::ops::{Div, DivAssign, Mul, MulAssign};

use sateen_math::scalar;

use crate::{
    Complex, Element, Float, Numeric, Operand, Shape, Shape1, Shape2, Shape3, Shape4, Storage, StorageMut, Tensor,
};

/// `change` of each part of a number. A real number is its own only part.
#[inline(always)]
fn by_parts<T: Element>(x: T, change: impl Fn(T::Real) -> T::Real) -> T {
    if const { !T::DTYPE.is_complex() } {
        return scalar::cast(change(scalar::cast(x)));
    }
    let parts = [scalar::real(x), scalar::imag(x)].map(change);
    match const { size_of::<T>() } {
        16 => scalar::cast(Complex::<f64>::new(scalar::cast(parts[0]), scalar::cast(parts[1]))),
        _ => scalar::cast(Complex::<f32>::new(scalar::cast(parts[0]), scalar::cast(parts[1]))),
    }
}

impl<T: Element<Real: Numeric>, S: Shape, D: Storage<T, S>> Tensor<T, S, D> {
    /// Multiplies each part of each element by a real factor, with no complex product. `*` does so too.
    ///
    /// ```
    /// # use sateen_fixed::{Complex, prelude::*};
    /// let z = Vector::new([Complex::new(1.0f32, f32::INFINITY)]);
    /// assert_eq!(z.scale(2.0)[0], Complex::new(2.0, f32::INFINITY));
    /// assert_eq!(z * 2.0, z.scale(2.0));
    /// ```
    #[inline]
    pub fn scale(&self, factor: impl Operand<T::Real, S>) -> Tensor<T, S> {
        self.zip_map(factor, times)
    }

    /// Divides each part of each element by a real divisor. `/` does so too.
    #[inline]
    pub fn unscale(&self, divisor: impl Operand<T::Real, S>) -> Tensor<T, S>
    where
        T::Real: Float,
    {
        self.zip_map(divisor, over)
    }
}

#[inline(always)]
fn times<T: Element<Real: Numeric>>(x: T, factor: T::Real) -> T {
    by_parts(x, |part| scalar::multiply(part, factor))
}

#[inline(always)]
fn over<T: Element<Real: Float>>(x: T, divisor: T::Real) -> T {
    by_parts(x, |part| scalar::divide(part, divisor))
}

/// The operators, for a number or a real tensor of the same shape. With a generic shape, or a generic type of part, they
/// would overlap those that take any [`Operand`].
macro_rules! operators {
    ($($shape:ident<$($extent:ident),*>)*) => {$(
        operators!(f32, $shape<$($extent),*>, [$(const $extent: usize,)*]);
        operators!(f64, $shape<$($extent),*>, [$(const $extent: usize,)*]);
    )*};
    ($real:ty, $shape:ty, [$($generics:tt)*]) => {
        operators!($real, $shape, [$($generics)*], $real);
        operators!($real, $shape, [$($generics)* E: Storage<$real, $shape>,], Tensor<$real, $shape, E>);
        operators!($real, $shape, [$($generics)* E: Storage<$real, $shape>,], &Tensor<$real, $shape, E>);
    };
    ($real:ty, $shape:ty, $generics:tt, $right:ty) => {
        operators!(Complex<$real>, $shape, $generics, $right, Mul mul MulAssign mul_assign times);
        operators!(Complex<$real>, $shape, $generics, $right, Div div DivAssign div_assign over);
    };
    ($T:ty, $shape:ty, [$($generics:tt)*], $right:ty, $trait:ident $method:ident $assign:ident $in_place:ident $each:ident) => {
        operators!($T, $shape, [$($generics)*], $right, $trait $method $each, Tensor<$T, $shape, D>);
        operators!($T, $shape, [$($generics)*], $right, $trait $method $each, &Tensor<$T, $shape, D>);

        #[doc(hidden)]
        impl<$($generics)* D: StorageMut<$T, $shape>> $assign<$right> for Tensor<$T, $shape, D> {
            #[inline]
            fn $in_place(&mut self, other: $right) {
                self.zip_in_place(other, $each);
            }
        }
    };
    ($T:ty, $shape:ty, [$($generics:tt)*], $right:ty, $trait:ident $method:ident $each:ident, $left:ty) => {
        #[doc(hidden)]
        impl<$($generics)* D: Storage<$T, $shape>> $trait<$right> for $left {
            type Output = Tensor<$T, $shape>;
            #[inline]
            fn $method(self, other: $right) -> Self::Output {
                self.zip_map(other, $each)
            }
        }
    };
}

operators!(Shape1<I> Shape2<I, J> Shape3<I, J, K> Shape4<I, J, K, L>);

/// A real number on the left.
macro_rules! reversed {
    ($($real:ty: $tensor:ty),*) => {$(
        #[doc(hidden)]
        impl<S: Shape, D: Storage<Complex<$real>, S>> Mul<$tensor> for $real {
            type Output = Tensor<Complex<$real>, S>;
            #[inline]
            fn mul(self, tensor: $tensor) -> Self::Output {
                tensor.scale(self)
            }
        }
    )*};
}

reversed!(f32: Tensor<Complex<f32>, S, D>, f32: &Tensor<Complex<f32>, S, D>);
reversed!(f64: Tensor<Complex<f64>, S, D>, f64: &Tensor<Complex<f64>, S, D>);
