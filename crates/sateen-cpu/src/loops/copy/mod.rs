//! Moves elements of any dtype. A copy takes a *box*, which is a list of [`Dim`]s, from one layout to another.

mod plane;
mod rows;
mod transpose;

use sateen_math::Scalar;
use smallvec::SmallVec;

use super::BLOCK;
use crate::hardware::cache::Prefetcher;
use crate::hardware::span::{Span, SpanMut};
use crate::hardware::target::{compile, loop_type};
use crate::isa::Isa;
pub use plane::Dim;
use plane::{Plane, PlaneLoop};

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

/// The elements that a copy moves between two bursts of prefetches.
const BAND: usize = 512;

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

/// An element, and the block to fill with it.
#[derive(Clone, Copy)]
pub struct Splat<'a>(Span<'a>, SpanMut<'a>);

loop_type!(SplatLoop(Splat));

/// The loops for elements of one size. No box is empty, and no copy overlaps its source.
#[derive(Clone, Copy)]
pub struct Copier {
    pub size: usize,
    dense: PlaneLoop,
    repeated: PlaneLoop,
    strided: PlaneLoop,
    transposed: PlaneLoop,
    splat: SplatLoop,
}

impl Copier {
    pub fn new(size: usize, isa: Isa) -> Copier {
        let dense: PlaneLoop = compile!(isa, |_, plane| plane::dense(plane));
        with_size!(size, E => Copier {
            size,
            dense,
            repeated: compile!(isa, |_, plane| plane::rows::<E, true>(plane, plane.inner.extent)),
            // AVX-512 would make gathers of this, which some processors run many times slower than single loads.
            strided: compile!(narrow isa, |_, plane| plane::strided::<E>(plane)),
            transposed: compile!(narrow isa, transpose::transpose::<_, E>),
            splat: compile!(isa, |_, &Splat(from, to)| to.write([from.read::<E>(); BLOCK])),
        })
    }

    /// Loops that write dense rows past the cache. `isa` can stream.
    pub fn streamed(size: usize, isa: Isa) -> Copier {
        Copier { dense: compile!(narrow isa, |s, plane| plane::streamed(s, plane)), ..Copier::new(size, isa) }
    }

    /// Fills a block with one element.
    #[inline(always)]
    pub fn splat(&self, from: Span<'_>, to: SpanMut<'_>) {
        self.splat.run(&Splat(from, to))
    }

    /// Fills a block with a value of this size.
    #[inline(always)]
    pub fn splat_scalar(&self, value: Scalar, to: SpanMut<'_>) {
        self.splat(Span::of(&value.to_bytes()), to)
    }

    /// Fills the slack after a buffer's `lanes` with its first element. Stale lanes there could be subnormal or rare
    /// inputs, which are slow; and this makes a single lane uniform.
    #[inline(always)]
    pub fn pad(&self, buffer: SpanMut<'_>, lanes: usize) {
        if !lanes.is_multiple_of(BLOCK) {
            self.splat(buffer.read_only(), buffer + if lanes == 1 { 0 } else { lanes * self.size })
        }
    }

    #[inline(always)]
    fn rows(&self, inner: Dim) -> PlaneLoop {
        match (inner.from, inner.to) {
            (1, 1) => self.dense,
            (0, 1) => self.repeated,
            _ => self.strided,
        }
    }

    #[inline(always)]
    fn plane_loop(&self, plan: &CopyPlan) -> PlaneLoop {
        if plan.transposed { self.transposed } else { self.rows(plan.inner) }
    }

    /// Copies `count` consecutive elements.
    #[inline(always)]
    pub fn copy_run(&self, from: Span<'_>, to: SpanMut<'_>, count: usize) {
        self.copy_dim(from, to, Dim::new(count, 1, 1))
    }

    /// Copies a box of one axis.
    #[inline(always)]
    pub fn copy_dim(&self, from: Span<'_>, to: SpanMut<'_>, inner: Dim) {
        self.rows(inner).run(&Plane { from, to, outer: Dim::UNIT, inner, size: self.size })
    }

    /// Copies a box, and leaves `dims` in disorder.
    pub fn copy(&self, from: Span<'_>, to: SpanMut<'_>, dims: &mut [Dim]) {
        self.copy_planned(&CopyPlan::new(dims), from, to)
    }

    #[inline(always)]
    pub fn copy_planned(&self, plan: &CopyPlan, from: Span<'_>, to: SpanMut<'_>) {
        let each = self.plane_loop(plan);
        let (&CopyPlan { outer, inner, .. }, size) = (plan, self.size);
        planes(&plan.rest, [0, 0], &mut |at| {
            each.run(&Plane { from: from.offset(at[0], size), to: to.offset(at[1], size), outer, inner, size })
        })
    }

    /// The same in bands, after each of which it prefetches.
    #[inline(never)]
    pub fn copy_prefetching(&self, plan: &CopyPlan, from: Span<'_>, to: SpanMut<'_>, mut prefetcher: Prefetcher<'_>) {
        if !prefetcher.is_active() {
            return self.copy_planned(plan, from, to);
        }
        let each = self.plane_loop(plan);
        let (&CopyPlan { outer, inner, .. }, size) = (plan, self.size);
        let cuts_inner = plan.transposed && (inner.extent, inner.from.abs()) > (outer.extent, outer.to.abs());
        let (cut, across) = if cuts_inner { (inner, outer.extent) } else { (outer, inner.extent) };
        let band = BAND.div_ceil(across).next_multiple_of(if plan.transposed { 8 } else { 1 });
        planes(&plan.rest, [0, 0], &mut |at| {
            for first in (0..cut.extent).step_by(band) {
                let (part, skipped) = (Dim { extent: band.min(cut.extent - first), ..cut }, first as isize);
                let (from, to) =
                    (from.offset(at[0] + skipped * cut.from, size), to.offset(at[1] + skipped * cut.to, size));
                let (outer, inner) = if cuts_inner { (outer, part) } else { (part, inner) };
                each.run(&Plane { from, to, outer, inner, size });
                prefetcher.prefetch(part.extent * across);
            }
        })
    }

    /// `to[i] = from[positions[i]]`, for `i` below `count`. The positions are `i64`.
    pub fn gather(&self, from: Span<'_>, positions: Span<'_>, to: SpanMut<'_>, count: usize) {
        with_size!(self.size, E => {
            let (positions, to) = (positions.items::<i64>(count), to.items::<E>(count));
            (0..count).for_each(|i| to.set([i], from.offset(positions.get([i]) as isize, size_of::<E>()).read()))
        })
    }
}

/// Calls `each` at every index of `dims`, with its positions in the source and the destination.
fn planes(dims: &[Dim], [from, to]: [isize; 2], each: &mut impl FnMut([isize; 2])) {
    let Some((dim, rest)) = dims.split_first() else { return each([from, to]) };
    for i in 0..dim.extent as isize {
        let positions = [from + i * dim.from, to + i * dim.to];
        if rest.is_empty() { each(positions) } else { planes(rest, positions, each) }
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

/// Two axes of a box, and the position of its first element.
#[derive(Clone, Copy)]
pub struct Positions<'a>(isize, SpanMut<'a>, [Dim; 2]);

loop_type!(PositionLoop(Positions));

#[inline(always)]
fn count(first: isize, to: SpanMut<'_>, [outer, inner]: [Dim; 2]) {
    let to = to.grid([outer.sides(8)[1], inner.sides(8)[1]]);
    for row in 0..outer.extent {
        let mut position = first + row as isize * outer.from;
        for column in 0..inner.extent {
            to.set([row, column], position as i64);
            position = position.wrapping_add(inner.from);
        }
    }
}

/// Writes the positions of a box's elements, counted from `first` by the `from` strides, as `i64`.
pub fn positions(first: isize, to: SpanMut<'_>, dims: &mut [Dim], isa: Isa) {
    let (inner, dims) = take(simplify(dims), |dim| dim.to.unsigned_abs());
    let (outer, dims) = take(dims, |dim| dim.to.unsigned_abs());
    let write: PositionLoop = compile!(isa, |_, &Positions(first, to, [outer, inner])| {
        // With a constant stride, the loop is one of vectors.
        match inner.to {
            1 => count(first, to, [outer, Dim { to: 1, ..inner }]),
            _ => count(first, to, [outer, inner]),
        }
    });
    planes(dims, [0, 0], &mut |[from, at]| write.run(&Positions(first + from, to.offset(at, 8), [outer, inner])))
}
