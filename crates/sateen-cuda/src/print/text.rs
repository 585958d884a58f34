//! Lines of C++, and its names for types and constants.

pub(super) use sateen_code::{Text, put};
use sateen_math::{Complex, DType, Scalar};

/// Writes out `lines` for each of `slots`, as the constant `s`. That compiles quicker than a loop to unroll.
pub fn for_slots(text: &mut Text, slots: impl IntoIterator<Item = usize>, lines: &str) {
    let statements = lines.trim_end().replace('\n', " ");
    slots.into_iter().for_each(|slot| put!(text, "{{ enum {{ s = {slot} }}; {statements} }}"));
}

/// The type of a value in registers.
pub fn type_of(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "bool",
        DType::I8 => "i8",
        DType::I16 => "i16",
        DType::I32 => "i32",
        DType::I64 => "i64",
        DType::U8 => "u8",
        DType::U16 => "u16",
        DType::U32 => "u32",
        DType::U64 => "u64",
        DType::BF16 => "bf16",
        DType::F16 => "f16",
        DType::F32 => "f32",
        DType::F64 => "f64",
        DType::Complex32 => "c32",
        DType::Complex64 => "c64",
        DType::Complex128 => "c128",
        other => unreachable!("{other} has no CUDA type"),
    }
}

/// The type of an element in memory.
pub fn stored_type_of(dtype: DType) -> &'static str {
    if dtype == DType::Bool { "flag" } else { type_of(dtype) }
}

/// An expression with exactly the bits of `value`, which has a compute dtype.
pub fn literal(value: Scalar) -> String {
    let name = type_of(value.dtype());
    match value.dtype() {
        DType::Bool => value.to::<bool>().to_string(),
        DType::I32 | DType::I64 if value.to::<i64>().unsigned_abs() < 1 << 16 => {
            format!("{name}({})", value.to::<i64>())
        }
        DType::F32 if value.to::<f32>().is_normal() => hexadecimal(value.to()) + "f",
        DType::F64 if value.to::<f64>().is_normal() => hexadecimal(value.to()),
        DType::F32 => format!("as<f32>({:#x}u)", value.to::<f32>().to_bits()),
        DType::F64 => format!("as<f64>({:#x}ull)", value.to::<f64>().to_bits()),
        DType::Complex64 | DType::Complex128 => {
            let Complex { re, im } = value.to::<Complex<f64>>();
            let [re, im] = [re, im].map(|part| literal(Scalar::new(part).cast(value.dtype().real())));
            format!("{name}{{{re}, {im}}}")
        }
        _ => format!("{name}({:#x}ull)", u128::from_le_bytes(value.to_bytes())),
    }
}

fn hexadecimal(normal: f64) -> String {
    let (bits, sign) = (normal.abs().to_bits(), if normal < 0.0 { "-" } else { "" });
    let fraction = format!("{:013x}", bits & ((1 << 52) - 1));
    format!("{sign}0x1.{}p{}", fraction.trim_end_matches('0'), (bits >> 52) as i64 - 1023)
}

/// Joins expressions with `separator`, or gives `empty` if there are none.
pub fn joined(parts: impl IntoIterator<Item = String>, separator: &str, empty: &str) -> String {
    parts.into_iter().reduce(|all, part| all + separator + &part).unwrap_or_else(|| empty.into())
}

/// Joins expressions with commas.
pub fn list(parts: impl IntoIterator<Item = String>) -> String {
    joined(parts, ", ", "")
}
