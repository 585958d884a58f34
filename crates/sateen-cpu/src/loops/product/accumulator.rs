//! Registers of sums for a micro-kernel, of each kind of number.

use std::marker::PhantomData;

use crate::hardware::span::Plain;
use crate::hardware::target::Target;
use crate::hardware::vector::Vector;
use crate::loops::block::lanes;
use crate::loops::numbers::Arithmetic;

/// Lanes that fit in a register.
pub trait Accumulator: Copy {
    type Target: Target;
    type Element: Plain;
    type Lanes: Plain;
    /// The elements of one number: 2 if it is complex.
    const PARTS: usize = 1;
    /// The numbers that it holds.
    const COLUMNS: usize = size_of::<Self>() / size_of::<Self::Element>() / Self::PARTS;

    fn zero(s: Self::Target) -> Self;
    fn of(s: Self::Target, lanes: Self::Lanes) -> Self;
    fn to_lanes(self) -> Self::Lanes;
    /// Adds `a`, which is one `part` of a number, times each number in `b`.
    fn plus_product(self, s: Self::Target, part: usize, a: Self::Element, b: Self::Lanes) -> Self;
}

impl<V: Vector> Accumulator for V {
    type Target = V::Target;
    type Element = V::Element;
    type Lanes = V::Lanes;

    #[inline(always)]
    fn zero(s: V::Target) -> V {
        V::constant(s, 0.0)
    }
    #[inline(always)]
    fn of(s: V::Target, lanes: V::Lanes) -> V {
        V::new(s, lanes)
    }
    #[inline(always)]
    fn to_lanes(self) -> V::Lanes {
        self.lanes()
    }
    #[inline(always)]
    fn plus_product(self, s: V::Target, _: usize, a: V::Element, b: V::Lanes) -> V {
        V::splat(s, a).fma(V::new(s, b), self)
    }
}

/// Complex numbers, each in two lanes. A complex `fma` is two real ones on each part: `a.re × b`, and then `a.im × ib`.
#[derive(Clone, Copy)]
pub struct Pairs<V>(V);

impl<V: Vector> Accumulator for Pairs<V> {
    type Target = V::Target;
    type Element = V::Element;
    type Lanes = V::Lanes;
    const PARTS: usize = 2;

    #[inline(always)]
    fn zero(s: V::Target) -> Self {
        Pairs(V::constant(s, 0.0))
    }
    #[inline(always)]
    fn of(s: V::Target, lanes: V::Lanes) -> Self {
        Pairs(V::new(s, lanes))
    }
    #[inline(always)]
    fn to_lanes(self) -> V::Lanes {
        self.0.lanes()
    }
    #[inline(always)]
    fn plus_product(self, s: V::Target, part: usize, a: V::Element, b: V::Lanes) -> Self {
        let b = V::new(s, b);
        Pairs(V::splat(s, a).fma(if part == 0 { b } else { b.times_i() }, self.0))
    }
}

/// Lanes that the compiler is left to vectorise.
#[derive(Clone, Copy)]
pub struct Numbers<S, T, const N: usize>([T; N], PhantomData<S>);

impl<S: Target, T: Arithmetic, const N: usize> Accumulator for Numbers<S, T, N> {
    type Target = S;
    type Element = T;
    type Lanes = [T; N];

    #[inline(always)]
    fn zero(s: S) -> Self {
        Self::of(s, [T::default(); N])
    }
    #[inline(always)]
    fn of(_: S, lanes: [T; N]) -> Self {
        Numbers(lanes, PhantomData)
    }
    #[inline(always)]
    fn to_lanes(self) -> [T; N] {
        self.0
    }
    #[inline(always)]
    fn plus_product(self, s: S, _: usize, a: T, b: [T; N]) -> Self {
        Self::of(s, lanes!(i => T::fma::<S>(a, b[i], self.0[i])))
    }
}
