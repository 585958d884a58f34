//! NumPy's `.npz` format: a ZIP archive of `.npy` files, stored or deflated.

use std::io::{self, Read, Seek, Write};

use sateen_math::DType;
use sateen_plan::{Error, ErrorKind, Result, ensure, error};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Member, Source, Wanted, check_names, check_room, io_error, npy, within};
use crate::{Array, Views};

/// The most bytes that one deflated byte can stand for.
const MAX_INFLATION: u64 = 1032;

/// The folder in which the archiver of macOS keeps what it knows of each file.
const METADATA: &str = "__MACOSX/";

fn zip_error(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => io_error(error),
        ZipError::InvalidArchive(cause) => error!(Format, "the archive is cut short or damaged: {cause}"),
        other => error!(Format, "{other}"),
    }
}

pub fn read(source: &mut dyn Source, length: u64, wanted: Wanted<'_>) -> Result<Vec<(String, Member)>> {
    let mut archive = ZipArchive::new(source).map_err(zip_error)?;
    // No checksum covers a name or the list of members, but each is written twice.
    archive.validate_header_consistency().map_err(zip_error)?;
    let has_arrays =
        archive.file_names_raw().any(|name| name.ends_with(b".npy") && !name.starts_with(METADATA.as_bytes()));
    // Members share no bytes, so each must fit in what the earlier ones leave.
    let (mut members, mut left) = (Vec::new(), length);
    for number in 0..archive.len() {
        let whole_name =
            archive.by_index_raw(number).and_then(|file| Ok(file.name()?.into_owned())).map_err(zip_error)?;
        let name = whole_name.strip_suffix(".npy").unwrap_or(&whole_name);
        if !wanted.has(name) {
            continue;
        }
        let mut read = || {
            let mut file = archive.by_index(number).map_err(zip_error)?;
            let (packed, size, is_folder) = (file.compressed_size(), file.size(), file.is_dir());
            check_room("the member", packed, left)?;
            left -= packed;
            let inflation = if file.compression() == CompressionMethod::Stored { 1 } else { MAX_INFLATION };
            ensure!(size <= packed.saturating_mul(inflation), Format, "{packed} bytes cannot unpack to {size}");
            let mut start = Vec::new();
            file.by_ref().take(npy::MAGIC.len() as u64).read_to_end(&mut start).map_err(io_error)?;
            let mut content = start.as_slice().chain(file);
            let member = match start == npy::MAGIC {
                false if is_folder || name.starts_with(METADATA) => None,
                false if has_arrays && name == whole_name => {
                    let fill = |bytes: &mut [u8]| content.read_exact(bytes).map_err(io_error);
                    Some(Member::Other(Array::from_fill(&[size as usize], DType::U8, fill)?))
                }
                _ => Some(npy::read(&mut content, size)?),
            };
            // The checksum is checked at the member's end.
            io::copy(&mut content, &mut io::sink()).map_err(io_error)?;
            Ok(member)
        };
        let member = read().map_err(|error| within(&format!("member {whole_name:?}"), error))?;
        members.extend(member.map(|member| (name.to_owned(), member)));
    }
    check_names(&members, ErrorKind::Format)?;
    Ok(members)
}

pub fn write(file: impl Write + Seek, members: &[(String, Member)], compress: bool) -> Result<()> {
    let mut files = Vec::new();
    for (name, member) in members {
        // Python's `zipfile` cuts a name at a NUL.
        let fits = !name.contains('\0') && name.len() + 4 <= u16::MAX.into();
        ensure!(fits, Value, "a name in .npz has no NUL and at most 65531 bytes, unlike {name:?}");
        let (header, array) = match member {
            Member::Numbers(array) | Member::Other(array) => (npy::header(array), array),
            Member::Text(characters) => (npy::text_header(characters), characters),
        };
        files.push((name, header.map_err(|error| within(&format!("array {name:?}"), error))?, array));
    }
    let method = if compress { CompressionMethod::Deflated } else { CompressionMethod::Stored };
    let mut archive = ZipWriter::new(file);
    for (name, header, array) in files {
        let large = array.size() * array.dtype().size() >= 1 << 31;
        let options = SimpleFileOptions::default().compression_method(method).large_file(large);
        archive.start_file(format!("{name}.npy"), options).map_err(zip_error)?;
        npy::write(&mut archive, &header, array)?;
    }
    archive.finish().map(drop).map_err(zip_error)
}
