//! Deals each kind of program out to threads.
//!
//! Spans check every access, but not that two threads keep off each other's bytes. That rests on how the work is cut
//! into jobs, so each cut is here, beside the reason why it is sound.

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_plan::Result;
use sateen_plan::task::{Cumulative, Epilogue};
use smallvec::SmallVec;

use crate::hardware::span::Pointer;
use crate::launch::Launch;
use crate::loops::cumulative::Strip;
use crate::prepare::cumulative::CumulativeProgram;
use crate::prepare::kernel::KernelProgram;
use crate::prepare::kernel::looped::LoopProgram;
use crate::prepare::kernel::schedule::Schedule;
use crate::prepare::kernel::staged::{FirstStage, Staged};
use crate::prepare::kernel::staggered::Staggered;
use crate::prepare::kernel::tiled::{Job, Tiled};
use crate::prepare::kernel::tree::StateBuffer;
use crate::prepare::product::rectangles::Rectangles;
use crate::prepare::product::{Dots, Method, ProductProgram};
use crate::run::machine::Machine;
use crate::run::product::Rectangle;
use crate::run::{looped, straight};

#[inline]
pub fn kernel(program: &KernelProgram, launch: Launch<'_>) -> Result<()> {
    match program {
        KernelProgram::Straight(kernel) => {
            launch.workers.alone(kernel.scratch, |scratch| straight::run(kernel, &launch, scratch))
        }
        KernelProgram::Tiled(kernel) => tiled(kernel, launch),
        KernelProgram::Staged(kernel) => staged(kernel, launch),
    }
}

fn tiled(kernel: &Tiled, launch: Launch<'_>) -> Result<()> {
    let (each, all) = match kernel.job {
        Job::Tiles { each, all } => (each, all),
        Job::Chunks(each) => return split(kernel, launch, each),
    };
    // SAFETY: each tile belongs to one job, and a kernel's iterations touch no element that another stores.
    unsafe {
        launch.share([kernel.threads, all.div_ceil(each), kernel.schedule.arena.bytes], |launch, scratch, jobs| {
            let mut machine = Machine::new(kernel, launch, scratch);
            jobs.items(each, all).for_each(|tile| machine.run_tile(tile));
        })
    }
}

/// Reduces `each` chunks of a tile as a job of their own, and then merges the jobs' results in order.
fn split(kernel: &Tiled, launch: Launch<'_>, each: usize) -> Result<()> {
    let (tiling, Schedule { passes, last, trees, arena, .. }) = (&kernel.tiling, &kernel.schedule);
    let (tiles, parts, span) = (tiling.tiles(), tiling.chunks().div_ceil(each), each * tiling.chunk);
    // Each tree, with the place in the workspace for a job's result, and the number of elements in that.
    let places = |job: usize| {
        let (mut next, count) = (job * kernel.result_bytes(), span.min(tiling.row - job / tiles * span));
        trees.iter().map(move |tree| {
            next += tree.result_bytes();
            (tree, StateBuffer { offset: next - tree.result_bytes(), ..tree.result }, count)
        })
    };
    // SAFETY: the pass of a kernel that is split stores nothing, and each job has its own places.
    unsafe {
        launch.share([kernel.threads, tiles * parts, arena.bytes], |launch, scratch, jobs| {
            let mut machine = Machine::new(kernel, launch, scratch);
            for job in jobs {
                machine.tile.enter(job % tiles);
                machine.run_pass(&passes[0], job / tiles * each..tiling.chunks().min((job / tiles + 1) * each));
                for (tree, place, _) in places(job) {
                    let (from, copier) = ((scratch + tree.result.offset).read_only(), &tree.merger.parts[0]);
                    copier.copy_run(from, launch.workspace + place.offset, tree.result_bytes() / copier.size);
                }
            }
        })?;
    }
    launch.workers.alone(arena.bytes, |scratch| {
        let mut machine = Machine::new(kernel, launch, scratch);
        for tile in 0..tiles {
            machine.tile.enter(tile);
            machine.run(&passes[0].before);
            for part in 0..parts {
                for (tree, place, count) in places(part * tiles + tile) {
                    let (states, lanes) = (place.at(launch.workspace).of(count), machine.tile.lanes[0]);
                    tree.push(scratch, states, lanes, (part, part + 1 == parts), span, Default::default());
                }
            }
            machine.run(last);
        }
    })
}

fn staged(kernel: &Staged, launch: Launch<'_>) -> Result<()> {
    let mut pointers = SmallVec::<[Pointer<'_>; 8]>::from_slice(&launch.pointers[..kernel.pointers]);
    pointers.extend(kernel.offsets.iter().map(|&offset| (launch.workspace + offset).into()));
    let launch = Launch { pointers: &pointers, ..launch };
    match &kernel.first {
        FirstStage::Aligned(first) => tiled(first, launch)?,
        FirstStage::Staggered(first) => staggered(first, launch)?,
    }
    tiled(&kernel.second, launch)
}

fn staggered(kernel: &Staggered, launch: Launch<'_>) -> Result<()> {
    let (Tiled { tiling, threads, .. }, each) = (&kernel.tiled[0], kernel.each);
    let (subtrees, scratch) =
        (tiling.row.div_ceil(kernel.subtree), kernel.tiled.iter().map(|tiled| tiled.schedule.arena.bytes).sum());
    let cuts = subtrees.div_ceil(each);
    // SAFETY: a job writes only the states of its own subtrees.
    unsafe {
        launch.share([*threads, tiling.tiles() * cuts, scratch], |launch, scratch, jobs| {
            let mut machines = kernel.machines(launch, scratch);
            jobs.for_each(|job| {
                kernel.run_job(&mut machines, job / cuts, job % cuts * each..subtrees.min((job % cuts + 1) * each))
            });
        })
    }
}

pub fn looped(program: &LoopProgram, launch: Launch<'_>) -> Result<()> {
    // SAFETY: each tile belongs to one job, no store overlaps a load, and only the first tile makes a store that all
    // lanes share.
    unsafe {
        launch.share(
            [program.threads, program.lanes.div_ceil(program.tile), program.scratch],
            |launch, scratch, jobs| {
                let mut tile = looped::Tile::new(program, launch, scratch);
                jobs.for_each(|number| tile.run_steps(number));
            },
        )
    }
}

pub fn product(program: &ProductProgram, launch: Launch<'_>) -> Result<()> {
    let at = |offset: usize| Pointer::from(launch.workspace + offset);
    let result = program.then.as_ref().map_or_else(|| launch.pointers[2], |&(_, offset)| at(offset));
    let mut pointers = SmallVec::<[Pointer<'_>; 8]>::from_slice(launch.pointers);
    for (method, offset) in &program.methods {
        pointers[2] = if program.sum.is_some() { at(*offset) } else { result };
        match method {
            Method::Rectangles(product) => rectangles(product, Launch { pointers: &pointers, ..launch })?,
            Method::Dots(product) => dots(product, Launch { pointers: &pointers, ..launch })?,
        }
    }
    if let Some((sum, offset)) = &program.sum {
        kernel(sum, Launch { pointers: &[at(*offset), result], ..launch })?;
    }
    let Some((epilogue, _)) = &program.then else { return Ok(()) };
    (pointers[Epilogue::PRODUCT], pointers[2]) = (result, launch.pointers[2]);
    kernel(epilogue, Launch { pointers: &pointers, ..launch })
}

fn rectangles(product: &Rectangles, launch: Launch<'_>) -> Result<()> {
    let all = product.matmul.batch.iter().chain(&product.counts()).product::<usize>();
    let each = ((1 << 18) / (product.rows * product.columns).saturating_mul(product.matmul.k))
        .clamp(1, all.div_ceil(product.threads));
    // SAFETY: each rectangle belongs to one job, and neither factor is written.
    unsafe {
        launch.share([product.threads, all.div_ceil(each), product.scratch.bytes], |launch, scratch, jobs| {
            let mut rectangle = Rectangle::new(product, launch, scratch);
            jobs.items(each, all).for_each(|number| rectangle.compute(number));
        })
    }
}

fn dots(product: &Dots, launch: Launch<'_>) -> Result<()> {
    let (all, each) = (product.matmul.results().div_ceil(product.function.width), 4 * PRODUCT_BLOCK / product.matmul.k);
    // SAFETY: each group belongs to one job, and writes only its own results.
    unsafe {
        launch.share([product.threads, all.div_ceil(each), 0], |launch, _, jobs| {
            jobs.items(each, all).for_each(|group| product.run_group(launch, group))
        })
    }
}

pub fn cumulative(program: &CumulativeProgram, launch: Launch<'_>) -> Result<()> {
    /// The rows that are scanned between two polls of the stop.
    const BATCH: usize = 1 << 12;
    let Cumulative { dtype, outer, length, inner, .. } = program.scan;
    let (across, each) = (inner.div_ceil(program.width), program.strips_per_job);
    // SAFETY: each strip belongs to one job, and the destination is the source or lies apart from it.
    unsafe {
        launch.share([program.threads, (outer * across).div_ceil(each), program.scratch], |launch, carries, jobs| {
            for strip in jobs.items(each, outer * across) {
                let column = strip % across * program.width;
                let (start, width) =
                    ((strip / across * length * inner + column) * dtype.size(), program.width.min(inner - column));
                let (from, to) = (launch.readable(0) + start, launch.writable(1) + start);
                for first in (0..length).step_by(BATCH).take_while(|_| !launch.workers.stop.is_due()) {
                    program.function.run(&Strip {
                        from,
                        to,
                        rows: [first, length.min(first + BATCH)],
                        pitch: inner,
                        width,
                        carries,
                    });
                }
            }
        })
    }
}
