//! Sums along rows of the products `a × b` of real floats, which never leave their registers.

use sateen_math::DType;

use super::along::{in_two_stages, tree};
use super::fold::{FAN, Fold, GroupLoop, Groups, Sum, read_filled};
use crate::hardware::span::Span;
use crate::hardware::target::compile;
use crate::hardware::vector::{Vector, with_vector};
use crate::isa::Isa;

/// The loop for rows of 64 elements or more, which for complex ones sums `conj(a) × b`. The groups' origins are the `b`.
pub fn dots(dtype: DType, isa: Isa) -> Option<GroupLoop> {
    if dtype.is_complex() {
        return super::complex::sums(dtype, true, isa);
    }
    with_vector!(tuned isa, dtype, s, V => Some::<GroupLoop>(compile!(on s, along::<V>)))
}

/// The sum's first three rounds over the first `lanes` products.
#[inline(always)]
fn rounds<V: Vector>(s: V::Target, [a, b]: [Span<'_>; 2], lanes: usize) -> V {
    let (mut left, right): ([V; FAN], [V; FAN]) = match lanes == FAN * V::LANES {
        true => (V::read_many(s, a, size_of::<V>()), V::read_many(s, b, size_of::<V>())),
        false => (read_filled(a, lanes, V::constant(s, Sum::NEUTRAL)), read_filled(b, lanes, V::constant(s, 1.0))),
    };
    for number in 0..FAN {
        left[number] = left[number] * right[number];
    }
    tree::<V, Sum, FAN>(left, FAN, true)
}

#[inline(always)]
fn along<V: Vector>(s: V::Target, groups: &Groups<'_>) {
    in_two_stages::<V, 1>(
        s,
        groups,
        #[inline(always)]
        |factors, lanes| [rounds(s, factors, lanes)],
    )
}
