//! What a loop does about the cache as it goes: prefetching, and streaming stores.
//!
//! Before a tile runs, the addresses to fetch are listed in a [`PrefetchQueue`]. Each loop takes a part of the list as
//! a [`Prefetcher`], so that fetching the next tile overlaps with this tile's arithmetic. A [`Streamer`] writes to
//! memory without first reading each line into the cache. Both use assembly, which keeps them out of the optimiser's
//! work on each of the many loops that hold them. For the same reason, what needs no vector instructions is `#[inline]`
//! and not `#[inline(always)]`: it is then optimised once, before it is inlined.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use std::arch::asm;
use std::marker::PhantomData;

use sateen_plan::backend::Address;

use super::span::{Span, SpanMut};
use super::target::Target;
use crate::isa::Isa;

/// The lanes of a *block*, the unit of every loop.
pub const BLOCK: usize = 32;
/// The bytes of a cache line.
pub const LINE: usize = 64;
/// The bytes that one entry of a queue fetches with [`Prefetcher::prefetch`], and with [`Prefetcher::prefetch_far`].
pub const NEAR_BYTES: usize = 4 * LINE;
pub const FAR_BYTES: usize = 2 * LINE;
/// The bytes of an entry. A *rate* is the bytes of the queue that a loop uses up for each block: `ENTRY` fetches an
/// entry for each block, and `ENTRY / 2` for every second block.
pub const ENTRY: usize = size_of::<Address>();

/// A list in memory of addresses to prefetch, which need not be valid.
#[derive(Clone, Copy, Default)]
pub struct PrefetchQueue<'a> {
    rest: Prefetcher<'a>,
    /// The sixteenths by which to lower each rate, so that a list that is shorter than planned lasts the whole tile.
    slowdown: usize,
}

impl<'a> PrefetchQueue<'a> {
    pub fn new(entries: Span<'a>, count: usize, slowdown: usize) -> PrefetchQueue<'a> {
        let next = entries.pointer_to(count.saturating_mul(ENTRY)) as Address;
        assert!(next.is_multiple_of(ENTRY), "a queue is aligned");
        PrefetchQueue { rest: Prefetcher { next, left: count * ENTRY, ..Prefetcher::default() }, slowdown }
    }

    /// The same list, with each entry added to `base`.
    #[inline]
    pub fn counted_from(self, base: Address) -> PrefetchQueue<'a> {
        PrefetchQueue { rest: Prefetcher { base, ..self.rest }, ..self }
    }

    /// The entries that are left.
    #[inline]
    pub fn len(&self) -> usize {
        self.rest.left / ENTRY
    }

    /// Takes the entries for a loop over `lanes` at `rate`, or as many as are left.
    #[inline]
    pub fn take(&mut self, lanes: usize, rate: usize) -> Prefetcher<'a> {
        let (blocks, rest, rate) = (lanes.div_ceil(BLOCK), self.rest, rate - rate * self.slowdown / 16);
        let step = if blocks * rate > rest.left { rest.left / blocks } else { rate };
        self.rest.advance(blocks * step);
        Prefetcher { step, ..rest }
    }
}

/// One loop's part of a [`PrefetchQueue`].
#[derive(Clone, Copy, Default)]
pub struct Prefetcher<'a> {
    /// The `left` bytes from `next` on are readable, and end at a multiple of [`ENTRY`].
    next: Address,
    left: usize,
    step: usize,
    /// What is added to each entry.
    base: Address,
    entries: PhantomData<Span<'a>>,
}

/// Prefetches the lines at some offsets from an address, with an instruction for x86-64 or a hint for Arm.
macro_rules! fetch {
    ($address:ident, $x86:literal $arm:literal: $($offset:literal)*) => {{
        let _ = $address;
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults.
        unsafe { asm!($(concat!($x86, " [{0} + ", $offset, "]"),)* in(reg) $address, options(nostack, preserves_flags, readonly)) };
        #[cfg(target_arch = "aarch64")]
        // SAFETY: as above.
        unsafe { asm!($(concat!("prfm ", $arm, ", [{0}, #", $offset, "]"),)* in(reg) $address, options(nostack, preserves_flags, readonly)) };
    }};
}

impl Prefetcher<'_> {
    /// The same entries, spread over a loop over `times` as many lanes.
    pub fn spread(self, times: usize) -> Self {
        Prefetcher { step: self.step / times, ..self }
    }

    /// Shares the entries for so many `lanes` between two loops over them, of which the second takes a quarter.
    #[inline]
    pub fn split(mut self, lanes: usize) -> [Self; 2] {
        let first = Prefetcher { step: self.step - self.step / 4, ..self };
        self.advance(lanes / BLOCK * first.step);
        [first, Prefetcher { step: self.step / 4, ..self }]
    }

    /// Whether it fetches anything.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.step > 0
    }

    #[inline]
    fn advance(&mut self, bytes: usize) {
        let bytes = bytes.min(self.left);
        (self.next, self.left) = (self.next + bytes, self.left - bytes);
    }

    /// Calls `fetch` with each entry that is due once the loop has done `lanes` more lanes.
    #[inline]
    fn each_due(&mut self, lanes: usize, fetch: impl Fn(Address)) {
        if self.step == 0 {
            return;
        }
        let mut entry = (self.next + ENTRY - 1) & !(ENTRY - 1);
        self.advance(lanes * self.step / BLOCK);
        while entry < self.next {
            // SAFETY: an aligned entry that starts within the queue ends within it.
            fetch(unsafe { (entry as *const Address).read_volatile() }.wrapping_add(self.base));
            entry += ENTRY;
        }
    }

    /// Fetches what is due after `lanes` more lanes into the first-level cache.
    #[inline]
    pub fn prefetch(&mut self, lanes: usize) {
        self.each_due(lanes, |at| fetch!(at, "prefetcht0" "pldl2keep": 0 64 128 192))
    }

    /// The same, into the second-level cache.
    #[inline]
    pub fn prefetch_far(&mut self, lanes: usize) {
        self.each_due(lanes, |at| fetch!(at, "prefetcht1" "pldl2keep": 0 64))
    }
}

/// Keeps the compiler from exchanging the loads before this with those after it. It likes to turn a row of them round,
/// and the processor then guesses wrongly which lines come next.
#[inline]
pub fn in_order() {
    std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst)
}

/// Whether `isa` has streaming stores.
pub const fn can_stream(isa: Isa) -> bool {
    matches!(isa, Isa::Avx2 | Isa::Avx512)
}

/// A copy past the cache, which is made piece by piece. The default copies nothing.
#[derive(Clone, Copy, Default)]
pub struct Streamer<'a> {
    /// The ends of the source and the destination. The `left` bytes before them are valid, and the destination's start
    /// at the start of a cache line.
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
    ends: [Address; 2],
    left: usize,
    spans: PhantomData<SpanMut<'a>>,
}

impl<'a> Streamer<'a> {
    /// `to` is at the start of a cache line.
    #[inline]
    pub fn new(from: Span<'a>, to: SpanMut<'a>, bytes: usize) -> Streamer<'a> {
        assert!(to.address().is_multiple_of(LINE), "a streamed store is aligned");
        let ends = [from.pointer_to(bytes) as Address + bytes, to.pointer_to(bytes) as Address + bytes];
        Streamer { ends, left: bytes, spans: PhantomData }
    }

    /// Whether it has anything left to copy.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.left > 0
    }

    /// Copies the whole cache lines among the next `bytes`, if the token's set [can stream](can_stream).
    #[inline(always)]
    pub fn stream<S: Target>(&mut self, _: S, bytes: usize) {
        if const { !can_stream(S::ISA) } || !self.is_active() {
            return;
        }
        let bytes = bytes.min(self.left) / LINE * LINE;
        if bytes > 0 {
            self.left -= bytes;
            #[cfg(target_arch = "x86_64")]
            macro_rules! lines {
                ($($copy:literal),*) => {
                    asm!("2:", $($copy,)* "add {at}, 64", "jnz 2b",
                        from = in(reg) self.ends[0] - self.left, to = in(reg) self.ends[1] - self.left,
                        at = inout(reg) bytes.wrapping_neg() => _, v = out(xmm_reg) _, options(nostack))
                };
            }
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the token proves the instructions, and these bytes were among those left.
            unsafe {
                if const { matches!(S::ISA, Isa::Avx512) } {
                    lines!("vmovups {v:z}, [{from} + {at}]", "vmovntps [{to} + {at}], {v:z}")
                } else {
                    lines!(
                        "vmovups {v:y}, [{from} + {at}]",
                        "vmovntps [{to} + {at}], {v:y}",
                        "vmovups {v:y}, [{from} + {at} + 32]",
                        "vmovntps [{to} + {at} + 32], {v:y}"
                    )
                }
            }
        }
    }
}

/// Orders this thread's streamed stores before its later ones, so that other threads see them.
#[inline]
pub fn fence() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has this instruction.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}
