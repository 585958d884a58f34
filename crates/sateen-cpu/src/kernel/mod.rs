//! Runs a fused kernel, tile by tile.
//!
//! Preparing goes `tiling` → `lower` → `schedule`. Then each thread's `machine` runs the steps on its share of tiles.
//! The smallest kernels go from `lower` to `straight`, and some reductions are first `staged` as two kernels, of
//! which the first may be `staggered`.

mod accesses;
mod links;
mod lower;
mod machine;
mod merger;
mod prefetch;
mod schedule;
mod staged;
mod staggered;
mod step;
mod straight;
mod tile;
mod tiling;
mod tree;
mod trial;

use sateen_math::DType;
use sateen_plan::backend::{Address, Arguments};
use sateen_plan::kernel::Action;
use sateen_plan::{Kernel, Result, error};

use crate::loops::offset;
use crate::workers::{self, Workers};
use crate::{Cpu, Isa, Runnable};
use machine::{Entry, Machine};
use schedule::Schedule;
use tiling::Tiling;
use trial::Verdict;

/// The jobs that each thread should get, so that none waits long for another at the end.
const JOBS_PER_THREAD: usize = 16;
/// The most jobs where their order matters. Each has a result that waits for the others.
const MAX_ORDERED_JOBS: usize = 1 << 13;

struct Tiled {
    isa: Isa,
    tiling: Tiling,
    schedule: Schedule,
    /// The offset of the table of slots in scratch memory.
    table: usize,
    threads: usize,
    sharing: Sharing,
    verdict: Verdict,
}

/// What one job is.
enum Sharing {
    /// This many of all the tiles.
    Tiles { each: usize, all: usize },
    /// This many chunks of one tile, a power of two. Their results are merged afterwards. These runs are taken in
    /// `order`, or in their own if that is empty.
    Chunks { each: usize, order: Vec<usize> },
}

/// A rough count of the cycles that a kernel takes on one thread, from the second-level cache.
pub fn cycles(kernel: &Kernel) -> usize {
    let elements =
        |level: usize| (0..=level).fold(1, |count: usize, level| count.saturating_mul(kernel.iterations(level)));
    let instructions = kernel.body.instructions.iter().map(|instruction| {
        let (cost, level) = match &instruction.action {
            Action::Scalar(_) | Action::Constant(_) | Action::Part(..) => (0, 0),
            Action::Load { shift: Some(_), .. } => (32, instruction.level),
            Action::Index(_) | Action::Load { .. } => (4, instruction.level),
            Action::Apply(function, _) => (function.cost() as usize, instruction.level),
            Action::Reduce(_, operands) => (4 * operands.len(), instruction.level + 1),
        };
        elements(level).saturating_mul(cost * instruction.dtype.size())
    });
    let stores = kernel.body.stores.iter().map(|store| elements(store.level).saturating_mul(6 * store.dtype.size()));
    instructions.chain(stores).fold(0, usize::saturating_add) / 64
}

/// The chunks of a run, and an order of the runs in which those that share cache lines follow each other.
fn runs_by_neighbours(tiling: &Tiling, period: usize) -> (usize, Vec<usize>) {
    /// The neighbours in memory that go through their periods side by side.
    const ABREAST: usize = 64;
    let each = tiling.chunks().div_ceil(MAX_ORDERED_JOBS).next_power_of_two();
    let (mut order, span): (Vec<usize>, _) = ((0..tiling.chunks().div_ceil(each)).collect(), each * tiling.chunk);
    order.sort_unstable_by_key(|run| (run * span / period / ABREAST, run * span % period));
    (each, order)
}

pub fn prepare(kernel: &Kernel, cpu: &Cpu) -> Box<dyn Runnable> {
    if let Some(staged) = staged::Staged::new(kernel, cpu) {
        return Box::new(staged);
    }
    let threads = workers::threads_for(cycles(kernel), cpu.threads());
    let tiling = Tiling::new(kernel, threads);
    match straight::Straight::new(&tiling, cpu.isa) {
        Some(straight) => Box::new(straight),
        None => Box::new(Tiled::new(tiling, cpu, threads)),
    }
}

impl Tiled {
    fn new(tiling: Tiling, &Cpu { isa, caches, .. }: &Cpu, threads: usize) -> Tiled {
        let mut schedule = Schedule::new(&tiling, isa, caches);
        let table = schedule.arena.reserve(schedule.homes.len() * size_of::<Entry>());
        let (tiles, jobs) = (tiling.tiles(), if threads == 1 { 1 } else { threads * JOBS_PER_THREAD });
        // A run is long enough that merging the runs' results, on one thread, is a small part of the work.
        let each = (tiling.chunks().saturating_mul(tiles).div_ceil(jobs)).max(64 / tiling.chunk).next_power_of_two();
        let (each, order) = tiling.period.map_or((each, Vec::new()), |period| runs_by_neighbours(&tiling, period));
        let few = tiles < jobs / 2 && each < tiling.chunks() && tiling.kernel.body.is_splittable();
        let sharing = if few || !order.is_empty() {
            Sharing::Chunks { each, order }
        } else {
            Sharing::Tiles { each: tiles.div_ceil(jobs), all: tiles }
        };
        Tiled { isa, tiling, schedule, table, threads, sharing, verdict: Verdict::default() }
    }

    /// Whether some store overwrites a load, which then starts at the same address.
    fn is_in_place(&self, pointers: &[Address]) -> bool {
        let Kernel { body, accesses, .. } = &self.tiling.kernel;
        let start = |pointer: usize, access: usize, dtype: DType| {
            offset(pointers[pointer], accesses[access].offset, dtype.size())
        };
        body.instructions.iter().any(|instruction| {
            let Action::Load { pointer, access, dtype, .. } = instruction.action else { return false };
            body.stores
                .iter()
                .any(|store| start(store.pointer, store.access, store.dtype) == start(pointer, access, dtype))
        })
    }

    /// Reduces each run of `each` chunks as a job of its own, and then merges the results in order.
    ///
    /// # Safety
    /// As for [`Runnable::run`]; the kernel is splittable.
    unsafe fn run_split(
        &self,
        workers: &Workers,
        arguments: Arguments<'_>,
        each: usize,
        order: &[usize],
    ) -> Result<()> {
        let (tiling, Schedule { passes, last, trees, arena, .. }) = (&self.tiling, &self.schedule);
        let (tiles, runs, pass) = (tiling.tiles(), tiling.chunks().div_ceil(each), &passes[0]);
        let bytes: usize = trees.iter().map(|tree| tree.result_bytes()).sum();
        let mut results = workers::lines(tiles * runs * bytes)
            .ok_or_else(|| error!(Memory, "launch: out of memory for a reduction's partial results on cpu"))?;
        let results = results.as_mut_ptr() as Address;
        let places = |job: usize| {
            let places = trees
                .iter()
                .scan(results + job * bytes, |next, tree| Some(std::mem::replace(next, *next + tree.result_bytes())));
            trees.iter().zip(places)
        };
        // SAFETY: the caller's promise. A splittable kernel's pass stores nothing, and each job has its own places.
        workers.run(self.threads, tiles * runs, arena.bytes, |scratch, jobs| unsafe {
            let mut machine = Machine::new(self, arguments, scratch, workers.stop);
            machine.set_up();
            for job in jobs {
                let job = order.get(job).copied().unwrap_or(job);
                let first = job / tiles * each;
                machine.tile.enter(job % tiles);
                machine.run_pass(pass, first..tiling.chunks().min(first + each));
                for (tree, place) in places(job) {
                    std::ptr::copy_nonoverlapping(
                        (scratch + tree.result(0)) as *const u8,
                        place as *mut u8,
                        tree.result_bytes(),
                    );
                }
            }
        })?;
        // SAFETY: the caller's promise, and each place holds a result with its slack.
        workers.run(1, tiles, arena.bytes, |scratch, jobs| unsafe {
            let (mut machine, span) = (Machine::new(self, arguments, scratch, workers.stop), each * tiling.chunk);
            machine.set_up();
            for tile in jobs {
                machine.tile.enter(tile);
                machine.run(&pass.before);
                for run in 0..runs {
                    for (tree, place) in places(run * tiles + tile) {
                        let state = tree.copied_result(place, span.min(tiling.row - run * span));
                        tree.push(
                            scratch,
                            state,
                            machine.tile.lanes[0],
                            (run, run + 1 == runs),
                            span,
                            Default::default(),
                        );
                    }
                }
                machine.run(last);
            }
        })
    }
}

impl Runnable for Tiled {
    unsafe fn run(&self, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
        let (each, all) = match self.sharing {
            Sharing::Tiles { each, all } => (each, all),
            // SAFETY: the caller's promise, and only a splittable kernel is shared by chunks.
            Sharing::Chunks { each, ref order } => return unsafe { self.run_split(workers, arguments, each, order) },
        };
        let jobs = if each == all { 1 } else { all.div_ceil(each) };
        workers.run(self.threads, jobs, self.schedule.arena.bytes, |scratch, jobs| {
            // SAFETY: the caller's promise, and each tile belongs to one job.
            let mut machine = unsafe { Machine::new(self, arguments, scratch, workers.stop) };
            machine.set_up();
            for job in jobs {
                let tiles = (job * each..all.min((job + 1) * each)).take_while(|_| !workers.stop.is_due());
                tiles.for_each(|tile| machine.run_tile(tile));
            }
        })
    }

    fn strategy(&self) -> String {
        let Tiling { extents, row, chunk, .. } = &self.tiling;
        let rows = match (row, self.tiling.is_across()) {
            (1, _) => String::new(),
            (_, true) => format!(", lanes across rows in chunks of {chunk}"),
            (_, false) => format!(", lanes along rows in chunks of {chunk}"),
        };
        let split = if matches!(self.sharing, Sharing::Chunks { .. }) { ", rows split" } else { "" };
        format!("tiles of {extents:?}{rows}{split}, threads: {}", self.threads)
    }
}
