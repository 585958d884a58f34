//! Tensors in `.npy`, `.npz` and `.safetensors` files.

use std::collections::BTreeMap;
use std::path::Path;

use sateen_engine::files::{self, Contents};
use sateen_engine::{Array, ensure, error};

use crate::storage::Storage;
use crate::{AnyElement, DynTensor, Result, Tensor};

impl<T: AnyElement> Tensor<T> {
    /// Reads a `.npy` file to the CPU, or a `.npz` or `.safetensors` file that holds one tensor. Its dtype must be `T`:
    /// to take any, load a [`DynTensor`] and `cast` it.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// let path = folder.path().join("pixels.npy");
    /// Tensor::<u8>::eye(3, &Device::cpu())?.save(&path)?;
    /// assert!(Tensor::<f32>::load(&path).is_err());
    /// assert_eq!(DynTensor::load(&path)?.cast::<f32>().sum(..).item()?, 3.0);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Tensor::only(&format!("load: {path:?}"), files::load(path)?)
    }

    /// As [`load`](Tensor::load), from the bytes of a file, such as `include_bytes!` gives.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        Tensor::only("decode", files::decode(bytes)?)
    }

    fn only(place: &str, contents: Contents) -> Result<Self> {
        let array = match contents {
            Contents::One(array) => array,
            Contents::Named(mut arrays) => {
                let count = arrays.len();
                ensure!(count == 1, Value, "{place}: it holds {count} tensors, not one; `load_named` reads them all");
                arrays.remove(0).1
            }
        };
        let (found, wanted) = (array.dtype(), T::FIXED.unwrap_or(array.dtype()));
        ensure!(found == wanted, DType, "{place}: it holds {found}, not {wanted}; load a `DynTensor` and cast it");
        Ok(Tensor::wrap(array))
    }
}

impl<T: AnyElement, S: Storage> Tensor<T, S> {
    /// Writes a `.npy` file. An existing file is replaced atomically, so after an error it is as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::save(path.as_ref(), &self.array)
    }
}

/// Reads every tensor of a `.npz` or `.safetensors` file to the CPU.
pub fn load_named(path: impl AsRef<Path>) -> Result<BTreeMap<String, DynTensor>> {
    let path = path.as_ref();
    match files::load(path)? {
        Contents::Named(arrays) => Ok(arrays.into_iter().map(|(name, array)| (name, Tensor::wrap(array))).collect()),
        Contents::One(_) => Err(error!(Value, "load: {path:?}: it holds one tensor with no name; use `Tensor::load`")),
    }
}

/// Writes a `.npz` or `.safetensors` file, as the path's extension says. An existing file is replaced atomically.
///
/// ```
/// # use sateen::prelude::*;
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("model.safetensors");
/// let (weights, steps) = (Tensor::<bf16>::eye(4, &Device::cpu())?, Tensor::scalar(100u32, &Device::cpu())?);
/// sateen::save_named(&path, [("weights", &weights.as_dyn()), ("steps", &steps.as_dyn())])?;
///
/// let tensors = sateen::load_named(&path)?;
/// assert_eq!(tensors["weights"].digest()?, weights.digest()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn save_named<'a, T: AnyElement, S: Storage + 'a>(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor<T, S>)>,
) -> Result<()> {
    files::save_named(path.as_ref(), &tensors.into_iter().map(untyped).collect::<Vec<_>>(), false)
}

/// As [`save_named`], for a compressed `.npz` file.
pub fn save_compressed<'a, T: AnyElement, S: Storage + 'a>(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor<T, S>)>,
) -> Result<()> {
    files::save_named(path.as_ref(), &tensors.into_iter().map(untyped).collect::<Vec<_>>(), true)
}

fn untyped<T, S>((name, tensor): (impl AsRef<str>, &Tensor<T, S>)) -> (String, Array) {
    (name.as_ref().into(), tensor.array.clone())
}
