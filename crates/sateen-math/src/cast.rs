//! Casts from each compute dtype to each dtype, with one rounding.

use core::marker::PhantomData;

use crate::formulas::narrow::{self, Half};
use crate::lane::{Ieee, Int, Lane, Lanes, Mask, Pair, Rounding, Value};
use crate::pointwise::{Evaluate, On, with_value};
use crate::{Complex, DType, Element, Formula, Scalar, Visitor, bf16, f16, with_element};

/// A compute type that can be cast from.
trait Source: Value {
    /// Whether the value is not zero.
    fn truth<M: Lanes>(value: On<M, Self>) -> Mask<M>;
    /// The (real part of the) value as an integer of `bits` bits held in an `I`: integers wrap, floats saturate.
    fn integer<M: Lanes, I: Int>(value: On<M, Self>, bits: u32, signed: bool) -> Lane<M, I>;
    /// Both parts, rounded to nearest.
    fn float<M: Lanes, T: Ieee>(value: On<M, Self>) -> Pair<M, T>;
    /// Both parts, rounded to odd.
    fn odd<M: Lanes>(value: On<M, Self>) -> Pair<M, f32>;
}

#[inline(always)]
fn real<M: Lanes, T: Ieee>(re: Lane<M, T>) -> Pair<M, T> {
    Pair { re, im: Lane::of(0.0) }
}

#[inline(always)]
fn wrap<M: Lanes, I: Int>(value: Lane<M, I>, bits: u32, signed: bool) -> Lane<M, I> {
    let spare = i64::from(I::BITS - bits);
    match (spare, signed) {
        (0, _) => value,
        (_, true) => (value << spare) >> spare,
        (_, false) => value & ((1i64 << bits) - 1),
    }
}

/// Truncates and saturates. Up to 32 bits, adding 1.5 × 2^p leaves the integer in the low bits, which vectorises.
#[inline(always)]
fn saturate<M: Lanes, T: Ieee, I: Int>(value: Lane<M, T>, bits: u32, signed: bool) -> Lane<M, I> {
    #[inline(always)]
    fn through<M: Lanes, W: Ieee, I: Int>(x: Lane<M, W>, low: f64, high: f64) -> Lane<M, I> {
        let clipped = x.gt(low).select::<W>(x, low);
        let whole = clipped.lt(high).select::<W>(clipped, high).round(Rounding::Zero);
        let shifter = Lane::<M, W>::of((3i64 << (W::FRACTION - 1)) as f64);
        x.is_nan().select::<W::Bits>(0, (whole + shifter).to_bits() - shifter.to_bits()).convert()
    }
    if bits == 64 {
        return value.convert();
    }
    let low = if signed { -(1i64 << (bits - 1)) } else { 0 };
    let (low, high) = (low as f64, (low + (1 << bits) - 1) as f64);
    if bits == 32 { through(value.convert::<f64>(), low, high) } else { through(value, low, high) }
}

impl Source for bool {
    #[inline(always)]
    fn truth<M: Lanes>(value: Mask<M>) -> Mask<M> {
        value
    }
    #[inline(always)]
    fn integer<M: Lanes, I: Int>(value: Mask<M>, _: u32, _: bool) -> Lane<M, I> {
        value.select(1, 0)
    }
    #[inline(always)]
    fn float<M: Lanes, T: Ieee>(value: Mask<M>) -> Pair<M, T> {
        real(value.select(1.0, 0.0))
    }
    #[inline(always)]
    fn odd<M: Lanes>(value: Mask<M>) -> Pair<M, f32> {
        Self::float(value)
    }
}

macro_rules! sources {
    ($($type:ty: |$x:ident| $truth:expr, $integer:ident($whole:expr), $float:expr, $odd:expr;)*) => {$(
        impl Source for $type {
            #[inline(always)]
            fn truth<M: Lanes>($x: On<M, Self>) -> Mask<M> {
                $truth
            }
            #[inline(always)]
            fn integer<M: Lanes, I: Int>($x: On<M, Self>, bits: u32, signed: bool) -> Lane<M, I> {
                $integer($whole, bits, signed)
            }
            #[inline(always)]
            fn float<M: Lanes, T: Ieee>($x: On<M, Self>) -> Pair<M, T> {
                $float
            }
            #[inline(always)]
            fn odd<M: Lanes>($x: On<M, Self>) -> Pair<M, f32> {
                $odd
            }
        }
    )*};
}

sources! {
    i32: |x| x.ne(0), wrap(x.convert()), real(x.convert()), real(narrow::to_odd(x.convert()));
    u32: |x| x.ne(0), wrap(x.convert()), real(x.convert()), real(narrow::to_odd(x.convert()));
    i64: |x| x.ne(0), wrap(x.convert()), real(x.convert()), real(narrow::long_to_odd(x));
    u64: |x| x.ne(0), wrap(x.convert()), real(x.convert()), real(narrow::long_to_odd(x));
    f32: |x| x.ne(0.0), saturate(x), real(x.convert()), real(x);
    f64: |x| x.ne(0.0), saturate(x), real(x.convert()), real(narrow::to_odd(x));
    Complex<f32>: |z| z.re.ne(0.0) | z.im.ne(0.0), saturate(z.re), Pair { re: z.re.convert(), im: z.im.convert() }, z;
    Complex<f64>: |z| z.re.ne(0.0) | z.im.ne(0.0), saturate(z.re), Pair { re: z.re.convert(), im: z.im.convert() },
        Pair { re: narrow::to_odd(z.re), im: narrow::to_odd(z.im) };
}

struct Cast<S, T>(PhantomData<(S, T)>);

#[inline(always)]
fn round_pair<M: Lanes>(z: Pair<M, f32>) -> Pair<M, f32> {
    Pair { re: f16::round(z.re), im: f16::round(z.im) }
}

macro_rules! targets {
    ($($type:ty => $compute:ty, |$x:ident| $body:expr;)*) => {$(
        impl<S: Source> Formula for Cast<S, $type> {
            const ARITY: usize = 1;
            type A = S;
            type B = S;
            type R = $compute;
            #[inline(always)]
            fn apply<M: Lanes>($x: On<M, S>, _: On<M, S>, _: On<M, S>) -> On<M, $compute> {
                $body
            }
        }
    )*};
}

targets! {
    bool => bool, |x| S::truth::<M>(x);
    i8 => i32, |x| S::integer::<M, _>(x, 8, true);
    i16 => i32, |x| S::integer::<M, _>(x, 16, true);
    i32 => i32, |x| S::integer::<M, _>(x, 32, true);
    i64 => i64, |x| S::integer::<M, _>(x, 64, true);
    u8 => i32, |x| S::integer::<M, _>(x, 8, false);
    u16 => i32, |x| S::integer::<M, _>(x, 16, false);
    u32 => u32, |x| S::integer::<M, _>(x, 32, false);
    u64 => u64, |x| S::integer::<M, _>(x, 64, false);
    bf16 => f32, |x| bf16::round(S::odd::<M>(x).re);
    f16 => f32, |x| f16::round(S::odd::<M>(x).re);
    f32 => f32, |x| S::float::<M, _>(x).re;
    f64 => f64, |x| S::float::<M, _>(x).re;
    Complex<f16> => Complex<f32>, |x| round_pair(S::odd::<M>(x));
    Complex<f32> => Complex<f32>, |x| S::float::<M, _>(x);
    Complex<f64> => Complex<f64>, |x| S::float::<M, _>(x);
}

#[inline(always)]
pub(crate) fn dispatch<V: Visitor>(from: DType, to: DType, visitor: V) -> Option<V::Output> {
    with_value!(from, S => with_element!(to, T => visitor.visit::<Cast<S, T>>()))
}

/// Casts a value of a compute dtype to `T`, giving `T`'s compute dtype.
#[inline(always)]
pub(crate) fn cast_scalar<T: Element>(value: Scalar) -> Scalar {
    let operands = [value];
    with_element!(T::DTYPE, U => with_value!(value.dtype(), S => Evaluate(&operands).visit::<Cast<S, U>>()))
        .unwrap_or(value)
}
