//! Compiled code on disk. Whatever goes wrong here costs only a compilation, so nothing is an error.
//!
//! A file holds a checksum, its whole key and the image. It is written under another name and renamed, so processes
//! can share a directory.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

const EXTENSION: &str = "sateen-kernel";
/// The size that the directory is cut back to.
const MAX_BYTES: u64 = 256 << 20;
/// The size is checked at a process's first write, and then after this many.
const WRITES_PER_CHECK: usize = 256;

pub struct Disk {
    directory: PathBuf,
    max_bytes: u64,
    writes: AtomicUsize,
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

impl Disk {
    /// The user's cache; `None` if it is turned off or has no place.
    pub fn from_environment() -> Option<Disk> {
        let directory = match std::env::var_os("SATEEN_CACHE_DIR") {
            Some(directory) if directory.is_empty() => return None,
            Some(directory) => directory.into(),
            None => dirs::cache_dir()?.join("sateen"),
        };
        Some(Disk { directory, max_bytes: MAX_BYTES, writes: AtomicUsize::new(0) })
    }

    fn path(&self, key: &str) -> PathBuf {
        self.directory.join(format!("{:016x}.{EXTENSION}", hash(key.as_bytes())))
    }

    pub fn read(&self, key: &str) -> Option<Vec<u8>> {
        let path = self.path(key);
        fs::metadata(&path).ok().filter(|file| file.is_file() && file.len() <= self.max_bytes)?;
        let bytes = fs::read(path).ok()?;
        let (checksum, content) = bytes.split_first_chunk()?;
        let image = content.strip_prefix(key.as_bytes())?.strip_prefix(b"\0")?;
        (u64::from_le_bytes(*checksum) == hash(content)).then(|| image.to_vec())
    }

    pub fn write(&self, key: &str, image: &[u8]) {
        let content = [key.as_bytes(), b"\0", image].concat();
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.directory)?;
            if self.writes.fetch_add(1, Ordering::Relaxed).is_multiple_of(WRITES_PER_CHECK) {
                self.trim()?;
            }
            let mut file = tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(&self.directory)?;
            file.write_all(&[&hash(&content).to_le_bytes(), &content[..]].concat())?;
            file.persist(self.path(key))?;
            Ok(())
        };
        write().ok();
    }

    /// Removes our oldest files until the rest fit.
    fn trim(&self) -> io::Result<()> {
        let ours = fs::read_dir(&self.directory)?.flatten().map(|entry| entry.path());
        let ours = ours.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
        let mut files: Vec<_> = ours.filter_map(|path| Some((fs::metadata(&path).ok()?, path))).collect();
        files.sort_by_key(|(file, _)| std::cmp::Reverse(file.modified().ok()));
        let mut total = 0;
        for (file, path) in files {
            total += file.len();
            if total > self.max_bytes {
                fs::remove_file(path).ok();
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn disk(directory: &std::path::Path) -> Disk {
        Disk { directory: directory.into(), max_bytes: 1000, writes: AtomicUsize::new(0) }
    }

    #[test]
    fn a_cut_or_altered_file_is_a_miss_and_is_replaced() {
        let directory = tempfile::tempdir().unwrap();
        let disk = disk(directory.path());
        disk.write("key", b"image");
        let good = fs::read(disk.path("key")).unwrap();
        for at in 0..good.len() {
            let mut altered = good.clone();
            altered[at] ^= 1;
            for bad in [&good[..at], &altered] {
                fs::write(disk.path("key"), bad).unwrap();
                assert_eq!(disk.read("key"), None);
            }
        }
        disk.write("key", b"image");
        assert_eq!(disk.read("key").unwrap(), b"image");
    }

    #[test]
    fn another_keys_file_is_a_miss() {
        let directory = tempfile::tempdir().unwrap();
        let disk = disk(directory.path());
        disk.write("key and more", b"image");
        fs::rename(disk.path("key and more"), disk.path("key")).unwrap();
        assert_eq!(disk.read("key"), None);
    }

    #[test]
    fn a_place_that_cannot_be_written_only_misses() {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("file"), "").unwrap();
        let blocked = disk(directory.path());
        fs::create_dir(blocked.path("key")).unwrap();
        for disk in [disk(&directory.path().join("file/below")), blocked] {
            disk.write("key", b"image");
            assert_eq!(disk.read("key"), None);
        }
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 2, "no temporary file is left");
    }

    #[test]
    fn writers_that_share_a_directory_never_show_a_partial_file() {
        let directory = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for byte in 0..4 {
                let disk = disk(directory.path());
                scope.spawn(move || {
                    for _ in 0..50 {
                        disk.write("key", &[byte; 100]);
                        let image = disk.read("key").unwrap();
                        assert_eq!(image, [image[0]; 100]);
                    }
                });
            }
        });
    }

    #[test]
    fn a_full_directory_is_cut_back_and_keeps_other_files() {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("notes.txt"), [0; 2000]).unwrap();
        for key in 0..10 {
            disk(directory.path()).write(&key.to_string(), &[0; 400]);
        }
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 4);
        assert!(directory.path().join("notes.txt").exists() && disk(directory.path()).read("9").is_some());
    }
}
