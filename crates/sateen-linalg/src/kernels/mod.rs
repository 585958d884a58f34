//! The inner loops of each instruction set, and the products of matrices and vectors that they give.

mod lines;
mod loops;

use std::any::Any;
use std::ptr::{null, null_mut};

use loops::Sweep;
pub use loops::Tile;

use crate::matrix::View;
use crate::number::{Number, Real};
use crate::team::Team;

type Loop<Work> = unsafe fn(&Work);

/// The loops of one instruction set, for real numbers of one type and complex numbers of those.
pub struct Kernels<R> {
    /// The extents of a tile, in real numbers.
    pub rows: usize,
    pub width: usize,
    pub tile: Loop<Tile<R>>,
    /// For real and for complex elements: the sweep that gives dot products, the one that adds, and the one that does both.
    sweeps: [[Loop<Sweep<R>>; 3]; 2],
}

macro_rules! kernels {
    ($name:ident: $single:ty, $double:ty, $rows:literal x $wide:literal $(, $features:literal)?) => {
        static $name: (Kernels<f32>, Kernels<f64>) = {
            $(#[target_feature(enable = $features)])?
            unsafe fn tile<L: lines::Line>(work: &Tile<L::Real>) {
                // SAFETY: the caller's promise.
                unsafe { loops::tile::<L, $rows, $wide>(work) }
            }
            $(#[target_feature(enable = $features)])?
            unsafe fn sweep<L: lines::Line, const DOT: bool, const ADD: bool, const COMPLEX: bool>(work: &Sweep<L::Real>) {
                // SAFETY: the caller's promise.
                unsafe { loops::sweep::<L, DOT, ADD, COMPLEX>(work) }
            }
            const fn all<L: lines::Line>() -> Kernels<L::Real> {
                Kernels {
                    rows: $rows,
                    width: $wide * L::LANES,
                    tile: tile::<L>,
                    sweeps: [
                        [sweep::<L, true, false, false>, sweep::<L, false, true, false>, sweep::<L, true, true, false>],
                        [sweep::<L, true, false, true>, sweep::<L, false, true, true>, sweep::<L, true, true, true>],
                    ],
                }
            }
            (all::<$single>(), all::<$double>())
        };
    };
}

kernels!(PORTABLE: [f32; 16], [f64; 8], 6 x 1);

#[cfg(target_arch = "x86_64")]
use {
    lines::x86::Registers,
    std::arch::x86_64::{__m256, __m256d, __m512, __m512d},
};
#[cfg(target_arch = "x86_64")]
kernels!(AVX2: Registers<__m256, 2>, Registers<__m256d, 2>, 6 x 1, "avx2,fma");
#[cfg(target_arch = "x86_64")]
kernels!(AVX512: Registers<__m512, 1>, Registers<__m512d, 1>, 8 x 2, "avx512f");

impl Team<'_> {
    #[cfg(target_arch = "x86_64")]
    #[inline]
    fn has_avx2(self) -> bool {
        self.vector_bits >= 256 && is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
    }

    /// The widest loops that are allowed and that the processor can run.
    pub fn kernels<R: Real>(self) -> &'static Kernels<R> {
        let (single, double) = match () {
            #[cfg(target_arch = "x86_64")]
            () if self.vector_bits >= 512 && is_x86_feature_detected!("avx512f") => &AVX512,
            #[cfg(target_arch = "x86_64")]
            () if self.has_avx2() => &AVX2,
            () => &PORTABLE,
        };
        (single as &dyn Any).downcast_ref().or((double as &dyn Any).downcast_ref()).expect("it is one of the two")
    }

    /// Runs `work`, which is marked `#[inline(always)]`, with vector instructions and `fma` enabled.
    #[inline(always)]
    pub fn vectorised<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2() {
            #[target_feature(enable = "avx2,fma")]
            fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
            // SAFETY: the processor has both.
            return unsafe { with_avx2(work) };
        }
        work()
    }

    #[inline(never)]
    fn sweep<T: Number>(self, rows: View<'_, T>, dots: Option<(&[T], &mut [T])>, sum: Option<(&[T], &mut [T])>) {
        let (count, length, [pitch, step]) = (rows.rows(), rows.columns(), rows.strides());
        assert!(step == 1 && !rows.is_conjugated());
        assert!(dots.as_ref().is_none_or(|(x, dots)| x.len() == length && dots.len() == count));
        assert!(sum.as_ref().is_none_or(|(weights, y)| y.len() == length && weights.len() == count));
        let kind = if sum.is_none() { 0 } else { 1 + usize::from(dots.is_some()) };
        let addresses = |pair: Option<(&[T], &mut [T])>| {
            pair.map_or((null::<T::Real>(), null_mut::<T::Real>()), |(read, written)| {
                (read.as_ptr().cast(), written.as_mut_ptr().cast())
            })
        };
        let ((x, dots), (weights, y), first) = (addresses(dots), addresses(sum), rows.address(0, 0).cast());
        let work = Sweep {
            first,
            rows: count,
            length: length * T::PARTS,
            pitch: pitch * T::PARTS as isize,
            x,
            dots,
            weights,
            y,
        };
        // SAFETY: the processor can run these loops, and the slices that this one uses have the lengths that it needs.
        unsafe { self.kernels().sweeps[T::PARTS - 1][kind](&work) }
    }

    /// Sets each of `dots` to the sum of `conj(row) × x`.
    pub fn dots<T: Number>(self, dots: &mut [T], rows: View<'_, T>, x: &[T]) {
        self.sweep(rows, Some((x, dots)), None)
    }

    /// The sum of `conj(a) × b`.
    pub fn dot<T: Number>(self, a: &[T], b: &[T]) -> T {
        let mut dot = [T::ZERO];
        self.dots(&mut dot, View::of_row(a), b);
        dot[0]
    }

    /// Adds each row times its weight to `y`, in their order.
    pub fn add_rows<T: Number>(self, y: &mut [T], weights: &[T], rows: View<'_, T>) {
        self.sweep(rows, None, Some((weights, y)))
    }

    /// Adds `weight × x` to `y`.
    pub fn add_multiple<T: Number>(self, y: &mut [T], weight: T, x: &[T]) {
        self.add_rows(y, &[weight], View::of_row(x))
    }

    /// [`Team::dots`] and [`Team::add_rows`] in one pass.
    pub fn dots_and_add_rows<T: Number>(self, dots: &mut [T], y: &mut [T], weights: &[T], rows: View<'_, T>, x: &[T]) {
        self.sweep(rows, Some((x, dots)), Some((weights, y)))
    }
}
