//! Turns a task into CUDA C++ and the launches that run it. Nothing here needs a GPU.
//!
//! The fixed parts of the source are the files in `cu/`. Sizes are parameters of the kernels, so the source depends on
//! them only through the few choices that `schedule` makes.

mod call;
mod cluster;
mod cumulative;
mod dimension;
mod formula;
mod fourier;
mod halves;
mod kernel;
mod linalg;
mod looped;
mod memory;
mod order;
mod parameters;
mod pieces;
mod prelude;
mod product;
mod reducer;
mod schedule;
mod shift;
mod slots;
mod split;
mod statements;
mod text;

use std::ops::Range;

use sateen_math::DType;
use sateen_plan::backend::ALIGNMENT;
use sateen_plan::{Result, Task, ensure};

use call::Call;
use formula::Formulas;
pub use parameters::{Argument, Parameters, Place};
pub use product::wants_tensor_cores;
use text::Text;

const REDUCE: &str = include_str!("../cu/reduce.cu");

/// The most blocks along a grid's first and second dimensions.
const MAX_GRID: [usize; 2] = [i32::MAX as usize, u16::MAX as usize];

/// One launch of a kernel of a [`Program`].
pub struct Launch {
    /// The kernel's name.
    pub name: String,
    /// The blocks along the grid's first two dimensions.
    pub grid: [u32; 2],
    /// The threads of a block.
    pub threads: u32,
    /// The bytes of a block's dynamic shared memory, which the kernel's source must settle.
    pub shared_bytes: u32,
    /// Whether it may start before the kernel ahead of it has ended, where the GPU allows that.
    pub starts_early: bool,
    /// What it is passed.
    pub parameters: Parameters,
}

/// A task as source code and launches.
pub struct Program {
    /// What to launch, in order.
    pub launches: Vec<Launch>,
    /// The bytes of scratch memory that the launches need.
    pub workspace: usize,
    /// The bytes of the module's global variable `table`, if it has one. The printed source settles them.
    pub table: Vec<u8>,
    /// How each launch shares out its work.
    pub strategies: Vec<String>,
    /// The part of the workspace that must start as zeros.
    zeroed: Range<usize>,
    architecture: u32,
    /// Whether the tensor cores are known to multiply `f64` in the one order.
    has_exact_tensor_cores: bool,
    /// Which of the task's scalars is the first of the kernel that is being printed.
    first_scalar: usize,
    fixed: Vec<&'static str>,
    formulas: Formulas,
    kernels: Text,
    /// What tells each of those kernels from the others.
    definitions: Vec<String>,
}

impl Program {
    fn empty(architecture: u32) -> Program {
        Program {
            launches: Vec::new(),
            workspace: 0,
            zeroed: 0..0,
            table: Vec::new(),
            strategies: Vec::new(),
            architecture,
            has_exact_tensor_cores: false,
            first_scalar: 0,
            fixed: Vec::new(),
            formulas: Formulas::new(architecture),
            kernels: Text::default(),
            definitions: Vec::new(),
        }
    }

    /// Prints `task` for a GPU of this architecture (90 for compute capability 9.0).
    pub fn new(task: &Task, alignments: &[usize], architecture: u32, has_exact_tensor_cores: bool) -> Result<Program> {
        let mut program = Program { has_exact_tensor_cores, ..Program::empty(architecture) };
        let places: Vec<Place> = alignments.iter().enumerate().map(|(n, &align)| Place::pointer(n, align)).collect();
        match task {
            Task::Kernel(kernel) => split::print(&mut program, kernel, &places),
            Task::Loop(kernel) => looped::print(&mut program, kernel, &places),
            Task::Pieces(pieces) => pieces::print(&mut program, pieces, &places),
            Task::Fourier(task) => fourier::print(&mut program, task, &places),
            Task::Cumulative(scan) => cumulative::print(&mut program, scan, &places),
            Task::Scatter(scatter) => order::scatter::print(&mut program, scatter, &places),
            Task::Sort(sort) => order::sort::print(&mut program, sort, &places),
            Task::Search(search) => order::search::print(&mut program, search, &places),
            Task::Linalg(task) => linalg::print(&mut program, task, &places),
            Task::Matmul(matmul) => product::print(&mut program, matmul, &places),
        }?;
        if !program.zeroed.is_empty() {
            // Unlike the driver's own fill, a kernel lets the next one start early.
            program.clear(Place::workspace(program.zeroed.start), program.zeroed.len())?;
            program.launches.rotate_right(1);
        }
        Ok(program)
    }

    /// The part of the source that is particular to this program, and so tells it from others.
    pub fn printed(&self) -> String {
        [self.formulas.source(), self.kernels.as_str()].concat()
    }

    /// The whole source.
    pub fn source(&self) -> String {
        prelude::before(&[self.fixed.join("\n"), self.printed()].join("\n"))
    }

    fn include(&mut self, file: &'static str) {
        if !self.fixed.contains(&file) {
            self.fixed.push(file);
        }
    }

    /// Sets scratch memory aside.
    fn reserve(&mut self, bytes: usize) -> Place {
        let start = self.workspace;
        self.workspace += bytes.next_multiple_of(ALIGNMENT);
        Place::workspace(start)
    }

    /// The same, for memory that starts as zeros. So does all that is set aside between two such parts.
    fn reserve_zeroed(&mut self, bytes: usize) -> Place {
        let start = if self.zeroed.is_empty() { self.workspace } else { self.zeroed.start };
        let place = self.reserve(bytes);
        self.zeroed = start..self.workspace;
        place
    }

    /// Adds a launch that zeroes some bytes. Their address and their number are multiples of 4.
    fn clear(&mut self, place: Place, bytes: usize) -> Result<()> {
        self.include(include_str!("../cu/clear.cu"));
        let call = Call::default().pointer("words", DType::U32, place).size("count", bytes / 4);
        call.launch(self, "clear<256, 8>", [bytes.div_ceil(4 * 256 * 8), 256])
    }

    /// Adds a launch, and its kernel unless an earlier launch has the same one.
    fn launch(&mut self, stem: &str, grid: Grid, parameters: Parameters, body: &Text) -> Result<()> {
        self.launch_in_clusters(stem, grid, 1, parameters, body)
    }

    /// The same, where `cluster` neighbouring blocks along the grid's second dimension run together.
    fn launch_in_clusters(
        &mut self,
        stem: &str,
        grid: Grid,
        cluster: usize,
        parameters: Parameters,
        body: &Text,
    ) -> Result<()> {
        let Grid { blocks, threads, resident } = grid;
        let fits = blocks.iter().zip(MAX_GRID).all(|(&blocks, most)| blocks <= most);
        ensure!(fits, Memory, "{stem}: {} × {} blocks are more than a GPU can launch", blocks[0], blocks[1]);
        let bounds = resident.map_or(threads.to_string(), |resident| format!("{threads}, {resident}"));
        let cluster = if cluster > 1 { format!("__cluster_dims__(1, {cluster}, 1) ") } else { String::new() };
        let definition = [stem, &cluster, &bounds, &parameters.declarations(), body.as_str()].join("\n");
        let known = self.definitions.iter().position(|known| *known == definition);
        let name = format!("{stem}{}", known.unwrap_or(self.definitions.len()));
        if known.is_none() {
            self.definitions.push(definition);
            self.kernels.line(format!("extern \"C\" __global__ void {cluster}__launch_bounds__({bounds}) {name}("));
            self.kernels.line(format!("    {}) {{", parameters.declarations()));
            self.kernels.line("await_earlier_kernels();");
            self.kernels.append(body);
            self.kernels.line("}");
        }
        let (grid, threads) = (blocks.map(|n| n as u32), threads as u32);
        self.launches.push(Launch { name, grid, threads, shared_bytes: 0, starts_early: true, parameters });
        Ok(())
    }
}

/// The shape of a launch.
struct Grid {
    blocks: [usize; 2],
    threads: usize,
    /// How many blocks must fit a multiprocessor's registers at once, if the compiler is not to choose.
    resident: Option<usize>,
}

/// The greatest power of two that is at most `n`, or 1.
fn floor_power(n: usize) -> usize {
    1 << n.max(1).ilog2()
}

/// The greatest power of two up to 16 that divides `bytes`.
fn alignment_of(bytes: isize) -> usize {
    1 << (bytes | 16).trailing_zeros()
}
