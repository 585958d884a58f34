//! Prefetching from inside a loop, so that fetching the next tile overlaps with this tile's arithmetic.
//!
//! Before a tile runs, the addresses to fetch are listed in a [`PrefetchQueue`]. Each loop takes a part of the list as
//! a [`Prefetcher`], and works through that part as it goes. The prefetch is assembly, which keeps it out of the
//! optimiser's work on each of the many loops that hold it.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use std::arch::asm;

use sateen_plan::backend::Address;

use super::{BLOCK, LINE};

/// The bytes that one entry of a queue fetches.
pub const LINE_PAIR: usize = 2 * LINE;
/// Set in an entry, it asks an x86-64 processor to fetch into the first-level cache, and not just the second.
pub const FIRST_LEVEL: Address = 1;
/// The bytes of an entry. A *rate* is the bytes of the queue that a loop uses up for each block: `ENTRY` fetches a pair
/// of lines for each block, and `ENTRY / 2` for every second block.
pub const ENTRY: usize = size_of::<Address>();

/// A list in memory of addresses to prefetch, which need not be valid.
#[derive(Clone, Copy, Default)]
pub struct PrefetchQueue {
    pub next: Address,
    pub end: Address,
    /// The sixteenths by which to lower each rate, so that a list that is shorter than planned lasts the whole tile.
    pub slowdown: usize,
}

impl PrefetchQueue {
    /// The entries that are left.
    #[inline(always)]
    pub fn len(&self) -> usize {
        (self.end - self.next) / ENTRY
    }

    /// Takes the entries for a loop over `lanes` at `rate`, or as many as are left.
    #[inline(always)]
    pub fn take(&mut self, lanes: usize, rate: usize) -> Prefetcher {
        let (blocks, next, rate) = (lanes.div_ceil(BLOCK), self.next, rate - rate * self.slowdown / 16);
        let step = if blocks * rate > self.end - next { (self.end - next) / blocks } else { rate };
        self.next += blocks * step;
        Prefetcher { next, step }
    }
}

/// One loop's part of a [`PrefetchQueue`].
#[derive(Clone, Copy, Default)]
pub struct Prefetcher {
    next: Address,
    step: usize,
}

impl Prefetcher {
    /// The same entries, spread over a loop over `times` as many lanes.
    pub fn spread(self, times: usize) -> Prefetcher {
        Prefetcher { step: self.step / times, ..self }
    }

    /// Prefetches the entries that are due once the loop has done `lanes` more lanes.
    ///
    /// # Safety
    /// The queue is readable, and all calls together name no more lanes than the loop's blocks have.
    #[inline(always)]
    pub unsafe fn prefetch(&mut self, lanes: usize) {
        if self.step == 0 {
            return;
        }
        let first = (self.next + ENTRY - 1) & !(ENTRY - 1);
        self.next += if lanes.is_multiple_of(BLOCK) { lanes / BLOCK * self.step } else { lanes * self.step / BLOCK };
        if first >= self.next {
            return;
        }
        #[cfg(target_arch = "x86_64")]
        // SAFETY: reads the queue; a prefetch never faults.
        unsafe {
            asm!(
                "2: mov {piece}, [{next}]",
                "add {next}, 8",
                "test {piece:l}, {first_level}",
                "jnz 3f",
                "prefetcht1 [{piece}]",
                "prefetcht1 [{piece} + 64]",
                "cmp {next}, {end}",
                "jb 2b",
                "jmp 4f",
                "3: prefetcht0 [{piece}]",
                "prefetcht0 [{piece} + 64]",
                "cmp {next}, {end}",
                "jb 2b",
                "4:",
                first_level = const FIRST_LEVEL,
                end = in(reg) self.next,
                next = inout(reg) first => _,
                piece = out(reg) _,
                options(nostack, readonly),
            );
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: reads the queue; a prefetch never faults.
        unsafe {
            asm!(
                "2: ldr {piece}, [{next}], #8",
                "prfm pldl2keep, [{piece}]",
                "prfm pldl2keep, [{piece}, #64]",
                "cmp {next}, {end}",
                "b.lo 2b",
                end = in(reg) self.next,
                next = inout(reg) first => _,
                piece = out(reg) _,
                options(nostack, readonly),
            );
        }
    }
}
