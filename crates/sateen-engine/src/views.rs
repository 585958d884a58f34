//! The views that arrays and expressions share.

use sateen_plan::shape::{self, AxisSet};
use sateen_plan::{Index, Result, View, ensure};
use smallvec::{SmallVec, smallvec};

/// Something with a shape that can be seen through a [`View`]. A negative axis counts from the last.
pub trait Views: Sized {
    /// The extents.
    fn shape(&self) -> &[usize];

    /// Applies a view that was made for this shape.
    fn view(&self, view: View) -> Self;

    /// The number of axes.
    #[inline]
    fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    #[inline]
    fn size(&self) -> usize {
        shape::size(self.shape())
    }

    /// Indexes and slices the leading axes, as NumPy does.
    fn slice(&self, indices: &[Index]) -> Result<Self> {
        Ok(self.view(View::slice(self.shape(), indices)?))
    }

    /// Indexes or slices one axis.
    fn slice_axis(&self, axis: isize, index: Index) -> Result<Self> {
        let mut indices: SmallVec<[Index; 4]> = smallvec![Index::ALL; shape::axis("slice", axis, self.rank())?];
        indices.push(index);
        self.slice(&indices)
    }

    /// `length` positions of one axis from `start`. Unlike a slice, it must lie within the axis.
    fn narrow(&self, axis: isize, start: usize, length: usize) -> Result<Self> {
        let (shape, position) = (self.shape(), shape::axis("slice", axis, self.rank())?);
        let fits = start <= shape[position] && length <= shape[position] - start;
        ensure!(
            fits,
            Index,
            "slice: {length} positions from {start} are out of range for axis {position} of shape {shape:?}"
        );
        self.slice_axis(
            axis,
            Index::Range { start: Some(start as isize), stop: Some((start + length) as isize), step: 1 },
        )
    }

    /// Reorders the axes: the result's axis `i` is `axes[i]`.
    fn permute_dims(&self, axes: &[isize]) -> Result<Self> {
        Ok(self.view(View::permute(self.shape(), axes)?))
    }

    /// Reverses the order of the axes.
    fn transpose(&self) -> Result<Self> {
        self.permute_dims(&(0..self.rank() as isize).rev().collect::<SmallVec<[isize; 4]>>())
    }

    /// Exchanges two axes.
    fn swap_axes(&self, a: isize, b: isize) -> Result<Self> {
        let mut axes: SmallVec<[isize; 4]> = (0..self.rank() as isize).collect();
        axes.swap(shape::axis("swap_axes", a, self.rank())?, shape::axis("swap_axes", b, self.rank())?);
        self.permute_dims(&axes)
    }

    /// Exchanges the last two axes.
    fn matrix_transpose(&self) -> Result<Self> {
        ensure!(self.rank() >= 2, Shape, "matrix_transpose: shape {:?} has fewer than two axes", self.shape());
        self.swap_axes(-2, -1)
    }

    /// Moves each axis of `from` to the position in `to`, keeping the others in order.
    fn moveaxis(&self, from: &[isize], to: &[isize]) -> Result<Self> {
        let rank = self.rank();
        ensure!(from.len() == to.len(), Value, "moveaxis: {from:?} and {to:?} differ in length");
        let (moved, taken) = (AxisSet::new("moveaxis", Some(from), rank)?, AxisSet::new("moveaxis", Some(to), rank)?);
        let mut axes = vec![0; rank];
        let kept = (0..rank).filter(|&axis| !moved.contains(axis));
        (0..rank).filter(|&axis| !taken.contains(axis)).zip(kept).for_each(|(new, old)| axes[new] = old as isize);
        for (&old, &new) in from.iter().zip(to) {
            axes[shape::axis("moveaxis", new, rank)?] = old;
        }
        self.permute_dims(&axes)
    }

    /// Reverses some axes, or all.
    fn flip(&self, axes: Option<&[isize]>) -> Result<Self> {
        Ok(self.view(View::flip(self.shape(), AxisSet::new("flip", axes, self.rank())?)))
    }

    /// Removes some axes of extent 1, or all of them.
    fn squeeze(&self, axes: Option<&[isize]>) -> Result<Self> {
        let shape = self.shape();
        let set = match axes {
            None => (0..shape.len()).filter(|&axis| shape[axis] == 1).collect(),
            given => AxisSet::new("squeeze", given, shape.len())?,
        };
        let units = set.select(shape).iter().all(|&extent| extent == 1);
        ensure!(
            units,
            Shape,
            "squeeze: axes {:?} of shape {shape:?} are not all of extent 1",
            axes.unwrap_or_default()
        );
        Ok(self.view(View::first_of(shape, set)))
    }

    /// Inserts axes of extent 1, at these positions of the result.
    fn expand_dims(&self, axes: &[isize]) -> Result<Self> {
        let rank = self.rank() + axes.len();
        Ok(self.view(View::expand(self.shape(), AxisSet::new("expand_dims", Some(axes), rank)?, rank)))
    }

    /// Repeats the elements to fill `shape`. An array's result cannot be written to if it repeats any.
    fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        Ok(self.view(View::broadcast("broadcast_to", self.shape(), shape)?))
    }

    /// Replaces the last two axes by the diagonal that lies `offset` places above the main one.
    fn diagonal(&self, offset: isize) -> Result<Self> {
        Ok(self.view(View::diagonal(self.shape(), offset)?))
    }
}
