//! Reverse mode: from the cotangents of a function's results to those of its parameters.
//!
//! It goes through the nodes from the last to the first. That fixes the order in which cotangents are added, and so a
//! gradient's bits, by the function alone.

use sateen_math::{DType, Op, Pointwise};
use sateen_plan::function::{Loop, Node, NodeId, Operation, Role};
use sateen_plan::order::Combine;
use sateen_plan::{Function, Result, Shape, shape};

use super::graph::{Each, Graph, active_in_loop, operands, rebuilt};
use super::linalg;
use super::rules::{Host, Rule, conjugate, custom_pullback, no_host, projected, rule, spread};
use super::slopes::strong_product;
use super::sum::Sum;
use crate::linalg::primitive::Primitive;
use crate::linalg::value::{Value, extents};
use crate::node::Term;
use crate::term::Traced;
use crate::views::Views;

/// The function's results, and the cotangent of each parameter. Only those that are `active` get any contribution.
pub(super) fn pull_back(
    function: &Function,
    arguments: &[Term],
    active: &[bool],
    cotangents: &[Option<Term>],
    host: Host<'_>,
) -> Result<(Vec<Term>, Vec<Sum>)> {
    let graph = Graph::new(function, active);
    let (passes, nodes) = (passes(&graph, arguments)?, graph.function.nodes());
    let values: Vec<Each<Term>> = (0..nodes.len()).map(|id| passes[graph.depths[id]][id].clone()).collect();
    let mut sweep = Sweep { graph: &graph, sums: nodes.iter().map(Sum::of).collect(), host };
    for (&result, cotangent) in graph.function.results().iter().zip(cotangents).filter(|(id, _)| nodes[**id].size() > 0)
    {
        sweep.add(result, cotangent.as_ref())?;
    }
    let mut pulled: Vec<Sum> = arguments.iter().map(|argument| Sum::new(argument.dtype(), argument.shape())).collect();
    let mut of_results: Vec<Each<Option<Term>>> = values.iter().map(|each| Each::from_elem(None, each.len())).collect();
    for (id, node) in nodes.iter().enumerate().rev() {
        let mut cotangents = std::mem::take(&mut of_results[id]);
        match node.operation {
            Operation::Parameter(number) => std::mem::swap(&mut pulled[number], &mut sweep.sums[id]),
            Operation::Result(number) => of_results[node.operands[0]][number] = sweep.sums[id].total()?,
            Operation::Call(_) | Operation::Loop(_) => {}
            _ => cotangents[0] = sweep.sums[id].total()?,
        }
        if cotangents.iter().any(Option::is_some) {
            sweep.step(node, &operands(node, &values), &values[id], &cotangents)?;
        }
    }
    Ok((graph.function.results().iter().map(|&result| passes[0][result][0].clone()).collect(), pulled))
}

/// The values of all nodes, as they are first computed and as they are computed again within each depth of checkpoints.
fn passes(graph: &Graph, arguments: &[Term]) -> Result<Vec<Vec<Each<Term>>>> {
    let mut passes: Vec<Vec<Each<Term>>> = Vec::new();
    for depth in 0..=graph.depths.iter().copied().max().unwrap_or(0) {
        let mut values = Vec::new();
        for (id, node) in graph.function.nodes().iter().enumerate() {
            let outside = passes.get(graph.depths[id]).filter(|_| graph.depths[id] < depth).map(|pass| &pass[id]);
            values.push(match (&node.operation, outside) {
                (Operation::Constant(_) | Operation::Size(_) | Operation::Iota, Some(outside)) => outside.clone(),
                (_, Some(outside)) => outside.iter().map(|value| value.identity(Role::Recomputed)).collect(),
                (Operation::Loop(repeat), _) if graph.active[id].contains(&true) => {
                    keeping_states(repeat, &operands(node, &values))?.into()
                }
                _ => graph.compute(id, &values, arguments)?,
            });
        }
        passes.push(values);
    }
    Ok(passes)
}

struct Sweep<'g> {
    graph: &'g Graph,
    sums: Vec<Sum>,
    host: Host<'g>,
}

impl Sweep<'_> {
    fn add(&mut self, id: NodeId, cotangent: Option<&Term>) -> Result<()> {
        cotangent.filter(|_| self.graph.active[id][0]).map_or(Ok(()), |cotangent| self.sums[id].add(cotangent))
    }

    /// Adds a node's contributions to the cotangents of its operands.
    fn step(&mut self, node: &Node, operands: &[Term], values: &[Term], cotangents: &[Option<Term>]) -> Result<()> {
        let active = self.graph.active_operands(node);
        let only = || cotangents[0].as_ref().expect("the one value has a cotangent");
        let chain = |cotangent: &Term, slope: &Term| strong_product(cotangent, &conjugate(slope)?);
        let pulled: Vec<Option<Term>> = match rule(node, operands, &active)? {
            Rule::Linear => self.transpose(node, operands, only())?,
            Rule::Slopes(slopes) => slopes
                .iter()
                .map(|slope| slope.as_ref().map(|slope| chain(only(), slope)).transpose())
                .collect::<Result<_>>()?,
            Rule::Reduction(axes, slope) => {
                let (shape, cotangent) = (operands[0].shape(), spread(only(), axes, operands[0].shape()));
                vec![Some(
                    slope.map_or(Ok(cotangent.clone()), |slope| chain(&cotangent, &slope))?.stretched("grad", shape)?,
                )]
            }
            Rule::Product { exact } => {
                let adjoint = |side: usize| conjugate(&operands[side].matrix_transpose()?);
                let product = |side: usize, a: &Term, b: &Term| {
                    active[side]
                        .then(|| summed_product(a, b, &self.sums[node.operands[side]].summed, exact))
                        .transpose()
                };
                vec![product(0, only(), &adjoint(1)?)?, product(1, &adjoint(0)?, only())?]
            }
            Rule::Like(traced) => {
                let arguments = [operands, traced.captures()].concat();
                let (_, mut sums) = pull_back(traced.function(), &arguments, &active, cotangents, &no_host)?;
                sums.iter_mut().map(Sum::total).collect::<Result<_>>()?
            }
            Rule::Linalg(primitive) => pull_back_linalg(primitive, operands, &active, values, cotangents)?,
            Rule::Custom(callee) => custom_pullback(callee, values, cotangents, &active, self.host)?,
            Rule::Loop(repeat) => pull_back_loop(repeat, operands, &active, values, cotangents)?,
        };
        node.operands.iter().zip(&pulled).try_for_each(|(&operand, cotangent)| self.add(operand, cotangent.as_ref()))
    }

    /// The cotangents of the operands of a linear node. Those of only some elements are added here instead.
    fn transpose(&mut self, node: &Node, operands: &[Term], cotangent: &Term) -> Result<Vec<Option<Term>>> {
        let (first, zeros) = (&mut self.sums[node.operands[0]], cotangent.zeros());
        let all = |terms: &[Term]| terms.iter().cloned().map(Some).collect();
        Ok(match &node.operation {
            Operation::Identity(_) | Operation::Checked(_) | Operation::Apply(Pointwise::Cast(_)) => {
                vec![Some(cotangent.clone())]
            }
            Operation::Apply(Pointwise::Op(Op::Conj)) => vec![Some(conjugate(cotangent)?)],
            Operation::Apply(Pointwise::Op(Op::Imag)) => vec![Some(Term::complex(&zeros, cotangent)?)],
            Operation::Apply(Pointwise::Compose) => all(&[cotangent.unary(Op::Real)?, cotangent.unary(Op::Imag)?]),
            Operation::Apply(Pointwise::Select) => {
                vec![None, Some(operands[0].select(cotangent, &zeros)?), Some(operands[0].select(&zeros, cotangent)?)]
            }
            Operation::Reshape => vec![Some(cotangent.reshaped(operands[0].shape().into()))],
            Operation::View(view) => first.add_view(view, cotangent).map(|()| Vec::new())?,
            Operation::Window(layout, offset) => first.add_window(layout, *offset, cotangent).map(|()| Vec::new())?,
            Operation::Gather(along) => {
                first.add_gathered(along, &operands[1..], cotangent);
                Vec::new()
            }
            &Operation::Concat(axis) => {
                let mut end = 0;
                let part = |operand: &Term| {
                    end += operand.shape()[axis];
                    cotangent.narrow(axis as isize, end - operand.shape()[axis], operand.shape()[axis]).map(Some)
                };
                operands.iter().map(part).collect::<Result<_>>()?
            }
            &Operation::Fourier(transform) => vec![Some(cotangent.transformed_back(transform)?)],
            &Operation::Cumulative(_, axis) => {
                let axis = axis as isize;
                vec![Some(cotangent.flip(Some(&[axis]))?.cumulative_sum(axis, None, false)?.flip(Some(&[axis]))?)]
            }
            Operation::Update(parts) => {
                let (mut cleared, mut pulled) = (vec![cotangent.clone()], vec![None]);
                for (part, written) in parts.iter().zip(operands[1..].chunks(2)) {
                    let Some(&Operation::Size(start)) = written[1].operation() else {
                        unreachable!("the writes of a function that is transformed have fixed starts")
                    };
                    pulled.extend([Some(cotangent.window(&part.layout, start as usize * part.unit)), None]);
                    cleared.extend([written[0].zeros(), written[1].clone()]);
                }
                pulled[0] = rebuilt(node, &cleared)?.pop();
                pulled
            }
            Operation::SumByIndex => vec![None, Some(cotangent.rows_at(&operands[0], operands[1].shape())?)],
            Operation::Scatter(combine) => {
                let (bins, values) = (&operands[1], &operands[2]);
                let (mut old, mut rows) = (cotangent.clone(), cotangent.rows_at(bins, values.shape())?);
                if *combine == Combine::Replace {
                    old = old.scattered(Combine::Replace, bins, &values.zeros())?;
                    rows = is_last(bins, values.shape(), old.size())?.select(&rows, &rows.zeros())?;
                }
                vec![Some(old), None, Some(rows)]
            }
            operation => unreachable!("{operation:?} is not linear"),
        })
    }
}

/// The cotangents of the operands of a function of matrices. For most, that is the transpose of the formula for tangents.
fn pull_back_linalg(
    primitive: Primitive,
    operands: &[Term],
    active: &[bool],
    results: &[Term],
    cotangents: &[Option<Term>],
) -> Result<Vec<Option<Term>>> {
    if let (a, Some(cotangent)) = (&operands[0], &cotangents[0]) {
        if let Some(([left, right], of_b)) = linalg::solve_cotangents(primitive, a, &results[0], cotangent) {
            let product = Value(summed_product(&left.0?, &right.0?, a.shape(), true));
            return Ok(vec![Some(linalg::of_matrix(primitive, &product).0?), Some(of_b.0?)]);
        }
        if primitive == Primitive::Expm {
            return Ok(vec![Some(linalg::frechet(&Value::from(a).adjoint(), &cotangent.into(), extents(a)[0]).0?)]);
        }
    }
    let values = [operands, results].concat();
    let constants = Vec::from_iter(values.iter().map(Term::stand_in));
    let given =
        Vec::from_iter(operands.iter().zip(active).map(|(operand, &active)| active.then(|| operand.stand_in())));
    let tangents = linalg::tangents(primitive, &constants[..operands.len()], &constants[operands.len()..], &given)?;
    let seeded =
        tangents.iter().zip(cotangents).filter_map(|(tangent, cotangent)| Some((tangent, cotangent.as_ref()?)));
    let fit = |(tangent, cotangent): (&Term, &Term)| {
        Ok((projected(tangent, cotangent.dtype())?.stretched("grad", cotangent.shape())?, Some(cotangent.clone())))
    };
    let (tangents, seeds): (Vec<_>, Vec<_>) = seeded.map(fit).collect::<Result<_>>()?;
    let variables = Vec::from_iter(given.iter().flatten().cloned());
    let linear = Traced::new("linalg", &[&variables[..], &constants].concat(), &tangents);
    let arguments = [&Vec::from_iter(variables.iter().map(Term::zeros))[..], &values, linear.captures()].concat();
    let mut sums =
        pull_back(linear.function(), &arguments, &vec![true; variables.len()], &seeds, &no_host)?.1.into_iter();
    active.iter().map(|&active| active.then(|| sums.next()).flatten().map_or(Ok(None), |mut sum| sum.total())).collect()
}

/// For each of a scatter's values, which have `shape`, whether no later one goes to its bin among `size` elements.
fn is_last(bins: &Term, shape: &[usize], size: usize) -> Result<Term> {
    let (count, width) = (bins.size(), shape::size(shape) / bins.size());
    let numbers = Term::iota(&[count, 1], None)?;
    let last = super::sum::zeros(DType::I64, &[size / width]).scattered(Combine::Replace, bins, &numbers)?;
    let is_last = last.rows_at(bins, numbers.shape())?.binary(Op::Equal, &numbers)?;
    Ok(is_last.stretched("grad", &[count, width])?.reshaped(shape.into()))
}

/// `a @ b`, summed over the batch axes on which `target` has extent 1. Those join the terms of one product, so that a
/// weight's gradient is not first stored for each member of the batch.
fn summed_product(a: &Term, b: &Term, target: &[usize], exact: bool) -> Result<Term> {
    let (batch, rank) = (&a.shape()[..a.rank() - 2], a.rank() as isize);
    let (summed, kept): (Vec<isize>, Vec<isize>) =
        (0..rank - 2).partition(|&axis| target[axis as usize] < batch[axis as usize]);
    if summed.is_empty() {
        return a.matmul(b, exact, None);
    }
    let (m, n) = (a.shape()[batch.len()], b.shape()[batch.len() + 1]);
    let with = |last: [usize; 2]| target[..batch.len()].iter().copied().chain(last).collect::<Shape>();
    let k = a.size() / shape::size(&with([m, 1]));
    let a = a.permute_dims(&[&kept[..], &[rank - 2], &summed, &[rank - 1]].concat())?.reshaped(with([m, k]));
    let b = b.permute_dims(&[&kept[..], &summed, &[rank - 2, rank - 1]].concat())?.reshaped(with([k, n]));
    a.matmul(&b, exact, None)
}

/// The results of a loop, and after them each carried value as it was before each step.
fn keeping_states(repeat: &Loop, operands: &[Term]) -> Result<Vec<Term>> {
    let parameters = Term::stand_ins(repeat.body.function());
    let results = Term::call(&repeat.body, parameters.iter().cloned(), None);
    let results: Vec<Term> = results.chain(parameters[..repeat.carried].iter().cloned()).collect();
    let body = Traced::new(repeat.body.name(), &parameters, &results).callee().clone();
    Term::looped(Loop { body, ..repeat.clone() }, operands, None)
}

/// The cotangents of a loop's operands, by a loop in the other direction that computes each step again from its state.
///
/// That one carries the cotangents of the carried values and the sums for the whole operands, and stacks the cotangents
/// of the sliced ones. `results` are those of [`keeping_states`].
fn pull_back_loop(
    repeat: &Loop,
    operands: &[Term],
    active: &[bool],
    results: &[Term],
    cotangents: &[Option<Term>],
) -> Result<Vec<Option<Term>>> {
    let (&Loop { carried, sliced, .. }, body) = (repeat, repeat.body.function());
    let (active, parameters, outputs) = (active_in_loop(repeat, active).0, Term::stand_ins(body), body.results().len());
    let is_active = |&number: &usize| active[number] && parameters[number].size() > 0;
    let seed = |number: usize| {
        let row = &body.nodes()[body.results()[number]];
        let is_seeded = if number < carried { is_active(&number) } else { cotangents[number].is_some() };
        is_seeded.then(|| Term::parameter(0, row.dtype, &row.shape))
    };
    let seeds: Vec<Option<Term>> = (0..outputs).map(seed).collect();
    let (_, mut sums) = pull_back(body, &parameters, &active, &seeds, &no_host)?;

    // Each list has the new body's parameters, with the operand for each.
    let (mut carries, mut numbers) = (Vec::new(), Vec::new());
    for number in (0..carried).chain(carried + sliced..operands.len()).filter(is_active) {
        let first = cotangents[..carried].get(number).cloned().flatten().unwrap_or_else(|| operands[number].zeros());
        let parameter = seeds[..carried].get(number).cloned().flatten().unwrap_or_else(|| first.stand_in());
        if number >= carried {
            sums[number].add(&parameter)?;
        }
        carries.push((parameter, first));
        numbers.push(number);
    }
    numbers.extend((carried..carried + sliced).filter(|&number| !sums[number].is_empty()));
    let total = |&number: &usize| Ok(sums[number].total()?.unwrap_or_else(|| parameters[number].zeros()));
    let totals = numbers.iter().map(total).collect::<Result<Vec<_>>>()?;
    let states = parameters.iter().cloned().zip(results[outputs..].iter().chain(&operands[carried..]).cloned());
    let mut rows: Vec<(Term, Term)> = states.collect();
    let mut whole = rows.split_off(carried + sliced);
    // A value that is only passed along, as weights often are, needs no copy for each step.
    let is_constant = |&number: &usize| body.nodes()[body.results()[number]].operation == Operation::Parameter(number);
    for number in (0..carried).rev().filter(is_constant) {
        whole.push((rows.remove(number).0, operands[number].clone()));
    }
    rows.extend(seeds.into_iter().zip(cotangents).skip(carried).filter_map(|(seed, rows)| seed.zip(rows.clone())));

    let mut pulled = vec![None; operands.len()];
    let results = looped(repeat.count, !repeat.reverse, [&carries, &rows, &whole], &totals)?;
    numbers.into_iter().zip(results).for_each(|(number, cotangent)| pulled[number] = Some(cotangent));
    Ok(pulled)
}

/// A loop whose step gives `results`. Its carried, sliced and whole operands each stand after the step's parameter.
pub(super) fn looped(count: usize, reverse: bool, pairs: [&[(Term, Term)]; 3], results: &[Term]) -> Result<Vec<Term>> {
    let parameters: Vec<Term> = pairs.iter().flat_map(|pairs| pairs.iter().map(|pair| pair.0.clone())).collect();
    let operands = pairs.map(|pairs| pairs.iter().map(|pair| pair.1.clone()).collect::<Vec<_>>());
    Traced::new("scan", &parameters, results).looped(count, reverse, operands.each_ref().map(Vec::as_slice))
}
