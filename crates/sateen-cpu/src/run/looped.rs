//! Takes each tile of a loop's lanes through all its steps.

use std::cell::RefCell;
use std::ops::Range;

use sateen_math::Scalar;

use crate::hardware::inline::prefetch;
use crate::hardware::span::{Span, SpanMut};
use crate::launch::Launch;
use crate::loops::block::{Blocks, Output};
use crate::loops::copy::{self, Dim};
use crate::loops::layer::{Layer, Slot};
use crate::loops::registers::{Positions, Steps};
use crate::loops::{BLOCK, LINE};
use crate::prepare::kernel::looped::{Call, Interpreted, LoopProgram, Matrix, Work};

/// The steps between two polls of the stop.
const BATCH: usize = 256;
/// The steps by which a tile's rows are fetched ahead. The processor would start anew on each, as they lie apart.
const AHEAD: isize = 2;

/// One thread's tile.
pub struct Tile<'a> {
    program: &'a LoopProgram,
    launch: Launch<'a>,
    scratch: SpanMut<'a>,
    /// Where each value lies in even steps, and in odd ones.
    slots: [Vec<Slot<'a>>; 2],
    lanes: Range<usize>,
}

impl<'a> Tile<'a> {
    pub fn new(program: &'a LoopProgram, launch: Launch<'a>, scratch: SpanMut<'a>) -> Tile<'a> {
        if program.interpreted.is_some() {
            // The interpreter writes only the start of a block, and what an earlier launch left there could be slow inputs.
            let lines = scratch.items(program.scratch / LINE);
            (0..program.scratch / LINE).for_each(|line| lines.set([line], [0u8; LINE]));
        }
        for Matrix { weights, rows, copier, offset } in &program.matrices {
            let ([row, column], from) =
                (weights.strides, launch.readable(weights.pointer).offset(weights.offset, copier.size));
            let dims = &mut [Dim::new(*rows, row, weights.columns as isize), Dim::new(weights.columns, column, 1)];
            copier.copy(from, scratch + *offset, dims);
        }
        let slot = |&(offset, stride): &(usize, usize)| Slot {
            lanes: Blocks::dense(scratch + offset, stride),
            buffer: scratch + offset,
        };
        let slots = program.buffers.each_ref().map(|buffers| buffers.iter().map(slot).collect());
        Tile { program, launch, scratch, slots, lanes: 0..0 }
    }

    /// Does all the work of the tile with this `number`.
    pub fn run_steps(&mut self, number: usize) {
        let (LoopProgram { steps, tile, lanes, calls, .. }, stop) = (self.program, self.launch.workers.stop);
        self.lanes = number * tile..(*lanes).min((number + 1) * tile);
        self.run(0, 0..1);
        // What was loaded for all the steps may lie in its tensor.
        for Call { slot, .. } in calls[0].iter().filter(|call| matches!(call.work, Work::Load { .. })) {
            self.slots[1][*slot].lanes = self.slots[0][*slot].lanes;
        }
        for first in (0..*steps).step_by(BATCH).take_while(|_| !stop.is_due()) {
            self.run(1, first..(*steps).min(first + BATCH));
        }
        self.run(2, *steps..steps + 1);
    }

    /// Makes the calls of one of the program's lists, for each of `steps`.
    fn run(&mut self, list: usize, steps: Range<usize>) {
        let (calls, pointers, lanes) = (&self.program.calls[list], self.launch.pointers, self.lanes.clone());
        let Some(Interpreted { interpreter, code, registers }) = &self.program.interpreted else {
            return steps.for_each(|step| calls.iter().for_each(|call| self.call(call, step)));
        };
        let (registers, tile) = ((self.scratch, *registers), RefCell::new(self));
        let call = &|number: usize, step| tile.borrow_mut().call(&calls[number], step);
        interpreter.run(&Steps { code: &code[list], steps, pointers, registers, lanes, call });
    }

    #[inline(always)]
    fn call(&mut self, Call { work, slot, copier, .. }: &Call, step: usize) {
        let (launch, slots, first) = (&self.launch, &mut self.slots[step % 2][..], self.lanes.start);
        let (Slot { lanes: present, buffer: own }, read) = (slots[*slot], |slot: usize| slots[slot].lanes);
        let lanes = if present.stride == 0 { 1 } else { self.lanes.len() };
        let memory = |pointer: usize, position: isize| launch.readable(pointer).offset(position, copier.size);
        let fetch_ahead = |row: Span<'_>, positions: Positions| {
            if positions.lane_stride == 1 && positions.step_stride != 0 {
                prefetch(row.offset(AHEAD * positions.step_stride, copier.size).address(), lanes * copier.size);
            }
        };
        match *work {
            Work::Map(ref work, ref operands) => {
                work.run(operands.iter().map(|&slot| read(slot)), Output::new(lanes, own))
            }
            Work::Layer { function, weights, bias, floor, ref terms, ref columns } => {
                let matrix = |number: usize| (self.scratch + self.program.matrices[number].offset).read_only();
                let (bias, floor) = (bias.then(|| matrix(weights + 1)), floor.map(|slot| read(slot).span));
                function.run(&Layer { slots, terms, columns, weights: matrix(weights), bias, floor, lanes })
            }
            Work::Scalar(number) => copier.splat_scalar(launch.scalars[number], own),
            Work::Constant(value) => copier.splat_scalar(value, own),
            Work::Index(positions) if lanes == 1 => {
                copier.splat_scalar(Scalar::new(positions.at(first, step) as i64), own)
            }
            Work::Index(positions) => {
                let dims = &mut [Dim::new(lanes, positions.lane_stride, 1)];
                copy::positions(positions.at(first, step), own, dims, self.program.isa);
                copier.pad(own, lanes);
            }
            Work::Load { pointer, positions, shift } => {
                let shift = shift.map_or(0, |shift| read(shift).span.read::<i64>() as isize);
                let from = memory(pointer, positions.at(first, step) + shift);
                fetch_ahead(from, positions);
                let in_place = positions.lane_stride == 1 && lanes.is_multiple_of(BLOCK);
                slots[*slot].lanes.span = if in_place { from } else { own.read_only() };
                if lanes == 1 {
                    copier.splat(from, own);
                } else if !in_place {
                    copier.copy_dim(from, own, Dim::new(lanes, positions.lane_stride, 1));
                    copier.pad(own, lanes);
                }
            }
            Work::Gather { pointer, positions, shifts } => {
                copier.gather(memory(pointer, positions.at(0, step)), read(shifts).span, own, lanes);
                copier.pad(own, lanes);
            }
            Work::Copy(from) => copier.copy_run(read(from).span, own, lanes.next_multiple_of(BLOCK)),
            Work::Store { positions, .. } if positions.lane_stride == 0 && first > 0 => {}
            Work::Store { pointer, positions } => {
                let count = if positions.lane_stride == 0 { 1 } else { lanes };
                let to = launch.writable(pointer).offset(positions.at(first, step), copier.size);
                fetch_ahead(to.read_only(), positions);
                copier.copy_dim(present.span, to, Dim::new(count, 1, positions.lane_stride));
            }
            Work::Arithmetic(..) => unreachable!("the interpreter does that itself"),
        }
    }
}
