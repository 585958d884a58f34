//! Copies and merges a reduction's states, lane by lane. Each state has its lanes rounded up to whole blocks.

use smallvec::SmallVec;

use crate::hardware::cache::Prefetcher;
use crate::hardware::span::{Span, SpanMut};
use crate::loops::BLOCK;
use crate::loops::block::{Blocks, Operands};
use crate::loops::copy::{Copier, Dim};
use crate::loops::reduce::merge::{Merges, Round};
use crate::loops::reduce::{Folds, GroupLoop, Groups};
use crate::prepare::kernel::merger::{Interpreter, Merger, Method, STRIP, Source};

/// Lanes of states in memory, part by part.
#[derive(Clone, Copy)]
pub struct States<'a, const MUT: bool = false> {
    /// The start of the first part's buffer.
    pub first: Span<'a, MUT>,
    /// The bytes from one part's buffer to the next.
    pub pitch: usize,
    /// The first lane within each buffer.
    pub lane: usize,
    /// The number of elements that each state stands for.
    pub count: usize,
}

/// Where states are to be written.
pub type Space<'a> = States<'a, true>;

impl<'a, const MUT: bool> States<'a, MUT> {
    #[inline(always)]
    pub fn skip(self, lanes: usize) -> Self {
        States { lane: self.lane + lanes, ..self }
    }

    /// What lies here, as states of `count` elements.
    #[inline(always)]
    pub fn of(self, count: usize) -> States<'a> {
        States { first: self.first.read_only(), pitch: self.pitch, lane: self.lane, count }
    }

    #[inline(always)]
    fn part(self, part: usize, size: usize) -> Span<'a, MUT> {
        self.first + part * self.pitch + self.lane * size
    }
}

impl Interpreter {
    /// Merges every `stride`th lane of two states.
    fn run(
        &self,
        scratch: SpanMut<'_>,
        parts: &[Copier],
        (from, to): ([States; 2], Space),
        stride: usize,
        lanes: usize,
    ) {
        let blocks = |&value: &usize| Blocks::dense(scratch + self.values[value].0, self.values[value].1);
        for done in (0..lanes).step_by(STRIP) {
            let lanes = STRIP.min(lanes - done);
            for (value, &(offset, size, ref source)) in self.values.iter().enumerate() {
                match source {
                    Source::Parameter => {
                        let (state, part) = (from[value / parts.len()].skip(done * stride), value % parts.len());
                        parts[part].copy_dim(
                            state.part(part, size),
                            scratch + offset,
                            Dim::new(lanes, stride as isize, 1),
                        );
                        parts[part].pad(scratch + offset, lanes);
                    }
                    Source::Constant(value, copier) => copier.copy_dim(
                        Span::of(&value.to_bytes()),
                        scratch + offset,
                        Dim::new(lanes.next_multiple_of(BLOCK), 0, 1),
                    ),
                    Source::Map(map, operands) => map.run(&Operands::new(
                        lanes,
                        scratch + offset,
                        &SmallVec::<[_; 3]>::from_iter(operands.iter().map(blocks)),
                    )),
                }
            }
            for (part, (copier, value)) in parts.iter().zip(&self.results).enumerate() {
                copier.copy_run(blocks(value).span, to.skip(done).part(part, copier.size), lanes);
            }
        }
    }
}

impl Merger {
    /// The parts that are in memory, of states of `count` elements. A single element's auxiliary part is not, since it
    /// is zero.
    #[inline(always)]
    fn present(&self, count: usize) -> &[Copier] {
        if count == 1 && matches!(self.method, Method::BuiltIn(_)) { &self.parts[..1] } else { &self.parts }
    }

    /// One part of some states, even if that is not in their own memory.
    #[inline(always)]
    pub fn part<'a>(&self, states: States<'a>, part: usize) -> Blocks<'a> {
        let copier = self.present(states.count).get(part);
        copier.map_or(Blocks::zeros(), |copier| Blocks::dense(states.part(part, copier.size), copier.size))
    }

    /// The states of single elements, in `spare` if there are several operands to bring together.
    #[inline(always)]
    pub fn leaves<'a>(&self, operands: impl Iterator<Item = Blocks<'a>>, lanes: usize, spare: Space<'a>) -> States<'a> {
        for (part, operand) in operands.enumerate() {
            if self.present(1).len() == 1 {
                return States { first: operand.span, ..spare.of(1) };
            }
            self.parts[part].copy_run(operand.span, spare.part(part, 0), lanes);
        }
        spare.of(1)
    }

    /// Copies a box of states, touching no lane outside it.
    pub fn copy<'a>(&self, from: States<'_>, to: Space<'a>, dims: [Dim; 2]) -> States<'a> {
        for (part, copier) in self.present(from.count).iter().enumerate() {
            let (from, to) = (from.part(part, copier.size), to.part(part, copier.size));
            match dims {
                [Dim { extent: 1, .. }, dim] | [dim, Dim { extent: 1, .. }] => copier.copy_dim(from, to, dim),
                _ => copier.copy(from, to, &mut { dims }),
            }
        }
        to.of(from.count)
    }

    /// Copies consecutive states, and prefetches meanwhile.
    #[inline(always)]
    pub fn copy_run<'a>(
        &self,
        from: States<'_>,
        to: Space<'a>,
        lanes: usize,
        prefetcher: Prefetcher<'_>,
    ) -> States<'a> {
        let mut first = Operands::new(lanes, to.part(0, self.parts[0].size), &[self.part(from, 0)]);
        first.output.prefetcher = prefetcher;
        self.identity.run(&first);
        for (part, copier) in self.present(from.count).iter().enumerate().skip(1) {
            copier.copy_run(from.part(part, copier.size), to.part(part, copier.size), lanes);
        }
        to.of(from.count)
    }

    /// The loops that reduce whole groups at once, one after the other.
    #[inline(always)]
    pub fn whole(&self) -> Option<(GroupLoop, Option<GroupLoop>)> {
        if let Method::BuiltIn(merges) = &self.method { Some((merges.whole?, merges.search)) } else { None }
    }

    /// Loops that do several rounds at once, if there are any for `state`.
    #[inline(always)]
    pub fn folds(&self, state: States<'_>) -> Option<&Folds> {
        self.folds.as_ref().filter(|_| self.present(state.count).len() == 1)
    }

    /// Runs a loop on `count` groups of `length` rows of `width` lanes.
    #[inline(always)]
    pub fn fold<'a>(
        &self,
        fold: GroupLoop,
        (from, origins, to): (States<'_>, Blocks<'_>, Space<'a>),
        [count, length, width]: [usize; 3],
        prefetcher: Prefetcher<'_>,
    ) -> States<'a> {
        let size = self.parts[0].size;
        let parts = [to.part(0, size), to.part(1, size)];
        fold.run(&Groups { from: from.part(0, size), origins, to: parts, count, length, width, prefetcher });
        to.of(from.count * length)
    }

    /// As [`Copier::pad`], for each part of states of `count` elements.
    #[inline(always)]
    pub fn pad(&self, states: Space<'_>, count: usize, lanes: usize) {
        for (part, copier) in self.present(count).iter().enumerate() {
            copier.pad(states.part(part, copier.size), lanes);
        }
    }

    #[inline(always)]
    fn round<'a>(
        &self,
        merges: &Merges,
        (from, to): ([States<'a>; 2], Space<'a>),
        [repeats, lanes]: [usize; 2],
        prefetcher: Prefetcher<'a>,
    ) -> Round<'a> {
        let (output, counts) =
            ([to.part(0, self.parts[0].size), to.part(1, merges.aux)], [from[0].count, from[1].count]);
        let parts = |states| [self.part(states, 0), self.part(states, 1)];
        Round { lanes, repeats, output, earlier: parts(from[0]), later: parts(from[1]), counts, prefetcher }
    }

    /// Merges rows of an earlier and a later state into a space, which may be either's if there is one row. Of several,
    /// each is two rows further on in the states, and one in the space.
    #[inline(always)]
    pub fn merge<'a>(
        &self,
        scratch: SpanMut<'_>,
        places @ ([earlier, later], to): ([States<'a>; 2], Space<'a>),
        [rows, lanes]: [usize; 2],
        prefetcher: Prefetcher<'_>,
    ) -> States<'a> {
        match &self.method {
            Method::BuiltIn(merges) => merges.rows.run(&self.round(merges, places, [rows, lanes], prefetcher)),
            Method::Interpreted(program) => (0..rows * lanes).step_by(lanes).for_each(|done| {
                program.run(
                    scratch,
                    &self.parts,
                    ([earlier.skip(2 * done), later.skip(2 * done)], to.skip(done)),
                    1,
                    lanes,
                )
            }),
        }
        to.of(earlier.count + later.count)
    }

    /// Merges neighbours among `lanes` lanes into `to`, and neighbours among those, for some rounds.
    #[inline(always)]
    pub fn neighbours(
        &self,
        scratch: SpanMut,
        (from, to): (States, Space),
        [rounds, lanes]: [usize; 2],
        ahead: Prefetcher,
    ) {
        match &self.method {
            Method::BuiltIn(merges) => {
                merges.neighbours.run(&self.round(merges, ([from; 2], to), [rounds, lanes], ahead))
            }
            Method::Interpreted(program) => (1..=rounds).for_each(|round| {
                let from = if round == 1 { from } else { to.of(from.count) };
                program.run(scratch, &self.parts, ([from, from.skip(1)], to), 2, lanes >> round);
            }),
        }
    }
}
