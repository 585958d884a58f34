//! Copies rows between an array and a tile.

use sateen_math::Element;

use super::cover::{covering, starts};
use crate::hardware::complex::{MAX_LANES, Packed};
use crate::hardware::inline::prefetch;
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::loop_type;

/// Runs of neighbours that lie this many bytes apart are fetched `AHEAD` runs early, as the processor foresees none.
const FAR: usize = 1024;
const AHEAD: isize = 8;

/// Where complex numbers lie, in bytes.
#[derive(Clone, Copy)]
pub struct Rows {
    /// From one element of a row to the next, and from one row to the next.
    pub strides: [isize; 2],
    /// From a real part to its imaginary part, if it has one.
    pub imaginary: Option<isize>,
}

pub struct Copying<'a> {
    pub from: Span<'a>,
    pub to: SpanMut<'a>,
    pub rows: [Rows; 2],
    /// The elements of a row, and the rows.
    pub extents: [usize; 2],
    /// Whether the two parts of each number change places.
    pub swapped: bool,
    pub scale: f64,
}

loop_type!(CopyLoop(Copying));

#[inline(always)]
pub fn run<V: Packed>(s: V::Target, copying: &Copying<'_>) {
    let &Copying { from, to, rows: [read, written], extents, swapped, scale } = copying;
    let scale = V::Part::from_f64(scale);
    let (size, scales) = (V::SIZE as isize, V::splat(s, [scale; 2]));
    // The axis along which a side fills whole registers.
    let dense = |rows: Rows| {
        let is_dense = |&axis: &usize| rows.strides[axis] == size && extents[axis] >= V::LANES;
        [1, 0].into_iter().find(is_dense).filter(|_| rows.imaginary == Some(size / 2))
    };
    match (dense(read), dense(written)) {
        (Some(inner), Some(other)) if inner == other => {
            let (runs, run, strides) =
                (extents[1 - inner], extents[inner], [read, written].map(|it| it.strides[1 - inner]));
            let x = from.grid([(runs, strides[0]), (starts::<V>(run), size)]);
            let y = to.grid([(runs, strides[1]), (starts::<V>(run), size)]);
            let far = usize::from(strides[1].unsigned_abs() > strides[0].unsigned_abs());
            let ahead = [from.address(), to.address()][far].wrapping_add_signed(AHEAD.wrapping_mul(strides[far]));
            let fetched = if strides[far].unsigned_abs() >= FAR { run * V::SIZE } else { 0 };
            for number in 0..runs {
                prefetch(ahead.wrapping_add_signed(number as isize * strides[far]), fetched);
                for at in covering::<V>(run) {
                    y.set([number, at], finished(V::new(s, x.get([number, at])), swapped, scales));
                }
            }
        }
        (Some(inner), Some(other)) => {
            let squares = |rows: Rows, dense: usize| {
                let axis = |axis: usize| (starts::<V>(extents[axis]), rows.strides[axis]);
                [axis(0), axis(1), (V::LANES, rows.strides[1 - dense])]
            };
            let (x, y) = (from.grid(squares(read, inner)), to.grid(squares(written, other)));
            for row in covering::<V>(extents[1]) {
                for element in covering::<V>(extents[0]) {
                    let mut square = [scales; MAX_LANES];
                    for (number, line) in square[..V::LANES].iter_mut().enumerate() {
                        *line = V::new(s, x.get([element, row, number]));
                    }
                    V::transpose(&mut square);
                    for (number, &line) in square[..V::LANES].iter().enumerate() {
                        y.set([element, row, number], finished(line, swapped, scales));
                    }
                }
            }
        }
        _ => {
            // The array's own order is the one to follow, and a tile is the side whose rows are neighbours.
            let array = if read.strides[1] == size { written } else { read };
            let inner =
                usize::from(array.strides[1].unsigned_abs() < array.strides[0].unsigned_abs() && extents[1] > 1);
            let parts = |rows: Rows| {
                let axis = |axis: usize| (extents[axis], rows.strides[axis]);
                [axis(1 - inner), axis(inner), (2, rows.imaginary.unwrap_or(0))]
            };
            let (x, y) = (from.grid::<V::Part, 3>(parts(read)), to.grid(parts(written)));
            for i in 0..extents[1 - inner] {
                for j in 0..extents[inner] {
                    let im = if read.imaginary.is_some() { x.get([i, j, 1]) } else { V::Part::default() };
                    let (re, im) = if swapped { (im, x.get([i, j, 0])) } else { (x.get([i, j, 0]), im) };
                    // Where there is no imaginary part, the real part overwrites it.
                    y.set([i, j, 1], im * scale);
                    y.set([i, j, 0], re * scale);
                }
            }
        }
    }
}

#[inline(always)]
fn finished<V: Packed>(numbers: V, swapped: bool, scales: V) -> V::Lanes {
    if swapped { numbers.swapped() } else { numbers }.scaled(scales).lanes()
}
