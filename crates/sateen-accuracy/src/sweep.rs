//! Runs one function over many operands, block by block, and sums up its errors and its bits.

use rayon::prelude::*;
use sateen_engine::Result;
use sateen_math::digests::{canonical, digest_of};
use sateen_math::{Complex, DType, Element, Op, Scalar, with_element};

use crate::error::{Format, single_error};
use crate::glibc::Long;
use crate::inputs::sample;
use crate::run::Runner;
use crate::subjects::{Parity, Reference, Subject};

const BLOCK: u64 = 1 << 16;

/// What a sweep found.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The number of results.
    pub count: u64,
    /// The largest error in ULP.
    pub error: f64,
    /// The operands with that error.
    pub worst: Vec<Scalar>,
    /// A hash of the results and their positions, with all NaNs alike.
    pub digest: u64,
    /// The first result that another device computed otherwise, in words.
    pub difference: Option<String>,
}

impl Findings {
    fn merged(mut self, mut other: Findings) -> Findings {
        let (count, digest) = (self.count + other.count, self.digest.wrapping_add(other.digest));
        let difference = self.difference.take().or(other.difference.take());
        Findings { count, digest, difference, ..if other.error > self.error { other } else { self } }
    }
}

/// A sweep of one function on one dtype.
pub struct Sweep<'a> {
    /// The function.
    pub subject: &'a Subject,
    /// The operands' dtype.
    pub dtype: DType,
    /// The device whose results are measured and digested, then any that must give the same bits.
    pub runners: &'a [Runner],
    /// Whether to measure errors, which takes much longer than the digest.
    pub measure: bool,
}

impl Sweep<'_> {
    fn blocks(count: u64, block: impl Fn(u64, u64) -> Result<Findings> + Sync) -> Result<Findings> {
        let starts = (0..count.div_ceil(BLOCK)).into_par_iter().map(|number| number * BLOCK);
        starts.map(|start| block(start, count.min(start + BLOCK))).try_reduce(Findings::default, |a, b| Ok(a.merged(b)))
    }

    /// The first device's results, and the first difference from them on another.
    fn results<T: Element, R: Element>(&self, operands: &[&[T]]) -> Result<(Vec<R>, Option<String>)> {
        let first = self.runners[0].apply(self.subject.op, operands)?;
        let results: Vec<R> = first.to_vec()?;
        for runner in &self.runners[1..] {
            let other = runner.apply(self.subject.op, operands)?;
            if first.with_bytes(|first| other.with_bytes(|other| first == other))?? {
                continue;
            }
            let others: Vec<R> = other.to_vec()?;
            let differ = |(&a, &b): (&R, &R)| canonical(a)[0] != canonical(b)[0] || canonical(a)[1] != canonical(b)[1];
            if let Some(i) = results.iter().zip(&others).position(differ) {
                let operands: Vec<T> = operands.iter().map(|values| values[i]).collect();
                let difference = format!("{} gives {:?} for {:?} at {operands:?}", runner.name, others[i], results[i]);
                return Ok((results, Some(difference)));
            }
        }
        Ok((results, None))
    }

    /// Runs a unary function on every `stride`th `f32`, and on its negative. `None` for any other function or dtype.
    pub fn every_single(&self, stride: u64) -> Option<Result<Findings>> {
        let (Reference::Unary(parity, truth, _), DType::F32) = (self.subject.reference, self.dtype) else {
            return None;
        };
        Some(Self::blocks((1u64 << 31).div_ceil(stride), |start, end| {
            let sizes = (start as u32..end as u32).map(|i| f32::from_bits(i * stride as u32));
            let mut operands: Vec<f32> = sizes.clone().collect();
            operands.extend(sizes.map(|x| -x));
            let (results, difference) = self.results::<f32, f32>(&[&operands])?;
            let hash = |(x, y): (&f32, &f32)| {
                let weight = (x.to_bits() ^ x.to_bits() >> 15).wrapping_mul(0x9e37_79b9) | 1;
                u64::from(weight) * u64::from(if y.is_nan() { u32::MAX } else { y.to_bits() })
            };
            let digest = operands.iter().zip(&results).map(hash).fold(0, u64::wrapping_add);
            let (error, worst) = if self.measure {
                self.worst(&operands, &results, &truths(parity, truth, &operands))
            } else {
                (0.0, 0.0)
            };
            Ok(Findings { count: operands.len() as u64, error, worst: vec![Scalar::new(worst)], digest, difference })
        }))
    }

    /// The largest error, and its operand. Runs of correctly rounded results are passed over, unless the function is
    /// held to just that. An exact function's true value is an `f32`, so those have no error.
    fn worst(&self, operands: &[f32], results: &[f32], truths: &[f64]) -> (f64, f32) {
        const RUN: usize = 64;
        let settled = |(&result, &truth): (&f32, &f64)| {
            (result.to_bits() == (truth as f32).to_bits()) | (result.is_nan() & truth.is_nan())
        };
        let mut worst = (0.0, 0.0);
        for ((operands, results), truths) in operands.chunks(RUN).zip(results.chunks(RUN)).zip(truths.chunks(RUN)) {
            if self.subject.bound != 0.5 && results.iter().zip(truths).fold(true, |all, pair| all & settled(pair)) {
                continue;
            }
            for ((&x, &result), &truth) in operands.iter().zip(results).zip(truths) {
                let error = single_error(result, truth, self.subject.floor(x.into()));
                if error > worst.0 {
                    worst = (error, x);
                }
            }
        }
        worst
    }

    /// Runs the function on `count` seeded samples.
    pub fn samples(&self, count: u64) -> Result<Findings> {
        let (op, format) = (self.subject.op, Format::of(self.dtype));
        Self::blocks(count, |start, end| {
            let samples = (start..end).map(|index| sample(op, format, self.dtype.is_complex(), index));
            self.operands(start, &samples.collect::<Vec<_>>())
        })
    }

    /// Runs the function on these operands, rounded to the dtype. The first has position `start` in the digest.
    pub fn operands(&self, start: u64, operands: &[[Complex<f64>; 2]]) -> Result<Findings> {
        with_element!(self.dtype, T => match self.subject.op {
            Op::Abs => self.typed::<T, <T as Element>::Real>(start, operands),
            _ => self.typed::<T, T>(start, operands),
        })
    }

    fn typed<T: Element, R: Element>(&self, start: u64, operands: &[[Complex<f64>; 2]]) -> Result<Findings> {
        let [a, b] = [0, 1].map(|i| operands.iter().map(|pair| Scalar::new(pair[i]).to()).collect::<Vec<T>>());
        let arity = self.subject.op.arity();
        let (results, difference) = self.results::<T, R>(&[&a[..], &b[..]][..arity])?;
        let mut findings = Findings { count: results.len() as u64, difference, ..Findings::default() };
        for (i, &result) in results.iter().enumerate() {
            let (operands, result) = ([Scalar::new(a[i]), Scalar::new(b[i])], Scalar::new(result));
            findings.digest = findings.digest.wrapping_add(digest_of(start + i as u64, result));
            let error = if self.measure { self.error(operands, result) } else { 0.0 };
            if error > findings.error {
                (findings.error, findings.worst) = (error, operands[..arity].to_vec());
            }
        }
        Ok(findings)
    }

    /// Complex operands that are not finite have no error by norm: tests check their special values.
    fn error(&self, operands: [Scalar; 2], result: Scalar) -> f64 {
        let [a, b] =
            operands.map(|x| x.to::<Complex<f64>>()).map(|z| Complex { re: Long::of(z.re), im: Long::of(z.im) });
        let (format, floor) = (Format::of(self.dtype), self.subject.floor(a.re.nearest()));
        match self.subject.reference {
            Reference::Unary(_, _, truth) => format.real_error(result.to(), truth(a.re), floor),
            Reference::Binary(truth) => format.real_error(result.to(), truth(a.re, b.re), floor),
            _ if ![a.re, a.im, b.re, b.im].iter().all(|part| part.is_finite()) || !self.subject.is_known(a) => 0.0,
            Reference::Complex(truth) => format.complex_error(result.to(), truth(a)),
            Reference::ComplexBinary(truth) => format.complex_error(result.to(), truth(a, b)),
        }
    }
}

/// The true values at some magnitudes followed by their negatives.
fn truths(parity: Parity, truth: fn(f64) -> f64, operands: &[f32]) -> Vec<f64> {
    let (sizes, negatives) = operands.split_at(operands.len() / 2);
    let mut truths = Vec::with_capacity(operands.len());
    truths.extend(sizes.iter().map(|&x| truth(x.into())));
    match parity {
        Parity::Even | Parity::Odd => truths.extend_from_within(..),
        Parity::Undefined => {
            truths.extend(negatives.iter().map(|&x| if x == 0.0 { truth(x.into()) } else { f64::NAN }))
        }
        Parity::Neither => truths.extend(negatives.iter().map(|&x| truth(x.into()))),
    }
    if parity == Parity::Odd {
        truths[sizes.len()..].iter_mut().for_each(|truth| *truth = -*truth);
    }
    truths
}
