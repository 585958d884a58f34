//! Loops that copy two axes of a box, without looking at the elements.

use std::marker::PhantomData;

use sateen_plan::backend::Address;

use crate::loops::target::{Loop, Target};
use crate::loops::{BLOCK, LINE, offset, streaming};

/// One axis of a box, with its strides in elements.
#[derive(Clone, Copy)]
pub struct Dim {
    pub extent: usize,
    pub from: isize,
    pub to: isize,
}

impl Dim {
    pub const UNIT: Dim = Dim { extent: 1, from: 0, to: 0 };

    #[inline(always)]
    pub fn new(extent: usize, from: isize, to: isize) -> Dim {
        Dim { extent, from, to }
    }

    /// The same axis, for the copy back.
    pub fn reverse(&mut self) {
        (self.from, self.to) = (self.to, self.from);
    }
}

/// Two axes of a box. Every element is readable at `from` and writable at `to`, and the two do not overlap.
#[derive(Clone, Copy)]
pub struct Plane {
    pub from: Address,
    pub to: Address,
    pub outer: Dim,
    pub inner: Dim,
}

/// Copies a plane row by row.
pub struct CopyRows<E>(PhantomData<E>);

impl<E: Copy> Loop for CopyRows<E> {
    type Arguments = Plane;

    #[inline(always)]
    unsafe fn run<S: Target>(plane: &Plane) {
        // SAFETY: `Plane` promises each element, and each piece fits in a row.
        unsafe {
            match (plane.inner.from, plane.inner.to) {
                (1, 1) => pieces::<E, false>(plane),
                (0, 1) => pieces::<E, true>(plane),
                _ => S::ISA.compile_narrow::<Strided<E>>()(plane),
            }
        }
    }
}

/// Copies a plane element by element; masked loads and shuffles are no quicker. It is never compiled for AVX-512, where
/// it would become gathers, which some processors run many times slower than single loads.
struct Strided<E>(PhantomData<E>);

impl<E: Copy> Loop for Strided<E> {
    type Arguments = Plane;

    #[inline(always)]
    unsafe fn run<S: Target>(plane: &Plane) {
        let Plane { outer, inner, .. } = *plane;
        // A very short inner loop would be mostly overhead.
        let (outer, inner) = if inner.extent < outer.extent.min(8) { (inner, outer) } else { (outer, inner) };
        let (from, to) = (plane.from as *const E, plane.to as *mut E);
        for row in 0..outer.extent as isize {
            for i in 0..inner.extent as isize {
                // SAFETY: `Plane` promises each element.
                unsafe {
                    let element = from.offset(row * outer.from + i * inner.from).read_unaligned();
                    to.offset(row * outer.to + i * inner.to).write_unaligned(element);
                }
            }
        }
    }
}

/// Writes dense rows in the largest pieces that fit, the last of which overlaps the one before.
///
/// # Safety
/// The plane's rows are dense; with `SPLAT`, each source row is one element instead.
#[inline(always)]
unsafe fn pieces<E: Copy, const SPLAT: bool>(plane: &Plane) {
    #[inline(always)]
    unsafe fn of<E: Copy, const SPLAT: bool, const N: usize>(plane: &Plane) {
        let last = plane.inner.extent - N;
        // SAFETY: the caller's promise. A short row needs no loop of its own.
        unsafe {
            match last {
                0 => rows::<E, SPLAT, N, false>(plane, 0),
                _ if N < 16 || last <= N => rows::<E, SPLAT, N, false>(plane, last),
                _ => rows::<E, SPLAT, N, true>(plane, last),
            }
        }
    }
    #[inline(always)]
    unsafe fn rows<E: Copy, const SPLAT: bool, const N: usize, const LONG: bool>(plane: &Plane, last: usize) {
        let Plane { from, to, outer, .. } = *plane;
        for row in 0..outer.extent as isize {
            // SAFETY: `Plane` promises each row, and no piece starts after `last`.
            unsafe {
                let (from, to) = ((from as *const E).offset(row * outer.from), (to as *mut E).offset(row * outer.to));
                let first = if SPLAT { [from.read_unaligned(); N] } else { from.cast::<[E; N]>().read_unaligned() };
                let copy = |at: usize| {
                    let piece = if SPLAT { first } else { from.add(at).cast::<[E; N]>().read_unaligned() };
                    to.add(at).cast::<[E; N]>().write_unaligned(piece);
                };
                to.cast::<[E; N]>().write_unaligned(first);
                // A store that straddles two lines costs several others, so the second piece starts a line.
                let mut at = N - to as Address % LINE / size_of::<E>() % N;
                while LONG && at < last {
                    copy(at);
                    at += N;
                }
                if last > 0 {
                    copy(last);
                }
            }
        }
    }
    // SAFETY: the caller's promise, and a row holds at least one piece.
    unsafe {
        match plane.inner.extent {
            64.. if size_of::<E>() == 1 => of::<E, SPLAT, 64>(plane),
            32.. if size_of::<E>() == 2 => of::<E, SPLAT, 32>(plane),
            16.. => of::<E, SPLAT, 16>(plane),
            8.. => of::<E, SPLAT, 8>(plane),
            4.. => of::<E, SPLAT, 4>(plane),
            2.. => of::<E, SPLAT, 2>(plane),
            _ => of::<E, SPLAT, 1>(plane),
        }
    }
}

/// Copies a plane row by row, and the whole lines of long, dense rows past the cache.
pub struct Streamed<E>(PhantomData<E>);

impl<E: Copy> Loop for Streamed<E> {
    type Arguments = Plane;

    #[inline(always)]
    unsafe fn run<S: Target>(plane: &Plane) {
        let (Plane { outer, inner, .. }, size) = (*plane, size_of::<E>());
        let bytes = inner.extent * size;
        // SAFETY: `Plane` promises each row, which is cut into three.
        unsafe {
            if !streaming::can_stream(S::ISA) || (inner.from, inner.to) != (1, 1) {
                return S::compile::<CopyRows<E>>()(plane);
            }
            for row in 0..outer.extent as isize {
                let (from, to) = (offset(plane.from, row * outer.from, size), offset(plane.to, row * outer.to, size));
                let head = (to.wrapping_neg() % LINE).min(bytes);
                let body = (bytes - head) / LINE * LINE;
                if body > 0 {
                    streaming::stream(from + head, to + head, body);
                }
                for (start, bytes) in [(0, head), (head + body, bytes - head - body)] {
                    if bytes > 0 {
                        std::ptr::copy_nonoverlapping((from + start) as *const u8, (to + start) as *mut u8, bytes);
                    }
                }
            }
        }
    }
}

/// Fills the block at the second address with the element at the first.
pub struct Splat<E>(PhantomData<E>);

impl<E: Copy> Loop for Splat<E> {
    type Arguments = (Address, Address);

    #[inline(always)]
    unsafe fn run<S: Target>(&(from, to): &(Address, Address)) {
        // SAFETY: `Copier::splat`'s promise.
        unsafe { (to as *mut [E; BLOCK]).write_unaligned([(from as *const E).read_unaligned(); BLOCK]) }
    }
}
