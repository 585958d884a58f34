//! The token and the vectors of 64-bit Arm.

use std::arch::aarch64::*;
use std::arch::asm;
use std::mem::transmute;

use super::span::Span;
use super::target::{Arguments, Compiled, Conversions, Target, token};
use super::vector::{Vector, vector};
use crate::isa::Isa;

token!(Neon: Neon, within Isa::Neon);

impl Conversions for Neon {
    vector! { @methods
        widen_f16(self, halves: [u16; 16]) -> [f32; 16] = transmute::<[F32x4; 4], [f32; 16]>(
            transmute::<[u16; 16], [[u16; 4]; 4]>(halves).map(|four| F32x4::constant(self, 0.0).with_halves(four)));
        narrow_to_f16(self, values: [f32; 16]) -> [u16; 16] =
            transmute::<[[u16; 4]; 4], [u16; 16]>(transmute::<[f32; 16], [F32x4; 4]>(values).map(F32x4::narrowed));
    }
}

/// # Safety
/// `count` elements are readable at `from`, and `V` is at least that many.
#[inline(always)]
unsafe fn with_first<V, E>(mut fill: V, count: usize, from: *const E) -> V {
    for lane in (0..size_of::<V>() / size_of::<E>()).filter(|&lane| lane < count) {
        // SAFETY: the caller's promise.
        unsafe { (&raw mut fill).cast::<E>().add(lane).write(from.add(lane).read_unaligned()) };
    }
    fill
}

vector! {
    F32x4(float32x4_t) is [f32; 4] on Neon: vdupq_n_f32 vaddq_f32 vsubq_f32 vmulq_f32 vdivq_f32 vsqrtq_f32;
    |a, b| unzip = [vuzp1q_f32(a, b), vuzp2q_f32(a, b)], halves = None;
    with_first(fill, count, from) = with_first(fill, count, from);
    has_nan(a) = vmaxvq_f32(a).is_nan();
    {
        narrowed(a) = {
            let narrow;
            asm!("fcvtn {:v}.4h, {:v}.4s", out(vreg) narrow, in(vreg) a, options(pure, nomem, nostack));
            transmute::<uint16x4_t, [u16; 4]>(narrow)
        };
        widened(halves) = {
            let wide: float32x4_t;
            let four = transmute::<[u16; 4], uint16x4_t>(halves);
            asm!("fcvtl {:v}.4s, {:v}.4h", out(vreg) wide, in(vreg) four, options(pure, nomem, nostack));
            wide
        };
    }
    fma(a, b, c) = vfmaq_f32(c, a, b);
    where_positive(test, a, b) = vbslq_f32(vcgtzq_f32(test), a, b);
    unless_zero(a, test) = vbslq_f32(vceqzq_f32(test), vdupq_n_f32(0.0), a);
    minimum(a, b) = vminq_f32(a, b);
    maximum(a, b) = vmaxq_f32(a, b);
    negative(a) = vnegq_f32(a);
    times_i(a) = vtrn1q_f32(vrev64q_f32(vnegq_f32(a)), a);
    real_parts(a) = vtrn1q_f32(a, a);
    imaginary_parts(a) = vtrn2q_f32(a, a);
    abs(a) = vabsq_f32(a);
}

vector! {
    F64x2(float64x2_t) is [f64; 2] on Neon: vdupq_n_f64 vaddq_f64 vsubq_f64 vmulq_f64 vdivq_f64 vsqrtq_f64;
    |a, b| unzip = [vuzp1q_f64(a, b), vuzp2q_f64(a, b)], halves = None;
    with_first(fill, count, from) = with_first(fill, count, from);
    has_nan(a) = vmaxvq_f64(a).is_nan();
    fma(a, b, c) = vfmaq_f64(c, a, b);
    where_positive(test, a, b) = vbslq_f64(vcgtzq_f64(test), a, b);
    unless_zero(a, test) = vbslq_f64(vceqzq_f64(test), vdupq_n_f64(0.0), a);
    minimum(a, b) = vminq_f64(a, b);
    maximum(a, b) = vmaxq_f64(a, b);
    negative(a) = vnegq_f64(a);
    times_i(a) = vextq_f64::<1>(vnegq_f64(a), a);
    real_parts(a) = vtrn1q_f64(a, a);
    imaginary_parts(a) = vtrn2q_f64(a, a);
    abs(a) = vabsq_f64(a);
}
