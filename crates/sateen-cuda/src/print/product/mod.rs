//! Prints a matrix product from the parts in `cu/product/`. Each block of threads makes one tile of the result.
//!
//! [`choice`] picks one of the shapes in [`tile`], [`panel`] prints how an operand is fetched, and [`epilogue`] what
//! becomes of the sums. Where the result is small, the terms are *split* across the grid too, and a reduction sums the splits.

mod choice;
mod epilogue;
mod panel;
mod tile;

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_math::{DType, Op, Pointwise};
use sateen_plan::task::Matmul;
use sateen_plan::{Result, ensure};

use super::text::{Text, put, type_of};
use super::{Grid, MAX_GRID, Parameters, Place, Program, split};
use choice::Choice;
use panel::Panel;
use tile::{Tile, Unit};

const MMA: &str = include_str!("../../cu/product/mma.cu");

/// The most scratch memory for each level of the tree of blocks. Past that, a block of threads makes several tiles.
const LEVEL_BYTES: usize = 128 << 20;

/// One kernel under construction.
struct Printer<'a> {
    program: &'a mut Program,
    matmul: &'a Matmul,
    tile: Tile,
    parameters: Parameters,
    text: Text,
}

/// Whether tensor cores that keep the one order would be of use to a product.
pub fn wants_tensor_cores(matmul: &Matmul, architecture: u32) -> bool {
    matmul.dtype.real() == DType::F64 && architecture >= 80
}

pub fn print(program: &mut Program, matmul: &Matmul, places: &[Place]) -> Result<()> {
    let choice @ Choice { tile, span, splits, jobs, .. } = Choice::best(program, matmul, places);
    let (&Matmul { m, n, k, .. }, sum) = (matmul, matmul.dtype.compute());
    let levels = k.min(span).div_ceil(PRODUCT_BLOCK).next_power_of_two().ilog2() as usize;
    let sums = tile.sums_per_thread() * tile.threads();
    ensure!(jobs <= MAX_GRID[0], Memory, "matmul: {jobs} tiles are more than a GPU can launch");
    let blocks = if levels > 0 { jobs.min(LEVEL_BYTES / sums / sum.size()) } else { jobs };
    let waiting = (levels > 0).then(|| program.reserve(blocks * levels * sums * sum.size()));
    let partial = (splits > 1).then(|| program.reserve(splits * matmul.results() * sum.size()));

    let parameters = Parameters::with_scalars_from(program.first_scalar);
    let mut printer = Printer { program, matmul, tile, parameters, text: Text::default() };
    put!(printer.text, "{0}* const shared = ({0}*)dynamic_shared;", type_of(sum));
    let waiting = if let Some(waiting) = waiting {
        let jobs = printer.parameters.size("jobs", DType::U32, jobs as i64);
        put!(printer.text, "for (u32 job = blockIdx.x; job < {jobs}; job += gridDim.x) {{");
        printer.text.line("__syncthreads();");
        let (start, each) = (printer.parameters.pointer("waiting", sum, waiting), levels * sums);
        format!("{start} + blockIdx.x * {}", printer.size("waiting_each", each as isize))
    } else {
        printer.text.line("const i32 job = blockIdx.x;");
        "nullptr".into()
    };
    printer.coordinates(splits);
    [("m", m), ("n", n), ("k", k), ("span", span)]
        .iter()
        .for_each(|&(name, size)| drop(printer.size(name, size as isize)));
    put!(
        printer.text,
        "const int rows = least(m - row, {}ll), columns = least(n - column, {}ll);",
        tile.rows,
        tile.columns
    );

    let panels = Panel::both(matmul, &tile, places, printer.program.architecture);
    panels.iter().for_each(|panel| printer.panel(panel));
    let (unit, add) = (printer.unit(), printer.program.formulas.name(Pointwise::Op(Op::Add), sum));
    let (threads, stages, merges, pitch) = (tile.threads(), tile.stages, levels > 0, tile.pitch(sum));
    put!(
        printer.text,
        "multiply_tile<{unit}, {threads}, {stages}, {PRODUCT_BLOCK}, {merges}, {pitch}, {}, {add}>(",
        type_of(sum)
    );
    put!(printer.text, "    left, right, least(k - split * span, span), shared, {waiting});");
    match partial {
        Some(partial) => printer.store_split(partial),
        None => printer.epilogue(places),
    }
    if merges {
        printer.text.line("}");
    }

    let Printer { parameters, text, .. } = printer;
    let on = if tile.unit == Unit::TensorCores { " on tensor cores" } else { "" };
    program.strategies.push(format!("product{on}: {jobs} tiles of {}×{}", tile.rows, tile.columns));
    program.launch(
        "product",
        Grid { blocks: [blocks, 1], threads, resident: Some(tile.resident) },
        parameters,
        &text,
    )?;
    let launch = program.launches.last_mut().expect("it was just added");
    (launch.shared_bytes, launch.starts_early) =
        (panel::shared_bytes(&panels, &tile, sum) as u32, choice.starts_early());
    partial.map_or(Ok(()), |partial| {
        let places = [&[partial], &places[1..]].concat();
        split::print(program, &epilogue::after_splits(matmul, splits), &places)
    })
}

impl Printer<'_> {
    /// A size or a stride, as a parameter.
    fn size(&mut self, name: &str, value: isize) -> String {
        self.parameters.size(name, DType::I64, value as i64)
    }

    /// What the batch's indices add to a position with these strides.
    fn in_batch(&mut self, name: &str, strides: &[isize]) -> String {
        let term = |(axis, &stride)| format!(" + x{axis} * {}", self.size(&format!("{name}_{axis}"), stride));
        strides.iter().enumerate().map(term).collect()
    }

    /// Declares the job's first row and column, its split, and its indices in the batch: `x0`, `x1`, ….
    fn coordinates(&mut self, splits: usize) {
        let Printer { matmul: Matmul { m, n, batch, .. }, tile: Tile { rows, columns, .. }, parameters, text, .. } =
            self;
        let mut peel = |name: &str, extent| parameters.divisor(name, DType::I32, extent) + ".peel(rest)";
        text.line("i32 rest = job;");
        put!(text, "const i64 column = (i64){} * {columns};", peel("across", n.div_ceil(*columns)));
        put!(text, "const i64 row = (i64){} * {rows};", peel("down", m.div_ceil(*rows)));
        put!(text, "const i64 split = {};", peel("splits", splits));
        for (axis, &extent) in batch.iter().enumerate().rev() {
            put!(text, "const i64 x{axis} = {};", peel(&format!("extent{axis}"), extent));
        }
    }

    /// The type that multiplies the stages. It brings in the fixed parts of the source.
    fn unit(&mut self) -> String {
        let (Tile { own: [rows, columns], terms, unit, .. }, sum) = (self.tile, self.matmul.dtype.compute());
        let shape = format!("LeftStage, RightStage, {rows}, {columns}, {terms}, {}", type_of(sum));
        let (program, conjugates) = (&mut *self.program, [self.matmul.left.conjugate, self.matmul.right.conjugate]);
        program.include(include_str!("../../cu/product/panel.cu"));
        program.include(include_str!("../../cu/product/tile.cu"));
        if unit == Unit::TensorCores {
            program.include(MMA);
            program.include(include_str!("../../cu/product/tensor.cu"));
            let [left, right] = conjugates.map(|conjugate| conjugate && sum.is_complex());
            return format!("TensorCores<{shape}, {left}, {right}>");
        }
        program.include(include_str!("../../cu/product/chains.cu"));
        let [left, right] = conjugates.map(|conjugate| match conjugate {
            true => program.formulas.name(Pointwise::Op(Op::Conj), sum),
            false => format!("widen<{}>", type_of(sum)),
        });
        format!("Chains<{shape}, {}, {left}, {right}>", program.formulas.name(Pointwise::Op(Op::Fma), sum))
    }
}

impl Program {
    /// The bytes that [`Program::tensor_core_check`] writes.
    pub const VERDICTS: usize = 256 * 32;

    /// Compares the tensor cores with the chain of `fma`, and writes 1 at its one pointer for each thread that found
    /// them to agree.
    pub fn tensor_core_check(architecture: u32) -> Result<Program> {
        let (mut program, mut parameters, mut text) =
            (Program::empty(architecture), Parameters::default(), Text::default());
        program.include(MMA);
        program.include(include_str!("../../cu/product/check.cu"));
        let verdicts = parameters.pointer("verdicts", DType::U32, Place::pointer(0, 16));
        put!(
            text,
            "((unsigned char*){verdicts})[blockIdx.x * 32 + threadIdx.x] = mma_is_the_chain<1>() & mma_is_the_chain<2>();"
        );
        let grid = Grid { blocks: [Program::VERDICTS / 32, 1], threads: 32, resident: None };
        program.launch("check", grid, parameters, &text).map(|()| program)
    }
}
