//! `scan`: a loop whose step is traced, so that it runs with no planning, allocation or host code between its steps.
//!
//! The step is traced twice. Anything that differs between the two, but for the numbers of its draws, would differ from
//! step to step in the loop that `scan` stands for, and is refused.

use rustc_hash::FxHashSet;
use sateen_math::{DType, Op};
use sateen_plan::{Result, ensure, error, shape};

use crate::buffer;
use crate::defer::{self, Trace, trace_terms};
use crate::draws::Draws;
use crate::evaluate::watch::{self, Watchers};
use crate::node::Source;
use crate::{Array, Device, Term, Traced, Views};

const NAME: &str = "scan";

/// The results of the loop `for x in xs { (carry, y) = step(carry, x) }`: the last carried values, which start as
/// `init`, and then each `y` stacked along a new leading axis.
///
/// `step` takes the carried values and then a row of each of `xs`, and gives the next carried values and then its rows of
/// the outputs. The steps are as many as `length` says and as `xs` have rows. With `reverse`, the last row comes first.
/// After an error, each generator is where it was.
pub fn scan(
    init: &[Term],
    xs: &[Term],
    length: Option<usize>,
    reverse: bool,
    mut step: impl FnMut(&[Array]) -> Result<Vec<Term>>,
) -> Result<Vec<Term>> {
    let (count, device) = (count_of(xs, length)?, init.iter().chain(xs).find_map(Term::device));
    let kinds = init.iter().map(|first| (first.dtype(), first.shape()));
    let kinds = kinds.chain(xs.iter().map(|rows| (rows.dtype(), &rows.shape()[1..])));
    let parameters = Vec::from_iter(kinds.zip(0..).map(|((dtype, shape), n)| Term::parameter(n, dtype, shape)));
    let (started_at, on) = (buffer::tick(), device.clone().unwrap_or_default());
    let mut trace = || Draws::of(|| trace_step(&parameters, init.len(), &on, &mut step));

    let (first, draws) = trace();
    let results = first.and_then(|first| {
        let (second, draws_again) = trace();
        draws_again.repeat(0);
        ensure!(second.is_err() || draws.is_like(&draws_again), Value, "{}", differs("how many draws it makes"));
        compare(&first, &second?, &draws, started_at)?;
        let mut parameters = parameters.clone();
        if draws.is_empty() {
            return Traced::new(NAME, &parameters, &first).looped(count, reverse, [init, xs, &[]]);
        }
        let row = Term::parameter(parameters.len(), DType::I64, &[]);
        let number = if reverse { Term::extent(count as isize - 1).binary(Op::Subtract, &row)? } else { row.clone() };
        let xs = [xs, &[Term::iota(&[count], device.as_ref())?]].concat();
        parameters.push(row);
        Traced::new(NAME, &parameters, &draws.moved(&first, &number)?).looped(count, reverse, [init, &xs, &[]])
    });
    draws.repeat(if results.is_ok() { count } else { 0 });
    results
}

/// The number of steps.
fn count_of(xs: &[Term], length: Option<usize>) -> Result<usize> {
    let mut count = length;
    for rows in xs {
        let &extent = rows.shape().first().ok_or_else(|| error!(Shape, "scan: a 0-d array in xs has no rows"))?;
        let count = *count.get_or_insert(extent);
        ensure!(extent == count, Shape, "scan: an array of shape {:?} in xs does not have {count} rows", rows.shape());
    }
    let count = count.ok_or_else(|| error!(Value, "scan: with no array in xs, it needs a length"))?;
    ensure!(count <= shape::MAX_SIZE, Value, "scan: {count} steps are over the limit of {}", shape::MAX_SIZE);
    Ok(count)
}

/// The results of one step, from `parameters`, of which the first are `carried`.
fn trace_step(
    parameters: &[Term],
    carried: usize,
    device: &Device,
    step: impl FnOnce(&[Array]) -> Result<Vec<Term>>,
) -> Result<Vec<Term>> {
    let Trace { mut results, written } = trace_terms(NAME, parameters, device, step)?;
    let writes_row = written.iter().any(|&(number, _)| number >= carried);
    ensure!(!writes_row, Value, "scan: the step cannot write to its row of xs; write to a copy");
    for (number, result) in results.iter_mut().enumerate().filter(|(_, result)| result.is_weak()) {
        let carried = parameters[..carried].get(number).and_then(|present| Term::result_type(&[present, result]));
        *result = result.cast(carried.unwrap_or(result.dtype()))?;
    }
    Ok(results)
}

fn differs(what: &str) -> String {
    format!(
        "scan: the step was traced twice, and differed in {what}; carry what changes from step to step or put it in xs, \
         and draw from Sateen's generators"
    )
}

/// Refuses a `second` trace that is not the `first` with its draws moved on. Both were made after `started_at`.
fn compare(first: &[Term], second: &[Term], draws: &Draws, started_at: u64) -> Result<()> {
    ensure!(first.len() == second.len(), Value, "{}", differs("how many results it gives"));
    let (mut pairs, mut seen) = (Vec::from_iter(first.iter().zip(second)), FxHashSet::default());
    while let Some((a, b)) = pairs.pop() {
        if a.0.id() == b.0.id() || (a.0.is_shared() && !seen.insert((a.0.id(), b.0.id()))) {
            continue;
        }
        let is_alike = a.dtype() == b.dtype() && a.shape() == b.shape() && a.0.operands.len() == b.0.operands.len();
        let (is_same, what) = match (&a.0.source, &b.0.source, a.read().zip(b.read())) {
            (.., Some((a, b))) => (is_alike && are_equal(a, b, started_at)?, "an array that it reads"),
            (Source::Number(x), Source::Number(y), _) => {
                let moved =
                    draws.stride_of(a).map_or(x.value, |stride| x.value.to::<u64>().wrapping_add(stride).into());
                (moved == y.value, "a number")
            }
            _ => (is_alike && a.operation().is_some() && a.operation() == b.operation(), "its operations"),
        };
        ensure!(is_same, Value, "{}", differs(what));
        pairs.extend(a.0.operands.iter().zip(&b.0.operands));
    }
    Ok(())
}

/// Whether two arrays are one view, or were both made by the step from equal elements on the host.
fn are_equal(a: &Array, b: &Array, started_at: u64) -> Result<bool> {
    let is_new = |array: &Array| array.buffer.made_at >= started_at && array.buffer.has_values();
    if a.is_same_view(b) || !is_new(a) || !is_new(b) {
        return Ok(a.is_same_view(b));
    }
    // This reading is no part of the work, so a recording need not refuse it.
    let watchers = watch::replace(Watchers::default());
    let are_equal = defer::at_once(|| Ok(a.with_bytes(<[u8]>::to_vec)? == b.with_bytes(<[u8]>::to_vec)?));
    watch::replace(watchers);
    are_equal
}
