//! The two ways in which users steer a derivative: a rule of their own, and computing again in place of storing.

use std::cell::Cell;

use sateen_plan::function::{Derivative, Role};
use sateen_plan::{Result, ensure};

use super::rules::{captured_gradient, projected};
use crate::defer::tape::{self, Opaque, Pullback};
use crate::defer::{Trace, is_tracing, trace_terms};
use crate::node::{Array, Term};
use crate::term::Traced;
use crate::views::Views;

const NAME: &str = "custom_vjp";

thread_local! {
    /// How many of this thread's tapes have had their rule traced for the calls that are running. A forward function
    /// may call the function whose rule it is, and that call needs a rule only for a derivative of higher order.
    static SERVED: Cell<usize> = const { Cell::new(0) };
}

/// Calls `body`, which gives the arrays that it has made from the `arguments`. A gradient computes all that lies between
/// them again, rather than keep it. No array changes.
pub fn checkpoint(arguments: &[Array], body: impl FnOnce() -> Result<Vec<Array>>) -> Result<()> {
    tape::relabel(arguments, Role::CheckpointStart);
    tape::relabel(&[arguments, &body()?].concat(), Role::CheckpointEnd);
    Ok(())
}

impl Term {
    /// The same values, as an argument of a checkpoint. A gradient computes again all that follows from them, up to
    /// where that [leaves](Term::leave_checkpoint) the checkpoint.
    pub fn enter_checkpoint(&self) -> Term {
        self.identity(Role::CheckpointStart)
    }

    /// The same values, as a result of a checkpoint.
    pub fn leave_checkpoint(&self) -> Term {
        self.identity(Role::CheckpointEnd)
    }
}

/// The results of `forward`, whose derivative is the pullback that it also gives. If no derivative could need that,
/// `forward` is not called and this gives `None`.
///
/// Outside a trace, both run on arrays that have values and carry no gradient, so they may use the host.
pub fn custom_vjp(
    arguments: &[Array],
    forward: impl FnOnce(&[Array]) -> Result<(Vec<Array>, Pullback)>,
) -> Result<Option<Vec<Term>>> {
    let terms = |arrays: &[Array]| arrays.iter().map(Array::term).collect::<Vec<_>>();
    if let Some(opaque) = Opaque::start(arguments)? {
        let ((results, pullback), kinds) =
            (forward(&opaque.copies)?, Vec::from_iter(opaque.arguments.iter().map(Term::stand_in)));
        let checked = move |cotangents: &[Array]| {
            let pulled = pullback(cotangents)?.into_iter().map(|cotangent| cotangent.map(Term::from));
            fitted(pulled.collect(), &kinds)?
                .iter()
                .map(|cotangent| cotangent.as_ref().map(Term::stored).transpose())
                .collect()
        };
        let results = opaque.finish(&results, Box::new(checked), |results, number| {
            let operands = [&opaque.arguments[..], &results].concat();
            let parameters: Vec<Term> = operands.iter().map(Term::stand_in).collect();
            let same = &parameters[arguments.len()..];
            Traced::with_derivative(NAME, &parameters, same, Derivative::OnHost(number)).results(operands).collect()
        });
        return Ok(Some(terms(&results?.ok_or_else(captured_gradient)?)));
    }
    if !is_tracing() || tape::hidden() <= SERVED.get() {
        return Ok(None);
    }
    struct Serving;
    impl Drop for Serving {
        fn drop(&mut self) {
            SERVED.set(SERVED.get() - 1);
        }
    }
    let _serving = (SERVED.set(SERVED.get() + 1), Serving);
    let forward = |arguments: &[Array]| {
        let (results, pullback) = forward(arguments)?;
        let pulled =
            move |cotangents: &[Array]| Ok(pullback(cotangents)?.into_iter().map(|it| it.map(Term::from)).collect());
        Ok((terms(&results), pulled))
    };
    traced_custom_vjp(&terms(arguments), forward).map(Some)
}

/// As [`custom_vjp`], but it always traces both `forward` and the pullback.
pub fn traced_custom_vjp<P: FnOnce(&[Array]) -> Result<Vec<Option<Term>>>>(
    arguments: &[Term],
    forward: impl FnOnce(&[Array]) -> Result<(Vec<Term>, P)>,
) -> Result<Vec<Term>> {
    let parameters: Vec<Term> = arguments.iter().map(Term::stand_in).collect();
    let (device, mut rule) = (arguments.iter().find_map(Term::device).unwrap_or_default(), None);
    let Trace { results, .. } = trace_terms(NAME, &parameters, &device, |arguments| {
        let (results, pullback) = forward(arguments)?;
        let cotangents: Vec<Term> = results.iter().map(Term::stand_in).collect();
        let pulled = trace_terms(NAME, &cotangents, &device, |cotangents| {
            let pulled = fitted(pullback(cotangents)?, &parameters)?.into_iter().zip(&parameters);
            Ok(pulled.map(|(cotangent, argument)| cotangent.unwrap_or_else(|| argument.zeros())).collect())
        })?;
        // What the pullback captures from the forward function becomes further results of that.
        let pullback = Traced::new(NAME, &cotangents, &pulled.results);
        rule = Some((pullback.callee().clone(), results.len()));
        Ok([&results[..], pullback.captures()].concat())
    })?;
    let (pullback, outputs) = rule.expect("the pullback was traced");
    let traced = Traced::with_derivative(NAME, &parameters, &results, Derivative::Pullback { pullback, outputs });
    Ok(traced.results(arguments.iter().cloned()).take(outputs).collect())
}

/// What a pullback gave, in the dtypes of the `arguments`. Those that are not floats take nothing.
fn fitted(cotangents: Vec<Option<Term>>, arguments: &[Term]) -> Result<Vec<Option<Term>>> {
    let (given, count) = (cotangents.len(), arguments.len());
    ensure!(given == count, Value, "{NAME}: the backward function gives {given} gradients for {count} arrays");
    let fit = |(cotangent, argument): (Option<Term>, &Term)| {
        let Some(cotangent) = cotangent.filter(|_| argument.dtype().is_float()) else { return Ok(None) };
        let (given, shape) = (cotangent.shape(), argument.shape());
        ensure!(
            given == shape,
            Shape,
            "{NAME}: the backward function gives a gradient of shape {given:?} for {shape:?}"
        );
        projected(&cotangent, argument.dtype()).map(Some)
    };
    cotangents.into_iter().zip(arguments).map(fit).collect()
}
