//! What can stand beside a tensor in an operation.

use sateen_engine::{Term, cast_number, cast_scalar, ensure};
use sateen_math::Scalar;

use crate::storage::Writable;
use crate::{AnyElement, DType, Element, Expr, Kind, Result, Tensor, TensorView};

pub trait Sealed {}

/// A tensor, a view, an expression or a number that serves as elements of type `T`.
///
/// Tensors never promote silently, so theirs must be `T`. A number may be any element that is not of a higher kind
/// (`bool`, integer, real, complex), and is rounded to `T`: `x * 0.5` works for `f16`, and under `T: Float`. An integer
/// must fit. A real number scales each part of a complex one, with no complex product.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand for elements of `{T}`",
    note = "tensors of different dtypes do not mix: `cast` one of them, which costs no extra pass"
)]
pub trait Operand<'a, T>: Sealed + Sized {
    /// The operand as an expression.
    #[track_caller]
    fn into_expr(self) -> Expr<'a, T>;

    /// As `into_expr`, but a real number stays real beside complex elements.
    #[doc(hidden)]
    #[inline]
    #[track_caller]
    fn into_factor(self) -> Factor {
        Factor(self.into_expr().term)
    }
}

/// The second operand of an operation, of its first operand's dtype or that of its parts.
pub struct Factor(pub(crate) Result<Term>);

macro_rules! operands {
    ($([$($generics:tt)*] $type:ty: |$this:ident| $term:expr;)*) => {$(
        impl<'a, T: AnyElement, $($generics)*> Operand<'a, T> for $type {
            #[inline]
            fn into_expr(self) -> Expr<'a, T> {
                let $this = self;
                Expr::wrap($term)
            }
        }
    )*};
}

operands! {
    [] Tensor<T>: |tensor| Ok(tensor.array.into());
    [S: Writable] &'a Tensor<T, S>: |tensor| Ok(tensor.array.term());
    [] TensorView<'a, T>: |view| Ok(view.array.into());
    [] &TensorView<'a, T>: |view| Ok(view.array.term());
    [] Expr<'a, T>: |expr| expr.term;
    [] &Expr<'a, T>: |expr| expr.term.clone();
}

impl<T, S> Sealed for Tensor<T, S> {}
impl<T, S> Sealed for &Tensor<T, S> {}
impl<T> Sealed for Expr<'_, T> {}
impl<T> Sealed for &Expr<'_, T> {}
impl<N: Element> Sealed for N {}

impl<'a, T: AnyElement, N: Element> Operand<'a, T> for N {
    #[inline]
    fn into_expr(self) -> Expr<'a, T> {
        Expr::build(|| number(Scalar::new(self), T::FIXED))
    }

    #[doc(hidden)]
    #[inline]
    fn into_factor(self) -> Factor {
        let dtype = if N::DTYPE.is_complex() { T::FIXED } else { T::FIXED.map(DType::real) };
        Factor(Expr::<T>::build(|| number(Scalar::new(self), dtype)).term)
    }
}

/// A number as a term of `dtype`, or with none as a term that takes its dtype from what it meets.
fn number(value: Scalar, dtype: Option<DType>) -> Result<Term> {
    let given = value.dtype();
    if dtype == Some(given) {
        return Ok(Term::scalar(value));
    }
    let widest = match given.kind() {
        Kind::Bool => DType::Bool,
        Kind::Unsigned if value.to::<u64>() > i64::MAX as u64 => DType::U64,
        Kind::Unsigned | Kind::Signed => DType::I64,
        Kind::Real => DType::F64,
        _ => DType::Complex128,
    };
    let Some(dtype) = dtype else { return Ok(Term::weak(cast_scalar(value, widest))) };
    let fits = given.kind() <= dtype.kind() || (given.is_integer() && dtype.is_integer());
    ensure!(fits, DType, "a number of type {given} is not an operand for {dtype} elements; cast one of them");
    cast_number(cast_scalar(value, widest), true, dtype).map(Term::scalar)
}
