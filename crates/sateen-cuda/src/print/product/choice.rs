//! Chooses a product's tile, and how its terms are split across the grid, by an estimate of the time that each takes.

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_plan::task::Matmul;

use super::panel::{self, Panel};
use super::tile::Tile;
use crate::print::{Place, Program};

/// Those of a large GPU. A smaller one is kept busy by the same choices.
const MULTIPROCESSORS: usize = 132;
/// Operands of more bytes come from memory, not from the second-level cache.
const CACHED_BYTES: usize = 24 << 20;
/// The cycles that a copy from memory takes while the others are busy too.
const MEMORY_LATENCY: f32 = 1600.0;
/// The cycles that summing splits takes: at the least, and for each of their bytes.
const SUMMING: [f32; 2] = [4000.0, 1.0 / 1300.0];
/// A launch of fewer cycles gains more from an early start than it can lose.
const SHORT: f32 = 16_000.0;
/// A split has at most 2 to this power of blocks, so that its terms can be counted in an `int`.
const MAX_LEVELS: u32 = 18;

/// How a product runs.
#[derive(Clone, Copy)]
pub struct Choice {
    pub tile: Tile,
    /// The terms of each split: a power of two of blocks.
    pub span: usize,
    pub splits: usize,
    /// The tiles of all the splits.
    pub jobs: usize,
    cycles: f32,
}

impl Choice {
    pub fn best(program: &Program, matmul: &Matmul, places: &[Place]) -> Choice {
        let (architecture, sum) = (program.architecture, matmul.dtype.compute());
        let tiles = Tile::all(sum, program.has_exact_tensor_cores, panel::is_asynchronous(matmul, architecture));
        let fits = |tile: &Tile| {
            panel::shared_bytes(&Panel::both(matmul, tile, places, architecture), tile, sum)
                <= most_shared(architecture)
        };
        let levels = matmul.k.div_ceil(PRODUCT_BLOCK).next_power_of_two().ilog2().min(MAX_LEVELS);
        let spans = move |tile| (0..=levels).rev().map(move |level| Choice::new(matmul, tile, PRODUCT_BLOCK << level));
        tiles.filter(fits).flat_map(spans).min_by(|a, b| a.cycles.total_cmp(&b.cycles)).expect("a small tile fits")
    }

    fn new(matmul: &Matmul, tile: Tile, span: usize) -> Choice {
        let (&Matmul { dtype, m, n, k, .. }, matrices) = (matmul, matmul.batch.iter().product::<usize>());
        let splits = k.div_ceil(span);
        let jobs = (matrices * m.div_ceil(tile.rows) * n.div_ceil(tile.columns)).saturating_mul(splits);
        // Starting and finishing a tile cost as much as so many terms. Other tiles on its multiprocessor hide most of it.
        let terms = k.min(span).next_multiple_of(tile.depth) + if tile.resident > 1 { 24 } else { 72 };
        let is_cached = (matrices * (m + n) * dtype.size()).saturating_mul(k) <= CACHED_BYTES;
        let waiting = if is_cached { 0.0 } else { MEMORY_LATENCY / ((tile.stages - 1) * tile.depth) as f32 };
        let per_term = (tile.alone + (jobs.div_ceil(MULTIPROCESSORS) - 1) as f32 * tile.busy).max(waiting);
        let bytes = splits as f32 * (matmul.results() * dtype.compute().size()) as f32;
        let cycles = per_term * terms as f32 + if splits > 1 { SUMMING[0] + SUMMING[1] * bytes } else { 0.0 };
        Choice { tile, span, splits, jobs, cycles }
    }

    /// Whether the kernel should start before the one ahead of it has ended. Its blocks then crowd the multiprocessors
    /// that have room first, which matters if they are few and take long.
    pub fn starts_early(&self) -> bool {
        self.cycles < SHORT || self.jobs > MULTIPROCESSORS * self.tile.resident * 9 / 10
    }
}

/// The most bytes of shared memory that a block may have.
fn most_shared(architecture: u32) -> usize {
    1024 * match architecture {
        ..80 => 64,
        80 => 163,
        90 | 100 => 227,
        _ => 99,
    }
}
