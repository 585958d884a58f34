//! Moves elements of any dtype. A copy takes a *box*, which is a list of [`Dim`]s, from one layout to another.

mod plane;
mod transpose;

use sateen_math::Scalar;
use sateen_plan::backend::Address;
use smallvec::SmallVec;

use crate::isa::Isa;
use crate::loops::prefetch::Prefetcher;
use crate::loops::target::{Compiled, Loop, Target};
use crate::loops::{BLOCK, offset};
pub use plane::Dim;
use plane::{CopyRows, Plane, Splat, Streamed};
use transpose::Transpose;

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
pub struct CopyPlan {
    outer: Dim,
    inner: Dim,
    rest: SmallVec<[Dim; 2]>,
    /// Whether each plane is transposed.
    transposed: bool,
}

impl CopyPlan {
    /// For a box that is not empty. It leaves `dims` in disorder.
    pub fn new(dims: &mut [Dim]) -> CopyPlan {
        let (inner, dims) = take(simplify(dims), |dim| dim.to.unsigned_abs());
        // Repeating each element up to 4 times is quickest as a transpose of rows that all lie in one place.
        let apart = inner.from.unsigned_abs() > 1 || (inner.from == 0 && inner.extent <= 4);
        let transposed = inner.to == 1 && apart && dims.iter().any(|dim| dim.from == 1);
        let usual = |dim: &Dim| if transposed { dim.from.abs_diff(1) } else { dim.to.unsigned_abs() };
        // Many tiny planes cost more in calls than a long one does in strides.
        let tiny = dims.iter().min_by_key(|dim| usual(dim)).is_some_and(|dim| dim.extent * inner.extent < 32);
        let (outer, dims) = take(dims, |dim| if tiny { !dim.extent } else { usual(dim) });
        let transposed = transposed && outer.from == 1;
        CopyPlan { outer, inner, rest: SmallVec::from_slice(dims), transposed }
    }

    /// The elements that are copied at a stretch.
    pub fn run(&self) -> usize {
        if (self.inner.from, self.inner.to) == (1, 1) { self.inner.extent } else { 1 }
    }
}

/// The loops for elements of one size.
#[derive(Clone, Copy)]
pub struct Copier {
    pub size: usize,
    rows: Compiled<Plane>,
    transpose: Compiled<Plane>,
    splat: Compiled<(Address, Address)>,
}

impl Copier {
    pub fn new(size: usize, isa: Isa) -> Copier {
        with_size!(size, E => Copier {
            size,
            rows: isa.compile::<CopyRows<E>>(),
            transpose: isa.compile_narrow::<Transpose<E>>(),
            splat: isa.compile::<Splat<E>>(),
        })
    }

    /// Loops that write past the cache, until [`fence`](super::streaming::fence).
    pub fn streamed(size: usize, isa: Isa) -> Copier {
        Copier { rows: with_size!(size, E => isa.compile_narrow::<Streamed<E>>()), ..Copier::new(size, isa) }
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
        unsafe { self.copy_dim(from, to, Dim::new(count, 1, 1)) }
    }

    /// Copies a box of one axis, which is not empty.
    ///
    /// # Safety
    /// As [`Plane`] says.
    #[inline(always)]
    pub unsafe fn copy_dim(&self, from: Address, to: Address, inner: Dim) {
        // SAFETY: the caller's promise.
        unsafe { (self.rows)(&Plane { from, to, outer: Dim::UNIT, inner }) }
    }

    /// Copies a box that is not empty, and leaves `dims` in disorder.
    ///
    /// # Safety
    /// As [`Plane`] says, for every element of the box.
    pub unsafe fn copy(&self, from: Address, to: Address, dims: &mut [Dim]) {
        // SAFETY: the caller's promise.
        unsafe { self.copy_planned(&CopyPlan::new(dims), from, to) }
    }

    /// # Safety
    /// As for [`Copier::copy`], of the plan's box.
    #[inline(always)]
    pub unsafe fn copy_planned(&self, plan: &CopyPlan, from: Address, to: Address) {
        let CopyPlan { outer, inner, ref rest, transposed } = *plan;
        let each = if transposed { self.transpose } else { self.rows };
        // SAFETY: the caller's promise.
        planes(&mut |plane| unsafe { each(plane) }, Plane { from, to, outer, inner }, rest, [self.size; 2])
    }

    /// As [`Copier::copy_planned`], in strips, after each of which it prefetches.
    ///
    /// # Safety
    /// As for that; and `prefetcher` is valid, for as many lanes as the box has elements.
    #[inline(always)]
    pub unsafe fn copy_prefetching(&self, plan: &CopyPlan, from: Address, to: Address, mut prefetcher: Prefetcher) {
        let CopyPlan { outer, inner, ref rest, transposed } = *plan;
        let each = if transposed { self.transpose } else { self.rows };
        let strips = |plane: &Plane| {
            let reach = |dim: Dim| (dim.extent >= 2 * SQUARE, dim.from.abs().max(dim.to.abs()));
            let cuts_outer = reach(outer) > reach(inner);
            let (cut, whole) = if cuts_outer { (outer, inner) } else { (inner, outer) };
            let (width, mut done) = ((STRIP / whole.extent).max(1).next_multiple_of(SQUARE), 0);
            while done < cut.extent {
                let part = Dim { extent: if cut.extent - done < 2 * width { cut.extent - done } else { width }, ..cut };
                let (outer, inner) = if cuts_outer { (part, whole) } else { (whole, part) };
                let at = |address, stride| offset(address, done as isize * stride, self.size);
                // SAFETY: the caller's promise; the strips cover the plane once.
                unsafe {
                    each(&Plane { from: at(plane.from, cut.from), to: at(plane.to, cut.to), outer, inner });
                    prefetcher.prefetch(part.extent * whole.extent);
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

/// Runs `each` on the plane at every index of `dims`, whose `from` and `to` strides count units of `sizes`.
fn planes(each: &mut impl FnMut(&Plane), mut plane: Plane, dims: &[Dim], sizes: [usize; 2]) {
    let Some((dim, rest)) = dims.split_first() else { return each(&plane) };
    for _ in 0..dim.extent {
        if rest.is_empty() {
            each(&plane)
        } else {
            planes(each, plane, rest, sizes)
        }
        plane.from = offset(plane.from, dim.from, sizes[0]);
        plane.to = offset(plane.to, dim.to, sizes[1]);
    }
}

/// Drops axes of one element, and merges neighbours that step as one.
fn simplify(dims: &mut [Dim]) -> &mut [Dim] {
    let mut kept = 0;
    for i in 0..dims.len() {
        let dim = dims[i];
        let span = |stride: isize| stride.wrapping_mul(dim.extent as isize);
        match dims[..kept].last_mut() {
            _ if dim.extent == 1 => {}
            Some(outer) if (outer.from, outer.to) == (span(dim.from), span(dim.to)) => {
                *outer = Dim { extent: outer.extent * dim.extent, ..dim };
            }
            _ => (dims[kept], kept) = (dim, kept + 1),
        }
    }
    &mut dims[..kept]
}

/// Takes out the axis with the least key, or makes one up.
#[inline(always)]
fn take(dims: &mut [Dim], key: impl Fn(&Dim) -> usize) -> (Dim, &mut [Dim]) {
    let Some(least) = (0..dims.len()).min_by_key(|&i| key(&dims[i])) else { return (Dim::UNIT, dims) };
    let last = dims.len() - 1;
    (least..last).for_each(|i| dims.swap(i, i + 1));
    (dims[last], &mut dims[..last])
}

/// Writes the positions of a box's elements, counted from `first` by the `from` strides, as `i64`.
///
/// # Safety
/// Each element of the box is writable at `to`.
pub unsafe fn positions(first: isize, to: Address, dims: &mut [Dim], isa: Isa) {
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
    let (inner, dims) = take(simplify(dims), |dim| dim.to.unsigned_abs());
    let (outer, dims) = take(dims, |dim| dim.to.unsigned_abs());
    let (count, plane) = (isa.compile::<Count>(), Plane { from: first as Address, to, outer, inner });
    // SAFETY: the caller's promise.
    planes(&mut |plane| unsafe { count(plane) }, plane, dims, [1, 8])
}
