//! One call of a function, kept so that any of its derivatives there can be asked for.

use sateen_math::Scalar;
use sateen_plan::{Result, ensure, error};

use super::forward::push_forward;
use super::memo::{Transform, memoised};
use super::reverse::pull_back;
use super::rules::Host;
use super::vmap::over_rows;
use crate::defer::tape::{Pullback, Taping};
use crate::defer::{evaluate, trace_terms};
use crate::device::Device;
use crate::node::{Array, Term};
use crate::promote::promote;
use crate::term::dependence::Differentiation;
use crate::term::{Assignment, Traced};
use crate::views::Views;

/// A function, and the arguments at which it is differentiated. Each derivative comes with the function's results, which
/// share its work if they are evaluated together.
pub struct Linearized {
    traced: Traced,
    arguments: Vec<Term>,
    pullbacks: Vec<Pullback>,
    device: Device,
}

/// A function's results, and some derivatives.
pub type Derived = (Vec<Term>, Vec<Term>);

impl Linearized {
    /// Calls `body` on terms. It may evaluate only what has no derivative by them, such as a comparison.
    pub fn of_terms(
        name: &'static str,
        arguments: &[Term],
        body: impl FnOnce(&[Term]) -> Result<Vec<Term>>,
    ) -> Result<Linearized> {
        require_floats(name, arguments)?;
        let differentiation = Differentiation::start(arguments);
        let traced = Traced::new(name, &differentiation.arguments, &body(&differentiation.arguments)?);
        Ok(Linearized::new(traced, arguments.to_vec(), Vec::new()))
    }

    /// Calls `body` on copies of some arrays. Its operations happen as they always do, but it cannot read on the host what
    /// has a derivative. Call this within a [`Fusing`](crate::Fusing) scope, where only those that are needed run.
    pub fn of_arrays(
        name: &'static str,
        arguments: &[Term],
        body: impl FnOnce(&[Array]) -> Result<Vec<Array>>,
    ) -> Result<Linearized> {
        require_floats(name, arguments)?;
        let copies = || evaluate(&arguments.iter().map(Assignment::fresh).collect::<Vec<_>>());
        let (kept, given) = (copies()?, copies()?);
        let parameters: Vec<Term> = arguments.iter().map(Term::stand_in).collect();
        let taping = Taping::start(given.iter().zip(parameters.iter().cloned()));
        let (results, pullbacks) = taping.finish(&body(&given)?)?;
        let traced = Traced::new(name, &parameters, &results);
        Ok(Linearized::new(traced, kept.into_iter().map(Term::from).collect(), pullbacks))
    }

    fn new(traced: Traced, arguments: Vec<Term>, pullbacks: Vec<Pullback>) -> Linearized {
        let device = arguments.iter().chain(traced.captures()).find_map(Term::device).unwrap_or_default();
        Linearized { traced, arguments, pullbacks, device }
    }

    fn name(&self) -> &'static str {
        self.traced.callee().name()
    }

    /// Where it runs.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The function's results.
    pub fn results(&self) -> Vec<Term> {
        self.traced.results(self.arguments.iter().cloned()).collect()
    }

    /// The gradient of the first result, which must be one real number, by each argument.
    pub fn gradient(&self) -> Result<Derived> {
        let (name, results) = (self.name(), self.results());
        let first = results.first().ok_or_else(|| error!(Value, "{name}: the function gives no result"))?;
        let (dtype, shape) = (first.dtype(), first.shape());
        ensure!(
            shape.is_empty(),
            Shape,
            "{name}: the function must give one number, not an array of shape {shape:?}; sum it, or use jacobian or vjp"
        );
        let is_real = dtype.is_float() && !dtype.is_complex();
        ensure!(is_real, DType, "{name}: the function must give a real float, not {dtype}");
        self.pull_back(&[Some(Term::constant(Scalar::new(1.0).cast(dtype)))])
    }

    /// The cotangent of each argument, from those of the first results. `None` stands for zeros.
    pub fn pull_back(&self, cotangents: &[Option<Term>]) -> Result<Derived> {
        self.pull_back_with(&self.fitted("cotangent", cotangents, &self.results())?, &|number, cotangents| {
            let arrays = cotangents.iter().map(|cotangent| cotangent.on(&self.device).eval());
            let pulled = self.pullbacks[number](&arrays.collect::<Result<Vec<_>>>()?)?;
            Ok(pulled.into_iter().map(|cotangent| cotangent.map(Term::from)).collect())
        })
    }

    /// The tangent of each result, from those of the arguments. `None` stands for zeros.
    pub fn push_forward(&self, tangents: &[Option<Term>]) -> Result<Derived> {
        let tangents = self.fitted("tangent", tangents, &self.arguments)?;
        self.derived(Transform::PushForward, &tangents, |arguments, tangents| {
            let host = |number, cotangents: &[Term]| self.trace_pullback(number, cotangents);
            let (results, pushed) = push_forward(self.traced.function(), arguments, tangents, &host)?;
            let pushed =
                pushed.into_iter().zip(&results).map(|(tangent, y)| tangent.unwrap_or_else(|| y.zeros())).collect();
            Ok((results, pushed))
        })
    }

    /// For each of the first `count` results, its derivatives by each argument, with the result's axes first.
    ///
    /// A real result's are its gradients. A complex one's are taken along the real axis, which is all there is to know of
    /// a complex argument only if the function is `holomorphic`. Otherwise the mode with fewer passes is used.
    pub fn jacobian(&self, count: usize, holomorphic: bool) -> Result<Derived> {
        let (name, results) = (self.name(), self.results());
        let (outputs, inputs) = (&results[..count.min(results.len())], &self.arguments[..]);
        for dtype in outputs.iter().map(Term::dtype) {
            ensure!(dtype.is_float(), DType, "{name}: the function must give floats, not {dtype}");
        }
        let [gives_complex, takes_complex] =
            [outputs, inputs].map(|terms| terms.iter().any(|it| it.dtype().is_complex()));
        ensure!(
            holomorphic || !(gives_complex && takes_complex),
            DType,
            "{name}: a complex function of a complex argument has one derivative only if it is holomorphic; say that it \
             is, or differentiate its real and imaginary parts"
        );
        let size = |terms: &[Term]| terms.iter().map(Term::size).fold(0, usize::saturating_add);
        let is_forward = gives_complex || (!takes_complex && size(inputs) < size(outputs));
        let (seeded, others) = if is_forward { (inputs, outputs) } else { (outputs, inputs) };
        let mut blocks = vec![Vec::new(); outputs.len()];
        for number in 0..seeded.len() {
            for (other, rows) in self.along_each_element(seeded, number, others, is_forward)?.into_iter().enumerate() {
                let (output, input) = if is_forward { (other, number) } else { (number, other) };
                let rows = if is_forward { rows.moveaxis(&[0], &[-1])? } else { rows };
                let shape = [outputs[output].shape(), inputs[input].shape()].concat();
                sateen_plan::shape::check(name, &shape)?;
                let dtype = promote(outputs[output].dtype(), inputs[input].dtype());
                blocks[output].push(rows.reshaped(shape.into()).cast(dtype)?);
            }
        }
        Ok((results, blocks.concat()))
    }

    /// The derivatives of the `others`, with a row for each element of `seeded[number]`, which is seeded with 1 alone.
    fn along_each_element(
        &self,
        seeded: &[Term],
        number: usize,
        others: &[Term],
        is_forward: bool,
    ) -> Result<Vec<Term>> {
        let (seed, size, mut seeds) = (seeded[number].stand_in(), seeded[number].size(), vec![None; seeded.len()]);
        seeds[number] = Some(seed.clone());
        let (_, derivatives) = match is_forward {
            true => self.push_forward(&seeds)?,
            false => self.pull_back_with(&seeds, &|number, cotangents| self.trace_pullback(number, cotangents))?,
        };
        let basis =
            Term::eye(size, size, 0, seed.dtype(), &self.device)?.reshaped([&[size], seed.shape()].concat().into());
        over_rows(&[seed], &derivatives[..others.len()], &[basis])
    }

    fn pull_back_with(&self, cotangents: &[Option<Term>], host: Host<'_>) -> Result<Derived> {
        let count = self.arguments.len();
        self.derived(Transform::PullBack(count), cotangents, |arguments, cotangents| {
            let (results, sums) = pull_back(self.traced.function(), arguments, &vec![true; count], cotangents, host)?;
            let totals = sums
                .into_iter()
                .zip(&arguments[..count])
                .map(|(mut sum, x)| Ok(sum.total()?.unwrap_or_else(|| x.zeros())));
            Ok((results, totals.collect::<Result<_>>()?))
        })
    }

    /// What `derive` makes of the function's arguments and captures, and of the `seeds`. That is remembered, unless it
    /// calls the host.
    fn derived(
        &self,
        transform: Transform,
        seeds: &[Option<Term>],
        derive: impl FnOnce(&[Term], &[Option<Term>]) -> Result<Derived>,
    ) -> Result<Derived> {
        let operands = [&self.arguments[..], self.traced.captures()].concat();
        if !self.pullbacks.is_empty() {
            let on_device = |terms: Vec<Term>| terms.iter().map(|term| term.on(&self.device)).collect();
            return derive(&operands, seeds).map(|(results, derivatives)| (on_device(results), on_device(derivatives)));
        }
        let inputs: Vec<Option<Term>> = operands.iter().cloned().map(Some).chain(seeds.iter().cloned()).collect();
        let outputs = memoised(self.traced.callee(), transform, &inputs, |inputs| {
            let (operands, seeds) = inputs.split_at(operands.len());
            let (results, derivatives) = derive(&operands.iter().flatten().cloned().collect::<Vec<_>>(), seeds)?;
            Ok(results.into_iter().chain(derivatives).map(Some).collect())
        });
        let mut results: Vec<Term> = outputs?.into_iter().flatten().collect();
        let derivatives = results.split_off(self.traced.function().results().len());
        Ok((results, derivatives))
    }

    /// A pullback on the host, for cotangents that have no values.
    fn trace_pullback(&self, number: usize, cotangents: &[Term]) -> Result<Vec<Option<Term>>> {
        let (parameters, mut is_given) = (Vec::from_iter(cotangents.iter().map(Term::stand_in)), Vec::new());
        let trace = trace_terms(self.name(), &parameters, &self.device, |cotangents| {
            let pulled = self.pullbacks[number](cotangents)?;
            is_given.extend(pulled.iter().map(Option::is_some));
            Ok(pulled.into_iter().flatten().map(Term::from).collect())
        })?;
        let traced = Traced::new(self.name(), &parameters, &trace.results);
        let mut pulled = traced.results(cotangents.iter().cloned());
        Ok(is_given.into_iter().map(|is_given| is_given.then(|| pulled.next()).flatten()).collect())
    }

    /// The `seeds` in the dtypes of the `values` that they go with. Those that are not floats take none.
    fn fitted(&self, kind: &str, seeds: &[Option<Term>], values: &[Term]) -> Result<Vec<Option<Term>>> {
        let name = self.name();
        ensure!(
            seeds.len() <= values.len(),
            Value,
            "{name}: {} {kind}s are too many for {}",
            seeds.len(),
            values.len()
        );
        let fit = |(seed, value): (&Option<Term>, &Term)| {
            let Some(seed) = seed.as_ref().filter(|_| value.dtype().is_float()) else { return Ok(None) };
            let (given, shape) = (seed.shape(), value.shape());
            ensure!(given == shape, Shape, "{name}: a {kind} has shape {given:?}, but its value has shape {shape:?}");
            let is_lossy = seed.dtype().is_complex() && !value.dtype().is_complex();
            ensure!(!is_lossy, DType, "{name}: a {kind} is {}, but its value is {}", seed.dtype(), value.dtype());
            seed.cast(value.dtype()).map(Some)
        };
        seeds.iter().zip(values).map(fit).collect()
    }
}

fn require_floats(name: &str, arguments: &[Term]) -> Result<()> {
    for dtype in arguments.iter().map(Term::dtype) {
        ensure!(
            dtype.is_float(),
            DType,
            "{name}: only floats have derivatives, but an argument is {dtype}; cast it, or leave it out"
        );
    }
    Ok(())
}
