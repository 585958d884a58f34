//! Loops between a dtype in memory and its compute dtype.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use sateen_math::{DType, f16};

use super::block::{Blockwise, Each, Map};
use crate::isa::Isa;
use crate::loops::copy::with_size;
use crate::loops::target::Target;
use crate::loops::{BLOCK, BlockPtr};

macro_rules! conversions {
    ($($name:ident: |$x:ident: $from:ty| -> $to:ty $body:block)*) => {$(
        struct $name;

        impl Blockwise for $name {
            type Output = $to;

            #[inline(always)]
            unsafe fn block<S: Target>([input, ..]: [BlockPtr; 3], output: &mut [MaybeUninit<$to>; BLOCK]) {
                for (lane, output) in output.iter_mut().enumerate() {
                    // SAFETY: the caller's promise.
                    let $x: $from = unsafe { input.read(lane) };
                    output.write($body);
                }
            }
        }
    )*};
}

conversions! {
    FromBool: |x: u8| -> u8 { u8::from(x != 0) }
    FromI8: |x: i8| -> i32 { x.into() }
    FromU8: |x: u8| -> i32 { x.into() }
    FromI16: |x: i16| -> i32 { x.into() }
    FromU16: |x: u16| -> i32 { x.into() }
    FromBf16: |x: u16| -> u32 { u32::from(x) << 16 }
    ToByte: |x: i32| -> u8 { x as u8 }
    ToShort: |x: i32| -> u16 { x as u16 }
    ToBf16: |x: f32| -> u16 {
        let bits = x.to_bits();
        (if x.is_nan() { bits | 1 << 22 } else { bits.wrapping_add(0x7fff + (bits >> 16 & 1)) } >> 16) as u16
    }
}

/// Widens 16 `f16` values.
///
/// # Safety
/// The processor has `S`.
#[inline(always)]
pub(in crate::loops) unsafe fn from_halves<S: Target>(halves: [u16; 16]) -> [f32; 16] {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promise, and vectors are plain bits.
    unsafe {
        use std::arch::x86_64::*;
        use std::mem::transmute;
        if S::ISA == Isa::Avx512 {
            // Only this form of the instruction takes its operand from memory.
            let wide = _mm512_cvt_roundph_ps::<_MM_FROUND_CUR_DIRECTION>(transmute::<[u16; 16], __m256i>(halves));
            return transmute::<__m512, [f32; 16]>(wide);
        } else if S::ISA == Isa::Avx2 {
            let [low, high] = transmute::<[u16; 16], [__m128i; 2]>(halves);
            return transmute::<[__m256; 2], [f32; 16]>([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)]);
        }
    }
    #[cfg(target_arch = "aarch64")]
    if S::ISA == Isa::Neon {
        use std::arch::aarch64::*;
        use std::mem::transmute;
        // SAFETY: a conversion between registers that every such processor has, and vectors are plain bits.
        return unsafe {
            transmute::<[float32x4_t; 4], [f32; 16]>(transmute::<[u16; 16], [uint16x4_t; 4]>(halves).map(|four| {
                let wide;
                std::arch::asm!("fcvtl {:v}.4s, {:v}.4h", out(vreg) wide, in(vreg) four, options(pure, nomem, nostack));
                wide
            }))
        };
    }
    halves.map(|bits| f16::from_bits(bits).to_f32_const())
}

/// Rounds 16 values to the nearest `f16`.
///
/// # Safety
/// The processor has `S`.
#[inline(always)]
pub(in crate::loops) unsafe fn to_halves<S: Target>(values: [f32; 16]) -> [u16; 16] {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promise, and vectors are plain bits.
    unsafe {
        use std::arch::x86_64::*;
        use std::mem::transmute;
        const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT;
        if S::ISA == Isa::Avx512 {
            return transmute::<__m256i, [u16; 16]>(_mm512_cvtps_ph::<NEAREST>(transmute::<[f32; 16], __m512>(values)));
        } else if S::ISA == Isa::Avx2 {
            let [low, high] = transmute::<[f32; 16], [__m256; 2]>(values);
            let halves = [_mm256_cvtps_ph::<NEAREST>(low), _mm256_cvtps_ph::<NEAREST>(high)];
            return transmute::<[__m128i; 2], [u16; 16]>(halves);
        }
    }
    #[cfg(target_arch = "aarch64")]
    if S::ISA == Isa::Neon {
        use std::arch::aarch64::*;
        use std::mem::transmute;
        // SAFETY: a conversion between registers that every such processor has, and vectors are plain bits.
        return unsafe {
            transmute::<[uint16x4_t; 4], [u16; 16]>(transmute::<[f32; 16], [float32x4_t; 4]>(values).map(|four| {
                let narrow;
                std::arch::asm!("fcvtn {:v}.4h, {:v}.4s", out(vreg) narrow, in(vreg) four, options(pure, nomem, nostack));
                narrow
            }))
        };
    }
    values.map(|value| f16::from_f32_const(value).to_bits())
}

macro_rules! half_conversions {
    ($($name:ident: |$x:ident: $from:ty| -> $to:ty $body:block)*) => {$(
        /// Converts elements of `PARTS` parts.
        struct $name<const PARTS: usize>;

        impl<const PARTS: usize> Blockwise for $name<PARTS> {
            type Output = [$to; PARTS];

            #[inline(always)]
            unsafe fn block<S: Target>([input, ..]: [BlockPtr; 3], output: &mut [MaybeUninit<Self::Output>; BLOCK]) {
                for group in 0..BLOCK * PARTS / 16 {
                    // SAFETY: the caller's promise; the groups cover one block.
                    unsafe {
                        let $x: [$from; 16] = input.read(group);
                        output.as_mut_ptr().cast::<[$to; 16]>().add(group).write($body);
                    }
                }
            }
        }
    )*};
}

half_conversions! {
    FromHalf: |x: u16| -> f32 { from_halves::<S>(x) }
    ToHalf: |x: f32| -> u16 { to_halves::<S>(x) }
    RoundToHalf: |x: f32| -> f32 { from_halves::<S>(to_halves::<S>(x)) }
}

struct Identity<E>(PhantomData<E>);

impl<E: Copy> Blockwise for Identity<E> {
    type Output = E;

    #[inline(always)]
    unsafe fn block<S: Target>([input, ..]: [BlockPtr; 3], output: &mut [MaybeUninit<E>; BLOCK]) {
        // SAFETY: the caller's promise.
        *output = unsafe { input.read(0) };
    }
}

/// The loop that copies elements of `size`.
pub fn identity(size: usize, isa: Isa) -> Map {
    with_size!(size, E => isa.compile::<Each<Identity<E>>>())
}

/// The loop that rounds `f32` values to those of `f16`.
pub fn round_to_half(isa: Isa) -> Map {
    isa.compile::<Each<RoundToHalf<1>>>()
}

/// The loop from `dtype` in memory to its compute dtype, if they differ.
pub fn widen(dtype: DType, isa: Isa) -> Option<Map> {
    Some(match dtype {
        DType::Bool => isa.compile::<Each<FromBool>>(),
        DType::I8 => isa.compile::<Each<FromI8>>(),
        DType::U8 => isa.compile::<Each<FromU8>>(),
        DType::I16 => isa.compile::<Each<FromI16>>(),
        DType::U16 => isa.compile::<Each<FromU16>>(),
        DType::BF16 => isa.compile::<Each<FromBf16>>(),
        DType::F16 => isa.compile::<Each<FromHalf<1>>>(),
        DType::Complex32 => isa.compile::<Each<FromHalf<2>>>(),
        _ => return None,
    })
}

/// The loop from the compute dtype of `dtype` to `dtype` in memory, if they differ.
pub fn narrow(dtype: DType, isa: Isa) -> Option<Map> {
    Some(match dtype {
        DType::I8 | DType::U8 => isa.compile::<Each<ToByte>>(),
        DType::I16 | DType::U16 => isa.compile::<Each<ToShort>>(),
        DType::BF16 => isa.compile::<Each<ToBf16>>(),
        DType::F16 => isa.compile::<Each<ToHalf<1>>>(),
        DType::Complex32 => isa.compile::<Each<ToHalf<2>>>(),
        _ => return None,
    })
}
