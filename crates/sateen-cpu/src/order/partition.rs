//! Groups items by a small number, their *digit*, keeping the order within each group; and cuts groups into jobs.

use std::ops::Range;
use std::slice::IterMut;

use sateen_plan::Result;
use sateen_plan::order::Scatter;

use super::team::{CHUNK, Team, take};
use crate::hardware::inline::prefetch;

/// The most items of a job, which takes some 10 ms.
const MAX_JOB: usize = 1 << 22;

/// What turns a position into the number of its bin, counted from the first.
#[inline(always)]
pub fn bin_of(task: &Scatter) -> impl Fn(i64) -> usize + Copy + Sync {
    #[cold]
    fn outside(task: &Scatter, position: i64) -> usize {
        (task.bin(position) - task.reach.start) as usize
    }
    let (first, count) = (task.reach.start as i64, task.reach.len() as u64);
    move |position| match position.wrapping_sub(first) as u64 {
        bin if bin < count => bin as usize,
        _ => outside(task, position),
    }
}

/// Fills `destination` with the items in order of digit, and gives how many have each of the `digits`. `items` lists
/// those in a range of positions, each with its digit.
#[inline]
pub fn partition<T: Send, I: Iterator<Item = (usize, T)>>(
    team: Team,
    digits: usize,
    items: impl Fn(Range<usize>) -> I + Sync,
    mut destination: &mut [T],
) -> Result<Vec<usize>> {
    let length = destination.len();
    let count = |range| {
        let mut counts = vec![0; digits];
        items(range).for_each(|(digit, _)| counts[digit] += 1);
        counts
    };
    let job = length.div_ceil(2 * team.threads - 1).clamp(CHUNK, MAX_JOB);
    if length <= job {
        let (counts, mut end) = (count(0..length), 0);
        let mut next: Vec<usize> = counts.iter().map(|count| (end, end += count).0).collect();
        items(0..length).for_each(|(digit, item)| {
            destination[next[digit]] = item;
            next[digit] += 1;
        });
        return Ok(counts);
    }
    let job = length.div_ceil(length.div_ceil(job).next_multiple_of(team.threads));
    let ranges = (0..length).step_by(job).map(|start| start..length.min(start + job));
    let counts = team.map(ranges.clone(), |range| Ok(count(range)))?;
    let mut places: Vec<Vec<IterMut<T>>> = counts.iter().map(|_| Vec::with_capacity(digits)).collect();
    for digit in 0..digits {
        for (places, counts) in places.iter_mut().zip(&counts) {
            places.push(take(&mut destination, counts[digit]).iter_mut());
        }
    }
    team.each(ranges.zip(places), |(range, mut places)| {
        let places = &mut places[..];
        for (digit, item) in items(range) {
            // No place is missing, unless another library has changed the source since the count.
            if let Some(place) = places[digit].next() {
                // Too many streams are written for the processor to follow them.
                prefetch(std::ptr::from_mut(place) as usize + 64, 1);
                *place = item;
            }
        }
        Ok(())
    })?;
    Ok((0..digits).map(|digit| counts.iter().map(|counts| counts[digit]).sum()).collect())
}

/// Joins neighbouring groups while they have at most `most` items together, so a larger bundle is a single group. Gives
/// each bundle's groups, and its number of items.
pub fn bundles(sizes: &[usize], most: usize) -> impl Iterator<Item = (Range<usize>, usize)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let (start, mut total) = (end, *sizes.get(end)?);
        end += 1;
        while let Some(size) = sizes.get(end).filter(|&size| total + size <= most) {
            (end, total) = (end + 1, total + size);
        }
        Some((start..end, total))
    })
}

/// Cuts a list whose `group` never falls into stretches of whole groups. One of more than `most` items is a single group.
pub fn stretches(mut sorted: &[u64], most: usize, group: impl Fn(u64) -> u64) -> Vec<usize> {
    let mut lengths = Vec::new();
    while let Some(&item) = sorted.get(most) {
        let cut = group(item);
        let length = match sorted[..most].partition_point(|&item| group(item) < cut) {
            0 => sorted.partition_point(|&item| group(item) <= cut).max(1),
            before => before,
        };
        lengths.push(length);
        sorted = &sorted[length..];
    }
    lengths.extend((!sorted.is_empty()).then_some(sorted.len()));
    lengths
}
