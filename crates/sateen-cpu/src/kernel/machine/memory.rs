//! The machine's steps between a tile and the tensors' memory.

use std::ops::Range;

use sateen_plan::backend::Address;

use super::{Debt, Machine};
use crate::kernel::prefetch::{MAX_ACCESSES, Upcoming};
use crate::kernel::step::{Memory, Reading, Slot, Turn};
use crate::kernel::tile::Form;
use crate::loops::copy::{Mover, Route, Side};
use crate::loops::traffic::{self, LAG, LINE, Queue, Spill};
use crate::loops::{BLOCK, offset};

impl Machine<'_> {
    #[inline(always)]
    pub(super) fn address(&self, memory: &Memory) -> Address {
        offset(self.arguments.pointers[memory.pointer], self.tile.position(&memory.walk), memory.mover.size)
    }

    /// Lists what to prefetch.
    #[inline(never)]
    pub(super) fn prefetch(&mut self, accesses: &[Upcoming], queue: &mut [Address]) {
        if !self.trial.prefetches(queue.len(), &self.kernel.verdict) {
            self.queue = Queue::default();
            return;
        }
        let mut addresses = [0; MAX_ACCESSES];
        addresses.iter_mut().zip(accesses).for_each(|(address, access)| *address = self.address(&access.memory));
        let (accesses, mut listed, mut skipped) = (accesses.iter().zip(&addresses), 0, 0);
        for (access, &address) in accesses.clone() {
            if accesses.clone().any(|(other, &at)| access.trails(address, other, at)) {
                skipped += access.pieces();
            } else {
                access.list(&self.tile, address, &mut queue[listed..][..access.pieces()]);
                listed += access.pieces();
            }
        }
        let spare = listed..queue.len() - skipped;
        queue[spare].fill(self.scratch);
        let Range { start, end } = queue.as_ptr_range();
        let slack = if skipped == 0 { 0 } else { 16 * skipped / queue.len() };
        self.queue = Queue { next: start as Address, end: end.wrapping_sub(skipped) as Address, slack };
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
        if let (Reading::Rows(_), Some((_, pitch)), Some(_)) = (reading, walk.rows, self.tile.phase) {
            (self.entries[slot].stream.address, self.entries[slot].pitch) = (from, Some(pitch));
            return;
        }
        self.entries[slot].pitch = None;
        if reading == Reading::Split {
            let (whole, rest) = (lanes / BLOCK * BLOCK * mover.size, lanes % BLOCK);
            (self.entries[slot].stream.address, self.entries[slot].split) = (from, true);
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
                    let (to, lanes) = (buffer + lane * mover.size, sides.iter().map(|side| side.extent).product());
                    match rate {
                        0 => mover.copy(from, to, sides),
                        _ => mover.follow_prefetching(&Route::new(sides), from, to, self.queue.take(lanes, rate)),
                    }
                }),
            }
            mover.pad(buffer, lanes);
        }
    }

    #[inline(always)]
    pub(super) fn aim(&mut self, slot: Slot, memory: &Memory, may_stream: bool, turn: Turn) {
        let fits = match turn {
            Turn::Early => self.apart && self.tile.exact[memory.walk.level],
            Turn::Last(Reading::Whole) => self.tile.lanes[memory.walk.level].is_multiple_of(BLOCK),
            Turn::Last(Reading::Split) => true,
            Turn::Last(Reading::Rows(_)) => self.apart,
        };
        let in_place = fits && !(may_stream && self.streams);
        self.entries[slot].stream.address = if in_place { self.address(memory) } else { self.entries[slot].buffer };
    }

    #[inline(always)]
    pub(super) fn owe(&mut self, slot: Slot, memory: &Memory) {
        if self.streams {
            let (to, lanes) = (self.address(memory), self.tile.lanes[memory.walk.level]);
            self.entries[slot].debt = Debt { to, lanes, carried: false };
            // A part of a line goes through the cache, and a miss would hold up all later stores.
            let end = to + lanes * memory.mover.size;
            if !end.is_multiple_of(LINE) {
                traffic::prefetch(end - 1);
            }
        }
    }

    #[inline(always)]
    pub(super) fn carry(&mut self, slot: Slot, span: usize) {
        let (from, debt) = (self.entries[slot].buffer, &mut self.entries[slot].debt);
        if debt.lanes == self.tile.lanes[span] {
            let head = debt.to.wrapping_neg() % LINE;
            (self.spill, debt.carried) = (Spill { from: from + head, to: debt.to + head }, true);
        }
    }

    /// A loop's [`Spill`] leaves out some lanes at both ends.
    pub(super) unsafe fn settle(&mut self, slot: Slot, streamed: &Mover) {
        let (from, Debt { to, lanes, carried }) =
            (self.entries[slot].buffer, std::mem::take(&mut self.entries[slot].debt));
        let (size, head) = (streamed.size, to.wrapping_neg() % LINE);
        let spilled = if carried { (lanes / BLOCK).saturating_sub(LAG) * BLOCK * size } else { 0 };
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
    pub(super) unsafe fn store(&self, slot: Slot, memory: &Memory, mover: &Mover) {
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
