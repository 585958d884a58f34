//! Running sums, sorts, searches and writes by index. `sateen_plan::order` says what each means.
//!
//! A sort, and a scatter that combines, have one more pointer: to a `u64` key and then a `u32` position for each element.

use sateen_code::put;
use sateen_math::lane::Binary;
use sateen_math::{DType, Kind, Pointwise, Scalar};
use sateen_plan::order::{Scatter, Search, Sort};
use sateen_plan::reducer::Reducer;
use sateen_plan::task::Cumulative;

use crate::syntax::{Type, infinity, unsigned};
use crate::tree::Tree;
use crate::writer::{Value, Writer};

const KEY: Type = Type::Value(DType::U64);

pub fn cumulative(writer: &mut Writer<'_>, &Cumulative { op, dtype, outer, length, inner }: &Cumulative) {
    let program = Reducer::Fold(op).program(dtype);
    writer.within(&[outer, inner], |writer, line| {
        let tree = Tree::new(writer, &program, length);
        writer.within(&[length], |writer, along| {
            let position = format!("({} * {length} + {}) * {inner} + {}", line[0], along[0], line[1]);
            let element = writer.load(0, dtype, &position);
            tree.push(writer, &[element]);
            let total = tree.total(writer);
            writer.store(1, dtype, &position, &total[0]);
        });
    });
}

/// A `u64` that is ordered as the element is.
fn rank(writer: &mut Writer<'_>, pointer: usize, dtype: DType, position: &str) -> String {
    let (place, syntax) = (writer.places(pointer, dtype, unsigned(dtype), position).remove(0), writer.syntax);
    let (bits, sign) = (syntax.cast(&place, KEY), syntax.literal(Scalar::new(1u64 << (8 * dtype.size() - 1))));
    let rank = match dtype.kind() {
        Kind::Bool => syntax.cast(&format!("{place} != 0"), KEY),
        Kind::Unsigned => bits,
        Kind::Signed => format!("{bits} ^ {sign}"),
        _ => format!("@rank({bits}, {sign}, {})", syntax.literal(infinity(dtype))),
    };
    writer.define("key", KEY, &rank, false)
}

/// Copies an element from one of the task's pointers to another, bit for bit.
fn copy(writer: &mut Writer<'_>, dtype: DType, from: (usize, &str), to: (usize, &str)) {
    let [from, to] = [from, to].map(|(pointer, position)| writer.places(pointer, dtype, unsigned(dtype), position));
    to.iter().zip(from).for_each(|(to, from)| put!(writer.text, "{to} = {from};"));
}

/// Sorts the positions below `count` by their `key`, in the memory of the task's `pointer`. Gives the two arrays there.
fn sorted(
    writer: &mut Writer<'_>,
    pointer: usize,
    count: usize,
    key: impl FnOnce(&mut Writer<'_>, &str) -> String,
) -> [String; 2] {
    let keys = writer.pointer(pointer, DType::U64);
    let order = writer.syntax.cast(&format!("@at({keys}, {})", 8 * count), Type::Pointer(DType::U32));
    let order = writer.define("order", Type::Pointer(DType::U32), &order, false);
    writer.within(&[count], |writer, index| {
        let key = key(writer, &index[0]);
        put!(writer.text, "{} = {key};", writer.syntax.element(&keys, &index[0]));
    });
    put!(writer.text, "@sort({keys}, {order}, {count});");
    [keys, order]
}

/// The position that has this place in an order.
fn place_in(writer: &Writer<'_>, order: &str, place: &str) -> String {
    writer.syntax.cast(&writer.syntax.element(order, place), Type::Index)
}

pub fn sort(writer: &mut Writer<'_>, &Sort { dtype, rows, length, keep, descending, positions }: &Sort) {
    writer.within(&[rows], |writer, row| {
        let [_, order] = sorted(writer, 2, length, |writer, index| {
            let rank = rank(writer, 0, dtype, &format!("{} * {length} + {index}", row[0]));
            if descending { format!("{rank} ^ {}", writer.syntax.literal(u64::MAX.into())) } else { rank }
        });
        writer.within(&[keep], |writer, place| {
            let (from, to) = (place_in(writer, &order, &place[0]), format!("{} * {keep} + {}", row[0], place[0]));
            if positions {
                let position = Value::real(DType::I64, writer.syntax.cast(&from, Type::Value(DType::I64)));
                writer.store(1, DType::I64, &to, &position);
            } else {
                copy(writer, dtype, (0, &format!("{} * {length} + {from}", row[0])), (1, &to));
            }
        });
    });
}

pub fn search(writer: &mut Writer<'_>, &Search { dtype, rows, length, count, right }: &Search) {
    writer.within(&[rows, count], |writer, index| {
        let position = format!("{} * {count} + {}", index[0], index[1]);
        let sought = rank(writer, 1, dtype, &position);
        let [start, left] = [0, length].map(|first| writer.define("place", Type::Index, &first.to_string(), true));
        let advance = |writer: &mut Writer<'_>, looked: &str, by: &str| {
            let element = rank(writer, 0, dtype, &format!("{} * {length} + {start}{looked}", index[0]));
            put!(writer.text, "if ({element} {} {sought}) {{ {start} += {by}; }}", if right { "<=" } else { "<" });
        };
        put!(writer.text, "while ({left} > 1) {{");
        advance(writer, &format!(" + {left} / 2"), &format!("{left} / 2"));
        put!(writer.text, "{left} -= {left} / 2;");
        writer.text.line("}");
        advance(writer, "", "1");
        writer.store(
            2,
            DType::I64,
            &position,
            &Value::real(DType::I64, writer.syntax.cast(&start, Type::Value(DType::I64))),
        );
    });
}

/// The bin that the position with this number names, counted from the first within reach.
fn bin(writer: &mut Writer<'_>, Scatter { reach, from_end, .. }: &Scatter, number: &str) -> String {
    let position = writer.load(1, DType::I64, number);
    let (bin, first, last) = (writer.variable(&position, true).parts.remove(0), reach.start, reach.end - 1);
    if *from_end {
        put!(writer.text, "if ({bin} < 0) {{ {bin} += {}; }}", reach.end);
    }
    put!(writer.text, "if ({bin} < ({first})) {{ {bin} = {first}; }}");
    put!(writer.text, "if ({bin} > ({last})) {{ {bin} = {last}; }}");
    format!("{bin} - ({first})")
}

pub fn scatter(writer: &mut Writer<'_>, scatter: &Scatter) {
    let (&Scatter { dtype, fresh, count, width, .. }, syntax) = (scatter, writer.syntax);
    let element = |bin: &str, column: &str| {
        format!("({} + ({})) * {width} + {column}", syntax.cast(bin, Type::Index), scatter.reach.start)
    };
    let Some(op) = scatter.combine.op() else {
        return writer.within(&[count, width], |writer, index| {
            let to = element(&bin(writer, scatter, &index[0]), &index[1]);
            copy(writer, dtype, (2, &format!("{} * {width} + {}", index[0], index[1])), (0, &to));
        });
    };
    if fresh {
        let zero = Value::constant(syntax, Scalar::new(false).cast(dtype));
        writer.within(&[scatter.reach.len() * width], |writer, index| writer.store(0, dtype, &index[0], &zero));
    }
    let [keys, order] = sorted(writer, 3, count, |writer, number| syntax.cast(&bin(writer, scatter, number), KEY));
    let [start, end] = [(); 2].map(|()| writer.define("place", Type::Index, "0", true));
    put!(writer.text, "while ({start} < {count}) {{");
    let [first, next] = [&start, &end].map(|place| syntax.element(&keys, &place_in(writer, &order, place)));
    put!(
        writer.text,
        "while ({end} < {count} && {}) {{ {end} += 1; }}",
        syntax.binary(Binary::Equal, DType::U64, &next, &first)
    );
    writer.within(&[width], |writer, column| {
        let program = Reducer::Fold(op).program(dtype.compute());
        let tree = Tree::new(writer, &program, count);
        writer.within(&[format!("{end} - {start}")], |writer, member| {
            let row = place_in(writer, &order, &format!("{start} + {}", member[0]));
            let value = writer.load(2, dtype.compute(), &format!("{row} * {width} + {}", column[0]));
            tree.push(writer, &[value]);
        });
        let (total, position) = (tree.total(writer).remove(0), element(&first, &column[0]));
        let mut total = writer.rounded(total, dtype);
        if !fresh {
            let old = writer.load(0, dtype, &position);
            total = writer.apply(Pointwise::Op(op), &[&old, &total]);
        }
        writer.store(0, dtype, &position, &total);
    });
    put!(writer.text, "{start} = {end};");
    writer.text.line("}");
}
