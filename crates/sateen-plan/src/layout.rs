//! Where each element of an array lies, counted in elements from the first one.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::shape::{self, MAX_RANK, MAX_SIZE, Shape};
use crate::view::resolve_range;
use crate::{Index, Result, View, ensure};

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

    /// Makes a layout with no axes that of a slice of `whole`, where it lies, and gives the position of its first element.
    /// That saves a [`View`] and several copies. It gives `None`, and is then of no use, for a mistake, an ellipsis or an
    /// empty result.
    #[inline(always)]
    pub fn grow_slice(&mut self, whole: &Layout, indices: &[Index]) -> Option<isize> {
        assert!(self.shape.is_empty());
        let (mut axes, mut indices, mut offset) = (whole.shape.iter().zip(&whole.strides[..]), indices.iter(), 0);
        let mut has_single = false;
        loop {
            let (count, stride) = match indices.next() {
                Some(&Index::At(at)) => {
                    let (&extent, stride) = axes.next()?;
                    offset += shape::position(at, extent)? as isize * stride;
                    continue;
                }
                Some(&Index::Range { start, stop, step }) if step != 0 => {
                    let (&extent, stride) = axes.next()?;
                    let (start, count, step) = resolve_range(extent, start, stop, step);
                    offset += start as isize * stride;
                    (count, step * stride)
                }
                Some(Index::NewAxis) => (1, 1),
                Some(_) => return None,
                None => {
                    let Some((&extent, &stride)) = axes.next() else { break };
                    (extent, stride)
                }
            };
            (count > 0 && self.shape.len() < MAX_RANK).then_some(())?;
            has_single |= count == 1;
            self.shape.push(count);
            self.strides.push(stride);
        }
        // An axis of extent 1 has its dense stride, as in `new`.
        for axis in (0..if has_single { self.shape.len() } else { 0 }).filter(|&axis| self.shape[axis] == 1) {
            self.strides[axis] = shape::size(&self.shape[axis..]) as isize;
        }
        Some(offset)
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

#[test]
fn a_slice_grown_in_place_is_the_layout_of_its_view() {
    let range = |start, stop, step| Index::Range { start, stop, step };
    let entries = [
        [Index::At(0), Index::At(-2), Index::At(4), Index::NewAxis, Index::ALL],
        [
            range(None, None, -1),
            range(Some(1), Some(2), 1),
            range(Some(-9), Some(9), 2),
            range(Some(3), None, -3),
            range(None, None, 0),
        ],
        [
            range(Some(2), Some(2), 1),
            range(Some(1), None, isize::MAX),
            range(None, Some(0), -isize::MAX),
            range(None, Some(-1), 1),
            Index::At(1),
        ],
    ]
    .concat();
    let wholes = [([5, 1, 4], [4, 4, 1]), ([3, 4, 2], [-1, 7, 0]), ([2, 0, 3], [3, 3, 1]), ([1, 1, 1], [1, 1, 1])];
    for whole in wholes.map(|(shape, strides)| Layout::new("", &shape, &strides).unwrap()) {
        for (count, choice) in
            (0..=4).flat_map(|count| (0..entries.len().pow(count)).map(move |choice| (count, choice)))
        {
            let indices = Vec::from_iter((0..count).map(|i| entries[choice / entries.len().pow(i) % entries.len()]));
            let (mut part, view) = (Layout::dense(&[]), View::slice(whole.shape(), &indices));
            let expected = view.ok().map(|view| whole.view(&view)).filter(|(layout, _)| layout.size() > 0);
            assert_eq!(
                part.grow_slice(&whole, &indices).map(|offset| (part, offset)),
                expected,
                "{whole:?} {indices:?}"
            );
        }
    }
}
