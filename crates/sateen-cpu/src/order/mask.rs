//! Sorts one row of `bool` by position: lists where the elements of the first kind lie, and then the others.

use sateen_math::DType;
use sateen_plan::Result;
use sateen_plan::order::Sort;

use super::team::{CHUNK, Team, take};
use crate::hardware::keys::SET_BITS_FIRST;
use crate::hardware::slices::cast_slice_mut;
use crate::isa::Isa;

/// The elements of a job.
const JOB: usize = 4 * CHUNK;

pub fn suits(task: &Sort) -> bool {
    task.dtype == DType::Bool && task.positions && task.rows == 1
}

pub fn run(team: Team, task: &Sort, source: &[u8], destination: &mut [u8]) -> Result<()> {
    let trues = team.map(source.chunks(JOB), |chunk| Ok(count_true(team.isa, chunk)))?;
    let (mut destination, mut jobs) = (cast_slice_mut::<u8, u64>(destination), Vec::new());
    for kind in [task.descending, !task.descending] {
        for (number, (chunk, &trues)) in source.chunks(JOB).zip(&trues).enumerate() {
            let count = (if kind { trues } else { chunk.len() - trues }).min(destination.len());
            jobs.extend((count > 0).then(|| (chunk, kind, (number * JOB) as u64, take(&mut destination, count))));
        }
    }
    team.each(jobs.into_iter(), |(chunk, kind, first, places)| {
        list(team.isa, chunk, kind, first, places);
        Ok(())
    })
}

/// How many of the elements are true. They are fewer than 2^32.
pub fn count_true(isa: Isa, elements: &[u8]) -> usize {
    // A sum of bytes takes the fewest vectors.
    let of_run = |run: &[u8]| u32::from(run.iter().map(|&byte| byte.min(1)).sum::<u8>());
    let (runs, rest) = elements.as_chunks::<128>();
    isa.run(
        #[inline(always)]
        || runs.iter().fold(of_run(rest), |count, run| count + of_run(run)) as usize,
    )
}

/// Fills `places` with the positions, counted from `first`, of the elements that are `kind`.
pub fn list(isa: Isa, elements: &[u8], kind: bool, first: u64, places: &mut [u64]) {
    isa.run(
        #[inline(always)]
        || fill(elements, kind, first, places),
    )
}

#[inline(always)]
fn fill(elements: &[u8], kind: bool, first: u64, places: &mut [u64]) {
    let (mut read, mut written) = (0, 0);
    // Eight positions are written for each eight elements, and those that do not count are written over later.
    while let (Some(block), Some(room)) =
        (elements[read..].first_chunk::<64>(), places[written..].first_chunk_mut::<64>())
    {
        let truths = (0..64).fold(0, |bits, lane| bits | u64::from(block[lane] != 0) << lane);
        let (bits, mut count) = (if kind { truths } else { !truths }, 0);
        if bits != 0 {
            for (byte, start) in bits.to_le_bytes().into_iter().zip((first + read as u64..).step_by(8)) {
                room[count..count + 8]
                    .copy_from_slice(&SET_BITS_FIRST[byte as usize].map(|bit| start + u64::from(bit)));
                count += byte.count_ones() as usize;
            }
        }
        (read, written) = (read + 64, written + count);
    }
    let absent = [u8::from(!kind); 16];
    let blocks = elements[read..].chunks(16).zip((first + read as u64..).step_by(16));
    for (block, start) in blocks.filter(|(block, _)| <[u8; 16]>::try_from(*block).ok() != Some(absent)) {
        for (&element, position) in block.iter().zip(start..) {
            let Some(place) = places.get_mut(written) else { return };
            (*place, written) = (position, written + usize::from((element != 0) == kind));
        }
    }
    // Nothing is left, unless another library has changed the elements since the count.
    places[written..].fill(first);
}
