//! Turns terms into the function that their key describes, plans it, and has the back end prepare its tasks.

use rustc_hash::FxHashMap;
use sateen_plan::binding::{Binding, Machine, Target};
use sateen_plan::function::Parameter;
use sateen_plan::linalg::Check;
use sateen_plan::loops::{Rows, Turns};
use sateen_plan::plan::{Pointer, Slot, Step};
use sateen_plan::{Plan, Result, Task, fusion};

use super::flatten::{Flat, alignment};
use crate::device::{Counter, Device};
use crate::node::{Array, Node};
use crate::plans::Executable;
use crate::term::{Destination, function_of};
use crate::views::Views;

impl Flat<'_> {
    /// Plans the assignments. The function's parameters are the inputs, and then the scalars.
    pub(super) fn plan(&self, machine: Machine) -> Plan {
        let numbers: FxHashMap<*const Node, usize> =
            self.numbers.iter().map(|&node| std::ptr::from_ref(node)).zip(self.inputs.len()..).collect();
        let mut results: Vec<_> = self.assignments.iter().map(|assignment| &assignment.value).collect();
        let mut targets = Vec::new();
        for assignment in self.assignments {
            let existing = |array: &Array, positions| Target::Existing {
                dtype: array.dtype,
                layout: array.layout.clone(),
                aliases: self.aliases(array),
                positions,
            };
            targets.push(match &assignment.destination {
                Destination::Fresh => Target::Fresh,
                Destination::Existing(array) => existing(array, None),
                Destination::Scatter(array, positions, combine) => {
                    results.push(positions);
                    existing(array, Some((results.len() - 1, *combine)))
                }
            });
        }
        let (builder, results) = function_of(results, |term| {
            term.read().and_then(|array| self.input(array)).or_else(|| numbers.get(&term.0.id()).copied())
        });
        let arrays = self.inputs.iter().map(|array| array.0.as_parameter());
        let scalars = self.numbers.iter().map(|node| Parameter { dtype: node.dtype, shape: node.shape.clone() });
        let inputs = self.inputs.iter().map(|array| array.layout.clone()).collect();
        let binding = Binding { inputs, targets, carried: 0, machine };
        fusion::plan(builder.finish(arrays.chain(scalars).collect(), results), &binding)
    }
}

/// Each task of a plan, with the alignment of each of its pointers. Those of a loop's body come once, in its place.
pub(super) fn launches<'p>(plan: &'p Plan, flat: &Flat<'_>) -> Vec<(&'p Task, Vec<usize>)> {
    let inputs = Vec::from_iter(flat.inputs.iter().map(|array| alignment(array)));
    aligned_launches(plan, &inputs, &Vec::from_iter(flat.destinations().map(|array| array.map_or(16, alignment))))
}

/// The same, given the alignments of the plan's inputs and outputs.
fn aligned_launches<'p>(plan: &'p Plan, inputs: &[usize], outputs: &[usize]) -> Vec<(&'p Task, Vec<usize>)> {
    let of_pointer = |Pointer { slot, offsets }: &Pointer, distances: isize| {
        let own = match *slot {
            Slot::Input(number) => inputs[number],
            Slot::Output(number) => outputs[number],
            Slot::Temporary(_) => 16,
        };
        1 << offsets.iter().fold(own as isize | distances, |bits, offset| bits | offset.factor).trailing_zeros()
    };
    let of_rows = |rows: &Rows| of_pointer(&rows.pointer, rows.start | rows.stride);
    let written = |turns: &Turns| of_rows(&turns.written[0]).min(of_rows(&turns.written[1]));
    let launches = plan.steps.iter().flat_map(|step| match step {
        Step::Launch { task, pointers, .. } => vec![(task, pointers.iter().map(|it| of_pointer(it, 0)).collect())],
        Step::Repeat(repeat) => {
            let inputs = repeat.carried.iter().map(|turns| written(turns).min(of_rows(&turns.first)));
            let inputs = Vec::from_iter(inputs.chain(repeat.inputs.iter().map(of_rows)));
            let outputs = Vec::from_iter(repeat.carried.iter().map(written).chain(repeat.outputs.iter().map(of_rows)));
            aligned_launches(&repeat.body, &inputs, &outputs)
        }
        Step::Check { .. } => Vec::new(),
    });
    launches.collect()
}

impl Executable {
    #[cold]
    pub(super) fn new(flat: &Flat<'_>, device: &Device) -> Result<Executable> {
        flat.memory.iter().try_for_each(|memory| memory.buffer.require_values())?;
        let plan = flat.plan(if device.is_cpu() { Machine::Cpu } else { Machine::Gpu });
        device.count(Counter::Plans, 1);
        let fresh = flat.assignments.iter().map(|assignment| {
            assignment
                .destination
                .array()
                .is_none()
                .then(|| (assignment.value.shape().into(), assignment.value.dtype()))
        });
        let (prepared, workspace, runs, bundles) = Default::default();
        let mut executable = Executable { plan, prepared, fresh: fresh.collect(), workspace, runs, bundles };
        // Where a kernel is too large to launch because its result is too large to hold, that is the cause to report.
        let cause = |error| {
            let mut results = executable.fresh.iter().flatten();
            results.find_map(|(shape, dtype)| Array::unwritten(shape, *dtype, device).err()).unwrap_or(error)
        };
        // A back end may compute tables.
        let _mode = crate::number::DefaultMode::enter();
        for (task, alignments) in launches(&executable.plan, flat) {
            let ready = super::decompose::prepare(device, task, &alignments).map_err(cause)?;
            device.count(Counter::Compilations, ready.compiled().into());
            executable.workspace = executable.workspace.max(ready.workspace());
            executable.prepared.push(ready);
        }
        Ok(executable)
    }

    /// The kernels and their loops, as text.
    pub(super) fn describe(&self, device: &Device) -> String {
        let (count, bytes) = (self.prepared.len(), self.plan.arena);
        let title =
            format!("{count} kernel{} on {device}, {bytes} bytes of temporaries\n", if count == 1 { "" } else { "s" });
        title + &self.describe_steps(&self.plan, &mut 0)
    }

    /// The same for its plan or for a loop's body, with the number of launches that come `before`.
    fn describe_steps(&self, plan: &Plan, before: &mut usize) -> String {
        let steps = plan.steps.iter().map(|step| match step {
            Step::Launch { task, pointers, .. } => {
                let pointers: Vec<String> =
                    pointers.iter().zip(0..).map(|(pointer, number)| format!("p{number} = {pointer}")).collect();
                *before += 1;
                format!("kernel {before} ({}): {}\n{task}", self.prepared[*before - 1].strategy(), pointers.join(", "))
            }
            Step::Repeat(repeat) => {
                let body = self.describe_steps(&repeat.body, before);
                body.lines().fold(repeat.to_string(), |text, line| text + "  | " + line + "\n")
            }
            Step::Check { check: Check::Matrix(_), .. } => "wait, and check that each matrix has a result\n".into(),
            Step::Check { .. } => "wait, and check that the indices are in range\n".into(),
        });
        steps.collect()
    }
}
