//! The program that finds out whether a GPU's tensor cores keep the one order.

use sateen_math::DType;
use sateen_plan::Result;

use super::MMA;
use crate::print::text::{Text, put};
use crate::print::{Grid, Parameters, Place, Program};

impl Program {
    /// The bytes that [`Program::tensor_core_check`] writes.
    pub const VERDICTS: usize = 256 * 32;

    /// Compares the tensor cores with the chain of `fma`, and writes 1 at its one pointer for each thread that found
    /// them to agree.
    pub fn tensor_core_check(architecture: u32) -> Result<Program> {
        let (mut program, mut parameters) = (Program::empty(architecture), Parameters::default());
        program.include(MMA);
        program.include(include_str!("../../cu/product/check.cu"));
        let (verdicts, mut text) = (parameters.pointer("verdicts", DType::U8, Place::pointer(0, 1)), Text::default());
        put!(text, "{verdicts}[blockIdx.x * 32 + threadIdx.x] = mma_is_the_chain<1>() & mma_is_the_chain<2>();");
        let grid = Grid { blocks: [Program::VERDICTS / 32, 1], threads: 32, resident: None };
        program.launch("check", grid, parameters, &text).map(|()| program)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::nvrtc::Compiler;

    #[test]
    fn the_check_compiles_for_both_forms_of_mma() {
        let Ok(compiler) = Compiler::get() else { return eprintln!("skipped: NVRTC was not found") };
        for architecture in [80, 90] {
            let source = Program::tensor_core_check(architecture).unwrap().source();
            compiler.compile(&source, &compiler.options(architecture)).unwrap();
        }
    }
}
