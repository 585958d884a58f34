//! A Cortex-M with a single-precision unit.
//!
//! Stable Rust refuses floating-point operands to `asm!` here. The calling convention puts them in `s0` to `s2`, so
//! a naked function costs less than moving them through the integer registers.

use core::arch::naked_asm;

pub use super::software::{fma_f64, sqrt_f64};

/// `a * b + c`, rounded once.
#[inline(always)]
pub fn fma_f32(a: f32, b: f32, c: f32) -> f32 {
    // SAFETY: the body reads its three arguments, and writes only the register of the result.
    #[unsafe(naked)]
    extern "C" fn accumulate(c: f32, a: f32, b: f32) -> f32 {
        naked_asm!(".fpu fpv4-sp-d16", "vfma.f32 s0, s1, s2", "bx lr")
    }
    accumulate(c, a, b)
}

/// The square root, correctly rounded.
#[inline(always)]
pub fn sqrt_f32(a: f32) -> f32 {
    // SAFETY: the body reads its argument, and writes only the register of the result.
    #[unsafe(naked)]
    extern "C" fn root(a: f32) -> f32 {
        naked_asm!(".fpu fpv4-sp-d16", "vsqrt.f32 s0, s0", "bx lr")
    }
    root(a)
}
