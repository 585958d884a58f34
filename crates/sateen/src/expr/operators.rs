//! Rust's operators on tensors, views, expressions and numbers.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use sateen_math::Op;

use crate::storage::Writable;
use crate::{AnyElement, Bits, Complex, Dyn, Element, Expr, Float, Integer, Numeric, Operand, Ordered};
use crate::{Tensor, TensorView, bf16, f16};

/// For each class of elements, a trait that [`Dyn`] has too.
macro_rules! classes {
    ($($name:ident: $class:ident;)*) => {$(
        #[diagnostic::on_unimplemented(message = "this operator does not take elements of `{Self}`")]
        pub trait $name: AnyElement {}
        impl<T: $class> $name for T {}
        impl $name for Dyn {}
    )*};
}

classes! {
    NumericOrDyn: Numeric;
    FloatOrDyn: Float;
    OrderedOrDyn: Ordered;
    BitsOrDyn: Bits;
    IntegerOrDyn: Integer;
}

/// Calls `$then!` with each operand type that names its lifetime, for elements `$T`.
macro_rules! each_borrower {
    ($T:ty, $then:ident $arguments:tt) => {
        $then!($arguments [S: Writable] &'a Tensor<$T, S>);
        $then!($arguments [] TensorView<'a, $T>);
        $then!($arguments [] &TensorView<'a, $T>);
        $then!($arguments [] Expr<'a, $T>);
        $then!($arguments [] &Expr<'a, $T>);
    };
}

macro_rules! binary {
    (($trait:ident $method:ident $op:ident) [$($generics:tt)*] $left:ty, $right:ty => $life:lifetime, $T:ty) => {
        impl<$($generics)*> $trait<$right> for $left {
            type Output = Expr<$life, $T>;

            #[inline]
            #[track_caller]
            fn $method(self, right: $right) -> Self::Output {
                let (left, right) = (Operand::<$T>::into_factor(self), Operand::<$T>::into_factor(right));
                Expr::apply(Op::$op, [left.0, right.0])
            }
        }
    };
}

macro_rules! borrower_first {
    (($names:tt $class:ident) [$($generics:tt)*] $left:ty) => {
        binary!($names ['a, T: $class, R: Operand<'a, T>, $($generics)*] $left, R => 'a, T);
    };
}

macro_rules! tensor_first {
    (($names:tt $class:ident) [$($generics:tt)*] $right:ty) => {
        binary!($names ['a, T: $class, $($generics)*] Tensor<T>, $right => 'a, T);
    };
}

macro_rules! number_first {
    (($names:tt $number:ty, $T:ty) [$($generics:tt)*] $right:ty) => {
        binary!($names ['a, $($generics)*] $number, $right => 'a, $T);
    };
}

macro_rules! numbers_first {
    ($names:tt $($number:ty => $T:ty),*) => {$(
        each_borrower!($T, number_first($names $number, $T));
        binary!($names [] $number, Tensor<$T> => 'static, $T);
    )*};
    ($names:tt integers) => {
        numbers_first!($names i8 => i8, i16 => i16, i32 => i32, i64 => i64, i64 => Dyn);
        numbers_first!($names u8 => u8, u16 => u16, u32 => u32, u64 => u64);
    };
    ($names:tt reals) => {
        numbers_first!($names bf16 => bf16, f16 => f16, f32 => f32, f64 => f64, f64 => Dyn);
    };
    ($names:tt complexes) => {
        numbers_first!($names Complex<f16> => Complex<f16>, Complex<f32> => Complex<f32>, Complex<f64> => Complex<f64>);
        numbers_first!($names f16 => Complex<f16>, f32 => Complex<f32>, f64 => Complex<f64>, Complex<f64> => Dyn);
    };
}

macro_rules! binaries {
    ($($names:tt $class:ident [$($numbers:ident)*];)*) => {$(
        each_borrower!(T, borrower_first($names $class));
        each_borrower!(T, tensor_first($names $class));
        binary!($names [T: $class] Tensor<T>, Tensor<T> => 'static, T);
        binary!($names [T: $class, N: Element] Tensor<T>, N => 'static, T);
        $(numbers_first!($names $numbers);)*
    )*};
}

// `%` is `remainder`, with the sign of the divisor. Integers have no `/`: `floor_divide` says how it rounds.
binaries! {
    (Add add Add) NumericOrDyn [integers reals complexes];
    (Sub sub Subtract) NumericOrDyn [integers reals complexes];
    (Mul mul Multiply) NumericOrDyn [integers reals complexes];
    (Div div Divide) FloatOrDyn [reals complexes];
    (Rem rem Remainder) OrderedOrDyn [integers reals];
    (BitAnd bitand BitwiseAnd) BitsOrDyn [integers];
    (BitOr bitor BitwiseOr) BitsOrDyn [integers];
    (BitXor bitxor BitwiseXor) BitsOrDyn [integers];
    (Shl shl BitwiseLeftShift) IntegerOrDyn [integers];
    (Shr shr BitwiseRightShift) IntegerOrDyn [integers];
}

numbers_first!((Div div Divide) i64 => Dyn);

macro_rules! unary {
    (($trait:ident $method:ident $op:ident $class:ident $life:lifetime) [$($generics:tt)*] $operand:ty) => {
        #[allow(clippy::extra_unused_lifetimes)]
        impl<'a, T: $class, $($generics)*> $trait for $operand {
            type Output = Expr<$life, T>;

            #[inline]
            #[track_caller]
            fn $method(self) -> Self::Output {
                Expr::apply(Op::$op, [self.into_expr().term])
            }
        }
    };
}

each_borrower!(T, unary(Neg neg Negative NumericOrDyn 'a));
each_borrower!(T, unary(Not not BitwiseInvert BitsOrDyn 'a));
unary!((Neg neg Negative NumericOrDyn 'static) [] Tensor<T>);
unary!((Not not BitwiseInvert BitsOrDyn 'static) [] Tensor<T>);
