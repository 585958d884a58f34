//! The table of elementwise operations. A new function is its formula and one row here.

use crate::{DType, Kind, Visitor};

/// Calls the macro `$callback` with every row of the table. A row reads:
///
/// ```text
/// /// Documentation.
/// Variant name(operands): Class -> Yields, [cost, kind: formula, …];
/// ```
///
/// `Class` is the trait that typed operands need. `Yields` is `Same`, `Exact` (the same dtype, and a float needs no
/// rounding), `Bool` or `Real`. `cost` is a rough count of machine operations. Each `kind` (`bool`, `int`, `real`,
/// `complex`) names its formula; with run-time dtypes, a row takes exactly the kinds that it lists.
#[macro_export]
macro_rules! operations {
    ($callback:ident) => {
        $callback! {
            /// `-x`.
            Negative negative(x): Numeric -> Exact, [1, int: basic::negative, real: basic::negative, complex: complex::negative];
            /// The magnitude.
            Abs abs(x): Ordered -> Real, [1, bool: basic::identity, int: integer::abs, real: real::abs];
            /// `x * x`.
            Square square(x): Real -> Same, [1, int: basic::square, real: basic::square];
            /// `a + b`.
            Add add(a, b): Numeric -> Same, [1, bool: basic::or, int: basic::add, real: basic::add, complex: complex::add];
            /// `a - b`.
            Subtract subtract(a, b): Numeric -> Same, [1, int: basic::subtract, real: basic::subtract, complex: complex::subtract];
            /// `a * b`.
            Multiply multiply(a, b): Numeric -> Same, [1, bool: basic::and, int: basic::multiply, real: basic::multiply, complex: complex::multiply];
            /// `a / b`.
            Divide divide(a, b): Real -> Same, [4, real: basic::divide];
            /// `a / b` rounded down. An integer divisor of 0 gives 0.
            FloorDivide floor_divide(a, b): Integer -> Same, [20, int: integer::floor_divide];
            /// What `floor_divide` leaves, with the sign of `b`. An integer divisor of 0 gives 0.
            Remainder remainder(a, b): Integer -> Same, [20, int: integer::remainder];
            /// `a * b + c`, rounded once.
            Fma fma(a, b, c): Numeric -> Same, [1, int: integer::fma, real: real::fma, complex: complex::fma];
            /// The lesser operand. NaN propagates, and −0 is below +0.
            Minimum minimum(a, b): Ordered -> Exact, [3, bool: basic::and, int: integer::minimum, real: real::minimum];
            /// The greater operand. NaN propagates, and −0 is below +0.
            Maximum maximum(a, b): Ordered -> Exact, [3, bool: basic::or, int: integer::maximum, real: real::maximum];
            /// `minimum(maximum(x, low), high)`.
            Clip clip(x, low, high): Real -> Exact, [6, int: integer::clip, real: real::clip];
            /// The square root.
            Sqrt sqrt(x): Real -> Same, [5, real: real::sqrt];

            /// `a == b`.
            Equal equal(a, b): Element -> Bool, [1, bool: basic::equal, int: basic::equal, real: basic::equal, complex: complex::equal];
            /// `a != b`.
            NotEqual not_equal(a, b): Element -> Bool, [1, bool: basic::not_equal, int: basic::not_equal, real: basic::not_equal, complex: complex::not_equal];
            /// `a < b`.
            Less less(a, b): Ordered -> Bool, [1, bool: basic::less, int: basic::less, real: basic::less];
            /// `a <= b`.
            LessEqual less_equal(a, b): Ordered -> Bool, [1, bool: basic::less_equal, int: basic::less_equal, real: basic::less_equal];
            /// `a > b`.
            Greater greater(a, b): Ordered -> Bool, [1, bool: basic::greater, int: basic::greater, real: basic::greater];
            /// `a >= b`.
            GreaterEqual greater_equal(a, b): Ordered -> Bool, [1, bool: basic::greater_equal, int: basic::greater_equal, real: basic::greater_equal];
            /// `a & b`.
            BitwiseAnd bitwise_and(a, b): Bits -> Exact, [1, bool: basic::and, int: basic::and];
            /// `a | b`.
            BitwiseOr bitwise_or(a, b): Bits -> Exact, [1, bool: basic::or, int: basic::or];
            /// `a ^ b`.
            BitwiseXor bitwise_xor(a, b): Bits -> Exact, [1, bool: basic::xor, int: basic::xor];
            /// Every bit inverted.
            BitwiseInvert bitwise_invert(x): Bits -> Exact, [1, bool: basic::not, int: basic::not];
            /// Whether `x` is NaN.
            IsNan isnan(x): Ordered -> Bool, [1, bool: basic::never, int: basic::never, real: real::isnan];
            /// Whether `x` is infinite.
            IsInf isinf(x): Ordered -> Bool, [2, bool: basic::never, int: basic::never, real: real::isinf];
            /// Whether `x` is neither infinite nor NaN.
            IsFinite isfinite(x): Ordered -> Bool, [2, bool: basic::always, int: basic::always, real: real::isfinite];
            /// The next value after `a`, towards `b`.
            NextAfter nextafter(a, b): Real -> Exact, [10, real: real::nextafter];

            /// The complex conjugate.
            Conj conj(x): Numeric -> Exact, [1, int: basic::identity, real: basic::identity, complex: complex::conj];
            /// The real part.
            Real real(x): Element -> Real, [1, bool: basic::identity, int: basic::identity, real: basic::identity, complex: complex::real];
            /// The imaginary part.
            Imag imag(x): Element -> Real, [1, bool: basic::zero, int: basic::zero, real: basic::zero, complex: complex::imag];
        }
    };
}

/// The element type that a row yields for operands of type `$T`.
#[macro_export]
macro_rules! yields {
    (Bool, $T:ty) => {
        bool
    };
    (Real, $T:ty) => {
        <$T as $crate::Element>::Real
    };
    ($same:ident, $T:ty) => {
        $T
    };
}

/// How an operation's result dtype follows from its operands'.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yields {
    /// The operands' dtype.
    Same,
    /// The operands' dtype, and a float result needs no rounding.
    Exact,
    /// `bool`.
    Bool,
    /// The dtype of the operands' real part.
    Real,
}

/// Expands `$then!` once for each compute type of a kind.
macro_rules! each_type {
    (bool, $then:ident $arguments:tt) => { $then!(Bool bool, $arguments); };
    (int, $then:ident $arguments:tt) => {
        $then!(I32 i32, $arguments);
        $then!(U32 u32, $arguments);
        $then!(I64 i64, $arguments);
        $then!(U64 u64, $arguments);
    };
    (real, $then:ident $arguments:tt) => {
        $then!(F32 f32, $arguments);
        $then!(F64 f64, $arguments);
    };
    (complex, $then:ident $arguments:tt) => {
        $then!(Complex64 crate::Complex<f32>, $arguments);
        $then!(Complex128 crate::Complex<f64>, $arguments);
    };
}

macro_rules! implement {
    ($dtype:ident $type:ty, ($op:ident ($($operand:ident),+) $yields:ident $formula:path)) => {
        impl Formula for Row<$op, $type> {
            const ARITY: usize = Op::$op.arity();
            type A = $type;
            type B = $type;
            type R = yields!($yields, $type);
            #[inline(always)]
            fn apply<M: Lanes>(a: On<M, $type>, b: On<M, $type>, c: On<M, $type>) -> On<M, Self::R> {
                let [$($operand),+, ..] = [a, b, c];
                $formula($($operand),+)
            }
        }
    };
}

macro_rules! visit {
    ($dtype:ident $type:ty, ($op:ident $wanted:ident $visitor:ident)) => {
        if matches!($wanted, DType::$dtype) {
            return Some($visitor.visit::<Row<$op, $type>>());
        }
    };
}

macro_rules! kinds {
    (bool) => {
        Kind::Bool
    };
    (int) => {
        Kind::Signed | Kind::Unsigned
    };
    (real) => {
        Kind::Real
    };
    (complex) => {
        Kind::Complex
    };
}

macro_rules! count {
    (($($operand:ident),+)) => { [$(stringify!($operand)),+].len() };
}

macro_rules! declare {
    ($($(#[doc = $doc:literal])* $op:ident $name:ident $operands:tt: $class:ident -> $yields:ident,
       [$cost:literal, $($kind:ident: $formula:path),+];)*) => {
        /// An elementwise operation: one row of the table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $($(#[doc = $doc])* $op,)*
        }

        impl Op {
            /// Every operation.
            pub const ALL: &[Op] = &[$(Op::$op),*];

            /// The function's name, in Rust and in Python.
            pub const fn name(self) -> &'static str {
                match self { $(Op::$op => stringify!($name),)* }
            }

            /// The function's documentation.
            pub const fn doc(self) -> &'static str {
                match self { $(Op::$op => concat!($($doc),*).trim_ascii(),)* }
            }

            /// The number of operands.
            pub const fn arity(self) -> usize {
                match self { $(Op::$op => count!($operands),)* }
            }

            /// A rough count of the machine operations on one real element.
            pub const fn cost(self) -> u32 {
                match self { $(Op::$op => $cost,)* }
            }

            /// How the result's dtype follows from the operands'.
            pub const fn yields(self) -> Yields {
                match self { $(Op::$op => Yields::$yields,)* }
            }

            /// Whether the operation has a formula for `dtype`.
            pub const fn takes(self, dtype: DType) -> bool {
                match self { $(Op::$op => matches!(dtype.kind(), $(kinds!($kind))|+),)* }
            }

            pub(crate) fn dispatch<V: Visitor>(self, dtype: DType, visitor: V) -> Option<V::Output> {
                match self { $(Op::$op => rows::$op::dispatch(dtype, visitor),)* }
            }
        }

        /// A type for each row, so that a caller of one function instantiates no other.
        pub(crate) mod rows {
            use core::marker::PhantomData;

            use super::Op;
            use crate::formulas::*;
            use crate::function::On;
            use crate::lane::Lanes;
            use crate::{DType, Formula, Visitor};

            struct Row<O, T>(PhantomData<(O, T)>);

            $(
                pub(crate) struct $op;

                impl $op {
                    #[inline(always)]
                    pub(crate) fn dispatch<V: Visitor>(dtype: DType, visitor: V) -> Option<V::Output> {
                        $(each_type!($kind, visit($op dtype visitor));)+
                        None
                    }
                }

                $(each_type!($kind, implement($op $operands $yields $formula));)+
            )*
        }
    };
}

operations!(declare);

impl Op {
    /// The result's dtype for operands of `dtype`, or `None` if the operation does not take it.
    pub const fn result(self, dtype: DType) -> Option<DType> {
        match self.yields() {
            _ if !self.takes(dtype) => None,
            Yields::Same | Yields::Exact => Some(dtype),
            Yields::Bool => Some(DType::Bool),
            Yields::Real => Some(dtype.real()),
        }
    }
}
