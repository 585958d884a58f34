//! Decides which cache lines to prefetch while a tile is computed, and which of its loops do that.
//!
//! A tile's loads come in one burst, and memory would then idle while the arithmetic runs. So each loop or copy
//! prefetches a part of the next tile, in proportion to its own cost.

use std::ops::Range;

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
    /// Whether any of them counts from the next tile.
    pub looks_ahead: bool,
    pub queue: usize,
    pub length: usize,
}

/// The lines of one access that come after the present tile's.
pub struct Upcoming {
    pub pointer: usize,
    pub pattern: Pattern,
    pub size: usize,
    /// The bytes to each entry's lines from the first element: of the present tile, or else of the next one.
    pub offsets: Vec<isize>,
    pub in_next_tile: bool,
}

/// The offsets of entries that cover a tile's elements, if it uses most of what they fetch.
fn cover(tile: &Tile<'_>, pattern: &Pattern, size: usize) -> Option<Vec<isize>> {
    /// Shorter gaps are fetched too.
    const GAP: isize = 2 * LINE as isize;
    let (mut stretches, mut is_aligned, size) = (Vec::<Range<isize>>::new(), true, size as isize);
    tile.boxes(pattern, |position, _, dims| {
        let (mut starts, mut bytes) = (vec![(position - tile.position(pattern)) * size], size);
        dims.sort_by_key(|dim| dim.from.abs());
        for dim in dims.iter() {
            let (stride, extent) = (dim.from * size, dim.extent as isize);
            if stride.abs() < bytes + GAP {
                starts.iter_mut().for_each(|start| *start += stride.min(0) * (extent - 1));
                bytes += stride.abs() * (extent - 1);
            } else {
                starts = (0..extent).flat_map(|index| starts.iter().map(move |start| start + index * stride)).collect();
                is_aligned &= stride % LINE as isize == 0;
            }
        }
        stretches.extend(starts.iter().map(|&start| start..start + bytes));
    });
    stretches.sort_by_key(|stretch| stretch.start);
    stretches.dedup_by(|next, last| (next.start < last.end + GAP).then(|| last.end = last.end.max(next.end)).is_some());
    // A stretch that starts within a line reaches into one more.
    let (mut offsets, more) = (Vec::new(), if is_aligned { 0 } else { LINE });
    for Range { start, end } in &stretches {
        let last = start + ((end - start) as usize + more).saturating_sub(NEAR_BYTES).next_multiple_of(LINE) as isize;
        offsets.extend((*start..last).step_by(NEAR_BYTES).chain([last]));
    }
    let is_used = stretches.iter().all(|stretch| stretch.end - stretch.start > GAP);
    (is_used && offsets.len() * NEAR_BYTES <= 8 * tile.lanes[pattern.level] * size as usize).then_some(offsets)
}

impl Upcoming {
    /// `None` unless the next tile or chunk lies in long stretches of memory. `again` tells that an earlier pass has
    /// read this row, which is then in the cache, so that the next row is the one to fetch.
    pub fn new(tiling: &Tiling, pointer: usize, pattern: &Pattern, size: usize, again: bool) -> Option<Upcoming> {
        let (lanes, tile, mut second) = (tiling.lanes(pattern.level), Tile::first(tiling), Tile::first(tiling));
        // Where the axes of level 1 cannot merge, each chunk has another shape in memory.
        let next = if pattern.along.is_none() && tiling.chunks() > 1 {
            second.enter_chunk(1);
            second.position(pattern) - tile.position(pattern)
        } else {
            pattern.next?
        };
        let in_next_tile = pattern.form == Form::Strided && tiling.chunks() == 1;
        let ahead = match pattern.form {
            _ if next == 0 => return None,
            _ if in_next_tile => 0,
            Form::Dense
                if again && tiling.row * size <= 1 << 18 && (lanes / 2..=lanes + BLOCK).contains(&(next as usize)) =>
            {
                next + pattern.next_tile
            }
            _ => next,
        };
        let mut offsets = cover(&tile, pattern, size)?;
        offsets.iter_mut().for_each(|offset| *offset += ahead * size as isize);
        Some(Upcoming { pointer, pattern: pattern.clone(), size, offsets, in_next_tile })
    }

    /// Stays only as far ahead as covers the memory's delay, for a kernel whose one loop reads these lines in order.
    pub fn keep_near(&mut self) {
        let less = (self.offsets.len() * NEAR_BYTES).saturating_sub(1 << 13) as isize;
        self.offsets.iter_mut().filter(|_| self.pattern.form == Form::Dense).for_each(|offset| *offset -= less);
    }
}

/// Shares a queue's `entries` among `loops` by the time that each takes. One that can prefetch is given as its cost and
/// its number of blocks. Gives each one's rate, and the entries that those use up, which rounding may make a few more.
pub fn rates(entries: usize, loops: &[Option<(u32, usize)>]) -> (Vec<usize>, usize) {
    let loops =
        Vec::from_iter(loops.iter().map(|each| each.map_or((0, 0), |(cost, blocks)| (cost as usize + 2, blocks))));
    let all: usize = loops.iter().map(|(weight, blocks)| weight * blocks).sum();
    let mut rates: Vec<usize> = loops.iter().map(|(weight, _)| entries * ENTRY * weight / all.max(1)).collect();
    let mut total: usize = rates.iter().zip(&loops).map(|(rate, (_, blocks))| rate * blocks).sum();
    while total < entries * ENTRY && all > 0 {
        let idleness = |&i: &usize| loops[i].0 * 1024 / (2 * rates[i] + 1);
        let Some(idlest) = (0..loops.len()).rev().max_by_key(idleness) else { break };
        rates[idlest] += 1;
        total += loops[idlest].1;
    }
    (rates, total.div_ceil(ENTRY))
}

#[test]
fn entries_cover_each_line_of_a_tile_unless_most_of_it_is_gaps() {
    use sateen_plan::Kernel;
    use sateen_plan::kernel::{Access, Axis, Body};

    let covered = |extents: [usize; 2], strides: [isize; 2]| {
        let (axes, access) =
            (vec![Axis { extent: 500, level: 0 }; 2], Access { offset: 0, strides: strides[..].into() });
        let tiling = Tiling::boxes(Kernel::new(Body::default().into(), axes, vec![access]), extents[..].into());
        let offsets = cover(&Tile::first(&tiling), &Pattern::new(&tiling, 0, 0), 4)?;
        let line = |byte: isize| byte.div_euclid(LINE as isize);
        for [i, j] in (0..extents[0] * extents[1]).map(|lane| [lane / extents[1], lane % extents[1]]) {
            let wanted = line(4 * (i as isize * strides[0] + j as isize * strides[1]));
            assert!(offsets.iter().any(|&offset| (0..4).contains(&(wanted - line(offset)))), "{strides:?}: {i}, {j}");
        }
        Some(offsets.len())
    };
    assert_eq!(covered([1, 448], [500, 1]), Some(7));
    assert_eq!(covered([4, 500], [502, 1]), Some(32), "short gaps are fetched too");
    assert_eq!(covered([128, 64], [1, 512]), Some(128));
    assert_eq!(covered([128, 64], [1, -501]), Some(192), "rows that start within a line");
    assert_eq!(covered([1, 256], [1000, 2]), Some(8));
    assert_eq!(covered([8, 64], [1, 512]), None);
    assert_eq!(covered([1, 256], [9000, 16]), None);
}
