//! Copies a plane whose source and destination are dense along different axes.

use std::marker::PhantomData;

use super::plane::{CopyRows, Plane};
use crate::loops::target::{Loop, Target};

/// The loop for a plane with `inner.to` and `outer.from` both 1.
pub struct Transpose<E>(PhantomData<E>);

impl<E: Copy> Loop for Transpose<E> {
    type Arguments = Plane;

    #[inline(always)]
    unsafe fn run<S: Target>(plane: &Plane) {
        let Plane { outer, inner, .. } = *plane;
        let (from, to) = (plane.from as *const E, plane.to as *mut E);
        let packed = |extent: usize, stride: isize| if extent as isize == stride { extent } else { 0 };
        // SAFETY: `Plane` promises each element, and each arm covers just those.
        unsafe {
            match (packed(outer.extent, inner.from), packed(inner.extent, outer.to)) {
                (2, _) => unzip::<E, 2>(from, to, outer.to, inner.extent),
                (3, _) => unzip::<E, 3>(from, to, outer.to, inner.extent),
                (4, _) => unzip::<E, 4>(from, to, outer.to, inner.extent),
                (_, 2) => zip::<E, 2>(from, inner.from, to, outer.extent),
                (_, 3) => zip::<E, 3>(from, inner.from, to, outer.extent),
                (_, 4) => zip::<E, 4>(from, inner.from, to, outer.extent),
                _ => match outer.extent.min(inner.extent) {
                    8.. if size_of::<E>() <= 4 => squares::<E, S, 8>(plane),
                    4.. => squares::<E, S, 4>(plane),
                    _ => S::compile::<CopyRows<E>>()(plane),
                },
            }
        }
    }
}

/// Deals `count` groups of `N` out to `N` rows.
#[inline(always)]
unsafe fn unzip<E: Copy, const N: usize>(from: *const E, to: *mut E, pitch: isize, count: usize) {
    for i in 0..count {
        for row in 0..N {
            // SAFETY: an element of the plane.
            unsafe { to.offset(row as isize * pitch).add(i).write_unaligned(from.add(i * N + row).read_unaligned()) };
        }
    }
}

/// Collects `count` groups of `N` from `N` rows.
#[inline(always)]
unsafe fn zip<E: Copy, const N: usize>(from: *const E, pitch: isize, to: *mut E, count: usize) {
    for i in 0..count {
        for row in 0..N {
            // SAFETY: an element of the plane.
            unsafe { to.add(i * N + row).write_unaligned(from.offset(row as isize * pitch).add(i).read_unaligned()) };
        }
    }
}

/// Covers a plane with squares of side `N`, which overlap at its far edges. It follows the rows that lie furthest
/// apart, since those are the least likely to stay in the cache together.
#[inline(always)]
unsafe fn squares<E: Copy, S: Target, const N: usize>(plane: &Plane) {
    let Plane { from, to, outer, inner } = *plane;
    let (slow, fast) = if inner.from.abs() > outer.to.abs() { (inner, outer) } else { (outer, inner) };
    for i in 0..slow.extent.div_ceil(N) {
        for j in 0..fast.extent.div_ceil(N) {
            let (i, j) = ((i * N).min(slow.extent - N) as isize, (j * N).min(fast.extent - N) as isize);
            // SAFETY: the square lies within the plane.
            unsafe {
                let from = (from as *const E).offset(i * slow.from + j * fast.from);
                square::<E, S, N>(from, inner.from, (to as *mut E).offset(i * slow.to + j * fast.to), outer.to);
            }
        }
    }
}

/// Transposes one square, in registers where `S` has the shuffles.
#[inline(always)]
unsafe fn square<E: Copy, S: Target, const N: usize>(from: *const E, from_pitch: isize, to: *mut E, to_pitch: isize) {
    // SAFETY: the square is valid, and the processor has `S`.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if S::ISA != crate::isa::Isa::Scalar {
            match (size_of::<E>(), N) {
                (2, 8) => return x86::shorts(from.cast(), from_pitch, to.cast(), to_pitch),
                (4, 4) => return x86::four_singles(from.cast(), from_pitch, to.cast(), to_pitch),
                (4, 8) => return x86::eight_singles(from.cast(), from_pitch, to.cast(), to_pitch),
                (8, 4) => return x86::doubles(from.cast(), from_pitch, to.cast(), to_pitch),
                _ => {}
            }
        }
        for i in 0..N as isize {
            for j in 0..N as isize {
                to.offset(i * to_pitch + j).write_unaligned(from.offset(j * from_pitch + i).read_unaligned());
            }
        }
    }
}

/// Each function needs AVX2 and a valid square.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    #[inline(always)]
    pub unsafe fn shorts(from: *const u16, from_pitch: isize, to: *mut u16, to_pitch: isize) {
        // SAFETY: the module's requirement.
        unsafe {
            let mut rows = [_mm_setzero_si128(); 8];
            for (i, row) in rows.iter_mut().enumerate() {
                *row = _mm_loadu_si128(from.offset(i as isize * from_pitch).cast());
            }
            // Three perfect shuffles of 64 elements swap the two halves of each index.
            for _ in 0..3 {
                let before = rows;
                for i in 0..4 {
                    rows[2 * i] = _mm_unpacklo_epi16(before[i], before[i + 4]);
                    rows[2 * i + 1] = _mm_unpackhi_epi16(before[i], before[i + 4]);
                }
            }
            for (i, row) in rows.into_iter().enumerate() {
                _mm_storeu_si128(to.offset(i as isize * to_pitch).cast(), row);
            }
        }
    }

    /// Transposes the square in each half of four vectors.
    #[inline(always)]
    unsafe fn halves([a, b, c, d]: [__m256; 4]) -> [__m256; 4] {
        // SAFETY: the module's requirement.
        unsafe {
            let (p, q) = (_mm256_unpacklo_ps(a, c), _mm256_unpackhi_ps(a, c));
            let (r, s) = (_mm256_unpacklo_ps(b, d), _mm256_unpackhi_ps(b, d));
            [_mm256_unpacklo_ps(p, r), _mm256_unpackhi_ps(p, r), _mm256_unpacklo_ps(q, s), _mm256_unpackhi_ps(q, s)]
        }
    }

    #[inline(always)]
    pub unsafe fn four_singles(from: *const f32, from_pitch: isize, to: *mut f32, to_pitch: isize) {
        // SAFETY: the module's requirement.
        unsafe {
            let mut rows = [_mm256_setzero_ps(); 4];
            for (i, row) in rows.iter_mut().enumerate() {
                *row = _mm256_castps128_ps256(_mm_loadu_ps(from.offset(i as isize * from_pitch)));
            }
            for (i, row) in halves(rows).into_iter().enumerate() {
                _mm_storeu_ps(to.offset(i as isize * to_pitch), _mm256_castps256_ps128(row));
            }
        }
    }

    #[inline(always)]
    pub unsafe fn eight_singles(from: *const f32, from_pitch: isize, to: *mut f32, to_pitch: isize) {
        // SAFETY: the module's requirement.
        unsafe {
            for column in [0, 4] {
                let mut rows = [_mm256_setzero_ps(); 4];
                for (i, row) in rows.iter_mut().enumerate() {
                    let low = from.offset(i as isize * from_pitch + column);
                    *row = _mm256_loadu2_m128(low.offset(4 * from_pitch), low);
                }
                for (i, row) in halves(rows).into_iter().enumerate() {
                    _mm256_storeu_ps(to.offset((column + i as isize) * to_pitch), row);
                }
            }
        }
    }

    #[inline(always)]
    pub unsafe fn doubles(from: *const f64, from_pitch: isize, to: *mut f64, to_pitch: isize) {
        // SAFETY: the module's requirement.
        unsafe {
            for column in [0, 2] {
                let even = _mm256_loadu2_m128d(from.offset(2 * from_pitch + column), from.offset(column));
                let odd = _mm256_loadu2_m128d(from.offset(3 * from_pitch + column), from.offset(from_pitch + column));
                _mm256_storeu_pd(to.offset(column * to_pitch), _mm256_unpacklo_pd(even, odd));
                _mm256_storeu_pd(to.offset((column + 1) * to_pitch), _mm256_unpackhi_pd(even, odd));
            }
        }
    }
}
