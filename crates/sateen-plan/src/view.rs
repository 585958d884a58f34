//! Views as maps from a new index to an old one. The same map serves an array's layout and an expression.

use smallvec::SmallVec;

use crate::shape::{self, AxisSet, MAX_RANK, Shape};
use crate::{Layout, Result, ensure, error};

/// One entry of a slice, with NumPy's meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Index {
    /// One position, which removes the axis. A negative one counts from the end.
    At(isize),
    /// `start:stop:step`. Bounds past the ends are clamped, and a negative step runs backwards from `start`.
    Range {
        /// The first position; by default the end that the step leaves from.
        start: Option<isize>,
        /// The position that ends the range, which is not in it.
        stop: Option<isize>,
        /// The distance between positions, not 0.
        step: isize,
    },
    /// A new axis of extent 1.
    NewAxis,
    /// As many whole axes as are left.
    Ellipsis,
}

impl Index {
    /// A whole axis.
    pub const ALL: Index = Index::Range { start: None, stop: None, step: 1 };
}

/// The first position, the count and the step of an [`Index::Range`] over an axis. The step is not 0.
#[inline(always)]
pub(crate) fn resolve_range(
    extent: usize,
    start: Option<isize>,
    stop: Option<isize>,
    step: isize,
) -> (usize, usize, isize) {
    let extent = extent as isize;
    let (low, high) = if step > 0 { (0, extent) } else { (-1, extent - 1) };
    let clamp = |bound: isize| (if bound < 0 { bound + extent } else { bound }).max(low).min(high);
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let (start, stop) = (start.map_or(first, clamp), stop.map_or(last, clamp));
    let distance = ((stop - start) * step.signum()).max(0) as usize;
    let count = if step.unsigned_abs() == 1 { distance } else { distance.div_ceil(step.unsigned_abs()) };
    (if count > 0 { start as usize } else { 0 }, count, if count > 1 { step } else { 1 })
}

/// The index on one axis of the source: `start + step × index[axis]`, or just `start`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    /// The position when the view's index is 0.
    pub start: usize,
    /// The view's axis that moves it.
    pub axis: Option<usize>,
    /// How far each step on that axis moves it.
    pub step: isize,
}

impl Source {
    fn along(axis: usize) -> Source {
        Source { start: 0, axis: Some(axis), step: 1 }
    }

    fn at(start: usize) -> Source {
        Source { start, axis: None, step: 0 }
    }
}

/// A map from each index of a new shape to an index within the source's shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    shape: Shape,
    sources: SmallVec<[Source; 4]>,
}

/// Few words, since the key of a plan holds them at every call.
impl std::hash::Hash for View {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_usize(self.shape.len() << 8 | self.sources.len());
        self.shape.iter().for_each(|&extent| state.write_usize(extent));
        for Source { start, axis, step } in &self.sources {
            [*start, axis.map_or(0, |axis| axis + 1), *step as usize]
                .into_iter()
                .for_each(|word| state.write_usize(word));
        }
    }
}

impl View {
    /// The view's shape.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// One entry for each axis of the source.
    #[inline]
    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// Whether some element of the source is seen more than once.
    #[inline]
    pub fn repeats(&self) -> bool {
        let moves = |axis| self.sources.iter().any(|source| source.axis == Some(axis));
        (0..self.shape.len()).any(|axis| self.shape[axis] > 1 && !moves(axis))
    }

    /// Whether the view has all the elements of a source of `shape`, in the same row-major order.
    pub fn keeps_order(&self, shape: &[usize]) -> bool {
        let moving = self.sources.iter().zip(shape).filter(|&(_, &extent)| extent > 1).map(|(source, _)| source);
        shape::size(shape) == shape::size(&self.shape)
            && !self.repeats()
            && moving.clone().all(|source| source.step == 1)
            && moving.map(|source| source.axis).is_sorted()
    }

    /// The view `next` of this view.
    pub fn then(&self, next: &View) -> View {
        let compose = |source: &Source| match source.axis.map(|axis| next.sources[axis]) {
            Some(inner) => Source {
                start: source.start.wrapping_add_signed(source.step * inner.start as isize),
                axis: inner.axis,
                step: source.step * inner.step,
            },
            None => *source,
        };
        View { shape: next.shape.clone(), sources: self.sources.iter().map(compose).collect() }
    }

    /// The same view of each of `count` rows, along a new leading axis of the source and of the result.
    pub fn of_each_row(&self, count: usize) -> View {
        let sources = self.sources.iter().map(|&source| Source { axis: source.axis.map(|axis| axis + 1), ..source });
        let shape = std::iter::once(count).chain(self.shape.iter().copied()).collect();
        View { shape, sources: std::iter::once(Source::along(0)).chain(sources).collect() }
    }

    /// The view of a dense array of `shape` that has the elements which `layout` picks from position `offset` on, unless
    /// the layout runs across the ends of the array's axes. It must pick some.
    #[inline]
    pub fn picking(shape: &[usize], layout: &Layout, offset: usize) -> Option<View> {
        let dense = Layout::dense(shape);
        let stride_of = |axis: usize| dense.strides()[axis] as usize;
        let mut sources: SmallVec<[Source; 4]> =
            (0..shape.len()).map(|axis| Source::at(offset / stride_of(axis) % shape[axis])).collect();
        for (along, (&extent, &stride)) in layout.shape().iter().zip(layout.strides()).enumerate() {
            if extent > 1 && stride != 0 {
                let axis =
                    (0..shape.len()).find(|&axis| shape[axis] > 1 && stride_of(axis) <= stride.unsigned_abs())?;
                let (source, step) = (&mut sources[axis], stride / dense.strides()[axis]);
                let last = source.start.checked_add_signed(step * (extent as isize - 1))?;
                if source.axis.is_some() || step * dense.strides()[axis] != stride || last >= shape[axis] {
                    return None;
                }
                (source.axis, source.step) = (Some(along), step);
            }
        }
        Some(View { shape: shape::copy(layout.shape()), sources })
    }

    /// The least range that holds the positions which it reads on one axis of the source. It must have elements.
    #[inline]
    pub fn range(&self, axis: usize) -> std::ops::Range<usize> {
        let Source { start, axis, step } = self.sources[axis];
        let last = start.wrapping_add_signed(axis.map_or(0, |axis| step * (self.shape[axis] as isize - 1)));
        start.min(last)..start.max(last) + 1
    }

    /// Makes it the same elements of a source that lacks the first `count` positions of one axis.
    pub fn skip(&mut self, axis: usize, count: usize) {
        self.sources[axis].start -= count;
    }

    /// Indexes and slices the leading axes.
    #[inline]
    pub fn slice(shape: &[usize], indices: &[Index]) -> Result<View> {
        let used = indices.iter().filter(|index| matches!(index, Index::At(_) | Index::Range { .. })).count();
        let ellipses = indices.iter().filter(|&&index| index == Index::Ellipsis).count();
        ensure!(used <= shape.len(), Index, "slice: {used} indices are too many for shape {shape:?}");
        ensure!(ellipses <= 1, Index, "slice: an index can have only one ellipsis");
        let mut view = View { shape: Shape::new(), sources: SmallVec::new() };
        for &index in indices.iter().chain((ellipses == 0).then_some(&Index::Ellipsis)) {
            let axis = view.sources.len();
            match index {
                Index::At(at) => {
                    let outside = || error!(Index, "index {at} is out of range for axis {axis} of shape {shape:?}");
                    view.sources.push(Source::at(shape::position(at, shape[axis]).ok_or_else(outside)?));
                }
                Index::Range { start, stop, step } => view.push_range(shape[axis], start, stop, step)?,
                Index::NewAxis => view.shape.push(1),
                Index::Ellipsis => {
                    for &extent in &shape[axis..axis + shape.len() - used] {
                        view.push_range(extent, None, None, 1)?;
                    }
                }
            }
        }
        ensure!(
            view.shape.len() <= MAX_RANK,
            Shape,
            "slice: rank {} is over the limit of {MAX_RANK}",
            view.shape.len()
        );
        Ok(view)
    }

    #[inline]
    fn push_range(&mut self, extent: usize, start: Option<isize>, stop: Option<isize>, step: isize) -> Result<()> {
        ensure!(step != 0, Value, "slice: the step cannot be 0");
        let (start, count, step) = resolve_range(extent, start, stop, step);
        self.sources.push(Source { start, axis: Some(self.shape.len()), step });
        self.shape.push(count);
        Ok(())
    }

    /// Keeps a `range` of positions, which lies within the `axis`, and all of the other axes.
    #[inline]
    pub fn narrow(shape: &[usize], axis: usize, range: std::ops::Range<usize>) -> View {
        let mut view = View { shape: shape::copy(shape), sources: (0..shape.len()).map(Source::along).collect() };
        (view.shape[axis], view.sources[axis].start) = (range.len(), if range.is_empty() { 0 } else { range.start });
        view
    }

    /// Reorders the axes: the view's axis `i` is the source's `axes[i]`.
    pub fn permute(shape: &[usize], axes: &[isize]) -> Result<View> {
        ensure!(axes.len() == shape.len(), Shape, "permute_dims: {axes:?} is not an order of the axes of {shape:?}");
        AxisSet::new("permute_dims", Some(axes), shape.len())?;
        let mut view = View { shape: shape.into(), sources: (0..shape.len()).map(Source::along).collect() };
        for (new, &old) in axes.iter().enumerate() {
            let old = shape::axis("permute_dims", old, shape.len())?;
            (view.shape[new], view.sources[old]) = (shape[old], Source::along(new));
        }
        Ok(view)
    }

    /// Reverses some axes.
    pub fn flip(shape: &[usize], axes: AxisSet) -> View {
        let source = |axis: usize| match axes.contains(axis) {
            true => Source { start: shape[axis].saturating_sub(1), axis: Some(axis), step: -1 },
            false => Source::along(axis),
        };
        View { shape: shape.into(), sources: (0..shape.len()).map(source).collect() }
    }

    /// Removes some axes, keeping position 0 of each. None of them may be empty.
    pub fn first_of(shape: &[usize], axes: AxisSet) -> View {
        let kept_before = |axis: usize| (0..axis).filter(|&earlier| !axes.contains(earlier)).count();
        let source = |axis| if axes.contains(axis) { Source::at(0) } else { Source::along(kept_before(axis)) };
        View { shape: axes.complement(shape.len()).select(shape), sources: (0..shape.len()).map(source).collect() }
    }

    /// Inserts axes of extent 1, at the positions `axes` of the result.
    #[inline]
    pub fn expand(shape: &[usize], axes: AxisSet, rank: usize) -> View {
        let sources: SmallVec<[Source; 4]> =
            (0..rank).filter(|&axis| !axes.contains(axis)).map(Source::along).collect();
        let mut extents = shape.iter().copied();
        let shape = (0..rank).map(|axis| if axes.contains(axis) { 1 } else { extents.next().unwrap_or(1) }).collect();
        View { shape, sources }
    }

    /// Repeats the source to fill `target`.
    pub fn broadcast(operation: &str, shape: &[usize], target: &[usize]) -> Result<View> {
        shape::check(operation, target)?;
        let fits = shape.len() <= target.len()
            && shape.iter().rev().zip(target.iter().rev()).all(|(&extent, &wanted)| extent == wanted || extent == 1);
        ensure!(fits, Shape, "{operation}: shape {shape:?} does not broadcast to {target:?}");
        let added = target.len() - shape.len();
        let source = |axis| if shape[axis] == 1 { Source::at(0) } else { Source::along(axis + added) };
        Ok(View { shape: target.into(), sources: (0..shape.len()).map(source).collect() })
    }

    /// Replaces the last two axes by a diagonal, `offset` places above the main one.
    pub fn diagonal(shape: &[usize], offset: isize) -> Result<View> {
        let [batch @ .., rows, columns] = shape else {
            return Err(error!(Shape, "diagonal: shape {shape:?} has fewer than two axes"));
        };
        let (row, column) = (offset.min(0).unsigned_abs().min(*rows), offset.max(0).unsigned_abs().min(*columns));
        let ends = [row, column].map(|start| Source { start, ..Source::along(batch.len()) });
        Ok(View {
            shape: batch.iter().copied().chain([(rows - row).min(columns - column)]).collect(),
            sources: (0..batch.len()).map(Source::along).chain(ends).collect(),
        })
    }
}
