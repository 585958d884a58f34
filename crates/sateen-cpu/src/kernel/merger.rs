//! Merges a reduction's states lane by lane: with a loop made for the reducer, or else by interpreting its program.

use sateen_math::{DType, Scalar};
use sateen_plan::backend::{ALIGNMENT, Address};
use sateen_plan::kernel::Action;
use sateen_plan::reducer::{Program, Reducer};
use smallvec::SmallVec;

use crate::Isa;
use crate::isa::Compiled;
use crate::loops::copy::{Mover, Route, Side};
use crate::loops::fold::{self, Folds, Groups};
use crate::loops::map::{self, Map, Operands, Output};
use crate::loops::merge::{self, Native, States};
use crate::loops::traffic::Ahead;
use crate::loops::{BLOCK, Stream, buffer_bytes, convert};
use crate::memory::Arena;

/// The lanes that a program is interpreted on at a time.
const STRIP: usize = 8 * BLOCK;

/// Lanes of states in memory, part by part.
#[derive(Clone, Copy)]
pub struct State {
    /// The start of the first part's buffer.
    pub address: Address,
    /// The bytes from one part's buffer to the next.
    pub pitch: usize,
    /// The first lane within each buffer.
    pub lane: usize,
    /// The number of elements that each state stands for.
    pub count: usize,
}

impl State {
    #[inline(always)]
    pub fn skip(self, lanes: usize) -> State {
        State { lane: self.lane + lanes, ..self }
    }

    #[inline(always)]
    fn part(self, part: usize, size: usize) -> Address {
        self.address + part * self.pitch + self.lane * size
    }
}

/// Each unsafe method needs its states to be valid for the lanes that it names, rounded up to whole blocks, and
/// `scratch` to be laid out by the arena that the merger was made with.
pub struct Merger {
    parts: Vec<Mover>,
    /// Copies the first part.
    identity: Map,
    method: Method,
    folds: Option<Folds>,
}

enum Method {
    Native(Native),
    Interpreted(Interpreter),
}

/// A program, with the offset in scratch memory of each value's strip.
struct Interpreter {
    values: Vec<(usize, usize, Source)>,
    results: Vec<usize>,
}

enum Source {
    Parameter,
    Constant(Scalar, Mover),
    Map(Map, SmallVec<[usize; 3]>),
}

impl Interpreter {
    fn new(program: &Program, isa: Isa, arena: &mut Arena) -> Interpreter {
        let values = program.instructions.iter().map(|instruction| {
            let size = instruction.dtype.size();
            let source = match &instruction.action {
                Action::Constant(value) => Source::Constant(*value, Mover::new(size, isa)),
                Action::Apply(function, operands) => {
                    let last = program.instructions[operands[operands.len() - 1]].dtype;
                    Source::Map(map::function(*function, last, isa), operands.clone())
                }
                _ => Source::Parameter,
            };
            (arena.reserve(buffer_bytes(STRIP, size)), size, source)
        });
        Interpreter { values: values.collect(), results: program.results.clone() }
    }

    /// Merges every `stride`th lane of two states.
    unsafe fn run(
        &self,
        scratch: Address,
        parts: &[Mover],
        [earlier, later, to]: [State; 3],
        stride: usize,
        lanes: usize,
    ) {
        let stream = |value: usize| Stream::dense(scratch + self.values[value].0, self.values[value].1);
        for done in (0..lanes).step_by(STRIP) {
            let lanes = STRIP.min(lanes - done);
            // SAFETY: `Merger`'s requirement, and each value has a strip with slack.
            unsafe {
                for (value, (_, size, source)) in self.values.iter().enumerate() {
                    let buffer = stream(value).address;
                    match source {
                        Source::Parameter => {
                            let (state, part) =
                                if value < parts.len() { (earlier, value) } else { (later, value - parts.len()) };
                            let from = state.skip(done * stride).part(part, *size);
                            parts[part].copy(from, buffer, &mut [Side::new(lanes, stride as isize, 1)]);
                            parts[part].pad(buffer, lanes);
                        }
                        Source::Constant(value, mover) => {
                            let (bytes, lanes) = (value.to_bytes(), lanes.next_multiple_of(BLOCK));
                            mover.copy(bytes.as_ptr() as Address, buffer, &mut [Side::new(lanes, 0, 1)]);
                        }
                        Source::Map(map, operands) => {
                            let inputs: SmallVec<[Stream; 3]> = operands.iter().map(|&value| stream(value)).collect();
                            map(&Operands::new(lanes, buffer, &inputs));
                        }
                    }
                }
                for (part, (mover, &value)) in parts.iter().zip(&self.results).enumerate() {
                    mover.copy_run(stream(value).address, to.skip(done).part(part, mover.size), lanes);
                }
            }
        }
    }
}

impl Merger {
    pub fn new(reducer: &Reducer, dtype: DType, isa: Isa, arena: &mut Arena) -> Merger {
        let (sizes, method): (Vec<usize>, _) = match merge::native(reducer, dtype, isa) {
            Some(native) => (vec![dtype.size(), native.companion], Method::Native(native)),
            None => {
                let program = reducer.program(dtype);
                let parts = program.instructions[..program.results.len()].iter().map(|part| part.dtype.size());
                (parts.collect(), Method::Interpreted(Interpreter::new(&program, isa, arena)))
            }
        };
        let identity = convert::identity(dtype.size(), isa);
        Merger {
            identity,
            folds: fold::loops(reducer, dtype, isa),
            parts: sizes.into_iter().filter(|&size| size > 0).map(|size| Mover::new(size, isa)).collect(),
            method,
        }
    }

    pub fn parts(&self) -> &[Mover] {
        &self.parts
    }

    /// The bytes that any one part needs for `lanes` lanes.
    pub fn pitch(&self, lanes: usize) -> usize {
        buffer_bytes(lanes, self.parts.iter().map(|part| part.size).max().unwrap_or(0)).next_multiple_of(ALIGNMENT)
    }

    /// The parts that are in memory. A single element's companion is not, since it is zero.
    #[inline(always)]
    fn present(&self, state: State) -> impl Iterator<Item = (usize, &Mover)> {
        let bare = state.count == 1 && matches!(self.method, Method::Native(_));
        self.parts.iter().enumerate().take(if bare { 1 } else { usize::MAX })
    }

    /// Where a part of a state lies, even if that is not in its own memory.
    pub fn locate(&self, state: State, part: usize) -> Address {
        self.present(state).nth(part).map_or(merge::zeros().address, |(part, mover)| state.part(part, mover.size))
    }

    /// The states of single elements, in `spare` if there are several operands to bring together.
    #[inline(always)]
    pub unsafe fn leaves(&self, operands: impl Iterator<Item = Stream>, lanes: usize, spare: State) -> State {
        for (part, operand) in operands.enumerate() {
            if self.present(spare).count() == 1 {
                return State { address: operand.address, ..spare };
            }
            // SAFETY: the type's requirement.
            unsafe { self.parts[part].copy_run(operand.address, spare.part(part, 0), lanes) };
        }
        spare
    }

    /// Copies a box of states, touching no lane outside it.
    pub unsafe fn copy(&self, from: State, to: State, sides: [Side; 2]) -> State {
        for (part, mover) in self.present(from) {
            let (from, to) = (from.part(part, mover.size), to.part(part, mover.size));
            // SAFETY: the type's requirement.
            unsafe {
                match sides {
                    [Side { extent: 1, .. }, side] | [side, Side { extent: 1, .. }] => mover.copy_side(from, to, side),
                    _ => mover.copy(from, to, &mut { sides }),
                }
            }
        }
        State { count: from.count, ..to }
    }

    /// Copies `rows` of `length` states each as columns. `ahead` has a share for each state.
    pub unsafe fn transpose(&self, from: State, to: State, [rows, length]: [usize; 2], mut ahead: Ahead) -> State {
        let route = Route::new(&mut [Side::new(length, 1, rows as isize), Side::new(rows, length as isize, 1)]);
        for (part, mover) in self.present(from) {
            let (from, to) = (from.part(part, mover.size), to.part(part, mover.size));
            // SAFETY: the type's requirement.
            unsafe { mover.follow_prefetching(&route, from, to, std::mem::take(&mut ahead)) }
        }
        State { count: from.count, ..to }
    }

    #[inline(always)]
    pub unsafe fn copy_run(&self, from: State, to: State, lanes: usize, ahead: Ahead) -> State {
        for (part, mover) in self.present(from) {
            let (from, to) = (from.part(part, mover.size), to.part(part, mover.size));
            // SAFETY: the type's requirement.
            unsafe {
                match part {
                    0 => (self.identity)(&Operands {
                        inputs: [Stream::dense(from, mover.size); 3],
                        output: Output { ahead, ..Output::new(lanes, to) },
                    }),
                    _ => mover.copy_run(from, to, lanes),
                }
            }
        }
        State { count: from.count, ..to }
    }

    #[inline(always)]
    pub fn unordered(&self) -> Option<Compiled<Groups>> {
        if let Method::Native(native) = &self.method { native.unordered } else { None }
    }

    /// Loops that do several rounds at once, if there are any for `state`.
    #[inline(always)]
    pub fn folds(&self, state: State) -> Option<&Folds> {
        self.folds.as_ref().filter(|_| self.present(state).count() == 1)
    }

    /// Runs a loop on `count` groups of `length` rows of `width` lanes.
    #[inline(always)]
    pub unsafe fn fold(
        &self,
        fold: Compiled<Groups>,
        ([from, to], origins): ([State; 2], Stream),
        [count, length, width]: [usize; 3],
        ahead: Ahead,
    ) -> State {
        let size = self.parts[0].size;
        let parts = [to.part(0, size), to.part(1, size)];
        // SAFETY: the type's requirement.
        unsafe { fold(&Groups { from: from.part(0, size), origins, to: parts, count, length, width, ahead }) };
        State { count: from.count * length, ..to }
    }

    /// As [`Mover::pad`], for each part.
    #[inline(always)]
    pub unsafe fn pad(&self, state: State, lanes: usize) {
        for (part, mover) in self.present(state) {
            // SAFETY: the type's requirement.
            unsafe { mover.pad(state.part(part, mover.size), lanes) };
        }
    }

    #[inline(always)]
    fn states(
        &self,
        native: &Native,
        [earlier, later, to]: [State; 3],
        [repeats, lanes]: [usize; 2],
        ahead: Ahead,
    ) -> States {
        let sizes = [self.parts[0].size, native.companion];
        let streams = |state: State| {
            let companion = Stream::dense(state.part(1, sizes[1]), sizes[1]);
            [
                Stream::dense(state.part(0, sizes[0]), sizes[0]),
                if state.count == 1 { merge::zeros() } else { companion },
            ]
        };
        let (output, counts) = ([to.part(0, sizes[0]), to.part(1, sizes[1])], [earlier.count, later.count]);
        States { lanes, repeats, output, earlier: streams(earlier), later: streams(later), counts, ahead }
    }

    /// Merges rows of the earlier and the later state into the third, which may be either of them if there is one row.
    /// Of several, each is two rows further on in the first two states, and one in the third.
    #[inline(always)]
    pub unsafe fn merge(&self, scratch: Address, states: [State; 3], [rows, lanes]: [usize; 2], ahead: Ahead) -> State {
        let [earlier, later, to] = states;
        // SAFETY: the type's requirement.
        unsafe {
            match &self.method {
                Method::Native(native) => (native.rows)(&self.states(native, states, [rows, lanes], ahead)),
                Method::Interpreted(program) => (0..rows * lanes).step_by(lanes).for_each(|done| {
                    let states = [earlier.skip(2 * done), later.skip(2 * done), to.skip(done)];
                    program.run(scratch, &self.parts, states, 1, lanes);
                }),
            }
        }
        State { count: earlier.count + later.count, ..to }
    }

    /// Merges neighbours among `lanes` lanes into `to`, and neighbours among those, for some rounds.
    #[inline(always)]
    pub unsafe fn neighbours(
        &self,
        scratch: Address,
        [from, to]: [State; 2],
        [rounds, lanes]: [usize; 2],
        ahead: Ahead,
    ) {
        // SAFETY: the type's requirement.
        unsafe {
            match &self.method {
                Method::Native(native) => {
                    (native.neighbours)(&self.states(native, [from, from, to], [rounds, lanes], ahead))
                }
                Method::Interpreted(program) => (1..=rounds).for_each(|round| {
                    let from = if round == 1 { from } else { to };
                    program.run(scratch, &self.parts, [from, from.skip(1), to], 2, lanes >> round);
                }),
            }
        }
    }
}
