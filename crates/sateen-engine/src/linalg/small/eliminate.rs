//! Cholesky's factorization, LU and substitution, element by element.

use sateen_math::Op;

use super::elements::{Elements, exchange};
use crate::linalg::value::Value;
use crate::node::Term;

/// Replaces `a` by its lower factor, and tells where there is none.
pub fn cholesky(a: &mut Elements) -> Value {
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
pub fn eliminate(a: &mut Elements, n: usize, updated: usize) -> Value {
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

/// Solves with one triangle of `a`, given the rows of the right side, and gives those of the solution.
pub fn substitute(a: &Elements, mut x: Vec<Value>, upper: bool, unit: bool) -> Vec<Value> {
    let n = x.len();
    for k in (0..n).map(|step| if upper { n - 1 - step } else { step }) {
        if !unit {
            x[k] = &x[k] / &a[k][k];
        }
        for i in if upper { 0..k } else { k + 1..n } {
            x[i] = x[i].plus_product(&-&a[i][k], &x[k]);
        }
    }
    x
}
