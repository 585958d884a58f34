//! Either kind of elementwise loop, behind one call.

use super::chain::Chain;
use super::map::{Map, Operands, Output};
use super::{BLOCK, Stream};

#[derive(Clone)]
pub enum Elementwise {
    Map(Map),
    /// It writes its lanes, and takes them as one run.
    Chain(Chain),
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
                Elementwise::Chain(chain) => {
                    chain.run(operands, |operand| stream(operand).address, [1, 1, output.blocks * BLOCK], output)
                }
            }
        }
    }
}
