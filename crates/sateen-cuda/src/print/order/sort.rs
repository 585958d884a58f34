//! Chooses how to sort.
//!
//! | Rows | Method |
//! |---|---|
//! | Of which at most half is kept | Selection shrinks them first |
//! | Short ones, and what a selection leaves | A bitonic network |
//! | Longer ones | A radix sort, or a partition for `bool` |

use sateen_math::DType;
use sateen_plan::Result;
use sateen_plan::order::Sort;

use super::radix::{Radix, Route};
use super::{PREFIX, counter, order_of, stretches, unsigned};
use crate::print::call::Call;
use crate::print::text::type_of;
use crate::print::{Place, Program};

/// The threads of a block that selects, which is also the shortest row that is worth it.
const SELECTING: usize = 256;
/// The longest row that a network sorts quicker than a radix sort does, and than a partition if it holds truths.
const SHORT: usize = 4096;
const SHORT_TRUTHS: usize = 512;

/// Rows on their way to being sorted.
struct Rows {
    elements: Place,
    length: usize,
    /// Each element's position in the task's source, once a selection has left some out.
    origins: Option<Place>,
}

struct Sorter<'a> {
    program: &'a mut Program,
    sort: &'a Sort,
    order: String,
    /// The unsigned integers that hold an element and a position.
    bits: DType,
    count: DType,
    /// The destination, as one of these.
    values: Option<Place>,
    positions: Option<Place>,
}

pub fn print(program: &mut Program, sort: &Sort, places: &[Place]) -> Result<()> {
    let mut sorter = Sorter {
        order: order_of(program, sort.dtype, sort.descending),
        program,
        sort,
        bits: unsigned(sort.dtype.size()),
        count: counter(sort.length),
        values: (!sort.positions).then_some(places[1]),
        positions: sort.positions.then_some(places[1]),
    };
    if sort.dtype == DType::Bool && sort.length > SHORT_TRUTHS {
        return sorter.partition(places[0]);
    }
    // What one block holds in its registers.
    let longest = 32768 / sort.dtype.size().max(4);
    let mut rows = Rows { elements: places[0], length: sort.length, origins: None };
    while rows.length > SELECTING && 2 * sort.keep <= rows.length.min(longest) {
        rows = sorter.select(&rows, rows.length.next_power_of_two().min(longest))?;
    }
    if rows.length <= SHORT || rows.length < sort.length { sorter.bitonic(&rows) } else { sorter.radix(places[0]) }
}

impl Sorter<'_> {
    fn source(&self, rows: &Rows) -> Call {
        Call::default().pointer("source", self.bits, rows.elements).pointer("origins", self.count, rows.origins)
    }

    fn destination(&self, call: Call) -> Call {
        call.pointer("values", self.bits, self.values).pointer("positions", DType::I64, self.positions)
    }

    /// Keeps the first of each tile of this length.
    fn select(&mut self, from: &Rows, tile: usize) -> Result<Rows> {
        let (&Sort { rows, keep, positions, .. }, tiles) = (self.sort, from.length.div_ceil(tile));
        let length = (tiles - 1) * keep + keep.min(from.length - (tiles - 1) * tile);
        let elements = self.program.reserve(rows * length * self.bits.size());
        let origins = positions.then(|| self.program.reserve(rows * length * self.count.size()));
        self.program.include(PREFIX);
        self.program.include(include_str!("../../cu/order/select.cu"));
        self.program.strategies.push(format!("selection: {keep} of each {tile}"));
        let function = format!("select_first<{}, {}, {}>", self.order, type_of(self.count), tile / SELECTING);
        self.source(from)
            .pointer("kept", self.bits, elements)
            .pointer("kept_origins", self.count, origins)
            .size("length", from.length)
            .size("kept_length", length)
            .size("keep", keep)
            .divisor("tiles", tiles)
            .resident(4)
            .launch(self.program, &function, [rows * tiles, SELECTING])?;
        Ok(Rows { elements, length, origins })
    }

    fn bitonic(&mut self, rows: &Rows) -> Result<()> {
        let span = rows.length.next_power_of_two();
        let items = span.min(if span >= 128 && self.bits.size() <= 4 { 16 } else { 8 });
        let (lanes, threads) = (span / items, (span / items).max(128));
        self.program.include(include_str!("../../cu/order/bitonic.cu"));
        self.program.strategies.push(format!("bitonic sort: {lanes} threads for each row, {items} elements in each"));
        let function = format!("bitonic_sort<{}, {}, {threads}, {lanes}, {items}>", self.order, type_of(self.count));
        self.destination(self.source(rows))
            .size("rows", self.sort.rows)
            .size("length", rows.length)
            .size("keep", self.sort.keep)
            .launch(self.program, &function, [self.sort.rows.div_ceil(threads / lanes), threads])
    }

    fn radix(self, source: Place) -> Result<()> {
        let (&Sort { rows, length, keep, .. }, key) = (self.sort, self.bits);
        let keys = Route { dtype: key, source: Some(source), result: self.values.map(|place| (key, place)) };
        let positions = |place| Route { dtype: self.count, source: None, result: Some((DType::I64, place)) };
        let read = |call: Call| call.begin(format!("Stored<{}>", type_of(key))).pointer("keys", key, source).end();
        let radix = Radix { order: self.order, key, bits: 8 * key.size(), rows, length, keep };
        radix.print(self.program, read, keys, self.positions.map(positions))
    }

    fn partition(&mut self, source: Place) -> Result<()> {
        const THREADS: usize = 256;
        let &Sort { rows, length, keep, descending, .. } = self.sort;
        let items = if length < 4096 { 4 } else { 16 };
        let (stretch, stretches) = stretches(rows, length, THREADS * items, 2048);
        let counts = self.program.reserve(rows * stretches * 8);
        self.program.include(PREFIX);
        self.program.include(include_str!("../../cu/order/partition.cu"));
        self.program.strategies.push(format!("partition: {} blocks of {THREADS} threads", rows * stretches));
        let truths = || {
            Call::default()
                .begin(format!("Truths<{descending}, {THREADS}, {items}>"))
                .pointer("source", DType::U8, source)
                .pointer("counts", DType::U64, counts)
                .size("length", length)
                .size("stretch", stretch)
                .divisor("stretches", stretches)
                .end()
        };
        truths().launch(self.program, ".count", [rows * stretches, THREADS])?;
        self.destination(truths()).size("keep", keep).launch(self.program, ".place", [rows * stretches, THREADS])
    }
}
