//! The two inner loops, written once for any [`Line`]. They see complex numbers as pairs of real ones.

use super::lines::Line;
use crate::number::Number;

/// Adds `a × b` to a tile of a product, which stays in registers meanwhile. All counts are of real numbers.
pub struct Tile<R> {
    pub terms: usize,
    pub a: *const R,
    /// From row to row of `a`, and from term to term.
    pub strides: [isize; 2],
    /// Dense, with a row of the tile's width for each term.
    pub b: *const R,
    pub sums: *mut R,
    pub pitch: usize,
    /// Whether the chains start from +0, and not from `sums`.
    pub is_fresh: bool,
}

/// # Safety
/// The processor has `L`'s instructions, and the addresses are valid for a tile of `ROWS` rows of `WIDE` lines.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "closures would be compiled without the instruction set")]
pub unsafe fn tile<L: Line, const ROWS: usize, const WIDE: usize>(work: &Tile<L::Real>) {
    let &Tile { terms, mut a, strides, mut b, sums, pitch, is_fresh } = work;
    // SAFETY: the caller's promise. A prefetch may name any address.
    unsafe {
        let mut tile = [[L::splat(L::Real::ZERO); WIDE]; ROWS];
        macro_rules! each {
            (|$row:ident, $line:ident| $body:expr) => {
                for $row in 0..ROWS {
                    for $line in 0..WIDE {
                        $body
                    }
                }
            };
        }
        if !is_fresh {
            each!(|row, line| tile[row][line] = L::load(sums.add(row * pitch + line * L::LANES)));
        }
        #[cfg(target_arch = "x86_64")]
        each!(|row, line| {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(sums.wrapping_add(row * pitch + (WIDE + line + 1) * L::LANES - 1).cast())
        });
        for _ in 0..terms {
            each!(|row, line| {
                let factor = L::splat(*a.offset(row as isize * strides[0]));
                tile[row][line] = tile[row][line].plus_product(factor, L::load(b.add(line * L::LANES)))
            });
            (a, b) = (a.wrapping_offset(strides[1]), b.add(WIDE * L::LANES));
        }
        each!(|row, line| tile[row][line].store(sums.add(row * pitch + line * L::LANES)));
    }
}

/// One pass over the rows of a matrix, which gives their dot products with `x`, adds a combination of them to `y`, or both.
/// All counts but `rows` are of real numbers.
pub struct Sweep<R> {
    pub first: *const R,
    pub rows: usize,
    pub length: usize,
    pub pitch: isize,
    pub x: *const R,
    /// For each row, the sum of `conj(row) × x`.
    pub dots: *mut R,
    /// For each row, what it is multiplied by before it is added to `y`. The rows are added in their order.
    pub weights: *const R,
    pub y: *mut R,
}

/// # Safety
/// The processor has `L`'s instructions, and the addresses that the flags call for are valid.
#[inline(always)]
pub unsafe fn sweep<L: Line, const DOT: bool, const ADD: bool, const COMPLEX: bool>(work: &Sweep<L::Real>) {
    let mut row = 0;
    // SAFETY: the caller's promise.
    unsafe {
        if const { DOT && COMPLEX } {
            while row + 2 <= work.rows {
                row += sweep_rows::<L, DOT, ADD, COMPLEX, 2>(work, row);
            }
        } else {
            while row + 4 <= work.rows {
                row += sweep_rows::<L, DOT, ADD, COMPLEX, 4>(work, row);
            }
        }
        while row < work.rows {
            row += sweep_rows::<L, DOT, ADD, COMPLEX, 1>(work, row);
        }
    }
}

/// Sweeps `N` rows from `top` on side by side, and gives `N`.
///
/// # Safety
/// As for [`sweep`].
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "closures would be compiled without the instruction set")]
unsafe fn sweep_rows<L: Line, const DOT: bool, const ADD: bool, const COMPLEX: bool, const N: usize>(
    work: &Sweep<L::Real>,
    top: usize,
) -> usize {
    let (&Sweep { length, pitch, x, dots, weights, y, .. }, parts) = (work, 1 + COMPLEX as usize);
    // SAFETY: the caller's promise.
    unsafe {
        let (first, zero) = (work.first.wrapping_offset(top as isize * pitch), L::splat(L::Real::ZERO));
        let (mut sums, mut factors, mut at) = ([[zero; 2]; N], [[zero; 2]; N], 0);
        if ADD {
            for row in 0..N {
                let weight = weights.add((top + row) * parts);
                factors[row] = [L::splat(*weight), L::alternate(*weight.add(parts - 1))];
            }
        }
        macro_rules! line {
            ($load:ident, $store:ident $(, $count:expr)?) => {
                let across = if DOT { L::$load(x.add(at) $(, $count)?) } else { zero };
                let mut total = if ADD { L::$load(y.add(at) $(, $count)?) } else { zero };
                for row in 0..N {
                    let line = L::$load(first.offset(row as isize * pitch).add(at) $(, $count)?);
                    if DOT {
                        sums[row][0] = sums[row][0].plus_product(line, across);
                    }
                    if DOT && COMPLEX {
                        sums[row][1] = sums[row][1].plus_product(line, across.swap_pairs());
                    }
                    if ADD {
                        total = total.plus_product(factors[row][0], line);
                    }
                    if ADD && COMPLEX {
                        total = total.plus_product(factors[row][1], line.swap_pairs());
                    }
                }
                if ADD {
                    total.$store(y.add(at) $(, $count)?);
                }
            };
        }
        while at + L::LANES <= length {
            line!(load, store);
            at += L::LANES;
        }
        if at < length {
            line!(load_first, store_first, length - at);
        }
        if DOT {
            for row in 0..N {
                let (dot, [even, odd]) = (dots.add((top + row) * parts), sums[row][0].sums());
                *dot = even + odd;
                if COMPLEX {
                    let [even, odd] = sums[row][1].sums();
                    *dot.add(1) = even - odd;
                }
            }
        }
    }
    N
}
