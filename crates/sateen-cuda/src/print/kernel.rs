//! Prints a fused kernel.
//!
//! A value is an array with one element for each slot of the dimensions down to its level, in row-major order. All
//! loops over slots are written out or unrolled, so the arrays are registers. The reductions that can run together make one pass
//! over their level. Values inside a pass that loops are computed again by the next; otherwise they are kept.

use sateen_math::DType;
use sateen_plan::kernel::{Action, Instruction, Value};
use sateen_plan::reducer::Reducer;
use sateen_plan::{Kernel, Result};

use super::dimension::Dimension;
use super::halves::{self, Half};
use super::schedule::{SHALLOW_ROUNDS, Schedule};
use super::text::{Text, list, literal, put, type_of};
use super::{Grid, Parameters, Place, Program, reducer};

/// The most operations of a loop over slots that is written out. A longer one compiles quicker if it is simplified
/// before it is unrolled, and so do those of reductions and of packed pairs.
const MAX_WRITTEN_OUT: usize = 160;

/// Prints a kernel. Where its schedule splits level 1, each split stores one element after the one before.
pub fn print(program: &mut Program, kernel: &Kernel, places: &[Place], schedule: &Schedule) -> Result<()> {
    let (parameters, text) = body(program, kernel, places, schedule, ["blockIdx.x", "threadIdx.x"]);
    program.strategies.push(schedule.describe());
    let grid = Grid { blocks: schedule.grid(), threads: schedule.threads(), resident: None };
    program.launch_in_clusters(schedule.kind, grid, schedule.cluster(), parameters, &text)
}

/// A kernel's parameters and statements, given the expressions for the numbers of the block and the thread.
pub fn body(
    program: &mut Program,
    kernel: &Kernel,
    places: &[Place],
    schedule: &Schedule,
    [block, thread]: [&'static str; 2],
) -> (Parameters, Text) {
    let mut printer = Printer {
        halves: halves::find(&kernel.body.instructions, program.architecture),
        parameters: Parameters::with_scalars_from(program.first_scalar),
        block,
        thread,
        program,
        kernel,
        places,
        schedule,
        index: index_type(kernel, 0),
        phases: kernel.body.phases(),
        known: vec![false; kernel.body.instructions.len()],
        entered: Vec::new(),
        reducers: Vec::new(),
        text: Text::default(),
    };
    printer.body();
    (printer.parameters, printer.text)
}

/// `i32` if that holds every position, even one that is `shifted` so far, and every index with room to overshoot the end.
pub(super) fn index_type(kernel: &Kernel, shifted: usize) -> DType {
    let reach = |strides: &[isize]| -> u128 {
        kernel
            .axes
            .iter()
            .zip(strides)
            .map(|(axis, stride)| (axis.extent as u128 - 1) * stride.unsigned_abs() as u128)
            .sum()
    };
    let small = (0..kernel.levels()).all(|level| kernel.iterations(level) <= 1 << 29)
        && kernel.accesses.iter().all(|access| reach(&access.strides) + (shifted as u128) < 1 << 31);
    if small { DType::I32 } else { DType::I64 }
}

pub(super) struct Printer<'a> {
    pub program: &'a mut Program,
    pub kernel: &'a Kernel,
    pub places: &'a [Place],
    pub schedule: &'a Schedule,
    /// The expressions for the numbers of the block and of the thread within it.
    pub block: &'static str,
    pub thread: &'static str,

    /// The type of indices and positions.
    pub index: DType,
    phases: Vec<usize>,
    /// The values that are in scope.
    pub known: Vec<bool>,
    pub halves: Vec<Option<Half>>,
    /// The levels whose slots have their indices.
    entered: Vec<usize>,
    /// The reductions whose types are defined.
    reducers: Vec<Value>,
    pub parameters: Parameters,
    pub text: Text,
}

impl<'a> Printer<'a> {
    fn instruction(&self, value: Value) -> &'a Instruction {
        &self.kernel.body.instructions[value]
    }

    /// The dimensions down to `level`, with their numbers.
    pub fn dimensions(&self, level: usize) -> impl Iterator<Item = (usize, &'a Dimension)> + use<'a> {
        self.schedule.dimensions.iter().enumerate().filter(move |(_, dimension)| dimension.level <= level)
    }

    /// The number and the dimension of a reduced level.
    fn reduced(&self, level: usize) -> (usize, &'a Dimension) {
        self.dimensions(level).last().expect("every level has a dimension")
    }

    /// The length of a value's array at `level`.
    pub fn slots(&self, level: usize) -> usize {
        self.dimensions(level).map(|(_, dimension)| dimension.slots()).product()
    }

    /// The element of `value` for the slot `s` of `level`.
    pub fn operand(&mut self, value: Value, level: usize) -> String {
        self.element(value, level, "s")
    }

    /// The same for any slot.
    pub fn element(&mut self, value: Value, level: usize, slot: &str) -> String {
        let instruction = self.instruction(value);
        match (&instruction.action, self.slots(level) / self.slots(instruction.level)) {
            (Action::Scalar(number), _) => self.parameters.scalar(*number, instruction.dtype),
            (Action::Constant(constant), _) => literal(*constant),
            (_, 1) => format!("v{value}[{slot}]"),
            (_, inside) => format!("v{value}[{slot} / {inside}]"),
        }
    }

    fn body(&mut self) {
        if self.schedule.cluster() > 1 {
            self.start_cluster();
        }
        self.shares();
        self.enter(0, "0");
        let stores = &self.kernel.body.stores;
        self.values(0, stores.iter().map(|store| store.value));
        for level in [1, 0] {
            let numbers: Vec<usize> = (0..stores.len()).filter(|&number| stores[number].level == level).collect();
            if numbers.is_empty() {
                continue;
            }
            self.pass(level, |printer| {
                printer.values(level, numbers.iter().map(|&number| stores[number].value));
                if printer.schedule.dimensions.iter().any(|deeper| deeper.level > level && deeper.lanes > 1) {
                    // Other lanes load what the leading one is about to overwrite.
                    printer.text.line("__syncwarp();");
                }
                numbers.iter().for_each(|&number| printer.store(number));
            });
        }
    }

    fn enter(&mut self, level: usize, round: &str) {
        self.entered.push(level);
        for (d, dimension) in self.dimensions(level).filter(|(_, dimension)| dimension.level == level) {
            if level > 0 {
                self.take(d, &format!("d{d}.enter({round})"));
            }
            self.coordinates(d, dimension);
        }
    }

    /// Prints `inside` for each tile of a level.
    fn pass(&mut self, level: usize, inside: impl FnOnce(&mut Self)) {
        let (d, dimension) = self.reduced(level);
        if dimension.rounds.is_none() {
            if !self.entered.contains(&level) {
                self.enter(level, "0");
            }
            return inside(self);
        }
        let outside = (self.known.clone(), self.entered.clone());
        self.text.line("#pragma unroll 1");
        put!(self.text, "for ({} round{d} = 0; round{d} < d{d}.rounds; ++round{d}) {{", type_of(self.index));
        self.enter(level, &format!("round{d}"));
        inside(self);
        self.text.line("}");
        (self.known, self.entered) = outside;
    }

    /// Brings into scope every value of `level` that `wanted` depend on. Those of lower levels are in scope already.
    fn values(&mut self, level: usize, wanted: impl IntoIterator<Item = Value>) {
        let mut needed = vec![false; self.known.len()];
        wanted.into_iter().for_each(|value| needed[value] = true);
        for value in (0..needed.len()).rev() {
            needed[value] &= !self.known[value];
            if needed[value] {
                self.instruction(value).action.operands().iter().for_each(|&operand| needed[operand] = true);
            }
        }
        let mut values: Vec<Value> =
            (0..needed.len()).filter(|&v| needed[v] && self.instruction(v).level == level).collect();
        values.retain(|&value| !matches!(self.instruction(value).action, Action::Scalar(_) | Action::Constant(_)));
        // A phase starts with its reductions. Loads go next, so that they are all in flight together.
        let stage = |value: Value| match self.instruction(value).action {
            Action::Reduce(..) => (self.phases[value], Stage::Reduce),
            Action::Load { shift: None, .. } => (self.phases[value], Stage::Load),
            _ => (self.phases[value], Stage::Compute),
        };
        let mut staged: Vec<_> = values.into_iter().map(|value| (stage(value), value)).collect();
        staged.sort();
        for group in staged.chunk_by(|a, b| a.0 == b.0) {
            let values: Vec<Value> = group.iter().map(|&(_, value)| value).collect();
            let arrays =
                values.iter().map(|&v| format!("{} v{v}[{}];", type_of(self.instruction(v).dtype), self.slots(level)));
            arrays.collect::<Vec<_>>().chunks(8).for_each(|line| self.text.line(line.join(" ")));
            match group[0].0.1 {
                Stage::Reduce => self.reduce(level, &values),
                Stage::Load => self.load(level, &values),
                Stage::Compute => {
                    let paired: Vec<bool> = (0..self.known.len()).map(|v| self.pairs_of(v).is_some()).collect();
                    values.chunk_by(|_, &next| !paired[next]).for_each(|values| self.compute(level, values));
                }
            }
            values.iter().for_each(|&value| self.known[value] = true);
        }
    }

    /// Prints one loop over the slots. Only the first value may have pairs.
    fn compute(&mut self, level: usize, values: &[Value]) {
        if let Some(dtype) = self.pairs_of(values[0]) {
            self.round_pairs(&format!("h{}", values[0]), values[0], dtype, level);
        }
        let (mut outside, mut cost) = (std::mem::take(&mut self.text), 0);
        for &value in values {
            let expression = match &self.instruction(value).action {
                _ if self.pairs_of(value).is_some() => format!("h{value}.get(s)"),
                Action::Index(access) => self.index_value(*access, level),
                Action::Load { shift: Some(shift), .. } => self.gather(value, *shift, &mut outside),
                Action::Apply(function, operands) => {
                    let dtype = self.instruction(operands[operands.len() - 1]).dtype;
                    let operands: Vec<String> = operands.iter().map(|&operand| self.operand(operand, level)).collect();
                    cost += function.cost() as usize;
                    self.program.formulas.call(*function, dtype, &operands)
                }
                Action::Part(reduction, 2) if self.is_moments(*reduction) => {
                    let (d, dimension) = self.reduced(level + 1);
                    match dimension.clustered {
                        true => format!("end{d}"),
                        false => format!("least(d{d}.block_left, {} * d{d}.stretch)", dimension.warps),
                    }
                }
                Action::Part(reduction, part) => format!("r{reduction}[s].p{part}"),
                other => unreachable!("{other:?} is not computed"),
            };
            put!(self.text, "v{value}[s] = {expression};");
            self.known[value] = true;
        }
        let body = std::mem::replace(&mut self.text, outside);
        self.each_slot(level, cost, body.as_str());
    }

    /// Prints `lines`, of about `cost` operations, for each slot `s` of a level.
    pub fn each_slot(&mut self, level: usize, cost: usize, lines: &str) {
        let slots = self.slots(level);
        if cost * slots <= MAX_WRITTEN_OUT && self.kernel.levels() == 1 && self.halves.iter().all(Option::is_none) {
            return super::text::for_slots(&mut self.text, 0..slots, lines);
        }
        put!(self.text, "EACH(s, {slots}) {{");
        lines.lines().for_each(|line| self.text.line(line));
        self.text.line("}");
    }

    /// `Moments` carries no count in its state.
    fn is_moments(&self, value: Value) -> bool {
        matches!(self.instruction(value).action, Action::Reduce(Reducer::Moments, _))
    }

    /// The name of a reduction's type, which is defined on first use.
    fn reducer(&mut self, value: Value) -> String {
        let (name, instruction) = (format!("Reducer{}_{value}", self.program.launches.len()), self.instruction(value));
        if let (Action::Reduce(reducer, _), false) = (&instruction.action, self.reducers.contains(&value)) {
            self.reducers.push(value);
            reducer::define(self.program, &name, reducer, instruction.dtype);
        }
        name
    }

    /// Runs reductions of the next level down to `level`, in one pass, and gives every thread the results.
    fn reduce(&mut self, level: usize, values: &[Value]) {
        let ((d, dimension), results, slots) = (self.reduced(level + 1), self.slots(level), self.slots(level + 1));
        let reductions: Vec<(Value, String)> = values.iter().map(|&value| (value, self.reducer(value))).collect();
        for (value, reducer) in &reductions {
            put!(self.text, "{reducer}::State r{value}[{results}] = {{}};");
            if let Some(rounds) = dimension.rounds {
                let depth = rounds.max(SHALLOW_ROUNDS).ilog2().next_multiple_of(4);
                put!(self.text, "Carries<{reducer}, {results}, {depth}> carries{value};");
            }
        }
        self.pass(level + 1, |printer| {
            let body = &printer.kernel.body;
            printer.values(level + 1, values.iter().flat_map(|&v| body.instructions[v].action.operands()).copied());
            for (value, reducer) in &reductions {
                let operands = body.instructions[*value].action.operands();
                let operands = if printer.is_moments(*value) { &operands[..2] } else { operands };
                let state = list(operands.iter().map(|&operand| printer.operand(operand, level + 1)));
                put!(printer.text, "{reducer}::State e{value}[{slots}];");
                put!(printer.text, "EACH(s, {slots}) e{value}[s] = {{{state}}};");
                put!(printer.text, "fold<{reducer}, {results}>(d{d}, e{value}, r{value});");
                if dimension.rounds.is_some() {
                    put!(printer.text, "carries{value}.push(d{d}, round{d}, r{value});");
                }
            }
        });

        if dimension.clustered {
            self.across_cluster(d, &reductions);
        } else if dimension.warps == 1 {
            values.iter().for_each(|value| put!(self.text, "spread<{results}>(d{d}, r{value});"));
        } else {
            let threads = self.schedule.threads();
            for (value, reducer) in &reductions {
                put!(self.text, "__shared__ Board<{reducer}, {results}, decltype(d{d}), {threads}> board{value};");
                put!(self.text, "board{value}.post(d{d}, r{value});");
            }
            self.text.line("__syncthreads();");
            if self.kernel.body.is_splittable() {
                put!(self.text, "if (d{d}.warp != 0) return;");
            }
            values.iter().for_each(|value| put!(self.text, "board{value}.collect(d{d}, r{value});"));
        }
        values.iter().for_each(|value| put!(self.text, "EACH(s, {results}) v{value}[s] = r{value}[s].p0;"));
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Reduce,
    Load,
    Compute,
}
