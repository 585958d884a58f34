//! One function for each formula that a program uses, printed from its recording.

use sateen_code::{Code, Expression, Name, Statement, Text, put, reads};
use sateen_math::lane::{Binary, Unary, WORDS};
use sateen_math::{DType, Pointwise, Scalar};

use crate::syntax::{Syntax, Type, suffix};

/// The functions printed so far.
#[derive(Default)]
pub struct Formulas {
    printed: Vec<(Pointwise, DType)>,
    pub text: Text,
}

impl Formulas {
    /// The name of `function` where its last operand has `dtype`. It takes each part of each operand.
    pub fn name(&mut self, syntax: &dyn Syntax, function: Pointwise, dtype: DType) -> String {
        let stem = match function {
            Pointwise::Op(op) => op.name().into(),
            other => format!("{other:?}").to_lowercase().replace('(', "_").replace(')', ""),
        };
        let name = format!("@{stem}_of_{}", suffix(dtype));
        if !self.printed.contains(&(function, dtype)) {
            self.printed.push((function, dtype));
            let code = Code::of(function, dtype).expect("a kernel is well typed");
            let read = [reads(&code.statements), code.parts.clone()].concat();
            Printer { syntax, name: &name, code: &code, read, text: &mut self.text }.function();
        }
        name
    }
}

struct Printer<'a> {
    syntax: &'a dyn Syntax,
    name: &'a str,
    code: &'a Code,
    read: Vec<Name>,
    text: &'a mut Text,
}

fn parameter(operand: usize, part: usize) -> String {
    format!("{}{}", ["a", "b", "c"][operand], ["", "_im"][part])
}

impl Printer<'_> {
    fn function(&mut self) {
        let Printer { syntax, name, code, .. } = *self;
        for (number, entries) in code.tables.iter().enumerate() {
            syntax.table(self.text, &format!("{name}_table{number}"), entries);
        }
        let parts = |(operand, dtype): (usize, &DType)| {
            let kind = Type::Value(dtype.real());
            (0..=usize::from(dtype.is_complex())).map(move |part| (parameter(operand, part), kind))
        };
        let parameters = Vec::from_iter(code.operands.iter().enumerate().flat_map(parts));
        self.text.line(syntax.heading(name, &parameters, Some(Type::Value(code.result))));
        self.block(&code.statements);
        let result = match code.parts[..] {
            [re, im] => syntax.pair(code.result, &self.spell(re), &self.spell(im)),
            _ => self.spell(code.parts[0]),
        };
        put!(self.text, "return {result};");
        self.text.line("}\n");
    }

    fn spell(&self, name: Name) -> String {
        self.code.constant(name).map_or_else(|| format!("t{}", name.0), |value| self.syntax.literal(value))
    }

    fn word(&self, array: Name, index: Name) -> String {
        self.syntax
            .element(&self.syntax.start_of(&self.spell(array)), &self.syntax.cast(&self.spell(index), Type::Index))
    }

    fn block(&mut self, statements: &[Statement]) {
        let syntax = self.syntax;
        for statement in statements {
            match statement {
                &Statement::Define(name, expression) => {
                    let (variable, kind) = (self.spell(name), Type::Value(self.code.dtype(name)));
                    let (value, is_mutable) =
                        (self.expression(name, expression), matches!(expression, Expression::Copy(_)));
                    self.text.line(syntax.define(&variable, kind, &value, is_mutable));
                    if !self.read.contains(&name) {
                        self.text.line(syntax.ignore(&variable));
                    }
                }
                &Statement::Assign(variable, value) => put!(self.text, "t{} = {};", variable.0, self.spell(value)),
                &Statement::Words(array) => self.text.line(syntax.array(&self.spell(array), DType::U64, WORDS)),
                &Statement::Write([array, index, value]) => {
                    put!(self.text, "{} = {};", self.word(array, index), self.spell(value))
                }
                Statement::Rare { mask, body, results, .. } => {
                    put!(self.text, "if ({}) {{", self.spell(*mask));
                    self.block(body);
                    self.block(&Vec::from_iter(
                        results.iter().map(|&(variable, value)| Statement::Assign(variable, value)),
                    ));
                    self.text.line("}");
                }
                Statement::Repeat(body) => {
                    self.text.line(syntax.forever());
                    self.block(body);
                    self.text.line("}");
                }
                &Statement::LeaveUnless(going) => put!(self.text, "if (!{}) {{ break; }}", self.spell(going)),
            }
        }
    }

    fn expression(&self, name: Name, expression: Expression) -> String {
        let (syntax, dtype, spell) = (self.syntax, self.code.dtype(name), |name| self.spell(name));
        match expression {
            Expression::Operand(operand, part) => parameter(operand, part),
            Expression::Copy(a) => spell(a),
            Expression::Unary(Unary::Reciprocal, a) => {
                syntax.binary(Binary::Divide, dtype, &syntax.literal(Scalar::new(1.0).cast(dtype)), &spell(a))
            }
            Expression::Unary(primitive, a) => syntax.unary(primitive, self.code.dtype(a), dtype, &spell(a)),
            Expression::Binary(primitive, [a, b]) => syntax.binary(primitive, self.code.dtype(a), &spell(a), &spell(b)),
            Expression::Fma(operands) => syntax.exact("fma", dtype, &operands.map(spell).join(", ")),
            Expression::Sqrt(a) => syntax.exact("sqrt", dtype, &spell(a)),
            Expression::Round(rounding, a) => syntax.round(rounding, dtype, &spell(a)),
            Expression::Select([mask, a, b]) => syntax.select(&spell(mask), &spell(a), &spell(b)),
            Expression::Lookup(table, index) => {
                let index =
                    syntax.cast(&format!("{} & {}", spell(index), self.code.tables[table].len() - 1), Type::Index);
                syntax.element(&format!("{}_table{table}()", self.name), &index)
            }
            Expression::Read([array, index]) => self.word(array, index),
        }
    }
}
