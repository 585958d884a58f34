//! What comes of reflections and rotations: QR, eigenvalues, singular values and least squares. Also the exponential.

use sateen_math::{DType, Op};
use sateen_plan::linalg::Vectors;
use sateen_plan::{Result, ensure, shape};

use super::operands::{matrices, right_side, squares};
use super::primitive::{Primitive, significant};
use super::solve::like;
use super::value::{Value, batched, epsilon, extents};
use crate::node::Term;
use crate::term::Over;
use crate::views::Views;

fn reach(complete: bool) -> Vectors {
    if complete { Vectors::Complete } else { Vectors::Reduced }
}

fn first(primitive: Primitive, a: Result<Term>) -> Result<Term> {
    Ok(primitive.apply(&[a?])?.swap_remove(0))
}

/// The `Q` with orthonormal columns and the upper `R` for which `a` is `Q R`. A `complete` `Q` is square.
pub fn qr(a: &Term, complete: bool) -> Result<[Term; 2]> {
    let [r, q] = Primitive::Qr(reach(complete)).of(&[&Value(matrices("qr", a, a))]);
    Ok([q.0?, r.0?])
}

/// The `R` of the reduced [`qr`] alone.
pub fn qr_upper(a: &Term) -> Result<Term> {
    first(Primitive::Qr(Vectors::None), matrices("qr", a, a))
}

/// The eigenvalues in rising order and the eigenvectors as columns, of the Hermitian matrices with this lower triangle.
pub fn eigh(a: &Term) -> Result<[Term; 2]> {
    let [values, vectors] = Primitive::Eigh(Vectors::Reduced).of(&[&Value(squares("eigh", a, a))]);
    Ok([values.0?, vectors.0?])
}

/// The eigenvalues of [`eigh`] alone.
pub fn eigvalsh(a: &Term) -> Result<Term> {
    first(Primitive::Eigh(Vectors::None), squares("eigvalsh", a, a))
}

/// The complex eigenvalues of any square matrices, and their unit eigenvectors as columns.
pub fn eig(a: &Term) -> Result<[Term; 2]> {
    let [values, vectors] = Primitive::Eig(Vectors::Reduced).of(&[&Value(squares("eig", a, a))]);
    Ok([values.0?, vectors.0?])
}

/// The eigenvalues of [`eig`] alone.
pub fn eigvals(a: &Term) -> Result<Term> {
    first(Primitive::Eig(Vectors::None), squares("eigvals", a, a))
}

/// The `U`, the singular values `S` in falling order and the `Vᴴ` for which `a` is `U diag(S) Vᴴ`. If they are to be
/// `complete`, `U` and `Vᴴ` are square.
pub fn svd(a: &Term, complete: bool) -> Result<[Term; 3]> {
    let [values, u, v] = Primitive::Svd(reach(complete)).of(&[&Value(matrices("svd", a, a))]);
    Ok([u.0?, values.0?, v.adjoint().0?])
}

pub(super) fn singular_values(name: &str, a: &Term) -> Result<Term> {
    first(Primitive::Svd(Vectors::None), matrices(name, a, a))
}

/// The singular values of [`svd`] alone.
pub fn svdvals(a: &Term) -> Result<Term> {
    singular_values("svdvals", a)
}

/// The exponential of each matrix.
pub fn expm(a: &Term) -> Result<Term> {
    first(Primitive::Expm, squares("expm", a, a))
}

/// The share of the greatest singular value up to which one counts as 0, as a `1 × 1` matrix for each of `a`.
fn tolerance(name: &str, a: &Term, rtol: Option<&Term>) -> Result<Value> {
    let ([m, n], batch) = (extents(a), batched(a, &[]));
    let Some(rtol) = rtol else { return Ok(Value::from(a).number(m.max(n) as f64 * epsilon(a.dtype())).as_matrix()) };
    ensure!(!rtol.dtype().is_complex(), DType, "{name}: rtol must be real, not {}", rtol.dtype());
    let fits = shape::broadcast(name, &batch, rtol.shape()).is_ok();
    ensure!(fits, Shape, "{name}: an rtol of shape {:?} does not fit a batch of {batch:?}", rtol.shape());
    Ok(Value(rtol.beside(a)?.cast(a.dtype().real())).as_matrix())
}

fn count_significant(values: &Value, tolerance: &Value) -> Result<Term> {
    significant(values, tolerance).0?.cast(DType::I64)?.sum(Over::axes(&[-2, -1]), None)
}

/// How many singular values are above `rtol` times the greatest: by default, epsilon times the longer side.
pub fn matrix_rank(a: &Term, rtol: Option<&Term>) -> Result<Term> {
    let a = matrices("matrix_rank", a, a)?;
    count_significant(&Value(svdvals(&a)), &tolerance("matrix_rank", &a, rtol)?)
}

/// The pseudo-inverse, in which the singular values that [`matrix_rank`] does not count are 0.
pub fn pinv(a: &Term, rtol: Option<&Term>) -> Result<Term> {
    let a = matrices("pinv", a, a)?;
    let [inverse] = Primitive::Pinv.of(&[&(&a).into(), &tolerance("pinv", &a, rtol)?]);
    inverse.0
}

/// The shortest `x` that makes `a @ x - b` shortest, the squared length of that for each column of `b`, the rank as
/// [`matrix_rank`] counts it, and the singular values.
pub fn lstsq(a: &Term, b: &Term, rtol: Option<&Term>) -> Result<[Term; 4]> {
    let (a, columns) = right_side("lstsq", &matrices("lstsq", a, b)?, b)?;
    let (tolerance, a) = (tolerance("lstsq", &a, rtol)?, Value::from(&a));
    let ([x], [values]) =
        (Primitive::LeastSquares.of(&[&a, &tolerance, &columns]), Primitive::Svd(Vectors::Reduced).of(&[&a]));
    let residuals = (a.dot(&x) - columns).abs().unary(Op::Square).sum(Over::axes(&[-2]));
    Ok([like(b, x).0?, like(b, residuals).0?, count_significant(&values, &tolerance)?, values.0?])
}
