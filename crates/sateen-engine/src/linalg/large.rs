//! The primitives for matrices that are not small, as routines of `sateen_plan::linalg` and the views that fit them to those.

use sateen_math::{DType, Op};
use sateen_plan::function::Operation;
use sateen_plan::linalg::{Routine, Vectors};
use sateen_plan::{Result, ensure, shape};

use super::primitive::{Primitive, complex_of};
use super::value::{Value, batched, extents, terms};
use crate::node::Term;
use crate::term::Over;
use crate::views::Views;

/// The largest `eigh` that is one routine, which a GPU leaves to the host. A larger one has stages, and a GPU does two.
const MAX_WHOLE_EIGH: usize = 128;

/// A routine's results, from which their parts are taken in turn.
struct Packed {
    rows: Term,
    batch: Vec<usize>,
    taken: usize,
}

impl Packed {
    /// The operands have the same batch.
    fn new(routine: Routine, operands: &[&Term]) -> Result<Packed> {
        let (last, batch) = (operands[operands.len() - 1], batched(operands[0], &[]));
        let shape = [shape::size(&batch), routine.length(extents(last))];
        shape::check(routine.name(), &shape)?;
        let flat = |operand: &&Term| operand.reshaped([&shape[..1], &extents(operand)].concat().into());
        let dtype = if matches!(routine, Routine::Eig(_)) { DType::Complex128 } else { last.dtype() };
        let rows = Term::node(Operation::Linalg(routine), operands.iter().map(flat), dtype, shape[..].into());
        Ok(Packed { rows, batch, taken: 0 })
    }

    fn take(&mut self, extents: &[usize]) -> Value {
        let (start, length) = (self.taken, shape::size(extents));
        self.taken += length;
        let part =
            if length == self.rows.shape()[1] { Ok(self.rows.clone()) } else { self.rows.narrow(1, start, length) };
        Value(part.map(|part| part.reshaped([&self.batch, extents].concat().into())))
    }

    /// A basis as columns, unless it is not wanted.
    fn basis(&mut self, vectors: Vectors, length: usize, shorter: usize) -> Option<Value> {
        (vectors != Vectors::None).then(|| self.take(&[vectors.count(length, shorter), length]).transpose())
    }
}

pub fn results(primitive: Primitive, operands: &[Term]) -> Result<Vec<Term>> {
    let (matrix, [m, n], dtype) = (&operands[0], extents(&operands[0]), operands[0].dtype());
    let (a, shorter) = (&Value::from(matrix), m.min(n));
    let in_double = || matrix.cast(if dtype.is_complex() { DType::Complex128 } else { DType::F64 });
    match primitive {
        Primitive::Cholesky => {
            // The transpose of `a` is `UᴴU` for the transpose of the lower factor.
            let factor = Packed::new(Routine::Cholesky, &[&matrix.matrix_transpose()?])?.take(&[n, n]).transpose();
            let roots = factor.diagonal().real();
            let is_bad = roots.is_zero() | roots.unary(Op::IsFinite).unary(Op::LogicalNot);
            let failed = is_bad.map(|is_bad| is_bad.any(Over::axes(&[-1])));
            terms([factor.keep(Op::LessEqual).or_where(&failed.as_matrix(), f64::NAN), failed])
        }
        Primitive::Lu => {
            // The rows' numbers come as floats.
            ensure!(
                m <= 1 << 24 || (dtype.real() == DType::F64 && m < 1 << 30),
                Shape,
                "lu: {m} rows are too many for {dtype}"
            );
            let mut packed = Packed::new(Routine::Lu, &[matrix])?;
            terms([packed.take(&[m, n]), packed.take(&[m]).real().cast(DType::I64), packed.take(&[]).real()])
        }
        Primitive::Solve { adjoint } => {
            let ([factors, rows], b) = (Primitive::Lu.of(&[a]), Value::from(&operands[1]));
            let solve =
                |a: &Value, b: &Value, upper, unit| Primitive::Substitute { upper, unit }.of::<1>(&[a, b])[0].clone();
            let x = if adjoint {
                let (factors, places) = (factors.adjoint(), rows.map(|rows| rows.argsort(-1, false)));
                solve(&factors, &solve(&factors, &b, false, false), true, true).rows_at(&places)
            } else {
                solve(&factors, &solve(&factors, &b.rows_at(&rows), false, true), true, false)
            };
            let failed = factors.is_singular_triangle();
            terms([x.or_where(&failed.as_matrix(), f64::NAN), failed])
        }
        // An upper triangle is a lower one with its rows and its columns reversed.
        Primitive::Substitute { upper: true, unit } => {
            let x = substitute(&matrix.flip(Some(&[-2, -1]))?, &operands[1].flip(Some(&[-2]))?, unit)?;
            Ok(vec![x.flip(Some(&[-2]))?])
        }
        Primitive::Substitute { upper: false, unit } => Ok(vec![substitute(matrix, &operands[1], unit)?]),
        Primitive::Qr(vectors) => {
            let mut packed = Packed::new(Routine::Qr(vectors), &[matrix])?;
            let mut r = packed.take(&[n, shorter]).transpose();
            if vectors == Vectors::Complete && m > n {
                r = Value::join(&[r, a.number(0.0).map(|zero| zero.stretched("qr", &[m - n, n]))], -2);
            }
            terms([r].into_iter().chain(packed.basis(vectors, m, shorter)))
        }
        Primitive::Eigh(vectors) if n > MAX_WHOLE_EIGH => {
            let mut condensed = Packed::new(Routine::Tridiagonal, &[matrix])?;
            let mut band = Packed::new(Routine::Band(vectors), &[condensed.take(&[2, n]).term()?])?;
            let values = band.take(&[n]).real();
            if vectors == Vectors::None {
                return terms([values]);
            }
            let (reflections, rows) = (condensed.take(&[n, n]), band.take(&[n, n]));
            let mut reflected = Packed::new(Routine::Reflect, &[reflections.term()?, rows.term()?])?;
            terms([values, reflected.take(&[n, n]).transpose()])
        }
        Primitive::Eigh(vectors) => {
            let mut packed = Packed::new(Routine::Eigh(vectors), &[matrix])?;
            terms([packed.take(&[n]).real()].into_iter().chain(packed.basis(vectors, n, n)))
        }
        Primitive::Eig(vectors) => {
            let mut packed = Packed::new(Routine::Eig(vectors), &[&in_double()?])?;
            terms(
                [packed.take(&[n])]
                    .into_iter()
                    .chain(packed.basis(vectors, n, n))
                    .map(|part| part.cast(complex_of(dtype))),
            )
        }
        Primitive::Svd(vectors) => {
            let tall = if m < n { a.transpose() } else { a.clone() };
            let mut packed = Packed::new(Routine::Svd(vectors), &[tall.term()?])?;
            let values = packed.take(&[shorter]).real();
            let bases = packed.basis(vectors, m.max(n), shorter).zip(packed.basis(vectors, shorter, shorter));
            terms(
                [values]
                    .into_iter()
                    .chain(bases.into_iter().flat_map(|(u, v)| if m < n { [v.conj(), u.conj()] } else { [u, v] })),
            )
        }
        Primitive::Expm => terms([Packed::new(Routine::Expm, &[&in_double()?])?.take(&[n, n]).cast(dtype)]),
        Primitive::Det | Primitive::Pinv | Primitive::LeastSquares => unreachable!("they are made of others"),
    }
}

/// Solves with lower triangles. All the matrices of `b` that share one become the columns of one matrix.
fn substitute(a: &Term, b: &Term, unit: bool) -> Result<Term> {
    let ([n, columns], rank) = (extents(b), b.rank() as isize);
    let shape = [&shape::broadcast("solve", &batched(a, &[]), &batched(b, &[]))?[..], &[n, columns]].concat();
    let (shared, own): (Vec<isize>, Vec<isize>) =
        (0..rank - 2).partition(|&axis| a.shape()[axis as usize] < shape[axis as usize]);
    let order = [&own[..], &[rank - 2], &shared, &[rank - 1]].concat();
    let (b, count) = (b.stretched("solve", &shape)?.permute_dims(&order)?, a.size() / (n * n));
    let operands = [&a.reshaped([count, n, n][..].into()), &b.reshaped([count, n, b.size() / (count * n)][..].into())];
    let x = Packed::new(Routine::Substitute { unit }, &operands)?.rows.reshaped(b.shape().into());
    x.moveaxis(&Vec::from_iter(0..rank), &order)
}
