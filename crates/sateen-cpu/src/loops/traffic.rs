//! Memory traffic that a loop does on the side, so that it overlaps with arithmetic: prefetching what later tiles will
//! load, and streaming finished blocks past the cache.
//!
//! Both are assembly, which keeps them out of the optimiser's work on each of the many loops that hold them.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use std::arch::asm;

use sateen_plan::backend::Address;

use super::BLOCK;
use crate::Isa;

/// The bytes of a cache line.
pub const LINE: usize = 64;
/// The bytes that one prefetch covers.
pub const PIECE: usize = 2 * LINE;
/// Set in a piece's address, it asks an x86-64 processor for the first-level cache.
pub const FIRST_LEVEL: Address = 1;
/// The blocks that a streamed store stays behind the loop that computes them: enough that it reads only
/// finished lanes of the tile, even of bytes.
pub const LAG: usize = 3;

/// The rate of one piece for each block. A rate counts bytes of a [`Queue`], so it can be a fraction of a piece.
pub const WHOLE: usize = size_of::<Address>();

/// Whether `isa` has streaming stores.
pub const fn can_stream(isa: Isa) -> bool {
    matches!(isa, Isa::Avx2 | Isa::Avx512)
}

/// A list in memory of the addresses of pieces to prefetch. Those need not be valid.
#[derive(Clone, Copy, Default)]
pub struct Queue {
    pub next: Address,
    pub end: Address,
    /// The sixteenths by which to lower each rate, so that a list shorter than planned still lasts.
    pub slack: usize,
}

impl Queue {
    /// The pieces that are left.
    #[inline(always)]
    pub fn len(&self) -> usize {
        (self.end - self.next) / WHOLE
    }

    /// Hands out a share at `rate` for each block of a loop over `lanes`, or as much as there is.
    #[inline(always)]
    pub fn take(&mut self, lanes: usize, rate: usize) -> Ahead {
        let (blocks, next, rate) = (lanes.div_ceil(BLOCK), self.next, rate - rate * self.slack / 16);
        let step = if blocks * rate > self.end - next { (self.end - next) / blocks } else { rate };
        self.next += blocks * step;
        Ahead { next, step }
    }
}

/// One loop's share of a [`Queue`].
#[derive(Clone, Copy, Default)]
pub struct Ahead {
    next: Address,
    step: usize,
}

impl Ahead {
    /// The same share, for a loop over `times` as many lanes.
    pub fn spread(self, times: usize) -> Ahead {
        Ahead { step: self.step / times, ..self }
    }

    /// Prefetches the share of `lanes` more lanes, into the second-level cache unless they ask for the [`FIRST_LEVEL`].
    ///
    /// # Safety
    /// The queue is readable, and all calls together name no more lanes than the loop's blocks have.
    #[inline(always)]
    pub unsafe fn prefetch(&mut self, lanes: usize) {
        if self.step == 0 {
            return;
        }
        let first = (self.next + WHOLE - 1) & !(WHOLE - 1);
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

/// Starts to fetch one line.
#[inline(always)]
pub fn prefetch(address: Address) {
    let address = address & !FIRST_LEVEL;
    // SAFETY: a queue of one piece.
    unsafe { Ahead { next: &raw const address as Address, step: WHOLE }.prefetch(BLOCK) }
}

/// A copy from a loop's output to memory. Once the loop has written [`LAG`] blocks, it streams one for each further
/// block. `from` lies less than a line into the output, and `to` starts a line; it is 0 if there is no such copy.
#[derive(Clone, Copy, Default)]
pub struct Spill {
    pub from: Address,
    pub to: Address,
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
        asm!(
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
