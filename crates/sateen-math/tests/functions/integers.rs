//! Integer functions, against arithmetic in `i128`.

use sateen_math::digests::operand;
use sateen_math::{DType, Kind, Op, Scalar};

fn expected(op: Op, [a, b, c]: [i128; 3], width: i128) -> i128 {
    let quotient = if b == 0 { 0 } else { (a * b.signum()).div_euclid(b.abs()) };
    match op {
        Op::Positive | Op::Conj | Op::Real | Op::Ceil | Op::Floor | Op::Trunc | Op::Round | Op::RoundAway => a,
        Op::Imag | Op::IsNan | Op::IsInf => 0,
        Op::IsFinite => 1,
        Op::Negative => -a,
        Op::Abs => a.abs(),
        Op::Sign => a.signum(),
        Op::Square => a.wrapping_mul(a),
        Op::OneMinus => 1 - a,
        Op::Add => a + b,
        Op::Subtract => a - b,
        Op::Multiply => a.wrapping_mul(b),
        Op::Fma => a.wrapping_mul(b).wrapping_add(c),
        Op::FloorDivide => quotient,
        Op::Remainder => (a - quotient * b) * i128::from(b != 0),
        Op::Pow if b < 0 => a.pow((b & 1) as u32) * i128::from(a.abs() == 1),
        Op::Pow => a
            .wrapping_pow(1 << 31)
            .wrapping_pow(2)
            .wrapping_pow((b >> 32) as u32)
            .wrapping_mul(a.wrapping_pow(b as u32)),
        Op::Minimum => a.min(b),
        Op::Maximum => a.max(b),
        Op::Clip => a.max(b).min(c),
        Op::BitwiseAnd => a & b,
        Op::BitwiseOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::BitwiseInvert => !a,
        Op::BitwiseLeftShift => a << if (0..width).contains(&b) { b } else { 64 },
        Op::BitwiseRightShift => a >> if (0..width).contains(&b) { b } else { 64 },
        Op::Equal => (a == b).into(),
        Op::NotEqual => (a != b).into(),
        Op::Less => (a < b).into(),
        Op::LessEqual => (a <= b).into(),
        Op::Greater => (a > b).into(),
        Op::GreaterEqual => (a >= b).into(),
        Op::LogicalAnd => (a != 0 && b != 0).into(),
        Op::LogicalOr => (a != 0 || b != 0).into(),
        Op::LogicalXor => ((a != 0) != (b != 0)).into(),
        Op::LogicalNot => (a == 0).into(),
        Op::SignBit => (a < 0).into(),
        _ => panic!("{} takes integers, so it needs a line here", op.name()),
    }
}

#[test]
fn integer_functions_wrap_and_never_trap() {
    for &dtype in DType::ALL.iter().filter(|dtype| dtype.is_integer()) {
        let value = |x: Scalar| if dtype.kind() == Kind::Signed { x.to::<i64>().into() } else { x.to::<u64>().into() };
        for &op in Op::ALL.iter().filter(|op| op.takes(dtype)) {
            for index in 0..2000 {
                let operands = [0, 1, 2].map(|position| operand(dtype, position, index));
                let wide = expected(op, operands.map(value), 8 * dtype.size() as i128);
                let wrapped = Scalar::from_bytes(op.result(dtype).unwrap(), &wide.to_le_bytes());
                assert_eq!(Scalar::apply(op, &operands[..op.arity()]), Some(wrapped), "{} {operands:?}", op.name());
            }
        }
    }
}

#[test]
fn bools_act_as_0_and_1() {
    for &op in Op::ALL.iter().filter(|&&op| op.takes(DType::Bool) && op != Op::BitwiseInvert) {
        for choice in 0..8 {
            let operands = [1, 2, 4].map(|bit| choice & bit != 0);
            let truth = expected(op, operands.map(i128::from), 8) != 0;
            assert_eq!(crate::apply::<_, bool>(op, &operands[..op.arity()]), truth, "{} {operands:?}", op.name());
        }
    }
}
