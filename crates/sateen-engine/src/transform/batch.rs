//! Turns a function of one row into a function of many, node by node. Each row keeps the bits that it has alone.
//!
//! A value is *batched* if it differs from row to row. It then has the rows on a new first axis, so its rank tells.

use sateen_math::Op;
use sateen_plan::fourier::Transform;
use sateen_plan::function::{Callee, Derivative, Loop, Node, Operation, Part};
use sateen_plan::linalg::Check;
use sateen_plan::shape::AxisSet;
use sateen_plan::{Function, Layout, Result, Shape, shape};
use smallvec::smallvec;

use super::graph::{Each, operands, rebuilt, spread_through_steps};
use super::reverse::looped;
use super::rules::sum_over;
use crate::linalg::primitive::Primitive;
use crate::node::Term;
use crate::term::{Over, Traced};
use crate::views::Views;

/// The function's results for `rows` rows, 1 or more. Each argument and each result may be batched.
pub(super) fn batch(function: &Function, arguments: &[Term], rows: usize) -> Result<Vec<Term>> {
    let (function, mut values) = (function.expanded(), Vec::<Each<Term>>::new());
    for node in function.nodes() {
        let given = operands(node, &values);
        let shapes: Vec<&[usize]> = node.operands.iter().map(|&operand| &function.nodes()[operand].shape[..]).collect();
        let batched: Vec<bool> = given.iter().zip(&shapes).map(|(term, shape)| term.rank() > shape.len()).collect();
        values.push(match &node.operation {
            &Operation::Parameter(number) => smallvec![arguments[number].clone()],
            &Operation::Result(number) => smallvec![values[node.operands[0]][number].clone()],
            _ if !batched.contains(&true) => rebuilt(node, &given)?,
            Operation::Call(callee) => call(callee, &given, rows)?,
            Operation::Loop(repeat) => batch_loop(repeat, &given, &batched, rows)?,
            _ => smallvec![one(node, &given, &shapes, rows)?],
        });
    }
    Ok(function.results().iter().map(|&result| values[result][0].clone()).collect())
}

fn with_rows(rows: usize, shape: &[usize]) -> Shape {
    [rows].into_iter().chain(shape.iter().copied()).collect()
}

/// A value whose rows have `shape`, batched even if they are all the same.
pub(super) fn repeated(term: &Term, rows: usize, shape: &[usize]) -> Result<Term> {
    term.stretched("vmap", &with_rows(rows, shape))
}

fn shifted(axes: AxisSet, rank: usize) -> AxisSet {
    (0..rank).filter(|&axis| axes.contains(axis)).map(|axis| axis + 1).collect()
}

/// A node with one value, some of whose `operands` are batched. `shapes` are those of their rows.
fn one(node: &Node, operands: &[Term], shapes: &[&[usize]], rows: usize) -> Result<Term> {
    let (shape, rank) = (with_rows(rows, &node.shape), node.shape.len());
    shape::check("vmap", &shape)?;
    let full = |number: usize| repeated(&operands[number], rows, shapes[number]);
    let all = || (0..operands.len()).map(full).collect::<Result<Vec<_>>>();
    // An operand that broadcasts to the node's shape, with its rows where the node has them.
    let aligned = |number: usize| match operands[number].rank() > shapes[number].len() {
        true => operands[number].expand_dims(&(1..=(rank - shapes[number].len()) as isize).collect::<Vec<_>>()),
        false => Ok(operands[number].clone()),
    };
    let layout = |layout: &Layout| {
        let strides = [&[shape::size(shapes[0]) as isize], layout.strides()].concat();
        Layout::new("vmap", &with_rows(rows, layout.shape()), &strides)
    };
    // Each row's bins follow those of the row before. The values are the next operand.
    let bins = |number: usize| {
        let width = shape::size(shapes[number + 1]) / shape::size(shapes[number]);
        let starts = Term::iota(&with_rows(rows, &vec![1; shapes[number].len()]), None)?;
        operands[number].binary(Op::Add, &starts.binary(Op::Multiply, &Term::extent((node.size() / width) as isize))?)
    };
    let (operation, operands) = match node.operation.clone() {
        Operation::View(view) => return Ok(operands[0].view(view.of_each_row(rows))),
        Operation::Reshape => return Ok(operands[0].reshaped(shape)),
        operation @ Operation::Apply(_) => (operation, (0..operands.len()).map(aligned).collect::<Result<_>>()?),
        Operation::Window(window, offset) => (Operation::Window(Box::new(layout(&window)?), offset), all()?),
        Operation::Update(parts) => {
            let parts = parts.iter().map(|part| Ok(Part { layout: layout(&part.layout)?, unit: part.unit }));
            let operand =
                |number: usize| if number > 0 && number.is_multiple_of(2) { aligned(number) } else { full(number) };
            (Operation::Update(parts.collect::<Result<_>>()?), (0..operands.len()).map(operand).collect::<Result<_>>()?)
        }
        operation @ Operation::Scatter(_) => (operation, vec![full(0)?, bins(1)?, full(2)?]),
        operation @ Operation::SumByIndex => (operation, vec![bins(0)?, full(1)?]),
        Operation::Gather(along) => {
            let first = (operands[0].rank() > along.len()).then_some(Some(0));
            let along = first.into_iter().chain(along.iter().map(|axis| axis.map(|axis| axis + 1))).collect();
            let operands = [Ok(operands[0].clone())].into_iter().chain((1..operands.len()).map(aligned));
            (Operation::Gather(along), operands.collect::<Result<_>>()?)
        }
        Operation::Checked(Check::Matrix(mut check)) => {
            let (each, witnesses) = (Term::extent(shape::size(&check.batch) as isize), full(1)?);
            let later = Term::extent(rows as isize - 1).binary(Op::Subtract, &Term::iota(&[rows], None)?)?;
            let to_end = later.binary(Op::Multiply, &each)?.binary(Op::Add, &witnesses)?;
            check.batch.insert(0, rows);
            (
                Operation::Checked(Check::Matrix(check)),
                vec![full(0)?, witnesses.select(&to_end, &witnesses)?.max(Over::ALL)?],
            )
        }
        operation @ Operation::Checked { .. } => {
            let witness = operands[1].cast(sateen_math::DType::U64)?.max(Over::ALL)?.cast(operands[1].dtype())?;
            (operation, vec![full(0)?, witness])
        }
        operation @ Operation::Search { .. } if operands[0].rank() == 1 => (operation, operands.to_vec()),
        Operation::Reduce { reducer, axes, part } => {
            (Operation::Reduce { reducer, axes: shifted(axes, shapes[0].len()), part }, all()?)
        }
        Operation::Concat(axis) => (Operation::Concat(axis + 1), all()?),
        Operation::Fourier(transform) => {
            (Operation::Fourier(Transform { axis: transform.axis + 1, ..transform }), all()?)
        }
        Operation::Cumulative(op, axis) => (Operation::Cumulative(op, axis + 1), all()?),
        operation @ (Operation::Matmul { .. }
        | Operation::Sort { .. }
        | Operation::Search { .. }
        | Operation::Identity(_)) => (operation, all()?),
        operation => unreachable!("{operation:?} has no batched operand"),
    };
    Ok(Term::node(operation, operands, node.dtype, shape))
}

/// The function of `parameters`, some of them batched, whose results are all batched.
fn batched_function(function: &Function, parameters: &[Term], rows: usize) -> Result<Vec<Term>> {
    let results = batch(function, parameters, rows)?.into_iter().zip(function.results());
    results.map(|(result, &id)| repeated(&result, rows, &function.nodes()[id].shape)).collect()
}

/// A call of a callee with a derivative of its own, which is batched too.
fn call(callee: &Callee, operands: &[Term], rows: usize) -> Result<Each<Term>> {
    // A function of matrices takes any batch, and keeps each matrix's bits.
    if let &Derivative::Linalg(number) = callee.derivative() {
        let (primitive, function) = (Primitive::numbered(number), callee.function());
        let results = primitive.apply(&operands[..primitive.arity()])?.into_iter().zip(function.results());
        return results.map(|(result, &id)| repeated(&result, rows, &function.nodes()[id].shape)).collect();
    }
    let parameters: Vec<Term> = operands.iter().map(Term::stand_in).collect();
    let results = batched_function(callee.function(), &parameters, rows)?;
    let derivative = match callee.derivative() {
        Derivative::Norm(axes) => Derivative::Norm(shifted(*axes, operands[0].rank() - 1)),
        Derivative::Pullback { pullback, outputs } => {
            let inputs: Vec<Term> = results.iter().map(Term::stand_in).collect();
            // An argument that all rows share gets the sum of their cotangents.
            let fitted = |(cotangent, argument): (Term, &Term)| {
                sum_over(&cotangent, (0..cotangent.rank() - argument.rank()).collect())?.cast(cotangent.dtype())
            };
            let pulled = batched_function(pullback.function(), &inputs, rows)?.into_iter().zip(operands).map(fitted);
            let pullback = Traced::new(pullback.name(), &inputs, &pulled.collect::<Result<Vec<_>>>()?);
            Derivative::Pullback { pullback: pullback.callee().clone(), outputs: *outputs }
        }
        other => other.clone(),
    };
    Ok(Traced::with_derivative(callee.name(), &parameters, &results, derivative).results(operands.to_vec()).collect())
}

/// One loop over the steps of all rows.
fn batch_loop(repeat: &Loop, operands: &[Term], batched: &[bool], rows: usize) -> Result<Each<Term>> {
    let (&Loop { carried, sliced, .. }, body) = (repeat, repeat.body.function());
    let shape_of = |number: usize| &body.nodes()[body.results()[number]].shape;
    let step = |batched: &[bool]| {
        let parameter = |(row, &batched): (Term, &bool)| match batched {
            true => Term::parameter(0, row.dtype(), &with_rows(rows, row.shape())),
            false => row,
        };
        let parameters: Vec<Term> = Term::stand_ins(body).into_iter().zip(batched).map(parameter).collect();
        batch(body, &parameters, rows).map(|results| (parameters, results))
    };
    let (batched, is_result_batched) = spread_through_steps(repeat, batched, |batched| {
        // An error comes again from the last step below.
        let results = step(batched).map(|(_, results)| results).unwrap_or_default();
        results.iter().zip(0..).map(|(result, number)| result.rank() > shape_of(number).len()).collect()
    });
    let (parameters, mut results) = step(&batched)?;
    let mut pairs: Vec<(Term, Term)> = parameters.into_iter().zip(operands.iter().cloned()).collect();
    for (number, (_, operand)) in pairs.iter_mut().enumerate().filter(|&(number, _)| batched[number]) {
        if number < carried {
            *operand = repeated(operand, rows, shape_of(number))?;
            results[number] = repeated(&results[number], rows, shape_of(number))?;
        } else if number < carried + sliced {
            *operand = operand.swap_axes(0, 1)?;
        }
    }
    let pairs = [&pairs[..carried], &pairs[carried..carried + sliced], &pairs[carried + sliced..]];
    let results = looped(repeat.count, repeat.reverse, pairs, &results)?.into_iter().enumerate();
    let is_stacked = |number: usize| number >= carried && is_result_batched[number];
    results.map(|(number, result)| if is_stacked(number) { result.swap_axes(0, 1) } else { Ok(result) }).collect()
}
