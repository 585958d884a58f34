//! Derivatives of closures on expressions, and maps over rows.

use std::marker::PhantomData;
use std::panic::Location;

use sateen_engine::{Array, Linearized, Term, ensure};

use crate::together::{Loose, Nest, terms_of};
use crate::{Expr, Operand, Real, Result};

/// One call of a closure, with the structures of its arguments and results.
struct Call<A, Y> {
    linearized: Linearized,
    arguments: A,
    results: Y,
}

impl<'a, A: Nest<'a>, Y: Nest<'a>> Call<A, Y> {
    fn new(name: &'static str, arguments: A, f: impl FnOnce(A::Exprs) -> Result<Y>) -> Result<Self> {
        let mut results = None;
        let linearized = Linearized::of_terms(name, &terms_of(&arguments)?.0, |terms| {
            Ok(terms_of(results.insert(f(like(&arguments, terms.to_vec()))?))?.0)
        })?;
        Ok(Call { linearized, arguments, results: results.expect("the closure was called") })
    }
}

/// A nest like `model` with these terms.
fn like<'a, N: Nest<'a>>(model: &N, terms: Vec<Term>) -> N::Exprs {
    model.exprs(&mut Loose::of(terms))
}

/// The terms of `nest`, whose lists must be as long as those of `model`.
fn terms_like<'a>(name: &str, model: &impl Nest<'a>, nest: &impl Nest<'a>) -> Result<Vec<Option<Term>>> {
    let (terms, lengths) = terms_of(nest)?;
    ensure!(
        lengths == terms_of(model)?.1,
        Value,
        "{name}: a list of derivatives and its list of values differ in length"
    );
    Ok(terms.into_iter().map(Some).collect())
}

/// Marks a mistake with the line of the user's call.
#[track_caller]
fn located<R>(work: impl FnOnce() -> Result<R>) -> Result<R> {
    let caller = Location::caller();
    work().map_err(|error| error.at(caller))
}

/// The gradient of `f`, which gives one real number, by each of its float `arguments`. For a complex `z`,
/// `z - rate * gradient` descends.
///
/// `f` is called once. It may evaluate what has no derivative, such as a comparison to branch on, or an expression after
/// [`stop_gradient`](Expr::stop_gradient). To evaluate any other that depends on its arguments is an error.
///
/// The results are expressions. Pass them to [`eval`](crate::eval) together, so that they share their work.
///
/// ```
/// # use sateen::prelude::*;
/// let x = Tensor::<f32>::from_nested([1.0, 2.0], &Device::cpu())?;
/// let slope = sateen::grad(&x, |x| Ok((&x * &x * &x).sum(..)))?;
/// assert_eq!(slope.to_vec()?, [3.0, 12.0]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn grad<'a, A: Nest<'a>, T: Real>(
    arguments: A,
    f: impl FnOnce(A::Exprs) -> Result<Expr<'a, T>>,
) -> Result<A::Exprs> {
    located(|| gradient("grad", arguments, f)).map(|(_, gradients)| gradients)
}

/// The results of `f`, and the [gradient](grad) of the first. Any others just come along.
///
/// ```
/// # use sateen::prelude::*;
/// let (w, b) = (Tensor::<f32>::from_nested([3.0, -4.0], &Device::cpu())?, Tensor::<f64>::ones([], &Device::cpu())?);
/// let loss = sateen::value_and_grad((&w, &b), |(w, b)| Ok((w.square().sum(..).cast::<f64>() * b, w.argmin(..))))?;
/// let ((value, least), (by_w, by_b)) = sateen::eval(loss)?;
/// assert_eq!((value.item()?, least.item()?, by_w.to_vec()?, by_b.item()?), (25.0, 1, vec![6.0, -8.0], 25.0));
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn value_and_grad<'a, A: Nest<'a>, Y: Nest<'a>>(
    arguments: A,
    f: impl FnOnce(A::Exprs) -> Result<Y>,
) -> Result<(Y::Exprs, A::Exprs)> {
    located(|| gradient("value_and_grad", arguments, f))
}

fn gradient<'a, A: Nest<'a>, Y: Nest<'a>>(
    name: &'static str,
    arguments: A,
    f: impl FnOnce(A::Exprs) -> Result<Y>,
) -> Result<(Y::Exprs, A::Exprs)> {
    let call = Call::new(name, arguments, f)?;
    let (results, gradients) = call.linearized.gradient()?;
    Ok((like(&call.results, results), like(&call.arguments, gradients)))
}

/// The results of `f`, and their derivatives along `tangents`, which are like the `arguments`.
///
/// ```
/// # use sateen::prelude::*;
/// let x = Tensor::<f32>::from_nested([1.0, 2.0], &Device::cpu())?;
/// let along = Tensor::<f32>::from_nested([1.0, 0.5], x.device())?;
/// let (_, change) = sateen::jvp(&x, &along, |x| Ok(x.square()))?;
/// assert_eq!(change.to_vec()?, [2.0, 2.0]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn jvp<'a, A: Nest<'a>, Y: Nest<'a>>(
    arguments: A,
    tangents: impl Nest<'a, Exprs = A::Exprs>,
    f: impl FnOnce(A::Exprs) -> Result<Y>,
) -> Result<(Y::Exprs, Y::Exprs)> {
    located(|| {
        let (tangents, call) = (terms_like("jvp", &arguments, &tangents)?, Call::new("jvp", arguments, f)?);
        let (results, pushed) = call.linearized.push_forward(&tangents)?;
        Ok((like(&call.results, results), like(&call.results, pushed)))
    })
}

/// Takes cotangents of a closure's results to those of its arguments: see [`vjp`].
pub struct Pullback<'a, A, Y>(Call<A, Y>, PhantomData<&'a ()>);

impl<'a, A: Nest<'a>, Y: Nest<'a>> Pullback<'a, A, Y> {
    /// The cotangent of each argument, from `cotangents` that are like the results.
    #[track_caller]
    pub fn call(&self, cotangents: impl Nest<'a, Exprs = Y::Exprs>) -> Result<A::Exprs> {
        let Call { linearized, arguments, results } = &self.0;
        located(|| Ok(like(arguments, linearized.pull_back(&terms_like("vjp", results, &cotangents)?)?.1)))
    }
}

impl<A, Y> std::fmt::Debug for Pullback<'_, A, Y> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Pullback")
    }
}

/// The results of `f`, and what takes any cotangents of them back to its `arguments`.
///
/// ```
/// # use sateen::prelude::*;
/// let x = Tensor::<f32>::from_nested([1.0, 2.0], &Device::cpu())?;
/// let (y, pullback) = sateen::vjp(&x, |x| Ok(x.square()))?;
/// assert_eq!(pullback.call(y)?.to_vec()?, [2.0, 16.0]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn vjp<'a, A: Nest<'a>, Y: Nest<'a>>(
    arguments: A,
    f: impl FnOnce(A::Exprs) -> Result<Y>,
) -> Result<(Y::Exprs, Pullback<'a, A, Y>)> {
    let call = located(|| Call::new("vjp", arguments, f))?;
    Ok((like(&call.results, call.linearized.results()), Pullback(call, PhantomData)))
}

/// The derivative of each element of `f(x)` by each element of `x`, with the axes of the result first.
///
/// ```
/// # use sateen::prelude::*;
/// let x = Tensor::<f32>::from_nested([2.0, 3.0], &Device::cpu())?;
/// assert_eq!(sateen::jacobian(&x, |x| Ok(&x * x.sum(..)))?.to_vec()?, [7.0, 2.0, 3.0, 8.0]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn jacobian<'a, T: Real>(
    x: impl Operand<'a, T>,
    f: impl FnOnce(Expr<'a, T>) -> Result<Expr<'a, T>>,
) -> Result<Expr<'a, T>> {
    located(|| {
        let call = Call::new("jacobian", x.into_expr(), f)?;
        Ok(like(&call.results, call.linearized.jacobian(1, false)?.1))
    })
}

/// Each second derivative of `f(x)`: the [`jacobian`] of its `jacobian`.
///
/// ```
/// # use sateen::prelude::*;
/// let x = Tensor::<f32>::from_nested([2.0, 3.0], &Device::cpu())?;
/// assert_eq!(sateen::hessian(&x, |x| Ok(x.square().prod(..)))?.to_vec()?, [18.0, 24.0, 24.0, 8.0]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn hessian<'a, T: Real>(
    x: impl Operand<'a, T>,
    f: impl FnOnce(Expr<'a, T>) -> Result<Expr<'a, T>>,
) -> Result<Expr<'a, T>> {
    jacobian(x, |x| jacobian(x, f))
}

/// The results of `f`. A gradient keeps only those and the `arguments`, and computes what lies between them again, with
/// the same bits.
///
/// ```
/// # use sateen::prelude::*;
/// let w = Tensor::<f32>::ones([4, 4], &Device::cpu())?;
/// let slope = sateen::grad(&w, |w| Ok(sateen::checkpoint(w, |w| Ok(w.matmul(&w).matmul(&w)))?.sum(..)))?;
/// assert_eq!(slope.max(..).item()?, 48.0);
/// # Ok::<(), sateen::Error>(())
/// ```
pub fn checkpoint<'a, A: Nest<'a>, Y: Nest<'a>>(
    arguments: A,
    f: impl FnOnce(A::Exprs) -> Result<Y>,
) -> Result<Y::Exprs> {
    let results = f(like(&arguments, terms_of(&arguments)?.0.iter().map(Term::enter_checkpoint).collect()))?;
    Ok(like(&results, terms_of(&results)?.0.iter().map(Term::leave_checkpoint).collect()))
}

/// The results of `forward`, whose derivatives are given by the closure that it also returns. That takes a cotangent for
/// each result, and gives one for each argument. Both are traced, so they cannot read elements.
///
/// ```
/// # use sateen::prelude::*;
/// // Rounds, but lets the gradient through as if it did not.
/// let x = Tensor::<f32>::from_nested([0.4, 2.6], &Device::cpu())?;
/// let slope = sateen::grad(&x, |x| Ok(sateen::custom_vjp(x, |x| Ok((x.round(), Ok)))?.square().sum(..)))?;
/// assert_eq!(slope.to_vec()?, [0.0, 6.0]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn custom_vjp<'a, A: Nest<'a>, Y: Nest<'a>, B: FnOnce(Y::Exprs) -> Result<A::Exprs>>(
    arguments: A,
    forward: impl FnOnce(A::Exprs) -> Result<(Y, B)>,
) -> Result<Y::Exprs> {
    let (terms, arguments, mut shape) = (|arrays: &[Array]| arrays.iter().map(Array::term).collect(), &arguments, None);
    let results = located(|| {
        sateen_engine::traced_custom_vjp(&terms_of(arguments)?.0, |given| {
            let (results, backward) = forward(like(arguments, terms(given)))?;
            let values = terms_of(&results)?.0;
            let model = like(shape.insert(results), values.clone());
            Ok((values, move |given: &[Array]| {
                terms_like("custom_vjp", arguments, &backward(like(&model, terms(given)))?)
            }))
        })
    })?;
    Ok(like(&shape.expect("the closure was called"), results))
}

/// `f` of each row of the `arguments`, stacked along a new leading axis, with the bits and the draws of a loop over the
/// rows. What all rows share, `f` captures. It is traced: it is called once, on expressions that have no values.
///
/// ```
/// # use sateen::prelude::*;
/// // The gradient for each example on its own.
/// let examples = Tensor::<f32>::from_nested([[1.0, 0.0], [1.0, 2.0]], &Device::cpu())?;
/// let w = Tensor::<f32>::ones([2], examples.device())?;
/// let slopes = sateen::vmap(&examples, |x| sateen::grad(&w, |w| Ok((w * x).sum(..).square())))?;
/// assert_eq!(slopes.to_vec()?, [2.0, 0.0, 6.0, 12.0]);
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn vmap<'a, A: Nest<'a>, Y: Nest<'a>>(arguments: A, f: impl FnOnce(A::Exprs) -> Result<Y>) -> Result<Y::Exprs> {
    let mut shape = None;
    let results = located(|| {
        sateen_engine::vmap(&terms_of(&arguments)?.0, |rows| {
            let results = shape.insert(f(like(&arguments, rows.iter().map(Array::term).collect()))?);
            Ok(terms_of(results)?.0.into_iter().map(|result| (result, true)).collect())
        })
    })?;
    Ok(like(&shape.expect("the closure was called"), results))
}
