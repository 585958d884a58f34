//! Gathers rows that each start at a position of their own.

use super::{Copier, Dim, with_size};
use crate::hardware::inline::prefetch;
use crate::hardware::span::{Grid, Span, SpanMut};

/// How many rows ahead are prefetched, and at most how many bytes of each.
const AHEAD: usize = 12;
const PREFETCHED: usize = 512;

impl Copier {
    /// Copies a plane of `rows` and `columns`, in which row `i` starts at the `i64` position `starts[i]` of `from`.
    pub fn gather_rows(&self, from: Span<'_>, starts: Span<'_>, to: SpanMut<'_>, [rows, columns]: [Dim; 2]) {
        let (size, starts) = (self.size, starts.items::<i64>(rows.extent));
        let (source, bytes) = (|row: usize| from.offset(starts.get([row]) as isize, size), columns.extent * size);
        let destination = |row: usize| to.offset(row as isize * rows.to, size);
        if (columns.from, columns.to) != (1, 1) {
            return with_size!(size, E => for row in 0..rows.extent {
                let source = source(row).grid::<E, 1>([(columns.extent, columns.from * size as isize)]);
                let destination = destination(row).grid::<E, 1>([(columns.extent, columns.to * size as isize)]);
                (0..columns.extent).for_each(|column| destination.set([column], source.get([column])));
            });
        }
        macro_rules! short_rows {
            ($($half:literal)*) => {$(
                if bytes <= 2 * $half {
                    return short_rows::<$half>(from, starts, to, rows, [size, bytes]);
                }
            )*};
        }
        short_rows!(1 2 4 8 16 32);
        let fetch = |row: usize| prefetch(source(row).address(), bytes.min(PREFETCHED));
        (0..AHEAD.min(rows.extent)).for_each(fetch);
        for row in 0..rows.extent {
            if row + AHEAD < rows.extent {
                fetch(row + AHEAD);
            }
            self.copy_run(source(row), destination(row), columns.extent);
        }
    }
}

/// Copies rows of `bytes`, with elements of `size`, as two pieces of `HALF` bytes that may overlap. The fewer the
/// instructions for a row, the more rows are on their way from memory at once.
#[inline(never)]
fn short_rows<const HALF: usize>(
    from: Span<'_>,
    starts: Grid<'_, i64, 1>,
    to: SpanMut<'_>,
    rows: Dim,
    [size, bytes]: [usize; 2],
) {
    let last = bytes - HALF;
    let to = to.grid::<[u8; HALF], 2>([rows.sides(size)[1], (2, last as isize)]);
    for row in 0..rows.extent {
        let from = from.offset(starts.get([row]) as isize, size);
        let pieces = [from.read(), (from + last).read()];
        to.set([row, 0], pieces[0]);
        to.set([row, 1], pieces[1]);
    }
}
