//! The steps between a tile and the tensors' memory. Each unsafe method needs its arguments to be those of a step of
//! the machine's schedule, taken in its turn.

use std::ops::Range;

use sateen_plan::backend::Address;

use super::state::Machine;
use crate::loops::copy::{Copier, CopyPlan, Dim};
use crate::loops::prefetch::PrefetchQueue;
use crate::loops::{BLOCK, LINE, offset};
use crate::prepare::kernel::pattern::Form;
use crate::prepare::kernel::prefetch::{MAX_ACCESSES, Upcoming};
use crate::prepare::kernel::step::{MemoryAccess, Reading, Slot};

impl Machine<'_> {
    #[inline(always)]
    pub(super) fn address(&self, memory: &MemoryAccess) -> Address {
        offset(self.arguments.pointers[memory.pointer], self.tile.position(&memory.pattern), memory.copier.size)
    }

    /// Lists what to prefetch during this tile.
    #[inline(never)]
    pub(super) fn prefetch(&mut self, accesses: &[(MemoryAccess, Upcoming)], queue: &mut [Address]) {
        let mut addresses = [0; MAX_ACCESSES];
        addresses.iter_mut().zip(accesses).for_each(|(address, (memory, _))| *address = self.address(memory));
        let (accesses, mut listed, mut skipped) = (accesses.iter().zip(&addresses), 0, 0);
        for ((_, access), &address) in accesses.clone() {
            if accesses.clone().any(|((_, other), &at)| access.is_behind(address, other, at)) {
                skipped += access.entries();
            } else {
                access.list(address, &mut queue[listed..][..access.entries()]);
                listed += access.entries();
            }
        }
        // The entries that rounding added fetch a line that is in the cache already.
        let spare = listed..queue.len() - skipped;
        queue[spare].fill(self.scratch);
        let Range { start, end } = queue.as_ptr_range();
        let slowdown = if skipped == 0 { 0 } else { 16 * skipped / queue.len() };
        self.queue = PrefetchQueue { next: start as Address, end: end.wrapping_sub(skipped) as Address, slowdown };
    }

    #[inline(always)]
    pub(super) unsafe fn load(
        &mut self,
        slot: Slot,
        memory: &MemoryAccess,
        shift: isize,
        (keep, reading): (bool, Reading),
        rate: usize,
    ) {
        let MemoryAccess { pointer, pattern, copier, plan } = memory;
        let from = offset(self.address(memory), shift, copier.size);
        let (buffer, lanes) = (self.entries[slot].buffer, self.tile.lanes[pattern.level]);
        if let (Reading::Rows(_), Some((_, pitch)), Some(_)) = (reading, pattern.rows, self.tile.phase) {
            (self.entries[slot].at.address, self.entries[slot].pitch) = (from, Some(pitch));
            return;
        }
        self.entries[slot].pitch = None;
        if reading == Reading::Split {
            let (whole, rest) = (lanes / BLOCK * BLOCK * copier.size, lanes % BLOCK);
            (self.entries[slot].at.address, self.entries[slot].split) = (from, true);
            if rest > 0 {
                // SAFETY: the module's requirement.
                unsafe {
                    copier.splat(from, buffer + whole);
                    copier.copy_run(from + whole, buffer + whole, rest);
                }
            }
            return;
        }
        let in_place = pattern.form == Form::Dense && self.tile.reads_in_place(pattern);
        self.entries[slot].at.address = if in_place { from } else { buffer };
        if in_place || (keep && self.holds(slot, from as isize)) {
            return;
        }
        // SAFETY: the module's requirement.
        unsafe {
            match (pattern.form, plan) {
                (Form::Uniform, _) => return copier.splat(from, buffer),
                (Form::Dense, _) => copier.copy_run(from, buffer, lanes),
                (_, Some(plan)) if self.tile.whole[pattern.level] => match rate {
                    0 => copier.copy_planned(plan, from, buffer),
                    _ => copier.copy_prefetching(plan, from, buffer, self.queue.take(lanes, rate)),
                },
                _ => self.tile.boxes(pattern, |position, lane, dims| {
                    let from = offset(self.arguments.pointers[*pointer], position + shift, copier.size);
                    let (to, lanes) = (buffer + lane * copier.size, dims.iter().map(|dim| dim.extent).product());
                    match rate {
                        0 => copier.copy(from, to, dims),
                        _ => copier.copy_prefetching(&CopyPlan::new(dims), from, to, self.queue.take(lanes, rate)),
                    }
                }),
            }
            copier.pad(buffer, lanes);
        }
    }

    #[inline(always)]
    pub(super) fn write_in_place(&mut self, slot: Slot, memory: &MemoryAccess, may_stream: bool, reading: Reading) {
        let fits = match reading {
            Reading::Whole => self.tile.lanes[memory.pattern.level].is_multiple_of(BLOCK),
            Reading::Split => true,
            Reading::Rows(_) => self.disjoint,
        };
        let in_place = fits && !(may_stream && self.streams);
        self.entries[slot].at.address = if in_place { self.address(memory) } else { self.entries[slot].buffer };
    }

    #[inline(always)]
    pub(super) fn stream_along(&mut self, slot: Slot, memory: &MemoryAccess) {
        let (to, lanes) = (self.address(memory), self.tile.lanes[memory.pattern.level]);
        self.stream_to = if self.streams && to.is_multiple_of(LINE) && lanes.is_multiple_of(BLOCK) { to } else { 0 };
        self.entries[slot].streamed_to = self.stream_to;
    }

    #[inline(always)]
    pub(super) unsafe fn store(&self, slot: Slot, memory: &MemoryAccess, copier: &Copier) {
        let (MemoryAccess { pointer, pattern, plan, .. }, from, to) =
            (memory, self.entries[slot].at.address, self.address(memory));
        // SAFETY: the module's requirement.
        unsafe {
            match (pattern.form, plan) {
                (Form::Dense, _) if from == to || self.entries[slot].streamed_to == to => {}
                (Form::Dense | Form::Uniform, _) => copier.copy_run(from, to, self.tile.lanes[pattern.level]),
                (_, Some(plan)) if self.tile.whole[pattern.level] => copier.copy_planned(plan, from, to),
                _ => self.tile.boxes(pattern, |position, lane, dims| {
                    dims.iter_mut().for_each(Dim::reverse);
                    let to = offset(self.arguments.pointers[*pointer], position, copier.size);
                    copier.copy(from + lane * copier.size, to, dims);
                }),
            }
        }
    }
}
