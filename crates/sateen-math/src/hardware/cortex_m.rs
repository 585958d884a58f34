//! A Cortex-M with a single-precision unit.
//!
//! Stable Rust refuses floating-point operands to `asm!` here. The calling convention puts them in `s0` to `s2`, so
//! a naked function costs less than moving them through the integer registers.

use core::arch::naked_asm;

pub use super::software::{fma_f64, sqrt_f64};
use crate::{DType, Element};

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

/// See [`super::chains`].
#[inline(always)]
pub fn chains<T: Element>(a: &[T], b: &[T], pitch: usize, sums: &mut [T]) -> bool {
    // SAFETY: the body follows the calling convention. It reads `a` up to `end`, which must lie beyond it, and for each
    // of those elements `N` of `b`, `pitch` bytes apart; and it reads and writes `N` sums.
    #[unsafe(naked)]
    unsafe extern "C" fn run<const N: usize>(a: *const u8, end: *const u8, b: *const u8, pitch: usize, sums: *mut u8) {
        naked_asm!(
            ".fpu fpv4-sp-d16",
            "ldr r12, [sp]",
            "vpush {{s16-s17}}",
            "vldmia r12, {{s0-s{last}}}",
            "2: vldmia r0!, {{s16}}",
            "vldmia r2, {{s8-s{last_term}}}",
            ".if {last} >= 0; vfma.f32 s0, s16, s8; .endif",
            ".if {last} >= 1; vfma.f32 s1, s16, s9; .endif",
            ".if {last} >= 2; vfma.f32 s2, s16, s10; .endif",
            ".if {last} >= 3; vfma.f32 s3, s16, s11; .endif",
            ".if {last} >= 4; vfma.f32 s4, s16, s12; .endif",
            ".if {last} >= 5; vfma.f32 s5, s16, s13; .endif",
            ".if {last} >= 6; vfma.f32 s6, s16, s14; .endif",
            ".if {last} >= 7; vfma.f32 s7, s16, s15; .endif",
            "add r2, r3",
            "cmp r0, r1",
            "bne 2b",
            "vstmia r12, {{s0-s{last}}}",
            "vpop {{s16-s17}}",
            "bx lr",
            last = const N - 1,
            last_term = const N + 7,
        )
    }
    let loops = [run::<1>, run::<2>, run::<3>, run::<4>, run::<5>, run::<6>, run::<7>, run::<8>];
    let reach = a.len().checked_sub(1).and_then(|last| last.checked_mul(pitch)?.checked_add(sums.len()));
    if T::DTYPE != DType::F32 || !(1..=loops.len()).contains(&sums.len()) || reach.is_none_or(|reach| reach > b.len()) {
        return false;
    }
    let (a, run) = (a.as_ptr_range(), loops[sums.len() - 1]);
    // SAFETY: the elements are `f32`, `a` is not empty, and `b` is long enough.
    unsafe { run(a.start.cast(), a.end.cast(), b.as_ptr().cast(), pitch.wrapping_mul(4), sums.as_mut_ptr().cast()) };
    true
}
