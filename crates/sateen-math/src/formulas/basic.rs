//! Functions that are one or two primitives, on any word that has them.

use crate::lane::{Lane, Lanes, Logic, Mask, Number, Word};

macro_rules! formulas {
    ($($name:ident<$class:ident>($($operand:ident),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        pub fn $name<M: Lanes, T: $class>($($operand: Lane<M, T>),*) -> $result {
            $body
        }
    )*};
}

formulas! {
    identity<Word>(x) -> Lane<M, T> = x;
    zero<Word>(_x) -> Lane<M, T> = Lane::constant(T::default());
    never<Word>(_x) -> Mask<M> = Lane::constant(false);
    always<Word>(_x) -> Mask<M> = Lane::constant(true);
    negative<Number>(x) -> Lane<M, T> = -x;
    square<Number>(x) -> Lane<M, T> = x * x;
    add<Number>(a, b) -> Lane<M, T> = a + b;
    subtract<Number>(a, b) -> Lane<M, T> = a - b;
    multiply<Number>(a, b) -> Lane<M, T> = a * b;
    divide<Number>(a, b) -> Lane<M, T> = a / b;
    equal<Word>(a, b) -> Mask<M> = a.eq(b);
    not_equal<Word>(a, b) -> Mask<M> = a.ne(b);
    less<Word>(a, b) -> Mask<M> = a.lt(b);
    less_equal<Word>(a, b) -> Mask<M> = a.le(b);
    greater<Word>(a, b) -> Mask<M> = a.gt(b);
    greater_equal<Word>(a, b) -> Mask<M> = a.ge(b);
    and<Logic>(a, b) -> Lane<M, T> = a & b;
    or<Logic>(a, b) -> Lane<M, T> = a | b;
    xor<Logic>(a, b) -> Lane<M, T> = a ^ b;
    not<Logic>(x) -> Lane<M, T> = !x;
    logical_not<Word>(x) -> Mask<M> = x.eq(zero(x));
    logical_and<Word>(a, b) -> Mask<M> = !(logical_not(a) | logical_not(b));
    logical_or<Word>(a, b) -> Mask<M> = !(logical_not(a) & logical_not(b));
    logical_xor<Word>(a, b) -> Mask<M> = logical_not(a) ^ logical_not(b);
    one_minus<Number>(x) -> Lane<M, T> = Lane::<M, T>::constant(T::of_i32(1)) - x;
    clip<Logic>(x, low, high) -> Lane<M, T> = (x | low) & high;
    no_remainder<Word>(a, _b) -> Lane<M, T> = zero(a);
}
