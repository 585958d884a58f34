//! Products that continue the chain of `fma` in each element of their destination, which `@` cannot do. That lets a
//! blocked elimination keep the bits of the plain loop.
//!
//! A block of the right factor is packed to stay in the second-level cache, and a few rows of the left one at a time stay
//! in the first. A complex product is a real one with twice the terms: each row of the right factor is followed by i times
//! itself. Signs and conjugations go into that packed copy too.

use std::cell::Cell;

use crate::kernels::Tile;
use crate::matrix::{Part, View};
use crate::number::Number;
use crate::team::Team;

/// The real terms of a block of the right factor, and the bytes of each of its rows.
const DEPTH: usize = 256;
const ROW_BYTES: usize = 1024;
/// The longest side of a product that is not worth packing.
const TINY: usize = 5;
/// The most rows of a tile, and the most real numbers in each.
const TILE_ROWS: usize = 8;
const TILE_WIDTH: usize = 32;
/// The real numbers from one packed row of the left factor to the next.
const PITCH: usize = DEPTH + 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// `c = a × b`.
    Set,
    /// `c -= a × b`.
    Subtract,
    /// The same on and above the diagonal. Some elements below it change too.
    SubtractAbove,
}

/// A thread's packed factors.
#[repr(C, align(64))]
struct Scratch {
    right: [u8; DEPTH * ROW_BYTES],
    left: [f64; TILE_ROWS * PITCH],
    edge: [f64; TILE_ROWS * TILE_WIDTH],
}

/// Combines `a × b` with `c`.
#[inline(never)]
pub fn multiply<T: Number>(team: Team<'_>, c: Part<'_, T>, effect: Effect, a: View<'_, T>, b: View<'_, T>) {
    let (m, n, k) = (c.rows(), c.columns(), a.columns());
    assert!((a.rows(), b.rows(), b.columns()) == (m, k, n));
    let (team, kernels) = (team.for_work(m * n.max(8) * k * T::PARTS * T::PARTS), team.kernels::<T::Real>());
    if m.max(n).max(k) <= TINY {
        return team.vectorised(
            #[inline(always)]
            || plain(c, effect, a, b),
        );
    }
    let (mut down, mut along, threads) = (1, n.div_ceil(ROW_BYTES / size_of::<T>()).max(1), team.threads());
    if threads * along == 1 {
        return block(team, c, effect, [0, 0], a, b);
    }
    let is_even =
        |jobs: usize| jobs >= 6 * threads || (jobs.is_multiple_of(threads) && effect != Effect::SubtractAbove);
    while threads > 1 && !is_even(down * along) {
        *if m / down >= n / along { &mut down } else { &mut along } += 1;
    }
    let extents =
        [m.div_ceil(down).next_multiple_of(kernels.rows), n.div_ceil(along).next_multiple_of(kernels.width / T::PARTS)];
    team.each(c.tiles(extents), |team, _, ([top, left], c)| {
        let (a, b) = (a.part(top..top + c.rows(), ..), b.part(.., left..left + c.columns()));
        block(team, c, effect, [top, left], a, b)
    })
}

/// The same, one element at a time.
#[inline(always)]
fn plain<T: Number>(mut c: Part<'_, T>, effect: Effect, a: View<'_, T>, b: View<'_, T>) {
    for i in 0..c.rows() {
        for (j, element) in c.row(i).iter_mut().enumerate() {
            let mut sum = if effect == Effect::Set { T::ZERO } else { *element };
            for k in 0..a.columns() {
                sum = sum.plus_product(if effect == Effect::Set { a.get(i, k) } else { -a.get(i, k) }, b.get(k, j));
            }
            *element = sum;
        }
    }
}

/// The same on one thread, for the rows of at most [`ROW_BYTES`] whose corner is at this position of the whole.
#[inline(never)]
fn block<T: Number>(
    team: Team<'_>,
    mut c: Part<'_, T>,
    effect: Effect,
    corner: [usize; 2],
    a: View<'_, T>,
    b: View<'_, T>,
) {
    thread_local!(static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) });
    let (kernels, n, k) = (team.kernels::<T::Real>(), c.columns(), a.columns());
    let (height, width, depth) = (kernels.rows, kernels.width / T::PARTS, DEPTH / T::PARTS);
    let is_upper = effect == Effect::SubtractAbove;
    let m = if is_upper { c.rows().min((corner[1] + n).saturating_sub(corner[0])) } else { c.rows() };
    assert!(n * size_of::<T>() <= ROW_BYTES);
    if k == 0 && effect == Effect::Set {
        c.fill(T::ZERO);
    }
    if m == 0 || n == 0 {
        return;
    }
    let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default().unwrap_or_else(|| {
        let layout = std::alloc::Layout::new::<Scratch>();
        // SAFETY: the layout is not empty, and zeros are a `Scratch`.
        unsafe {
            let memory = std::ptr::NonNull::new(std::alloc::alloc_zeroed(layout));
            Box::from_raw(memory.unwrap_or_else(|| std::alloc::handle_alloc_error(layout)).as_ptr().cast())
        }
    });
    // SAFETY: any bits are numbers, and the arrays are aligned for them.
    let (right, left, edge) = unsafe {
        let Scratch { right, left, edge } = &mut *scratch;
        (right.align_to_mut::<T>().1, left.align_to_mut::<T>().1, edge.align_to_mut::<T>().1)
    };
    for start in (0..k).step_by(depth) {
        team.poll();
        let (terms, is_fresh) = (depth.min(k - start), start == 0 && effect == Effect::Set);
        pack_right(right, b.part(start..start + terms, ..), width, effect != Effect::Set, a.is_conjugated());
        for top in (0..m).step_by(height) {
            let rows = height.min(m - top);
            let (a, strides) = pack_left(left, a.part(top..top + rows, start..start + terms), height, n <= width);
            let skipped = if is_upper { (corner[0] + top).saturating_sub(corner[1]) / width } else { 0 };
            for panel in skipped..n.div_ceil(width) {
                let (first, b) = (panel * width, right[panel * terms * T::PARTS * width..].as_ptr().cast());
                let run = |sums: *mut T, pitch: usize| {
                    let (terms, sums, pitch) = (terms * T::PARTS, sums.cast(), pitch * T::PARTS);
                    // SAFETY: the processor can run the kernel, and the factors and the sums have a whole tile.
                    unsafe { (kernels.tile)(&Tile { terms, a, strides, b, sums, pitch, is_fresh }) }
                };
                if rows == height && first + width <= n {
                    run(c.address(top, first), c.pitch());
                    continue;
                }
                let (mut c, edge) = (c.part(top..top + rows, first..n.min(first + width)), &mut edge[..height * width]);
                let columns = c.columns();
                edge.fill(T::ZERO);
                (0..rows).for_each(|row| edge[row * width..][..columns].copy_from_slice(c.row(row)));
                run(edge.as_mut_ptr(), width);
                (0..rows).for_each(|row| c.row(row).copy_from_slice(&edge[row * width..][..columns]));
            }
        }
    }
    _ = SCRATCH.try_with(|kept| kept.set(Some(scratch)));
}

/// Lays `b` out as panels of `width` columns, with zeros after the last column.
#[inline(never)]
fn pack_right<T: Number>(packed: &mut [T], b: View<'_, T>, width: usize, negated: bool, left_is_conjugated: bool) {
    let (terms, n, [by_term, by_column]) = (b.rows(), b.columns(), b.strides());
    let sign = |is_negative: bool| if is_negative { -T::Real::ONE } else { T::Real::ONE };
    let (of_re, of_im, turn) = (sign(negated), sign(negated != b.is_conjugated()), sign(left_is_conjugated));
    let (pitch, panels) = (T::PARTS * width, n.div_ceil(width));
    let packed = &mut packed[..panels * terms * pitch];
    if !n.is_multiple_of(width) {
        packed[(panels - 1) * terms * pitch..].fill(T::ZERO);
    }
    // SAFETY: each caller below names an element of `b`, and a place in a row of a panel, which has `pitch` elements.
    let put = |to: *mut T, from: *const T| unsafe {
        let element = T::new((*from).re() * of_re, (*from).im() * of_im);
        *to = element;
        if T::PARTS == 2 {
            *to.add(width) = T::new(-element.im() * turn, element.re() * turn);
        }
    };
    for (panel, packed) in packed.chunks_exact_mut(terms * pitch).enumerate() {
        let (columns, to, from) = (width.min(n - panel * width), packed.as_mut_ptr(), b.address(0, panel * width));
        // The elements of one cache line at a time, which the compiler unrolls.
        let whole = columns - columns % T::LINE;
        for term in 0..terms {
            let (to, from) = (to.wrapping_add(term * pitch), from.wrapping_offset(term as isize * by_term));
            for first in (0..whole).step_by(T::LINE) {
                let (to, mut line) = (to.wrapping_add(first), [T::ZERO; 16]);
                for (at, element) in line[..T::LINE].iter_mut().enumerate() {
                    let position =
                        if by_column == 1 { (first + at) as isize } else { (first + at) as isize * by_column };
                    // SAFETY: it is an element of `b`.
                    *element = unsafe { *from.offset(position) };
                }
                (0..T::LINE).for_each(|at| put(to.wrapping_add(at), &line[at]));
            }
            (whole..columns).for_each(|at| put(to.wrapping_add(at), from.wrapping_offset(at as isize * by_column)));
        }
    }
}

/// Where a tile finds `a`, ignoring its conjugation, with zeros up to `height` rows, and its strides in real numbers.
#[inline(always)]
fn pack_left<T: Number>(
    packed: &mut [T],
    a: View<'_, T>,
    height: usize,
    is_read_once: bool,
) -> (*const T::Real, [isize; 2]) {
    let (a, [by_row, by_term]) = (if a.is_conjugated() { a.conj() } else { a }, a.strides());
    let (rows, terms, pitch) = (a.rows(), a.columns(), PITCH / T::PARTS);
    // Rows that are a multiple of 1 KiB apart would evict each other.
    let stays = is_read_once || by_row * size_of::<T>() as isize % 1024 != 0;
    if rows == height && (by_term == 1 && stays || T::PARTS == 1 && is_read_once) {
        return (a.address(0, 0).cast(), [by_row * T::PARTS as isize, by_term]);
    }
    let packed = &mut packed[..height * pitch];
    (rows..height).for_each(|row| packed[row * pitch..][..terms].fill(T::ZERO));
    if by_term == 1 {
        (0..rows).for_each(|row| packed[row * pitch..][..terms].copy_from_slice(a.row(row)));
    } else {
        for term in 0..terms {
            // SAFETY: it is an element of `a`, and a place among `height` rows of `pitch`, which is more than `terms`.
            (0..rows).for_each(|row| unsafe { *packed.get_unchecked_mut(row * pitch + term) = *a.address(row, term) });
        }
    }
    (packed.as_ptr().cast(), [PITCH as isize, 1])
}
