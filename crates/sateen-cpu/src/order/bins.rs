//! Sums floats into bins of a few elements, in the order of `sum`: partitions the values until each bin's lie together,
//! and then sums those by the tree.
//!
//! One partition serves as many bins as the cache can take writes to. With more, each value travels as an *entry*, with its
//! bin, and the groups are partitioned again. A group or a bin with too many values for one thread is shared by all.

use std::ops::Range;

use sateen_math::DType;
use sateen_plan::Result;
use sateen_plan::order::Scatter;

use super::leaves;
use super::partition::{bin_of, bundles, partition};
use super::team::{CHUNK, Team, take};
use super::tree::{Float, add, entry, tree, tree_of_first};
use crate::hardware::slices::{cast_slice, cast_slice_mut};

/// The most values of a job, a power of two.
const JOB: usize = 4 * CHUNK;
/// The bits of a partition's digit: where all its values lie in the cache, and where they pass through to memory.
const CACHED_BITS: u32 = 13;
const STREAMED_BITS: u32 = 8;

/// Whether the bins are narrow, and few enough to visit them all.
pub fn suits(task: &Scatter) -> bool {
    matches!(task.dtype, DType::F32 | DType::F64) && task.width <= 4 && task.reach.len() / 4 <= task.count
}

pub fn workspace(task: &Scatter) -> usize {
    task.count.saturating_mul(2 * (task.width + 1) * task.dtype.size())
}

pub fn run(
    team: Team,
    task: &Scatter,
    destination: &mut [u8],
    positions: &[i64],
    values: &[u8],
    workspace: &mut [u8],
) -> Result<()> {
    macro_rules! by_width {
        ($T:ty) => {
            match task.width {
                1 => Sums::<$T, 1, 2>::run,
                2 => Sums::<$T, 2, 3>::run,
                3 => Sums::<$T, 3, 4>::run,
                _ => Sums::<$T, 4, 5>::run,
            }
        };
    }
    let run = if task.dtype == DType::F32 { by_width!(f32) } else { by_width!(f64) };
    run(team, task, destination, positions, values, workspace)
}

/// Sums into bins of `W` elements. An entry has `N`, one more: the last holds the bits of its bin within its group.
struct Sums<'a, T, const W: usize, const N: usize> {
    bins: &'a mut [[T; W]],
    fresh: bool,
}

impl<'a, T: Float, const W: usize, const N: usize> Sums<'a, T, W, N> {
    fn run(team: Team, task: &Scatter, to: &mut [u8], positions: &[i64], values: &[u8], room: &mut [u8]) -> Result<()> {
        let values = cast_slice::<u8, T>(values).as_chunks::<W>().0;
        let sums = Sums::<T, W, N> { bins: cast_slice_mut::<u8, T>(to).as_chunks_mut().0, fresh: task.fresh };
        let (first, second) = cast_slice_mut::<u8, T>(room).split_at_mut(task.count * N);
        if let Some(entries) = leaves::sum::<T, W, N>(team, task, positions, values, [first, second])? {
            return sums.add_entries(team, &mut first[..entries * N], &mut second[..entries * N]);
        }
        let bin_of = bin_of(task);
        let items = |range: Range<usize>| {
            positions[range.clone()]
                .iter()
                .zip(&values[range])
                .map(move |(&position, &value)| (bin_of(position), value))
        };
        sums.add(team, task.count, items, first)?.map_or(Ok(()), |groups| groups.add(team, first, second))
    }

    /// Adds `count` values, which `items` lists with their bins, by way of `room`. If the bins are too many, it only
    /// leaves groups of entries there.
    #[inline]
    fn add<I: Iterator<Item = (usize, [T; W])>>(
        self,
        team: Team,
        count: usize,
        items: impl Fn(Range<usize>) -> I + Sync,
        room: &mut [T],
    ) -> Result<Option<Groups<'a, T, W, N>>> {
        let bits = self.bins.len().next_power_of_two().ilog2();
        if bits <= if count <= JOB { CACHED_BITS } else { STREAMED_BITS } {
            let grouped = &mut room.as_chunks_mut().0[..count];
            let sizes = partition(team, self.bins.len(), items, grouped)?;
            return self.add_grouped(team, &sizes, grouped).map(|()| None);
        }
        let shift = (bits - STREAMED_BITS).clamp(STREAMED_BITS, u32::BITS - 1);
        let entry = move |(bin, value)| (bin >> shift, entry::<T, W, N>(bin & ((1 << shift) - 1), value));
        let (groups, entries) = (self.bins.len().div_ceil(1 << shift), &mut room.as_chunks_mut().0[..count]);
        let sizes = partition(team, groups, |range| items(range).map(entry), entries)?;
        Ok(Some(Groups { sums: self, shift, sizes }))
    }

    /// Adds entries, all of whose bins are among these. `spare` has room for as many.
    fn add_entries(self, team: Team, entries: &mut [T], spare: &mut [T]) -> Result<()> {
        let listed = entries.as_chunks::<N>().0;
        let item = |entry: &[T; N]| (entry[W].to_bin(), std::array::from_fn(|at| entry[at]));
        let groups = self.add(team, listed.len(), |range| listed[range].iter().map(item), spare)?;
        groups.map_or(Ok(()), |groups| groups.add(team, spare, entries))
    }

    /// Adds values that are grouped by bin, with `sizes` in each.
    fn add_grouped(mut self, team: Team, sizes: &[usize], mut values: &[[T; W]]) -> Result<()> {
        if values.len() <= JOB {
            self.add_alone(sizes, values);
            return Ok(());
        }
        let mut jobs = Vec::new();
        for (bins, size) in bundles(sizes, JOB) {
            let (sums, own) = (self.take(bins.len()), values.split_off(..size).expect("the sizes add up"));
            if size <= JOB {
                jobs.push((sums, &sizes[bins], own));
                continue;
            }
            let subtrees = team.map(own.chunks(JOB), |block| Ok(Some(tree(block))))?;
            sums.add_alone(&[subtrees.len()], &subtrees.into_iter().flatten().collect::<Vec<_>>());
        }
        team.each(jobs.into_iter(), |(sums, sizes, values)| {
            sums.add_alone(sizes, values);
            Ok(())
        })
    }

    fn add_alone(self, sizes: &[usize], mut values: &[[T; W]]) {
        for (bin, &size) in self.bins.iter_mut().zip(sizes) {
            let sum = match values.first_chunk() {
                Some(&next) if size <= 8 => tree_of_first(next, size),
                _ => tree(&values[..size]),
            };
            if self.fresh {
                *bin = sum.map(|part| part.blend(T::default(), u64::from(size > 0).wrapping_neg()));
            } else {
                // What lies between the elements of a view is not written, even with its own value.
                let mut nowhere = sum;
                let bin = std::hint::select_unpredictable(size > 0, bin, &mut nowhere);
                *bin = add(*bin, sum);
            }
            values = &values[size..];
        }
    }

    /// Cuts off the first bins, up to `count`.
    fn take(&mut self, count: usize) -> Sums<'a, T, W, N> {
        let count = count.min(self.bins.len());
        Sums { bins: take(&mut self.bins, count), fresh: self.fresh }
    }
}

/// Entries that are grouped by the bits of their bins above `shift`, with `sizes` in each group.
struct Groups<'a, T, const W: usize, const N: usize> {
    sums: Sums<'a, T, W, N>,
    shift: u32,
    sizes: Vec<usize>,
}

impl<T: Float, const W: usize, const N: usize> Groups<'_, T, W, N> {
    fn add(mut self, team: Team, mut entries: &mut [T], mut spare: &mut [T]) -> Result<()> {
        let (mut jobs, most) = (Vec::new(), (entries.len() / N / (4 * team.threads)).clamp(CHUNK, 4 * JOB));
        for (groups, size) in bundles(&self.sizes, most) {
            let sums = self.sums.take(groups.len() << self.shift);
            let (entries, spare) = (take(&mut entries, size * N), take(&mut spare, size * N));
            if size > most {
                sums.add_entries(team, entries, spare)?;
            } else {
                jobs.push((sums, &self.sizes[groups], entries, spare));
            }
        }
        // The groups of a job all use the start of its spare room, which so stays in the cache.
        team.each(jobs.into_iter(), |(mut sums, sizes, mut entries, spare)| {
            sizes.iter().try_for_each(|size| {
                team.check()?;
                let (entries, spare) = (take(&mut entries, size * N), &mut spare[..size * N]);
                sums.take(1 << self.shift).add_entries(team.alone(), entries, spare)
            })
        })
    }
}
