//! The primitives for small matrices, written out element by element with no branch.
//!
//! The terms form the step of a loop that runs once. The planner makes such a step one kernel, in which each matrix has a
//! lane or a thread, and it writes the step out within an enclosing loop. So these run wherever a loop does.

use sateen_math::{DType, Op};
use sateen_plan::Result;
use sateen_plan::linalg::Vectors;

use super::primitive::Primitive;
use super::value::{Value, batched, extents, terms};
use crate::node::Term;
use crate::term::Traced;
use crate::views::Views;

/// The longest side of a matrix that is eliminated here, and of one whose eigenvalues are found here.
const MAX_ELIMINATED: usize = 8;
const MAX_ROTATED: usize = 3;

/// A batch of matrices, as a batch of `1 × 1` matrices for each element.
type Elements = Vec<Vec<Value>>;

pub fn takes(primitive: Primitive, [m, n]: [usize; 2]) -> bool {
    match primitive {
        Primitive::Cholesky | Primitive::Lu | Primitive::Solve { .. } | Primitive::Substitute { .. } => {
            m.max(n) <= MAX_ELIMINATED
        }
        Primitive::Eigh(_) => n <= MAX_ROTATED,
        _ => false,
    }
}

pub fn results(primitive: Primitive, operands: &[Term]) -> Result<Vec<Term>> {
    let parameters = Vec::from_iter(operands.iter().map(Term::stand_in));
    let (matrix, [m, n]) = (&parameters[0], extents(&parameters[0]));
    let (whole, last) = (Value::from(matrix), Value::from(&parameters[parameters.len() - 1]));
    let whole = if primitive == (Primitive::Solve { adjoint: true }) { whole.adjoint() } else { whole };
    let mut a: Elements = (0..m).map(|i| (0..n).map(|j| whole.block(i..i + 1, j..j + 1)).collect()).collect();
    let right_side = || (0..m).map(|i| last.map(|b| b.narrow(-2, i, 1)));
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
            let x = substitute(&a, a.iter().map(|row| row[n].clone()).collect(), true, false);
            vec![x.or_where(&failed, f64::NAN), each(failed, &[])]
        }
        Primitive::Substitute { upper, unit } => {
            let shape = sateen_plan::shape::broadcast("solve", &batched(matrix, &[n, 1]), last.term()?.shape())?;
            vec![substitute(&a, right_side().collect(), upper, unit).map(|x| x.stretched("solve", &shape))]
        }
        Primitive::Eigh(vectors) => {
            let (values, basis) = jacobi(&a, matrix.dtype());
            [each(Value::join(&values, -1), &[n])]
                .into_iter()
                .chain((vectors != Vectors::None).then(|| joined(&basis)))
                .collect()
        }
        _ => unreachable!("it is never small"),
    };
    let stacked = Traced::new("linalg", &parameters, &terms(results)?).looped(1, false, [&[], &[], operands])?;
    Ok(stacked.iter().map(|result| result.reshaped(result.shape()[1..].into())).collect())
}

fn joined(a: &Elements) -> Value {
    Value::join(&Vec::from_iter(a.iter().map(|row| Value::join(row, -1))), -2)
}

/// Exchanges `a` and `b` where `mask` is true.
fn exchange(mask: &Value, a: &mut Value, b: &mut Value) {
    (*a, *b) = (mask.select(b, a), mask.select(a, b));
}

/// Replaces `a` by its lower factor, and tells where there is none.
fn cholesky(a: &mut Elements) -> Value {
    let (n, mut failed) = (a.len(), Value(Ok(Term::constant(false))));
    for k in 0..n {
        let root = a[k][k].real().unary(Op::Sqrt);
        failed = failed | root.is_zero() | root.unary(Op::IsFinite).unary(Op::LogicalNot);
        let reciprocal = root.unary(Op::Reciprocal);
        for i in k + 1..n {
            a[i][k] = &a[i][k] * &reciprocal;
            a[k][i] = root.number(0.0);
            for j in k + 1..=i {
                a[i][j] = a[i][j].plus_product(&-&a[i][k], &a[j][k].conj());
            }
        }
        a[k][k] = a[k][k].map(|old| root.cast(old.dtype()).0);
    }
    failed
}

/// Replaces the first `n` columns by both factors, and gives the permutation's sign. Columns up to `updated` take the
/// eliminations too, and any further ones only the exchanges.
fn eliminate(a: &mut Elements, n: usize, updated: usize) -> Value {
    let size = |x: &Value| x.parts().iter().map(Value::abs).reduce(|re, im| re + im).expect("it has a real part");
    let mut sign = a[0][0].number(1.0);
    for k in 0..n.min(a.len()) {
        let (pivot, below) = a[k..].split_first_mut().expect("there is such a row");
        for row in below.iter_mut() {
            let is_better = size(&row[k]).binary(Op::Greater, &size(&pivot[k]));
            pivot.iter_mut().zip(row).for_each(|(upper, lower)| exchange(&is_better, upper, lower));
            sign = is_better.select(&-&sign, &sign);
        }
        let divisor = pivot[k].or_where(&pivot[k].is_zero(), 1.0);
        for row in below {
            row[k] = &row[k] / &divisor;
            (k + 1..updated).for_each(|j| row[j] = row[j].plus_product(&-&row[k], &pivot[j]));
        }
    }
    sign
}

/// Solves with one triangle of `a`, given the rows of the right side.
fn substitute(a: &Elements, mut x: Vec<Value>, upper: bool, unit: bool) -> Value {
    let n = x.len();
    for k in (0..n).map(|step| if upper { n - 1 - step } else { step }) {
        if !unit {
            x[k] = &x[k] / &a[k][k];
        }
        for i in if upper { 0..k } else { k + 1..n } {
            x[i] = x[i].plus_product(&-&a[i][k], &x[k]);
        }
    }
    Value::join(&x, -2)
}

/// The eigenvalues in rising order and the eigenvectors of the Hermitian matrix with this lower triangle, by sweeps of
/// Jacobi's rotations. Those converge quadratically, so a fixed number of them reaches the last digit.
#[allow(clippy::needless_range_loop, reason = "the indices are those of the formulas")]
fn jacobi(lower: &Elements, dtype: DType) -> (Vec<Value>, Elements) {
    let (n, number) = (lower.len(), |number| lower[0][0].number(number));
    let (sweeps, tiny, most) = if dtype.real() == DType::F32 { (5, 1e-36, 126.0) } else { (6, 1e-300, 1022.0) };
    let parts = (0..n).flat_map(|i| (0..i).flat_map(move |j| lower[i][j].parts()).chain([lower[i][i].real()]));
    let largest = parts.map(|part| part.abs()).reduce(|a, b| a.binary(Op::Maximum, &b)).expect("it has elements");
    let exponent = largest.unary(Op::Logb).binary(Op::Maximum, &number(-most)).binary(Op::Minimum, &number(most));
    let failed = largest.unary(Op::IsFinite).unary(Op::LogicalNot);
    let unit = exponent.unary(Op::Exp2).or_where(&failed, f64::NAN);
    let scale = unit.unary(Op::Reciprocal);

    let mut values = Vec::from_iter((0..n).map(|i| lower[i][i].real() * &scale));
    let element = |i: usize, j: usize| if i < j { (&lower[j][i] * &scale).conj() } else { &lower[i][j] * &scale };
    let mut a: Elements = (0..n).map(|i| (0..n).map(|j| element(i, j)).collect()).collect();
    let start = |i, j| number(f64::from(i == j)).or_where(&failed, f64::NAN).cast(dtype);
    let mut basis: Elements = (0..n).map(|i| (0..n).map(|j| start(i, j)).collect()).collect();
    // `sum` and the real part of `conj(x) × y`.
    let plus_dot = |sum: Value, x: &Value, y: &Value| {
        x.parts().iter().zip(y.parts()).fold(sum, |sum, (x, y)| sum.plus_product(x, &y))
    };
    let pairs = || (0..n).flat_map(|p| (p + 1..n).map(move |q| (p, q)));
    for (p, q) in (0..if n == 2 { 1 } else { sweeps }).flat_map(|_| pairs()) {
        let (off, half) = (a[p][q].clone(), (&values[q] - &values[p]) * number(0.5));
        // `tiny` keeps the tangent at most 1 where both squares underflow.
        let radius = plus_dot(number(tiny).plus_product(&half, &half), &off, &off).unary(Op::Sqrt);
        let tangent = &off / (&half + radius.binary(Op::CopySign, &half));
        let cos = plus_dot(number(1.0), &tangent, &tangent).unary(Op::Sqrt).unary(Op::Reciprocal);
        let sin = &tangent * &cos;
        (values[p], values[q]) =
            (plus_dot(values[p].clone(), &-&tangent, &off), plus_dot(values[q].clone(), &tangent, &off));
        let rotate = |row: &mut Vec<Value>| {
            (row[p], row[q]) =
                ((&row[p] * &cos).plus_product(&-&sin.conj(), &row[q]), (&row[q] * &cos).plus_product(&sin, &row[p]));
        };
        basis.iter_mut().for_each(rotate);
        for other in (0..n).filter(|&other| other != p && other != q) {
            rotate(&mut a[other]);
            (a[p][other], a[q][other]) = (a[other][p].conj(), a[other][q].conj());
        }
        (a[p][q], a[q][p]) = (number(0.0).cast(dtype), number(0.0).cast(dtype));
    }
    for (p, q) in pairs() {
        let is_late = values[q].binary(Op::Less, &values[p]);
        for row in basis.iter_mut().chain([&mut values]) {
            let [first, second] = row.get_disjoint_mut([p, q]).expect("they differ");
            exchange(&is_late, first, second);
        }
    }
    (values.iter().map(|value| value * &unit).collect(), basis)
}
