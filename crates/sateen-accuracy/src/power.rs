//! The true values of complex powers, whose angles may need over a thousand bits.

use std::cell::RefCell;

use astro_float_num::{BigFloat, Consts, RoundingMode};
use sateen_math::Complex;

use crate::glibc::{self as c, Long};
use crate::subjects::multiply;

type Z = Complex<Long>;

/// Each step may be a unit off, which the spare bits absorb.
const ROUGH: RoundingMode = RoundingMode::None;

thread_local!(static CONSTANTS: RefCell<Consts> = RefCell::new(Consts::new().expect("a few words of memory")));

/// 2 to the power `z`, for a finite `z` with parts that are `f64`s.
pub fn exp2(z: Z) -> Z {
    let bits = 128 + z.im.exponent().max(0) as usize;
    let (pi, ln_2) = CONSTANTS.with_borrow_mut(|constants| (constants.pi(bits, ROUGH), constants.ln_2(bits, ROUGH)));
    let growth = exactly(z.re.nearest().clamp(-4096.0, 4096.0)).mul(&ln_2, bits, ROUGH);
    exp(&growth, &exactly(z.im.nearest()).mul(&ln_2, bits, ROUGH), &pi)
}

/// `z` to the power `w`, for finite operands with parts that are `f64`s, and `z` ≠ 0.
pub fn pow(z: Z, w: Z) -> Z {
    let log = c::clogl(z);
    let Z { re: growth, im: phase } = multiply(w, log);
    let size = c::hypotl(growth, phase);
    if size.nearest() < 64.0 {
        return c::cpowl(z, w);
    }
    if growth.exponent() > 11.max(size.exponent() - 56) {
        return Z { re: Long::of(if growth.nearest() > 0.0 { f64::INFINITY } else { 0.0 }), im: Long::of(0.0) };
    }
    let bits = 128 + c::hypotl(w.re, w.im).exponent().max(0) as usize;
    let [x, y, u, v] = [z.re, z.im, w.re, w.im].map(|part| exactly(part.nearest()));
    let times = |a: &BigFloat, b: &BigFloat| a.mul(b, bits, ROUGH);
    let plus = |a: BigFloat, b: BigFloat| a.add(&b, bits, ROUGH);
    let (pi, log_size, angle) = CONSTANTS.with_borrow_mut(|constants| {
        let pi = constants.pi(bits, ROUGH);
        let half = exactly(0.5);
        let log_size = plus(times(&x, &x), times(&y, &y)).ln(bits, ROUGH, constants).mul(&half, bits, ROUGH);
        let acute = if x.is_zero() {
            pi.mul(&half, bits, ROUGH)
        } else {
            y.div(&x, bits, ROUGH).abs().atan(bits, ROUGH, constants)
        };
        let angle = if z.re.nearest() < 0.0 { plus(pi.clone(), -acute) } else { acute };
        (pi, log_size, if z.im.nearest().is_sign_negative() { -angle } else { angle })
    });
    exp(&plus(times(&u, &log_size), -times(&v, &angle)), &plus(times(&u, &angle), times(&v, &log_size)), &pi)
}

fn exp(growth: &BigFloat, phase: &BigFloat, pi: &BigFloat) -> Z {
    let (growth, phase) = (pieces(growth), pieces(&phase.rem(&pi.add_full_prec(pi))));
    let [coarse, fine] = [0, 1].map(|i| c::cexpl(Z { re: growth[i], im: phase[i] }));
    if growth[0].exponent() > 12 { coarse } else { multiply(coarse, fine) }
}

/// The same value. `from_f64` alone would halve a subnormal number.
fn exactly(x: f64) -> BigFloat {
    let factor = if x.is_subnormal() { 2f64.powi(64) } else { 1.0 };
    BigFloat::from_f64(x * factor, 64).mul_full_prec(&BigFloat::from_f64(1.0 / factor, 64))
}

/// The first 64 bits of `x`, and the next 64.
fn pieces(x: &BigFloat) -> [Long; 2] {
    let (words, exponent) = (x.mantissa_digits().unwrap_or_default(), x.exponent().unwrap_or(0).max(-10_000));
    [1, 2].map(|place| {
        let word = words.len().checked_sub(place).map_or(0, |index| words[index]);
        let size = Long::of((word & !0xffff) as f64) + Long::of((word & 0xffff) as f64);
        size * Long::power_of_two(exponent - 64 * place as i32) * Long::of(if x.is_negative() { -1.0 } else { 1.0 })
    })
}
