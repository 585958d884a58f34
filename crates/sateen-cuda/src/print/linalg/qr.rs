//! Lists the launches of `qr.cu`, which follow the steps of `householder.rs` in `sateen-linalg`.

use std::ops::Range;

use sateen_math::DType;
use sateen_plan::Result;

use super::{Effect, Launches, Matrices, PANEL, call};

/// The most reflections that are found one by one.
const LEAF: usize = 16;
const THREADS: usize = 256;

/// The working memory of one decomposition. Columns and vectors lie as rows of `length` elements.
struct Qr<'l, 'p> {
    launches: &'l mut Launches<'p>,
    length: usize,
    columns: Matrices,
    vectors: Matrices,
    r: Matrices,
    taus: Matrices,
    /// A block's `Tᵀ`, and for each row that it reflects, the dot products with its vectors and then their weights.
    triangle: Matrices,
    dots: [Matrices; 2],
}

/// Writes `Rᵀ` and then `count` columns of `Q` to `result`, for matrices `a` that are not wide.
pub fn print(
    launches: &mut Launches<'_>,
    a: Matrices,
    result: Matrices,
    [m, n]: [usize; 2],
    count: usize,
) -> Result<()> {
    launches.program.include(include_str!("../../cu/linalg/qr.cu"));
    let largest = launches.program.reserve_zeroed(launches.batch * size_of::<u64>());
    let [columns, vectors, taus, triangle, dots, weights] =
        [[n, m], [n, m], [n, 1], [PANEL, PANEL], [n.max(count), PANEL], [n.max(count), PANEL]]
            .map(|it| launches.reserve(a.dtype, it));
    let q = Matrices { strides: [result.strides[0], m as isize, 1], ..result.from(n, 0) };
    let by_row = |launches: &mut Launches<'_>, name: &str, call: super::Call, [rows, length]: [usize; 2]| {
        launches.add(call.size("columns", length), name, [rows, THREADS])
    };
    let measured = |matrices| call(&[matrices]).pointer("largest", DType::U64, largest);
    let rescaled = |matrices, power: i64| measured(matrices).integer("power", DType::I32, power);

    launches.copy(a.transpose(), columns, [n, m])?;
    by_row(launches, "measure", measured(columns), [n, m])?;
    by_row(launches, "rescale", rescaled(columns, 1), [n, m])?;
    by_row(launches, "set_diagonal", call(&[result]).size("diagonal", 0), [n, n])?;
    by_row(launches, "set_diagonal", call(&[q]).size("diagonal", 1), [count, m])?;
    let mut qr = Qr { launches, length: m, columns, vectors, r: result, taus, triangle, dots: [dots, weights] };
    qr.factor(0..n)?;
    for start in (0..n).step_by(PANEL).rev().filter(|_| count > 0) {
        qr.reflect_block(start..n.min(start + PANEL), q.from(start, start), count - start, false)?;
    }
    by_row(launches, "rescale", rescaled(result, -1), [n, n])?;
    by_row(launches, "rescale", rescaled(q, 0), [count, m])
}

impl Qr<'_, '_> {
    fn factor(&mut self, Range { mut start, end }: Range<usize>) -> Result<()> {
        while end - start > LEAF {
            let middle = start + ((end - start) / 2).next_multiple_of(LEAF).min(PANEL);
            self.factor(start..middle)?;
            self.reflect_block(start..middle, self.columns.from(middle, start), end - middle, true)?;
            start = middle;
        }
        (start..end).try_for_each(|j| {
            let call =
                call(&[self.columns.from(j, j), self.vectors.from(j, j), self.r.from(j, j), self.taus.from(j, 0)]);
            self.launches.add(call.size("j", j).size("length", self.length - j), "reflect_column", [end - j, THREADS])
        })
    }

    /// Applies a block of reflections, or its adjoint, to so many `rows`, which start at the block's first element.
    fn reflect_block(&mut self, block: Range<usize>, rows: Matrices, count: usize, is_adjoint: bool) -> Result<()> {
        let (vectors, width, length) =
            (self.vectors.from(block.start, block.start), block.len(), self.length - block.start);
        let (triangle, [dots, weights]) = (self.triangle, self.dots);
        let products = call(&[vectors, rows, triangle, dots]).size("width", width).size("count", count);
        let tiles = (width.div_ceil(8) + count.div_ceil(8)) * width.div_ceil(8);
        self.launches.add(products.size("terms", length), "long_products", [tiles, THREADS])?;
        let call = call(&[triangle, self.taus.from(block.start, 0)]).size("count", width);
        call.launch(self.launches.program, "block_triangle", [self.launches.batch, PANEL])?;
        let triangle = if is_adjoint { triangle.adjoint() } else { triangle };
        self.launches.multiply([dots, triangle, weights], [count, width, width], Effect::Set)?;
        self.launches.multiply([weights, vectors, rows], [count, length, width], Effect::Subtract)
    }
}
