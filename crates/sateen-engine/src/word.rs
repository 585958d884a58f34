//! Arithmetic on two numbers that takes one instruction, which is most of what a script's loop over elements does.
//!
//! It has the bits of [`apply_to_numbers`](crate::apply_to_numbers), and gives `None` for whatever it leaves to that.

use std::hint::black_box;
use std::ops::{Add, Div, Mul, Sub};

use sateen_math::{DType, Kind, Op, Scalar};

use crate::DefaultMode;

/// A real number in a register. One that is [weak](crate::Term::weak) takes the other operand's dtype.
#[derive(Clone, Copy)]
pub enum Word {
    /// An integer of any dtype but `u64`, or with none a weak one.
    Whole(i64, Option<DType>),
    /// An `f32`.
    Single(f32),
    /// An `f64`.
    Double(f64),
    /// A weak float.
    Weak(f64),
}

impl Word {
    /// The value, which is not weak, if a word can hold its dtype.
    #[inline(always)]
    pub fn of(value: &Scalar) -> Option<Word> {
        Some(match value.dtype() {
            DType::F64 => Word::Double(value.to()),
            DType::I64 => Word::Whole(value.to(), Some(DType::I64)),
            DType::F32 => Word::Single(value.to()),
            dtype if dtype.is_integer() && dtype != DType::U64 => {
                Word::Whole(wrapped(u128::from_le_bytes(value.to_bytes()) as i64, dtype), Some(dtype))
            }
            _ => return None,
        })
    }

    /// `a op b`, where at most one of them is weak.
    #[inline(always)]
    pub fn apply(op: Op, a: Word, b: Word) -> Option<Scalar> {
        match (a, b) {
            (Word::Whole(a, first), Word::Whole(b, second)) if op != Op::Divide => {
                let dtype = first.or(second).filter(|&dtype| second.is_none_or(|second| second == dtype))?;
                let fit = dtype == DType::I64 || (wrapped(a, dtype), wrapped(b, dtype)) == (a, b);
                if fit { of_integers(op, a, b, dtype) } else { None }
            }
            (Word::Single(_), _) | (_, Word::Single(_)) => {
                let _mode = DefaultMode::enter();
                of_floats(op, a.single()?, b.single()?)
            }
            _ => {
                let _mode = DefaultMode::enter();
                of_floats(op, a.double()?, b.double()?)
            }
        }
    }

    // The compiler knows of no floating-point mode. Without `black_box`, it could move the work out of the guard's scope.
    #[inline(always)]
    fn single(self) -> Option<f32> {
        match self {
            Word::Single(value) => Some(black_box(value)),
            Word::Whole(value, None) => Some(black_box(value) as f32),
            Word::Weak(value) => Some(black_box(value) as f32),
            _ => None,
        }
    }

    #[inline(always)]
    fn double(self) -> Option<f64> {
        match self {
            Word::Double(value) | Word::Weak(value) => Some(black_box(value)),
            Word::Whole(value, _) => Some(black_box(value) as f64),
            Word::Single(_) => None,
        }
    }
}

/// The value of an integer dtype that has the low bits of `value`.
#[inline(always)]
fn wrapped(value: i64, dtype: DType) -> i64 {
    let spare = 64 - 8 * dtype.size();
    if dtype.kind() == Kind::Signed { value << spare >> spare } else { ((value as u64) << spare >> spare) as i64 }
}

#[inline(always)]
fn of_integers(op: Op, a: i64, b: i64, dtype: DType) -> Option<Scalar> {
    let is_a_shift = (b as u64) < 8 * dtype.size() as u64;
    let result = match op {
        Op::Add => a.wrapping_add(b),
        Op::Subtract => a.wrapping_sub(b),
        Op::Multiply => a.wrapping_mul(b),
        Op::FloorDivide if b > 0 => a.div_euclid(b),
        Op::Remainder if b > 0 => a.rem_euclid(b),
        Op::BitwiseAnd => a & b,
        Op::BitwiseOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::BitwiseLeftShift if is_a_shift => a << b,
        Op::BitwiseRightShift if is_a_shift => a >> b,
        _ => return compare(op, a, b).map(Scalar::new),
    };
    Some(match dtype {
        DType::I64 => Scalar::new(result),
        DType::U32 => Scalar::new(result as u32),
        _ => Scalar::new(result as i32).narrow(dtype),
    })
}

#[inline(always)]
fn of_floats<T>(op: Op, a: T, b: T) -> Option<Scalar>
where
    T: Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T> + PartialOrd + Into<Scalar>,
{
    let result = match op {
        Op::Add => a + b,
        Op::Subtract => a - b,
        Op::Multiply => a * b,
        Op::Divide => a / b,
        _ => return compare(op, a, b).map(|truth| Scalar::new(black_box(truth))),
    };
    Some(black_box(result).into())
}

#[inline(always)]
fn compare<T: PartialOrd>(op: Op, a: T, b: T) -> Option<bool> {
    Some(match op {
        Op::Less => a < b,
        Op::LessEqual => a <= b,
        Op::Equal => a == b,
        Op::NotEqual => a != b,
        Op::Greater => a > b,
        Op::GreaterEqual => a >= b,
        _ => return None,
    })
}
