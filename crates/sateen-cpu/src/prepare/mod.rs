//! Decides how a task runs. The result is a [`Program`]: plain data, with every size, offset and loop settled.
//!
//! Nothing here touches a tensor's memory. It depends on `loops` only to choose among them.

mod arena;
mod config;
pub mod cumulative;
mod cycles;
pub mod kernel;
mod pieces;
pub mod product;
pub mod regions;

use sateen_plan::backend::Prepared;
use sateen_plan::task::Piece;
use sateen_plan::{HAS_LOOPS, Task};

use crate::fourier::SharedFourier;
use crate::isa::Isa;
use crate::order::OrderProgram;
pub use config::Config;
use cumulative::CumulativeProgram;
use kernel::KernelProgram;
use kernel::looped::LoopProgram;
use product::ProductProgram;
use regions::{Bounds, Region};

/// How a task runs.
pub enum Program {
    Kernel(KernelProgram),
    /// Kernels that run one after another, each with its own part of the pointers and scalars.
    Pieces(Vec<(KernelProgram, Piece)>),
    Loop(Box<LoopProgram>),
    Product(Box<ProductProgram>),
    Fourier(SharedFourier),
    Cumulative(CumulativeProgram),
    Order(OrderProgram),
}

pub struct PreparedTask {
    pub program: Program,
    /// A rough count of the cycles that it takes on one thread.
    pub cycles: usize,
    pub bounds: Vec<Bounds>,
    pub workspace: usize,
    /// What it writes, if that is worth a backup.
    pub backup: Option<Vec<Region>>,
    isa: Isa,
    /// Whether its kernel's body had not been seen before, which counts as compiling it.
    new: bool,
}

impl PreparedTask {
    pub fn new(task: &Task, config: Config, new: bool) -> PreparedTask {
        let (cycles, isa) = (cycles::of_task(task), config.isa);
        let order = || OrderProgram::new(task, config.threads_for(cycles), isa, config.cache_bytes).map(Program::Order);
        let program = match task {
            Task::Kernel(kernel) => Program::Kernel(kernel::prepare(kernel, config)),
            Task::Loop(looped) if HAS_LOOPS => Program::Loop(Box::new(LoopProgram::new(looped, config))),
            Task::Pieces(pieces) => Program::Pieces(pieces::prepare(pieces, config)),
            Task::Matmul(matmul) => Program::Product(Box::new(ProductProgram::new(matmul, config))),
            Task::Fourier(task) => Program::Fourier(SharedFourier::new(task, isa, config.threads_for(cycles))),
            Task::Cumulative(scan) => {
                order().unwrap_or_else(|| Program::Cumulative(CumulativeProgram::new(scan, config)))
            }
            Task::Loop(_) => unreachable!("this build makes no loops"),
            Task::Linalg(_) => unreachable!("the engine runs it"),
            Task::Scatter(_) | Task::Sort(_) | Task::Search(_) => order().expect("it takes every such task"),
        };
        let workspace = match &program {
            Program::Kernel(program) => program.workspace(),
            Program::Pieces(pieces) => pieces.iter().map(|(program, _)| program.workspace()).max().unwrap_or(0),
            Program::Fourier(shared) => shared.program.workspace,
            Program::Product(program) => program.workspace,
            Program::Order(program) => program.workspace(),
            _ => 0,
        };
        let regions = regions::of_task(task);
        let (bounds, backup) = (regions::bounds(&regions), regions::worth_a_backup(regions, cycles / config.threads));
        PreparedTask { program, cycles, bounds, workspace, backup, isa, new }
    }
}

impl Prepared for PreparedTask {
    fn workspace(&self) -> usize {
        self.workspace
    }

    fn table_bytes(&self) -> usize {
        if let Program::Fourier(shared) = &self.program { shared.table_bytes } else { 0 }
    }

    fn compiled(&self) -> bool {
        self.new
    }

    fn strategy(&self) -> String {
        let strategy = match &self.program {
            Program::Kernel(program) => program.strategy(),
            Program::Loop(program) => program.strategy(),
            Program::Pieces(pieces) if pieces.len() == 1 => format!("pieces as one row in {}", pieces[0].0.strategy()),
            Program::Pieces(pieces) => {
                let largest = pieces.iter().max_by_key(|(_, piece)| piece.kernel.iterations(0));
                let strategy = largest.map(|(program, _)| program.strategy()).unwrap_or_default();
                format!("{} pieces, the largest in {strategy}", pieces.len())
            }
            Program::Product(program) => program.strategy(),
            Program::Fourier(shared) => shared.program.strategy(),
            Program::Cumulative(program) => program.strategy(),
            Program::Order(program) => program.strategy(),
        };
        format!("{}: {strategy}", self.isa)
    }
}
