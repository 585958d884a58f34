//! What a chain is made of: its links, how its inputs lie, and what becomes of its result.

use crate::loops::reduce::FAN;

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
pub enum Input {
    /// An element for each lane, which may be an `f16` among `f32`. If they are `repeated`, every run reads the same
    /// ones.
    Lanes { halves: bool, repeated: bool },
    /// An element for each run, this many bytes after the one before.
    PerRun(isize),
}

/// What becomes of the last `x`.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Written,
    /// An `f32` is written as `f16`.
    Halves,
    /// The first three rounds of a sum along each run: [`FAN`] neighbours give one. Only the last run may be ragged.
    SumAlong,
    /// The runs of each group are summed, lane by lane, into one.
    SumAcross,
}

impl Ending {
    /// How many values are left to sum, of `length` lanes or runs.
    #[inline(always)]
    pub fn remaining(self, length: usize) -> usize {
        match self {
            Ending::Written | Ending::Halves => length,
            Ending::SumAlong => length.div_ceil(FAN),
            Ending::SumAcross => 1,
        }
    }
}
