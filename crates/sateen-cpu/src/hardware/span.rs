//! Addresses that carry their bounds.
//!
//! A [`Span`] is a position within some bytes. Moving it is free and unchecked, and each access is checked. A loop
//! turns a span into a [`Grid`], which checks all of the loop's accesses at once. Like a `&Cell`, a span may be copied
//! and may overlap others, and so it stays on its thread.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Add, Range};

use sateen_math::{Complex, DType, Element};
use sateen_plan::backend::Address;

/// A type that is just its bytes.
///
/// # Safety
/// It has no padding, and any bits are a valid value.
pub unsafe trait Plain: Copy + 'static {}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: each of these is made only of numbers.
        unsafe impl Plain for $type {}
    )*};
}

plain!((), u8, i8, u16, i16, u32, i32, u64, i64, usize, f32, f64, Complex<f32>, Complex<f64>);

// SAFETY: an array has no bytes but its elements'.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

/// The bytes of any element. Those of a `bool` may be neither 0 nor 1.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Raw<E: Element>(MaybeUninit<E>);

// SAFETY: no element has padding, and `MaybeUninit` takes any bits.
unsafe impl<E: Element> Plain for Raw<E> {}

impl<E: Element> Raw<E> {
    #[inline(always)]
    pub fn new(element: E) -> Raw<E> {
        Raw(MaybeUninit::new(element))
    }

    /// Any `bool` byte but 0 is true.
    #[inline(always)]
    pub fn get(self) -> E {
        // SAFETY: the bytes are initialised, and `Element` is sealed: all but `bool` are made only of numbers.
        unsafe {
            match const { matches!(E::DTYPE, DType::Bool) } {
                true => E::from_parts([self.0.as_ptr().cast::<u8>().read().into(), 0]),
                false => self.0.assume_init(),
            }
        }
    }
}

/// A position in bytes that may be read, and with `MUT` written too. The default has no bytes.
#[derive(Clone, Copy, Default)]
pub struct Span<'a, const MUT: bool = false> {
    start: *mut u8,
    len: usize,
    /// The distance from `start`. It may wrap around, or lie past the end.
    at: usize,
    bytes: PhantomData<&'a [Cell<u8>]>,
}

pub type SpanMut<'a> = Span<'a, true>;

#[cold]
#[inline(never)]
fn out_of_bounds() -> ! {
    panic!("an access is out of bounds")
}

impl<'a> Span<'a> {
    #[inline(always)]
    pub fn of<T: Plain>(items: &'a [T]) -> Self {
        Span { start: items.as_ptr().cast_mut().cast(), len: size_of_val(items), at: 0, bytes: PhantomData }
    }
}

impl<'a> SpanMut<'a> {
    #[inline(always)]
    pub fn of_mut<T: Plain>(items: &'a mut [T]) -> Self {
        Span { start: items.as_mut_ptr().cast(), len: size_of_val(items), at: 0, bytes: PhantomData }
    }

    #[inline(always)]
    pub fn write<T: Plain>(self, value: T) {
        self.grid([]).set([], value)
    }

    /// Copies so many `bytes` here with the C library's loop, which is the quickest to start.
    #[inline(always)]
    pub fn copy_from(self, from: Span<'_>, bytes: usize) {
        // SAFETY: both spans have that many bytes, and they may overlap.
        unsafe { std::ptr::copy(from.pointer_to(bytes), self.pointer_to(bytes), bytes) }
    }
}

impl<'a, const MUT: bool> Span<'a, MUT> {
    #[inline(always)]
    pub fn read_only(self) -> Span<'a> {
        Span { start: self.start, len: self.len, at: self.at, bytes: PhantomData }
    }

    #[inline(always)]
    pub fn address(self) -> Address {
        (self.start as Address).wrapping_add(self.at)
    }

    /// Moves by so many `elements` of `size`, forwards or back.
    #[inline(always)]
    pub fn offset(self, elements: isize, size: usize) -> Self {
        self + (elements as usize).wrapping_mul(size)
    }

    /// The position as a pointer, after checking that there are so many bytes `before` it, and from it on.
    #[inline(always)]
    fn checked(self, before: usize, after: usize) -> *mut u8 {
        // In a loop that moves a span, all but one subtraction and the comparison can be hoisted.
        if self.at.wrapping_sub(before) >= (self.len + 1).saturating_sub(before.saturating_add(after)) {
            out_of_bounds()
        }
        self.start.wrapping_add(self.at)
    }

    /// The position as a pointer to so many `bytes`, which may be none.
    #[inline(always)]
    pub(super) fn pointer_to(self, bytes: usize) -> *mut u8 {
        if bytes == 0 { self.start.wrapping_add(self.at) } else { self.checked(0, bytes) }
    }

    #[inline(always)]
    pub fn read<T: Plain>(self) -> T {
        self.grid([]).get([])
    }

    /// `count` consecutive items from here on.
    #[inline(always)]
    pub fn items<T: Plain>(self, count: usize) -> Grid<'a, T, 1, MUT> {
        self.grid([(count, size_of::<T>() as isize)])
    }

    /// The items along some axes, with the first one here. Each axis is a count and a stride in bytes.
    #[inline(always)]
    pub fn grid<T: Plain, const D: usize>(self, axes: [(usize, isize); D]) -> Grid<'a, T, D, MUT> {
        let size = size_of::<T>();
        let first = if const { D <= 3 } { self.first_of_few(size, axes) } else { self.first_of(size, axes) };
        Grid { first, axes, items: PhantomData }
    }

    /// [`Span::first_of`], where it is short enough to be inlined unasked. It is then optimised once before that, and not
    /// again in each of a thousand loops, which shortens the build.
    #[inline]
    fn first_of_few<const D: usize>(self, size: usize, axes: [(usize, isize); D]) -> *mut u8 {
        self.first_of(size, axes)
    }

    /// The position as a pointer, after checking that the items of `size` along the `axes` all lie within the span.
    #[inline(always)]
    fn first_of<const D: usize>(self, size: usize, axes: [(usize, isize); D]) -> *mut u8 {
        let (mut before, mut after, mut empty, mut axis) = (0usize, size, size == 0, 0);
        while axis < D {
            let (count, stride) = axes[axis];
            let reach = count.wrapping_sub(1).saturating_mul(stride.unsigned_abs());
            let backwards = reach & (stride >> (isize::BITS - 1)) as usize;
            (before, after) = (before.saturating_add(backwards), after.saturating_add(reach - backwards));
            (empty, axis) = (empty | (count == 0), axis + 1);
        }
        if empty { self.start.wrapping_add(self.at) } else { self.checked(before, after) }
    }
}

impl<const MUT: bool> Add<usize> for Span<'_, MUT> {
    type Output = Self;

    #[inline(always)]
    fn add(self, bytes: usize) -> Self {
        Span { at: self.at.wrapping_add(bytes), ..self }
    }
}

/// Items that all lie within a span. An access checks only its indices, which costs nothing in a loop that counts up to
/// the same numbers. Items may overlap, and need no alignment.
#[derive(Clone, Copy)]
pub struct Grid<'a, T, const D: usize, const MUT: bool = false> {
    first: *mut u8,
    axes: [(usize, isize); D],
    items: PhantomData<&'a [Cell<T>]>,
}

impl<T: Plain, const D: usize, const MUT: bool> Grid<'_, T, D, MUT> {
    #[inline(always)]
    fn locate(self, indices: [usize; D]) -> *mut T {
        let (mut item, mut axis) = (self.first, 0);
        while axis < D {
            if indices[axis] >= self.axes[axis].0 {
                out_of_bounds()
            }
            (item, axis) = (item.wrapping_offset((indices[axis] as isize).wrapping_mul(self.axes[axis].1)), axis + 1);
        }
        item.cast()
    }

    #[inline(always)]
    pub fn get(self, indices: [usize; D]) -> T {
        // SAFETY: the item lies within a span, or has no bytes.
        unsafe { self.locate(indices).read_unaligned() }
    }
}

impl<T: Plain, const D: usize> Grid<'_, T, D, true> {
    #[inline(always)]
    pub fn set(self, indices: [usize; D], value: T) {
        // SAFETY: the item lies within a writable span, or has no bytes.
        unsafe { self.locate(indices).write_unaligned(value) }
    }
}

/// One of a task's pointers: a span that knows at run time whether it may be written.
#[derive(Clone, Copy, Default)]
pub struct Pointer<'a> {
    span: SpanMut<'a>,
    writable: bool,
}

impl<'a> Pointer<'a> {
    /// # Safety
    /// While `'a` lasts, the bytes within `reach` of `address` can be read, and if `writable` written. No other thread
    /// races with the accesses that are made, and none of them reads a byte that was never written.
    #[inline(always)]
    pub unsafe fn new(address: Address, reach: &Range<isize>, writable: bool) -> Pointer<'a> {
        let (start, at) = (address.wrapping_add_signed(reach.start) as *mut u8, reach.start.wrapping_neg() as usize);
        Pointer { span: Span { start, len: reach.len(), at, bytes: PhantomData }, writable }
    }

    #[inline(always)]
    pub fn readable(self) -> Span<'a> {
        self.span.read_only()
    }

    #[inline(always)]
    pub fn writable(self) -> SpanMut<'a> {
        assert!(self.writable, "a task writes through a pointer that it may only read");
        self.span
    }
}

impl<'a> From<SpanMut<'a>> for Pointer<'a> {
    fn from(span: SpanMut<'a>) -> Pointer<'a> {
        Pointer { span, writable: true }
    }
}

#[test]
fn no_access_leaves_its_span() {
    let refused = |access: fn(Span<'_>) -> u16| std::panic::catch_unwind(|| access(Span::of(&[1u16, 2, 3]))).is_err();
    assert_eq!((Span::of(&[1u16, 2, 3]) + 4).grid::<u16, 1>([(3, -2)]).get([2]), 1);
    assert!(refused(|span| (span + 5).read()) && refused(|span| span.offset(-1, 1).read()));
    assert!(refused(|span| span.items(3).get([3])) && refused(|span| span.items(4).get([0])));
    assert!(refused(|span| (span + 2).grid([(3, -2)]).get([0])));
    assert!(refused(|span| span.grid([(5, isize::MAX / 2 + 1)]).get([0])), "a reach that wraps around to 0");
    assert!(refused(|span| span.grid([(0, 2), (9, 2)]).get([0, 8])), "an empty grid");
}
