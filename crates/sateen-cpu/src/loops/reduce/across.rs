//! Reduces each column of a tile to its end, with a vector of columns in registers.

use super::fold::{FAN, Groups, Lanewise, State};
use super::moments::{counted, even_weights, weights};
use crate::hardware::span::Span;
use crate::hardware::vector::Vector;

/// The most bits in the number of a tile's rows.
const BITS: usize = 18;

/// The state of `N` rows from `from` on, for `N` a power of two.
#[inline(always)]
fn subtree<V: Vector, R: Lanewise, const N: usize>(s: V::Target, from: Span<'_>, pitch: usize, origins: V) -> State<V> {
    let mut states = [[origins; 2]; N];
    for (state, &row) in states.iter_mut().zip(&V::read_many::<N>(s, from, pitch)) {
        *state = R::leaf(s, row, origins);
    }
    for round in 0..N.ilog2() {
        for i in 0..N >> (round + 1) {
            states[i] = R::merge(states[2 * i], states[2 * i + 1], even_weights(s, 1 << round));
        }
    }
    states[0]
}

/// The tree over `length` rows is a subtree for each bit of that number, and those merge from the last one back.
#[inline(always)]
pub fn across<V: Vector, R: Lanewise>(s: V::Target, groups: &Groups<'_>) {
    let Groups { from, origins, to, count, length, width, mut prefetcher } = *groups;
    let (pitch, zero) = (width * V::SIZE, V::constant(s, 0.0));
    let (mut stack, mut weights_of_bits) = ([[zero; 2]; BITS], [[zero; 2]; BITS]);
    for bit in (0..BITS).filter(|bit| R::PARTS > 1 && length >> bit & 1 == 1) {
        weights_of_bits[bit] = weights(counted(s, 1 << bit), counted(s, length % (1 << bit)));
    }
    for group in 0..count {
        for column in (0..width.div_ceil(V::LANES)).map(|vector| vector * V::LANES) {
            let (from, mut state) = (from + group * length * pitch + column * V::SIZE, [zero; 2]);
            let origins =
                if R::PARTS > 1 { V::read(s, origins.skip((group * width + column) as isize).span) } else { zero };
            for number in 0..length / FAN {
                let mut state = subtree::<V, R, FAN>(s, from + number * FAN * pitch, pitch, origins);
                let top = 3 + number.trailing_ones() as usize;
                for (&earlier, bit) in stack[3..top].iter().zip(3..) {
                    state = R::merge(earlier, state, even_weights(s, 1 << bit));
                }
                stack[top] = state;
            }
            macro_rules! join {
                ($bit:expr, $earlier:expr) => {
                    if length >> $bit & 1 == 1 {
                        let (earlier, is_last) = ($earlier, length.trailing_zeros() as usize == $bit);
                        state = if is_last { earlier } else { R::merge(earlier, state, weights_of_bits[$bit]) };
                    }
                };
            }
            join!(0, subtree::<V, R, 1>(s, from + (length & !1) * pitch, pitch, origins));
            join!(1, subtree::<V, R, 2>(s, from + (length & !3) * pitch, pitch, origins));
            join!(2, subtree::<V, R, 4>(s, from + (length & !7) * pitch, pitch, origins));
            for bit in 3..=length.ilog2() as usize {
                join!(bit, stack[bit]);
            }
            R::write(state, to, group * pitch + column * V::SIZE);
            prefetcher.prefetch(length * V::LANES.min(width - column));
        }
    }
}
