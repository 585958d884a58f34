//! The loops of a kernel under construction, and indices as functions of them.

use smallvec::{SmallVec, smallvec};

use crate::View;
use crate::kernel::{Axis, Value};
use crate::plan::Offset;

/// An index along one axis: `offset + Σ coefficients[loop] × variable[loop]`, plus a multiple of a gathered position,
/// plus the offsets that each call chooses. Loops past the last coefficient have 0, and the last coefficient is not 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Affine {
    pub offset: isize,
    pub coefficients: SmallVec<[isize; 6]>,
    /// The position, what it is multiplied by, and its least and greatest values.
    pub gathered: Option<(Value, isize, [isize; 2])>,
    pub offsets: Vec<Offset>,
}

/// An index for each axis of a node.
pub type Map = Vec<Affine>;

impl Affine {
    pub fn constant(offset: isize) -> Affine {
        Affine { offset, ..Affine::default() }
    }

    /// Adds `factor × other`, apart from what `other` gathers.
    pub fn add(&mut self, other: &Affine, factor: isize) {
        self.offset += factor * other.offset;
        self.coefficients.resize(self.coefficients.len().max(other.coefficients.len()), 0);
        self.coefficients.iter_mut().zip(&other.coefficients).for_each(|(sum, term)| *sum += factor * term);
        self.offsets
            .extend(other.offsets.iter().map(|offset| offset.times(factor)).filter(|offset| offset.factor != 0));
        self.trim();
    }

    pub fn trim(&mut self) {
        self.coefficients.truncate(self.coefficients.iter().rposition(|&term| term != 0).map_or(0, |last| last + 1));
    }

    /// Whether the loops alone give its value, so that its range is known when planning.
    pub fn is_known(&self) -> bool {
        self.gathered.is_none() && self.offsets.is_empty()
    }

    /// The index that is a `position` on an axis of this `extent`.
    pub fn gather(position: Value, extent: usize) -> Affine {
        Affine { gathered: Some((position, 1, [0, extent as isize - 1])), ..Affine::default() }
    }

    /// The least and the greatest value of the part of `Σ strides[axis] × map[axis]` that is gathered.
    pub fn gathered_ends(map: &[Affine], strides: &[isize]) -> [isize; 2] {
        let ends = map
            .iter()
            .zip(strides)
            .filter_map(|(index, stride)| index.gathered.map(|(_, step, ends)| ends.map(|end| end * step * stride)));
        ends.fold([0, 0], |[least, greatest], [a, b]| [least + a.min(b), greatest + a.max(b)])
    }

    /// `Σ strides[axis] × map[axis]`, apart from what is gathered.
    pub fn flatten(map: &[Affine], strides: &[isize]) -> Affine {
        let mut flat = Affine::default();
        map.iter().zip(strides).for_each(|(index, &stride)| flat.add(index, stride));
        flat
    }

    pub fn uses(&self, axis: usize) -> bool {
        self.coefficients.get(axis).is_some_and(|&coefficient| coefficient != 0)
    }

    /// The index in an operand of `shape`, which broadcasts to the shape that `map` indexes.
    pub fn broadcast(map: &[Affine], shape: &[usize]) -> Map {
        let indices = map[map.len() - shape.len()..].iter().zip(shape);
        indices.map(|(index, &extent)| if extent == 1 { Affine::default() } else { index.clone() }).collect()
    }

    /// The index in a view's source of its element at `map`.
    pub fn through(view: &View, map: &[Affine]) -> Map {
        let indices = view.sources().iter().map(|source| {
            let mut index = Affine::constant(source.start as isize);
            if let Some(axis) = source.axis {
                index.add(&map[axis], source.step);
                index.gathered = map[axis].gathered.map(|(value, step, ends)| (value, step * source.step, ends));
            }
            index
        });
        indices.collect()
    }

    /// `coefficient`, which is not 0, times the variable of one loop.
    pub fn term(axis: usize, coefficient: isize) -> Affine {
        let mut coefficients = smallvec![0; axis];
        coefficients.push(coefficient);
        Affine { coefficients, ..Affine::default() }
    }
}

/// Why a flat position has no index in a shape.
pub enum Misfit {
    /// It would have one if the loop `axis` were two loops, the inner of extent `inner`.
    Split { axis: usize, inner: usize },
    /// Strides cannot express it.
    Irregular,
}

/// The loops, by level. A level may have none only if it is the first.
#[derive(Clone, Debug, Default)]
pub struct Nest {
    pub axes: Vec<Axis>,
}

impl Nest {
    pub fn push_level(&mut self, level: usize, extents: &[usize]) {
        self.axes.extend(extents.iter().filter(|&&extent| extent > 1).map(|&extent| Axis { extent, level }));
    }

    pub fn has_level(&self, level: usize) -> bool {
        self.axes.iter().any(|axis| axis.level == level)
    }

    /// The iterations of the loops of these levels together.
    pub fn iterations(&self, levels: std::ops::RangeInclusive<usize>) -> usize {
        let extents = self.axes.iter().filter(|axis| levels.contains(&axis.level)).map(|axis| axis.extent);
        extents.fold(1, usize::saturating_mul)
    }

    /// The deepest level whose loops `index` uses.
    pub fn level_of(&self, index: &Affine) -> usize {
        index.coefficients.len().checked_sub(1).map_or(0, |last| self.axes[last].level)
    }

    /// The number of the present iteration of a level.
    pub fn counter(&self, level: usize) -> Affine {
        let (mut counter, mut stride) = (Affine::default(), 1);
        for (number, axis) in self.axes.iter().enumerate().rev().filter(|(_, axis)| axis.level == level) {
            counter.add(&Affine::term(number, stride), 1);
            stride *= axis.extent as isize;
        }
        counter
    }

    pub fn split(&mut self, axis: usize, inner: usize) {
        self.axes[axis].extent /= inner;
        self.axes.insert(axis + 1, Axis { extent: inner, ..self.axes[axis] });
    }

    /// The least and the greatest value of a known index.
    pub fn range(&self, index: &Affine) -> (isize, isize) {
        let ends = index.coefficients.iter().zip(&self.axes).map(|(step, axis)| step * (axis.extent as isize - 1));
        ends.fold((index.offset, index.offset), |(low, high), end| (low + end.min(0), high + end.max(0)))
    }

    /// The index in `shape` of the row-major position `flat`.
    ///
    /// Each loop goes to the outermost axis whose stride it reaches. If every index then stays within its extent, they
    /// are the digits of `flat`, since digits are unique.
    pub fn unflatten(&self, flat: &Affine, shape: &[usize]) -> Result<Map, Misfit> {
        let strides = crate::Layout::dense(shape);
        let strides = strides.strides();
        let start = |axis: usize| Affine::constant(flat.offset / strides[axis] % shape[axis] as isize);
        let mut map: Map = (0..shape.len()).map(start).collect();
        let mut ranges: Vec<(isize, isize)> = map.iter().map(|index| (index.offset, index.offset)).collect();
        for (number, &coefficient) in flat.coefficients.iter().enumerate().filter(|&(_, &term)| term != 0) {
            let axis = (0..shape.len()).find(|&axis| shape[axis] > 1 && strides[axis] <= coefficient.abs());
            let axis = axis.filter(|&axis| coefficient % strides[axis] == 0).ok_or(Misfit::Irregular)?;
            let (step, extent) = (coefficient / strides[axis], self.axes[number].extent);
            let inner = shape[axis] / step.unsigned_abs();
            if inner > 1 && inner < extent && extent % inner == 0 && shape[axis].is_multiple_of(step.unsigned_abs()) {
                return Err(Misfit::Split { axis: number, inner });
            }
            map[axis].add(&Affine::term(number, step), 1);
            let end = step * (extent as isize - 1);
            ranges[axis] = (ranges[axis].0 + end.min(0), ranges[axis].1 + end.max(0));
        }
        let within = ranges.iter().zip(shape).all(|(&(low, high), &extent)| low >= 0 && high < extent as isize);
        if within { Ok(map) } else { Err(Misfit::Irregular) }
    }
}
