//! Powers of real floats. A block takes each stage of `pow` only if one of its lanes needs it.

use std::marker::PhantomData;

use sateen_math::formulas::power;
use sateen_math::formulas::squaring::{self, is_odd, needs_inverse, needs_root};
use sateen_math::formulas::wide::Wide;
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
fn at<T: Ieee, const LANES: usize>([high, low]: &[[T; LANES]; 2], lane: usize) -> Wide<Numbers<false>, T> {
    Wide { high: number(high[lane]), low: number(low[lane]) }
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

/// [`squaring::power`] on a block, with an exponent for each lane.
#[inline(always)]
fn by_squaring<T: Ieee>(x: &[T; BLOCK], given: &[T; BLOCK]) -> [T; BLOCK] {
    // An exponent of 0 asks for no stage.
    let [y]: [[T; BLOCK]; 1] = each!(i => [number(given[i]).or_zero(squaring::applies(number(given[i])))]);
    let [mut count]: [[T; BLOCK]; 1] = each!(i => [squaring::count(number(y[i]))]);
    let mut base: [[T; BLOCK]; 2] = each!(i => Wide::of(number(x[i])).parts());
    if any(&y, needs_root) {
        base = each!(i => Wide::select(needs_root(number(y[i])), squaring::root(number(x[i])), at(&base, i)).parts());
    }
    let mut product: [[T; BLOCK]; 2] = each!(i => squaring::first_product(at(&base, i), number(count[i])).parts());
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
    let [powers] = each!(i => {
        let (x, y) = (number(x[i]), number(y[i]));
        [y.eq(number(given[i])).select(squaring::finish(x, y, at(&product, i)), f64::NAN)]
    });
    powers
}

#[inline(always)]
fn times<T: Ieee, const LANES: usize>(a: &[[T; LANES]; 2], b: &[[T; LANES]; 2]) -> [[T; LANES]; 2] {
    each!(i => (at(a, i) * at(b, i)).parts())
}

/// The stages of an exponent that all lanes share. Following them takes no vector unit's time.
#[derive(Clone, Copy)]
struct Stages<T> {
    exponent: T,
    root: bool,
    inverse: bool,
    /// Whether each safe power is the sum of its parts, and a number.
    rounds: bool,
    /// The factors of the power, 1 or more.
    count: u32,
}

impl<T: Ieee> Stages<T> {
    #[inline(always)]
    fn new(exponent: T) -> Option<Self> {
        let y = number(exponent);
        let (root, inverse) = (needs_root(y).0.0, needs_inverse(y).0.0);
        let count = squaring::count(y).convert::<f32>().0.0 as u32;
        let rounds = !root && !squaring::is_one_operation(y).0.0;
        (squaring::applies(y).0.0 && count > 0).then_some(Stages { exponent, root, inverse, rounds, count })
    }

    /// [`squaring::power`] on each lane. It is `Ok` if that surely settles them all.
    #[inline(always)]
    fn power<const LANES: usize>(self, x: &[T; LANES]) -> Result<[T; LANES], [T; LANES]> {
        let (mut base, mut count): ([[T; LANES]; 2], _) = (each!(i => Wide::of(number(x[i])).parts()), self.count);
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
            let [powers] = each!(i => [at(&product, i).rounded()]);
            return Ok(powers);
        }
        let [powers] = each!(i => [squaring::finish(number(x[i]), number(self.exponent), at(&product, i))]);
        Err(powers)
    }
}

impl<T: Ieee + Value<Part = T>> Power<T> {
    /// Takes `LANES` lanes at a time while there are so many, from the block `done` on. It leaves to `by_logarithm` what
    /// `powers` does not settle, which gets the bases and the exponents' stream.
    ///
    /// # Safety
    /// As for [`Loop::run`], with the streams at that block.
    #[inline(always)]
    unsafe fn square<S: Target, const LANES: usize>(
        Operands { inputs: [x, y, _], output }: &mut Operands,
        done: &mut usize,
        by_logarithm: Map,
        powers: impl Fn(&[T; LANES], Stream) -> Result<[T; LANES], [T; LANES]>,
    ) {
        while *done + LANES / BLOCK <= output.blocks {
            // SAFETY: `Operands` promises these blocks, the queue and the spill.
            unsafe {
                let powers = match powers(&x.read(0), *y) {
                    Err(powers) if any(&powers, Lane::is_nan) => {
                        let mut others = [T::of_f64(0.0); LANES];
                        by_logarithm(&Operands::new(LANES, others.as_mut_ptr() as Address, &[*x, *y]));
                        let [powers] =
                            each!(i => [number(powers[i]).is_nan().select(number(others[i]), number(powers[i]))]);
                        powers
                    }
                    Ok(powers) | Err(powers) => powers,
                };
                output.write::<S, _>(*done, LANES / BLOCK, powers);
            }
            for _ in 0..LANES / BLOCK {
                x.advance();
                y.advance();
                *done += 1;
            }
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
        let (by_logarithm, [bases, mut exponents, _]) =
            (S::ISA.compile::<Each<Applied<ByLogarithm<T>>>>(), operands.inputs);
        let (rest, done) = (&mut { *operands }, &mut 0);
        // SAFETY: the caller's promise. Two blocks are read as one only where they follow each other.
        unsafe {
            if let Some(stages) = Stages::new(exponents.read(0)).filter(|_| exponents.step == 0) {
                if const { matches!(S::ISA, Isa::Avx512) && !T::DOUBLE } && bases.step != 0 {
                    Self::square::<S, { 2 * BLOCK }>(
                        rest,
                        done,
                        by_logarithm,
                        #[inline(always)]
                        |x, _| stages.power(x),
                    );
                }
                return Self::square::<S, BLOCK>(
                    rest,
                    done,
                    by_logarithm,
                    #[inline(always)]
                    |x, _| stages.power(x),
                );
            }
            for _ in 0..if exponents.step == 0 { 1 } else { operands.output.blocks } {
                if any::<T, BLOCK>(&exponents.read(0), squaring::applies) {
                    return Self::square::<S, BLOCK>(
                        rest,
                        done,
                        by_logarithm,
                        #[inline(always)]
                        |x, y| Err(by_squaring(x, &y.read(0))),
                    );
                }
                exponents.advance();
            }
            by_logarithm(operands)
        }
    }
}
