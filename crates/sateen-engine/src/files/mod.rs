//! Reads and writes `.npy`, `.npz` and `.safetensors` files.
//!
//! A reader checks what a header claims against the bytes that are there before it allocates, and its errors give only
//! the cause: this module adds the operation and the file's name.

#![cfg_attr(not(feature = "archives"), allow(dead_code, reason = "what only archives use is left in place"))]

#[cfg(not(feature = "archives"))]
mod no_archives;
mod npy;
mod npy_header;
#[cfg(feature = "archives")]
mod npz;
mod replace;
#[cfg(feature = "archives")]
mod safetensors;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write};
use std::path::Path;

use sateen_plan::{Error, ErrorKind, Result, ensure, error};

use crate::Array;
#[cfg(not(feature = "archives"))]
use no_archives::{npz, safetensors};
use replace::replace;

/// What a file holds, on the CPU.
#[derive(Debug)]
pub enum Contents {
    /// The array of a `.npy` file.
    One(Array),
    /// The members of a `.npz` or `.safetensors` file, in the file's order.
    Named(Vec<(String, Member)>),
}

/// What an archive holds under one name.
#[derive(Debug)]
pub enum Member {
    /// Numbers.
    Numbers(Array),
    /// NumPy's strings. The last axis has each one's characters, followed by zeros: `u8` for bytes, `u32` for Unicode.
    Text(Array),
    /// The bytes, as a `u8` vector, of a file in a `.npz` archive that is no array.
    Other(Array),
}

/// The names of the members to read, or `None` for all.
#[derive(Clone, Copy)]
struct Wanted<'a>(Option<&'a HashSet<&'a str>>);

impl Wanted<'_> {
    fn has(self, name: &str) -> bool {
        self.0.is_none_or(|names| names.contains(name))
    }
}

trait Source: Read + Seek {}

impl<S: Read + Seek> Source for S {}

/// Reads a file, whose first bytes say which format it has. With `names`, it reads those members and no others.
pub fn load(path: &Path, names: Option<&[String]>) -> Result<Contents> {
    let load = || {
        let chosen = names.map(|names| names.iter().map(String::as_str).collect());
        let contents = read(&mut BufReader::new(File::open(path).map_err(io_error)?), Wanted(chosen.as_ref()))?;
        names.map_or(Ok(()), |names| check_found(&contents, names)).map(|()| contents)
    };
    load().map_err(|error| within(&format!("load: {path:?}"), error))
}

fn check_found(contents: &Contents, names: &[String]) -> Result<()> {
    let Contents::Named(members) = contents else { return Err(error!(Value, "it holds one array with no name")) };
    let found: HashSet<&String> = members.iter().map(|(name, _)| name).collect();
    let missing = names.iter().find(|name| !found.contains(name));
    missing.map_or(Ok(()), |name| Err(error!(Value, "it has no member {name:?}")))
}

/// Reads the bytes of a file.
pub fn decode(bytes: &[u8]) -> Result<Contents> {
    read(&mut Cursor::new(bytes), Wanted(None)).map_err(|error| within("decode", error))
}

fn read(source: &mut dyn Source, wanted: Wanted<'_>) -> Result<Contents> {
    let mut start = Vec::new();
    source.take(9).read_to_end(&mut start).map_err(io_error)?;
    let length = source.seek(SeekFrom::End(0)).and_then(|length| source.rewind().map(|()| length)).map_err(io_error)?;
    match start.as_slice() {
        [] => Err(error!(Format, "the file is empty")),
        [0x93, b'N', ..] if start.len() < 6 || start.starts_with(npy::MAGIC) => match npy::read(source, length)? {
            Member::Numbers(array) => Ok(Contents::One(array)),
            _ => Err(error!(DType, "it holds text, not numbers")),
        },
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => npz::read(source, length, wanted).map(Contents::Named),
        [.., 0, 0, 0, b'{'] if start.len() == 9 => safetensors::read(source, length, wanted).map(Contents::Named),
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

/// Writes members as `.npz` or `.safetensors`, as the path's extension says. The file is replaced atomically.
pub fn save_named(path: &Path, members: &[(String, Member)], compress: bool) -> Result<()> {
    let save = || {
        check_names(members, ErrorKind::Value)?;
        if has_extension(path, "npz") {
            return replace(path, |file| npz::write(file, members, compress));
        }
        ensure!(has_extension(path, "safetensors"), Value, "named arrays need the extension .npz or .safetensors");
        ensure!(!compress, Value, ".safetensors has no compression; use .npz");
        replace(path, |file| safetensors::write(file, members))
    };
    save().map_err(|error| within(&format!("save: {path:?}"), error))
}

fn check_names(members: &[(String, Member)], kind: ErrorKind) -> Result<()> {
    let mut seen = HashSet::new();
    let repeated = members.iter().find(|(name, _)| !seen.insert(name));
    repeated.map_or(Ok(()), |(name, _)| Err(Error::new(kind, format!("two arrays have the name {name:?}"))))
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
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
        kind => Error::new(ErrorKind::Io(kind), error.to_string()).with_os_error(error.raw_os_error()),
    }
}

/// Says where an error arose. The cause may quote a file, so it is cut to one line of bounded length.
fn within(place: &str, error: Error) -> Error {
    let printable = |letter: char| if letter.is_control() { char::REPLACEMENT_CHARACTER } else { letter };
    let cause: String = error.to_string().chars().take(500).map(printable).collect();
    Error::new(error.kind(), format!("{place}: {cause}")).with_os_error(error.raw_os_error())
}
