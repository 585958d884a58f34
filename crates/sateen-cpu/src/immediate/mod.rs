//! Runs one small operation at once on the calling thread, with no plan and nothing prepared.
//!
//! Planning takes tens of microseconds, which a loop over `x[:i]` would pay at every step. These functions take the
//! layouts as arguments, and call the same vector loops as a kernel would, so the bits are a kernel's. The caller holds
//! the [default floating-point mode](crate::DefaultMode). No array here is empty.

#[forbid(unsafe_code)]
mod map;
#[forbid(unsafe_code)]
mod moves;
#[forbid(unsafe_code)]
mod product;
#[forbid(unsafe_code)]
mod reduce;

use std::mem::MaybeUninit;

use sateen_math::{DType, Scalar};
use sateen_plan::Layout;
use sateen_plan::backend::Address;

use crate::device::Cpu;
use crate::hardware::span::{Pointer, SpanMut};
use crate::isa::Isa;
use crate::loops::copy::Copier;

/// The loops of one instruction set.
pub struct Immediate {
    isa: Isa,
    /// For elements of 1, 2, 4, 8 and 16 bytes.
    copiers: [Copier; 5],
}

/// Elements in the host's memory.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pointer: Pointer<'a>,
    dtype: DType,
    shape: &'a [usize],
    strides: &'a [isize],
    /// The bytes from the first element to the end of the last in memory.
    ahead: usize,
}

/// An operand, which is broadcast to the shape of the result.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// One value for every element.
    Number(Scalar),
    /// An array.
    Elements(Strided<'a>),
}

impl Input<'_> {
    #[inline(always)]
    fn dtype(&self) -> DType {
        match self {
            Input::Number(value) => value.dtype(),
            Input::Elements(array) => array.dtype,
        }
    }
}

impl<'a> Strided<'a> {
    /// The elements that `layout` picks from `address` on.
    ///
    /// # Safety
    /// While `'a` lasts, they can be read, and if `writable` written, and no other thread races with that.
    #[inline(always)]
    pub unsafe fn new(address: Address, dtype: DType, layout: &'a Layout, writable: bool) -> Strided<'a> {
        let (shape, strides, size) = (layout.shape(), layout.strides(), dtype.size() as isize);
        let mut reach = if shape.contains(&0) { 0..0 } else { 0..size };
        for (&extent, &stride) in shape.iter().zip(strides) {
            let end = if reach.is_empty() { 0 } else { (extent as isize - 1) * stride * size };
            reach = reach.start + end.min(0)..reach.end + end.max(0);
        }
        // SAFETY: the caller's promise, and the bounds lie between such elements of one array.
        let pointer = unsafe { Pointer::new(address, &reach, writable) };
        Strided { pointer, dtype, shape, strides, ahead: reach.end as usize }
    }

    /// `count` dense elements from `address` on, as one row.
    ///
    /// # Safety
    /// As for [`Strided::new`].
    #[inline(always)]
    pub unsafe fn row(address: Address, dtype: DType, count: &'a usize, writable: bool) -> Strided<'a> {
        let ahead = count * dtype.size();
        // SAFETY: the caller's promise.
        let pointer = unsafe { Pointer::new(address, &(0..ahead as isize), writable) };
        Strided { pointer, dtype, shape: std::slice::from_ref(count), strides: &[1], ahead }
    }

    /// Its stride along an axis of a shape of `rank` that it broadcasts to.
    #[inline(always)]
    fn stride(&self, axis: usize, rank: usize) -> isize {
        match (axis + self.shape.len()).checked_sub(rank) {
            Some(own) if self.shape[own] > 1 => self.strides[own],
            _ => 0,
        }
    }
}

impl Immediate {
    /// The loops of a device's instruction set.
    pub fn new(cpu: &Cpu) -> Immediate {
        Immediate { isa: cpu.isa(), copiers: [1, 2, 4, 8, 16].map(|size| Copier::new(size, cpu.isa())) }
    }

    #[inline(always)]
    fn copier(&self, dtype: DType) -> &Copier {
        &self.copiers[dtype.size().trailing_zeros() as usize]
    }
}

/// Calls `work` with so many bytes, which it must write before it reads them.
#[inline(always)]
fn with_scratch(bytes: usize, work: impl FnOnce(SpanMut<'_>)) {
    #[repr(align(64))]
    struct Stack(#[expect(dead_code)] [u8; 20 << 10]);
    let (mut stack, mut heap) = (MaybeUninit::<Stack>::uninit(), Vec::<u8>::new());
    let start = if bytes <= size_of::<Stack>() {
        stack.as_mut_ptr().cast()
    } else {
        heap.reserve_exact(bytes);
        heap.as_mut_ptr()
    };
    // SAFETY: the memory is this call's own, and has that many bytes.
    work(unsafe { Pointer::new(start as Address, &(0..bytes as isize), true) }.writable())
}
