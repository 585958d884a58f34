//! Registers of complex numbers, with the two parts of each side by side as they lie in memory.

use std::mem::transmute;
use std::ops::Mul;

use sateen_math::Element;
use sateen_math::hardware::{fma_f32, fma_f64};
use sateen_plan::fourier::Point;

use super::span::Plain;
use super::target::{Portable, Target};

/// One or more complex numbers. Making one takes a token, so it proves that the processor has its instructions. A real
/// factor is another such register, and multiplies part by part.
pub trait Packed: Point<Real = Self> + 'static {
    type Target: Target;
    type Part: Plain + Element + Mul<Output = Self::Part>;
    /// An array of the numbers.
    type Lanes: Plain;
    /// The bytes of a number.
    const SIZE: usize = 2 * size_of::<Self::Part>();
    const LANES: usize = size_of::<Self>() / Self::SIZE;

    fn new(s: Self::Target, lanes: Self::Lanes) -> Self;
    fn splat(s: Self::Target, number: [Self::Part; 2]) -> Self;
    fn lanes(self) -> Self::Lanes;
    /// Each number with its two parts exchanged.
    fn swapped(self) -> Self;
    fn conjugate(self) -> Self;
    /// Transposes the square of the first [`Packed::LANES`] registers.
    fn transpose(rows: &mut [Self; MAX_LANES]);
}

/// The most numbers in any register.
pub const MAX_LANES: usize = 4;

/// Defines a register. In the expressions, each operand is a bare one.
macro_rules! packed {
    (
        $name:ident($register:ty) is [$part:ty; $lanes:literal] on $target:ty: |$a:ident, $b:ident, $c:ident|
        splat = $splat:expr; add = $add:expr; subtract = $subtract:expr; multiply = $multiply:expr; fma = $fma:expr;
        swapped = $swapped:expr; conjugate = $conjugate:expr; transposed = $transposed:expr;
    ) => {
        #[derive(Clone, Copy)]
        pub struct $name($register);

        impl std::ops::Add for $name {
            type Output = Self;
            packed!(@methods add(self, b: Self) -> Self = { let ($a, $b) = (self.0, b.0); $name($add) };);
        }

        impl std::ops::Sub for $name {
            type Output = Self;
            packed!(@methods sub(self, b: Self) -> Self = { let ($a, $b) = (self.0, b.0); $name($subtract) };);
        }

        impl Point for $name {
            type Real = Self;
            packed! { @methods
                turned(self) -> Self = self.swapped().conjugate();
                scaled(self, b: Self) -> Self = { let ($a, $b) = (self.0, b.0); $name($multiply) };
                scaled_add(self, b: Self, c: Self) -> Self = { let ($a, $b, $c) = (self.0, b.0, c.0); $name($fma) };
            }
        }

        impl Packed for $name {
            type Target = $target;
            type Part = $part;
            type Lanes = [[$part; 2]; $lanes];

            packed! { @methods
                new(_s: $target, lanes: Self::Lanes) -> Self = $name(transmute::<Self::Lanes, $register>(lanes));
                splat(_s: $target, $a: [$part; 2]) -> Self = $name($splat);
                lanes(self) -> Self::Lanes = transmute::<$register, Self::Lanes>(self.0);
                swapped(self) -> Self = { let $a = self.0; $name($swapped) };
                conjugate(self) -> Self = { let $a = self.0; $name($conjugate) };
                transpose(rows: &mut [Self; MAX_LANES]) -> () = {
                    let $a = [rows[0].0, rows[1].0, rows[2].0, rows[3].0];
                    let [first, second, third, fourth] = $transposed;
                    *rows = [$name(first), $name(second), $name(third), $name(fourth)];
                };
            }
        }
    };
    (@methods $($method:ident $parameters:tt -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        fn $method $parameters -> $result {
            // SAFETY: a token or a register proves the instructions, and registers are plain bits.
            unsafe { $body }
        }
    )*};
}

macro_rules! portable {
    ($($name:ident: $part:ty, $fma:ident;)*) => {$(
        packed! {
            $name([$part; 2]) is [$part; 1] on Portable: |a, b, c|
            splat = a;
            add = [a[0] + b[0], a[1] + b[1]];
            subtract = [a[0] - b[0], a[1] - b[1]];
            multiply = [a[0] * b[0], a[1] * b[1]];
            fma = [$fma(a[0], b[0], c[0]), $fma(a[1], b[1], c[1])];
            swapped = [a[1], a[0]];
            conjugate = [a[0], -a[1]];
            transposed = a;
        }
    )*};
}

portable! {
    C64x1: f32, fma_f32;
    C128x1: f64, fma_f64;
}

#[cfg(target_arch = "x86_64")]
pub mod wide {
    use std::arch::x86_64::*;

    use super::*;
    pub use crate::hardware::x86::Avx2 as Token;

    packed! {
        C64(__m256) is [f32; 4] on Token: |a, b, c|
        splat = _mm256_castpd_ps(_mm256_set1_pd(transmute::<[f32; 2], f64>(a)));
        add = _mm256_add_ps(a, b);
        subtract = _mm256_sub_ps(a, b);
        multiply = _mm256_mul_ps(a, b);
        fma = _mm256_fmadd_ps(a, b, c);
        swapped = _mm256_permute_ps::<0xb1>(a);
        conjugate = _mm256_xor_ps(a, _mm256_castpd_ps(_mm256_set1_pd(-0.0)));
        transposed = {
            let [low, high] = [_mm256_shuffle_ps::<0x44>(a[0], a[1]), _mm256_shuffle_ps::<0xee>(a[0], a[1])];
            let [under, over] = [_mm256_shuffle_ps::<0x44>(a[2], a[3]), _mm256_shuffle_ps::<0xee>(a[2], a[3])];
            [
                _mm256_permute2f128_ps::<0x20>(low, under),
                _mm256_permute2f128_ps::<0x20>(high, over),
                _mm256_permute2f128_ps::<0x31>(low, under),
                _mm256_permute2f128_ps::<0x31>(high, over),
            ]
        };
    }

    packed! {
        C128(__m256d) is [f64; 2] on Token: |a, b, c|
        splat = _mm256_broadcast_pd(&transmute::<[f64; 2], __m128d>(a));
        add = _mm256_add_pd(a, b);
        subtract = _mm256_sub_pd(a, b);
        multiply = _mm256_mul_pd(a, b);
        fma = _mm256_fmadd_pd(a, b, c);
        swapped = _mm256_permute_pd::<0x5>(a);
        conjugate = _mm256_xor_pd(a, _mm256_setr_pd(0.0, -0.0, 0.0, -0.0));
        transposed = [_mm256_permute2f128_pd::<0x20>(a[0], a[1]), _mm256_permute2f128_pd::<0x31>(a[0], a[1]), a[2], a[3]];
    }
}

#[cfg(target_arch = "aarch64")]
pub mod wide {
    use std::arch::aarch64::*;

    use super::*;
    pub use crate::hardware::arm::Neon as Token;

    packed! {
        C64(float32x4_t) is [f32; 2] on Token: |a, b, c|
        splat = transmute::<[[f32; 2]; 2], float32x4_t>([a, a]);
        add = vaddq_f32(a, b);
        subtract = vsubq_f32(a, b);
        multiply = vmulq_f32(a, b);
        fma = vfmaq_f32(c, a, b);
        swapped = vrev64q_f32(a);
        conjugate = vreinterpretq_f32_f64(vnegq_f64(vreinterpretq_f64_f32(a)));
        transposed = [
            vcombine_f32(vget_low_f32(a[0]), vget_low_f32(a[1])),
            vcombine_f32(vget_high_f32(a[0]), vget_high_f32(a[1])),
            a[2],
            a[3],
        ];
    }

    packed! {
        C128(float64x2_t) is [f64; 1] on Token: |a, b, c|
        splat = transmute::<[f64; 2], float64x2_t>(a);
        add = vaddq_f64(a, b);
        subtract = vsubq_f64(a, b);
        multiply = vmulq_f64(a, b);
        fma = vfmaq_f64(c, a, b);
        swapped = vextq_f64::<1>(a, a);
        conjugate = vcombine_f64(vget_low_f64(a), vneg_f64(vget_high_f64(a)));
        transposed = a;
    }
}
