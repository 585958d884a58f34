//! Instructions for safe code on slices, which is written as closures and not as loops on spans.

use crate::isa::{Isa, TUNED};

impl Isa {
    /// Calls `work` with this set's instructions enabled, if it is present. They apply to what is inlined, so the closure
    /// and its loops are marked `#[inline(always)]`.
    #[inline]
    pub(crate) fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        match self {
            // SAFETY: the processor has the set.
            Isa::Avx2 if self.is_present() => return unsafe { avx2(work) },
            // SAFETY: as above.
            Isa::Avx512 if TUNED && self.is_present() => return unsafe { avx512(work) },
            _ => {}
        }
        work()
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
pub(super) fn avx2<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
pub(super) fn avx512<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// Starts to fetch the `bytes` from `address` on, which need not be valid.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch(address: usize, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for at in (0..bytes).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every such processor has this instruction, and a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.wrapping_add(at) as *const i8) };
    }
}
