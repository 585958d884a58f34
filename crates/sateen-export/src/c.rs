//! The syntax of C. Every primitive is a function from the files in `c/`, which keep compilers from changing its bits.

use sateen_code::{Text, put};
use sateen_math::lane::{Binary, Rounding, Unary};
use sateen_math::{DType, Kind, Scalar};
use sateen_plan::task::Matmul;

use crate::syntax::{Syntax, Type, digits, rows, stored, suffix, unsigned};
use crate::{Interface, Port};

/// The parts of the prelude, each with what calls for it. A part may use those before it.
const PARTS: [(&str, &[&str]); 9] = [
    (include_str!("c/start.h"), &["@"]),
    (include_str!("c/integers.h"), &["@"]),
    (include_str!("c/floats.h"), &["@"]),
    (
        include_str!("c/rounding.h"),
        &["@nearest", "@down", "@up", "@zero", "@i32_from", "@u32_from", "@i64_from", "@u64_from"],
    ),
    (include_str!("c/fused.h"), &["@fma_", "@sqrt_"]),
    (include_str!("c/chains.h"), &["@chains"]),
    (include_str!("c/halves.h"), &["@widen", "@narrow"]),
    (include_str!("c/order.h"), &["@rank", "@sort"]),
    (include_str!("c/pairs.h"), &["@c64", "@c128"]),
];

pub struct C;

fn type_of(kind: Type) -> String {
    match kind {
        Type::Value(DType::Bool) => "bool".into(),
        Type::Value(DType::F32) => "float".into(),
        Type::Value(DType::F64) => "double".into(),
        Type::Value(dtype) if dtype.is_complex() => format!("@{}", suffix(dtype)),
        Type::Value(dtype) => format!("{dtype}_t"),
        Type::Index => "@index".into(),
        Type::Address => "void *".into(),
        Type::Pointer(dtype) => type_of(Type::Value(dtype)) + " *",
    }
}

fn declared(name: &str, kind: Type) -> String {
    format!("{} {name}", type_of(kind)).replace("* ", "*")
}

/// A parameter list, which in C must not be empty.
fn listed(parameters: impl IntoIterator<Item = String>) -> String {
    parameters.into_iter().reduce(|all, next| all + ", " + &next).unwrap_or_else(|| "void".into())
}

fn entry_points(Interface { name, ports, scratch_bytes }: &Interface<'_>) -> Text {
    let parameter = |(name, port): &(String, &Port)| {
        let (dtype, is_constant) = (port.data().dtype, port.after.is_none());
        let part = if dtype == DType::Bool { dtype } else { stored(dtype) };
        format!("{}{}", if is_constant { "const " } else { "" }, declared(name, Type::Pointer(part)))
    };
    let (mut text, parameters) = (Text::default(), Vec::from_iter(ports.iter().map(parameter)));
    put!(text, "#define {}_SCRATCH_BYTES {scratch_bytes}\n", name.to_uppercase());
    text.line("/* The scratch memory is aligned to 8 bytes. */");
    put!(
        text,
        "@FUNCTION void {name}_with({}) {{",
        listed(["void *scratch".into()].into_iter().chain(parameters.clone()))
    );
    put!(text, "@run(scratch{});", String::from_iter(ports.iter().map(|(name, _)| format!(", @at({name}, 0)"))));
    put!(text, "}}\n\n@FUNCTION void {name}({}) {{", listed(parameters));
    text.line(C.memory("scratch", scratch_bytes.div_ceil(8)));
    put!(text, "{name}_with(scratch{});", String::from_iter(ports.iter().map(|(name, _)| format!(", {name}"))));
    put!(text, "}}\n\n@FUNCTION int {name}_check(void) {{ return @check(); }}");
    text
}

impl Syntax for C {
    fn file(&self, interface: &Interface<'_>, description: &Text, definitions: &Text) -> String {
        let entry_points = entry_points(interface);
        let mut parts = vec![entry_points.as_str(), definitions.as_str()];
        for (part, triggers) in PARTS.into_iter().rev() {
            parts.extend(triggers.iter().any(|name| parts.iter().any(|later| later.contains(name))).then_some(part));
        }
        parts.reverse();
        let comment = String::from_iter(
            description.as_str().lines().map(|line| format!(" * {line}").trim_end().to_owned() + "\n"),
        );
        let text = format!("/*\n{comment} */\n#ifndef @INCLUDED\n#define @INCLUDED\n\n{}\n#endif\n", parts.join("\n"));
        text.replace('@', &format!("st_{}_", interface.name))
    }

    fn heading(&self, name: &str, parameters: &[(String, Type)], result: Option<Type>) -> String {
        let parameters = listed(parameters.iter().map(|(name, kind)| declared(name, *kind)));
        format!("@FUNCTION {} {name}({parameters}) {{", result.map_or("void".into(), type_of))
    }

    /// Within a function, the array also exists in the memory of a GPU.
    fn table(&self, text: &mut Text, name: &str, entries: &[Scalar]) {
        let kind = type_of(Type::Value(entries[0].dtype()));
        put!(text, "@PRIMITIVE const {kind} *{name}(void) {{");
        put!(text, "static const {kind} entries[] = {{");
        rows(text, entries, |entry| self.literal(entry));
        ["};", "return entries;", "}", ""].into_iter().for_each(|line| text.line(line));
    }

    fn define(&self, name: &str, kind: Type, value: &str, is_mutable: bool) -> String {
        let is_constant = !is_mutable && matches!(kind, Type::Value(_) | Type::Index);
        format!("{}{} = {value};", if is_constant { "const " } else { "" }, declared(name, kind))
    }

    fn array(&self, name: &str, dtype: DType, length: usize) -> String {
        format!("{}[{length}] = {{0}};", declared(name, Type::Value(dtype)))
    }

    fn start_of(&self, array: &str) -> String {
        array.into()
    }

    fn memory(&self, name: &str, words: usize) -> String {
        format!("@STORAGE uint64_t {name}[{}];", words.max(1))
    }

    fn ignore(&self, name: &str) -> String {
        format!("(void){name};")
    }

    fn counting(&self, index: &str, count: &str) -> String {
        format!("for (@index {index} = 0; {index} < {count}; {index}++) {{")
    }

    fn forever(&self) -> &'static str {
        "for (;;) {"
    }

    fn element(&self, pointer: &str, index: &str) -> String {
        format!("{pointer}[{index}]")
    }

    fn cast(&self, value: &str, to: Type) -> String {
        format!("({})({value})", type_of(to))
    }

    fn literal(&self, value: Scalar) -> String {
        let (dtype, float) = (value.dtype(), value.to::<f64>());
        match dtype.kind() {
            Kind::Bool => value.to::<bool>().to_string(),
            Kind::Unsigned => format!("{}u", value.to::<u64>()),
            Kind::Signed if value.to::<i64>() == i64::MIN => "(-9223372036854775807 - 1)".into(),
            Kind::Signed => value.to::<i64>().to_string(),
            _ if float.is_finite() => digits(value) + if dtype == DType::F32 { "f" } else { "" },
            _ => {
                let name = if float.is_nan() { "@NAN" } else { "@INFINITY" };
                format!(
                    "{}{}{name}",
                    if float < 0.0 { "-" } else { "" },
                    if dtype == DType::F64 { "(double)" } else { "" }
                )
            }
        }
    }

    fn pair(&self, dtype: DType, re: &str, im: &str) -> String {
        format!("@pair_{}({re}, {im})", suffix(dtype))
    }

    fn unary(&self, primitive: Unary, from: DType, to: DType, a: &str) -> String {
        let cast = |value: &str, to| self.cast(value, Type::Value(to));
        match primitive {
            Unary::Convert | Unary::Reinterpret if from == to => a.into(),
            Unary::Convert if from.is_float() => format!("@{}_from_{}({a})", suffix(to), suffix(from)),
            Unary::Reinterpret if from.is_float() => cast(&format!("@bits_{}({a})", suffix(from)), to),
            Unary::Reinterpret if to.is_float() => format!("@from_bits_{}({})", suffix(to), cast(a, unsigned(to))),
            Unary::Convert | Unary::Reinterpret => cast(a, to),
            _ => format!("@{}_{}({a})", format!("{primitive:?}").to_lowercase(), suffix(from)),
        }
    }

    fn binary(&self, primitive: Binary, dtype: DType, a: &str, b: &str) -> String {
        format!("@{}_{}({a}, {b})", format!("{primitive:?}").to_lowercase(), suffix(dtype))
    }

    fn round(&self, rounding: Rounding, dtype: DType, a: &str) -> String {
        self.exact(&format!("{rounding:?}").to_lowercase(), dtype, a)
    }

    fn exact(&self, function: &str, dtype: DType, operands: &str) -> String {
        format!("@{function}_{}({operands})", suffix(dtype))
    }

    fn select(&self, mask: &str, a: &str, b: &str) -> String {
        format!("({mask} ? {a} : {b})")
    }

    fn widen(&self, dtype: DType, bits: &str) -> String {
        self.exact("widen", dtype, bits)
    }

    fn narrow(&self, dtype: DType, value: &str) -> String {
        self.exact("narrow", dtype, value)
    }

    fn chained_columns(&self, Matmul { left, right, .. }: &Matmul) -> Option<usize> {
        (right.column == 1 && left.column >= 0 && right.row >= 0).then_some(16)
    }

    fn chains(&self, terms: usize, _: usize, operands: &str) -> String {
        format!("@chains({terms}, {operands});")
    }
}
