//! Runs a kernel in whichever way it was prepared.

use sateen_plan::Result;
use sateen_plan::backend::{Address, Arguments};
use smallvec::SmallVec;

use super::{staggered, straight, tiled};
use crate::prepare::kernel::KernelProgram;
use crate::prepare::kernel::staged::{FirstStage, Staged};
use crate::workers::Workers;

/// # Safety
/// As for `Backend::launch`.
#[inline]
pub unsafe fn run(program: &KernelProgram, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match program {
            KernelProgram::Straight(program) => straight::run(program, workers, arguments),
            KernelProgram::Tiled(program) => tiled::run(program, workers, arguments),
            KernelProgram::Staged(program) => run_stages(program, workers, arguments),
        }
    }
}

/// # Safety
/// As for [`run`].
unsafe fn run_stages(staged: &Staged, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
    let mut pointers = SmallVec::<[Address; 8]>::from_slice(&arguments.pointers[..staged.pointers]);
    pointers.extend(staged.offsets.iter().map(|offset| arguments.workspace + offset));
    let arguments = Arguments { pointers: &pointers, ..arguments };
    // SAFETY: the caller's promise, in which the workspace holds the states between the stages.
    unsafe {
        match &staged.first {
            FirstStage::Aligned(program) => tiled::run(program, workers, arguments)?,
            FirstStage::Staggered(program) => staggered::run(program, workers, arguments)?,
        }
        tiled::run(&staged.second, workers, arguments)
    }
}
