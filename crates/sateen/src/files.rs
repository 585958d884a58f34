//! Tensors in `.npy`, `.npz` and `.safetensors` files.

use std::collections::BTreeMap;
use std::path::Path;

use sateen_engine::files::{self, Contents, Member};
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
        Tensor::only(&format!("load: {path:?}"), files::load(path, None)?)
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
                let (name, member) = arrays.remove(0);
                numbers(place, &name, member)?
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

/// Reads every tensor of a `.npz` or `.safetensors` file to the CPU. A member that is not numbers, such as a label, is an
/// error: [`load_chosen`] reads the others.
pub fn load_named(path: impl AsRef<Path>) -> Result<BTreeMap<String, DynTensor>> {
    named(path.as_ref(), None)
}

/// Reads the tensors with these names from a `.npz` or `.safetensors` file to the CPU. The other members are not read,
/// and may hold anything.
///
/// ```
/// # use sateen::prelude::*;
/// # let folder = tempfile::tempdir()?;
/// let (path, x) = (folder.path().join("run.npz"), Tensor::<f32>::eye(2, &Device::cpu())?);
/// sateen::save_named(&path, [("weights", &x), ("momentum", &x)])?;
/// assert!(sateen::load_chosen(&path, ["weights"])?.keys().eq(["weights"]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn load_chosen(
    path: impl AsRef<Path>,
    names: impl IntoIterator<Item: AsRef<str>>,
) -> Result<BTreeMap<String, DynTensor>> {
    named(path.as_ref(), Some(&names.into_iter().map(|name| name.as_ref().into()).collect::<Vec<_>>()))
}

fn named(path: &Path, names: Option<&[String]>) -> Result<BTreeMap<String, DynTensor>> {
    let place = format!("load: {path:?}");
    let Contents::Named(members) = files::load(path, names)? else {
        return Err(error!(Value, "{place}: it holds one tensor with no name; use `Tensor::load`"));
    };
    let tensor = |(name, member): (String, _)| numbers(&place, &name, member).map(|array| (name, Tensor::wrap(array)));
    members.into_iter().map(tensor).collect()
}

fn numbers(place: &str, name: &str, member: Member) -> Result<Array> {
    let Member::Numbers(array) = member else {
        return Err(error!(DType, "{place}: member {name:?} is not numbers; `load_chosen` reads the others"));
    };
    Ok(array)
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

fn untyped<T, S>((name, tensor): (impl AsRef<str>, &Tensor<T, S>)) -> (String, Member) {
    (name.as_ref().into(), Member::Numbers(tensor.array.clone()))
}
