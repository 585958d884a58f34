//! Sizes the table of `scatter.cu`, and launches its two passes.

use sateen_math::DType;
use sateen_plan::Result;
use sateen_plan::order::{Combine, Scatter};

use super::text::{Text, list, put, type_of};
use super::{Grid, Parameters, Place, Program};

const THREADS: usize = 256;
/// 2^64 over the golden ratio, for Fibonacci hashing.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

pub fn print(program: &mut Program, scatter: &Scatter, places: &[Place]) -> Result<()> {
    let Scatter { dtype, count, ref reach, .. } = *scatter;
    let is_plain = scatter.combine == Combine::Replace && scatter.width == 1;
    sateen_plan::ensure!(is_plain, Device, "scatter: cuda cannot yet combine values or move rows");
    let number = if count < u32::MAX as usize { DType::U32 } else { DType::U64 };
    let hashed = (2 * count).next_power_of_two();
    let (slots, multiplier, shift) =
        if reach.len() <= 2 * hashed { (reach.len(), 1, 0) } else { (hashed, GOLDEN, 64 - hashed.ilog2()) };
    let table = program.reserve(slots * number.size());
    program.zeroed = true;
    program.include(include_str!("../cu/scatter.cu"));
    program.strategies.push(format!("scatter: the last of equal positions is found in a table of {slots} slots"));

    for pass in ["claim", "settle"] {
        let (mut parameters, mut body) = (Parameters::default(), Text::default());
        let fields = [
            parameters.pointer("table", number, table),
            parameters.pointer("positions", DType::I64, places[1]),
            parameters.size("lowest", DType::I64, reach.start as i64),
            parameters.size("multiplier", DType::U64, multiplier as i64),
            parameters.size("shift", DType::U32, shift.into()),
            parameters.size("mask", DType::U64, hashed as i64 - 1),
        ];
        put!(body, "const Claims<{}> claims = {{{}}};", type_of(number), list(fields));
        put!(body, "const i64 i = (i64)blockIdx.x * {THREADS} + threadIdx.x;");
        put!(body, "if (i >= {}) return;", parameters.size("count", DType::I64, count as i64));
        if pass == "claim" {
            body.line("claims.claim(i);");
        } else {
            let width = places[0].alignment.min(places[2].alignment).min(dtype.size());
            let pointers =
                [("destination", 0), ("values", 2)].map(|(name, n)| parameters.pointer(name, dtype, places[n]));
            put!(body, "claims.settle<{width}>(i, {});", list(pointers));
        }
        let grid = Grid { blocks: [count.div_ceil(THREADS), 1], threads: THREADS, resident: None };
        program.launch(pass, grid, parameters, &body)?;
    }
    Ok(())
}
