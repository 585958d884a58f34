//! Every path against `std`, on operands that cancel, overflow and underflow.

extern crate std;

use super::*;

/// The fused multiply-add of the unit that `accelerate` picks.
struct Fma<T>(T, T, T);

impl<T: Ieee> Job for Fma<T> {
    type Output = T;
    #[inline(always)]
    fn run<U: Unit>(self, _: U) -> T {
        U::fma(self.0, self.1, self.2)
    }
}

macro_rules! agreement {
    ($($test:ident: $type:ty, $bits:ty, $fma:ident $sqrt:ident $round:ident;)*) => {$(
        #[test]
        fn $test() {
            let mut state = 1u64;
            let mut next = move || {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                state ^ state >> 32
            };
            let (least, most) = (<$type>::from_bits(1), <$type>::MAX);
            let special = [0.0, 0.5, 1.0, 1.5, 2.5, least, <$type>::MIN_POSITIVE, most, <$type>::INFINITY, <$type>::NAN];
            let mut operand = || {
                let size = match next() % 5 {
                    0 => special[next() as usize % special.len()],
                    1 => (next() >> (next() % 64)) as $type / 4.0,
                    // Few bits set, so that ties are common.
                    2 => <$type>::from_bits((next() & next() & next() | next() << (<$bits>::BITS - 9)) as $bits),
                    3 => <$type>::from_bits(next() as $bits >> (next() % 32)),
                    _ => <$type>::from_bits(next() as $bits),
                };
                if next() % 2 == 0 { size } else { -size }
            };
            for case in 0..400_000 {
                let (a, b, other) = (operand(), operand(), operand());
                let c = [other, -(a * b), (-(a * b)).next_up(), a * b * <$type>::EPSILON * 0.75][case % 4];
                let check = |got: $type, wanted: $type| {
                    let same = got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan();
                    assert!(same, "{got:e} is not {wanted:e} for {a:e}, {b:e}, {c:e}");
                };
                for got in [software::$fma(a, b, c), $fma(a, b, c), accelerate(Fma(a, b, c))] {
                    check(got, a.mul_add(b, c));
                }
                check(software::$sqrt(a), <$type>::sqrt(a));
                check($sqrt(a), <$type>::sqrt(a));
                check($round(a, Rounding::Nearest), a.round_ties_even());
                check($round(a, Rounding::Down), a.floor());
                check($round(a, Rounding::Up), a.ceil());
                check($round(a, Rounding::Zero), a.trunc());
            }
        }
    )*};
}

agreement! {
    every_f32_path_agrees_with_std: f32, u32, fma_f32 sqrt_f32 round_f32;
    every_f64_path_agrees_with_std: f64, u64, fma_f64 sqrt_f64 round_f64;
}

#[test]
fn a_subnormal_fma_is_rounded_once() {
    let [a, b, c] = [0x9700_0800, 0x1cff_f001, 0x0001_0002].map(f32::from_bits);
    assert_eq!(software::fma_f32(a, b, c).to_bits(), 0x0001_0001);
    assert_eq!(fma_f32(a, b, c).to_bits(), 0x0001_0001);
}
