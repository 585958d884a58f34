//! The precompiled vector loops that all work is made of. They know nothing of kernels, tiles or threads.
//!
//! Each module has functions that choose a loop, which `prepare` calls, and an argument type that says what memory the
//! loop works on, which `run` fills in.
//!
//! Arithmetic runs on whole *blocks* of 32 elements, so no loop has a scalar tail: a buffer has a block of *slack*
//! after its last element, and a tensor's memory is used in place only where no loop would run past it. Each loop
//! computes a block into a local array before it stores any of it, so the compiler can vectorise it even if it runs in
//! place.

// Other processors have no `Vector`, and so none of the loops that need one.
#![cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(unused))]

pub mod block;
pub mod chain;
pub mod copy;
pub mod cumulative;
pub mod layer;
pub mod map;
pub mod numbers;
pub mod product;
pub mod reduce;
pub mod registers;

pub use crate::hardware::cache::{BLOCK, LINE};

/// The fewest lanes of a row that is worth a pass of a loop to itself.
pub const MIN_ROW: usize = 4 * BLOCK;

/// The bytes of a buffer for `lanes` elements of `size`, with its slack.
pub fn buffer_bytes(lanes: usize, size: usize) -> usize {
    (lanes + BLOCK) * size
}
