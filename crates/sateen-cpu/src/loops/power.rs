//! Powers of real floats. A block takes each stage of `pow` only if one of its lanes needs it.

use std::marker::PhantomData;

use sateen_math::formulas::power;
use sateen_math::formulas::squaring::{self, either, is_odd, needs_inverse, needs_root};
use sateen_math::lane::{Ieee, Lane, Lanes, Mask, Value};
use sateen_math::{Formula, Op};
use sateen_plan::backend::Address;

use super::map::{Applied, Each, Map, Operands};
use super::numbers::Numbers;
use super::{BLOCK, Stream};
use crate::isa::{Isa, Loop, Target};

/// The loop for `pow`, where `isa` has vectors.
pub fn function<T: Ieee + Value<Part = T>>(isa: Isa) -> Map {
    isa.compile::<Power<T>>()
}

struct Power<T>(PhantomData<T>);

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
type Number<T> = Lane<Numbers<false>, T>;

#[inline(always)]
fn number<T: Ieee>(value: T) -> Number<T> {
    Lane::constant(value)
}

/// A lane of a number in two parts.
#[inline(always)]
fn at<T: Ieee>([high, low]: &[[T; BLOCK]; 2], lane: usize) -> [Number<T>; 2] {
    [number(high[lane]), number(low[lane])]
}

/// The `N` results of `stage` on each lane.
#[inline(always)]
fn each<T: Ieee, const LANES: usize, const N: usize>(stage: impl Fn(usize) -> [Number<T>; N]) -> [[T; LANES]; N] {
    let (mut results, mut lane) = ([[T::of_f64(0.0); LANES]; N], 0);
    while lane < LANES {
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
fn any<T: Ieee, const LANES: usize>(values: &[T; LANES], holds: impl Fn(Number<T>) -> Mask<Numbers<false>>) -> bool {
    let (mut any, mut lane) = (false, 0);
    while lane < LANES {
        any |= holds(number(values[lane])).0.0;
        lane += 1;
    }
    any
}

#[inline(always)]
fn is_nan<T: Ieee>(x: Number<T>) -> Mask<Numbers<false>> {
    x.ne(x)
}

/// [`squaring::power`] on a block, with `E` exponents: one for all the lanes, or one for each.
#[inline(always)]
fn by_squaring<T: Ieee, const E: usize>(x: &[T; BLOCK], given: &[T; E]) -> [T; BLOCK] {
    // An exponent of 0 asks for no stage.
    let [y]: [[T; E]; 1] = each!(i => [number(given[i]).or_zero(squaring::applies(number(given[i])))]);
    let [mut count]: [[T; E]; 1] = each!(i => [squaring::count(number(y[i]))]);
    let mut base = each!(i => squaring::exactly(number(x[i])));
    if any(&y, needs_root) {
        base = each!(i => either(needs_root(number(y[i % E])), squaring::root(number(x[i])), at(&base, i)));
    }
    if any(&y, needs_inverse) {
        base = each!(i => either(needs_inverse(number(y[i % E])), squaring::inverse(at(&base, i)), at(&base, i)));
    }
    // This saves a product with 1, which is exact.
    while E == 1 && any(&count, |count| squaring::has_round(count) & !is_odd(count)) {
        base = each!(i => squaring::times(at(&base, i), at(&base, i)));
        [count] = each!(i => [squaring::halved(number(count[i]))]);
    }
    let mut product = each!(i => squaring::first_product(at(&base, i), number(count[i % E])));
    while any(&count, squaring::has_round) {
        base = each!(i => squaring::times(at(&base, i), at(&base, i)));
        [count] = each!(i => [squaring::halved(number(count[i]))]);
        if any(&count, is_odd) {
            product = each!(i => {
                either(is_odd(number(count[i % E])), squaring::times(at(&product, i), at(&base, i)), at(&product, i))
            });
        }
    }
    let [powers] = each!(i => {
        let (x, y) = (number(x[i]), number(y[i % E]));
        [y.eq(number(given[i % E])).select(squaring::finish(x, y, at(&product, i)), f64::NAN)]
    });
    powers
}

impl<T: Ieee + Value<Part = T>> Power<T> {
    /// Squares each block, and leaves what that does not settle to `by_logarithm`.
    ///
    /// # Safety
    /// As for [`Loop::run`], and `exponents` gives those of a stream's present block.
    #[inline(always)]
    unsafe fn square<S: Target, const E: usize>(
        operands: &Operands,
        by_logarithm: Map,
        exponents: impl Fn(Stream) -> [T; E],
    ) {
        let (Operands { inputs: [mut x, mut y, _], mut output }, mut done) = (*operands, 0);
        while done < output.blocks {
            // SAFETY: `Operands` promises these blocks, the queue and the spill.
            unsafe {
                let mut powers = by_squaring(&x.read(0), &exponents(y));
                if any(&powers, is_nan) {
                    let mut others = [T::of_f64(0.0); BLOCK];
                    by_logarithm(&Operands::new(BLOCK, others.as_mut_ptr() as Address, &[x, y]));
                    [powers] = each!(i => [is_nan(number(powers[i])).select(number(others[i]), number(powers[i]))]);
                }
                output.write::<S, _>(done, 1, powers);
            }
            x.advance();
            y.advance();
            done += 1;
        }
    }
}

impl<T: Ieee + Value<Part = T>> Loop for Power<T> {
    type Arguments = Operands;

    #[inline(always)]
    unsafe fn run<S: Target>(operands: &Operands) {
        if const { matches!(S::ISA, Isa::Scalar) } {
            unreachable!("portable code takes the formula's own branches");
        }
        let (by_logarithm, exponents) = (S::ISA.compile::<Each<Applied<ByLogarithm<T>>>>(), operands.inputs[1]);
        // SAFETY: the caller's promise.
        unsafe {
            if exponents.step == 0 {
                let y: [T; 1] = exponents.read(0);
                if any(&y, squaring::applies) {
                    return Self::square::<S, 1>(operands, by_logarithm, |_| y);
                }
            } else {
                let mut ahead = exponents;
                for _ in 0..operands.output.blocks {
                    if any::<T, BLOCK>(&ahead.read(0), squaring::applies) {
                        return Self::square::<S, BLOCK>(operands, by_logarithm, |y| y.read(0));
                    }
                    ahead.advance();
                }
            }
            by_logarithm(operands)
        }
    }
}
