//! Turns terms into the function that their key describes, plans it, and has the back end prepare its tasks.

use rustc_hash::FxHashMap;
use sateen_plan::binding::{Binding, Target};
use sateen_plan::function::Parameter;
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
    pub(super) fn plan(&self) -> Plan {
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
        fusion::plan(builder.finish(arrays.chain(scalars).collect(), results), &Binding { inputs, targets })
    }
}

/// Each task of a plan, with the alignment of each of its pointers.
pub(super) fn launches<'p>(plan: &'p Plan, flat: &Flat<'_>) -> impl Iterator<Item = (&'p Task, Vec<usize>)> {
    let destinations: Vec<_> = flat.destinations().collect();
    plan.steps.iter().filter_map(move |step| {
        let Step::Launch { task, pointers, .. } = step else { return None };
        let alignment = |Pointer { slot, offsets }: &Pointer| {
            let array = match *slot {
                Slot::Input(number) => Some(flat.inputs[number]),
                Slot::Output(number) => destinations[number],
                Slot::Temporary(_) => None,
            };
            let bits = offsets.iter().fold(array.map_or(16, alignment), |bits, offset| bits | offset.factor as usize);
            1 << bits.trailing_zeros()
        };
        Some((task, pointers.iter().map(alignment).collect()))
    })
}

impl Executable {
    #[cold]
    pub(super) fn new(flat: &Flat<'_>, device: &Device) -> Result<Executable> {
        flat.memory.iter().try_for_each(|memory| memory.buffer.require_values())?;
        let plan = flat.plan();
        device.count(Counter::Plans, 1);
        let fresh = flat.assignments.iter().map(|assignment| {
            assignment
                .destination
                .array()
                .is_none()
                .then(|| (assignment.value.shape().into(), assignment.value.dtype()))
        });
        let mut executable = Executable { plan, prepared: Vec::new(), fresh: fresh.collect(), workspace: 0 };
        // Where a kernel is too large to launch because its result is too large to hold, that is the cause to report.
        let cause = |error| {
            let mut results = executable.fresh.iter().flatten();
            results.find_map(|(shape, dtype)| Array::unwritten(shape, *dtype, device).err()).unwrap_or(error)
        };
        for (task, alignments) in launches(&executable.plan, flat) {
            let ready = device.backend()?.prepare(task, &alignments).map_err(cause)?;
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
        let mut prepared = self.prepared.iter().zip(1..);
        let steps = self.plan.steps.iter().map(|step| match step {
            Step::Launch { task, pointers, .. } => {
                let (prepared, number) = prepared.next().expect("each launch is prepared");
                let pointers: Vec<String> =
                    pointers.iter().zip(0..).map(|(pointer, number)| format!("p{number} = {pointer}")).collect();
                format!("kernel {number} ({}): {}\n{task}", prepared.strategy(), pointers.join(", "))
            }
            Step::Check { .. } => "wait, and check that the indices are in range\n".into(),
        });
        std::iter::once(title).chain(steps).collect()
    }
}
