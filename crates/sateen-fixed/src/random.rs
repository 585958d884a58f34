//! Seeded random numbers. Element `i` of draw number `d` is Philox4x32-10 of the counter (i, d) under the seed.

use core::marker::PhantomData;
use core::ops::{Bound, RangeBounds};

use sateen_math::formulas::random;
use sateen_math::hardware::{Job, Unit, accelerate};
use sateen_math::lane::{Exact, Lane, Plain};
use sateen_math::{DType, scalar};

use crate::error::Cause;
use crate::reducer::accumulating;
use crate::storage::Position;
use crate::{Error, Integer, Operand, Real, Shape, StorageMut, Tensor, Vector};

/// What a saved generator starts with: a name, and the version of the format.
const STATE_HEADER: [u8; 8] = *b"SATRNG\0\x01";

/// A generator that gives what `sateen`'s gives for the same seed and the same calls.
///
/// ```
/// # use sateen_fixed::prelude::*;
/// let mut rng = Rng::new(7);
/// let noise: Matrix<f32, 2, 3> = rng.uniform(-1.0, 1.0);
/// assert!(noise.max_abs(..) <= 1.0);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rng {
    seed: u64,
    draws: u64,
}

impl Rng {
    /// A generator that has made no draw.
    pub const fn new(seed: u64) -> Rng {
        Rng { seed, draws: 0 }
    }

    /// An independent generator, whose seed is this one's next draw.
    pub fn split(&mut self) -> Rng {
        Rng::new(self.next().bits(0))
    }

    /// The state, in the format that `sateen`'s generator saves and restores.
    pub fn to_bytes(&self) -> [u8; 24] {
        let mut bytes = [0; 24];
        bytes.copy_from_slice([STATE_HEADER, self.seed.to_le_bytes(), self.draws.to_le_bytes()].as_flattened());
        bytes
    }

    /// The generator that `to_bytes` saved, here or in `sateen`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Rng, Error> {
        let (&[STATE_HEADER, seed, draws], []) = bytes.as_chunks() else {
            return Err(Cause::Argument("these are not a whole generator state of version 1").during("from_bytes"));
        };
        Ok(Rng { seed: u64::from_le_bytes(seed), draws: u64::from_le_bytes(draws) })
    }

    /// The position of the next draw.
    fn next(&mut self) -> Rng {
        let draw = self.clone();
        self.draws = self.draws.wrapping_add(1);
        draw
    }

    #[inline(always)]
    fn counter<U: Unit>(&self, index: usize) -> [Lane<Plain<U>, u64>; 3] {
        [Lane(index as u64), Lane(self.draws), Lane(self.seed)]
    }

    #[inline(always)]
    fn bits(&self, index: usize) -> u64 {
        let [index, draw, seed] = self.counter(index);
        random::bits::<Exact>(index, draw, seed).0
    }

    /// Values from `low` up to but not including `high`.
    #[inline]
    pub fn uniform<T: Real, S: Shape>(&mut self, low: impl Operand<T, S>, high: impl Operand<T, S>) -> Tensor<T, S> {
        let mut result = Tensor::zeros();
        result.assign_uniform(self, low, high);
        result
    }

    /// Normal values with a mean and a standard deviation.
    #[inline]
    pub fn normal<T: Real, S: Shape>(&mut self, mean: impl Operand<T, S>, std: impl Operand<T, S>) -> Tensor<T, S> {
        let mut result = Tensor::zeros();
        result.assign_normal(self, mean, std);
        result
    }

    /// Integers in a range, such as `0..10`, `1..=6` or `..`. An empty range is an error.
    #[inline]
    pub fn integers<T: Integer, S: Shape>(&mut self, range: impl RangeBounds<T>) -> Result<Tensor<T, S>, Error> {
        let whole = |value: T| match T::DTYPE {
            DType::U64 => i128::from(scalar::cast::<T, u64>(value)),
            _ => i128::from(scalar::cast::<T, i64>(value)),
        };
        let included = |bound: Bound<&T>, inwards: i128, limit: f64| match bound {
            Bound::Included(&value) => whole(value),
            Bound::Excluded(&value) => whole(value) + inwards,
            Bound::Unbounded => whole(T::from_f64(limit)),
        };
        let low = included(range.start_bound(), 1, f64::NEG_INFINITY);
        let Ok(count @ 1..) = u128::try_from(included(range.end_bound(), -1, f64::INFINITY) - low + 1) else {
            return Err(Cause::Argument("the range is empty").during("integers"));
        };
        let (upper, lower) = (self.next(), self.next());
        // A fraction of 128 bits is scaled to the range, so no value is favoured by more than 2^−64.
        Ok(Tensor::generate(true, |position| {
            let [upper, lower] = [&upper, &lower].map(|draw| u128::from(draw.bits(position.flat())) * count);
            scalar::cast((low as u64).wrapping_add(((upper + (lower >> 64)) >> 64) as u64))
        }))
    }

    /// The numbers below `N` in a random order.
    pub fn permutation<const N: usize>(&mut self) -> Vector<i64, N> {
        let draw = self.next();
        let keys: [u64; N] = core::array::from_fn(|index| draw.bits(index));
        let mut order = Vector::<i64, N>::arange();
        order.as_mut_slice().sort_unstable_by_key(|&index| (keys[index as usize], index));
        order
    }
}

impl<T: Real, S: Shape, D: StorageMut<T, S>> Tensor<T, S, D> {
    /// `self.assign(rng.uniform(low, high))`, with no temporary.
    #[inline]
    pub fn assign_uniform(&mut self, rng: &mut Rng, low: impl Operand<T, S>, high: impl Operand<T, S>) {
        accumulating!(real T, floats::<_, _, false>(self, rng.next(), low, high));
    }

    /// `self.assign(rng.normal(mean, std))`, with no temporary.
    #[inline]
    pub fn assign_normal(&mut self, rng: &mut Rng, mean: impl Operand<T, S>, std: impl Operand<T, S>) {
        accumulating!(real T, floats::<_, _, true>(self, rng.next(), mean, std));
    }
}

/// A normal or a uniform draw, scaled in `W` by its two parameters.
#[inline(always)]
fn floats<W: Real, T: Real, S: Shape, const NORMAL: bool>(
    result: &mut Tensor<T, S, impl StorageMut<T, S>>,
    draw: Rng,
    a: impl Operand<T, S>,
    b: impl Operand<T, S>,
) {
    accelerate(Floats::<W, T, S, _, _, _, NORMAL> { scaled_in: PhantomData, result, draw, a, b })
}

struct Floats<'a, W, T: Real, S: Shape, D, A, B, const NORMAL: bool> {
    scaled_in: PhantomData<W>,
    result: &'a mut Tensor<T, S, D>,
    draw: Rng,
    a: A,
    b: B,
}

impl<W: Real, T: Real, S: Shape, D: StorageMut<T, S>, A: Operand<T, S>, B: Operand<T, S>, const NORMAL: bool> Job
    for Floats<'_, W, T, S, D, A, B, NORMAL>
{
    type Output = ();

    #[inline(always)]
    fn run<U: Unit>(self, unit: U) {
        Position::each(
            D::DENSE && A::DENSE && B::DENSE,
            #[inline(always)]
            |position: Position<S>| {
                let [index, draw, seed] = self.draw.counter::<U>(position.flat());
                let standard: W = match (NORMAL, W::DTYPE) {
                    (true, DType::F64) => scalar::cast(random::normal::<_, f64>(index, draw, seed).0),
                    (true, _) => scalar::cast(random::normal::<_, f32>(index, draw, seed).0),
                    (false, DType::F64) => scalar::cast(random::uniform_f64(index, draw, seed).0),
                    (false, _) => scalar::cast(random::uniform_f32(index, draw, seed).0),
                };
                let (a, b) = (self.a.read(position), self.b.read(position));
                let scale = if NORMAL { scalar::cast(b) } else { scalar::subtract(scalar::cast(b), scalar::cast(a)) };
                let value = scalar::cast(scalar::on::fma(unit, standard, scale, scalar::cast(a)));
                // Rounding can reach the open end of a range, which then counts as the closed one.
                *self.result.at_mut(position) = if !NORMAL && value == b { a } else { value };
            },
        )
    }
}
