//! Plans what to prefetch while a tile is computed, and which steps do it.
//!
//! A tile's loads come in one burst, and memory would then idle while the arithmetic runs. So the costly steps each
//! take a share of the lines that come next.

use sateen_plan::backend::Address;

use super::step::Memory;
use super::tile::{Form, Tile, Walk};
use super::tiling::Tiling;
use crate::Caches;
use crate::loops::copy::Side;
use crate::loops::traffic::{FIRST_LEVEL, PIECE, WHOLE};
use crate::loops::{BLOCK, offset};

/// The most accesses that one step prefetches for.
pub const MAX_ACCESSES: usize = 12;

/// The bytes that cover the memory's delay. Lines from much further ahead would leave the first-level cache unread.
const NEAR: usize = 1 << 13;

const PAGE: usize = 4096;
/// The pages that are fetched in turn, where the [`Caches`] gain by that.
const PAGES: usize = 4;

/// The offsets of the pieces in a window of those pages, in the order in which they are fetched.
static TURNS: [usize; PAGES * PAGE / PIECE] = {
    let (mut offsets, mut turn) = ([0; _], 0);
    while turn < offsets.len() {
        offsets[turn] = turn % PAGES * PAGE + turn / PAGES * PIECE;
        turn += 1;
    }
    offsets
};

/// The lines of one access that come after the present tile's.
pub struct Upcoming {
    pub memory: Memory,
    /// The elements from this tile to those lines.
    distance: isize,
    pieces: Pieces,
}

enum Pieces {
    /// This many, out of one long run: in order from a `lead` of so many on, or else from some pages ahead in turn.
    Consecutive { count: usize, lead: Option<usize> },
    /// At these offsets in bytes.
    Listed(Vec<isize>),
    /// Up to this many, found anew for each chunk, since chunks lie differently in rows whose axes do not step as one.
    Boxed(usize),
}

/// Covers a tile's elements of `size` with series of pieces. `visit` gets each one's offset in bytes from the position
/// `origin`, the bytes from one piece to the next, and their number.
fn cover(tile: &Tile<'_>, walk: &Walk, size: usize, origin: isize, visit: &mut impl FnMut(isize, isize, usize)) {
    fn each(sides: &[Side], size: usize, start: isize, visit: &mut impl FnMut(isize, isize, usize)) {
        let [inner @ .., side] = sides else { return visit(start, 0, 1) };
        let stride = side.from * size as isize;
        let together = (PIECE / stride.unsigned_abs()).max(1);
        let (step, count) = (stride * together as isize, side.extent.div_ceil(together));
        match inner {
            [] => visit(start, step, count),
            _ => (0..count as isize).for_each(|i| each(inner, size, start + i * step, visit)),
        }
    }
    tile.boxes(walk, |position, _, sides| {
        sides.iter_mut().filter(|side| side.extent == 1).for_each(|side| side.from = 0);
        sides.sort_by_key(|side| side.from.unsigned_abs());
        let moving = &sides[sides.partition_point(|side| side.from == 0)..];
        each(moving, size, (position - origin) * size as isize, visit);
    });
}

impl Upcoming {
    /// `again` tells that an earlier pass has read this row, so that it is the next row that is missing.
    pub fn new(tiling: &Tiling, memory: Memory, again: bool, caches: Caches) -> Option<Upcoming> {
        let (walk, size) = (&memory.walk, memory.mover.size);
        let run = |bytes: usize| {
            let count = bytes.div_ceil(PIECE);
            Pieces::Consecutive { count, lead: (!caches.pages_in_turn).then_some(count) }
        };
        let (lanes, tile) = (tiling.lanes(walk.level), Tile::first(tiling));
        let uneven = walk.along.is_none() && tiling.chunks() > 1;
        let next =
            if uneven { tile.following().map(|next| next.position(walk) - tile.position(walk)) } else { walk.next };
        let next = next.filter(|&next| next != 0)?;
        if walk.form == Form::Dense && (lanes / 2..=lanes + BLOCK).contains(&(next as usize)) {
            let distance = if again && tiling.row * size <= 1 << 18 { walk.next_tile } else { 0 };
            return Some(Upcoming { distance, pieces: run(lanes * size), memory });
        }
        let mut offsets = Vec::new();
        cover(&tile, walk, size, tile.position(walk), &mut |first, step, count| {
            offsets.extend((0..count as isize).map(|i| first + i * step));
        });
        // Tiles that use most lines up to the next tile make one long run, in whatever order they read it.
        let span = next * size as isize;
        if offsets.iter().all(|offset| (0..span).contains(offset)) && 5 * offsets.len() * PIECE >= 4 * span as usize {
            let short = (span as usize).next_multiple_of(PIECE) <= 8 * lanes * size;
            return short.then_some(Upcoming { distance: 0, pieces: run(span as usize), memory });
        }
        // Scattered elements keep the memory busy without help.
        let dense = offsets.len() * PIECE <= 4 * lanes * size;
        if uneven {
            let pieces = Pieces::Boxed(offsets.len() + offsets.len() / 16);
            return (dense && (walk.ends_densely(tiling) || tiling.staggered)).then_some(Upcoming {
                memory,
                distance: 0,
                pieces,
            });
        }
        dense.then_some(Upcoming { memory, distance: next, pieces: Pieces::Listed(offsets) })
    }

    /// Stays only a little ahead, for one loop that goes through these lines in order and does all the prefetching.
    pub fn keep_near(&mut self) {
        if let (Pieces::Consecutive { lead: Some(lead), .. }, Form::Dense) = (&mut self.pieces, self.memory.walk.form) {
            *lead = (NEAR / PIECE).min(*lead);
        }
    }

    pub fn pieces(&self) -> usize {
        match &self.pieces {
            Pieces::Consecutive { count, .. } | Pieces::Boxed(count) => *count,
            Pieces::Listed(offsets) => offsets.len(),
        }
    }

    /// Whether this access, now at `address`, runs close behind `other` through one array, and finds its lines fetched.
    #[inline]
    pub fn trails(&self, address: Address, other: &Upcoming, other_address: Address) -> bool {
        let consecutive = |access: &Upcoming| matches!(access.pieces, Pieces::Consecutive { .. });
        other_address.wrapping_sub(address).wrapping_sub(1) < 1 << 19 && consecutive(self) && consecutive(other)
    }

    /// Lists the pieces that follow `tile`, which starts at `address`. Spare entries get that address.
    #[inline]
    pub fn list(&self, tile: &Tile<'_>, address: Address, queue: &mut [Address]) {
        let start = offset(address, self.distance, self.memory.mover.size);
        match &self.pieces {
            Pieces::Consecutive { lead: Some(lead), .. } => {
                let pieces = (start / PIECE + lead..).map(|piece| piece.wrapping_mul(PIECE) | FIRST_LEVEL);
                queue.iter_mut().zip(pieces).for_each(|(entry, piece)| *entry = piece);
            }
            Pieces::Consecutive { lead: None, .. } => {
                let (mut piece, mut queue) = (start / PIECE, queue);
                while !queue.is_empty() {
                    let (window, turns) =
                        ((piece / TURNS.len() + 1).wrapping_mul(PAGES * PAGE), &TURNS[piece % TURNS.len()..]);
                    let own;
                    (own, queue) = queue.split_at_mut(turns.len().min(queue.len()));
                    own.iter_mut().zip(turns).for_each(|(entry, offset)| *entry = window | offset);
                    piece += own.len();
                }
            }
            Pieces::Listed(offsets) => {
                let pieces = offsets.iter().map(|&offset| start.wrapping_add_signed(offset) & !FIRST_LEVEL);
                queue.iter_mut().zip(pieces).for_each(|(entry, piece)| *entry = piece);
            }
            Pieces::Boxed(_) => {
                let (Memory { walk, mover, .. }, mut listed) = (&self.memory, 0);
                let mut enter = |first: isize, step: isize, count: usize| {
                    let (mut piece, end) = (start.wrapping_add_signed(first), queue.len().min(listed + count));
                    for entry in &mut queue[std::mem::replace(&mut listed, end)..end] {
                        (*entry, piece) = (piece & !FIRST_LEVEL, piece.wrapping_add_signed(step));
                    }
                };
                tile.following().inspect(|next| cover(next, walk, mover.size, tile.position(walk), &mut enter));
                queue[listed..].fill(start & !FIRST_LEVEL);
            }
        }
    }
}

/// Shares `pieces` among loops of the given costs and blocks, by the time that each takes. Gives each one's rate, and
/// the pieces that those come to.
pub fn rates(pieces: usize, loops: &[(u32, usize)]) -> (Vec<usize>, usize) {
    let weight = |cost: u32| cost as usize + 2;
    let all: usize = loops.iter().map(|&(cost, blocks)| weight(cost) * blocks).sum();
    let mut rates: Vec<usize> = loops.iter().map(|&(cost, _)| pieces * WHOLE * weight(cost) / all).collect();
    let mut total: usize = rates.iter().zip(loops).map(|(rate, (_, blocks))| rate * blocks).sum();
    while total < pieces * WHOLE {
        let room = |&i: &usize| weight(loops[i].0) * 1024 / (2 * rates[i] + 1);
        let Some(roomiest) = (0..loops.len()).rev().max_by_key(room) else { break };
        rates[roomiest] += 1;
        total += loops[roomiest].1;
    }
    (rates, total.div_ceil(WHOLE))
}
