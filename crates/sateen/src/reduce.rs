//! The user's own reductions.

use std::panic::Location;

use sateen_engine::Term;
use sateen_math::Scalar;

use crate::together::Loose;
use crate::together::sealed::Terms;
use crate::{Axes, Element, Expr, Result};

/// The state of a [`reduce`]: an expression, or a tuple of 2 to 8 of any dtypes.
pub trait State: Terms {
    /// One element for each part.
    type Identity;

    #[doc(hidden)]
    fn scalars(identity: Self::Identity, scalars: &mut Loose<Scalar>);

    #[doc(hidden)]
    fn from_terms(terms: &mut Loose<Result<Term>>) -> Self;
}

impl<T: Element> State for Expr<'_, T> {
    type Identity = T;

    fn scalars(identity: T, scalars: &mut Loose<Scalar>) {
        scalars.push(identity.into());
    }

    fn from_terms(terms: &mut Loose<Result<Term>>) -> Self {
        Expr::wrap(terms.next())
    }
}

macro_rules! tuples {
    ($($($X:ident $number:tt)+;)*) => {$(
        impl<$($X: State),+> State for ($($X,)+) {
            type Identity = ($($X::Identity,)+);

            fn scalars(identity: Self::Identity, scalars: &mut Loose<Scalar>) {
                $($X::scalars(identity.$number, scalars);)+
            }

            fn from_terms(terms: &mut Loose<Result<Term>>) -> Self {
                ($($X::from_terms(terms),)+)
            }
        }
    )*};
}

tuples! {
    A 0 B 1;
    A 0 B 1 C 2;
    A 0 B 1 C 2 D 3;
    A 0 B 1 C 2 D 3 E 4;
    A 0 B 1 C 2 D 3 E 4 F 5;
    A 0 B 1 C 2 D 3 E 4 F 5 G 6;
    A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7;
}

/// The user's own reduction, which fuses and has the same bits on every device.
///
/// `state` holds the state of each single element; its parts are broadcast together. `merge` joins an earlier and a
/// later state, and must be associative, but need not commute. It is called once, to describe the merge, which may use
/// up to 256 elementwise functions of the two states and of numbers. `identity` is only the result for no elements.
///
/// ```
/// # use sateen::prelude::*;
/// // log Σ exp(x) in one pass, with no overflow: the state is a peak, and a sum relative to it.
/// let x = Tensor::<f64>::from_nested([1000.0, 1000.0], &Device::cpu())?;
/// let ones = Expr::full([], 1.0, x.device());
/// let (peak, sum) = sateen::reduce((x.expr(), ones), .., (f64::NEG_INFINITY, 0.0), |(p, s), (q, t)| {
///     let peak = p.maximum(&q);
///     (peak.clone(), s * (p - &peak).exp() + t * (q - &peak).exp())
/// });
/// assert_eq!((peak + sum.log()).item()?, 1000.0 + 2f64.ln());
/// # Ok::<(), sateen::Error>(())
/// ```
#[track_caller]
pub fn reduce<S: State>(state: S, axes: impl Axes, identity: S::Identity, merge: impl FnOnce(S, S) -> S) -> S {
    let caller = Location::caller();
    let terms = |state: S| Loose::filled(|terms| state.terms(terms)).into_iter().collect::<Result<Vec<Term>>>();
    let typed = |terms: &[Term]| S::from_terms(&mut Loose::of(terms.iter().cloned().map(Ok)));
    let identity = Loose::filled(|scalars| S::scalars(identity, scalars));
    let result = terms(state).and_then(|state| {
        let state: Vec<&Term> = state.iter().collect();
        Term::reduce(&state, &identity, axes.chosen().over(), |a, b| terms(merge(typed(a), typed(b))))
    });
    match result {
        Ok(terms) => typed(&terms),
        Err(error) => S::from_terms(&mut Loose::of(identity.iter().map(|_| Err(error.clone().at(caller))))),
    }
}
