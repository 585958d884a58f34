//! Chooses the shape of `scan.cu` for a task.

use sateen_math::{DType, Pointwise};
use sateen_plan::Result;
use sateen_plan::task::Cumulative;

use super::text::{Text, put, type_of};
use super::{Grid, Parameters, Place, Program, REDUCE, alignment_of};

pub fn print(program: &mut Program, scan: &Cumulative, places: &[Place]) -> Result<()> {
    let Cumulative { op, dtype, outer, length, inner } = *scan;
    let (size, lines) = (dtype.size(), outer * inner);
    let slots = (if length > 4096 { 128 } else { 64 } / size).min(length.next_power_of_two());
    let (run, beside) = (if inner == 1 { slots.min(16 / size) } else { slots }, inner.next_power_of_two().min(32));
    let along = length.div_ceil(slots).next_power_of_two().min(if inner == 1 { 256 } else { 512 } / beside);
    let threads = (along * beside).max(128);
    let (groups, tiles, runs) = (lines.div_ceil(threads / along), length.div_ceil(along * slots), slots / run);

    let pointers = places[0].alignment.min(places[1].alignment);
    let steps = [run, if outer > 1 { length } else { 0 }];
    let width = steps.iter().map(|step| alignment_of((step * size) as isize)).fold(pointers, usize::min);
    let (dense, chained) = (inner == 1 && width > size, tiles > 1);
    let width = if dense { width } else { pointers.min(size) };

    let mut parameters = Parameters::default();
    let source = parameters.pointer("source", dtype, places[0]);
    let destination = parameters.pointer("destination", dtype, places[1]);
    // Many blocks poll the posts, so no two tiles' share a cache line.
    let pitch = lines.max(128 / (2 * size));
    let tickets = if chained {
        parameters.pointer("tickets", DType::U64, program.reserve_zeroed(8 + pitch * tiles * 2 * size))
    } else {
        "nullptr".into()
    };
    let [pitch, lines, length] = [("pitch", pitch), ("lines", lines), ("length", length)]
        .map(|(name, n)| parameters.size(name, DType::I64, n as i64));
    let divisors = [("inner", inner), ("groups", groups)].map(|(name, n)| parameters.divisor(name, DType::I64, n));

    let (mut body, join) = (Text::default(), program.formulas.name(Pointwise::Op(op), dtype));
    put!(
        body,
        "scan<{}, {join}, {threads}, {beside}, {along}, {run}, {runs}, {dense}, {width}, {chained}>(",
        type_of(dtype)
    );
    put!(body, "{source}, {destination}, {tickets}, {pitch}, {lines}, {length}, {});", divisors.join(", "));
    program.include(REDUCE);
    program.include(include_str!("../cu/scan.cu"));
    program.strategies.push(format!("scan: {} blocks of {threads} threads, {slots} elements in each", groups * tiles));
    program.launch("scan", Grid { blocks: [groups * tiles, 1], threads, resident: None }, parameters, &body)
}
