//! Finds the positions that sort ranks, by sorting 64-bit keys that hold a rank above a position. No two keys are equal,
//! so any sort of them is stable.
//!
//! Where both do not fit, a key holds only the rank's leading bits. The few neighbours that tie in those are then sorted
//! again by the bits that were dropped.

use sateen_plan::Result;

use super::partition::stretches;
use super::quicksort::Key;
use super::team::{CHUNK, Team, take};

/// Fewer ties than this go to a plain sort.
const FEW: usize = 512;

/// Rows of ranks, and the way back to one of them.
pub struct Rows<'a> {
    pub length: usize,
    /// No rank has more bits.
    pub bits: u32,
    /// The rank at a position, counted through all rows.
    pub rank: &'a (dyn Fn(usize) -> u64 + Sync),
}

impl Rows<'_> {
    /// The bits of a position.
    fn width(&self) -> u32 {
        self.length.next_power_of_two().ilog2()
    }

    /// What takes the position from a key.
    pub fn mask(&self) -> u64 {
        (1 << self.width()) - 1
    }

    /// The position that a key holds, and its rank.
    #[inline]
    pub fn unpack(&self, key: u64) -> (u64, u64) {
        let (position, width) = (key & self.mask(), self.width());
        (position, if self.bits + width > u64::BITS { (self.rank)(position as usize) } else { key >> width })
    }

    /// Replaces the ranks by sorted keys. `spare` is as long.
    pub fn sort(&self, team: Team, keys: &mut [u64], spare: &mut [u64]) -> Result<()> {
        let (length, width) = (self.length, self.width());
        let (least, most) = if self.bits + width > u64::BITS { extremes(team, keys)? } else { (0, 0) };
        let dropped = width.saturating_sub((most - least).leading_zeros());
        team.each(keys.chunks_mut(CHUNK).enumerate(), |(chunk, keys)| {
            let first = chunk * CHUNK % length;
            let (head, rest) = keys.split_at_mut(keys.len().min(length - first));
            team.isa.run(
                #[inline(always)]
                || {
                    for (first, row) in [(first, head)].into_iter().chain(rest.chunks_mut(length).map(|row| (0, row))) {
                        for (at, key) in row.iter_mut().enumerate() {
                            *key = (*key - least) >> dropped << width | (first + at) as u64;
                        }
                    }
                },
            );
            Ok(())
        })?;
        u64::sort(team, keys, spare, length)?;
        for (row, (keys, spare)) in keys.chunks_mut(length).zip(spare.chunks_mut(length)).enumerate() {
            Ties { rank: &|at| (self.rank)(row * length + at) - least, width, dropped }.sort(team, keys, spare)?;
        }
        Ok(())
    }
}

/// The least and the greatest rank.
fn extremes(team: Team, ranks: &[u64]) -> Result<(u64, u64)> {
    let join = |(least, most): (u64, u64), (low, high): (u64, u64)| (least.min(low), most.max(high));
    let parts = team.map(ranks.chunks(CHUNK), |ranks| {
        Ok(team.isa.run(
            #[inline(always)]
            || ranks.iter().fold((u64::MAX, 0), |both, &rank| join(both, (rank, rank))),
        ))
    })?;
    Ok(parts.into_iter().fold((u64::MAX, 0), join))
}

/// Sorted keys of one row, whose ranks lack their `dropped` last bits.
#[derive(Clone, Copy)]
struct Ties<'a> {
    rank: &'a (dyn Fn(usize) -> u64 + Sync),
    width: u32,
    dropped: u32,
}

impl Ties<'_> {
    /// Sorts each run of keys that tie.
    fn sort(self, team: Team, mut keys: &mut [u64], mut spare: &mut [u64]) -> Result<()> {
        if self.dropped == 0 {
            return Ok(());
        }
        if keys.len() <= CHUNK {
            for run in keys.chunk_by_mut(|a, b| (a ^ b) >> self.width == 0).filter(|run| run.len() > 1) {
                self.sort_run(team.alone(), run, &mut spare[..run.len()])?;
            }
            return Ok(());
        }
        let mut jobs = Vec::new();
        for length in stretches(keys, CHUNK, |key| key >> self.width) {
            let (keys, spare) = (take(&mut keys, length), take(&mut spare, length));
            if length > CHUNK { self.sort_run(team, keys, spare)? } else { jobs.push((keys, spare)) }
        }
        team.each(jobs.into_iter(), |(keys, spare)| self.sort(team, keys, spare))
    }

    fn sort_run(self, team: Team, run: &mut [u64], spare: &mut [u64]) -> Result<()> {
        let Ties { rank, width, .. } = self;
        let dropped = self.dropped.saturating_sub(u64::BITS - width);
        let refill = |keys: &mut [u64]| {
            for key in keys {
                let position = *key & ((1 << width) - 1);
                *key = (rank(position as usize) & ((1 << self.dropped) - 1)) >> dropped << width | position;
            }
            Ok(())
        };
        if run.len() < FEW {
            refill(run)?;
            run.sort_unstable();
        } else {
            team.each(run.chunks_mut(CHUNK), refill)?;
            if !run.is_sorted() {
                u64::sort(team, run, spare, run.len())?;
            }
        }
        Ties { dropped, ..self }.sort(team, run, spare)
    }
}
