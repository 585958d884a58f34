//! One thread's interpreter, which runs a schedule's steps on one tile after another.

mod memory;
mod prefetch;

use std::ops::Range;

use sateen_math::{DType, Scalar};
use sateen_plan::Kernel;
use sateen_plan::backend::Address;
use sateen_plan::kernel::Action;
use smallvec::SmallVec;

use crate::hardware::cache::PrefetchQueue;
use crate::hardware::span::{Pointer, Span, SpanMut};
use crate::interrupt::Stop;
use crate::launch::Launch;
use crate::loops::block::{Blocks, Output};
use crate::loops::chain::Elementwise;
use crate::loops::copy::Dim;
use crate::loops::{BLOCK, MIN_ROW, copy};
use crate::prepare::kernel::node::Kind;
use crate::prepare::kernel::pattern::Form;
use crate::prepare::kernel::schedule::{Pass, Schedule};
use crate::prepare::kernel::step::{Reading, Slot, Step, Steps, Store};
use crate::prepare::kernel::tile::Tile;
use crate::prepare::kernel::tiled::Tiled;

/// Where the value of one slot lies.
#[derive(Clone, Copy, Default)]
struct Entry<'a> {
    /// In its buffer, or in a tensor.
    at: Blocks<'a>,
    buffer: SpanMut<'a>,
    /// For rows that are read in place, the elements from one to the next.
    pitch: Option<isize>,
    /// Whether its last, partial block is in the buffer, as for `Reading::Split`.
    split: bool,
    /// For a kept buffer, which lanes it holds, and the tile's shape at that time.
    holds: (usize, usize),
    /// Where its loop has stored the first lanes, and how many.
    stored_at: Address,
    stored: usize,
}

pub struct Machine<'a> {
    kernel: &'a Tiled,
    pub pointers: SmallVec<[Pointer<'a>; 6]>,
    scalars: &'a [Scalar],
    pub scratch: SpanMut<'a>,
    pub stop: Stop,
    entries: Vec<Entry<'a>>,
    pub tile: Tile<'a>,
    /// The tile after that, if prefetching needs it.
    next: Tile<'a>,
    /// The present chunk's number among those that are reduced together, and whether it is their last.
    chunk: (usize, bool),
    pub queue: PrefetchQueue<'a>,
    listed: prefetch::Listed<'a>,
    /// Whether it is known that no store of this launch replaces a load.
    disjoint: bool,
}

/// Whether some store overwrites a load, which then starts at the same address.
fn is_in_place(Kernel { body, accesses, .. }: &Kernel, launch: &Launch<'_>) -> bool {
    let start = |pointer, access: usize, dtype: DType| {
        launch.readable(pointer).offset(accesses[access].offset, dtype.size()).address()
    };
    body.instructions.iter().any(|instruction| {
        let Action::Load { pointer, access, dtype, .. } = instruction.action else { return false };
        body.stores.iter().any(|store| start(store.pointer, store.access, store.dtype) == start(pointer, access, dtype))
    })
}

impl<'a> Machine<'a> {
    /// A machine that has computed what is the same in every tile. `scratch` has the bytes of the schedule's arena.
    #[inline(always)]
    pub fn new(kernel: &'a Tiled, launch: Launch<'a>, scratch: SpanMut<'a>) -> Machine<'a> {
        let Schedule { buffers, setup, gains_if_disjoint, .. } = &kernel.schedule;
        let entry = |&(offset, stride): &(usize, usize)| Entry {
            at: Blocks::dense(scratch + offset, stride),
            buffer: scratch + offset,
            ..Entry::default()
        };
        let mut machine = Machine {
            kernel,
            pointers: SmallVec::from_slice(launch.pointers),
            scalars: launch.scalars,
            scratch,
            stop: launch.workers.stop,
            entries: buffers.iter().map(entry).collect(),
            tile: Tile::new(&kernel.tiling),
            next: Tile::new(&kernel.tiling),
            listed: Default::default(),
            chunk: (0, true),
            queue: PrefetchQueue::default(),
            disjoint: *gains_if_disjoint && !is_in_place(&kernel.tiling.kernel, &launch),
        };
        machine.run(setup);
        machine
    }

    /// Does all the work of one tile.
    #[inline]
    pub fn run_tile(&mut self, number: usize) {
        let schedule = &self.kernel.schedule;
        self.tile.enter(number);
        for pass in &schedule.passes {
            self.run_pass(pass, 0..self.kernel.tiling.chunks());
            // An unfinished reduction must not be used: it might be the position of a load.
            if self.stop.is_due() {
                return;
            }
        }
        self.run(&schedule.last);
    }

    /// Runs a pass over some chunks of the present tile, and leaves its reductions of those. It ends early if the
    /// stop is due.
    pub fn run_pass(&mut self, pass: &Pass, chunks: Range<usize>) {
        self.run(&pass.before);
        for chunk in chunks.clone() {
            if self.stop.is_due() {
                return;
            }
            self.tile.enter_chunk(chunk);
            self.chunk = (chunk - chunks.start, chunk + 1 == chunks.end);
            self.run(&pass.each);
        }
    }

    pub fn run(&mut self, Steps { prefetch, steps, stores }: &Steps) {
        if let Some(prefetch) = prefetch {
            self.prefetch(prefetch);
        }
        for step in steps {
            self.step(step, stores);
        }
        for store in stores {
            self.store(store);
        }
    }

    /// Where the lanes of a slot of level 1 lie, and the bytes from one of its iterations to the next.
    pub fn rows(&self, slot: Slot) -> (Span<'a>, isize) {
        let Entry { at, pitch, .. } = self.entries[slot];
        (at.span, pitch.unwrap_or(self.tile.lanes[0] as isize) * at.stride as isize)
    }

    /// Notes that a kept buffer is to hold `lanes`, and tells whether it does already.
    #[inline(always)]
    fn holds(&mut self, slot: Slot, lanes: usize) -> bool {
        let wanted = (lanes, self.tile.shape);
        std::mem::replace(&mut self.entries[slot].holds, wanted) == wanted
    }

    /// Runs a loop on the rows of `width` lanes where they lie, as `Reading::Rows` needs: on each in turn, or if it can on
    /// all the complete ones together. One call takes the whole blocks, and a second the block that ends at a row's end.
    #[inline(never)]
    fn by_rows(&mut self, step: &Step, work: &Elementwise, to: SpanMut<'a>, width: usize) {
        let (entries, phase, lanes) = (&self.entries, self.tile.phase.unwrap_or(0), self.tile.lanes[step.level]);
        let mut row = 0;
        while let Some(left @ 1..) = (phase + lanes).checked_sub(row * width) {
            let (start, end) = (if row == 0 { phase } else { 0 }, width.min(left));
            let rows = if work.takes_rows() && end - start == width { left / width } else { 1 };
            let unit = if end - start >= MIN_ROW && rows == 1 { MIN_ROW } else { BLOCK };
            let whole = (end - start) / unit * unit;
            let rest = (end - start - whole).next_multiple_of(BLOCK);
            let mut prefetcher = self.queue.take(rows * whole, (step.rate * (end - start)).div_ceil(whole));
            for (first, lanes) in [(start, whole), (end - rest, rest)].into_iter().filter(|&(_, lanes)| lanes > 0) {
                let skipped = |pitch: isize| row as isize * pitch + first as isize - phase as isize;
                let operands = step.operands.iter().map(|&slot| {
                    let pitch = entries[slot].pitch.unwrap_or(width as isize);
                    (entries[slot].at.skip(skipped(pitch)), pitch)
                });
                let output = Output::new(lanes, to.offset(skipped(width as isize), step.copier.size));
                work.run_rows(
                    operands,
                    [rows, width],
                    Output { prefetcher: std::mem::take(&mut prefetcher), ..output },
                );
            }
            row += rows;
        }
        step.copier.pad(entries[step.slot].buffer, lanes);
    }

    #[inline(always)]
    fn map(&mut self, step: &Step, work: &Elementwise, output: Output<'a>) {
        let (lanes, operands) = (self.tile.lanes[step.level], step.operands.iter().map(|&slot| &self.entries[slot]));
        let blocks = if step.reading == Reading::Whole { output.blocks } else { lanes / BLOCK };
        work.run(
            operands.clone().map(|entry| entry.at),
            Output { blocks, prefetcher: self.queue.take(lanes, step.rate), ..output },
        );
        if blocks < output.blocks {
            let last = |&Entry { at, buffer, split, .. }: &Entry<'a>| {
                Blocks { span: if split { buffer.read_only() } else { at.span }, ..at }.skip((blocks * BLOCK) as isize)
            };
            let [buffer, to] =
                [self.entries[step.slot].buffer, output.to].map(|span| span + blocks * BLOCK * step.copier.size);
            work.run(operands.map(last), Output::new(1, buffer));
            if to.address() != buffer.address() {
                step.copier.copy_run(buffer.read_only(), to, lanes % BLOCK);
            }
        }
    }

    #[inline(never)]
    fn reduce(&mut self, step: &Step) {
        let (tile, tree) = (&self.tile, &self.kernel.schedule.trees[step.tree]);
        let operands = step.operands.iter().map(|&operand| self.entries[operand].at);
        let [outer, length, inner] = tile.nest(tree.level, tree.level + 1);
        let (shape, mut prefetcher) =
            ([outer, tree.begun.leaves(length), inner], |lanes| self.queue.take(lanes, step.rate));
        let state = tree.reduce(self.scratch, operands, shape, &mut prefetcher);
        let (lanes, chunk) = (tile.lanes[tree.level], if tree.level == 0 { self.chunk } else { (0, true) });
        let prefetcher = if shape[1] == 1 { prefetcher(lanes) } else { Default::default() };
        tree.push(self.scratch, state, lanes, chunk, tile.tiling.chunk, prefetcher);
    }

    /// Takes one step of a list that ends with these `stores`.
    #[inline(always)]
    pub fn step(&mut self, step: &Step, stores: &[Store]) {
        let Step { slot, ref operands, level, rate, ref copier, .. } = *step;
        match step.kind {
            Kind::Map(ref work) => match (self.output(step, stores), step.reading) {
                (output, Reading::Rows(width)) if self.tile.phase.is_some() => {
                    self.by_rows(step, work, output.to, width)
                }
                (output, _) => self.map(step, work, output),
            },
            Kind::Runs(ref chain) => {
                let (output, shape @ [runs, width]) = (self.output(step, stores), self.tile.runs(level));
                let prefetcher = self.queue.take(runs * width.next_multiple_of(BLOCK), rate);
                let length = self.tile.nest(level - 1, level)[1];
                chain.run(
                    operands.iter().map(|&slot| self.entries[slot].at),
                    shape,
                    length,
                    &Output { prefetcher, ..output },
                );
            }
            Kind::Load(pointer, ref pattern) => self.load(step, pointer, pattern),
            Kind::Locate(pointer, ref pattern) => {
                self.entries[slot].at.span =
                    self.pointers[pointer].readable().offset(self.tile.position(pattern), copier.size)
            }
            Kind::Reduce(..) => self.reduce(step),
            _ => self.fill(step),
        }
    }

    /// The steps that fill their buffers without a loop of arithmetic.
    #[inline(never)]
    fn fill(&mut self, step @ &Step { slot, ref operands, level, ref copier, .. }: &Step) {
        let (buffer, lanes) = (self.entries[slot].buffer, self.tile.lanes[level]);
        match step.kind {
            Kind::Scalar(number) => copier.splat_scalar(self.scalars[number], buffer),
            Kind::Constant(value) => copier.splat_scalar(value, buffer),
            Kind::Index(ref pattern) if pattern.form == Form::Uniform => {
                copier.splat_scalar(Scalar::new(self.tile.position(pattern) as i64), buffer)
            }
            Kind::Index(ref pattern) => {
                let isa = self.kernel.isa;
                self.tile
                    .boxes(pattern, |first, lane, dims| copy::positions(first, buffer + lane * copier.size, dims, isa));
                copier.pad(buffer, lanes);
            }
            Kind::Gather(pointer) => {
                copier.gather(self.pointers[pointer].readable(), self.entries[operands[0]].at.span, buffer, lanes);
                copier.pad(buffer, lanes);
            }
            Kind::GatherRows(pointer, stride) => {
                let (rows, width) = (self.tile.lanes[0], self.tile.width);
                let from = self.pointers[pointer].readable().offset(self.tile.start as isize * stride, copier.size);
                let (pitch, step) = if self.kernel.tiling.across { (1, rows) } else { (width, 1) };
                let dims = [Dim::new(rows, 0, pitch as isize), Dim::new(width, stride, step as isize)];
                copier.gather_rows(from, self.entries[operands[0]].at.span, buffer, dims);
                copier.pad(buffer, lanes);
            }
            Kind::Broadcast(_) if step.keep && self.holds(slot, self.tile.number) => {}
            Kind::Broadcast(shallow) => {
                let from = self.entries[operands[0]].at.span;
                match step.plan.as_ref().filter(|_| self.tile.whole[level]) {
                    Some(plan) => copier.copy_planned(plan, from, buffer),
                    None => copier.copy_planned(&self.tile.broadcast(shallow, level), from, buffer),
                }
                copier.pad(buffer, lanes);
            }
            _ => {}
        }
    }
}
