//! One `__device__` function for each formula that a program uses.

use sateen_code::Code;
use sateen_math::{DType, Op, Pointwise};

use super::statements;
use super::text::{Text, list, put, type_of};

/// The functions printed so far.
pub struct Formulas {
    architecture: u32,
    printed: Vec<(Pointwise, DType)>,
    text: Text,
}

impl Formulas {
    pub fn new(architecture: u32) -> Formulas {
        Formulas { architecture, printed: Vec::new(), text: Text::default() }
    }

    pub fn source(&self) -> &str {
        self.text.as_str()
    }

    /// The expression for `function` of `operands`, the last of which has `dtype`.
    pub fn call(&mut self, function: Pointwise, dtype: DType, operands: &[String]) -> String {
        let operator = match function {
            Pointwise::Op(Op::Add) => "+",
            Pointwise::Op(Op::Subtract) => "-",
            Pointwise::Op(Op::Multiply) => "*",
            Pointwise::Op(Op::Divide) => "/",
            _ => "",
        };
        // These formulas are the bare operator, and a call would only be more to compile.
        if !operator.is_empty() && matches!(dtype, DType::F32 | DType::F64) {
            return operands.join(&format!(" {operator} "));
        }
        format!("{}({})", self.name(function, dtype), operands.join(", "))
    }

    /// The name of `function` where its last operand has `dtype`. It is printed on first use.
    pub fn name(&mut self, function: Pointwise, dtype: DType) -> String {
        let stem = match function {
            Pointwise::Op(op) => op.name().into(),
            Pointwise::Cast(to) => format!("{}_from", type_of(to)),
            other => format!("{other:?}").to_lowercase().replace('(', "_").replace(')', ""),
        };
        let name = format!("{stem}_{}", type_of(dtype));
        if !self.printed.contains(&(function, dtype)) {
            self.printed.push((function, dtype));
            let code = Code::of(function, dtype).expect("a kernel is well typed");
            self.print(&name, &code, self.instruction(function, dtype));
        }
        name
    }

    fn print(&mut self, name: &str, code: &Code, instruction: Option<&str>) {
        let mut body = Text::default();
        match instruction {
            Some(instruction) => put!(body, "return {instruction};"),
            None => body = statements::body(name, code, &mut self.text),
        }
        let parameters =
            code.operands.iter().zip(["a", "b", "c"]).map(|(&dtype, name)| format!("{} {name}", type_of(dtype)));
        put!(self.text, "INLINE {} {name}({}) {{", type_of(code.result), list(parameters));
        self.text.append(&body);
        self.text.line("}");
    }

    /// What gives a formula's bits in an instruction or two, where the GPU has such.
    fn instruction(&self, function: Pointwise, dtype: DType) -> Option<&'static str> {
        Some(match (function, dtype) {
            (Pointwise::Cast(DType::F16), DType::F32) => "widen(to_f16(a))",
            (Pointwise::Cast(DType::BF16), DType::F32) => "widen(to_bf16(a))",
            (Pointwise::Cast(DType::I32), DType::F32 | DType::F64) => "truncate_i32(a)",
            (Pointwise::Cast(DType::U32), DType::F32 | DType::F64) => "truncate_u32(a)",
            (Pointwise::Op(Op::Minimum), DType::F32) if self.architecture >= 80 => "lesser(a, b)",
            (Pointwise::Op(Op::Maximum), DType::F32) if self.architecture >= 80 => "greater(a, b)",
            _ => return None,
        })
    }
}
