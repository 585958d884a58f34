//! The syntax of Rust. The steps work on raw pointers as C's do, within a private module whose entry points are safe.

use sateen_code::{Text, put};
use sateen_math::lane::{Binary, Rounding, Unary};
use sateen_math::{DType, Kind, Scalar};
use sateen_plan::task::Matmul;

use crate::syntax::{Syntax, Type, digits, rows, suffix, unsigned};
use crate::{Interface, Port};

pub struct Rust;

fn type_of(kind: Type) -> String {
    match kind {
        Type::Value(dtype) if dtype.is_complex() => format!("Complex<{}>", suffix(dtype.real())),
        Type::Value(dtype) => suffix(dtype),
        Type::Index => "isize".into(),
        Type::Address => "*mut u8".into(),
        Type::Pointer(dtype) => format!("*mut {}", suffix(dtype)),
    }
}

fn entry_points(Interface { name, ports, scratch_bytes }: &Interface<'_>, description: &Text) -> Text {
    let parameter = |(name, port): &(String, &Port)| {
        let (data, mutability) = (port.data(), if port.after.is_some() { "mut " } else { "" });
        let array = format!("&{mutability}[{}; {}]", type_of(Type::Value(data.dtype)), data.size());
        format!("{name}: {}", if port.is_generator { "&mut Rng" } else { &array })
    };
    let (mut text, parameters) = (Text::default(), Vec::from_iter(ports.iter().map(parameter)).join(", "));
    let run = |text: &mut Text, scratch: &str| {
        let (generators, mut pointers) = (ports.iter().filter(|(_, port)| port.is_generator), vec![scratch.to_owned()]);
        generators.clone().for_each(|(name, _)| put!(text, "let mut {name}_state = st_state_of({name});"));
        for (name, port) in ports {
            let method = if port.after.is_some() { "as_mut_ptr" } else { "as_ptr" };
            pointers.push(format!("st_at({name}{}.{method}(), 0)", if port.is_generator { "_state" } else { "" }));
        }
        text.line("// SAFETY: each array has the size that the steps were printed for, and only the mutable ones are written.");
        put!(text, "unsafe {{ super::st_{name}_steps::run({}) }};", pointers.join(", "));
        generators.for_each(|(name, _)| put!(text, "st_set_state({name}, {name}_state);"));
        text.line("}\n");
    };
    put!(text, "/// The bytes of scratch memory that `{name}` needs.");
    put!(text, "pub const {}_SCRATCH_BYTES: usize = {scratch_bytes};\n", name.to_uppercase());
    description.as_str().lines().for_each(|line| text.line(format!("/// {line}").trim_end()));
    put!(text, "pub fn {name}({parameters}) {{");
    text.line(Rust.memory("scratch", scratch_bytes.div_ceil(8)));
    run(&mut text, "scratch");
    put!(text, "/// As `{name}`, which has its scratch memory on the stack.");
    put!(text, "pub fn {name}_with(scratch: &mut [u64; {}], {parameters}) {{", scratch_bytes.div_ceil(8));
    run(&mut text, "st_at(scratch.as_mut_ptr(), 0)");
    text.line("/// Whether the example gives the host's bits here.");
    put!(text, "pub fn {name}_check() -> bool {{");
    text.line("// SAFETY: it touches only its own memory.");
    put!(text, "unsafe {{ super::st_{name}_steps::check() }}");
    text.line("}");
    text
}

impl Syntax for Rust {
    /// The entry points have a module of their own, so that their names cannot meet those of the steps.
    fn file(&self, interface: &Interface<'_>, description: &Text, definitions: &Text) -> String {
        const LINTS: &str =
            "#[allow(unused, unsafe_code, unsafe_op_in_unsafe_fn, non_snake_case, clippy::all, clippy::pedantic)]";
        let (name, mut text) = (interface.name, String::new());
        let steps = format!("{}\n{}", include_str!("rust/prelude.txt"), definitions.as_str().replace('@', ""));
        let uses = format!(
            "use super::st_{name}_steps::{{Complex, MaybeUninit, Rng, at as st_at, bf16, f16, set_state as st_set_state, state_of as st_state_of}};"
        );
        let entry_points = format!("{uses}\n\n{}", entry_points(interface, description).as_str());
        for (module, code) in [("entry", entry_points), ("steps", steps)] {
            let lines = code.lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n");
            text +=
                &format!("\n{LINTS}\n#[rustfmt::skip]\nmod st_{name}_{module} {{\n{}}}\n", String::from_iter(lines));
        }
        format!(
            "// Exported by Sateen. It needs the crate `sateen-fixed`.\n\n#[allow(unused_imports)]\npub use st_{name}_entry::*;\n{text}"
        )
    }

    fn heading(&self, name: &str, parameters: &[(String, Type)], result: Option<Type>) -> String {
        let parameters = Vec::from_iter(parameters.iter().map(|(name, kind)| format!("{name}: {}", type_of(*kind))));
        let result = result.map_or(String::new(), |kind| format!(" -> {}", type_of(kind)));
        format!("#[inline] pub unsafe fn {name}({}){result} {{", parameters.join(", "))
    }

    fn table(&self, text: &mut Text, name: &str, entries: &[Scalar]) {
        let kind = suffix(entries[0].dtype());
        put!(text, "fn {name}() -> *const {kind} {{");
        put!(text, "static ENTRIES: [{kind}; {}] = [", entries.len());
        rows(text, entries, |entry| self.literal(entry).replace(['(', ')'], "").replace(&format!("_{kind}"), ""));
        ["];", "ENTRIES.as_ptr()", "}", ""].into_iter().for_each(|line| text.line(line));
    }

    fn define(&self, name: &str, kind: Type, value: &str, is_mutable: bool) -> String {
        format!("let {}{name}: {} = {value};", if is_mutable { "mut " } else { "" }, type_of(kind))
    }

    fn array(&self, name: &str, dtype: DType, length: usize) -> String {
        format!("let mut {name} = [{}; {length}];", self.literal(Scalar::new(false).cast(dtype)))
    }

    fn start_of(&self, array: &str) -> String {
        format!("{array}.as_mut_ptr()")
    }

    fn memory(&self, name: &str, words: usize) -> String {
        format!(
            "let mut {name} = MaybeUninit::<[u64; {words}]>::uninit(); let {name} = {name}.as_mut_ptr().cast::<u8>();"
        )
    }

    fn ignore(&self, name: &str) -> String {
        format!("_ = {name};")
    }

    fn counting(&self, index: &str, count: &str) -> String {
        format!("for {index} in 0isize..{count} {{")
    }

    fn forever(&self) -> &'static str {
        "loop {"
    }

    fn element(&self, pointer: &str, index: &str) -> String {
        format!("(*{pointer}.offset({index}))")
    }

    fn cast(&self, value: &str, to: Type) -> String {
        format!("(({value}) as {})", type_of(to))
    }

    fn literal(&self, value: Scalar) -> String {
        let (kind, float) = (suffix(value.dtype()), value.to::<f64>());
        let text = match value.dtype().kind() {
            Kind::Bool => value.to::<bool>().to_string(),
            Kind::Unsigned => format!("{}_{kind}", value.to::<u64>()),
            Kind::Signed => format!("{}_{kind}", value.to::<i64>()),
            _ if float.is_finite() => format!("{}_{kind}", digits(value)),
            _ if float.is_nan() => format!("{kind}::NAN"),
            _ => format!("{kind}::{}INFINITY", if float < 0.0 { "NEG_" } else { "" }),
        };
        if text.starts_with('-') { format!("({text})") } else { text }
    }

    fn pair(&self, _: DType, re: &str, im: &str) -> String {
        format!("Complex::new({re}, {im})")
    }

    fn unary(&self, primitive: Unary, from: DType, to: DType, a: &str) -> String {
        let result = suffix(to);
        match primitive {
            Unary::Negate if from.is_float() => format!("-{a}"),
            Unary::Negate => format!("{a}.wrapping_neg()"),
            Unary::Abs => format!("{a}.abs()"),
            Unary::Reciprocal => unreachable!("it is printed as a division"),
            Unary::Not => format!("!{a}"),
            Unary::LeadingZeros => format!("{a}.leading_zeros() as {result}"),
            Unary::Reinterpret if from.is_float() && !to.is_float() => format!("{a}.to_bits() as {result}"),
            Unary::Reinterpret if to.is_float() && !from.is_float() => {
                format!("{result}::from_bits({a} as {})", suffix(unsigned(to)))
            }
            Unary::Convert | Unary::Reinterpret => format!("{a} as {result}"),
        }
    }

    fn binary(&self, primitive: Binary, dtype: DType, a: &str, b: &str) -> String {
        let infix = |symbol: &str| format!("{a} {symbol} {b}");
        let arithmetic =
            |symbol, method| if dtype.is_float() { infix(symbol) } else { format!("{a}.wrapping_{method}({b})") };
        match primitive {
            Binary::Add => arithmetic("+", "add"),
            Binary::Subtract => arithmetic("-", "sub"),
            Binary::Multiply => arithmetic("*", "mul"),
            Binary::Divide if dtype.is_float() => infix("/"),
            Binary::Divide => format!("{a}.checked_div({b}).unwrap_or(0)"),
            Binary::MultiplyHigh => {
                let (own, bits) = (suffix(dtype), 8 * dtype.size());
                format!("(({a} as {0}{1} * {b} as {0}{1}) >> {bits}) as {own}", &own[..1], 2 * bits)
            }
            Binary::And => infix("&"),
            Binary::Or => infix("|"),
            Binary::Xor => infix("^"),
            Binary::ShiftLeft => format!("{a}.wrapping_shl({b} as u32)"),
            Binary::ShiftRight => format!("{a}.wrapping_shr({b} as u32)"),
            Binary::Less => infix("<"),
            Binary::LessEqual => infix("<="),
            Binary::Equal => infix("=="),
        }
    }

    fn round(&self, rounding: Rounding, dtype: DType, a: &str) -> String {
        let function = match rounding {
            Rounding::Nearest => "round",
            Rounding::Down => "floor",
            Rounding::Up => "ceil",
            Rounding::Zero => "trunc",
        };
        self.exact(function, dtype, a)
    }

    fn exact(&self, function: &str, _: DType, operands: &str) -> String {
        format!("scalar::{function}({operands})")
    }

    fn select(&self, mask: &str, a: &str, b: &str) -> String {
        format!("(if {mask} {{ {a} }} else {{ {b} }})")
    }

    fn widen(&self, dtype: DType, bits: &str) -> String {
        format!("{}::from_bits({bits}).to_f32()", suffix(dtype))
    }

    fn narrow(&self, dtype: DType, value: &str) -> String {
        format!("{}::from_f32({value}).to_bits()", suffix(dtype))
    }

    /// `sateen-fixed` is quick on a dense matrix, so it gets the whole of one whose row of sums suits the stack.
    fn chained_columns(&self, &Matmul { n, ref left, ref right, .. }: &Matmul) -> Option<usize> {
        ((n == 1 || right.column == 1) && right.row == n as isize && left.column >= 0 && n <= 256).then_some(n)
    }

    fn chains(&self, terms: usize, columns: usize, operands: &str) -> String {
        format!("chains::<{terms}, {columns}>({operands});")
    }
}
