//! Reduces in the one fixed order: a chunk round by round, and then the chunks' results, as a binary counter carries.

use sateen_plan::backend::Address;

use super::merger::States;
use crate::loops::copy::Dim;
use crate::loops::prefetch::Prefetcher;
use crate::loops::reduce::merge;
use crate::loops::{BLOCK, BlockPtr, MIN_ROW};
use crate::prepare::kernel::tree::{StateBuffer, Tree};

impl StateBuffer {
    fn at(self, scratch: Address) -> States {
        States { address: scratch + self.offset, pitch: self.pitch, lane: 0, count: 1 }
    }
}

impl Tree {
    /// Where one part of a result of `count` elements lies.
    pub fn locate(&self, scratch: Address, count: usize, part: usize) -> Address {
        self.merger.locate(States { count, ..self.result.at(scratch) }, part)
    }

    /// A copy of the result at `address`, as the state of `count` elements.
    pub fn copied_result(&self, address: Address, count: usize) -> States {
        States { address, pitch: self.result.pitch, lane: 0, count }
    }

    /// Reduces `[outer][length][inner]` elements, one pointer for each operand, over the middle axis. `prefetcher`
    /// makes the prefetcher of a loop over some lanes.
    ///
    /// # Safety
    /// `scratch` is laid out for this tree's kernel. The operands are dense, with no more lanes than a tile, and have
    /// a block of readable slack unless `Tile::exact` says that they need none.
    #[inline]
    pub unsafe fn reduce(
        &self,
        scratch: Address,
        mut operands: impl Iterator<Item = BlockPtr>,
        shape: [usize; 3],
        mut prefetcher: impl FnMut(usize) -> Prefetcher,
    ) -> States {
        let ([mut outer, mut length, mut inner], merger) = (shape, &self.merger);
        let [mut spare, mut other] = self.temporaries.halves.map(|half| half.at(scratch));
        let (odd, tail) = (self.temporaries.odd.at(scratch), self.temporaries.tail.at(scratch));
        let mut rest: Option<States> = None;
        // SAFETY: each state has at most the lanes that its buffer was made for. A loop that overruns a row of its
        // output does so before the next row is written.
        unsafe {
            let mut state = merger.leaves(&mut operands, outer * length * inner, other);
            let origins = operands.next().unwrap_or_else(merge::zeros);
            if let Some(whole) = self.whole.or(merger.unordered().filter(|_| inner == 1 && length >= 2 * BLOCK)) {
                return merger.fold(whole, ([state, spare], origins), shape, prefetcher(outer * length));
            }
            let merge =
                |earlier, rest, lanes| merger.merge(scratch, [earlier, rest, tail], [1, lanes], Prefetcher::default());
            while length > 1 {
                let long = outer == 1 || length >= MIN_ROW || (length > BLOCK && length % 4 != 0);
                let fold = merger.folds(state).and_then(|folds| match inner {
                    1 => (long || length >= folds.short).then_some(folds.along),
                    _ => rest.is_none().then_some(folds.across),
                });
                if let Some(fold) = fold {
                    let prefetcher = prefetcher(outer * length * inner);
                    state = merger.fold(fold, ([state, spare], origins), [outer, length, inner], prefetcher);
                    break;
                }
                let (step, half) = (inner as isize, length / 2);
                if length % 2 == 1 && inner == 1 && length < BLOCK && outer > length {
                    // Many short rows that cannot be paired up all at once are better off as columns.
                    state = merger.transpose(state, spare, [outer, length], prefetcher(outer * length));
                    (outer, inner, spare, other) = (1, outer, other, spare);
                    continue;
                }
                if length % 2 == 1 {
                    let last = state.skip((length - 1) * inner);
                    let dims = [Dim::new(outer, length as isize * step, step), Dim::new(inner, 1, 1)];
                    rest = Some(match rest {
                        None => merger.copy(last, tail, dims),
                        Some(rest) => merge(merger.copy(last, odd, dims), rest, outer * inner),
                    });
                }
                // Rows of even length can be taken as one.
                let (rows, pairs) = if length % 2 == 0 { (1, outer * half) } else { (outer, half) };
                let rounds = if inner == 1 { length.trailing_zeros().max(1) as usize } else { 1 };
                for row in 0..rows {
                    let (from, to) = (state.skip(row * length * inner), spare.skip(row * half * inner));
                    if inner == 1 {
                        merger.neighbours(scratch, [from, to], [rounds, 2 * pairs], prefetcher(2 * pairs));
                    } else {
                        let prefetcher = prefetcher(pairs * inner.next_multiple_of(BLOCK));
                        merger.merge(scratch, [from, from.skip(inner), to], [pairs, inner], prefetcher);
                    }
                }
                (state, spare, other) = (States { count: state.count << rounds, ..spare }, other, spare);
                length >>= rounds;
            }
            rest.map_or(state, |rest| merge(state, rest, outer * inner))
        }
    }

    /// Takes the `state` of the chunk with this `index`, where each earlier chunk had `count` elements. It is merged
    /// with an entry of the stack for each carry that adding 1 to `index` makes. The `last` one completes the result.
    ///
    /// # Safety
    /// `scratch` is laid out for this tree's kernel, and has seen the earlier states. `state` has slack, or whole
    /// blocks.
    #[inline]
    pub unsafe fn push(
        &self,
        scratch: Address,
        mut state: States,
        lanes: usize,
        (index, last): (usize, bool),
        count: usize,
        mut prefetcher: Prefetcher,
    ) {
        let carries = index.trailing_ones();
        let (home, mut pending) = match last {
            true => (self.result.at(scratch), index),
            false => (self.stack[carries as usize].at(scratch), (1 << carries) - 1),
        };
        // SAFETY: the caller's promise; these buffers have space for a tile's rows.
        unsafe {
            if pending == 0 {
                state = self.merger.copy_run(state, home, lanes, prefetcher);
            }
            while pending != 0 {
                let entry = pending.trailing_zeros();
                let earlier = States { count: count << entry, ..self.stack[entry as usize].at(scratch) };
                state = self.merger.merge(scratch, [earlier, state, home], [1, lanes], std::mem::take(&mut prefetcher));
                pending &= pending - 1;
            }
            if last {
                self.merger.pad(state, lanes);
            }
        }
    }
}
