//! Terms with operators, so that a formula of matrices reads as one. A mistake travels in the value.

use std::ops::{Add, BitOr, Div, Mul, Neg, Range, Sub};

use sateen_math::{DType, Op, Scalar};
use sateen_plan::Result;

use crate::node::Term;
use crate::term::{IndexMode, Over};
use crate::views::Views;

#[derive(Clone)]
pub(crate) struct Value(pub Result<Term>);

impl From<&Term> for Value {
    fn from(term: &Term) -> Value {
        Value(Ok(term.clone()))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        operators!(@each $trait $method $op: Value, Value; Value, &Value; &Value, Value; &Value, &Value);
    )*};
    (@each $trait:ident $method:ident $op:ident: $($left:ty, $right:ty);*) => {$(
        impl $trait<$right> for $left {
            type Output = Value;

            fn $method(self, other: $right) -> Value {
                self.binary(Op::$op, &other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, BitOr bitor BitwiseOr);

impl Neg for &Value {
    type Output = Value;

    fn neg(self) -> Value {
        self.unary(Op::Negative)
    }
}

/// The extents of each matrix.
pub(crate) fn extents(term: &Term) -> [usize; 2] {
    *term.shape().last_chunk().expect("it has matrices")
}

/// The shape of the batch, and then these extents.
pub(crate) fn batched(term: &Term, last: &[usize]) -> Vec<usize> {
    [&term.shape()[..term.rank() - 2], last].concat()
}

/// The gap between 1 and the next number of a dtype's parts, which have 32 or 64 bits.
pub(crate) fn epsilon(dtype: DType) -> f64 {
    if dtype.real() == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON }
}

pub(crate) fn terms(values: impl IntoIterator<Item = Value>) -> Result<Vec<Term>> {
    values.into_iter().map(|value| value.0).collect()
}

impl Value {
    pub fn term(&self) -> Result<&Term> {
        self.0.as_ref().map_err(Clone::clone)
    }

    pub fn map(&self, change: impl FnOnce(&Term) -> Result<Term>) -> Value {
        Value(self.term().and_then(change))
    }

    pub fn unary(&self, op: Op) -> Value {
        self.map(|term| term.unary(op))
    }

    pub fn binary(&self, op: Op, other: &Value) -> Value {
        self.map(|term| term.binary(op, other.term()?))
    }

    /// A constant of the dtype of this value's parts.
    pub fn number(&self, number: f64) -> Value {
        self.map(|term| Ok(Term::constant(Scalar::new(number).cast(term.dtype().real()))))
    }

    pub fn is_zero(&self) -> Value {
        self.binary(Op::Equal, &self.number(0.0))
    }

    pub fn select(&self, yes: &Value, no: &Value) -> Value {
        self.map(|mask| mask.select(yes.term()?, no.term()?))
    }

    /// `number` where `mask` is true, and else this value.
    pub fn or_where(&self, mask: &Value, number: f64) -> Value {
        mask.select(&self.number(number), self)
    }

    /// `self + a × b`, rounded once.
    pub fn plus_product(&self, a: &Value, b: &Value) -> Value {
        self.map(|sum| Term::apply(Op::Fma, &[a.term()?, b.term()?, sum]))
    }

    fn if_complex(&self, op: Op) -> Value {
        self.map(|term| if term.dtype().is_complex() { term.unary(op) } else { Ok(term.clone()) })
    }

    pub fn conj(&self) -> Value {
        self.if_complex(Op::Conj)
    }

    pub fn real(&self) -> Value {
        self.if_complex(Op::Real)
    }

    pub fn abs(&self) -> Value {
        self.unary(Op::Abs)
    }

    /// The real part, and the imaginary one if there is one.
    pub fn parts(&self) -> Vec<Value> {
        let is_complex = self.0.as_ref().is_ok_and(|term| term.dtype().is_complex());
        [self.real()].into_iter().chain(is_complex.then(|| self.unary(Op::Imag))).collect()
    }

    pub fn cast(&self, dtype: DType) -> Value {
        self.map(|term| term.cast(dtype))
    }

    pub fn transpose(&self) -> Value {
        self.map(Term::matrix_transpose)
    }

    pub fn adjoint(&self) -> Value {
        self.transpose().conj()
    }

    /// The matrix product.
    pub fn dot(&self, other: &Value) -> Value {
        self.map(|term| term.matmul(other.term()?, true, None))
    }

    pub fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Value {
        self.map(|term| term.narrow(-2, rows.start, rows.len())?.narrow(-1, columns.start, columns.len()))
    }

    /// Joins values along an axis, after broadcasting them on the others.
    pub fn join(values: &[Value], axis: isize) -> Value {
        Value(terms(values.iter().cloned()).and_then(|terms| {
            let mut shape = vec![1; terms.iter().map(Term::rank).fold(2, usize::max)];
            let at = shape.len().wrapping_add_signed(axis);
            for term in &terms {
                shape.iter_mut().rev().zip(term.shape().iter().rev()).for_each(|(all, &own)| *all = own.max(*all));
            }
            let mut stretch = |term: &Term| {
                shape[at] = term.rank().checked_add_signed(axis).map_or(1, |at| term.shape()[at]);
                term.stretched("concat", &shape)
            };
            Term::concat(&Vec::from_iter(&terms.iter().map(&mut stretch).collect::<Result<Vec<_>>>()?), axis)
        }))
    }

    /// For each element of a matrix with these extents, whether its column is `op` than its row.
    fn mask(&self, [rows, columns]: [usize; 2], op: Op) -> Result<Term> {
        Term::diagonal_offsets(rows, columns, self.term()?.device().as_ref())?.binary(op, &Term::constant(0i64))
    }

    /// The matrices with zeros but where the column is `op` than the row: `Less` keeps what lies below the diagonal.
    pub fn keep(&self, op: Op) -> Value {
        self.map(|term| self.mask(extents(term), op)).select(self, &self.number(0.0))
    }

    /// The identity of these extents, with this value's dtype and device.
    pub fn identity(&self, extents: [usize; 2]) -> Value {
        self.map(|term| self.mask(extents, Op::Equal)?.cast(term.dtype()))
    }

    /// Each diagonal as a vector.
    pub fn diagonal(&self) -> Value {
        self.map(|term| term.diagonal(0))
    }

    /// Each vector as a matrix of one row.
    pub fn as_row(&self) -> Value {
        self.map(|term| term.expand_dims(&[-2]))
    }

    /// Each number as a matrix of one element.
    pub fn as_matrix(&self) -> Value {
        self.map(|term| term.expand_dims(&[-2, -1]))
    }

    /// The rows of each matrix that its vector of `positions` names.
    pub fn rows_at(&self, positions: &Value) -> Value {
        self.map(|term| {
            let positions = positions.term()?.expand_dims(&[-1])?;
            let term =
                term.reshaped([&vec![1; positions.rank().saturating_sub(term.rank())], term.shape()].concat().into());
            term.take_along_axis(&positions, -2, IndexMode::Clip)
        })
    }

    pub fn sum(&self, over: Over<'_>) -> Value {
        self.map(|term| term.sum(over, None))
    }

    /// For each matrix, whether its diagonal has a zero.
    pub fn is_singular_triangle(&self) -> Value {
        self.diagonal().is_zero().map(|zeros| zeros.any(Over::axes(&[-1])))
    }
}
