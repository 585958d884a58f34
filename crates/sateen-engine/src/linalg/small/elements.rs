//! Small matrices as a term for each element.

use sateen_math::{DType, Op};

use crate::linalg::value::Value;

/// A batch of matrices, as a batch of `1 × 1` matrices for each element.
pub type Elements = Vec<Vec<Value>>;

pub fn from_fn([rows, columns]: [usize; 2], element: impl Fn(usize, usize) -> Value) -> Elements {
    (0..rows).map(|i| (0..columns).map(|j| element(i, j)).collect()).collect()
}

pub fn joined(a: &Elements) -> Value {
    Value::join(&Vec::from_iter(a.iter().map(|row| Value::join(row, -1))), -2)
}

/// Exchanges `a` and `b` where `mask` is true.
pub fn exchange(mask: &Value, a: &mut Value, b: &mut Value) {
    (*a, *b) = (mask.select(b, a), mask.select(a, b));
}

/// The greatest magnitude of any part of one or more elements, or NaN.
fn largest<'v>(elements: impl IntoIterator<Item = &'v Value>) -> Value {
    let sizes = elements.into_iter().flat_map(Value::parts).map(|part| part.abs());
    sizes.reduce(|a, b| a.binary(Op::Maximum, &b)).expect("there is an element")
}

/// Whether any of the elements is NaN or infinite.
pub fn is_spoilt<'v>(elements: impl IntoIterator<Item = &'v Value>) -> Value {
    largest(elements).unary(Op::IsFinite).unary(Op::LogicalNot)
}

/// A normal power of two near the greatest of the elements, whose reciprocal is normal too.
pub fn unit_of<'v>(elements: impl IntoIterator<Item = &'v Value>, dtype: DType) -> Value {
    let (exponent, most) = (largest(elements).unary(Op::Logb), if dtype.real() == DType::F32 { 126.0 } else { 1022.0 });
    exponent.binary(Op::Maximum, &exponent.number(-most)).binary(Op::Minimum, &exponent.number(most)).unary(Op::Exp2)
}

/// `sum` and the real part of `conj(x) × y`.
pub fn plus_overlap(sum: Value, x: &Value, y: &Value) -> Value {
    x.parts().iter().zip(y.parts()).fold(sum, |sum, (x, y)| sum.plus_product(x, &y))
}
