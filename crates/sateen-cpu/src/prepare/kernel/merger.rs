//! Chooses how a reduction's states are merged: by loops made for the reducer, or else by interpreting its program.

use sateen_math::{DType, Scalar};
use sateen_plan::kernel::Action;
use sateen_plan::reducer::{self, Reducer};
use smallvec::SmallVec;

use crate::isa::Isa;
use crate::loops::block::Map;
use crate::loops::copy::Copier;
use crate::loops::map::{self, convert};
use crate::loops::reduce::merge::{self, Merges};
use crate::loops::reduce::{self, Folds};
use crate::loops::{BLOCK, LINE, buffer_bytes};
use crate::prepare::arena::Arena;

/// The lanes that a program is interpreted on at a time.
pub const STRIP: usize = 8 * BLOCK;

pub struct Merger {
    /// A copier for each part of a state.
    pub parts: Vec<Copier>,
    /// Copies the first part, and can prefetch meanwhile.
    pub identity: Map,
    pub method: Method,
    pub folds: Option<Folds>,
}

pub enum Method {
    BuiltIn(Merges),
    Interpreted(Interpreter),
}

/// A reducer's program.
pub struct Interpreter {
    /// For each instruction: the offset of its buffer in scratch memory, the size of an element, and what it does.
    pub values: Vec<(usize, usize, Source)>,
    /// The instructions that give the parts of the merged state.
    pub results: Vec<usize>,
}

pub enum Source {
    Parameter,
    Constant(Scalar, Copier),
    Map(Map, SmallVec<[usize; 3]>),
}

impl Interpreter {
    fn new(program: &reducer::Program, isa: Isa, arena: &mut Arena) -> Interpreter {
        let values = program.instructions.iter().map(|instruction| {
            let size = instruction.dtype.size();
            let source = match &instruction.action {
                Action::Constant(value) => Source::Constant(*value, Copier::new(size, isa)),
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
}

impl Merger {
    pub fn new(reducer: &Reducer, dtype: DType, isa: Isa, arena: &mut Arena) -> Merger {
        let (sizes, method): (Vec<usize>, _) = match merge::merges(reducer, dtype, isa) {
            Some(merges) => (vec![dtype.size(), merges.aux], Method::BuiltIn(merges)),
            None => {
                let program = reducer.program(dtype);
                let parts = program.instructions[..program.results.len()].iter().map(|part| part.dtype.size());
                (parts.collect(), Method::Interpreted(Interpreter::new(&program, isa, arena)))
            }
        };
        let identity = convert::identity(dtype.size(), isa);
        Merger {
            identity,
            folds: reduce::folds(reducer, dtype, isa),
            parts: sizes.into_iter().filter(|&size| size > 0).map(|size| Copier::new(size, isa)).collect(),
            method,
        }
    }

    /// The bytes that any one part needs for `lanes` lanes.
    pub fn pitch(&self, lanes: usize) -> usize {
        buffer_bytes(lanes, self.parts.iter().map(|part| part.size).max().unwrap_or(0)).next_multiple_of(LINE)
    }
}
