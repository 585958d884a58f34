//! The element types as Rust types, and the classes that generic code names.

use core::fmt::Debug;

use crate::{Complex, DType, Scalar, bf16, f16};

pub(crate) mod sealed {
    /// Keeps the element traits closed, and gives each element its bits.
    pub trait Sealed {
        /// The bits of the real and the imaginary part, each extended with zeros.
        fn to_parts(self) -> [u64; 2];
        /// The inverse of `to_parts`.
        fn from_parts(parts: [u64; 2]) -> Self;
    }
}

/// One of the 16 types that a tensor can hold.
pub trait Element: sealed::Sealed + Copy + Default + PartialEq + Debug + Send + Sync + 'static {
    /// This type as a run-time value.
    const DTYPE: DType;
    /// The type of each part of a complex number; any other type is its own.
    type Real: Ordered;
    /// The default type of a sum or product: integers and `bool` widen to 64 bits.
    type Sum: Numeric;

    /// The nearest value to `value`; an integer type truncates and saturates.
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        Scalar::new(value).to()
    }
}

/// Any element but `bool`.
pub trait Numeric: Element {}
/// Any element that is not complex.
pub trait Ordered: Element<Real = Self> + PartialOrd {}
/// An integer or `bool`: what the bitwise functions take.
pub trait Bits: Ordered {}
/// A signed or unsigned integer.
pub trait Integer: Numeric + Bits {}
/// A floating-point number, real or complex.
pub trait Float: Numeric<Sum = Self, Real = <Self as Float>::RealFloat> {
    /// `Self::Real` again, which tells the compiler that it is a [`Real`].
    #[doc(hidden)]
    type RealFloat: Real;
}
/// A real floating-point number.
pub trait Real: Float<RealFloat = Self> + Ordered {}

macro_rules! elements {
    ($($type:ty: $dtype:ident, $real:ty, $sum:ty, [$($class:ident)*];)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
            type Real = $real;
            type Sum = $sum;
        }
        $(impl $class for $type {})*
    )*};
}

elements! {
    bool: Bool, bool, i64, [Ordered Bits];
    i8: I8, i8, i64, [Numeric Ordered Bits Integer];
    i16: I16, i16, i64, [Numeric Ordered Bits Integer];
    i32: I32, i32, i64, [Numeric Ordered Bits Integer];
    i64: I64, i64, i64, [Numeric Ordered Bits Integer];
    u8: U8, u8, u64, [Numeric Ordered Bits Integer];
    u16: U16, u16, u64, [Numeric Ordered Bits Integer];
    u32: U32, u32, u64, [Numeric Ordered Bits Integer];
    u64: U64, u64, u64, [Numeric Ordered Bits Integer];
    bf16: BF16, bf16, bf16, [Numeric Ordered Real];
    f16: F16, f16, f16, [Numeric Ordered Real];
    f32: F32, f32, f32, [Numeric Ordered Real];
    f64: F64, f64, f64, [Numeric Ordered Real];
    Complex<f16>: Complex32, f16, Complex<f16>, [Numeric];
    Complex<f32>: Complex64, f32, Complex<f32>, [Numeric];
    Complex<f64>: Complex128, f64, Complex<f64>, [Numeric];
}

macro_rules! floats {
    ($($type:ty: $real:ty),*) => {$(
        impl Float for $type {
            type RealFloat = $real;
        }
    )*};
}

floats!(bf16: bf16, f16: f16, f32: f32, f64: f64, Complex<f16>: f16, Complex<f32>: f32, Complex<f64>: f64);

macro_rules! parts {
    ($($type:ty: $bits:ty),*) => {$(
        impl sealed::Sealed for $type {
            #[inline(always)]
            fn to_parts(self) -> [u64; 2] {
                [<$bits>::from_ne_bytes(self.to_ne_bytes()).into(), 0]
            }
            #[inline(always)]
            fn from_parts(parts: [u64; 2]) -> Self {
                <$type>::from_ne_bytes((parts[0] as $bits).to_ne_bytes())
            }
        }
    )*};
}

parts!(i8: u8, i16: u16, i32: u32, i64: u64, u8: u8, u16: u16, u32: u32, u64: u64);
parts!(bf16: u16, f16: u16, f32: u32, f64: u64);

impl sealed::Sealed for bool {
    #[inline(always)]
    fn to_parts(self) -> [u64; 2] {
        [self.into(), 0]
    }
    #[inline(always)]
    fn from_parts(parts: [u64; 2]) -> Self {
        parts[0] != 0
    }
}

impl<T: sealed::Sealed> sealed::Sealed for Complex<T> {
    #[inline(always)]
    fn to_parts(self) -> [u64; 2] {
        [self.re.to_parts()[0], self.im.to_parts()[0]]
    }
    #[inline(always)]
    fn from_parts([re, im]: [u64; 2]) -> Self {
        Complex { re: T::from_parts([re, 0]), im: T::from_parts([im, 0]) }
    }
}

/// Evaluates `$body` with `$T` naming the element type of the run-time `$dtype`.
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_element!(@arms $dtype, $T, $body, Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16,
            U32 u32, U64 u64, BF16 $crate::bf16, F16 $crate::f16, F32 f32, F64 f64,
            Complex32 $crate::Complex<$crate::f16>, Complex64 $crate::Complex<f32>, Complex128 $crate::Complex<f64>)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => { type $T = $type; $body })*
            #[allow(unreachable_patterns)]
            _ => unreachable!("every dtype has an arm"),
        }
    };
}
