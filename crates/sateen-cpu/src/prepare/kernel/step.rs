//! The instructions that a thread interprets. Most are one loop over a tile.

use super::node::Kind;
use super::pattern::Pattern;
use super::prefetch::Prefetch;
use crate::loops::copy::{Copier, CopyPlan};

/// The number of a value in a thread's table, which says where that value lies now.
pub type Slot = usize;

/// What a uniform value has in place of a level, as an index into `Tile::lanes`.
pub const UNIFORM: usize = 3;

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

/// What runs on a tile or a chunk, in this order.
pub struct Steps {
    pub prefetch: Option<Prefetch>,
    pub steps: Vec<Step>,
    pub stores: Vec<Store>,
}

/// A node with its place in a schedule. The fields that every tile needs come first, to take few cache lines.
#[repr(C)]
pub struct Step {
    pub slot: Slot,
    pub operands: Box<[Slot]>,
    /// The level of its lanes, or [`UNIFORM`].
    pub level: usize,
    /// How much its loop prefetches for each block.
    pub rate: usize,
    pub reading: Reading,
    /// Whether the slot has a buffer to itself, and the step is skipped while that still holds the right lanes.
    pub keep: bool,
    pub direct: Option<Direct>,
    /// The number of a reduction's tree.
    pub tree: usize,
    pub copier: Copier,
    pub kind: Kind,
    /// The copy that loads or broadcasts a whole tile, if that is one box.
    pub plan: Option<CopyPlan>,
}

/// How a loop can do the work of one of its list's stores, which is dense.
#[derive(Clone, Copy)]
pub struct Direct {
    pub store: usize,
    /// Whether it may write straight to memory, in a launch that does not stream.
    pub writes: bool,
    /// Whether later loops read its result, or loads that it might replace. It then writes only where no loop
    /// runs past the tile, in a launch where no store replaces a load.
    pub is_early: bool,
    /// Whether it may stream each block as it goes, in a launch that does.
    pub streams: bool,
}

pub struct Store {
    pub slot: Slot,
    pub pointer: usize,
    pub pattern: Pattern,
    pub copier: Copier,
    /// The copier for a launch in which no store replaces a load, if the store is best streamed.
    pub streamed: Option<Copier>,
    /// The copy of a whole tile, if that is one box.
    pub plan: Option<CopyPlan>,
    /// How much that copy prefetches for each block.
    pub rate: usize,
}
