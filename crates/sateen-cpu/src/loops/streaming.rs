//! Streaming (non-temporal) stores, which write to memory without first reading each line into the cache.
//!
//! The copy is assembly, which keeps it out of the optimiser's work on each of the many loops that hold it.

use sateen_plan::backend::Address;

use crate::isa::Isa;

/// Whether `isa` has streaming stores.
pub const fn can_stream(isa: Isa) -> bool {
    matches!(isa, Isa::Avx2 | Isa::Avx512)
}

/// Copies `bytes`, a multiple of 32 and not 0, past the cache. Call [`fence`] before anything else uses them.
///
/// # Safety
/// The processor [can stream](can_stream), both ranges are valid, and `to` is a multiple of 32.
#[inline(always)]
pub unsafe fn stream(from: Address, to: Address, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promise.
    unsafe {
        std::arch::asm!(
            "2: vmovups {vector:y}, [{from} + {at}]",
            "vmovntps [{to} + {at}], {vector:y}",
            "add {at}, 32",
            "jnz 2b",
            from = in(reg) from + bytes,
            to = in(reg) to + bytes,
            at = inout(reg) bytes.wrapping_neg() => _,
            vector = out(xmm_reg) _,
            options(nostack),
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: the caller's promise.
    unsafe {
        std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, bytes);
    }
}

/// Orders this thread's streamed stores before whatever it does next.
pub fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has this instruction.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}
