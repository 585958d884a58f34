//! Forward mode: from the tangents of a function's parameters to those of its results. `None` stands for zeros.

use sateen_math::Op;
use sateen_plan::function::{Callee, Derivative, Loop, Node, Operation};
use sateen_plan::{Function, Result};
use smallvec::smallvec;

use super::graph::{Each, Graph, active_in_loop, operands, rebuilt};
use super::reverse::{looped, pull_back};
use super::rules::{Host, Rule, custom_pullback, no_host, projected, rule, sum_over};
use super::slopes::strong_product;
use super::sum::Sum;
use crate::node::Term;
use crate::term::Traced;
use crate::views::Views;

/// Some values, and their tangents.
type Dual = (Vec<Term>, Vec<Option<Term>>);

/// The function's results, and their tangents.
pub(super) fn push_forward(
    function: &Function,
    arguments: &[Term],
    tangents: &[Option<Term>],
    host: Host<'_>,
) -> Result<Dual> {
    let graph = Graph::new(function, &tangents.iter().map(Option::is_some).collect::<Vec<_>>());
    // A surrogate may use the value that it stands for, through `stop_gradient`, so asking for every tangent would not end.
    let useful = graph.useful();
    let (mut values, mut pushed) = (Vec::<Each<Term>>::new(), Vec::<Each<Option<Term>>>::new());
    for (id, node) in graph.function.nodes().iter().enumerate() {
        let (mut value, given) = (graph.compute(id, &values, arguments)?, operands(node, &pushed));
        pushed.push(match node.operation {
            _ if !useful[id] => Each::from_elem(None, value.len()),
            Operation::Parameter(number) => smallvec![tangents[number].clone()],
            Operation::Result(number) => smallvec![pushed[node.operands[0]][number].clone()],
            _ if given.iter().all(Option::is_none) => Each::from_elem(None, value.len()),
            _ => step(node, &operands(node, &values), &given, &mut value, host)?,
        });
        values.push(value);
    }
    Ok(graph.function.results().iter().map(|&result| (values[result][0].clone(), pushed[result][0].clone())).unzip())
}

/// The tangents of a node's values. For a loop, `values` become those of the loop that also gives the tangents.
fn step(
    node: &Node,
    operands: &[Term],
    tangents: &[Option<Term>],
    values: &mut Each<Term>,
    host: Host<'_>,
) -> Result<Each<Option<Term>>> {
    let active: Vec<bool> = tangents.iter().map(Option::is_some).collect();
    let addends: Vec<Term> = match rule(node, operands, &active)? {
        Rule::Linear => {
            let linear = |(operand, tangent): (&Term, &Option<Term>)| match operand.dtype().is_float() {
                true => tangent.clone().unwrap_or_else(|| operand.zeros()),
                false => operand.clone(),
            };
            rebuilt(node, &operands.iter().zip(tangents).map(linear).collect::<Vec<_>>())?.into_vec()
        }
        Rule::Slopes(slopes) => {
            let pairs =
                tangents.iter().zip(&slopes).filter_map(|(tangent, slope)| tangent.as_ref().zip(slope.as_ref()));
            pairs.map(|(tangent, slope)| strong_product(tangent, slope)).collect::<Result<_>>()?
        }
        Rule::Reduction(axes, slope) => {
            let tangent = tangents[0].as_ref().expect("the one float operand has a tangent");
            let terms = slope.map_or(Ok(tangent.clone()), |slope| strong_product(tangent, &slope))?;
            vec![sum_over(&terms, axes)?.reshaped(values[0].shape().into())]
        }
        Rule::Product { .. } => {
            let left = tangents[0].clone().map(|tangent| [tangent, operands[1].clone()]);
            let right = tangents[1].clone().map(|tangent| [operands[0].clone(), tangent]);
            left.into_iter()
                .chain(right)
                .map(|factors| Ok(rebuilt(node, &factors)?.remove(0)))
                .collect::<Result<_>>()?
        }
        Rule::Like(traced) => {
            let arguments = [operands, traced.captures()].concat();
            return Ok(push_forward(traced.function(), &arguments, tangents, &no_host)?.1.into());
        }
        Rule::Linalg(primitive) => {
            let pushed = super::linalg::tangents(primitive, operands, values, tangents)?;
            let fit = |(number, value): (usize, &Term)| {
                pushed
                    .get(number)
                    .map(|tangent| projected(tangent, value.dtype())?.stretched("jvp", value.shape()))
                    .transpose()
            };
            return values.iter().enumerate().map(fit).collect();
        }
        Rule::Custom(callee) => return push_forward_custom(callee, tangents, values, host),
        Rule::Loop(repeat) => {
            let (results, tangents) = push_forward_loop(repeat, operands, tangents)?;
            *values = results.into();
            return Ok(tangents.into());
        }
    };
    let total = addends.into_iter().map(Ok).reduce(|sum, addend| sum?.binary(Op::Add, &addend?));
    let fitted = total.map(|total| projected(&total?, values[0].dtype())?.stretched("jvp", values[0].shape()));
    Ok(smallvec![fitted.transpose()?])
}

/// The user's pullback is linear in the cotangents, and its transpose gives the tangents.
fn push_forward_custom(
    callee: &Callee,
    tangents: &[Option<Term>],
    results: &[Term],
    host: Host<'_>,
) -> Result<Each<Option<Term>>> {
    let count = if let &Derivative::Pullback { outputs, .. } = callee.derivative() { outputs } else { results.len() };
    let parameters: Vec<Term> = results[..count].iter().map(Term::stand_in).collect();
    let (cotangents, active): (Vec<_>, Vec<_>) =
        (parameters.iter().cloned().map(Some).collect(), tangents.iter().map(Option::is_some).collect());
    let pulled = custom_pullback(callee, results, &cotangents, &active, host)?;
    let (pulled, seeds): (Vec<_>, Vec<_>) =
        pulled.into_iter().zip(tangents).filter_map(|(pulled, tangent)| Some((pulled?, tangent.clone()))).unzip();
    let linear = Traced::new("custom_vjp", &parameters, &pulled);
    let arguments: Vec<Term> = parameters.iter().map(Term::zeros).chain(linear.captures().iter().cloned()).collect();
    let is_float: Vec<bool> = parameters.iter().map(|parameter| parameter.dtype().is_float()).collect();
    let (_, mut sums) = pull_back(linear.function(), &arguments, &is_float, &seeds, &no_host)?;
    let tangents = sums[..count].iter_mut().map(Sum::total);
    tangents.chain((count..results.len()).map(|_| Ok(None))).collect()
}

/// One loop that carries, slices and stacks the tangents beside the values.
fn push_forward_loop(repeat: &Loop, operands: &[Term], tangents: &[Option<Term>]) -> Result<Dual> {
    let (&Loop { carried, sliced, .. }, body) = (repeat, repeat.body.function());
    let (active, _) = active_in_loop(repeat, &tangents.iter().map(Option::is_some).collect::<Vec<_>>());
    let parameters = Term::stand_ins(body);
    let seeds: Vec<_> = parameters.iter().zip(&active).map(|(it, &active)| active.then(|| it.stand_in())).collect();
    let (values, mut pushed) = push_forward(body, &parameters, &seeds, &no_host)?;
    for number in (0..carried).filter(|&number| active[number]) {
        pushed[number].get_or_insert_with(|| values[number].zeros());
    }
    let [carries, rows, whole] =
        [0..carried, carried..carried + sliced, carried + sliced..operands.len()].map(|range| {
            let tangent = |number: usize| tangents[number].clone().unwrap_or_else(|| operands[number].zeros());
            let pairs = range.clone().map(|number| (parameters[number].clone(), operands[number].clone()));
            pairs.chain(range.filter_map(|number| Some((seeds[number].clone()?, tangent(number))))).collect::<Vec<_>>()
        });
    // The new loop's results are the carried values, their tangents, the outputs, and their tangents.
    let mut all: Vec<Option<Term>> = values.into_iter().map(Some).chain(pushed).collect();
    let count = all.len() / 2;
    let order = [0..carried, count..count + carried, carried..count, count + carried..2 * count];
    let order: Vec<usize> = order.into_iter().flatten().filter(|&number| all[number].is_some()).collect();
    let results: Vec<Term> = order.iter().filter_map(|&number| all[number].take()).collect();
    let results = looped(repeat.count, repeat.reverse, [&carries, &rows, &whole], &results)?;
    order.into_iter().zip(results).for_each(|(number, result)| all[number] = Some(result));
    let tangents = all.split_off(count);
    Ok((all.into_iter().flatten().collect(), tangents))
}
