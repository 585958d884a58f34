//! Takes each tile of a loop's lanes through all its steps.

use sateen_math::Scalar;

use crate::hardware::span::SpanMut;
use crate::loops::BLOCK;
use crate::loops::block::{Blocks, Output};
use crate::loops::copy::{self, Dim};
use crate::prepare::kernel::looped::{Call, LoopProgram, Work};
use crate::workers::Launch;

/// One thread's tile.
pub struct Tile<'a> {
    program: &'a LoopProgram,
    launch: Launch<'a>,
    /// Where each slot's value lies now, and its buffer.
    slots: Vec<(Blocks<'a>, SpanMut<'a>)>,
    /// The first lane, and how many there are.
    first: usize,
    lanes: usize,
}

impl<'a> Tile<'a> {
    pub fn new(program: &'a LoopProgram, launch: Launch<'a>, scratch: SpanMut<'a>) -> Tile<'a> {
        let slots =
            program.buffers.iter().map(|&(offset, stride)| (Blocks::dense(scratch + offset, stride), scratch + offset));
        Tile { program, launch, slots: slots.collect(), first: 0, lanes: 0 }
    }

    /// Does all the work of the tile with this `number`.
    pub fn run_steps(&mut self, number: usize) {
        let (program, stop) = (self.program, self.launch.workers.stop);
        (self.first, self.lanes) = (number * program.tile, program.tile.min(program.lanes - number * program.tile));
        self.run(&program.before, 0);
        for step in (0..program.steps).take_while(|_| !stop.is_due()) {
            self.run(&program.step, step);
            program.carried.iter().for_each(|&[present, next]| self.slots.swap(present, next));
        }
        self.run(&program.after, 0);
    }

    #[inline]
    fn run(&mut self, calls: &[Call], step: usize) {
        let (launch, slots) = (&self.launch, &mut self.slots[..]);
        for &Call { ref work, slot, ref copier } in calls {
            let (Blocks { span, stride }, own) = slots[slot];
            let lanes = if stride == 0 { 1 } else { self.lanes };
            let memory = |pointer: usize, position: isize| launch.readable(pointer).offset(position, copier.size);
            match *work {
                Work::Map(ref work, ref operands) => {
                    work.run(operands.iter().map(|&slot| slots[slot].0), Output::new(lanes, own))
                }
                Work::Scalar(number) => copier.splat_scalar(launch.scalars[number], own),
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
                    let shift = shift.map_or(0, |shift| slots[shift].0.span.read::<i64>() as isize);
                    let from = memory(pointer, positions.at(self.first, step) + shift);
                    let in_place = positions.lane_stride == 1 && lanes.is_multiple_of(BLOCK);
                    slots[slot].0.span = if in_place { from } else { own.read_only() };
                    if lanes == 1 {
                        copier.splat(from, own);
                    } else if !in_place {
                        copier.copy_dim(from, own, Dim::new(lanes, positions.lane_stride, 1));
                        copier.pad(own, lanes);
                    }
                }
                Work::Gather { pointer, positions, shifts } => {
                    copier.gather(memory(pointer, positions.at(0, step)), slots[shifts].0.span, own, lanes);
                    copier.pad(own, lanes);
                }
                Work::Copy(from) => copier.copy_run(slots[from].0.span, own, lanes.next_multiple_of(BLOCK)),
                Work::Store { positions, .. } if positions.lane_stride == 0 && self.first > 0 => {}
                Work::Store { pointer, positions } => {
                    let count = if positions.lane_stride == 0 { 1 } else { lanes };
                    let to = launch.writable(pointer).offset(positions.at(self.first, step), copier.size);
                    copier.copy_dim(span, to, Dim::new(count, 1, positions.lane_stride));
                }
            }
        }
    }
}
