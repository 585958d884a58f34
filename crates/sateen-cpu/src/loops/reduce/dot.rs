//! Sums along rows of the products `a × b` of real floats, which never leave their registers.

use sateen_math::DType;

use super::along::{compiled, tree};
use super::fold::{FAN, Fold, GroupLoop, Groups, Sum, read_filled};
use crate::hardware::cache::Prefetcher;
use crate::hardware::span::Span;
use crate::hardware::target::compile;
use crate::hardware::vector::{Vector, with_vector};
use crate::isa::Isa;

/// The loop for rows of 64 elements or more, which for complex ones sums `conj(a) × b`. The groups' origins are the `b`.
pub fn dots(dtype: DType, isa: Isa) -> Option<GroupLoop> {
    if dtype.is_complex() {
        return super::complex::sums(dtype, true, isa);
    }
    with_vector!(isa, dtype, s, V => Some::<GroupLoop>(compile!(on s, along::<V>)))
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
    let (Groups { from, origins, to: [to, _], count, length, mut prefetcher, .. }, span) = (*groups, FAN * V::LANES);
    // What is left of the rows lies after the results, and after the room in which its own sum works.
    let (left, rows) = (length.div_ceil(span), to + (count + length / 2) * V::SIZE);
    let vectors = rows.items::<V::Lanes>(count * left);
    for row in 0..count {
        for number in 0..left {
            let (at, lanes) = ((row * length + number * span) * V::SIZE, span.min(length - number * span));
            vectors.set([row * left + number], rounds::<V>(s, [from + at, origins.span + at], lanes).lanes());
            prefetcher.prefetch(lanes);
        }
    }
    let (from, length, prefetcher) = (rows.read_only(), left * V::LANES, Prefetcher::default());
    compiled::<V, Sum>(s).run(&Groups { from, length, prefetcher, ..*groups });
}
