//! The user's own reductions, whose merge of two states is compiled from terms.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use sateen_math::{DType, Pointwise, Scalar};
use sateen_plan::function::{Operation, needs_rounding};
use sateen_plan::kernel::Value;
use sateen_plan::reducer::{Program, Reducer};
use sateen_plan::{Result, Shape, ensure, error, shape};

use super::reduce::Reduction;
use super::{Node, Over, Source, Term};
use crate::views::Views;

/// The most operations in a user's merge of two states.
const MAX_MERGE: usize = 256;

impl Term {
    /// The user's own reduction of a tuple of terms, which are broadcast together. `merge` gets the parts of an earlier
    /// and a later state, and must be associative. `identity` is only the result where there are no elements.
    pub fn reduce(
        state: &[&Term],
        identity: &[Scalar],
        over: Over<'_>,
        merge: impl FnOnce(&[Term], &[Term]) -> Result<Vec<Term>>,
    ) -> Result<Vec<Term>> {
        let parts = state.len();
        ensure!((1..=8).contains(&parts), Value, "reduce: a state has 1 to 8 parts, not {parts}");
        ensure!(
            identity.len() == parts,
            Value,
            "reduce: the identity has {} parts, and the state {parts}",
            identity.len()
        );
        let shape =
            state.iter().try_fold(Shape::new(), |shape, part| shape::broadcast("reduce", &shape, part.shape()))?;
        let reduction = Reduction::new("reduce", &shape, over)?;
        let dtypes: Vec<DType> = state.iter().map(|part| part.dtype()).collect();
        let parameter = |(number, &dtype)| Term::parameter(number, dtype, &[]);
        let parameters: Vec<Term> = dtypes.iter().chain(&dtypes).enumerate().map(parameter).collect();
        let merged = merge(&parameters[..parts], &parameters[parts..])?;
        ensure!(
            merged.len() == parts,
            Value,
            "reduce: the merge gives {} parts, and the state has {parts}",
            merged.len()
        );

        let mut program = Program::new(&dtypes.iter().map(|dtype| dtype.compute()).collect::<Vec<_>>());
        let mut known = parameters.iter().enumerate().map(|(number, term)| (term.0.id(), number)).collect();
        let merged = merged.iter().zip(&dtypes).map(|(term, &dtype)| term.cast(dtype)).collect::<Result<Vec<_>>>()?;
        for term in &merged {
            let result = compile(term, &mut program, &mut known, 0)?;
            program.results.push(result);
        }
        let reducer = Reducer::Custom(Arc::new(program));
        let state = state
            .iter()
            .map(|part| part.cast(part.dtype())?.stretched("reduce", &shape))
            .collect::<Result<Vec<_>>>()?;
        let result = |(part, &dtype): (usize, &DType)| match reduction.count {
            0 => reduction.finish(state[part].filled(&reduction.shape, identity[part])?, dtype),
            _ => reduction.finish(reduction.part(reducer.clone(), &state, part, dtype), dtype),
        };
        dtypes.iter().enumerate().map(result).collect()
    }
}

/// Appends an elementwise function of the parameters to a merge.
fn compile(
    term: &Term,
    program: &mut Program,
    known: &mut FxHashMap<*const Node, Value>,
    depth: usize,
) -> Result<Value> {
    if let Some(&value) = known.get(&term.0.id()) {
        return Ok(value);
    }
    ensure!(depth.max(known.len()) <= MAX_MERGE, Value, "reduce: the merge has more than {MAX_MERGE} operations");
    let value = match &term.0.source {
        Source::Number(number) => program.constant(number.value.widen()),
        Source::Operation(Operation::Constant(value), _) => program.constant(value.widen()),
        Source::Operation(Operation::Apply(function), _) => {
            let operands = term.0.operands.iter().map(|operand| compile(operand, program, known, depth + 1));
            let operands = operands.collect::<Result<Vec<_>>>()?;
            let value = program.apply(*function, &operands);
            if needs_rounding(*function, term.dtype()) {
                program.apply(Pointwise::Cast(term.dtype()), &[value])
            } else {
                value
            }
        }
        _ => {
            return Err(error!(
                Value,
                "reduce: the merge may use only elementwise functions of its two states and numbers"
            ));
        }
    };
    known.insert(term.0.id(), value);
    Ok(value)
}
