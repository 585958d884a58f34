//! NVRTC, the compiler.

use std::ffi::{CString, c_char, c_int};
use std::ptr::null;
use std::sync::OnceLock;

use sateen_plan::{Result, ensure, error};

use super::library::{self, Handle, entry_points};

entry_points! {
    /// NVRTC's API, as of CUDA 12.0.
    Functions {
        nvrtcVersion(*mut c_int, *mut c_int);
        nvrtcGetNumSupportedArchs(*mut c_int);
        nvrtcGetSupportedArchs(*mut c_int);
        nvrtcCreateProgram(
            *mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char
        );
        nvrtcDestroyProgram(*mut Handle);
        nvrtcCompileProgram(Handle, c_int, *const *const c_char);
        nvrtcGetProgramLogSize(Handle, *mut usize);
        nvrtcGetProgramLog(Handle, *mut u8);
        nvrtcGetCUBINSize(Handle, *mut usize);
        nvrtcGetCUBIN(Handle, *mut u8);
        nvrtcGetPTXSize(Handle, *mut usize);
        nvrtcGetPTX(Handle, *mut u8);
    }
}

/// A loaded NVRTC.
pub struct Compiler {
    functions: Functions,
    /// The major and the minor version.
    pub version: (c_int, c_int),
    /// The architectures that it compiles for, in rising order.
    pub architectures: Vec<u32>,
}

impl Compiler {
    /// Loads NVRTC. A failure is not remembered, since `search_in` may yet name its directory.
    pub fn get() -> Result<&'static Compiler> {
        static COMPILER: OnceLock<Compiler> = OnceLock::new();
        match COMPILER.get() {
            Some(compiler) => Ok(compiler),
            None => Compiler::load().map(|compiler| COMPILER.get_or_init(|| compiler)),
        }
    }

    fn load() -> Result<Compiler> {
        let name =
            |major| if cfg!(windows) { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") };
        let companion = if cfg!(windows) { "nvrtc-builtins64" } else { "libnvrtc-builtins.so" };
        let Some(library) = library::open_toolkit(name, companion) else {
            let name = name(super::driver::version().map_or(13, |(major, _)| major.min(13)));
            return Err(error!(
                Device,
                "cuda: NVRTC was not found ({name}); install it, or set SATEEN_CUDA_LIBRARIES to its directory"
            ));
        };
        let functions = Functions::find(library).map_err(|name| error!(Device, "cuda: NVRTC lacks {name}"))?;
        let (mut version, mut count) = ((0, 0), 0);
        // SAFETY: the pointers are to locals, and the list has the length that NVRTC asked for.
        let architectures = unsafe {
            (functions.nvrtcVersion)(&mut version.0, &mut version.1);
            (functions.nvrtcGetNumSupportedArchs)(&mut count);
            let mut architectures = vec![0u32; count as usize];
            (functions.nvrtcGetSupportedArchs)(architectures.as_mut_ptr().cast());
            architectures
        };
        Ok(Compiler { functions, version, architectures })
    }

    /// The options for a GPU. One that is newer than this compiler gets PTX, which the driver translates.
    pub fn options(&self, architecture: u32) -> Vec<String> {
        let target = match self.architectures.iter().rfind(|&&known| known <= architecture) {
            Some(&older) if older < architecture => format!("compute_{older}"),
            _ => format!("sm_{architecture}"),
        };
        let exact = ["--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", "--disable-warnings"];
        // These leave out declarations that we do not use, and a cache that ours makes needless.
        let quick = [((12, 4), "--minimal"), ((12, 9), "--no-cache")];
        let quick = quick.into_iter().filter(|&(since, _)| self.version >= since).map(|(_, option)| option);
        exact.into_iter().chain(quick).map(String::from).chain([format!("--gpu-architecture={target}")]).collect()
    }

    /// Compiles source to an image that the driver loads.
    pub fn compile(&self, source: &str, options: &[String]) -> Result<Vec<u8>> {
        let terminated = |text: String| CString::new(text).expect("printed text has no NUL");
        let source = terminated(source.into());
        let options: Vec<CString> = options.iter().cloned().map(terminated).collect();
        let options: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        let (nvrtc, mut program) = (&self.functions, Handle::default());
        // SAFETY: the strings outlive the calls, each buffer has the size that NVRTC asked for, and the program is
        // destroyed once, after its last use.
        let (status, output) = unsafe {
            let status =
                (nvrtc.nvrtcCreateProgram)(&mut program, source.as_ptr(), c"sateen.cu".as_ptr(), 0, null(), null());
            ensure!(status == 0, Device, "cuda: NVRTC could not start (error {status})");
            let status = (nvrtc.nvrtcCompileProgram)(program, options.len() as c_int, options.as_ptr());
            let outputs = match status {
                0 => vec![(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN), (nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)],
                _ => vec![(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)],
            };
            let output = outputs.into_iter().find_map(|(measure, read)| {
                let mut size = 0;
                measure(program, &mut size);
                let mut bytes = vec![0; size];
                (size > 0 && read(program, bytes.as_mut_ptr()) == 0).then_some(bytes)
            });
            (nvrtc.nvrtcDestroyProgram)(&mut program);
            (status, output.unwrap_or_default())
        };
        if status == 0 && !output.is_empty() {
            return Ok(output);
        }
        let log = String::from_utf8_lossy(&output);
        let log = log.trim_end_matches('\0').split_whitespace().take(80).collect::<Vec<_>>().join(" ");
        Err(error!(Device, "cuda: NVRTC failed with error {status}: {log}"))
    }
}
