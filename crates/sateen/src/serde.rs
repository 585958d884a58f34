//! Tensors and generators in any of Serde's formats.

use std::borrow::Cow;

use sateen_engine::{Array, ensure, error};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_bytes::{ByteBuf, Bytes};

use crate::storage::Storage;
use crate::{AnyElement, DType, Device, Result, Rng, Tensor};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Tensor")]
struct Stored<'a> {
    version: u32,
    dtype: Cow<'a, str>,
    shape: Cow<'a, [usize]>,
    /// The elements in row-major order and little-endian, so that every bit survives every format.
    #[serde(borrow, with = "serde_bytes")]
    data: Cow<'a, [u8]>,
}

impl Stored<'_> {
    fn array(&self, wanted: Option<DType>) -> Result<Array> {
        let Stored { version, dtype, shape, data } = self;
        ensure!(
            *version == VERSION,
            Format,
            "deserialize: the tensor has version {version}, but this Sateen reads {VERSION}"
        );
        let found = DType::ALL.iter().copied().find(|known| known.name() == dtype);
        let found = found.ok_or_else(|| error!(DType, "deserialize: the dtype {dtype:?} is unknown"))?;
        let wanted = wanted.unwrap_or(found);
        ensure!(found == wanted, DType, "deserialize: the tensor holds {found}, not {wanted}");
        let needed = sateen_plan::shape::check("deserialize", shape)? * found.size();
        let given = data.len();
        ensure!(needed == given, Format, "deserialize: {found} of shape {shape:?} takes {needed} bytes, not {given}");
        Array::from_bytes(data, shape, found, &Device::cpu())
    }
}

/// Writes a version, the dtype's name, the shape and the elements' bytes.
impl<T: AnyElement, S: Storage> Serialize for Tensor<T, S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        let (dtype, shape) = (self.dtype().name().into(), self.shape().into());
        let write = |data: &[u8]| Stored { version: VERSION, dtype, shape, data: data.into() }.serialize(serializer);
        self.array.with_bytes(write).map_err(ser::Error::custom)?
    }
}

/// Gives a tensor on the CPU. The stored dtype must be `T`, unless this is a [`DynTensor`](crate::DynTensor).
impl<'de, T: AnyElement> Deserialize<'de> for Tensor<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Stored::deserialize(deserializer)?.array(T::FIXED).map(Tensor::wrap).map_err(de::Error::custom)
    }
}

/// Writes the bytes of [`Rng::to_bytes`].
impl Serialize for Rng {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        Bytes::new(&self.to_bytes()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Rng {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Rng::from_bytes(&ByteBuf::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
