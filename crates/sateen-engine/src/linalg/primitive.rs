//! The functions of matrices that transforms see whole. Each is one `Call`, whose body is chosen by the matrix's size.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use sateen_math::{DType, Op, Scalar};
use sateen_plan::function::{Derivative, Parameter};
use sateen_plan::linalg::Vectors::{self, Complete, Reduced};
use sateen_plan::{Result, shape};

use super::value::{Value, batched, extents, terms};
use super::{large, small};
use crate::node::Term;
use crate::term::{Over, Traced};
use crate::views::Views;

/// The most bodies that a thread remembers.
const REMEMBERED: usize = 1024;

/// Operands have one rank, their batches broadcast, and those that are matrices have one dtype of 32 or 64 bits a part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Primitive {
    /// `a` → the lower factor, and whether there is none.
    Cholesky,
    /// `a` → both factors in one matrix, the row of `a` that each of its rows stands for, and that permutation's sign.
    Lu,
    /// `a` → its determinant.
    Det,
    /// `a`, `b` → the `x` of `a x = b` or `aᴴ x = b`, and whether `a` is singular.
    Solve {
        adjoint: bool,
    },
    /// `a`, `b` → the `x` for one triangle of `a`.
    Substitute {
        upper: bool,
        unit: bool,
    },
    /// `a` → `R`, and `Q` if it is wanted.
    Qr(Vectors),
    /// `a` → the values, and the vectors as columns if they are wanted.
    Eigh(Vectors),
    Eig(Vectors),
    /// `a` → the values, and `U` and `V` if they are wanted.
    Svd(Vectors),
    Expm,
    /// `a`, and the share of the greatest singular value up to which one counts as 0 → the pseudo-inverse.
    Pinv,
    /// The same and `b` → the pseudo-inverse times `b`.
    LeastSquares,
}

use Primitive::*;

#[rustfmt::skip]
const ALL: [Primitive; 22] = [
    Cholesky, Lu, Det, Solve { adjoint: false }, Solve { adjoint: true },
    Substitute { upper: false, unit: false }, Substitute { upper: false, unit: true },
    Substitute { upper: true, unit: false }, Substitute { upper: true, unit: true },
    Qr(Vectors::None), Qr(Reduced), Qr(Complete), Eigh(Vectors::None), Eigh(Reduced), Eig(Vectors::None), Eig(Reduced),
    Svd(Vectors::None), Svd(Reduced), Svd(Complete), Expm, Pinv, LeastSquares,
];

impl Primitive {
    /// The one that a `Derivative::Linalg` names.
    pub fn numbered(number: usize) -> Primitive {
        ALL[number]
    }

    /// The number of its operands. A call may have more, which are numbers that its body captured.
    pub fn arity(self) -> usize {
        match self {
            Solve { .. } | Substitute { .. } | Pinv => 2,
            LeastSquares => 3,
            _ => 1,
        }
    }

    /// Its first `N` results.
    pub fn of<const N: usize>(self, operands: &[&Value]) -> [Value; N] {
        let results = terms(operands.iter().copied().cloned()).and_then(|operands| self.apply(&operands));
        std::array::from_fn(|number| Value(results.as_ref().map(|all| all[number].clone()).map_err(Clone::clone)))
    }

    /// All its results. Operands of lower rank get leading axes.
    pub fn apply(self, operands: &[Term]) -> Result<Vec<Term>> {
        type Known = FxHashMap<(Primitive, Vec<Parameter>), Traced>;
        thread_local!(static KNOWN: RefCell<Known> = RefCell::default());
        let rank = operands.iter().map(Term::rank).max().unwrap_or(0);
        let raised = |term: &Term| term.reshaped([&vec![1; rank - term.rank()], term.shape()].concat().into());
        let operands = Vec::from_iter(operands.iter().map(raised));
        if operands.iter().any(|operand| operand.size() == 0) {
            return self.of_empty(&operands);
        }
        let key = (self, Vec::from_iter(operands.iter().map(Term::as_parameter)));
        if let Some(traced) = KNOWN.with_borrow(|known| known.get(&key).cloned()) {
            return Ok(traced.results(operands).collect());
        }
        let parameters = Vec::from_iter(operands.iter().map(Term::stand_in));
        let rule = Derivative::Linalg(ALL.iter().position(|&other| other == self).expect("all are listed"));
        let traced = Traced::with_derivative("linalg", &parameters, &self.body(&parameters)?, rule);
        let results = traced.results(operands).collect();
        KNOWN.with_borrow_mut(|known| {
            if known.len() == REMEMBERED {
                known.clear();
            }
            known.insert(key, traced);
        });
        Ok(results)
    }

    fn body(self, operands: &[Term]) -> Result<Vec<Term>> {
        let (a, last) = (&Value::from(&operands[0]), &Value::from(&operands[operands.len() - 1]));
        match self {
            Det => {
                let [factors, _, sign] = Lu.of(&[a]);
                terms([determinant(&factors.diagonal(), &sign)])
            }
            Pinv | LeastSquares => {
                let [values, u, v] = Svd(Reduced).of(&[a]);
                let is_kept = significant(&values, &Value::from(&operands[1])).transpose();
                let projected = if self == Pinv { u.adjoint() } else { u.adjoint().dot(last) };
                terms([v.dot(
                    &(projected / values.as_row().transpose().or_where(&is_kept.unary(Op::LogicalNot), f64::INFINITY)),
                )])
            }
            _ if small::takes(self, operands) => small::results(self, operands),
            _ => large::results(self, operands),
        }
    }

    /// The results where an operand has no elements. A basis is then the identity.
    fn of_empty(self, operands: &[Term]) -> Result<Vec<Term>> {
        let (a, [m, n], columns) = (&operands[0], extents(&operands[0]), extents(&operands[operands.len() - 1])[1]);
        let (dtype, shorter, mut batch) = (a.dtype(), m.min(n), shape::copy(&batched(a, &[])));
        for operand in operands {
            batch = shape::broadcast("linalg", &batch, &batched(operand, &[]))?;
        }
        let full =
            |last: &[usize], value: f64, dtype| a.filled(&[&batch, last].concat(), Scalar::new(value).cast(dtype));
        let basis = |vectors: Vectors, length: usize, dtype| {
            let extents = [length, vectors.count(length, shorter)];
            Value::from(a).identity(extents).cast(dtype).0?.stretched("linalg", &batched(a, &extents))
        };
        let never = a.filled(&batched(a, &[]), Scalar::new(false));
        match self {
            Cholesky => vec![full(&[n, n], 0.0, dtype), never],
            Lu => {
                let rows = Term::iota(&[m], a.device().as_ref())?.stretched("lu", &batched(a, &[m]));
                vec![full(&[m, n], 0.0, dtype), rows, full(&[], 1.0, dtype.real())]
            }
            Det => vec![full(&[], 1.0, dtype)],
            Solve { .. } | Substitute { .. } | LeastSquares => vec![full(&[n, columns], 0.0, dtype), never],
            Qr(vectors) => {
                vec![full(&[if vectors == Complete { m } else { shorter }, n], 0.0, dtype), basis(vectors, m, dtype)]
            }
            Eigh(vectors) => vec![full(&[n], 0.0, dtype.real()), basis(vectors, n, dtype)],
            Eig(vectors) => vec![full(&[n], 0.0, complex_of(dtype)), basis(vectors, n, complex_of(dtype))],
            Svd(vectors) => {
                vec![full(&[shorter], 0.0, dtype.real()), basis(vectors, m, dtype), basis(vectors, n, dtype)]
            }
            Expm | Pinv => vec![full(&[n, m], 0.0, dtype)],
        }
        .into_iter()
        .collect()
    }
}

/// The complex dtype with the same parts.
pub(super) fn complex_of(dtype: DType) -> DType {
    if dtype.real() == DType::F32 { DType::Complex64 } else { DType::Complex128 }
}

/// A row that tells for each singular value whether it is above that `share` of the first.
pub(super) fn significant(values: &Value, share: &Value) -> Value {
    let values = values.as_row();
    values.binary(Op::Greater, &(values.map(|values| values.narrow(-1, 0, extents(values)[1].min(1))) * share))
}

/// The sign and the logarithm of the magnitude of `sign` times the product of the `pivots`.
pub(super) fn signed_logarithm(pivots: &Value, sign: &Value) -> [Value; 2] {
    let phase = pivots.unary(Op::Sign).map(|signs| signs.prod(Over::axes(&[-1]), None)) * sign;
    [&phase + phase.number(0.0), pivots.abs().unary(Op::Log).sum(Over::axes(&[-1]))]
}

/// `sign` times the product of the `pivots`. Where a part of that product overflows or underflows, it comes from logarithms.
pub(crate) fn determinant(pivots: &Value, sign: &Value) -> Value {
    let product = pivots.map(|pivots| pivots.prod(Over::axes(&[-1]), None)) * sign;
    let [phase, logarithm] = signed_logarithm(pivots, sign);
    let is_lost = product.is_zero() | product.unary(Op::IsFinite).unary(Op::LogicalNot);
    is_lost.select(&(phase * logarithm.unary(Op::Exp)), &product)
}
