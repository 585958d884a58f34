//! Rust's operators, each a name for an elementwise method.

use core::ops::*;

use crate::{Bits, Complex, Numeric, Operand, Shape, Storage, StorageMut, Tensor, bf16, f16};

macro_rules! unary {
    ($($trait:ident $method:ident: $class:ident $name:ident;)*) => {$(
        unary!($trait $method $class $name, Tensor<T, S, D>);
        unary!($trait $method $class $name, &Tensor<T, S, D>);
    )*};
    ($trait:ident $method:ident $class:ident $name:ident, $type:ty) => {
        impl<T: $class, S: Shape, D: Storage<T, S>> $trait for $type {
            type Output = Tensor<T, S>;
            #[inline]
            fn $method(self) -> Tensor<T, S> {
                self.$name()
            }
        }
    };
}

unary! {
    Neg neg: Numeric negative;
    Not not: Bits bitwise_invert;
}

macro_rules! binary {
    ($($trait:ident $method:ident, $assign:ident $in_place:ident: $class:ident $name:ident;)*) => {$(
        binary!($trait $method $class $name, Tensor<T, S, D>);
        binary!($trait $method $class $name, &Tensor<T, S, D>);

        impl<T: crate::$class, S: Shape, D: StorageMut<T, S>, O: Operand<T, S>> $assign<O> for Tensor<T, S, D> {
            #[inline]
            fn $in_place(&mut self, other: O) {
                self.in_place().$name(other);
            }
        }
    )*};
    ($trait:ident $method:ident $class:ident $name:ident, $type:ty) => {
        impl<T: crate::$class, S: Shape, D: Storage<T, S>, O: Operand<T, S>> $trait<O> for $type {
            type Output = Tensor<T, S>;
            #[inline]
            fn $method(self, other: O) -> Tensor<T, S> {
                Tensor::<T, S, D>::$name(&self, other)
            }
        }
    };
}

binary! {
    Add add, AddAssign add_assign: Numeric add;
    Sub sub, SubAssign sub_assign: Numeric subtract;
    Mul mul, MulAssign mul_assign: Numeric multiply;
    Div div, DivAssign div_assign: Float divide;
    Rem rem, RemAssign rem_assign: Ordered remainder;
    Shl shl, ShlAssign shl_assign: Integer bitwise_left_shift;
    Shr shr, ShrAssign shr_assign: Integer bitwise_right_shift;
    BitAnd bitand, BitAndAssign bitand_assign: Bits bitwise_and;
    BitOr bitor, BitOrAssign bitor_assign: Bits bitwise_or;
    BitXor bitxor, BitXorAssign bitxor_assign: Bits bitwise_xor;
}

/// An element on the left. The orphan rule asks for one implementation for each element type.
macro_rules! reversed {
    ($trait:ident $method:ident $name:ident: $($type:ty),*) => {$(
        reversed!($trait $method $name, $type, Tensor<$type, S, D>);
        reversed!($trait $method $name, $type, &Tensor<$type, S, D>);
    )*};
    ($trait:ident $method:ident $name:ident, $type:ty, $tensor:ty) => {
        impl<S: Shape, D: Storage<$type, S>> $trait<$tensor> for $type {
            type Output = Tensor<$type, S>;
            #[inline]
            fn $method(self, tensor: $tensor) -> Tensor<$type, S> {
                tensor.map(|element| crate::scalar::$name(self, element))
            }
        }
    };
}

macro_rules! ring {
    ($($type:ty),*) => {
        reversed!(Add add add: $($type),*);
        reversed!(Sub sub subtract: $($type),*);
        reversed!(Mul mul multiply: $($type),*);
    };
}

ring!(i8, i16, i32, i64, u8, u16, u32, u64, bf16, f16, f32, f64, Complex<f16>, Complex<f32>, Complex<f64>);
reversed!(Div div divide: bf16, f16, f32, f64, Complex<f16>, Complex<f32>, Complex<f64>);
