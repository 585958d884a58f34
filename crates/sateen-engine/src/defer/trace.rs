//! Traces a function that is written one operation at a time, writes included, into a pure function.
//!
//! Its arguments and every array that it makes are [`Variable`]s, and nothing runs. Any other array that it reads is
//! captured, whether that has memory or is a variable of an enclosing trace or fused call. So traces nest.

use std::cell::RefCell;

use sateen_math::{Pointwise, Scalar};
use sateen_plan::function::{Operation, Role};
use sateen_plan::{Result, ensure};
use smallvec::SmallVec;

use super::contents::Variable;
use super::window::Starts;
use super::{MODE, Mode, tape};
use crate::buffer;
use crate::device::Device;
use crate::evaluate::{Arrays, Flat};
use crate::marks::Marks;
use crate::node::{Array, Term};
use crate::term::{Assignment, Destination, Traced};
use crate::views::Views;

/// A trace in progress.
#[derive(Default)]
struct Tracer {
    /// What errors call it.
    name: &'static str,
    /// When it started, by the buffers' clock.
    started_at: u64,
    variables: Vec<Variable>,
}

thread_local! {
    /// The innermost trace.
    static TRACER: RefCell<Tracer> = const { RefCell::new(Tracer { name: "", started_at: 0, variables: Vec::new() }) };
}

/// Restores this thread's mode when it is dropped.
struct EnclosingMode(Mode);

impl Drop for EnclosingMode {
    fn drop(&mut self) {
        MODE.set(self.0);
    }
}

/// What a traced body computes from its parameters and from what it captures.
pub(crate) struct Trace {
    pub results: Vec<Term>,
    /// For each argument that it wrote to, its number and its last value.
    pub written: Vec<(usize, Term)>,
}

/// Calls `body` on arrays on `device` that stand for the `parameters`, and gives what it computes. It cannot read their
/// elements on the host, or write to an array that it captures. Its draws are fixed at those that it makes now.
pub(crate) fn trace_terms(
    name: &'static str,
    parameters: &[Term],
    device: &Device,
    body: impl FnOnce(&[Array]) -> Result<Vec<Term>>,
) -> Result<Trace> {
    struct Enclosing(Tracer);
    impl Drop for Enclosing {
        fn drop(&mut self) {
            drop(TRACER.replace(std::mem::take(&mut self.0)));
        }
    }
    let (_mode, _hidden) = (EnclosingMode(MODE.replace(Mode::Tracing)), tape::Hidden::start());
    let _enclosing = Enclosing(TRACER.replace(Tracer { name, started_at: buffer::now(), variables: Vec::new() }));

    let stand_in = |parameter: &Term| TRACER.with_borrow_mut(|tracer| tracer.variable(parameter.clone(), device));
    let arguments = parameters.iter().map(stand_in).collect::<Result<Vec<_>>>()?;
    let results = body(&arguments)?;
    TRACER.with_borrow_mut(|tracer| {
        let mut written = Vec::new();
        for (number, argument) in arguments.iter().enumerate().filter(|(_, argument)| argument.size() > 0) {
            let value = tracer.resolve(&argument.0)?;
            written
                .extend((value.without_checkpoints().0.id() != parameters[number].0.id()).then_some((number, value)));
        }
        let mut shared = Default::default();
        let resolve = |result: &Term| result.rewritten_with(&mut shared, false, |term| tracer.replacement(term));
        Ok(Trace { results: results.iter().map(resolve).collect::<Result<_>>()?, written })
    })
}

/// The function that `body` computes from arrays with the dtypes and shapes of `examples`, on the first one's device.
///
/// Its results are those of `body`, and then the last value of each argument that `body` wrote to.
pub fn trace(
    name: &'static str,
    examples: &[&Array],
    body: impl FnOnce(&[Array]) -> Result<Vec<Array>>,
) -> Result<Traced> {
    let parameter = |(number, example): (usize, &&Array)| Term::parameter(number, example.dtype, example.shape());
    let parameters: Vec<Term> = examples.iter().enumerate().map(parameter).collect();
    let device = examples.first().map(|example| example.device.clone()).unwrap_or_default();
    let terms = |arguments: &[Array]| Ok(body(arguments)?.into_iter().map(Term::from).collect());
    let Trace { mut results, written } = trace_terms(name, &parameters, &device, terms)?;
    results.extend(written.into_iter().map(|(_, value)| value));
    Ok(Traced::new(name, &parameters, &results))
}

/// Does `work` at once, even within a trace or a fused call.
pub(crate) fn at_once<R>(work: impl FnOnce() -> R) -> R {
    let _mode = EnclosingMode(MODE.replace(Mode::AtOnce));
    work()
}

/// The elements of a traced array, if they follow from no argument and no draw, as for one that was just made from values
/// on the host.
pub(crate) fn known_elements(array: &Array) -> Result<Array> {
    let value = TRACER.with_borrow_mut(|tracer| tracer.resolve(&array.0))?;
    let refuse = |term: &Term| match (term.read(), term.operation()) {
        (Some(read), _) if !read.buffer.has_values() => Err(()),
        (_, Some(Operation::Parameter(_) | Operation::Apply(Pointwise::Draw(_)))) => Err(()),
        _ => Ok(None),
    };
    value.rewritten(refuse).map_or(Ok(array.clone()), |value| at_once(|| value.stored()))
}

impl Tracer {
    fn variable(&mut self, value: Term, device: &Device) -> Result<Array> {
        if value.size() == 0 {
            return Array::unwritten(value.shape(), value.dtype(), device);
        }
        let (variable, array) = Variable::new(value, self.variables.len(), device, Marks::default());
        self.variables.push(variable);
        Ok(array)
    }

    /// The term with each variable of this trace replaced by what it holds by now.
    fn resolve(&mut self, term: &Term) -> Result<Term> {
        term.rewritten(|term| self.replacement(term))
    }

    fn replacement(&mut self, term: &Term) -> Result<Option<Term>> {
        let Some(array) = term.read() else {
            // An enclosing closure knows its argument by its identity.
            return Ok(term.is_argument().then(|| term.clone()));
        };
        match Variable::among(&mut self.variables, array) {
            Some(variable) if array.size() > 0 => Ok(Some(variable.read(array, Starts::Fixed))),
            _ if array.size() == 0 => term.filled(array.shape(), Scalar::new(false).cast(array.dtype)).map(Some),
            // Another library's array, which the body may go on to change.
            _ if !array.buffer.is_ours() && array.buffer.shared_at() > self.started_at => {
                Ok(Some(super::run(&[Assignment::fresh(&array.0)])?.remove(0).into()))
            }
            _ => Ok(None),
        }
    }

    fn assign(&mut self, assignments: &[Assignment], device: &Device) -> Result<Arrays> {
        let (mut resolved, mut shared) = (SmallVec::<[_; 1]>::new(), Default::default());
        for (number, Assignment { value, destination }) in assignments.iter().enumerate() {
            let is_captured = |array: &Array| array.size() > 0 && Variable::among(&mut self.variables, array).is_none();
            ensure!(
                !destination.array().is_some_and(is_captured),
                Value,
                "{}: a traced function cannot write to an array that it captures; pass it in, and return its new value",
                self.name
            );
            let positions =
                if let Destination::Scatter(_, positions, _) = destination { Some(positions) } else { None };
            let is_last = number + 1 == assignments.len();
            let value = value.rewritten_with(&mut shared, is_last, |term| self.replacement(term))?;
            resolved.push((destination, value, positions.map(|positions| self.resolve(positions)).transpose()?));
        }
        let mut fresh = Arrays::new();
        for (destination, value, positions) in resolved {
            match destination.array() {
                None => fresh.push(self.variable(value, device)?),
                Some(_) if value.size() == 0 => {}
                Some(array) => {
                    let variable = Variable::among(&mut self.variables, array).expect("each destination is a variable");
                    variable.write(destination, value, positions, Starts::Fixed);
                }
            }
        }
        Ok(fresh)
    }
}

/// Does what evaluating the assignments does, to the innermost trace's variables.
pub(super) fn assign(assignments: &[Assignment]) -> Result<Arrays> {
    let device = Flat::with(|flat| flat.fill(assignments).map(|()| flat.device().into_owned()))?;
    TRACER.with_borrow_mut(|tracer| tracer.assign(assignments, &device))
}

/// Gives a role to what an array's buffer holds, if that is a variable of the innermost trace.
pub(super) fn relabel(array: &Array, role: Role) {
    TRACER
        .with_borrow_mut(|tracer| Variable::among(&mut tracer.variables, array).map(|contents| contents.relabel(role)));
}
