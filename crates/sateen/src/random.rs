//! Seeded random numbers.

use std::ops::{Bound, RangeBounds};

use sateen_engine::{Term, Views, ensure};
use sateen_math::Scalar;

use crate::{DType, Device, Expr, Integer, Kind, Operand, Real, Result, Tensor};

/// A generator: a seed and a count of draws.
///
/// Each element of a draw is a function (Philox4x32-10) of the seed, the draw's number and the element's row-major
/// position. So a draw is an expression: it fuses, takes no memory, and is the same on every device.
///
/// ```
/// # use sateen::prelude::*;
/// let (mut rng, device) = (Rng::new(7), Device::best());
/// let points = rng.uniform::<f32>(0.0, 1.0, [100_000, 2], &device);
/// let inside = points.square().sum(-1).less(1.0).cast::<f32>().mean(..).item()?;
/// assert!((4.0 * inside - std::f32::consts::PI).abs() < 0.02);
/// # Ok::<(), sateen::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rng(pub(crate) sateen_engine::Rng);

impl Rng {
    /// A generator that has made no draw.
    pub fn new(seed: u64) -> Rng {
        Rng(sateen_engine::Rng::new(seed))
    }

    /// An independent generator, whose seed is this one's next draw.
    pub fn split(&mut self) -> Rng {
        Rng(self.0.split())
    }

    /// The state, in a versioned format that later releases and [`fixed::Rng`](crate::fixed::Rng) read.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let mut rng = Rng::new(7);
    /// let mut restored = Rng::from_bytes(&rng.to_bytes())?;
    /// let roll = |rng: &mut Rng| rng.integers(1..=6, [10], &Device::cpu()).to_vec();
    /// assert_eq!(roll(&mut rng)?, roll(&mut restored)?);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    /// The generator that [`to_bytes`](Rng::to_bytes) saved.
    pub fn from_bytes(bytes: &[u8]) -> Result<Rng> {
        sateen_engine::Rng::from_bytes(bytes).map(Rng)
    }

    /// Values from `low` up to but not including `high`. The bounds are numbers, or broadcast to `shape`.
    #[track_caller]
    pub fn uniform<'a, T: Real>(
        &mut self,
        low: impl Operand<'a, T>,
        high: impl Operand<'a, T>,
        shape: impl AsRef<[usize]>,
        device: &Device,
    ) -> Expr<'a, T> {
        let (low, high) = (low.into_expr(), high.into_expr());
        Expr::build(|| self.0.uniform(&low.term?, &high.term?, shape.as_ref(), T::DTYPE, device))
    }

    /// Normal values. The parameters are numbers, or broadcast to `shape`. A deviation that is a negative number is an
    /// error; one that is a tensor is not checked, since that would wait for the device.
    #[track_caller]
    pub fn normal<'a, T: Real>(
        &mut self,
        mean: impl Operand<'a, T>,
        deviation: impl Operand<'a, T>,
        shape: impl AsRef<[usize]>,
        device: &Device,
    ) -> Expr<'a, T> {
        let (mean, deviation) = (mean.into_expr(), deviation.into_expr());
        Expr::build(|| self.0.normal(&mean.term?, &deviation.term?, shape.as_ref(), T::DTYPE, device))
    }

    /// Integers in a range, such as `0..10`, `1..=6` or `..`. None is favoured by more than 2^−64.
    #[track_caller]
    pub fn integers<T: Integer>(
        &mut self,
        range: impl RangeBounds<T>,
        shape: impl AsRef<[usize]>,
        device: &Device,
    ) -> Expr<'static, T> {
        let [start, end] = [range.start_bound(), range.end_bound()].map(|end| end.map(|&end| Scalar::new(end)));
        Expr::build(|| {
            let [low, last] = closed(start, end, T::DTYPE)?;
            self.0.integers(&low, &last, shape.as_ref(), T::DTYPE, device)
        })
    }

    /// Integers from `low` to `last`, both included, which broadcast to `shape`. Tensors are not checked, since that
    /// would wait for the device: where the range is empty, the result is `low`.
    #[track_caller]
    pub fn integers_between<'a, T: Integer>(
        &mut self,
        low: impl Operand<'a, T>,
        last: impl Operand<'a, T>,
        shape: impl AsRef<[usize]>,
        device: &Device,
    ) -> Expr<'a, T> {
        let (low, last) = (low.into_expr(), last.into_expr());
        Expr::build(|| self.0.integers(&low.term?, &last.term?, shape.as_ref(), T::DTYPE, device))
    }

    /// Exponential values with the mean `scale`, which is a number or broadcasts to `shape`.
    #[track_caller]
    pub fn exponential<'a, T: Real>(
        &mut self,
        scale: impl Operand<'a, T>,
        shape: impl AsRef<[usize]>,
        device: &Device,
    ) -> Expr<'a, T> {
        Expr::build(|| self.0.exponential(&scale.into_expr().term?, shape.as_ref(), T::DTYPE, device))
    }

    /// Gamma values with the shape parameter `k` and the mean `k × scale`. Both are numbers, or broadcast to `shape`.
    #[track_caller]
    pub fn gamma<'a, T: Real>(
        &mut self,
        k: impl Operand<'a, T>,
        scale: impl Operand<'a, T>,
        shape: impl AsRef<[usize]>,
        device: &Device,
    ) -> Expr<'a, T> {
        let (k, scale) = (k.into_expr(), scale.into_expr());
        Expr::build(|| self.0.gamma(&k.term?, &scale.term?, shape.as_ref(), T::DTYPE, device))
    }

    /// Positions below `count`, all equally likely, and all different unless `replace` is set.
    ///
    /// ```
    /// # use sateen::prelude::*;
    /// let hand = Rng::new(7).choice(52, [5], false, &Device::best()).eval()?;
    /// assert_eq!(hand.unique_values()?.shape(), [5]);
    /// # Ok::<(), sateen::Error>(())
    /// ```
    #[track_caller]
    pub fn choice(
        &mut self,
        count: usize,
        shape: impl AsRef<[usize]>,
        replace: bool,
        device: &Device,
    ) -> Expr<'static, i64> {
        Expr::build(|| self.0.choice(count, shape.as_ref(), replace, None, device))
    }

    /// As [`choice`](Rng::choice), for positions in a vector of probabilities. Only a tensor on the CPU is checked to
    /// add up to 1, since any other would wait for the device.
    #[track_caller]
    pub fn choice_with<'a, T: Real>(
        &mut self,
        probabilities: impl Operand<'a, T>,
        shape: impl AsRef<[usize]>,
        replace: bool,
        device: &Device,
    ) -> Expr<'a, i64> {
        let weights = probabilities.into_expr().term;
        Expr::build(|| weights.and_then(|it| self.0.choice(it.size(), shape.as_ref(), replace, Some(&it), device)))
    }

    /// The numbers below `count` in a random order.
    pub fn permutation(&mut self, count: usize, device: &Device) -> Result<Tensor<i64>> {
        self.0.permutation(count, device).map(Tensor::wrap)
    }
}

/// The first and the last integer of a range.
fn closed(start: Bound<Scalar>, end: Bound<Scalar>, dtype: DType) -> Result<[Term; 2]> {
    let whole = |value: Scalar| match dtype.kind() {
        Kind::Signed => i128::from(value.to::<i64>()),
        _ => i128::from(value.to::<u64>()),
    };
    let included = |bound, inwards: i128, limit: f64| match bound {
        Bound::Included(value) => whole(value),
        Bound::Excluded(value) => whole(value) + inwards,
        Bound::Unbounded => whole(Scalar::new(limit).cast(dtype)),
    };
    let (low, last) = (included(start, 1, f64::NEG_INFINITY), included(end, -1, f64::INFINITY));
    ensure!(low <= last, Value, "integers: the range from {low} to {last} is empty");
    Ok([low, last].map(|value| Term::scalar(Scalar::new(value as u64).cast(dtype))))
}
