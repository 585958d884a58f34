//! Comparing whole tensors.

use sateen_engine::{Array, Over, Term};
use sateen_math::Op;

use super::storage::Storage;
use crate::{AnyElement, Result, Tensor};

/// Whether `holds` is true of all the elements of two arrays, the second of which is brought to the first's device.
fn everywhere(a: &Array, b: &Array, holds: impl FnOnce(&Term, &Term) -> Result<Term>) -> Result<bool> {
    let b = if a.device() == b.device() { b.clone() } else { b.to_device(a.device())? };
    Ok(holds(&a.term(), &b.term())?.all(Over::ALL)?.eval()?.item()?.to())
}

impl<T: AnyElement, S: Storage> Tensor<T, S> {
    /// Whether each element is within `absolute + relative × |b|` of the element `b` of `other`, as in NumPy. The shapes
    /// broadcast, and the devices may differ. An infinity is close only to itself, and NaN to nothing.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let x = Tensor::<f64>::from_nested([1.0, 2.0], &Device::best())?;
    /// let y = (&x + 1e-9).eval()?;
    /// assert!(x.allclose(&y, 1e-5, 0.0)? && x != y && x == x.view());
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn allclose(&self, other: &Tensor<T, impl Storage>, relative: f64, absolute: f64) -> Result<bool> {
        everywhere(&self.array, &other.array, |a, b| a.isclose(b, &relative.into(), &absolute.into()))
    }
}

/// Whether the shapes and all the elements are equal, on whichever devices. As for numbers, NaN equals nothing.
///
/// It waits for the device, and panics where reading elements gives an error, such as within a recording.
impl<T: AnyElement, S: Storage, R: Storage> PartialEq<Tensor<T, R>> for Tensor<T, S> {
    fn eq(&self, other: &Tensor<T, R>) -> bool {
        self.shape() == other.shape()
            && everywhere(&self.array, &other.array, |a, b| a.binary(Op::Equal, b)).expect("cannot compare the tensors")
    }
}
