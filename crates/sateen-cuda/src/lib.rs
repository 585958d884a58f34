//! The CUDA back end: prints a task as CUDA C++, compiles it with NVRTC, caches and launches it.
//!
//! This crate is internal: use `sateen`. It builds without a CUDA toolkit, and loads the driver, NVRTC and cuBLAS when
//! they are first needed.

#![deny(unsafe_code)]

mod print;
#[allow(unsafe_code)]
mod run;

use sateen_plan::{Result, Task};

use print::Program;
use run::nvrtc::Compiler;
pub use run::{Cuda, count, ordinal_of, search_in};

/// Whether NVRTC can be loaded. It needs no GPU.
pub fn nvrtc_present() -> bool {
    Compiler::get().is_ok()
}

/// The newest architecture that NVRTC compiles for, such as 120 for compute capability 12.0.
pub fn newest_architecture() -> Result<u32> {
    Ok(Compiler::get()?.architectures.last().copied().unwrap_or_default())
}

/// Prints a task and compiles it for an architecture, such as 90 for compute capability 9.0, and gives the source.
/// `alignments` are those of `Backend::prepare`. It needs no GPU.
pub fn compile_only(task: &Task, alignments: &[usize], architecture: u32) -> Result<String> {
    let (program, compiler) = (Program::new(task, alignments, architecture, architecture >= 80)?, Compiler::get()?);
    let source = program.source();
    compiler.compile(&source, &compiler.options(architecture))?;
    Ok(source)
}
