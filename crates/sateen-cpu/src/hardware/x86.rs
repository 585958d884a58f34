//! The tokens and the vectors of x86-64.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::span::Span;
use super::target::{Arguments, Compiled, Conversions, Target, token};
use super::vector::{Vector, vector};
use crate::isa::Isa;

// A loop ends by marking the upper halves of the registers as unused, or the next SSE instruction costs hundreds of
// cycles. The compiler would do so itself, but not after a loop whose only wide instructions are assembly.
token!(Avx2: Avx2, within Isa::Avx2 | Isa::Avx512, "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt", _mm256_zeroupper());
token!(Avx512: Avx512, within Isa::Avx512,
    "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl", _mm256_zeroupper());

const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT;

impl Conversions for Avx2 {
    vector! { @methods
        widen_f16(self, halves: [u16; 16]) -> [f32; 16] = {
            let [low, high] = transmute::<[u16; 16], [__m128i; 2]>(halves);
            transmute::<[__m256; 2], [f32; 16]>([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)])
        };
        narrow_to_f16(self, values: [f32; 16]) -> [u16; 16] = {
            let [low, high] = transmute::<[f32; 16], [__m256; 2]>(values);
            transmute::<[__m128i; 2], [u16; 16]>([_mm256_cvtps_ph::<NEAREST>(low), _mm256_cvtps_ph::<NEAREST>(high)])
        };
    }

    /// Each perfect shuffle of a square moves one bit of an element's row number to its column number.
    #[inline(always)]
    fn transpose<const N: usize>(self, mut rows: [[[u8; 16]; 2]; N]) -> Option<[[[u8; 16]; 2]; N]> {
        // SAFETY: the token proves the instructions, and vectors are plain bits.
        unsafe {
            let mut vectors = [_mm256_setzero_si256(); N];
            for (vector, row) in vectors.iter_mut().zip(&rows) {
                *vector = _mm256_loadu2_m128i(row[1].as_ptr().cast(), row[0].as_ptr().cast());
            }
            for _ in 0..N.ilog2() {
                let before = vectors;
                for i in 0..N / 2 {
                    let (a, b) = (before[i], before[i + N / 2]);
                    (vectors[2 * i], vectors[2 * i + 1]) = match N {
                        2 => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
                        4 => (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)),
                        8 => (_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)),
                        _ => return None,
                    };
                }
            }
            for (row, &vector) in rows.iter_mut().zip(&vectors) {
                *row = transmute::<__m256i, [[u8; 16]; 2]>(vector);
            }
        }
        Some(rows)
    }
}

impl Conversions for Avx512 {
    vector! { @methods
        // Only this form of the instruction takes its operand from memory.
        widen_f16(self, halves: [u16; 16]) -> [f32; 16] = transmute::<__m512, [f32; 16]>(
            _mm512_cvt_roundph_ps::<_MM_FROUND_CUR_DIRECTION>(transmute::<[u16; 16], __m256i>(halves)));
        narrow_to_f16(self, values: [f32; 16]) -> [u16; 16] =
            transmute::<__m256i, [u16; 16]>(_mm512_cvtps_ph::<NEAREST>(transmute::<[f32; 16], __m512>(values)));
    }
}

vector! {
    F32x8(__m256) is [f32; 8] on Avx2:
    _mm256_set1_ps _mm256_add_ps _mm256_sub_ps _mm256_mul_ps _mm256_div_ps _mm256_sqrt_ps;
    |a, b| unzip = [_mm256_shuffle_ps::<0x88>(a, b), _mm256_shuffle_ps::<0xdd>(a, b)],
        halves = Some([_mm256_blend_ps::<0xf0>(a, b), _mm256_permute2f128_ps::<0x21>(a, b)]);
    with_first(fill, count, from) = {
        let mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        _mm256_blendv_ps(fill, _mm256_maskload_ps(from, mask), _mm256_castsi256_ps(mask))
    };
    has_nan(a) = _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_UNORD_Q>(a, a)) != 0;
    {
        narrowed(a) = transmute::<__m128i, [u16; 8]>(_mm256_cvtps_ph::<NEAREST>(a));
        widened(halves) = _mm256_cvtph_ps(transmute::<[u16; 8], __m128i>(halves));
    }
    sorted(a) = _mm256_castpd_ps(_mm256_permute4x64_pd::<0xd8>(_mm256_castps_pd(a)));
    fma(a, b, c) = _mm256_fmadd_ps(a, b, c);
    where_positive(test, a, b) = _mm256_blendv_ps(b, a, _mm256_cmp_ps::<_CMP_GT_OQ>(test, _mm256_setzero_ps()));
    unless_zero(a, test) = _mm256_and_ps(a, _mm256_cmp_ps::<_CMP_NEQ_UQ>(test, _mm256_setzero_ps()));
    minimum(a, b) = _mm256_or_ps(_mm256_min_ps(a, b), _mm256_min_ps(b, a));
    negative(a) = _mm256_xor_ps(a, _mm256_set1_ps(-0.0));
    times_i(a) = _mm256_xor_ps(_mm256_permute_ps::<0xb1>(a), _mm256_castsi256_ps(_mm256_set1_epi64x(1 << 31)));
    real_parts(a) = _mm256_moveldup_ps(a);
    imaginary_parts(a) = _mm256_movehdup_ps(a);
    abs(a) = _mm256_andnot_ps(_mm256_set1_ps(-0.0), a);
}

vector! {
    F64x4(__m256d) is [f64; 4] on Avx2:
    _mm256_set1_pd _mm256_add_pd _mm256_sub_pd _mm256_mul_pd _mm256_div_pd _mm256_sqrt_pd;
    |a, b| unzip = [_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b)],
        halves = Some([_mm256_blend_pd::<0xc>(a, b), _mm256_permute2f128_pd::<0x21>(a, b)]);
    with_first(fill, count, from) = {
        let mask = _mm256_cmpgt_epi64(_mm256_set1_epi64x(count as i64), _mm256_setr_epi64x(0, 1, 2, 3));
        _mm256_blendv_pd(fill, _mm256_maskload_pd(from, mask), _mm256_castsi256_pd(mask))
    };
    has_nan(a) = _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_UNORD_Q>(a, a)) != 0;
    sorted(a) = _mm256_permute4x64_pd::<0xd8>(a);
    fma(a, b, c) = _mm256_fmadd_pd(a, b, c);
    where_positive(test, a, b) = _mm256_blendv_pd(b, a, _mm256_cmp_pd::<_CMP_GT_OQ>(test, _mm256_setzero_pd()));
    unless_zero(a, test) = _mm256_and_pd(a, _mm256_cmp_pd::<_CMP_NEQ_UQ>(test, _mm256_setzero_pd()));
    minimum(a, b) = _mm256_or_pd(_mm256_min_pd(a, b), _mm256_min_pd(b, a));
    negative(a) = _mm256_xor_pd(a, _mm256_set1_pd(-0.0));
    times_i(a) = _mm256_xor_pd(_mm256_permute_pd::<0x5>(a), _mm256_setr_pd(-0.0, 0.0, -0.0, 0.0));
    real_parts(a) = _mm256_movedup_pd(a);
    imaginary_parts(a) = _mm256_permute_pd::<0xf>(a);
    abs(a) = _mm256_andnot_pd(_mm256_set1_pd(-0.0), a);
}

vector! {
    F32x16(__m512) is [f32; 16] on Avx512:
    _mm512_set1_ps _mm512_add_ps _mm512_sub_ps _mm512_mul_ps _mm512_div_ps _mm512_sqrt_ps;
    |a, b| unzip = {
        let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
        let odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
        [_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, odd, b)]
    }, halves = None;
    with_first(fill, count, from) = _mm512_mask_loadu_ps(fill, ((1u32 << count) - 1) as u16, from);
    has_nan(a) = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(a, a) != 0;
    {
        narrowed(a) = transmute::<__m256i, [u16; 16]>(_mm512_cvtps_ph::<NEAREST>(a));
        widened(halves) = _mm512_cvt_roundph_ps::<_MM_FROUND_CUR_DIRECTION>(transmute::<[u16; 16], __m256i>(halves));
    }
    evens(a, b) = _mm512_shuffle_ps::<0x88>(a, b);
    odds(a, b) = _mm512_shuffle_ps::<0xdd>(a, b);
    regrouped(a) = _mm512_permutexvar_ps(_mm512_setr_epi32(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15), a);
    fma(a, b, c) = _mm512_fmadd_ps(a, b, c);
    where_positive(test, a, b) = _mm512_mask_blend_ps(_mm512_cmp_ps_mask::<_CMP_GT_OQ>(test, _mm512_setzero_ps()), b, a);
    unless_zero(a, test) = _mm512_maskz_mov_ps(_mm512_cmp_ps_mask::<_CMP_NEQ_UQ>(test, _mm512_setzero_ps()), a);
    minimum(a, b) = _mm512_or_ps(_mm512_min_ps(a, b), _mm512_min_ps(b, a));
    negative(a) = _mm512_xor_ps(a, _mm512_set1_ps(-0.0));
    times_i(a) = _mm512_xor_ps(_mm512_permute_ps::<0xb1>(a), _mm512_castsi512_ps(_mm512_set1_epi64(1 << 31)));
    real_parts(a) = _mm512_moveldup_ps(a);
    imaginary_parts(a) = _mm512_movehdup_ps(a);
    abs(a) = _mm512_abs_ps(a);
}

vector! {
    F64x8(__m512d) is [f64; 8] on Avx512:
    _mm512_set1_pd _mm512_add_pd _mm512_sub_pd _mm512_mul_pd _mm512_div_pd _mm512_sqrt_pd;
    |a, b| unzip = {
        let even = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14);
        let odd = _mm512_add_epi64(even, _mm512_set1_epi64(1));
        [_mm512_permutex2var_pd(a, even, b), _mm512_permutex2var_pd(a, odd, b)]
    }, halves = None;
    with_first(fill, count, from) = _mm512_mask_loadu_pd(fill, ((1u32 << count) - 1) as u8, from);
    has_nan(a) = _mm512_cmp_pd_mask::<_CMP_UNORD_Q>(a, a) != 0;
    evens(a, b) = _mm512_unpacklo_pd(a, b);
    odds(a, b) = _mm512_unpackhi_pd(a, b);
    regrouped(a) = _mm512_permutexvar_pd(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), a);
    fma(a, b, c) = _mm512_fmadd_pd(a, b, c);
    where_positive(test, a, b) = _mm512_mask_blend_pd(_mm512_cmp_pd_mask::<_CMP_GT_OQ>(test, _mm512_setzero_pd()), b, a);
    unless_zero(a, test) = _mm512_maskz_mov_pd(_mm512_cmp_pd_mask::<_CMP_NEQ_UQ>(test, _mm512_setzero_pd()), a);
    minimum(a, b) = _mm512_or_pd(_mm512_min_pd(a, b), _mm512_min_pd(b, a));
    negative(a) = _mm512_xor_pd(a, _mm512_set1_pd(-0.0));
    times_i(a) = _mm512_xor_pd(_mm512_permute_pd::<0x55>(a), _mm512_setr4_pd(-0.0, 0.0, -0.0, 0.0));
    real_parts(a) = _mm512_movedup_pd(a);
    imaginary_parts(a) = _mm512_permute_pd::<0xff>(a);
    abs(a) = _mm512_abs_pd(a);
}
