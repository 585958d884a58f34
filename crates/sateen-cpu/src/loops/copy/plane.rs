//! Loops that copy two axes of a box, without looking at the elements.

use crate::hardware::cache::Streamer;
use crate::hardware::span::{Plain, Span, SpanMut};
use crate::hardware::target::{Target, loop_type};
use crate::loops::LINE;

/// One axis of a box, with its strides in elements.
#[derive(Clone, Copy)]
pub struct Dim {
    pub extent: usize,
    pub from: isize,
    pub to: isize,
}

impl Dim {
    pub const UNIT: Dim = Dim { extent: 1, from: 0, to: 0 };

    #[inline(always)]
    pub fn new(extent: usize, from: isize, to: isize) -> Dim {
        Dim { extent, from, to }
    }

    /// The same axis, for the copy back.
    pub fn reverse(&mut self) {
        (self.from, self.to) = (self.to, self.from);
    }

    /// The axis in the source and in the destination, each as a count and a stride in bytes.
    #[inline(always)]
    pub(super) fn sides(self, size: usize) -> [(usize, isize); 2] {
        [(self.extent, self.from.wrapping_mul(size as isize)), (self.extent, self.to.wrapping_mul(size as isize))]
    }
}

/// Two axes of a box of elements of `size`. The source and the destination do not overlap.
#[derive(Clone, Copy)]
pub struct Plane<'a> {
    pub from: Span<'a>,
    pub to: SpanMut<'a>,
    pub outer: Dim,
    pub inner: Dim,
    pub size: usize,
}

loop_type!(PlaneLoop(Plane));

/// Copies a plane element by element; masked loads and shuffles are no quicker.
#[inline(always)]
pub fn strided<E: Plain>(&Plane { from, to, outer, inner, .. }: &Plane<'_>) {
    // A very short inner loop would be mostly overhead.
    let (outer, inner) = if inner.extent < outer.extent.min(8) { (inner, outer) } else { (outer, inner) };
    let (rows, columns) = (outer.sides(size_of::<E>()), inner.sides(size_of::<E>()));
    let (from, to) = (from.grid::<E, 2>([rows[0], columns[0]]), to.grid([rows[1], columns[1]]));
    for row in 0..outer.extent {
        for column in 0..inner.extent {
            to.set([row, column], from.get([row, column]));
        }
    }
}

/// Writes dense rows of `count` items `E`, in the largest pieces that fit. Each source row is dense too, or with
/// `SPLAT` is one item to repeat.
#[inline(always)]
pub fn rows<E: Plain, const SPLAT: bool>(plane: &Plane<'_>, count: usize) {
    match count {
        64.. if const { size_of::<E>() == 1 } => pieces::<E, SPLAT, 64>(plane, count),
        32.. if const { size_of::<E>() <= 2 } => pieces::<E, SPLAT, 32>(plane, count),
        16.. if const { size_of::<E>() <= 4 } => pieces::<E, SPLAT, 16>(plane, count),
        8.. => pieces::<E, SPLAT, 8>(plane, count),
        4.. => pieces::<E, SPLAT, 4>(plane, count),
        2.. => pieces::<E, SPLAT, 2>(plane, count),
        _ => pieces::<E, SPLAT, 1>(plane, count),
    }
}

/// [`rows`] in pieces of `N` items, the last of which overlaps the one before. Only the largest pieces, of a cache line
/// or more, can take more than two to a row.
#[inline(always)]
fn pieces<E: Plain, const SPLAT: bool, const N: usize>(plane: &Plane<'_>, count: usize) {
    let (rows, starts, last) = (plane.outer.sides(plane.size), (count + 1 - N, size_of::<E>() as isize), count - N);
    let from = plane.from.grid::<[E; N], 2>([rows[0], if SPLAT { (0, 0) } else { starts }]);
    let (single, to) =
        (plane.from.grid::<E, 1>([if SPLAT { rows[0] } else { (0, 0) }]), plane.to.grid([rows[1], starts]));
    for row in 0..plane.outer.extent {
        let first = if SPLAT { [single.get([row]); N] } else { from.get([row, 0]) };
        to.set([row, 0], first);
        // A store that straddles two lines costs several others, so the second piece starts a line.
        let mut at = N - plane.to.offset(rows[1].1, row).address() % LINE / size_of::<E>() % N;
        while N >= 8 && size_of::<[E; N]>() >= LINE && at < last {
            to.set([row, at], if SPLAT { first } else { from.get([row, at]) });
            at += N;
        }
        if last > 0 {
            to.set([row, last], if SPLAT { first } else { from.get([row, last]) });
        }
    }
}

#[inline(always)]
pub fn dense(plane: &Plane<'_>) {
    rows::<u8, false>(plane, plane.inner.extent * plane.size)
}

/// Copies dense rows, and their whole cache lines past the cache.
#[inline(always)]
pub fn streamed<S: Target>(s: S, &Plane { from, to, outer, inner, size }: &Plane<'_>) {
    for row in 0..outer.extent as isize {
        let (from, to, bytes) =
            (from.offset(row * outer.from, size), to.offset(row * outer.to, size), inner.extent * size);
        let head = (to.address().wrapping_neg() % LINE).min(bytes);
        let body = (bytes - head) / LINE * LINE;
        if body > 0 {
            Streamer::new(from + head, to + head, body).stream(s, body);
        }
        for (start, count) in [(0, head), (head + body, bytes - head - body)] {
            if count > 0 {
                dense(&Plane {
                    from: from + start,
                    to: to + start,
                    outer: Dim::UNIT,
                    inner: Dim::new(count, 1, 1),
                    size: 1,
                });
            }
        }
    }
}
