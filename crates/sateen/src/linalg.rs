//! Linear algebra on batches of matrices, which are the last two axes, with the same bits on every device.
//!
//! Each function gives expressions. Evaluate those of one decomposition [together](crate::eval), or it runs for each.
//!
//! ```
//! use sateen::{linalg, prelude::*};
//!
//! let a = Tensor::<f64>::from_nested([[2.0, 1.0], [1.0, 2.0]], &Device::best())?;
//! let b = Tensor::<f64>::from_nested([4.0, 5.0], a.device())?;
//! assert_eq!(linalg::solve(&a, &b).to_vec()?, [1.0, 2.0]);
//!
//! let (values, vectors) = sateen::eval(linalg::eigh(&a))?;
//! assert_eq!((values.to_vec()?, vectors.shape()), (vec![1.0, 3.0], &[2, 2][..]));
//! # Ok::<(), sateen::Error>(())
//! ```
//!
//! A singular or indefinite matrix is an error of the kind [`LinAlg`](crate::ErrorKind::LinAlg), and finding that out waits
//! for the device. In a loop or a recording its result is NaN instead.
//!
//! Without the feature `linalg`, the CPU runs only eliminations up to 8 × 8, `qr` up to 6 × 6, and `eigh` and `svd` up to
//! 3 × 3.

pub use sateen_engine::linalg::Norm;
use sateen_engine::{Term, linalg};

use crate::{AnyElement, Axes, Complex, Dyn, Expr, Operand, Position, Result};

/// What the matrices of a decomposition may hold: `f32`, `f64`, complex numbers of those, or [`Dyn`].
pub trait Field: AnyElement + sealed::Sealed {
    /// The type of singular values and norms.
    type Magnitude: AnyElement;
    /// The type of any matrix's eigenvalues.
    type Eigenvalue: AnyElement;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! fields {
    ($($type:ty: $real:ty, $complex:ty;)*) => {$(
        impl sealed::Sealed for $type {}

        impl Field for $type {
            type Magnitude = $real;
            type Eigenvalue = $complex;
        }
    )*};
}

fields! {
    f32: f32, Complex<f32>;
    f64: f64, Complex<f64>;
    Complex<f32>: f32, Complex<f32>;
    Complex<f64>: f64, Complex<f64>;
    Dyn: Dyn, Dyn;
}

/// Which vectors [`qr`] and [`svd`] give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Basis {
    /// As many as the matrix's shorter side has elements.
    Reduced,
    /// Enough to make the factors square.
    Complete,
}

/// One of an operation's results.
#[track_caller]
fn part<'a, T, const N: usize>(terms: &Result<[Term; N]>, number: usize) -> Expr<'a, T> {
    Expr::build(|| terms.clone().map(|terms| terms[number].clone()))
}

/// The functions of one matrix that have one result and no option.
macro_rules! plain {
    ($($(#[$doc:meta])* $name:ident -> $result:ty;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name<'a, T: Field>(a: impl Operand<'a, T>) -> Expr<'a, $result> {
            Expr::build(|| linalg::$name(&a.into_expr().term?))
        }
    )*};
}

plain! {
    /// The inverse of each matrix.
    inv -> T;
    /// The determinant of each matrix.
    det -> T;
    /// The exponential of each matrix.
    expm -> T;
    /// The eigenvalues of [`eigh`] alone.
    eigvalsh -> T::Magnitude;
    /// The eigenvalues of [`eig`] alone.
    eigvals -> T::Eigenvalue;
    /// The singular values in falling order.
    svdvals -> T::Magnitude;
}

/// The `x` for which `a.matmul(x)` is `b`, by LU with partial pivoting. `b` is one vector, or matrices.
#[track_caller]
pub fn solve<'a, T: Field>(a: impl Operand<'a, T>, b: impl Operand<'a, T>) -> Expr<'a, T> {
    Expr::build(|| linalg::solve(&a.into_expr().term?, &b.into_expr().term?))
}

/// What is read of a triangular matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Triangle {
    /// The diagonal and what lies below it.
    Lower,
    /// The diagonal and what lies above it.
    Upper,
    /// What lies below the diagonal, which is taken to be ones.
    UnitLower,
    /// What lies above the diagonal, which is taken to be ones.
    UnitUpper,
}

/// As [`solve`], for one triangle of `a`.
#[track_caller]
pub fn solve_triangular<'a, T: Field>(
    a: impl Operand<'a, T>,
    b: impl Operand<'a, T>,
    triangle: Triangle,
) -> Expr<'a, T> {
    let upper = matches!(triangle, Triangle::Upper | Triangle::UnitUpper);
    let unit = matches!(triangle, Triangle::UnitLower | Triangle::UnitUpper);
    Expr::build(|| linalg::solve_triangular(&a.into_expr().term?, &b.into_expr().term?, upper, unit))
}

/// The lower `L` for which `a` is `L Lᴴ`, from the lower triangle of `a`.
#[track_caller]
pub fn cholesky<'a, T: Field>(a: impl Operand<'a, T>) -> Expr<'a, T> {
    Expr::build(|| linalg::cholesky(&a.into_expr().term?, false))
}

/// A permutation matrix, a lower one with ones on its diagonal and an upper one, whose product is `a`.
#[track_caller]
pub fn lu<'a, T: Field>(a: impl Operand<'a, T>) -> (Expr<'a, T>, Expr<'a, T>, Expr<'a, T>) {
    let terms = &a.into_expr().term.and_then(|a| linalg::lu(&a));
    (part(terms, 0), part(terms, 1), part(terms, 2))
}

/// The sign or phase of each determinant, and the logarithm of its magnitude: 0 and −∞ for a singular matrix.
#[track_caller]
pub fn slogdet<'a, T: Field>(a: impl Operand<'a, T>) -> (Expr<'a, T>, Expr<'a, T::Magnitude>) {
    let terms = &a.into_expr().term.and_then(|a| linalg::slogdet(&a));
    (part(terms, 0), part(terms, 1))
}

/// `Q` with orthonormal columns and the upper `R`, whose product is `a`.
#[track_caller]
pub fn qr<'a, T: Field>(a: impl Operand<'a, T>, basis: Basis) -> (Expr<'a, T>, Expr<'a, T>) {
    let terms = &a.into_expr().term.and_then(|a| linalg::qr(&a, basis == Basis::Complete));
    (part(terms, 0), part(terms, 1))
}

/// The eigenvalues in rising order and the eigenvectors as columns, of the Hermitian matrices with this lower triangle.
#[track_caller]
pub fn eigh<'a, T: Field>(a: impl Operand<'a, T>) -> (Expr<'a, T::Magnitude>, Expr<'a, T>) {
    let terms = &a.into_expr().term.and_then(|a| linalg::eigh(&a));
    (part(terms, 0), part(terms, 1))
}

/// The eigenvalues of any square matrices, and unit eigenvectors as columns.
#[track_caller]
pub fn eig<'a, T: Field>(a: impl Operand<'a, T>) -> (Expr<'a, T::Eigenvalue>, Expr<'a, T::Eigenvalue>) {
    let terms = &a.into_expr().term.and_then(|a| linalg::eig(&a));
    (part(terms, 0), part(terms, 1))
}

/// `U`, the singular values `S` in falling order and `Vᴴ`, for which `a` is `U diag(S) Vᴴ`.
#[track_caller]
pub fn svd<'a, T: Field>(a: impl Operand<'a, T>, basis: Basis) -> (Expr<'a, T>, Expr<'a, T::Magnitude>, Expr<'a, T>) {
    let terms = &a.into_expr().term.and_then(|a| linalg::svd(&a, basis == Basis::Complete));
    (part(terms, 0), part(terms, 1), part(terms, 2))
}

/// How many singular values are above `rtol` times the greatest: by default, epsilon times the longer side.
#[track_caller]
pub fn matrix_rank<'a, T: Field>(a: impl Operand<'a, T>, rtol: Option<f64>) -> Expr<'a, i64> {
    Expr::build(|| linalg::matrix_rank(&a.into_expr().term?, rtol.map(Term::weak).as_ref()))
}

/// The pseudo-inverse, in which the singular values that [`matrix_rank`] does not count are 0.
#[track_caller]
pub fn pinv<'a, T: Field>(a: impl Operand<'a, T>, rtol: Option<f64>) -> Expr<'a, T> {
    Expr::build(|| linalg::pinv(&a.into_expr().term?, rtol.map(Term::weak).as_ref()))
}

/// The shortest `x` that makes `a.matmul(x) - b` shortest. `b` is one vector or matrices, and `rtol` is as for [`pinv`].
#[track_caller]
pub fn lstsq<'a, T: Field>(a: impl Operand<'a, T>, b: impl Operand<'a, T>, rtol: Option<f64>) -> Expr<'a, T> {
    let solve = |a: Term| linalg::lstsq(&a, &b.into_expr().term?, rtol.map(Term::weak).as_ref());
    part(&a.into_expr().term.and_then(solve), 0)
}

/// Each matrix to a whole power, by repeated squaring. A negative one needs the inverse, and so a [`Field`].
#[track_caller]
pub fn matrix_power<'a, T: AnyElement>(a: impl Operand<'a, T>, power: i64) -> Expr<'a, T> {
    Expr::build(|| {
        let result = linalg::matrix_power(&a.into_expr().term?, power)?;
        let fits = T::FIXED.is_none_or(|dtype| dtype == result.dtype());
        sateen_engine::ensure!(fits, DType, "matrix_power: integers have no power {power}; cast them to floats");
        Ok(result)
    })
}

/// `sum(|x|^order)^(1 / order)` over some axes, with no overflow on the way. Order 0 counts what is not zero.
#[track_caller]
pub fn vector_norm<'a, T: Field>(x: impl Operand<'a, T>, axes: impl Axes, order: f64) -> Expr<'a, T::Magnitude> {
    Expr::build(|| linalg::vector_norm(&x.into_expr().term?, axes.chosen().over(), order))
}

/// A norm of each matrix.
#[track_caller]
pub fn matrix_norm<'a, T: Field>(a: impl Operand<'a, T>, norm: Norm) -> Expr<'a, T::Magnitude> {
    Expr::build(|| linalg::matrix_norm(&a.into_expr().term?, norm, false))
}

/// The norm of each matrix times that of its inverse, which is infinite for a singular one.
#[track_caller]
pub fn cond<'a, T: Field>(a: impl Operand<'a, T>, norm: Norm) -> Expr<'a, T::Magnitude> {
    Expr::build(|| linalg::cond(&a.into_expr().term?, norm))
}

/// The cross products of the vectors of 3 elements along one axis.
#[track_caller]
pub fn cross<'a, T: AnyElement>(a: impl Operand<'a, T>, b: impl Operand<'a, T>, axis: impl Position) -> Expr<'a, T> {
    Expr::build(|| linalg::cross(&a.into_expr().term?, &b.into_expr().term?, axis.signed()))
}

/// The matrix of the products of two vectors' elements.
#[track_caller]
pub fn outer<'a, T: AnyElement>(a: impl Operand<'a, T>, b: impl Operand<'a, T>) -> Expr<'a, T> {
    Expr::build(|| linalg::outer(&a.into_expr().term?, &b.into_expr().term?))
}

/// The sum of each matrix's diagonal, in its own dtype.
#[track_caller]
pub fn trace<'a, T: AnyElement>(a: impl Operand<'a, T>) -> Expr<'a, T> {
    Expr::build(|| linalg::trace(&a.into_expr().term?, 0, T::FIXED))
}
