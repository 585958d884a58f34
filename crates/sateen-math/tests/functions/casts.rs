//! Casts and the 16-bit formulas, against rounding done in integers.

use sateen_math::digests::{mix, operand};
use sateen_math::{Complex, DType, Kind, Op, Scalar, bf16, f16};

use crate::apply;

/// (significand bits, largest exponent).
fn format(dtype: DType) -> (i32, i32) {
    match dtype {
        DType::BF16 => (8, 127),
        DType::F16 => (11, 15),
        DType::F32 => (24, 127),
        _ => (53, 1023),
    }
}

fn bits(value: Scalar) -> u128 {
    u128::from_le_bytes(value.to_bytes())
}

/// A finite value as (whole, exponent), read from its bits.
fn exactly(value: Scalar) -> Option<(i128, i32)> {
    let (bits, spare) = (bits(value), 128 - 8 * value.dtype().size());
    let signed = (bits << spare) as i128 >> spare;
    match value.dtype().kind() {
        Kind::Signed => Some((signed, 0)),
        Kind::Real => {
            let (precision, bias) = format(value.dtype());
            let (field, unit) = ((bits >> (precision - 1)) as i32 & (2 * bias + 1), 1 << (precision - 1));
            let whole = (bits as i128 & (unit - 1)) + if field == 0 { 0 } else { unit };
            (field <= 2 * bias)
                .then_some((if signed < 0 { -whole } else { whole }, field.max(1) - bias - precision + 1))
        }
        _ => Some((bits as i128, 0)),
    }
}

/// The bits of the magnitude nearest |whole| × 2^exponent, with ties to even.
fn nearest((whole, exponent): (i128, i32), dtype: DType) -> u128 {
    let ((precision, bias), size) = (format(dtype), whole.unsigned_abs());
    let Some(top) = size.checked_ilog2() else { return 0 };
    let binade = (top as i32 + exponent).max(1 - bias);
    let dropped = (binade - precision + 1 - exponent).min(127);
    let kept = if dropped <= 0 {
        size << -dropped
    } else {
        (size + (1 << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped
    };
    ((((binade + bias - 1) as u128) << (precision - 1)) + kept).min(((2 * bias + 1) as u128) << (precision - 1))
}

fn check_cast(value: Scalar, to: DType) {
    let (got, width, float) = (value.cast(to), 8 * to.size(), value.to::<f64>());
    let expected = match (to.kind(), exactly(value)) {
        (Kind::Bool, exact) => u128::from(exact.is_none_or(|(whole, _)| whole != 0)),
        (Kind::Real, None) if float.is_nan() => return assert!(got.to::<f64>().is_nan(), "{value:?} to {to}"),
        (Kind::Real, exact) => {
            nearest(exact.unwrap_or((1, 2000)), to) | u128::from(float.is_sign_negative()) << (width - 1)
        }
        (kind, _) if value.dtype().is_float() => {
            let least = if kind == Kind::Signed { -1i128 << (width - 1) } else { 0 };
            (float as i128).clamp(least, least + (1 << width) - 1) as u128
        }
        (_, exact) => exact.unwrap().0 as u128,
    };
    assert_eq!(bits(got), expected & ((1 << width) - 1), "{value:?} to {to} gave {got:?}");
}

fn real_dtypes() -> impl Iterator<Item = DType> {
    DType::ALL.iter().copied().filter(|dtype| !dtype.is_complex())
}

#[test]
fn every_cast_rounds_once_and_saturates() {
    for from in real_dtypes() {
        // Few bits set, then nudged: ties of every format and their neighbours.
        let near_ties = (0..30_000u64)
            .map(|i| (mix(i) >> (mix(!i) % 24) & u64::MAX << (i % 59)).wrapping_add(i % 3).wrapping_sub(1));
        let doubles = near_ties.clone().map(|bits| bits & !(0x7ff << 52) | (870 + mix(bits) % 290) << 52);
        let patterns: Vec<u64> = match from.size() {
            1 | 2 => (0..1 << (8 * from.size())).collect(),
            _ => near_ties.chain(doubles).collect(),
        };
        let values = patterns.iter().map(|bits| Scalar::from_bytes(from, &bits.to_le_bytes()));
        for value in values.chain((0..144).map(|index| operand(from, 0, index))) {
            real_dtypes().for_each(|to| check_cast(value, to));
        }
    }
}

#[test]
fn a_complex_cast_rounds_each_part() {
    let z = Scalar::new(Complex { re: 1026.5 + 2f64.powi(-40), im: -1027.5 + 2f64.powi(-40) });
    assert_eq!(z.to::<Complex<f16>>(), Complex { re: f16::from_f32(1027.0), im: f16::from_f32(-1027.0) });
    assert_eq!(Scalar::new(-3i8).to::<Complex<f32>>(), Complex { re: -3.0, im: 0.0 });
    assert!(Scalar::new(Complex { re: 0.0f32, im: 1e-45 }).to::<bool>());
    assert!(!Scalar::new(Complex { re: -0.0, im: 0.0 }).to::<bool>());
}

#[test]
fn half_precision_fma_rounds_once() {
    for dtype in [DType::F16, DType::BF16] {
        for i in 0..200_000 {
            let operands = [0, 1, 2].map(|k| {
                let bits = mix(3 * i + k);
                // A bf16 keeps to 32 binades, so that the exact sum fits.
                let bits = if dtype == DType::BF16 { (bits & 0x8fff) + 0x3800 } else { bits };
                Scalar::from_bytes(dtype, &bits.to_le_bytes())
            });
            let [Some((a, p)), Some((b, q)), Some((c, r))] = operands.map(exactly) else { continue };
            let least = r.min(p + q);
            let sum = ((a * b) << (p + q - least)) + (c << (r - least));
            let expected = nearest((sum, least), dtype) | u128::from(sum < 0) << 15;
            let got = bits(Scalar::apply(Op::Fma, &operands).unwrap());
            assert_eq!(if sum == 0 { got & 0x7fff } else { got }, expected, "{operands:?}");
        }
    }
}

#[test]
fn half_precision_nextafter_steps_by_one_value() {
    for size in 0..0x7f80u16 {
        let [low, high] = [size, size + 1].map(bf16::from_bits);
        assert_eq!(apply::<_, bf16>(Op::NextAfter, &[-low, bf16::NEG_INFINITY]), -high);
        assert_eq!(apply::<_, bf16>(Op::NextAfter, &[high, -high]).to_bits(), size);
    }
    for size in 0..0x7c00u16 {
        let [low, high] = [size, size + 1].map(f16::from_bits);
        assert_eq!(apply::<_, f16>(Op::NextAfter, &[low, f16::INFINITY]), high);
        assert_eq!(apply::<_, f16>(Op::NextAfter, &[-high, high]).to_bits(), size | 0x8000);
    }
}
