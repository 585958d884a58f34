//! The machine's steps between a tile and the tensors' memory.

use std::ops::Range;

use sateen_plan::backend::Address;

use super::Machine;
use crate::kernel::prefetch::{MAX_ACCESSES, Upcoming};
use crate::kernel::step::{Memory, Reading, Slot};
use crate::kernel::tile::Form;
use crate::loops::copy::{Mover, Side};
use crate::loops::traffic::{self, LAG, LINE, Queue, Spill};
use crate::loops::{BLOCK, offset};

impl Machine<'_> {
    #[inline(always)]
    fn address(&self, memory: &Memory) -> Address {
        offset(self.arguments.pointers[memory.pointer], self.tile.position(&memory.walk), memory.mover.size)
    }

    /// Lists what to prefetch.
    #[inline(never)]
    pub(super) fn prefetch(&mut self, accesses: &[Upcoming], queue: &mut [Address]) {
        let mut addresses = [0; MAX_ACCESSES];
        addresses.iter_mut().zip(accesses).for_each(|(address, access)| *address = self.address(&access.memory));
        let (accesses, mut listed, mut skipped) = (accesses.iter().zip(&addresses), 0, 0);
        for (access, &address) in accesses.clone() {
            if accesses.clone().any(|(other, &at)| access.trails(address, other, at)) {
                skipped += access.pieces();
            } else {
                access.list(address, &mut queue[listed..][..access.pieces()]);
                listed += access.pieces();
            }
        }
        let spare = listed..queue.len() - skipped;
        queue[spare].fill(self.scratch);
        let Range { start, end } = queue.as_ptr_range();
        self.queue = Queue { next: start as Address, end: end.wrapping_sub(skipped) as Address };
    }

    #[inline(always)]
    pub(super) unsafe fn load(
        &mut self,
        slot: Slot,
        memory: &Memory,
        shift: isize,
        (keep, reading): (bool, Reading),
        rate: usize,
    ) {
        let Memory { pointer, walk, mover, route } = memory;
        let from = offset(self.address(memory), shift, mover.size);
        let (buffer, lanes) = (self.entries[slot].buffer, self.tile.lanes[walk.level]);
        if let (Reading::Rows(_), Some((_, pitch))) = (reading, walk.rows) {
            (self.entries[slot].stream.address, self.entries[slot].pitch) = (from, Some(pitch));
            return;
        }
        if reading == Reading::Split {
            let (whole, rest) = (lanes / BLOCK * BLOCK * mover.size, lanes % BLOCK);
            self.entries[slot].stream.address = from;
            if rest > 0 {
                // SAFETY: as in `run`.
                unsafe {
                    mover.splat(from, buffer + whole);
                    mover.copy_run(from + whole, buffer + whole, rest);
                }
            }
            return;
        }
        let in_place = walk.form == Form::Dense && self.tile.reads_in_place(walk);
        self.entries[slot].stream.address = if in_place { from } else { buffer };
        if in_place || (keep && self.holds(slot, from as isize)) {
            return;
        }
        // SAFETY: as in `run`.
        unsafe {
            match (walk.form, route) {
                (Form::Uniform, _) => return mover.splat(from, buffer),
                (Form::Dense, _) => mover.copy_run(from, buffer, lanes),
                (_, Some(route)) if self.tile.whole[walk.level] => match rate {
                    0 => mover.follow(route, from, buffer),
                    _ => mover.follow_prefetching(route, from, buffer, self.queue.take(lanes, rate)),
                },
                _ => self.tile.boxes(walk, |position, lane, sides| {
                    let from = offset(self.arguments.pointers[*pointer], position + shift, mover.size);
                    mover.copy(from, buffer + lane * mover.size, sides);
                }),
            }
            mover.pad(buffer, lanes);
        }
    }

    #[inline(always)]
    pub(super) fn aim(&mut self, slot: Slot, memory: &Memory, may_stream: bool, last: bool) {
        let (lanes, from) = (self.tile.lanes[memory.walk.level], self.entries[slot].buffer);
        let (to, streams) = (self.address(memory), may_stream && self.streams);
        self.entries[slot].stream.address = if last && !streams && lanes % BLOCK == 0 { to } else { from };
        if streams {
            let (head, end) = (to.wrapping_neg() % LINE, to + lanes * memory.mover.size);
            self.spill = Spill { from: from + head, to: to + head };
            // A part of a line goes through the cache, and a miss would hold up all later stores.
            if end % LINE != 0 {
                traffic::prefetch(end - 1);
            }
        }
    }

    #[inline(always)]
    pub(super) unsafe fn store(&self, slot: Slot, memory: &Memory, aimed: bool, streamed: &Option<Mover>) {
        // SAFETY: as in `run`.
        unsafe {
            match streamed {
                Some(mover) if self.streams && aimed => self.finish_spill(slot, memory, mover),
                Some(mover) if self.streams => self.copy_out(slot, memory, mover),
                _ => self.copy_out(slot, memory, &memory.mover),
            }
        }
    }

    /// Writes what a loop's [`Spill`] left out at both ends.
    unsafe fn finish_spill(&self, slot: Slot, memory: &Memory, streamed: &Mover) {
        let (from, to, lanes) = (self.entries[slot].buffer, self.address(memory), self.tile.lanes[memory.walk.level]);
        let (size, head) = (streamed.size, to.wrapping_neg() % LINE);
        let spilled = (lanes / BLOCK).saturating_sub(LAG) * BLOCK * size;
        // A loop over bytes may stop within a line, and an element may straddle two.
        let done = if spilled == 0 { 0 } else { (head + spilled / LINE * LINE) / size };
        // SAFETY: as in `run`.
        unsafe {
            if spilled > 0 && head > 0 {
                std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, head);
            }
            if done < lanes {
                streamed.copy_run(from + done * size, to + done * size, lanes - done);
            }
        }
    }

    #[inline(always)]
    unsafe fn copy_out(&self, slot: Slot, memory: &Memory, mover: &Mover) {
        let (Memory { pointer, walk, route, .. }, from, to) =
            (memory, self.entries[slot].stream.address, self.address(memory));
        // SAFETY: as in `run`.
        unsafe {
            match (walk.form, route) {
                (Form::Dense, _) if from == to => {}
                (Form::Dense | Form::Uniform, _) => mover.copy_run(from, to, self.tile.lanes[walk.level]),
                (_, Some(route)) if self.tile.whole[walk.level] => mover.follow(route, from, to),
                _ => self.tile.boxes(walk, |position, lane, sides| {
                    sides.iter_mut().for_each(Side::reverse);
                    let to = offset(self.arguments.pointers[*pointer], position, mover.size);
                    mover.copy(from + lane * mover.size, to, sides);
                }),
            }
        }
    }
}
