//! The slopes of elementwise functions, as terms. They are the last column of `sateen_math::operations!`.

use std::cell::RefCell;
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LOG2_E, LOG10_E, PI};

use sateen_math::{DType, Op, Pointwise, Scalar};
use sateen_plan::Result;
use sateen_plan::function::Operation;

use crate::node::Term;

/// The derivative of `op` by the operand with this number, in the operands' compute dtype. `None` stands for 0.
pub(super) fn slope(op: Op, operands: &[Term], operand: usize) -> Result<Option<Term>> {
    let dtype = operands[0].dtype().compute();
    let terms = operands.iter().map(|term| term.cast(dtype)).collect::<Result<_>>()?;
    let formula = Formula { terms: RefCell::new(terms), dtype };
    let operands = [0, 1, 2].map(|index| Value { formula: &formula, index });
    Ok(from_table(op, operands, operand).map(Value::term))
}

/// `a * b`, but 0 if either is 0, even where the other is infinite or NaN. The dtypes promote.
pub(super) fn strong_product(a: &Term, b: &Term) -> Result<Term> {
    let dtype = Term::result_type(&[a, b]).unwrap_or(a.dtype());
    let (a, b) = (a.cast(dtype)?, b.cast(dtype)?);
    let is = |number: f64| b.operation() == Some(&Operation::Constant(Scalar::new(number).cast(dtype)));
    match (is(1.0), is(-1.0)) {
        (true, _) => Ok(a),
        (_, true) => a.unary(Op::Negative),
        _ => Term::function("grad", Pointwise::StrongProduct, [a, b], dtype),
    }
}

/// The terms of one slope, so that each can be named by a small `Copy` value and the table reads as arithmetic.
struct Formula {
    terms: RefCell<Vec<Term>>,
    dtype: DType,
}

#[derive(Clone, Copy)]
struct Value<'f> {
    formula: &'f Formula,
    index: usize,
}

impl<'f> Value<'f> {
    fn term(self) -> Term {
        self.formula.terms.borrow()[self.index].clone()
    }

    /// Another value of the same formula.
    fn beside(self, term: Result<Term>) -> Value<'f> {
        let mut terms = self.formula.terms.borrow_mut();
        terms.push(term.expect("a slope applies each function to a dtype that it takes"));
        Value { index: terms.len() - 1, ..self }
    }

    fn apply(op: Op, operands: &[Value<'f>]) -> Value<'f> {
        let terms: Vec<Term> = operands.iter().map(|operand| operand.term()).collect();
        operands[0].beside(Term::apply(op, &terms.iter().collect::<Vec<_>>()))
    }

    /// `a` where this holds, else `b`.
    fn select(self, a: impl Operand<'f>, b: impl Operand<'f>) -> Value<'f> {
        self.beside(self.term().select(&a.like(self).term(), &b.like(self).term()))
    }
}

/// A value or a number.
trait Operand<'f> {
    fn like(self, other: Value<'f>) -> Value<'f>;
}

impl<'f> Operand<'f> for Value<'f> {
    fn like(self, _: Value<'f>) -> Value<'f> {
        self
    }
}

impl<'f> Operand<'f> for f64 {
    fn like(self, other: Value<'f>) -> Value<'f> {
        other.beside(Ok(Term::constant(Scalar::new(self).cast(other.formula.dtype))))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident;)*) => {$(
        impl<'f, B: Operand<'f>> std::ops::$trait<B> for Value<'f> {
            type Output = Value<'f>;
            fn $method(self, other: B) -> Value<'f> {
                Value::apply(Op::$op, &[self, other.like(self)])
            }
        }

        impl<'f> std::ops::$trait<Value<'f>> for f64 {
            type Output = Value<'f>;
            fn $method(self, other: Value<'f>) -> Value<'f> {
                Value::apply(Op::$op, &[self.like(other), other])
            }
        }
    )*};
}

operators! {
    Add add Add;
    Sub sub Subtract;
    Mul mul Multiply;
    Div div Divide;
}

impl<'f> std::ops::Neg for Value<'f> {
    type Output = Value<'f>;
    fn neg(self) -> Value<'f> {
        negative(self)
    }
}

macro_rules! table {
    ($($(#[$doc:meta])* $op:ident $name:ident($first:ident $(, $other:ident)*): $class:ident -> $yields:ident,
       [$cost:literal, $($kind:ident: $formula:path),+ $(; $($slope:expr),+)?];)*) => {
        $(
            #[allow(dead_code)]
            fn $name<'f>($first: Value<'f> $(, $other: impl Operand<'f>)*) -> Value<'f> {
                Value::apply(Op::$op, &[$first $(, $other.like($first))*])
            }
        )*

        #[allow(unused_variables)]
        fn from_table<'f>(op: Op, operands: [Value<'f>; 3], operand: usize) -> Option<Value<'f>> {
            match op {
                $(Op::$op => {
                    let [$first, $($other,)* ..] = operands;
                    let slopes: &[&dyn Fn() -> Value<'f>] = &[$($(&|| Operand::like($slope, $first)),+)?];
                    slopes.get(operand).map(|slope| slope())
                })*
            }
        }
    };
}
sateen_math::operations!(table);

fn strong<'f>(a: Value<'f>, b: Value<'f>) -> Value<'f> {
    a.beside(strong_product(&a.term(), &b.term()))
}

/// 1 where `a > b`, 0 where `a < b`, and otherwise ½.
fn above<'f>(a: Value<'f>, b: Value<'f>) -> Value<'f> {
    a.beside(Term::function("grad", Pointwise::Above, [a.term(), b.term()], a.formula.dtype))
}

/// `x`, with 1 in place of 0.
fn nonzero(x: Value<'_>) -> Value<'_> {
    equal(x, 0.0).select(1.0, x)
}

/// `a - b`, which is 0 for equal infinities too.
fn gap<'f>(a: Value<'f>, b: Value<'f>) -> Value<'f> {
    bitwise_and(equal(a, b), isinf(a)).select(0.0, a - b)
}

/// `sqrt(1 + x²)`: the secant of the angle whose tangent is `x`.
fn secant(x: Value<'_>) -> Value<'_> {
    if x.formula.dtype.is_complex() { sqrt(1.0 + square(x)) } else { hypot(x, 1.0) }
}

fn fast_tanh_slope(x: Value<'_>) -> Value<'_> {
    let squared = minimum(square(x), 9.0);
    square((9.0 - squared) / (9.0 + 3.0 * squared))
}

/// The derivative of `lgamma`. It is made of the table's functions, so it has derivatives too.
///
/// Below ½ it is reflected. The recurrence ψ(x) = ψ(x + 1) − 1/x then takes it past 10, where Stirling's series serves.
fn digamma(x: Value<'_>) -> Value<'_> {
    const SHIFT: u8 = 10;
    /// B(2k) / 2k, for the Bernoulli numbers B and k from 1.
    const SERIES: [f64; 7] =
        [1.0 / 12.0, -1.0 / 120.0, 1.0 / 252.0, -1.0 / 240.0, 1.0 / 132.0, -691.0 / 32760.0, 1.0 / 12.0];
    let is_reflected = less(x, 0.5);
    let positive = is_reflected.select(1.0 - x, x);
    let large = positive + f64::from(SHIFT);
    let step = square(reciprocal(large));
    let series = SERIES.iter().rev().fold(0.0.like(x), |sum, &term| (sum + term) * step);
    let shifted =
        (0..SHIFT).rev().fold(0.5 / large + series, |sum, shift| sum + reciprocal(positive + f64::from(shift)));
    log(large) - shifted - is_reflected.select(PI / tan(PI * (x - round(x))), 0.0)
}
