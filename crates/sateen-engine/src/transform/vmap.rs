//! `vmap`: a function of one row, applied to all rows at once.

use sateen_math::DType;
use sateen_plan::{Result, ensure, error};

use super::batch::{batch, repeated};
use super::memo::{Transform, memoised};
use crate::defer::{Trace, trace_terms};
use crate::draws::Draws;
use crate::node::{Array, Term};
use crate::term::Traced;
use crate::term::dependence::{Dependence, Dependences};
use crate::views::Views;

const NAME: &str = "vmap";

/// The results of `body` for each row of the `arguments`, stacked along a new leading axis. They have the bits and the
/// draws of a loop over the rows. `body` is traced once. After an error, each generator is where it was.
///
/// `body` says of each result whether it is stacked. One that is not must be the same for all rows.
pub fn vmap(arguments: &[Term], body: impl FnOnce(&[Array]) -> Result<Vec<(Term, bool)>>) -> Result<Vec<Term>> {
    let first = arguments.first().ok_or_else(|| error!(Value, "vmap: no argument is mapped"))?;
    let rows = *first.shape().first().ok_or_else(|| error!(Shape, "vmap: a 0-d array has no rows"))?;
    let row = |argument: &Term| match argument.shape() {
        [extent, row @ ..] if *extent == rows => Ok(Term::parameter(0, argument.dtype(), row)),
        shape => Err(error!(Shape, "vmap: arrays of shapes {:?} and {shape:?} differ in their rows", first.shape())),
    };
    let mut parameters = arguments.iter().map(row).collect::<Result<Vec<_>>>()?;
    let device = arguments.iter().find_map(Term::device).unwrap_or_default();
    let mut is_stacked = Vec::new();
    let body =
        |rows: &[Array]| Ok(body(rows)?.into_iter().map(|(y, stacked)| (is_stacked.push(stacked), y).1).collect());
    let (traced, draws) = Draws::of(|| trace_terms(NAME, &parameters, &device, body));
    let results = traced.and_then(|Trace { results, written }| {
        ensure!(
            written.is_empty(),
            Value,
            "vmap: the function cannot write to its row of an argument; write to a copy"
        );
        ensure!(
            !draws.has_split,
            Value,
            "vmap: the function splits a generator, so all rows would get the same draws; draw from the generator itself"
        );
        let mut results = results.iter().map(|result| result.cast(result.dtype())).collect::<Result<Vec<_>>>()?;
        let mut arguments = arguments.to_vec();
        if !draws.is_empty() {
            parameters.push(Term::parameter(0, DType::I64, &[]));
            results = draws.moved(&results, &parameters[arguments.len()])?;
            arguments.push(Term::iota(&[rows], Some(&device))?);
        }
        let stacked = over_rows(&parameters, &results, &arguments)?;
        let is_row =
            |term: &Term| parameters.iter().any(|row| row.0.id() == term.0.id()).then_some(Dependence::Stepwise);
        let chosen = |((row, stacked), &is_stacked): ((&Term, Term), &bool)| {
            let is_fit = is_stacked || Dependences::default().of(row, is_row) == Dependence::None;
            ensure!(is_fit, Value, "vmap: a result differs from row to row, so it needs an axis to be stacked along");
            Ok(if is_stacked { stacked } else { row.on(&device) })
        };
        results.iter().zip(stacked).zip(&is_stacked).map(chosen).collect()
    });
    draws.repeat(if results.is_ok() { rows } else { 0 });
    results
}

/// `results`, which are terms of `parameters`, for each row of the `arguments`.
pub(super) fn over_rows(parameters: &[Term], results: &[Term], arguments: &[Term]) -> Result<Vec<Term>> {
    let (traced, rows) = (Traced::new(NAME, parameters, results), arguments[0].shape()[0]);
    let inputs: Vec<Option<Term>> = arguments.iter().chain(traced.captures()).cloned().map(Some).collect();
    let outputs = memoised(traced.callee(), Transform::Batch(rows), &inputs, |inputs| {
        let inputs: Vec<Term> = inputs.iter().flatten().cloned().collect();
        let outputs = if rows == 0 { Vec::new() } else { batch(traced.function(), &inputs, rows)? };
        let stacked = |(number, row): (usize, &Term)| {
            let output = outputs.get(number).filter(|_| row.size() > 0).cloned();
            repeated(&output.unwrap_or_else(|| row.zeros()), rows, row.shape()).map(Some)
        };
        results.iter().enumerate().map(stacked).collect()
    });
    Ok(outputs?.into_iter().flatten().collect())
}
