//! The usual way to run a kernel: a schedule of steps for each tile, with the tiles shared among threads.

use sateen_plan::Kernel;

use super::schedule::Schedule;
use super::tiling::Tiling;
use super::tree::Tree;
use crate::isa::Isa;
use crate::prepare::config::Config;
use crate::prepare::cycles;

/// The jobs that each thread should get, so that none waits long for another at the end.
const JOBS_PER_THREAD: usize = 16;

pub struct Tiled {
    pub isa: Isa,
    pub tiling: Tiling,
    pub schedule: Schedule,
    pub threads: usize,
    pub job: Job,
}

/// What a thread takes at a time.
#[derive(Clone, Copy)]
pub enum Job {
    /// `each` of `all` the tiles.
    Tiles { each: usize, all: usize },
    /// This many chunks of one tile, a power of two, for a reduction with too few tiles. One thread merges the jobs'
    /// results afterwards.
    Chunks(usize),
}

impl Tiled {
    pub fn new(kernel: &Kernel, config: Config) -> Tiled {
        let threads = config.threads_for(cycles::of_kernel(kernel));
        Tiled::with_tiling(Tiling::new(kernel, threads), config, threads)
    }

    pub fn with_tiling(tiling: Tiling, config: Config, threads: usize) -> Tiled {
        let (tiles, jobs) = (tiling.tiles(), if threads == 1 { 1 } else { threads * JOBS_PER_THREAD });
        // A job of 64 iterations or more makes merging the results a small part of the work.
        let chunks = (tiling.chunks().saturating_mul(tiles).div_ceil(jobs)).max(64 / tiling.chunk).next_power_of_two();
        let job = match tiles < jobs / 2 && chunks < tiling.chunks() && tiling.kernel.body.is_splittable() {
            true => Job::Chunks(chunks),
            false => Job::Tiles { each: tiles.div_ceil(jobs), all: tiles },
        };
        Tiled { isa: config.isa, schedule: Schedule::new(&tiling, config), tiling, threads, job }
    }

    /// The bytes of all the reductions' results for one tile.
    pub fn result_bytes(&self) -> usize {
        self.schedule.trees.iter().map(Tree::result_bytes).sum()
    }

    /// The bytes for the jobs' results, if the rows are split.
    pub fn workspace(&self) -> usize {
        let Job::Chunks(each) = self.job else { return 0 };
        self.tiling.tiles() * self.tiling.chunks().div_ceil(each) * self.result_bytes()
    }

    pub fn strategy(&self) -> String {
        let Tiling { extents, row, chunk, .. } = &self.tiling;
        let rows = match (row, self.tiling.across) {
            (1, _) => String::new(),
            (_, true) => format!(", lanes across rows in chunks of {chunk}"),
            (_, false) => format!(", lanes along rows in chunks of {chunk}"),
        };
        let split = if matches!(self.job, Job::Chunks(_)) { ", rows split" } else { "" };
        format!("tiles of {extents:?}{rows}{split}, threads: {}", self.threads)
    }
}
