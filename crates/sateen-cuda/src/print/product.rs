//! Chooses the shape of `product.cu` for a task. A long product is split, and a reduction sums the pieces.

use std::sync::Arc;

use sateen_math::reduce::PRODUCT_BLOCK;
use sateen_math::{DType, Op, Pointwise};
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store};
use sateen_plan::reducer::Reducer;
use sateen_plan::task::{Factor, Matmul};
use sateen_plan::{Kernel, Result};
use smallvec::smallvec;

use super::text::{Text, put, stored_type_of, type_of};
use super::{Grid, Parameters, Place, Program, alignment_of, floor_power, split};

/// Tiles that keep a large GPU busy.
const MANY_TILES: usize = 128;
/// One thread sums up to 2 to this power of blocks. More would take more local memory than the driver sets aside.
const LEVELS: usize = 3;

/// The threads down and across a tile, the edge of each one's square of results, and the terms fetched at once.
#[derive(Clone, Copy)]
struct Tile {
    down: usize,
    across: usize,
    edge: usize,
    depth: usize,
}

impl Tile {
    /// The largest tile that is mostly filled and still gives every multiprocessor some.
    fn choose(matmul: &Matmul) -> Tile {
        let (&Matmul { m, n, .. }, size) = (matmul, matmul.dtype.compute().size());
        let square = |side, edge, depth| Tile { down: side, across: side, edge, depth };
        let depth = if size <= 8 { 16 } else { 8 };
        let large = [square(16, 8, 16), square(16, 4, depth)];
        let suits = |tile: &Tile| m.min(n) > tile.rows() / 2 && tile.count(matmul) >= MANY_TILES;
        large[usize::from(size > 4)..].iter().copied().find(suits).unwrap_or(match (m, n) {
            (..=8, ..=8) => square(8, 1, 16),
            (_, ..=4) => Tile { down: 32, across: 4, edge: 1, depth: 2 * depth },
            (..=4, _) => Tile { down: 4, across: 32, edge: 1, depth: 2 * depth },
            (..=16, _) | (_, ..=16) => square(8, 2, 16),
            _ => square(8, 4, if size <= 4 { 32 } else { 16 }),
        })
    }

    fn rows(&self) -> usize {
        self.down * self.edge
    }

    fn columns(&self) -> usize {
        self.across * self.edge
    }

    fn count(&self, matmul: &Matmul) -> usize {
        matmul.batch.iter().product::<usize>() * matmul.m.div_ceil(self.rows()) * matmul.n.div_ceil(self.columns())
    }
}

pub fn print(program: &mut Program, matmul: &Matmul, places: &[Place]) -> Result<()> {
    if let Some(kernel) = matmul.epilogue_kernel() {
        let product = program.reserve(matmul.results() * matmul.result.size());
        print(program, &Matmul { epilogue: None, ..matmul.clone() }, &[places[0], places[1], product])?;
        return split::print(program, &kernel, &[&[product], &places[1..]].concat());
    }
    let (&Matmul { dtype, m, n, k, .. }, tile) = (matmul, Tile::choose(matmul));
    let (Tile { down, across, edge, depth }, sum, tiles) = (tile, dtype.compute(), tile.count(matmul));
    let blocks = k.div_ceil(PRODUCT_BLOCK);
    let span = PRODUCT_BLOCK
        * if tiles >= MANY_TILES { 1 << LEVELS } else { floor_power(tiles * blocks / 1024).min(1 << LEVELS) };
    let (splits, results) = (k.div_ceil(span), matmul.batch.iter().product::<usize>() * m * n);
    let (result, place) =
        if splits > 1 { (sum, program.reserve(splits * results * sum.size())) } else { (matmul.result, places[2]) };

    let (mut parameters, mut body, threads) = (Parameters::default(), Text::default(), down * across);
    let mut peel = |name: &str, extent| parameters.divisor(name, DType::I32, extent) + ".peel(block)";
    body.line("i32 block = blockIdx.x;");
    put!(body, "const i64 column = (i64){} * {};", peel("across", n.div_ceil(tile.columns())), tile.columns());
    put!(body, "const i64 row = (i64){} * {};", peel("down", m.div_ceil(tile.rows())), tile.rows());
    put!(body, "const i64 split = {}, matrix = block;", peel("splits", splits));
    for (axis, &extent) in matmul.batch.iter().enumerate().rev() {
        put!(body, "const i64 x{axis} = {};", peel(&format!("extent{axis}"), extent));
    }
    let sizes = [("m", m), ("n", n), ("k", k), ("span", span), ("results", results)];
    sizes.iter().for_each(|&(name, size)| drop(parameters.size(name, DType::I64, size as i64)));

    let Matmul { left, right, .. } = matmul;
    let panels = [
        ("left", left, places[0], [left.row, left.column], ("row", "m", tile.rows())),
        ("right", right, places[1], [right.column, right.row], ("column", "n", tile.columns())),
    ];
    for (name, Factor { offset, batch, conjugate, .. }, place, [line, term], (first, lines, width)) in panels {
        let place = place.advanced(*offset, dtype);
        let mut origin = parameters.pointer(&format!("{name}_start"), dtype, place);
        let mut stride = |what: &str, stride: isize| match stride {
            1 => "1".into(),
            _ => parameters.size(&format!("{name}_{what}"), DType::I64, stride as i64),
        };
        let adjoin = term.unsigned_abs() <= line.unsigned_abs();
        let (line, term) = (stride("line", line), stride("term", term));
        batch
            .iter()
            .enumerate()
            .for_each(|(axis, &step)| origin += &format!(" + x{axis} * {}", stride(&axis.to_string(), step)));
        let read = if *conjugate {
            program.formulas.name(Pointwise::Op(Op::Conj), sum)
        } else {
            format!("widen<{}>", type_of(sum))
        };
        let (types, align) =
            (format!("{}, {}", stored_type_of(dtype), type_of(sum)), place.alignment.min(dtype.size()));
        put!(body, "const Panel<{types}, {width}, {depth}, {threads}, {adjoin}, {align}, {read}> {name} = {{");
        put!(body, "{origin} + {first} * {line} + split * span * {term},");
        put!(body, "{line}, {term}, (int)least({lines} - {first}, {width}ll)");
        body.line("};");
    }

    let width = place.alignment.min(alignment_of((n * result.size()) as isize));
    let group = (width / result.size()).clamp(1, edge.min(4));
    let (width, levels) = (width.min(group * result.size()), if k.min(span) > PRODUCT_BLOCK { LEVELS } else { 0 });
    let [step, add] = [Op::Fma, Op::Add].map(|op| program.formulas.name(Pointwise::Op(op), sum));
    let shape = format!("{down}, {across}, {edge}, {depth}, {PRODUCT_BLOCK}, {levels}, {group}, {width}");
    let corner = parameters.pointer("result", result, place) + " + split * results + (matrix * m + row) * n + column";
    put!(
        body,
        "product<{}, {step}, {add}, {shape}>(left, right, least(k - split * span, span), {corner}, n);",
        type_of(sum)
    );

    program.include(include_str!("../cu/product.cu"));
    program.strategies.push(format!("exact product: {} tiles of {}×{}", tiles * splits, tile.rows(), tile.columns()));
    let grid = Grid { blocks: [tiles * splits, 1], threads, resident: (edge == 8).then_some(2) };
    program.launch("product", grid, parameters, &body)?;
    if splits > 1 {
        split::print(program, &sum_of_splits(matmul.result, results, splits), &[place, places[2]])?;
    }
    Ok(())
}

/// Sums a dense `[splits, results]` array over its first axis.
fn sum_of_splits(result: DType, results: usize, splits: usize) -> Kernel {
    let dtype = result.compute();
    let instructions = vec![
        Instruction { action: Action::Load { pointer: 0, dtype, access: 0, shift: None }, dtype, level: 1 },
        Instruction { action: Action::Reduce(Reducer::Fold(Op::Add), smallvec![0]), dtype, level: 0 },
    ];
    let stores = vec![Store { value: 1, pointer: 1, dtype: result, access: 1, level: 0 }];
    // No extent may be 1.
    let first = usize::from(results == 1);
    let axes = [Axis { extent: results, level: 0 }, Axis { extent: splits, level: 1 }][first..].to_vec();
    let accesses =
        [[1, results as isize], [1, 0]].map(|strides| Access { offset: 0, strides: strides[first..].into() });
    Kernel { body: Arc::new(Body { instructions, stores }), axes, accesses: accesses.into() }
}
