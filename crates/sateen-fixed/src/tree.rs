//! The order of `sateen_math::reduce`, for a length that is known at compile time, with no recursion.
//!
//! A `merge` takes the earlier state, the later one, and the number of elements behind each.

use crate::Shape;

/// Reduces the `L::SIZE` states `leaf(0)`, `leaf(1)`, …; `None` if there are none. `BLOCK` is a power of two up to 32.
#[inline(always)]
pub(crate) fn tree<L: Shape, const BLOCK: usize, V: Copy>(
    leaf: impl Fn(usize) -> V,
    merge: impl Fn(V, V, [usize; 2]) -> V,
) -> Option<V> {
    blocks::<L, BLOCK, V>(
        #[inline(always)]
        |start, count| {
            let mut states = [leaf(start); BLOCK];
            for index in 0..count {
                states[index] = leaf(start + index);
            }
            // Written out, so that each level is a loop of a known length, which the compiler can vectorise.
            level(&mut states, count, 1, &merge);
            level(&mut states, count, 2, &merge);
            level(&mut states, count, 4, &merge);
            level(&mut states, count, 8, &merge);
            level(&mut states, count, 16, &merge);
            states[0]
        },
        &merge,
    )
}

/// Merges neighbours among the states of `count` elements, which hold `width` each but for the last.
#[inline(always)]
fn level<V: Copy>(states: &mut [V], count: usize, width: usize, merge: &impl Fn(V, V, [usize; 2]) -> V) {
    let length = count.div_ceil(width);
    for pair in 0..length / 2 {
        states[pair] =
            merge(states[2 * pair], states[2 * pair + 1], [width, width.min(count - (2 * pair + 1) * width)]);
    }
    if length % 2 == 1 {
        states[length / 2] = states[length - 1];
    }
}

/// Reduces `L::SIZE` elements, given the state `block(start, count)` of each aligned run of up to `BLOCK`.
#[inline(always)]
pub(crate) fn blocks<L: Shape, const BLOCK: usize, V: Copy>(
    block: impl Fn(usize, usize) -> V,
    merge: &impl Fn(V, V, [usize; 2]) -> V,
) -> Option<V> {
    // The number of carries is rounded up only this far, as each takes room on the stack.
    if const { L::SIZE <= BLOCK } {
        if L::SIZE == 0 { None } else { Some(block(0, L::SIZE)) }
    } else if const { L::SIZE / BLOCK < 1 << 6 } {
        carry::<L, BLOCK, 6, V>(block, merge)
    } else {
        carry::<L, BLOCK, { usize::BITS as usize - 2 }, V>(block, merge)
    }
}

/// Counts the blocks in binary: `carries[level]` holds the state of 2^level of them while that bit is set.
#[inline(always)]
fn carry<L: Shape, const BLOCK: usize, const LEVELS: usize, V: Copy>(
    block: impl Fn(usize, usize) -> V,
    merge: &impl Fn(V, V, [usize; 2]) -> V,
) -> Option<V> {
    let (whole, mut count) = (L::SIZE / BLOCK, L::SIZE % BLOCK);
    let mut carries = [None; LEVELS];
    for number in 0..whole {
        let (mut state, mut level) = (block(number * BLOCK, BLOCK), 0);
        while let Some(earlier) = carries[level].take() {
            state = merge(earlier, state, [BLOCK << level; 2]);
            level += 1;
        }
        carries[level] = Some(state);
    }
    let mut later = if count == 0 { None } else { Some(block(whole * BLOCK, count)) };
    for (level, carry) in carries[..=whole.ilog2() as usize].iter().enumerate() {
        if let Some(earlier) = *carry {
            later =
                Some(if let Some(later) = later { merge(earlier, later, [BLOCK << level, count]) } else { earlier });
            count += BLOCK << level;
        }
    }
    later
}
