//! The `.safetensors` format: the length of a JSON header, that header, and the arrays one after another.

use std::cmp::Reverse;
use std::io::{SeekFrom, Write};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use sateen_math::DType;
use sateen_plan::{Result, ensure, error, shape};

use super::{Member, Source, Wanted, check_room, io_error, read_header, write_elements};
use crate::{Array, Views};

/// The format's own limit on the header, in bytes.
const MAX_HEADER: u64 = 100_000_000;

const DTYPES: [(DType, Dtype); 14] = [
    (DType::Bool, Dtype::BOOL),
    (DType::I8, Dtype::I8),
    (DType::I16, Dtype::I16),
    (DType::I32, Dtype::I32),
    (DType::I64, Dtype::I64),
    (DType::U8, Dtype::U8),
    (DType::U16, Dtype::U16),
    (DType::U32, Dtype::U32),
    (DType::U64, Dtype::U64),
    (DType::BF16, Dtype::BF16),
    (DType::F16, Dtype::F16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
    (DType::Complex64, Dtype::C64),
];

pub fn read(source: &mut dyn Source, length: u64, wanted: Wanted<'_>) -> Result<Vec<(String, Member)>> {
    let mut count = [0; 8];
    source.read_exact(&mut count).map_err(io_error)?;
    let count = u64::from_le_bytes(count);
    let text = read_header(source, count, length.saturating_sub(8), MAX_HEADER)?;
    // Parsing checks that the arrays follow each other with no gaps, and that each has the bytes that its shape needs.
    let header: Metadata = serde_json::from_slice(&text).map_err(|error| error!(Format, "bad header: {error}"))?;
    let (needed, left) = (header.data_len() as u64, length - 8 - count);
    check_room("elements", needed, left)?;
    ensure!(needed == left, Format, "{} bytes follow the last array", left - needed);

    let check = |name: String| {
        let TensorInfo { dtype, shape, data_offsets: (start, _) } = header.info(&name).expect("the header lists it");
        let found = DTYPES.iter().find(|(_, theirs)| theirs == dtype);
        let (dtype, _) = found.ok_or_else(|| error!(DType, "array {name:?}: the dtype {dtype} is not supported"))?;
        shape::check(&format!("array {name:?}"), shape).map_err(|error| error!(Format, "{error}"))?;
        Ok((name, shape, *dtype, *start as u64))
    };
    let names = header.offset_keys().into_iter().filter(|name| wanted.has(name));
    let mut members = Vec::new();
    for (name, shape, dtype, start) in names.map(check).collect::<Result<Vec<_>>>()? {
        source.seek(SeekFrom::Start(8 + count + start)).map_err(io_error)?;
        let array = Array::from_fill(shape, dtype, |bytes| source.read_exact(bytes).map_err(io_error))?;
        members.push((name, Member::Numbers(array)));
    }
    Ok(members)
}

pub fn write(file: &mut dyn Write, members: &[(String, Member)]) -> Result<()> {
    let mut arrays = Vec::new();
    for (name, member) in members {
        let (Member::Numbers(array) | Member::Other(array)) = member else {
            return Err(error!(DType, "array {name:?}: .safetensors has no text; use .npz"));
        };
        arrays.push((name, array));
    }
    // With the widest dtypes first, every array is aligned for readers that map the file.
    arrays.sort_by_key(|(_, array)| Reverse(array.dtype().size()));
    let (mut entries, mut end) = (Vec::new(), 0usize);
    for &(name, array) in &arrays {
        ensure!(name != "__metadata__", Value, ".safetensors reserves the name {name:?}");
        let (ours, start) = (array.dtype(), end);
        let advice = if ours == DType::Complex32 { "complex64" } else { "complex64, or use .npz" };
        let lacking = || error!(DType, "array {name:?}: .safetensors has no {ours}; cast to {advice}");
        let &(_, dtype) = DTYPES.iter().find(|(dtype, _)| *dtype == ours).ok_or_else(lacking)?;
        end = start.saturating_add(array.size() * ours.size());
        entries.push((name.clone(), TensorInfo { dtype, shape: array.shape().into(), data_offsets: (start, end) }));
    }
    let header = Metadata::new(None, entries).map_err(|error| error!(Value, "{error}"))?;
    let mut text = serde_json::to_vec(&header).map_err(|error| error!(Value, "{error}"))?;
    text.resize(text.len().next_multiple_of(8), b' ');
    let count = text.len() as u64;
    ensure!(count <= MAX_HEADER, Value, "a header of {count} bytes is over the limit of {MAX_HEADER}");
    file.write_all(&[&count.to_le_bytes(), text.as_slice()].concat()).map_err(io_error)?;
    arrays.iter().try_for_each(|(_, array)| write_elements(file, array))
}
