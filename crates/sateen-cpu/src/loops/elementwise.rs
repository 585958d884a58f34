//! Either kind of elementwise loop, behind one call.

use std::mem::MaybeUninit;

use super::Stream;
use super::chain::{Link, Links, MAX_OPERANDS};
use super::map::{Map, Operands, Output};
use crate::isa::Compiled;

#[derive(Clone)]
pub enum Elementwise {
    Map(Map),
    /// With the inputs that hold `f16`, as [`Links`] has them.
    Chain(Compiled<Links>, Box<[Link]>, u16),
}

impl Elementwise {
    /// Runs the loop on the `stream` of each of its operands.
    ///
    /// # Safety
    /// The streams and the output are as [`Operands`] says.
    #[inline(always)]
    pub unsafe fn run<T>(&self, operands: &[T], stream: impl Fn(&T) -> Stream, output: Output) {
        // SAFETY: the caller's promise, and a loop reads only as many inputs as it has operands.
        unsafe {
            match self {
                Elementwise::Map(map) => {
                    let input = |number: usize| operands.get(number).map(&stream).unwrap_or_default();
                    map(&Operands { inputs: [input(0), input(1), input(2)], output })
                }
                Elementwise::Chain(chain, links, halves) => {
                    let mut inputs = [MaybeUninit::uninit(); MAX_OPERANDS];
                    for (input, operand) in inputs.iter_mut().zip(operands) {
                        input.write(stream(operand));
                    }
                    chain(&Links { links: &**links, inputs: inputs.as_ptr().cast(), halves: *halves, output })
                }
            }
        }
    }
}
