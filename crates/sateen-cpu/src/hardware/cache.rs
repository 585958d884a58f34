//! What a loop does about the cache as it goes: prefetching, and streaming stores.
//!
//! Before a tile runs, the addresses to fetch are listed in a [`PrefetchQueue`]. Each loop takes a part of the list as
//! a [`Prefetcher`], so that fetching the next tile overlaps with this tile's arithmetic. A [`Streamer`] writes to
//! memory without first reading each line into the cache. Both are assembly, which keeps them out of the optimiser's
//! work on each of the many loops that hold them.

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
/// The bytes that one entry of a queue fetches.
pub const LINE_PAIR: usize = 2 * LINE;
/// Set in an entry, it asks an x86-64 processor to fetch into the first-level cache, and not just the second.
pub const FIRST_LEVEL: Address = 1;
/// The bytes of an entry. A *rate* is the bytes of the queue that a loop uses up for each block: `ENTRY` fetches a pair
/// of lines for each block, and `ENTRY / 2` for every second block.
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

    /// The entries that are left.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.rest.left / ENTRY
    }

    /// Takes the entries for a loop over `lanes` at `rate`, or as many as are left.
    #[inline(always)]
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
    entries: PhantomData<Span<'a>>,
}

impl Prefetcher<'_> {
    /// The same entries, spread over a loop over `times` as many lanes.
    pub fn spread(self, times: usize) -> Self {
        Prefetcher { step: self.step / times, ..self }
    }

    #[inline(always)]
    fn advance(&mut self, bytes: usize) {
        let bytes = bytes.min(self.left);
        (self.next, self.left) = (self.next + bytes, self.left - bytes);
    }

    /// Prefetches the entries that are due once the loop has done `lanes` more lanes.
    #[inline(always)]
    pub fn prefetch(&mut self, lanes: usize) {
        if self.step == 0 {
            return;
        }
        let first = (self.next + ENTRY - 1) & !(ENTRY - 1);
        self.advance(if lanes.is_multiple_of(BLOCK) { lanes / BLOCK * self.step } else { lanes * self.step / BLOCK });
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

/// Whether `isa` has streaming stores.
pub const fn can_stream(isa: Isa) -> bool {
    matches!(isa, Isa::Avx2 | Isa::Avx512)
}

/// A copy past the cache, which is made piece by piece. The default copies nothing.
#[derive(Clone, Copy, Default)]
pub struct Streamer<'a> {
    /// The ends of the source and the destination. The `left` bytes before them are valid, and the destination's start
    /// at a multiple of 32.
    ends: [Address; 2],
    left: usize,
    spans: PhantomData<SpanMut<'a>>,
}

impl<'a> Streamer<'a> {
    /// `to` is at the start of a cache line.
    #[inline(always)]
    pub fn new(from: Span<'a>, to: SpanMut<'a>, bytes: usize) -> Streamer<'a> {
        assert!(to.address().is_multiple_of(LINE), "a streamed store is aligned");
        let ends = [from.pointer_to(bytes) as Address + bytes, to.pointer_to(bytes) as Address + bytes];
        Streamer { ends, left: bytes, spans: PhantomData }
    }

    /// Copies the next `bytes`, a multiple of 32, if that many are left and the token's set [can stream](can_stream).
    #[inline(always)]
    pub fn stream<S: Target>(&mut self, _: S, bytes: usize) {
        if const { can_stream(S::ISA) } && bytes.is_multiple_of(32) && (1..=self.left).contains(&bytes) {
            self.left -= bytes;
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the token proves the instructions, and these bytes were among those left.
            unsafe {
                asm!(
                    "2: vmovups {vector:y}, [{from} + {at}]",
                    "vmovntps [{to} + {at}], {vector:y}",
                    "add {at}, 32",
                    "jnz 2b",
                    from = in(reg) self.ends[0] - self.left,
                    to = in(reg) self.ends[1] - self.left,
                    at = inout(reg) bytes.wrapping_neg() => _,
                    vector = out(xmm_reg) _,
                    options(nostack),
                );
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
