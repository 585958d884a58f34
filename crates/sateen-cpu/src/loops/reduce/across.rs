//! Reduces each column of a tile to its end, with a vector of columns in registers.

use super::fold::{FAN, Groups, Lanewise, State};
use super::moments::{counted, even_weights, weights};
use crate::hardware::vector::Vector;
use crate::isa::TUNED;

/// The most bits in the number of a tile's rows.
const BITS: usize = 18;

/// The state of `N` rows, for `N` a power of two.
#[inline(always)]
fn subtree<V: Vector, R: Lanewise, const N: usize>(
    s: V::Target,
    row: impl Fn(usize) -> V::Lanes,
    origins: V,
) -> State<V> {
    let mut states = [[origins; 2]; N];
    for (number, state) in states.iter_mut().enumerate() {
        *state = R::leaf(s, V::new(s, row(number)), origins);
    }
    for round in 0..N.ilog2() {
        for i in 0..N >> (round + 1) {
            states[i] = R::merge(states[2 * i], states[2 * i + 1], even_weights(s, 1 << round));
        }
    }
    states[0]
}

/// Short columns would be mostly overhead, so the usual lengths each have a copy of the loop.
#[inline(always)]
pub fn across<V: Vector, R: Lanewise>(s: V::Target, groups: &Groups<'_>) {
    if const { !TUNED } {
        return columns::<V, R>(s, groups, groups.length);
    }
    match groups.length {
        2 => columns::<V, R>(s, groups, 2),
        3 => columns::<V, R>(s, groups, 3),
        4 => columns::<V, R>(s, groups, 4),
        8 => columns::<V, R>(s, groups, 8),
        length => columns::<V, R>(s, groups, length),
    }
}

/// The tree over `length` rows is a subtree for each bit of that number, and those merge from the last one back.
#[inline(always)]
fn columns<V: Vector, R: Lanewise>(s: V::Target, groups: &Groups<'_>, length: usize) {
    let Groups { from, origins, to, count, width, mut prefetcher, .. } = *groups;
    let (pitch, zero, vectors) =
        ((width * V::SIZE) as isize, V::constant(s, 0.0), (width.div_ceil(V::LANES), size_of::<V>() as isize));
    let outer = (count, length as isize * pitch);
    let whole = from.grid([outer, vectors, (length / FAN, FAN as isize * pitch), (FAN, pitch)]);
    let rest = from.offset(pitch, length / FAN * FAN).grid([outer, vectors, (length % FAN, pitch)]);
    let (stride, second) = (origins.stride as isize, if R::PARTS > 1 { count } else { 0 });
    let origins = origins.span.grid([(second, width as isize * stride), (vectors.0, V::LANES as isize * stride)]);
    let to = [to[0].grid([(count, pitch), vectors]), to[1].grid([(second, pitch), vectors])];
    // The parts lie apart, so that a second one that nothing uses is dropped.
    let (mut values, mut seconds, mut weights_of_bits) =
        ([zero; BITS], [zero; BITS], [[V::Element::from(0.0); 2]; BITS]);
    for bit in (0..=length.ilog2() as usize).filter(|bit| R::PARTS > 1 && !length.is_multiple_of(1 << bit)) {
        let [share, weight] = weights::<V>(counted(s, 1 << bit), counted(s, length % (1 << bit)));
        weights_of_bits[bit] = [share.first_lane(), weight.first_lane()];
    }
    for group in 0..count {
        for column in 0..vectors.0 {
            let (origins, mut state) =
                (if R::PARTS > 1 { V::new(s, origins.get([group, column])) } else { zero }, [zero; 2]);
            for number in 0..length / FAN {
                let mut state = subtree::<V, R, FAN>(s, |row| whole.get([group, column, number, row]), origins);
                let mut bit = 3;
                while number >> (bit - 3) & 1 == 1 {
                    (state, bit) = (R::merge([values[bit], seconds[bit]], state, even_weights(s, 1 << bit)), bit + 1);
                }
                [values[bit], seconds[bit]] = state;
            }
            macro_rules! join {
                ($bit:expr, $earlier:expr) => {
                    if length >> $bit & 1 == 1 {
                        let (earlier, is_last) = ($earlier, length.trailing_zeros() as usize == $bit);
                        let [share, weight] = weights_of_bits[$bit];
                        let weights = [V::splat(s, share), V::splat(s, weight)];
                        state = if is_last { earlier } else { R::merge(earlier, state, weights) };
                    }
                };
            }
            join!(0, subtree::<V, R, 1>(s, |row| rest.get([group, column, (length & 6) + row]), origins));
            join!(1, subtree::<V, R, 2>(s, |row| rest.get([group, column, (length & 4) + row]), origins));
            join!(2, subtree::<V, R, 4>(s, |row| rest.get([group, column, row]), origins));
            let mut bits = length & !7;
            while bits != 0 {
                let bit = bits.trailing_zeros() as usize;
                join!(bit, [values[bit], seconds[bit]]);
                bits &= bits - 1;
            }
            (0..R::PARTS).for_each(|part| to[part].set([group, column], state[part].lanes()));
            prefetcher.prefetch(length * V::LANES.min(width - column * V::LANES));
        }
    }
}
