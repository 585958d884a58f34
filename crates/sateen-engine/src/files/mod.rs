//! Reads and writes `.npy`, `.npz` and `.safetensors` files.
//!
//! A reader checks what a header claims against the bytes that are there before it allocates, and its errors give only
//! the cause: this module adds the operation and the file's name.

mod npy;
mod npy_header;
mod npz;
mod safetensors;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Cursor, Read, Seek, SeekFrom, Write};
use std::path::Path;

use sateen_plan::{Error, ErrorKind, Result, ensure, error};

use crate::Array;

/// What a file holds, on the CPU.
#[derive(Debug)]
pub enum Contents {
    /// The array of a `.npy` file.
    One(Array),
    /// The arrays of a `.npz` or `.safetensors` file, in the file's order.
    Named(Vec<(String, Array)>),
}

trait Source: Read + Seek {}

impl<S: Read + Seek> Source for S {}

/// Reads a file, whose first bytes say which format it has.
pub fn load(path: &Path) -> Result<Contents> {
    let read = || read(&mut BufReader::new(File::open(path).map_err(io_error)?));
    read().map_err(|error| within(&format!("load: {path:?}"), error))
}

/// Reads the bytes of a file.
pub fn decode(bytes: &[u8]) -> Result<Contents> {
    read(&mut Cursor::new(bytes)).map_err(|error| within("decode", error))
}

fn read(source: &mut dyn Source) -> Result<Contents> {
    let mut start = Vec::new();
    source.take(9).read_to_end(&mut start).map_err(io_error)?;
    let length = source.seek(SeekFrom::End(0)).and_then(|length| source.rewind().map(|()| length)).map_err(io_error)?;
    match start.as_slice() {
        [] => Err(error!(Format, "the file is empty")),
        [0x93, b'N', ..] if start.len() < 6 || start.starts_with(npy::MAGIC) => {
            npy::read(source, length).map(Contents::One)
        }
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => npz::read(source, length).map(Contents::Named),
        [.., 0, 0, 0, b'{'] if start.len() == 9 => safetensors::read(source, length).map(Contents::Named),
        _ => Err(error!(Format, "not a .npy, .npz or .safetensors file: it starts with \"{}\"", start.escape_ascii())),
    }
}

/// Writes one array in the `.npy` format. The file is replaced atomically.
pub fn save(path: &Path, array: &Array) -> Result<()> {
    let save = || {
        let named = has_extension(path, "npz") || has_extension(path, "safetensors");
        ensure!(!named, Value, "this format needs a name for each array; save one array as .npy");
        let header = npy::header(array)?;
        replace(path, |file| npy::write(file, &header, array))
    };
    save().map_err(|error| within(&format!("save: {path:?}"), error))
}

/// Writes arrays as `.npz` or `.safetensors`, as the path's extension says. The file is replaced atomically.
pub fn save_named(path: &Path, arrays: &[(String, Array)], compress: bool) -> Result<()> {
    let save = || {
        check_names(arrays, ErrorKind::Value)?;
        if has_extension(path, "npz") {
            return replace(path, |file| npz::write(file, arrays, compress));
        }
        ensure!(has_extension(path, "safetensors"), Value, "named arrays need the extension .npz or .safetensors");
        ensure!(!compress, Value, ".safetensors has no compression; use .npz");
        replace(path, |file| safetensors::write(file, arrays))
    };
    save().map_err(|error| within(&format!("save: {path:?}"), error))
}

fn check_names(arrays: &[(String, Array)], kind: ErrorKind) -> Result<()> {
    let mut seen = HashSet::new();
    let repeated = arrays.iter().find(|(name, _)| !seen.insert(name));
    repeated.map_or(Ok(()), |(name, _)| Err(Error::new(kind, format!("two arrays have the name {name:?}"))))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Writes a new file beside `path`, and renames it once it is whole. A link is followed, and permissions are kept.
fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    ensure!(!path.as_os_str().is_empty(), Value, "the path is empty");
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(io_error)?;
    let old = fs::metadata(&path).ok();
    let refuse = |kind, cause: &str| Err(Error::new(ErrorKind::Io(kind), cause));
    match &old {
        Some(old) if old.is_dir() => return refuse(io::ErrorKind::IsADirectory, "it is a directory"),
        Some(old) if !old.is_file() => return refuse(io::ErrorKind::InvalidInput, "it is not a regular file"),
        Some(old) if old.permissions().readonly() => return refuse(io::ErrorKind::PermissionDenied, "it is read-only"),
        _ => {}
    }
    let folder = path.parent().unwrap_or(&path);
    let new = tempfile::Builder::new().prefix(".sateen-").make_in(folder, |path| File::create_new(path));
    let new = new.map_err(io_error)?;
    old.map_or(Ok(()), |old| new.as_file().set_permissions(old.permissions())).map_err(io_error)?;
    let mut file = BufWriter::new(new.as_file());
    write(&mut file)?;
    file.into_inner().map_err(io::Error::from).and_then(File::sync_all).map_err(io_error)?;
    new.persist(&path).map(drop).map_err(|failure| io_error(failure.error))
}

/// Writes an array's elements in row-major order.
fn write_elements(file: &mut dyn Write, array: &Array) -> Result<()> {
    array.with_bytes(|bytes| file.write_all(bytes))?.map_err(io_error)
}

/// Refuses a part of a file that would not fit in the bytes that are left.
fn check_room(part: &str, needed: u64, left: u64) -> Result<()> {
    ensure!(needed <= left, Format, "the file is cut short: {needed} bytes of {part} are due, but {left} are left");
    Ok(())
}

/// Reads a header of `count` bytes, if that is within the `left` that there are and the format's `limit`.
fn read_header(source: &mut dyn Read, count: u64, left: u64, limit: u64) -> Result<Vec<u8>> {
    check_room("header", count, left)?;
    ensure!(count <= limit, Format, "a header of {count} bytes is over the limit of {limit}");
    let mut text = Vec::new();
    text.try_reserve_exact(count as usize)
        .map_err(|_| error!(Memory, "out of memory for a header of {count} bytes"))?;
    text.resize(count as usize, 0);
    source.read_exact(&mut text).map_err(io_error)?;
    Ok(text)
}

fn io_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => error!(Format, "the file is cut short"),
        io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput if error.raw_os_error().is_none() => {
            error!(Format, "the file is damaged: {error}")
        }
        kind => Error::new(ErrorKind::Io(kind), error.to_string()),
    }
}

/// Says where an error arose. The cause may quote a file, so it is cut to one line of bounded length.
fn within(place: &str, error: Error) -> Error {
    let printable = |letter: char| if letter.is_control() { char::REPLACEMENT_CHARACTER } else { letter };
    let cause: String = error.to_string().chars().take(500).map(printable).collect();
    Error::new(error.kind(), format!("{place}: {cause}"))
}
