//! Replaces a file atomically: after an error or a crash, it has its old content.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use sateen_plan::{Error, ErrorKind, Result, ensure};

use super::io_error;

/// The folders whose entries stand for a process's open files, as `/dev/stderr` does through a link.
const OPEN_FILES: [&str; 2] = ["/proc", "/dev/fd"];

fn refusal(kind: io::ErrorKind, cause: &str) -> Error {
    Error::new(ErrorKind::Io(kind), cause)
}

/// Writes a new file beside `path`, and renames it once it is whole. Links are followed, and permissions are kept.
pub fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    ensure!(!path.as_os_str().is_empty(), Value, "the path is empty");
    let (path, old) = follow_links(std::path::absolute(path).map_err(io_error)?)?;
    match &old {
        Some(old) if old.is_dir() => return Err(refusal(io::ErrorKind::IsADirectory, "it is a directory")),
        Some(old) if !old.is_file() => return Err(refusal(io::ErrorKind::InvalidInput, "it is not a regular file")),
        Some(old) if old.permissions().readonly() => {
            return Err(refusal(io::ErrorKind::PermissionDenied, "it is read-only"));
        }
        _ => {}
    }
    let folder = path.parent().unwrap_or(&path);
    let new = tempfile::Builder::new().prefix(".sateen-").make_in(folder, |path| File::create_new(path));
    let new = new.map_err(io_error)?;
    old.map_or(Ok(()), |old| inherit(new.as_file(), &old)).map_err(io_error)?;
    let mut file = BufWriter::new(new.as_file());
    write(&mut file)?;
    file.into_inner().map_err(io::Error::from).and_then(File::sync_all).map_err(io_error)?;
    new.persist(&path).map(drop).map_err(|failure| io_error(failure.error))
}

/// Where a chain of symbolic links ends, and the file that is there, if there is one yet.
fn follow_links(mut path: PathBuf) -> Result<(PathBuf, Option<Metadata>)> {
    loop {
        // This also finds a circle of links, so the loop ends.
        let old = match fs::metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            old => Some(old.map_err(io_error)?),
        };
        let folder = fs::canonicalize(path.parent().unwrap_or(&path)).map_err(io_error)?;
        // Such an entry leads to a log, say, which a rename would take away from the process that writes it.
        if OPEN_FILES.iter().any(|open| folder.starts_with(open)) {
            return Err(refusal(io::ErrorKind::InvalidInput, "it stands for an open stream, which cannot be replaced"));
        }
        if !path.is_symlink() {
            return Ok((path, old));
        }
        path = folder.join(fs::read_link(&path).map_err(io_error)?);
    }
}

/// Gives a new file the permissions of the old one, and its group and owner where this process may.
fn inherit(new: &File, old: &Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(new, None, Some(old.gid()));
        let _ = fchown(new, Some(old.uid()), None);
    }
    new.set_permissions(old.permissions())
}
