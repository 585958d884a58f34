//! What differs between C and Rust. Assignments, `if (…)`, `while (…)`, `return` and arithmetic on indices are alike.

use sateen_code::Text;
use sateen_math::lane::{Binary, Rounding, Unary};
use sateen_math::{DType, Scalar};

use sateen_plan::task::Matmul;

use crate::Interface;

/// The type of a variable.
#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    /// Any dtype but the 16-bit floats and their complex one.
    Value(DType),
    /// A signed count of elements or bytes.
    Index,
    /// A pointer to bytes.
    Address,
    Pointer(DType),
}

/// Each method gives a statement, an expression or a declaration.
pub trait Syntax {
    /// The whole text, around the `definitions`. Those include `@run(scratch, ports…)` and `@check()`.
    fn file(&self, interface: &Interface<'_>, description: &Text, definitions: &Text) -> String;

    /// The first line of a function.
    fn heading(&self, name: &str, parameters: &[(String, Type)], result: Option<Type>) -> String;
    /// The function `name()`, which points to a constant array. It has one entry or more.
    fn table(&self, text: &mut Text, name: &str, entries: &[Scalar]);
    fn define(&self, name: &str, kind: Type, value: &str, is_mutable: bool) -> String;
    /// A local array of zeros, and what points to its first element.
    fn array(&self, name: &str, dtype: DType, length: usize) -> String;
    fn start_of(&self, array: &str) -> String;
    /// The address `name` of memory for so many `u64`s, which holds nothing yet.
    fn memory(&self, name: &str, words: usize) -> String;
    /// Keeps the compiler from warning that a variable is not used.
    fn ignore(&self, name: &str) -> String;
    /// The first line of a loop of `index` from 0 up to `count`, and of one with no end.
    fn counting(&self, index: &str, count: &str) -> String;
    fn forever(&self) -> &'static str;

    /// The element at an index from a pointer, to read or to assign.
    fn element(&self, pointer: &str, index: &str) -> String;
    /// Between integers, or between pointers.
    fn cast(&self, value: &str, to: Type) -> String;
    /// A real value or a `bool`.
    fn literal(&self, value: Scalar) -> String;
    fn pair(&self, dtype: DType, re: &str, im: &str) -> String;
    fn unary(&self, primitive: Unary, from: DType, to: DType, a: &str) -> String;
    fn binary(&self, primitive: Binary, dtype: DType, a: &str, b: &str) -> String;
    fn round(&self, rounding: Rounding, dtype: DType, a: &str) -> String;
    /// `fma` or `sqrt`.
    fn exact(&self, function: &str, dtype: DType, operands: &str) -> String;
    fn select(&self, mask: &str, a: &str, b: &str) -> String;
    /// From the bits of a 16-bit float to an `f32`, and back with rounding.
    fn widen(&self, dtype: DType, bits: &str) -> String;
    fn narrow(&self, dtype: DType, value: &str) -> String;
    /// How many neighbouring columns of an `f32` product of one block the prelude's `chains` does at once, if any.
    fn chained_columns(&self, product: &Matmul) -> Option<usize>;
    /// A call of that function, for so many terms and columns. It takes `sums, a, a_step, b, b_step`.
    fn chains(&self, terms: usize, columns: usize, operands: &str) -> String;
}

/// The dtype's name within those of functions, which for a real one is also its type in Rust.
pub fn suffix(dtype: DType) -> String {
    match dtype {
        DType::Bool => "bool".into(),
        DType::BF16 => "bf16".into(),
        _ => format!("{}{}", &dtype.name()[..1], 8 * dtype.size()),
    }
}

/// The unsigned integers of the size of a dtype's part.
pub fn unsigned(dtype: DType) -> DType {
    [DType::U8, DType::U16, DType::U32, DType::U64][dtype.real().size().ilog2() as usize]
}

/// What each part of an element is in memory.
pub fn stored(dtype: DType) -> DType {
    if matches!(dtype.real(), DType::Bool | DType::F16 | DType::BF16) { unsigned(dtype) } else { dtype.real() }
}

/// The bits of a real dtype's infinity, or all ones if it has none.
pub fn infinity(dtype: DType) -> Scalar {
    Scalar::new(if dtype.is_float() { sateen_plan::order::infinity(dtype) } else { u64::MAX })
}

/// A finite float in the fewest digits that give it back, with a point or an exponent.
pub fn digits(value: Scalar) -> String {
    if value.dtype() == DType::F32 { format!("{:?}", value.to::<f32>()) } else { format!("{:?}", value.to::<f64>()) }
}

/// Adds the entries of a table, a few to a line.
pub fn rows(text: &mut Text, entries: &[Scalar], literal: impl Fn(Scalar) -> String) {
    for row in entries.chunks(if entries[0].dtype().size() > 4 { 4 } else { 6 }) {
        text.line(Vec::from_iter(row.iter().map(|&entry| literal(entry))).join(", ") + ",");
    }
}
