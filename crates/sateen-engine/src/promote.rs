//! NumPy 2's rules for the dtype that mixed operands are computed in, and for the arrays that a result may go to.

use sateen_math::{DType, Kind, Op};
use sateen_plan::{Result, ensure};

fn sized(kind: Kind, size: usize) -> Option<DType> {
    DType::ALL.iter().copied().find(|&dtype| dtype.kind() == kind && dtype.size() == size && dtype != DType::BF16)
}

/// The complex dtype whose parts hold the values of a real float.
pub fn complex_of(real: DType) -> DType {
    match real.real() {
        DType::F16 => DType::Complex32,
        DType::F64 => DType::Complex128,
        _ => DType::Complex64,
    }
}

/// The dtype that a maths function computes `dtype` in: `f16` for 8 bits, `f32` for 16, and `f64` for wider integers.
pub fn float_of(dtype: DType) -> DType {
    match dtype.size() {
        _ if dtype.is_float() => dtype,
        1 => DType::F16,
        2 => DType::F32,
        _ => DType::F64,
    }
}

/// The least dtype that holds the values of both; `f64` where no integer does.
#[inline]
pub fn promote(a: DType, b: DType) -> DType {
    if a == b { a } else { promote_unlike(a, b) }
}

fn promote_unlike(a: DType, b: DType) -> DType {
    let (low, high) = if (a.kind(), a.size()) <= (b.kind(), b.size()) { (a, b) } else { (b, a) };
    match (low.kind(), high.kind()) {
        (Kind::Bool, _) => high,
        (Kind::Unsigned, Kind::Signed) if low.size() >= high.size() => {
            sized(Kind::Signed, 2 * low.size()).unwrap_or(DType::F64)
        }
        (_, Kind::Unsigned | Kind::Signed) => high,
        (_, Kind::Complex) => complex_of(promote(low.real(), high.real())),
        (Kind::Real, _) if low.size() == high.size() => DType::F32,
        (Kind::Real, _) => high,
        _ if low.size() < high.size() => high,
        _ => float_of(low),
    }
}

/// The dtype of an array of `strong` with a number that has no dtype of its own, and is held as `weak`. The array's
/// dtype stands unless the number is of a higher kind.
#[inline]
pub fn promote_weak(strong: DType, weak: DType) -> DType {
    match (strong.kind(), weak.kind()) {
        (Kind::Bool, _) | (Kind::Signed | Kind::Unsigned, Kind::Real | Kind::Complex) => weak,
        (Kind::Real, Kind::Complex) => complex_of(strong),
        _ => strong,
    }
}

/// The dtype of operands together, given each one's dtype and whether it is weak. `None` if there are none.
pub fn result_type(operands: impl IntoIterator<Item = (DType, bool)>) -> Option<DType> {
    let (mut strong, mut weak) = (None, None);
    for (dtype, is_weak) in operands {
        let so_far: &mut Option<DType> = if is_weak { &mut weak } else { &mut strong };
        *so_far = Some(match *so_far {
            Some(other) if is_weak && other.is_integer() && dtype.is_integer() && other != dtype => DType::U64,
            Some(other) => promote(other, dtype),
            None => dtype,
        });
    }
    strong.zip(weak).map(|(strong, weak)| promote_weak(strong, weak)).or(strong).or(weak)
}

/// Whether `op` computes in `dtype` when all its operands have it. Truth values are divided as `int8`.
#[inline]
pub fn computes_in(op: Op, dtype: DType) -> bool {
    op.takes(dtype) && !(dtype == DType::Bool && matches!(op, Op::FloorDivide | Op::Remainder))
}

/// The dtype that `op` computes in when its operands promote to `dtype`; `None` if it takes no such operands.
#[inline]
pub fn operand_type(op: Op, dtype: DType) -> Option<DType> {
    let candidate = match dtype {
        _ if computes_in(op, dtype) => dtype,
        // An operation on truth values alone takes any value's truth.
        _ if !op.takes(DType::I8) && !op.takes(DType::F32) => DType::Bool,
        DType::Bool if matches!(op, Op::Negative | Op::Subtract) => return None,
        DType::Bool if op.takes(DType::I8) => DType::I8,
        _ if op == Op::Divide => DType::F64,
        _ => float_of(dtype),
    };
    op.takes(candidate).then_some(candidate)
}

/// Whether every value of `from` is a value of `to`, or as near as promotion gets.
pub fn can_cast(from: DType, to: DType) -> bool {
    promote(from, to) == to
}

/// Refuses to write a result of `from` to an array of a lower kind, as `out=`, in-place operators and Rust's `assign`
/// would. A `weak` integer goes to any integer dtype that holds it.
#[inline]
pub fn check_write(name: &str, from: DType, weak: bool, to: DType) -> Result<()> {
    let fits = from.kind() <= to.kind() || (weak && from.is_integer() && to.is_integer());
    ensure!(fits, DType, "{name}: cannot write a {from} result to an array of {to}; cast it first");
    Ok(())
}
