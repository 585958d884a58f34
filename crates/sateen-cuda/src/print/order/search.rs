//! Chooses the shape of `search.cu` for a task.

use sateen_math::DType;
use sateen_plan::Result;
use sateen_plan::order::Search;

use super::{counter, order_of, stretches, unsigned};
use crate::print::call::Call;
use crate::print::text::type_of;
use crate::print::{Place, Program};

/// The most elements of a row that a block copies to shared memory.
const NODES: usize = 4096;
/// A copy pays where a row has this many values, and all rows together keep the GPU busy.
const MANY_IN_A_ROW: usize = 4096;
const MANY: usize = 1 << 18;

pub fn print(program: &mut Program, search: &Search, places: &[Place]) -> Result<()> {
    let Search { dtype, rows, length, count, right } = *search;
    let (order, bits, all) = (order_of(program, dtype, false), unsigned(dtype.size()), rows * count);
    let copies = count >= MANY_IN_A_ROW && all >= MANY;
    // With more searches under way, a multiprocessor's cache would lose a line between one step and the next.
    let (threads, items, nodes) = if copies { (1024, 1, NODES) } else { (256, 1, 1) };
    let (share, shares) = if copies { stretches(rows, count, threads * items, 256) } else { (threads * items, 1) };
    let blocks = if copies { rows * shares } else { all.div_ceil(share) };
    let depth = length.next_power_of_two().min(nodes).min(share / 2).ilog2();

    program.include(include_str!("../../cu/order/search.cu"));
    program.strategies.push(format!("search: {blocks} blocks of {threads} threads, {depth} steps in shared memory"));
    let function = format!("search<{order}, {right}, {}, {threads}, {items}, {nodes}>", type_of(counter(length)));
    Call::default()
        .pointer("sorted", bits, places[0])
        .pointer("values", bits, places[1])
        .pointer("places", DType::I64, places[2])
        .size("all", all)
        .size("length", length)
        .divisor("count", count)
        .size("share", share)
        .divisor("shares", shares)
        .size("depth", depth as usize)
        .launch(program, &function, [blocks, threads])
}
