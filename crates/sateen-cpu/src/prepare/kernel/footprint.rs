//! How a kernel's loads and stores go through memory, as far as choosing its tiles and stages cares.

use std::cmp::Reverse;

use sateen_plan::Kernel;
use sateen_plan::kernel::Action;
use sateen_plan::shape::sort_axes;
use smallvec::SmallVec;

use crate::loops::MIN_ROW;

/// A number for each axis.
pub type Extents = SmallVec<[usize; 6]>;

/// The memory that one load or store touches.
pub struct Footprint {
    /// Its strides in elements, without their signs.
    pub strides: Extents,
    /// The bytes of one element, and of all the elements that it touches.
    pub size: usize,
    pub bytes: usize,
}

impl Footprint {
    /// Whether its fastest axis is dense and long enough for tiles to use it in place.
    pub fn is_long(&self, kernel: &Kernel) -> bool {
        let long = |&axis: &usize| self.strides[axis] == 1 && kernel.axes[axis].extent >= 4 * MIN_ROW;
        let steps_as_one = |axis: usize| self.strides[axis - 1] == self.strides[axis] * kernel.axes[axis].extent;
        let in_order = |&axis: &usize| axis + 1 == kernel.axes_of(1).end || kernel.axes_of(1).skip(1).all(steps_as_one);
        self.axes().first().is_some_and(|fastest| long(fastest) && in_order(fastest))
    }

    /// Its fastest axis, if that is reduced but is not the last reduced one, as in `sum(a.T)`.
    pub fn transposed_axis(&self, kernel: &Kernel) -> Option<usize> {
        let reduced = kernel.axes_of(1);
        self.axes().first().copied().filter(|&axis| reduced.contains(&axis) && reduced.contains(&(axis + 1)))
    }

    /// The bytes from one element to the next along its fastest axis.
    pub fn gap(&self) -> usize {
        self.axes().first().map_or(0, |&fastest| self.strides[fastest] * self.size)
    }

    /// The axes that it moves along, fastest first.
    pub fn axes(&self) -> Extents {
        let mut axes: Extents = (0..self.strides.len()).filter(|&axis| self.strides[axis] != 0).collect();
        sort_axes(&mut axes, &|axis| self.strides[axis] as i128);
        axes
    }
}

/// The loads and stores that move along some axis, largest first.
pub fn footprints(kernel: &Kernel) -> Vec<Footprint> {
    let loads = kernel.body.instructions.iter().filter_map(|instruction| match instruction.action {
        Action::Load { dtype, access, .. } => Some((access, dtype)),
        _ => None,
    });
    let stores = kernel.body.stores.iter().map(|store| (store.access, store.dtype));
    let mut all: Vec<Footprint> = (loads.chain(stores))
        .map(|(access, dtype)| {
            let strides: Extents = kernel.accesses[access].strides.iter().map(|stride| stride.unsigned_abs()).collect();
            let moved = kernel.axes.iter().zip(&strides).filter(|(_, stride)| **stride != 0);
            let bytes = moved.fold(dtype.size(), |bytes, (axis, _)| bytes.saturating_mul(axis.extent));
            Footprint { strides, size: dtype.size(), bytes }
        })
        .filter(|footprint| footprint.bytes > footprint.size)
        .collect();
    all.sort_by_key(|footprint| Reverse(footprint.bytes));
    all
}
