//! One loop for a chain of cheap operations on real floats.
//!
//! It keeps a running value `x` in eight or sixteen registers and interprets the chain on those, so nothing between
//! two operations goes through memory, and all operands are read side by side. Each operation has its own rounding.
//!
//! The lanes may come as *runs* of one width. An operand can then be one element for each run, or the same lanes in every
//! run, and need not be written out for the whole tile.

mod endings;
mod follow;

use std::mem::MaybeUninit;

use sateen_math::DType;
use sateen_plan::backend::Address;

use super::BLOCK;
use super::fold::FAN;
use super::map::Output;
use super::vector::{Vector, with_vector};
use crate::isa::{Compiled, Isa, Target};
use endings::{Columns, Neighbours, Written};
use follow::{Any, Known, Product, Square, SquaredDifference};

/// The most operands of a chain, with the one that `x` starts as.
pub const MAX_OPERANDS: usize = 16;

/// What becomes of `x`. A link takes the next operands in turn as `a` and `b`, if it names them.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    /// `x + a`.
    Add,
    /// `x - a`.
    Subtract,
    /// `a - x`.
    SubtractFrom,
    /// `x * a`.
    Multiply,
    /// `x / a`.
    Divide,
    /// `a / x`.
    DivideInto,
    /// `minimum(x, a)`.
    Minimum,
    /// `maximum(x, a)`.
    Maximum,
    /// `x + a * b`.
    AddProduct,
    /// `x - a * b`.
    SubtractProduct,
    Square,
    Sqrt,
    Negative,
    Abs,
    /// The nearest `f16` to an `f32`.
    RoundToHalf,
}

/// How an operand's elements lie.
#[derive(Clone, Copy, PartialEq)]
pub enum Operand {
    /// An element for each lane, which may be an `f16` among `f32`. If they are `repeated`, there is only one run of them.
    Lanes { halves: bool, repeated: bool },
    /// An element for each run, this many bytes after the one before.
    Single(isize),
}

/// What becomes of the last `x`.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Written,
    /// An `f32` is written as `f16`.
    Halves,
    /// Each [`FAN`] neighbouring lanes are summed. Every run but the last has a multiple of those.
    Neighbours,
    /// The runs of each group are summed, lane by lane.
    Columns,
}

impl Ending {
    /// What is left to sum of `length` lanes or runs.
    #[inline(always)]
    pub fn leaves(self, length: usize) -> usize {
        match self {
            Ending::Written | Ending::Halves => length,
            Ending::Neighbours => length.div_ceil(FAN),
            Ending::Columns => 1,
        }
    }
}

#[derive(Clone)]
pub struct Chain {
    run: Compiled<Work>,
    links: Box<[Link]>,
    /// What `x` starts as, and then what the links take.
    operands: Box<[Operand]>,
    pub ending: Ending,
}

/// What the loop works on.
pub(super) struct Work {
    chain: *const Chain,
    inputs: *const Address,
    shape: [usize; 3],
    output: Output,
}

impl Chain {
    /// Whether there are loops for `dtype`.
    pub fn takes(dtype: DType, isa: Isa) -> bool {
        function(dtype, isa, &[], false, Ending::Written).is_some()
    }

    pub fn new(dtype: DType, isa: Isa, links: &[Link], operands: &[Operand], ending: Ending) -> Option<Chain> {
        let halves = operands.iter().any(|operand| matches!(operand, Operand::Lanes { halves: true, .. }));
        let run = function(dtype, isa, links, halves, ending)?;
        Some(Chain { run, links: links.into(), operands: operands.into(), ending })
    }

    /// Runs on `[groups][runs][width]` lanes, with each operand at its `address`. It takes whole blocks from the start
    /// of each run, and gives whole blocks from the start of each row of its dense output.
    ///
    /// # Safety
    /// Those are valid, and so are the queue and the spill. The output overlaps an operand only as `map::Operands`
    /// allows. That, or a spill, needs written lanes in one run or in runs of whole blocks.
    #[inline(always)]
    pub unsafe fn run<T>(&self, operands: &[T], address: impl Fn(&T) -> Address, shape: [usize; 3], output: Output) {
        let mut inputs = [MaybeUninit::uninit(); MAX_OPERANDS];
        for (input, operand) in inputs.iter_mut().zip(operands) {
            input.write(address(operand));
        }
        // SAFETY: the caller's promise, and the loop reads only as many inputs as it has operands.
        unsafe { (self.run)(&Work { chain: self, inputs: inputs.as_ptr().cast(), shape, output }) }
    }
}

/// Each loop runs on `LONG` vectors at a time, and at the end of a run on fewer, down to the `SHORT` ones of a block.
fn function(dtype: DType, isa: Isa, links: &[Link], reads_halves: bool, ending: Ending) -> Option<Compiled<Work>> {
    with_vector!(isa, dtype, S, V => {
        const SHORT: usize = BLOCK / V::LANES;
        const LONG: usize = if SHORT > FAN { SHORT } else { FAN };
        // Where arithmetic takes the time, more registers make less of interpreting. Elsewhere they would bunch the
        // memory's traffic.
        const LONGER: usize = if size_of::<V>() == 64 { 2 * LONG } else { LONG };
        const SINGLE: bool = size_of::<<V as Vector>::Element>() == size_of::<f32>();
        macro_rules! summed {
            ($links:ty, $halves:expr) => {
                match ending {
                    Ending::Columns => S::compile::<Columns<V, LONGER, SHORT, $halves, $links>>(),
                    _ => S::compile::<Neighbours<V, LONG, SHORT, $halves, $links>>(),
                }
            };
        }
        Some(match (ending, reads_halves) {
            (Ending::Written, false) => S::compile::<Written<V, LONG, SHORT, false, false>>(),
            (Ending::Written, true) => S::compile::<Written<V, LONGER, SHORT, SINGLE, false>>(),
            (Ending::Halves, _) => S::compile::<Written<V, LONGER, SHORT, SINGLE, SINGLE>>(),
            (_, false) if Some(links) == Product::LINKS => summed!(Product, false),
            (_, false) if Some(links) == Square::LINKS => summed!(Square, false),
            (_, false) if Some(links) == SquaredDifference::LINKS => summed!(SquaredDifference, false),
            _ => summed!(Any, SINGLE),
        })
    })
}
