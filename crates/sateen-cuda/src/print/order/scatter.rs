//! Chooses how to scatter.
//!
//! | Values | Method |
//! |---|---|
//! | That replace | A table finds the last position that names each bin |
//! | Integers, and extremes, of 4 or 8 bytes | Atomic operations, since their order makes no difference |
//! | Any others | A stable sort by bin, and a tree for each bin: see [`segments`] |

use sateen_math::{DType, Op, Pointwise, Scalar};
use sateen_plan::Result;
use sateen_plan::order::Scatter;

use super::{counter, segments, stretches, unsigned};
use crate::print::call::Call;
use crate::print::text::{literal, type_of};
use crate::print::{Place, Program, alignment_of};

/// 2^64 over the golden ratio, for Fibonacci hashing.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A scatter with its memory.
pub(super) struct Placed<'a> {
    pub task: &'a Scatter,
    /// Where the lowest bin lies.
    pub destination: Place,
    positions: Place,
    pub values: Place,
}

pub fn print(program: &mut Program, task: &Scatter, places: &[Place]) -> Result<()> {
    let destination = places[0].advanced(task.reach.start * task.width as isize, task.dtype);
    let scatter = Placed { task, destination, positions: places[1], values: places[2] };
    program.include(include_str!("../../cu/order/positions.cu"));
    match task.combine.op() {
        None => scatter.replace(program),
        Some(op) if task.dtype.size() < 4 || (op == Op::Add && task.dtype.is_float()) => {
            segments::print(program, &scatter, op)
        }
        Some(op) => scatter.atomically(program, op),
    }
}

impl Placed<'_> {
    /// Adds the `Positions` to a call.
    pub fn positions(&self, call: Call) -> Call {
        let Scatter { reach, from_end, .. } = self.task;
        call.begin("Positions")
            .pointer("positions", DType::I64, self.positions)
            .integer("lowest", DType::I64, reach.start as i64)
            .integer("highest", DType::I64, reach.end as i64 - 1)
            .integer("wrap", DType::I64, if *from_end { reach.end as i64 } else { 0 })
            .end()
    }

    /// Fills the destination with +0, if it is fresh.
    pub fn clear(&self, program: &mut Program) -> Result<()> {
        let Scatter { dtype, fresh, width, ref reach, .. } = *self.task;
        if fresh { program.clear(self.destination, reach.len() * width * dtype.size()) } else { Ok(()) }
    }

    fn replace(&self, program: &mut Program) -> Result<()> {
        let Scatter { dtype, count, width, ref reach, .. } = *self.task;
        let (number, hashed) = (counter(count), (2 * count).next_power_of_two());
        let (slots, multiplier, shift) =
            if reach.len() <= 2 * hashed { (reach.len(), 1, 0) } else { (hashed, GOLDEN, 64 - hashed.ilog2()) };
        let table = program.reserve_zeroed(slots * number.size());
        program.include(include_str!("../../cu/order/replace.cu"));
        program.strategies.push(format!("scatter: the last of equal positions is found in a table of {slots} slots"));
        let claims = || {
            self.positions(Call::default().begin(format!("Claims<{}>", type_of(number))))
                .pointer("table", number, table)
                .integer("multiplier", DType::U64, multiplier as i64)
                .integer("shift", DType::U32, shift.into())
                .integer("mask", DType::U64, hashed as i64 - 1)
                .end()
        };
        claims().size("count", count).launch_for_each(program, ".claim", count)?;

        let row = width * dtype.size();
        let chunk = alignment_of(row as isize).min(self.destination.alignment).min(self.values.alignment);
        claims()
            .pointer("destination", DType::U8, self.destination)
            .pointer("values", DType::U8, self.values)
            .size("count", count)
            .divisor("chunks", row / chunk)
            .launch_for_each(program, &format!(".settle<{chunk}>"), count * (row / chunk))
    }

    fn atomically(&self, program: &mut Program, op: Op) -> Result<()> {
        const THREADS: usize = 512;
        const ITEMS: usize = 4;
        let Scatter { dtype, count, width, ref reach, .. } = *self.task;
        self.clear(program)?;
        let (share, blocks) = stretches(1, count * width, THREADS * ITEMS, 512);
        let (join, tag) = (program.formulas.name(Pointwise::Op(op), dtype), counter(reach.len() * width));
        let slots = if dtype.size() + tag.size() <= 12 { 4096 } else { 2048 };
        program.include(include_str!("../../cu/order/atomic.cu"));
        program.strategies.push(format!("scatter: atomic operations, by {blocks} blocks of {THREADS} threads"));
        let [value, bits, tag] = [dtype, unsigned(dtype.size()), tag].map(type_of);
        let atomic = Call::default().begin(format!("Atomic<{value}, {bits}, {join}, {}>", op == Op::Add)).end();
        self.positions(atomic)
            .pointer("destination", dtype, self.destination)
            .pointer("values", dtype, self.values)
            .size("all", count * width)
            .size("share", share)
            .divisor("width", width)
            .constant(literal(identity(op, dtype)))
            .launch(program, &format!(".scatter<{tag}, {THREADS}, {ITEMS}, {slots}>"), [blocks, THREADS])
    }
}

/// What an integer sum, a minimum or a maximum can start from. A cast saturates.
fn identity(op: Op, dtype: DType) -> Scalar {
    let number = match op {
        Op::Minimum => f64::INFINITY,
        Op::Maximum => f64::NEG_INFINITY,
        _ => 0.0,
    };
    Scalar::new(number).cast(dtype)
}
