//! Sums floats into wide or far-flung bins, in the order of `sum`: sorts the positions by bin, and then sums each bin's
//! rows by the tree, from where they lie. A bin with too many rows for one thread is shared by all.

use std::ops::Range;

use sateen_math::{DType, bf16, f16};
use sateen_plan::Result;
use sateen_plan::order::Scatter;

use super::argsort;
use super::partition::{bin_of, stretches};
use super::stored::{Stored, Wide};
use super::team::{CHUNK, Team, take};
use crate::hardware::inline::prefetch;
use crate::hardware::slices::{cast_slice, cast_slice_mut};

/// The most columns that are summed at once.
const STRIP: usize = 512;
/// How many rows ahead the values are fetched.
const AHEAD: usize = 8;

pub fn workspace(task: &Scatter) -> usize {
    task.count.saturating_mul(2 * size_of::<u64>())
}

pub fn run(
    team: Team,
    task: &Scatter,
    destination: &mut [u8],
    positions: &[i64],
    values: &[u8],
    workspace: &mut [u8],
) -> Result<()> {
    let (keys, bins) = cast_slice_mut::<u8, u64>(workspace).split_at_mut(task.count);
    let bin_of = bin_of(task);
    let bin = move |at: usize| bin_of(positions[at]) as u64;
    team.each(keys.chunks_mut(CHUNK).enumerate(), |(chunk, keys)| {
        keys.iter_mut().zip(chunk * CHUNK..).for_each(|(key, at)| *key = bin(at));
        Ok(())
    })?;
    let order = argsort::Rows { length: task.count, bits: task.reach.len().ilog2() + 1, rank: &bin };
    order.sort(team, keys, bins)?;
    team.each(keys.chunks_mut(CHUNK).zip(bins.chunks_mut(CHUNK)), |(keys, bins)| {
        for (key, place) in keys.iter_mut().zip(bins) {
            (*key, *place) = order.unpack(*key);
        }
        Ok(())
    })?;
    let sum = match task.dtype {
        DType::BF16 => sum::<bf16>,
        DType::F16 => sum::<f16>,
        DType::F32 => sum::<f32>,
        _ => sum::<f64>,
    };
    sum(team, task, destination, [keys, bins], values)
}

/// Sums the `rows` of the values, which are listed in order of their `bins`.
fn sum<S: Stored>(
    team: Team,
    task: &Scatter,
    destination: &mut [u8],
    [rows, bins]: [&[u64]; 2],
    values: &[u8],
) -> Result<()> {
    let (width, mut destination) = (task.width, cast_slice_mut::<u8, S::Bits>(destination));
    // Where most bins get nothing, their zeros are the larger part of the work.
    let is_cleared = task.fresh && task.reach.len() / 4 > task.count;
    if is_cleared {
        team.clear(cast_slice_mut(destination))?;
    }
    let sums =
        Sums::<S> { team, values: cast_slice(values), width, fresh: task.fresh, clears: task.fresh && !is_cleared };
    let most = (2 * CHUNK / (width + 8)).max(1);
    let crowded = (task.count / (4 * team.threads)).max(most).max(2 * CHUNK / STRIP);
    let (mut jobs, mut start, mut first) = (Vec::new(), 0, 0);
    for length in stretches(bins, most, |bin| bin) {
        let end = bins.get(start + length).map_or(task.reach.len(), |&bin| bin as usize);
        let job = Job { first, rows: &rows[start..][..length], bins: &bins[start..][..length] };
        let own = take(&mut destination, (end - first) * width);
        if length > crowded {
            sums.run(job, own, team)?
        } else {
            jobs.push((job, own))
        }
        (start, first) = (start + length, end);
    }
    team.each(jobs.into_iter(), |(job, own)| sums.run(job, own, team.alone()))
}

/// Rows of values with their bins, none of which comes before `first`.
struct Job<'a> {
    first: usize,
    rows: &'a [u64],
    bins: &'a [u64],
}

struct Sums<'a, S: Stored> {
    team: Team<'a>,
    values: &'a [S::Wide],
    width: usize,
    fresh: bool,
    /// Whether the bins that get nothing are yet to be set to zero.
    clears: bool,
}

impl<S: Stored> Sums<'_, S> {
    /// Does a job, whose bins are `own`.
    fn run(&self, job: Job, own: &mut [S::Bits], team: Team) -> Result<()> {
        let (width, strip) = (self.width, self.width.min(STRIP));
        let mut room = vec![S::Wide::default(); strip * (job.rows.len().ilog2() as usize + 2)];
        let (mut start, mut written) = (0, 0);
        for bin in job.bins.chunk_by(|a, b| a == b) {
            let (at, rows) = ((bin[0] as usize - job.first) * width, &job.rows[start..][..bin.len()]);
            self.fetch(&job.rows[start..], bin.len().min(AHEAD));
            if self.clears {
                own[written..at].fill(Default::default());
            }
            for (number, places) in own[at..at + width].chunks_mut(strip).enumerate() {
                let columns = number * strip..number * strip + places.len();
                let sum = match rows {
                    [row] => self.row(*row, &columns),
                    _ if team.threads > 1 => self.shared_tree(rows, &columns, &mut room).map(|()| &room[..])?,
                    _ => self.tree(rows, &columns, &mut room).map(|()| &room[..])?,
                };
                if self.fresh {
                    places.iter_mut().zip(sum).for_each(|(place, &sum)| *place = S::narrow(sum));
                } else {
                    let add = |old, sum| S::narrow(S::widen(old).plus(S::widen(S::narrow(sum))));
                    places.iter_mut().zip(sum).for_each(|(place, &sum)| *place = add(*place, sum));
                }
            }
            (start, written) = (start + bin.len(), at + width);
        }
        if self.clears {
            own[written..].fill(Default::default());
        }
        Ok(())
    }

    /// Prefetches the start of `count` rows, from some way on in the list.
    #[inline(always)]
    fn fetch(&self, rows: &[u64], count: usize) {
        for &row in rows.iter().skip(AHEAD).take(count) {
            let row = self.row(row, &(0..self.width.min(64)));
            prefetch(row.as_ptr() as usize, size_of_val(row));
        }
    }

    #[inline(always)]
    fn row(&self, row: u64, columns: &Range<usize>) -> &[S::Wide] {
        &self.values[row as usize * self.width + columns.start..][..columns.len()]
    }

    /// Puts the sum of some columns of the rows at the start of `room`, which holds as many for each level of the tree.
    fn tree(&self, rows: &[u64], columns: &Range<usize>, room: &mut [S::Wide]) -> Result<()> {
        let (sum, row) = (&mut room[..columns.len()], |row| self.row(row, columns));
        match *rows {
            [a] => sum.copy_from_slice(row(a)),
            [a, b] => sum.iter_mut().zip(row(a).iter().zip(row(b))).for_each(|(sum, (&a, &b))| *sum = a.plus(b)),
            [a, b, c, d] => {
                let (a, b, c, d) = (row(a), row(b), row(c), row(d));
                (0..sum.len()).for_each(|at| sum[at] = a[at].plus(b[at]).plus(c[at].plus(d[at])));
            }
            _ => {
                if rows.len() >= 1 << 10 {
                    self.team.check()?;
                } else if rows.len() == 4 * AHEAD {
                    self.fetch(rows, 3 * AHEAD);
                }
                let (left, right) = rows.split_at(rows.len().next_power_of_two() / 2);
                self.tree(left, columns, room)?;
                let (sum, rest) = room.split_at_mut(columns.len());
                self.tree(right, columns, rest)?;
                sum.iter_mut().zip(&*rest).for_each(|(sum, &right)| *sum = sum.plus(right));
            }
        }
        Ok(())
    }

    /// As [`Sums::tree`], with a few subtrees for each thread.
    fn shared_tree(&self, rows: &[u64], columns: &Range<usize>, room: &mut [S::Wide]) -> Result<()> {
        let (block, size) = (rows.len().div_ceil(8 * self.team.threads).next_power_of_two(), room.len());
        let subtrees = self.team.map(rows.chunks(block), |rows| {
            let mut room = vec![S::Wide::default(); size];
            self.tree(rows, columns, &mut room)?;
            room.truncate(columns.len());
            Ok(room)
        })?;
        let above = Sums::<S> { values: &subtrees.concat(), width: columns.len(), ..*self };
        above.tree(&(0..subtrees.len() as u64).collect::<Vec<_>>(), &(0..columns.len()), room)
    }
}
