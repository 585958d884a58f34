//! Casts and elementwise functions, with NumPy's promotion.

use sateen_math::{DType, Kind, Op, Pointwise, Scalar};
use sateen_plan::function::Operation;
use sateen_plan::{Result, Shape, ensure, error, shape};
use smallvec::SmallVec;

use super::{Draft, Number, Source, Term};
use crate::number::cast_scalar;
use crate::promote;
use crate::views::Views;

/// Whether an integer or `bool` is a value of the integer dtype.
fn fits(value: Scalar, dtype: DType) -> bool {
    let cast = value.cast(dtype);
    cast.cast(value.dtype()) == value && (cast.to::<f64>() < 0.0) == (value.to::<f64>() < 0.0)
}

/// The value of an integer or a `bool`, or the whole part of a float, up to the limits of `i64`.
pub(crate) fn whole_number(value: Scalar) -> i128 {
    if value.dtype() == DType::U64 { value.to::<u64>().into() } else { value.to::<i64>().into() }
}

/// Casts a number on the host. A weak integer must fit an integer dtype.
#[inline]
pub fn cast_number(value: Scalar, weak: bool, dtype: DType) -> Result<Scalar> {
    if weak && value.dtype().is_integer() && dtype.is_integer() && !fits(value, dtype) {
        return Err(error!(Value, "the integer {} is out of range for {dtype}", whole_number(value)));
    }
    Ok(cast_scalar(value, dtype))
}

#[inline]
pub(crate) fn is_comparison(op: Op) -> bool {
    matches!(op, Op::Equal | Op::NotEqual | Op::Less | Op::LessEqual | Op::Greater | Op::GreaterEqual)
}

/// The result's dtype, if `op` on `count` operands of `dtype` is one node with nothing cast or rewritten.
#[inline]
pub(crate) fn plain_result(op: Op, count: usize, dtype: DType) -> Option<DType> {
    op.result(dtype).filter(|_| count == op.arity() && op != Op::Pow && promote::computes_in(op, dtype))
}

impl Term {
    /// A function of operands whose dtypes it takes.
    pub(crate) fn function(
        name: &str,
        function: Pointwise,
        operands: impl IntoIterator<Item = Term> + AsRef<[Term]>,
        dtype: DType,
    ) -> Result<Term> {
        let mut shape = Shape::new();
        for other in operands.as_ref().iter().map(Term::shape).filter(|other| !other.is_empty()) {
            if shape.is_empty() {
                shape = shape::copy(other);
            } else if !shape::same(&shape, other) {
                shape = shape::broadcast(name, &shape, other)?;
            }
        }
        Ok(Term::node(Operation::Apply(function), operands, dtype, shape))
    }

    /// The values in another dtype, with one rounding. A weak integer must fit.
    #[inline]
    pub fn cast(&self, dtype: DType) -> Result<Term> {
        let from = self.dtype();
        if from == dtype && !self.is_weak() {
            return Ok(self.clone());
        }
        let lossy = from.is_complex() && !dtype.is_complex() && dtype != DType::Bool;
        ensure!(!lossy, DType, "cast: {from} to {dtype} would drop the imaginary part; take `real` first");
        let Source::Number(number) = &self.0.source else {
            return Term::function("cast", Pointwise::Cast(dtype), [self.clone()], dtype);
        };
        let value = cast_number(number.value, number.weak, dtype)?;
        Ok(Term::number(Number { value, weak: false, ..number.clone() }))
    }

    /// The value of a term that is a plain number, which can be checked without waiting for a device.
    pub(crate) fn as_number(&self) -> Option<Scalar> {
        if let Source::Number(number) = &self.0.source { Some(number.value) } else { None }
    }

    /// The dtype that some terms promote to.
    pub fn result_type(terms: &[&Term]) -> Option<DType> {
        promote::result_type(terms.iter().map(|term| (term.dtype(), term.is_weak())))
    }

    /// Applies a row of the table to operands that it promotes and broadcasts.
    #[inline]
    pub fn apply(op: Op, operands: &[&Term]) -> Result<Term> {
        ensure!(
            operands.len() == op.arity(),
            Value,
            "{}: takes {} operands, not {}",
            op.name(),
            op.arity(),
            operands.len()
        );
        let first = operands[0].dtype();
        if promote::computes_in(op, first) && operands.iter().all(|operand| operand.dtype() == first) {
            return Term::apply_in(op, operands, first);
        }
        let common = Term::result_type(operands).unwrap_or(first);
        if let &[a, b] = operands {
            if is_comparison(op) && !a.dtype().is_float() && !b.dtype().is_float() {
                return Term::compare_integers(op, a, b, common);
            }
            match (op, a.dtype().is_complex(), b.dtype().is_complex()) {
                (Op::Multiply | Op::Divide, true, false) => return a.cast(common)?.scale_parts(op, b),
                (Op::Multiply, false, true) => return b.cast(common)?.scale_parts(op, a),
                _ => {}
            }
        }
        let refused = || error!(DType, "{}: not defined for {common}", op.name());
        Term::apply_in(op, operands, promote::operand_type(op, common).ok_or_else(refused)?)
    }

    /// As [`Term::apply`], but quicker where the caller is done with the operands.
    #[inline(never)]
    pub fn apply_to<const N: usize>(op: Op, operands: [Term; N]) -> Result<Term> {
        let dtype = operands[0].dtype();
        let widest = operands.iter().map(Term::shape).find(|shape| !shape.is_empty()).unwrap_or_default();
        let fits =
            |x: &Term| x.dtype() == dtype && if x.rank() == 0 { !x.is_weak() } else { shape::same(x.shape(), widest) };
        let Some(result) = plain_result(op, N, dtype).filter(|_| operands.iter().all(fits)) else {
            return Term::apply(op, &operands.each_ref());
        };
        let mut draft = Draft::new();
        let node = draft.node();
        *node.function().expect("a draft is blank") = Pointwise::of(op, dtype);
        node.set_type(result, widest);
        Ok(Term(draft.with_operands(operands).into()))
    }

    /// Applies a row of the table to operands that it casts to `dtype` and broadcasts.
    #[inline]
    pub fn apply_in(op: Op, operands: &[&Term], dtype: DType) -> Result<Term> {
        let result = op.result(dtype).filter(|_| operands.len() == op.arity());
        let result = result
            .ok_or_else(|| error!(DType, "{}: not defined for {} {dtype} operands", op.name(), operands.len()))?;
        // Squaring has the same bits as this power, and is many times quicker.
        if let (Op::Pow, [base, exponent]) = (op, operands)
            && let Source::Number(Number { value, .. }) = exponent.0.source
            && cast_scalar(value, dtype) == Scalar::new(2).cast(dtype)
            && exponent.cast(dtype).is_ok()
        {
            if !dtype.is_complex() {
                return Term::apply_in(Op::Square, &[base], dtype);
            }
            // A complex square differs where it is not finite. The constant tells a plan how little this power costs.
            let operands = [base.cast(dtype)?, Term::constant(Scalar::new(2).cast(dtype))];
            return Term::function(op.name(), Pointwise::of(op, dtype), operands, result);
        }
        let mut cast = SmallVec::<[Term; 3]>::new();
        for operand in operands {
            cast.push(operand.cast(dtype)?);
        }
        Term::function(op.name(), Pointwise::of(op, dtype), cast, result)
    }

    /// `op(self)`.
    #[inline]
    pub fn unary(&self, op: Op) -> Result<Term> {
        Term::apply(op, &[self])
    }

    /// `op(self, other)`.
    #[inline]
    pub fn binary(&self, op: Op, other: &Term) -> Result<Term> {
        Term::apply(op, &[self, other])
    }

    /// `self + number`, where the number is weak.
    pub(crate) fn plus(&self, number: f64) -> Result<Term> {
        self.binary(Op::Add, &number.into())
    }

    /// `a` where this term is not zero, else `b`.
    pub fn select(&self, a: &Term, b: &Term) -> Result<Term> {
        let dtype = Term::result_type(&[a, b]).unwrap_or(a.dtype());
        Term::function("where", Pointwise::Select, [self.cast(DType::Bool)?, a.cast(dtype)?, b.cast(dtype)?], dtype)
    }

    /// Whether each element equals that of `other`, or that is finite and at most `absolute + relative × |other|` away.
    pub fn isclose(&self, other: &Term, relative: &Term, absolute: &Term) -> Result<Term> {
        shape::broadcast("isclose", self.shape(), other.shape())?;
        let dtype = Term::result_type(&[self, other]).filter(|dtype| dtype.is_float()).unwrap_or(DType::F64);
        let (a, b) = (self.cast(dtype)?, other.cast(dtype)?);
        let bound = b.unary(Op::Abs)?.binary(Op::Multiply, relative)?.binary(Op::Add, absolute)?;
        let is_near = a.binary(Op::Subtract, &b)?.unary(Op::Abs)?.binary(Op::LessEqual, &bound)?;
        is_near.binary(Op::BitwiseAnd, &b.unary(Op::IsFinite)?)?.binary(Op::BitwiseOr, &a.binary(Op::Equal, &b)?)
    }

    /// The nearest multiples of `10^-decimals`, by scaling, rounding ties to even and scaling back, as NumPy finds them.
    pub fn round_to(&self, decimals: isize) -> Result<Term> {
        let dtype = self.dtype();
        if decimals == 0 || (decimals > 0 && !dtype.is_float()) {
            return self.cast(dtype)?.unary(Op::Round);
        }
        let wide = self.cast(if dtype.is_float() { dtype.compute() } else { DType::F64 })?;
        let scale = Term::weak((0..decimals.unsigned_abs().min(308)).fold(1.0, |scale, _| scale * 10.0));
        let (there, back) = if decimals > 0 { (Op::Multiply, Op::Divide) } else { (Op::Divide, Op::Multiply) };
        let scaled = wide.binary(there, &scale)?;
        // A value too large to scale has no such digits.
        scaled.unary(Op::IsFinite)?.select(&scaled.unary(Op::Round)?.binary(back, &scale)?, &wide)?.cast(dtype)
    }

    /// The complex numbers with these real and imaginary parts.
    pub fn complex(re: &Term, im: &Term) -> Result<Term> {
        let part = promote::float_of(Term::result_type(&[re, im]).unwrap_or(re.dtype()));
        ensure!(!part.is_complex(), DType, "complex: the parts must be real, not {part}");
        let dtype = promote::complex_of(part);
        Term::function("complex", Pointwise::Compose, [re.cast(dtype.real())?, im.cast(dtype.real())?], dtype)
    }

    /// Multiplies or divides each part of a complex term by a real factor, with no complex product.
    fn scale_parts(&self, op: Op, factor: &Term) -> Result<Term> {
        let factor = factor.cast(self.dtype().real())?;
        Term::complex(&self.unary(Op::Real)?.binary(op, &factor)?, &self.unary(Op::Imag)?.binary(op, &factor)?)
    }

    /// Compares integers by value, even where no dtype holds both.
    fn compare_integers(op: Op, a: &Term, b: &Term, common: DType) -> Result<Term> {
        let holds = |term: &Term| match &term.0.source {
            Source::Number(Number { value, weak: true, .. }) if common.is_integer() => fits(*value, common),
            _ => true,
        };
        let common = if holds(a) && holds(b) { common } else { promote::promote(a.dtype(), b.dtype()) };
        if !common.is_float() {
            return Term::apply_in(op, &[a, b], common);
        }
        // One is a `u64` and the other is signed. A negative value is less than any `u64`, as −1 is less than 0.
        let signed_first = a.dtype().kind() == Kind::Signed;
        let signed = if signed_first { a } else { b }.cast(DType::I64)?;
        let (wrapped, unsigned) = (signed.cast(DType::U64)?, if signed_first { b } else { a });
        let (operands, order) =
            if signed_first { ([&wrapped, unsigned], [-1, 0]) } else { ([unsigned, &wrapped], [0, -1]) };
        let if_negative = Term::constant(Scalar::apply(op, &order.map(Scalar::new)).expect("it compares integers"));
        signed
            .binary(Op::Less, &Term::constant(0i64))?
            .select(&if_negative, &Term::apply_in(op, &operands, DType::U64)?)
    }
}
