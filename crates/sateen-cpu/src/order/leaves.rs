//! Shortens a sum by index whose bins are few and full, without moving its values through memory.
//!
//! Each bin collects its values in a small buffer, a *leaf*. A full leaf is a subtree of the bin's sum, so its total can
//! stand for it: summing those totals by bin, in their order, gives the same bits.
//!
//! Each thread takes one stretch of the values. A count of the earlier stretches tells it how full each leaf is at its
//! start. Such a leaf lacks its first values, and is finished afterwards, at the *seam* between the two stretches.

use sateen_plan::Result;
use sateen_plan::order::Scatter;

use super::partition::bin_of;
use super::team::{CHUNK, Team, listed, take, zeros};
use super::tree::{Float, entry, tree};
use crate::hardware::inline::prefetch;

/// The least and the most values of a leaf, and the bytes that a thread's leaves should not, and must not, exceed.
const MIN_LEAF: usize = 16;
const MAX_LEAF: usize = 64;
const BYTES: usize = 1 << 18;
const MAX_BYTES: usize = 1 << 19;

/// One thread's work, in cache lines of its own.
#[repr(align(128))]
struct Stretch<'a, T, const W: usize, const N: usize> {
    /// The values of a leaf, a power of two.
    leaf: usize,
    leaves: &'a mut [[T; W]],
    /// For each bin: where in `leaves` its next value goes, and how many its first leaf lacks.
    next: Vec<u32>,
    lacks: Vec<u8>,
    /// Whether that leaf has yet to be filled. Once it is, it moves to `heads`.
    is_open: Vec<bool>,
    heads: &'a mut [[T; W]],
    /// Room for the totals of the other leaves, and how many there are.
    totals: &'a mut [[T; N]],
    count: usize,
}

/// Writes an entry for each leaf to `entries`, and gives their number; or `None` if the bins are not full enough for that
/// to pay. Both buffers have room for an entry for each value.
pub fn sum<T: Float, const W: usize, const N: usize>(
    team: Team,
    task: &Scatter,
    positions: &[i64],
    values: &[[T; W]],
    [entries, mut room]: [&mut [T]; 2],
) -> Result<Option<usize>> {
    let bins = task.reach.len();
    let threads = team.threads.min(task.count / (2 * MIN_LEAF * bins));
    if task.count < CHUNK || threads < team.threads.div_ceil(2) || bins * MIN_LEAF * size_of::<[T; W]>() > MAX_BYTES {
        return Ok(None);
    }
    let most = (task.count / (2 * threads * bins)).min(BYTES / (bins * size_of::<[T; W]>()));
    let (leaf, share) = (1 << most.clamp(MIN_LEAF, MAX_LEAF).ilog2(), task.count.div_ceil(threads));

    // Only the fills matter, so counts may wrap. All threads share the counting of all stretches but the last.
    let parts = positions.chunks(share).take(threads - 1).flat_map(|stretch| stretch.chunks(share.div_ceil(2)));
    let counts = team.map(Vec::from_iter(parts).into_iter(), |part| {
        let mut counts = zeros::<u8>(bins)?;
        for chunk in part.chunks(CHUNK) {
            team.check()?;
            tally(task, &mut counts, chunk);
        }
        Ok(counts)
    })?;
    let (mut starts, mut stretches) = (zeros::<u8>(bins)?, Vec::new());
    for thread in 0..threads {
        let [leaves, heads] = [0; 2].map(|_| take(&mut room, bins * leaf * W).as_chunks_mut().0);
        let totals = take(&mut room, share / leaf * N).as_chunks_mut().0;
        let next = listed(starts.iter().enumerate().map(|(bin, &start)| (bin * leaf) as u32 + u32::from(start)))?;
        let (lacks, is_open) = (listed(starts.iter().copied())?, listed(starts.iter().map(|&start| start > 0))?);
        stretches.push(Stretch::<T, W, N> { leaf, leaves, next, lacks, is_open, heads, totals, count: 0 });
        for counts in counts.iter().skip(2 * thread).take(2) {
            starts.iter_mut().zip(counts).for_each(|(start, &count)| *start = start.wrapping_add(count) % leaf as u8);
        }
    }
    team.each(
        stretches.iter_mut().zip(positions.chunks(share).zip(values.chunks(share))),
        |(stretch, (at, values))| {
            at.chunks(CHUNK).zip(values.chunks(CHUNK)).try_for_each(|(positions, values)| {
                stretch.collect(task, positions, values);
                team.check()
            })
        },
    )?;

    let (entries, mut count, mut earlier) = (entries.as_chunks_mut::<N>().0, 0, &[][..]);
    let mut push = |entry: [T; N]| (entries[count], count) = (entry, count + 1);
    for (Stretch { leaves, next, lacks, is_open, heads, totals, count, .. }, number) in stretches.iter_mut().zip(1..) {
        for (bin, (&lacks, &is_open)) in lacks.iter().zip(&*is_open).enumerate().filter(|(_, (lacks, _))| **lacks > 0) {
            let first = &mut (if is_open { &mut *leaves } else { &mut *heads })[bin * leaf..][..leaf];
            first[..lacks.into()].copy_from_slice(&earlier[bin * leaf..][..lacks.into()]);
            if !is_open {
                push(entry(bin, tree(first)));
            }
        }
        totals[..*count].iter().for_each(|&total| push(total));
        let unfinished = next.iter().enumerate().map(|(bin, &next)| (bin, &leaves[bin * leaf..next as usize]));
        for (bin, values) in unfinished.filter(|(_, values)| number == threads && !values.is_empty()) {
            push(entry(bin, tree(values)));
        }
        earlier = leaves;
    }
    Ok(Some(count))
}

impl<T: Float, const W: usize, const N: usize> Stretch<'_, T, W, N> {
    fn collect(&mut self, task: &Scatter, positions: &[i64], values: &[[T; W]]) {
        let mut done = 0;
        while let Some((count, bin)) =
            fill(task, self.leaf as u32 - 1, &mut self.next, self.leaves, &positions[done..], &values[done..])
        {
            let leaf = bin * self.leaf..(bin + 1) * self.leaf;
            (self.next[bin], done) = (leaf.start as u32, done + count);
            if std::mem::take(&mut self.is_open[bin]) {
                self.heads[leaf.clone()].copy_from_slice(&self.leaves[leaf]);
            } else {
                (self.totals[self.count], self.count) = (entry(bin, tree(&self.leaves[leaf])), self.count + 1);
            }
        }
    }
}

/// The bin that a position names, and its item among one for each bin, with one comparison. `first` is the lowest position.
#[inline(always)]
fn item_of<'a, T>(task: &Scatter, first: i64, items: &'a mut [T], position: i64) -> (usize, &'a mut T) {
    #[cold]
    #[inline(never)]
    fn outside<'a, T>(task: &Scatter, items: &'a mut [T], position: i64) -> (usize, &'a mut T) {
        let bin = bin_of(task)(position);
        (bin, &mut items[bin])
    }
    match position.wrapping_sub(first) as u64 {
        bin if bin < items.len() as u64 => (bin as usize, &mut items[bin as usize]),
        _ => outside(task, items, position),
    }
}

/// Counts the positions that name each bin, modulo 256.
fn tally(task: &Scatter, counts: &mut [u8], positions: &[i64]) {
    let first = task.reach.start as i64;
    for &position in positions {
        let count = item_of(task, first, counts, position).1;
        *count = count.wrapping_add(1);
    }
}

/// Puts values in their leaves until one of those is full. Gives how many values that took, and the bin. As a function
/// of its own, the loop keeps all it needs in registers.
#[inline(never)]
fn fill<V: Copy>(
    task: &Scatter,
    mask: u32,
    next: &mut [u32],
    leaves: &mut [V],
    at: &[i64],
    values: &[V],
) -> Option<(usize, usize)> {
    let first = task.reach.start as i64;
    for (number, (&position, &value)) in at.iter().zip(values).enumerate() {
        let (bin, next) = item_of(task, first, next, position);
        let place = *next;
        // Stores wait for their lines one after another, and prefetches do not.
        prefetch(leaves.as_ptr().wrapping_add(place as usize) as usize, 1);
        (*next, leaves[place as usize]) = (place + 1, value);
        if (place + 1) & mask == 0 {
            return Some((number + 1, bin));
        }
    }
    None
}
