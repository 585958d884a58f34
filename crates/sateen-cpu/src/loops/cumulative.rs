//! Running sums and products.
//!
//! Element `i` must have the bits of the tree over elements `0..=i`. So there is one carry for each set bit of `i`,
//! holding the subtree that the bit stands for, and they are combined with the element smallest first.

use sateen_math::{DType, Op};

use super::block::lanes;
use super::numbers::{Arithmetic, with_arithmetic};
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::{Portable, compile, loop_type};
use crate::isa::{Isa, TUNED};

/// The lanes that are scanned at once.
pub const LANES: usize = 16;
/// The most columns of a [`Strip`].
pub const MAX_WIDTH: usize = 1024;

/// `width` columns of rows that lie `pitch` elements apart.
#[derive(Clone, Copy)]
pub struct Strip<'a> {
    pub from: Span<'a>,
    pub to: SpanMut<'a>,
    /// The first row to scan now, a multiple of [`LANES`], and the end. The rows before them have left their carries.
    pub rows: [usize; 2],
    pub pitch: usize,
    pub width: usize,
    /// Space for a row of [`MAX_WIDTH`] carries for each bit of the number of rows.
    pub carries: SpanMut<'a>,
}

loop_type!(StripLoop(Strip));

#[inline(always)]
fn combine<T: Arithmetic, const PRODUCT: bool>(a: T, b: T) -> T {
    if PRODUCT { T::multiply(a, b) } else { T::add(a, b) }
}

/// Combines lanes with the carries of `index`, and saves the carry that this completes.
#[inline(always)]
fn carry<T: Arithmetic, const PRODUCT: bool>(
    mut lanes: [T; LANES],
    index: usize,
    carry: impl Fn(usize) -> [T; LANES],
    save: impl FnOnce(usize, [T; LANES]),
) -> [T; LANES] {
    let higher = index & (index + 1);
    apply::<T, PRODUCT>(&mut lanes, index ^ higher, &carry);
    save(index.trailing_ones() as usize, lanes);
    apply::<T, PRODUCT>(&mut lanes, higher, &carry);
    lanes
}

/// Puts the carry of each of these `bits` before the lanes, from the lowest up.
#[inline(always)]
fn apply<T: Arithmetic, const PRODUCT: bool>(
    lanes: &mut [T; LANES],
    mut bits: usize,
    carry: impl Fn(usize) -> [T; LANES],
) {
    while bits != 0 {
        let carry = carry(bits.trailing_zeros() as usize);
        *lanes = lanes!(lane => combine::<T, PRODUCT>(carry[lane], lanes[lane]));
        bits &= bits - 1;
    }
}

/// Combines the upper half of each group of `2 × HALF` lanes with the last lane of its lower half.
#[inline(always)]
fn spread<T: Arithmetic, const PRODUCT: bool, const HALF: usize>(lanes: [T; LANES]) -> [T; LANES] {
    lanes!(lane => {
        let combined = combine::<T, PRODUCT>(lanes[(lane & !(2 * HALF - 1)) + HALF - 1], lanes[lane]);
        if lane & HALF == 0 { lanes[lane] } else { combined }
    })
}

/// Writes what `scan` makes of `count` lanes, which lie `stride` elements apart from the element `first` on.
#[inline(always)]
fn update<T: Arithmetic>(
    strip: &Strip<'_>,
    [first, stride, count]: [usize; 3],
    scan: impl FnOnce([T; LANES]) -> [T; LANES],
) {
    let (from, to) = (strip.from + first * size_of::<T>(), strip.to + first * size_of::<T>());
    let (is_dense, axes, mut lanes) =
        ((stride, count) == (1, LANES), [(count, (stride * size_of::<T>()) as isize)], [T::default(); LANES]);
    match is_dense {
        true => lanes = from.read(),
        false => (0..count).for_each(|lane| lanes[lane] = from.grid(axes).get([lane])),
    }
    let lanes = scan(lanes);
    match is_dense {
        true => to.write(lanes),
        false => (0..count).for_each(|lane| to.grid(axes).set([lane], lanes[lane])),
    }
}

/// Scans a few columns one by one, with lanes along each, and more of them with lanes across.
#[inline(always)]
fn scan<T: Arithmetic, const PRODUCT: bool>(strip: &Strip<'_>) {
    let (strip @ &Strip { rows: [start, end], pitch, width, carries, .. }, size) = (&{ *strip }, size_of::<T>());
    if width < LANES / 2 {
        for column in 0..width {
            let place = |bit: usize| carries + (column * usize::BITS as usize + bit) * size;
            for row in (start..end).step_by(LANES) {
                update(
                    strip,
                    [row * pitch + column, pitch, LANES.min(end - row)],
                    #[inline(always)]
                    |lanes| {
                        let lanes = spread::<T, PRODUCT, 2>(spread::<T, PRODUCT, 1>(lanes));
                        let lanes = spread::<T, PRODUCT, 8>(spread::<T, PRODUCT, 4>(lanes));
                        let save = |bit, lanes: [T; LANES]| place(bit).write(lanes[LANES - 1]);
                        carry::<T, PRODUCT>(lanes, row / LANES, |bit| [place(bit).read(); LANES], save)
                    },
                );
            }
        }
        return;
    }
    for row in start..end {
        for column in (0..width).step_by(LANES) {
            let place = |bit: usize| carries + (bit * MAX_WIDTH + column) * size;
            update(
                strip,
                [row * pitch + column, 1, LANES.min(width - column)],
                #[inline(always)]
                |lanes| carry::<T, PRODUCT>(lanes, row, |bit| place(bit).read(), |bit, lanes| place(bit).write(lanes)),
            );
        }
    }
}

/// The loop for running sums or products of `dtype`.
pub fn function(op: Op, dtype: DType, isa: Isa) -> StripLoop {
    fn of<T: Arithmetic, const PRODUCT: bool>(isa: Isa) -> StripLoop {
        match TUNED {
            true => compile!(narrow isa, |_, strip| scan::<T, PRODUCT>(strip)),
            false => compile!(on Portable::TOKEN, |_, strip| scan::<T, PRODUCT>(strip)),
        }
    }
    with_arithmetic!(dtype, T => if op == Op::Multiply { of::<T, true>(isa) } else { of::<T, false>(isa) })
}
