//! The tangents of linear algebra's primitives, as formulas that are linear in the tangents of the operands.
//!
//! Reverse mode transposes those formulas. The solves that they use, and the exponential, have cotangents of their own.
//!
//! A basis is defined only up to phases and to rotations within its complement, and its tangent makes the least of those.
//! A Hermitian operand takes the Hermitian part of its tangent, so its gradient is Hermitian.

use sateen_math::Op;
use sateen_plan::Result;
use sateen_plan::linalg::Vectors::{Complete, Reduced};

use super::slopes::strong_product;
use crate::linalg::primitive::{Primitive, determinant};
use crate::linalg::value::{Value, epsilon, extents, terms};
use crate::node::Term;
use crate::term::Over;

/// The tangents of the first results. At least one of the operands that are matrices has a tangent, or none is given.
pub(super) fn tangents(
    primitive: Primitive,
    operands: &[Term],
    results: &[Term],
    given: &[Option<Term>],
) -> Result<Vec<Term>> {
    let (a, [m, n], last) = (&Value::from(&operands[0]), extents(&operands[0]), primitive.arity() - 1);
    let results = &Vec::from_iter(results.iter().map(Value::from))[..];
    let [da, db] = [0, last].map(|number| given[number].as_ref().map(Value::from));
    let db = db.filter(|_| last > 0 && primitive != Primitive::Pinv);
    // The change of the right side, less that of the matrix times the solution.
    let defect =
        |da: Option<Value>| da.map(|da| -&da.dot(&results[0])).into_iter().chain(db.clone()).reduce(|x, y| x + y);
    let solved =
        |defect: Option<Value>| terms(defect.and_then(|defect| primitive.of::<1>(&[a, &defect]).into_iter().next()));
    match primitive {
        Primitive::Solve { adjoint } => return solved(defect(da.map(|da| if adjoint { da.adjoint() } else { da }))),
        Primitive::Substitute { upper, unit } => return solved(defect(da.map(|da| triangle(&da, upper, unit)))),
        Primitive::LeastSquares => {
            let (tolerance, b) = (&Value::from(&operands[1]), &Value::from(&operands[2]));
            let [inverse] = Primitive::Pinv.of(&[a, tolerance]);
            let (of_a, of_b) =
                (da.map(|da| pseudo_inverse(a, &inverse, &da, m < n).dot(b)), db.map(|db| inverse.dot(&db)));
            return terms(of_a.into_iter().chain(of_b).reduce(|x, y| x + y));
        }
        _ => {}
    }
    let Some(da) = &da else { return Ok(Vec::new()) };
    terms(match primitive {
        Primitive::Cholesky => {
            let lower = &results[0];
            let inner = substitute(lower, &substitute(lower, &hermitian(da), false, false).adjoint(), false, false);
            vec![lower.dot(&(inner.keep(Op::Less) + inner.keep(Op::Equal) * inner.number(0.5)))]
        }
        Primitive::Lu => vec![lu(&results[0], &da.rows_at(&results[1]), [m, n])],
        Primitive::Det => vec![(cofactors(a, n, epsilon(operands[0].dtype())) * da).sum(Over::axes(&[-2, -1]))],
        Primitive::Qr(vectors) => {
            let [r, q] = if results.len() > 1 {
                [results[0].clone(), results[1].clone()]
            } else {
                Primitive::Qr(Reduced).of(&[a])
            };
            let [mut dr, dq] = qr(a, &q.block(0..m, 0..m.min(n)), &r, da, [m, n]);
            if vectors == Complete && m > n {
                dr = Value::join(&[dr, a.number(0.0).map(|zero| zero.stretched("qr", &[m - n, n]))], -2);
            }
            vec![dr, completed(&q, dq)]
        }
        Primitive::Eigh(_) => {
            let [values, v] = if results.len() > 1 {
                [results[0].clone(), results[1].clone()]
            } else {
                Primitive::Eigh(Reduced).of(&[a])
            };
            let moved = hermitian(da).dot(&v);
            vec![
                (v.conj() * &moved).sum(Over::axes(&[-2])).real(),
                v.dot(&over_gaps(&v.adjoint().dot(&moved), &values)),
            ]
        }
        Primitive::Eig(_) => {
            let [values, v] = if results.len() > 1 {
                [results[0].clone(), results[1].clone()]
            } else {
                Primitive::Eig(Reduced).of(&[a])
            };
            let [inner] = Primitive::Solve { adjoint: false }.of(&[&v, &da.dot(&v)]);
            vec![inner.diagonal(), renormalised(&v, &v.dot(&over_gaps(&inner, &values)))]
        }
        Primitive::Svd(_) => {
            let whole = <&[Value; 3]>::try_from(results).cloned().unwrap_or_else(|_| Primitive::Svd(Reduced).of(&[a]));
            svd(&whole, da, [m, n], operands[0].dtype().is_complex())
        }
        Primitive::Expm => vec![frechet(a, da, n)],
        Primitive::Pinv => vec![pseudo_inverse(a, &results[0], da, m < n)],
        _ => unreachable!("it has a right side"),
    })
}

/// For the primitives that have a rule for it: two factors whose product is the cotangent of the matrix before it is cut to
/// a triangle by [`of_matrix`], and the cotangent of the last operand.
pub(super) fn solve_cotangents(
    primitive: Primitive,
    a: &Term,
    x: &Term,
    cotangent: &Term,
) -> Option<([Value; 2], Value)> {
    let (a, x, cotangent) = (&Value::from(a), Value::from(x), &Value::from(cotangent));
    let [of_b] = match primitive {
        Primitive::Solve { adjoint } => Primitive::Solve { adjoint: !adjoint }.of(&[a, cotangent]),
        Primitive::Substitute { upper, unit } => [substitute(&a.adjoint(), cotangent, !upper, unit)],
        _ => return None,
    };
    let factors = if primitive == (Primitive::Solve { adjoint: true }) {
        [x, of_b.adjoint()]
    } else {
        [of_b.clone(), x.adjoint()]
    };
    Some((factors, of_b))
}

/// The cotangent of a solve's matrix, from the product of its two factors.
pub(super) fn of_matrix(primitive: Primitive, product: &Value) -> Value {
    match primitive {
        Primitive::Substitute { upper, unit } => -&triangle(product, upper, unit),
        _ => -product,
    }
}

/// The derivative of the exponential at `a` in the `direction`: a corner of the exponential of `[[a, direction], [0, a]]`.
pub(super) fn frechet(a: &Value, direction: &Value, n: usize) -> Value {
    // A large direction would call for squarings that `a` does not need.
    let size = direction.map(|direction| direction.stop_gradient().max_abs(Over::axes(&[-2, -1]).kept()));
    let size = size.or_where(&size.is_zero(), 1.0);
    let zeros = a.number(0.0).map(|zero| zero.stretched("expm", &[n, n]));
    let rows = [Value::join(&[a.clone(), direction / &size], -1), Value::join(&[zeros, a.clone()], -1)];
    Primitive::Expm.of::<1>(&[&Value::join(&rows, -2)])[0].block(0..n, n..2 * n) * size
}

fn substitute(a: &Value, b: &Value, upper: bool, unit: bool) -> Value {
    Primitive::Substitute { upper, unit }.of::<1>(&[a, b])[0].clone()
}

/// `b` times the inverse of the upper triangle of `a`.
fn over_upper(b: &Value, a: &Value) -> Value {
    substitute(&a.transpose(), &b.transpose(), false, false).transpose()
}

/// What a substitution reads of its matrix.
fn triangle(a: &Value, upper: bool, unit: bool) -> Value {
    a.keep([[Op::LessEqual, Op::Less], [Op::GreaterEqual, Op::Greater]][usize::from(upper)][usize::from(unit)])
}

fn hermitian(a: &Value) -> Value {
    (a + a.adjoint()) * a.number(0.5)
}

/// `x / divisor`, which is 0 where `x` is, as is its cotangent. So a tie in the values spoils only what depends on it.
fn over(x: &Value, divisor: &Value) -> Value {
    x.map(|x| strong_product(x, divisor.unary(Op::Reciprocal).term()?))
}

/// Each element off the diagonal, divided by its column's value less its row's.
fn over_gaps(x: &Value, values: &Value) -> Value {
    let gaps = values.as_row() - values.as_row().transpose();
    over(&x.keep(Op::NotEqual), &(&gaps + gaps.map(|term| gaps.identity(extents(term)).0)))
}

/// The tangent of a basis from that of its first columns: the others turn just enough to stay orthogonal to those.
fn completed(basis: &Value, tangent: Value) -> Value {
    basis.map(|term| {
        let ([rows, all], known) = (extents(term), extents(tangent.term()?)[1]);
        if known == all {
            return tangent.0;
        }
        let rest = basis.block(0..rows, 0..known).dot(&tangent.adjoint().dot(&basis.block(0..rows, known..all)));
        Value::join(&[tangent, -&rest], -1).0
    })
}

/// The tangent of both factors in one matrix, from that of the permuted matrix.
fn lu(factors: &Value, da: &Value, [m, n]: [usize; 2]) -> Value {
    let k = m.min(n);
    let corner = factors.block(0..k, 0..k);
    let inner = over_upper(&substitute(&corner, &da.block(0..k, 0..k), false, true), &corner);
    let lower = (corner.keep(Op::Less) + corner.identity([k, k])).dot(&inner.keep(Op::Less));
    let upper = inner.keep(Op::GreaterEqual).dot(&corner.keep(Op::GreaterEqual));
    match m.cmp(&n) {
        std::cmp::Ordering::Equal => lower + upper,
        std::cmp::Ordering::Greater => {
            let below = over_upper(&(da.block(k..m, 0..k) - factors.block(k..m, 0..k).dot(&upper)), &corner);
            Value::join(&[lower + upper, below], -2)
        }
        std::cmp::Ordering::Less => {
            let beside =
                substitute(&corner, &(da.block(0..k, k..n) - lower.dot(&factors.block(0..k, k..n))), false, true);
            Value::join(&[lower + upper, beside], -1)
        }
    }
}

/// The determinant times the transposed inverse. A pivot of 0 is moved by a rounding, as the cofactors are continuous there.
fn cofactors(a: &Value, n: usize, epsilon: f64) -> Value {
    let ([factors, rows, sign], identity) = (Primitive::Lu.of(&[a]), a.identity([n, n]));
    let largest = factors.map(|factors| factors.stop_gradient().max_abs(Over::axes(&[-2, -1]).kept()));
    let rounding = largest.or_where(&largest.is_zero(), epsilon * epsilon) * a.number(epsilon);
    let factors = &factors + factors.is_zero().select(&rounding, &a.number(0.0)).keep(Op::Equal);
    let inverse = substitute(&factors, &substitute(&factors, &identity.rows_at(&rows), false, true), true, false);
    inverse.transpose() * determinant(&factors.diagonal(), &sign).as_matrix()
}

/// The tangents of the reduced `R` and `Q`.
fn qr(a: &Value, q: &Value, r: &Value, da: &Value, [m, n]: [usize; 2]) -> [Value; 2] {
    let k = m.min(n);
    let corner = r.block(0..k, 0..k);
    let moved = over_upper(&da.block(0..m, 0..k), &corner);
    let inner = q.adjoint().dot(&moved);
    // What is left of that once a skew-Hermitian part has made it upper triangular, with a real diagonal.
    let upper = (&inner + inner.adjoint()).keep(Op::Greater) + inner.real().keep(Op::Equal);
    let (dr, dq) = (upper.dot(&corner), moved - q.dot(&upper));
    if n == k {
        return [dr, dq];
    }
    [Value::join(&[dr, dq.adjoint().dot(&a.block(0..m, k..n)) + q.adjoint().dot(&da.block(0..m, k..n))], -1), dq]
}

/// The tangent of eigenvectors, less what would change their lengths or make their largest elements complex.
fn renormalised(v: &Value, tangent: &Value) -> Value {
    let down = Over::axes(&[-2]).kept();
    let is_largest =
        v.abs().map(|sizes| sizes.argmax(down)?.binary(Op::Equal, &Term::iota(&[extents(sizes)[0], 1], None)?));
    let largest = |x: &Value| is_largest.select(x, &x.number(0.0)).sum(down);
    let (stretch, turn) = ((v.conj() * tangent).sum(down).real(), largest(tangent).unary(Op::Imag) / largest(v).real());
    tangent - v * stretch.map(|stretch| Term::complex(stretch, turn.term()?))
}

fn svd([values, all_u, all_v]: &[Value; 3], da: &Value, [m, n]: [usize; 2], is_complex: bool) -> Vec<Value> {
    let (k, row) = (m.min(n), values.as_row());
    let (u, v) = (all_u.block(0..m, 0..k), all_v.block(0..n, 0..k));
    let (moved, sums) = (da.dot(&v), &row + row.transpose());
    let inner = u.adjoint().dot(&moved);
    let (together, skew) = (over_gaps(&hermitian(&inner), values), (&inner - inner.adjoint()) * row.number(0.5));
    let apart = over(&if is_complex { skew } else { skew.keep(Op::NotEqual) }, &sums);
    let (mut du, mut dv) = (u.dot(&(&together + &apart)), v.dot(&(together - apart)));
    if m > k {
        du = du + over(&(&moved - u.dot(&inner)), &row);
    }
    if n > k {
        dv = dv + over(&(da.adjoint().dot(&u) - v.dot(&inner.adjoint())), &row);
    }
    vec![(u.conj() * moved).sum(Over::axes(&[-2])).real(), completed(all_u, du), completed(all_v, dv)]
}

/// The tangent of the pseudo-inverse `p` at a constant rank (Golub and Pereyra, 1973). No product is larger than `a`.
fn pseudo_inverse(a: &Value, p: &Value, da: &Value, is_wide: bool) -> Value {
    if is_wide {
        return pseudo_inverse(&a.adjoint(), &p.adjoint(), &da.adjoint(), false).adjoint();
    }
    let (inner, back) = (p.dot(da), da.adjoint());
    let of_range = p.dot(&p.adjoint()).dot(&(&back - back.dot(a).dot(p)));
    (inner.adjoint() - p.dot(a).dot(&inner.adjoint()) - &inner).dot(p) + of_range
}
