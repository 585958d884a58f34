//! Lazy expressions, and the mistakes that travel in them.

mod create;
mod operand;
mod operators;

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

pub use create::{Indexing, concat, einsum, meshgrid, stack};
pub use operand::Operand;
use sateen_engine::{Term, Views};
use sateen_math::Op;

use crate::{AnyElement, DType, Element, Error, Result, Tensor};

/// A computation that has not run yet. It borrows the tensors that it reads for `'a`, and clones cheaply.
///
/// Operators and the methods of [`Ops`](crate::Ops) build one. They never panic and return no `Result`: a mistake
/// travels in the expression, with the line that made it, and comes out of [`eval`](Expr::eval),
/// [`assign`](Tensor::assign) or [`update`](Tensor::update).
///
/// ```
/// # use sateen::prelude::*;
/// // A function of expressions fuses like a built-in one.
/// fn softplus(x: Expr<'_, f32>) -> Expr<'_, f32> {
///     x.exp().log1p()
/// }
///
/// let (a, b) = (Tensor::<f32>::zeros([2, 3], &Device::cpu())?, Tensor::<f32>::zeros([4], &Device::cpu())?);
/// assert_eq!(softplus(&a * 2.0).max(..).item()?, 2f32.ln());
///
/// let error = softplus(&a + &b).eval().unwrap_err();
/// assert!(error.to_string().starts_with("add: shapes [2, 3] and [4] do not broadcast together (at "));
/// # Ok::<(), sateen::Error>(())
/// ```
#[must_use = "an expression does nothing until it is evaluated or assigned"]
pub struct Expr<'a, T> {
    /// Of `T`'s dtype.
    pub(crate) term: Result<Term>,
    borrow: PhantomData<(&'a (), T)>,
}

impl<'a, T> Expr<'a, T> {
    #[inline]
    pub(crate) fn wrap(term: Result<Term>) -> Self {
        Expr { term, borrow: PhantomData }
    }

    /// The term that `build` gives, or its mistake marked with the line of the user's call.
    #[inline]
    #[track_caller]
    pub(crate) fn build(build: impl FnOnce() -> Result<Term>) -> Self {
        let caller = Location::caller();
        Expr::wrap(build().map_err(|error| error.at(caller)))
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn apply<const N: usize>(op: Op, operands: [Result<Term>; N]) -> Self
    where
        T: AnyElement,
    {
        let (caller, mut term) = (Location::caller(), apply(op, operands));
        // A typed tensor never promotes, and a quotient or remainder of truth values is 0 or 1.
        if T::FIXED == Some(DType::Bool) && matches!(op, Op::FloorDivide | Op::Remainder) {
            term = term.and_then(|term| term.cast(DType::Bool));
        }
        Expr::wrap(term.map_err(|error| error.at(caller)))
    }

    #[inline]
    pub(crate) fn term(&self) -> Result<&Term> {
        self.term.as_ref().map_err(Error::clone)
    }
}

#[inline(always)]
fn apply<const N: usize>(op: Op, operands: [Result<Term>; N]) -> Result<Term> {
    let mut operands = operands.into_iter();
    let mut next = || operands.next().expect("there are `N`");
    match N {
        1 => Term::apply_to(op, [next()?]),
        2 => Term::apply_to(op, [next()?, next()?]),
        _ => Term::apply_to(op, [next()?, next()?, next()?]),
    }
}

impl<T: AnyElement> Expr<'_, T> {
    /// Computes the expression into a new tensor. On a GPU the work is queued, and this does not wait for it.
    pub fn eval(&self) -> Result<Tensor<T>> {
        self.term()?.eval().map(Tensor::wrap)
    }

    /// The shape of the result, or the mistake that the expression carries.
    pub fn shape(&self) -> Result<&[usize]> {
        self.term().map(Term::shape)
    }

    /// The same values, through which no derivative passes.
    pub fn stop_gradient(&self) -> Self {
        Expr::wrap(self.term().map(Term::stop_gradient))
    }

    /// Describes the kernels that [`eval`](Expr::eval) would launch, and their loops. The text is for people, and may
    /// change between releases.
    pub fn explain(&self) -> Result<String> {
        crate::explain(self)
    }
}

impl<T: Element> Expr<'_, T> {
    /// Computes the only element, and waits for it.
    pub fn item(&self) -> Result<T> {
        self.eval()?.item()
    }

    /// Computes the elements in row-major order, and waits for them.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.eval()?.to_vec()
    }
}

impl<T> Clone for Expr<'_, T> {
    fn clone(&self) -> Self {
        Expr::wrap(self.term.clone())
    }
}

/// An expression that owns its tensor, so that a function can return it.
impl<T: AnyElement> From<Tensor<T>> for Expr<'_, T> {
    fn from(tensor: Tensor<T>) -> Self {
        tensor.into_expr()
    }
}

impl<T> fmt::Debug for Expr<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.term {
            Ok(term) => write!(f, "Expr({} {:?})", term.dtype(), term.shape()),
            Err(error) => write!(f, "Expr(error: {error})"),
        }
    }
}
