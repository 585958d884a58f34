//! A finished trace: compiled stages, and how to bind each call's arguments to them.

use std::sync::Arc;

use sateen_math::Scalar;
use sateen_plan::{Layout, Result, Shape, ensure};

use super::deferred::{Deferred, Stage};
use super::numbers::{Tape, Values};
use super::signature::Signature;
use super::{HostCall, Role, State, Trace};
use crate::array::Elements;
use crate::evaluate::{Arrays, Executable, Flat, Memory, Room};
use crate::{Array, Assignment, Device};

/// An array of the trace, and what stands behind it at a call.
struct Binding {
    /// Gives the dtype and layout, and if the function captured it, the memory too.
    array: Array,
    /// The argument or variable that it views, and how many bytes (modulo 2^n) past that one's first element it starts.
    within: Option<(Role, usize)>,
}

enum Work {
    Evaluate {
        executable: Arc<Executable>,
        device: Device,
        inputs: Vec<Binding>,
        /// The tape's step for each scalar.
        scalars: Vec<usize>,
        destinations: Vec<Binding>,
    },
    Host(HostCall, Vec<Binding>),
}

struct Step {
    work: Work,
    /// The variables that it makes, and those that no later step needs.
    makes: Vec<usize>,
    frees: Vec<usize>,
}

/// A traced function, ready to call with any arguments that it takes.
pub struct Fused {
    signature: Signature,
    tape: Tape,
    steps: Vec<Step>,
    results: Vec<Binding>,
    /// Whether the results are just the new arrays of the last step.
    ends_with_results: bool,
    variables: usize,
}

/// Turns the stages of a trace into steps, from the last to the first.
struct Compiler<'a> {
    deferred: &'a Deferred,
    arguments: &'a [Array],
    tape: &'a mut Tape,
    /// For each variable, its number among those that are needed so far.
    needed: Vec<Option<usize>>,
    count: usize,
}

impl Compiler<'_> {
    fn bind(&mut self, array: &Array) -> Result<Binding> {
        let within = match self.deferred.role(array)? {
            Some(Role::Argument(number)) => {
                Some((Role::Argument(number), array.address.wrapping_sub(self.arguments[number].address)))
            }
            Some(Role::Variable(variable)) => {
                let number = *self.needed[variable].get_or_insert(self.count);
                self.count = self.count.max(number + 1);
                Some((Role::Variable(number), array.address - self.deferred.variables[variable].address))
            }
            None => None,
        };
        Ok(Binding { array: array.clone(), within })
    }

    fn bind_all<'b>(&mut self, arrays: impl IntoIterator<Item = &'b Array>) -> Result<Vec<Binding>> {
        arrays.into_iter().map(|array| self.bind(array)).collect()
    }

    /// The steps of a stage, the last first.
    fn stage(&mut self, stage: Stage, steps: &mut Vec<Step>) -> Result<()> {
        match stage {
            Stage::Host { call, operands, variable } => {
                let (before, makes) = (self.count, self.needed[variable].into_iter().collect());
                let work = Work::Host(call, self.bind_all(&operands)?);
                steps.push(Step { work, makes, frees: (before..self.count).collect() });
            }
            Stage::Evaluate { variables, writes } => {
                let mut all = Vec::new();
                for (variable, term) in variables.iter().filter(|(variable, _)| self.needed[*variable].is_some()) {
                    all.push((
                        self.deferred.variables[*variable].device.clone(),
                        (self.needed[*variable], Assignment::fresh(term)),
                    ));
                }
                all.extend(
                    writes
                        .into_iter()
                        .filter_map(|write| Some((write.destination.array()?.device.clone(), (None, write)))),
                );
                // Work on different devices shares no memory, so it can run in any order.
                while let Some(device) = all.first().map(|(device, _)| device.clone()) {
                    let here = all.extract_if(.., |(other, _)| *other == device);
                    let (makes, assignments): (Vec<_>, Vec<_>) = here.map(|(_, work)| work).unzip();
                    let before = self.count;
                    let work = self.evaluation(&assignments, device)?;
                    steps.push(Step {
                        work,
                        makes: makes.into_iter().flatten().collect(),
                        frees: (before..self.count).collect(),
                    });
                }
            }
        }
        Ok(())
    }

    fn evaluation(&mut self, assignments: &[Assignment], device: Device) -> Result<Work> {
        let mut flat = Flat::traced();
        flat.fill(assignments)?;
        Ok(Work::Evaluate {
            executable: device.plans().find(&flat, &device)?,
            inputs: self.bind_all(flat.inputs.iter().copied())?,
            scalars: flat.numbers().map(|number| self.tape.step_of(number)).collect::<Result<_>>()?,
            destinations: self.bind_all(flat.destinations().flatten())?,
            device,
        })
    }
}

impl Fused {
    pub(super) fn new(state: State, results: &[&Array]) -> Result<Fused> {
        let State { mut deferred, mut tape, arguments, numbers, .. } = state;
        tape.close();
        deferred.settle(results.iter().copied())?;
        let stages = std::mem::take(&mut deferred.stages);
        let needed = vec![None; deferred.variables.len()];
        let mut compiler = Compiler { deferred: &deferred, arguments: &arguments, tape: &mut tape, needed, count: 0 };
        let results = compiler.bind_all(results.iter().copied())?;
        let mut steps = Vec::new();
        stages.into_iter().rev().try_for_each(|stage| compiler.stage(stage, &mut steps))?;
        steps.reverse();
        let variables = compiler.count;

        let is_shared = |binding: &Binding| !matches!(binding.within, Some((Role::Variable(_), _)));
        let writes = |step: &Step| matches!(&step.work, Work::Evaluate { destinations, .. } if destinations.iter().any(is_shared));
        let signature = Signature::new(arguments, numbers, steps.iter().any(writes).then_some(deferred.captured));
        let ends_with_results = steps.last().is_some_and(|step| step.gives(&results));
        Ok(Fused { signature, tape, steps, results, ends_with_results, variables })
    }

    /// Whether the trace holds for these arrays: their dtypes, layouts, alignment, devices and overlap.
    #[inline]
    pub fn takes_arrays(&self, arrays: &[&Array]) -> bool {
        self.signature.takes_arrays(arrays)
    }

    /// Whether these numbers have the dtypes of the trace's.
    #[inline]
    pub fn takes_numbers(&self, numbers: &[Scalar]) -> bool {
        self.signature.takes_numbers(numbers)
    }

    /// Runs the function. Its work goes to the stream of the first array.
    #[inline]
    pub fn call(&self, arguments: &[&Array], numbers: &[Scalar]) -> Result<Arrays> {
        let taken = self.takes_arrays(arguments) && self.takes_numbers(numbers);
        ensure!(taken, Value, "fuse: the function was traced for other arguments");
        ensure!(!Trace::is_active(), Value, "fuse: a traced function cannot be called while another is traced");
        let mut values = Values::new();
        self.tape.run(numbers, &mut values)?;
        let mut variables: Vec<Option<Array>> = Vec::new();
        for (step, number) in self.steps.iter().zip(1..) {
            let made = step.work.run(&Frame { arguments, variables: &variables }, &values);
            if number == self.steps.len() && self.ends_with_results {
                return made;
            }
            variables.resize_with(self.variables, || None);
            step.makes.iter().zip(made?).for_each(|(&variable, array)| variables[variable] = Some(array));
            step.frees.iter().for_each(|&variable| variables[variable] = None);
        }
        let frame = Frame { arguments, variables: &variables };
        Ok(self.results.iter().map(|binding| frame.array(binding)).collect())
    }

    /// Describes the kernels that a call launches.
    pub fn explain(&self) -> String {
        let describe = |step: &Step| match &step.work {
            Work::Evaluate { executable, device, .. } => executable.describe(device),
            Work::Host(..) => "work on the host\n".into(),
        };
        self.steps.iter().map(describe).collect()
    }
}

impl Step {
    /// Whether its new arrays, whole and in order, are `results`.
    fn gives(&self, results: &[Binding]) -> bool {
        let Work::Evaluate { executable, .. } = &self.work else { return false };
        let is_it = |((&variable, (shape, dtype)), Binding { array, within }): ((_, &(Shape, _)), &Binding)| {
            *within == Some((Role::Variable(variable), 0))
                && (array.dtype, array.writable) == (*dtype, true)
                && array.layout == Layout::dense(shape)
        };
        self.makes.len() == results.len()
            && self.makes.iter().zip(executable.fresh.iter().flatten()).zip(results).all(is_it)
    }
}

impl Work {
    #[inline]
    fn run(&self, frame: &Frame<'_>, values: &[Scalar]) -> Result<Arrays> {
        match self {
            Work::Evaluate { executable, device, inputs, scalars, destinations } => {
                let (mut rooms, count) = ((Room::new(), Room::new()), inputs.len());
                let binding = |number| inputs.get(number).unwrap_or_else(|| &destinations[number - count]);
                let memory = rooms.0.fill(count + destinations.len(), |number| frame.memory(binding(number)));
                let numbers = rooms.1.fill(scalars.len(), |number| values[scalars[number]].widen());
                let mut streams = frame.arguments.iter().map(|array| &array.device);
                let stream = streams.find(|stream| std::ptr::eq(stream.plans(), device.plans())).unwrap_or(device);
                executable.run(stream, &memory[..count], numbers, &memory[count..])
            }
            Work::Host(call, operands) => {
                Ok([call(&operands.iter().map(|each| frame.array(each)).collect::<Vec<_>>())?].into())
            }
        }
    }
}

/// The arrays of one call.
struct Frame<'a> {
    arguments: &'a [&'a Array],
    variables: &'a [Option<Array>],
}

impl<'a> Frame<'a> {
    /// The array whose memory a binding views, and the address of the binding's first element.
    #[inline]
    fn locate(&self, binding: &'a Binding) -> (&'a Array, usize) {
        let Some((role, offset)) = binding.within else { return (&binding.array, binding.array.address) };
        let array = match role {
            Role::Argument(number) => Some(self.arguments[number]),
            Role::Variable(number) => self.variables[number].as_ref(),
        };
        array.map(|array| (array, array.address.wrapping_add(offset))).expect("an earlier step made it")
    }

    #[inline]
    fn memory(&self, binding: &'a Binding) -> Memory<'a> {
        let (array, address) = self.locate(binding);
        Memory { buffer: &array.buffer, address }
    }

    fn array(&self, binding: &'a Binding) -> Array {
        let ((owner, address), Elements { dtype, layout, writable, .. }) = (self.locate(binding), &*binding.array);
        let (buffer, device) = (owner.buffer.clone(), owner.device.clone());
        Elements { buffer, address, dtype: *dtype, layout: layout.clone(), writable: *writable, device }.into()
    }
}
