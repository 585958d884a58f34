//! The precompiled vector loops that all work is made of. They know nothing of kernels, tiles or threads.
//!
//! Each module has safe functions that choose a loop, which `prepare` calls, and an argument type that says what memory
//! the loop needs, which `run` fills in.
//!
//! Arithmetic runs on whole *blocks* of 32 elements, so no loop has a scalar tail: a buffer has a block of *slack*
//! after its last element, and a tensor's memory is used in place only where no loop would run past it. Each loop
//! computes a block into a local array before it stores any of it, so the compiler can vectorise it even if it runs in
//! place.

// Other processors have no `Vector`, and so none of the loops that need one.
#![cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused))]

pub mod chain;
pub mod copy;
pub mod cumulative;
pub mod elementwise;
pub mod map;
mod numbers;
pub mod prefetch;
pub mod product;
pub mod reduce;
pub mod streaming;
pub mod target;
mod vector;

use sateen_plan::backend::Address;

/// The lanes of a block.
pub const BLOCK: usize = 32;
/// The bytes of a cache line.
pub const LINE: usize = 64;
/// The fewest lanes of a row that is worth a pass of a loop to itself.
pub const MIN_ROW: usize = 4 * BLOCK;

/// The bytes of a buffer for `lanes` elements of `size`, with its slack.
pub fn buffer_bytes(lanes: usize, size: usize) -> usize {
    (lanes + BLOCK) * size
}

/// The address `elements` of `size` away from `address`.
#[inline(always)]
pub fn offset(address: Address, elements: isize, size: usize) -> Address {
    address.wrapping_add_signed(elements.wrapping_mul(size as isize))
}

/// A pointer that steps through memory one block at a time.
#[derive(Clone, Copy, Default)]
pub struct BlockPtr {
    pub address: Address,
    /// The bytes from one block to the next. It is 0 for a *uniform* value, which is one block of equal lanes.
    pub step: usize,
}

impl BlockPtr {
    /// Consecutive elements of `size`.
    #[inline(always)]
    pub fn dense(address: Address, size: usize) -> BlockPtr {
        BlockPtr { address, step: BLOCK * size }
    }

    /// A lane of the present block.
    ///
    /// # Safety
    /// The block is readable and holds values of `T`.
    #[inline(always)]
    pub unsafe fn read<T>(self, lane: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { (self.address as *const T).add(lane).read_unaligned() }
    }

    /// Where a lane lies, of any block. Each lane of a uniform value is its first.
    #[inline(always)]
    pub fn lane(self, lane: usize) -> Address {
        self.address + lane * (self.step / BLOCK)
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        self.address = self.address.wrapping_add(self.step);
    }
}
