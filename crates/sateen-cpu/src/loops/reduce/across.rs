//! Reduces each column of a tile to its end, with a vector of columns in registers.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use sateen_plan::backend::Address;

use super::groups::Groups;
use crate::loops::target::{Loop, Target};
use crate::loops::vector::Vector;

/// A reduction of real floats, lane by lane. Each method needs the processor to have `V`.
pub trait ColumnReducer<V: Vector> {
    type State: Copy;
    /// What is worked out once from the numbers of elements in two states.
    type Weights: Copy;

    unsafe fn leaf(elements: V, origins: V) -> Self::State;
    unsafe fn weights(counts: [usize; 2]) -> Self::Weights;
    /// The weights for two states of `count` elements each.
    unsafe fn even(count: usize) -> Self::Weights;
    unsafe fn merge(earlier: Self::State, later: Self::State, weights: Self::Weights) -> Self::State;
    /// Writes each part as the vector with this number in its array.
    unsafe fn write(state: Self::State, to: [Address; 2], number: usize);
}

/// The state of `N` rows from `from` on, for `N` a power of two.
#[inline(always)]
unsafe fn subtree<V: Vector, C: ColumnReducer<V>, const N: usize>(from: Address, pitch: usize, origins: V) -> C::State {
    // SAFETY: the processor has `V`, and the rows are readable.
    unsafe {
        let mut states = [C::leaf(V::read(from, 0), origins); N];
        for (row, state) in states.iter_mut().enumerate() {
            *state = C::leaf(V::read(from + row * pitch, 0), origins);
        }
        for round in 0..N.ilog2() {
            for i in 0..N >> (round + 1) {
                states[i] = C::merge(states[2 * i], states[2 * i + 1], C::even(1 << round));
            }
        }
        states[0]
    }
}

/// The tree over `length` rows is a subtree for each bit of that number, and those merge from the last one back.
pub struct Across<V, C>(PhantomData<(V, C)>);

impl<V: Vector, C: ColumnReducer<V>> Loop for Across<V, C> {
    type Arguments = Groups;

    #[inline(always)]
    unsafe fn run<S: Target>(groups: &Groups) {
        const BITS: usize = u32::BITS as usize;
        let (length, pitch) = (groups.length, groups.width * size_of::<V::Element>());
        let (mut subtrees, mut weights) = ([MaybeUninit::<C::State>::uninit(); BITS], [MaybeUninit::uninit(); BITS]);
        let bits = || std::iter::successors(Some(length & (length - 1)), |&rest| Some(rest & rest.wrapping_sub(1)));
        let bits = || bits().take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize % BITS);
        // SAFETY: `Groups` promises the blocks. Each bit's subtree and weights are written before they are read.
        unsafe {
            for bit in bits() {
                weights[bit].write(C::weights([1 << bit, length % (1 << bit)]));
            }
            // Each column of each group, as the `$state` of the rows at `$from`.
            macro_rules! each {
                (|$from:ident, $origins:ident| $state:expr) => {{
                    let Groups { from, origins, to, count, width, mut prefetcher, .. } = *groups;
                    for group in 0..count {
                        for column in 0..width.div_ceil(V::LANES) {
                            let $from = from + group * length * pitch + column * size_of::<V>();
                            let $origins = V::read(origins.lane(group * width + column * V::LANES), 0);
                            C::write($state, [to[0] + group * pitch, to[1] + group * pitch], column);
                            prefetcher.prefetch(length * V::LANES.min(width - column * V::LANES));
                        }
                    }
                }};
            }
            // The rows in subtrees of the given sizes, with no test to slow such short work.
            macro_rules! fixed {
                ($from:expr, $origins:ident; $size:literal) => { subtree::<V, C, $size>($from, pitch, $origins) };
                ($from:expr, $origins:ident; $size:literal $($rest:literal)+) => {{
                    let later = fixed!($from + $size * pitch, $origins; $($rest)+);
                    C::merge(fixed!($from, $origins; $size), later, weights[usize::ilog2($size) as usize].assume_init())
                }};
            }
            match length {
                2 => each!(|from, origins| fixed!(from, origins; 2)),
                3 => each!(|from, origins| fixed!(from, origins; 2 1)),
                4 => each!(|from, origins| fixed!(from, origins; 4)),
                5 => each!(|from, origins| fixed!(from, origins; 4 1)),
                6 => each!(|from, origins| fixed!(from, origins; 4 2)),
                7 => each!(|from, origins| fixed!(from, origins; 4 2 1)),
                _ => each!(|from, origins| {
                    for eighth in 0..length / 8 {
                        let mut state = subtree::<V, C, 8>(from + 8 * eighth * pitch, pitch, origins);
                        let top = 3 + eighth.trailing_ones() as usize;
                        for bit in 3..top {
                            state = C::merge(subtrees[bit % BITS].assume_init(), state, C::even(1 << bit));
                        }
                        subtrees[top % BITS].write(state);
                    }
                    if length & 4 != 0 {
                        subtrees[2].write(subtree::<V, C, 4>(from + (length & !7) * pitch, pitch, origins));
                    }
                    if length & 2 != 0 {
                        subtrees[1].write(subtree::<V, C, 2>(from + (length & !3) * pitch, pitch, origins));
                    }
                    if length & 1 != 0 {
                        subtrees[0].write(subtree::<V, C, 1>(from + (length & !1) * pitch, pitch, origins));
                    }
                    let mut state = subtrees[length.trailing_zeros() as usize % BITS].assume_init();
                    for bit in bits() {
                        state = C::merge(subtrees[bit].assume_init(), state, weights[bit].assume_init());
                    }
                    state
                }),
            }
        }
    }
}
