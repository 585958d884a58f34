//! The fused multiply-add and the square root from integer arithmetic, correctly rounded.

const FRACTION: i32 = 52;
/// The exponent of the least positive `f64`.
const LEAST: i32 = -1074;

/// `a * b + c`, rounded once. The product is exact in `f64`, and the sum is rounded to odd there.
#[inline(never)]
pub fn fma_f32(a: f32, b: f32, c: f32) -> f32 {
    let (product, c) = (f64::from(a) * f64::from(b), f64::from(c));
    let sum = product + c;
    let share = sum - product;
    let error = (product - (sum - share)) + (c - share);
    let (bits, overshot) = (sum.to_bits(), (sum.to_bits() ^ error.to_bits()) >> 63);
    (if error.abs() > 0.0 { f64::from_bits((bits - overshot) | 1) } else { sum }) as f32
}

/// `a * b + c`, rounded once.
#[inline(never)]
pub fn fma_f64(a: f64, b: f64, c: f64) -> f64 {
    if a == 0.0 || b == 0.0 || !a.is_finite() || !b.is_finite() {
        return a * b + c;
    }
    if c == 0.0 || !c.is_finite() {
        return if c == 0.0 { a * b } else { c };
    }
    let ((first, first_exponent), (second, second_exponent), (third, third_exponent)) = (split(a), split(b), split(c));
    // Both terms move up to just under 2^126. One loses bits below only if it is far too small to cancel the other.
    let product = ((first * second) << 20, first_exponent + second_exponent - 20, (a < 0.0) != (b < 0.0));
    let addend = (third << 73, third_exponent - 73, c < 0.0);
    let exponent = product.1.max(addend.1);
    let align = |(size, own, negative): (u128, i32, bool)| {
        let shift = (exponent - own).min(127);
        let size = (size >> shift | u128::from(size & ((1 << shift) - 1) != 0)) as i128;
        if negative { -size } else { size }
    };
    match align(product) + align(addend) {
        0 => 0.0,
        sum @ 1.. => join(sum.unsigned_abs(), exponent),
        sum => -join(sum.unsigned_abs(), exponent),
    }
}

/// The square root, correctly rounded: `f64` has enough bits that rounding twice does no harm.
pub fn sqrt_f32(a: f32) -> f32 {
    sqrt_f64(a.into()) as f32
}

/// The square root, correctly rounded.
pub fn sqrt_f64(a: f64) -> f64 {
    if a <= 0.0 || !a.is_finite() {
        return if a < 0.0 { f64::NAN } else { a };
    }
    let (size, exponent) = split(a);
    let shift = 60 + (exponent & 1);
    let root = (size << shift).isqrt();
    join(root | u128::from(root * root != size << shift), (exponent - shift) / 2)
}

/// The magnitude of a finite, non-zero `x` as a 53-bit integer and a power of two.
fn split(x: f64) -> (u128, i32) {
    let bits = x.abs().to_bits();
    let steps = (bits >> FRACTION).saturating_sub(1);
    let size = bits - (steps << FRACTION);
    let shift = size.leading_zeros() as i32 - (63 - FRACTION);
    (u128::from(size << shift), LEAST + steps as i32 - shift)
}

/// The nearest `f64` to `size` × 2^`exponent`, with ties to even.
fn join(size: u128, exponent: i32) -> f64 {
    let dropped = (size.ilog2() as i32 - FRACTION).max(LEAST - exponent);
    let kept = match dropped {
        ..=0 => size << -dropped,
        _ => (size + (1 << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped,
    };
    // The leading bit adds one to the exponent's field, and so does a carry out of the rounding.
    let bits = (((exponent + dropped - LEAST) as u64).min(2047) << FRACTION) + kept as u64;
    f64::from_bits(bits.min(f64::INFINITY.to_bits()))
}
