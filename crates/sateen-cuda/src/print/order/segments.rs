//! A scatter that keeps the order of each bin's values: sorts the positions by bin, and launches `segments.cu`.

use sateen_math::{DType, Op, Pointwise};
use sateen_plan::Result;
use sateen_plan::order::Scatter;

use super::radix::{Radix, Route};
use super::scatter::Placed;
use super::{counter, order_of, unsigned};
use crate::print::call::Call;
use crate::print::text::{stored_type_of, type_of};
use crate::print::{Program, alignment_of};

/// A chunk of each level has 2 to this power of the level below.
const LEVEL_BITS: usize = 6;

pub(super) fn print(program: &mut Program, scatter: &Placed<'_>, op: Op) -> Result<()> {
    let Scatter { dtype, fresh, count, ref reach, .. } = *scatter.task;
    // The parts of complex numbers are added apart, as two columns.
    let (element, width) = (dtype.real(), scatter.task.width * dtype.size() / dtype.real().size());
    let (value, bins, number) = (element.compute(), reach.len(), counter(count));
    let bits = bins.next_power_of_two().ilog2().max(1) as usize;
    let key = if bits < 32 { DType::U32 } else { DType::U64 };

    // A single column moves with its key, which saves reading it in a random order afterwards.
    let (dtype, source) = if width == 1 { (unsigned(value.size()), Some(scatter.values)) } else { (number, None) };
    let [keys, sorted] = [key, dtype].map(|dtype| program.reserve(count * dtype.size()));
    let radix = Radix { order: order_of(program, key, false), key, bits, rows: 1, length: count, keep: count };
    let key_route = Route { dtype: key, source: None, result: Some((key, keys)) };
    let payloads = Route { dtype, source, result: Some((dtype, sorted)) };
    radix.print(program, |call| scatter.positions(call), key_route, Some(payloads))?;
    let (values, order) = if width == 1 { (sorted, None) } else { (scatter.values, Some(sorted)) };

    let levels = (1..).take_while(|level| (count - 1).checked_shr((level * LEVEL_BITS) as u32).is_some_and(|n| n > 0));
    let slots_of = |level: usize| (count >> (level * LEVEL_BITS)) + 1;
    let slots = program.reserve(levels.clone().map(slots_of).sum::<usize>() * width * value.size());
    // With more bins than values, no work or memory goes to those that are empty.
    let starts = (bins <= count).then(|| program.reserve((bins + 1) * number.size()));
    let run = alignment_of(width as isize).min(16 / value.size()).min(4);
    let (runs, join) = (width / run, program.formulas.name(Pointwise::Op(op), value));
    let [stored, types @ ..] = [stored_type_of(value), type_of(value), &join, type_of(key), type_of(number)];
    let kind = format!("Segments<{stored}, {}, {run}, {}>", types.join(", "), values.alignment.min(run * value.size()));
    let segments = || {
        Call::default()
            .begin(&kind)
            .pointer("keys", key, keys)
            .pointer("order", number, order)
            .pointer("starts", number, starts)
            .pointer("values", value, values)
            .pointer("slots", value, slots)
            .size("count", count)
            .divisor("runs", runs)
            .end()
    };

    program.include(include_str!("../../cu/order/segments.cu"));
    program.strategies.push(format!("segments: a tree for each bin, with {runs} threads across it"));
    match starts {
        Some(_) => segments().size("bins", bins).launch_for_each(program, ".find_starts", bins + 1)?,
        None => scatter.clear(program)?,
    }
    for level in levels {
        segments().size("level", level).launch_for_each(program, ".reduce_chunks", slots_of(level) * runs)?;
    }
    let (all, alignment) = (bins.min(count), scatter.destination.alignment.min(run * element.size()));
    let finish = format!(".finish<{}, {alignment}, {fresh}>", stored_type_of(element));
    let call = segments().pointer("destination", element, scatter.destination).size("all", all);
    // A block lasts as long as its longest segment, so small ones leave fewer threads idle.
    call.launch(program, &finish, [(all * runs).div_ceil(64), 64])
}
