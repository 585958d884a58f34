//! What can stand beside a tensor in an elementwise function.

use crate::shape::Fits;
use crate::storage::Position;
use crate::{Element, Shape, Storage, Tensor};

/// An element, or a tensor or view (or a reference to one) whose shape [fits](Fits) `S`.
///
/// ```
/// # use sateen_fixed::prelude::*;
/// let rows = Matrix::new([[1, 2], [3, 4]]);
/// assert_eq!((rows * 10 + Vector::new([1, 2])).to_array(), [[11, 22], [31, 42]]);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand for a tensor of `{T}` with the shape `{S}`",
    note = "tensors never promote: `cast` changes the element type"
)]
pub trait Operand<T: Element, S: Shape> {
    /// Whether reading by row-major index is as cheap as reading by row and column.
    #[doc(hidden)]
    const DENSE: bool;
    // No other crate can name `Position`, which seals the trait.
    #[doc(hidden)]
    fn read(&self, position: Position<S>) -> T;
}

#[diagnostic::do_not_recommend]
impl<T: Element, S: Shape> Operand<T, S> for T {
    const DENSE: bool = true;

    #[inline(always)]
    fn read(&self, _: Position<S>) -> T {
        *self
    }
}

impl<T: Element, S: Shape, Own: Fits<S>, D: Storage<T, Own>> Operand<T, S> for Tensor<T, Own, D> {
    const DENSE: bool = D::DENSE && Own::RANK == S::RANK && Own::SIZE == S::SIZE;

    #[inline(always)]
    fn read(&self, position: Position<S>) -> T {
        *self.data.at(position.tail())
    }
}

impl<T: Element, S: Shape, Own: Fits<S>, D: Storage<T, Own>> Operand<T, S> for &Tensor<T, Own, D> {
    const DENSE: bool = <Tensor<T, Own, D> as Operand<T, S>>::DENSE;

    #[inline(always)]
    fn read(&self, position: Position<S>) -> T {
        (*self).read(position)
    }
}
