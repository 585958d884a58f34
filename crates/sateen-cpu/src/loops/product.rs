//! The micro-kernel of a matrix product: a small *patch* of the result stays in registers while the terms are added.

use std::marker::PhantomData;

use sateen_math::DType;
use sateen_plan::backend::Address;

use crate::isa::Isa;
use crate::loops::prefetch::Prefetcher;
use crate::loops::target::{self, Compiled, Loop, Target};
use crate::loops::{BLOCK, numbers};

/// The most terms of one run of the loop, and the pitch of the packed left factor. It divides `PRODUCT_BLOCK`.
pub const PACKED_TERMS: usize = 256;

/// The terms from one prefetch to the next.
pub const GROUP: usize = 8;

/// What the loop works on, for a patch of `rows × columns`.
#[derive(Clone, Copy)]
pub struct Panels {
    pub terms: usize,
    /// `[rows][PACKED_TERMS]` elements.
    pub left: Address,
    /// `[terms][columns]` elements.
    pub right: Address,
    /// The patch.
    pub sums: Address,
    /// The bytes from row to row in `right` and in `sums`.
    pub pitches: [usize; 2],
    /// Whether the chains start from +0, and not from what the patch holds.
    pub fresh: bool,
    /// Each group of terms counts as a block.
    pub prefetcher: Prefetcher,
}

/// Lanes that fit in a register. Each method needs the processor to have them.
trait Accumulator: Copy {
    type Element: Copy + Default;
    unsafe fn splat(element: Self::Element) -> Self;
    unsafe fn fma<S: Target>(a: Self, b: Self, c: Self) -> Self;
}

macro_rules! arrays {
    ($($($element:ty),*: |$a:ident, $b:ident, $c:ident| $fma:expr;)*) => {$($(
        impl<const N: usize> Accumulator for [$element; N] {
            type Element = $element;

            #[inline(always)]
            unsafe fn splat(element: $element) -> Self {
                [element; N]
            }

            #[inline(always)]
            unsafe fn fma<S: Target>(a: Self, b: Self, mut c: Self) -> Self {
                for lane in 0..N {
                    let ($a, $b, $c) = (a[lane], b[lane], c[lane]);
                    c[lane] = $fma;
                }
                c
            }
        }
    )*)*};
}

arrays! {
    u32, u64: |a, b, c| a.wrapping_mul(b).wrapping_add(c);
    f32, f64: |a, b, c| numbers::fma::<S, _>(a, b, c);
}

macro_rules! vectors {
    ($($arch:ident $name:literal: $($vector:ident of $element:ty: $splat:ident, |$a:ident, $b:ident, $c:ident| $fma:expr;)*),*) => {$($(
        #[cfg(target_arch = $name)]
        impl Accumulator for std::arch::$arch::$vector {
            type Element = $element;

            #[inline(always)]
            unsafe fn splat(element: $element) -> Self {
                // SAFETY: the trait's requirement.
                unsafe { std::arch::$arch::$splat(element) }
            }

            #[inline(always)]
            unsafe fn fma<S: Target>($a: Self, $b: Self, $c: Self) -> Self {
                use std::arch::$arch::*;
                // SAFETY: the trait's requirement.
                unsafe { $fma }
            }
        }
    )*)*};
}

vectors! {
    x86_64 "x86_64":
        __m256 of f32: _mm256_set1_ps, |a, b, c| _mm256_fmadd_ps(a, b, c);
        __m256d of f64: _mm256_set1_pd, |a, b, c| _mm256_fmadd_pd(a, b, c);
        __m512 of f32: _mm512_set1_ps, |a, b, c| _mm512_fmadd_ps(a, b, c);
        __m256i of i32: _mm256_set1_epi32, |a, b, c| _mm256_add_epi32(_mm256_mullo_epi32(a, b), c);
        __m512i of i64: _mm512_set1_epi64, |a, b, c| _mm512_add_epi64(_mm512_mullo_epi64(a, b), c);
        __m512d of f64: _mm512_set1_pd, |a, b, c| _mm512_fmadd_pd(a, b, c);,
    aarch64 "aarch64":
        float32x4_t of f32: vdupq_n_f32, |a, b, c| vfmaq_f32(c, a, b);
        int32x4_t of i32: vdupq_n_s32, |a, b, c| vmlaq_s32(c, a, b);
        float64x2_t of f64: vdupq_n_f64, |a, b, c| vfmaq_f64(c, a, b);
}

/// The loop for `ROWS` rows of `WIDE` vectors.
struct MicroKernel<V, const ROWS: usize, const WIDE: usize>(PhantomData<V>);

impl<V: Accumulator, const ROWS: usize, const WIDE: usize> Loop for MicroKernel<V, ROWS, WIDE> {
    type Arguments = Panels;

    #[inline(always)]
    unsafe fn run<S: Target>(panels: &Panels) {
        let Panels { terms, left, right, sums, pitches, fresh, mut prefetcher } = *panels;
        let (mut left, place) = (left as *const V::Element, |row: usize| (sums + row * pitches[1]) as *mut [V; WIDE]);
        // SAFETY: `Panels` promises these elements, and the loop is compiled only for sets that have `V`.
        unsafe {
            let mut patch = [[V::splat(Default::default()); WIDE]; ROWS];
            if !fresh {
                for (row, sums) in patch.iter_mut().enumerate() {
                    *sums = place(row).read_unaligned();
                }
            }
            let mut right = right;
            macro_rules! term {
                ($term:expr) => {
                    let b = (right as *const [V; WIDE]).read_unaligned();
                    for (row, sums) in patch.iter_mut().enumerate() {
                        let a = V::splat(left.add(row * PACKED_TERMS + $term).read());
                        for (sum, &b) in sums.iter_mut().zip(&b) {
                            *sum = V::fma::<S>(a, b, *sum);
                        }
                    }
                    right += pitches[0];
                };
            }
            for _ in 0..terms / GROUP {
                prefetcher.prefetch(BLOCK);
                for _ in 0..GROUP / 4 {
                    term!(0);
                    term!(1);
                    term!(2);
                    term!(3);
                    left = left.add(4);
                }
            }
            for term in 0..terms % GROUP {
                term!(term);
            }
            for (row, sums) in patch.iter().enumerate() {
                place(row).write_unaligned(*sums);
            }
        }
    }
}

/// The loops for one dtype.
pub struct MicroKernels {
    pub columns: usize,
    /// Loops by their number of rows, tallest first and down to 1.
    pub loops: [(usize, Compiled<Panels>); 3],
}

impl MicroKernels {
    fn of<S: Target, V: Accumulator, const ROWS: usize, const WIDE: usize>() -> MicroKernels {
        MicroKernels {
            columns: WIDE * size_of::<V>() / size_of::<V::Element>(),
            loops: [
                (ROWS, S::compile::<MicroKernel<V, ROWS, WIDE>>()),
                (4, S::compile::<MicroKernel<V, 4, WIDE>>()),
                (1, S::compile::<MicroKernel<V, 1, WIDE>>()),
            ],
        }
    }

    /// Patches that fill the registers of `isa` with elements of `dtype`, a compute dtype that is not complex.
    pub fn new(dtype: DType, isa: Isa) -> MicroKernels {
        #[cfg(target_arch = "aarch64")]
        use std::arch::aarch64::*;
        #[cfg(target_arch = "x86_64")]
        use std::arch::x86_64::*;
        match (isa, dtype) {
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512, DType::F32) => MicroKernels::of::<target::Avx512, __m512, 12, 2>(),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512, DType::F64) => MicroKernels::of::<target::Avx512, __m512d, 12, 2>(),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2, DType::F32) => MicroKernels::of::<target::Avx2, __m256, 6, 2>(),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2, DType::F64) => MicroKernels::of::<target::Avx2, __m256d, 6, 2>(),
            #[cfg(target_arch = "aarch64")]
            (Isa::Neon, DType::F32) => MicroKernels::of::<target::Neon, float32x4_t, 6, 4>(),
            #[cfg(target_arch = "aarch64")]
            (Isa::Neon, DType::F64) => MicroKernels::of::<target::Neon, float64x2_t, 6, 4>(),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx2 | Isa::Avx512, DType::I32 | DType::U32) => MicroKernels::of::<target::Avx2, __m256i, 6, 2>(),
            #[cfg(target_arch = "x86_64")]
            (Isa::Avx512, _) => MicroKernels::of::<target::Avx512, __m512i, 6, 2>(),
            #[cfg(target_arch = "aarch64")]
            (Isa::Neon, DType::I32 | DType::U32) => MicroKernels::of::<target::Neon, int32x4_t, 6, 4>(),
            (_, DType::F32) => MicroKernels::of::<target::Portable, [f32; 2], 4, 1>(),
            (_, DType::F64) => MicroKernels::of::<target::Portable, [f64; 2], 4, 1>(),
            (_, DType::I32 | DType::U32) => MicroKernels::of::<target::Portable, [u32; 2], 4, 1>(),
            _ => MicroKernels::of::<target::Portable, [u64; 2], 4, 1>(),
        }
    }
}

/// Multiplies every second row of `width` complex numbers by i.
///
/// # Safety
/// `2 × pairs` such rows lie at `address`, with parts of type `T`.
pub unsafe fn times_i<T: Copy + std::ops::Neg<Output = T>>(address: Address, pairs: usize, width: usize) {
    // SAFETY: the caller's promise.
    let numbers = unsafe { std::slice::from_raw_parts_mut(address as *mut [T; 2], 2 * pairs * width) };
    for pair in numbers.chunks_exact_mut(2 * width) {
        pair[width..].iter_mut().for_each(|number| *number = [-number[1], number[0]]);
    }
}
