//! Lists the launches of `qr.cu`, which follow the steps of `householder.rs` in `sateen-linalg`.

use std::ops::Range;

use sateen_plan::Result;

use super::reflect::{Reflections, THREADS};
use super::{Launches, Matrices, PANEL, call};

/// The most reflections that are found one by one.
const LEAF: usize = 16;

/// The working memory of one decomposition. Columns lie as rows.
struct Qr {
    columns: Matrices,
    r: Matrices,
    reflections: Reflections,
}

/// Writes `Rᵀ` and then `count` columns of `Q` to `result`, for matrices `a` that are not wide.
pub fn print(
    launches: &mut Launches<'_>,
    a: Matrices,
    result: Matrices,
    [m, n]: [usize; 2],
    count: usize,
) -> Result<()> {
    launches.program.include(include_str!("../../cu/linalg/reflect.cu"));
    launches.program.include(include_str!("../../cu/linalg/qr.cu"));
    let [columns, vectors, taus] = [[n, m], [n, m], [n, 1]].map(|extents| launches.reserve(a.dtype, extents));
    let qr = Qr { columns, r: result, reflections: Reflections::new(launches, [vectors, taus], m, n.max(count)) };
    let q = Matrices { strides: [result.strides[0], m as isize, 1], ..result.from(n, 0) };

    launches.copy(a.transpose(), columns, [n, m])?;
    let largest = launches.normalise(columns, [n, m])?;
    launches.by_row("set_diagonal", call(&[result]).size("diagonal", 0), [n, n])?;
    launches.by_row("set_diagonal", call(&[q]).size("diagonal", 1), [count, m])?;
    qr.factor(launches, 0..n)?;
    for start in (0..n).step_by(PANEL).rev().filter(|_| count > 0) {
        qr.reflections.apply(launches, start..n.min(start + PANEL), (q.from(start, start), count - start), false)?;
    }
    launches.rescale(result, largest, -1, [n, n])?;
    launches.rescale(q, largest, 0, [count, m])
}

impl Qr {
    fn factor(&self, launches: &mut Launches<'_>, Range { mut start, end }: Range<usize>) -> Result<()> {
        let Qr { columns, r, reflections: reflections @ Reflections { vectors, taus, length, .. } } = self;
        while end - start > LEAF {
            let middle = start + ((end - start) / 2).next_multiple_of(LEAF).min(PANEL);
            self.factor(launches, start..middle)?;
            reflections.apply(launches, start..middle, (columns.from(middle, start), end - middle), true)?;
            start = middle;
        }
        (start..end).try_for_each(|j| {
            let call = call(&[columns.from(j, j), vectors.from(j, j), r.from(j, j), taus.from(j, 0)]);
            launches.add(call.size("j", j).size("length", length - j), "reflect_column", [end - j, THREADS])
        })
    }
}
