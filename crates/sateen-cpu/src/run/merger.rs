//! Copies and merges a reduction's states, lane by lane.
//!
//! Each unsafe method needs its states to be valid for the lanes that it names, rounded up to whole blocks, and
//! `scratch` to be laid out by the arena that the merger was made with.

use sateen_plan::backend::Address;
use smallvec::SmallVec;

use crate::loops::copy::{Copier, CopyPlan, Dim};
use crate::loops::map::{Operands, Output};
use crate::loops::prefetch::Prefetcher;
use crate::loops::reduce::merge::{self, Merges, Round};
use crate::loops::reduce::{Folds, Groups};
use crate::loops::target::Compiled;
use crate::loops::{BLOCK, BlockPtr};
use crate::prepare::kernel::merger::{Interpreter, Merger, Method, STRIP, Source};

/// Lanes of states in memory, part by part.
#[derive(Clone, Copy)]
pub struct States {
    /// The start of the first part's buffer.
    pub address: Address,
    /// The bytes from one part's buffer to the next.
    pub pitch: usize,
    /// The first lane within each buffer.
    pub lane: usize,
    /// The number of elements that each state stands for.
    pub count: usize,
}

impl States {
    #[inline(always)]
    pub fn skip(self, lanes: usize) -> States {
        States { lane: self.lane + lanes, ..self }
    }

    #[inline(always)]
    fn part(self, part: usize, size: usize) -> Address {
        self.address + part * self.pitch + self.lane * size
    }
}

impl Interpreter {
    /// Merges every `stride`th lane of two states.
    unsafe fn run(
        &self,
        scratch: Address,
        parts: &[Copier],
        [earlier, later, to]: [States; 3],
        stride: usize,
        lanes: usize,
    ) {
        let pointer = |value: usize| BlockPtr::dense(scratch + self.values[value].0, self.values[value].1);
        for done in (0..lanes).step_by(STRIP) {
            let lanes = STRIP.min(lanes - done);
            // SAFETY: the module's requirement, and each value has a strip with slack.
            unsafe {
                for (value, (_, size, source)) in self.values.iter().enumerate() {
                    let buffer = pointer(value).address;
                    match source {
                        Source::Parameter => {
                            let (state, part) =
                                if value < parts.len() { (earlier, value) } else { (later, value - parts.len()) };
                            let from = state.skip(done * stride).part(part, *size);
                            parts[part].copy(from, buffer, &mut [Dim::new(lanes, stride as isize, 1)]);
                            parts[part].pad(buffer, lanes);
                        }
                        Source::Constant(value, copier) => {
                            let (bytes, lanes) = (value.to_bytes(), lanes.next_multiple_of(BLOCK));
                            copier.copy(bytes.as_ptr() as Address, buffer, &mut [Dim::new(lanes, 0, 1)]);
                        }
                        Source::Map(map, operands) => {
                            let inputs: SmallVec<[BlockPtr; 3]> =
                                operands.iter().map(|&value| pointer(value)).collect();
                            map(&Operands::new(lanes, buffer, &inputs));
                        }
                    }
                }
                for (part, (copier, &value)) in parts.iter().zip(&self.results).enumerate() {
                    copier.copy_run(pointer(value).address, to.skip(done).part(part, copier.size), lanes);
                }
            }
        }
    }
}

impl Merger {
    /// The parts that are in memory. A single element's auxiliary part is not, since it is zero.
    #[inline(always)]
    fn present(&self, state: States) -> impl Iterator<Item = (usize, &Copier)> {
        let bare = state.count == 1 && matches!(self.method, Method::BuiltIn(_));
        self.parts.iter().enumerate().take(if bare { 1 } else { usize::MAX })
    }

    /// Where a part of a state lies, even if that is not in its own memory.
    pub fn locate(&self, state: States, part: usize) -> Address {
        self.present(state).nth(part).map_or(merge::zeros().address, |(part, copier)| state.part(part, copier.size))
    }

    /// The states of single elements, in `spare` if there are several operands to bring together.
    #[inline(always)]
    pub unsafe fn leaves(&self, operands: impl Iterator<Item = BlockPtr>, lanes: usize, spare: States) -> States {
        for (part, operand) in operands.enumerate() {
            if self.present(spare).count() == 1 {
                return States { address: operand.address, ..spare };
            }
            // SAFETY: the module's requirement.
            unsafe { self.parts[part].copy_run(operand.address, spare.part(part, 0), lanes) };
        }
        spare
    }

    /// Copies a box of states, touching no lane outside it.
    pub unsafe fn copy(&self, from: States, to: States, dims: [Dim; 2]) -> States {
        for (part, copier) in self.present(from) {
            let (from, to) = (from.part(part, copier.size), to.part(part, copier.size));
            // SAFETY: the module's requirement.
            unsafe {
                match dims {
                    [Dim { extent: 1, .. }, dim] | [dim, Dim { extent: 1, .. }] => copier.copy_dim(from, to, dim),
                    _ => copier.copy(from, to, &mut { dims }),
                }
            }
        }
        States { count: from.count, ..to }
    }

    /// Copies `rows` of `length` states each as columns. The prefetcher is for that many lanes.
    pub unsafe fn transpose(
        &self,
        from: States,
        to: States,
        [rows, length]: [usize; 2],
        mut prefetcher: Prefetcher,
    ) -> States {
        let plan = CopyPlan::new(&mut [Dim::new(length, 1, rows as isize), Dim::new(rows, length as isize, 1)]);
        for (part, copier) in self.present(from) {
            let (from, to) = (from.part(part, copier.size), to.part(part, copier.size));
            // SAFETY: the module's requirement.
            unsafe { copier.copy_prefetching(&plan, from, to, std::mem::take(&mut prefetcher)) }
        }
        States { count: from.count, ..to }
    }

    #[inline(always)]
    pub unsafe fn copy_run(&self, from: States, to: States, lanes: usize, prefetcher: Prefetcher) -> States {
        for (part, copier) in self.present(from) {
            let (from, to) = (from.part(part, copier.size), to.part(part, copier.size));
            // SAFETY: the module's requirement.
            unsafe {
                match part {
                    0 => (self.identity)(&Operands {
                        inputs: [BlockPtr::dense(from, copier.size); 3],
                        output: Output { prefetcher, ..Output::new(lanes, to) },
                    }),
                    _ => copier.copy_run(from, to, lanes),
                }
            }
        }
        States { count: from.count, ..to }
    }

    #[inline(always)]
    pub fn unordered(&self) -> Option<Compiled<Groups>> {
        if let Method::BuiltIn(merges) = &self.method { merges.unordered } else { None }
    }

    /// Loops that do several rounds at once, if there are any for `state`.
    #[inline(always)]
    pub fn folds(&self, state: States) -> Option<&Folds> {
        self.folds.as_ref().filter(|_| self.present(state).count() == 1)
    }

    /// Runs a loop on `count` groups of `length` rows of `width` lanes.
    #[inline(always)]
    pub unsafe fn fold(
        &self,
        fold: Compiled<Groups>,
        ([from, to], origins): ([States; 2], BlockPtr),
        [count, length, width]: [usize; 3],
        prefetcher: Prefetcher,
    ) -> States {
        let size = self.parts[0].size;
        let parts = [to.part(0, size), to.part(1, size)];
        // SAFETY: the module's requirement.
        unsafe { fold(&Groups { from: from.part(0, size), origins, to: parts, count, length, width, prefetcher }) };
        States { count: from.count * length, ..to }
    }

    /// As [`Copier::pad`], for each part.
    #[inline(always)]
    pub unsafe fn pad(&self, state: States, lanes: usize) {
        for (part, copier) in self.present(state) {
            // SAFETY: the module's requirement.
            unsafe { copier.pad(state.part(part, copier.size), lanes) };
        }
    }

    #[inline(always)]
    fn round(
        &self,
        merges: &Merges,
        [earlier, later, to]: [States; 3],
        [repeats, lanes]: [usize; 2],
        prefetcher: Prefetcher,
    ) -> Round {
        let sizes = [self.parts[0].size, merges.aux];
        let pointers = |state: States| {
            let aux = BlockPtr::dense(state.part(1, sizes[1]), sizes[1]);
            [BlockPtr::dense(state.part(0, sizes[0]), sizes[0]), if state.count == 1 { merge::zeros() } else { aux }]
        };
        let (output, counts) = ([to.part(0, sizes[0]), to.part(1, sizes[1])], [earlier.count, later.count]);
        Round { lanes, repeats, output, earlier: pointers(earlier), later: pointers(later), counts, prefetcher }
    }

    /// Merges rows of the earlier and the later state into the third, which may be either of them if there is one row.
    /// Of several, each is two rows further on in the first two states, and one in the third.
    #[inline(always)]
    pub unsafe fn merge(
        &self,
        scratch: Address,
        states: [States; 3],
        [rows, lanes]: [usize; 2],
        prefetcher: Prefetcher,
    ) -> States {
        let [earlier, later, to] = states;
        // SAFETY: the module's requirement.
        unsafe {
            match &self.method {
                Method::BuiltIn(merges) => (merges.rows)(&self.round(merges, states, [rows, lanes], prefetcher)),
                Method::Interpreted(program) => (0..rows * lanes).step_by(lanes).for_each(|done| {
                    let states = [earlier.skip(2 * done), later.skip(2 * done), to.skip(done)];
                    program.run(scratch, &self.parts, states, 1, lanes);
                }),
            }
        }
        States { count: earlier.count + later.count, ..to }
    }

    /// Merges neighbours among `lanes` lanes into `to`, and neighbours among those, for some rounds.
    #[inline(always)]
    pub unsafe fn neighbours(
        &self,
        scratch: Address,
        [from, to]: [States; 2],
        [rounds, lanes]: [usize; 2],
        prefetcher: Prefetcher,
    ) {
        // SAFETY: the module's requirement.
        unsafe {
            match &self.method {
                Method::BuiltIn(merges) => {
                    (merges.neighbours)(&self.round(merges, [from, from, to], [rounds, lanes], prefetcher))
                }
                Method::Interpreted(program) => (1..=rounds).for_each(|round| {
                    let from = if round == 1 { from } else { to };
                    program.run(scratch, &self.parts, [from, from.skip(1), to], 2, lanes >> round);
                }),
            }
        }
    }
}
