//! Finds the first extreme of each row: its value by a fold in any order, and then its place by a search.

use std::marker::PhantomData;

use super::BLOCK;
use super::fold::Groups;
use crate::isa::{Loop, Target};

/// `L` reduces each group of `T` to its extreme, which is NaN if any element is.
pub struct Place<T, L>(PhantomData<(T, L)>);

impl<T: Copy + PartialEq, L: Loop<Arguments = Groups>> Loop for Place<T, L> {
    type Arguments = Groups;

    #[inline(always)]
    #[allow(clippy::eq_op)] // The test for NaN, in any type.
    unsafe fn run<S: Target>(groups: &Groups) {
        let Groups { from, to: [values, places], count, length, .. } = *groups;
        // SAFETY: `Groups` promises the elements, and room for the results. Some element of each group matches.
        unsafe {
            S::compile::<L>()(groups);
            for group in 0..count {
                let (from, value) = ((from as *const T).add(group * length), (values as *mut T).add(group));
                let extreme = value.read();
                let matches = |lane: usize| {
                    let element = from.add(lane).read_unaligned();
                    (element == extreme) | (element != element)
                };
                let mut place = 0;
                while place + BLOCK < length && !(0..BLOCK).fold(false, |any, lane| any | matches(place + lane)) {
                    place += BLOCK;
                }
                while place + 1 < length && !matches(place) {
                    place += 1;
                }
                // Of two zeros, the first one counts.
                value.write(from.add(place).read_unaligned());
                (places as *mut i64).add(group).write(place as i64);
            }
        }
    }
}
