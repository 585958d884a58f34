//! Sorts whole rows: turns their elements into keys, sorts those, and writes the values or positions that they stand for.

use sateen_plan::Result;
use sateen_plan::order::Sort;

use super::argsort;
use super::quicksort::{Key, MAX_ALONE};
use super::ranks::{Ranks, Word, with_word};
use super::team::{CHUNK, Team};
use crate::hardware::slices::{cast_slice, cast_slice_mut};

/// About how many elements of short rows are sorted together.
const BLOCK: usize = 1 << 12;
/// Longer rows are sorted one by one, so that the workspace does not grow with the threads.
const MAX_SHARED: usize = 1 << 20;
/// The most lanes of a network.
const LANES: usize = 16;

/// The rows that are sorted together, and how many such blocks are worked on at once, each by one thread or one by all.
fn blocks(&Sort { rows, length, .. }: &Sort, threads: usize) -> (usize, usize) {
    if length > MAX_ALONE && (rows < 4 * threads || length > MAX_SHARED) {
        return (1, 1);
    }
    let block = if length > BLOCK / 4 { 1 } else { (BLOCK / length).next_multiple_of(LANES).min(rows) };
    (block, threads.min(rows.div_ceil(block)))
}

/// The bytes of keys and spare places for one block.
fn block_bytes(task: &Sort, rows: usize) -> usize {
    (rows * task.length).saturating_mul(2 * task.result().size().max(size_of::<u32>()))
}

pub fn workspace(task: &Sort, threads: usize) -> usize {
    let (rows, count) = blocks(task, threads);
    block_bytes(task, rows).saturating_mul(count)
}

pub fn run(team: Team, task: &Sort, source: &[u8], destination: &mut [u8], workspace: &mut [u8]) -> Result<()> {
    let (rows, count) = blocks(task, team.threads);
    let (outer, inner) = if count == 1 { (team.alone(), team) } else { (team, team.alone()) };
    let sources = source.chunks(rows * task.length * task.dtype.size());
    let blocks = sources.zip(destination.chunks_mut(rows * task.keep * task.result().size()));
    outer.each_with((workspace, block_bytes(task, rows)), blocks, |buffers, (from, to)| {
        with_word!(task.dtype, W => match task.positions {
            true => positions::<W>(inner, task, cast_slice(from), cast_slice_mut(to), cast_slice_mut(buffers)),
            false => values::<W>(inner, task, cast_slice(from), cast_slice_mut(to), cast_slice_mut(buffers)),
        })
    })
}

/// Fills `to` with a function of `from`, and tells whether `notice` holds for any of that.
#[inline]
pub fn convert<A: Word, B: Word>(
    team: Team,
    from: &[A],
    to: &mut [B],
    function: impl Fn(A) -> B + Copy + Sync,
    notice: impl Fn(A) -> bool + Copy + Sync,
) -> Result<bool> {
    let noticed = team.map(from.chunks(CHUNK).zip(to.chunks_mut(CHUNK)), |(from, to)| {
        Ok(team.isa.run(
            #[inline(always)]
            move || {
                let mut any = false;
                for (&from, to) in from.iter().zip(to) {
                    (*to, any) = (function(from), any | notice(from));
                }
                any
            },
        ))
    })?;
    Ok(noticed.contains(&true))
}

/// The keys that are kept of each row, moved together.
fn kept<'a, K: Word>(&Sort { length, keep, .. }: &Sort, keys: &'a mut [K]) -> &'a [K] {
    let rows = keys.len() / length;
    if keep < length {
        (1..rows).for_each(|row| keys.copy_within(row * length..row * length + keep, row * keep));
    }
    &keys[..rows * keep]
}

fn positions<W: Word>(
    team: Team,
    task: &Sort,
    source: &[W],
    destination: &mut [u64],
    buffers: &mut [u64],
) -> Result<()> {
    let (keys, spare) = buffers[..2 * source.len()].split_at_mut(source.len());
    let ranks = Ranks::<W>::new(task.dtype, task.descending);
    convert(team, source, keys, move |bits| ranks.key(bits).into(), |_| false)?;
    let rank = &|at: usize| ranks.key(source[at]).into();
    let rows = argsort::Rows { length: task.length, bits: 8 * size_of::<W>() as u32, rank };
    rows.sort(team, keys, spare)?;
    keep_positions(team, kept(task, keys), destination, rows.mask())
}

fn keep_positions(team: Team, keys: &[u64], destination: &mut [u64], mask: u64) -> Result<()> {
    convert(team, keys, destination, move |key| key & mask, |_| false).map(drop)
}

fn values<W: Word<Key: Key>>(
    team: Team,
    task: &Sort,
    source: &[W],
    destination: &mut [W],
    buffers: &mut [W::Key],
) -> Result<()> {
    let (keys, spare) = buffers[..2 * source.len()].split_at_mut(source.len());
    let ranks = Ranks::<W>::new(task.dtype, task.descending);
    let signed = ranks.with_signed_zeros();
    let key = move |bits| Word::cut(signed.key(bits).into());
    let is_ambiguous = convert(team, source, keys, key, move |bits| ranks.is_ambiguous(bits))?;
    Key::sort(team, keys, spare, task.length)?;
    convert(team, kept(task, keys), destination, move |key| signed.bits(W::cut(key.into())), |_| false)?;
    if is_ambiguous {
        for (source, sorted) in source.chunks(task.length).zip(destination.chunks_mut(task.keep)) {
            ranks.ambiguous().into_iter().try_for_each(|key| restore(team, ranks, key, source, sorted))?;
        }
    }
    Ok(())
}

/// Copies the elements that have `key` to their places in a sorted row, in their own order and with their own bits.
fn restore<W: Word>(team: Team, ranks: Ranks<W>, key: W, source: &[W], sorted: &mut [W]) -> Result<()> {
    let [start, end] = [false, true]
        .map(|equal| sorted.partition_point(|&bits| ranks.key(bits) < key || (equal && ranks.key(bits) == key)));
    let (places, mut next) = (&mut sorted[start..end], 0);
    for chunk in source.chunks(CHUNK) {
        team.check()?;
        for &bits in chunk {
            let Some(place) = places.get_mut(next) else { return Ok(()) };
            (*place, next) = (bits, next + usize::from(ranks.key(bits) == key));
        }
    }
    Ok(())
}
