//! The tree of a sum, over values of `W` floats that lie together.

use crate::hardware::span::Plain;
use std::ops::Add;

/// A float, which can also carry the number of a bin as its bits.
pub trait Float: Plain + Default + Add<Output = Self> + Send + Sync {
    /// Adding it changes no number's bits.
    const NEGATIVE_ZERO: Self;
    fn from_bin(bin: usize) -> Self;
    fn to_bin(self) -> usize;
    /// The bits of `self` where `mask` has ones, and elsewhere those of `other`.
    fn blend(self, other: Self, mask: u64) -> Self;
}

macro_rules! floats {
    ($($float:ty: $bits:ty),*) => {$(
        impl Float for $float {
            const NEGATIVE_ZERO: Self = -0.0;
            #[inline(always)]
            fn from_bin(bin: usize) -> Self {
                Self::from_bits(bin as _)
            }
            #[inline(always)]
            fn to_bin(self) -> usize {
                self.to_bits() as usize
            }
            #[inline(always)]
            fn blend(self, other: Self, mask: u64) -> Self {
                Self::from_bits(other.to_bits() ^ (self.to_bits() ^ other.to_bits()) & mask as $bits)
            }
        }
    )*};
}
floats!(f32: u32, f64: u64);

#[inline(always)]
pub fn add<T: Float, const W: usize>(a: [T; W], b: [T; W]) -> [T; W] {
    std::array::from_fn(|at| a[at] + b[at])
}

/// The tree over a power of two of values.
#[inline(always)]
fn block_tree<T: Float, const W: usize, const COUNT: usize>(mut values: [[T; W]; COUNT]) -> [T; W] {
    for round in 1..=COUNT.ilog2() {
        (0..COUNT >> round).for_each(|at| values[at] = add(values[2 * at], values[2 * at + 1]));
    }
    values[0]
}

/// The tree over the first `count` of these values, with no branch that depends on `count`.
#[inline(always)]
pub fn tree_of_first<T: Float, const W: usize>(mut values: [[T; W]; 8], count: usize) -> [T; W] {
    const MASKS: [u64; 16] = [!0, !0, !0, !0, !0, !0, !0, !0, 0, 0, 0, 0, 0, 0, 0, 0];
    for (value, &mask) in values.iter_mut().zip(&MASKS[8 - count..][..8]) {
        value.iter_mut().for_each(|part| *part = part.blend(T::NEGATIVE_ZERO, mask));
    }
    block_tree(values)
}

/// The tree over any number of values, or −0 for none. An odd one out moves up unchanged, as it does beside −0.
pub fn tree<T: Float, const W: usize>(values: &[[T; W]]) -> [T; W] {
    if values.len() > 32 {
        let (left, right) = values.split_at(values.len().next_power_of_two() / 2);
        return add(tree(left), tree(right));
    }
    if values.len() <= 8 { padded_tree::<T, W, 8>(values) } else { padded_tree::<T, W, 32>(values) }
}

#[inline(always)]
fn padded_tree<T: Float, const W: usize, const COUNT: usize>(values: &[[T; W]]) -> [T; W] {
    block_tree::<T, W, COUNT>(values.try_into().unwrap_or_else(|_| {
        let mut padded = [[T::NEGATIVE_ZERO; W]; COUNT];
        padded[..values.len()].copy_from_slice(values);
        padded
    }))
}

/// A value with the number of its bin after it. `N` is `W + 1`.
#[inline(always)]
pub fn entry<T: Float, const W: usize, const N: usize>(bin: usize, value: [T; W]) -> [T; N] {
    std::array::from_fn(|at| value.get(at).copied().unwrap_or(T::from_bin(bin)))
}
