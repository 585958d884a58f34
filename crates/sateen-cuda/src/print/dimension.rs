//! A dimension: some of a kernel's axes taken as one, and shared among a block's threads as `slots` describes.

use sateen_math::DType;
use sateen_plan::Kernel;
use sateen_plan::kernel::Action;

use super::shift::Shift;
use super::{Place, alignment_of};

/// Where a dimension ends: with a tile, with a run, or anywhere.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edge {
    Tiled,
    Whole,
    Ragged,
}

/// Some axes of one level, flattened in row-major order.
#[derive(Clone, Debug)]
pub struct Dimension {
    pub level: usize,
    /// The kernel's axes and their extents, outermost first.
    pub axes: Vec<(usize, usize)>,
    /// The neighbouring elements that a thread takes together: a power of two.
    pub run: usize,
    /// The runs of a thread in one tile.
    pub runs: usize,
    /// The lanes of a warp that share a tile, and the distance between them.
    pub lanes: usize,
    pub lane_step: usize,
    /// The warps of a block that lie along the dimension.
    pub warps: usize,
    /// The tiles that a warp loops over, a power of two; `None` if there is one, which then stays in registers.
    pub rounds: Option<usize>,
    /// Whether its code serves any count, rather than gaining from a round one.
    pub any_count: bool,
    /// Whether its blocks make a cluster, and share their results. Otherwise those of level 1 leave them to a second kernel.
    pub clustered: bool,
}

impl Dimension {
    /// A dimension of which a block takes one element.
    pub fn new(kernel: &Kernel, level: usize, axes: impl IntoIterator<Item = usize>) -> Dimension {
        let axes = axes.into_iter().map(|axis| (axis, kernel.axes[axis].extent)).collect();
        let (rounds, any_count, clustered) = (None, false, false);
        Dimension { level, axes, run: 1, runs: 1, lanes: 1, lane_step: 1, warps: 1, rounds, any_count, clustered }
    }

    pub fn count(&self) -> usize {
        self.axes.iter().map(|(_, extent)| extent).product()
    }

    /// The elements that a thread holds at once.
    pub fn slots(&self) -> usize {
        self.run * self.runs
    }

    /// The elements that a warp holds at once.
    pub fn tile(&self) -> usize {
        self.slots() * self.lanes
    }

    /// The elements that a block takes.
    pub fn span(&self) -> usize {
        self.tile() * self.warps * self.rounds.unwrap_or(1)
    }

    /// The blocks that cover the dimension.
    pub fn blocks(&self) -> usize {
        self.count().div_ceil(self.span())
    }

    /// The power of two of groups of `size` elements that covers the dimension.
    pub fn groups_of(&self, size: usize) -> usize {
        self.count().div_ceil(size).next_power_of_two()
    }

    /// Whether a run of this length never crosses from one row of the innermost axis to the next.
    pub fn rows_hold(&self, run: usize) -> bool {
        self.axes.last().map_or(1, |&(_, extent)| extent).is_multiple_of(run)
    }

    /// The stride of the innermost axis.
    pub fn inner_stride(&self, strides: &[isize]) -> isize {
        self.axes.last().map_or(0, |&(axis, _)| strides[axis])
    }

    /// Whether a position is the flattened index times the innermost stride.
    pub fn is_linear(&self, strides: &[isize]) -> bool {
        self.axes.windows(2).all(|pair| strides[pair[1].0].checked_mul(pair[1].1 as isize) == Some(strides[pair[0].0]))
    }

    /// An outer dimension is never [`Edge::Tiled`], which would only make more kernels to compile.
    pub fn edge(&self) -> Edge {
        let unit = if self.rounds.is_some() { self.tile() } else { self.span() };
        match self.count() {
            _ if self.any_count => Edge::Ragged,
            count if self.level > 0 && count.is_multiple_of(unit) => Edge::Tiled,
            count if count.is_multiple_of(self.run) => Edge::Whole,
            _ => Edge::Ragged,
        }
    }
}

/// A load or a store.
#[derive(Clone, Copy)]
pub struct Stream<'a> {
    pub dtype: DType,
    pub level: usize,
    pub strides: &'a [isize],
    /// Where its first element lies.
    pub place: Place,
    pub stores: bool,
    /// What is known of the value that shifts its positions, if it is a gather.
    pub shift: Option<Shift>,
}

impl<'a> Stream<'a> {
    /// The load that is the instruction `value`, if it is one.
    pub fn load(kernel: &'a Kernel, places: &[Place], value: usize) -> Option<Stream<'a>> {
        let instruction = &kernel.body.instructions[value];
        let Action::Load { pointer, dtype, access, shift } = instruction.action else { return None };
        let (access, level) = (&kernel.accesses[access], instruction.level);
        let place = places[pointer].advanced(access.offset, dtype);
        let shift = shift.map(|shift| Shift::of(kernel, shift));
        Some(Stream { dtype, level, strides: &access.strides, place, stores: false, shift })
    }

    /// The kernel's store with this number.
    pub fn store(kernel: &'a Kernel, places: &[Place], number: usize) -> Stream<'a> {
        let store = &kernel.body.stores[number];
        let (access, dtype, level) = (&kernel.accesses[store.access], store.dtype, store.level);
        let place = places[store.pointer].advanced(access.offset, dtype);
        Stream { dtype, level, strides: &access.strides, place, stores: true, shift: None }
    }

    /// Every store and load of a kernel.
    pub fn all(kernel: &'a Kernel, places: &[Place]) -> Vec<Stream<'a>> {
        let stores = (0..kernel.body.stores.len()).map(|number| Stream::store(kernel, places, number));
        stores
            .chain((0..kernel.body.instructions.len()).filter_map(|value| Stream::load(kernel, places, value)))
            .collect()
    }

    /// The bytes that it touches.
    pub fn footprint(&self, kernel: &Kernel) -> usize {
        let moving = kernel.axes.iter().zip(self.strides).filter(|&(_, &stride)| stride != 0);
        moving.fold(self.dtype.size(), |bytes, (axis, _)| bytes.saturating_mul(axis.extent))
    }

    /// The axes that it moves along, by rising stride.
    pub fn order(&self) -> Vec<usize> {
        let mut axes: Vec<usize> = (0..self.strides.len()).rev().filter(|&axis| self.strides[axis] != 0).collect();
        axes.sort_by_key(|&axis| self.strides[axis].unsigned_abs());
        axes
    }

    /// The widest access, in bytes, that can move one element.
    pub fn element_width(&self) -> usize {
        self.place.alignment.min(self.dtype.size())
    }

    /// The widest access that can move runs of `run` elements along `dimension`, if that is wider than an element.
    pub fn run_width(&self, dimension: &Dimension, run: usize) -> Option<usize> {
        let (linear, size) = (dimension.is_linear(self.strides) && self.shift.is_none(), self.dtype.size());
        let scattered = self.shift.zip(dimension.axes.last()).is_some_and(|(shift, &(axis, _))| shift.varies(axis));
        if scattered || dimension.inner_stride(self.strides) != 1 || !(linear || dimension.rows_hold(run)) {
            return None;
        }
        let along = &dimension.axes[if linear { 0 } else { dimension.axes.len() - 1 }..];
        let others = (0..self.strides.len()).filter(|&axis| along.iter().all(|&(inner, _)| inner != axis));
        let steps =
            others.map(|axis| self.strides[axis]).chain([run as isize]).chain(self.shift.map(|shift| shift.divisor));
        let width =
            steps.map(|step| alignment_of(step.wrapping_mul(size as isize))).fold(self.place.alignment, usize::min);
        (width > size).then_some(width)
    }

    /// The longest run along `dimension`, up to `most`, that one access can move.
    pub fn longest_run(&self, dimension: &Dimension, most: usize) -> usize {
        let moves = |&run: &usize| self.run_width(dimension, run) == Some(run * self.dtype.size());
        [16, 8, 4, 2].into_iter().filter(|&run| run <= most).find(moves).unwrap_or(1)
    }
}
