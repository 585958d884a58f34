//! Running sums and products.
//!
//! Element `i` must have the bits of the tree over elements `0..=i`. So there is one carry for each set bit of `i`,
//! holding the subtree that the bit stands for, and they are combined with the element smallest first.

use std::marker::PhantomData;
use std::ops::Range;

use sateen_math::{DType, Op};
use sateen_plan::backend::Address;

use super::numbers::{Arithmetic, with_arithmetic};
use super::target::{Compiled, Loop, Target};
use crate::isa::Isa;

/// The lanes that are scanned at once.
pub const LANES: usize = 16;
/// The most columns of a [`Strip`].
pub const MAX_WIDTH: usize = 1024;

/// `width` columns of rows that lie `pitch` elements apart, readable at `from` and writable at `to`.
pub struct Strip {
    pub from: Address,
    pub to: Address,
    /// The rows to scan now, from a multiple of [`LANES`] on. The carries are those that the rows before them left.
    pub rows: Range<usize>,
    pub pitch: usize,
    pub width: usize,
    /// Space for a row of [`MAX_WIDTH`] carries for each bit of the number of rows.
    pub carries: Address,
}

struct CumulativeLoop<T, const PRODUCT: bool>(PhantomData<T>);

impl<T: Arithmetic, const PRODUCT: bool> CumulativeLoop<T, PRODUCT> {
    #[inline(always)]
    fn combine(a: T, b: T) -> T {
        if PRODUCT { T::multiply(a, b) } else { T::add(a, b) }
    }

    /// Combines lanes with the carries of `index`, and saves the carry that this completes.
    #[inline(always)]
    fn carry(
        mut lanes: [T; LANES],
        index: usize,
        carry: impl Fn(u32) -> [T; LANES],
        save: impl FnOnce(u32, [T; LANES]),
    ) -> [T; LANES] {
        let apply = |lanes: &mut [T; LANES], mut bits: usize| {
            while bits != 0 {
                let carry = carry(bits.trailing_zeros());
                (0..LANES).for_each(|lane| lanes[lane] = Self::combine(carry[lane], lanes[lane]));
                bits &= bits - 1;
            }
        };
        let higher = index & (index + 1);
        apply(&mut lanes, index ^ higher);
        save(index.trailing_ones(), lanes);
        apply(&mut lanes, higher);
        lanes
    }

    /// Combines the upper half of each group of `2 × HALF` lanes with the last lane of its lower half.
    #[inline(always)]
    fn spread<const HALF: usize>(lanes: [T; LANES]) -> [T; LANES] {
        let mut result = lanes;
        for lane in 0..LANES {
            let combined = Self::combine(lanes[(lane & !(2 * HALF - 1)) + HALF - 1], lanes[lane]);
            result[lane] = if lane & HALF == 0 { lanes[lane] } else { combined };
        }
        result
    }

    /// Scans one column, with lanes along it.
    #[inline(always)]
    unsafe fn along(from: *const T, to: *mut T, rows: &Range<usize>, pitch: usize, carries: *mut T) {
        for start in rows.clone().step_by(LANES) {
            let count = LANES.min(rows.end - start);
            // SAFETY: `Strip` promises these elements and carries.
            unsafe {
                let (from, to) = (from.add(start * pitch), to.add(start * pitch));
                let lanes = Self::spread::<2>(Self::spread::<1>(read(from, pitch, count)));
                let lanes = Self::spread::<8>(Self::spread::<4>(lanes));
                let carry = |bit: u32| [carries.add(bit as usize).read(); LANES];
                let save = |bit: u32, lanes: [T; LANES]| carries.add(bit as usize).write(lanes[LANES - 1]);
                write(Self::carry(lanes, start / LANES, carry, save), to, pitch, count);
            }
        }
    }
}

/// Reads `count` lanes that lie `pitch` apart.
#[inline(always)]
unsafe fn read<T: Arithmetic>(from: *const T, pitch: usize, count: usize) -> [T; LANES] {
    // SAFETY: the caller promises those elements.
    unsafe {
        if (pitch, count) == (1, LANES) {
            return from.cast::<[T; LANES]>().read();
        }
        let mut lanes = [T::default(); LANES];
        (0..count).for_each(|lane| lanes[lane] = from.add(lane * pitch).read());
        lanes
    }
}

/// Writes `count` lanes so that they lie `pitch` apart.
#[inline(always)]
unsafe fn write<T: Arithmetic>(lanes: [T; LANES], to: *mut T, pitch: usize, count: usize) {
    // SAFETY: the caller promises those elements.
    unsafe {
        if (pitch, count) == (1, LANES) {
            return to.cast::<[T; LANES]>().write(lanes);
        }
        (0..count).for_each(|lane| to.add(lane * pitch).write(lanes[lane]));
    }
}

impl<T: Arithmetic, const PRODUCT: bool> Loop for CumulativeLoop<T, PRODUCT> {
    type Arguments = Strip;

    #[inline(always)]
    unsafe fn run<S: Target>(strip: &Strip) {
        let Strip { ref rows, pitch, width, .. } = *strip;
        let (from, to, carries) = (strip.from as *const T, strip.to as *mut T, strip.carries as *mut T);
        // SAFETY: `Strip` promises these elements and carries.
        unsafe {
            if width < LANES / 2 {
                for column in 0..width {
                    let carries = carries.add(column * usize::BITS as usize);
                    Self::along(from.add(column), to.add(column), rows, pitch, carries);
                }
                return;
            }
            for row in rows.clone() {
                for column in (0..width).step_by(LANES) {
                    let (at, count) = (row * pitch + column, LANES.min(width - column));
                    let place = |bit: u32| carries.add(bit as usize * MAX_WIDTH + column).cast::<[T; LANES]>();
                    let (carry, save) = (|bit| place(bit).read(), |bit, lanes| place(bit).write(lanes));
                    write(Self::carry(read(from.add(at), 1, count), row, carry, save), to.add(at), 1, count);
                }
            }
        }
    }
}

/// The loop for running sums or products of `dtype`.
pub fn function(op: Op, dtype: DType, isa: Isa) -> Compiled<Strip> {
    with_arithmetic!(dtype, T => match op {
        Op::Multiply => isa.compile_narrow::<CumulativeLoop<T, true>>(),
        _ => isa.compile_narrow::<CumulativeLoop<T, false>>(),
    })
}
