//! Takes each tile of a loop's lanes through all its steps.

use sateen_math::Scalar;
use sateen_plan::Result;
use sateen_plan::backend::{Address, Arguments};

use crate::loops::copy::{self, Dim};
use crate::loops::map::Output;
use crate::loops::{BLOCK, BlockPtr, offset};
use crate::prepare::kernel::looped::{Call, LoopProgram, Work};
use crate::workers::Workers;

/// One thread's tile.
struct Tile<'a> {
    program: &'a LoopProgram,
    arguments: Arguments<'a>,
    scratch: Address,
    /// Where each slot's value lies now.
    slots: Vec<BlockPtr>,
    /// The first lane, and how many there are.
    first: usize,
    lanes: usize,
}

/// # Safety
/// As for `Backend::launch`.
pub unsafe fn run(program: &LoopProgram, workers: &Workers, arguments: Arguments<'_>) -> Result<()> {
    workers.run(program.threads, program.lanes.div_ceil(program.tile), program.scratch, |scratch, jobs| {
        let slots = program.buffers.iter().map(|buffer| BlockPtr { address: scratch + buffer.address, ..*buffer });
        let mut tile = Tile { program, arguments, scratch, slots: slots.collect(), first: 0, lanes: 0 };
        for job in jobs {
            tile.first = job * program.tile;
            tile.lanes = program.tile.min(program.lanes - tile.first);
            // SAFETY: the caller's promise, and each tile belongs to one job.
            unsafe {
                tile.run(&program.before, 0);
                for step in (0..program.steps).take_while(|_| !workers.stop.is_due()) {
                    tile.run(&program.step, step);
                    program.carried.iter().for_each(|&[present, next]| tile.slots.swap(present, next));
                }
                tile.run(&program.after, 0);
            }
        }
    })
}

impl Tile<'_> {
    /// # Safety
    /// The arguments are as a launch requires, and the calls are one of the program's lists, taken in its turn.
    #[inline]
    unsafe fn run(&mut self, calls: &[Call], step: usize) {
        let (Arguments { pointers, scalars, .. }, slots) = (self.arguments, &mut self.slots[..]);
        for &Call { ref work, slot, ref copier } in calls {
            let BlockPtr { address: own, step: block_bytes } = slots[slot];
            let lanes = if block_bytes == 0 { 1 } else { self.lanes };
            let memory = |pointer: usize, position: isize| offset(pointers[pointer], position, copier.size);
            // SAFETY: the caller's promise. Each buffer has its slack, and memory is used in place only in whole blocks.
            unsafe {
                match *work {
                    Work::Map(ref work, ref operands) => {
                        work.run(operands, |&slot| slots[slot], Output::new(lanes, own))
                    }
                    Work::Scalar(number) => copier.splat_scalar(scalars[number], own),
                    Work::Constant(value) => copier.splat_scalar(value, own),
                    Work::Index(positions) if lanes == 1 => {
                        copier.splat_scalar(Scalar::new(positions.at(self.first, step) as i64), own)
                    }
                    Work::Index(positions) => {
                        let dims = &mut [Dim::new(lanes, positions.lane_stride, 1)];
                        copy::positions(positions.at(self.first, step), own, dims, self.program.isa);
                        copier.pad(own, lanes);
                    }
                    Work::Load { pointer, positions, shift } => {
                        let shift = shift.map_or(0, |shift| slots[shift].read::<i64>(0) as isize);
                        let from = memory(pointer, positions.at(self.first, step) + shift);
                        let buffer = self.scratch + self.program.buffers[slot].address;
                        let in_place = positions.lane_stride == 1 && lanes.is_multiple_of(BLOCK);
                        slots[slot].address = if in_place { from } else { buffer };
                        if lanes == 1 {
                            copier.splat(from, buffer);
                        } else if !in_place {
                            copier.copy_dim(from, buffer, Dim::new(lanes, positions.lane_stride, 1));
                            copier.pad(buffer, lanes);
                        }
                    }
                    Work::Gather { pointer, positions, shifts } => {
                        copier.gather(memory(pointer, positions.at(0, step)), slots[shifts].address, own, lanes);
                        copier.pad(own, lanes);
                    }
                    Work::Copy(from) => copier.copy_run(slots[from].address, own, lanes.next_multiple_of(BLOCK)),
                    Work::Store { positions, .. } if positions.lane_stride == 0 && self.first > 0 => {}
                    Work::Store { pointer, positions } => {
                        let count = if positions.lane_stride == 0 { 1 } else { lanes };
                        let to = memory(pointer, positions.at(self.first, step));
                        copier.copy_dim(own, to, Dim::new(count, 1, positions.lane_stride));
                    }
                }
            }
        }
    }
}
