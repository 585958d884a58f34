//! What programs are prepared for. It decides their speed, and no result.

use crate::isa::Isa;

/// The rough number of cycles that is worth waking one more thread for.
const CYCLES_PER_THREAD: usize = 25_000;

#[derive(Clone, Copy)]
pub struct Config {
    pub isa: Isa,
    /// The most threads for one task.
    pub threads: usize,
    /// The bytes of the last-level cache. A kernel that touches as many would push its own results out, so it streams
    /// them. One that touches a quarter as many finds few of them in the second-level cache, so it prefetches.
    pub cache_bytes: usize,
}

impl Config {
    /// How many threads a task of about `cycles` should use.
    pub fn threads_for(self, cycles: usize) -> usize {
        (cycles / CYCLES_PER_THREAD).clamp(1, self.threads)
    }
}
