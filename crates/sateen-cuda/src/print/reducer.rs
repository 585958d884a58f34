//! A reducer as the type that `reduce.cu` takes.

use sateen_math::{DType, Op};
use sateen_plan::kernel::Action;
use sateen_plan::reducer::Reducer;

use super::Program;
use super::text::{joined, list, literal, put, type_of};

/// Defines the type `name` for a state whose first part has `dtype`.
pub fn define(program: &mut Program, name: &str, reducer: &Reducer, dtype: DType) {
    let text = &mut program.kernels;
    let commutes = match reducer {
        Reducer::Moments => return put!(text, "using {name} = Moments<{}>;", type_of(dtype)),
        Reducer::Fold(op) => !dtype.is_float() || matches!(op, Op::Minimum | Op::Maximum),
        _ => false,
    };
    let associates = commutes || matches!(reducer, Reducer::ArgMin | Reducer::ArgMax);
    let merge = reducer.program(dtype);
    let parts = merge.results.len();
    let fields = (0..parts).map(|part| format!("{} p{part};", type_of(merge.instructions[part].dtype)));

    put!(text, "struct {name} {{");
    put!(text, "enum : bool {{ ASSOCIATES = {associates}, COMMUTES = {commutes} }};");
    put!(text, "struct State {{ {} }};", joined(fields, " ", ""));
    text.line("template <class Index> static INLINE State join(State a, State b, Index, Index left) {");
    text.line("if (left <= 0) return a;");
    for (value, instruction) in merge.instructions.iter().enumerate() {
        let expression = match &instruction.action {
            Action::Scalar(number) => format!("{}.p{}", if *number < parts { "a" } else { "b" }, number % parts),
            Action::Constant(constant) => literal(*constant),
            Action::Apply(function, operands) => {
                let function = program.formulas.name(*function, merge.instructions[operands[operands.len() - 1]].dtype);
                format!("{function}({})", list(operands.iter().map(|operand| format!("v{operand}"))))
            }
            other => unreachable!("{other:?} in a reducer"),
        };
        put!(text, "const {} v{value} = {expression};", type_of(instruction.dtype));
    }
    put!(text, "return {{{}}};", list(merge.results.iter().map(|result| format!("v{result}"))));
    text.line("}");
    text.line("};");
}
