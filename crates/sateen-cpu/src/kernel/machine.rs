//! One thread's interpreter: runs steps on the present tile.

use std::ops::Range;

use sateen_math::Scalar;
use sateen_plan::backend::{Address, Arguments};

use super::Tiled;
use super::schedule::{Memory, Pass, Slot, Step, UNIFORM};
use super::tile::{Form, Tile};
use crate::loops::copy::{self, Mover, Side};
use crate::loops::map::Operands;
use crate::loops::{BLOCK, Stream, offset};

/// What a thread knows of one slot.
#[derive(Clone, Copy)]
pub struct Entry {
    /// Where the value is now: in its buffer, or in a tensor.
    stream: Stream,
    buffer: Address,
    /// For a kept buffer, which lanes it holds, and the tile's shape at that time.
    holds: (isize, usize),
}

pub struct Machine<'a> {
    kernel: &'a Tiled,
    arguments: Arguments<'a>,
    pub scratch: Address,
    entries: &'a mut [Entry],
    pub tile: Tile<'a>,
    /// The present chunk's number among those that are reduced together, and whether it is their last.
    chunk: (usize, bool),
}

impl<'a> Machine<'a> {
    /// # Safety
    /// The arguments are as a launch of `kernel` requires, and `scratch` is this machine's alone, with the kernel's
    /// size. No other machine runs the tiles that this one stores.
    #[inline]
    pub unsafe fn new(kernel: &'a Tiled, arguments: Arguments<'a>, scratch: Address) -> Machine<'a> {
        let (homes, table) = (&kernel.schedule.homes, (scratch + kernel.table) as *mut Entry);
        // SAFETY: the table has room for an entry for each slot, and all bits are valid in one.
        let entries = unsafe { std::slice::from_raw_parts_mut(table, homes.len()) };
        for (entry, home) in entries.iter_mut().zip(homes) {
            let buffer = scratch + home.address;
            *entry = Entry { stream: Stream { address: buffer, step: home.step }, buffer, holds: (0, 0) };
        }
        let mut machine =
            Machine { kernel, arguments, scratch, entries, tile: Tile::new(&kernel.tiling), chunk: (0, true) };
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
        }
        self.run(&schedule.last);
    }

    /// Runs a pass over some chunks of the present tile, and leaves its reductions of those.
    pub fn run_pass(&mut self, pass: &Pass, chunks: Range<usize>) {
        self.run(&pass.before);
        for chunk in chunks.clone() {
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

    #[inline(always)]
    fn address(&self, memory: &Memory) -> Address {
        offset(self.arguments.pointers[memory.pointer], self.tile.position(&memory.walk), memory.mover.size)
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
            let splat =
                |value: Scalar, mover: &Mover, to: Address| mover.splat(value.to_bytes().as_ptr() as Address, to);
            match *step {
                Step::Map { slot, map, operands: [a, b, c], span } => {
                    let inputs = [entries[a].stream, entries[b].stream, entries[c].stream];
                    map(&Operands {
                        blocks: tile.lanes[span].div_ceil(BLOCK),
                        output: entries[slot].stream.address,
                        inputs,
                    });
                }
                Step::Load { slot, ref memory, keep } => self.load(slot, memory, keep),
                Step::Aim { slot, ref memory } => {
                    let exact = tile.lanes[memory.walk.level] % BLOCK == 0;
                    self.entries[slot].stream.address =
                        if exact { self.address(memory) } else { self.entries[slot].buffer };
                }
                Step::Store { slot, ref memory } => self.store(self.entries[slot].stream.address, memory),
                Step::Scalar { slot, number, ref mover } => {
                    splat(self.arguments.scalars[number], mover, entries[slot].buffer)
                }
                Step::Constant { slot, value, ref mover } => splat(value, mover, entries[slot].buffer),
                Step::Index { slot, ref walk, ref mover } => {
                    let buffer = entries[slot].buffer;
                    if walk.form == Form::Uniform {
                        return splat(Scalar::new(tile.position(walk) as i64), mover, buffer);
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
                Step::Expand { slot, source, levels: [shallow, deep], ref mover, keep } => {
                    let (from, to) = (entries[source].stream.address, entries[slot].buffer);
                    let ([outer, repeats, inner], lanes) = (tile.fold(shallow, deep), tile.lanes[deep]);
                    if !(keep && self.holds(slot, self.tile.number as isize)) {
                        let (step, pitch) = (inner as isize, (repeats * inner) as isize);
                        mover.copy(
                            from,
                            to,
                            &mut [Side::new(outer, step, pitch), Side::new(repeats, 0, step), Side::new(inner, 1, 1)],
                        );
                        mover.pad(to, lanes);
                    }
                }
                Step::Reduce { tree, ref operands } => {
                    let tree = &self.kernel.schedule.trees[tree];
                    let operands = operands.iter().map(|&operand| entries[operand].stream);
                    let state = tree.reduce(self.scratch, operands, tile.fold(tree.level, tree.level + 1));
                    let (index, last) = if tree.level == 0 { self.chunk } else { (0, true) };
                    tree.push(self.scratch, state, tile.lanes[tree.level], index, tile.tiling.chunk, last);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn load(&mut self, slot: Slot, memory: &Memory, keep: bool) {
        let (Memory { pointer, walk, mover }, from) = (memory, self.address(memory));
        let (buffer, lanes) = (self.entries[slot].buffer, self.tile.lanes[walk.level]);
        let in_place = walk.form == Form::Dense && self.tile.exact[walk.level];
        self.entries[slot].stream.address = if in_place { from } else { buffer };
        if in_place || (keep && self.holds(slot, from as isize)) {
            return;
        }
        // SAFETY: as in `run`.
        unsafe {
            match walk.form {
                Form::Uniform => return mover.splat(from, buffer),
                Form::Dense => mover.copy_run(from, buffer, lanes),
                Form::Strided => self.tile.boxes(walk, |position, lane, sides| {
                    let from = offset(self.arguments.pointers[*pointer], position, mover.size);
                    mover.copy(from, buffer + lane * mover.size, sides);
                }),
            }
            mover.pad(buffer, lanes);
        }
    }

    #[inline(always)]
    unsafe fn store(&self, from: Address, memory: &Memory) {
        let (Memory { pointer, walk, mover }, to) = (memory, self.address(memory));
        // SAFETY: as in `run`.
        unsafe {
            match walk.form {
                Form::Dense if from == to => {}
                Form::Dense | Form::Uniform => mover.copy_run(from, to, self.tile.lanes[walk.level]),
                Form::Strided => self.tile.boxes(walk, |position, lane, sides| {
                    sides.iter_mut().for_each(|side| (side.from, side.to) = (side.to, side.from));
                    let to = offset(self.arguments.pointers[*pointer], position, mover.size);
                    mover.copy(from + lane * mover.size, to, sides);
                }),
            }
        }
    }
}
