//! How loops suit themselves to the processor. None of it changes a result.

use sateen_math::hardware::{Job, Portable, accelerate};

/// Whether the target has vector registers, which make it worth working on many results at once.
pub(crate) const SIMD: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

/// Runs a loop of about `work` machine operations, and looks for better instructions where that pays.
#[inline(always)]
pub(crate) fn run<J: Job>(work: usize, job: J) -> J::Output {
    if work >= 32 { accelerate(job) } else { job.run(Portable) }
}
