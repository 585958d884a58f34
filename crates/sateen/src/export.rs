//! Closures on expressions as source text for microcontrollers.

use std::panic::Location;

use sateen_engine::{Argument, Array, Assignment, Language, Term, ensure, evaluate};

use crate::tensor::assignment;
use crate::together::{Loose, Nest, terms_of};
use crate::{Result, Rng};

/// Source text for a function `name` that computes what `f` does, with the same bits, from arguments of the dtypes and
/// shapes of the `examples`. It takes those in order and then the results, each dense and row-major.
///
/// `f` is traced: it is called once, on expressions that have no values. It cannot read their elements, draw from a
/// generator that it captures, or [check](crate::IndexMode::Check) indices. Tensors that it captures become constants.
///
/// ```
/// # use sateen::prelude::*;
/// let weights = Tensor::<f32>::from_nested([[1.0, 0.0], [0.5, -1.0], [0.0, 2.0]], &Device::cpu())?;
/// let x = Tensor::<f32>::ones([3], weights.device())?;
/// let header = sateen::export("layer", sateen::Language::C, &x, |x| Ok(x.matmul(&weights).tanh()))?;
/// assert!(header.contains("void layer(const float *x0, float *result0)"));
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn export<'a, X: Nest<'a>, Y: Nest<'a>>(
    name: &str,
    language: Language,
    examples: X,
    f: impl FnOnce(X::Exprs) -> Result<Y>,
) -> Result<String> {
    export_step(name, language, (), examples, [], |(), x, []| Ok(((), f(x)?)))
}

/// As [`export`], for a function that also updates a `state` in place and draws from generators. `f` gives the next
/// state and the results. The exported function takes the state, the other arguments, the generators and the results.
///
/// ```
/// # use sateen::prelude::*;
/// let (device, rng) = (Device::cpu(), Rng::new(0));
/// let position = Tensor::<f32>::zeros([2], &device)?;
/// let header = sateen::export_step("walk", sateen::Language::C, &position, (), [&rng], |position, (), [mut rng]| {
///     let next = position + rng.normal(0.0, 1.0, [2], &device);
///     Ok((next.clone(), next.norm(..)))
/// })?;
/// assert!(header.contains("void walk(float *x0, uint64_t *x1, float *result0)"));
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn export_step<'a, S: Nest<'a>, X: Nest<'a>, Y: Nest<'a>, const N: usize>(
    name: &str,
    language: Language,
    state: S,
    examples: X,
    generators: [&Rng; N],
    f: impl FnOnce(S::Exprs, X::Exprs, [Rng; N]) -> Result<(S::Exprs, Y)>,
) -> Result<String> {
    let (caller, (carried, lengths), (others, _)) = (Location::caller(), terms_of(&state)?, terms_of(&examples)?);
    let arrays = carried.iter().chain(&others).map(|term| term.stored().map(Argument::Array));
    let given =
        arrays.chain(generators.map(|rng| Ok(Argument::Generator(rng.0.clone())))).collect::<Result<Vec<_>>>()?;
    let body = |arguments: Vec<Argument>| {
        let (mut arrays, mut generators) = (Vec::new(), Vec::new());
        arguments.into_iter().for_each(|argument| match argument {
            Argument::Array(array) => arrays.push(array),
            Argument::Generator(rng) => generators.push(Rng(rng)),
        });
        let (terms, generators) = (&mut Loose::of(arrays.iter().map(Array::term)), generators.try_into());
        let (next, y) = f(state.exprs(terms), examples.exprs(terms), generators.expect("there is one for each"))?;
        let ((next, next_lengths), (results, _)) = (terms_of(&next)?, terms_of(&y)?);
        ensure!(next_lengths == lengths, Value, "export: the function changes the length of a list in the state");
        // As one evaluation, so that the results read the old state.
        let writes = arrays.into_iter().zip(next).map(|(array, term)| assignment(array, term));
        let all = writes.chain(results.iter().map(|term| Ok(Assignment::fresh(term)))).collect::<Result<Vec<_>>>()?;
        Ok(evaluate(&all)?.into_iter().map(Term::from).collect())
    };
    sateen_engine::export(name, language, &given, body).map_err(|error| error.at(caller))
}
