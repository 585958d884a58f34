//! How one load, store or index steps through memory within a tile, and from one tile to the next.

use smallvec::SmallVec;

use super::seams::Seams;
use super::tiling::Tiling;
use crate::loops::MIN_ROW;

/// How an access's elements lie within every tile.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// All lanes are one element.
    Uniform,
    /// The lanes are consecutive elements.
    Dense,
    Strided,
}

/// An access of the kernel, at one level of a tiling. Distances are in elements.
#[derive(Clone)]
pub struct Pattern {
    pub offset: isize,
    pub strides: SmallVec<[isize; 6]>,
    /// The stride of level 1, if its axes could merge into one.
    pub along: Option<isize>,
    pub level: usize,
    pub form: Form,
    /// The usual distance in elements to the next chunk, or else the next tile, if there is one.
    pub next: Option<isize>,
    /// If the tile is dense rows with gaps between them, as in `a[:, 1:-1]`: the lanes of a row, and the distance from
    /// one row to the next. Where the axes of level 1 cannot merge, those rows are its last axis. In a staggered tile,
    /// each iteration of level 1 is such a row.
    pub rows: Option<(usize, isize)>,
    /// If each of a chain's runs reads a single element, as a row does its own scale: the distance between those.
    pub singles: Option<isize>,
    /// Whether each of a chain's runs reads the same consecutive elements, as each row does a bias.
    pub repeated: bool,
    /// The usual distance to the next tile.
    pub next_tile: isize,
    /// The number of different elements in the whole kernel.
    pub elements: usize,
    /// The end of those elements, if they leave no gaps and the kernel stores none of them. A loop may read past a tile
    /// as far as this.
    pub end: Option<isize>,
    /// A tile that holds part of a seam is copied.
    pub seams: Option<Box<Seams>>,
}

/// The distance from each lane of some axes of a tile to the next, if that is the same throughout every tile.
fn step(dims: &[(usize, isize, usize)]) -> Option<isize> {
    let (mut step, mut lanes, mut ragged) = (None, 1, false);
    for &(extent, stride, whole) in dims.iter().filter(|dim| dim.0 > 1) {
        let first = *step.get_or_insert(stride);
        if first.checked_mul(lanes) != Some(stride) || (ragged && first != 0) {
            return None;
        }
        (lanes, ragged) = (lanes * extent as isize, whole % extent != 0);
    }
    step.or(Some(0))
}

impl Pattern {
    pub fn new(tiling: &Tiling, access: usize, level: usize) -> Pattern {
        let seams = tiling.seams.get(access).filter(|seams| !seams.shifted.is_empty()).cloned().map(Box::new);
        let (axes, access) = (&tiling.kernel.axes, &tiling.kernel.accesses[access]);
        let (strides, row) = (&access.strides, tiling.kernel.axes_of(1));
        let merges = |axis: usize| strides[axis - 1] == strides[axis].wrapping_mul(axes[axis].extent as isize);
        let along = row.clone().skip(1).all(merges).then(|| row.clone().last().map_or(0, |axis| strides[axis]));

        // Each axis of a whole tile, innermost first: its extent there, its stride, and its extent in the kernel.
        let outer = (0..row.start).rev().map(|axis| (tiling.extents[axis], strides[axis], axes[axis].extent));
        let nested = (row.end..axes.len()).rev().map(|axis| (axes[axis].extent, strides[axis], axes[axis].extent));
        let chunk = along.filter(|_| level > 0).map(|stride| (tiling.chunk, stride, tiling.row));
        let reduced = nested.filter(|_| level == 2).chain(chunk);
        let dims: Vec<_> = if tiling.across { outer.chain(reduced).collect() } else { reduced.chain(outer).collect() };
        let rows = match dims.iter().filter(|dim| dim.0 > 1).collect::<Vec<_>>()[..] {
            _ if tiling.staggered => {
                let (columns, last) = (row.start - 1, row.end - 1);
                (level == 1 && strides[columns] == 1).then(|| (tiling.extents[columns], strides[last]))
            }
            [&(width, 1, whole), &(_, pitch, _)] if width == whole && along.is_some() => Some((width, pitch)),
            [] if along.is_none() && level == 1 && strides[row.end - 1] == 1 => {
                Some((axes[row.end - 1].extent, strides[row.end - 2]))
            }
            _ => None,
        };
        let step = |dims: &[_]| along.and(step(dims));
        let form = match step(&dims) {
            Some(0) => Form::Uniform,
            Some(1) => Form::Dense,
            _ => Form::Strided,
        };
        let run = if tiling.across {
            row.start
        } else if level == 2 {
            axes.len() - row.end
        } else {
            1
        };
        let (within, between) = dims.split_at(run.min(dims.len()));
        let singles = step(between).filter(|_| step(within) == Some(0));
        let repeated = (step(within), step(between)) == (Some(1), Some(0));

        let moving = (0..row.start).rev().find(|&axis| tiling.counts[axis] > 1);
        let next_tile = moving.map(|axis| strides[axis] * tiling.extents[axis] as isize);
        let next = match level > 0 && tiling.chunks() > 1 {
            true => along.map(|stride| stride * tiling.chunk as isize),
            false => next_tile,
        };
        let moved = axes.iter().zip(strides).filter(|(_, stride)| **stride != 0);
        let elements = moved.fold(1, |count: usize, (axis, _)| count.saturating_mul(axis.extent));
        let mut dims: Vec<_> = strides.iter().zip(axes).filter(|(stride, _)| **stride != 0).collect();
        dims.sort_by_key(|(stride, _)| **stride);
        let span = dims
            .into_iter()
            .try_fold(1, |span, (&stride, axis)| stride.checked_mul(axis.extent as isize).filter(|_| stride == span));
        let stored = tiling.kernel.body.stores.iter().any(|store| store.level >= level);
        let end = span.filter(|_| !stored).map(|span| access.offset + span);
        let (offset, strides, next_tile) = (access.offset, strides.clone(), next_tile.unwrap_or(0));
        Pattern { offset, strides, along, level, form, rows, singles, repeated, next, next_tile, elements, end, seams }
    }

    /// Whether it is strided, and every whole tile is one box of it.
    pub fn is_box(&self, tiling: &Tiling) -> bool {
        self.form == Form::Strided && (self.along.is_some() || tiling.chunks() == 1)
    }

    /// The lanes of its rows, if elementwise loops do best to read those where they lie.
    pub fn long_rows(&self, tiling: &Tiling) -> Option<usize> {
        let (width, _) = self
            .rows
            .filter(|_| self.form == Form::Strided && (tiling.row == 1 || self.along.is_none()) && !tiling.staggered)?;
        (width >= MIN_ROW).then_some(width)
    }
}
