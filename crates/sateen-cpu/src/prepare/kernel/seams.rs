//! Describes a load that is dense but for its *seams*: boxes of elements that it takes from elsewhere in its array, as
//! `roll(u, 1, axis=1)` takes the first element of each row from that row's end.
//!
//! All positions are those that the load would have if it were dense throughout.

use std::ops::Range;

use smallvec::SmallVec;

use crate::loops::copy::Dim;

/// A seam that is narrower than this is copied by columns, not by rows.
const NARROW: isize = 8;

/// A box of positions.
#[derive(Clone)]
pub struct Seam {
    pub first: isize,
    /// The extent and the stride of each axis. The strides are positive.
    pub axes: SmallVec<[(isize, isize); 4]>,
    /// How far on from its position each element lies.
    pub shift: isize,
}

#[derive(Clone, Default)]
pub struct Seams {
    /// The positions that are known to lie within the array.
    pub dense: Range<isize>,
    /// Each with its hull.
    pub shifted: Vec<(Range<isize>, Seam)>,
}

/// The distance from the first position of a box to its last.
fn reach(axes: &[(isize, isize)]) -> isize {
    axes.iter().map(|(extent, stride)| (extent - 1) * stride).sum()
}

impl Seam {
    /// From its first position to the one after its last.
    pub fn hull(&self) -> Range<isize> {
        self.first..self.first + reach(&self.axes) + 1
    }

    /// Takes in `next` if that lies right after it along `axis`, and is otherwise the same.
    fn absorbs(&mut self, next: &Seam, axis: usize) -> bool {
        let (extent, stride) = self.axes[axis];
        let goes_on = (next.first, next.shift) == (self.first + extent * stride, self.shift)
            && (0..self.axes.len()).all(|other| other == axis || self.axes[other] == next.axes[other]);
        if goes_on {
            self.axes[axis].0 += next.axes[axis].0;
        }
        goes_on
    }
}

impl Seams {
    /// Those of a load that reads these disjoint `boxes`, which have the same strides. At least one has no shift.
    pub fn new(mut boxes: Vec<Seam>) -> Seams {
        boxes.sort_unstable_by_key(|seam| seam.first);
        let plain = boxes.extract_if(.., |seam| seam.shift == 0).map(|seam| seam.hull());
        let dense = plain.reduce(|all, one| all.start..all.end.max(one.end)).unwrap_or_default();
        // An edge and its two corners become one column.
        for axis in (0..boxes.first().map_or(0, |seam| seam.axes.len())).rev() {
            for next in std::mem::take(&mut boxes) {
                if !boxes.iter_mut().any(|seam| seam.absorbs(&next, axis)) {
                    boxes.push(next);
                }
            }
        }
        for Seam { axes, .. } in &mut boxes {
            if axes.last().is_some_and(|&(extent, _)| extent < NARROW) {
                axes.rotate_right(1);
            }
            axes.retain(|&mut (extent, _)| extent > 1);
            // A column of a cube is one line.
            while let [.., (planes, pitch), (rows, stride)] = axes[..]
                && pitch == rows * stride
            {
                axes.truncate(axes.len() - 2);
                axes.push((planes * rows, stride));
            }
        }
        Seams { dense, shifted: boxes.into_iter().map(|seam| (seam.hull(), seam)).collect() }
    }

    /// Calls `each` with the first position, the axis and the shift of every line of a seam that is among `positions`.
    #[inline]
    pub fn lines(&self, positions: &Range<isize>, mut each: impl FnMut(isize, Dim, isize)) {
        for (hull, Seam { first, axes, shift }) in &self.shifted {
            if hull.start < positions.end && positions.start < hull.end {
                lines(*first, axes, positions, &mut |first, line| each(first, line, *shift));
            }
        }
    }
}

#[inline(always)]
fn lines(first: isize, axes: &[(isize, isize)], positions: &Range<isize>, each: &mut impl FnMut(isize, Dim)) {
    let (&(extent, stride), inner) = axes.split_first().unwrap_or((&(1, 1), &[]));
    // The number of indices along the axis that lie before a distance.
    let before = |distance: isize| (distance.clamp(0, extent * stride) as usize).div_ceil(stride as usize) as isize;
    let indices = before(positions.start - first - reach(inner))..before(positions.end - first);
    if !inner.is_empty() {
        indices.for_each(|index| inner_lines(first + index * stride, inner, positions, each));
    } else if !indices.is_empty() {
        each(first + indices.start * stride, Dim::new(indices.len(), stride, stride));
    }
}

/// Ends the inlining of [`lines`]. Most seams are a single line.
#[inline(never)]
fn inner_lines(first: isize, axes: &[(isize, isize)], positions: &Range<isize>, each: &mut impl FnMut(isize, Dim)) {
    lines(first, axes, positions, each)
}
