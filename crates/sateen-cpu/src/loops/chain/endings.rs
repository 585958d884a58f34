//! The loops around a chain, one for each `Ending`.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use sateen_plan::backend::Address;

use super::interpret::{Cursor, Work};
use crate::loops::BLOCK;
use crate::loops::map::Output;
use crate::loops::map::convert::to_halves;
use crate::loops::prefetch::Prefetcher;
use crate::loops::reduce::FAN;
use crate::loops::reduce::fold::{self, Sum};
use crate::loops::target::{Loop, Target};
use crate::loops::vector::Vector;

pub(super) struct Written<V, const LONG: usize, const SHORT: usize, const READS_HALVES: bool, const WRITES_HALVES: bool>(
    PhantomData<V>,
);

impl<V: Vector, const LONG: usize, const SHORT: usize, const READS_HALVES: bool, const WRITES_HALVES: bool> Loop
    for Written<V, LONG, SHORT, READS_HALVES, WRITES_HALVES>
{
    type Arguments = Work;

    #[inline(always)]
    unsafe fn run<S: Target>(work: &Work) {
        let Work { shape: [groups, runs, width], mut output, .. } = *work;
        let size = if WRITES_HALVES { size_of::<u16>() } else { size_of::<V::Element>() };
        let end = width.next_multiple_of(BLOCK);
        // SAFETY: `Chain::run` promises these blocks, and the loop is compiled only for sets that have `V`.
        unsafe {
            let mut cursor = Cursor::new(work);
            for run in 0..groups * runs {
                (cursor.run, cursor.lane) = (run, 0);
                let first = run * end;
                write::<S, V, LONG, READS_HALVES, WRITES_HALVES>(&mut cursor, [first, end], &mut output);
                if const { LONG > FAN && FAN > SHORT } {
                    write::<S, V, FAN, READS_HALVES, WRITES_HALVES>(&mut cursor, [first, end], &mut output);
                }
                if const { LONG > SHORT } {
                    write::<S, V, SHORT, READS_HALVES, WRITES_HALVES>(&mut cursor, [first, end], &mut output);
                }
                // The output is dense, so the next run overwrites the lanes that this one wrote past its end.
                output.address -= (end - width) * size;
            }
        }
    }
}

/// Writes `N` vectors at a time while they fit before the lane `end` of a run, which starts at the output's lane
/// `first`.
///
/// # Safety
/// As for [`Cursor::evaluate`] and [`Output::write`]. Only `f32` is written as halves.
#[inline(always)]
unsafe fn write<S: Target, V: Vector, const N: usize, const READS_HALVES: bool, const WRITES_HALVES: bool>(
    cursor: &mut Cursor<'_>,
    [first, end]: [usize; 2],
    output: &mut Output,
) {
    let blocks = N * V::LANES / BLOCK;
    while cursor.lane + N * V::LANES <= end {
        // SAFETY: the caller's promise.
        unsafe {
            let (x, done) = (cursor.evaluate::<S, V, N, READS_HALVES>(), (first + cursor.lane) / BLOCK);
            if WRITES_HALVES {
                let halves = (output.address as *mut [u16; 16]).add(done * BLOCK / 16);
                for number in 0..N * V::LANES / 16 {
                    halves
                        .add(number)
                        .write_unaligned(to_halves::<S>(x.as_ptr().cast::<[f32; 16]>().add(number).read()));
                }
                output.wrote::<S>(done, blocks, BLOCK * size_of::<u16>());
            } else {
                output.write::<S, _>(done, blocks, x);
            }
        }
        cursor.lane += N * V::LANES;
    }
}

pub(super) struct SumAlong<V, const LONG: usize, const SHORT: usize, const HALVES: bool>(PhantomData<V>);

impl<V: Vector, const LONG: usize, const SHORT: usize, const HALVES: bool> Loop for SumAlong<V, LONG, SHORT, HALVES> {
    type Arguments = Work;

    #[inline(always)]
    unsafe fn run<S: Target>(work: &Work) {
        let Work { shape: [groups, runs, width], output: Output { address, mut prefetcher, .. }, .. } = *work;
        // SAFETY: `Chain::run` promises these blocks, and the loop is compiled only for sets that have `V`.
        unsafe {
            let mut cursor = Cursor::new(work);
            for run in 0..groups * runs {
                let mut to = address + run * width / FAN * size_of::<V::Element>();
                (cursor.run, cursor.lane) = (run, 0);
                while cursor.lane + LONG * V::LANES <= width {
                    let x = cursor.evaluate::<S, V, LONG, HALVES>();
                    for &vectors in x.as_chunks().0 {
                        fold::tree::<V, Sum>(vectors, true).write(to, 0);
                        to += size_of::<V>();
                    }
                    prefetcher.prefetch(LONG * V::LANES);
                    cursor.lane += LONG * V::LANES;
                }
                let (rest, mut last) = (width - cursor.lane, MaybeUninit::<[V; LONG]>::uninit());
                if rest > 0 {
                    for block in 0..rest.div_ceil(BLOCK) {
                        last.as_mut_ptr()
                            .cast::<[V; SHORT]>()
                            .add(block)
                            .write(cursor.evaluate::<S, V, SHORT, HALVES>());
                        cursor.lane += BLOCK;
                    }
                    fold::pass::<V, Sum>([last.as_ptr() as Address, to], rest, true, &mut prefetcher);
                }
            }
        }
    }
}

pub(super) struct SumAcross<V, const LONG: usize, const SHORT: usize, const HALVES: bool>(PhantomData<V>);

impl<V: Vector, const LONG: usize, const SHORT: usize, const HALVES: bool> Loop for SumAcross<V, LONG, SHORT, HALVES> {
    type Arguments = Work;

    #[inline(always)]
    unsafe fn run<S: Target>(work: &Work) {
        let Work { shape: [groups, runs, width], output: Output { address, mut prefetcher, .. }, .. } = *work;
        let end = width.next_multiple_of(BLOCK);
        // SAFETY: `Chain::run` promises these blocks, and the loop is compiled only for sets that have `V`.
        unsafe {
            let mut cursor = Cursor::new(work);
            for group in 0..groups {
                let to = address + group * width * size_of::<V::Element>();
                (cursor.run, cursor.lane) = (group * runs, 0);
                columns::<S, V, LONG, HALVES>(&mut cursor, [runs, end], to, &mut prefetcher);
                if const { LONG > FAN && FAN > SHORT } {
                    columns::<S, V, FAN, HALVES>(&mut cursor, [runs, end], to, &mut prefetcher);
                }
                if const { LONG > SHORT } {
                    columns::<S, V, SHORT, HALVES>(&mut cursor, [runs, end], to, &mut prefetcher);
                }
            }
        }
    }
}

/// Writes the sums of `N` vectors at a time to a row at `to`, while they fit before the lane `end`.
///
/// # Safety
/// As for [`column`], and the row is writable.
#[inline(always)]
unsafe fn columns<S: Target, V: Vector, const N: usize, const HALVES: bool>(
    cursor: &mut Cursor<'_>,
    [runs, end]: [usize; 2],
    to: Address,
    prefetcher: &mut Prefetcher,
) {
    while cursor.lane + N * V::LANES <= end {
        let to = (to + cursor.lane * size_of::<V::Element>()) as *mut [V; N];
        // SAFETY: the caller's promise.
        unsafe { to.write_unaligned(column::<S, V, N, HALVES>(*cursor, runs, prefetcher)) };
        cursor.lane += N * V::LANES;
    }
}

/// The sums of `N` vectors over `runs` runs. The finished subtrees wait on a stack, largest first.
///
/// # Safety
/// As for [`Cursor::evaluate`], in each of those runs, of which there are 1 or more.
#[inline(always)]
unsafe fn column<S: Target, V: Vector, const N: usize, const HALVES: bool>(
    mut cursor: Cursor<'_>,
    runs: usize,
    prefetcher: &mut Prefetcher,
) -> [V; N] {
    let mut stack = [MaybeUninit::<[V; N]>::uninit(); u32::BITS as usize];
    let (mut top, mut done) = (stack.as_mut_ptr().cast::<[V; N]>(), 0);
    // SAFETY: the caller's promise. The stack holds a subtree for each set bit of `done`.
    unsafe {
        loop {
            let mut x = cursor.evaluate::<S, V, N, HALVES>();
            prefetcher.prefetch(N * V::LANES);
            let last = done + 1 == runs;
            for _ in 0..if last { done.count_ones() } else { done.trailing_ones() } {
                top = top.sub(1);
                for (x, &earlier) in x.iter_mut().zip(&*top) {
                    *x = V::add(earlier, *x);
                }
            }
            if last {
                return x;
            }
            top.write(x);
            (top, done, cursor.run) = (top.add(1), done + 1, cursor.run + 1);
        }
    }
}
