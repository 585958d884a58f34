//! Real and complex elements. Only [`Number::plus_product`] fuses a multiplication with an addition.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// An element of a matrix. It lies in memory as `PARTS` of its `Real`, and zero bytes are its zero.
pub trait Number:
    Copy
    + PartialEq
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
    + 'static
{
    type Real: Real;
    const PARTS: usize;
    const ZERO: Self;
    const ONE: Self;
    /// The elements in 64 bytes.
    const LINE: usize = 64 / size_of::<Self>();

    /// A real number drops `im`.
    fn new(re: Self::Real, im: Self::Real) -> Self;
    fn re(self) -> Self::Real;
    fn im(self) -> Self::Real;
    fn conj(self) -> Self;
    /// `self + a × b` by `fma`. A complex sum takes the terms of `a.re` first.
    fn plus_product(self, a: Self, b: Self) -> Self;
    /// What divides by `self`.
    fn divider(self) -> impl Fn(Self) -> Self + Copy;

    #[inline(always)]
    fn real(re: Self::Real) -> Self {
        Self::new(re, Self::Real::ZERO)
    }

    #[inline(always)]
    fn times(self, factor: Self::Real) -> Self {
        Self::new(self.re() * factor, self.im() * factor)
    }

    /// `|re| + |im|`, which is within √2 of the magnitude.
    #[inline(always)]
    fn size(self) -> Self::Real {
        if Self::PARTS == 1 { self.re().abs() } else { self.re().abs() + self.im().abs() }
    }

    #[inline(always)]
    fn squared_magnitude(self) -> Self::Real {
        self.re() * self.re() + self.im() * self.im()
    }
}

pub trait Real: Number<Real = Self> + PartialOrd + Div<Output = Self> {
    const INFINITY: Self;
    /// Sums of squares of numbers between 2 to minus this power and 2 to this power neither overflow nor lose digits.
    const SAFE_EXPONENT: i32;

    fn narrow(value: f64) -> Self;
    fn widen(self) -> f64;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
}

macro_rules! reals {
    ($($type:ident: $safe:literal),*) => {$(
        impl Number for $type {
            type Real = $type;
            const PARTS: usize = 1;
            const ZERO: $type = 0.0;
            const ONE: $type = 1.0;

            #[inline(always)]
            fn new(re: $type, _: $type) -> $type { re }
            #[inline(always)]
            fn re(self) -> $type { self }
            #[inline(always)]
            fn im(self) -> $type { 0.0 }
            #[inline(always)]
            fn conj(self) -> $type { self }
            #[inline(always)]
            fn plus_product(self, a: $type, b: $type) -> $type { a.mul_add(b, self) }
            #[inline(always)]
            fn divider(self) -> impl Fn($type) -> $type + Copy { move |x| x / self }
        }

        impl Real for $type {
            const INFINITY: $type = $type::INFINITY;
            const SAFE_EXPONENT: i32 = $safe;

            #[inline(always)]
            fn narrow(value: f64) -> $type { value as $type }
            #[inline(always)]
            fn widen(self) -> f64 { self.into() }
            #[inline(always)]
            fn abs(self) -> $type { $type::abs(self) }
            #[inline(always)]
            fn sqrt(self) -> $type { $type::sqrt(self) }
        }
    )*};
}

reals!(f32: 30, f64: 300);

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Complex<R> {
    pub re: R,
    pub im: R,
}

macro_rules! operators {
    ($($trait:ident $method:ident |$a:ident, $b:ident| $re:expr, $im:expr;)*) => {$(
        impl<R: Real> $trait for Complex<R> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, $b: Self) -> Self {
                let $a = self;
                Complex { re: $re, im: $im }
            }
        }
    )*};
}

operators! {
    Add add |a, b| a.re + b.re, a.im + b.im;
    Sub sub |a, b| a.re - b.re, a.im - b.im;
    Mul mul |a, b| a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re;
}

impl<R: Real> Neg for Complex<R> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Complex { re: -self.re, im: -self.im }
    }
}

impl<R: Real> Number for Complex<R> {
    type Real = R;
    const PARTS: usize = 2;
    const ZERO: Self = Complex { re: R::ZERO, im: R::ZERO };
    const ONE: Self = Complex { re: R::ONE, im: R::ZERO };

    #[inline(always)]
    fn new(re: R, im: R) -> Self {
        Complex { re, im }
    }

    #[inline(always)]
    fn re(self) -> R {
        self.re
    }

    #[inline(always)]
    fn im(self) -> R {
        self.im
    }

    #[inline(always)]
    fn conj(self) -> Self {
        Complex { re: self.re, im: -self.im }
    }

    #[inline(always)]
    fn plus_product(self, a: Self, b: Self) -> Self {
        Complex {
            re: self.re.plus_product(a.re, b.re).plus_product(-a.im, b.im),
            im: self.im.plus_product(a.re, b.im).plus_product(a.im, b.re),
        }
    }

    /// Smith's method, which squares nothing.
    #[inline(always)]
    fn divider(self) -> impl Fn(Self) -> Self + Copy {
        let Complex { re, im } = self;
        let (p, q) = if re.abs() >= im.abs() { (R::ONE, im / re) } else { (re / im, R::ONE) };
        let denominator = re * p + im * q;
        move |x| Complex { re: (x.re * p + x.im * q) / denominator, im: (x.im * p - x.re * q) / denominator }
    }
}

/// The whole part of the binary logarithm of a finite number's magnitude, or −1023 below the normal numbers.
pub fn exponent_of(value: f64) -> i32 {
    (value.abs().to_bits() >> 52) as i32 - 1023
}

/// 2 to a power, which is kept within ±1000.
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent.clamp(-1000, 1000)) as u64) << 52)
}

/// The power of two nearest to 1 that brings `largest` between 2 to the powers `-limit` and `limit + 1`, or near that.
pub fn scale_within<R: Real>(largest: R, limit: i32) -> R {
    let exponent = if largest == R::ZERO { 0 } else { exponent_of(largest.widen()) };
    R::narrow(power_of_two(exponent.clamp(-limit, limit) - exponent))
}

/// The greatest magnitude of any part, or infinity if one is NaN.
pub fn largest_part<T: Number>(elements: &[T]) -> T::Real {
    let greater = |a: T::Real, b: T::Real| if b > a { b } else { a };
    let mut lanes = [(T::Real::ZERO, T::Real::ZERO); 4];
    for chunk in elements.chunks(4) {
        for ((largest, poison), x) in lanes.iter_mut().zip(chunk) {
            *largest = greater(greater(*largest, x.re().abs()), x.im().abs());
            *poison = *poison + x.re() * T::Real::ZERO + x.im() * T::Real::ZERO;
        }
    }
    let of_lane = |(largest, poison)| if poison == T::Real::ZERO { largest } else { T::Real::INFINITY };
    lanes.into_iter().map(of_lane).fold(T::Real::ZERO, greater)
}

pub fn scale<T: Number>(elements: &mut [T], factor: T::Real) {
    elements.iter_mut().for_each(|x| *x = x.times(factor));
}
