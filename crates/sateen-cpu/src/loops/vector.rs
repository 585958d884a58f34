//! Registers of real floats, for the loops that keep values in them from one operation to the next.

use sateen_plan::backend::Address;

/// The most lanes of any vector.
pub const MAX_LANES: usize = 16;

/// Real floats with IEEE 754's arithmetic: one number, or a register of them. Each method needs the processor to have
/// the type.
pub trait Real: Copy {
    unsafe fn add(a: Self, b: Self) -> Self;
    unsafe fn subtract(a: Self, b: Self) -> Self;
    unsafe fn multiply(a: Self, b: Self) -> Self;
    unsafe fn divide(a: Self, b: Self) -> Self;
    unsafe fn fma(a: Self, b: Self, c: Self) -> Self;
}

/// A register of `f32` or `f64` lanes. Each method needs the processor to have it, and gives the formula's bits.
pub trait Vector: Real + 'static {
    type Element: Copy + PartialEq + From<f32>;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Element>();

    unsafe fn splat(element: Self::Element) -> Self;
    unsafe fn minimum(a: Self, b: Self) -> Self;
    unsafe fn sqrt(a: Self) -> Self;
    unsafe fn negative(a: Self) -> Self;
    unsafe fn abs(a: Self) -> Self;

    /// `a` where `test` is above zero, and elsewhere `b`.
    unsafe fn where_positive(test: Self, a: Self, b: Self) -> Self;

    /// The even lanes of `a` and then `b`, and their odd lanes, both in an order that [`Vector::sorted`] undoes.
    unsafe fn unzip(a: Self, b: Self) -> [Self; 2];
    unsafe fn sorted(a: Self) -> Self;

    /// If [`Vector::unzip`] keeps to each half of a register: the two halves of `a` side by side, and then those of
    /// `b`. A pair may come in either order.
    #[inline(always)]
    unsafe fn halves(_a: Self, _b: Self) -> Option<[Self; 2]> {
        None
    }

    /// Reads only the first `count` lanes, at most all, and takes the others from `fill`.
    unsafe fn first(address: Address, count: usize, fill: Self) -> Self;

    #[inline(always)]
    unsafe fn maximum(a: Self, b: Self) -> Self {
        // SAFETY: the trait's requirement.
        unsafe { Self::negative(Self::minimum(Self::negative(a), Self::negative(b))) }
    }

    /// Each lane's own number.
    #[inline(always)]
    unsafe fn places() -> Self {
        let places: [Self::Element; MAX_LANES] = std::array::from_fn(|lane| (lane as f32).into());
        // SAFETY: no vector has more lanes.
        unsafe { Self::read(places.as_ptr() as Address, 0) }
    }

    /// Only `f32` lanes are ever rounded so.
    #[inline(always)]
    unsafe fn round_to_half(a: Self) -> Self {
        a
    }

    /// The vector with this number in an array at `address`.
    #[inline(always)]
    unsafe fn read(address: Address, number: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { (address as *const Self).add(number).read_unaligned() }
    }

    #[inline(always)]
    unsafe fn write(self, address: Address, number: usize) {
        // SAFETY: the caller's promise.
        unsafe { (address as *mut Self).add(number).write_unaligned(self) }
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! vector {
    (
        $vector:ident of $element:ty: $splat:ident $add:ident $subtract:ident $multiply:ident $divide:ident $sqrt:ident;
        fma($a:ident, $b:ident, $c:ident) = $fma:expr;
        $($method:ident($($operand:ident: $type:ty),*) -> $result:ty = $body:expr;)*
    ) => {
        impl Real for $vector {
            vector! {
                add(a: Self, b: Self) -> Self = $add(a, b);
                subtract(a: Self, b: Self) -> Self = $subtract(a, b);
                multiply(a: Self, b: Self) -> Self = $multiply(a, b);
                divide(a: Self, b: Self) -> Self = $divide(a, b);
                fma($a: Self, $b: Self, $c: Self) -> Self = $fma;
            }
        }

        impl Vector for $vector {
            type Element = $element;

            vector! {
                splat(a: $element) -> Self = $splat(a);
                sqrt(a: Self) -> Self = $sqrt(a);
                $($method($($operand: $type),*) -> $result = $body;)*
            }
        }
    };
    ($($method:ident($($operand:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        unsafe fn $method($($operand: $type),*) -> $result {
            // SAFETY: the trait's requirement.
            unsafe { $body }
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Address, Real, Vector};

    vector! {
        __m256 of f32: _mm256_set1_ps _mm256_add_ps _mm256_sub_ps _mm256_mul_ps _mm256_div_ps _mm256_sqrt_ps;
        fma(a, b, c) = _mm256_fmadd_ps(a, b, c);
        where_positive(test: Self, a: Self, b: Self) -> Self =
            _mm256_blendv_ps(b, a, _mm256_cmp_ps::<_CMP_GT_OQ>(test, _mm256_setzero_ps()));
        minimum(a: Self, b: Self) -> Self = _mm256_or_ps(_mm256_min_ps(a, b), _mm256_min_ps(b, a));
        negative(a: Self) -> Self = _mm256_xor_ps(a, Self::splat(-0.0));
        abs(a: Self) -> Self = _mm256_andnot_ps(Self::splat(-0.0), a);
        round_to_half(a: Self) -> Self = _mm256_cvtph_ps(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(a));
        unzip(a: Self, b: Self) -> [Self; 2] = [_mm256_shuffle_ps::<0x88>(a, b), _mm256_shuffle_ps::<0xdd>(a, b)];
        sorted(a: Self) -> Self = _mm256_castpd_ps(Vector::sorted(_mm256_castps_pd(a)));
        halves(a: Self, b: Self) -> Option<[Self; 2]> =
            Some([_mm256_blend_ps::<0xf0>(a, b), _mm256_permute2f128_ps::<0x21>(a, b)]);
        first(address: Address, count: usize, fill: Self) -> Self = {
            let mask = _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
            _mm256_blendv_ps(fill, _mm256_maskload_ps(address as _, mask), _mm256_castsi256_ps(mask))
        };
    }

    vector! {
        __m256d of f64: _mm256_set1_pd _mm256_add_pd _mm256_sub_pd _mm256_mul_pd _mm256_div_pd _mm256_sqrt_pd;
        fma(a, b, c) = _mm256_fmadd_pd(a, b, c);
        where_positive(test: Self, a: Self, b: Self) -> Self =
            _mm256_blendv_pd(b, a, _mm256_cmp_pd::<_CMP_GT_OQ>(test, _mm256_setzero_pd()));
        minimum(a: Self, b: Self) -> Self = _mm256_or_pd(_mm256_min_pd(a, b), _mm256_min_pd(b, a));
        negative(a: Self) -> Self = _mm256_xor_pd(a, Self::splat(-0.0));
        abs(a: Self) -> Self = _mm256_andnot_pd(Self::splat(-0.0), a);
        unzip(a: Self, b: Self) -> [Self; 2] = [_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b)];
        sorted(a: Self) -> Self = _mm256_permute4x64_pd::<0xd8>(a);
        halves(a: Self, b: Self) -> Option<[Self; 2]> =
            Some([_mm256_blend_pd::<0xc>(a, b), _mm256_permute2f128_pd::<0x21>(a, b)]);
        first(address: Address, count: usize, fill: Self) -> Self = {
            let mask = _mm256_cmpgt_epi64(_mm256_set1_epi64x(count as i64), _mm256_setr_epi64x(0, 1, 2, 3));
            _mm256_blendv_pd(fill, _mm256_maskload_pd(address as _, mask), _mm256_castsi256_pd(mask))
        };
    }

    vector! {
        __m512 of f32: _mm512_set1_ps _mm512_add_ps _mm512_sub_ps _mm512_mul_ps _mm512_div_ps _mm512_sqrt_ps;
        fma(a, b, c) = _mm512_fmadd_ps(a, b, c);
        where_positive(test: Self, a: Self, b: Self) -> Self =
            _mm512_mask_blend_ps(_mm512_cmp_ps_mask::<_CMP_GT_OQ>(test, _mm512_setzero_ps()), b, a);
        minimum(a: Self, b: Self) -> Self = _mm512_or_ps(_mm512_min_ps(a, b), _mm512_min_ps(b, a));
        negative(a: Self) -> Self = _mm512_xor_ps(a, Self::splat(-0.0));
        abs(a: Self) -> Self = _mm512_abs_ps(a);
        round_to_half(a: Self) -> Self = _mm512_cvtph_ps(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(a));
        unzip(a: Self, b: Self) -> [Self; 2] = {
            let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            let odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
            [_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, odd, b)]
        };
        sorted(a: Self) -> Self = a;
        first(address: Address, count: usize, fill: Self) -> Self =
            _mm512_mask_loadu_ps(fill, ((1u32 << count) - 1) as u16, address as _);
    }

    vector! {
        __m512d of f64: _mm512_set1_pd _mm512_add_pd _mm512_sub_pd _mm512_mul_pd _mm512_div_pd _mm512_sqrt_pd;
        fma(a, b, c) = _mm512_fmadd_pd(a, b, c);
        where_positive(test: Self, a: Self, b: Self) -> Self =
            _mm512_mask_blend_pd(_mm512_cmp_pd_mask::<_CMP_GT_OQ>(test, _mm512_setzero_pd()), b, a);
        minimum(a: Self, b: Self) -> Self = _mm512_or_pd(_mm512_min_pd(a, b), _mm512_min_pd(b, a));
        negative(a: Self) -> Self = _mm512_xor_pd(a, Self::splat(-0.0));
        abs(a: Self) -> Self = _mm512_abs_pd(a);
        unzip(a: Self, b: Self) -> [Self; 2] = {
            let even = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14);
            let odd = _mm512_add_epi64(even, _mm512_set1_epi64(1));
            [_mm512_permutex2var_pd(a, even, b), _mm512_permutex2var_pd(a, odd, b)]
        };
        sorted(a: Self) -> Self = a;
        first(address: Address, count: usize, fill: Self) -> Self =
            _mm512_mask_loadu_pd(fill, ((1u32 << count) - 1) as u8, address as _);
    }
}

#[cfg(target_arch = "aarch64")]
mod arm {
    use std::arch::aarch64::*;

    use super::{Address, Real, Vector};

    #[inline(always)]
    unsafe fn first<V: Vector>(address: Address, count: usize, mut fill: V) -> V {
        for lane in (0..V::LANES).filter(|&lane| lane < count) {
            // SAFETY: the caller promises this element, and a vector is its lanes.
            unsafe {
                *(&raw mut fill).cast::<V::Element>().add(lane) =
                    (address as *const V::Element).add(lane).read_unaligned()
            };
        }
        fill
    }

    vector! {
        float32x4_t of f32: vdupq_n_f32 vaddq_f32 vsubq_f32 vmulq_f32 vdivq_f32 vsqrtq_f32;
        fma(a, b, c) = vfmaq_f32(c, a, b);
        where_positive(test: Self, a: Self, b: Self) -> Self = vbslq_f32(vcgtzq_f32(test), a, b);
        minimum(a: Self, b: Self) -> Self = vminq_f32(a, b);
        maximum(a: Self, b: Self) -> Self = vmaxq_f32(a, b);
        negative(a: Self) -> Self = vnegq_f32(a);
        abs(a: Self) -> Self = vabsq_f32(a);
        round_to_half(a: Self) -> Self = {
            let mut a = a;
            std::arch::asm!("fcvtn {0:v}.4h, {0:v}.4s", "fcvtl {0:v}.4s, {0:v}.4h", inout(vreg) a, options(pure, nomem, nostack));
            a
        };
        unzip(a: Self, b: Self) -> [Self; 2] = [vuzp1q_f32(a, b), vuzp2q_f32(a, b)];
        sorted(a: Self) -> Self = a;
        first(address: Address, count: usize, fill: Self) -> Self = first(address, count, fill);
    }

    vector! {
        float64x2_t of f64: vdupq_n_f64 vaddq_f64 vsubq_f64 vmulq_f64 vdivq_f64 vsqrtq_f64;
        fma(a, b, c) = vfmaq_f64(c, a, b);
        where_positive(test: Self, a: Self, b: Self) -> Self = vbslq_f64(vcgtzq_f64(test), a, b);
        minimum(a: Self, b: Self) -> Self = vminq_f64(a, b);
        maximum(a: Self, b: Self) -> Self = vmaxq_f64(a, b);
        negative(a: Self) -> Self = vnegq_f64(a);
        abs(a: Self) -> Self = vabsq_f64(a);
        unzip(a: Self, b: Self) -> [Self; 2] = [vuzp1q_f64(a, b), vuzp2q_f64(a, b)];
        sorted(a: Self) -> Self = a;
        first(address: Address, count: usize, fill: Self) -> Self = first(address, count, fill);
    }
}

/// Evaluates `$body`, an `Option`, with `$S` naming `$isa` and `$V` its [`Vector`] of `$dtype`; `None` if it has none.
macro_rules! with_vector {
    ($isa:expr, $dtype:expr, $S:ident, $V:ident => $body:expr) => {
        with_vector!(@arms ($isa, $dtype), $S, $V, $body,
            "x86_64" Avx2 F32 x86_64::__m256, "x86_64" Avx2 F64 x86_64::__m256d,
            "x86_64" Avx512 F32 x86_64::__m512, "x86_64" Avx512 F64 x86_64::__m512d,
            "aarch64" Neon F32 aarch64::float32x4_t, "aarch64" Neon F64 aarch64::float64x2_t)
    };
    (@arms $key:expr, $S:ident, $V:ident, $body:expr, $($name:literal $isa:ident $dtype:ident $arch:ident::$vector:ident),*) => {
        match $key {
            $(
                #[cfg(target_arch = $name)]
                ($crate::isa::Isa::$isa, sateen_math::DType::$dtype) => {
                    type $S = $crate::loops::target::$isa;
                    type $V = std::arch::$arch::$vector;
                    $body
                }
            )*
            _ => None,
        }
    };
}
pub(crate) use with_vector;
