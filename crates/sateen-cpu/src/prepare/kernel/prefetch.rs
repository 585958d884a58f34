//! Decides which cache lines to prefetch while a tile is computed, and which of its loops do that.
//!
//! A tile's loads come in one burst, and memory would then idle while the arithmetic runs. So each loop prefetches a
//! part of the next tile, in proportion to its own cost.

use super::pattern::{Form, Pattern};
use super::tile::Tile;
use super::tiling::Tiling;
use crate::hardware::cache::{ENTRY, LINE, NEAR_BYTES};
use crate::loops::BLOCK;

/// The most accesses that are prefetched for.
pub const MAX_ACCESSES: usize = 12;

/// What to list in the queue, which has `length` entries at an offset in scratch memory.
pub struct Prefetch {
    pub accesses: Vec<Upcoming>,
    pub queue: usize,
    pub length: usize,
}

/// The lines of one access that come after the present tile's.
pub struct Upcoming {
    pub pointer: usize,
    pub pattern: Pattern,
    pub size: usize,
    /// The bytes from the tile's first element to the lines that so many `entries` of the queue fetch.
    pub distance: isize,
    pub entries: usize,
}

/// Whether a tile uses most of the lines in the `span` of bytes from its first element on, in whatever order.
fn fills(tile: &Tile<'_>, pattern: &Pattern, size: usize, span: isize) -> bool {
    let (mut pairs, mut within) = (0, true);
    tile.boxes(pattern, |position, _, dims| {
        let (mut last, mut count) = ((position - tile.position(pattern)) * size as isize, 1);
        within &= last >= 0;
        for dim in dims.iter().filter(|dim| dim.extent > 1 && dim.from != 0) {
            count *= dim.extent.div_ceil((2 * LINE / size / dim.from.unsigned_abs()).max(1));
            (last, within) = (last + (dim.extent as isize - 1) * dim.from * size as isize, within && dim.from > 0);
        }
        (pairs, within) = (pairs + count, within && last < span);
    });
    within && 5 * pairs * 2 * LINE >= 4 * span as usize
}

impl Upcoming {
    /// `None` unless the next tile or chunk takes one stretch of memory. `again` tells that an earlier pass has read
    /// this row, which is then in the cache, so that the next row is the one to fetch.
    pub fn new(tiling: &Tiling, pointer: usize, pattern: &Pattern, size: usize, again: bool) -> Option<Upcoming> {
        let (lanes, tile, mut second) = (tiling.lanes(pattern.level), Tile::first(tiling), Tile::first(tiling));
        // Where the axes of level 1 cannot merge, each chunk has another shape in memory.
        let next = if pattern.along.is_none() && tiling.chunks() > 1 {
            second.enter_chunk(1);
            second.position(pattern) - tile.position(pattern)
        } else {
            pattern.next?
        };
        let (skipped, bytes) = match pattern.form {
            _ if next == 0 => return None,
            Form::Dense if !(lanes / 2..=lanes + BLOCK).contains(&(next as usize)) => {
                (next - lanes as isize, lanes * size)
            }
            Form::Dense => (if again && tiling.row * size <= 1 << 18 { pattern.next_tile } else { 0 }, lanes * size),
            _ if next as usize <= 8 * lanes && fills(&tile, pattern, size, next * size as isize) => {
                (0, next as usize * size)
            }
            _ => return None,
        };
        let entries = bytes.div_ceil(NEAR_BYTES);
        let distance = skipped * size as isize + (entries * NEAR_BYTES) as isize;
        Some(Upcoming { pointer, pattern: pattern.clone(), size, distance, entries })
    }

    /// Stays only as far ahead as covers the memory's delay, for a kernel whose one loop reads these lines in order.
    pub fn keep_near(&mut self) {
        if self.pattern.form == Form::Dense {
            self.distance -= (self.entries * NEAR_BYTES).saturating_sub(1 << 13) as isize;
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
