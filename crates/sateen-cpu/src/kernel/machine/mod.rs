//! One thread's interpreter: runs steps on the present tile.

mod memory;

use std::ops::Range;

use sateen_math::Scalar;
use sateen_plan::backend::{Address, Arguments};

use super::Tiled;
use super::schedule::{Pass, Schedule};
use super::step::{MIN_ROW, Reading, Slot, Step, UNIFORM};
use super::tile::{Form, Tile};
use super::trial::Trial;
use crate::interrupt::Stop;
use crate::loops::copy;
use crate::loops::elementwise::Elementwise;
use crate::loops::map::Output;
use crate::loops::traffic::{self, Ahead, Queue, Spill};
use crate::loops::{BLOCK, Stream, offset};

/// What a thread knows of one slot.
#[derive(Clone, Copy)]
pub struct Entry {
    /// Where the value is now: in its buffer, or in a tensor.
    stream: Stream,
    buffer: Address,
    /// For rows that are read in place, the elements from one to the next.
    pitch: Option<isize>,
    /// Whether it is read as [`Reading::Split`].
    split: bool,
    /// For a kept buffer, which lanes it holds, and the tile's shape at that time.
    holds: (isize, usize),
    debt: Debt,
}

/// Lanes of a buffer that are yet to be streamed to memory.
#[derive(Clone, Copy, Default)]
struct Debt {
    to: Address,
    lanes: usize,
    /// Whether a loop has been given them as its [`Spill`].
    carried: bool,
}

impl Entry {
    /// The block that follows `whole` ones, and is the last.
    #[inline(always)]
    fn rest(&self, whole: usize) -> Stream {
        let first = if self.split { self.buffer } else { self.stream.address };
        Stream { address: first + whole * self.stream.step, ..self.stream }
    }
}

pub struct Machine<'a> {
    kernel: &'a Tiled,
    arguments: Arguments<'a>,
    pub scratch: Address,
    stop: Stop,
    entries: &'a mut [Entry],
    pub tile: Tile<'a>,
    /// The present chunk's number among those that are reduced together, and whether it is their last.
    chunk: (usize, bool),
    queue: Queue,
    trial: Trial,
    /// Whether it is known that no store of this launch replaces a load.
    apart: bool,
    /// Whether it streams the stores that may be.
    streams: bool,
    /// What the next loop is to stream.
    spill: Spill,
}

impl Drop for Machine<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.streams {
            self.run(&self.kernel.schedule.ending);
            traffic::fence();
        }
    }
}

impl<'a> Machine<'a> {
    /// # Safety
    /// The arguments are as a launch of `kernel` requires, and `scratch` is this machine's alone, with the kernel's
    /// size. No other machine runs the tiles that this one stores.
    #[inline(always)]
    pub(super) unsafe fn new(kernel: &'a Tiled, arguments: Arguments<'a>, scratch: Address, stop: Stop) -> Machine<'a> {
        let (homes, table) = (&kernel.schedule.homes, (scratch + kernel.table) as *mut Entry);
        // SAFETY: the table has room for an entry for each slot, and all bits are valid in one.
        let entries = unsafe { std::slice::from_raw_parts_mut(table, homes.len()) };
        for (entry, home) in entries.iter_mut().zip(homes) {
            let buffer = scratch + home.address;
            *entry = Entry {
                stream: Stream { address: buffer, step: home.step },
                buffer,
                pitch: None,
                split: false,
                holds: (0, 0),
                debt: Debt::default(),
            };
        }
        let (tile, (queue, trial, spill)) = (Tile::new(&kernel.tiling), Default::default());
        let Schedule { streams, wants_apart, .. } = kernel.schedule;
        let apart = (streams || wants_apart) && !kernel.is_in_place(arguments.pointers);
        let streams = streams && apart;
        Machine {
            kernel,
            arguments,
            scratch,
            stop,
            entries,
            tile,
            chunk: (0, true),
            queue,
            trial,
            apart,
            streams,
            spill,
        }
    }

    /// Computes what is the same in every tile. It comes before anything else.
    #[inline(always)]
    pub fn set_up(&mut self) {
        if !self.kernel.schedule.setup.is_empty() {
            self.run(&self.kernel.schedule.setup);
        }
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
            // uses. The machine's maker promised the memory that each walk reaches.
            unsafe { self.step(step) }
        }
    }

    /// Where the lanes of a slot of level 1 lie, and the bytes from one of its iterations to the next.
    pub fn rows(&self, slot: Slot) -> (Address, isize) {
        let Entry { stream, pitch, .. } = self.entries[slot];
        (stream.address, pitch.unwrap_or(self.tile.lanes[0] as isize) * (stream.step / BLOCK) as isize)
    }

    /// The share of prefetching for a loop over the lanes of `level`.
    pub fn ahead(&mut self, level: usize, rate: usize) -> Ahead {
        self.queue.take(self.tile.lanes[level], rate)
    }

    /// Runs a loop on the tile's lanes of each row of `width`: from their start in the stretches that a chain takes at
    /// once, and then on the blocks that end with them.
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
            let at = |lane: usize| {
                move |&slot: &Slot| {
                    let Entry { stream, pitch, .. } = entries[slot];
                    let elements = row as isize * pitch.unwrap_or(width as isize) + lane as isize - phase as isize;
                    Stream { address: offset(stream.address, elements, stream.step / BLOCK), ..stream }
                }
            };
            let output = |lanes, first| Output::new(lanes, at(first)(&slot).address);
            let ahead = self.queue.take(whole, (rate * (end - start)).div_ceil(whole));
            // SAFETY: as in `run`; both calls stay within these lanes of the row, which are a block or more.
            unsafe {
                work.run(operands, at(start), Output { ahead, ..output(whole, start) });
                if rest > 0 {
                    work.run(operands, at(end - rest), output(rest, end - rest));
                }
            }
        }
    }

    /// Notes that a kept buffer is to hold `lanes`, and tells whether it does already.
    #[inline(always)]
    fn holds(&mut self, slot: Slot, lanes: isize) -> bool {
        let wanted = (lanes, self.tile.shape);
        std::mem::replace(&mut self.entries[slot].holds, wanted) == wanted
    }

    #[inline(always)]
    unsafe fn step(&mut self, step: &Step) {
        let (tile, entries) = (&self.tile, &mut *self.entries);
        // SAFETY: as in `run`.
        unsafe {
            match *step {
                Step::Map { slot, ref work, ref operands, span, rate, reading: Reading::Rows(width), ref mover }
                    if tile.phase.is_some() =>
                {
                    let lanes = tile.lanes[span];
                    self.by_rows(slot, work, operands, [lanes, width], rate);
                    mover.pad(self.entries[slot].buffer, lanes);
                }
                Step::Map { slot, ref work, ref operands, span, rate, reading, ref mover } => {
                    let (lanes, address) = (tile.lanes[span], entries[slot].stream.address);
                    let blocks = if reading == Reading::Whole { lanes.div_ceil(BLOCK) } else { lanes / BLOCK };
                    let (ahead, spill) = (self.queue.take(lanes, rate), std::mem::take(&mut self.spill));
                    work.run(operands, |&slot| entries[slot].stream, Output { blocks, address, ahead, spill });
                    if blocks * BLOCK < lanes {
                        let (buffer, done) = (entries[slot].buffer, blocks * BLOCK * mover.size);
                        work.run(operands, |&slot| entries[slot].rest(blocks), Output::new(1, buffer + done));
                        if address != buffer {
                            mover.copy_run(buffer + done, address + done, lanes % BLOCK);
                        }
                    }
                }
                Step::Runs { slot, ref chain, ref operands, level, flat, rate } => {
                    let (lanes, address) = (tile.lanes[level], |&slot: &Slot| entries[slot].stream.address);
                    let shape @ [groups, runs, width] = if flat { [1, 1, lanes] } else { tile.runs(level) };
                    let ahead = self.queue.take(groups * runs * width.next_multiple_of(BLOCK), rate);
                    let spill = std::mem::take(&mut self.spill);
                    chain.run(operands, address, shape, Output { ahead, spill, ..Output::new(lanes, address(&slot)) });
                }
                Step::Origin { slot, ref memory } => self.entries[slot].stream.address = self.address(memory),
                Step::Widen { slot, ref work, source, ref memory } => {
                    if !self.holds(slot, self.address(memory) as isize) {
                        let output = Output::new(self.tile.lanes[memory.walk.level], self.entries[slot].buffer);
                        work.run(&[self.entries[source].stream], |&stream| stream, output);
                    }
                }
                Step::Load { slot, ref memory, shift, keep, reading, rate } => {
                    let shift = shift.map_or(0, |shift| entries[shift].stream.read::<i64>(0) as isize);
                    self.load(slot, memory, shift, (keep, reading), rate);
                }
                Step::Aim { slot, ref memory, may_stream, turn } => self.aim(slot, memory, may_stream, turn),
                Step::Owe { slot, ref memory } => self.owe(slot, memory),
                Step::Carry { slot, span } => self.carry(slot, span),
                Step::Settle { slot, ref streamed } => self.settle(slot, streamed),
                Step::Store { slot, ref memory, owed, ref streamed } => {
                    match streamed.as_ref().filter(|_| self.streams) {
                        Some(_) if owed => {}
                        streamed => self.store(slot, memory, streamed.unwrap_or(&memory.mover)),
                    }
                }
                Step::Prefetch { ref accesses, queue, length } => {
                    self.prefetch(
                        accesses,
                        std::slice::from_raw_parts_mut((self.scratch + queue) as *mut Address, length),
                    );
                }
                Step::Scalar { slot, number, ref mover } => {
                    mover.splat_scalar(self.arguments.scalars[number], entries[slot].buffer)
                }
                Step::Constant { slot, value, ref mover } => mover.splat_scalar(value, entries[slot].buffer),
                Step::Index { slot, ref walk, ref mover } => {
                    let buffer = entries[slot].buffer;
                    if walk.form == Form::Uniform {
                        return mover.splat_scalar(Scalar::new(tile.position(walk) as i64), buffer);
                    }
                    tile.boxes(walk, |position, lane, sides| {
                        copy::positions(position, buffer + lane * mover.size, sides, self.kernel.isa);
                    });
                    mover.pad(buffer, tile.lanes[walk.level]);
                }
                Step::Gather { slot, pointer, positions, span, ref mover } => {
                    let (buffer, lanes) = (entries[slot].buffer, if span == UNIFORM { 1 } else { tile.lanes[span] });
                    mover.gather(self.arguments.pointers[pointer], entries[positions].stream.address, buffer, lanes);
                    mover.pad(buffer, lanes);
                }
                Step::Expand { slot, source, levels: [shallow, deep], ref mover, ref route, keep } => {
                    let (from, to) = (entries[source].stream.address, entries[slot].buffer);
                    if !(keep && self.holds(slot, self.tile.number as isize)) {
                        match self.tile.whole[deep] {
                            true => mover.follow(route, from, to),
                            false => mover.follow(&self.tile.expansion(shallow, deep), from, to),
                        }
                        mover.pad(to, self.tile.lanes[deep]);
                    }
                }
                Step::Reduce { tree, ref operands, ending, rate } => {
                    let tree = &self.kernel.schedule.trees[tree];
                    let operands = operands.iter().map(|&operand| entries[operand].stream);
                    let [outer, length, inner] = tile.fold(tree.level, tree.level + 1);
                    let (shape, mut ahead) =
                        ([outer, ending.leaves(length), inner], |lanes| self.queue.take(lanes, rate));
                    let state = tree.reduce(self.scratch, operands, shape, &mut ahead);
                    let (lanes, chunk) = (tile.lanes[tree.level], if tree.level == 0 { self.chunk } else { (0, true) });
                    let ahead = if shape[1] == 1 { ahead(lanes) } else { Default::default() };
                    tree.push(self.scratch, state, lanes, chunk, tile.tiling.chunk, ahead);
                }
            }
        }
    }
}
