//! Lanes that print: running a formula on them writes its C++.

use std::cell::RefCell;

use sateen_math::lane::{Binary, Ieee, Lanes, Rounding, Unary, Word};
use sateen_math::{DType, Scalar};

use super::text::{Text, joined, list, literal, put, type_of};

/// A rare branch of more lines than this becomes a function of its own, so that unrolling does not copy it.
const INLINE_LINES: usize = 24;

/// The number of a variable or a constant in the [`Sheet`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(usize);

impl Name {
    /// Stands for an operand that is never read.
    pub const UNUSED: Name = Name(usize::MAX);
}

/// What the formula being printed has written so far.
#[derive(Default)]
pub struct Sheet {
    /// The name of the function.
    pub function: String,
    /// Its statements.
    pub body: Text,
    /// The tables and functions that must come before it.
    pub before: Text,
    /// Each name's spelling, and its dtype if it is a variable.
    names: Vec<(String, Option<DType>)>,
    /// The variables that have been read.
    read: Vec<Name>,
    tables: Vec<String>,
}

// `Lanes` has no receiver, so the sheet cannot travel with the values.
thread_local!(static SHEET: RefCell<Sheet> = RefCell::default());

/// Runs `write` on a new sheet for the function `function`.
pub fn record(function: &str, write: impl FnOnce()) -> Sheet {
    SHEET.set(Sheet { function: function.into(), ..Sheet::default() });
    write();
    SHEET.take()
}

/// Names a variable, or a constant if it has no dtype.
fn name(spelling: String, dtype: Option<DType>) -> Name {
    SHEET.with_borrow_mut(|sheet| {
        sheet.names.push((spelling, dtype));
        Name(sheet.names.len() - 1)
    })
}

/// Adds a statement.
pub fn statement(line: String) {
    SHEET.with_borrow_mut(|sheet| sheet.body.line(line));
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        SHEET.with_borrow_mut(|sheet| {
            sheet.read.push(*self);
            f.write_str(&sheet.names[self.0].0)
        })
    }
}

/// Defines a variable.
pub fn define<T: Word>(expression: String) -> Name {
    let variable = format!("t{}", SHEET.with_borrow(|sheet| sheet.names.len()));
    statement(format!("{} {variable} = {expression};", type_of(T::DTYPE)));
    name(variable, Some(T::DTYPE))
}

fn assign<const N: usize>(variables: [Name; N], values: [String; N]) {
    variables.iter().zip(values).for_each(|(variable, value)| statement(format!("{variable} = {value};")));
}

/// Signed overflow is undefined in C++, so wrapping arithmetic goes through this type.
fn unsigned(dtype: DType) -> &'static str {
    if dtype.size() == 8 { "u64" } else { "u32" }
}

/// The lanes.
#[derive(Clone, Copy)]
pub struct Printed;

impl Lanes for Printed {
    type Of<T: Word> = Name;

    fn constant<T: Word>(value: T) -> Name {
        name(literal(Scalar::new(value)), None)
    }

    fn unary<A: Word, R: Word>(name: Unary, _: impl Fn(A) -> R, a: Name) -> Name {
        define::<R>(unary(name, A::DTYPE, R::DTYPE, a))
    }

    fn binary<A: Word, R: Word>(name: Binary, _: impl Fn(A, A) -> R, a: Name, b: Name) -> Name {
        define::<R>(binary(name, A::DTYPE, a, b))
    }

    fn fma<T: Ieee>(a: Name, b: Name, c: Name) -> Name {
        define::<T>(format!("fused({a}, {b}, {c})"))
    }

    fn sqrt<T: Ieee>(a: Name) -> Name {
        define::<T>(format!("root({a})"))
    }

    fn round<T: Ieee>(rounding: Rounding, a: Name) -> Name {
        define::<T>(format!("round_{}({a})", format!("{rounding:?}").to_lowercase()))
    }

    fn select<T: Word>(mask: Name, a: Name, b: Name) -> Name {
        define::<T>(if T::DTYPE.is_float() {
            format!("select({mask}, {a}, {b})")
        } else {
            format!("{mask} ? {a} : {b}")
        })
    }

    fn lookup<T: Word, const N: usize>(table: &'static [T; N], index: Name) -> Name {
        let table = declare_table(T::DTYPE, table.iter().map(|entry| format!("{:#x}", entry.raw())).collect());
        define::<T>(format!("as<{}>({table}[{index} & {}])", type_of(T::DTYPE), N - 1))
    }

    fn rare<T: Word, const N: usize>(mask: Name, common: [Name; N], rare: impl FnOnce() -> [Name; N]) -> [Name; N] {
        let results = common.map(|value| define::<T>(value.to_string()));
        statement(format!("if (__builtin_expect({mask}, 0)) {{"));
        let (outside, known, read) =
            SHEET.with_borrow_mut(|sheet| (std::mem::take(&mut sheet.body), sheet.names.len(), sheet.read.len()));
        let values = rare().map(|value| value.to_string());
        let branch = SHEET.with_borrow_mut(|sheet| std::mem::replace(&mut sheet.body, outside));
        if branch.as_str().lines().count() <= INLINE_LINES {
            SHEET.with_borrow_mut(|sheet| sheet.body.append(&branch));
            assign(results, values);
        } else {
            SHEET.with_borrow_mut(|sheet| sheet.outline(&branch, T::DTYPE, &values, Name(known), read));
            assign(results, std::array::from_fn(|i| format!("rare.at[{i}]")));
        }
        statement("}".into());
        results
    }

    fn repeat<T: Word, const N: usize>(
        state: [Name; N],
        going: impl Fn([Name; N]) -> Name,
        step: impl Fn([Name; N]) -> [Name; N],
    ) -> [Name; N] {
        let state = state.map(|value| define::<T>(value.to_string()));
        statement("while (true) {".into());
        statement(format!("if (!{}) break;", going(state)));
        // A step may permute the state, so it is copied before any of it is overwritten.
        assign(state, step(state).map(|value| define::<T>(value.to_string()).to_string()));
        statement("}".into());
        state
    }
}

impl Sheet {
    /// Makes `branch` a function that gives `values`, and calls it. Its parameters are the variables from before `known`
    /// that have been read since there were `read` reads.
    fn outline(&mut self, branch: &Text, dtype: DType, values: &[String], known: Name, read: usize) {
        let mut inputs: Vec<Name> = self.read[read..].iter().copied().filter(|&name| name < known).collect();
        inputs.sort();
        inputs.dedup();
        let variables = inputs.iter().filter_map(|name| Some((&self.names[name.0].0, self.names[name.0].1?)));
        let (parameters, arguments): (Vec<_>, Vec<_>) =
            variables.map(|(variable, dtype)| (format!("{} {variable}", type_of(dtype)), variable.clone())).unzip();
        let function = format!("{}_rare{}", self.function, known.0);
        put!(self.before, "struct {function}_results {{ {} at[{}]; }};", type_of(dtype), values.len());
        put!(self.before, "__device__ __noinline__ {function}_results {function}({}) {{", list(parameters));
        self.before.append(branch);
        put!(self.before, "return {{{{{}}}}};", values.join(", "));
        self.before.line("}");
        put!(self.body, "const auto rare = {function}({});", list(arguments));
    }
}

/// Declares a table of the bits of `dtype`s, once, and gives its name.
fn declare_table(dtype: DType, entries: Vec<String>) -> String {
    let rows = joined(entries.chunks(6).map(|row| row.join(", ")), ",\n    ", "");
    SHEET.with_borrow_mut(|sheet| {
        let declaration = format!("u{} @[] = {{\n    {rows}}};", 8 * dtype.size());
        let number = sheet.tables.iter().position(|table| *table == declaration).unwrap_or(sheet.tables.len());
        let table = format!("{}_table{number}", sheet.function);
        if number == sheet.tables.len() {
            put!(sheet.before, "__device__ const {}", declaration.replace('@', &table));
            sheet.tables.push(declaration);
        }
        table
    })
}

fn unary(name: Unary, from: DType, to: DType, a: Name) -> String {
    let (wrapping, result) = (unsigned(from), type_of(to));
    match name {
        Unary::Negate if from.is_float() => format!("-({a})"),
        Unary::Negate => format!("-({wrapping}){a}"),
        Unary::Abs => format!("magnitude({a})"),
        Unary::Not if from == DType::Bool => format!("!{a}"),
        Unary::Not => format!("~{a}"),
        Unary::LeadingZeros => format!("leading_zeros(({wrapping}){a})"),
        Unary::Convert if from.is_float() && !to.is_float() => format!("truncate_{result}({a})"),
        Unary::Convert => format!("({result}){a}"),
        Unary::Reinterpret => format!("as<{result}>({a})"),
    }
}

fn binary(name: Binary, dtype: DType, a: Name, b: Name) -> String {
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
