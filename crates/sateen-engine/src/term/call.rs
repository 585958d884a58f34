//! Turns terms into pure functions, and calls those from other terms.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use sateen_math::DType;
use sateen_plan::function::{self, Builder, Callee, NodeId, Operation, Parameter};
use sateen_plan::shape::AxisSet;
use sateen_plan::{Function, Result, Shape, ensure};

use super::{Node, Source, Term};
use crate::device::Device;
use crate::views::Views;

/// The most composites that a thread remembers.
const COMPOSITES: usize = 1024;

/// The nodes of `results`, in which `parameter` gives the number of the parameter that each array and number becomes.
pub(crate) fn function_of<'t>(
    results: impl IntoIterator<Item = &'t Term>,
    mut parameter: impl FnMut(&'t Term) -> usize,
) -> (Builder, Vec<NodeId>) {
    let (mut builder, mut ids) = (Builder::default(), FxHashMap::<*const Node, NodeId>::default());
    let add = |root: &'t Term| {
        let mut stack = vec![root];
        while let Some(&term) = stack.last() {
            let Node { source, operands, dtype, shape, .. } = &*term.0;
            let waiting = stack.len();
            stack.extend(operands.iter().rev().filter(|operand| !ids.contains_key(&operand.0.id())));
            if stack.len() > waiting {
                continue;
            }
            stack.pop();
            if !ids.contains_key(&term.0.id()) {
                let operation = match source {
                    Source::Operation(operation, _) => operation.clone(),
                    _ => Operation::Parameter(parameter(term)),
                };
                let operands = operands.iter().map(|operand| ids[&operand.0.id()]).collect();
                let id = builder.add(function::Node { operation, operands, dtype: *dtype, shape: shape.clone() });
                ids.insert(term.0.id(), id);
            }
        }
        ids[&root.0.id()]
    };
    let results = results.into_iter().map(add).collect();
    (builder, results)
}

/// A function as a value: a pure [`Function`], and the arrays and numbers that it captured, which are its last
/// parameters. A captured array is read at each call.
#[derive(Clone, Debug)]
pub struct Traced {
    callee: Callee,
    captures: Vec<Term>,
    /// Where it runs if no argument says so.
    device: Option<Device>,
}

impl Traced {
    /// The function that gives `results` from `parameters`, each of which is [`Term::parameter`] of its position.
    pub(crate) fn new(name: &'static str, parameters: &[Term], results: &[Term]) -> Traced {
        let mut captures: Vec<Term> = Vec::new();
        let (builder, ids) = function_of(results, |leaf| {
            captures.push(leaf.clone());
            parameters.len() + captures.len() - 1
        });
        let function = builder.finish(parameters.iter().chain(&captures).map(Term::as_parameter).collect(), ids);
        Traced { callee: Callee::new(name, function), captures, device: results.iter().find_map(Term::device) }
    }

    /// The pure function.
    pub fn function(&self) -> &Function {
        self.callee.function()
    }

    /// What it captured.
    pub fn captures(&self) -> &[Term] {
        &self.captures
    }

    /// Its results for these arguments, which have the dtypes and shapes of those that it was traced with.
    pub fn call(&self, arguments: &[&Term]) -> Result<Vec<Term>> {
        let (name, parameters) = (self.callee.name(), self.function().parameters());
        let count = parameters.len() - self.captures.len();
        ensure!(arguments.len() == count, Value, "{name}: takes {count} arguments, not {}", arguments.len());
        for (number, (argument, Parameter { dtype, shape })) in arguments.iter().zip(parameters).enumerate() {
            let (given, extents) = (argument.dtype(), argument.shape());
            ensure!(given == *dtype, DType, "{name}: argument {number} is {given}, not {dtype}");
            ensure!(extents == &shape[..], Shape, "{name}: argument {number} has shape {extents:?}, not {shape:?}");
        }
        Ok((0..self.function().results().len()).map(|result| self.result(arguments, result)).collect())
    }

    fn result(&self, arguments: &[&Term], result: usize) -> Term {
        let function::Node { dtype, shape, .. } = &self.function().nodes()[self.function().results()[result]];
        let source = Source::Operation(Operation::Call { callee: self.callee.clone(), result }, self.device.clone());
        Term::with_source(source, arguments.iter().copied().chain(&self.captures).cloned(), *dtype, shape)
    }
}

/// What a composite reduction depends on besides its operand: the axes, whether they are kept, and a number's bits.
type Options = (AxisSet, bool, u64);

impl Term {
    /// What stands for a function's parameter while its body is built.
    pub(crate) fn parameter(number: usize, dtype: DType, shape: &[usize]) -> Term {
        Term::node(Operation::Parameter(number), [], dtype, shape.into())
    }

    pub(crate) fn as_parameter(&self) -> Parameter {
        Parameter { dtype: self.dtype(), shape: self.shape().into() }
    }

    /// `body(self)` as one `Call`, so that a transform sees the composite `name` whole. The body is built once for each
    /// dtype, shape and `options`, and depends on nothing else.
    pub(super) fn composite(
        &self,
        name: &'static str,
        options: Options,
        body: impl FnOnce(&Term) -> Result<Term>,
    ) -> Result<Term> {
        type Key = (&'static str, Options, DType, Shape);
        thread_local!(static KNOWN: RefCell<FxHashMap<Key, Traced>> = RefCell::default());
        let key = (name, options, self.dtype(), Shape::from_slice(self.shape()));
        if let Ok(Some(call)) = KNOWN.try_with(|known| known.borrow().get(&key).map(|it| it.result(&[self], 0))) {
            return Ok(call);
        }
        let parameters = [Term::parameter(0, self.dtype(), self.shape())];
        let traced = Traced::new(name, &parameters, &[body(&parameters[0])?]);
        let call = traced.result(&[self], 0);
        let _ = KNOWN.try_with(|known| {
            let mut known = known.borrow_mut();
            if known.len() == COMPOSITES {
                known.clear();
            }
            known.insert(key, traced);
        });
        Ok(call)
    }
}
