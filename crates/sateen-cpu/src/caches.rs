//! What kernels take the processor's caches to be like. It decides their speed, and no result.

/// The traits of the caches that kernels are planned for.
#[derive(Clone, Copy)]
pub struct Caches {
    /// The bytes of the last cache. A kernel that touches as many would push its own results out, and streams them. One
    /// that touches a quarter finds few of them in the second-level cache, and prefetches.
    pub last: usize,
    /// Whether to prefetch from several pages in turn. Intel's own prefetcher follows each page apart, so that keeps
    /// more reads in flight than one stream does. AMD's follows the stream, and is slowed by it: there it is best to
    /// prefetch in order, and into the first-level cache.
    pub pages_in_turn: bool,
    /// Whether to stream large results. A core of Intel's Skylake, Cascade Lake or Cooper Lake servers writes past the
    /// cache more slowly than through it.
    pub streams: bool,
}

impl Caches {
    pub(crate) fn present() -> Caches {
        let model = intel_model();
        Caches { last: 1 << 25, pages_in_turn: model.is_some(), streams: model != Some(SKYLAKE_SERVER) }
    }
}

/// Family 6, model 0x55, as [`intel_model`] gives them.
const SKYLAKE_SERVER: u32 = 0x5_0650;

/// The family and model bits of the processor's signature, if it is Intel's.
#[cfg(target_arch = "x86_64")]
#[allow(unused_unsafe, reason = "older compilers need the block")]
fn intel_model() -> Option<u32> {
    // SAFETY: every such processor has this instruction, and these leaves.
    let [vendor, signature] = [0, 1].map(|leaf| unsafe { std::arch::x86_64::__cpuid(leaf) });
    (vendor.ebx == u32::from_le_bytes(*b"Genu")).then_some(signature.eax & 0xfff_0ff0)
}

#[cfg(not(target_arch = "x86_64"))]
fn intel_model() -> Option<u32> {
    None
}
