//! The steps between a tile and the tensors' memory.

use super::{Entry, Machine};
use crate::hardware::cache::Streamer;
use crate::hardware::span::Span;
use crate::loops::block::{Output, stretch};
use crate::loops::copy::Dim;
use crate::loops::{BLOCK, LINE};
use crate::prepare::kernel::pattern::{Form, Pattern};
use crate::prepare::kernel::seams::Seams;
use crate::prepare::kernel::step::{Reading, Step, Store};

impl<'a> Machine<'a> {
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
            false => by_rows || self.tile.reads_in_place(pattern),
        };
        match (is_in_place, entry.split, &pattern.seams) {
            (true, ..) => {}
            (_, true, _) => self.copy_last(step, pattern),
            (.., Some(seams)) => self.load_seamed(step, pointer, pattern, seams),
            _ => self.copy_in(step, pointer, pattern),
        }
    }

    /// Leaves a slot pointing at the tile's elements if those are whole blocks with no seam, and else copies them.
    #[inline(never)]
    fn load_seamed(
        &mut self,
        step @ Step { slot, copier, .. }: &Step,
        pointer: usize,
        pattern: &Pattern,
        seams: &Seams,
    ) {
        let (array, buffer, lanes) = (self.source(step, pointer), self.entries[*slot].buffer, self.tile.lanes[0]);
        let first = self.tile.position(pattern);
        let (all, size) = (first..first + lanes as isize, copier.size);
        let copy = |start: isize, line: Dim, shift: isize| {
            copier.copy_dim(array.offset(start + shift, size), buffer.offset(start - first, size), line)
        };
        let dense = all.start.max(seams.dense.start)..all.end.min(seams.dense.end);
        let mut is_copied = false;
        let mut copy_dense = || {
            if !std::mem::replace(&mut is_copied, true) && !dense.is_empty() {
                copy(dense.start, Dim::new(dense.len(), 1, 1), 0);
            }
        };
        if dense != all || !self.tile.exact[0] {
            copy_dense();
        }
        seams.lines(&all, |start, line, shift| {
            copy_dense();
            copy(start, line, shift)
        });
        if is_copied {
            copier.pad(buffer, lanes);
            self.entries[*slot].at.span = buffer.read_only();
        }
    }

    /// Copies the last, partial block that a slot points at to its buffer.
    #[inline(never)]
    fn copy_last(&self, Step { slot, copier, .. }: &Step, pattern: &Pattern) {
        let (Entry { at, buffer, .. }, lanes) = (self.entries[*slot], self.tile.lanes[pattern.level]);
        let whole = lanes / BLOCK * BLOCK * copier.size;
        copier.splat(at.span, buffer + whole);
        copier.copy_run(at.span + whole, buffer + whole, lanes % BLOCK);
    }

    /// Copies all the tile's elements to a slot's buffer.
    #[inline(never)]
    fn copy_in(&mut self, step @ &Step { slot, ref copier, ref plan, .. }: &Step, pointer: usize, pattern: &Pattern) {
        let (array, buffer) = (self.source(step, pointer), self.entries[slot].buffer);
        let (from, lanes) = (array.offset(self.tile.position(pattern), copier.size), self.tile.lanes[pattern.level]);
        self.entries[slot].at.span = buffer.read_only();
        match (pattern.form, plan) {
            _ if step.keep && self.holds(slot, from.address()) => return,
            (Form::Uniform, _) => return copier.splat(from, buffer),
            (Form::Dense, _) => copier.copy_run(from, buffer, lanes),
            (_, Some(plan)) if self.tile.whole[pattern.level] => {
                copier.copy_prefetching(plan, from, buffer, self.queue.take(lanes, step.rate))
            }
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
            _ if direct.is_early => self.disjoint && self.tile.exact[pattern.level],
            Reading::Whole => lanes.is_multiple_of(BLOCK),
            Reading::Split => true,
            Reading::Rows(_) => self.disjoint,
        };
        (entry.stored_at, entry.stored) = (to.address(), 0);
        if streamed.is_none() || !self.disjoint {
            if direct.writes && writes {
                (output.to, entry.stored) = (to, lanes);
            }
        } else if direct.streams && to.address().is_multiple_of(LINE) {
            entry.stored = lanes & !(stretch(size) * BLOCK - 1);
            output.streamer = Streamer::new(entry.buffer.read_only(), to, entry.stored * size);
        }
        entry.at.span = output.to.read_only();
        output
    }

    /// Copies to memory what the loop of a slot has not put there.
    #[inline(always)]
    pub(super) fn store(&mut self, Store { slot, pointer, pattern, copier, streamed, plan, rate }: &Store) {
        let (entry, copier) = (&self.entries[*slot], streamed.as_ref().filter(|_| self.disjoint).unwrap_or(copier));
        let (from, array) = (entry.at.span, self.pointers[*pointer].writable());
        let to = array.offset(self.tile.position(pattern), copier.size);
        match (pattern.form, plan) {
            (Form::Dense, _) if from.address() == to.address() => {}
            (Form::Dense, _) if entry.stored_at == to.address() => {
                let (done, rest) = (entry.stored * copier.size, self.tile.lanes[pattern.level] - entry.stored);
                if rest > 0 {
                    copier.copy_run(from + done, to + done, rest)
                }
            }
            (Form::Dense | Form::Uniform, _) => copier.copy_run(from, to, self.tile.lanes[pattern.level]),
            (_, Some(plan)) if self.tile.whole[pattern.level] => {
                copier.copy_prefetching(plan, from, to, self.queue.take(self.tile.lanes[pattern.level], *rate))
            }
            _ => self.tile.boxes(pattern, |position, lane, dims| {
                dims.iter_mut().for_each(Dim::reverse);
                copier.copy(from + lane * copier.size, array.offset(position, copier.size), dims);
            }),
        }
    }
}
