//! One loop for a *chain* of cheap operations on real floats, such as `(x * a + b) * c`.
//!
//! The loop keeps a running value `x` in eight to sixteen registers and interprets the chain's *links* on those, so
//! nothing between two operations goes through memory, and all operands are read side by side. Each operation has its
//! own rounding. A chain of `f32` can read and write `f16` as they lie in memory.
//!
//! The lanes may come as *runs* of one width, such as the rows of a matrix. An operand can then be one element for each
//! run (a row's mean), or the same lanes in every run (a bias), and need not be broadcast to the whole tile first. A
//! chain whose result is only summed begins that sum in its registers.

use sateen_math::DType;

use super::BLOCK;
use super::block::{Blocks, Map, Operands, Output, lanes};
use super::reduce::{FAN, sum_of_neighbours};
use crate::hardware::cache::in_order;
use crate::hardware::runs::{Cursor, Holds, Piece, Runs, Source};
use crate::hardware::target::{compile, loop_type};
use crate::hardware::vector::{Vector, with_vector};
use crate::isa::{Isa, TUNED};

/// The most operands of a chain, with the one that `x` starts as.
pub const MAX_OPERANDS: usize = 16;

/// What becomes of `x`. A link takes the next operands in turn as `a` and `b`, if it needs them.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Add,
    Subtract,
    /// `a - x`.
    SubtractFrom,
    Multiply,
    Divide,
    /// `a / x`.
    DivideInto,
    Minimum,
    Maximum,
    /// `x + a * b`.
    AddProduct,
    /// `x - a * b`.
    SubtractProduct,
    /// `fma(a, b, x)`.
    FmaInto,
    /// `x * a`, but +0 if either is 0.
    StrongProduct,
    /// 1 where `x > a`, 0 where `x < a`, and otherwise ½.
    Above,
    /// The same with the sides exchanged.
    Below,
    Square,
    Sqrt,
    Negative,
    Abs,
    /// The nearest `f16` to an `f32`.
    RoundToHalf,
}

impl Link {
    /// Whether it takes two operands, neither of which may be of `f16`.
    pub fn takes_two(self) -> bool {
        matches!(self, Link::AddProduct | Link::SubtractProduct | Link::FmaInto)
    }
}

/// How an operand's elements lie.
#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    /// An element of this size for each lane.
    Dense(usize),
    /// An element of this size for each lane of a run, which every run reads.
    Repeated(usize),
    /// An element for each run, this many bytes after the one before.
    PerRun(isize),
}

/// What is written of `x`.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Lanes,
    /// The nearest `f16` to each lane.
    Halves,
    /// The sum of each [`FAN`] neighbouring lanes, if the rows are multiples of that, and else the lanes.
    Neighbours,
    /// The sum of the runs, one for each iteration, that make up each row.
    Runs,
}

impl Ending {
    pub fn begins_sum(self) -> bool {
        matches!(self, Ending::Neighbours | Ending::Runs)
    }

    /// What it comes to for rows of `length`. The chain and the reduction after it must agree on that.
    #[inline(always)]
    fn for_rows(self, length: usize) -> Ending {
        if self == Ending::Neighbours && !length.is_multiple_of(FAN) { Ending::Lanes } else { self }
    }

    /// The terms that are left to add of a row of `length`.
    #[inline(always)]
    pub fn leaves(self, length: usize) -> usize {
        match self.for_rows(length) {
            Ending::Neighbours => length / FAN,
            Ending::Runs => 1,
            _ => length,
        }
    }
}

#[derive(Clone)]
pub struct Chain {
    function: ChainLoop,
    links: Box<[Link]>,
    /// What `x` starts as, and then what the links take.
    inputs: Box<[Input]>,
    /// The bytes of `x`.
    size: usize,
    pub ending: Ending,
    /// Whether each operand goes on from one run to the next, so that all the lanes can be one run.
    is_flat: bool,
    /// Whether it does so little with each byte that it would wait for memory.
    is_bound: bool,
}

#[derive(Clone, Copy)]
pub struct Work<'a> {
    links: &'a [Link],
    inputs: Runs<'a>,
    shape: [usize; 2],
    /// The lanes from one run's results to the next one's.
    pitch: usize,
    ending: Ending,
    /// The iterations of a row.
    length: usize,
    is_bound: bool,
    output: &'a Output<'a>,
}

loop_type!(ChainLoop(Work));

impl Chain {
    /// `None` if there is no loop for `dtype`.
    pub fn new(dtype: DType, isa: Isa, links: &[Link], inputs: &[Input], ending: Ending) -> Option<Chain> {
        let function = with_vector!(isa, dtype, s, V => {
            const SHORT: usize = BLOCK / V::LANES;
            const LONG: usize = if SHORT > 8 { SHORT } else { 8 };
            Some::<ChainLoop>(compile!(on s, runs::<V, LONG, SHORT>))
        });
        let is_flat =
            ending != Ending::Runs && inputs.iter().all(|input| matches!(input, Input::Dense(_) | Input::PerRun(0)));
        let bytes: usize = inputs.iter().map(|input| if let Input::Dense(size) = input { *size } else { 0 }).sum();
        let is_bound = links.len() <= 2 && bytes > dtype.size();
        Some(Chain {
            function: function?,
            links: links.into(),
            inputs: inputs.into(),
            size: dtype.size(),
            ending,
            is_flat,
            is_bound,
        })
    }

    /// Runs on `[runs][width]` lanes. It reads whole blocks from the start of each run, and writes as many from the
    /// start of each row of its dense output. To write over an operand or to stream, the runs must be of whole blocks.
    /// A sum's rows have `length` iterations, and it may use as much of its output as all the lanes would take.
    #[inline(always)]
    pub fn run<'a>(
        &self,
        operands: impl Iterator<Item = Blocks<'a>>,
        shape: [usize; 2],
        length: usize,
        output: &Output<'_>,
    ) {
        let shape = if self.is_flat { [1, shape[0] * shape[1]] } else { shape };
        self.run_apart(operands.map(|operand| (operand, shape[1] as isize)), shape, [length, shape[1]], output)
    }

    /// As [`Chain::run`], with the lanes from one run to the next for each dense operand, and `pitch` for the output.
    #[inline(always)]
    fn run_apart<'a>(
        &self,
        operands: impl Iterator<Item = (Blocks<'a>, isize)>,
        shape: [usize; 2],
        [length, pitch]: [usize; 2],
        output: &Output<'_>,
    ) {
        let source = |(&input, (operand, pitch)): (&Input, (Blocks<'a>, isize))| {
            let lanes = |size: usize| if size == self.size { Holds::Lanes } else { Holds::Halves };
            let (pitch, holds) = match input {
                Input::Dense(size) => (pitch * size as isize, lanes(size)),
                Input::Repeated(size) => (0, lanes(size)),
                Input::PerRun(pitch) => (pitch, Holds::Single),
            };
            Source { first: operand.span, pitch, holds }
        };
        let (Chain { links, is_bound, .. }, ending) = (self, self.ending.for_rows(length));
        let extents = [shape[0], shape[1].next_multiple_of(BLOCK), self.size];
        Runs::with(self.inputs.iter().zip(operands).map(source), extents, |inputs| {
            self.function.run(&Work { links, inputs, shape, pitch, ending, length, is_bound: *is_bound, output })
        })
    }
}

/// Either kind of elementwise loop.
#[derive(Clone)]
pub enum Elementwise {
    Map(Map),
    /// A chain that takes all its lanes as one run.
    Chain(Chain),
}

impl Elementwise {
    #[inline(always)]
    pub fn run<'a>(&self, mut operands: impl Iterator<Item = Blocks<'a>>, output: Output<'a>) {
        match self {
            Elementwise::Map(map) => {
                let mut next = || operands.next().unwrap_or_default();
                map.run(&Operands { inputs: [next(), next(), next()], output, used: BLOCK })
            }
            Elementwise::Chain(chain) => chain.run(operands, [1, output.blocks * BLOCK], 1, &output),
        }
    }

    /// Whether [`Elementwise::run_rows`] takes more than one row.
    pub fn takes_rows(&self) -> bool {
        matches!(self, Elementwise::Chain(_))
    }

    /// Runs on the output's blocks in each of some `rows`, whose results start `pitch` lanes apart. Each operand comes with
    /// its own pitch.
    #[inline(always)]
    pub fn run_rows<'a>(
        &self,
        operands: impl Iterator<Item = (Blocks<'a>, isize)>,
        [rows, pitch]: [usize; 2],
        output: Output<'a>,
    ) {
        match self {
            Elementwise::Map(_) => self.run(operands.map(|(operand, _)| operand), output),
            Elementwise::Chain(chain) => chain.run_apart(operands, [rows, output.blocks * BLOCK], [1, pitch], &output),
        }
    }
}

/// Takes `LONG` vectors at a time, and at the end of a run the `SHORT` ones of a block. Still more cut the cost of
/// interpreting, but bunch the loads and stores, so a chain takes as many as there are registers for unless it is
/// bound by memory.
#[inline(always)]
fn runs<V: Vector, const LONG: usize, const SHORT: usize>(s: V::Target, work: &Work<'_>) {
    let (work @ Work { shape: [runs, width], .. }, mut output) = (*work, *work.output);
    let is_paced = work.is_bound && output.prefetcher.is_active();
    // The row that a run belongs to, and its number there.
    let (mut row, mut term) = (0, 0usize);
    for run in 0..runs {
        // The output holds the finished rows' sums, and then a stack with a subtree for each set bit of `term`.
        let (mut inputs, top, is_last) =
            (work.inputs.run(run), row + term.count_ones() as usize, term + 1 == work.length);
        let bottom = if is_last { row } else { top - term.trailing_ones() as usize };
        macro_rules! take {
            ($vectors:tt) => {
                while let Some((lane, cursor)) = inputs.next($vectors * V::LANES) {
                    let (mut x, at) = (evaluate::<V, $vectors>(s, work.links, cursor), run * work.pitch + lane);
                    match work.ending {
                        Ending::Halves if const { V::SIZE == 4 } => {
                            (output.to + at * 2).write(lanes!([$vectors] number => x[number].narrowed()));
                            output.wrote(s, $vectors * V::LANES, $vectors * size_of::<V::Halves>());
                        }
                        Ending::Neighbours => {
                            for (number, some) in x.chunks(FAN).enumerate() {
                                sum_of_neighbours(s, some).write(output.to + at / FAN * V::SIZE + number * size_of::<V>());
                            }
                            output.prefetcher.prefetch($vectors * V::LANES);
                        }
                        Ending::Runs => {
                            for entry in (bottom..top).rev() {
                                let earlier = (output.to + (entry * width + lane) * V::SIZE).items($vectors);
                                for (number, x) in x.iter_mut().enumerate() {
                                    *x = V::new(s, earlier.get([number])) + *x;
                                }
                            }
                            V::write_many(x, output.to + (bottom * width + lane) * V::SIZE);
                            output.prefetcher.prefetch($vectors * V::LANES);
                        }
                        _ => {
                            V::write_many(x, output.to + at * V::SIZE);
                            output.wrote(s, $vectors * V::LANES, $vectors * size_of::<V>());
                        }
                    }
                }
            };
        }
        if const { size_of::<V>() == 64 } && !is_paced {
            take!(16);
        }
        if const { TUNED && size_of::<V>() == 32 && 12 * V::LANES % BLOCK == 0 } && !is_paced {
            take!(12);
        }
        if const { LONG > SHORT } {
            take!(LONG);
        }
        take!(SHORT);
        (row, term) = if is_last { (row + 1, 0) } else { (row, term + 1) };
    }
}

/// The chain's result for `N` vectors of a run.
#[inline(always)]
fn evaluate<V: Vector, const N: usize>(s: V::Target, links: &[Link], mut inputs: Cursor<'_, V::Element>) -> [V; N] {
    let zero = V::constant(s, 0.0);
    let mut x = [zero; N];
    // Each way that the operands can lie has its own copy of the loop over the vectors.
    macro_rules! each {
        (|$x:pat_param, $a:ident, $b:ident| $value:expr) => { each!(@take [$a $b] [] _number false $x, $value) };
        (|$x:pat_param $(, $a:ident)?| $value:expr) => { each!(@take [$($a)?] [] _number true $x, $value) };
        (@take [] [$($reads:tt)*] $number:ident $widens:literal $x:pat_param, $value:expr) => {
            for ($number, x) in x.iter_mut().enumerate() {
                $($reads)*
                let $x = *x;
                *x = $value;
            }
        };
        (@take [$next:ident $($rest:ident)*] [$($reads:tt)*] $number:ident $widens:literal $($tail:tt)*) => {
            match inputs.take() {
                Piece::Single(from) => {
                    let $next = V::splat(s, from.read());
                    each!(@take [$($rest)*] [$($reads)*] $number $widens $($tail)*)
                }
                Piece::Lanes(from) => {
                    let from = from.items(N);
                    each!(@take [$($rest)*] [$($reads)* in_order(); let $next = V::new(s, from.get([$number]));] $number $widens $($tail)*)
                }
                Piece::Halves(from) if const { $widens && V::SIZE == 4 } => {
                    let from = from.items(N);
                    each!(@take [$($rest)*] [$($reads)* in_order(); let $next = zero.with_halves(from.get([$number]));] $number $widens $($tail)*)
                }
                Piece::Halves(_) => unreachable!("only an f32 link of one operand widens it"),
            }
        };
    }
    each!(|_, a| a);
    for link in links {
        match link {
            Link::Add => each!(|x, a| x + a),
            Link::Subtract => each!(|x, a| x - a),
            Link::SubtractFrom => each!(|x, a| a - x),
            Link::Multiply => each!(|x, a| x * a),
            Link::Divide => each!(|x, a| x / a),
            Link::DivideInto => each!(|x, a| a / x),
            Link::Minimum => each!(|x, a| x.minimum(a)),
            Link::Maximum => each!(|x, a| x.maximum(a)),
            Link::AddProduct => each!(|x, a, b| x + a * b),
            Link::SubtractProduct => each!(|x, a, b| x - a * b),
            Link::FmaInto => each!(|x, a, b| a.fma(b, x)),
            Link::StrongProduct => each!(|x, a| (x * a).unless_zero(x).unless_zero(a)),
            Link::Above => each!(|x, a| x.above(s, a)),
            Link::Below => each!(|x, a| a.above(s, x)),
            Link::Square => each!(|x| x * x),
            Link::Sqrt => each!(|x| x.sqrt()),
            Link::Negative => each!(|x| x.negative()),
            Link::Abs => each!(|x| x.abs()),
            Link::RoundToHalf => each!(|x| x.with_halves(x.narrowed())),
        }
    }
    x
}
