//! The steps between a tile and the tensors' memory.

use smallvec::SmallVec;

use super::{Entry, Machine};
use crate::hardware::cache::{ENTRY, NEAR_BYTES, PrefetchQueue, Streamer};
use crate::hardware::span::Span;
use crate::loops::block::{Output, stretch};
use crate::loops::copy::Dim;
use crate::loops::{BLOCK, LINE};
use crate::prepare::kernel::pattern::{Form, Pattern};
use crate::prepare::kernel::prefetch::{MAX_ACCESSES, Prefetch, Upcoming};
use crate::prepare::kernel::step::{Reading, Step, Store};

/// An access that is at most this many bytes behind another finds its lines already fetched. In a stencil, all the
/// shifted views but one are.
const BEHIND: usize = 1 << 19;

/// The lines that streaming stays behind a loop whose result does not start a line.
const LAG: usize = 4;

impl<'a> Machine<'a> {
    /// Lists what to prefetch during this tile.
    #[inline(never)]
    pub fn prefetch(&mut self, &Prefetch { ref accesses, queue, length }: &Prefetch) {
        let (mut addresses, queue, mut skipped) = ([0; MAX_ACCESSES], self.scratch + queue, 0);
        for (address, Upcoming { pointer, pattern, size, .. }) in addresses.iter_mut().zip(accesses) {
            *address = self.pointers[*pointer].readable().offset(self.tile.position(pattern), *size).address();
        }
        let mut stretches = SmallVec::<[(usize, usize); MAX_ACCESSES]>::new();
        for (&Upcoming { distance, entries, .. }, &address) in accesses.iter().zip(&addresses) {
            match addresses[..accesses.len()].iter().any(|other| (1..=BEHIND).contains(&other.wrapping_sub(address))) {
                true => skipped += entries,
                false => stretches.push((address.wrapping_add_signed(distance) & !(LINE - 1), entries)),
            }
        }
        // Stretches of one length take turns, since memory serves several streams together faster than one by one.
        let mut listed = 0;
        for turns in stretches.chunk_by(|a, b| a.1 == b.1) {
            for (turn, &(first, count)) in turns.iter().enumerate() {
                let entries = (queue + (listed + turn) * ENTRY).grid([(count, (turns.len() * ENTRY) as isize)]);
                (0..count).for_each(|entry| entries.set([entry], first.wrapping_add(entry * NEAR_BYTES)));
            }
            listed += turns.len() * turns[0].1;
        }
        // The entries that rounding added fetch a line that is in the cache already.
        (listed..length - skipped).for_each(|entry| (queue + entry * ENTRY).write(queue.address()));
        self.queue = PrefetchQueue::new(
            queue.read_only(),
            length - skipped,
            if skipped == 0 { 0 } else { 16 * skipped / length },
        );
    }

    /// The first element of the array that a step loads from.
    #[inline(always)]
    fn source(&self, step: &Step, pointer: usize) -> Span<'a> {
        let shift = step.operands.first().map_or(0, |&shift| self.entries[shift].at.span.read::<i64>());
        self.pointers[pointer].readable().offset(shift as isize, step.copier.size)
    }

    /// Points a slot at the tile's elements, or copies them to its buffer.
    #[inline(always)]
    pub(super) fn load(&mut self, step: &Step, pointer: usize, pattern: &Pattern) {
        let Step { slot, reading, ref copier, .. } = *step;
        let from = self.source(step, pointer).offset(self.tile.position(pattern), copier.size);
        let (entry, by_rows) =
            (&mut self.entries[slot], matches!(reading, Reading::Rows(_)) && self.tile.phase.is_some());
        entry.pitch = pattern.rows.filter(|_| by_rows).map(|(_, pitch)| pitch);
        (entry.at.span, entry.split) = (from, reading == Reading::Split);
        let is_in_place = match entry.split {
            true => self.tile.lanes[pattern.level].is_multiple_of(BLOCK),
            false => by_rows || (pattern.form == Form::Dense && self.tile.reads_in_place(pattern)),
        };
        if !is_in_place {
            self.copy_in(step, pointer, pattern);
        }
    }

    /// Copies the elements that a slot points at to its buffer: the last block if it is `split`, and else all.
    #[inline(never)]
    fn copy_in(&mut self, step @ &Step { slot, ref copier, ref plan, .. }: &Step, pointer: usize, pattern: &Pattern) {
        let array = self.source(step, pointer);
        let (from, lanes) = (array.offset(self.tile.position(pattern), copier.size), self.tile.lanes[pattern.level]);
        let Entry { buffer, split, .. } = self.entries[slot];
        if split {
            let whole = lanes / BLOCK * BLOCK * copier.size;
            copier.splat(from, buffer + whole);
            return copier.copy_run(from + whole, buffer + whole, lanes % BLOCK);
        }
        self.entries[slot].at.span = buffer.read_only();
        match (pattern.form, plan) {
            _ if step.keep && self.holds(slot, from.address()) => return,
            (Form::Uniform, _) => return copier.splat(from, buffer),
            (Form::Dense, _) => copier.copy_run(from, buffer, lanes),
            (_, Some(plan)) if self.tile.whole[pattern.level] => copier.copy_planned(plan, from, buffer),
            _ => self.tile.boxes(pattern, |position, lane, dims| {
                copier.copy(array.offset(position, copier.size), buffer + lane * copier.size, dims)
            }),
        }
        copier.pad(buffer, lanes);
    }

    /// Where a step's loop is to write: to its buffer, from which it may stream each block as it goes, or straight to
    /// memory.
    #[inline(always)]
    pub(super) fn output(&mut self, step: &Step, stores: &[Store]) -> Output<'a> {
        let (entry, lanes) = (&mut self.entries[step.slot], self.tile.lanes[step.level]);
        let (mut output, size) = (Output::new(lanes, entry.buffer), step.copier.size);
        let Some(direct) = step.direct else { return output };
        let Store { pointer, ref pattern, ref streamed, .. } = stores[direct.store];
        let to = self.pointers[pointer].writable().offset(self.tile.position(pattern), size);
        let writes = match step.reading {
            Reading::Whole => lanes.is_multiple_of(BLOCK),
            Reading::Split => true,
            Reading::Rows(_) => self.disjoint,
        };
        (entry.stored_at, entry.stored) = (to.address(), [0, 0]);
        if streamed.is_none() || !self.disjoint {
            if direct.writes && writes {
                (output.to, entry.stored) = (to, [0, lanes]);
            }
        } else if direct.streams && to.address() & (size - 1) == 0 {
            // Where the lines of the buffer and of memory differ, a load would wait for the two stores that it spans.
            let head = to.address().wrapping_neg() % LINE;
            let lag = if head == 0 { 0 } else { LAG };
            let bytes = ((lanes & !(stretch(size) * BLOCK - 1)) * size).saturating_sub(lag * LINE);
            if bytes > 0 {
                output.streamer = Streamer::new(entry.buffer.read_only() + head, to + head, bytes).behind(lag);
                entry.stored = [head >> size.ilog2(), (head + bytes) >> size.ilog2()];
            }
        }
        entry.at.span = output.to.read_only();
        output
    }

    /// Copies to memory what the loop of a slot has not put there.
    #[inline(always)]
    pub(super) fn store(&self, Store { slot, pointer, pattern, copier, streamed, plan }: &Store) {
        let (entry, copier) = (&self.entries[*slot], streamed.as_ref().filter(|_| self.disjoint).unwrap_or(copier));
        let (from, array) = (entry.at.span, self.pointers[*pointer].writable());
        let to = array.offset(self.tile.position(pattern), copier.size);
        match (pattern.form, plan) {
            (Form::Dense, _) if from.address() == to.address() => {}
            (Form::Dense, _) if entry.stored_at == to.address() => {
                for [start, end] in [[0, entry.stored[0]], [entry.stored[1], self.tile.lanes[pattern.level]]] {
                    if start < end {
                        copier.copy_run(from + start * copier.size, to + start * copier.size, end - start)
                    }
                }
            }
            (Form::Dense | Form::Uniform, _) => copier.copy_run(from, to, self.tile.lanes[pattern.level]),
            (_, Some(plan)) if self.tile.whole[pattern.level] => copier.copy_planned(plan, from, to),
            _ => self.tile.boxes(pattern, |position, lane, dims| {
                dims.iter_mut().for_each(Dim::reverse);
                copier.copy(from + lane * copier.size, array.offset(position, copier.size), dims);
            }),
        }
    }
}
