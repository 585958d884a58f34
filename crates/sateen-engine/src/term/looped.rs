//! The results of a [`Loop`], as terms.

use std::sync::Arc;

use sateen_math::Scalar;
use sateen_plan::function::{Loop, Operation, Parameter};
use sateen_plan::{Result, ensure, shape};

use super::{Source, Term, Traced};
use crate::device::Device;
use crate::views::Views;

impl Term {
    /// The last carried values of a loop, and then its stacked outputs. [`Loop`] says what the operands are. `device` is
    /// where it runs if none of them says so. With no steps, the last values are the first.
    pub fn looped(repeat: Loop, operands: &[Term], device: Option<&Device>) -> Result<Vec<Term>> {
        check(&repeat, operands)?;
        let (repeat, source) = (Arc::new(repeat), |operation| Source::Operation(operation, device.cloned()));
        let types = (0..repeat.body.function().results().len()).map(|result| repeat.result(result));
        let result = |(number, result): (usize, Term)| match shape::check("scan", result.shape())? {
            0 => {
                let zero = Operation::Constant(Scalar::new(false).cast(result.dtype()));
                // It reads no operand, so only this keeps it on their device.
                let device = operands.iter().find_map(Term::device).or_else(|| device.cloned());
                Term::leaf(Source::Operation(zero, device), result.dtype(), &[]).stretched("scan", result.shape())
            }
            _ => Ok(if repeat.count == 0 { operands[number].clone() } else { result }),
        };
        let results = Term::results(source(Operation::Loop(repeat.clone())), operands.iter().cloned(), types);
        results.enumerate().map(result).collect()
    }
}

impl Traced {
    /// As [`Term::looped`], with this function as the body. Its arguments are the `carried` values, a row of each of the
    /// `sliced` ones, and the `whole` ones.
    pub fn looped(&self, count: usize, reverse: bool, [carried, sliced, whole]: [&[Term]; 3]) -> Result<Vec<Term>> {
        let repeat = Loop { body: self.callee().clone(), count, carried: carried.len(), sliced: sliced.len(), reverse };
        Term::looped(repeat, &[carried, sliced, whole, self.captures()].concat(), self.device.as_ref())
    }
}

/// Refuses operands that do not fit the body, and a body that does not give values like those that it carries.
fn check(repeat: &Loop, operands: &[Term]) -> Result<()> {
    let &Loop { count, carried, sliced, .. } = repeat;
    ensure!(
        !repeat.body.checks_indices(),
        Value,
        "scan: a step cannot wait to check its indices; give `take`, `take_along_axis`, `put` or `segment_sum` the \
         mode `clip` or `wrap`"
    );
    repeat.body.check_repeatable("scan")?;
    let (parameters, results) = (repeat.body.function().parameters(), repeat.body.function().results().len());
    let fits = operands.len() == parameters.len() && carried + sliced <= operands.len() && carried <= results;
    ensure!(fits, Value, "scan: {} operands do not fit a step of {} arguments", operands.len(), parameters.len());
    for (number, (operand, Parameter { dtype, shape })) in operands.iter().zip(parameters).enumerate() {
        let (given, extents) = (operand.dtype(), operand.shape());
        let rows = (carried..carried + sliced).contains(&number).then_some(&count);
        ensure!(given == *dtype, DType, "scan: operand {number} is {given}, not {dtype}");
        let fits = extents.iter().eq(rows.into_iter().chain(shape));
        ensure!(fits, Shape, "scan: operand {number} of shape {extents:?} does not fit an argument of {shape:?}");
        if number < carried {
            let (next, shape) = repeat.result(number);
            ensure!(next == given, DType, "scan: the step turns carried value {number} from {given} into {next}");
            let is_alike = extents == &shape[..];
            ensure!(
                is_alike,
                Shape,
                "scan: the step turns carried value {number} from shape {extents:?} into {shape:?}"
            );
        }
    }
    Ok(())
}
