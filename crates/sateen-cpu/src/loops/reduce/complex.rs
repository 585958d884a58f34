//! Sums along rows of complex numbers, or of their products `conj(a) × b`. The first three rounds take the parts apart,
//! which are then two rows of real numbers.

use std::cmp::Ordering;

use sateen_math::DType;

use super::along::{in_two_stages, tree};
use super::fold::{FAN, Fold, GroupLoop, Groups, Sum, read_filled};
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::{Target, compile};
use crate::hardware::vector::{MAX_LANES, Vector, with_vector};
use crate::isa::Isa;
use crate::loops::block::{Blocks, Operands};
use crate::loops::map::conjugated_product;

/// The words of 8 bytes that hold [`FAN`] vectors of complex numbers.
const WORDS: usize = FAN * MAX_LANES;

/// The loop for rows of `dtype`, which needs room for 64 elements. With `of_products`, the groups' origins are the `b`.
pub fn sums(dtype: DType, of_products: bool, isa: Isa) -> Option<GroupLoop> {
    with_vector!(tuned isa, dtype.real(), s, V => Some::<GroupLoop>(match of_products {
        true => compile!(on s, along::<V, true>),
        false => compile!(on s, along::<V, false>),
    }))
}

/// The sum's first three rounds for each part, over `lanes` numbers. `parts(number, count)` gives the two parts of the first
/// `count` numbers of a vector, and −0, which changes no sum, in its other lanes.
#[inline(always)]
fn rounds<V: Vector>(s: V::Target, lanes: usize, parts: impl Fn(usize, usize) -> [V; 2]) -> [V; 2] {
    let (whole, rest, neutral) = (lanes / V::LANES, lanes % V::LANES, [V::constant(s, Sum::NEUTRAL); 2]);
    let (last, [mut re, mut im]) = (if rest > 0 { parts(whole, rest) } else { neutral }, neutral.map(|v| [v; FAN]));
    for number in 0..FAN {
        [re[number], im[number]] = match number.cmp(&whole) {
            Ordering::Less => parts(number, V::LANES),
            Ordering::Equal => last,
            Ordering::Greater => neutral,
        };
    }
    [tree::<V, Sum, FAN>(re, FAN, true), tree::<V, Sum, FAN>(im, FAN, true)]
}

/// The two parts of the first `count` numbers of the vector with this `number`, among `lanes` numbers, and `fill` in its
/// other lanes.
#[inline(always)]
fn parts<V: Vector>(s: V::Target, from: Span<'_>, [number, count, lanes]: [usize; 3], fill: f32) -> [V; 2] {
    let [first, second]: [V; 2] = match count == V::LANES {
        // All the whole vectors share one check of their bounds.
        true => {
            let [first, second] = from.items::<[V::Lanes; 2]>(lanes / V::LANES).get([number]);
            [V::new(s, first), V::new(s, second)]
        }
        false => read_filled(from + 2 * number * size_of::<V>(), 2 * count, V::constant(s, fill)),
    };
    [first.evens(second), first.odds(second)]
}

/// [`rounds`] of the first `lanes` numbers at `from`.
#[inline(always)]
fn of_numbers<V: Vector>(s: V::Target, from: Span<'_>, lanes: usize) -> [V; 2] {
    rounds(
        s,
        lanes,
        #[inline(always)]
        |number, count| {
            let [re, im] = parts::<V>(s, from, [number, count, lanes], Sum::NEUTRAL);
            [re.regrouped(), im.regrouped()]
        },
    )
}

/// The same of products. Those that are taught at school are the formula's if they are finite, and so if their sums are.
/// With `check`, the formula is used where they are not.
#[inline(always)]
fn of_products<V: Vector>(s: V::Target, factors: [Span<'_>; 2], lanes: usize, check: bool) -> [V; 2] {
    let ones = [V::constant(s, 1.0).lanes()];
    let [re, im] = rounds(
        s,
        lanes,
        #[inline(always)]
        |number, count| {
            let [p, q] = parts::<V>(s, factors[0], [number, count, lanes], 0.0);
            let [x, y] = parts::<V>(s, factors[1], [number, count, lanes], 0.0);
            let [re, im] = [(p * x + q * y).regrouped(), (p * y - q * x).regrouped()];
            if count == V::LANES {
                return [re, im];
            }
            // The products of the filling are +0.
            let signs = V::constant(s, -1.0).with_first(count, Span::of(&ones));
            [re * signs, im * signs]
        },
    );
    if !check || (re + im).is_finite() {
        return [re, im];
    }
    let (dtype, mut products) = (if V::SIZE == 4 { DType::Complex64 } else { DType::Complex128 }, [0u64; WORDS]);
    let to = SpanMut::of_mut(&mut products);
    exact_products(dtype, V::Target::ISA, factors, lanes, to);
    of_numbers::<V>(s, to.read_only(), lanes)
}

/// Writes `conj(a) × b` of the first `lanes` numbers by the formula, and reads no others.
#[inline(never)]
fn exact_products(dtype: DType, isa: Isa, factors: [Span<'_>; 2], lanes: usize, to: SpanMut<'_>) {
    // The formula's loop takes whole blocks, which the factors may lack.
    let copies = factors.map(|factor| {
        let (mut copy, count) = ([0u64; WORDS], lanes * dtype.size() / size_of::<u64>());
        let words = factor.items(count);
        (0..count).for_each(|word| copy[word] = words.get([word]));
        copy
    });
    let inputs = copies.each_ref().map(|copy| Blocks::dense(Span::of(copy), dtype.size()));
    conjugated_product(dtype, isa).expect("it has vectors").run(&Operands::new(lanes, to, &inputs));
}

#[inline(always)]
fn along<V: Vector, const PRODUCTS: bool>(s: V::Target, groups: &Groups<'_>) {
    // Most results are finite, and then no product needed the check.
    for check in [false, true] {
        in_two_stages::<V, 2>(
            s,
            groups,
            #[inline(always)]
            |factors, lanes| match PRODUCTS {
                true => of_products(s, factors, lanes, check),
                false => of_numbers(s, factors[0], lanes),
            },
        );
        let (results, parts, zero) = (groups.to[0].read_only(), 2 * groups.count, V::constant(s, 0.0));
        let mut total = zero;
        for first in (0..parts).step_by(V::LANES) {
            total = total + zero.with_first(parts - first, results + first * V::SIZE);
        }
        if !PRODUCTS || total.is_finite() {
            return;
        }
    }
}
