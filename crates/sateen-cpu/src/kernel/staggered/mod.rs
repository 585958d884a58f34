//! The first of two stages for a transposed array whose extents have no large power of two in them.
//!
//! Its fast axis is the first reduced one. Each iteration of that is a *column*, and the other reduced axes make the
//! *rows*, so the logical order goes down one column after another while memory goes along the rows. The blocks that
//! are subtrees then begin at another row in each column. Lanes run across the columns, and bit `i` of that row's number
//! tells whether a column is late in round `i`. A column's last block ends in the next column, so the last row is followed
//! by the first ones again, one column further on.

mod ladder;

use std::ops::Range;

use sateen_plan::backend::{Address, Arguments};
use sateen_plan::fusion::Stages;
use sateen_plan::kernel::{Access, Action, Axis};
use sateen_plan::reducer::Reducer;
use sateen_plan::{Kernel, Result};

use super::machine::Machine;
use super::step::Step;
use super::tile::Walk;
use super::tiling::Tiling;
use super::{Tiled, cycles};
use crate::loops::stagger::DEPTH;
use crate::workers::{self, Workers};
use crate::{Cpu, Runnable};
use ladder::{Columns, Ladder, Rows};

/// With fewer rows, transposing is as quick.
const MIN_ROWS: usize = 128;
/// The jobs that each thread should get. Each reads a block's rows that the next one reads too.
const JOBS_PER_THREAD: usize = 4;
/// The blocks of a column at which that is a small part of a job.
const MIN_BLOCKS: usize = 16;
/// The most states that a job keeps before it puts them in order.
const MAX_STATES: usize = 1 << 16;

/// The lengths of a block that a kernel can take, from the best one up. Short blocks leave many states to put in order,
/// and long ones many rows to read twice.
pub fn blocks(kernel: &Kernel) -> impl Iterator<Item = usize> {
    let columns = kernel.axes[kernel.axes_of(1).start].extent;
    let rows = kernel.iterations(1) / columns;
    let best = (rows.ilog2() as usize / 2 + 1).clamp(DEPTH + 1, 8);
    (best..rows.ilog2() as usize).map(|rounds| 1 << rounds).filter(move |_| columns > 2 && rows >= MIN_ROWS)
}

/// The first kernel has the columns on level 0, and stores to the logical place of each one's first element, in rows
/// that are filled up to whole blocks. Only [`Staggered`] can run it.
pub fn stages(kernel: &Kernel, block: usize) -> Option<Stages> {
    let (kept, length) = (kernel.axes_of(0).len(), kernel.iterations(1));
    let (mut first, mut second) = (kernel.clone(), kernel.clone());
    first.axes[kept].level = 0;
    second.axes.splice(kept.., [Axis { extent: length.div_ceil(block), level: 1 }]);
    for Access { strides, .. } in &mut second.accesses {
        strides.truncate(kept);
        strides.push(0);
    }
    let inside = |axis: usize| second.axes[axis + 1..].iter().map(|axis| axis.extent as isize).product::<isize>();
    let states = Access { offset: 0, strides: (0..=kept).map(inside).collect() };
    let mut places =
        Access { offset: 0, strides: states.strides.iter().map(|stride| stride * block as isize).collect() };
    places.strides[kept] = first.iterations(1) as isize;
    places.strides.resize(first.axes.len(), 0);
    first.accesses.push(places);
    second.accesses.push(states);
    Stages::with_loops(kernel, block, [first, second])
}

pub struct Staggered {
    /// The kernel, and the same one column further on. The second one's scratch memory follows the first's.
    tiled: [Tiled; 2],
    block: usize,
    /// The blocks of each column that one job takes.
    each: usize,
    places: Walk,
    /// One for each of the schedule's trees, and so for each store.
    ladders: Vec<Ladder>,
}

impl Staggered {
    /// `None` unless each reduction of the first of the [`stages`] has loops.
    pub fn new(kernel: &Kernel, block: usize, cpu: &Cpu) -> Option<Staggered> {
        let (tiling, threads) =
            (Tiling::staggered(kernel.clone()), workers::threads_for(cycles(kernel), cpu.threads()));
        let (blocks, jobs) = (tiling.row.div_ceil(block), if threads == 1 { 1 } else { threads * JOBS_PER_THREAD });
        let cuts = jobs.div_ceil(tiling.tiles()).min(blocks.div_ceil(MIN_BLOCKS).next_multiple_of(threads));
        let each = blocks.div_ceil(cuts).min((MAX_STATES / tiling.rows).max(MIN_BLOCKS));
        let each = each.next_multiple_of(tiling.chunk.div_ceil(block));
        let places = Walk::new(&tiling, kernel.accesses.len() - 1, 0);
        let (beside, mut tiled) = (Tiled::new(tiling.beside(), cpu, threads), Tiled::new(tiling, cpu, threads));
        let ladders = kernel.body.stores.iter().map(|store| match kernel.body.instructions[store.value].action {
            Action::Reduce(Reducer::Fold(op), _) => {
                Ladder::new((op, store.dtype), [block, each], &tiled.tiling, cpu.isa, &mut tiled.schedule.arena)
            }
            _ => None,
        });
        let ladders = ladders.collect::<Option<_>>()?;
        Some(Staggered { tiled: [tiled, beside], block, each, places, ladders })
    }

    /// Finds some `blocks` of each column of a tile, as it counts those that begin in it.
    ///
    /// # Safety
    /// The machines are set up for a launch with these `pointers`, and no other job has these blocks.
    unsafe fn run_job(&self, machines: &mut [Machine<'_>; 2], pointers: &[Address], tile: usize, blocks: Range<usize>) {
        let (tiling, scratch) = (&self.tiled[0].tiling, machines[0].scratch);
        machines.iter_mut().for_each(|machine| machine.tile.enter(tile));
        let columns = Columns {
            first: tile % tiling.counts[tiling.counts.len() - 1] * tiling.rows,
            place: machines[0].tile.position(&self.places) as usize,
            count: machines[0].tile.lanes[0],
        };
        let (start, end, mut seen) = (blocks.start * self.block, (blocks.end + 1) * self.block - 1, 0);
        let rows = [start..end.min(tiling.row), 0..end.saturating_sub(tiling.row)];
        for ((machine, tiled), rows) in machines.iter_mut().zip(&self.tiled).zip(rows) {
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
                    let ((from, pitch), ahead) = (machine.rows(operands[0]), machine.ahead(1, rate));
                    let rows = Rows { from, pitch, numbers: numbers.clone(), present };
                    // SAFETY: the caller's promise, and the operand has the tile's lanes.
                    unsafe { self.ladders[tree].climb(scratch, columns, rows, ahead) };
                }
                seen = numbers.end;
            }
        }
        for (ladder, store) in self.ladders.iter().zip(&tiling.kernel.body.stores) {
            // SAFETY: the caller's promise, and the ladder has had the rows of these blocks.
            unsafe { ladder.finish(scratch, columns, seen, blocks.clone(), pointers[store.pointer]) };
        }
    }
}

impl Runnable for Staggered {
    unsafe fn run(&self, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
        let [own @ Tiled { tiling, threads, .. }, beside] = &self.tiled;
        let (blocks, bytes) = (tiling.row.div_ceil(self.block), own.schedule.arena.bytes);
        let cuts = blocks.div_ceil(self.each);
        // SAFETY: the caller's promise. Each machine has scratch memory of its own, and each job blocks of its own.
        workers.run(*threads, tiling.tiles() * cuts, bytes + beside.schedule.arena.bytes, |scratch, jobs| unsafe {
            let mut machines =
                [Machine::new(own, arguments, scratch), Machine::new(beside, arguments, scratch + bytes)];
            machines.iter_mut().for_each(Machine::set_up);
            for job in jobs {
                let first = job % cuts * self.each;
                self.run_job(&mut machines, arguments.pointers, job / cuts, first..blocks.min(first + self.each));
            }
        })
    }

    fn strategy(&self) -> String {
        let Tiled { tiling: Tiling { extents, chunk, .. }, threads, .. } = &self.tiled[0];
        format!("tiles of {extents:?}, staggered across rows in chunks of {chunk}, threads: {threads}")
    }
}
