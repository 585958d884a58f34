//! Powers of real floats.
//!
//! The formula for `pow` branches on its exponent: a small whole or half-integer one takes repeated squaring, and any
//! other a logarithm. Treated as rare inputs, both would run one lane at a time, 30 to 100 times slower. So this loop
//! takes the same stages in vectors, and skips a stage unless some lane of the block needs it.

use std::marker::PhantomData;

use sateen_math::formulas::power;
use sateen_math::formulas::squaring::{self, is_odd, needs_inverse, needs_root};
use sateen_math::formulas::wide::Wide;
use sateen_math::lane::{Ieee, Lane, Lanes, Mask, Value};
use sateen_math::{Formula, Op};

use super::formula;
use crate::hardware::span::{Plain, SpanMut};
use crate::hardware::target::{Target, compile};
use crate::isa::Isa;
use crate::loops::BLOCK;
use crate::loops::block::{Map, Operands, fill};
use crate::loops::numbers::Numbers;

struct ByLogarithm<T>(PhantomData<T>);

impl<T: Ieee + Value<Part = T>> Formula for ByLogarithm<T> {
    const ARITY: usize = 2;
    const OP: Option<Op> = Some(Op::Pow);
    type A = T;
    type B = T;
    type R = T;

    #[inline(always)]
    fn apply<M: Lanes>(x: T::On<M>, y: T::On<M>, _: T::On<M>) -> T::On<M> {
        T::join::<M>([power::by_logarithm::<M, T>(Lane(T::split::<M>(x)[0]), Lane(T::split::<M>(y)[0])).0; 2])
    }
}

/// No stage has a rare case, so the flags are not read.
type Number<T> = Lane<Numbers, T>;

#[inline(always)]
fn number<T: Ieee>(value: T) -> Number<T> {
    Lane::constant(value)
}

/// A lane of a number in two parts.
#[inline(always)]
fn at<T: Ieee>([high, low]: &[[T; BLOCK]; 2], lane: usize) -> Wide<Numbers, T> {
    Wide { high: number(high[lane]), low: number(low[lane]) }
}

/// The `N` results of `stage` on each lane.
#[inline(always)]
fn each<T: Ieee, const N: usize>(stage: impl Fn(usize) -> [Number<T>; N]) -> [[T; BLOCK]; N] {
    let (mut results, mut lane) = ([[T::of_f64(0.0); BLOCK]; N], 0);
    while lane < BLOCK {
        let (numbers, mut i) = (stage(lane), 0);
        while i < N {
            results[i][lane] = numbers[i].0.0;
            i += 1;
        }
        lane += 1;
    }
    results
}

/// [`each`] on an expression of the lane.
macro_rules! each {
    ($lane:ident => $value:expr) => {
        each(
            #[inline(always)]
            |$lane| $value,
        )
    };
}

#[inline(always)]
fn any<T: Ieee>(values: &[T; BLOCK], holds: impl Fn(Number<T>) -> Mask<Numbers>) -> bool {
    let (mut any, mut lane) = (false, 0);
    while lane < BLOCK {
        any |= holds(number(values[lane])).0.0;
        lane += 1;
    }
    any
}

/// What squaring gives for a block.
struct Powers<T> {
    values: [T; BLOCK],
    /// Whether it is known that none is NaN.
    settled: bool,
}

/// [`squaring::power`] on a block, with an exponent for each lane.
#[inline(always)]
fn by_squaring<T: Ieee>(x: &[T; BLOCK], given: &[T; BLOCK]) -> Powers<T> {
    // An exponent of 0 asks for no stage.
    let [y] = each!(i => [number(given[i]).or_zero(squaring::applies(number(given[i])))]);
    let [mut count] = each!(i => [squaring::count(number(y[i]))]);
    let mut base = each!(i => Wide::of(number(x[i])).parts());
    if any(&y, needs_root) {
        base = each!(i => Wide::select(needs_root(number(y[i])), squaring::root(number(x[i])), at(&base, i)).parts());
    }
    let mut product = each!(i => squaring::first_product(at(&base, i), number(count[i])).parts());
    while any(&count, squaring::has_round) {
        base = times(&base, &base);
        [count] = each!(i => [squaring::halved(number(count[i]))]);
        if any(&count, is_odd) {
            product = each!(i => {
                Wide::select(is_odd(number(count[i])), at(&product, i) * at(&base, i), at(&product, i)).parts()
            });
        }
    }
    if any(&y, needs_inverse) {
        product = each!(i => {
            Wide::select(needs_inverse(number(y[i])), squaring::inverse(at(&product, i)), at(&product, i)).parts()
        });
    }
    let [values] = each!(i => {
        let (x, y) = (number(x[i]), number(y[i]));
        [y.eq(number(given[i])).select(squaring::finish(x, y, at(&product, i)), f64::NAN)]
    });
    Powers { values, settled: false }
}

#[inline(always)]
fn times<T: Ieee>(a: &[[T; BLOCK]; 2], b: &[[T; BLOCK]; 2]) -> [[T; BLOCK]; 2] {
    each!(i => (at(a, i) * at(b, i)).parts())
}

/// An exponent that all lanes share, as in `x ** 3`. Scalar branches then choose the stages, and no lane is masked.
#[derive(Clone, Copy)]
struct SharedExponent<T> {
    exponent: T,
    root: bool,
    inverse: bool,
    /// Whether a power that is far from overflow and underflow needs only its two parts added, and cannot be NaN.
    rounds: bool,
    /// The factors of the power, 1 or more.
    count: u32,
}

impl<T: Ieee> SharedExponent<T> {
    #[inline(always)]
    fn new(exponent: T) -> Option<Self> {
        let y = number(exponent);
        let (root, inverse) = (needs_root(y).0.0, needs_inverse(y).0.0);
        let count = squaring::count(y).convert::<f32>().0.0 as u32;
        let rounds = !root && !squaring::is_one_operation(y).0.0;
        (squaring::applies(y).0.0 && count > 0).then_some(SharedExponent { exponent, root, inverse, rounds, count })
    }

    /// [`squaring::power`] on a block.
    #[inline(always)]
    fn power(self, x: &[T; BLOCK]) -> Powers<T> {
        let (mut base, mut count) = (each!(i => Wide::of(number(x[i])).parts()), self.count);
        if self.root {
            base = each!(i => squaring::root(number(x[i])).parts());
        }
        // This saves a product with 1, which is exact.
        while count % 2 == 0 {
            (base, count) = (times(&base, &base), count / 2);
        }
        let mut product = base;
        while count > 1 {
            (base, count) = (times(&base, &base), count / 2);
            if count % 2 == 1 {
                product = times(&product, &base);
            }
        }
        if self.inverse {
            product = each!(i => squaring::inverse(at(&product, i)).parts());
        }
        if self.rounds && !any(&product[0], |high| !squaring::is_safe(high)) {
            let [values] = each!(i => [at(&product, i).rounded()]);
            return Powers { values, settled: true };
        }
        let [values] = each!(i => [squaring::finish(number(x[i]), number(self.exponent), at(&product, i))]);
        Powers { values, settled: false }
    }
}

/// The loop for `pow`, where `S` has vectors.
#[inline(always)]
pub fn apply<S: Target, T: Ieee + Value<Part = T> + Plain>(s: S, operands: &Operands<'_>) {
    if const { matches!(S::ISA, Isa::Scalar) } {
        unreachable!("portable code takes the formula's own branches");
    }
    let (Operands { inputs, output, .. }, by_logarithm): (_, Map) =
        (*operands, compile!(on s, formula::apply::<S, ByLogarithm<T>>));
    let (x, y) = (inputs[0].whole::<[T; BLOCK]>(output.blocks), inputs[1].whole::<[T; BLOCK]>(output.blocks));
    let uniform = inputs[1].stride == 0;
    let shared = SharedExponent::<T>::new(inputs[1].span.read()).filter(|_| uniform);
    let (mut squares, mut block) = (false, 0);
    while !squares && block < if uniform { output.blocks.min(1) } else { output.blocks } {
        (squares, block) = (any(&y.get([block]), squaring::applies), block + 1);
    }
    if !squares {
        return by_logarithm.run(operands);
    }
    fill!(s, output, block => {
        let Powers { mut values, settled } = match shared {
            Some(shared) => shared.power(&x.get([block])),
            None => by_squaring(&x.get([block]), &y.get([block])),
        };
        if !settled && any(&values, Lane::is_nan) {
            let (mut others, first) = ([T::of_f64(0.0); BLOCK], (block * BLOCK) as isize);
            let inputs = [inputs[0].skip(first), inputs[1].skip(first)];
            by_logarithm.run(&Operands::new(BLOCK, SpanMut::of_mut(&mut others), &inputs));
            [values] = each!(i => [number(values[i]).is_nan().select(number(others[i]), number(values[i]))]);
        }
        values
    })
}
