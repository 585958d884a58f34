//! Prints a matrix product from the parts in `cu/product/`. Each block of threads makes one tile of the result.
//!
//! [`choice`] picks one of the shapes in [`tile`], [`panel`] prints how an operand is fetched, and [`epilogue`] what
//! becomes of the sums. Where the result is small, the terms are *split* across the grid too, and a reduction sums the
//! splits.

mod check;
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
    ensure!(jobs <= MAX_GRID[0], Memory, "matmul: {jobs} tiles are more than a GPU can launch");
    let (sum, panels) = (matmul.dtype.compute(), Panel::both(matmul, &tile, places, program.architecture));
    let levels = matmul.k.min(span).div_ceil(PRODUCT_BLOCK).next_power_of_two().ilog2() as usize;
    let sums = tile.sums_per_thread() * tile.threads();
    let blocks = if levels > 0 { jobs.min(LEVEL_BYTES / sums / sum.size()) } else { jobs };
    let waiting = (levels > 0).then(|| program.reserve(blocks * levels * sums * sum.size()));
    let partial = (splits > 1).then(|| program.reserve(splits * matmul.results() * sum.size()));

    let parameters = Parameters::with_scalars_from(program.first_scalar);
    let mut printer = Printer { program, matmul, tile, parameters, text: Text::default() };
    let waiting = waiting.map(|waiting| {
        printer.parameters.word("jobs", jobs as u32);
        printer.text.line("for (u32 job = blockIdx.x; job < jobs; job += gridDim.x) {");
        printer.text.line("__syncthreads();");
        let start = printer.parameters.pointer("waiting", sum, waiting);
        format!("{start} + blockIdx.x * {}", printer.size("waiting_each", (levels * sums) as isize))
    });
    printer.coordinates(if waiting.is_some() { "job" } else { "blockIdx.x" }, &choice);
    panels.iter().for_each(|panel| printer.panel(panel));
    printer.multiply(waiting.as_deref());
    match partial {
        Some(partial) => printer.store_split(partial),
        None => printer.epilogue(places),
    }
    if waiting.is_some() {
        printer.text.line("}");
    }

    let Printer { parameters, text, .. } = printer;
    let on = if tile.unit == Unit::TensorCores { " on tensor cores" } else { "" };
    program.strategies.push(format!("product{on}: {jobs} tiles of {}×{}", tile.rows, tile.columns));
    let grid = Grid { blocks: [blocks, 1], threads: tile.threads(), resident: Some(tile.resident) };
    program.launch("product", grid, parameters, &text)?;
    let launch = program.launches.last_mut().expect("it was just added");
    launch.shared_bytes = panel::shared_bytes(&panels, &tile, sum) as u32;
    launch.starts_early = choice.starts_early();
    partial.map_or(Ok(()), |partial| {
        split::print(program, &epilogue::after_splits(matmul, splits), &[&[partial], &places[1..]].concat())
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

    /// Declares a job's first row and column, how many it has of each, its split and that split's terms, and its indices
    /// in the batch: `x0`, `x1`, ….
    fn coordinates(&mut self, job: &str, &Choice { tile: Tile { rows, columns, .. }, span, splits, .. }: &Choice) {
        let &Matmul { m, n, k, ref batch, .. } = self.matmul;
        let sizes = [("m", m), ("n", n), ("k", k), ("span", span)];
        let [all_rows, all_columns, k, span] = sizes.map(|(name, size)| self.size(name, size as isize));
        let Printer { parameters, text, .. } = self;
        let mut peel = |name: &str, extent| parameters.divisor(name, DType::I32, extent) + ".peel(rest)";
        put!(text, "i32 rest = {job};");
        put!(text, "const i64 column = (i64){} * {columns};", peel("across", n.div_ceil(columns)));
        put!(text, "const i64 row = (i64){} * {rows};", peel("down", m.div_ceil(rows)));
        put!(text, "const i64 split = {};", peel("splits", splits));
        for (axis, &extent) in batch.iter().enumerate().rev() {
            put!(text, "const i64 x{axis} = {};", peel(&format!("extent{axis}"), extent));
        }
        put!(text, "const int rows = least({all_rows} - row, {rows}ll);");
        put!(text, "const int columns = least({all_columns} - column, {columns}ll);");
        put!(text, "const int terms = least({k} - split * {span}, {span});");
    }

    /// Leaves the job's sums in `shared`. If it has several blocks, `waiting` is the address of its scratch memory.
    fn multiply(&mut self, waiting: Option<&str>) {
        let (tile, sum, unit) = (self.tile, self.matmul.dtype.compute(), self.unit());
        let (kind, add) = (type_of(sum), self.program.formulas.name(Pointwise::Op(Op::Add), sum));
        let (threads, stages, merges, pitch) = (tile.threads(), tile.stages, waiting.is_some(), tile.pitch(sum));
        put!(self.text, "{kind}* const shared = ({kind}*)dynamic_shared;");
        put!(
            self.text,
            "multiply_tile<{unit}, {threads}, {stages}, {PRODUCT_BLOCK}, {merges}, {pitch}, {kind}, {add}>("
        );
        put!(self.text, "    left, right, terms, shared, {});", waiting.unwrap_or("nullptr"));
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
