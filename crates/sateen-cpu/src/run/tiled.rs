//! Hands a kernel's tiles, or the chunks of its long rows, to a machine on each thread.

use sateen_plan::backend::{Address, Arguments};
use sateen_plan::{Result, error};

use super::machine::{self, Machine};
use crate::prepare::kernel::schedule::Schedule;
use crate::prepare::kernel::tiled::{Job, Tiled};
use crate::workers::{self, Workers};

/// # Safety
/// As for `Backend::launch`.
pub unsafe fn run(kernel: &Tiled, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
    let (each, all) = match kernel.job {
        Job::Tiles { each, all } => (each, all),
        // SAFETY: the caller's promise, and only a splittable kernel is shared by chunks.
        Job::Chunks(each) => return unsafe { run_split(kernel, workers, arguments, each) },
    };
    workers.run(kernel.threads, all.div_ceil(each), machine::scratch_bytes(kernel), |scratch, jobs| {
        // SAFETY: the caller's promise, and each tile belongs to one job.
        let mut machine = unsafe { Machine::new(kernel, arguments, scratch, workers.stop) };
        for job in jobs {
            let tiles = (job * each..all.min((job + 1) * each)).take_while(|_| !workers.stop.is_due());
            tiles.for_each(|tile| machine.run_tile(tile));
        }
    })
}

/// Reduces `each` chunks of a tile as a job of their own, and then merges the jobs' results in order.
///
/// # Safety
/// As for [`run`]; the kernel is splittable.
unsafe fn run_split(kernel: &Tiled, workers: &Workers, arguments: Arguments<'_>, each: usize) -> Result<()> {
    let (tiling, Schedule { passes, last, trees, .. }) = (&kernel.tiling, &kernel.schedule);
    let (tiles, parts, pass) = (tiling.tiles(), tiling.chunks().div_ceil(each), &passes[0]);
    let (scratch, bytes) =
        (machine::scratch_bytes(kernel), trees.iter().map(|tree| tree.result_bytes()).sum::<usize>());
    let mut results = workers::lines(tiles * parts * bytes)
        .ok_or_else(|| error!(Memory, "launch: out of memory for a reduction's partial results on cpu"))?;
    let results = results.as_mut_ptr() as Address;
    // Each tree, with the place for a job's result.
    let places = |job: usize| {
        let mut next = results + job * bytes;
        trees.iter().map(move |tree| {
            next += tree.result_bytes();
            (tree, next - tree.result_bytes())
        })
    };
    // SAFETY: the caller's promise. A splittable kernel's pass stores nothing, and each job has its own places.
    workers.run(kernel.threads, tiles * parts, scratch, |scratch, jobs| unsafe {
        let mut machine = Machine::new(kernel, arguments, scratch, workers.stop);
        for job in jobs {
            let first = job / tiles * each;
            machine.tile.enter(job % tiles);
            machine.run_pass(pass, first..tiling.chunks().min(first + each));
            for (tree, place) in places(job) {
                let result = (scratch + tree.result(0)) as *const u8;
                std::ptr::copy_nonoverlapping(result, place as *mut u8, tree.result_bytes());
            }
        }
    })?;
    // SAFETY: the caller's promise, and each place holds a result with its slack.
    workers.run(1, tiles, scratch, |scratch, jobs| unsafe {
        let (mut machine, span) = (Machine::new(kernel, arguments, scratch, workers.stop), each * tiling.chunk);
        for tile in jobs {
            machine.tile.enter(tile);
            machine.run(&pass.before);
            for part in 0..parts {
                for (tree, place) in places(part * tiles + tile) {
                    let states = tree.copied_result(place, span.min(tiling.row - part * span));
                    let number = (part, part + 1 == parts);
                    tree.push(scratch, states, machine.tile.lanes[0], number, span, Default::default());
                }
            }
            machine.run(last);
        }
    })
}
