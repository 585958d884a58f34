//! Lanes that are plain numbers, in a loop that the compiler vectorises.

use std::ops::{Add, Mul};

use sateen_math::formulas::complex;
use sateen_math::hardware::Unit;
use sateen_math::lane::{Binary, Ieee, Lanes, Plain, Rounding, Unary, Value, Word, two_to};
use sateen_math::{Complex, DType};

use crate::hardware::span;
use crate::hardware::target::Target;
use crate::isa::Isa;

/// Runs a formula on one element of a vector, so it takes no branch: a value that needed one is flagged as wrong, and
/// so is all that is computed from it. The flags fold away in a formula that has no rare case.
#[derive(Clone, Copy)]
pub struct Numbers;

/// Runs a formula on one element with its branches, on any processor.
pub type Exact = Plain<Called>;

/// A fused multiply-add that is not inlined, which keeps the many scalar loops small.
#[derive(Clone, Copy)]
pub struct Called;

impl Unit for Called {
    #[inline(never)]
    fn fma<T: Ieee>(a: T, b: T, c: T) -> T {
        a.fma(b, c)
    }
}

/// Evaluates a method of `f32` or `f64` from `std`, which is one instruction on every vector target.
macro_rules! native {
    ($T:ident, $a:expr, $method:ident($($rest:expr),*)) => {
        $T::from_raw(match $T::DOUBLE {
            true => f64::$method(f64::from_bits($a.raw()) $(, f64::from_bits($rest.raw()))*).to_bits(),
            false => f32::$method(f32::from_bits($a.raw() as u32) $(, f32::from_bits($rest.raw() as u32))*).to_bits().into(),
        })
    };
}

impl Lanes for Numbers {
    type Of<T: Word> = (T, bool);
    type Words = ();

    #[inline(always)]
    fn constant<T: Word>(value: T) -> (T, bool) {
        (value, false)
    }
    #[inline(always)]
    fn unary<A: Word, R: Word>(name: Unary, compute: impl Fn(A) -> R, a: (A, bool)) -> (R, bool) {
        if const { A::DTYPE.is_float() && matches!(R::DTYPE, DType::I64 | DType::U64) }
            && matches!(name, Unary::Convert)
        {
            let x = if const { A::DTYPE.size() == 8 } {
                f64::from_bits(a.0.raw())
            } else {
                f32::from_bits(a.0.raw() as u32).into()
            };
            return (R::from_raw(truncated(x, const { matches!(R::DTYPE, DType::I64) })), a.1);
        }
        (compute(a.0), a.1)
    }
    #[inline(always)]
    fn binary<A: Word, R: Word>(name: Binary, compute: impl Fn(A, A) -> R, a: (A, bool), b: (A, bool)) -> (R, bool) {
        if const { matches!(A::DTYPE, DType::U32) } && matches!(name, Binary::Divide) {
            return (R::from_raw(quotient(a.0.raw(), b.0.raw())), a.1 | b.1);
        }
        (compute(a.0, b.0), a.1 | b.1)
    }
    #[inline(always)]
    fn fma<T: Ieee>(a: (T, bool), b: (T, bool), c: (T, bool)) -> (T, bool) {
        (native!(T, a.0, mul_add(b.0, c.0)), a.1 | b.1 | c.1)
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
        _: impl FnOnce() -> [(T, bool); N],
    ) -> [(T, bool); N] {
        flag(common, mask)
    }
    #[inline(always)]
    fn repeat<T: Word, const N: usize>(
        state: [(T, bool); N],
        going: impl Fn([(T, bool); N]) -> (bool, bool),
        _: impl Fn([(T, bool); N]) -> [(T, bool); N],
    ) -> [(T, bool); N] {
        flag(state, going(state))
    }
    fn words() {}
    fn read(_: &(), _: (u64, bool)) -> (u64, bool) {
        (0, true)
    }
    fn write(_: &(), _: (u64, bool), _: (u64, bool)) {}
}

/// `a / b` for 32-bit integers, in `f64`, since vectors cannot divide integers.
///
/// It is the integer nearest (a + 1/2) / b − 1/2, which is further from a tie than its rounding error. Adding 2^52 to a
/// small whole number leaves that number in the low bits, which converts it either way.
#[inline(always)]
fn quotient(a: u64, b: u64) -> u64 {
    const OFFSET: f64 = two_to(52);
    let divisor = f64::from_bits(b | OFFSET.to_bits()) - OFFSET;
    let raised = f64::from_bits(a | OFFSET.to_bits()) - (OFFSET - 0.5);
    (divisor.mul_add(-0.5, raised) / divisor + 1.5 * OFFSET).to_bits().wrapping_sub((1.5 * OFFSET).to_bits())
}

/// The bits of `x as i64`, or unless it is `signed` of `x as u64`, which the compiler would convert lane by lane.
///
/// Each half of the whole number is exact as a float, and adding 1.5 × 2^52 to that leaves it in the low bits.
#[inline(always)]
fn truncated(x: f64, signed: bool) -> u64 {
    let (least, end, most) =
        if signed { (-two_to(63), two_to(63), i64::MAX as u64) } else { (0.0, two_to(64), u64::MAX) };
    let whole = if x < least { least } else { x }.trunc();
    let high = (whole * two_to(-32)).floor();
    let [high, low] = [high + 1.5 * two_to(52), high.mul_add(-two_to(32), whole) + 1.5 * two_to(52)];
    let bits = if x < end { high.to_bits() << 32 | low.to_bits() & u64::from(u32::MAX) } else { most };
    if x.is_nan() { 0 } else { bits }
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

/// An element as a formula sees it.
#[inline(always)]
pub fn lift<M: Lanes, V: Value>(value: V) -> V::On<M> {
    let [re, im] = value.to_parts();
    V::join::<M>([M::constant(V::Part::from_raw(re)), M::constant(V::Part::from_raw(im))])
}

/// A formula's result as an element, and whether it is flagged.
#[inline(always)]
pub fn lower<V: Value>(value: V::On<Numbers>) -> (V, bool) {
    let [re, im] = V::split::<Numbers>(value);
    (V::from_parts([re.0.raw(), im.0.raw()]), re.1 | im.1)
}

/// A formula's result as an element.
#[inline(always)]
pub fn lower_exact<V: Value>(value: V::On<Exact>) -> V {
    let [re, im] = V::split::<Exact>(value);
    V::from_parts([re.raw(), im.raw()])
}

/// The steps of sums and products, on single elements of a compute type.
pub trait Arithmetic: Value + span::Plain {
    fn add(a: Self, b: Self) -> Self;
    fn multiply(a: Self, b: Self) -> Self;
    /// `a * b + c` as `Op::Fma` has it, with the instructions of `S`.
    fn fma<S: Target>(a: Self, b: Self, c: Self) -> Self;
}

/// Applies a formula to elements of type `$V`.
macro_rules! apply {
    ($V:ty, $formula:path, $($operand:expr),*) => {{
        use $crate::loops::numbers::{Exact, lift, lower_exact};
        lower_exact::<$V>($formula($(lift::<Exact, $V>($operand)),*))
    }};
}
pub(crate) use apply;

macro_rules! arithmetic {
    ($($($type:ty),*: $add:path, #[$inline:meta] $multiply:path, |$S:ident, $a:ident, $b:ident, $c:ident| $fma:expr;)*) => {$($(
        impl Arithmetic for $type {
            #[inline(always)]
            fn add(a: Self, b: Self) -> Self {
                apply!(Self, $add, a, b)
            }
            #[$inline]
            fn multiply(a: Self, b: Self) -> Self {
                apply!(Self, $multiply, a, b)
            }
            #[inline(always)]
            fn fma<$S: Target>($a: Self, $b: Self, $c: Self) -> Self {
                $fma
            }
        }
    )*)*};
}

arithmetic! {
    u32, u64: Add::add, #[inline(always)] Mul::mul, |S, a, b, c| a.wrapping_mul(b).wrapping_add(c);
    f32, f64: Add::add, #[inline(always)] Mul::mul, |S, a, b, c| fma::<S, _>(a, b, c);
    Complex<f32>, Complex<f64>: complex::add, #[inline(never)] complex::multiply, |S, a, b, c| Complex {
        re: fma::<S, _>(a.im, -b.im, fma::<S, _>(a.re, b.re, c.re)),
        im: fma::<S, _>(a.im, b.re, fma::<S, _>(a.re, b.im, c.im)),
    };
}

/// `a * b + c`, rounded once, with the instructions of `S`.
#[inline(always)]
pub fn fma<S: Target, T: Ieee>(a: T, b: T, c: T) -> T {
    if const { matches!(S::ISA, Isa::Scalar) } { Called::fma(a, b, c) } else { native!(T, a, mul_add(b, c)) }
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

#[test]
fn quotients_are_exact_beside_the_multiples_of_any_divisor() {
    use sateen_math::digests::mix;
    // Random bits, a power of two or a run of ones, of any length up to 32.
    let number = |seed: u64| [mix(seed), 1 << 63, u64::MAX][seed as usize % 3] >> (32 + mix(!seed) % 32);
    for seed in 0..500_000 {
        let (b, largest) = (number(mix(seed)).max(1), u64::from(u32::MAX));
        let multiple = number(seed) / b * b;
        for a in [multiple.saturating_sub(1), multiple, largest.min(multiple + b - 1), largest] {
            assert_eq!(quotient(a, b), a / b, "{a} / {b}");
        }
    }
}

#[test]
fn truncation_is_that_of_a_cast() {
    let beside = |x: f64| [x.next_down(), x, x.next_up(), x - 0.5, x + 0.5, x - 1.0];
    let edges = (-2..66).flat_map(|power| beside(two_to(power))).chain([0.0, f64::INFINITY, f64::NAN]);
    let random = (0..100_000).map(|seed| sateen_math::digests::mix(seed) as f64 * two_to(-(seed as i64 % 70)));
    for x in edges.chain(random).flat_map(|x| [x, -x]) {
        assert_eq!((truncated(x, true), truncated(x, false)), (x as i64 as u64, x as u64), "{x}");
    }
}
