//! Runs one row of the table on arrays and numbers at once. Its plan is found from the operands, with no term built.

use std::sync::Arc;

use sateen_math::{Op, Scalar};
use sateen_plan::Result;

use super::{Arrays, Assignment, Executable, Flat, PlanCache};
use crate::term::{cast_number, plain_result};
use crate::{Array, Term, Trace, Views, promote};

/// What no key of a graph starts with.
const MARK: u64 = 1 << 63;

/// An operand of [`apply_directly`].
#[derive(Clone, Copy)]
pub enum Plain<'a> {
    /// An array.
    Array(&'a Array),
    /// A weak number: see [`Term::weak`].
    Number(Scalar),
}

/// Does what evaluating [`Term::apply`] does, into a new array or with `in_place` into the first operand.
///
/// Gives `None`, having done nothing, unless the case is a plain one: the arrays have one real or integer dtype, which
/// the operation and the numbers keep, and none partly overlaps the destination.
#[inline]
pub fn apply_directly(op: Op, operands: &[Plain<'_>], in_place: bool) -> Option<Result<Arrays>> {
    let first =
        operands.iter().find_map(|operand| if let Plain::Array(array) = operand { Some(*array) } else { None })?;
    let dtype = first.dtype;
    let result = plain_result(op, operands.len(), dtype).filter(|_| !Trace::is_active())?;
    let can_write = matches!(operands[0], Plain::Array(_)) && first.writable && result == dtype;
    if dtype.is_complex() || dtype == sateen_math::DType::Bool || (in_place && !can_write) {
        return None;
    }
    Flat::with(|flat| run(op, operands, first, in_place, flat))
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
            Plain::Number(value) if promote::promote_weak(dtype, value.dtype()) == dtype => {
                scalars.push(cast_number(value, true, dtype).ok()?.widen());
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
    let plan = || {
        let terms = operands.iter().map(|operand| match *operand {
            Plain::Array(array) => array.term(),
            Plain::Number(value) => Term::scalar(crate::cast_scalar(value, dtype)),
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
    Some(PlanCache::with(device, &key.0, plan, run))
}
