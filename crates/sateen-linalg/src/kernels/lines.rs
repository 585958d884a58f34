//! 64 bytes of real numbers in registers, for each instruction set.

use crate::number::{Number, Real};

/// # Safety
/// Each method needs the type's instruction set, and memory for the lanes that it reads or writes.
pub trait Line: Copy {
    type Real: Real;
    const LANES: usize = <Self::Real as Number>::LINE;

    unsafe fn splat(value: Self::Real) -> Self;
    unsafe fn load(from: *const Self::Real) -> Self;
    unsafe fn store(self, to: *mut Self::Real);
    /// Reads the first `count` lanes. The others are +0.
    unsafe fn load_first(from: *const Self::Real, count: usize) -> Self;
    unsafe fn store_first(self, to: *mut Self::Real, count: usize);
    /// `self + a × b`, rounded once.
    unsafe fn plus_product(self, a: Self, b: Self) -> Self;
    /// Exchanges lanes 0 and 1, 2 and 3, and so on.
    unsafe fn swap_pairs(self) -> Self;
    /// `-value` in the even lanes, and `value` in the odd ones.
    unsafe fn alternate(value: Self::Real) -> Self;

    /// The sums of the even and of the odd lanes. Each round adds the upper half to the lower one.
    #[inline(always)]
    unsafe fn sums(self) -> [Self::Real; 2] {
        let (mut lanes, mut half) = ([Self::Real::ZERO; 16], Self::LANES / 2);
        // SAFETY: the caller's promise, and no line has more than 16 lanes.
        unsafe { self.store(lanes.as_mut_ptr()) };
        while half >= 2 {
            for lane in 0..half {
                lanes[lane] = lanes[lane] + lanes[lane + half];
            }
            half /= 2;
        }
        [lanes[0], lanes[1]]
    }
}

/// Lanes that the compiler is left to vectorise.
impl<R: Real, const N: usize> Line for [R; N] {
    type Real = R;

    #[inline(always)]
    unsafe fn splat(value: R) -> Self {
        [value; N]
    }

    #[inline(always)]
    unsafe fn load(from: *const R) -> Self {
        // SAFETY: the caller's promise.
        unsafe { *from.cast() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut R) {
        // SAFETY: the caller's promise.
        unsafe { *to.cast() = self }
    }

    #[inline(never)]
    unsafe fn load_first(from: *const R, count: usize) -> Self {
        let mut lanes = [R::ZERO; N];
        // SAFETY: the caller's promise.
        lanes[..count].copy_from_slice(unsafe { std::slice::from_raw_parts(from, count) });
        lanes
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut R, count: usize) {
        // SAFETY: the caller's promise.
        unsafe { to.copy_from_nonoverlapping(self[..count].as_ptr(), count) }
    }

    // On x86-64 this serves only processors with no `fma`, where each lane is a call.
    #[cfg_attr(target_arch = "x86_64", inline(never))]
    #[cfg_attr(not(target_arch = "x86_64"), inline(always))]
    unsafe fn plus_product(mut self, a: Self, b: Self) -> Self {
        for lane in 0..N {
            self[lane] = Number::plus_product(self[lane], a[lane], b[lane]);
        }
        self
    }

    #[inline(always)]
    unsafe fn swap_pairs(self) -> Self {
        std::array::from_fn(|lane| self[lane ^ 1])
    }

    #[inline(always)]
    unsafe fn alternate(value: R) -> Self {
        std::array::from_fn(|lane| if lane % 2 == 0 { -value } else { value })
    }
}

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    use std::arch::x86_64::*;

    use super::Line;

    /// A line in `N` registers.
    #[derive(Clone, Copy)]
    pub struct Registers<V, const N: usize>([V; N]);

    /// Ones in the words of the first `bytes` of a line, within its 32 bytes with this number.
    #[inline(always)]
    unsafe fn mask(bytes: usize, half: usize) -> __m256i {
        // SAFETY: the caller has AVX2.
        unsafe {
            let words = _mm256_set1_epi32(bytes as i32 / 4 - 8 * half as i32);
            _mm256_cmpgt_epi32(words, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
        }
    }

    /// Stores what those 32 bytes have of the first `bytes`. On some processors a masked store takes several times as long.
    #[inline(always)]
    unsafe fn store_bytes(mut to: *mut f32, bytes: usize, half: usize, value: __m256) {
        let left = bytes.saturating_sub(32 * half);
        // SAFETY: the caller has AVX2, and those bytes.
        unsafe {
            if left >= 32 {
                return _mm256_storeu_ps(to, value);
            }
            let mut rest = _mm256_castps256_ps128(value);
            if left & 16 != 0 {
                _mm_storeu_ps(to, rest);
                (to, rest) = (to.add(4), _mm256_extractf128_ps::<1>(value));
            }
            if left & 8 != 0 {
                to.cast::<f64>().write_unaligned(_mm_cvtsd_f64(_mm_castps_pd(rest)));
                (to, rest) = (to.add(2), _mm_movehl_ps(rest, rest));
            }
            if left & 4 != 0 {
                _mm_store_ss(to, rest);
            }
        }
    }

    /// Each row has the intrinsics for one register, with `$at` as its address and `$i` as its number.
    macro_rules! lines {
        ($($real:ty, $vector:ty, [$($number:literal),*], $splat:ident $load:ident $store:ident $fma:ident $pairs:ident,
           $swap:expr, |$at:ident, $count:ident, $i:ident, $value:ident| $load_first:expr, $store_first:expr;)*) => {$(
            #[allow(unsafe_op_in_unsafe_fn, reason = "each method only passes on its caller's promise")]
            impl Line for Registers<$vector, { 64 / size_of::<$vector>() }> {
                type Real = $real;

                #[inline(always)]
                unsafe fn splat(value: $real) -> Self {
                    Registers([$splat(value); 64 / size_of::<$vector>()])
                }
                #[inline(always)]
                unsafe fn load(from: *const $real) -> Self {
                    Registers([$($load(from.byte_add($number * 32))),*])
                }
                #[inline(always)]
                unsafe fn store(self, to: *mut $real) {
                    $($store(to.byte_add($number * 32), self.0[$number]);)*
                }
                #[inline(always)]
                unsafe fn load_first(from: *const $real, $count: usize) -> Self {
                    Registers([$({ let ($i, $at) = ($number, from.wrapping_byte_add($number * 32)); $load_first }),*])
                }
                #[inline(always)]
                unsafe fn store_first(self, to: *mut $real, $count: usize) {
                    $(let ($i, $at, $value) = ($number, to.wrapping_byte_add($number * 32), self.0[$number]); $store_first;)*
                }
                #[inline(always)]
                unsafe fn plus_product(self, a: Self, b: Self) -> Self {
                    Registers([$($fma(a.0[$number], b.0[$number], self.0[$number])),*])
                }
                #[inline(always)]
                unsafe fn swap_pairs(self) -> Self {
                    Registers([$($swap(self.0[$number])),*])
                }
                #[inline(always)]
                unsafe fn alternate(value: $real) -> Self {
                    Registers([$pairs($splat(-value), $splat(value)); 64 / size_of::<$vector>()])
                }
            }
        )*};
    }

    lines! {
        f32, __m256, [0, 1], _mm256_set1_ps _mm256_loadu_ps _mm256_storeu_ps _mm256_fmadd_ps _mm256_unpacklo_ps,
            _mm256_permute_ps::<0b1011_0001>, |at, count, i, value|
            _mm256_maskload_ps(at, mask(4 * count, i)), store_bytes(at.cast(), 4 * count, i, value);
        f64, __m256d, [0, 1], _mm256_set1_pd _mm256_loadu_pd _mm256_storeu_pd _mm256_fmadd_pd _mm256_unpacklo_pd,
            _mm256_permute_pd::<0b0101>, |at, count, i, value|
            _mm256_maskload_pd(at, mask(8 * count, i)), store_bytes(at.cast(), 8 * count, i, _mm256_castpd_ps(value));
        f32, __m512, [0], _mm512_set1_ps _mm512_loadu_ps _mm512_storeu_ps _mm512_fmadd_ps _mm512_unpacklo_ps,
            _mm512_permute_ps::<0b1011_0001>, |at, count, _i, value|
            _mm512_maskz_loadu_ps(!(!0 << count), at), _mm512_mask_storeu_ps(at, !(!0 << count), value);
        f64, __m512d, [0], _mm512_set1_pd _mm512_loadu_pd _mm512_storeu_pd _mm512_fmadd_pd _mm512_unpacklo_pd,
            _mm512_permute_pd::<0b0101_0101>, |at, count, _i, value|
            _mm512_maskz_loadu_pd(!(!0 << count), at), _mm512_mask_storeu_pd(at, !(!0 << count), value);
    }
}
