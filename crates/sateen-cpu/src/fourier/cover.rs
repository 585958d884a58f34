//! Covers a stretch of complex numbers with whole registers.

use crate::hardware::complex::Packed;

/// The positions at which a register can start within `count` numbers, or the first if it is longer than they are.
#[inline(always)]
pub fn starts<V: Packed>(count: usize) -> usize {
    count.saturating_sub(V::LANES) + 1
}

/// The starts of the registers that cover `count` numbers. The last may overlap the one before.
#[inline(always)]
pub fn covering<V: Packed>(count: usize) -> impl Iterator<Item = usize> {
    let last = starts::<V>(count) - 1;
    (0..count.div_ceil(V::LANES)).map(
        #[inline(always)]
        move |number| (number * V::LANES).min(last),
    )
}
