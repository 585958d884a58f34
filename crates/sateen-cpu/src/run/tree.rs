//! Reduces in the one fixed order: a chunk round by round, and then the chunks' results, as a binary counter carries.

use super::merger::{Space, States};
use crate::hardware::cache::Prefetcher;
use crate::hardware::span::SpanMut;
use crate::loops::block::Blocks;
use crate::loops::copy::Dim;
use crate::loops::{BLOCK, MIN_ROW};
use crate::prepare::kernel::tree::{StateBuffer, Tree};

impl StateBuffer {
    #[inline(always)]
    pub fn at(self, scratch: SpanMut<'_>) -> Space<'_> {
        States { first: scratch + self.offset, pitch: self.pitch, lane: 0, count: 1 }
    }
}

impl Tree {
    /// Reduces `[outer][length][inner]` elements over the middle axis. The operands are dense, and have a block of slack
    /// unless `Tile::exact` says that they need none. `prefetcher` makes the prefetcher of a loop over some lanes.
    #[inline]
    pub fn reduce<'a>(
        &self,
        scratch: SpanMut<'a>,
        mut operands: impl Iterator<Item = Blocks<'a>>,
        shape: [usize; 3],
        mut prefetcher: impl FnMut(usize) -> Prefetcher<'a>,
    ) -> States<'a> {
        let ([mut outer, mut length, mut inner], merger) = (shape, &self.merger);
        let [mut spare, mut other] = self.temporaries.halves.map(|half| half.at(scratch));
        let (odd, tail, mut rest) = (self.temporaries.odd.at(scratch), self.temporaries.tail.at(scratch), None);
        let mut state = merger.leaves(&mut operands, outer * length * inner, other);
        let origins = operands.next().unwrap_or_else(Blocks::zeros);
        let built_in = merger.whole().filter(|_| inner == 1 && length >= 2 * BLOCK);
        if let Some((whole, search)) = self.whole.map(|whole| (whole, None)).or(built_in) {
            let (places, prefetcher) = ((state, origins, spare), prefetcher(outer * length));
            let Some(search) = search else { return merger.fold(whole, places, shape, prefetcher) };
            let [first, second] = prefetcher.split(outer * length);
            merger.fold(whole, places, shape, first);
            return merger.fold(search, places, shape, second);
        }
        let merge =
            |earlier, rest, lanes| merger.merge(scratch, ([earlier, rest], tail), [1, lanes], Prefetcher::default());
        while length > 1 {
            let long = outer == 1 || length >= MIN_ROW || (length > BLOCK && length % 4 != 0);
            let fold = merger.folds(state).and_then(|folds| match inner {
                1 => (long || length >= folds.short).then_some(folds.along),
                _ => rest.is_none().then_some(folds.across),
            });
            if let Some(fold) = fold {
                state = merger.fold(
                    fold,
                    (state, origins, spare),
                    [outer, length, inner],
                    prefetcher(outer * length * inner),
                );
                break;
            }
            let (step, half) = (inner as isize, length / 2);
            if length % 2 == 1 && inner == 1 && length < BLOCK && outer > length {
                // Many short rows that cannot be paired up all at once are better off as columns.
                state = merger.copy(
                    state,
                    spare,
                    [Dim::new(length, 1, outer as isize), Dim::new(outer, length as isize, 1)],
                );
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
            // Rows of even length can be taken as one. A loop that overruns a row of its output does so before the next
            // row is written.
            let (rows, pairs) = if length % 2 == 0 { (1, outer * half) } else { (outer, half) };
            let rounds = if inner == 1 { length.trailing_zeros().max(1) as usize } else { 1 };
            for row in 0..rows {
                let (from, to) = (state.skip(row * length * inner), spare.skip(row * half * inner));
                if inner == 1 {
                    merger.neighbours(scratch, (from, to), [rounds, 2 * pairs], prefetcher(2 * pairs));
                } else {
                    let prefetcher = prefetcher(pairs * inner.next_multiple_of(BLOCK));
                    merger.merge(scratch, ([from, from.skip(inner)], to), [pairs, inner], prefetcher);
                }
            }
            (state, spare, other, length) = (spare.of(state.count << rounds), other, spare, length >> rounds);
        }
        rest.map_or(state, |rest| merge(state, rest, outer * inner))
    }

    /// Takes the `state` of the chunk with this `index`, where each earlier chunk had `count` elements. It is merged
    /// with an entry of the stack for each carry that adding 1 to `index` makes. The `last` one completes the result.
    #[inline]
    pub fn push<'a>(
        &self,
        scratch: SpanMut<'a>,
        mut state: States<'a>,
        lanes: usize,
        (index, last): (usize, bool),
        count: usize,
        mut prefetcher: Prefetcher<'_>,
    ) {
        let carries = index.trailing_ones();
        let (home, mut pending) = match last {
            true => (self.result.at(scratch), index),
            false => (self.stack[carries as usize].at(scratch), (1 << carries) - 1),
        };
        if pending == 0 {
            state = self.merger.copy_run(state, home, lanes, prefetcher);
        }
        while pending != 0 {
            let entry = pending.trailing_zeros();
            let earlier = self.stack[entry as usize].at(scratch).of(count << entry);
            state = self.merger.merge(scratch, ([earlier, state], home), [1, lanes], std::mem::take(&mut prefetcher));
            pending &= pending - 1;
        }
        if last {
            self.merger.pad(home, state.count, lanes);
        }
    }
}
