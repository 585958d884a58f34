//! The precompiled loops that all work is made of.
//!
//! Arithmetic runs on whole *blocks* of lanes, so no loop has a scalar tail: a buffer has slack after its last lane,
//! and a tensor's memory is used in place only where it ends with a block. Each loop computes a block into a local
//! array before it stores any of it, so the compiler can vectorise it even though it may run in place.

mod across;
mod along;
pub mod chain;
pub mod circle;
pub mod convert;
pub mod copy;
pub mod divisor;
pub mod elementwise;
pub mod fold;
mod integers;
pub mod map;
pub mod merge;
mod moments;
pub mod narrow;
pub mod numbers;
mod place;
mod plane;
mod power;
pub mod stagger;
pub mod tally;
pub mod traffic;
mod transpose;
mod twice;
mod vector;

use sateen_plan::backend::Address;

/// The lanes of a block.
pub const BLOCK: usize = 32;

/// The bytes of a buffer for `lanes` elements of `size`, with its slack.
pub fn buffer_bytes(lanes: usize, size: usize) -> usize {
    (lanes + BLOCK) * size
}

/// The address `elements` of `size` away from `address`.
#[inline(always)]
pub fn offset(address: Address, elements: isize, size: usize) -> Address {
    address.wrapping_add_signed(elements.wrapping_mul(size as isize))
}

/// A sequence of blocks in memory.
#[derive(Clone, Copy, Default)]
pub struct Stream {
    pub address: Address,
    /// The bytes from one block to the next. It is 0 for a *uniform* value, which is one block of equal lanes.
    pub step: usize,
}

impl Stream {
    /// Consecutive elements of `size`.
    #[inline(always)]
    pub fn dense(address: Address, size: usize) -> Stream {
        Stream { address, step: BLOCK * size }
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
