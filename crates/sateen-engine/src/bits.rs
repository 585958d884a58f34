//! The bits of real values, as the host reads them from an array's bytes.

use sateen_math::DType;

/// The little-endian value of up to 8 bytes.
#[inline(always)]
pub fn of(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// The bits of a real float dtype's infinity. A greater magnitude is a NaN.
#[inline(always)]
pub fn infinity(dtype: DType) -> u64 {
    match dtype {
        DType::BF16 => 0x7f80,
        DType::F16 => 0x7c00,
        DType::F32 => f32::INFINITY.to_bits().into(),
        _ => f64::INFINITY.to_bits(),
    }
}
