//! Lanes that print: running a formula on them writes its C++.

use std::cell::RefCell;

use sateen_math::lane::{Binary, Ieee, Lanes, Rounding, Unary, WORDS, Word};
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
    /// The statements around each rare branch that is open.
    outside: Vec<Text>,
    /// Each name's spelling, and its dtype if it is a variable.
    names: Vec<(String, Option<DType>)>,
    /// The variables that have been read.
    read: Vec<Name>,
    /// The constants that are normal `f32`s, and each comparison `a < b` of `f32`s as `[mask, a, b]`.
    limits: Vec<Name>,
    comparisons: Vec<[Name; 3]>,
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
pub fn define(dtype: DType, expression: String) -> Name {
    let variable = format!("t{}", SHEET.with_borrow(|sheet| sheet.names.len()));
    statement(format!("{} {variable} = {expression};", type_of(dtype)));
    name(variable, Some(dtype))
}

/// Replaces each name by a new variable with its value.
fn copy(dtype: DType, names: &mut [Name]) {
    names.iter_mut().for_each(|name| *name = define(dtype, name.to_string()));
}

fn assign(variables: &[Name], values: impl Iterator<Item = String>) {
    variables.iter().zip(values).for_each(|(variable, value)| statement(format!("{variable} = {value};")));
}

/// Signed overflow is undefined in C++, so wrapping arithmetic goes through this type.
fn unsigned(dtype: DType) -> &'static str {
    if dtype.size() == 8 { "u64" } else { "u32" }
}

/// The lanes. Formulas are inlined whole, hundreds of times, so each primitive is only a call of a function that is
/// neither generic nor inlined. Otherwise this crate would take minutes to build.
#[derive(Clone, Copy)]
pub struct Printed;

impl Lanes for Printed {
    type Of<T: Word> = Name;
    type Words = Name;

    fn constant<T: Word>(value: T) -> Name {
        constant(T::DTYPE, value.raw())
    }

    fn unary<A: Word, R: Word>(name: Unary, _: impl Fn(A) -> R, a: Name) -> Name {
        unary(name, A::DTYPE, R::DTYPE, a)
    }

    fn binary<A: Word, R: Word>(name: Binary, _: impl Fn(A, A) -> R, a: Name, b: Name) -> Name {
        binary(name, A::DTYPE, R::DTYPE, a, b)
    }

    fn fma<T: Ieee>(a: Name, b: Name, c: Name) -> Name {
        fma(T::DTYPE, a, b, c)
    }

    fn sqrt<T: Ieee>(a: Name) -> Name {
        call(T::DTYPE, "root", &[a])
    }

    fn round<T: Ieee>(rounding: Rounding, a: Name) -> Name {
        let function = match rounding {
            Rounding::Nearest => "round_nearest",
            Rounding::Down => "round_down",
            Rounding::Up => "round_up",
            Rounding::Zero => "round_zero",
        };
        call(T::DTYPE, function, &[a])
    }

    fn select<T: Word>(mask: Name, a: Name, b: Name) -> Name {
        select(T::DTYPE, mask, a, b)
    }

    fn lookup<T: Word, const N: usize>(table: &'static [T; N], index: Name) -> Name {
        lookup(T::DTYPE, &mut table.iter().map(|entry| entry.raw()), index)
    }

    fn rare<T: Word, const N: usize>(mask: Name, mut common: [Name; N], rare: impl FnOnce() -> [Name; N]) -> [Name; N] {
        let start = open_branch(T::DTYPE, mask, &mut common);
        close_branch(T::DTYPE, start, &common, &rare());
        common
    }

    fn repeat<T: Word, const N: usize>(
        mut state: [Name; N],
        going: impl Fn([Name; N]) -> Name,
        step: impl Fn([Name; N]) -> [Name; N],
    ) -> [Name; N] {
        open_loop(T::DTYPE, &mut state);
        leave_unless(going(state));
        close_loop(T::DTYPE, &state, &mut step(state));
        state
    }

    fn words() -> Name {
        let array = format!("t{}", SHEET.with_borrow(|sheet| sheet.names.len()));
        statement(format!("u64 {array}[{WORDS}] = {{}};"));
        name(array, None)
    }

    fn read(words: &Name, index: Name) -> Name {
        define(DType::U64, format!("{words}[{index}]"))
    }

    fn write(words: &Name, index: Name, value: Name) {
        statement(format!("{words}[{index}] = {value};"));
    }
}

#[inline(never)]
fn constant(dtype: DType, bits: u64) -> Name {
    let constant = name(literal(Scalar::from_bytes(dtype, &bits.to_le_bytes())), None);
    if dtype == DType::F32 && f32::from_bits(bits as u32).is_normal() {
        SHEET.with_borrow_mut(|sheet| sheet.limits.push(constant));
    }
    constant
}

#[inline(never)]
fn call(dtype: DType, function: &str, operands: &[Name]) -> Name {
    define(dtype, format!("{function}({})", list(operands.iter().map(Name::to_string))))
}

#[inline(never)]
fn fma(dtype: DType, a: Name, b: Name, c: Name) -> Name {
    call(dtype, "fused", &[a, b, c])
}

#[inline(never)]
fn select(dtype: DType, mask: Name, a: Name, b: Name) -> Name {
    if let Some(bound) = SHEET.with_borrow(|sheet| sheet.bound(mask, a, b)) {
        return call(dtype, bound, &[b, a]);
    }
    if dtype.is_float() { call(dtype, "select", &[mask, a, b]) } else { define(dtype, format!("{mask} ? {a} : {b}")) }
}

#[inline(never)]
fn lookup(dtype: DType, entries: &mut dyn Iterator<Item = u64>, index: Name) -> Name {
    let entries: Vec<String> = entries.map(|bits| format!("{bits:#x}")).collect();
    let (last, table) = (entries.len() - 1, declare_table(dtype, entries));
    define(dtype, format!("as<{}>({table}[{index} & {last}])", type_of(dtype)))
}

/// Makes `results` variables, and starts a rare branch. Gives the numbers of names and of reads so far.
#[inline(never)]
fn open_branch(dtype: DType, mask: Name, results: &mut [Name]) -> (Name, usize) {
    copy(dtype, results);
    statement(format!("if (__builtin_expect({mask}, 0)) {{"));
    SHEET.with_borrow_mut(|sheet| {
        sheet.outside.push(std::mem::take(&mut sheet.body));
        (Name(sheet.names.len()), sheet.read.len())
    })
}

#[inline(never)]
fn close_branch(dtype: DType, (known, read): (Name, usize), results: &[Name], values: &[Name]) {
    let values: Vec<String> = values.iter().map(Name::to_string).collect();
    let branch =
        SHEET.with_borrow_mut(|sheet| std::mem::replace(&mut sheet.body, sheet.outside.pop().unwrap_or_default()));
    if branch.as_str().lines().count() <= INLINE_LINES {
        SHEET.with_borrow_mut(|sheet| sheet.body.append(&branch));
        assign(results, values.into_iter());
    } else {
        SHEET.with_borrow_mut(|sheet| sheet.outline(&branch, dtype, &values, known, read));
        assign(results, (0..).map(|i| format!("rare.at[{i}]")));
    }
    statement("}".into());
}

#[inline(never)]
fn open_loop(dtype: DType, state: &mut [Name]) {
    copy(dtype, state);
    statement("while (true) {".into());
}

#[inline(never)]
fn leave_unless(going: Name) {
    statement(format!("if (!{going}) break;"));
}

#[inline(never)]
fn close_loop(dtype: DType, state: &[Name], next: &mut [Name]) {
    // A step may permute the state, so it is copied before any of it is overwritten.
    copy(dtype, next);
    assign(state, next.iter().map(Name::to_string));
    statement("}".into());
}

impl Sheet {
    /// The one instruction for `mask ? limit : value`, if that keeps `value` to one side of a constant.
    fn bound(&self, mask: Name, limit: Name, value: Name) -> Option<&'static str> {
        let &[_, low, high] = self.comparisons.iter().find(|comparison| comparison[0] == mask)?;
        let is_limit = |name: Name| self.limits.contains(&limit) && self.names[name.0] == self.names[limit.0];
        (low == value && is_limit(high)).then_some("greater").or((high == value && is_limit(low)).then_some("lesser"))
    }

    /// Makes `branch` a function that gives `values`, and calls it. Its parameters are the variables from before
    /// `known` that have been read since there were `read` reads.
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
        let declaration = format!("u{} @[] = {{\n    {rows}\n}};", 8 * dtype.size());
        let number = sheet.tables.iter().position(|table| *table == declaration).unwrap_or(sheet.tables.len());
        let table = format!("{}_table{number}", sheet.function);
        if number == sheet.tables.len() {
            put!(sheet.before, "__device__ const {}", declaration.replace('@', &table));
            sheet.tables.push(declaration);
        }
        table
    })
}

#[inline(never)]
fn unary(name: Unary, from: DType, to: DType, a: Name) -> Name {
    let (wrapping, result) = (unsigned(from), type_of(to));
    let expression = match name {
        Unary::Negate if from.is_float() => format!("-({a})"),
        Unary::Negate => format!("-({wrapping}){a}"),
        Unary::Abs => format!("magnitude({a})"),
        Unary::Not if from == DType::Bool => format!("!{a}"),
        Unary::Not => format!("~{a}"),
        Unary::LeadingZeros => format!("leading_zeros(({wrapping}){a})"),
        Unary::Convert if from.is_float() && !to.is_float() => format!("truncate_{result}({a})"),
        Unary::Convert => format!("({result}){a}"),
        Unary::Reinterpret => format!("as<{result}>({a})"),
    };
    define(to, expression)
}

#[inline(never)]
fn binary(name: Binary, dtype: DType, result: DType, a: Name, b: Name) -> Name {
    let (wrapping, last_bit) = (unsigned(dtype), 8 * dtype.size() - 1);
    let infix = |symbol| format!("{a} {symbol} {b}");
    let arithmetic = |symbol| if dtype.is_float() { infix(symbol) } else { format!("({wrapping}){}", infix(symbol)) };
    let expression = match name {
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
    };
    let result = define(result, expression);
    if (name, dtype) == (Binary::Less, DType::F32) {
        SHEET.with_borrow_mut(|sheet| sheet.comparisons.push([result, a, b]));
    }
    result
}
