//! One thread's interpreter, which runs a schedule's steps on one tile after another.

mod memory;
mod state;

use std::ops::Range;

use sateen_math::Scalar;
use sateen_plan::backend::{Address, Arguments};

use crate::interrupt::Stop;
use crate::loops::elementwise::Elementwise;
use crate::loops::map::Output;
use crate::loops::{BLOCK, BlockPtr, MIN_ROW, copy, offset};
use crate::prepare::kernel::pattern::Form;
use crate::prepare::kernel::schedule::Pass;
use crate::prepare::kernel::step::{Reading, Slot, Step};
use crate::prepare::kernel::tiled::Tiled;
use state::Entry;
pub use state::{Machine, scratch_bytes};

impl<'a> Machine<'a> {
    /// A machine that has computed what is the same in every tile.
    ///
    /// # Safety
    /// The arguments are as a launch of `kernel` requires, and `scratch` is this machine's alone, with the kernel's
    /// [`scratch_bytes`]. It is given only that kernel's steps, in order. No other machine runs the tiles that it
    /// stores.
    #[inline(always)]
    pub unsafe fn new(kernel: &'a Tiled, arguments: Arguments<'a>, scratch: Address, stop: Stop) -> Machine<'a> {
        // SAFETY: the caller's promise.
        let mut machine = unsafe { Machine::blank(kernel, arguments, scratch, stop) };
        machine.run(&kernel.schedule.setup);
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

    pub fn run(&mut self, steps: &[Step]) {
        for step in steps {
            // SAFETY: the schedule gave each value a buffer for a whole tile with slack, and computes it before its
            // uses. The machine's maker promised the memory that each pattern reaches.
            unsafe { self.step(step) }
        }
    }

    /// Runs a loop on each row of `width` lanes in turn, as `Reading::Rows` needs. One call takes the row's whole
    /// blocks, and a second the blocks that end exactly at the row's end.
    #[inline(never)]
    unsafe fn by_rows(
        &mut self,
        slot: Slot,
        work: &Elementwise,
        operands: &[Slot],
        [lanes, width]: [usize; 2],
        rate: usize,
    ) {
        let (entries, phase) = (&*self.entries, self.tile.phase.unwrap_or(0));
        for row in 0..(phase + lanes).div_ceil(width) {
            let (start, end) = (if row == 0 { phase } else { 0 }, width.min(phase + lanes - row * width));
            let unit = if end - start >= MIN_ROW { MIN_ROW } else { BLOCK };
            let whole = (end - start) / unit * unit;
            let rest = (end - start - whole).next_multiple_of(BLOCK);
            let from = |lane: usize| {
                move |&slot: &Slot| {
                    let Entry { at, pitch, .. } = entries[slot];
                    let elements = row as isize * pitch.unwrap_or(width as isize) + lane as isize - phase as isize;
                    BlockPtr { address: offset(at.address, elements, at.step / BLOCK), ..at }
                }
            };
            let output = |lanes, first| Output::new(lanes, from(first)(&slot).address);
            let prefetcher = self.queue.take(whole, (rate * (end - start)).div_ceil(whole));
            // SAFETY: as in `run`; both calls stay within these lanes of the row, which are a block or more.
            unsafe {
                work.run(operands, from(start), Output { prefetcher, ..output(whole, start) });
                if rest > 0 {
                    work.run(operands, from(end - rest), output(rest, end - rest));
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn step(&mut self, step: &Step) {
        let (tile, entries) = (&self.tile, &mut *self.entries);
        // SAFETY: as in `run`.
        unsafe {
            match *step {
                Step::Map { slot, ref work, ref operands, level, rate, reading: Reading::Rows(width), ref copier }
                    if tile.phase.is_some() =>
                {
                    let lanes = tile.lanes[level];
                    self.by_rows(slot, work, operands, [lanes, width], rate);
                    copier.pad(self.entries[slot].buffer, lanes);
                }
                Step::Map { slot, ref work, ref operands, level, rate, reading, ref copier } => {
                    let (lanes, address) = (tile.lanes[level], entries[slot].at.address);
                    let blocks = if reading == Reading::Whole { lanes.div_ceil(BLOCK) } else { lanes / BLOCK };
                    let (prefetcher, stream_to) = (self.queue.take(lanes, rate), std::mem::take(&mut self.stream_to));
                    work.run(operands, |&slot| entries[slot].at, Output { blocks, address, prefetcher, stream_to });
                    if blocks * BLOCK < lanes {
                        let (buffer, done) = (entries[slot].buffer, blocks * BLOCK * copier.size);
                        work.run(operands, |&slot| entries[slot].rest(blocks), Output::new(1, buffer + done));
                        if address != buffer {
                            copier.copy_run(buffer + done, address + done, lanes % BLOCK);
                        }
                    }
                }
                Step::Runs { slot, ref chain, ref operands, level, flat, rate } => {
                    let (lanes, address) = (tile.lanes[level], |&slot: &Slot| entries[slot].at.address);
                    let shape @ [groups, runs, width] = if flat { [1, 1, lanes] } else { tile.runs(level) };
                    let prefetcher = self.queue.take(groups * runs * width.next_multiple_of(BLOCK), rate);
                    let (output, stream_to) = (Output::new(lanes, address(&slot)), std::mem::take(&mut self.stream_to));
                    chain.run(operands, address, shape, Output { prefetcher, stream_to, ..output });
                }
                Step::Locate { slot, ref memory } => self.entries[slot].at.address = self.address(memory),
                Step::Load { slot, ref memory, shift, keep, reading, rate } => {
                    let shift = shift.map_or(0, |shift| entries[shift].at.read::<i64>(0) as isize);
                    self.load(slot, memory, shift, (keep, reading), rate);
                }
                Step::WriteInPlace { slot, ref memory, may_stream, reading } => {
                    self.write_in_place(slot, memory, may_stream, reading)
                }
                Step::StreamAlong { slot, ref memory } => self.stream_along(slot, memory),
                Step::Store { slot, ref memory, ref streamed } => {
                    self.store(slot, memory, streamed.as_ref().filter(|_| self.streams).unwrap_or(&memory.copier))
                }
                Step::Prefetch { ref accesses, queue, length } => {
                    let queue = std::slice::from_raw_parts_mut((self.scratch + queue) as *mut Address, length);
                    self.prefetch(accesses, queue);
                }
                Step::Scalar { slot, number, ref copier } => {
                    copier.splat_scalar(self.arguments.scalars[number], entries[slot].buffer)
                }
                Step::Constant { slot, value, ref copier } => copier.splat_scalar(value, entries[slot].buffer),
                Step::Index { slot, ref pattern, ref copier } => {
                    let buffer = entries[slot].buffer;
                    if pattern.form == Form::Uniform {
                        return copier.splat_scalar(Scalar::new(tile.position(pattern) as i64), buffer);
                    }
                    tile.boxes(pattern, |position, lane, dims| {
                        copy::positions(position, buffer + lane * copier.size, dims, self.kernel.isa);
                    });
                    copier.pad(buffer, tile.lanes[pattern.level]);
                }
                Step::Gather { slot, pointer, positions, level, ref copier } => {
                    let (buffer, lanes) = (entries[slot].buffer, tile.lanes[level]);
                    copier.gather(self.arguments.pointers[pointer], entries[positions].at.address, buffer, lanes);
                    copier.pad(buffer, lanes);
                }
                Step::Broadcast { slot, source, levels: [shallow, deep], ref copier, ref plan, keep } => {
                    let (from, to) = (entries[source].at.address, entries[slot].buffer);
                    if !(keep && self.holds(slot, self.tile.number as isize)) {
                        match self.tile.whole[deep] {
                            true => copier.copy_planned(plan, from, to),
                            false => copier.copy_planned(&self.tile.broadcast(shallow, deep), from, to),
                        }
                        copier.pad(to, self.tile.lanes[deep]);
                    }
                }
                Step::Reduce { tree, ref operands, ending, rate } => {
                    let tree = &self.kernel.schedule.trees[tree];
                    let operands = operands.iter().map(|&operand| entries[operand].at);
                    let [outer, length, inner] = tile.nest(tree.level, tree.level + 1);
                    let shape = [outer, ending.remaining(length), inner];
                    let mut prefetcher = |lanes| self.queue.take(lanes, rate);
                    let state = tree.reduce(self.scratch, operands, shape, &mut prefetcher);
                    let (lanes, chunk) = (tile.lanes[tree.level], if tree.level == 0 { self.chunk } else { (0, true) });
                    let prefetcher = if shape[1] == 1 { prefetcher(lanes) } else { Default::default() };
                    tree.push(self.scratch, state, lanes, chunk, tile.tiling.chunk, prefetcher);
                }
            }
        }
    }
}
