//! What every elementwise loop takes, and the one driver that runs such a loop block by block.

use super::BLOCK;
use crate::hardware::cache::{Prefetcher, Streamer};
use crate::hardware::span::{Grid, Plain, Span, SpanMut};
use crate::hardware::target::{Target, loop_type};
use crate::isa::Isa;

/// The blocks of elements of `size` that a loop writes before it prefetches and streams. With fewer, that is most of a
/// cheap loop's work. With more, the requests come in bursts that the memory cannot take.
pub const fn stretch(size: usize) -> usize {
    match size {
        1 => 8,
        2 => 4,
        _ => 2,
    }
}

/// The lanes of a value.
#[derive(Clone, Copy, Default)]
pub struct Blocks<'a> {
    pub span: Span<'a>,
    /// The bytes from one lane to the next. It is 0 for a *uniform* value, which is one block of equal lanes.
    pub stride: u32,
}

impl<'a> Blocks<'a> {
    /// Consecutive elements of `size`.
    #[inline(always)]
    pub fn dense<const MUT: bool>(span: Span<'a, MUT>, size: usize) -> Blocks<'a> {
        Blocks { span: span.read_only(), stride: size as u32 }
    }

    /// A uniform block of zeros, of any type that is not complex.
    pub fn zeros() -> Blocks<'a> {
        Blocks { span: Span::of(&[0u64; BLOCK]), stride: 0 }
    }

    /// The same value from a later lane on, or an earlier one.
    #[inline(always)]
    pub fn skip(self, lanes: isize) -> Blocks<'a> {
        Blocks { span: self.span.offset(lanes, self.stride as usize), ..self }
    }

    /// The first `count` blocks, by block and lane.
    #[inline(always)]
    pub fn lanes<T: Plain>(self, count: usize) -> Grid<'a, T, 2> {
        self.span.grid([(count, self.stride as isize * BLOCK as isize), (BLOCK, size_of::<T>() as isize)])
    }

    /// The first `count` blocks, each as one item.
    #[inline(always)]
    pub fn whole<B: Plain>(self, count: usize) -> Grid<'a, B, 1> {
        self.span.grid([(count, self.stride as isize * BLOCK as isize)])
    }
}

/// Where an elementwise loop's dense results go, and what it prefetches and streams meanwhile.
#[derive(Clone, Copy, Default)]
pub struct Output<'a> {
    pub blocks: usize,
    pub to: SpanMut<'a>,
    pub prefetcher: Prefetcher<'a>,
    /// Copies the blocks from `to` as they are written.
    pub streamer: Streamer<'a>,
}

impl<'a> Output<'a> {
    /// For a loop over at least `lanes` lanes that neither prefetches nor streams.
    #[inline(always)]
    pub fn new(lanes: usize, to: SpanMut<'a>) -> Output<'a> {
        Output { blocks: lanes.div_ceil(BLOCK), to, ..Output::default() }
    }

    /// Prefetches and streams, after the loop has written so many more `lanes` and `bytes`.
    #[inline(always)]
    pub fn wrote<S: Target>(&mut self, s: S, lanes: usize, bytes: usize) {
        if const { !matches!(S::ISA, Isa::Scalar) } {
            self.prefetcher.prefetch(lanes);
        }
        self.streamer.stream(s, bytes);
    }

    /// Writes what `block` gives for each block's number.
    #[inline(always)]
    pub fn fill<S: Target, B: Plain>(mut self, s: S, block: impl Fn(usize) -> B) {
        let stretch = const { stretch(size_of::<B>() / BLOCK) };
        // A mask leaves one test in the loop, and gives the optimiser no reason to compile the loop twice.
        let is_busy = self.prefetcher.is_active() | self.streamer.is_active();
        let (to, mask) = (self.to.items(self.blocks), if is_busy { stretch - 1 } else { 0 });
        for number in 0..self.blocks {
            to.set([number], block(number));
            if number & mask == stretch - 1 {
                self.wrote(s, stretch * BLOCK, stretch * size_of::<B>());
            }
        }
    }
}

/// What an elementwise loop works on. The output may overlap an input if both start at one address and its elements are
/// no larger.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    pub inputs: [Blocks<'a>; 3],
    pub output: Output<'a>,
    /// The lanes of each block whose results are used. A costly loop may leave out the others.
    pub used: usize,
}

impl<'a> Operands<'a> {
    /// For a loop over at least `lanes` lanes, of one input or more.
    #[inline(always)]
    pub fn new(lanes: usize, to: SpanMut<'a>, inputs: &[Blocks<'a>]) -> Operands<'a> {
        let input = |number: usize| inputs[number.min(inputs.len() - 1)];
        Operands { inputs: [input(0), input(1), input(2)], output: Output::new(lanes, to), used: lanes.min(BLOCK) }
    }
}

loop_type! {
    /// An elementwise loop.
    Map(Operands)
}

/// The array of what `lane` gives for each index. Unlike `array::from_fn`, it is sure to be inlined.
#[inline(always)]
pub fn array<T: Copy + Default, const N: usize>(lane: impl Fn(usize) -> T) -> [T; N] {
    let (mut lanes, mut index) = ([T::default(); N], 0);
    while index < N {
        lanes[index] = lane(index);
        index += 1;
    }
    lanes
}

/// [`array`] of an expression, which is inlined too. The length may come first, in brackets.
macro_rules! lanes {
    ([$count:tt] $lane:ident => $value:expr) => { $crate::loops::block::array::<_, $count>(#[inline(always)] |$lane| $value) };
    ($lane:ident => $value:expr) => { lanes!([_] $lane => $value) };
}

/// [`Output::fill`] with an expression, which is inlined too.
macro_rules! fill {
    ($s:expr, $output:expr, $number:ident => $block:expr) => {
        $output.fill(
            $s,
            #[inline(always)]
            |$number| $block,
        )
    };
}

/// A loop's body that gives each lane from the same lane of its inputs: `lanewise!(s, operands, |a: u8, b: u8| a & b)`.
macro_rules! lanewise {
    ($s:ident, $operands:ident, |$($input:ident: $type:ty),*| $value:expr) => {{
        let Operands { inputs: [$($input,)* ..], output, .. } = *$operands;
        $(let $input = $input.lanes::<$type>(output.blocks);)*
        fill!($s, output, number => lanes!([BLOCK] lane => { $(let $input = $input.get([number, lane]);)* $value }))
    }};
}
pub(crate) use {fill, lanes, lanewise};
