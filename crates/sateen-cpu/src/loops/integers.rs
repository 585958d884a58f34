//! What vectors lack for integers, made exactly from floats: division, and on x86 the 64-bit conversions.
//!
//! A whole number below 2^52 is the low bits of its sum with 2^52, which converts it either way.

use sateen_math::lane::two_to;

const SHIFTER: f64 = 1.5 * two_to(52);

/// `x` × 2^`scale`, for `x` below 2^52.
#[inline(always)]
fn small_float(x: u64, scale: i64) -> f64 {
    f64::from_bits(x | two_to(52 + scale).to_bits()) - two_to(52 + scale)
}

/// The integer nearest `x`, for |`x`| below 2^51.
#[inline(always)]
fn nearest(x: f64) -> u64 {
    (x + SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits())
}

/// The `f64` nearest an integer.
#[inline(always)]
pub fn to_double(x: u64, signed: bool) -> f64 {
    let bias = u64::from(signed) << 63;
    let upper = f64::from_bits((x ^ bias) >> 32 | two_to(84).to_bits()) - (two_to(84) + bias as f64 + two_to(52));
    upper + f64::from_bits(x & 0xffff_ffff | two_to(52).to_bits())
}

/// The `f32` nearest an integer. Beyond 2^53, the low 11 bits fold into the next, so that only `f32` rounds.
#[inline(always)]
pub fn to_single(x: u64, signed: bool) -> f32 {
    let small = x.wrapping_add(u64::from(signed) << 52) >> 53 == 0;
    to_double(if small { x } else { (x | ((x & 0x7ff) + 0x7ff)) & !0x7ff }, signed) as f32
}

/// `x` as a 64-bit integer: truncated and saturated, and 0 for NaN.
#[inline(always)]
pub fn from_double(x: f64, signed: bool) -> u64 {
    let least = if signed { -two_to(63) } else { 0.0 };
    let whole = if x > least { x } else { least }.trunc();
    let upper = whole.mul_add(two_to(-32), SHIFTER);
    let inside = (upper.to_bits() << 32).wrapping_add(nearest((upper - SHIFTER).mul_add(-two_to(32), whole)));
    let saturated = if x >= least + two_to(64) { u64::MAX >> u32::from(signed) } else { inside };
    if x.is_nan() { 0 } else { saturated }
}

/// `a / b` for 32-bit operands. (a + 1/2) / b − 1/2 is further from a tie than its rounding error.
#[inline(always)]
pub fn short_quotient(a: u64, b: u64) -> u64 {
    let divisor = small_float(b, 0);
    let raised = f64::from_bits(a | two_to(52).to_bits()) - (two_to(52) - 0.5);
    nearest(divisor.mul_add(-0.5, raised) / divisor)
}

/// `a / b`, as two digits of 32 bits. The reciprocal is made smaller by more than all rounding errors together, so no
/// estimate is too large and no remainder negative. The second digit takes up what the first lacks, and is itself
/// short by at most 1.
#[inline(always)]
pub fn long_quotient(a: u64, b: u64) -> u64 {
    let inverse = (1.0 - two_to(-50)) / to_double(b, false);
    let upper = nearest(small_float(a >> 12, 12 - 32).mul_add(inverse, -0.5)) << 32;
    let rest = a.wrapping_sub(upper.wrapping_mul(b));
    let lower = nearest(to_double(rest, false).mul_add(inverse, -0.5));
    upper.wrapping_add(lower).wrapping_add(u64::from(rest.wrapping_sub(lower.wrapping_mul(b)) >= b))
}

#[cfg(test)]
mod tests {
    use sateen_math::digests::mix;

    use super::*;

    /// Random bits, a power of two or a run of ones, of any length up to `width`.
    fn number(seed: u64, width: u64) -> u64 {
        [mix(seed), 1 << 63, u64::MAX][seed as usize % 3] >> (64 - width + mix(!seed) % width)
    }

    #[test]
    fn quotients_are_exact_beside_the_multiples_of_any_divisor() {
        for (width, divide) in [(32, short_quotient as fn(u64, u64) -> u64), (64, long_quotient)] {
            let largest = u64::MAX >> (64 - width);
            for seed in 0..500_000 {
                let b = number(mix(seed), width).max(1);
                let multiple = number(seed, width) / b * b;
                for a in [multiple.saturating_sub(1), multiple, multiple.saturating_add(b - 1).min(largest), largest] {
                    assert_eq!(divide(a, b), a / b, "{a} / {b}");
                }
            }
        }
    }

    #[test]
    fn conversions_are_those_of_rust_at_ties_and_limits() {
        for seed in 0..500_000 {
            let size = number(seed, 64) ^ number(mix(seed), 64) ^ (seed >> 4 & 1);
            for x in [size, size.wrapping_neg()] {
                assert_eq!(to_double(x, false).to_bits(), (x as f64).to_bits(), "{x}");
                assert_eq!(to_double(x, true).to_bits(), (x as i64 as f64).to_bits(), "{x}");
                assert_eq!((to_single(x, false), to_single(x, true)), (x as f32, x as i64 as f32), "{x}");
                for x in [f64::from_bits(x), x as f64, -(x as f64), x as i64 as f64 / 8.0, f64::INFINITY] {
                    assert_eq!((from_double(x, false), from_double(x, true) as i64), (x as u64, x as i64), "{x}");
                }
            }
        }
    }
}
