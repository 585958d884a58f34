//! Traces a function that is written one operation at a time, writes included, into a pure function.
//!
//! Its arguments and every array that it makes are [`Variable`]s, and nothing runs. Any other array that it reads is
//! captured, whether that has memory or is a variable of an enclosing trace or fused call. So traces nest.

use std::cell::RefCell;

use sateen_math::Scalar;
use sateen_plan::function::Operation;
use sateen_plan::{Result, ensure, error};

use super::contents::Variable;
use super::window::Starts;
use super::{MODE, Mode};
use crate::device::Device;
use crate::evaluate::{Arrays, Flat};
use crate::marks::Marks;
use crate::node::{Array, Source, Term};
use crate::term::{Assignment, Destination, Traced};
use crate::views::Views;

thread_local! {
    /// The variables of the innermost trace.
    static VARIABLES: RefCell<Vec<Variable>> = const { RefCell::new(Vec::new()) };
}

/// Calls `body` on stand-ins for arrays with the dtypes, shapes and devices of `examples`, and gives what it computes.
///
/// The function's results are those of `body`, and then the last value of each argument that `body` wrote to. It cannot
/// read elements on the host, or write to an array that it captures. Its draws are fixed at those that it makes now.
pub fn trace(
    name: &'static str,
    examples: &[&Array],
    body: impl FnOnce(&[Array]) -> Result<Vec<Array>>,
) -> Result<Traced> {
    struct Enclosing(Mode, Vec<Variable>);
    impl Drop for Enclosing {
        fn drop(&mut self) {
            MODE.set(self.0);
            VARIABLES.set(std::mem::take(&mut self.1));
        }
    }
    let _enclosing = Enclosing(MODE.replace(Mode::Tracing), VARIABLES.take());

    let parameter = |(number, example): (usize, &&Array)| Term::parameter(number, example.dtype, example.shape());
    let parameters: Vec<Term> = examples.iter().enumerate().map(parameter).collect();
    let stand_in = |(parameter, example): (&Term, &&Array)| variable(parameter.clone(), &example.device);
    let arguments = parameters.iter().zip(examples).map(stand_in).collect::<Result<Vec<_>>>()?;
    let mut results = body(&arguments)?.iter().map(|result| resolve(&result.0)).collect::<Result<Vec<_>>>()?;
    for (argument, parameter) in arguments.iter().zip(&parameters).filter(|(argument, _)| argument.size() > 0) {
        results.extend(Some(resolve(&argument.0)?).filter(|value| value.0.id() != parameter.0.id()));
    }
    Ok(Traced::new(name, &parameters, &results))
}

fn variable(value: Term, device: &Device) -> Result<Array> {
    if value.size() == 0 {
        return Array::unwritten(value.shape(), value.dtype(), device);
    }
    VARIABLES.with_borrow_mut(|variables| {
        let (variable, array) = Variable::new(value, variables.len(), device, Marks::default());
        variables.push(variable);
        Ok(array)
    })
}

/// The term with each variable of this trace replaced by what it holds by now.
fn resolve(term: &Term) -> Result<Term> {
    VARIABLES.with_borrow_mut(|variables| {
        term.rewritten(|term| match term.read() {
            Some(array) if array.size() == 0 => {
                term.filled(array.shape(), Scalar::new(false).cast(array.dtype)).map(Some)
            }
            Some(array) => Ok(Variable::among(variables, array).map(|variable| variable.read(array, Starts::Fixed))),
            None if matches!(term.0.source, Source::Operation(Operation::Parameter(_), _)) => {
                Err(error!(Value, "trace: another function's parameter was used outside it"))
            }
            None => Ok(None),
        })
    })
}

/// Does what evaluating the assignments does, to the innermost trace's variables.
pub(super) fn assign(assignments: &[Assignment]) -> Result<Arrays> {
    let mut flat = Flat::default();
    flat.fill(assignments)?;
    let is_own = |array| VARIABLES.with_borrow_mut(|variables| Variable::among(variables, array).is_some());
    let mut written = flat.destinations().flatten().filter(|array| array.size() > 0);
    ensure!(written.all(is_own), Value, "trace: a captured array cannot be written to; pass it as an argument");
    let mut resolved = Vec::new();
    for Assignment { value, destination } in assignments {
        let positions =
            if let Destination::Scatter(_, positions, _) = destination { Some(resolve(positions)?) } else { None };
        resolved.push((destination, resolve(value)?, positions));
    }
    let mut fresh = Arrays::new();
    for (destination, value, positions) in resolved {
        match destination.array() {
            None => fresh.push(variable(value, &flat.device())?),
            Some(_) if value.size() == 0 => {}
            Some(array) => VARIABLES.with_borrow_mut(|variables| {
                let variable = Variable::among(variables, array).expect("each destination is a variable");
                variable.write(destination, value, positions, Starts::Fixed);
            }),
        }
    }
    Ok(fresh)
}
