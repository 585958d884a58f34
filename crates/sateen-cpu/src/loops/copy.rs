//! Moves elements of any dtype: boxes between any two layouts, plane by plane, and splats and gathers.

use sateen_math::Scalar;
use sateen_plan::backend::Address;
use smallvec::SmallVec;

pub use super::plane::Side;
use super::plane::{Plane, Rows, Splat, Streamed};
use super::traffic::Ahead;
use super::transpose::Transpose;
use super::{BLOCK, offset};
use crate::isa::{Compiled, Isa, Loop, Target};

/// Evaluates `$body` with `$E` naming a type of `$size` bytes.
macro_rules! with_size {
    ($size:expr, $E:ident => $body:expr) => {
        with_size!(@arms $size, $E, $body, 1 u8, 2 u16, 4 u32, 8 u64, 16 [u64; 2])
    };
    (@arms $size:expr, $E:ident, $body:expr, $($bytes:literal $type:ty),*) => {
        match $size {
            $($bytes => { type $E = $type; $body })*
            other => unreachable!("no element has {other} bytes"),
        }
    };
}
pub(crate) use with_size;

/// The elements that are copied between two prefetches, and the side of the largest square that is transposed at once.
const STRIP: usize = 512;
const SQUARE: usize = 8;

/// How to copy boxes of one shape.
pub struct Route {
    outer: Side,
    inner: Side,
    rest: SmallVec<[Side; 2]>,
    /// Whether each plane is transposed.
    crossed: bool,
}

impl Route {
    /// For a box that is not empty. It leaves `sides` in disorder.
    pub fn new(sides: &mut [Side]) -> Route {
        let (inner, sides) = take(simplify(sides), |side| side.to.unsigned_abs());
        // A short row of one element repeated is a transpose of rows that all lie in one place.
        let apart = inner.from.unsigned_abs() > 1 || (inner.from == 0 && inner.extent <= 4);
        let crossed = inner.to == 1 && apart && sides.iter().any(|side| side.from == 1);
        let usual = |side: &Side| if crossed { side.from.abs_diff(1) } else { side.to.unsigned_abs() };
        // Many tiny planes cost more in calls than a long one does in strides.
        let tiny = sides.iter().min_by_key(|side| usual(side)).is_some_and(|side| side.extent * inner.extent < 32);
        let (outer, sides) = take(sides, |side| if tiny { !side.extent } else { usual(side) });
        let crossed = crossed && outer.from == 1;
        Route { outer, inner, rest: SmallVec::from_slice(sides), crossed }
    }

    /// The elements that are copied at a stretch.
    pub fn run(&self) -> usize {
        if (self.inner.from, self.inner.to) == (1, 1) { self.inner.extent } else { 1 }
    }
}

/// The loops for elements of one size.
#[derive(Clone, Copy)]
pub struct Mover {
    pub size: usize,
    rows: Compiled<Plane>,
    transpose: Compiled<Plane>,
    splat: Compiled<(Address, Address)>,
}

impl Mover {
    pub fn new(size: usize, isa: Isa) -> Mover {
        with_size!(size, E => Mover {
            size,
            rows: isa.compile::<Rows<E>>(),
            transpose: isa.compile_narrow::<Transpose<E>>(),
            splat: isa.compile::<Splat<E>>(),
        })
    }

    /// Loops that write past the cache, until [`fence`](super::traffic::fence).
    pub fn streamed(size: usize, isa: Isa) -> Mover {
        Mover { rows: with_size!(size, E => isa.compile_narrow::<Streamed<E>>()), ..Mover::new(size, isa) }
    }

    /// Fills a block with one element.
    ///
    /// # Safety
    /// The element is readable and the block writable.
    #[inline(always)]
    pub unsafe fn splat(&self, from: Address, to: Address) {
        // SAFETY: the caller's promise.
        unsafe { (self.splat)(&(from, to)) }
    }

    /// Fills a block with a value of this size.
    ///
    /// # Safety
    /// The block is writable.
    #[inline(always)]
    pub unsafe fn splat_scalar(&self, value: Scalar, to: Address) {
        // SAFETY: the caller's promise, and the bytes hold any element.
        unsafe { self.splat(value.to_bytes().as_ptr() as Address, to) }
    }

    /// Fills the rest of a buffer's last block with its first element. Stale lanes there could be subnormal or rare
    /// inputs, which are slow; and this makes a single lane uniform.
    ///
    /// # Safety
    /// The buffer has `lanes` elements and its slack.
    #[inline(always)]
    pub unsafe fn pad(&self, buffer: Address, lanes: usize) {
        if !lanes.is_multiple_of(BLOCK) {
            // SAFETY: the slack is one block.
            unsafe { self.splat(buffer, buffer + if lanes == 1 { 0 } else { lanes * self.size }) }
        }
    }

    /// Copies `count` consecutive elements, 1 or more.
    ///
    /// # Safety
    /// As [`Plane`] says.
    #[inline(always)]
    pub unsafe fn copy_run(&self, from: Address, to: Address, count: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.copy_side(from, to, Side::new(count, 1, 1)) }
    }

    /// Copies a box of one side, which is not empty.
    ///
    /// # Safety
    /// As [`Plane`] says.
    #[inline(always)]
    pub unsafe fn copy_side(&self, from: Address, to: Address, inner: Side) {
        // SAFETY: the caller's promise.
        unsafe { (self.rows)(&Plane { from, to, outer: Side::UNIT, inner }) }
    }

    /// Copies a box that is not empty, and leaves `sides` in disorder.
    ///
    /// # Safety
    /// As [`Plane`] says, for every element of the box.
    pub unsafe fn copy(&self, from: Address, to: Address, sides: &mut [Side]) {
        // SAFETY: the caller's promise.
        unsafe { self.follow(&Route::new(sides), from, to) }
    }

    /// # Safety
    /// As for [`Mover::copy`], of the route's box.
    #[inline(always)]
    pub unsafe fn follow(&self, route: &Route, from: Address, to: Address) {
        let Route { outer, inner, ref rest, crossed } = *route;
        let each = if crossed { self.transpose } else { self.rows };
        // SAFETY: the caller's promise.
        planes(&mut |plane| unsafe { each(plane) }, Plane { from, to, outer, inner }, rest, [self.size; 2])
    }

    /// As [`Mover::follow`], in strips, after each of which it prefetches.
    ///
    /// # Safety
    /// As for that; and `ahead` is valid, with a share for each element of the box.
    #[inline(always)]
    pub unsafe fn follow_prefetching(&self, route: &Route, from: Address, to: Address, mut ahead: Ahead) {
        let Route { outer, inner, ref rest, crossed } = *route;
        let each = if crossed { self.transpose } else { self.rows };
        let strips = |plane: &Plane| {
            let reach = |side: Side| (side.extent >= 2 * SQUARE, side.from.abs().max(side.to.abs()));
            let cuts_outer = reach(outer) > reach(inner);
            let (cut, whole) = if cuts_outer { (outer, inner) } else { (inner, outer) };
            let (width, mut done) = ((STRIP / whole.extent).max(1).next_multiple_of(SQUARE), 0);
            while done < cut.extent {
                let part =
                    Side { extent: if cut.extent - done < 2 * width { cut.extent - done } else { width }, ..cut };
                let (outer, inner) = if cuts_outer { (part, whole) } else { (whole, part) };
                let at = |address, stride| offset(address, done as isize * stride, self.size);
                // SAFETY: the caller's promise; the strips cover the plane once.
                unsafe {
                    each(&Plane { from: at(plane.from, cut.from), to: at(plane.to, cut.to), outer, inner });
                    ahead.prefetch(part.extent * whole.extent);
                }
                done += part.extent;
            }
        };
        planes(&mut { strips }, Plane { from, to, outer, inner }, rest, [self.size; 2])
    }

    /// `to[i] = from[positions[i]]`, for `i` below `count`.
    ///
    /// # Safety
    /// All of those elements are valid, and the positions are `i64`.
    pub unsafe fn gather(&self, from: Address, positions: Address, to: Address, count: usize) {
        // SAFETY: the caller's promise.
        with_size!(self.size, E => (0..count).for_each(|i| unsafe {
            let position = (positions as *const i64).add(i).read_unaligned() as isize;
            (to as *mut E).add(i).write_unaligned((from as *const E).offset(position).read_unaligned());
        }))
    }
}

/// Runs `each` on the plane at every index of `sides`, whose `from` and `to` strides count units of `sizes`.
fn planes(each: &mut impl FnMut(&Plane), mut plane: Plane, sides: &[Side], sizes: [usize; 2]) {
    let Some((side, rest)) = sides.split_first() else { return each(&plane) };
    for _ in 0..side.extent {
        if rest.is_empty() {
            each(&plane)
        } else {
            planes(each, plane, rest, sizes)
        }
        plane.from = offset(plane.from, side.from, sizes[0]);
        plane.to = offset(plane.to, side.to, sizes[1]);
    }
}

/// Drops sides of one element, and merges neighbours that step as one.
fn simplify(sides: &mut [Side]) -> &mut [Side] {
    let mut kept = 0;
    for i in 0..sides.len() {
        let side = sides[i];
        let span = |stride: isize| stride.wrapping_mul(side.extent as isize);
        match sides[..kept].last_mut() {
            _ if side.extent == 1 => {}
            Some(outer) if (outer.from, outer.to) == (span(side.from), span(side.to)) => {
                *outer = Side { extent: outer.extent * side.extent, ..side };
            }
            _ => (sides[kept], kept) = (side, kept + 1),
        }
    }
    &mut sides[..kept]
}

/// Takes out the side with the least key, or makes one up.
#[inline(always)]
fn take(sides: &mut [Side], key: impl Fn(&Side) -> usize) -> (Side, &mut [Side]) {
    let Some(least) = (0..sides.len()).min_by_key(|&i| key(&sides[i])) else { return (Side::UNIT, sides) };
    let last = sides.len() - 1;
    (least..last).for_each(|i| sides.swap(i, i + 1));
    (sides[last], &mut sides[..last])
}

/// Writes the positions of a box's elements, counted from `first` by the `from` strides, as `i64`.
///
/// # Safety
/// Each element of the box is writable at `to`.
pub unsafe fn positions(first: isize, to: Address, sides: &mut [Side], isa: Isa) {
    struct Count;
    impl Loop for Count {
        type Arguments = Plane;

        #[inline(always)]
        unsafe fn run<S: Target>(&Plane { from, to, outer, inner }: &Plane) {
            for row in 0..outer.extent as isize {
                let mut position = from as isize + row * outer.from;
                for i in 0..inner.extent as isize {
                    // SAFETY: the promise of `positions`.
                    unsafe { (to as *mut i64).offset(row * outer.to + i * inner.to).write(position as i64) };
                    position = position.wrapping_add(inner.from);
                }
            }
        }
    }
    let (inner, sides) = take(simplify(sides), |side| side.to.unsigned_abs());
    let (outer, sides) = take(sides, |side| side.to.unsigned_abs());
    let (count, plane) = (isa.compile::<Count>(), Plane { from: first as Address, to, outer, inner });
    // SAFETY: the caller's promise.
    planes(&mut |plane| unsafe { count(plane) }, plane, sides, [1, 8])
}
