//! The steps that turn one row of complex values, `x`, into the next, `y`.

use std::f64::consts::FRAC_PI_2;

use sateen_math::hardware::fma_f64 as fma;
use sateen_math::{Complex, Op, Scalar};

use super::{Transform, butterfly, padded_length, radices};

/// The most factors between two sections that are one table. More are the products of two.
const MAX_SINGLE_TABLE: usize = 1 << 14;
/// The rows of the first of two such tables are a power of two, and at least this many.
pub const MIN_FINE_ROWS: usize = 32;

/// One step.
#[derive(Clone, Debug)]
pub enum Step {
    /// Butterflies.
    Stage(Stage),
    /// `y[k] = x[k] × factors[k]`, and then +0 up to this length.
    Multiply(Factors, usize),
    /// Goes between the spectrum of `2h` reals and that of their `h` pairs: `y[k] = (a + b) + (a - b) × factors[k]`. Here
    /// `a` is `x[k]` and `b` the conjugate of `x[h - k]`, `x[h]` stands for `x[0]`, and there are `h + 1` factors.
    Split(Factors),
    /// The same with `h` factors and `h + 1` elements of `x`, where `a` is `x[h - k]` and `b` the conjugate of `x[k]`.
    Merge(Factors),
    /// The conjugate of the spectrum of this many reals, from its first half: `y[k]` is the conjugate of `x[k]` for each
    /// `k` that `x` has, and then `x[length - k]`.
    Mirror(usize),
    /// Sets the imaginary part of this element to +0.
    MakeReal(usize),
}

/// One stage of Stockham's algorithm. `x` has shape `[radix, groups, stride]` and `y` has `[groups, radix, stride]`.
/// `y[p, k, q]` is output `k` of the [`butterfly`] of `x[:, p, q]`, times [a factor](Stage::factor) unless `k` is 0 or
/// there is one group. The last stage has one, and leaves the spectrum in order.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// The points of a butterfly.
    pub radix: usize,
    /// The product of the later radices.
    pub groups: usize,
    /// The product of the earlier ones.
    pub stride: usize,
}

/// A table with `count` factors in each row. A [pass](super::Pass)'s row at position `p` of the axis that
/// [picks factors](super::Axis::picks_factors) takes row `p / period % rows`.
#[derive(Clone, Debug)]
pub struct Factors {
    /// Row after row.
    pub values: Vec<Complex<f64>>,
    /// The number of rows.
    pub rows: usize,
    /// The factors of each.
    pub count: usize,
    /// How many neighbouring positions share a row.
    pub period: usize,
}

/// `exp(-2πi k / n)`, with the same bits on every host.
pub fn root(k: u64, n: u64) -> Complex<f64> {
    /// π/2 − `FRAC_PI_2`.
    const TAIL: f64 = 6.123233995736766e-17;
    // The angle is whole quarter turns, and at most an eighth of a turn more or less, which is `angle + error`.
    let (quarters, whole) = ((8 * (k % n) + n) / (2 * n), n as f64);
    let rest = (4 * (k % n)) as f64 - (quarters * n) as f64;
    let (share, angle) = (rest / whole, rest / whole * FRAC_PI_2);
    let error = fma(share, FRAC_PI_2, -angle) + share * TAIL + fma(-share, whole, rest) / whole * FRAC_PI_2;
    let [sin, cos] = [Op::Sin, Op::Cos].map(|op| Scalar::apply(op, &[Scalar::new(angle)]).map_or(0.0, Scalar::to));
    let (sin, cos) = match rest.abs() / whole {
        0.5 => (std::f64::consts::FRAC_1_SQRT_2.copysign(rest), std::f64::consts::FRAC_1_SQRT_2),
        _ => (fma(error, cos, sin), fma(-error, sin, cos)),
    };
    let (re, im) = [(cos, -sin), (-sin, -cos), (-cos, sin), (sin, cos)][quarters as usize % 4];
    Complex::new(re + 0.0, im + 0.0)
}

impl Stage {
    /// The stages of one section, unless its length has a large prime.
    pub fn all(length: usize) -> Option<Vec<Stage>> {
        let mut done = 1;
        let stage = |radix: usize| {
            done *= radix;
            Stage { radix, groups: length / done, stride: done / radix }
        };
        Some(radices(length)?.into_iter().map(stage).collect())
    }

    /// The elements of `x`, and of `y`.
    pub fn length(&self) -> usize {
        self.radix * self.groups * self.stride
    }

    /// What [`butterfly`] takes.
    pub fn roots(&self) -> Vec<[f64; 2]> {
        (0..self.radix as u64).map(|k| root(k, self.radix as u64)).map(|root| [root.re, root.im]).collect()
    }

    /// What output `k` of each butterfly in a group is multiplied by.
    pub fn factor(&self, group: usize, k: usize) -> Complex<f64> {
        root((group * k) as u64, (self.radix * self.groups) as u64)
    }

    /// Runs it on the host, to make a table.
    fn run(&self, x: &[Complex<f64>]) -> Vec<Complex<f64>> {
        let (&Stage { radix, groups, stride }, roots) = (self, self.roots());
        let (mut y, mut points, mut outputs) = (x.to_vec(), x[..radix].to_vec(), x[..radix].to_vec());
        for group in 0..groups {
            let factors = Vec::from_iter((0..radix).map(|k| self.factor(group, k)));
            for q in 0..stride {
                (0..radix).for_each(|j| points[j] = x[(j * groups + group) * stride + q]);
                butterfly(&mut points, &mut outputs, &roots);
                (0..radix).for_each(|k| y[(group * radix + k) * stride + q] = outputs[k] * factors[k]);
            }
        }
        y
    }
}

impl Factors {
    fn single(values: impl IntoIterator<Item = Complex<f64>>) -> Factors {
        let values = Vec::from_iter(values);
        Factors { rows: 1, count: values.len(), period: 1, values }
    }
}

impl Step {
    /// The elements of `y`, given those of `x`.
    pub fn length(&self, before: usize) -> usize {
        match self {
            Step::Stage(_) | Step::MakeReal(_) => before,
            Step::Multiply(_, length) | Step::Mirror(length) => *length,
            Step::Split(factors) | Step::Merge(factors) => factors.count,
        }
    }

    /// The forward, complex transform of one section.
    ///
    /// With a large prime, that is Bluestein's: `jk` is `((j + k)² - j² - k²) / 2`, so between two products with a chirp
    /// it is a correlation with that chirp. A second forward transform reverses the convolution, which gives just that.
    pub fn of_section(length: usize) -> Vec<Step> {
        if let Some(stages) = Stage::all(length) {
            return stages.into_iter().map(Step::Stage).collect();
        }
        let padded = padded_length(length);
        let chirp = Vec::from_iter((0..2 * length as u64 - 1).map(|t| root(t * t, 2 * length as u64)));
        let reversed = (0..padded).map(|at| chirp.get((padded - at) % padded).copied().unwrap_or_default());
        let stages = Stage::all(padded).expect("its primes are small");
        let filter = stages.iter().fold(Vec::from_iter(reversed), |x, stage| stage.run(&x));
        let filter = Factors::single(filter.into_iter().map(|value| value / padded as f64));
        let chirp = Factors::single(chirp[..length].iter().map(Complex::conj));
        let stages = Vec::from_iter(stages.into_iter().map(Step::Stage));
        let [first, middle, last] = [(chirp.clone(), padded), (filter, padded), (chirp, length)]
            .map(|(factors, length)| vec![Step::Multiply(factors, length)]);
        [first, stages.clone(), middle, stages, last].concat()
    }

    /// The products that follow a section of `length`, where the later sections' lengths multiply to `rest`. Output `k` at
    /// position `p` takes root `pk` of `length × rest`: from one table, or in two products for the low and the high digit of `p`.
    pub fn between_sections(length: usize, rest: usize) -> Vec<Step> {
        let multiply = |rows: usize, period: usize| {
            let factor = |at: usize| root((at / length * period * (at % length)) as u64, length as u64 * rest as u64);
            let values = (0..rows * length).map(factor).collect();
            Step::Multiply(Factors { values, rows, count: length, period }, length)
        };
        let fine = rest.isqrt().next_power_of_two().max(MIN_FINE_ROWS);
        match rest {
            1 => Vec::new(),
            _ if length * rest <= MAX_SINGLE_TABLE || rest <= fine => vec![multiply(rest, 1)],
            _ => vec![multiply(fine, 1), multiply(rest.div_ceil(fine), fine)],
        }
    }

    /// A real transform of one section, apart from its scale. The forward one of pairs gives twice the spectrum.
    pub fn of_real(transform: &Transform) -> Vec<Step> {
        let (length, half) = (transform.length, transform.length / 2);
        let section = Step::of_section(transform.complex_length());
        let factors =
            |count| Factors::single((0..count as u64).map(|k| root(4 * k + length as u64, 4 * length as u64)));
        let ends = [0, half].map(Step::MakeReal)[..2 - length % 2].to_vec();
        match (transform.inverse, transform.complex_length() < length) {
            (false, true) => [section, vec![Step::Split(factors(half + 1))]].concat(),
            (false, false) => [section, ends].concat(),
            (true, true) => [ends, vec![Step::Merge(factors(half))], section].concat(),
            (true, false) => [ends, vec![Step::Mirror(length)], section].concat(),
        }
    }
}

#[test]
fn roots_are_exact_where_they_can_be() {
    let half = std::f64::consts::FRAC_1_SQRT_2;
    let roots = [root(0, 7), root(3, 12), root(9, 8), root(2, 4)].map(|root| [root.re, root.im].map(f64::to_bits));
    assert_eq!(roots, [[1.0, 0.0], [0.0, -1.0], [half, -half], [-1.0, 0.0]].map(|root| root.map(f64::to_bits)));
    assert_eq!([root(1, 3).re, root(1, 6).re, root(1, 12).im], [-0.5, 0.5, -0.5]);
}
