//! A plan as functions: one for each launch, `run` to call those in order, and `check` to try the example.

use rustc_hash::FxHashMap;
use sateen_code::{Text, put};
use sateen_math::{DType, Scalar};
use sateen_plan::loops::{Repeat, Rows};
use sateen_plan::plan::{Pointer, Slot, Step};
use sateen_plan::{Plan, Task};

use crate::formulas::Formulas;
use crate::syntax::{Syntax, Type, infinity, stored};
use crate::writer::{Value, Writer};
use crate::{Data, Interface, Program, fourier, kernel, order, product};

/// All that lies between the prelude and the entry points.
pub fn definitions(syntax: &dyn Syntax, program: &Program, interface: &Interface<'_>, plan: &Plan) -> Text {
    let mut printer = Printer {
        syntax,
        formulas: Formulas::default(),
        before: Text::default(),
        steps: FxHashMap::default(),
        tables: FxHashMap::default(),
        loops: 0,
    };
    let ports = |is_used: fn(&crate::Port) -> bool| {
        interface.ports.iter().filter(move |(_, port)| is_used(port)).map(|(name, _)| name.clone())
    };
    let constants = Vec::from_iter(program.constants.iter().map(|(data, _)| printer.table(data)));
    let scope = Scope {
        inputs: ports(|port| port.before.is_some()).chain(constants).collect(),
        outputs: ports(|port| port.after.is_some()).collect(),
        arena: "scratch".into(),
        scalars: program.scalars.iter().map(|&scalar| Value::constant(syntax, scalar)).collect(),
        rows: Vec::new(),
    };
    let (mut run, names) = (Text::default(), Vec::from_iter(["scratch".to_owned()].into_iter().chain(ports(|_| true))));
    run.line(syntax.heading("@run", &Vec::from_iter(names.iter().map(|name| (name.clone(), Type::Address))), None));
    names.iter().for_each(|name| run.line(syntax.ignore(name)));
    run.line("@fence();");
    printer.plan(&mut run, plan, &scope);
    run.line("}\n");
    let check = printer.check(interface);
    let mut text = printer.formulas.text;
    [printer.before, run, check].iter().for_each(|part| text.append(part));
    text
}

/// What a plan's slots and scalars are in the code.
struct Scope {
    inputs: Vec<String>,
    outputs: Vec<String>,
    arena: String,
    scalars: Vec<Value>,
    /// The variables that number the rows of the loops around it.
    rows: Vec<String>,
}

struct Printer<'a> {
    syntax: &'a dyn Syntax,
    formulas: Formulas,
    /// The tables and the steps.
    before: Text,
    /// The number of each step's function by its text, so that equal steps share one.
    steps: FxHashMap<String, usize>,
    /// The number of each table by its entries' dtype and bytes, likewise.
    tables: FxHashMap<(DType, Vec<u8>), usize>,
    loops: usize,
}

impl Printer<'_> {
    /// The address of a constant array.
    fn table(&mut self, Data { dtype, bytes, .. }: &Data) -> String {
        let (count, part) = (self.tables.len(), stored(*dtype));
        let number = *self.tables.entry((part, bytes.clone())).or_insert(count);
        if number == count {
            let entries = Vec::from_iter(bytes.chunks(part.size()).map(|bytes| Scalar::from_bytes(part, bytes)));
            self.syntax.table(&mut self.before, &format!("@table{number}"), &entries);
        }
        format!("@at(@table{number}(), 0)")
    }

    fn address(
        &self,
        plan: &Plan,
        scope: &Scope,
        Pointer { slot, offsets }: &Pointer,
        mut bytes: Vec<String>,
    ) -> String {
        let start = match *slot {
            Slot::Input(number) => &scope.inputs[number],
            Slot::Output(number) => &scope.outputs[number],
            Slot::Temporary(number) => {
                bytes.push(plan.temporaries[number].to_string());
                &scope.arena
            }
        };
        let index = |scalar: usize| self.syntax.cast(&scope.scalars[scalar].parts[0], Type::Index);
        bytes.extend(offsets.iter().map(|offset| format!("{} * {}", offset.factor, index(offset.scalar))));
        bytes.retain(|bytes| bytes != "0");
        if bytes.is_empty() { start.clone() } else { format!("@at({start}, {})", bytes.join(" + ")) }
    }

    fn plan(&mut self, text: &mut Text, plan: &Plan, scope: &Scope) {
        for step in &plan.steps {
            match step {
                Step::Launch { task, pointers, scalars } => {
                    let scalars = Vec::from_iter(scalars.iter().map(|&number| scope.scalars[number].clone()));
                    let (name, used) = self.step(task, &scalars, &scope.rows);
                    let addresses = used.iter().map(|&number| self.address(plan, scope, &pointers[number], Vec::new()));
                    put!(text, "{name}({});", Vec::from_iter(addresses.chain(scope.rows.iter().cloned())).join(", "));
                    text.line("@fence();");
                }
                Step::Repeat(repeat) => self.repeat(text, plan, scope, repeat),
                Step::Check { .. } => unreachable!("an exported function checks no index"),
            }
        }
    }

    /// The function that runs a task, and the numbers of the pointers that it takes. After those it takes the `rows`.
    fn step(&mut self, task: &Task, scalars: &[Value], rows: &[String]) -> (String, Vec<usize>) {
        let (passes, part) = match task {
            Task::Fourier(task) => (task.passes(), task.dtype.real()),
            _ => (Vec::new(), DType::F64),
        };
        let factors = Vec::from_iter(fourier::tables(&passes, part).iter().map(|table| self.table(table)));
        let (syntax, mut writer) = (self.syntax, Writer::new(self.syntax, &mut self.formulas));
        match task {
            Task::Kernel(kernel) => kernel::write(&mut writer, kernel, 0, scalars),
            Task::Pieces(pieces) => pieces
                .iter()
                .for_each(|it| kernel::write(&mut writer, &it.kernel, it.pointers.start, &scalars[it.scalars.clone()])),
            Task::Matmul(matmul) => product::write(&mut writer, matmul, scalars),
            Task::Fourier(_) => fourier::write(&mut writer, &passes, part, &factors),
            Task::Cumulative(cumulative) => order::cumulative(&mut writer, cumulative),
            Task::Scatter(scatter) => order::scatter(&mut writer, scatter),
            Task::Sort(sort) => order::sort(&mut writer, sort),
            Task::Search(search) => order::search(&mut writer, search),
            // It has one step and carries nothing, so it is a kernel like any other.
            Task::Loop(looped) => kernel::write(&mut writer, &looped.kernel, 0, scalars),
            Task::Linalg(_) => unreachable!("it was refused"),
        }
        let mut used = Vec::from_iter(writer.pointers.values().map(|&(number, _)| number));
        used.sort_unstable();
        used.dedup();
        let addresses = used.iter().map(|number| (format!("p{number}"), Type::Address));
        let parameters = Vec::from_iter(addresses.chain(rows.iter().map(|row| (row.clone(), Type::Value(DType::I64)))));
        let mut body = Text::default();
        for (name, &(number, dtype)) in &writer.pointers {
            body.line(syntax.define(
                name,
                Type::Pointer(dtype),
                &syntax.cast(&format!("p{number}"), Type::Pointer(dtype)),
                false,
            ));
        }
        rows.iter().for_each(|row| body.line(syntax.ignore(row)));
        body.append(&writer.text);
        let count = self.steps.len();
        let number = *self.steps.entry(body.as_str().into()).or_insert(count);
        if number == count {
            self.before.line(syntax.heading(&format!("@step{number}"), &parameters, None));
            self.before.append(&body);
            self.before.line("}\n");
        }
        (format!("@step{number}"), used)
    }

    /// A loop over the rows. Each carried value is read through one variable, and written through another.
    fn repeat(&mut self, text: &mut Text, plan: &Plan, outer: &Scope, repeat: &Repeat) {
        let (syntax, number, last) = (self.syntax, self.loops, repeat.count - 1);
        let [step, row] = ["step", "row"].map(|stem| format!("{stem}_{number}"));
        let locate = |Rows { pointer, start, stride }: &Rows| {
            let within = (*stride != 0).then(|| format!("{stride} * {}", syntax.cast(&row, Type::Index)));
            self.address(plan, outer, pointer, [start.to_string()].into_iter().chain(within).collect())
        };
        let [old, new] = ["old", "new"]
            .map(|stem| Vec::from_iter((0..repeat.carried.len()).map(|n| format!("{stem}_{number}_{n}"))));
        for (old, turns) in old.iter().zip(&repeat.carried) {
            text.line(syntax.define(old, Type::Address, &locate(&turns.first), true));
        }
        text.line(syntax.counting(&step, &repeat.count.to_string()));
        let index = if repeat.reverse { format!("{last} - {step}") } else { step.clone() };
        text.line(syntax.define(&row, Type::Value(DType::I64), &syntax.cast(&index, Type::Value(DType::I64)), false));
        for (new, turns) in new.iter().zip(&repeat.carried) {
            let [even, odd] = turns.written.each_ref().map(locate);
            text.line(syntax.define(
                new,
                Type::Address,
                &syntax.select(&format!("({last} - {step}) % 2 == 0"), &even, &odd),
                false,
            ));
        }
        let scalar =
            |scalar: &Option<usize>| scalar.map_or(Value::real(DType::I64, row.clone()), |n| outer.scalars[n].clone());
        let scope = Scope {
            inputs: old.iter().cloned().chain(repeat.inputs.iter().map(locate)).collect(),
            outputs: new.iter().cloned().chain(repeat.outputs.iter().map(locate)).collect(),
            arena: self.address(plan, outer, &repeat.scratch, Vec::new()),
            scalars: repeat.scalars.iter().map(scalar).collect(),
            rows: [&outer.rows[..], std::slice::from_ref(&row)].concat(),
        };
        self.loops += 1;
        self.plan(text, &repeat.body, &scope);
        old.iter().chain([&row]).for_each(|name| text.line(syntax.ignore(name)));
        old.iter().zip(&new).for_each(|(old, new)| put!(text, "{old} = {new};"));
        text.line("}");
    }

    /// Runs the example in one block of memory: the scratch, and then each port that is written.
    fn check(&mut self, interface: &Interface<'_>) -> Text {
        let (mut end, mut addresses, mut copies, mut tests) =
            (interface.scratch_bytes, vec!["@at(memory, 0)".to_owned()], Vec::new(), Vec::new());
        for (_, port) in &interface.ports {
            let before = port.before.as_ref().map(|data| self.table(data));
            let Some(after) = &port.after else {
                addresses.extend(before);
                continue;
            };
            let (start, part, expected) = (end.next_multiple_of(8), after.dtype.real(), self.table(after));
            let (address, bytes) = (format!("@at(memory, {start})"), after.bytes.len());
            copies.extend(before.map(|before| format!("@copy({address}, {before}, {bytes});")));
            let (count, infinity) = (bytes / part.size(), self.syntax.literal(infinity(part)));
            tests.push(format!(
                "if (!@same({address}, {expected}, {count}, {}, {infinity})) {{ return false; }}",
                part.size()
            ));
            addresses.push(address);
            end = start + bytes;
        }
        let mut text = Text::default();
        text.line(self.syntax.heading("@check", &[], Some(Type::Value(DType::Bool))));
        text.line(self.syntax.memory("memory", end.div_ceil(8)));
        let run = format!("@run({});", addresses.join(", "));
        copies.iter().chain([&run]).chain(&tests).for_each(|line| text.line(line));
        text.line("return true;");
        text.line("}");
        text
    }
}
