//! One transform along one axis. Most are a single node. Those whose rows would need long tables are built here, from
//! complex transforms and elementwise work that computes its factors as it goes.

use std::f64::consts::PI;

use sateen_math::{DType, Op, Scalar};
use sateen_plan::fourier::{Form, Transform, padded_length};
use sateen_plan::function::Operation;
use sateen_plan::{Index, Result, Shape, shape};

use crate::node::Term;
use crate::views::Views;

impl Term {
    /// The transform of a term that has the dtype and the extent that it takes.
    pub(crate) fn transformed(&self, transform: Transform) -> Result<Term> {
        let (part, mut shape) = (self.dtype().real(), Shape::from_slice(self.shape()));
        let dtype = transform.result(part);
        shape[transform.axis] = transform.extents()[1];
        match transform {
            _ if shape.contains(&0) => self.filled(&shape, Scalar::new(false).cast(dtype)),
            Transform { length: 1, .. } if dtype == part => self.unary(Op::Real),
            Transform { length: 1, .. } => self.cast(dtype),
            _ if transform.has_task(part) => {
                Ok(Term::node(Operation::Fourier(transform), [self.clone()], dtype, shape))
            }
            Transform { form: Form::Complex, .. } => self.by_convolution(transform),
            Transform { form: Form::Pairs, .. } => self.of_pairs(transform),
            Transform { inverse: false, .. } => self.of_reals(transform),
            Transform { inverse: true, .. } => self.to_reals(transform),
        }
    }

    /// The cotangent of a transform's operand, from this one of its result.
    pub(crate) fn transformed_back(&self, transform: Transform) -> Result<Term> {
        let adjoint = Transform { inverse: !transform.inverse, ..transform };
        if transform.form != Form::Real {
            return self.transformed(adjoint);
        }
        // Each element of half a spectrum also stands for its conjugate, apart from those that are real.
        let weighted = |spectrum: &Term, weight: f64| {
            let k = spectrum.counting_along(transform.axis, 0, transform.length / 2 + 1)?;
            let is_first = k.binary(Op::Equal, &Term::constant(0i64))?;
            let is_last = k.binary(Op::Add, &k)?.binary(Op::Equal, &Term::extent(transform.length as isize))?;
            let [one, weight] = [1.0, weight].map(|value| spectrum.real_constant(value));
            spectrum.binary(Op::Multiply, &is_first.binary(Op::BitwiseOr, &is_last)?.select(&one, &weight)?)
        };
        if transform.inverse {
            weighted(&self.transformed(adjoint)?, 2.0)
        } else {
            weighted(self, 0.5)?.transformed(adjoint)
        }
    }

    /// The term with zeros after its elements along an axis, up to `extent`.
    pub(super) fn padded(&self, axis: usize, extent: usize) -> Result<Term> {
        let mut shape = Shape::from_slice(self.shape());
        shape[axis] = extent - shape[axis];
        if shape[axis] == 0 {
            return Ok(self.clone());
        }
        Term::concat(&[self, &self.filled(&shape, Scalar::new(false).cast(self.dtype()))?], axis as isize)
    }

    /// `count` integers from `first` on, which broadcast along an axis of this term.
    fn counting_along(&self, axis: usize, first: isize, count: usize) -> Result<Term> {
        let shape: Shape = (0..self.rank()).map(|other| if other == axis { count } else { 1 }).collect();
        Term::iota(&shape, None)?.binary(Op::Add, &Term::extent(first))
    }

    fn real_constant(&self, value: f64) -> Term {
        Term::constant(Scalar::new(value).cast(self.dtype().real()))
    }

    /// `exp(i × steps × angle)`, in this term's precision.
    fn turns(&self, steps: &Term, angle: f64) -> Result<Term> {
        let angles = steps.cast(DType::F64)?.binary(Op::Multiply, &Term::scalar(angle))?.cast(self.dtype().real())?;
        Term::complex(&angles.unary(Op::Cos)?, &angles.unary(Op::Sin)?)
    }

    /// Bluestein's method: between two products with a chirp, a transform is a correlation with that chirp.
    fn by_convolution(&self, transform: Transform) -> Result<Term> {
        let Transform { axis, length, inverse, scale, .. } = transform;
        let (padded, n, mut shape) = (padded_length(length), length as isize, Shape::from_slice(self.shape()));
        shape[axis] = padded;
        shape::check("fft", &shape)?;
        let t = self.counting_along(axis, 0, padded)?.cast(DType::U64)?;
        let period = Term::extent(2 * n).cast(DType::U64)?;
        let squares = t.binary(Op::Multiply, &t)?.binary(Op::Remainder, &period)?.cast(DType::I64)?;
        // Half a turn less keeps the angles small. It negates each of the chirp's three uses, which the scale undoes.
        let steps = squares.binary(Op::Subtract, &Term::extent(n))?;
        let chirp = self.turns(&steps, if inverse { PI } else { -PI } / length as f64)?;
        let ends = chirp.narrow(axis as isize, 0, length)?.unary(Op::Conj)?;
        let long = |x: &Term, inverse, scale: f64| {
            x.transformed(Transform { axis, length: padded, inverse, form: Form::Complex, scale: Scalar::new(scale) })
        };
        let spectrum = long(&self.binary(Op::Multiply, &ends)?.padded(axis, padded)?, true, 1.0)?;
        let product = spectrum.binary(Op::Multiply, &long(&chirp, false, -1.0 / padded as f64)?)?;
        long(&product, true, scale.to())?.narrow(axis as isize, 0, length)?.binary(Op::Multiply, &ends)
    }

    /// Elements 1 to `half - 1` of the spectrum of the reals from that of their pairs, doubled, or the other way round.
    fn folded(&self, axis: usize, half: usize, inverse: bool) -> Result<Term> {
        let a = self.narrow(axis as isize, 1, half - 1)?;
        let b = a.flip(Some(&[axis as isize]))?.unary(Op::Conj)?;
        // The factor of element `k` is ∓i exp(∓iπ k / half), which is −exp(∓iπ (2k − half) / 2 half).
        let k = self.counting_along(axis, 1, half - 1)?;
        let steps = k.binary(Op::Add, &k)?.binary(Op::Subtract, &Term::extent(half as isize))?;
        let turns = self.turns(&steps, if inverse { PI } else { -PI } / (2 * half) as f64)?;
        a.binary(Op::Add, &b)?.binary(Op::Subtract, &a.binary(Op::Subtract, &b)?.binary(Op::Multiply, &turns)?)
    }

    fn of_reals(&self, transform: Transform) -> Result<Term> {
        let (axis, half, zero) = (transform.axis as isize, transform.length / 2, self.real_constant(0.0));
        let complex = Transform { length: transform.complex_length(), form: Form::Complex, ..transform };
        if complex.length == transform.length {
            let spectrum = self.cast(complex.result(self.dtype()))?.transformed(complex)?;
            let first = Term::complex(&spectrum.narrow(axis, 0, 1)?.unary(Op::Real)?, &zero)?;
            return Term::concat(&[&first, &spectrum.narrow(axis, 1, half)?], axis);
        }
        let scale = Scalar::new(transform.scale.to::<f64>() / 2.0);
        let pairs = self.transformed(Transform { form: Form::Pairs, scale, ..complex })?;
        let end = |op: Op| {
            let first = pairs.narrow(axis, 0, 1)?;
            let value = first.unary(Op::Real)?.binary(op, &first.unary(Op::Imag)?)?;
            Term::complex(&value.binary(Op::Add, &value)?, &zero)
        };
        Term::concat(&[&end(Op::Add)?, &pairs.folded(transform.axis, half, false)?, &end(Op::Subtract)?], axis)
    }

    fn to_reals(&self, transform: Transform) -> Result<Term> {
        let (axis, half) = (transform.axis as isize, transform.length / 2);
        let complex = Transform { length: transform.complex_length(), form: Form::Complex, ..transform };
        let real = |at: usize| self.narrow(axis, at, 1)?.unary(Op::Real);
        if complex.length == transform.length {
            let rest = self.narrow(axis, 1, half)?;
            let spectrum = Term::concat(&[&real(0)?, &rest, &rest.flip(Some(&[axis]))?.unary(Op::Conj)?], axis)?;
            return spectrum.transformed(complex)?.unary(Op::Real);
        }
        let (first, last) = (real(0)?, real(half)?);
        let first = Term::complex(&first.binary(Op::Add, &last)?, &first.binary(Op::Subtract, &last)?)?;
        let pairs = Term::concat(&[&first, &self.folded(transform.axis, half, true)?], axis)?;
        pairs.transformed(Transform { form: Form::Pairs, ..complex })
    }

    fn of_pairs(&self, transform: Transform) -> Result<Term> {
        let (axis, complex) = (transform.axis, Transform { form: Form::Complex, ..transform });
        if !transform.inverse {
            let every_other = |start| self.slice_axis(axis as isize, Index::Range { start, stop: None, step: 2 });
            return Term::complex(&every_other(Some(0))?, &every_other(Some(1))?)?.transformed(complex);
        }
        // The other axes are merged meanwhile, so that the one for the two parts is never over the limit on ranks.
        let (mut shape, inner) = (Shape::from_slice(self.shape()), shape::size(&self.shape()[axis + 1..]));
        let pairs = self.transformed(complex)?.reshaped(Shape::from_slice(&[self.size() / inner, inner]));
        shape[axis] *= 2;
        Ok(Term::stack(&[&pairs.unary(Op::Real)?, &pairs.unary(Op::Imag)?], 1)?.reshaped(shape))
    }
}
