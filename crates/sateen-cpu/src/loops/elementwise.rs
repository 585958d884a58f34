//! Either kind of elementwise loop, behind one call.

use super::chain::Chain;
use super::map::{Map, Operands, Output};
use super::{BLOCK, BlockPtr};

#[derive(Clone)]
pub enum Elementwise {
    Map(Map),
    /// A chain that writes its results, and takes all its lanes as one run.
    Chain(Chain),
}

impl Elementwise {
    /// Runs the loop. `locate` tells where each of its operands lies.
    ///
    /// # Safety
    /// The inputs and the output are as [`Operands`] says.
    #[inline(always)]
    pub unsafe fn run<T>(&self, operands: &[T], locate: impl Fn(&T) -> BlockPtr, output: Output) {
        // SAFETY: the caller's promise, and a loop reads only as many inputs as it has operands.
        unsafe {
            match self {
                Elementwise::Map(map) => {
                    let input = |number: usize| operands.get(number).map(&locate).unwrap_or_default();
                    map(&Operands { inputs: [input(0), input(1), input(2)], output })
                }
                Elementwise::Chain(chain) => {
                    chain.run(operands, |operand| locate(operand).address, [1, 1, output.blocks * BLOCK], output)
                }
            }
        }
    }
}
