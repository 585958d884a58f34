//! Sorts and sets. Those of a tensor run at once.

use sateen_engine::Unique;

use super::storage::Storage;
use crate::{AnyElement, Expr, Position, Result, Tensor};

/// The distinct values of a tensor, and where they are: the result of [`Tensor::unique_all`].
#[derive(Debug)]
#[non_exhaustive]
pub struct UniqueAll<T> {
    /// The distinct values, in rising order.
    pub values: Tensor<T>,
    /// The row-major position of each value's first element.
    pub indices: Tensor<i64>,
    /// For each element, the position of its value in `values`.
    pub inverse_indices: Tensor<i64>,
    /// How many elements have each value.
    pub counts: Tensor<i64>,
}

/// Sorts and sets. Sorts are stable: NaNs are greatest, the two zeros are equal, and complex numbers go by their real parts
/// first. `nonzero` and the distinct values wait for the device to learn their shape, and so cannot be recorded.
///
/// ```
/// # use sateen::prelude::*;
/// let x = Tensor::<i32>::from_nested([3, 0, 3, 1], &Device::best())?;
/// assert_eq!(x.argsort(0)?.to_vec()?, [1, 3, 0, 2]);
/// assert_eq!(x.sorted_descending(0)?.to_vec()?, [3, 3, 1, 0]);
/// assert_eq!(x.unique_values()?.to_vec()?, [0, 1, 3]);
/// # Ok::<(), sateen::Error>(())
/// ```
impl<T: AnyElement, S: Storage> Tensor<T, S> {
    /// A copy in rising order along one axis.
    #[doc(alias = "sort")]
    pub fn sorted(&self, axis: impl Position) -> Result<Tensor<T>> {
        self.array.term().sort(axis.signed(), false)?.eval().map(Tensor::wrap)
    }

    /// A copy in falling order along one axis.
    pub fn sorted_descending(&self, axis: impl Position) -> Result<Tensor<T>> {
        self.array.term().sort(axis.signed(), true)?.eval().map(Tensor::wrap)
    }

    /// The positions that put one axis in rising order.
    pub fn argsort(&self, axis: impl Position) -> Result<Tensor<i64>> {
        self.array.term().argsort(axis.signed(), false)?.eval().map(Tensor::wrap)
    }

    /// The positions that put one axis in falling order. Equal elements keep their order.
    pub fn argsort_descending(&self, axis: impl Position) -> Result<Tensor<i64>> {
        self.array.term().argsort(axis.signed(), true)?.eval().map(Tensor::wrap)
    }

    /// For each axis, the positions of the elements that are true or not zero, in row-major order.
    pub fn nonzero(&self) -> Result<Vec<Tensor<i64>>> {
        Ok(self.array.nonzero()?.into_iter().map(Tensor::wrap).collect())
    }

    /// The distinct values, in rising order. Every NaN is distinct.
    pub fn unique_values(&self) -> Result<Tensor<T>> {
        Unique::of(&self.array, false)?.values().map(Tensor::wrap)
    }

    /// The distinct values, and how many elements have each.
    pub fn unique_counts(&self) -> Result<(Tensor<T>, Tensor<i64>)> {
        let unique = Unique::of(&self.array, false)?;
        Ok((Tensor::wrap(unique.values()?), Tensor::wrap(unique.counts()?)))
    }

    /// The distinct values, and each element's position among them.
    pub fn unique_inverse(&self) -> Result<(Tensor<T>, Tensor<i64>)> {
        let unique = Unique::of(&self.array, true)?;
        Ok((Tensor::wrap(unique.values()?), Tensor::wrap(unique.inverse()?)))
    }

    /// The distinct values, where each is first, each element's position among them, and their counts, from one sort.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let unique = Tensor::<i32>::from_nested([7, 2, 7], &Device::cpu())?.unique_all()?;
    /// assert_eq!((unique.values.to_vec()?, unique.indices.to_vec()?), (vec![2, 7], vec![1, 0]));
    /// assert_eq!((unique.inverse_indices.to_vec()?, unique.counts.to_vec()?), (vec![1, 0, 1], vec![1, 2]));
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn unique_all(&self) -> Result<UniqueAll<T>> {
        let unique = Unique::of(&self.array, true)?;
        Ok(UniqueAll {
            values: Tensor::wrap(unique.values()?),
            indices: Tensor::wrap(unique.indices()?),
            inverse_indices: Tensor::wrap(unique.inverse()?),
            counts: Tensor::wrap(unique.counts()?),
        })
    }

    /// Whether each element equals some element of `set`.
    pub fn isin(&self, set: &Tensor<T, impl Storage>) -> Result<Tensor<bool>> {
        self.array.term().isin(&set.array.term(), false)?.eval().map(Tensor::wrap)
    }
}

/// The [sorts of a tensor](Tensor::sorted), as expressions.
impl<'a, T: AnyElement> Expr<'a, T> {
    /// The elements in rising order along one axis.
    #[track_caller]
    pub fn sorted(&self, axis: impl Position) -> Expr<'a, T> {
        Expr::build(|| self.term()?.sort(axis.signed(), false))
    }

    /// The elements in falling order along one axis.
    #[track_caller]
    pub fn sorted_descending(&self, axis: impl Position) -> Expr<'a, T> {
        Expr::build(|| self.term()?.sort(axis.signed(), true))
    }

    /// The positions that put one axis in rising order.
    #[track_caller]
    pub fn argsort(&self, axis: impl Position) -> Expr<'a, i64> {
        Expr::build(|| self.term()?.argsort(axis.signed(), false))
    }

    /// The positions that put one axis in falling order. Equal elements keep their order.
    #[track_caller]
    pub fn argsort_descending(&self, axis: impl Position) -> Expr<'a, i64> {
        Expr::build(|| self.term()?.argsort(axis.signed(), true))
    }
}
