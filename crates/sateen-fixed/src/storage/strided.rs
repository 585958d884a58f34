//! Borrowed elements with strides, and every way to derive one such view from another.

use core::marker::PhantomData;

use super::{Inline, Position, Storage, StorageMut};
use crate::error::Cause;
use crate::sealed::Sealed;
use crate::shape::{Expand, HasAxis, MAX_RANK, Permutation, Swap};
use crate::{Element, Shape, Shape1, Shape2};

/// Elements that are borrowed as `B` is, which is `&T` or `&mut T`.
// Invariant: for each index within `S`, `first` plus the sum of index × stride points to a `T` that is borrowed as `B`
// says. Under `&mut T`, no two indices give the same element. Offsets wrap, since an empty view may point anywhere.
#[derive(Clone, Copy)]
pub struct Strided<T, S, B> {
    first: *const T,
    strides: [isize; MAX_RANK],
    borrow: PhantomData<(S, B)>,
}

// SAFETY: a view is a borrow `B` of several elements.
unsafe impl<T, S, B: Send> Send for Strided<T, S, B> {}
// SAFETY: a view is a borrow `B` of several elements.
unsafe impl<T, S, B: Sync> Sync for Strided<T, S, B> {}

/// The strides of `S` in row-major order.
const fn dense<S: Shape>() -> [isize; MAX_RANK] {
    let (mut strides, mut axis) = ([0; MAX_RANK], 0);
    while axis < S::RANK {
        strides[axis] = crate::shape::product(S::EXTENTS.split_at(axis + 1).1) as isize;
        axis += 1;
    }
    strides
}

impl<'a, T: Element, S: Shape> Strided<T, S, &'a T> {
    #[inline(always)]
    pub(super) const fn of(inline: &'a Inline<T, S>) -> Self {
        Strided { first: inline.as_slice().as_ptr(), strides: const { dense::<S>() }, borrow: PhantomData }
    }

    /// Views `data`; with no `strides`, all of it in row-major order.
    #[inline]
    pub(crate) fn over(data: &'a [T], strides: Option<S::Strides>) -> Result<Self, Cause> {
        Self::within(data.as_ptr(), data.len(), strides)
    }

    /// The elements, if they lie in row-major order with no gaps.
    #[inline(always)]
    pub(crate) fn as_slice(self) -> Option<&'a [T]> {
        let packed = S::SIZE > 0 && (0..S::RANK).all(|axis| self.strides[axis] == const { dense::<S>() }[axis]);
        // SAFETY: with those strides, the borrowed elements are exactly the `SIZE` from `first` on.
        packed.then(|| unsafe { core::slice::from_raw_parts(self.first, S::SIZE) })
    }

    /// Repeats the elements along new first axes, and along axes of extent 1.
    #[inline(always)]
    pub(crate) fn broadcast<To: Shape>(self) -> Strided<T, To, &'a T> {
        const fn stretches(from: &[usize], to: &[usize]) -> bool {
            match (from, to) {
                ([from @ .., a], [to @ .., b]) => (*a == *b || *a == 1) && stretches(from, to),
                _ => from.is_empty(),
            }
        }
        const { assert!(stretches(S::EXTENTS, To::EXTENTS), "broadcast_to: only an axis of extent 1 can stretch") };
        self.derive(0, |axis| match (axis + S::RANK).checked_sub(To::RANK) {
            Some(own) if own < S::RANK && S::EXTENTS[own] != 1 => self.strides[own],
            _ => 0,
        })
    }
}

impl<'a, T: Element, S: Shape> Strided<T, S, &'a mut T> {
    #[inline(always)]
    pub(super) const fn of_mut(inline: &'a mut Inline<T, S>) -> Self {
        Strided { first: inline.as_mut_slice().as_mut_ptr(), strides: const { dense::<S>() }, borrow: PhantomData }
    }

    /// Views `data`; with no `strides`, all of it in row-major order.
    #[inline]
    pub(crate) fn over_mut(data: &'a mut [T], strides: Option<S::Strides>) -> Result<Self, Cause> {
        let view = Self::within(data.as_mut_ptr(), data.len(), strides)?;
        // Elements are apart if each axis steps over all that the axes with smaller strides can reach.
        let step = |axis: usize| view.strides[axis].unsigned_abs();
        let moving = || (0..S::RANK).filter(|&axis| S::SIZE > 0 && S::EXTENTS[axis] > 1);
        let apart = moving().all(|axis| {
            let smaller = moving().filter(|&other| other != axis && step(other) <= step(axis));
            step(axis) > smaller.map(|other| step(other) * (S::EXTENTS[other] - 1)).sum()
        });
        if apart { Ok(view) } else { Err(Cause::Overlap) }
    }
}

impl<T: Element, S: Shape, B> Strided<T, S, B> {
    /// Lays the shape over `length` elements, so that the lowest one it reaches is at `start`.
    #[inline]
    fn within(start: *const T, length: usize, strides: Option<S::Strides>) -> Result<Self, Cause> {
        let mut view = Strided { first: start, strides: const { dense::<S>() }, borrow: PhantomData };
        let Some(strides) = strides else {
            return if length == S::SIZE { Ok(view) } else { Err(Cause::Length { wanted: S::SIZE, given: length }) };
        };
        view.strides[..S::RANK].copy_from_slice(strides.as_ref());
        let mut wanted = 1usize;
        for (&stride, &extent) in strides.as_ref().iter().zip(S::EXTENTS) {
            let reach = stride.unsigned_abs().saturating_mul(extent.saturating_sub(1));
            wanted = wanted.saturating_add(reach);
            view.first = view.first.wrapping_add(if stride < 0 { reach } else { 0 });
        }
        if S::SIZE == 0 || wanted <= length { Ok(view) } else { Err(Cause::Length { wanted, given: length }) }
    }

    /// Another view of these elements. Each caller, all in this file, keeps the invariant.
    #[inline(always)]
    fn derive<To, C>(&self, offset: isize, stride: impl Fn(usize) -> isize) -> Strided<T, To, C> {
        let strides = [stride(0), stride(1), stride(2), stride(3)];
        Strided { first: self.first.wrapping_offset(offset), strides, borrow: PhantomData }
    }

    #[inline(always)]
    fn pointer(&self, position: Position<S>) -> *const T {
        let (index, mut pointer) = (position.index(), self.first);
        for axis in 0..S::RANK {
            pointer = pointer.wrapping_offset(self.strides[axis].wrapping_mul(index.as_ref()[axis] as isize));
        }
        pointer
    }

    #[inline(always)]
    pub(crate) fn strides(&self) -> &[isize] {
        &self.strides[..S::RANK]
    }

    /// The same view if its last axis has no gaps, written so that the optimiser knows it.
    #[inline(always)]
    pub(crate) fn with_dense_rows(self) -> Option<Self> {
        let last = S::RANK.checked_sub(1)?;
        (self.strides[last] == 1).then(|| self.derive(0, |axis| if axis == last { 1 } else { self.strides[axis] }))
    }

    /// The part at each index of axis `I`. No two of them share an element.
    #[inline(always)]
    pub(crate) fn parts<const I: usize>(
        self,
    ) -> impl DoubleEndedIterator<Item = Strided<T, S::Without, B>> + ExactSizeIterator
    where
        S: HasAxis<I>,
    {
        (0..S::EXTENTS[I]).map(move |index| self.part(index))
    }

    #[inline(always)]
    pub(crate) fn slice_axis<const I: usize>(self, index: usize) -> Result<Strided<T, S::Without, B>, Cause>
    where
        S: HasAxis<I>,
    {
        let extent = S::EXTENTS[I];
        if index < extent { Ok(self.part(index)) } else { Err(Cause::Index { index, extent }) }
    }

    #[inline(always)]
    fn part<const I: usize>(&self, index: usize) -> Strided<T, S::Without, B>
    where
        S: HasAxis<I>,
    {
        let offset = self.strides[I].wrapping_mul(index as isize);
        self.derive(offset, |axis| self.strides[(axis + usize::from(axis >= I)) % MAX_RANK])
    }

    /// Cuts axis `I` in two.
    #[inline(always)]
    pub(crate) fn split_at<Head, Tail, const I: usize>(self) -> (Strided<T, Head, B>, Strided<T, Tail, B>)
    where
        S: HasAxis<I>,
        Head: HasAxis<I, Without = S::Without>,
        Tail: HasAxis<I, Without = S::Without>,
    {
        const { assert!(Head::EXTENTS[I] + Tail::EXTENTS[I] == S::EXTENTS[I], "the parts must add up to the whole axis") };
        let stride = |axis: usize| self.strides[axis];
        (self.derive(0, stride), self.derive(self.strides[I].wrapping_mul(Head::EXTENTS[I] as isize), stride))
    }

    /// Indices `start`, `start + step`, … of axis `I`, in a shape `To` that differs from `S` at most there.
    #[inline(always)]
    pub(crate) fn narrow<To, const I: usize>(self, start: usize, step: isize) -> Result<Strided<T, To, B>, Cause>
    where
        S: HasAxis<I>,
        To: HasAxis<I, Without = S::Without>,
    {
        const { assert!(To::EXTENTS[I] <= S::EXTENTS[I], "a range or block cannot be longer than its axis") };
        let (length, extent) = (To::EXTENTS[I], S::EXTENTS[I]);
        let last = step.checked_mul(length as isize - 1).and_then(|reach| start.checked_add_signed(reach));
        if step == 0 {
            return Err(Cause::Argument("the step must not be 0"));
        }
        if !(if length == 0 { start <= extent } else { start < extent && last.is_some_and(|last| last < extent) }) {
            return Err(Cause::Range { start, length, step, extent });
        }
        let stride = |axis: usize| self.strides[axis].wrapping_mul(if axis == I { step } else { 1 });
        Ok(self.derive(self.strides[I].wrapping_mul(start as isize), stride))
    }

    #[inline(always)]
    pub(crate) fn flip<const I: usize>(self) -> Self
    where
        S: HasAxis<I>,
    {
        let offset = self.strides[I].wrapping_mul(S::EXTENTS[I] as isize - 1);
        self.derive(offset, |axis| self.strides[axis].wrapping_mul(if axis == I { -1 } else { 1 }))
    }

    #[inline(always)]
    pub(crate) fn expand<const I: usize>(self) -> Strided<T, S::Expanded<1>, B>
    where
        S: Expand<I>,
    {
        self.derive(0, |axis| self.strides[axis - usize::from(axis > I)])
    }

    #[inline(always)]
    pub(crate) fn permute<P: Permutation<S>>(self) -> Strided<T, P::Shape, B> {
        const fn set(axes: &[usize]) -> usize {
            if let [first, rest @ ..] = axes { 1 << *first | set(rest) } else { 0 }
        }
        const {
            let complete = P::ORDER.len() == S::RANK && set(P::ORDER) == (1 << S::RANK) - 1;
            assert!(complete, "permute_dims: name each axis once");
        }
        self.derive(0, |axis| P::ORDER.get(axis).map_or(0, |&own| self.strides[own]))
    }

    #[inline(always)]
    pub(crate) fn swap<const I: usize, const J: usize>(self) -> Strided<T, S::Swapped, B>
    where
        S: Swap<I, J>,
    {
        self.derive(0, |axis| {
            self.strides[if axis == I {
                J
            } else if axis == J {
                I
            } else {
                axis
            }]
        })
    }

    /// The same elements in the same row-major order, if strides can express that.
    #[inline(always)]
    pub(crate) fn reshape<To: Shape>(self) -> Result<Strided<T, To, B>, Cause> {
        const { assert!(S::SIZE == To::SIZE, "reshape: the shapes must have the same number of elements") };
        let mut strides = [0; MAX_RANK];
        // From the last axis on, old axes join a run of `left` elements, `stride` apart, and new axes are cut from it.
        let (mut own, mut left, mut stride) = (S::RANK, 1, 1isize);
        for axis in (0..To::RANK).rev().filter(|_| S::SIZE > 0) {
            while left % To::EXTENTS[axis] != 0 {
                own -= 1;
                if left == 1 {
                    stride = self.strides[own];
                } else if S::EXTENTS[own] > 1 && self.strides[own] != stride.wrapping_mul(left as isize) {
                    return Err(Cause::Strides);
                }
                left *= S::EXTENTS[own];
            }
            strides[axis] = stride;
            (left, stride) = (left / To::EXTENTS[axis], stride.wrapping_mul(To::EXTENTS[axis] as isize));
        }
        Ok(self.derive(0, |axis| strides[axis]))
    }
}

impl<T: Element, const N: usize, B> Strided<T, Shape2<N, N>, B> {
    #[inline(always)]
    pub(crate) fn diagonal(self) -> Strided<T, Shape1<N>, B> {
        self.derive(0, |_| self.strides[0].wrapping_add(self.strides[1]))
    }
}

impl<T, S, B> Sealed for Strided<T, S, B> {}

impl<T: Element, S: Shape, B> Storage<T, S> for Strided<T, S, B> {
    const DENSE: bool = false;

    #[inline(always)]
    fn strided(&self) -> Strided<T, S, &T> {
        self.derive(0, |axis| self.strides[axis])
    }

    #[inline(always)]
    fn at(&self, position: Position<S>) -> &T {
        // SAFETY: a position is within the shape, so the invariant makes this a borrowed element.
        unsafe { &*self.pointer(position) }
    }
}

impl<T: Element, S: Shape> StorageMut<T, S> for Strided<T, S, &mut T> {
    #[inline(always)]
    fn strided_mut(&mut self) -> Strided<T, S, &mut T> {
        self.derive(0, |axis| self.strides[axis])
    }

    #[inline(always)]
    fn at_mut(&mut self, position: Position<S>) -> &mut T {
        // SAFETY: as for `at`, and the borrow is mutable.
        unsafe { &mut *self.pointer(position).cast_mut() }
    }
}
