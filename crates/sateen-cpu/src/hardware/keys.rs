//! The two steps of a sort on vectors of unsigned keys, for which the compiler does not find the instructions.

/// Vectors of `N` keys. A value of the type proves that the processor has their instructions.
pub trait Vectors<K, const N: usize>: Copy + Send + Sync {
    /// Calls `work` with these instructions enabled for what is inlined.
    fn run<R>(self, work: impl FnOnce() -> R) -> R;

    /// The lesser and the greater key of each lane.
    fn order(self, a: [K; N], b: [K; N]) -> [[K; N]; 2];

    /// The keys with those that are at most `limit` first, in any order, and how many those are.
    fn split(self, keys: [K; N], limit: K) -> ([K; N], usize);
}

/// One key at a time, on any processor.
#[derive(Clone, Copy)]
pub struct Single;

impl<K: Copy + Ord> Vectors<K, 1> for Single {
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn order(self, [a]: [K; 1], [b]: [K; 1]) -> [[K; 1]; 2] {
        [[a.min(b)], [a.max(b)]]
    }

    #[inline(always)]
    fn split(self, keys: [K; 1], limit: K) -> ([K; 1], usize) {
        (keys, usize::from(keys[0] <= limit))
    }
}

/// For each byte, the positions of its set bits, and then those of the others.
pub static SET_BITS_FIRST: [[u8; 8]; 256] = {
    let (mut table, mut at) = ([[0; 8]; 256], 0usize);
    while at < 256 * 8 {
        let (byte, bit) = (at / 8, at % 8);
        let below = (byte & ((1 << bit) - 1)).count_ones() as usize;
        table[byte][if byte >> bit & 1 == 1 { below } else { byte.count_ones() as usize + bit - below }] = bit as u8;
        at += 1;
    }
    table
};

#[cfg(target_arch = "x86_64")]
pub mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{SET_BITS_FIRST, Vectors};
    use crate::hardware::inline::{avx2, avx512};
    use crate::isa::Isa;

    /// Defines a proof of an instruction set, and its vectors. Each `split` gives a vector and the mask of its low keys.
    macro_rules! vectors {
        ($name:ident $enabled:ident $vector:ident: $(
            [$key:ty; $lanes:literal] |$a:ident, $b:ident| $order:expr, |$keys:ident, $limit:ident| $split:expr;
        )*) => {
            #[derive(Clone, Copy)]
            pub struct $name(());

            impl $name {
                pub fn of(isa: Isa) -> Option<$name> {
                    (isa == Isa::$name && isa.is_present()).then_some($name(()))
                }
            }

            $(impl Vectors<$key, $lanes> for $name {
                fn run<R>(self, work: impl FnOnce() -> R) -> R {
                    // SAFETY: `self` proves the instructions.
                    unsafe { $enabled(work) }
                }

                #[inline(always)]
                fn order(self, a: [$key; $lanes], b: [$key; $lanes]) -> [[$key; $lanes]; 2] {
                    // SAFETY: `self` proves the instructions, and vectors are plain bits.
                    unsafe {
                        let [$a, $b] = transmute::<[[$key; $lanes]; 2], [$vector; 2]>([a, b]);
                        transmute::<[$vector; 2], [[$key; $lanes]; 2]>($order)
                    }
                }

                #[inline(always)]
                fn split(self, keys: [$key; $lanes], limit: $key) -> ([$key; $lanes], usize) {
                    // SAFETY: as above.
                    unsafe {
                        let [$keys, $limit] = transmute::<[[$key; $lanes]; 2], [$vector; 2]>([keys, [limit; $lanes]]);
                        let (keys, low) = $split;
                        (transmute::<$vector, [$key; $lanes]>(keys), low.count_ones() as usize)
                    }
                }
            })*
        };
    }

    /// The eight lanes in an order that has those of `mask` first.
    macro_rules! lanes {
        ($mask:expr) => {
            _mm_cvtsi64_si128(i64::from_le_bytes(SET_BITS_FIRST[usize::from($mask)]))
        };
    }

    /// All ones in the 64-bit lanes in which `a` is above `b`, both unsigned.
    macro_rules! above {
        ($a:expr, $b:expr) => {{
            let sign = _mm256_set1_epi64x(i64::MIN);
            _mm256_cmpgt_epi64(_mm256_xor_si256($a, sign), _mm256_xor_si256($b, sign))
        }};
    }

    vectors! { Avx512 avx512 __m512i:
        [u32; 16] |a, b| [_mm512_min_epu32(a, b), _mm512_max_epu32(a, b)], |keys, limit| {
            let low = _mm512_cmple_epu32_mask(keys, limit);
            let backwards = _mm512_set_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            let high = _mm512_permutexvar_epi32(backwards, _mm512_mask_compress_epi32(keys, !low, keys));
            (_mm512_mask_compress_epi32(high, low, keys), low)
        };
        [u64; 8] |a, b| [_mm512_min_epu64(a, b), _mm512_max_epu64(a, b)], |keys, limit| {
            let low = _mm512_cmple_epu64_mask(keys, limit);
            (_mm512_permutexvar_epi64(_mm512_cvtepu8_epi64(lanes!(low)), keys), low)
        };
    }

    vectors! { Avx2 avx2 __m256i:
        [u32; 8] |a, b| [_mm256_min_epu32(a, b), _mm256_max_epu32(a, b)], |keys, limit| {
            let is_low = _mm256_cmpeq_epi32(_mm256_min_epu32(keys, limit), keys);
            let low = _mm256_movemask_ps(_mm256_castsi256_ps(is_low)) as u8;
            (_mm256_permutevar8x32_epi32(keys, _mm256_cvtepu8_epi32(lanes!(low))), low)
        };
        [u64; 4] |a, b| {
            let swap = _mm256_and_si256(_mm256_xor_si256(a, b), above!(a, b));
            [_mm256_xor_si256(a, swap), _mm256_xor_si256(b, swap)]
        }, |keys, limit| {
            // Each key is two lanes of 32 bits here.
            let low = !_mm256_movemask_ps(_mm256_castsi256_ps(above!(keys, limit))) as u8;
            (_mm256_permutevar8x32_epi32(keys, _mm256_cvtepu8_epi32(lanes!(low))), low & 0x55)
        };
    }
}
