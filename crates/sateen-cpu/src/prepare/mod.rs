//! Decides how a task runs. The result is a [`Program`]: plain data, with every size, offset and loop settled.
//!
//! Nothing here touches a tensor's memory. It depends on `loops` only to choose among them.

#![forbid(unsafe_code)]

mod arena;
pub mod backup;
mod config;
pub mod cumulative;
mod cycles;
pub mod kernel;
mod pieces;
pub mod product;

use sateen_plan::Task;
use sateen_plan::backend::Prepared;
use sateen_plan::task::Piece;

use crate::isa::Isa;
use backup::Region;
pub use config::Config;
use cumulative::CumulativeProgram;
use kernel::KernelProgram;
use kernel::looped::LoopProgram;
use product::ProductProgram;

/// How a task runs.
pub enum Program {
    Kernel(KernelProgram),
    /// Kernels that run one after another, each with its own part of the pointers and scalars.
    Pieces(Vec<(KernelProgram, Piece)>),
    Loop(Box<LoopProgram>),
    Product(Box<ProductProgram>),
    /// A product into the workspace, and then its epilogue.
    ProductThen(Box<ProductProgram>, KernelProgram),
    Cumulative(CumulativeProgram),
    /// A sort, a search or a scatter.
    Order(Task),
}

pub struct PreparedTask {
    pub program: Program,
    /// A rough count of the cycles that it takes on one thread.
    pub cycles: usize,
    /// What it writes, if that is worth a backup.
    pub regions: Option<Vec<Region>>,
    isa: Isa,
    /// Whether its kernel's body had not been seen before, which counts as compiling it.
    new: bool,
}

impl PreparedTask {
    pub fn new(task: &Task, config: Config, new: bool) -> PreparedTask {
        let program = match task {
            Task::Kernel(kernel) => Program::Kernel(kernel::prepare(kernel, config)),
            Task::Loop(looped) => Program::Loop(Box::new(LoopProgram::new(looped, config))),
            Task::Pieces(pieces) => Program::Pieces(pieces::prepare(pieces, config)),
            Task::Matmul(matmul) => {
                let product = Box::new(ProductProgram::new(matmul, config));
                match matmul.epilogue_kernel() {
                    Some(kernel) => Program::ProductThen(product, kernel::prepare(&kernel, config)),
                    None => Program::Product(product),
                }
            }
            Task::Cumulative(scan) => Program::Cumulative(CumulativeProgram::new(scan, config)),
            Task::Scatter(_) | Task::Sort(_) | Task::Search(_) => Program::Order(task.clone()),
        };
        let (cycles, isa) = (cycles::of_task(task), config.isa);
        PreparedTask { program, cycles, regions: backup::regions(task, cycles / config.threads, isa), isa, new }
    }
}

impl Prepared for PreparedTask {
    fn workspace(&self) -> usize {
        match &self.program {
            Program::Kernel(program) => program.workspace(),
            Program::Pieces(pieces) => pieces.iter().map(|(program, _)| program.workspace()).max().unwrap_or(0),
            Program::ProductThen(product, _) => product.matmul.results() * product.matmul.result.size(),
            _ => 0,
        }
    }

    fn compiled(&self) -> bool {
        self.new
    }

    fn strategy(&self) -> String {
        let strategy = match &self.program {
            Program::Kernel(program) => program.strategy(),
            Program::Loop(program) => program.strategy(),
            Program::Pieces(pieces) => {
                let largest = pieces.iter().max_by_key(|(_, piece)| piece.kernel.iterations(0));
                let strategy = largest.map(|(program, _)| program.strategy()).unwrap_or_default();
                format!("{} pieces, the largest in {strategy}", pieces.len())
            }
            Program::Product(program) | Program::ProductThen(program, _) => program.strategy(),
            Program::Cumulative(program) => program.strategy(),
            Program::Order(_) => "in order, threads: 1".into(),
        };
        format!("{}: {strategy}", self.isa)
    }
}
