//! Running sums and products of long rows, on all threads.
//!
//! Element `i` has the bits of the tree over elements `0..=i`: one whole subtree, a *carry*, for each set bit of `i`, joined
//! from the smallest. So a thread first scans a block alone. It then publishes the subtree that ends with that block,
//! waits for the earlier blocks' ones, and applies those while the block is still in its cache.

use std::sync::OnceLock;

use sateen_math::{DType, Op};
use sateen_plan::Result;
use sateen_plan::task::Cumulative;
use smallvec::SmallVec;

use super::team::{Team, listed, reserved};
use crate::hardware::cache::fence;
use crate::hardware::slices::{cast_slice, cast_slice_mut};
use crate::hardware::span::{Plain, Span, SpanMut};
use crate::loops::copy::Copier;

/// The elements of a block; of a part that is streamed at once; that are scanned in registers; and of a vector or two.
const BLOCK: usize = 1 << 14;
const PART: usize = 1 << 9;
const GROUP: usize = 64;
const LANES: usize = 16;

pub fn suits(scan: &Cumulative) -> bool {
    scan.inner == 1 && scan.length >= 4 * GROUP && !scan.dtype.is_complex()
}

/// The bytes of a block for each thread, in which results wait that are to be streamed.
pub fn workspace(scan: &Cumulative, threads: usize) -> usize {
    threads * BLOCK * scan.dtype.size()
}

/// With an empty `source`, it works in place.
pub fn run(
    team: Team,
    scan: &Cumulative,
    streamed: Option<Copier>,
    source: &[u8],
    destination: &mut [u8],
    workspace: &mut [u8],
) -> Result<()> {
    let rows = Rows { team, length: scan.length, streamed: streamed.filter(|_| !source.is_empty()), source, workspace };
    macro_rules! by_op {
        ($add:expr, $multiply:expr) => {
            if scan.op == Op::Multiply { rows.scan(destination, $multiply) } else { rows.scan(destination, $add) }
        };
    }
    match scan.dtype {
        DType::F32 => by_op!(|a: f32, b| a + b, |a: f32, b| a * b),
        DType::F64 => by_op!(|a: f64, b| a + b, |a: f64, b| a * b),
        DType::I32 | DType::U32 => by_op!(u32::wrapping_add, u32::wrapping_mul),
        _ => by_op!(u64::wrapping_add, u64::wrapping_mul),
    }
}

/// The numbers of the items that end the subtrees before item `number`, from the smallest: one for each of its set bits.
#[inline(always)]
fn earlier(number: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(number), |end| Some(end & end.wrapping_sub(1))).map_while(|end| end.checked_sub(1))
}

struct Rows<'a> {
    team: Team<'a>,
    length: usize,
    streamed: Option<Copier>,
    source: &'a [u8],
    workspace: &'a mut [u8],
}

impl Rows<'_> {
    fn scan<T: Plain + Default + Send + Sync>(
        self,
        to: &mut [u8],
        join: impl Fn(T, T) -> T + Copy + Sync,
    ) -> Result<()> {
        let Rows { team, length, streamed, source, workspace } = self;
        let (source, per_row) = (cast_slice::<u8, T>(source), length.div_ceil(BLOCK));
        let scan = |from: Option<&[T]>, block: &mut [T]| {
            team.isa.run(
                #[inline(always)]
                || scan_block(from, block, join),
            )
        };
        if length < BLOCK / 4 {
            let share = BLOCK / length * length;
            return team.each(cast_slice_mut::<u8, T>(to).chunks_mut(share).enumerate(), |(job, rows)| {
                let mut sources = source.get(job * share..).unwrap_or_default().chunks(length);
                rows.chunks_mut(length).for_each(|row| scan(sources.next(), row));
                Ok(())
            });
        }
        let rows = cast_slice_mut::<u8, T>(to).chunks_mut(length);
        let mut blocks = reserved(rows.len() * per_row)?;
        blocks.extend(rows.flat_map(|row| row.chunks_mut(BLOCK)));
        let subtrees = listed(blocks.iter().map(|_| OnceLock::new()))?;
        // Blocks are taken in order, and each is published before its job ends, so no wait is for ever.
        team.each_with((workspace, BLOCK * size_of::<T>()), blocks.into_iter().enumerate(), |buffer, (job, to)| {
            let (row, number) = (job / per_row, job % per_row);
            let from = source.get(row * length + number * BLOCK..).and_then(|rest| rest.get(..to.len()));
            let (block, to) = match streamed {
                Some(_) => (&mut cast_slice_mut(buffer)[..to.len()], to),
                None => (to, &mut [][..]),
            };
            scan(from, block);
            team.isa.run(
                #[inline(always)]
                || {
                    let mut earlier = earlier(number).map(|end| wait(&subtrees[row * per_row + end]));
                    let mut carries: SmallVec<[T; 32]> =
                        earlier.by_ref().take(number.trailing_ones() as usize).collect();
                    let total = carries.iter().fold(block[block.len() - 1], |sum, &carry| join(carry, sum));
                    subtrees[job].get_or_init(|| total);
                    carries.extend(earlier);
                    for (number, part) in block.chunks_mut(PART).enumerate() {
                        apply_all(part, &carries, join);
                        if let Some(copier) = streamed {
                            copier.copy_run(Span::of(part), SpanMut::of_mut(&mut to[number * PART..]), part.len());
                        }
                    }
                },
            );
            fence();
            Ok(())
        })
    }
}

/// Applies carries one after another, to one group at a time in registers.
#[inline(always)]
fn apply_all<T: Copy>(values: &mut [T], carries: &[T], join: impl Fn(T, T) -> T + Copy) {
    let (groups, rest) = values.as_chunks_mut::<GROUP>();
    for group in groups.iter_mut().filter(|_| !carries.is_empty()) {
        let mut values = *group;
        for &carry in carries {
            apply(&mut values, carry, join);
        }
        *group = values;
    }
    for &carry in carries {
        apply(rest, carry, join);
    }
}

/// The value that another thread is about to publish, which is seldom worth a sleep.
fn wait<T: Copy>(cell: &OnceLock<T>) -> T {
    let spin = |_| cell.get().ok_or_else(std::hint::spin_loop).ok();
    *(0..2000).find_map(spin).unwrap_or_else(|| cell.wait())
}

#[inline(always)]
fn apply<T: Copy>(values: &mut [T], carry: T, join: impl Fn(T, T) -> T) {
    values.iter_mut().for_each(|value| *value = join(carry, *value));
}

/// Scans a block as if it began a row.
#[inline(always)]
fn scan_block<T: Plain + Default>(from: Option<&[T]>, block: &mut [T], join: impl Fn(T, T) -> T + Copy) {
    let mut subtrees = [T::default(); BLOCK / GROUP];
    let (whole, mut last) = (block.len() / GROUP, [T::default(); GROUP]);
    let (groups, rest) = block.as_chunks_mut::<GROUP>();
    last[..rest.len()].copy_from_slice(from.map_or(rest, |from| &from[whole * GROUP..]));
    let sources = from.unwrap_or_default().as_chunks::<GROUP>().0;
    for number in 0..whole + usize::from(!rest.is_empty()) {
        let place = groups.get_mut(number).unwrap_or(&mut last);
        let mut values = *sources.get(number).unwrap_or(place);
        for lanes in values.as_chunks_mut::<LANES>().0 {
            *lanes = spread::<_, 8>(spread::<_, 4>(spread::<_, 2>(spread::<_, 1>(*lanes, join), join), join), join);
        }
        for (start, count) in [(LANES, LANES), (3 * LANES, LANES), (2 * LANES, 2 * LANES)] {
            let carry = values[start - 1];
            apply(&mut values[start..start + count], carry, join);
        }
        let smaller = earlier(number).take(number.trailing_ones() as usize);
        subtrees[number] = smaller.fold(values[GROUP - 1], |sum, end| join(subtrees[end], sum));
        for end in earlier(number) {
            apply(&mut values, subtrees[end], join);
        }
        *place = values;
    }
    rest.copy_from_slice(&last[..rest.len()]);
}

/// Joins the upper half of each `2 × HALF` lanes to the last lane of its lower half.
#[inline(always)]
fn spread<T: Copy, const HALF: usize>(lanes: [T; LANES], join: impl Fn(T, T) -> T) -> [T; LANES] {
    let mut result = lanes;
    for lane in 0..LANES {
        let joined = join(lanes[(lane & !(2 * HALF - 1)) + HALF - 1], lanes[lane]);
        result[lane] = if lane & HALF == 0 { lanes[lane] } else { joined };
    }
    result
}
