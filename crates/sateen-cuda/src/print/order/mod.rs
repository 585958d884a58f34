//! Sorts, searches and scatters: chooses among the kernels of `cu/order/`, and sizes them.

mod radix;
pub mod scatter;
pub mod search;
mod segments;
pub mod sort;

use sateen_math::{DType, Kind};

use super::Program;
use super::text::type_of;

const PREFIX: &str = include_str!("../../cu/order/prefix.cu");

/// The unsigned integer of this many bytes, up to 8.
fn unsigned(size: usize) -> DType {
    [DType::U8, DType::U16, DType::U32, DType::U64][size.ilog2() as usize]
}

/// The unsigned integer that counts this many elements, and a tile more, with two bits to spare.
fn counter(count: usize) -> DType {
    if count < (1 << 30) - (1 << 16) { DType::U32 } else { DType::U64 }
}

/// The `Order` of `rank.cu` for elements of `dtype`.
fn order_of(program: &mut Program, dtype: DType, descending: bool) -> String {
    program.include(include_str!("../../cu/order/rank.cu"));
    let (kind, infinity) = match (dtype.kind(), dtype) {
        (Kind::Bool, _) => ("BOOLEAN", 0),
        (Kind::Unsigned, _) => ("UNSIGNED", 0),
        (Kind::Signed, _) => ("SIGNED", 0),
        _ => ("FLOATING", u128::from_le_bytes(sateen_math::Scalar::new(f64::INFINITY).cast(dtype).to_bytes())),
    };
    let [bits, rank] = [dtype.size(), dtype.size().max(4)].map(|size| type_of(unsigned(size)));
    format!("Order<{bits}, {rank}, {kind}, {infinity:#x}, {descending}>")
}

/// Cuts each of `rows` into stretches that are multiples of `unit`, so that there are about `blocks` in all. Gives a
/// stretch's length, and how many a row has. None has 2^31 elements.
fn stretches(rows: usize, length: usize, unit: usize, blocks: usize) -> (usize, usize) {
    let stretch = length.div_ceil(blocks.div_ceil(rows)).min(1 << 30).next_multiple_of(unit);
    (stretch, length.div_ceil(stretch))
}
