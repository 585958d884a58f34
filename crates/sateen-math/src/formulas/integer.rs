//! Integer functions. All wrap, and none traps.

use crate::lane::{Int, Lane, Lanes, Mask};

#[inline(always)]
pub fn abs<M: Lanes, T: Int>(x: Lane<M, T>) -> Lane<M, T> {
    x.lt(0).select(-x, x)
}

#[inline(always)]
pub fn minimum<M: Lanes, T: Int>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    b.lt(a).select(b, a)
}

#[inline(always)]
pub fn maximum<M: Lanes, T: Int>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    a.lt(b).select(b, a)
}

#[inline(always)]
pub fn clip<M: Lanes, T: Int>(x: Lane<M, T>, low: Lane<M, T>, high: Lane<M, T>) -> Lane<M, T> {
    minimum(maximum(x, low), high)
}

#[inline(always)]
pub fn fma<M: Lanes, T: Int>(a: Lane<M, T>, b: Lane<M, T>, c: Lane<M, T>) -> Lane<M, T> {
    a * b + c
}

/// Divides the magnitudes. A negative quotient is −⌈|a| / |b|⌉, which is the complement of (|a| − 1) / |b|.
#[inline(always)]
fn divide_down<M: Lanes, T: Int>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    let negative = ((a ^ b).lt(0) & a.ne(0)).select::<T>(-1, 0);
    let (dividend, divisor) = (abs(a) + negative, b.eq(0).select::<T>(1, abs(b)));
    (dividend.reinterpret::<T::Unsigned>() / divisor.reinterpret::<T::Unsigned>()).reinterpret::<T>() ^ negative
}

#[inline(always)]
pub fn floor_divide<M: Lanes, T: Int>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    b.eq(0).select(0, divide_down(a, b))
}

#[inline(always)]
pub fn remainder<M: Lanes, T: Int>(a: Lane<M, T>, b: Lane<M, T>) -> Lane<M, T> {
    b.eq(0).select(0, a - divide_down(a, b) * b)
}

#[inline(always)]
pub fn sign<M: Lanes, T: Int>(x: Lane<M, T>) -> Lane<M, T> {
    x.lt(0).select(-1, x.eq(0).select::<T>(0, 1))
}

#[inline(always)]
pub fn signbit<M: Lanes, T: Int>(x: Lane<M, T>) -> Mask<M> {
    x.lt(0)
}

/// Whether a shift by `count` keeps any bit. A negative count keeps none.
#[inline(always)]
fn within_width<M: Lanes, T: Int>(count: Lane<M, T>) -> Mask<M> {
    count.reinterpret::<T::Unsigned>().lt(i64::from(T::BITS))
}

#[inline(always)]
pub fn shift_left<M: Lanes, T: Int>(x: Lane<M, T>, count: Lane<M, T>) -> Lane<M, T> {
    within_width(count).select(x << count, 0)
}

#[inline(always)]
pub fn shift_right<M: Lanes, T: Int>(x: Lane<M, T>, count: Lane<M, T>) -> Lane<M, T> {
    within_width(count).select(x >> count, x.lt(0).select::<T>(-1, 0))
}

/// Takes one bit of the exponent in `[product, base, exponent]`.
#[inline(always)]
fn square_and_multiply<M: Lanes, T: Int>([product, base, exponent]: [Lane<M, T>; 3]) -> [Lane<M, T>; 3] {
    [(exponent & 1).eq(0).select(product, product * base), base * base, exponent >> 1]
}

/// Exponents below 64, which are all that do not wrap, take no loop.
#[inline(always)]
pub fn pow<M: Lanes, T: Int>(base: Lane<M, T>, exponent: Lane<M, T>) -> Lane<M, T> {
    let negative = exponent.lt(0);
    let mut state = [Lane::of(1), base, negative.select(exponent & 1, exponent)];
    for _ in 0..6 {
        state = square_and_multiply(state);
    }
    let [product, ..] = Lane::repeat(
        state,
        #[inline(always)]
        |[_, _, exponent]| exponent.ne(0),
        square_and_multiply,
    );
    (negative & base.ne(1) & base.ne(-1)).select(0, product)
}
