//! Which types go into and come out of a closure that is transformed.

use sateen_engine::Term;

use super::Loose;
use crate::storage::Storage;
use crate::{AnyElement, Expr, Result, Tensor};

pub(crate) mod sealed {
    use super::{Loose, Result, Term};

    pub trait Leaves {
        /// Gives each member's term, and the length of each `Vec` or slice.
        fn leaves(&self, terms: &mut Loose<Result<Term>>, lengths: &mut Vec<usize>);
    }
}
use sealed::Leaves;

/// Tensors of any dtypes that go into or come out of a closure such as [`scan`](crate::scan)'s: an expression, a
/// reference to a tensor, a reference to a slice or `Vec` of tensors, `()`, or a tuple of up to 8, an array or a `Vec` of
/// such nests.
pub trait Nest<'a>: Leaves {
    /// The same structure with an expression for each member.
    type Exprs: Nest<'a, Exprs = Self::Exprs>;

    #[doc(hidden)]
    fn exprs(&self, terms: &mut Loose<Term>) -> Self::Exprs;
}

/// The terms of a nest, and the lengths of its lists. With equal lengths, two nests of one type have one structure.
#[cfg(any(feature = "export", feature = "transforms"))]
pub(crate) fn terms_of(nest: &impl Leaves) -> Result<(Vec<Term>, Vec<usize>)> {
    let mut lengths = Vec::new();
    let terms = Loose::filled(|terms| nest.leaves(terms, &mut lengths));
    Ok((terms.into_iter().collect::<Result<_>>()?, lengths))
}

impl<T> Leaves for Expr<'_, T> {
    fn leaves(&self, terms: &mut Loose<Result<Term>>, _: &mut Vec<usize>) {
        terms.push(self.term.clone());
    }
}

impl<'a, T: AnyElement> Nest<'a> for Expr<'a, T> {
    type Exprs = Self;

    fn exprs(&self, terms: &mut Loose<Term>) -> Self {
        Expr::wrap(Ok(terms.next()))
    }
}

impl<T: AnyElement, S: Storage> Leaves for &Tensor<T, S> {
    fn leaves(&self, terms: &mut Loose<Result<Term>>, _: &mut Vec<usize>) {
        terms.push(Ok(self.array.term()));
    }
}

impl<'a, T: AnyElement, S: Storage> Nest<'a> for &'a Tensor<T, S> {
    type Exprs = Expr<'a, T>;

    fn exprs(&self, terms: &mut Loose<Term>) -> Expr<'a, T> {
        Expr::wrap(Ok(terms.next()))
    }
}

macro_rules! lists_of_tensors {
    ($($type:ty;)*) => {$(
        impl<T: AnyElement, S: Storage> Leaves for &$type {
            fn leaves(&self, terms: &mut Loose<Result<Term>>, lengths: &mut Vec<usize>) {
                Vec::from_iter(*self).leaves(terms, lengths);
            }
        }

        impl<'a, T: AnyElement, S: Storage> Nest<'a> for &'a $type {
            type Exprs = Vec<Expr<'a, T>>;

            fn exprs(&self, terms: &mut Loose<Term>) -> Self::Exprs {
                Vec::from_iter(*self).exprs(terms)
            }
        }
    )*};
}

lists_of_tensors! {
    [Tensor<T, S>];
    Vec<Tensor<T, S>>;
}

impl<X: Leaves> Leaves for Vec<X> {
    fn leaves(&self, terms: &mut Loose<Result<Term>>, lengths: &mut Vec<usize>) {
        lengths.push(self.len());
        self.iter().for_each(|item| item.leaves(terms, lengths));
    }
}

impl<'a, X: Nest<'a>> Nest<'a> for Vec<X> {
    type Exprs = Vec<X::Exprs>;

    fn exprs(&self, terms: &mut Loose<Term>) -> Self::Exprs {
        self.iter().map(|item| item.exprs(terms)).collect()
    }
}

impl<X: Leaves, const N: usize> Leaves for [X; N] {
    fn leaves(&self, terms: &mut Loose<Result<Term>>, lengths: &mut Vec<usize>) {
        self.iter().for_each(|item| item.leaves(terms, lengths));
    }
}

impl<'a, X: Nest<'a>, const N: usize> Nest<'a> for [X; N] {
    type Exprs = [X::Exprs; N];

    fn exprs(&self, terms: &mut Loose<Term>) -> Self::Exprs {
        self.each_ref().map(|item| item.exprs(terms))
    }
}

impl Leaves for () {
    fn leaves(&self, _: &mut Loose<Result<Term>>, _: &mut Vec<usize>) {}
}

impl Nest<'_> for () {
    type Exprs = ();

    fn exprs(&self, _: &mut Loose<Term>) {}
}

macro_rules! tuples {
    ($($($X:ident $number:tt)+;)*) => {$(
        impl<$($X: Leaves),+> Leaves for ($($X,)+) {
            fn leaves(&self, terms: &mut Loose<Result<Term>>, lengths: &mut Vec<usize>) {
                $(self.$number.leaves(terms, lengths);)+
            }
        }

        impl<'a, $($X: Nest<'a>),+> Nest<'a> for ($($X,)+) {
            type Exprs = ($($X::Exprs,)+);

            fn exprs(&self, terms: &mut Loose<Term>) -> Self::Exprs {
                ($(self.$number.exprs(terms),)+)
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
