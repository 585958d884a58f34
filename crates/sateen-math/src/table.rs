//! The table of elementwise operations. A new function is its formula and one row here.

use crate::{DType, Kind, Visitor};

/// Calls the macro `$callback` with every row of the table. A row reads:
///
/// ```text
/// /// Documentation.
/// Variant name(operands): Class -> Yields, [cost, kind: formula, …; slope, …];
/// ```
///
/// `Class` is the trait that typed operands need. `Yields` is `Same`, `Exact` (the same dtype, and a float needs no
/// rounding), `Bool` or `Real`. `cost` is a rough count of machine operations. Each `kind` (`bool`, `int`, `real`,
/// `complex`) names its formula; with run-time dtypes, a row takes exactly the kinds that it lists.
///
/// The slopes are the derivatives by each operand in turn, for both modes of differentiation, and any that are left out
/// are 0. They use the table's own functions, and a few more from `sateen-engine`'s `transform/slopes.rs`. That also has
/// the rules for `sign`, `conj` and `imag` of complex numbers, which no slope expresses.
#[macro_export]
macro_rules! operations {
    ($callback:ident) => {
        $callback! {
            /// `x` itself.
            Positive positive(x): Numeric -> Exact, [1, int: basic::identity, real: basic::identity, complex: complex::identity; 1.0];
            /// `-x`.
            Negative negative(x): Numeric -> Exact, [1, int: basic::negative, real: basic::negative, complex: complex::negative; -1.0];
            /// The magnitude.
            Abs abs(x): Element -> Real, [1, bool: basic::identity, int: integer::abs, real: real::abs, complex: complex::abs; conj(sign(x))];
            /// −1, 0 or 1 as `x` is negative, zero or positive; NaN stays. For a complex number, `x / abs(x)`.
            Sign sign(x): Numeric -> Same, [4, int: integer::sign, real: real::sign, complex: complex::sign];
            /// `x * x`.
            Square square(x): Numeric -> Same, [1, int: basic::square, real: basic::square, complex: complex::square; 2.0 * x];
            /// `1 / x`.
            Reciprocal reciprocal(x): Float -> Same, [4, real: real::reciprocal, complex: complex::reciprocal; -square(reciprocal(x))];
            /// `1 - x`.
            OneMinus one_minus(x): Numeric -> Same, [1, int: basic::one_minus, real: basic::one_minus, complex: complex::one_minus; -1.0];
            /// `a + b`.
            Add add(a, b): Numeric -> Same, [1, bool: basic::or, int: basic::add, real: basic::add, complex: complex::add; 1.0, 1.0];
            /// `a - b`.
            Subtract subtract(a, b): Numeric -> Same, [1, int: basic::subtract, real: basic::subtract, complex: complex::subtract; 1.0, -1.0];
            /// `a * b`.
            Multiply multiply(a, b): Numeric -> Same, [1, bool: basic::and, int: basic::multiply, real: basic::multiply, complex: complex::multiply; b, a];
            /// `a / b`.
            Divide divide(a, b): Float -> Same, [4, real: basic::divide, complex: complex::divide; reciprocal(b), -(a / b) / b];
            /// `a / b` rounded down. An integer divisor of 0 gives 0.
            FloorDivide floor_divide(a, b): Ordered -> Same, [20, bool: basic::and, int: integer::floor_divide, real: real::floor_divide];
            /// What `floor_divide` leaves, with the sign of `b`. An integer divisor of 0 gives 0.
            Remainder remainder(a, b): Ordered -> Same, [20, bool: basic::no_remainder, int: integer::remainder, real: real::remainder; 1.0, -floor_divide(a, b)];
            /// `a` to the power `b`. An integer to a negative power is 0, unless it is 1 or −1.
            Pow pow(a, b): Numeric -> Same, [110, int: integer::pow, real: power::pow, complex: complex_power::pow; strong(b, pow(a, b - 1.0)), strong(pow(a, b), log(nonzero(a)))];
            /// `a * b + c`, rounded once. Each part of a complex result is rounded twice.
            Fma fma(a, b, c): Numeric -> Same, [1, int: integer::fma, real: real::fma, complex: complex::fma; b, a, 1.0];
            /// The lesser operand. NaN propagates, and −0 is below +0.
            Minimum minimum(a, b): Ordered -> Exact, [3, bool: basic::and, int: integer::minimum, real: real::minimum; above(b, a), above(a, b)];
            /// The greater operand. NaN propagates, and −0 is below +0.
            Maximum maximum(a, b): Ordered -> Exact, [3, bool: basic::or, int: integer::maximum, real: real::maximum; above(a, b), above(b, a)];
            /// `minimum(maximum(x, low), high)`.
            Clip clip(x, low, high): Ordered -> Exact, [6, bool: basic::clip, int: integer::clip, real: real::clip; above(x, low) * above(high, maximum(x, low)), above(low, x) * above(high, maximum(x, low)), above(maximum(x, low), high)];

            /// The square root.
            Sqrt sqrt(x): Float -> Same, [5, real: real::sqrt, complex: complex::sqrt; 0.5 / sqrt(x)];
            /// The cube root.
            Cbrt cbrt(x): Real -> Same, [40, real: power::cbrt; reciprocal(3.0 * square(cbrt(x)))];
            /// `sqrt(a * a + b * b)`, with no overflow or underflow on the way.
            Hypot hypot(a, b): Real -> Same, [28, real: power::hypot; a / nonzero(hypot(a, b)), b / nonzero(hypot(a, b))];
            /// e to the power `x`.
            Exp exp(x): Float -> Same, [18, real: exponential::exp, complex: complex_exponential::exp; exp(x)];
            /// 2 to the power `x`.
            Exp2 exp2(x): Float -> Same, [17, real: exponential::exp2, complex: complex_exponential::exp2; LN_2 * exp2(x)];
            /// `exp(x) - 1`, accurate near 0.
            Expm1 expm1(x): Float -> Same, [32, real: exponential::expm1, complex: complex_exponential::expm1; exp(x)];
            /// The natural logarithm.
            Log log(x): Float -> Same, [28, real: logarithm::log, complex: complex_exponential::log; reciprocal(x)];
            /// The logarithm to base 2.
            Log2 log2(x): Float -> Same, [31, real: logarithm::log2, complex: complex_exponential::log2; LOG2_E / x];
            /// The logarithm to base 10.
            Log10 log10(x): Float -> Same, [32, real: logarithm::log10, complex: complex_exponential::log10; LOG10_E / x];
            /// `log(1 + x)`, accurate near 0.
            Log1p log1p(x): Float -> Same, [32, real: logarithm::log1p, complex: complex_exponential::log1p; reciprocal(1.0 + x)];
            /// The binary exponent, `floor(log2(abs(x)))`.
            Logb logb(x): Real -> Exact, [14, real: logarithm::logb];
            /// `log(exp(a) + exp(b))`, with no overflow on the way.
            LogAddExp logaddexp(a, b): Real -> Same, [50, real: logarithm::logaddexp; sigmoid(gap(a, b)), sigmoid(gap(b, a))];

            /// The sine of `x` radians.
            Sin sin(x): Float -> Same, [26, real: circular::sin, complex: complex_circular::sin; cos(x)];
            /// The cosine of `x` radians.
            Cos cos(x): Float -> Same, [25, real: circular::cos, complex: complex_circular::cos; -sin(x)];
            /// The tangent of `x` radians.
            Tan tan(x): Float -> Same, [44, real: circular::tan, complex: complex_circular::tan; 1.0 + square(tan(x))];
            /// The inverse sine, in radians.
            Asin asin(x): Float -> Same, [26, real: circular::asin, complex: complex_circular::asin; reciprocal(sqrt(1.0 - x) * sqrt(1.0 + x))];
            /// The inverse cosine, in radians.
            Acos acos(x): Float -> Same, [28, real: circular::acos, complex: complex_circular::acos; -reciprocal(sqrt(1.0 - x) * sqrt(1.0 + x))];
            /// The inverse tangent, in radians.
            Atan atan(x): Float -> Same, [25, real: circular::atan, complex: complex_circular::atan; reciprocal(1.0 + square(x))];
            /// The angle of the point (`b`, `a`) in radians, from −π to π.
            Atan2 atan2(a, b): Real -> Same, [38, real: circular::atan2; b / nonzero(hypot(a, b)) / nonzero(hypot(a, b)), -a / nonzero(hypot(a, b)) / nonzero(hypot(a, b))];
            /// The hyperbolic sine.
            Sinh sinh(x): Float -> Same, [40, real: exponential::sinh, complex: complex_circular::sinh; cosh(x)];
            /// The hyperbolic cosine.
            Cosh cosh(x): Float -> Same, [38, real: exponential::cosh, complex: complex_circular::cosh; sinh(x)];
            /// The hyperbolic tangent.
            Tanh tanh(x): Float -> Same, [28, real: exponential::tanh, complex: complex_circular::tanh; 1.0 - square(tanh(x))];
            /// The inverse hyperbolic sine.
            Asinh asinh(x): Float -> Same, [44, real: logarithm::asinh, complex: complex_circular::asinh; reciprocal(secant(x))];
            /// The inverse hyperbolic cosine.
            Acosh acosh(x): Float -> Same, [40, real: logarithm::acosh, complex: complex_circular::acosh; reciprocal(sqrt(x - 1.0) * sqrt(x + 1.0))];
            /// The inverse hyperbolic tangent.
            Atanh atanh(x): Float -> Same, [38, real: logarithm::atanh, complex: complex_circular::atanh; reciprocal((1.0 - x) * (1.0 + x))];

            /// The error function.
            Erf erf(x): Real -> Same, [24, real: special::erf; FRAC_2_SQRT_PI * exp(-square(x))];
            /// `1 - erf(x)`, accurate for large `x`.
            Erfc erfc(x): Real -> Same, [65, real: special::erfc; -FRAC_2_SQRT_PI * exp(-square(x))];
            /// The natural logarithm of the gamma function's magnitude.
            Lgamma lgamma(x): Real -> Same, [300, real: special::lgamma; digamma(x)];
            /// The gamma function.
            Tgamma tgamma(x): Real -> Same, [340, real: special::tgamma; tgamma(x) * digamma(x)];
            /// The logistic function, `1 / (1 + exp(-x))`.
            Sigmoid sigmoid(x): Real -> Same, [25, real: exponential::sigmoid; sigmoid(x) * (1.0 - sigmoid(x))];
            /// A rough `tanh`: x(27 + x²) / (27 + 9x²), with `x` clipped to ±3.
            FastTanh fast_tanh(x): Real -> Same, [11, real: exponential::fast_tanh; fast_tanh_slope(x)];
            /// A rough `sigmoid`: `0.5 * fast_tanh(0.5 * x) + 0.5`.
            FastSigmoid fast_sigmoid(x): Real -> Same, [14, real: exponential::fast_sigmoid; 0.25 * fast_tanh_slope(0.5 * x)];

            /// The least whole number that is not below `x`.
            Ceil ceil(x): Ordered -> Exact, [1, bool: basic::identity, int: basic::identity, real: real::ceil];
            /// The greatest whole number that is not above `x`.
            Floor floor(x): Ordered -> Exact, [1, bool: basic::identity, int: basic::identity, real: real::floor];
            /// `x` without its fraction.
            Trunc trunc(x): Ordered -> Exact, [1, bool: basic::identity, int: basic::identity, real: real::trunc];
            /// The nearest whole number, with ties away from 0.
            RoundAway round_away(x): Ordered -> Exact, [4, bool: basic::identity, int: basic::identity, real: real::round_away];
            /// The nearest whole number, with ties to even.
            Round round(x): Element -> Exact, [1, bool: basic::identity, int: basic::identity, real: real::round, complex: complex::round];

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
            /// `a << b`. A count that is negative, or the width or more, gives 0.
            BitwiseLeftShift bitwise_left_shift(a, b): Integer -> Same, [3, int: integer::shift_left];
            /// `a >> b`. A count that is negative, or the width or more, gives 0, or −1 if `a` is negative.
            BitwiseRightShift bitwise_right_shift(a, b): Integer -> Same, [3, int: integer::shift_right];
            /// Whether both operands are true, or not zero.
            LogicalAnd logical_and(a, b): Element -> Bool, [1, bool: basic::and, int: basic::logical_and, real: basic::logical_and, complex: complex::logical_and];
            /// Whether either operand is true, or not zero.
            LogicalOr logical_or(a, b): Element -> Bool, [1, bool: basic::or, int: basic::logical_or, real: basic::logical_or, complex: complex::logical_or];
            /// Whether exactly one operand is true, or not zero.
            LogicalXor logical_xor(a, b): Element -> Bool, [1, bool: basic::xor, int: basic::logical_xor, real: basic::logical_xor, complex: complex::logical_xor];
            /// Whether `x` is false, or zero.
            LogicalNot logical_not(x): Element -> Bool, [1, bool: basic::not, int: basic::logical_not, real: basic::logical_not, complex: complex::logical_not];
            /// Whether `x` is NaN.
            IsNan isnan(x): Element -> Bool, [1, bool: basic::never, int: basic::never, real: real::isnan, complex: complex::isnan];
            /// Whether `x` is infinite.
            IsInf isinf(x): Element -> Bool, [2, bool: basic::never, int: basic::never, real: real::isinf, complex: complex::isinf];
            /// Whether `x` is neither infinite nor NaN.
            IsFinite isfinite(x): Element -> Bool, [2, bool: basic::always, int: basic::always, real: real::isfinite, complex: complex::isfinite];
            /// Whether `x` is negative or −0. Every NaN counts as positive.
            SignBit signbit(x): Ordered -> Bool, [3, bool: basic::never, int: integer::signbit, real: real::signbit];
            /// The magnitude of `a` with the sign of `b`. Every NaN counts as positive.
            CopySign copysign(a, b): Real -> Exact, [5, real: real::copysign; sign(a) * sign(copysign(a, b))];
            /// The next value after `a`, towards `b`.
            NextAfter nextafter(a, b): Real -> Exact, [10, real: real::nextafter; 1.0];

            /// The complex conjugate.
            Conj conj(x): Numeric -> Exact, [1, int: basic::identity, real: basic::identity, complex: complex::conj; 1.0];
            /// The real part.
            Real real(x): Element -> Real, [1, bool: basic::identity, int: basic::identity, real: basic::identity, complex: complex::real; 1.0];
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
            const OP: Option<Op> = Some(Op::$op);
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
       [$cost:literal, $($kind:ident: $formula:path),+ $(; $($slope:expr),+)?];)*) => {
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
            #[inline]
            pub const fn arity(self) -> usize {
                const ARITIES: &[usize] = &[$(count!($operands),)*];
                ARITIES[self as usize]
            }

            /// A rough count of the machine operations on one real element.
            #[inline]
            pub const fn cost(self) -> u32 {
                match self { $(Op::$op => $cost,)* }
            }

            /// How the result's dtype follows from the operands'.
            #[inline]
            pub const fn yields(self) -> Yields {
                match self { $(Op::$op => Yields::$yields,)* }
            }

            /// Whether the operation has a formula for `dtype`.
            #[inline]
            pub const fn takes(self, dtype: DType) -> bool {
                // A bit for each dtype. A `match` would be a jump, which every small call would mispredict.
                const DTYPES: &[u32] = &[$({
                    let (mut bits, mut number) = (0, 0);
                    while number < DType::ALL.len() {
                        let dtype = DType::ALL[number];
                        bits |= (matches!(dtype.kind(), $(kinds!($kind))|+) as u32) << dtype as u32;
                        number += 1;
                    }
                    bits
                },)*];
                DTYPES[self as usize] >> dtype as u32 & 1 == 1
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
            use crate::pointwise::On;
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
    #[inline]
    pub const fn result(self, dtype: DType) -> Option<DType> {
        match self.yields() {
            _ if !self.takes(dtype) => None,
            Yields::Same | Yields::Exact => Some(dtype),
            Yields::Bool => Some(DType::Bool),
            Yields::Real => Some(dtype.real()),
        }
    }
}
