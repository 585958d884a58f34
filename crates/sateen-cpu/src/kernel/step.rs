//! What a thread's machine runs: each step is one loop over a tile.

use sateen_math::Scalar;
use smallvec::SmallVec;

use super::prefetch::Upcoming;
use super::tile::Walk;
use crate::loops::BLOCK;
use crate::loops::chain::{Chain, Ending};
use crate::loops::copy::{Mover, Route};
use crate::loops::elementwise::Elementwise;

/// The number of a value's entry in a thread's table.
pub type Slot = usize;

/// The place in `Tile::lanes` that a uniform value uses.
pub const UNIFORM: usize = 3;

/// The fewest lanes of a row that is read as [`Reading::Rows`], or that a chain takes as a run.
pub const MIN_ROW: usize = 4 * BLOCK;

/// A walk through the memory at one of the launch's pointers.
pub struct Memory {
    pub pointer: usize,
    pub walk: Walk,
    pub mover: Mover,
    /// The copy of a whole tile, if that is one box.
    pub route: Option<Route>,
}

/// How a load leaves its lanes, and so how the loops that use it must go through theirs. A loop has the greatest of its
/// operands' ways.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reading {
    /// As whole blocks in a row, in a buffer or in place.
    Whole,
    /// The whole blocks stay in place, and only the rest is copied to the same lanes of the buffer. A loop takes that
    /// last block from there.
    Split,
    /// The tile is rows of this many lanes, which stay in place. A loop takes one row at a time, with last blocks that
    /// overlap the ones before, so it cannot write over an operand. A chunk that has no `Tile::phase` is copied, and its
    /// loops go as for `Split`.
    Rows(usize),
}

/// When a loop writes a result.
#[derive(Clone, Copy)]
pub enum Turn {
    /// Before other steps, which may read it in whole blocks, or load what it would replace.
    Early,
    /// After all others, with this way through its lanes.
    Last(Reading),
}

/// `span` is a place in `Tile::lanes`, and `rate` how much to prefetch for each block. With `keep`, the slot
/// has a buffer to itself, and the step is skipped while that still holds the right lanes.
#[rustfmt::skip]
#[repr(u8)]
pub enum Step {
    Scalar { slot: Slot, number: usize, mover: Mover },
    Constant { slot: Slot, value: Scalar, mover: Mover },
    Index { slot: Slot, walk: Walk, mover: Mover },
    /// `shift` is a uniform position to add.
    Load { slot: Slot, memory: Memory, shift: Option<Slot>, keep: bool, reading: Reading, rate: usize },
    Gather { slot: Slot, pointer: usize, positions: Slot, span: usize, mover: Mover },
    Map { slot: Slot, work: Elementwise, operands: Box<[Slot]>, span: usize, rate: usize, reading: Reading, mover: Mover },
    /// Notes where the tile's first element lies.
    Origin { slot: Slot, memory: Memory },
    /// Runs a chain on the lanes of `level`: run by run, unless it is `flat`.
    Runs { slot: Slot, chain: Chain, operands: Box<[Slot]>, level: usize, flat: bool, rate: usize },
    /// Widens a kept load, unless the slot still holds those lanes.
    Widen { slot: Slot, work: Elementwise, source: Slot, memory: Memory },
    Expand { slot: Slot, source: Slot, levels: [usize; 2], mover: Mover, route: Route, keep: bool },
    /// The chain that made the operand may have begun the work, by its `ending`.
    Reduce { tree: usize, operands: SmallVec<[Slot; 3]>, ending: Ending, rate: usize },
    /// Fills the queue at an offset in scratch memory, which has `length` entries.
    Prefetch { accesses: Vec<Upcoming>, queue: usize, length: usize },
    /// Has the next loop write its slot straight to memory, if its `turn` allows and this launch does not stream it.
    Aim { slot: Slot, memory: Memory, may_stream: bool, turn: Turn },
    /// If this launch streams, notes that a slot's buffer is to go to memory.
    Owe { slot: Slot, memory: Memory },
    /// Has the next loop, of the lanes of `span`, stream what a slot owes.
    Carry { slot: Slot, span: usize },
    /// Streams whatever a slot still owes.
    Settle { slot: Slot, streamed: Mover },
    /// Writes a slot to memory, unless it is there or `owed`. `streamed` does that past the cache.
    Store { slot: Slot, memory: Memory, owed: bool, streamed: Option<Mover> },
}
