//! x86-64. The square root is always there; the fused multiply-add is found at compile time or at run time.

use core::arch::x86_64::*;

#[cfg(target_feature = "fma")]
pub use known::{fma_f32, fma_f64};
#[cfg(not(target_feature = "fma"))]
pub use unknown::{accelerate, fma_f32, fma_f64};

/// The square root, correctly rounded.
#[inline(always)]
pub fn sqrt_f32(a: f32) -> f32 {
    // SAFETY: this file is compiled only with SSE2.
    unsafe { _mm_cvtss_f32(_mm_sqrt_ss(_mm_set_ss(a))) }
}

/// The square root, correctly rounded.
#[inline(always)]
pub fn sqrt_f64(a: f64) -> f64 {
    // SAFETY: this file is compiled only with SSE2.
    unsafe { _mm_cvtsd_f64(_mm_sqrt_sd(_mm_set_sd(a), _mm_set_sd(a))) }
}

/// For a processor that is known to have FMA. These intrinsics become LLVM's scalar `fma`, which it can vectorise.
mod known {
    use super::*;

    /// `a * b + c`, rounded once.
    #[inline(always)]
    pub fn fma_f32(a: f32, b: f32, c: f32) -> f32 {
        // SAFETY: this is exported only under `+fma`, and is otherwise reached only through `Found`.
        unsafe { _mm_cvtss_f32(_mm_fmadd_ss(_mm_set_ss(a), _mm_set_ss(b), _mm_set_ss(c))) }
    }

    /// `a * b + c`, rounded once.
    #[inline(always)]
    pub fn fma_f64(a: f64, b: f64, c: f64) -> f64 {
        // SAFETY: as for `fma_f32`.
        unsafe { _mm_cvtsd_f64(_mm_fmadd_sd(_mm_set_sd(a), _mm_set_sd(b), _mm_set_sd(c))) }
    }
}

#[cfg(not(target_feature = "fma"))]
mod unknown {
    use core::arch::asm;

    use super::known;
    use crate::hardware::{Job, Portable, Unit, software};
    use crate::lane::{Ieee, Number};

    cpufeatures::new!(avx2_and_fma, "avx2", "fma");

    macro_rules! checked {
        ($($name:ident: $type:ty, $instruction:literal;)*) => {$(
            /// `a * b + c`, rounded once.
            #[inline(always)]
            pub fn $name(mut a: $type, b: $type, c: $type) -> $type {
                if !avx2_and_fma::get() {
                    return software::$name(a, b, c);
                }
                // SAFETY: the processor has FMA. The block is not `pure`, so it cannot move above the check.
                unsafe {
                    asm!($instruction, inout(xmm_reg) a, in(xmm_reg) b, in(xmm_reg) c,
                         options(nomem, nostack, preserves_flags));
                }
                a
            }
        )*};
    }

    checked! {
        fma_f32: f32, "vfmadd213ss {}, {}, {}";
        fma_f64: f64, "vfmadd213sd {}, {}, {}";
    }

    /// A unit that no code meets unless the processor has FMA.
    #[derive(Clone, Copy)]
    struct Found;

    impl Unit for Found {
        #[inline(always)]
        fn fma<T: Ieee>(a: T, b: T, c: T) -> T {
            if T::DOUBLE {
                known::fma_f64(a.convert(), b.convert(), c.convert()).convert()
            } else {
                known::fma_f32(a.convert(), b.convert(), c.convert()).convert()
            }
        }
    }

    #[inline(always)]
    pub fn accelerate<J: Job>(job: J) -> J::Output {
        #[target_feature(enable = "avx2,fma")]
        fn wide<J: Job>(job: J) -> J::Output {
            job.run(Found)
        }
        #[cold]
        #[inline(never)]
        fn narrow<J: Job>(job: J) -> J::Output {
            job.run(Portable)
        }
        // SAFETY: the processor has both features.
        if avx2_and_fma::get() { unsafe { wide(job) } } else { narrow(job) }
    }
}
