//! Lanes that are plain numbers, in a loop that the compiler vectorises.

use std::marker::PhantomData;

use sateen_math::formulas::{complex, real};
use sateen_math::lane::{Binary, Ieee, Lanes, Rounding, Unary, Value, Word};
use sateen_math::{Complex, DType, Element};

use super::Stream;
use crate::isa::{Isa, Target};

/// Runs a formula on one element. Unless `CAREFUL`, it takes no branch: a value that needed one is flagged as wrong,
/// and so is all that is computed from it. The flags fold away in a formula that has no rare case.
#[derive(Clone, Copy)]
pub struct Numbers<S, const CAREFUL: bool>(PhantomData<S>);

/// Evaluates a method of `f32` or `f64` from `std`, which is one instruction on every vector target.
macro_rules! native {
    ($T:ident, $a:expr, $method:ident($($rest:expr),*)) => {
        $T::from_raw(match $T::DOUBLE {
            true => f64::$method(f64::from_bits($a.raw()) $(, f64::from_bits($rest.raw()))*).to_bits(),
            false => f32::$method(f32::from_bits($a.raw() as u32) $(, f32::from_bits($rest.raw() as u32))*).to_bits().into(),
        })
    };
}

impl<S: Target, const CAREFUL: bool> Lanes for Numbers<S, CAREFUL> {
    type Of<T: Word> = (T, bool);

    #[inline(always)]
    fn constant<T: Word>(value: T) -> (T, bool) {
        (value, false)
    }
    #[inline(always)]
    fn unary<A: Word, R: Word>(_: Unary, compute: impl Fn(A) -> R, a: (A, bool)) -> (R, bool) {
        (compute(a.0), a.1)
    }
    #[inline(always)]
    fn binary<A: Word, R: Word>(_: Binary, compute: impl Fn(A, A) -> R, a: (A, bool), b: (A, bool)) -> (R, bool) {
        (compute(a.0, b.0), a.1 | b.1)
    }
    #[inline(always)]
    fn fma<T: Ieee>(a: (T, bool), b: (T, bool), c: (T, bool)) -> (T, bool) {
        let portable = const { matches!(S::ISA, Isa::Scalar) };
        (if portable { a.0.fma(b.0, c.0) } else { native!(T, a.0, mul_add(b.0, c.0)) }, a.1 | b.1 | c.1)
    }
    #[inline(always)]
    fn sqrt<T: Ieee>(a: (T, bool)) -> (T, bool) {
        (native!(T, a.0, sqrt()), a.1)
    }
    #[inline(always)]
    fn round<T: Ieee>(rounding: Rounding, a: (T, bool)) -> (T, bool) {
        let whole = match rounding {
            Rounding::Nearest => native!(T, a.0, round_ties_even()),
            Rounding::Down => native!(T, a.0, floor()),
            Rounding::Up => native!(T, a.0, ceil()),
            Rounding::Zero => native!(T, a.0, trunc()),
        };
        (whole, a.1)
    }
    #[inline(always)]
    fn select<T: Word>(mask: (bool, bool), a: (T, bool), b: (T, bool)) -> (T, bool) {
        (if mask.0 { a.0 } else { b.0 }, mask.1 | a.1 | b.1)
    }
    #[inline(always)]
    fn lookup<T: Word, const N: usize>(table: &'static [T; N], index: (i32, bool)) -> (T, bool) {
        (table[index.0 as usize % N], index.1)
    }
    #[inline(always)]
    fn rare<T: Word, const N: usize>(
        mask: (bool, bool),
        common: [(T, bool); N],
        rare: impl FnOnce() -> [(T, bool); N],
    ) -> [(T, bool); N] {
        if CAREFUL { if mask.0 { rare() } else { common } } else { flag(common, mask) }
    }
    #[inline(always)]
    fn repeat<T: Word, const N: usize>(
        mut state: [(T, bool); N],
        going: impl Fn([(T, bool); N]) -> (bool, bool),
        step: impl Fn([(T, bool); N]) -> [(T, bool); N],
    ) -> [(T, bool); N] {
        if CAREFUL {
            while going(state).0 {
                state = step(state);
            }
            state
        } else {
            flag(state, going(state))
        }
    }
}

#[inline(always)]
fn flag<T, const N: usize>(mut values: [(T, bool); N], mask: (bool, bool)) -> [(T, bool); N] {
    let mut i = 0;
    while i < N {
        values[i].1 |= mask.0 | mask.1;
        i += 1;
    }
    values
}

/// Reads a lane of a stream's present block. Any non-zero `bool` byte is true.
///
/// # Safety
/// The block is readable.
#[inline(always)]
pub unsafe fn read<V: Element>(stream: Stream, lane: usize) -> V {
    // SAFETY: the caller's promise; all bits are valid in every other type.
    unsafe {
        if const { matches!(V::DTYPE, DType::Bool) } {
            V::from_parts([stream.read::<u8>(lane).into(), 0])
        } else {
            stream.read(lane)
        }
    }
}

/// An element as a formula sees it.
#[inline(always)]
pub fn lift<M: Lanes, V: Value>(value: V) -> V::On<M> {
    let [re, im] = value.to_parts();
    V::join::<M>([M::constant(V::Part::from_raw(re)), M::constant(V::Part::from_raw(im))])
}

/// A formula's result as an element, and whether it is flagged.
#[inline(always)]
pub fn lower<S: Target, const CAREFUL: bool, V: Value>(value: V::On<Numbers<S, CAREFUL>>) -> (V, bool) {
    let [re, im] = V::split::<Numbers<S, CAREFUL>>(value);
    (V::from_parts([re.0.raw(), im.0.raw()]), re.1 | im.1)
}

/// The steps of sums and products, on single elements of a compute type.
pub trait Arithmetic: Value {
    fn add<S: Target>(a: Self, b: Self) -> Self;
    fn multiply<S: Target>(a: Self, b: Self) -> Self;
    fn fma<S: Target>(a: Self, b: Self, c: Self) -> Self;
}

/// Applies a formula to elements of type `$V`.
macro_rules! apply {
    ($S:ty, $V:ty, $formula:path, $($operand:expr),*) => {{
        use $crate::loops::numbers::{Numbers, lift, lower};
        lower::<$S, true, $V>($formula($(lift::<Numbers<$S, true>, $V>($operand)),*)).0
    }};
}
pub(crate) use apply;

macro_rules! arithmetic {
    ($($($type:ty),*: $add:path, $multiply:path, $fma:path;)*) => {$($(
        impl Arithmetic for $type {
            #[inline(always)]
            fn add<S: Target>(a: Self, b: Self) -> Self {
                apply!(S, Self, $add, a, b)
            }
            #[inline(always)]
            fn multiply<S: Target>(a: Self, b: Self) -> Self {
                apply!(S, Self, $multiply, a, b)
            }
            #[inline(always)]
            fn fma<S: Target>(a: Self, b: Self, c: Self) -> Self {
                apply!(S, Self, $fma, a, b, c)
            }
        }
    )*)*};
}

arithmetic! {
    u32, u64: std::ops::Add::add, std::ops::Mul::mul, sateen_math::formulas::integer::fma;
    f32, f64: std::ops::Add::add, std::ops::Mul::mul, real::fma;
    Complex<f32>, Complex<f64>: complex::add, complex::multiply, complex::fma;
}

/// Evaluates `$body` with `$T` naming an [`Arithmetic`] type whose sums and products have the bits of `$dtype`'s.
macro_rules! with_arithmetic {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_arithmetic!(@arms $dtype, $T, $body, I32 | U32 => u32, I64 | U64 => u64, F32 => f32, F64 => f64,
            Complex64 => sateen_math::Complex<f32>, Complex128 => sateen_math::Complex<f64>)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($($variant:ident)|+ => $type:ty),*) => {
        match $dtype {
            $($(sateen_math::DType::$variant)|+ => { type $T = $type; $body })*
            other => unreachable!("{other} is not a numeric compute dtype"),
        }
    };
}
pub(crate) use with_arithmetic;
