//! Fused multiply-add, square root and rounding, which stable `core` lacks.
//!
//! Each target's file uses the instructions that it has, and `software` gives the same bits where it has none.
#![allow(unsafe_code)]

#[cfg_attr(all(target_arch = "x86_64", target_feature = "sse2"), path = "x86.rs")]
#[cfg_attr(all(target_arch = "aarch64", target_feature = "neon"), path = "neon.rs")]
#[cfg_attr(cortex_m_fpu, path = "cortex_m.rs")]
mod target;

pub mod software;

pub use target::{fma_f32, fma_f64, sqrt_f32, sqrt_f64};

use crate::lane::{Ieee, Rounding};

/// A way to compute a fused multiply-add.
pub trait Unit: Copy + 'static {
    /// `a * b + c`, rounded once.
    fn fma<T: Ieee>(a: T, b: T, c: T) -> T;
}

/// The unit that any code may use. On x86-64 without `+fma` it checks the processor at each call.
#[derive(Clone, Copy)]
pub struct Portable;

impl Unit for Portable {
    #[inline(always)]
    fn fma<T: Ieee>(a: T, b: T, c: T) -> T {
        a.fma(b, c)
    }
}

/// A loop that is worth checking the processor once for. Its `run` must be `#[inline(always)]`.
pub trait Job {
    /// What the loop gives.
    type Output;
    /// Runs the loop with `unit`.
    fn run<U: Unit>(self, unit: U) -> Self::Output;
}

/// Runs `job` with the best instructions that this processor has, whatever the program was compiled for.
#[inline(always)]
pub fn accelerate<J: Job>(job: J) -> J::Output {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2", not(target_feature = "fma")))]
    return target::accelerate(job);
    #[cfg(not(all(target_arch = "x86_64", target_feature = "sse2", not(target_feature = "fma"))))]
    job.run(Portable)
}

/// Runs `sums[j] = fma(a[k], b[k * pitch + j], sums[j])` for each `k` in turn, and says whether it did. It does only
/// where a loop in assembly beats the compiler's: up to 8 sums of `f32` on a Cortex-M, where each `fma` is a call.
#[inline(always)]
#[allow(unused_variables)]
pub fn chains<T: crate::Element>(a: &[T], b: &[T], pitch: usize, sums: &mut [T]) -> bool {
    #[cfg(cortex_m_fpu)]
    return target::chains(a, b, pitch, sums);
    #[cfg(not(cortex_m_fpu))]
    false
}

macro_rules! rounding {
    ($($name:ident: $type:ty),*) => {$(
        /// A whole number near `a`, with the sign of `a`.
        ///
        /// Adding 2^p pushes the fraction out. Unlike the stable intrinsics, that vectorises, and on every target.
        #[inline(always)]
        pub fn $name(a: $type, rounding: Rounding) -> $type {
            const SHIFTER: $type = 1.0 / <$type>::EPSILON;
            let size = a.abs();
            let nearest = if size < SHIFTER { (size + SHIFTER) - SHIFTER } else { size };
            let signed = nearest.copysign(a);
            match rounding {
                Rounding::Nearest => signed,
                Rounding::Down => if signed > a { signed - 1.0 } else { signed },
                Rounding::Up => if signed < a { (signed + 1.0).copysign(a) } else { signed },
                Rounding::Zero => if nearest > size { nearest - 1.0 } else { nearest }.copysign(a),
            }
        }
    )*};
}

rounding!(round_f32: f32, round_f64: f64);

#[cfg(test)]
mod tests;
