//! The definitions that any program may use. Each is there only where it is named: parsing them all would add a tenth to
//! a simple kernel's time in the compiler.

use rustc_hash::FxHashSet;

macro_rules! parts {
    ($($file:literal: $($name:ident)*;)*) => {
        &[$((include_str!(concat!("../cu/prelude/", $file, ".cu")), &[$(stringify!($name)),*])),*]
    };
}

/// Each part, and the names that call for it. One with no names is always there. A part may use those before it.
const PARTS: &[(&str, &[&str])] = parts! {
    "types":;
    "start":;
    "floats": select fused root magnitude;
    "reciprocal": normal_reciprocal;
    "rounding": round_nearest round_down round_up round_zero truncate_i32 truncate_u32 truncate_i64 truncate_u64;
    "integers": multiply_high leading_zeros;
    "extremes": lesser greater;
    "conversions": widen narrow to_f16 to_bf16;
    "run":;
    "packed": Chunk flag i8 u8 i16 u16 f16 bf16 c32;
    "divisor": Divisor ShortDivisor;
};

fn words(source: &str) -> impl Iterator<Item = &str> {
    source.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}

/// The parts that `source` needs, and then `source` itself.
pub fn before(source: &str) -> String {
    let (mut named, mut parts) = (words(source).collect::<FxHashSet<_>>(), vec![source]);
    for &(part, names) in PARTS.iter().rev() {
        if names.is_empty() || names.iter().any(|name| named.contains(name)) {
            named.extend(words(part));
            parts.push(part);
        }
    }
    parts.reverse();
    parts.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_comes_only_with_its_names_and_brings_the_parts_that_it_uses() {
        assert!(!before("Run<f32, 4, 16> selected;").contains("asm(\""));
        let narrow = before("Run<u8, 4, 4> bytes;");
        assert!(narrow.contains("ALIGN, true>") && narrow.contains("void narrow(") && !narrow.contains("mul.hi"));
        assert!(before("Divisor<i64, u64> extent;").contains("mul.hi"));
    }
}
