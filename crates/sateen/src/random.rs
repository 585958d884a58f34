//! Seeded random numbers.

use std::ops::{Bound, RangeBounds};

use sateen_engine::{Term, ensure};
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
pub struct Rng(sateen_engine::Rng);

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

    /// The numbers below `count` in a random order. They are sorted on the host, so this cannot be recorded.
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
