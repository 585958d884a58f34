//! Sums along rows of complex numbers, or of their products `conj(a) × b`. The first three rounds take the parts apart,
//! which are then two rows of real numbers.

use sateen_math::DType;

use super::along::{compiled, tree};
use super::fold::{FAN, Fold, GroupLoop, Groups, Sum, read_filled};
use crate::hardware::cache::Prefetcher;
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::{Target, compile};
use crate::hardware::vector::{MAX_LANES, Vector, with_vector};
use crate::isa::Isa;
use crate::loops::block::{Blocks, Operands};
use crate::loops::map::conjugated_product;

/// The loop for rows of `dtype`, which needs room for 64 elements. With `of_products`, the groups' origins are the `b`.
pub fn sums(dtype: DType, of_products: bool, isa: Isa) -> Option<GroupLoop> {
    with_vector!(isa, dtype.real(), s, V => Some::<GroupLoop>(match of_products {
        true => compile!(on s, along::<V, true>),
        false => compile!(on s, along::<V, false>),
    }))
}

/// The sum's first three rounds for each part, where `parts` gives the two parts of each of [`FAN`] vectors of numbers.
#[inline(always)]
fn rounds<V: Vector>(s: V::Target, parts: impl Fn(usize) -> [V; 2]) -> [V; 2] {
    let [mut re, mut im] = [[V::constant(s, 0.0); FAN]; 2];
    for number in 0..FAN {
        let [first, second] = parts(number);
        (re[number], im[number]) = (first.sorted(), second.sorted());
    }
    [tree::<V, Sum, FAN>(re, FAN, true), tree::<V, Sum, FAN>(im, FAN, true)]
}

/// [`rounds`] of the first `lanes` numbers at `from`.
#[inline(always)]
fn of_numbers<V: Vector>(s: V::Target, from: Span<'_>, lanes: usize) -> [V; 2] {
    let pairs: [V; 2 * FAN] = match lanes == FAN * V::LANES {
        true => V::read_many(s, from, size_of::<V>()),
        false => read_filled(from, 2 * lanes, V::constant(s, Sum::NEUTRAL)),
    };
    rounds(
        s,
        #[inline(always)]
        |number| pairs[2 * number].unzip(pairs[2 * number + 1]),
    )
}

/// The same of products. Those that are taught at school are the formula's if they are finite, and so if their sums are.
#[inline(always)]
fn of_products<V: Vector>(s: V::Target, factors: [Span<'_>; 2], lanes: usize) -> [V; 2] {
    if lanes == FAN * V::LANES {
        let (a, b) = (factors[0].items::<[V::Lanes; 2]>(FAN), factors[1].items::<[V::Lanes; 2]>(FAN));
        let [re, im] = rounds(
            s,
            #[inline(always)]
            |number| {
                let (a, b) = (a.get([number]), b.get([number]));
                let ([p, q], [x, y]) = (V::new(s, a[0]).unzip(V::new(s, a[1])), V::new(s, b[0]).unzip(V::new(s, b[1])));
                [p * x + q * y, p * y - q * x]
            },
        );
        if (re + im).is_finite() {
            return [re, im];
        }
    }
    let (dtype, mut products) =
        (if V::SIZE == 4 { DType::Complex64 } else { DType::Complex128 }, [0u64; FAN * MAX_LANES]);
    let (multiply, to) =
        (conjugated_product(dtype, V::Target::ISA).expect("it has vectors"), SpanMut::of_mut(&mut products));
    multiply.run(&Operands::new(lanes, to, &factors.map(|factor| Blocks::dense(factor, dtype.size()))));
    of_numbers(s, to.read_only(), lanes)
}

#[inline(always)]
fn along<V: Vector, const PRODUCTS: bool>(s: V::Target, groups: &Groups<'_>) {
    let (Groups { from, origins, to: [to, _], count, length, mut prefetcher, .. }, span) = (*groups, FAN * V::LANES);
    // The parts lie after the results, and after the room in which their own sums work.
    let (left, parts) = (length.div_ceil(span) * V::LANES, to + (2 * count + length / 2) * V::SIZE);
    for row in 0..count {
        for (number, first) in (0..length).step_by(span).enumerate() {
            let (at, lanes) = (2 * (row * length + first) * V::SIZE, span.min(length - first));
            let [re, im]: [V; 2] = match PRODUCTS {
                true => of_products(s, [from + at, origins.span + at], lanes),
                false => of_numbers(s, from + at, lanes),
            };
            re.write(parts + number * size_of::<V>());
            im.write(parts + number * size_of::<V>() + left * V::SIZE);
            prefetcher.prefetch(lanes);
        }
        let (from, to, prefetcher) = (parts.read_only(), [to + 2 * row * V::SIZE; 2], Prefetcher::default());
        compiled::<V, Sum>(s).run(&Groups { from, to, count: 2, length: left, prefetcher, ..*groups });
    }
}
