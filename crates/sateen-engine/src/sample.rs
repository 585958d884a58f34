//! Draws that are made of several plain ones: permutations, choices, and exponential and gamma values.
//!
//! Each takes a number of draws that depends only on shapes, and none waits for the device.

use sateen_math::{DType, Distribution, Kind, Op};
use sateen_plan::{Result, ensure, shape};

use crate::{Array, Combine, Device, IndexMode, Rng, Side, Term, Views};

/// The tries at a gamma value. Each fails less than one time in 20, so all do about 3 times in 10^11.
const GAMMA_TRIES: usize = 8;

impl Rng {
    /// The `i64` numbers below `count` in a random order: that of one draw of 64-bit keys.
    pub fn permutation(&self, count: usize, device: &Device) -> Result<Array> {
        self.draw(Distribution::Bits, &[count], device)?.argsort(0, false)?.eval()
    }

    /// Values in [0, 1), of a real compute dtype.
    fn unit(&self, shape: &[usize], dtype: DType, device: &Device) -> Result<Term> {
        self.draw(if dtype == DType::F64 { Distribution::UniformF64 } else { Distribution::UniformF32 }, shape, device)
    }

    /// Exponential values of mean 1, of a real compute dtype.
    fn waiting_time(&self, shape: &[usize], dtype: DType, device: &Device) -> Result<Term> {
        self.unit(shape, dtype, device)?.unary(Op::Negative)?.unary(Op::Log1p)?.unary(Op::Negative)
    }

    /// A parameter that broadcasts to `shape`, in the compute dtype of a real float. A number must not be negative.
    fn positive(name: &str, what: &str, parameter: &Term, shape: &[usize], dtype: DType) -> Result<Term> {
        ensure!(dtype.kind() == Kind::Real, DType, "{name}: draws real floats, not {dtype}");
        let is_negative = parameter.as_number().is_some_and(|number| number.to::<f64>() < 0.0);
        ensure!(!is_negative, Value, "{name}: the {what} is negative");
        parameter.stretched(name, shape).and_then(|_| parameter.cast(dtype.compute()))
    }

    /// Exponential values with the mean `scale`.
    pub fn exponential(&self, scale: &Term, shape: &[usize], dtype: DType, device: &Device) -> Result<Term> {
        let scale = Rng::positive("exponential", "scale", scale, shape, dtype)?;
        self.waiting_time(shape, dtype.compute(), device)?.binary(Op::Multiply, &scale)?.cast(dtype)
    }

    /// Gamma values with the shape parameter `k`, by Marsaglia and Tsang's method. A negative `k` in an array gives NaN.
    pub fn gamma(&self, k: &Term, scale: &Term, shape: &[usize], dtype: DType, device: &Device) -> Result<Term> {
        let k = Rng::positive("gamma", "shape", k, shape, dtype)?;
        let (scale, wide) = (Rng::positive("gamma", "scale", scale, shape, dtype)?, dtype.compute());
        let times = |a: &Term, b: &Term| a.binary(Op::Multiply, b);
        // Below 1, a value for k + 1 is scaled down.
        let is_small = k.binary(Op::Less, &1.0.into())?;
        let d = is_small.select(&k.plus(2.0 / 3.0)?, &k.plus(-1.0 / 3.0)?)?;
        let c = times(&d, &9.0.into())?.unary(Op::Sqrt)?.unary(Op::Reciprocal)?;
        let mut root = Term::scalar(1.0).cast(wide)?;
        for _ in 0..GAMMA_TRIES {
            let x = self.normal(&0.0.into(), &1.0.into(), shape, wide, device)?;
            let (t, limit) = (times(&c, &x)?, self.waiting_time(shape, wide, device)?);
            // With v = (1 + t)³, this is v − 1 − log v, written so that little cancels at a large k. It is NaN below −1.
            let curve = times(&t.binary(Op::Subtract, &t.unary(Op::Log1p)?)?, &3.0.into())?;
            let excess = curve.binary(Op::Add, &times(&t.unary(Op::Square)?, &t.plus(3.0)?)?)?;
            let loss = times(&d, &excess)?.binary(Op::Subtract, &times(&x.unary(Op::Square)?, &0.5.into())?)?;
            root = loss.binary(Op::Less, &limit)?.select(&t.plus(1.0)?, &root)?;
        }
        let shrink = self.waiting_time(shape, wide, device)?.binary(Op::Divide, &k)?.unary(Op::Negative)?;
        let shrink = k.select(&shrink.unary(Op::Exp)?, &0.0.into())?;
        let factor =
            k.binary(Op::Less, &0.0.into())?.select(&f64::NAN.into(), &is_small.select(&shrink, &1.0.into())?)?;
        let value = times(&times(&d, &root)?, &root.unary(Op::Square)?)?;
        times(&times(&value, &factor)?, &scale)?.cast(dtype)
    }

    /// `i64` positions below `count`, all different unless `replace` is set, and each with its share of `weights`.
    ///
    /// Weights on the CPU must be probabilities. Those on a GPU are not checked, and are divided by their sum.
    pub fn choice(
        &self,
        count: usize,
        shape: &[usize],
        replace: bool,
        weights: Option<&Term>,
        device: &Device,
    ) -> Result<Term> {
        let size = shape::check("choice", shape)?;
        ensure!(count > 0 || size == 0, Value, "choice: there is nothing to choose from");
        ensure!(replace || size <= count, Value, "choice: cannot choose {size} different ones of {count}");
        let last = Term::scalar(shape::check("choice", &[count])?.saturating_sub(1) as i64);
        let any = |shape: &[usize]| self.integers(&Term::scalar(0i64), &last, shape, DType::I64, device);
        let first = |keys: Term| keys.sort_rows(size, false, true);
        let chosen = match weights {
            Some(weights) => {
                check_weights(weights, count, if replace { 0 } else { size })?;
                let weights = weights.spread_on(&[count], device)?.cast(DType::F64)?;
                if replace {
                    let ends = weights.cumulative_sum(0, None, true)?;
                    let total = ends.slice(&[crate::Index::At(-1)])?;
                    let points = self.unit(shape, DType::F64, device)?.binary(Op::Multiply, &total)?;
                    return ends.narrow(0, 1, count)?.searchsorted(&points, Side::Right)?.binary(Op::Minimum, &last);
                }
                // Clocks that ring at these rates do so in the order of successive choices.
                first(self.waiting_time(&[count], DType::F64, device)?.binary(Op::Divide, &weights)?)?
            }
            None if replace => return any(shape),
            None if size == 0 => any(&[0])?,
            // Among so many draws, the chance that too few differ is below 10^−50.
            None if size < count / 16 => first_distinct(&any(&[2 * size + 64])?, size)?,
            None => first(self.draw(Distribution::Bits, &[count], device)?)?,
        };
        Ok(chosen.reshaped(shape.into()))
    }
}

/// Checks that there are `count` probabilities, of which at least `needed` are not 0, as far as that takes no wait.
fn check_weights(weights: &Term, count: usize, needed: usize) -> Result<()> {
    let (shape, dtype) = (weights.shape(), weights.dtype());
    ensure!(shape == [count], Shape, "choice: probabilities of shape {shape:?} do not match {count} choices");
    ensure!(!dtype.is_complex(), DType, "choice: the probabilities must be real, not {dtype}");
    let Some(weights) = weights.known() else { return Ok(()) };
    ensure!(weights.iter().all(|&weight| weight >= 0.0), Value, "choice: a probability is negative or NaN");
    // About the square root of the dtype's precision.
    let (sum, tolerance) = (weights.iter().sum::<f64>(), [0.1, 0.1, 3.5e-4, 1.5e-8][dtype.size().ilog2() as usize]);
    ensure!((sum - 1.0).abs() <= tolerance, Value, "choice: the probabilities add up to {sum}, not 1");
    let possible = weights.iter().filter(|&&weight| weight > 0.0).count();
    ensure!(
        possible >= needed,
        Value,
        "choice: cannot choose {needed} different ones, as only {possible} are possible"
    );
    Ok(())
}

/// The first `size` elements of a vector that equal no earlier one.
fn first_distinct(values: &Term, size: usize) -> Result<Term> {
    let order = values.argsort(0, false)?;
    let begins = values.take(&order, 0, IndexMode::Clip)?.run_starts()?;
    let is_first = begins.scattered(Combine::Replace, &order, &begins)?;
    values.take(&is_first.sort_rows(size, true, true)?, 0, IndexMode::Clip)
}
