//! Which types are groups of values and of destinations.

use sateen_engine::{Array, Term};

use super::sealed::{Arrays, Sources, Terms};
use super::{Destinations, Loose, Values};
use crate::storage::Writable;
use crate::{AnyElement, Expr, Operand, Result, Tensor, TensorViewMut};

impl<T> Terms for Expr<'_, T> {
    fn terms(&self, terms: &mut Loose<Result<Term>>) {
        terms.push(self.term.clone());
    }
}

impl<T: AnyElement> Values for Expr<'_, T> {
    type Tensors = Tensor<T>;

    fn tensors(&self, arrays: &mut Loose<Array>) -> Tensor<T> {
        Tensor::wrap(arrays.next())
    }
}

impl Terms for () {
    fn terms(&self, _: &mut Loose<Result<Term>>) {}
}

impl Values for () {
    type Tensors = ();

    fn tensors(&self, _: &mut Loose<Array>) {}
}

impl<V: Terms> Terms for &V {
    fn terms(&self, terms: &mut Loose<Result<Term>>) {
        (*self).terms(terms);
    }
}

impl<V: Values> Values for &V {
    type Tensors = V::Tensors;

    fn tensors(&self, arrays: &mut Loose<Array>) -> V::Tensors {
        (*self).tensors(arrays)
    }
}

macro_rules! single_destinations {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<'a, T, $($generics)*> Arrays for $type {
            fn arrays(&self, arrays: &mut Loose<Array>) {
                arrays.push(self.array.clone());
            }
        }

        impl<'a, T: AnyElement, $($generics)*> Destinations<'a> for $type {
            type Exprs = Expr<'a, T>;

            fn exprs(&self, terms: &mut Loose<Term>) -> Expr<'a, T> {
                Expr::wrap(Ok(terms.next()))
            }
        }

        impl<'a, T, V: Operand<'a, T>, $($generics)*> Sources<$type> for V {
            fn sources(self, _: &$type, terms: &mut Loose<Result<Term>>) -> bool {
                terms.push(self.into_expr().term);
                true
            }
        }
    )*};
}

single_destinations! {
    [S: Writable] &'a mut Tensor<T, S>;
    [] TensorViewMut<'a, T>;
}

macro_rules! lists_of_tensors {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<T, S: Writable, $($generics)*> Arrays for &mut $type {
            fn arrays(&self, arrays: &mut Loose<Array>) {
                self.iter().for_each(|tensor| arrays.push(tensor.array.clone()));
            }
        }

        impl<'a, T: AnyElement, S: Writable, $($generics)*> Destinations<'a> for &'a mut $type {
            type Exprs = Vec<Expr<'a, T>>;

            fn exprs(&self, terms: &mut Loose<Term>) -> Self::Exprs {
                self.iter().map(|_| Expr::wrap(Ok(terms.next()))).collect()
            }
        }

        impl<'a, T, S, V: IntoIterator<Item: Operand<'a, T>>, $($generics)*> Sources<&'a mut $type> for V {
            fn sources(self, destinations: &&mut $type, terms: &mut Loose<Result<Term>>) -> bool {
                let values = self.into_iter().take(destinations.len() + 1);
                values.map(|value| terms.push(value.into_expr().term)).count() == destinations.len()
            }
        }
    )*};
}

lists_of_tensors! {
    [] [Tensor<T, S>];
    [] Vec<Tensor<T, S>>;
    [const N: usize] [Tensor<T, S>; N];
}

/// `$map` gives the list of the same kind that has `$each` of every item.
macro_rules! lists {
    ($([$($generics:tt)*] $list:ty, $tensors:ty, $exprs:ty, |$this:ident, $each:ident| $map:expr;)*) => {$(
        impl<X: Terms, $($generics)*> Terms for $list {
            fn terms(&self, terms: &mut Loose<Result<Term>>) {
                self.iter().for_each(|item| item.terms(terms));
            }
        }

        impl<X: Values, $($generics)*> Values for $list {
            type Tensors = $tensors;

            fn tensors(&self, arrays: &mut Loose<Array>) -> $tensors {
                let ($this, $each) = (self, |item: &X| item.tensors(arrays));
                $map
            }
        }

        impl<X: Arrays, $($generics)*> Arrays for $list {
            fn arrays(&self, arrays: &mut Loose<Array>) {
                self.iter().for_each(|item| item.arrays(arrays));
            }
        }

        impl<'a, X: Destinations<'a>, $($generics)*> Destinations<'a> for $list {
            type Exprs = $exprs;

            fn exprs(&self, terms: &mut Loose<Term>) -> $exprs {
                let ($this, $each) = (self, |item: &X| item.exprs(terms));
                $map
            }
        }

        impl<X, V: IntoIterator<Item: Sources<X>>, $($generics)*> Sources<$list> for V {
            fn sources(self, destinations: &$list, terms: &mut Loose<Result<Term>>) -> bool {
                let mut values = self.into_iter();
                destinations.iter().all(|item| values.next().is_some_and(|value| value.sources(item, terms)))
                    && values.next().is_none()
            }
        }
    )*};
}

lists! {
    [] Vec<X>, Vec<X::Tensors>, Vec<X::Exprs>, |list, each| list.iter().map(each).collect();
    [const N: usize] [X; N], [X::Tensors; N], [X::Exprs; N], |list, each| list.each_ref().map(each);
}

macro_rules! tuples {
    ($($($X:ident $V:ident $number:tt)+;)*) => {$(
        impl<$($X: Terms),+> Terms for ($($X,)+) {
            fn terms(&self, terms: &mut Loose<Result<Term>>) {
                $(self.$number.terms(terms);)+
            }
        }

        impl<$($X: Values),+> Values for ($($X,)+) {
            type Tensors = ($($X::Tensors,)+);

            fn tensors(&self, arrays: &mut Loose<Array>) -> Self::Tensors {
                ($(self.$number.tensors(arrays),)+)
            }
        }

        impl<$($X: Arrays),+> Arrays for ($($X,)+) {
            fn arrays(&self, arrays: &mut Loose<Array>) {
                $(self.$number.arrays(arrays);)+
            }
        }

        impl<'a, $($X: Destinations<'a>),+> Destinations<'a> for ($($X,)+) {
            type Exprs = ($($X::Exprs,)+);

            fn exprs(&self, terms: &mut Loose<Term>) -> Self::Exprs {
                ($(self.$number.exprs(terms),)+)
            }
        }

        impl<$($X, $V: Sources<$X>),+> Sources<($($X,)+)> for ($($V,)+) {
            fn sources(self, destinations: &($($X,)+), terms: &mut Loose<Result<Term>>) -> bool {
                $(self.$number.sources(&destinations.$number, terms))&&+
            }
        }
    )*};
}

tuples! {
    A S 0 B T 1;
    A S 0 B T 1 C U 2;
    A S 0 B T 1 C U 2 D V 3;
    A S 0 B T 1 C U 2 D V 3 E W 4;
    A S 0 B T 1 C U 2 D V 3 E W 4 F X 5;
    A S 0 B T 1 C U 2 D V 3 E W 4 F X 5 G Y 6;
    A S 0 B T 1 C U 2 D V 3 E W 4 F X 5 G Y 6 H Z 7;
}
