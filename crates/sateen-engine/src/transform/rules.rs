//! Sorts the nodes into the few kinds that the two modes of differentiation tell apart.

use sateen_math::{Op, Pointwise, Scalar};
use sateen_plan::function::{Callee, Derivative, Loop, Node, Operation};
use sateen_plan::order::Combine;
use sateen_plan::reducer::Reducer;
use sateen_plan::shape::AxisSet;
use sateen_plan::{Result, View, error};

use super::graph::rebuilt;
use super::slopes::slope;
use super::surrogates::surrogate;
use crate::linalg::primitive::Primitive;
use crate::node::Term;
use crate::term::{Over, Traced};
use crate::views::Views;

/// Runs the host's pullback with this number, on a cotangent for each result of its call.
pub(super) type Host<'h> = &'h dyn Fn(usize, &[Term]) -> Result<Vec<Option<Term>>>;

/// The [`Host`] for a function that names no such pullback.
pub(super) fn no_host(_: usize, _: &[Term]) -> Result<Vec<Option<Term>>> {
    unreachable!("only a tape's own function has pullbacks on the host")
}

pub(super) enum Rule<'n> {
    /// It is linear in its float operands together.
    Linear,
    /// Each element's tangent is the sum of each operand's tangent times its slope, where `None` stands for 0.
    Slopes(Vec<Option<Term>>),
    /// The tangent is the sum over some axes of the first operand's tangent times a slope, if not 1.
    Reduction(AxisSet, Option<Term>),
    /// A matrix product, which is linear in each operand.
    Product {
        exact: bool,
    },
    /// It has the derivatives of this function of the same operands.
    Like(Traced),
    /// The user has given its pullback.
    Custom(&'n Callee),
    /// A function of matrices.
    Linalg(Primitive),
    Loop(&'n Loop),
}

/// The rule for a node through which a derivative passes, from those operands that are `active`.
pub(super) fn rule<'n>(node: &'n Node, operands: &[Term], active: &[bool]) -> Result<Rule<'n>> {
    let x = &operands[0];
    let slopes = |op: Op| {
        let slopes = active.iter().zip(0..).map(|(&active, n)| if active { slope(op, operands, n) } else { Ok(None) });
        slopes.collect::<Result<_>>().map(Rule::Slopes)
    };
    let spread = |reduced: &Term, axes| spread(reduced, axes, x.shape());
    let like = || surrogate(node, operands)?.map(Rule::Like).ok_or_else(|| error!(Value, "grad: {node:?} has no rule"));
    Ok(match &node.operation {
        Operation::Apply(function) => match *function {
            Pointwise::Op(Op::Sign) => like()?,
            Pointwise::Op(Op::Conj | Op::Imag) => Rule::Linear,
            Pointwise::Op(op) => slopes(op)?,
            Pointwise::StrongProduct => slopes(Op::Multiply)?,
            Pointwise::FmaOdd => slopes(Op::Fma)?,
            Pointwise::NextAfter(_) => slopes(Op::NextAfter)?,
            _ => Rule::Linear,
        },
        &Operation::Reduce { ref reducer, axes, part } => match reducer {
            Reducer::Fold(Op::Add) => Rule::Reduction(axes, None),
            Reducer::Fold(Op::Minimum | Op::Maximum) => {
                let extreme = spread(&rebuilt(node, operands)?[0], axes);
                let ties = x.binary(Op::Equal, &extreme)?.binary(Op::BitwiseOr, &x.unary(Op::IsNan)?)?;
                let share = sum_over(&ties.cast(x.dtype())?, axes)?.unary(Op::Reciprocal)?;
                Rule::Reduction(axes, Some(ties.select(&spread(&share, axes), &x.zeros())?))
            }
            Reducer::Moments if part == 0 => {
                let count = Term::extent((x.size() / node.size()) as isize).cast(x.dtype())?;
                Rule::Reduction(axes, Some(count.unary(Op::Reciprocal)?))
            }
            Reducer::Moments => {
                let mean =
                    Node { operation: Operation::Reduce { reducer: Reducer::Moments, axes, part: 0 }, ..node.clone() };
                let distance = x.binary(Op::Subtract, &spread(&rebuilt(&mean, operands)?[0], axes))?;
                Rule::Reduction(axes, Some(distance.binary(Op::Add, &distance)?))
            }
            _ => like()?,
        },
        Operation::Cumulative(Op::Multiply, _)
        | Operation::Sort { .. }
        | Operation::Scatter(Combine::Minimum | Combine::Maximum) => like()?,
        &Operation::Matmul { exact } => Rule::Product { exact },
        Operation::Call(callee) => match *callee.derivative() {
            Derivative::Norm(axes) => {
                let norm = &rebuilt(node, operands)?[0];
                let divisor = norm.select(norm, &Term::constant(Scalar::new(f64::INFINITY).cast(norm.dtype())))?;
                let x = x.cast(x.dtype().compute())?;
                Rule::Reduction(axes, Some(conjugate(&x)?.binary(Op::Divide, &spread(&divisor, axes))?))
            }
            Derivative::Linalg(number) => Rule::Linalg(Primitive::numbered(number)),
            _ => Rule::Custom(callee),
        },
        Operation::Loop(repeat) => Rule::Loop(repeat),
        _ => Rule::Linear,
    })
}

/// The result of a reduction over `axes` of `shape`, with extent 1 on those.
pub(super) fn spread(reduced: &Term, axes: AxisSet, shape: &[usize]) -> Term {
    let kept = axes.complement(shape.len()).select(shape);
    reduced.reshaped(kept.clone()).view(View::expand(&kept, axes, shape.len()))
}

pub(super) fn sum_over(term: &Term, axes: AxisSet) -> Result<Term> {
    let axes: Vec<isize> = (0..term.rank()).filter(|&axis| axes.contains(axis)).map(|axis| axis as isize).collect();
    if axes.is_empty() { Ok(term.clone()) } else { term.sum(Over::axes(&axes), None) }
}

pub(super) fn conjugate(term: &Term) -> Result<Term> {
    if term.dtype().is_complex() { term.unary(Op::Conj) } else { Ok(term.clone()) }
}

/// A tangent or a cotangent for a value of `dtype`. A real value takes only the real part.
pub(super) fn projected(term: &Term, dtype: sateen_math::DType) -> Result<Term> {
    if term.dtype().is_complex() && !dtype.is_complex() { term.unary(Op::Real)? } else { term.clone() }.cast(dtype)
}

/// The cotangents of the first operands of a `custom_vjp`, from those of its results. `None` stands for zeros.
pub(super) fn custom_pullback(
    callee: &Callee,
    results: &[Term],
    cotangents: &[Option<Term>],
    active: &[bool],
    host: Host<'_>,
) -> Result<Vec<Option<Term>>> {
    let given =
        |count| cotangents.iter().zip(results).take(count).map(|(it, y)| it.clone().unwrap_or_else(|| y.zeros()));
    let pulled: Vec<Option<Term>> = match callee.derivative() {
        Derivative::Pullback { pullback, outputs } => {
            Term::call(pullback, given(*outputs).chain(results[*outputs..].iter().cloned()), None).map(Some).collect()
        }
        Derivative::OnHost(number) => host(*number, &given(results.len()).collect::<Vec<_>>())?,
        _ => unreachable!("the user gave its rule"),
    };
    if active[pulled.len()..].contains(&true) { Err(captured_gradient()) } else { Ok(pulled) }
}

pub(super) fn captured_gradient() -> sateen_plan::Error {
    error!(
        Value,
        "custom_vjp: the function uses a value that carries a gradient and is not among its arguments, so its rule cannot \
         give that gradient; pass the value as an argument, or through stop_gradient"
    )
}
