//! A finished trace: compiled stages, and how to bind each call's arguments to them.

use std::hash::Hash;
use std::sync::Arc;

use sateen_math::Scalar;
use sateen_plan::{Result, ensure};
use smallvec::SmallVec;

use super::deferred::{Deferred, Stage};
use super::numbers::Tape;
use super::{Argument, HostCall, Role, State, Trace};
use crate::evaluate::{Executable, Flat, Key, Memory};
use crate::term::Source;
use crate::{Array, Assignment, Device, Term, record};

/// All that a [`Fused`] assumes of its arguments: their dtypes, layouts, alignment, devices and overlap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature(SmallVec<[u64; 64]>);

fn arrays(arguments: &[Argument]) -> impl Iterator<Item = (usize, &Array)> + Clone {
    arguments.iter().enumerate().filter_map(|(number, argument)| match argument {
        Argument::Array(array) => Some((number, array)),
        Argument::Number(_) => None,
    })
}

impl Signature {
    /// The signature of a call.
    #[inline]
    pub fn of(arguments: &[Argument]) -> Signature {
        let mut key = Key::default();
        usize::from(record::is_active()).hash(&mut key);
        let mut spans: SmallVec<[_; 8]> = SmallVec::new();
        for argument in arguments {
            match argument {
                Argument::Number(value) => (value.dtype() as usize).hash(&mut key),
                Argument::Array(array) => {
                    let flags = usize::from(array.writable) | usize::from(array.is_traced()) << 1;
                    key.array(array.dtype as usize | 1 << 8 | flags << 16, array);
                    std::ptr::from_ref(array.device.plans()).hash(&mut key);
                    spans.push((array.span(), array.address));
                }
            }
        }
        for (later, (span, address)) in spans.iter().enumerate() {
            for (earlier, (other, start)) in spans[..later].iter().enumerate() {
                if span.start < other.end && other.start < span.end {
                    (usize::MAX, later, earlier, address.wrapping_sub(*start)).hash(&mut key);
                }
            }
        }
        Signature(key.0)
    }
}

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

enum Outcome {
    Array(Binding),
    Number(usize),
}

/// A traced function, ready to call with any arguments that it [accepts](Fused::accepts).
pub struct Fused {
    signature: Signature,
    /// The arrays that the function used without being given them.
    captured: Vec<Array>,
    /// Which arguments lay over which of those, and where.
    overlaps: Vec<(usize, usize, usize)>,
    tape: Tape,
    steps: Vec<Step>,
    results: Vec<Outcome>,
    variables: usize,
}

/// Turns the stages of a trace into steps, from the last to the first.
struct Compiler<'a> {
    deferred: &'a Deferred,
    arguments: &'a [Argument],
    tape: &'a mut Tape,
    /// For each variable, its number among those that are needed so far.
    needed: Vec<Option<usize>>,
    count: usize,
}

impl Compiler<'_> {
    fn bind(&mut self, array: &Array) -> Result<Binding> {
        let within = match self.deferred.role(array)? {
            Some(Role::Argument(number)) => {
                let Argument::Array(argument) = &self.arguments[number] else { unreachable!("it stands for an array") };
                Some((Role::Argument(number), array.address.wrapping_sub(argument.address)))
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

fn overlaps(captured: &[Array], arguments: &[Argument]) -> Vec<(usize, usize, usize)> {
    let pairs =
        captured.iter().enumerate().flat_map(|captured| arrays(arguments).map(move |argument| (captured, argument)));
    let over = pairs.filter(|((_, a), (_, b))| a.span().start < b.span().end && b.span().start < a.span().end);
    over.map(|((i, a), (j, b))| (i, j, a.address.wrapping_sub(b.address))).collect()
}

impl Fused {
    pub(super) fn new(state: State, results: &[Term]) -> Result<Fused> {
        let State { mut deferred, mut tape, arguments, .. } = state;
        tape.close();
        deferred.settle(results.iter().filter_map(Term::as_array))?;
        let stages = std::mem::take(&mut deferred.stages);
        let needed = vec![None; deferred.variables.len()];
        let mut compiler = Compiler { deferred: &deferred, arguments: &arguments, tape: &mut tape, needed, count: 0 };
        let outcome = |term: &Term| match &term.0.source {
            Source::Array(array, _) => compiler.bind(array).map(Outcome::Array),
            Source::Number(number) => compiler.tape.step_of(number).map(Outcome::Number),
            Source::Operation(..) => unreachable!("the results were evaluated"),
        };
        let results = results.iter().map(outcome).collect::<Result<_>>()?;
        let mut steps = Vec::new();
        stages.into_iter().rev().try_for_each(|stage| compiler.stage(stage, &mut steps))?;
        steps.reverse();
        let (variables, captured) = (compiler.count, deferred.captured);
        let (signature, overlaps) = (Signature::of(&arguments), overlaps(&captured, &arguments));
        Ok(Fused { signature, captured, overlaps, tape, steps, results, variables })
    }

    /// Whether the trace holds for these arguments.
    #[inline]
    pub fn accepts(&self, arguments: &[Argument]) -> bool {
        Signature::of(arguments) == self.signature
            && (self.captured.is_empty() || overlaps(&self.captured, arguments) == self.overlaps)
    }

    /// Runs the function. Its work goes to the stream of the first array argument.
    pub fn call(&self, arguments: &[Argument]) -> Result<Vec<Argument>> {
        ensure!(self.accepts(arguments), Value, "fuse: the function was traced for other arguments");
        ensure!(!Trace::is_active(), Value, "fuse: a traced function cannot be called while another is traced");
        let numbers = self.tape.run(arguments)?;
        let mut variables: SmallVec<[Option<Array>; 3]> = (0..self.variables).map(|_| None).collect();
        for Step { work, makes, frees } in &self.steps {
            let frame = Frame { arguments, variables: &variables };
            let made = match work {
                Work::Evaluate { executable, device, inputs, scalars, destinations } => {
                    let [inputs, destinations] = [inputs, destinations]
                        .map(|all| all.iter().map(|each| frame.memory(each)).collect::<SmallVec<[_; 6]>>());
                    let scalars: SmallVec<[Scalar; 8]> = scalars.iter().map(|&step| numbers[step].widen()).collect();
                    let stream = arrays(arguments)
                        .map(|(_, array)| &array.device)
                        .find(|stream| std::ptr::eq(stream.plans(), device.plans()));
                    executable.run(stream.unwrap_or(device), &inputs, &scalars, &destinations)?
                }
                Work::Host(call, operands) => {
                    [call(&operands.iter().map(|each| frame.array(each)).collect::<Vec<_>>())?].into()
                }
            };
            makes.iter().zip(made).for_each(|(&variable, array)| variables[variable] = Some(array));
            frees.iter().for_each(|&variable| variables[variable] = None);
        }
        let frame = Frame { arguments, variables: &variables };
        let result = |outcome: &Outcome| match outcome {
            Outcome::Array(binding) => Argument::Array(frame.array(binding)),
            Outcome::Number(step) => Argument::Number(numbers[*step]),
        };
        Ok(self.results.iter().map(result).collect())
    }

    /// Describes the kernels that a call launches.
    pub fn explain(&self, arguments: &[Argument]) -> Result<String> {
        ensure!(self.accepts(arguments), Value, "fuse: the function was traced for other arguments");
        let describe = |step: &Step| match &step.work {
            Work::Evaluate { executable, device, .. } => executable.describe(device),
            Work::Host(..) => "work on the host\n".into(),
        };
        Ok(self.steps.iter().map(describe).collect())
    }
}

/// The arrays of one call.
struct Frame<'a> {
    arguments: &'a [Argument],
    variables: &'a [Option<Array>],
}

impl<'a> Frame<'a> {
    /// The array whose memory a binding views, and the address of the binding's first element.
    #[inline]
    fn locate(&self, binding: &'a Binding) -> (&'a Array, usize) {
        let Some((role, offset)) = binding.within else { return (&binding.array, binding.array.address) };
        let array = match role {
            Role::Argument(number) => arrays(&self.arguments[number..=number]).next().map(|(_, array)| array),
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
        let ((owner, address), Array { dtype, layout, writable, .. }) = (self.locate(binding), &binding.array);
        Array {
            buffer: owner.buffer.clone(),
            address,
            dtype: *dtype,
            layout: layout.clone(),
            writable: *writable,
            device: owner.device.clone(),
        }
    }
}
