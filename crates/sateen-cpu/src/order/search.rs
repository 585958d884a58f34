//! Finds the places of values in sorted rows. Several searches take each step together, so that their loads overlap.

use sateen_plan::Result;
use sateen_plan::order::Search;

use super::ranks::{Ranks, Word, with_word};
use super::sort::convert;
use super::team::Team;
use crate::hardware::slices::{cast_slice, cast_slice_mut};

/// The searches that run side by side, and those of a job.
const LANES: usize = 16;
const JOB: usize = 1 << 11;

/// The bytes for the keys of the sorted elements, where making those once is quicker than at each step.
pub fn workspace(&Search { dtype, rows, length, count, .. }: &Search) -> usize {
    if !dtype.is_integer() && count >= length / 4 { rows * length * dtype.size() } else { 0 }
}

pub fn run(team: Team, task: &Search, [sorted, values]: [&[u8]; 2], places: &mut [u8], keys: &mut [u8]) -> Result<()> {
    with_word!(task.dtype, W => {
        let (ranks, mut sorted, values) = (Ranks::<W>::new(task.dtype, false), cast_slice(sorted), cast_slice(values));
        let mut offset = task.dtype.is_integer().then(|| ranks.key(0));
        if !keys.is_empty() {
            convert(team, sorted, cast_slice_mut::<u8, W>(keys), move |bits| ranks.key(bits), |_| false)?;
            (sorted, offset) = (cast_slice(keys), Some(0));
        }
        team.each(values.chunks(JOB).zip(cast_slice_mut(places).chunks_mut(JOB)).enumerate(), |(job, (values, places))| {
            search::<W>(task, (sorted, offset), job * JOB, values, places);
            Ok(())
        })
    })
}

/// Searches for the values from number `first` on. With an `offset`, a sorted element's key differs from it in those bits.
fn search<W: Word>(task: &Search, (sorted, offset): (&[W], Option<W>), first: usize, values: &[W], places: &mut [u64]) {
    let ranks = Ranks::<W>::new(task.dtype, false);
    let (mut row, mut left) = (first / task.count * task.length, task.count - first % task.count);
    for (values, places) in values.chunks(LANES).zip(places.chunks_mut(LANES)) {
        let (mut keys, mut rows) = ([W::default(); LANES], [0; LANES]);
        for (lane, &value) in values.iter().enumerate() {
            (keys[lane], rows[lane]) = (ranks.key(value), row);
            (row, left) = if left == 1 { (row + task.length, task.count) } else { (row, left - 1) };
        }
        let ends = match (offset, task.right) {
            (Some(offset), false) => bisect(sorted, rows, task.length, |lane, bits| bits ^ offset < keys[lane]),
            (Some(offset), true) => bisect(sorted, rows, task.length, |lane, bits| bits ^ offset <= keys[lane]),
            (None, false) => bisect(sorted, rows, task.length, |lane, bits| ranks.key(bits) < keys[lane]),
            (None, true) => bisect(sorted, rows, task.length, |lane, bits| ranks.key(bits) <= keys[lane]),
        };
        places.iter_mut().enumerate().for_each(|(lane, place)| *place = (ends[lane] - rows[lane]) as u64);
    }
}

/// The steps of `Search::run`, in the rows of `length` elements that begin at `starts`.
#[inline(always)]
fn bisect<W: Word>(
    sorted: &[W],
    mut starts: [usize; LANES],
    mut length: usize,
    lies_before: impl Fn(usize, W) -> bool,
) -> [usize; LANES] {
    while length > 1 {
        for (lane, start) in starts.iter_mut().enumerate() {
            let middle = *start + length / 2;
            *start = std::hint::select_unpredictable(lies_before(lane, sorted[middle]), middle, *start);
        }
        length = length.div_ceil(2);
    }
    std::array::from_fn(|lane| starts[lane] + usize::from(lies_before(lane, sorted[starts[lane]])))
}
