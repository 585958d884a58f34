//! The primitives for small matrices, written out element by element with no branch.
//!
//! The terms form the step of a loop that runs once. The planner makes such a step one kernel, in which each matrix has a
//! lane or a thread, and it writes the step out within an enclosing loop. So these run wherever a loop does.

mod elements;
mod eliminate;
mod rotate;

use sateen_plan::Result;
use sateen_plan::linalg::Vectors;

use elements::{Elements, joined};
use eliminate::{cholesky, eliminate, substitute};

use super::primitive::Primitive;
use super::value::{Value, batched, extents, terms};
use crate::node::Term;
use crate::term::Traced;
use crate::views::Views;

/// The most columns of a right side that share a lane. Each column of a wider one has its own.
const MAX_COLUMNS: usize = 8;

/// Whether the operands count as small. A kernel for larger ones would take seconds to compile.
pub fn takes(primitive: Primitive, operands: &[Term]) -> bool {
    let [m, n] = extents(&operands[0]);
    match primitive {
        // Each lane would factor the matrix again, so that is done on its own, as for a large one.
        Primitive::Solve { .. } if extents(&operands[1])[1] > MAX_COLUMNS => false,
        Primitive::Cholesky | Primitive::Lu | Primitive::Solve { .. } | Primitive::Substitute { .. } => m.max(n) <= 8,
        Primitive::Qr(_) => m.max(n) <= 6,
        Primitive::Eigh(_) | Primitive::Svd(_) => m.min(n) <= 3 && m.max(n) <= 4,
        _ => false,
    }
}

pub fn results(primitive: Primitive, operands: &[Term]) -> Result<Vec<Term>> {
    let parameters = Vec::from_iter(operands.iter().map(Term::stand_in));
    let (matrix, [m, n], dtype) = (&parameters[0], extents(&parameters[0]), parameters[0].dtype());
    let (whole, last) = (Value::from(matrix), Value::from(&parameters[parameters.len() - 1]));
    let whole = if primitive == (Primitive::Solve { adjoint: true }) { whole.adjoint() } else { whole };
    let mut a: Elements = (0..m).map(|i| (0..n).map(|j| whole.block(i..i + 1, j..j + 1)).collect()).collect();
    // Lanes are leading axes, so the columns of a wide right side come before its rows.
    let is_wide = extents(last.term()?)[1] > MAX_COLUMNS;
    let (last, down) = if is_wide { (last.transpose(), -1) } else { (last, -2) };
    let right_side = || (0..m).map(|i| last.map(|b| b.narrow(down, i, 1)));
    // A result that is one number, or a vector of them, for each matrix.
    let each = |value: Value, last: &[usize]| {
        value.map(|term| {
            Ok(term
                .stretched("linalg", &batched(matrix, &[1, last.iter().product()]))?
                .reshaped(batched(matrix, last).into()))
        })
    };
    let results = match primitive {
        Primitive::Cholesky => {
            let failed = cholesky(&mut a);
            vec![joined(&a).or_where(&failed, f64::NAN), each(failed, &[])]
        }
        Primitive::Lu => {
            a.iter_mut().zip(0i64..).for_each(|(row, number)| row.push(Value(Ok(Term::constant(number)))));
            let sign = eliminate(&mut a, n, n);
            let rows = Vec::from_iter(a.iter_mut().filter_map(Vec::pop));
            vec![joined(&a), each(Value::join(&rows, -1), &[m]), each(sign, &[])]
        }
        Primitive::Solve { .. } => {
            a.iter_mut().zip(right_side()).for_each(|(row, b)| row.push(b));
            eliminate(&mut a, n, n + 1);
            let failed = (1..n).fold(a[0][0].is_zero(), |failed, k| failed | a[k][k].is_zero());
            let x = Value::join(&substitute(&a, a.iter().map(|row| row[n].clone()).collect(), true, false), down);
            vec![x.or_where(&failed, f64::NAN), each(failed, &[])]
        }
        Primitive::Substitute { upper, unit } => {
            let shape = sateen_plan::shape::broadcast("solve", &batched(matrix, &[1, 1]), last.term()?.shape())?;
            vec![
                Value::join(&substitute(&a, right_side().collect(), upper, unit), down)
                    .map(|x| x.stretched("solve", &shape)),
            ]
        }
        Primitive::Qr(vectors) => {
            let failed = elements::is_spoilt(a.iter().flatten());
            let q = rotate::qr(&mut a, vectors.count(m, m.min(n)), dtype);
            a.truncate(if vectors == Vectors::Complete { m } else { n });
            let factors = [joined(&a)].into_iter().chain((vectors != Vectors::None).then(|| joined(&q)));
            factors.map(|factor| factor.or_where(&failed, f64::NAN)).collect()
        }
        Primitive::Eigh(vectors) | Primitive::Svd(vectors) => {
            let (values, bases, failed) = match primitive {
                Primitive::Eigh(_) => rotate::eigh(&a, dtype),
                _ => rotate::svd(&a, vectors.count(m.max(n), m.min(n)), dtype),
            };
            let bases = bases
                .iter()
                .filter(|_| vectors != Vectors::None)
                .map(|basis| joined(basis).or_where(&failed, f64::NAN));
            [each(Value::join(&values, -1).or_where(&failed, f64::NAN), &[m.min(n)])].into_iter().chain(bases).collect()
        }
        _ => unreachable!("it is never small"),
    };
    let stacked = Traced::new("linalg", &parameters, &terms(results)?).looped(1, false, [&[], &[], operands])?;
    let results = stacked.iter().map(|result| result.reshaped(result.shape()[1..].into()));
    results.map(|result| if is_wide { result.matrix_transpose() } else { Ok(result) }).collect()
}
