//! What comes of elimination: solutions, inverses, triangular factors and determinants.

use sateen_math::Op;
use sateen_plan::function::Operation;
use sateen_plan::linalg::{Check, MatrixCheck};
use sateen_plan::{Result, ensure, shape};

use super::operands::{matrices, right_side, squares};
use super::primitive::{Primitive, signed_logarithm};
use super::value::{Value, batched, extents};
use crate::node::Term;
use crate::term::Over;
use crate::views::Views;

/// `result`, which is an error to evaluate if any matrix of `a` has `failed`.
fn checked(name: &'static str, fault: &'static str, a: &Term, result: Value, failed: Value) -> Result<Term> {
    let (result, failed) = (result.0?, failed.0?.flatten());
    if result.size() == 0 {
        return Ok(result);
    }
    let to_end = Term::extent(failed.size() as isize).binary(Op::Subtract, &Term::iota(failed.shape(), None)?)?;
    let witness = failed.select(&to_end, &Term::constant(0i64))?.max(Over::ALL)?;
    let check = Check::Matrix(Box::new(MatrixCheck { name, fault, batch: batched(a, &[]).into() }));
    Ok(Term::node(Operation::Checked(check), [result.clone(), witness], result.dtype(), result.shape().into()))
}

/// The `x` for which `a @ x` is `b`, by LU with partial pivoting. `b` is one vector, or matrices.
pub fn solve(a: &Term, b: &Term) -> Result<Term> {
    let (a, columns) = right_side("solve", &squares("solve", a, b)?, b)?;
    let [x, failed] = Primitive::Solve { adjoint: false }.of(&[&(&a).into(), &columns]);
    checked("solve", "singular", &a, like(b, x), failed)
}

/// Solutions as vectors, if the right side `b` is one.
pub(super) fn like(b: &Term, x: Value) -> Value {
    if b.rank() == 1 { x.map(|x| Ok(x.reshaped(x.shape()[..x.rank() - 1].into()))) } else { x }
}

/// As [`solve`], reading only the `upper` or the lower triangle of `a`, and with `unit` taking its diagonal to be ones.
pub fn solve_triangular(a: &Term, b: &Term, upper: bool, unit: bool) -> Result<Term> {
    const NAME: &str = "solve_triangular";
    let (a, columns) = right_side(NAME, &squares(NAME, a, b)?, b)?;
    let ([x], failed) =
        (Primitive::Substitute { upper, unit }.of(&[&(&a).into(), &columns]), Value::from(&a).is_singular_triangle());
    if unit {
        like(b, x).0
    } else {
        checked(NAME, "singular", &a, like(b, x.or_where(&failed.as_matrix(), f64::NAN)), failed)
    }
}

/// The inverses, which are NaN for the matrices that are singular, and which those are.
pub(super) fn unchecked_inverse(a: &Term) -> [Value; 2] {
    let (extents, a) = (extents(a), Value::from(a));
    Primitive::Solve { adjoint: false }.of(&[&a, &a.identity(extents)])
}

pub(super) fn inverse(name: &'static str, a: &Term) -> Result<Term> {
    let [x, failed] = unchecked_inverse(&squares(name, a, a)?);
    checked(name, "singular", a, x, failed)
}

/// The inverse of each matrix.
pub fn inv(a: &Term) -> Result<Term> {
    inverse("inv", a)
}

/// The lower `L` for which `a` is `L Lᴴ`, or the `upper` `U` for which it is `Uᴴ U`, from that triangle of `a`.
pub fn cholesky(a: &Term, upper: bool) -> Result<Term> {
    let matrices = Value(squares("cholesky", a, a));
    let turned = |value: Value| if upper { value.transpose() } else { value };
    let [factor, failed] = Primitive::Cholesky.of(&[&turned(matrices)]);
    checked("cholesky", "not positive definite", a, turned(factor), failed)
}

/// The permutation matrix `P`, the lower `L` with ones on its diagonal and the upper `U` for which `a` is `P L U`.
pub fn lu(a: &Term) -> Result<[Term; 3]> {
    let a = matrices("lu", a, a)?;
    let ([m, n], [factors, rows]) = (extents(&a), Primitive::Lu.of(&[&(&a).into()]));
    shape::check("lu", &batched(&a, &[m, m]))?;
    let is_one = rows.as_row().0?.binary(Op::Equal, &Term::iota(&[m, 1], a.device().as_ref())?)?;
    let lower = factors.block(0..m, 0..m.min(n)).keep(Op::Less) + factors.identity([m, m.min(n)]);
    Ok([is_one.cast(a.dtype())?, lower.0?, factors.block(0..m.min(n), 0..n).keep(Op::GreaterEqual).0?])
}

/// The determinant of each matrix.
pub fn det(a: &Term) -> Result<Term> {
    Ok(Primitive::Det.apply(&[squares("det", a, a)?])?.remove(0))
}

/// The sign or phase of each determinant, and the logarithm of its magnitude: 0 and −∞ for a singular matrix.
pub fn slogdet(a: &Term) -> Result<[Term; 2]> {
    let [factors, _, sign] = Primitive::Lu.of(&[&Value(squares("slogdet", a, a))]);
    let [phase, logarithm] = signed_logarithm(&factors.diagonal(), &sign);
    Ok([phase.0?, logarithm.0?])
}

/// Each matrix to a whole power, by repeated squaring. Integers stay integers unless the power is negative.
pub fn matrix_power(a: &Term, power: i64) -> Result<Term> {
    let is_square = matches!(a.shape(), [.., m, n] if m == n);
    ensure!(is_square, Shape, "matrix_power: shape {:?} is not that of square matrices", a.shape());
    let mut square = Value(if power < 0 { inverse("matrix_power", a) } else { Ok(a.clone()) });
    let (mut left, mut result) = (power.unsigned_abs(), None::<Value>);
    while left > 0 {
        if left % 2 == 1 {
            result = Some(result.map_or(square.clone(), |result| result.dot(&square)));
        }
        (square, left) = (square.dot(&square), left / 2);
    }
    result.unwrap_or_else(|| square.identity(extents(a))).0?.stretched("matrix_power", a.shape())
}
