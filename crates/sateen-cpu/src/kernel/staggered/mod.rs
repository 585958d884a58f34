//! The first of two stages for a transposed array whose extents have no large power of two in them.
//!
//! Each iteration of its fast axis is a *column*, and the reduced axes after that make the *rows* of a *slab*. So the
//! logical order goes down one column after another, while memory goes along the rows. The blocks that are subtrees then
//! begin at another row in each column. Lanes run across the columns, and bit `i` of that row's number tells whether a
//! column is late in round `i`.
//!
//! A column's last block ends in the next column, so the last row is followed by the first ones again, one column further
//! on. A slab's last block may end in the next slab, or be short, and is reduced in logical order.

mod ladder;

use std::ops::Range;

use sateen_plan::backend::{Address, Arguments};
use sateen_plan::fusion::Stages;
use sateen_plan::kernel::{Access, Action, Axis, Instruction};
use sateen_plan::{Kernel, Result};

use super::machine::Machine;
use super::step::Step;
use super::tile::Walk;
use super::tiling::Tiling;
use super::{Tiled, cycles};
use crate::interrupt::Stop;
use crate::loops::merge;
use crate::loops::stagger::DEPTH;
use crate::workers::{self, Workers};
use crate::{Cpu, Runnable};
use ladder::{Columns, Ladder, Rows};

/// With fewer rows, transposing is as quick.
const MIN_ROWS: usize = 128;
/// The fewest elements of a slab beside which its last block is little work.
const MIN_SLAB: usize = 1 << 12;
/// The jobs that each thread should get. Each reads a block's rows that the next one reads too.
const JOBS_PER_THREAD: usize = 4;
/// The blocks of a column at which that is a small part of a job.
const MIN_BLOCKS: usize = 16;
/// The most states that a job keeps before it puts them in order.
const MAX_STATES: usize = 1 << 16;

/// The lengths of a block that a kernel can take with columns along `axis`, from the best one up. Short blocks leave many
/// states to put in order, and long ones many rows to read twice.
pub fn blocks(kernel: &Kernel, axis: usize) -> impl Iterator<Item = usize> {
    let (columns, rows) = (kernel.axes[axis].extent, kernel.iterations_after(axis));
    let best = (rows.ilog2() as usize / 2 + 1).clamp(DEPTH + 1, 8);
    let fits = columns > 2 && rows >= MIN_ROWS && columns * rows >= MIN_SLAB;
    (best..rows.ilog2() as usize).map(|rounds| 1 << rounds).filter(move |_| fits)
}

/// The first kernel has the loops of the whole, and stores to each element's logical place, in rows that are filled up to
/// whole blocks. Only [`Staggered`] can run it.
pub fn stages(kernel: &Kernel, block: usize) -> Option<Stages> {
    let (kept, mut first, mut second) = (kernel.axes_of(0).len(), kernel.clone(), kernel.clone());
    second.axes.splice(kept.., [Axis { extent: kernel.iterations(1).div_ceil(block), level: 1 }]);
    for Access { strides, .. } in &mut second.accesses {
        strides.truncate(kept);
        strides.push(0);
    }
    let place = |axis| if axis < kept { second.iterations_after(axis) * block } else { kernel.iterations_after(axis) };
    first
        .accesses
        .push(Access { offset: 0, strides: (0..first.axes.len()).map(|axis| place(axis) as isize).collect() });
    let strides = (0..=kept).map(|axis| second.iterations_after(axis) as isize).collect();
    second.accesses.push(Access { offset: 0, strides });
    Stages::with_loops(kernel, block, [first, second])
}

pub struct Staggered {
    /// The kernel across the columns, the same one column further on, and the kernel block by block. Each one's scratch
    /// memory follows that of the one before.
    tiled: [Tiled; 3],
    block: usize,
    /// The blocks of each column that one job takes.
    each: usize,
    places: Walk,
    /// One for each of a schedule's trees.
    ladders: Vec<Ladder>,
}

impl Staggered {
    /// For the first of the [`stages`], with columns along `axis`. It is `None` unless each reduction has loops.
    pub fn new(kernel: &Kernel, axis: usize, block: usize, cpu: &Cpu) -> Option<Staggered> {
        let (mut across, threads) = (kernel.clone(), workers::threads_for(cycles(kernel), cpu.threads()));
        across.axes[..=axis].iter_mut().for_each(|axis| axis.level = 0);
        let tiling = Tiling::staggered(across);
        let (blocks, jobs) = (tiling.row.div_ceil(block), if threads == 1 { 1 } else { threads * JOBS_PER_THREAD });
        let cuts = jobs.div_ceil(tiling.tiles()).min(blocks.div_ceil(MIN_BLOCKS).next_multiple_of(threads));
        let each = blocks.div_ceil(cuts).min((MAX_STATES / tiling.rows).max(MIN_BLOCKS));
        let each = each.next_multiple_of(tiling.chunk.div_ceil(block));
        let places = Walk::new(&tiling, kernel.accesses.len() - 1, 0);
        let (mut across, mut stores) = (Tiled::new(tiling, cpu, threads), kernel.body.stores.iter());
        let mut ladders = Vec::new();
        for Instruction { action, dtype, .. } in &kernel.body.instructions {
            if let Action::Reduce(reducer, _) = action {
                let (tiling, arena) = (&across.tiling, &mut across.schedule.arena);
                ladders.push(Ladder::new((reducer, *dtype), &mut stores, [block, each], (tiling, cpu.isa), arena)?);
            }
        }
        let [beside, by_blocks] = [across.tiling.beside(), Tiling::by_blocks(kernel.clone(), block)]
            .map(|tiling| Tiled::new(tiling, cpu, threads));
        Some(Staggered { tiled: [across, beside, by_blocks], block, each, places, ladders })
    }

    /// Finds some `blocks` of each column of a tile, as it counts those that begin in it.
    ///
    /// # Safety
    /// The machines are set up for a launch with these `pointers`, and no other job has these blocks.
    unsafe fn run_job(&self, machines: &mut [Machine<'_>; 3], pointers: &[Address], tile: usize, blocks: Range<usize>) {
        let ([across @ .., by_blocks], tiling) = (machines, &self.tiled[0].tiling);
        across.iter_mut().for_each(|machine| machine.tile.enter(tile));
        let (scratch, place) = (across[0].scratch, across[0].tile.position(&self.places) as usize);
        let filled = self.tiled[2].tiling.row.next_multiple_of(self.block);
        let columns = Columns { first: place % filled / tiling.row, place, count: across[0].tile.lanes[0] };
        let (start, end, mut seen) = (blocks.start * self.block, (blocks.end + 1) * self.block - 1, 0);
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
                    let ((from, pitch), ahead) = (machine.rows(operands[0]), machine.ahead(1, rate));
                    let rows = Rows { from, pitch, numbers: numbers.clone(), present, origin };
                    // SAFETY: the caller's promise, and the operand has the tile's lanes.
                    unsafe { self.ladders[tree].climb(scratch, columns, rows, ahead) };
                }
                seen = numbers.end;
            }
        }
        for ladder in &self.ladders {
            // SAFETY: the caller's promise, and the ladder has had the rows of these blocks.
            unsafe { ladder.finish(scratch, columns, seen, blocks.clone(), pointers) };
        }
        let [first, end] = [1, 0].map(|less| (place + (columns.count - less) * tiling.row).div_ceil(self.block));
        if across[1].tile.lanes[0] < columns.count && blocks.contains(&(end - 1 - first)) {
            // SAFETY: the caller's promise, and this is one of those blocks.
            unsafe { self.run_block(by_blocks, pointers, end - 1) };
        }
    }

    /// Reduces one block in logical order, where it is counted among all the states.
    ///
    /// # Safety
    /// As for [`Staggered::run_job`].
    unsafe fn run_block(&self, machine: &mut Machine<'_>, pointers: &[Address], block: usize) {
        let Tiled { tiling, schedule, .. } = &self.tiled[2];
        let chunk = block % tiling.chunks();
        machine.tile.enter(block / tiling.chunks());
        machine.run_pass(&schedule.passes[0], chunk..chunk + 1);
        for (ladder, tree) in self.ladders.iter().zip(&schedule.trees) {
            // SAFETY: the caller's promise, and the pass has left its results.
            unsafe { ladder.put(block, |part| tree.locate(machine.scratch, machine.tile.width, part), pointers) };
        }
    }
}

impl Runnable for Staggered {
    unsafe fn run(&self, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
        let Tiled { tiling, threads, .. } = &self.tiled[0];
        let (blocks, bytes) =
            (tiling.row.div_ceil(self.block), self.tiled.each_ref().map(|tiled| tiled.schedule.arena.bytes));
        let cuts = blocks.div_ceil(self.each);
        // SAFETY: the caller's promise. Each machine has scratch memory of its own, and each job blocks of its own.
        workers.run(*threads, tiling.tiles() * cuts, bytes.iter().sum(), |scratch, jobs| unsafe {
            let mut machines = std::array::from_fn(|number| {
                Machine::new(
                    &self.tiled[number],
                    arguments,
                    scratch + bytes[..number].iter().sum::<usize>(),
                    Stop::NEVER,
                )
            });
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
