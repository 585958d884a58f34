//! The distance from a result to the true value, in units in the last place (ULP) of the true value.
//!
//! An infinite result counts as the first power of two past the largest float. A wrong NaN, or a wrong sign on a real
//! zero, is infinitely far off.

use sateen_math::{Complex, DType};

use crate::glibc::{Long, hypotl};

/// A format's precision and range.
#[derive(Clone, Copy)]
pub struct Format {
    /// The number of stored bits of the significand.
    pub fraction: i32,
    /// The largest exponent.
    pub bias: i32,
}

impl Format {
    /// The format of a float dtype, or of its parts.
    pub fn of(dtype: DType) -> Format {
        let (fraction, bias) = match dtype.real() {
            DType::BF16 => (7, 127),
            DType::F16 => (10, 15),
            DType::F32 => (23, 127),
            _ => (52, 1023),
        };
        Format { fraction, bias }
    }

    fn last_place(self, size: Long) -> Long {
        Long::power_of_two(size.exponent().clamp(1 - self.bias, 16000) - self.fraction)
    }

    fn saturated(self, x: Long) -> Long {
        let beyond = Long::power_of_two(self.bias + 1);
        if x.exponent() > self.bias { beyond * Long::of(x.nearest().signum()) } else { x }
    }

    /// The error of a real result, with the last place counted at a magnitude of at least `floor`.
    pub fn real_error(self, result: f64, truth: Long, floor: f64) -> f64 {
        let nearest = truth.nearest();
        if nearest.is_nan() || result.is_nan() || !truth.is_finite() || truth.is_zero() {
            return special(result, nearest);
        }
        let size = if nearest.abs() < floor { Long::of(floor) } else { truth };
        let error = ((self.saturated(Long::of(result)) - self.saturated(truth)) / self.last_place(size)).nearest();
        if floor == 0.0 && result.signum() != nearest.signum() { f64::INFINITY } else { error.abs() }
    }

    /// The error of a complex result, by norm. An infinite true value only asks for an infinite result.
    pub fn complex_error(self, result: Complex<f64>, truth: Complex<Long>) -> f64 {
        let size = hypotl(truth.re, truth.im);
        if size.nearest().is_nan() {
            return special(result.re + result.im, f64::NAN);
        }
        if !size.is_finite() {
            return special(result.re.hypot(result.im), f64::INFINITY);
        }
        let part = |result, truth| self.saturated(Long::of(result)) - self.saturated(truth);
        let error = (hypotl(part(result.re, truth.re), part(result.im, truth.im)) / self.last_place(size)).nearest();
        if error.is_nan() { f64::INFINITY } else { error }
    }
}

#[inline]
fn special(result: f64, truth: f64) -> f64 {
    if result.to_bits() == truth.to_bits() || (result.is_nan() && truth.is_nan()) { 0.0 } else { f64::INFINITY }
}

/// [`Format::real_error`] for an `f32`, quickly enough for all of them.
#[inline]
pub fn single_error(result: f32, truth: f64, floor: f64) -> f64 {
    const BEYOND: f64 = 2.0 * (1u128 << 127) as f64;
    let result = f64::from(result);
    if result.is_nan() || !truth.is_finite() || truth == 0.0 {
        return special(result, truth);
    }
    if floor == 0.0 && result.is_sign_negative() != truth.is_sign_negative() {
        return f64::INFINITY;
    }
    let exponent = truth.abs().max(floor).clamp(f64::from(f32::MIN_POSITIVE), BEYOND).to_bits() >> 52;
    (result.clamp(-BEYOND, BEYOND) - truth.clamp(-BEYOND, BEYOND)).abs() * f64::from_bits((2046 + 23 - exponent) << 52)
}
