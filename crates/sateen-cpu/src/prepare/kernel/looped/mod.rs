//! Prepares a [`LoopKernel`]. A thread takes a tile of lanes through all the steps, so the carried values never leave its
//! first-level cache, and no thread waits for another.
//!
//! [`step`] makes nodes of the instructions, and [`lists`] makes three lists of calls of those: what is the same in every
//! step, one step, and the stores of the last values. Where the lanes fit in a vector or two, each list becomes code for
//! the [interpreter](crate::loops::registers), which does the cheap work itself and makes the other calls.

mod call;
mod layers;
mod lists;
mod step;

use sateen_math::DType;
use sateen_plan::kernel::{Action, Weights};
use sateen_plan::loops::LoopKernel;

use super::node::Id;
use crate::isa::Isa;
use crate::loops::copy::Copier;
use crate::loops::registers::{self, Code, Instruction, Interpreter, Operation, Positions};
use crate::loops::{BLOCK, LINE, MIN_ROW, buffer_bytes};
use crate::prepare::arena::Arena;
use crate::prepare::config::Config;
use crate::prepare::cycles;
pub use call::{Call, Work};
use lists::{Buffer, Lists};
use step::Step;

/// The bytes that a step's values should take, to stay in the first-level cache.
const TILE_BYTES: usize = 24 << 10;
/// The fewest lanes of a tile that is cut for that reason. Shorter loops spend much of their time on starting.
const MIN_LANES: usize = 2 * MIN_ROW;
/// The most vectors of lanes for which the interpreter is quicker, though it takes them one after another.
const MAX_VECTORS: usize = 2;

/// The interpreter, with its code for each list of calls and the number of its registers.
pub struct Interpreted {
    pub interpreter: Interpreter,
    pub code: [Code; 3],
    pub registers: usize,
}

/// A product's matrix, which each thread first copies to an `offset` in its scratch memory.
pub struct Matrix {
    pub weights: Weights,
    pub rows: usize,
    pub copier: Copier,
    pub offset: usize,
}

pub struct LoopProgram {
    /// What each tile does before the steps, in each of them, and after them.
    pub calls: [Vec<Call>; 3],
    pub interpreted: Option<Interpreted>,
    /// Each slot's offset in scratch memory, and the stride of its lanes: in even steps, and in odd ones.
    pub buffers: [Vec<(usize, usize)>; 2],
    pub matrices: Vec<Matrix>,
    pub scratch: usize,
    pub steps: usize,
    /// The lanes in all, and in a whole tile.
    pub lanes: usize,
    pub tile: usize,
    pub threads: usize,
    pub isa: Isa,
}

/// The real dtype that most of a step's operations have, with its interpreter and lanes, if that is to run the loop.
fn choose_interpreter(looped: &LoopKernel, isa: Isa) -> Option<(DType, Interpreter, usize)> {
    // What is the same in every step counts only if there is just one, as for a single small matrix.
    let instructions = looped.kernel.body.instructions.iter().filter(|it| it.level > 0 || looped.steps() == 1);
    let count = |dtype: &DType| {
        instructions.clone().filter(|it| it.dtype == *dtype && !matches!(it.action, Action::Part(..))).count()
    };
    let dtype = [DType::F32, DType::F64].into_iter().filter(|dtype| count(dtype) > 0).max_by_key(count)?;
    let (interpreter, lanes) = registers::interpreter(dtype, isa)?;
    (looped.lanes() <= MAX_VECTORS * lanes).then_some((dtype, interpreter, lanes))
}

/// The interpreter's code for some calls. A register has `bytes`.
fn code(calls: &[Call], buffers: &[Vec<(usize, usize)>; 2], bytes: usize) -> Code {
    let mut code = Code::default();
    for (number, Call { work, slot, is_interpreted, .. }) in calls.iter().enumerate() {
        let mut transfer = |pointer: &usize, positions: &Positions| {
            code.transfers.push((*pointer, *positions));
            code.transfers.len() - 1
        };
        let (operation, slots, number) = match work {
            Work::Arithmetic(operation, operands) => (*operation, &operands[..], 0),
            Work::Copy(from) if *is_interpreted => (Operation::Copy, std::slice::from_ref(from), 0),
            Work::Load { pointer, positions, .. } if *is_interpreted => {
                (Operation::Load, &[][..], transfer(pointer, positions))
            }
            Work::Store { pointer, positions } if *is_interpreted => {
                (Operation::Store, &[][..], transfer(pointer, positions))
            }
            _ => (Operation::Call, &[][..], number),
        };
        for (instructions, buffers) in code.instructions.iter_mut().zip(buffers) {
            let register = |slot: &Id| (buffers[*slot].0 / bytes) as u32;
            let operands = std::array::from_fn(|operand| slots.get(operand).map_or(number as u32, register));
            let next = Instruction { operation, register: register(slot), operands, repeats: 0 };
            let joined = instructions.last().and_then(|last| last.joined(next));
            instructions.truncate(instructions.len() - usize::from(joined.is_some()));
            instructions.push(joined.unwrap_or(next));
        }
    }
    for run in code.instructions.iter_mut().flat_map(|all| all.chunk_by_mut(|a, b| a.operation == b.operation)) {
        run.iter_mut().rev().zip((0..=u16::MAX).cycle()).for_each(|(instruction, later)| instruction.repeats = later);
    }
    code
}

impl LoopProgram {
    pub fn new(looped: &LoopKernel, config: Config) -> LoopProgram {
        let (isa, chosen) = (config.isa, choose_interpreter(looped, config.isa));
        let step = Step::new(looped, isa, chosen.map(|(dtype, ..)| dtype));
        let Lists { calls, buffers, slots, carried } = Lists::new(looped, &step, isa, chosen.is_some());

        let (lanes, threads) = (looped.lanes(), config.threads_for(cycles::of_loop(looped)));
        let lane_bytes: usize =
            buffers.iter().filter(|it| (it.is_busy || looped.steps() == 1) && !it.is_uniform).map(|it| it.size).sum();
        let tiles = lanes.div_ceil((TILE_BYTES / lane_bytes.max(1)).max(MIN_LANES)).next_multiple_of(threads);
        let even = lanes.div_ceil(tiles);
        let tile =
            chosen.map_or(even.next_multiple_of(if even > MIN_ROW { MIN_ROW } else { BLOCK }), |(.., lanes)| lanes);

        let mut arena = Arena::default();
        let place = |&Buffer { size, is_uniform, is_register, .. }: &Buffer| {
            let bytes = if is_register { LINE } else { buffer_bytes(if is_uniform { 0 } else { tile }, size) };
            (arena.reserve(bytes), if is_uniform { 0 } else { size })
        };
        let places = Vec::from_iter(buffers.iter().map(place));
        let first = Vec::from_iter(slots.iter().map(|buffer| buffer.map(|buffer| places[buffer]).unwrap_or_default()));
        let mut buffers = [first.clone(), first];
        carried.iter().for_each(|&[present, next]| buffers[1].swap(present, next));
        let interpreted = chosen.map(|(dtype, interpreter, lanes)| {
            let bytes = lanes * dtype.size();
            Interpreted {
                interpreter,
                code: calls.each_ref().map(|calls| code(calls, &buffers, bytes)),
                registers: arena.bytes / bytes,
            }
        });
        let matrix = |(weights, size, rows): (Weights, usize, usize)| Matrix {
            offset: arena.reserve(rows * weights.columns * size),
            weights,
            rows,
            copier: Copier::new(size, isa),
        };
        let matrices = step.weights.into_iter().map(matrix).collect();
        let (scratch, steps, threads) = (arena.bytes, looped.steps(), threads.min(lanes.div_ceil(tile)));
        LoopProgram { calls, interpreted, buffers, matrices, scratch, steps, lanes, tile, threads, isa }
    }

    pub fn strategy(&self) -> String {
        let (LoopProgram { tile, threads, calls: [_, step, _], .. }, is_interpreted) =
            (self, self.interpreted.is_some());
        let calls = format!("{} {}", step.len(), if is_interpreted { "operations on registers" } else { "loops" });
        format!("tiles of {tile} lanes go through all the steps, each of {calls}, threads: {threads}")
    }
}
