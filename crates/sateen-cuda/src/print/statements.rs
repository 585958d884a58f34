//! A formula's recorded statements as C++.

use sateen_code::{Code, Expression, Name, Statement, reads};
use sateen_math::DType;
use sateen_math::lane::{Binary, Rounding, Unary, WORDS};

use super::text::{Text, joined, list, literal, put, type_of};

/// A rare branch of more lines than this becomes a function of its own, so that unrolling does not copy it.
const INLINE_LINES: usize = 24;

/// The body of the `function` that computes `code` from `a`, `b` and `c`. What must come before it goes to `before`.
pub fn body(function: &str, code: &Code, before: &mut Text) -> Text {
    for (number, table) in code.tables.iter().enumerate() {
        let entries: Vec<String> =
            table.iter().map(|entry| format!("{:#x}", u128::from_le_bytes(entry.to_bytes()))).collect();
        let (rows, bits) =
            (joined(entries.chunks(6).map(|row| row.join(", ")), ",\n    ", ""), 8 * table[0].dtype().size());
        put!(before, "__device__ const u{bits} {function}_table{number}[] = {{\n    {rows}\n}};");
    }
    let mut printer = Printer { function, code, before, comparisons: Vec::new() };
    let (mut body, result) = (printer.block(&code.statements), printer.list(&code.parts));
    if code.result.is_complex() {
        put!(body, "return {{{result}}};")
    } else {
        put!(body, "return {result};")
    }
    body
}

struct Printer<'a> {
    function: &'a str,
    code: &'a Code,
    before: &'a mut Text,
    /// Each comparison `a < b` of `f32`s so far, as `[mask, a, b]`.
    comparisons: Vec<[Name; 3]>,
}

impl Printer<'_> {
    fn spell(&self, name: Name) -> String {
        self.code.constant(name).map_or_else(|| format!("t{}", name.0), literal)
    }

    fn list(&self, names: &[Name]) -> String {
        list(names.iter().map(|&name| self.spell(name)))
    }

    fn block(&mut self, statements: &[Statement]) -> Text {
        let mut text = Text::default();
        for statement in statements {
            match statement {
                &Statement::Define(name, expression) => {
                    put!(
                        text,
                        "{} t{} = {};",
                        type_of(self.code.dtype(name)),
                        name.0,
                        self.expression(name, expression)
                    )
                }
                &Statement::Assign(variable, value) => put!(text, "t{} = {};", variable.0, self.spell(value)),
                Statement::Words(array) => put!(text, "u64 t{}[{WORDS}] = {{}};", array.0),
                &Statement::Write([array, index, value]) => {
                    put!(text, "t{}[{}] = {};", array.0, self.spell(index), self.spell(value))
                }
                Statement::Rare { mask, first, body, results } => {
                    put!(text, "if (__builtin_expect({}, 0)) {{", self.spell(*mask));
                    self.branch(&mut text, *first, body, results);
                    text.line("}");
                }
                Statement::Repeat(body) => {
                    text.line("while (true) {");
                    text.append(&self.block(body));
                    text.line("}");
                }
                &Statement::LeaveUnless(going) => put!(text, "if (!{}) break;", self.spell(going)),
            }
        }
        text
    }

    /// The inside of a rare branch, or a call of it. Its parameters are then the variables from before `first` that it reads.
    fn branch(&mut self, text: &mut Text, first: Name, body: &[Statement], results: &[(Name, Name)]) {
        let (branch, values) = (self.block(body), Vec::from_iter(results.iter().map(|&(_, value)| value)));
        if branch.as_str().lines().count() <= INLINE_LINES {
            text.append(&branch);
            return results
                .iter()
                .for_each(|&(variable, value)| put!(text, "t{} = {};", variable.0, self.spell(value)));
        }
        let mut inputs = [reads(body), values.clone()].concat();
        inputs.retain(|&name| name < first && self.code.constant(name).is_none());
        inputs.sort_unstable();
        inputs.dedup();
        let parameters = list(inputs.iter().map(|&name| format!("{} t{}", type_of(self.code.dtype(name)), name.0)));
        let (function, dtype) = (format!("{}_rare{}", self.function, first.0), self.code.dtype(results[0].0));
        put!(self.before, "struct {function}_results {{ {} at[{}]; }};", type_of(dtype), values.len());
        put!(self.before, "__device__ __noinline__ {function}_results {function}({parameters}) {{");
        self.before.append(&branch);
        put!(self.before, "return {{{{{}}}}};", self.list(&values));
        self.before.line("}");
        put!(text, "const auto rare = {function}({});", self.list(&inputs));
        results.iter().zip(0..).for_each(|((variable, _), number)| put!(text, "t{} = rare.at[{number}];", variable.0));
    }

    fn expression(&mut self, name: Name, expression: Expression) -> String {
        let (code, dtype) = (self.code, self.code.dtype(name));
        match expression {
            Expression::Operand(number, part) => {
                let part = if code.operands[number].is_complex() { [".re", ".im"][part] } else { "" };
                format!("{}{part}", ["a", "b", "c"][number])
            }
            Expression::Copy(a) => self.spell(a),
            Expression::Unary(primitive, a) => unary(primitive, code.dtype(a), dtype, &self.spell(a)),
            Expression::Binary(primitive, [a, b]) => {
                self.comparisons
                    .extend(((primitive, code.dtype(a)) == (Binary::Less, DType::F32)).then_some([name, a, b]));
                binary(primitive, code.dtype(a), &self.spell(a), &self.spell(b))
            }
            Expression::Fma(operands) => format!("fused({})", self.list(&operands)),
            Expression::Sqrt(a) => format!("root({})", self.spell(a)),
            Expression::Round(rounding, a) => {
                let towards = match rounding {
                    Rounding::Nearest => "nearest",
                    Rounding::Down => "down",
                    Rounding::Up => "up",
                    Rounding::Zero => "zero",
                };
                format!("round_{towards}({})", self.spell(a))
            }
            Expression::Select([mask, a, b]) => match self.bound(mask, a, b) {
                Some(bound) => format!("{bound}({})", self.list(&[b, a])),
                None if dtype.is_float() => format!("select({})", self.list(&[mask, a, b])),
                None => format!("{} ? {} : {}", self.spell(mask), self.spell(a), self.spell(b)),
            },
            Expression::Lookup(table, index) => {
                let (function, last) = (self.function, code.tables[table].len() - 1);
                format!("as<{}>({function}_table{table}[{} & {last}])", type_of(dtype), self.spell(index))
            }
            Expression::Read([array, index]) => format!("t{}[{}]", array.0, self.spell(index)),
        }
    }

    /// The one instruction for `mask ? limit : value`, if that keeps `value` to one side of a constant.
    fn bound(&self, mask: Name, limit: Name, value: Name) -> Option<&'static str> {
        let &[_, low, high] = self.comparisons.iter().find(|comparison| comparison[0] == mask)?;
        let limit =
            self.code.constant(limit).filter(|limit| limit.dtype() == DType::F32 && limit.to::<f32>().is_normal())?;
        let is_limit = |name: Name| self.code.constant(name) == Some(limit);
        (low == value && is_limit(high)).then_some("greater").or((high == value && is_limit(low)).then_some("lesser"))
    }
}

/// Signed overflow is undefined in C++, so wrapping arithmetic goes through this type.
fn unsigned(dtype: DType) -> &'static str {
    if dtype.size() == 8 { "u64" } else { "u32" }
}

fn unary(name: Unary, from: DType, to: DType, a: &str) -> String {
    let (wrapping, result) = (unsigned(from), type_of(to));
    match name {
        Unary::Negate if from.is_float() => format!("-({a})"),
        Unary::Negate => format!("-({wrapping}){a}"),
        Unary::Abs => format!("magnitude({a})"),
        Unary::Reciprocal => format!("normal_reciprocal({a})"),
        Unary::Not if from == DType::Bool => format!("!{a}"),
        Unary::Not => format!("~{a}"),
        Unary::LeadingZeros => format!("leading_zeros(({wrapping}){a})"),
        Unary::Convert if from.is_float() && !to.is_float() => format!("truncate_{result}({a})"),
        Unary::Convert => format!("({result}){a}"),
        Unary::Reinterpret => format!("as<{result}>({a})"),
    }
}

fn binary(name: Binary, dtype: DType, a: &str, b: &str) -> String {
    let (wrapping, last_bit) = (unsigned(dtype), 8 * dtype.size() - 1);
    let infix = |symbol| format!("{a} {symbol} {b}");
    let arithmetic = |symbol| if dtype.is_float() { infix(symbol) } else { format!("({wrapping}){}", infix(symbol)) };
    match name {
        Binary::Add => arithmetic("+"),
        Binary::Subtract => arithmetic("-"),
        Binary::Multiply => arithmetic("*"),
        Binary::Divide => infix("/"),
        Binary::MultiplyHigh => format!("multiply_high({a}, {b})"),
        Binary::And => infix("&"),
        Binary::Or => infix("|"),
        Binary::Xor => infix("^"),
        Binary::ShiftLeft => format!("({wrapping}){a} << ({b} & {last_bit})"),
        Binary::ShiftRight => format!("{a} >> ({b} & {last_bit})"),
        Binary::Less => infix("<"),
        Binary::LessEqual => infix("<="),
        Binary::Equal => infix("=="),
    }
}
