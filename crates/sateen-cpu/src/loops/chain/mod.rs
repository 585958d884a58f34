//! One loop for a *chain* of cheap operations on real floats, such as `(x * a + b) * c`.
//!
//! The loop keeps a running value `x` in eight or sixteen registers and interprets the chain's *links* on those, so
//! nothing between two operations goes through memory, and all operands are read side by side. Each operation has its
//! own rounding.
//!
//! The lanes may come as *runs* of one width, such as the rows of a matrix. An operand can then be one element for each
//! run (a row's mean), or the same lanes in every run (a bias), and need not be broadcast to the whole tile first. A
//! chain can also read and write `f16`, or begin a sum of its results.

mod endings;
mod interpret;
mod link;

use std::mem::MaybeUninit;

use sateen_math::DType;
use sateen_plan::backend::Address;

use super::BLOCK;
use super::map::Output;
use super::reduce::FAN;
use super::target::{Compiled, Target};
use super::vector::{Vector, with_vector};
use crate::isa::Isa;
use endings::{SumAcross, SumAlong, Written};
use interpret::Work;
pub use link::{Ending, Input, Link};

/// The most operands of a chain, with the one that `x` starts as.
pub const MAX_OPERANDS: usize = 16;

#[derive(Clone)]
pub struct Chain {
    run: Compiled<Work>,
    links: Box<[Link]>,
    /// What `x` starts as, and then what the links take.
    operands: Box<[Input]>,
    pub ending: Ending,
}

impl Chain {
    /// Whether there are loops for `dtype`.
    pub fn takes(dtype: DType, isa: Isa) -> bool {
        function(dtype, isa, false, Ending::Written).is_some()
    }

    pub fn new(dtype: DType, isa: Isa, links: &[Link], operands: &[Input], ending: Ending) -> Option<Chain> {
        let halves = operands.iter().any(|operand| matches!(operand, Input::Lanes { halves: true, .. }));
        let run = function(dtype, isa, halves, ending)?;
        Some(Chain { run, links: links.into(), operands: operands.into(), ending })
    }

    /// Runs on `[groups][runs][width]` lanes, with each operand at its `address`. It takes whole blocks from the start
    /// of each run, and gives whole blocks from the start of each row of its dense output.
    ///
    /// # Safety
    /// Those blocks are valid, and so is the output. It overlaps an operand only as `map::Operands` allows. To do that,
    /// or to stream, the lanes must be written, as one run or in runs of whole blocks.
    #[inline(always)]
    pub unsafe fn run<T>(&self, operands: &[T], address: impl Fn(&T) -> Address, shape: [usize; 3], output: Output) {
        let mut inputs = [MaybeUninit::uninit(); MAX_OPERANDS];
        for (input, operand) in inputs.iter_mut().zip(operands) {
            input.write(address(operand));
        }
        let (links, operands) = (&raw const *self.links, self.operands.as_ptr());
        // SAFETY: the caller's promise, and the loop reads only as many inputs as it has operands.
        unsafe { (self.run)(&Work { links, operands, addresses: inputs.as_ptr().cast(), shape, output }) }
    }
}

/// Each loop runs on `LONG` vectors at a time, and at the end of a run on fewer, down to the `SHORT` ones of a block.
fn function(dtype: DType, isa: Isa, reads_halves: bool, ending: Ending) -> Option<Compiled<Work>> {
    with_vector!(isa, dtype, S, V => {
        const SHORT: usize = BLOCK / V::LANES;
        const LONG: usize = if SHORT > FAN { SHORT } else { FAN };
        // Sixteen registers halve the cost of interpreting, but bunch the loads and stores. So they are for the loops
        // that are bound by arithmetic.
        const LONGER: usize = if size_of::<V>() == 64 { 2 * LONG } else { LONG };
        const SINGLE: bool = size_of::<<V as Vector>::Element>() == size_of::<f32>();
        Some(match (ending, reads_halves) {
            (Ending::Written, false) => S::compile::<Written<V, LONG, SHORT, false, false>>(),
            (Ending::Written, true) => S::compile::<Written<V, LONGER, SHORT, SINGLE, false>>(),
            (Ending::Halves, _) => S::compile::<Written<V, LONGER, SHORT, SINGLE, SINGLE>>(),
            (Ending::SumAlong, _) => S::compile::<SumAlong<V, LONG, SHORT, SINGLE>>(),
            (Ending::SumAcross, _) => S::compile::<SumAcross<V, LONGER, SHORT, SINGLE>>(),
        })
    })
}
