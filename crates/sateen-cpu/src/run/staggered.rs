//! Runs the first stage of a staggered reduction, which `prepare::kernel::staggered` explains.

use std::ops::Range;

use sateen_plan::Result;
use sateen_plan::backend::{Address, Arguments};

use super::machine::{self, Machine};
use super::staggered_tree::{InputRows, TileColumns};
use crate::interrupt::Stop;
use crate::loops::reduce::merge;
use crate::prepare::kernel::staggered::Staggered;
use crate::prepare::kernel::step::Step;
use crate::prepare::kernel::tiled::Tiled;
use crate::workers::Workers;

/// # Safety
/// As for `Backend::launch`.
pub unsafe fn run(kernel: &Staggered, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
    let Tiled { tiling, threads, .. } = &kernel.tiled[0];
    let (subtrees, bytes) = (tiling.row.div_ceil(kernel.subtree), kernel.tiled.each_ref().map(machine::scratch_bytes));
    let cuts = subtrees.div_ceil(kernel.each);
    // SAFETY: the caller's promise. Each machine has scratch memory of its own, and each job subtrees of its own.
    workers.run(*threads, tiling.tiles() * cuts, bytes.iter().sum(), |scratch, jobs| unsafe {
        // A job is short, so only the jobs poll the stop.
        let mut machines = std::array::from_fn(|number| {
            Machine::new(&kernel.tiled[number], arguments, scratch + bytes[..number].iter().sum::<usize>(), Stop::NEVER)
        });
        for job in jobs {
            let first = job % cuts * kernel.each;
            kernel.run_job(&mut machines, arguments.pointers, job / cuts, first..subtrees.min(first + kernel.each));
        }
    })
}

impl Staggered {
    /// Reduces some `subtrees` of each column of a tile. A column numbers the subtrees that begin in it from 0.
    ///
    /// # Safety
    /// The machines are set up for a launch with these `pointers`, and no other job has these subtrees.
    unsafe fn run_job(
        &self,
        machines: &mut [Machine<'_>; 3],
        pointers: &[Address],
        tile: usize,
        subtrees: Range<usize>,
    ) {
        let ([across @ .., by_subtrees], tiling) = (machines, &self.tiled[0].tiling);
        across.iter_mut().for_each(|machine| machine.tile.enter(tile));
        let (scratch, place) = (across[0].scratch, across[0].tile.position(&self.places) as usize);
        let filled = self.tiled[2].tiling.row.next_multiple_of(self.subtree);
        let columns = TileColumns { first: place % filled / tiling.row, place, count: across[0].tile.lanes[0] };
        // The latest column ends almost a subtree later, and rows past the last one come from the shifted kernel.
        let (start, end, mut seen) = (subtrees.start * self.subtree, (subtrees.end + 1) * self.subtree - 1, 0);
        let rows = [start..end.min(tiling.row), 0..end.saturating_sub(tiling.row)];
        for ((machine, tiled), rows) in across.iter_mut().zip(&self.tiled).zip(rows) {
            let pass = &tiled.schedule.passes[0];
            machine.run(&pass.before);
            for chunk in rows.start / tiling.chunk..rows.end.div_ceil(tiling.chunk) {
                machine.tile.enter_chunk(chunk);
                let (present, numbers) = (machine.tile.lanes[0], seen..seen + machine.tile.width);
                for step in &pass.each {
                    let &Step::Reduce { tree, ref operands, rate, .. } = step else {
                        machine.run(std::slice::from_ref(step));
                        continue;
                    };
                    let origin = operands.get(1).map_or(merge::zeros().address, |&origin| machine.rows(origin).0);
                    let ((from, pitch), prefetcher) = (machine.rows(operands[0]), machine.prefetcher(1, rate));
                    let rows = InputRows { from, pitch, numbers: numbers.clone(), present, origin };
                    // SAFETY: the caller's promise, and the operand has the tile's lanes.
                    unsafe { self.trees[tree].push_rows(scratch, columns, rows, prefetcher) };
                }
                seen = numbers.end;
            }
        }
        for tree in &self.trees {
            // SAFETY: the caller's promise, and the tree has had the rows of these subtrees.
            unsafe { tree.finish(scratch, columns, seen, subtrees.clone(), pointers) };
        }
        // The matrix's last column has no next one to finish its last subtree.
        let [first, end] = [1, 0].map(|less| (place + (columns.count - less) * tiling.row).div_ceil(self.subtree));
        if across[1].tile.lanes[0] < columns.count && subtrees.contains(&(end - 1 - first)) {
            // SAFETY: the caller's promise, and this is one of those subtrees.
            unsafe { self.run_subtree(by_subtrees, pointers, end - 1) };
        }
    }

    /// Reduces one subtree in logical order. Its number counts all the subtrees of the kernel.
    ///
    /// # Safety
    /// As for [`Staggered::run_job`].
    unsafe fn run_subtree(&self, machine: &mut Machine<'_>, pointers: &[Address], subtree: usize) {
        let Tiled { tiling, schedule, .. } = &self.tiled[2];
        let chunk = subtree % tiling.chunks();
        machine.tile.enter(subtree / tiling.chunks());
        machine.run_pass(&schedule.passes[0], chunk..chunk + 1);
        for (staggered, plain) in self.trees.iter().zip(&schedule.trees) {
            // SAFETY: the caller's promise, and the pass has left its results.
            unsafe { staggered.put(subtree, |part| plain.locate(machine.scratch, machine.tile.width, part), pointers) };
        }
    }
}
