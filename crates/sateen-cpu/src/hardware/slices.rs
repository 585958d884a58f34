//! Sees a slice of plain values as one of others.

use super::span::Plain;

/// The same bytes as items of `B`. They must be aligned for those, and make whole ones.
#[inline]
pub fn cast_slice<A: Plain, B: Plain>(items: &[A]) -> &[B] {
    // SAFETY: any bytes of plain values are plain values.
    let (before, cast, after) = unsafe { items.align_to() };
    assert!(before.is_empty() && after.is_empty(), "a slice is not made of whole, aligned items");
    cast
}

/// As [`cast_slice`].
#[inline]
pub fn cast_slice_mut<A: Plain, B: Plain>(items: &mut [A]) -> &mut [B] {
    // SAFETY: any bytes of plain values are plain values, whichever of the two types wrote them.
    let (before, cast, after) = unsafe { items.align_to_mut() };
    assert!(before.is_empty() && after.is_empty(), "a slice is not made of whole, aligned items");
    cast
}
