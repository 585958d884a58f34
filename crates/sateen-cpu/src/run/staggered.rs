//! Runs the first stage of a staggered reduction, which `prepare::kernel::staggered` explains.

use std::ops::Range;

use super::machine::Machine;
use super::staggered_tree::TileTree;
use crate::hardware::span::SpanMut;
use crate::interrupt::Stop;
use crate::launch::Launch;
use crate::loops::block::Blocks;
use crate::loops::reduce::stagger::InputRows;
use crate::prepare::kernel::node::Kind;
use crate::prepare::kernel::staggered::Staggered;
use crate::prepare::kernel::tiled::Tiled;

impl Staggered {
    /// A machine for each of its kernels. A job is short, so they do not poll the stop.
    pub fn machines<'a>(&'a self, launch: Launch<'a>, scratch: SpanMut<'a>) -> [Machine<'a>; 3] {
        std::array::from_fn(|number| {
            let before: usize = self.tiled[..number].iter().map(|tiled| tiled.schedule.arena.bytes).sum();
            let mut machine = Machine::new(&self.tiled[number], launch, scratch + before);
            machine.stop = Stop::NEVER;
            machine
        })
    }

    /// Reduces some `subtrees` of each column of a tile. A column numbers the subtrees that begin in it from 0.
    pub fn run_job(&self, [across @ .., by_subtrees]: &mut [Machine<'_>; 3], tile: usize, subtrees: Range<usize>) {
        across.iter_mut().for_each(|machine| machine.tile.enter(tile));
        let (tiling, scratch, columns) = (&self.tiled[0].tiling, across[0].scratch, across[0].tile.lanes[0]);
        let place = across[0].tile.position(&self.places) as usize;
        let first = place % self.tiled[2].tiling.row.next_multiple_of(self.subtree) / tiling.row;
        let tree = |number: usize| TileTree { tree: &self.trees[number], scratch, first, place, columns };
        // The latest column ends almost a subtree later, and rows past the last one come from the shifted kernel.
        let (start, end, mut seen) = (subtrees.start * self.subtree, (subtrees.end + 1) * self.subtree - 1, 0);
        let rows = [start..end.min(tiling.row), 0..end.saturating_sub(tiling.row)];
        for ((machine, tiled), rows) in across.iter_mut().zip(&self.tiled).zip(rows) {
            let pass = &tiled.schedule.passes[0];
            machine.run(&pass.before);
            for chunk in rows.start / tiling.chunk..rows.end.div_ceil(tiling.chunk) {
                machine.tile.enter_chunk(chunk);
                pass.each.prefetch.iter().for_each(|prefetch| machine.prefetch(prefetch));
                for step in &pass.each.steps {
                    let Kind::Reduce(..) = step.kind else {
                        machine.step(step, &[]);
                        continue;
                    };
                    let origin = step.operands.get(1).map_or(Blocks::zeros().span, |&origin| machine.rows(origin).0);
                    let ((from, pitch), [present, lanes, ..]) = (machine.rows(step.operands[0]), machine.tile.lanes);
                    let (count, prefetcher) = (machine.tile.width, machine.queue.take(lanes, step.rate));
                    tree(step.tree).push(InputRows { from, pitch, seen, count, present, origin, prefetcher });
                }
                seen += machine.tile.width;
            }
        }
        (0..self.trees.len()).for_each(|number| tree(number).finish(seen, subtrees.clone(), &across[0].pointers));
        // The matrix's last column has no next one to finish its last subtree.
        let [first, end] = [1, 0].map(|less| (place + (columns - less) * tiling.row).div_ceil(self.subtree));
        if across[1].tile.lanes[0] < columns && subtrees.contains(&(end - 1 - first)) {
            self.run_subtree(by_subtrees, end - 1);
        }
    }

    /// Reduces one subtree in logical order. Its number counts all the subtrees of the kernel.
    fn run_subtree(&self, machine: &mut Machine<'_>, subtree: usize) {
        let Tiled { tiling, schedule, .. } = &self.tiled[2];
        let chunk = subtree % tiling.chunks();
        machine.tile.enter(subtree / tiling.chunks());
        machine.run_pass(&schedule.passes[0], chunk..chunk + 1);
        for (staggered, plain) in self.trees.iter().zip(&schedule.trees) {
            let state = plain.result.at(machine.scratch).of(machine.tile.width);
            for (part, (&pointer, copier)) in staggered.pointers.iter().zip(&plain.merger.parts).enumerate() {
                let to = machine.pointers[pointer].writable() + subtree * copier.size;
                copier.copy_run(plain.merger.part(state, part).span, to, 1);
            }
        }
    }
}
