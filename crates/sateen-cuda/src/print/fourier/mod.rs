//! Fourier transforms: a kernel for each pass, printed as calls of `stage` in `cu/fourier.cu`.
//!
//! Every other step is a function of an element's position, `x1`, `x2` and so on, that calls the one before. So it costs no
//! exchange: it happens as the next stage reads, or as the last one writes.

mod block;
mod butterflies;

use sateen_math::{Complex, DType, Scalar};
use sateen_plan::Result;
use sateen_plan::fourier::{Array, Factors, Fourier, Pass, Side, Stage, Step};

use super::text::{Text, literal, put, type_of};
use super::{Grid, Parameters, Place, Program};
use block::{Block, stages};

pub fn print(program: &mut Program, task: &Fourier, places: &[Place]) -> Result<()> {
    let (part, passes, workspace) = (task.dtype.real(), task.passes(), program.reserve(task.workspace()));
    program.include(include_str!("../../cu/fourier.cu"));
    let mut distinct = Vec::from_iter(passes.iter().flat_map(stages));
    distinct.sort_by_key(|stage| stage.radix);
    distinct.dedup_by_key(|stage| stage.radix);
    distinct.into_iter().for_each(|stage| butterflies::print(&mut program.kernels, stage, part));

    let (mut table, architecture) = (Vec::new(), program.architecture);
    let printed = Vec::from_iter(passes.iter().map(|pass| {
        let block = Block::new(pass, 2 * part.size(), architecture);
        let (parameters, text) = Default::default();
        let mut printer = Printer { pass, part, block, table: &mut table, parameters, text, steps: 0, shared: 0 };
        printer.rows(pass.sides.map(|side| match side.array {
            Array::Source => places[0],
            Array::Destination => places[1],
            Array::Workspace => workspace,
        }));
        printer.steps();
        (printer.block, printer.parameters, printer.text, printer.shared)
    }));

    // The comment makes the source, by which modules are cached, settle the table.
    put!(program.kernels, "// The factors for length {}, {:?}.", task.transform.length, task.transform.form);
    put!(
        program.kernels,
        "extern \"C\" {{ __device__ __align__(256) Point<{}> table[{}]; }}",
        type_of(part),
        table.len().max(1)
    );
    let parts = table.iter().flat_map(|factor| [factor.re, factor.im]);
    program.table = match part {
        DType::F32 => parts.flat_map(|part| (part as f32).to_le_bytes()).collect(),
        _ => parts.flat_map(f64::to_le_bytes).collect(),
    };
    for (pass, (Block { rows, threads, resident, .. }, parameters, text, shared)) in passes.iter().zip(printed) {
        let blocks = pass.rows().div_ceil(rows);
        program.strategies.push(format!("fourier: {blocks} blocks of {rows} rows, with {threads} threads for each"));
        let grid = Grid { blocks: [blocks, 1], threads: rows * threads, resident: Some(resident) };
        program.launch("fourier", grid, parameters, &text)?;
        program.launches.last_mut().expect("it was just added").shared_bytes = (shared * 2 * part.size()) as u32;
    }
    Ok(())
}

struct Printer<'a> {
    pass: &'a Pass,
    part: DType,
    block: Block,
    /// The factors of all passes.
    table: &'a mut Vec<Complex<f64>>,
    parameters: Parameters,
    text: Text,
    /// The number of the latest function of a position.
    steps: usize,
    /// The numbers in shared memory.
    shared: usize,
}

impl Printer<'_> {
    /// The steps after the last stage.
    fn tail(&self) -> &[Step] {
        self.pass.steps.rsplit(|step| matches!(step, Step::Stage(_))).next().unwrap_or_default()
    }

    /// Whether the last stage writes to memory itself. A split needs other threads' outputs.
    fn ends_with_stage(&self) -> bool {
        !self.tail().iter().any(|step| matches!(step, Step::Split(_)))
    }

    /// Prints where a thread sits and finds its row, as `seat0` and `row0` for reading and `seat1` and `row1` for writing,
    /// and the functions `x0` and `store` that reach that row's elements.
    fn rows(&mut self, places: [Place; 2]) {
        if stages(self.pass).count() == 1 && self.ends_with_stage() {
            self.block.across[1] = self.block.across[0];
        }
        let Printer { pass, part, block, parameters, text, .. } = self;
        let real = type_of(*part);
        put!(text, "using P = Point<{real}>;");
        text.line("P* const tile = (P*)dynamic_shared;");
        let all = parameters.size("rows", DType::I64, pass.rows() as i64);
        let mut is_packed = [false; 2];
        for (side, Side { offset, stride, imaginary, .. }) in pass.sides.into_iter().enumerate() {
            let place = places[side].advanced(offset, *part);
            let is_even = pass.axes.iter().map(|axis| axis.strides[side]).chain([stride]).all(|stride| stride % 2 == 0);
            is_packed[side] = imaginary == Some(1) && is_even && place.alignment >= 2 * part.size();
            put!(text, "const Seat<{}, {}, {}> seat{side}{{}};", block.rows, block.threads, block.across[side]);
            put!(text, "const i64 number{side} = (i64)blockIdx.x * {} + seat{side}.row;", block.rows);
            put!(text, "i64 rest{side} = least(number{side}, {all} - 1), picked{side} = 0, at{side};");
            put!(text, "{real}* row{side} = {};", parameters.pointer(&format!("array{side}"), *part, place));
            for (number, axis) in pass.axes.iter().enumerate().rev() {
                let position = match number {
                    0 => format!("rest{side}"),
                    _ => {
                        parameters.divisor(&format!("extent{number}"), DType::I64, axis.extent)
                            + &format!(".peel(rest{side})")
                    }
                };
                let stride = parameters.size(&format!("stride{number}_{side}"), DType::I64, axis.strides[side] as i64);
                let picks = if axis.picks_factors { format!(", picked{side} = at{side}") } else { String::new() };
                put!(text, "at{side} = {position}, row{side} += at{side} * {stride}{picks};");
            }
        }
        // Distances between neighbours are compiled in, which makes them part of each instruction.
        let mut distance = |name: String, value: isize| match value {
            1 | 2 => value.to_string(),
            _ => parameters.size(&name, DType::I64, value as i64),
        };
        let [(from, apart), (to, apart_again)] = [0, 1].map(|side| {
            let Side { stride, imaginary, .. } = pass.sides[side];
            let at = format!("row{side} + (i64)j * {}", distance(format!("step{side}"), stride));
            (at, imaginary.map(|imaginary| distance(format!("apart{side}"), imaginary)))
        });
        let swap = pass.sides.map(|side| if side.swapped { ".swapped()" } else { "" });
        let value = match apart {
            _ if is_packed[0] => "(*(const P*)at)".into(),
            apart => format!("P{{at[0], {}}}", apart.map_or("0".into(), |apart| format!("at[{apart}]"))),
        };
        put!(text, "const auto x0 = [&](int j) -> P {{ const {real}* at = {from}; return {value}{}; }};", swap[0]);
        let stores = match apart_again {
            _ if is_packed[1] => "*(P*)at = y".into(),
            apart => format!("at[0] = y.re{}", apart.map_or(String::new(), |apart| format!(", at[{apart}] = y.im"))),
        };
        let scale = literal(Scalar::new(pass.scale).cast(*part));
        let scaled = if pass.scale == 1.0 { String::new() } else { format!(".scaled({scale})") };
        put!(
            text,
            "const auto store = [&](int j, P x) {{ {real}* at = {to}; const P y = x{}{scaled}; {stores}; }};",
            swap[1]
        );
    }

    fn steps(&mut self) {
        let (pass, threads, count) = (self.pass, self.block.threads, self.pass.sides[1].count);
        let (body, tail) = pass.steps.split_at(pass.steps.len() - self.tail().len());
        // The stage before, if it left the elements out of order, as the function that reads them for the next.
        let mut unordered: Option<String> = None;
        let writers = usize::from(self.ends_with_stage());
        let last_seat = stages(pass).count() - writers;
        let mut done = 0;
        for step in body {
            let &Step::Stage(stage @ Stage { radix, groups, stride }) = step else {
                self.pointwise(step, 0);
                continue;
            };
            let [seat, next] = [done, done + 1].map(|number| usize::from(number == last_seat));
            let read = unordered.take().unwrap_or(format!("x{}(b + ahead)", self.steps));
            let factors = (1..radix).flat_map(|k| (0..groups).map(move |group| stage.factor(group, k)));
            let factors = if groups > 1 { self.stored(factors.collect()) } else { "table".into() };
            if seat == 1 {
                self.text.line("if (number1 >= rows) return;");
            }
            let waits = done > 0 && seat == 0;
            put!(self.text, "stage<{radix}, {groups}, {stride}, {threads}, {waits}>(seat{seat}.thread, {factors},");
            put!(self.text, "[&](int b, int ahead) {{ return {read}; }}, [&](int b, int k, P y) {{");
            if seat == 1 {
                put!(self.text, "if (k * {stride} + b >= {count}) return;");
                self.function("return y;");
                tail.iter().for_each(|step| self.pointwise(step, 1));
                put!(self.text, "store(k * {stride} + b, x{}(k * {stride} + b));", self.steps);
                return self.text.line("});");
            }
            let block::Exchange { pitch, row_pitch } =
                self.block.exchange(&stage, [0, next].map(|at| self.block.across[at]));
            self.shared = self.shared.max(self.block.rows * row_pitch);
            put!(self.text, "tile[seat0.row * {row_pitch} + k * {pitch} + b] = y;");
            self.text.line("});");
            self.text.line("__syncthreads();");
            let row = format!("seat{next}.row * {row_pitch}");
            match groups {
                1 => self.function(&format!("return tile[{row} + j];")),
                _ => unordered = Some(format!("tile[{row} + place<{radix}, {stride}, {pitch}>(b) + ahead / {radix}]")),
            }
            done += 1;
        }
        tail.iter().for_each(|step| self.pointwise(step, 1));
        self.text.line("if (number1 >= rows) return;");
        put!(
            self.text,
            "rounds<{count}, {threads}>(seat1.thread, [&](int, int j) {{ store(j, x{}(j)); }});",
            self.steps
        );
    }

    /// Defines the next function of a position `j`.
    fn function(&mut self, body: &str) {
        self.steps += 1;
        put!(self.text, "const auto x{} = [&](int j) -> P {{ {body} }};", self.steps);
    }

    /// A step that is no stage, for the row of this seat.
    fn pointwise(&mut self, step: &Step, seat: usize) {
        let x = format!("x{}", self.steps);
        let body = match step {
            Step::Multiply(Factors { values, rows, count, period }, length) => {
                let mut factors = self.stored(values.clone());
                if *rows > 1 {
                    factors += &format!(" + (u32)picked{seat} / {period} % {rows} * {count}");
                }
                match length > count {
                    // A read that no branch guards can start beside the others.
                    true => format!(
                        "const int i = least(j, {count} - 1); const P y = {x}(i) * factor({factors} + i); \
                         return j < {count} ? y : P{{0, 0}};"
                    ),
                    false => format!("return {x}(j) * factor({factors} + j);"),
                }
            }
            Step::Split(Factors { values, count, .. }) => {
                let (factors, half) = (self.stored(values.clone()), count - 1);
                format!("return fold({x}(j == {half} ? 0 : j), {x}(j == 0 ? 0 : {half} - j), factor({factors} + j));")
            }
            Step::Merge(Factors { values, count, .. }) => {
                format!("return fold({x}({count} - j), {x}(j), factor({} + j));", self.stored(values.clone()))
            }
            Step::Mirror(length) => {
                format!("const P y = {x}(least(j, {length} - j)); return j <= {length} / 2 ? y.conjugate() : y;")
            }
            Step::MakeReal(at) => format!("const P y = {x}(j); return j == {at} ? P{{y.re, 0}} : y;"),
            Step::Stage(_) => unreachable!("a stage is no function of one position"),
        };
        self.function(&body);
    }

    /// Adds factors to the table, and gives their address. Bluestein's second transform does not share the first one's:
    /// the compiler would keep those from one to the other, and run out of registers.
    fn stored(&mut self, factors: Vec<Complex<f64>>) -> String {
        /// A warp's read starts at a cache line.
        const ALIGNMENT: usize = 16;
        let start = self.table.len();
        self.table.extend(factors);
        self.table.resize(self.table.len().next_multiple_of(ALIGNMENT), Complex::default());
        format!("table + {start}")
    }
}
