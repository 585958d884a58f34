//! AArch64, which has every instruction.

use core::arch::aarch64::*;

/// `a * b + c`, rounded once.
#[inline(always)]
pub fn fma_f32(a: f32, b: f32, c: f32) -> f32 {
    // SAFETY: this file is compiled only with NEON.
    unsafe { vfmas_lane_f32::<0>(c, a, vdup_n_f32(b)) }
}

/// `a * b + c`, rounded once.
#[inline(always)]
pub fn fma_f64(a: f64, b: f64, c: f64) -> f64 {
    // SAFETY: this file is compiled only with NEON.
    unsafe { vfmad_lane_f64::<0>(c, a, vdup_n_f64(b)) }
}

/// The square root, correctly rounded.
#[inline(always)]
pub fn sqrt_f32(a: f32) -> f32 {
    // SAFETY: this file is compiled only with NEON.
    unsafe { vget_lane_f32::<0>(vsqrt_f32(vdup_n_f32(a))) }
}

/// The square root, correctly rounded.
#[inline(always)]
pub fn sqrt_f64(a: f64) -> f64 {
    // SAFETY: this file is compiled only with NEON.
    unsafe { vget_lane_f64::<0>(vsqrt_f64(vdup_n_f64(a))) }
}
