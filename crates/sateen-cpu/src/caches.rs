//! What kernels take the processor's caches to be like. It decides their speed, and no result.

/// The traits of the caches that kernels are planned for.
#[derive(Clone, Copy)]
pub struct Caches {
    /// The bytes of the last cache. A kernel that touches as many would push its own results out, and streams them. One
    /// that touches a quarter finds few of them in the second-level cache, and prefetches.
    pub last: usize,
    /// Whether to prefetch from several pages in turn. Intel's own prefetcher follows each page apart, so that keeps
    /// more reads in flight than one stream does. AMD's follows the stream, and is slowed by it.
    pub pages_in_turn: bool,
}

impl Caches {
    pub(crate) fn present() -> Caches {
        Caches { last: 1 << 25, pages_in_turn: is_intel() }
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unused_unsafe, reason = "older compilers need the block")]
fn is_intel() -> bool {
    // SAFETY: every such processor has this instruction.
    unsafe { std::arch::x86_64::__cpuid(0) }.ebx == u32::from_le_bytes(*b"Genu")
}

#[cfg(not(target_arch = "x86_64"))]
fn is_intel() -> bool {
    false
}
