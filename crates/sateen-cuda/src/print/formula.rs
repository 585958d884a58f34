//! One `__device__` function for each formula that a program uses.

use sateen_math::lane::Value;
use sateen_math::{DType, Element, Formula, Op, Pointwise, Visitor};

use super::lanes::{self, Name, Printed, define};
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
            let formula = function.dispatch(dtype, Erase).expect("a kernel is well typed");
            self.print(&name, &formula, self.instruction(function, dtype));
        }
        name
    }

    fn print(&mut self, name: &str, formula: &Erased, instruction: Option<&str>) {
        let operands = || formula.operands[..formula.arity].iter().copied().zip(["a", "b", "c"]);
        let sheet = lanes::record(name, || {
            let result = instruction.map(String::from).unwrap_or_else(|| {
                let mut parts = [[Name::UNUSED; 2]; 3];
                for (parts, (dtype, operand)) in parts.iter_mut().zip(operands()) {
                    *parts = match dtype.is_complex() {
                        true => ["re", "im"].map(|part| define(dtype.real(), format!("{operand}.{part}"))),
                        false => [define(dtype, operand.into()); 2],
                    };
                }
                let [re, im] = (formula.apply)(&parts);
                if formula.result.is_complex() { format!("{{{re}, {im}}}") } else { re.to_string() }
            });
            lanes::statement(format!("return {result};"));
        });
        let parameters = list(operands().map(|(dtype, operand)| format!("{} {operand}", type_of(dtype))));
        self.text.append(&sheet.before);
        put!(self.text, "INLINE {} {name}({parameters}) {{", type_of(formula.result));
        self.text.append(&sheet.body);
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

/// A formula without its type, which leaves little to compile for each one.
struct Erased {
    operands: [DType; 3],
    arity: usize,
    result: DType,
    /// Runs it on the parts of its operands.
    apply: fn(&[[Name; 2]; 3]) -> [Name; 2],
}

struct Erase;

impl Visitor for Erase {
    type Output = Erased;

    fn visit<F: Formula>(self) -> Erased {
        let apply = |&[a, b, c]: &[[Name; 2]; 3]| {
            let (a, b, c) = (F::A::join::<Printed>(a), F::B::join::<Printed>(b), F::B::join::<Printed>(c));
            F::R::split::<Printed>(F::apply::<Printed>(a, b, c))
        };
        Erased { operands: [F::A::DTYPE, F::B::DTYPE, F::B::DTYPE], arity: F::ARITY, result: F::R::DTYPE, apply }
    }
}
