//! NumPy's `.npy` format: a magic string, a version, a header and the elements.

use std::io::{Read, Write};

use sateen_math::{DType, Kind};
use sateen_plan::{Result, ensure, error, shape};

use super::npy_header::Header;
use super::{Member, check_room, io_error, read_header, write_elements};
use crate::{Array, Views};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// The longest header that is read. One of rank 32 needs under 1,000 bytes.
const MAX_HEADER: u64 = 1 << 20;

/// NumPy's code for a dtype, such as `f4`.
fn code(dtype: DType) -> Option<String> {
    let letter = match dtype.kind() {
        _ if matches!(dtype, DType::BF16 | DType::Complex32) => return None,
        Kind::Bool => 'b',
        Kind::Unsigned => 'u',
        Kind::Signed => 'i',
        Kind::Real => 'f',
        _ => 'c',
    };
    Some(format!("{letter}{}", dtype.size()))
}

/// The dtype of the elements, or for strings that of their characters and how many each has.
fn dtype_of(descr: &str) -> Result<(DType, Option<usize>)> {
    let bare = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    let found = DType::ALL.iter().find(|&&dtype| code(dtype).is_some_and(|code| code == bare));
    let what = match bare.split_at_checked(1).map(|(letter, count)| (letter, count.parse())) {
        Some(("S", Ok(width))) => return Ok((DType::U8, Some(width))),
        Some(("U", Ok(width))) => return Ok((DType::U32, Some(width))),
        Some(("O", _)) => "Python objects",
        Some(("M" | "m", _)) => "times",
        Some(("V", _)) => "raw bytes, as NumPy saves bfloat16; use .safetensors for that",
        _ => "no number type of Sateen's",
    };
    Ok((*found.ok_or_else(|| error!(DType, "the dtype {descr:?} is not supported: it is {what}"))?, None))
}

/// Reads an array from at most `length` bytes. Anything after it is left, as NumPy leaves it.
pub fn read(source: &mut dyn Read, length: u64) -> Result<Member> {
    let mut start = [0; 8];
    source.read_exact(&mut start).map_err(io_error)?;
    ensure!(start.starts_with(MAGIC), Format, "not in the .npy format");
    let [.., major, minor] = start;
    ensure!((1..=3).contains(&major) && minor == 0, Format, "version {major}.{minor} of .npy is not supported");
    let (mut count, width) = ([0; 8], if major == 1 { 2 } else { 4 });
    source.read_exact(&mut count[..width]).map_err(io_error)?;
    let (count, left) = (u64::from_le_bytes(count), length.saturating_sub(8 + width as u64));
    let text = read_header(source, count, left, MAX_HEADER)?;
    // The header's last byte is a line feed. With a return put before that, every element would be a byte out of place.
    ensure!(!text.ends_with(b"\r"), Format, "the file is damaged: its line ends were converted, as if it were text");

    let Header { descr, fortran_order, mut shape } = Header::parse(&String::from_utf8_lossy(&text))?;
    let ((dtype, width), rank) = (dtype_of(&descr)?, shape.len());
    shape.extend(width);
    let size = shape::check("the header", &shape).map_err(|error| error!(Format, "{error}"))?;
    check_room(&format!("{dtype} elements of shape {shape:?}"), (size * dtype.size()) as u64, left - count)?;
    if fortran_order {
        shape[..rank].reverse();
    }
    let array = Array::from_fill(&shape, dtype, |bytes| {
        source.read_exact(bytes).map_err(io_error)?;
        if descr.starts_with('>') {
            bytes.chunks_exact_mut(dtype.real().size()).for_each(<[u8]>::reverse);
        }
        Ok(())
    })?;
    let axes: Vec<isize> = (0..rank).rev().chain(rank..shape.len()).map(|axis| axis as isize).collect();
    let array = if fortran_order { array.permute_dims(&axes)? } else { array };
    Ok(if width.is_some() { Member::Text(array) } else { Member::Numbers(array) })
}

/// All that comes before an array's elements.
pub fn header(array: &Array) -> Result<Vec<u8>> {
    let dtype = array.dtype();
    let advice = if dtype == DType::BF16 { "float32, or use .safetensors" } else { "complex64" };
    let code = code(dtype).ok_or_else(|| error!(DType, "NumPy's formats have no {dtype}; cast to {advice}"))?;
    let order = if dtype.size() == 1 { '|' } else { '<' };
    Ok(header_for(&format!("{order}{code}"), array.shape()))
}

/// All that comes before the characters of a [`Member::Text`].
pub fn text_header(characters: &Array) -> Result<Vec<u8>> {
    match (characters.dtype(), characters.shape()) {
        (DType::U8, [shape @ .., width]) => Ok(header_for(&format!("|S{width}"), shape)),
        (DType::U32, [shape @ .., width]) => Ok(header_for(&format!("<U{width}"), shape)),
        (dtype, shape) => Err(error!(DType, "{dtype} of shape {shape:?} is not text")),
    }
}

/// A header in version 1.0, padded so that the elements start at a multiple of 64 bytes.
fn header_for(descr: &str, shape: &[usize]) -> Vec<u8> {
    let text = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {}, }}", crate::print::tuple(shape));
    let count = (10 + text.len() + 1).next_multiple_of(64) - 10;
    [MAGIC, &[1, 0], &(count as u16).to_le_bytes(), format!("{text:0$}\n", count - 1).as_bytes()].concat()
}

pub fn write(file: &mut dyn Write, header: &[u8], array: &Array) -> Result<()> {
    file.write_all(header).map_err(io_error)?;
    write_elements(file, array)
}
