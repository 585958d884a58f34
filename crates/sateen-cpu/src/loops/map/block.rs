//! What every elementwise loop takes, and the one driver that runs such a loop block by block.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use sateen_plan::backend::Address;

use crate::isa::Isa;
use crate::loops::prefetch::Prefetcher;
use crate::loops::target::{Compiled, Loop, Target};
use crate::loops::{BLOCK, BlockPtr, streaming};

/// Where an elementwise loop's results go, and what it prefetches meanwhile.
#[derive(Clone, Copy)]
pub struct Output {
    pub blocks: usize,
    pub address: Address,
    pub prefetcher: Prefetcher,
    /// Unless it is 0, each block is also streamed to the array that starts here, at the start of a cache line.
    pub stream_to: Address,
}

impl Output {
    /// For a loop over at least `lanes` lanes that neither prefetches nor streams.
    #[inline(always)]
    pub fn new(lanes: usize, address: Address) -> Output {
        Output { blocks: lanes.div_ceil(BLOCK), address, prefetcher: Prefetcher::default(), stream_to: 0 }
    }

    /// Writes `values`, which are `count` blocks from the block `first` on.
    ///
    /// # Safety
    /// The processor has `S`. Those blocks are writable at both addresses, and the prefetcher is valid.
    #[inline(always)]
    pub(in crate::loops) unsafe fn write<S: Target, Blocks>(&mut self, first: usize, count: usize, values: Blocks) {
        let bytes = size_of::<Blocks>() / count;
        // SAFETY: the caller's promise.
        unsafe {
            ((self.address + first * bytes) as *mut Blocks).write_unaligned(values);
            self.wrote::<S>(first, count, bytes);
        }
    }

    /// Prefetches and streams for `count` blocks of `bytes` each, from the block `first` on.
    ///
    /// # Safety
    /// As for [`Output::write`], and these blocks have been written.
    #[inline(always)]
    pub(in crate::loops) unsafe fn wrote<S: Target>(&mut self, first: usize, count: usize, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { !matches!(S::ISA, Isa::Scalar) } {
                self.prefetcher.prefetch(count * BLOCK);
            }
            if const { streaming::can_stream(S::ISA) } && self.stream_to != 0 {
                streaming::stream(self.address + first * bytes, self.stream_to + first * bytes, count * bytes);
            }
        }
    }
}

/// What an elementwise loop works on. Each input that it uses is valid for the output's blocks. The output is dense,
/// and overlaps an input only if both start at one address and its elements are no larger.
#[derive(Clone, Copy)]
pub struct Operands {
    pub inputs: [BlockPtr; 3],
    pub output: Output,
}

impl Operands {
    /// For a loop over at least `lanes` lanes, of one input or more.
    #[inline(always)]
    pub fn new(lanes: usize, output: Address, inputs: &[BlockPtr]) -> Operands {
        let input = |number: usize| inputs[number.min(inputs.len() - 1)];
        Operands { inputs: [input(0), input(1), input(2)], output: Output::new(lanes, output) }
    }
}

/// An elementwise loop.
pub type Map = Compiled<Operands>;

/// What an elementwise loop does with one block.
pub trait Blockwise {
    type Output: Copy;

    /// Fills `output` from the inputs' present blocks.
    ///
    /// # Safety
    /// The processor has `S`, and the blocks are readable.
    unsafe fn block<S: Target>(inputs: [BlockPtr; 3], output: &mut [MaybeUninit<Self::Output>; BLOCK]);
}

/// The loop around a [`Blockwise`].
pub struct Each<B>(PhantomData<B>);

impl<B: Blockwise> Loop for Each<B> {
    type Arguments = Operands;

    #[inline(always)]
    unsafe fn run<S: Target>(operands: &Operands) {
        let (Operands { inputs: [mut a, mut b, mut c], mut output }, mut done) = (*operands, 0);
        while done < output.blocks {
            let mut block = [MaybeUninit::uninit(); BLOCK];
            // SAFETY: `Operands` promises these blocks.
            unsafe {
                B::block::<S>([a, b, c], &mut block);
                output.write::<S, _>(done, 1, block);
            }
            a.advance();
            b.advance();
            c.advance();
            done += 1;
        }
    }
}
