//! Reduces lanes in the one order: within a chunk by halving, and from chunk to chunk with a binary counter.

use sateen_math::DType;
use sateen_plan::backend::Address;
use sateen_plan::reducer::Reducer;

use super::merger::{Merger, State};
use super::tiling::Tiling;
use crate::Isa;
use crate::isa::Compiled;
use crate::loops::copy::Side;
use crate::loops::fold::{FAN, Groups};
use crate::loops::traffic::Ahead;
use crate::loops::{BLOCK, Stream, merge};
use crate::memory::Arena;

/// Room for states in scratch memory.
#[derive(Clone, Copy, Default)]
struct Buffer {
    offset: usize,
    /// The bytes from one part to the next.
    pitch: usize,
}

impl Buffer {
    fn at(self, scratch: Address) -> State {
        State { address: scratch + self.offset, pitch: self.pitch, lane: 0, count: 1 }
    }
}

/// The buffers that all of a kernel's trees work in.
#[derive(Clone, Copy, Default)]
pub struct Bench {
    /// Each halving reads one of these and writes the other.
    halves: [Buffer; 2],
    /// The odd one out of each row, and the merge of all those so far.
    odd: Buffer,
    tail: Buffer,
}

impl Bench {
    /// A bench for each reducer, on values of a dtype, with its result at a level.
    pub fn new<'a>(
        reductions: impl Iterator<Item = (&'a Reducer, DType, usize)>,
        tiling: &Tiling,
        isa: Isa,
        arena: &mut Arena,
    ) -> Bench {
        let (mut parts, mut wide, mut narrow) = (0, 0, 0);
        for (reducer, dtype, level) in reductions {
            let merger = Merger::new(reducer, dtype, isa, &mut Arena::default());
            parts = merger.parts().len().max(parts);
            wide = merger.pitch(tiling.lanes(level + 1)).max(wide);
            narrow = merger.pitch(tiling.lanes(level)).max(narrow);
        }
        let mut buffer = |pitch| Buffer { offset: arena.reserve(parts * pitch), pitch };
        Bench { halves: [buffer(wide), buffer(wide)], odd: buffer(narrow), tail: buffer(narrow) }
    }
}

/// One reduction of a kernel.
pub struct Tree {
    /// The level of its result.
    pub level: usize,
    merger: Merger,
    /// The loop that does all of a chunk, where the merger could not: see `Kind::Reduce`.
    pub whole: Option<Compiled<Groups>>,
    bench: Bench,
    result: Buffer,
    /// The counter: entry `i` holds the merge of 2^i chunks.
    stack: Vec<Buffer>,
}

impl Tree {
    pub fn new(
        reducer: &Reducer,
        dtype: DType,
        level: usize,
        tiling: &Tiling,
        bench: Bench,
        isa: Isa,
        arena: &mut Arena,
    ) -> Tree {
        let merger = Merger::new(reducer, dtype, isa, arena);
        let pitch = merger.pitch(tiling.lanes(level));
        let mut buffer = || Buffer { offset: arena.reserve(merger.parts().len() * pitch), pitch };
        let depth = if level == 0 { tiling.chunks().next_power_of_two().ilog2() } else { 0 };
        Tree { level, whole: None, bench, result: buffer(), stack: (0..depth).map(|_| buffer()).collect(), merger }
    }

    /// The offset in scratch memory of one part of the result.
    pub fn result(&self, part: usize) -> usize {
        self.result.offset + part * self.result.pitch
    }

    /// Where one part of a result of `count` elements lies.
    pub fn locate(&self, scratch: Address, count: usize, part: usize) -> Address {
        self.merger.locate(State { count, ..self.result.at(scratch) }, part)
    }

    /// The bytes of the whole result.
    pub fn result_bytes(&self) -> usize {
        self.merger.parts().len() * self.result.pitch
    }

    /// A copy of the result at `address`, as the state of `count` elements.
    pub fn copied_result(&self, address: Address, count: usize) -> State {
        State { address, pitch: self.result.pitch, lane: 0, count }
    }

    /// Reduces `[outer][length][inner]` elements, one stream for each operand, over the middle axis. `ahead` gives a
    /// loop over some lanes its share of prefetching.
    ///
    /// # Safety
    /// `scratch` is laid out for this tree's kernel. The operands are dense, with no more lanes than a tile, and have
    /// a block of readable slack unless `Tile::exact` says that they need none.
    #[inline]
    pub unsafe fn reduce(
        &self,
        scratch: Address,
        mut operands: impl Iterator<Item = Stream>,
        shape: [usize; 3],
        mut ahead: impl FnMut(usize) -> Ahead,
    ) -> State {
        let ([mut outer, mut length, mut inner], merger) = (shape, &self.merger);
        let [mut spare, mut other] = self.bench.halves.map(|half| half.at(scratch));
        let (odd, tail) = (self.bench.odd.at(scratch), self.bench.tail.at(scratch));
        let mut rest: Option<State> = None;
        // SAFETY: each state has at most the lanes that its buffer was made for. A loop that overruns a row of its
        // output does so before the next row is written.
        unsafe {
            let mut state = merger.leaves(&mut operands, outer * length * inner, other);
            let origins = operands.next().unwrap_or_else(merge::zeros);
            if let Some(whole) = self.whole.or(merger.unordered().filter(|_| inner == 1 && length >= 2 * BLOCK)) {
                return merger.fold(whole, ([state, spare], origins), shape, ahead(outer * length));
            }
            let merge =
                |earlier, rest, lanes| merger.merge(scratch, [earlier, rest, tail], [1, lanes], Ahead::default());
            while length > 1 {
                let long = length >= 4 * BLOCK || (length > BLOCK && length % 4 != 0);
                let along = inner == 1 && (outer == 1 || long);
                let fold = merger.folds(state).and_then(|folds| match inner {
                    1 if along => Some((folds.along, length)),
                    1 if length >= folds.short && length % FAN != 0 => Some((folds.along, length)),
                    1 => folds.neighbours.filter(|_| length % FAN == 0).map(|neighbours| (neighbours, FAN)),
                    _ => folds.across.filter(|_| rest.is_none()).map(|across| (across, length)),
                });
                if let Some((fold, merged)) = fold {
                    let groups = [if merged == length { outer } else { outer * length / FAN }, merged, inner];
                    let ahead = ahead(outer * length * inner);
                    (state, spare, other) = (merger.fold(fold, ([state, spare], origins), groups, ahead), other, spare);
                    length /= merged;
                    continue;
                }
                let (step, half) = (inner as isize, length / 2);
                if length % 2 == 1 && inner == 1 && length < BLOCK && outer > length {
                    // Many short rows that cannot be paired up all at once are better off as columns.
                    state = merger.transpose(state, spare, [outer, length], ahead(outer * length));
                    (outer, inner, spare, other) = (1, outer, other, spare);
                    continue;
                }
                if length % 2 == 1 {
                    let last = state.skip((length - 1) * inner);
                    let sides = [Side::new(outer, length as isize * step, step), Side::new(inner, 1, 1)];
                    rest = Some(match rest {
                        None => merger.copy(last, tail, sides),
                        Some(rest) => merge(merger.copy(last, odd, sides), rest, outer * inner),
                    });
                }
                // Rows of even length can be taken as one.
                let (rows, pairs) = if length % 2 == 0 { (1, outer * half) } else { (outer, half) };
                let rounds = if inner == 1 { length.trailing_zeros().max(1) as usize } else { 1 };
                for row in 0..rows {
                    let (from, to) = (state.skip(row * length * inner), spare.skip(row * half * inner));
                    if inner == 1 {
                        merger.neighbours(scratch, [from, to], [rounds, 2 * pairs], ahead(2 * pairs));
                    } else {
                        let ahead = ahead(pairs * inner.next_multiple_of(BLOCK));
                        merger.merge(scratch, [from, from.skip(inner), to], [pairs, inner], ahead);
                    }
                }
                (state, spare, other) = (State { count: state.count << rounds, ..spare }, other, spare);
                length >>= rounds;
            }
            rest.map_or(state, |rest| merge(state, rest, outer * inner))
        }
    }

    /// Counts in `state`, of `lanes` lanes, after `index` others that each held `count` elements. The `last` one
    /// completes the result.
    ///
    /// # Safety
    /// `scratch` is laid out for this tree's kernel, and has seen the earlier states. `state` has slack, or whole blocks.
    #[inline]
    pub unsafe fn push(
        &self,
        scratch: Address,
        mut state: State,
        lanes: usize,
        (index, last): (usize, bool),
        count: usize,
        mut ahead: Ahead,
    ) {
        let carries = index.trailing_ones();
        let (home, mut pending) = match last {
            true => (self.result.at(scratch), index),
            false => (self.stack[carries as usize].at(scratch), (1 << carries) - 1),
        };
        // SAFETY: the caller's promise; these buffers have room for a tile's rows.
        unsafe {
            if pending == 0 {
                state = self.merger.copy_run(state, home, lanes, ahead);
            }
            while pending != 0 {
                let entry = pending.trailing_zeros();
                let earlier = State { count: count << entry, ..self.stack[entry as usize].at(scratch) };
                state = self.merger.merge(scratch, [earlier, state, home], [1, lanes], std::mem::take(&mut ahead));
                pending &= pending - 1;
            }
            if last {
                self.merger.pad(state, lanes);
            }
        }
    }
}
