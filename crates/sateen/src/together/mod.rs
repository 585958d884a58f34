//! Several expressions at once: tuples and lists that are evaluated, assigned or updated in as few passes as possible.

mod groups;
mod nest;

use std::panic::Location;

use sateen_engine::{Array, Assignment, Lease, Term, ensure, evaluate};
use smallvec::SmallVec;

pub use nest::Nest;
#[cfg(any(feature = "export", feature = "transforms"))]
pub(crate) use nest::terms_of;

use crate::Result;
use crate::tensor::assignment;

/// Untyped things on their way in or out of a group. Only this crate can make one, so a user's generic code cannot call
/// the sealed methods that take it.
pub struct Loose<X>(SmallVec<[X; 2]>);

impl<X> Loose<X> {
    /// To be taken in order.
    pub(crate) fn of(items: impl IntoIterator<IntoIter: DoubleEndedIterator<Item = X>>) -> Self {
        Loose(Loose::filled(|loose| items.into_iter().rev().for_each(|item| loose.push(item))))
    }

    pub(crate) fn next(&mut self) -> X {
        self.0.pop().expect("there is one for each member of the group")
    }

    /// What `give` pushes, in order.
    pub(crate) fn filled(give: impl FnOnce(&mut Self)) -> SmallVec<[X; 2]> {
        let mut loose = Loose(SmallVec::new());
        give(&mut loose);
        loose.0
    }

    pub(crate) fn push(&mut self, item: X) {
        self.0.push(item);
    }
}

pub(crate) mod sealed {
    use super::{Array, Loose, Result, Term};

    pub trait Terms {
        fn terms(&self, terms: &mut Loose<Result<Term>>);
    }

    pub trait Arrays {
        fn arrays(&self, arrays: &mut Loose<Array>);
    }

    pub trait Sources<D> {
        /// Gives the terms, and whether each list is as long as its counterpart among the destinations.
        #[track_caller]
        fn sources(self, destinations: &D, terms: &mut Loose<Result<Term>>) -> bool;
    }
}

/// What [`eval`] takes: an expression, or a tuple of up to 8, an array or a `Vec` of such values.
pub trait Values: sealed::Terms {
    /// The same structure with a tensor for each expression.
    type Tensors;

    #[doc(hidden)]
    fn tensors(&self, arrays: &mut Loose<Array>) -> Self::Tensors;
}

/// What [`assign`] and [`update`] write to: a mutable reference to a tensor, a mutable view, a mutable reference to a
/// slice, array or `Vec` of tensors, or a tuple of up to 8, an array or a `Vec` of such destinations.
pub trait Destinations<'a>: sealed::Arrays + Sized {
    /// The same structure with an expression for each tensor.
    type Exprs: Sources<Self>;

    #[doc(hidden)]
    fn exprs(&self, terms: &mut Loose<Term>) -> Self::Exprs;
}

/// What [`assign`] writes: the structure of the destinations `D`, with an [`Operand`](crate::Operand) for each tensor.
pub trait Sources<D>: sealed::Sources<D> {}

impl<D, V: sealed::Sources<D>> Sources<D> for V {}

fn fresh(values: &impl Values) -> Result<SmallVec<[Assignment; 2]>> {
    Loose::filled(|terms| values.terms(terms)).into_iter().map(|term| Ok(Assignment::fresh(&term?))).collect()
}

/// Computes several expressions, of any dtypes and shapes, sharing passes and common parts.
///
/// ```
/// # use sateen::prelude::*;
/// let x = Tensor::<f32>::from_nested([3.0, -4.0], &Device::cpu())?;
/// let (mean, position) = sateen::eval((x.mean(..), x.argmin(..)))?;
/// assert_eq!((mean.item()?, position.item()?), (-0.5, 1));
/// # Ok::<(), sateen::Error>(())
/// ```
pub fn eval<V: Values>(values: V) -> Result<V::Tensors> {
    Ok(values.tensors(&mut Loose::of(evaluate(&fresh(&values)?)?)))
}

/// Describes the kernels that [`eval`] would launch, and their loops. It compiles them, but runs nothing.
pub fn explain(values: impl Values) -> Result<String> {
    sateen_engine::explain(&fresh(&values)?)
}

/// Computes several values into existing tensors together. After an error, none of them has changed.
///
/// ```
/// # use sateen::prelude::*;
/// let x = Tensor::<f32>::from_nested([3.0, -4.0], &Device::cpu())?;
/// let (mut size, mut negative) = (Tensor::zeros([2], x.device())?, Tensor::zeros([2], x.device())?);
/// sateen::assign((&mut size, &mut negative), (x.abs(), x.less(0.0)))?;
/// assert_eq!((size.to_vec()?, negative.to_vec()?), (vec![3.0, 4.0], vec![false, true]));
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn assign<'a, D: Destinations<'a>>(destinations: D, values: impl Sources<D>) -> Result<()> {
    assign_to(&mut Loose::filled(|arrays| destinations.arrays(arrays)), &destinations, values)
}

/// Replaces the elements of several tensors by expressions of the old ones. Every expression reads the old elements of
/// every tensor. After an error, none of them has changed.
///
/// ```
/// # use sateen::prelude::*;
/// let (mut position, mut velocity) = (Tensor::<f32>::ones([3], &Device::cpu())?, Tensor::zeros([3], &Device::cpu())?);
/// sateen::update((&mut position, &mut velocity), |(x, v)| {
///     let v = v - &x * 0.5;
///     (x + &v * 0.5, v)
/// })?;
/// assert_eq!((position.get(0)?, velocity.get(0)?), (0.75, -0.5));
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn update<'a, D: Destinations<'a>>(destinations: D, values: impl FnOnce(D::Exprs) -> D::Exprs) -> Result<()> {
    struct Ending(Lease);
    impl Drop for Ending {
        fn drop(&mut self) {
            self.0.end();
        }
    }
    let (mut arrays, lease) = (Loose::filled(|arrays| destinations.arrays(arrays)), Ending(Lease::default()));
    let old = destinations.exprs(&mut Loose::of(arrays.iter().map(|array| Term::placeholder(array, &lease.0))));
    assign_to(&mut arrays, &destinations, values(old))
}

/// `arrays` are those of the destinations.
#[inline]
#[track_caller]
fn assign_to<D>(arrays: &mut SmallVec<[Array; 2]>, destinations: &D, values: impl Sources<D>) -> Result<()> {
    let (mut terms, caller) = (Loose(SmallVec::new()), Location::caller());
    let matched = values.sources(destinations, &mut terms);
    write(arrays, &mut terms.0, matched).map_err(|error| error.at(caller))
}

fn write(arrays: &mut SmallVec<[Array; 2]>, terms: &mut SmallVec<[Result<Term>; 2]>, matched: bool) -> Result<()> {
    ensure!(matched, Value, "assign: a list of values and its list of destinations differ in length");
    let mut assignments = SmallVec::<[Assignment; 2]>::new();
    for (array, term) in arrays.drain(..).zip(terms.drain(..)) {
        assignments.push(assignment(array, term?)?);
    }
    evaluate(&assignments).map(drop)
}
