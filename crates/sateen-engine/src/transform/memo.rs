//! Remembers what a transform made of a function, so that a training loop differentiates its loss once.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use sateen_plan::Result;
use sateen_plan::function::{Callee, Parameter};

use crate::node::Term;
use crate::term::Traced;

/// The most nodes of the functions that a thread remembers, about 40 MB.
const MAX_NODES: usize = 1 << 18;

/// What is done to a function.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Transform {
    /// Reverse mode, for this many of the first parameters.
    PullBack(usize),
    PushForward,
    /// A map over this many rows.
    Batch(usize),
}

/// The transforms that were made, each with which of its outputs are there, and the count of their nodes.
type Made = (FxHashMap<(Callee, Transform, Vec<Option<Parameter>>), (Traced, Vec<bool>)>, usize);

/// `build(inputs)` as one call. `build` depends only on `callee`, `transform`, and the inputs' dtypes and shapes.
pub(super) fn memoised(
    callee: &Callee,
    transform: Transform,
    inputs: &[Option<Term>],
    build: impl FnOnce(&[Option<Term>]) -> Result<Vec<Option<Term>>>,
) -> Result<Vec<Option<Term>>> {
    thread_local!(static MADE: RefCell<Made> = RefCell::default());
    let call = |(traced, is_there): &(Traced, Vec<bool>)| {
        let mut results = traced.results(inputs.iter().flatten().cloned());
        is_there.iter().map(|&is_there| is_there.then(|| results.next()).flatten()).collect()
    };
    let key = (callee.clone(), transform, inputs.iter().map(|input| input.as_ref().map(Term::as_parameter)).collect());
    if let Some(outputs) = MADE.with_borrow(|(made, _)| made.get(&key).map(call)) {
        return Ok(outputs);
    }
    let parameters: Vec<Option<Term>> = inputs.iter().map(|input| input.as_ref().map(Term::stand_in)).collect();
    let outputs = build(&parameters)?;
    let is_there = outputs.iter().map(Option::is_some).collect();
    let [parameters, outputs] = [parameters, outputs].map(|terms| terms.into_iter().flatten().collect::<Vec<_>>());
    let new = (Traced::new(callee.name(), &parameters, &outputs), is_there);
    let outputs = call(&new);
    MADE.with_borrow_mut(|(made, nodes)| {
        if *nodes > MAX_NODES {
            (*made, *nodes) = Default::default();
        }
        *nodes += new.0.function().nodes().len() + callee.function().nodes().len() + 1;
        made.insert(key, new);
    });
    Ok(outputs)
}
