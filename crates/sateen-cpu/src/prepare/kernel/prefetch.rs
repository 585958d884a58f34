//! Decides which cache lines to prefetch while a tile is computed, and which of its loops do that.
//!
//! A tile's loads come in one burst, and memory would then idle while the arithmetic runs. So each loop prefetches a
//! part of the next tile, in proportion to its own cost.

use sateen_plan::backend::Address;

use super::pattern::{Form, Pattern};
use super::tile::Tile;
use super::tiling::Tiling;
use crate::loops::BLOCK;
use crate::loops::copy::Dim;
use crate::loops::prefetch::{ENTRY, FIRST_LEVEL, LINE_PAIR};

/// The most accesses that are prefetched for.
pub const MAX_ACCESSES: usize = 12;

/// The bytes that cover the memory's delay. Lines from much further ahead would leave the first-level cache unread.
const NEAR: usize = 1 << 13;

/// The lines of one access that come after the present tile's.
pub struct Upcoming {
    /// The bytes from the tile's first element to where `lines` counts from.
    distance: isize,
    lines: Lines,
}

enum Lines {
    /// `count` consecutive pairs of lines, after skipping `lead` pairs.
    Consecutive { count: usize, lead: usize },
    /// The pairs of lines at these offsets in bytes.
    Listed(Vec<isize>),
}

/// The offsets in bytes, from a tile's first element, of pairs of lines that cover its elements of `size`.
fn cover(tile: &Tile<'_>, pattern: &Pattern, size: usize) -> Vec<isize> {
    fn each(dims: &[Dim], size: usize, start: isize, offsets: &mut Vec<isize>) {
        let [inner @ .., dim] = dims else { return offsets.push(start) };
        let stride = dim.from * size as isize;
        for i in (0..dim.extent as isize).step_by((LINE_PAIR / stride.unsigned_abs()).max(1)) {
            each(inner, size, start + i * stride, offsets);
        }
    }
    let mut offsets = Vec::new();
    tile.boxes(pattern, |position, _, dims| {
        dims.iter_mut().filter(|dim| dim.extent == 1).for_each(|dim| dim.from = 0);
        dims.sort_by_key(|dim| dim.from.unsigned_abs());
        let moving = &dims[dims.partition_point(|dim| dim.from == 0)..];
        each(moving, size, (position - tile.position(pattern)) * size as isize, &mut offsets);
    });
    offsets
}

impl Upcoming {
    /// `None` if prefetching would not help. `again` tells that an earlier pass has read this row, which is then in the
    /// cache, so that the next row is the one to fetch.
    pub fn new(tiling: &Tiling, pattern: &Pattern, size: usize, again: bool) -> Option<Upcoming> {
        let consecutive =
            |bytes: usize| Lines::Consecutive { count: bytes.div_ceil(LINE_PAIR), lead: bytes.div_ceil(LINE_PAIR) };
        let (lanes, tile) = (tiling.lanes(pattern.level), Tile::first(tiling));
        // Where the axes of level 1 cannot merge, each chunk has another shape in memory.
        let uneven = pattern.along.is_none() && tiling.chunks() > 1;
        let next = match uneven {
            true => {
                let mut second = Tile::first(tiling);
                second.enter_chunk(1);
                second.position(pattern) - tile.position(pattern)
            }
            false => pattern.next.unwrap_or(0),
        };
        if next == 0 {
            return None;
        }
        if pattern.form == Form::Dense && (lanes / 2..=lanes + BLOCK).contains(&(next as usize)) {
            let elements = if again && tiling.row * size <= 1 << 18 { pattern.next_tile } else { 0 };
            return Some(Upcoming { distance: elements * size as isize, lines: consecutive(lanes * size) });
        }
        // A tile that uses most lines up to the next tile counts as consecutive, in whatever order it reads them.
        let (offsets, span) = (cover(&tile, pattern, size), next * size as isize);
        if offsets.iter().all(|offset| (0..span).contains(offset)) && 5 * offsets.len() * LINE_PAIR >= 4 * span as usize
        {
            let short = (span as usize).next_multiple_of(LINE_PAIR) <= 8 * lanes * size;
            return short.then_some(Upcoming { distance: 0, lines: consecutive(span as usize) });
        }
        // Scattered elements keep the memory busy without help.
        let dense = offsets.len() * LINE_PAIR <= 4 * lanes * size;
        (dense && !uneven).then_some(Upcoming { distance: span, lines: Lines::Listed(offsets) })
    }

    /// Stays only [`NEAR`] bytes ahead, for a kernel of one loop that reads these lines in order.
    pub fn keep_near(&mut self) {
        if let Lines::Consecutive { lead, .. } = &mut self.lines {
            *lead = (NEAR / LINE_PAIR).min(*lead);
        }
    }

    /// The entries that it takes in a queue.
    pub fn entries(&self) -> usize {
        match &self.lines {
            Lines::Consecutive { count, .. } => *count,
            Lines::Listed(offsets) => offsets.len(),
        }
    }

    /// Whether this access, now at `address`, is close behind `other` in one array, and so finds its lines already
    /// fetched. In a stencil, all the shifted views but one are.
    #[inline]
    pub fn is_behind(&self, address: Address, other: &Upcoming, other_address: Address) -> bool {
        let consecutive = |access: &Upcoming| matches!(access.lines, Lines::Consecutive { .. });
        other_address.wrapping_sub(address).wrapping_sub(1) < 1 << 19 && consecutive(self) && consecutive(other)
    }

    /// Fills its entries of a queue, for the tile that starts at `address`.
    #[inline]
    pub fn list(&self, address: Address, entries: &mut [Address]) {
        let start = address.wrapping_add_signed(self.distance);
        match &self.lines {
            Lines::Consecutive { lead, .. } => {
                for (entry, pair) in entries.iter_mut().zip(start / LINE_PAIR + lead..) {
                    *entry = pair.wrapping_mul(LINE_PAIR) | FIRST_LEVEL;
                }
            }
            Lines::Listed(offsets) => {
                for (entry, &offset) in entries.iter_mut().zip(offsets) {
                    *entry = start.wrapping_add_signed(offset) & !FIRST_LEVEL;
                }
            }
        }
    }
}

/// Shares a queue's `entries` among loops, each given as its cost and its number of blocks, by the time that each
/// takes. Gives each loop's rate, and the entries that those rates use up, which rounding may make a few more.
pub fn rates(entries: usize, loops: &[(u32, usize)]) -> (Vec<usize>, usize) {
    let weight = |cost: u32| cost as usize + 2;
    let all: usize = loops.iter().map(|&(cost, blocks)| weight(cost) * blocks).sum();
    let mut rates: Vec<usize> = loops.iter().map(|&(cost, _)| entries * ENTRY * weight(cost) / all).collect();
    let mut total: usize = rates.iter().zip(loops).map(|(rate, (_, blocks))| rate * blocks).sum();
    while total < entries * ENTRY {
        let idleness = |&i: &usize| weight(loops[i].0) * 1024 / (2 * rates[i] + 1);
        let Some(idlest) = (0..loops.len()).rev().max_by_key(idleness) else { break };
        rates[idlest] += 1;
        total += loops[idlest].1;
    }
    (rates, total.div_ceil(ENTRY))
}
