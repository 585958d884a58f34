//! Copies to and from tensors whose shape is in the type.

use sateen_engine::ensure;
use sateen_fixed::Shape;

use super::storage::Storage;
use crate::{Device, Element, Result, Tensor, fixed};

impl<T: Element> Tensor<T> {
    /// A copy, on `device`, of a tensor or view of [`fixed`].
    pub fn from_fixed<F: Shape>(
        source: &fixed::Tensor<T, F, impl fixed::Storage<T, F>>,
        device: &Device,
    ) -> Result<Self> {
        Tensor::from_vec(source.iter().collect(), F::EXTENTS, device)
    }
}

impl<T: Element, S: Storage> Tensor<T, S> {
    /// A copy as a tensor of [`fixed`], whose shape must be this one's. It waits for the device.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let x = Tensor::<f32>::from_nested([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], &Device::best())?;
    /// let small: sateen::fixed::Matrix<f32, 3, 2> = x.t().to_fixed()?;
    /// assert_eq!(small.to_array(), [[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]);
    /// assert_eq!(Tensor::from_fixed(&small, x.device())?.digest()?, x.t().digest()?);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn to_fixed<F: Shape>(&self) -> Result<fixed::Tensor<T, F>> {
        ensure!(self.shape() == F::EXTENTS, Shape, "to_fixed: shape {:?} is not {:?}", self.shape(), F::EXTENTS);
        Ok(fixed::Tensor::from_slice(&self.to_vec()?).expect("the shapes are equal"))
    }
}
