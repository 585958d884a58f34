//! Other forms of some operations, whose nodes have the same derivatives and simpler rules. Only their derivatives are
//! used, so no value changes by a bit.

use sateen_math::{Op, Pointwise};
use sateen_plan::function::{Node, Operation};
use sateen_plan::kernel::{Action, Instruction};
use sateen_plan::order::Combine;
use sateen_plan::reducer::Program;
use sateen_plan::shape::AxisSet;
use sateen_plan::{Index, Result, shape};

use super::graph::rebuilt;
use crate::node::Term;
use crate::term::{IndexMode, Traced};
use crate::views::Views;

/// The other form of a node, as a function of its operands, if it has one.
pub(super) fn surrogate(node: &Node, operands: &[Term]) -> Result<Option<Traced>> {
    let operands: Vec<Term> = operands.iter().map(Term::stand_in).collect();
    let x = &operands[0];
    let value = match node.operation {
        Operation::Apply(Pointwise::Op(Op::Sign)) => {
            x.select(&x.binary(Op::Divide, &x.unary(Op::Abs)?)?, &x.zeros())?
        }
        // With no division, a product's derivatives are right where factors are 0.
        Operation::Reduce { ref reducer, axes, part } => {
            tree(&reducer.program(x.dtype().compute()), &operands, axes)?[part].cast(node.dtype)?
        }
        Operation::Cumulative(_, axis) => {
            running_product(&x.moveaxis(&[axis as isize], &[-1])?)?.moveaxis(&[-1], &[axis as isize])?
        }
        Operation::Sort { descending, .. } => {
            x.take_along_axis(&x.sort_rows(node.shape[x.rank() - 1], descending, true)?, -1, IndexMode::Clip)?
        }
        Operation::Scatter(_) => mean_of_ties(&rebuilt(node, &operands)?[0], &operands)?,
        _ => return Ok(None),
    };
    Ok(Some(Traced::new("surrogate", &operands, &[value])))
}

/// Every other one of the first `stop` positions of the last axis, from `start`.
fn alternate(term: &Term, start: usize, stop: usize) -> Result<Term> {
    term.slice_axis(-1, Index::Range { start: Some(start as isize), stop: Some(stop as isize), step: 2 })
}

/// A reduction, with a node for each round of its tree.
fn tree(program: &Program, state: &[Term], axes: AxisSet) -> Result<Vec<Term>> {
    let (extents, rank) = (state[0].shape(), state[0].rank());
    let (kept, mut count) = (axes.complement(rank).select(extents), shape::size(&axes.select(extents)));
    let mut order: Vec<isize> = (0..rank as isize).collect();
    order.sort_by_key(|&axis| axes.contains(axis as usize));
    let rows = |part: &Term| {
        Ok(part.cast(part.dtype().compute())?.permute_dims(&order)?.reshaped([&kept[..], &[count]].concat().into()))
    };
    let mut state = state.iter().map(rows).collect::<Result<Vec<_>>>()?;
    while count > 1 {
        let paired = count - count % 2;
        let halves = [0, 1].into_iter().flat_map(|start| state.iter().map(move |part| alternate(part, start, paired)));
        let merged = merge(program, halves.collect::<Result<_>>()?)?;
        let next = |(merged, part): (&Term, &Term)| {
            let merged = merged.stretched("reduce", &[&kept[..], &[paired / 2]].concat())?;
            Term::concat(&[&merged, &part.narrow(-1, paired, count % 2)?], -1)
        };
        state = merged.iter().zip(&state).map(next).collect::<Result<_>>()?;
        count = count.div_ceil(2);
    }
    Ok(state.iter().map(|part| part.reshaped(kept.clone())).collect())
}

/// What a program makes of the parts of two states.
fn merge(program: &Program, mut values: Vec<Term>) -> Result<Vec<Term>> {
    for Instruction { action, dtype, .. } in &program.instructions[values.len()..] {
        values.push(match action {
            Action::Constant(value) => Term::constant(*value),
            Action::Apply(Pointwise::Cast(to), operands) => values[operands[0]].cast(*to)?.cast(*dtype)?,
            Action::Apply(function, operands) => {
                let operands: Vec<Term> = operands.iter().map(|&operand| values[operand].clone()).collect();
                Term::function("reduce", *function, operands, *dtype)?
            }
            _ => unreachable!("a merge has only constants and functions"),
        });
    }
    Ok(program.results.iter().map(|&result| values[result].clone()).collect())
}

/// Running products along the last axis. Those at odd positions are the running products of the pairs, and each of the
/// others is one factor on from those.
fn running_product(x: &Term) -> Result<Term> {
    let (count, mut shape) = (x.shape()[x.rank() - 1], shape::copy(x.shape()));
    if count == 1 {
        return Ok(x.clone());
    }
    let paired = count - count % 2;
    let odd = running_product(&alternate(x, 0, paired)?.binary(Op::Multiply, &alternate(x, 1, paired)?)?)?;
    let later = odd.narrow(-1, 0, (count - 1) / 2)?.binary(Op::Multiply, &alternate(x, 2, count)?)?;
    let even = Term::concat(&[&x.narrow(-1, 0, 1)?, &later], -1)?;
    shape[x.rank() - 1] = paired;
    let woven = Term::stack(&[&even.narrow(-1, 0, paired / 2)?, &odd], -1)?.reshaped(shape);
    Term::concat(&[&woven, &even.narrow(-1, paired / 2, count % 2)?], -1)
}

/// For the `extreme` that a scatter finds in each bin, the mean of the old element and the values that equal it.
fn mean_of_ties(extreme: &Term, operands: &[Term]) -> Result<Term> {
    let [old, bins, values] = operands else { unreachable!("a scatter has three operands") };
    let (old, extreme) = (old.cast(values.dtype())?, extreme.stop_gradient().cast(values.dtype())?);
    let ties = |x: &Term, extreme: &Term| x.binary(Op::Equal, extreme)?.binary(Op::BitwiseOr, &x.unary(Op::IsNan)?);
    let (stays, wins) = (ties(&old, &extreme)?, ties(values, &extreme.rows_at(bins, values.shape())?)?);
    let count = stays.cast(old.dtype())?.scattered(Combine::Add, bins, &wins.cast(old.dtype())?)?;
    let sum =
        stays.select(&old, &old.zeros())?.scattered(Combine::Add, bins, &wins.select(values, &values.zeros())?)?;
    sum.binary(Op::Divide, &count)?.cast(operands[0].dtype())
}
