//! Runs one row of the table on arrays and numbers at once. Its plan is found from the operands, with no term built.

use std::sync::Arc;

use sateen_math::{DType, Op, Scalar};
use sateen_plan::Result;

use super::immediate::{self, Choice};
use super::{Arrays, Flat};
use crate::node::{Array, Term};
use crate::plans::Executable;
use crate::promote;
use crate::term::{Assignment, cast_number, plain_result};
use crate::views::Views;

/// What no key of a graph starts with.
const MARK: u64 = 1 << 63;

/// An operand of [`apply_directly`](crate::apply_directly).
#[derive(Clone, Copy)]
pub enum Plain<'a> {
    /// An array.
    Array(&'a Array),
    /// A weak number: see [`Term::weak`].
    Number(Scalar),
}

/// The first array, if the operation keeps that array's dtype as it is, and with `in_place` can write to it. No number goes
/// with `bool`.
#[inline(always)]
pub fn plain_case<'a>(op: Op, operands: &[Plain<'a>], in_place: bool) -> Option<&'a Array> {
    let first = first_array(operands, in_place)?;
    let (dtype, result) = (first.dtype, plain_result(op, operands.len(), first.dtype)?);
    let has_no_number = || operands.iter().all(|operand| matches!(operand, Plain::Array(_)));
    let is_one_node = (dtype != DType::Bool || has_no_number()) && scaled(op, operands).is_none();
    (is_one_node && (result == dtype || !in_place)).then_some(first)
}

/// With `in_place`, it must be the first operand, and writable.
#[inline(always)]
fn first_array<'a>(operands: &[Plain<'a>], in_place: bool) -> Option<&'a Array> {
    let first =
        operands.iter().find_map(|operand| if let Plain::Array(array) = operand { Some(*array) } else { None })?;
    (!in_place || (matches!(operands[0], Plain::Array(_)) && first.writable)).then_some(first)
}

/// The complex operand and then the other, if the operation multiplies or divides the one by the other, which is real.
#[inline(always)]
fn scaled<'a>(op: Op, operands: &[Plain<'a>]) -> Option<[Plain<'a>; 2]> {
    let (Op::Multiply | Op::Divide, &[a, b]) = (op, operands) else { return None };
    let is_complex = |operand| match operand {
        Plain::Array(array) => array.dtype.is_complex(),
        Plain::Number(value) => value.dtype().is_complex(),
    };
    match (is_complex(a), is_complex(b)) {
        (true, false) => Some([a, b]),
        (false, true) if op == Op::Multiply => Some([b, a]),
        _ => None,
    }
}

/// Runs a small power of floats, or a small product or quotient of complex and real ones. As a term, either may become other
/// nodes than its own, so it is no plain case; but one loop gives the same bits.
#[inline(never)]
pub fn apply_rewritten(op: Op, operands: &[Plain<'_>], in_place: bool) -> Option<Result<Option<Array>>> {
    let first = first_array(operands, in_place).filter(|first| first.dtype.is_float())?;
    let apply = |operands, dtypes| immediate::apply(op, (operands, dtypes), first, in_place, Choice::NoSlower);
    if op == Op::Pow && operands.len() == 2 {
        return apply(operands, [first.dtype; 2]);
    }
    let (operands, complex) = (scaled(op, operands)?, promote::complex_of(first.dtype));
    let fits = (first.dtype == complex || !in_place) && first.device.immediate()?.scales(op, complex);
    fits.then(|| apply(&operands, [complex, complex.real()]))?
}

/// Whether a power of these is an array's square.
#[inline(always)]
pub fn is_square(operands: &[Plain<'_>]) -> bool {
    matches!(operands, [Plain::Array(_), Plain::Number(two)] if *two == 2i64.into())
}

/// A weak number as a value of `dtype`, if it keeps that dtype and fits it.
#[inline(always)]
pub fn plain_number(value: Scalar, dtype: DType) -> Option<Scalar> {
    (promote::promote_weak(dtype, value.dtype()) == dtype).then(|| cast_number(value, true, dtype).ok())?
}

/// Runs a [plain case](plain_case) whose first array is `first`. Gives `None`, having done nothing, if the arrays differ
/// in dtype or device, one partly overlaps the destination, or deferred work touches one.
#[inline]
pub fn apply<'a>(op: Op, operands: &[Plain<'a>], first: &'a Array, in_place: bool) -> Option<Result<Option<Array>>> {
    immediate::apply(op, (operands, [first.dtype; 2]), first, in_place, Choice::NoSlower).or_else(|| {
        Flat::with(|flat| run(op, operands, first, in_place, flat)).map(|result| result.map(|mut arrays| arrays.pop()))
    })
}

#[inline(always)]
fn run<'a>(
    op: Op,
    operands: &[Plain<'a>],
    first: &'a Array,
    in_place: bool,
    lists: &mut Flat<'a>,
) -> Option<Result<Arrays>> {
    let (Flat { key, inputs, memory, scalars, .. }, dtype, device) = (lists, first.dtype, &first.device);
    key.0.push(MARK | (op as u64) << 16 | (dtype as u64) << 8 | u64::from(in_place));
    for operand in operands {
        match *operand {
            Plain::Number(value) => {
                scalars.push(plain_number(value, dtype)?.widen());
                key.0.push(0);
            }
            Plain::Array(array) if array.dtype == dtype && array.device == *device => {
                let input = inputs.iter().position(|input| input.is_same_view(array)).unwrap_or(inputs.len());
                if in_place && input > 0 && (array.rank() > first.rank() || array.may_overlap(first)) {
                    return None;
                }
                if input == inputs.len() {
                    inputs.push(array);
                    memory.push(array.memory());
                }
                key.array(input + 1, array);
            }
            _ => return None,
        }
    }
    if !super::is_settled(memory, &memory[..usize::from(in_place)]) {
        return None;
    }
    let plan = || {
        let terms = operands.iter().map(|operand| match *operand {
            Plain::Array(array) => array.term(),
            Plain::Number(value) => Term::scalar(crate::number::cast_scalar(value, dtype)),
        });
        let term = Term::apply(op, &terms.collect::<Vec<_>>().iter().collect::<Vec<_>>())?;
        let assignment = [if in_place { Assignment::to(first.clone(), term)? } else { Assignment::fresh(&term) }];
        let mut flat = Flat::default();
        flat.fill(&assignment)?;
        let same_inputs =
            flat.inputs.len() == inputs.len() && flat.inputs.iter().zip(&*inputs).all(|(a, b)| a.is_same_view(b));
        assert!(same_inputs && flat.scalars[..] == scalars[..], "a row's plan takes its operands in order");
        Executable::new(&flat, device)
    };
    let run = |executable: &Arc<Executable>| executable.run(device, memory, scalars, &memory[..usize::from(in_place)]);
    let unplanned = || {
        Some(immediate::apply(op, (operands, [dtype; 2]), first, in_place, Choice::AnySmall)?.map(Arrays::from_iter))
    };
    Some(device.plans().with(device.is_cpu(), &key.0, unplanned, plan, run))
}
