//! Prepares a fused kernel.
//!
//! [`tiling`] cuts its loops into tiles, [`lower`] turns its instructions into [nodes](node), and [`schedule`] orders
//! those into [steps](step) with buffers. [`tiled`] then shares the tiles among threads. The smallest kernels skip the
//! schedule and run [`straight`], and some reductions are first [`staged`] as two kernels.

mod budget;
mod footprint;
mod gathered;
pub mod looped;
mod lower;
pub mod merger;
pub mod node;
pub mod pattern;
pub mod prefetch;
pub mod schedule;
pub mod seams;
pub mod staged;
pub mod staggered;
pub mod step;
pub mod straight;
pub mod tile;
pub mod tiled;
pub mod tiling;
pub mod tree;

use sateen_plan::Kernel;

use super::config::Config;
use super::cycles;
use seams::Seams;
use staged::Staged;
use straight::Straight;
use tiled::Tiled;
use tiling::Tiling;

/// How a kernel runs.
pub enum KernelProgram {
    Straight(Straight),
    Tiled(Box<Tiled>),
    Staged(Box<Staged>),
}

pub fn prepare(kernel: &Kernel, config: Config) -> KernelProgram {
    if let Some(staged) = Staged::new(kernel, config) {
        return KernelProgram::Staged(Box::new(staged));
    }
    let by_rows = gathered::by_rows(kernel);
    let kernel = by_rows.as_ref().unwrap_or(kernel);
    let accesses = footprint::footprints(kernel);
    let misses = accesses.iter().map(|access| cycles::of_misses(access.bytes / access.size, access.gap()));
    let threads = config.threads_for(misses.fold(cycles::of_kernel(kernel), usize::saturating_add));
    let tiling = Tiling::new(kernel, threads);
    match Straight::new(&tiling, config.isa) {
        Some(straight) => KernelProgram::Straight(straight),
        None => KernelProgram::Tiled(Box::new(Tiled::with_tiling(tiling, config, threads))),
    }
}

/// As [`prepare`], for one long row whose accesses have these `seams`.
pub fn with_seams(kernel: &Kernel, seams: &[Seams], config: Config) -> KernelProgram {
    if seams.iter().all(|seams| seams.shifted.is_empty()) {
        return prepare(kernel, config);
    }
    let threads = config.threads_for(cycles::of_kernel(kernel));
    let tiling = Tiling { seams: seams.to_vec(), ..Tiling::new(kernel, threads) };
    KernelProgram::Tiled(Box::new(Tiled::with_tiling(tiling, config, threads)))
}

impl KernelProgram {
    /// The bytes that a launch needs besides each thread's scratch memory.
    pub fn workspace(&self) -> usize {
        match self {
            KernelProgram::Straight(_) => 0,
            KernelProgram::Tiled(tiled) => tiled.workspace(),
            KernelProgram::Staged(staged) => staged.workspace,
        }
    }

    /// One line on how it runs.
    pub fn strategy(&self) -> String {
        match self {
            KernelProgram::Straight(straight) => format!("one tile of {}, threads: 1", straight.lanes),
            KernelProgram::Tiled(tiled) => tiled.strategy(),
            KernelProgram::Staged(staged) => staged.strategy(),
        }
    }
}
