//! QR by Householder's reflections, and eigenvalues and singular values by Jacobi's rotations, element by element.
//!
//! Sweeps of rotations converge quadratically, so a fixed number of them reaches the last digit.

#![allow(clippy::needless_range_loop, reason = "the indices are those of the formulas")]

use sateen_math::{DType, Op};

use super::elements::{Elements, exchange, from_fn, is_spoilt, plus_overlap, unit_of};
use crate::linalg::value::Value;

/// Values in order, the bases that go with them, and whether the matrix is not finite.
type Spectrum = (Vec<Value>, Vec<Elements>, Value);

fn identity(like: &Value, extents: [usize; 2], dtype: DType) -> Elements {
    from_fn(extents, |i, j| like.number(f64::from(i == j)).cast(dtype))
}

/// Replaces `a` by `R`, and gives so many columns of `Q`.
pub fn qr(a: &mut Elements, columns: usize, dtype: DType) -> Elements {
    let (m, zero, one) = (a.len(), a[0][0].number(0.0), a[0][0].number(1.0));
    // Subtracts `tau v (vᴴ x)` from each column `x` from `first` on. `v` is 1 in row `k`, and then `tail`.
    let reflect = |x: &mut Elements, k: usize, first: usize, tail: &[Value], tau: &Value| {
        for j in first..x[k].len() {
            let dot =
                tail.iter().zip(k + 1..).fold(x[k][j].clone(), |sum, (v, i)| sum.plus_product(&v.conj(), &x[i][j]));
            let weight = -&(tau * dot);
            x[k][j] = &x[k][j] + &weight;
            tail.iter().zip(k + 1..).for_each(|(v, i)| x[i][j] = x[i][j].plus_product(&weight, v));
        }
    };
    let mut reflections = Vec::new();
    for k in 0..m.min(a[0].len()) {
        let unit = unit_of(a[k..].iter().map(|row| &row[k]), dtype);
        let x = Vec::from_iter(a[k..].iter().map(|row| &row[k] * unit.unary(Op::Reciprocal)));
        let (first, others) = (x[0].real(), [x[0].parts().split_off(1), x[1..].to_vec()].concat());
        let rest = others.iter().fold(zero.clone(), |sum, x| plus_overlap(sum, x, x));
        let (stays, norm) = (rest.is_zero(), rest.plus_product(&first, &first).unary(Op::Sqrt));
        let beta = stays.select(&first, &-&norm.binary(Op::CopySign, &first));
        let reciprocal = stays.select(&one, &(&x[0] - &beta)).unary(Op::Reciprocal);
        let (tau, tail) =
            (((&beta - &x[0]) / &beta).or_where(&stays, 0.0), Vec::from_iter(x[1..].iter().map(|x| x * &reciprocal)));
        reflect(a, k, k + 1, &tail, &tau.conj());
        a[k..].iter_mut().for_each(|row| row[k] = zero.cast(dtype));
        a[k][k] = (beta * unit).cast(dtype);
        reflections.push((tail, tau));
    }
    let mut q = identity(&zero, [m, columns], dtype);
    reflections.iter().enumerate().rev().for_each(|(k, (tail, tau))| reflect(&mut q, k, k, tail, tau));
    q
}

/// The rotation of columns `p` and `q` that makes `[[first, off], [conj off, second]]` diagonal. Those are at most about 1.
struct Rotation {
    columns: [usize; 2],
    tangent: Value,
    cos: Value,
    sin: Value,
}

impl Rotation {
    fn new(columns: [usize; 2], [first, off, second]: [&Value; 3], dtype: DType) -> Rotation {
        // This keeps the tangent at most 1 where both squares underflow.
        let tiny = first.number(if dtype.real() == DType::F32 { 1e-36 } else { 1e-300 });
        let half = (second - first) * first.number(0.5);
        let radius = plus_overlap(tiny.plus_product(&half, &half), off, off).unary(Op::Sqrt);
        let tangent = off / (&half + radius.binary(Op::CopySign, &half));
        let cos = plus_overlap(first.number(1.0), &tangent, &tangent).unary(Op::Sqrt).unary(Op::Reciprocal);
        Rotation { columns, sin: &tangent * &cos, tangent, cos }
    }

    fn turn(&self, row: &mut [Value]) {
        let Rotation { columns: [p, q], cos, sin, .. } = self;
        let (x, y) = (row[*p].clone(), row[*q].clone());
        (row[*p], row[*q]) = ((&x * cos).plus_product(&-&sin.conj(), &y), (&y * cos).plus_product(sin, &x));
    }
}

/// All pairs of `n` columns, so many times over.
fn pairs(n: usize, sweeps: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..sweeps).flat_map(move |_| (0..n).flat_map(move |p| (p + 1..n).map(move |q| [p, q])))
}

/// The sweeps that 3 columns need.
fn sweeps(dtype: DType) -> usize {
    if dtype.real() == DType::F32 { 5 } else { 6 }
}

/// Sorts the `values` so that none is `op` than an earlier one, and the elements of the `rows` with them.
fn sort<'r>(values: &mut [Value], op: Op, rows: impl Iterator<Item = &'r mut Vec<Value>>) {
    let mut rows = Vec::from_iter(rows);
    for [p, q] in pairs(values.len(), 1) {
        let is_late = values[q].binary(op, &values[p]);
        for row in rows.iter_mut().map(|row| &mut row[..]).chain([&mut *values]) {
            let [first, second] = row.get_disjoint_mut([p, q]).expect("they differ");
            exchange(&is_late, first, second);
        }
    }
}

/// The eigenvalues and eigenvectors of the Hermitian matrix with this lower triangle.
pub fn eigh(lower: &Elements, dtype: DType) -> Spectrum {
    let n = lower.len();
    let given = Vec::from_iter((0..n).flat_map(|i| lower[i][..i].iter().cloned().chain([lower[i][i].real()])));
    let (unit, zero) = (unit_of(&given, dtype), given[0].number(0.0).cast(dtype));
    let scaled = |x: &Value| x * unit.unary(Op::Reciprocal);
    let mut values = Vec::from_iter((0..n).map(|i| scaled(&lower[i][i].real())));
    let mut a = from_fn([n, n], |i, j| if i < j { scaled(&lower[j][i]).conj() } else { scaled(&lower[i][j]) });
    let mut basis = identity(&unit, [n, n], dtype);
    for [p, q] in pairs(n, if n == 2 { 1 } else { sweeps(dtype) }) {
        let rotation = Rotation::new([p, q], [&values[p], &a[p][q], &values[q]], dtype);
        values[p] = plus_overlap(values[p].clone(), &-&rotation.tangent, &a[p][q]);
        values[q] = plus_overlap(values[q].clone(), &rotation.tangent, &a[p][q]);
        basis.iter_mut().for_each(|row| rotation.turn(row));
        for other in (0..n).filter(|&other| other != p && other != q) {
            rotation.turn(&mut a[other]);
            (a[p][other], a[q][other]) = (a[other][p].conj(), a[other][q].conj());
        }
        (a[p][q], a[q][p]) = (zero.clone(), zero.clone());
    }
    sort(&mut values, Op::Less, basis.iter_mut());
    (values.iter().map(|value| value * &unit).collect(), vec![basis], is_spoilt(&given))
}

/// The singular values, `U` and `V`, of which the one for the longer side has so many columns.
///
/// Rotations make the columns orthogonal, and their QR decomposition then has a diagonal `R`. Unlike the columns themselves,
/// `Q` is orthonormal at any rank.
pub fn svd(given: &Elements, columns: usize, dtype: DType) -> Spectrum {
    let (is_wide, unit) = (given.len() < given[0].len(), unit_of(given.iter().flatten(), dtype));
    let (m, n, zero) = (given.len().max(given[0].len()), given.len().min(given[0].len()), unit.number(0.0));
    let mut a = from_fn([m, n], |i, j| {
        (if is_wide { given[j][i].conj() } else { given[i][j].clone() }) * unit.unary(Op::Reciprocal)
    });
    let mut v = identity(&unit, [n, n], dtype);
    let square = |a: &Elements, j: usize| a.iter().fold(zero.clone(), |sum, row| plus_overlap(sum, &row[j], &row[j]));
    for [p, q] in pairs(n, if n == 2 { 2 } else { sweeps(dtype) }) {
        let off = a.iter().fold(zero.cast(dtype), |sum, row| sum.plus_product(&row[p].conj(), &row[q]));
        let rotation = Rotation::new([p, q], [&square(&a, p), &off, &square(&a, q)], dtype);
        a.iter_mut().chain(&mut v).for_each(|row| rotation.turn(row));
    }
    sort(&mut Vec::from_iter((0..n).map(|j| square(&a, j))), Op::Greater, a.iter_mut().chain(&mut v));
    let (u, mut values) = (qr(&mut a, columns, dtype), Vec::<Value>::new());
    for k in 0..n {
        let (sign, value) = (unit.number(1.0).binary(Op::CopySign, &a[k][k].real()), a[k][k].real().abs() * &unit);
        v.iter_mut().for_each(|row| row[k] = &row[k] * &sign);
        // A rounding must not put two nearly equal values out of order.
        values.push(values.last().map_or(value.clone(), |last| last.binary(Op::Minimum, &value)));
    }
    (values, if is_wide { vec![v, u] } else { vec![u, v] }, is_spoilt(given.iter().flatten()))
}
