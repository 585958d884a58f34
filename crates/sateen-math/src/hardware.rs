//! Fused multiply-add, square root and rounding, which stable `core` lacks.
#![allow(missing_docs)]
extern crate std;
use crate::lane::Rounding;

macro_rules! through_std {
    ($($type:ty: $fma:ident $sqrt:ident $round:ident),*) => {$(
        #[inline(always)]
        pub fn $fma(a: $type, b: $type, c: $type) -> $type {
            <$type>::mul_add(a, b, c)
        }
        #[inline(always)]
        pub fn $sqrt(a: $type) -> $type {
            <$type>::sqrt(a)
        }
        #[inline(always)]
        pub fn $round(a: $type, rounding: Rounding) -> $type {
            match rounding {
                Rounding::Nearest => a.round_ties_even(),
                Rounding::Down => a.floor(),
                Rounding::Up => a.ceil(),
                Rounding::Zero => a.trunc(),
            }
        }
    )*};
}

through_std!(f32: fma_f32 sqrt_f32 round_f32, f64: fma_f64 sqrt_f64 round_f64);
