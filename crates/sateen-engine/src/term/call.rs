//! Turns terms into pure functions, and calls those from other terms.

use std::cell::RefCell;

use rustc_hash::{FxBuildHasher, FxHashMap};
use sateen_math::DType;
use sateen_plan::function::{self, Builder, Callee, Derivative, NodeId, Operation, Parameter, Role};
use sateen_plan::shape::AxisSet;
use sateen_plan::{Function, Result, Shape, ensure, shape};

use super::{Node, Source, Term};
use crate::device::Device;
use crate::views::Views;

/// The most composites that a thread remembers.
const COMPOSITES: usize = 1024;

/// The nodes of `results`. `parameter` gives the number of the parameter that a term becomes, or `None` for an operation
/// that stays one. It is asked once about each term, and not about what lies under a parameter.
pub(crate) fn function_of<'t>(
    results: impl IntoIterator<Item = &'t Term>,
    mut parameter: impl FnMut(&'t Term) -> Option<usize>,
) -> (Builder, Vec<NodeId>) {
    /// Most functions have fewer nodes, and so never make these lists grow.
    const USUAL: usize = 56;
    let mut builder = Builder::with_capacity(USUAL);
    let mut ids = FxHashMap::<*const Node, NodeId>::with_capacity_and_hasher(USUAL, FxBuildHasher);
    // Each entry tells whether the term's operands have been added.
    let mut stack = Vec::with_capacity(USUAL);
    let add = |root: &'t Term| {
        stack.push((root, false));
        while let Some((term, is_ready)) = stack.pop() {
            let Node { source, operands, dtype, shape, .. } = &*term.0;
            let (operation, operands) = match source {
                Source::Operation(operation, _) if is_ready => {
                    (operation.clone(), operands.iter().map(|operand| ids[&operand.0.id()]).collect())
                }
                _ if ids.contains_key(&term.0.id()) => continue,
                _ => match parameter(term) {
                    Some(number) => (Operation::Parameter(number), Default::default()),
                    None => {
                        stack.push((term, true));
                        stack.extend(operands.iter().rev().map(|operand| (operand, false)));
                        continue;
                    }
                },
            };
            let id = builder.add(function::Node { operation, operands, dtype: *dtype, shape: shape::copy(shape) });
            ids.insert(term.0.id(), id);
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
    pub(super) device: Option<Device>,
}

impl Traced {
    /// The function that gives `results` from `parameters`. It captures every array and number that they read, and the
    /// parameters of enclosing functions.
    pub(crate) fn new(name: &'static str, parameters: &[Term], results: &[Term]) -> Traced {
        Traced::with_derivative(name, parameters, results, Derivative::OfNodes)
    }

    /// The same, with a rule for its derivative.
    pub(crate) fn with_derivative(
        name: &'static str,
        parameters: &[Term],
        results: &[Term],
        rule: Derivative,
    ) -> Traced {
        let numbers: FxHashMap<*const Node, usize> = parameters.iter().map(|term| term.0.id()).zip(0..).collect();
        let (mut captures, mut device) = (Vec::<Term>::new(), None);
        let (builder, ids) = function_of(results, |term| {
            device = device.take().or(term.0.device());
            let is_outside = matches!(term.operation(), None | Some(Operation::Parameter(_))) || term.is_argument();
            numbers.get(&term.0.id()).copied().or_else(|| {
                is_outside.then(|| captures.push(term.clone())).map(|()| parameters.len() + captures.len() - 1)
            })
        });
        let function = builder.finish(parameters.iter().chain(&captures).map(Term::as_parameter).collect(), ids);
        Traced { callee: Callee::new(name, function, rule), captures, device: device.cloned() }
    }

    /// The pure function, as others call it.
    pub fn callee(&self) -> &Callee {
        &self.callee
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
        Ok(self.results(arguments.iter().copied().cloned()).collect())
    }

    /// Its results for arguments that are known to fit.
    pub(crate) fn results(&self, arguments: impl IntoIterator<Item = Term>) -> impl Iterator<Item = Term> {
        let operands = arguments.into_iter().chain(self.captures.iter().cloned());
        Term::call(&self.callee, operands, self.device.clone())
    }
}

/// What a composite reduction depends on besides its operand: the axes, whether they are kept, and a number's bits.
type Options = (AxisSet, bool, u64);

impl Term {
    /// What stands for a function's parameter while its body is built.
    pub(crate) fn parameter(number: usize, dtype: DType, shape: &[usize]) -> Term {
        Term::node(Operation::Parameter(number), [], dtype, shape::copy(shape))
    }

    /// What the term computes, unless it is an array or a number.
    #[inline]
    pub(crate) fn operation(&self) -> Option<&Operation> {
        if let Source::Operation(operation, _) = &self.0.source { Some(operation) } else { None }
    }

    /// The results of `callee`, for operands that fit its parameters. It runs on `device` if they name none.
    pub(crate) fn call(
        callee: &Callee,
        operands: impl IntoIterator<Item = Term>,
        device: Option<Device>,
    ) -> impl Iterator<Item = Term> {
        let (source, function) = (Source::Operation(Operation::Call(callee.clone()), device), callee.function());
        let types =
            function.results().iter().map(|&id| (function.nodes()[id].dtype, shape::copy(&function.nodes()[id].shape)));
        Term::results(source, operands, types)
    }

    /// The results, with these dtypes and shapes, of one operation that has several.
    pub(crate) fn results(
        source: Source,
        operands: impl IntoIterator<Item = Term>,
        types: impl Iterator<Item = (DType, Shape)>,
    ) -> impl Iterator<Item = Term> {
        let all = Term::with_source(source, operands, DType::Bool, &[]);
        types
            .zip(0..)
            .map(move |((dtype, shape), number)| Term::node(Operation::Result(number), [all.clone()], dtype, shape))
    }

    /// A new parameter like this term. [`Traced::new`] knows it by its identity, not by its number.
    pub(crate) fn stand_in(&self) -> Term {
        Term::parameter(0, self.dtype(), self.shape())
    }

    /// A new parameter like each of a function's.
    pub(crate) fn stand_ins(function: &Function) -> Vec<Term> {
        function.parameters().iter().map(|Parameter { dtype, shape }| Term::parameter(0, *dtype, shape)).collect()
    }

    /// The same values, which are computed on `device` even if they read no array.
    pub(crate) fn on(&self, device: &Device) -> Term {
        let source = Source::Operation(Operation::Identity(Role::Alias), Some(device.clone()));
        Term::with_source(source, [self.clone()], self.dtype(), self.shape())
    }

    pub(crate) fn as_parameter(&self) -> Parameter {
        Parameter { dtype: self.dtype(), shape: shape::copy(self.shape()) }
    }

    /// `body(self)` as one `Call`, so that a transform sees the composite `name` whole. The body is built once for each
    /// dtype, shape and `options`, and depends on nothing else.
    pub(super) fn composite(
        &self,
        name: &'static str,
        options: Options,
        derivative: Derivative,
        body: impl FnOnce(&Term) -> Result<Term>,
    ) -> Result<Term> {
        type Key = (&'static str, Options, DType, Shape);
        thread_local!(static KNOWN: RefCell<FxHashMap<Key, Traced>> = RefCell::default());
        let key = (name, options, self.dtype(), Shape::from_slice(self.shape()));
        let call = |traced: &Traced| traced.results([self.clone()]).next().expect("a composite has a result");
        if let Ok(Some(call)) = KNOWN.try_with(|known| known.borrow().get(&key).map(call)) {
            return Ok(call);
        }
        let parameters = [Term::parameter(0, self.dtype(), self.shape())];
        let traced = Traced::with_derivative(name, &parameters, &[body(&parameters[0])?], derivative);
        let call = call(&traced);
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
