//! One `__device__` function for each formula that a program uses.

use sateen_math::lane::Value;
use sateen_math::{DType, Element, Formula, Function, Op, Visitor};

use super::lanes::{self, Name, Printed, define};
use super::text::{Text, list, put, type_of};

/// The functions printed so far.
pub struct Formulas {
    architecture: u32,
    printed: Vec<(Function, DType)>,
    text: Text,
}

impl Formulas {
    pub fn new(architecture: u32) -> Formulas {
        Formulas { architecture, printed: Vec::new(), text: Text::default() }
    }

    pub fn source(&self) -> &str {
        self.text.as_str()
    }

    /// The name of `function` where its last operand has `dtype`. It is printed on first use.
    pub fn name(&mut self, function: Function, dtype: DType) -> String {
        let stem = match function {
            Function::Op(op) => op.name().into(),
            Function::Cast(to) => format!("{}_from", type_of(to)),
            other => format!("{other:?}").to_lowercase().replace('(', "_").replace(')', ""),
        };
        let name = format!("{stem}_{}", type_of(dtype));
        if !self.printed.contains(&(function, dtype)) {
            self.printed.push((function, dtype));
            let definition =
                Definition { name: &name, instruction: self.instruction(function, dtype), text: &mut self.text };
            function.dispatch(dtype, definition).expect("a kernel is well typed");
        }
        name
    }

    /// What gives a formula's bits in an instruction or two, where the GPU has such.
    fn instruction(&self, function: Function, dtype: DType) -> Option<&'static str> {
        Some(match (function, dtype) {
            (Function::Cast(DType::F16), DType::F32) => "widen(to_f16(a))",
            (Function::Cast(DType::BF16), DType::F32) => "widen(to_bf16(a))",
            (Function::Cast(DType::I32), DType::F32 | DType::F64) => "truncate_i32(a)",
            (Function::Cast(DType::U32), DType::F32 | DType::F64) => "truncate_u32(a)",
            (Function::Op(Op::Minimum), DType::F32) if self.architecture >= 80 => "lesser(a, b)",
            (Function::Op(Op::Maximum), DType::F32) if self.architecture >= 80 => "greater(a, b)",
            _ => return None,
        })
    }
}

struct Definition<'a> {
    name: &'a str,
    instruction: Option<&'static str>,
    text: &'a mut Text,
}

impl Visitor for Definition<'_> {
    type Output = ();

    fn visit<F: Formula>(self) {
        let sheet = lanes::record(self.name, || {
            let result = self.instruction.map(String::from).unwrap_or_else(|| {
                let a = F::A::join::<Printed>(parts::<F::A>("a"));
                // A formula ignores the operands that it lacks.
                let [b, c] = [(2, "b"), (3, "c")].map(|(arity, operand)| {
                    F::B::join::<Printed>(if F::ARITY >= arity { parts::<F::B>(operand) } else { [Name::UNUSED; 2] })
                });
                let [re, im] = F::R::split::<Printed>(F::apply::<Printed>(a, b, c));
                if F::R::PARTS == 2 { format!("{{{re}, {im}}}") } else { re.to_string() }
            });
            lanes::statement(format!("return {result};"));
        });
        self.write(&sheet, &[F::A::DTYPE, F::B::DTYPE, F::B::DTYPE][..F::ARITY], F::R::DTYPE);
    }
}

impl Definition<'_> {
    fn write(self, sheet: &lanes::Sheet, operands: &[DType], result: DType) {
        let parameters =
            operands.iter().zip(["a", "b", "c"]).map(|(&dtype, name)| format!("{} {name}", type_of(dtype)));
        self.text.append(&sheet.before);
        put!(self.text, "INLINE {} {}({}) {{", type_of(result), self.name, list(parameters));
        self.text.append(&sheet.body);
        self.text.line("}");
    }
}

fn parts<V: Value>(operand: &str) -> [Name; 2] {
    match V::PARTS {
        1 => [define::<V::Part>(operand.into()); 2],
        _ => ["re", "im"].map(|part| define::<V::Part>(format!("{operand}.{part}"))),
    }
}
