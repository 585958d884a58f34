//! Finds the first few of a sorted row without sorting it: only an element that beats the worst of the best so far
//! becomes a candidate, and the candidates are thinned out from time to time.

use sateen_plan::Result;
use sateen_plan::order::Sort;

use super::ranks::{Ranks, Word, with_word};
use super::team::{CHUNK, Team, reserved};
use crate::hardware::slices::{cast_slice, cast_slice_mut};
use crate::isa::Isa;

/// The elements that are compared with the limit at once.
const LANES: usize = 32;

/// A key above a position, so that the first of equals is the least.
type Candidate = u128;

/// Whether so few are kept that this beats a sort.
pub fn suits(&Sort { length, keep, .. }: &Sort) -> bool {
    length >= 256 && keep <= (length / 24).min(1 << 18)
}

pub fn run(team: Team, task: &Sort, source: &[u8], destination: &mut [u8]) -> Result<()> {
    let &Sort { dtype, rows, length, keep, .. } = task;
    let (block, written) = (CHUNK.div_ceil(length), keep * task.result().size());
    let (outer, inner) =
        if rows < 4 * team.threads && block == 1 { (team.alone(), team) } else { (team, team.alone()) };
    let blocks = source.chunks(block * length * dtype.size()).zip(destination.chunks_mut(block * written));
    outer.each(blocks, |(source, destination)| {
        let mut rows = source.chunks(length * dtype.size()).zip(destination.chunks_mut(written));
        rows.try_for_each(|(row, first)| with_word!(dtype, W => select::<W>(inner, task, cast_slice(row), first)))
    })
}

fn select<W: Word>(team: Team, task: &Sort, row: &[W], destination: &mut [u8]) -> Result<()> {
    let (ranks, keep, share) = (Ranks::new(task.dtype, task.descending), task.keep, row.len().div_ceil(team.threads));
    let of = |(number, part): (usize, &[W])| {
        let mut best = Best { candidates: reserved(2 * keep + 2 * LANES)?, keep, limit: None };
        for (chunk, elements) in part.chunks(CHUNK).enumerate() {
            team.check()?;
            best.offer(team.isa, ranks, elements, number * share + chunk * CHUNK);
        }
        Ok(best.candidates)
    };
    let mut best = if team.threads == 1 { of((0, row))? } else { reserved(2 * team.threads * (keep + LANES))? };
    if team.threads > 1 {
        best.extend(team.map(row.chunks(share).enumerate(), of)?.into_iter().flatten());
    }
    best.select_nth_unstable(keep - 1);
    best[..keep].sort_unstable();
    if task.positions {
        cast_slice_mut(destination).iter_mut().zip(best).for_each(|(place, best)| *place = best as u64);
    } else {
        let exact = |bits| if task.dtype.is_float() { bits } else { ranks.bits(ranks.key(bits)) };
        cast_slice_mut(destination).iter_mut().zip(best).for_each(|(place, best)| *place = exact(row[best as usize]));
    }
    Ok(())
}

struct Best<W> {
    candidates: Vec<Candidate>,
    keep: usize,
    /// A key that `keep` candidates are as good as, once there are so many.
    limit: Option<W>,
}

impl<W: Word> Best<W> {
    /// Takes in elements that lie from position `first` on, after all the earlier ones.
    fn offer(&mut self, isa: Isa, ranks: Ranks<W>, elements: &[W], first: usize) {
        let (blocks, rest) = elements.as_chunks::<LANES>();
        isa.run(
            #[inline(always)]
            || {
                for (number, block) in blocks.iter().enumerate() {
                    let mut better = u32::MAX;
                    if let Some(limit) = self.limit {
                        better =
                            (0..LANES).fold(0, |bits, lane| bits | u32::from(ranks.key(block[lane]) < limit) << lane);
                    }
                    if better != 0 {
                        self.add(ranks, block, better, first + number * LANES);
                    }
                }
            },
        );
        self.add(ranks, rest, (1 << rest.len()) - 1, first + blocks.len() * LANES);
    }

    /// Adds the elements of a block that `lanes` has a bit for.
    #[inline(never)]
    fn add(&mut self, ranks: Ranks<W>, block: &[W], mut lanes: u32, first: usize) {
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            self.candidates.push(u128::from(ranks.key(block[lane]).into()) << 64 | (first + lane) as u128);
            lanes &= lanes - 1;
        }
        if self.candidates.len() >= 2 * self.keep + LANES / 4 {
            self.limit = Some(W::cut((*self.candidates.select_nth_unstable(self.keep - 1).1 >> 64) as u64));
            self.candidates.truncate(self.keep);
        }
    }
}
