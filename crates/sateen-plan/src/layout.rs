//! Where each element of an array lies, counted in elements from the first one.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::shape::{self, MAX_SIZE, Shape};
use crate::{Result, View, ensure};

/// The step in elements along each axis.
pub type Strides = SmallVec<[isize; 4]>;

/// A shape with signed strides.
///
/// Its shape passes [`shape::check`], and no element lies more than [`MAX_SIZE`] elements from another, so arithmetic
/// on its positions cannot overflow. [`Layout::new`] checks this, and every view keeps it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: Shape,
    strides: Strides,
}

impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Layout {
        Layout { shape: shape::copy(&self.shape), strides: shape::copy(&self.strides) }
    }
}

impl Layout {
    /// A checked layout.
    pub fn new(operation: &str, shape: &[usize], strides: &[isize]) -> Result<Layout> {
        let count = shape::check(operation, shape)?;
        ensure!(shape.len() == strides.len(), Shape, "{operation}: shape {shape:?} does not match strides {strides:?}");
        let dense = Layout::dense(shape);
        if count == 0 {
            return Ok(dense);
        }
        let span = shape.iter().zip(strides).try_fold(0usize, |span, (extent, stride)| {
            span.checked_add((extent - 1).checked_mul(stride.unsigned_abs())?).filter(|&span| span < MAX_SIZE)
        });
        ensure!(span.is_some(), Shape, "{operation}: strides {strides:?} reach too far for shape {shape:?}");
        let strides = (0..shape.len()).map(|axis| if shape[axis] == 1 { dense.strides[axis] } else { strides[axis] });
        Ok(Layout { shape: shape.into(), strides: strides.collect() })
    }

    /// The row-major layout of a checked shape, with no gaps.
    #[inline(always)]
    pub fn dense(shape: &[usize]) -> Layout {
        if shape.len() <= 4 {
            // With no loop, these stay in registers.
            let [b, c, d] = [1, 2, 3].map(|axis| shape.get(axis).map_or(1, |&extent| extent.max(1) as isize));
            let strides = Strides::from_buf_and_len([b * c * d, c * d, d, 1], shape.len());
            return Layout { shape: shape::copy(shape), strides };
        }
        let mut strides: Strides = smallvec![1; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis].max(1) as isize;
        }
        Layout { shape: shape::copy(shape), strides }
    }

    /// Makes a layout with no axes the dense one of a checked shape, where it lies. That saves copying a new one.
    #[inline(always)]
    pub fn grow_dense(&mut self, first: Option<usize>, inner: &[usize]) {
        assert!(self.shape.is_empty());
        for extent in first.into_iter().chain(inner.iter().copied()) {
            self.strides.iter_mut().for_each(|stride| *stride *= extent.max(1) as isize);
            self.shape.push(extent);
            self.strides.push(1);
        }
    }

    /// The extents.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The strides.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The number of elements.
    #[inline]
    pub fn size(&self) -> usize {
        shape::size(&self.shape)
    }

    /// The (extent, stride) of each axis that has more than one element.
    #[inline]
    fn loops(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied()).filter(|&(extent, _)| extent > 1)
    }

    /// Whether the elements lie in row-major order with no gaps.
    #[inline]
    pub fn is_dense(&self) -> bool {
        let next = |expected: isize, (extent, stride)| (stride == expected).then(|| expected * extent as isize);
        self.size() == 0 || self.loops().rev().try_fold(1, next).is_some()
    }

    /// The least range of positions that holds every element.
    #[inline]
    pub fn reach(&self) -> Range<isize> {
        if self.size() == 0 {
            return 0..0;
        }
        let ends = self.loops().map(|(extent, stride)| (extent as isize - 1) * stride);
        ends.fold(0..1, |reach, end| reach.start + end.min(0)..reach.end + end.max(0))
    }

    /// Whether no two elements share a position, because each stride clears all the smaller ones.
    pub fn is_injective(&self) -> bool {
        let mut loops: SmallVec<[_; 4]> =
            self.loops().map(|(extent, stride)| (stride.unsigned_abs(), extent)).collect();
        loops.sort_unstable();
        let next =
            |span: usize, (stride, extent): (usize, usize)| (stride > span).then(|| span + stride * (extent - 1));
        self.size() == 0 || loops.into_iter().try_fold(0, next).is_some()
    }

    /// The layout of a view, and the position of its first element. The view must be one of this shape.
    #[inline]
    pub fn view(&self, view: &View) -> (Layout, isize) {
        assert_eq!(view.sources().len(), self.shape.len(), "the view is of another shape");
        let (mut layout, mut offset) = (Layout::dense(view.shape()), 0);
        if layout.size() == 0 {
            return (layout, offset);
        }
        // An axis of extent 1 keeps its dense stride, as in `new`.
        let (extents, strides) = (view.shape(), &mut layout.strides[..]);
        strides.iter_mut().zip(extents).filter(|&(_, &extent)| extent > 1).for_each(|(stride, _)| *stride = 0);
        for (axis, (source, stride)) in view.sources().iter().zip(&self.strides).enumerate() {
            assert!(view.range(axis).end <= self.shape[axis], "the view is of another shape");
            offset += source.start as isize * stride;
            if let Some(along) = source.axis.filter(|&along| extents[along] > 1) {
                strides[along] += source.step * stride;
            }
        }
        (layout, offset)
    }

    /// The same elements in row-major order under another shape of the same size, if strides can express that.
    pub fn reshape(&self, shape: &[usize]) -> Option<Layout> {
        let mut result = Layout::dense(shape);
        if self.is_dense() {
            return Some(result);
        }
        // From the last axis, cut each new extent off the present run of evenly spaced elements.
        let mut loops = self.loops().rev();
        let (mut run, mut step) = (1, 1);
        for axis in (0..shape.len()).rev().filter(|&axis| shape[axis] > 1) {
            while run % shape[axis] != 0 {
                let (extent, stride) = loops.next()?;
                if run == 1 {
                    step = stride;
                } else if stride != step * run as isize {
                    return None;
                }
                run *= extent;
            }
            result.strides[axis] = step;
            (run, step) = (run / shape[axis], step * shape[axis] as isize);
        }
        Some(result)
    }

    /// The layout of one part of each complex element, counted in parts.
    pub fn parts(&self) -> Result<Layout> {
        Layout::new("view", &self.shape, &self.strides.iter().map(|stride| 2 * stride).collect::<Strides>())
    }
}
