//! The instructions that a thread interprets. Most are one loop over a tile.

use sateen_math::Scalar;
use smallvec::SmallVec;

use super::pattern::Pattern;
use super::prefetch::Upcoming;
use crate::loops::chain::{Chain, Ending};
use crate::loops::copy::{Copier, CopyPlan};
use crate::loops::elementwise::Elementwise;

/// The number of a value in a thread's table, which says where that value lies now.
pub type Slot = usize;

/// What a uniform value has in place of a level, as an index into `Tile::lanes`.
pub const UNIFORM: usize = 3;

/// A pattern in the memory at one of the launch's pointers.
pub struct MemoryAccess {
    pub pointer: usize,
    pub pattern: Pattern,
    pub copier: Copier,
    /// The copy of a whole tile, if that is one box.
    pub plan: Option<CopyPlan>,
}

/// How a load leaves its lanes, and so how the loops that use it must go through theirs. A loop takes the last of these
/// that any of its operands has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reading {
    /// As consecutive whole blocks, in a buffer or in place.
    Whole,
    /// The whole blocks stay in place, and the lanes after them are copied to the same lanes of the buffer. A loop
    /// takes its last block from there.
    Split,
    /// The tile is rows of this many lanes with gaps between them, which stay in place. A loop takes one row at a time.
    /// Its last blocks overlap the ones before, so it cannot write over an operand. A chunk that has no `Tile::phase`
    /// is copied instead, and its loops go as for `Split`.
    Rows(usize),
}

/// A step gives its value to `slot`. `level` is the level of its lanes, or [`UNIFORM`], and `rate` is how much it
/// prefetches for each block. With `keep`, the slot has a buffer to itself, and the step is skipped while that buffer
/// still holds the right lanes.
#[rustfmt::skip]
#[repr(u8)]
pub enum Step {
    Scalar { slot: Slot, number: usize, copier: Copier },
    Constant { slot: Slot, value: Scalar, copier: Copier },
    Index { slot: Slot, pattern: Pattern, copier: Copier },
    /// Points the slot at the tile's elements, or copies them to its buffer. `shift` is a uniform position to add.
    Load { slot: Slot, memory: MemoryAccess, shift: Option<Slot>, keep: bool, reading: Reading, rate: usize },
    Gather { slot: Slot, pointer: usize, positions: Slot, level: usize, copier: Copier },
    Map { slot: Slot, work: Elementwise, operands: Box<[Slot]>, level: usize, rate: usize, reading: Reading, copier: Copier },
    /// Points the slot at the tile's first element, for a chain that broadcasts from there.
    Locate { slot: Slot, memory: MemoryAccess },
    /// Runs a chain: run by run, unless it is `flat`.
    Runs { slot: Slot, chain: Chain, operands: Box<[Slot]>, level: usize, flat: bool, rate: usize },
    /// Repeats the values of one level to fill the lanes of a deeper one.
    Broadcast { slot: Slot, source: Slot, levels: [usize; 2], copier: Copier, plan: CopyPlan, keep: bool },
    /// The chain that made the operand may have begun the work, by its `ending`.
    Reduce { tree: usize, operands: SmallVec<[Slot; 3]>, ending: Ending, rate: usize },
    /// Fills the prefetch queue, which has `length` entries at an offset in scratch memory.
    Prefetch { accesses: Vec<(MemoryAccess, Upcoming)>, queue: usize, length: usize },
    /// Has the next loop, which is the tile's last, write its result straight to memory if it can. It does not if the
    /// result `may_stream` and this launch streams.
    WriteInPlace { slot: Slot, memory: MemoryAccess, may_stream: bool, reading: Reading },
    /// Has the next loop stream each block of its result as it goes, if this launch streams and the tile is aligned.
    StreamAlong { slot: Slot, memory: MemoryAccess },
    /// Copies a slot to memory, unless its loop has put it there. If this launch streams, it uses the `streamed`
    /// copier.
    Store { slot: Slot, memory: MemoryAccess, streamed: Option<Copier> },
}
