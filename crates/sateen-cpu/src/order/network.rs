//! A bitonic sorting network on vectors, which sorts each lane on its own. It takes several rounds at a time in registers.

use crate::hardware::keys::Vectors;

/// The most lines of a network.
pub const MAX_LINES: usize = 128;
/// The neighbouring lines that are sorted or merged in registers.
const BLOCK: usize = 8;

/// Line `i` holds key `i` of every lane.
#[repr(align(64))]
pub struct Lines<K, const N: usize>(pub [[K; N]; MAX_LINES]);

impl<K: Copy, const N: usize> Lines<K, N> {
    /// Makes room for `length` lines, all of which hold the `greatest` key.
    #[inline(always)]
    pub fn reset(&mut self, length: usize, greatest: K) {
        self.0[..length.next_power_of_two().max(BLOCK)].fill([greatest; N]);
    }

    /// Sorts the first `length` lines, for which it was [reset](Lines::reset).
    #[inline(always)]
    pub fn sort(&mut self, vectors: impl Vectors<K, N>, length: usize) {
        let (blocks, count) = (self.0.as_chunks_mut::<BLOCK>().0, length.div_ceil(BLOCK));
        for place in &mut blocks[..count] {
            let mut block = *place;
            merge::<_, N, BLOCK, 2>(vectors, &mut block);
            merge::<_, N, BLOCK, 4>(vectors, &mut block);
            merge::<_, N, BLOCK, 8>(vectors, &mut block);
            *place = block;
        }
        merge_blocks::<_, N, 2>(vectors, blocks, count);
        merge_blocks::<_, N, 4>(vectors, blocks, count);
        merge_blocks::<_, N, 8>(vectors, blocks, count);
        merge_blocks::<_, N, 16>(vectors, blocks, count);
    }
}

/// Merges the sorted halves of each `R` blocks, as far as the first `count` blocks reach into the second half.
#[inline(always)]
fn merge_blocks<K: Copy, const N: usize, const R: usize>(
    vectors: impl Vectors<K, N>,
    blocks: &mut [[[K; N]; BLOCK]],
    count: usize,
) {
    for (number, run) in blocks.as_chunks_mut::<R>().0.iter_mut().enumerate() {
        let Some(used @ 1..) = count.checked_sub(number * R + R / 2) else { return };
        // The rounds between blocks: a line of the first half meets its mirror image in the second.
        for line in 0..BLOCK {
            let (mut column, within) = ([run[0][line]; R], |block| if block < R / 2 { line } else { BLOCK - 1 - line });
            for block in 0..R {
                column[block] = run[block][within(block)];
            }
            merge::<_, N, R, R>(vectors, &mut column);
            for block in 0..R {
                run[block][within(block)] = column[block];
            }
        }
        for place in run.iter_mut().take(R / 2 + used) {
            let mut block = *place;
            clean::<_, N, BLOCK>(vectors, &mut block, BLOCK / 2);
            *place = block;
        }
    }
}

/// Merges the sorted halves of each `SIZE` lines.
#[inline(always)]
fn merge<K: Copy, const N: usize, const R: usize, const SIZE: usize>(
    vectors: impl Vectors<K, N>,
    lines: &mut [[K; N]; R],
) {
    round(vectors, lines, SIZE - 1);
    clean(vectors, lines, SIZE / 4);
}

/// The rounds that order lines `distance` apart, then half as far, and so on.
#[inline(always)]
fn clean<K: Copy, const N: usize, const R: usize>(
    vectors: impl Vectors<K, N>,
    lines: &mut [[K; N]; R],
    distance: usize,
) {
    round(vectors, lines, distance);
    round(vectors, lines, distance / 2);
    round(vectors, lines, distance / 4);
}

/// Orders each pair of lines whose positions differ in just these `bits`, if there are any.
#[inline(always)]
fn round<K: Copy, const N: usize, const R: usize>(vectors: impl Vectors<K, N>, lines: &mut [[K; N]; R], bits: usize) {
    for at in 0..R {
        if at < at ^ bits {
            [lines[at], lines[at ^ bits]] = vectors.order(lines[at], lines[at ^ bits]);
        }
    }
}
