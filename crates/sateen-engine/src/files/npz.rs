//! NumPy's `.npz` format: a ZIP archive of `.npy` files, stored or deflated.

use std::io::{self, Seek, Write};

use sateen_plan::{Error, ErrorKind, Result, ensure, error};
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Source, check_names, check_room, io_error, npy, within};
use crate::{Array, Views};

/// The most bytes that one deflated byte can stand for.
const MAX_INFLATION: u64 = 1032;

fn zip_error(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => io_error(error),
        ZipError::InvalidArchive(cause) => error!(Format, "the archive is cut short or damaged: {cause}"),
        other => error!(Format, "{other}"),
    }
}

pub fn read(source: &mut dyn Source, length: u64) -> Result<Vec<(String, Array)>> {
    let mut archive = ZipArchive::new(source).map_err(zip_error)?;
    // Members share no bytes, so each must fit in what the earlier ones leave.
    let (mut arrays, mut left) = (Vec::new(), length);
    for number in 0..archive.len() {
        let mut member = archive.by_index(number).map_err(zip_error)?;
        let name = member.name().map_err(zip_error)?.into_owned();
        // An archiver adds folders, and on macOS one of metadata.
        if member.is_dir() || name.starts_with("__MACOSX/") {
            continue;
        }
        let mut read = || {
            let (packed, size) = (member.compressed_size(), member.size());
            check_room("the member", packed, left)?;
            left -= packed;
            let inflation = if member.compression() == CompressionMethod::Stored { 1 } else { MAX_INFLATION };
            ensure!(size <= packed.saturating_mul(inflation), Format, "{packed} bytes cannot unpack to {size}");
            let array = npy::read(&mut member, size)?;
            // The checksum is checked at the member's end.
            io::copy(&mut member, &mut io::sink()).map_err(io_error)?;
            Ok(array)
        };
        let array = read().map_err(|error| within(&format!("member {name:?}"), error))?;
        arrays.push((name.strip_suffix(".npy").unwrap_or(&name).to_owned(), array));
    }
    check_names(&arrays, ErrorKind::Format)?;
    Ok(arrays)
}

pub fn write(file: impl Write + Seek, arrays: &[(String, Array)], compress: bool) -> Result<()> {
    let header = |(name, array): &(String, Array)| {
        // Python's `zipfile` cuts a name at a NUL.
        let fits = !name.contains('\0') && name.len() + 4 <= u16::MAX.into();
        ensure!(fits, Value, "a name in .npz has no NUL and at most 65531 bytes, unlike {name:?}");
        npy::header(array).map_err(|error| within(&format!("array {name:?}"), error))
    };
    let headers = arrays.iter().map(header).collect::<Result<Vec<_>>>()?;
    let method = if compress { CompressionMethod::Deflated } else { CompressionMethod::Stored };
    let mut archive = ZipWriter::new(file);
    for ((name, array), header) in arrays.iter().zip(headers) {
        let large = array.size() * array.dtype().size() >= 1 << 31;
        let options = SimpleFileOptions::default().compression_method(method).large_file(large);
        archive.start_file(format!("{name}.npy"), options).map_err(zip_error)?;
        npy::write(&mut archive, &header, array)?;
    }
    archive.finish().map(drop).map_err(zip_error)
}
