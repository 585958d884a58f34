//! Finds NVIDIA's libraries, and declares tables of their entry points.

use std::path::PathBuf;

use libloading::Library;
use parking_lot::Mutex;

static DIRECTORIES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Adds a directory in which to look for NVRTC and cuBLAS, ahead of the system's.
pub fn search_in(directory: PathBuf) {
    let mut directories = DIRECTORIES.lock();
    if !directories.contains(&directory) {
        directories.push(directory);
    }
}

/// Opens a library by a name that the system's loader resolves, or by a path.
pub fn open(path: impl Into<PathBuf>) -> Option<Library> {
    // SAFETY: callers name only NVIDIA's libraries, whose initialisers are sound in any process.
    unsafe { Library::new(path.into()) }.ok()
}

/// Opens a library of the toolkit, in the newest major version that the driver can run. `name` gives its file's name
/// for a major version. It loads the libraries whose names start with `companion` by name alone, so those beside it
/// are opened first.
pub fn open_toolkit(name: impl Fn(u32) -> String, companion: &str) -> Option<Library> {
    let chosen = std::env::var_os("SATEEN_CUDA_LIBRARIES").unwrap_or_default();
    let mut directories: Vec<PathBuf> = std::env::split_paths(&chosen).filter(|path| path.is_dir()).collect();
    directories.extend(DIRECTORIES.lock().iter().cloned());
    // The empty path leaves the search to the system.
    directories.push(PathBuf::new());
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).chain(["/usr/local/cuda".into()]);
    directories
        .extend(toolkits.flat_map(|root| ["lib64", "bin", "bin/x64"].map(|part| PathBuf::from(&root).join(part))));

    let newest = super::driver::version().map_or(u32::MAX, |(major, _)| major);
    let majors = [13, 12].into_iter().filter(|&major| major <= newest);
    majors.flat_map(|major| directories.iter().map(move |directory| (major, directory))).find_map(
        |(major, directory)| {
            let path = directory.join(name(major));
            if directory.is_dir() && path.exists() {
                let files = directory.read_dir().into_iter().flatten().flatten();
                let companions = files.filter(|file| file.file_name().to_string_lossy().starts_with(companion));
                companions.for_each(|file| std::mem::forget(open(file.path())));
            }
            open(path)
        },
    )
}

/// Declares a struct of a library's functions, each of which returns a status. Those in the block `newer` are missing
/// from older versions.
macro_rules! entry_points {
    (
        $(#[$doc:meta])* $table:ident { $($name:ident($($parameter:ty),*);)* }
        $(newer { $($newer:ident($($newer_parameter:ty),*);)* })?
    ) => {
        $(#[$doc])*
        #[allow(non_snake_case, clippy::type_complexity)]
        pub struct $table {
            $(pub $name: unsafe extern "system" fn($($parameter),*) -> std::ffi::c_int,)*
            $($(pub $newer: Option<unsafe extern "system" fn($($newer_parameter),*) -> std::ffi::c_int>,)*)?
            _library: libloading::Library,
        }

        impl $table {
            /// The error names the function that the library lacks.
            fn find(library: libloading::Library) -> std::result::Result<$table, &'static str> {
                // SAFETY: each signature is that of NVIDIA's header, and the table keeps the library loaded.
                Ok(unsafe {
                    $table {
                        $($name: *library.get(stringify!($name).as_bytes()).map_err(|_| stringify!($name))?,)*
                        $($($newer: library.get(stringify!($newer).as_bytes()).ok().map(|function| *function),)*)?
                        _library: library,
                    }
                })
            }
        }
    };
}
pub(super) use entry_points;

/// One of a library's objects, which any thread may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(pub usize);
