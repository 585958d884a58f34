//! Complex arithmetic.

use super::binade::Rescale;
use super::power::hypot;
use super::real::{self, copysign};
use crate::lane::{Ieee, Lane, Lanes, Mask, Pair, two_to};

#[inline(always)]
pub fn identity<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    z
}

#[inline(always)]
pub fn negative<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    Pair { re: -z.re, im: -z.im }
}

#[inline(always)]
pub fn conj<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    Pair { re: z.re, im: -z.im }
}

#[inline(always)]
pub fn real<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Lane<M, T> {
    z.re
}

#[inline(always)]
pub fn imag<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Lane<M, T> {
    z.im
}

#[inline(always)]
pub fn add<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Pair<M, T> {
    Pair { re: a.re + b.re, im: a.im + b.im }
}

#[inline(always)]
pub fn subtract<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Pair<M, T> {
    Pair { re: a.re - b.re, im: a.im - b.im }
}

#[inline(always)]
pub fn one_minus<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    subtract(one(), z)
}

#[inline(always)]
pub fn one<M: Lanes, T: Ieee>() -> Pair<M, T> {
    Pair { re: Lane::of(1.0), im: Lane::of(0.0) }
}

/// `a` where the mask holds, else `b`.
#[inline(always)]
pub fn select<M: Lanes, T: Ieee>(mask: Mask<M>, a: Pair<M, T>, b: Pair<M, T>) -> Pair<M, T> {
    Pair { re: mask.select(a.re, b.re), im: mask.select(a.im, b.im) }
}

/// Each part times a real `factor`.
#[inline(always)]
pub fn scaled<M: Lanes, T: Ieee>(z: Pair<M, T>, factor: Lane<M, T>) -> Pair<M, T> {
    Pair { re: z.re * factor, im: z.im * factor }
}

/// The direction of an infinite `z`: ±1 for each infinite part and ±0 for any other. Any other `z` stays.
#[inline(always)]
pub fn direction<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    let re = copysign(z.re.is_infinite().select(1.0, 0.0), z.re);
    select(isinf(z), Pair { re, im: copysign(z.im.is_infinite().select(1.0, 0.0), z.im) }, z)
}

/// The product as it is taught at school.
#[inline(always)]
pub fn plain_product<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Pair<M, T> {
    Pair { re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re }
}

/// A product that is not finite is done again: rescaled if a term overflowed, and by Annex G if it lost an infinity.
#[inline(always)]
pub fn multiply<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Pair<M, T> {
    let plain = plain_product(a, b);
    let [re, im] = (!(plain.re + plain.im).is_finite()).rare(
        [plain.re, plain.im],
        #[inline(always)]
        || {
            let (left, right) = (Rescale::of(a.re, a.im), Rescale::of(b.re, b.im));
            let product = plain_product(scaled(a, left.factor), scaled(b, right.factor));
            let rescaled = scaled(scaled(product, left.inverse), right.inverse);
            let infinite = scaled(plain_product(direction(a), direction(b)), Lane::of(f64::INFINITY));
            let lost = plain.re.is_nan() & plain.im.is_nan();
            let mended = select(isfinite(a) & isfinite(b), rescaled, select(lost, infinite, plain));
            [plain.re.is_finite().select(plain.re, mended.re), plain.im.is_finite().select(plain.im, mended.im)]
        },
    );
    Pair { re, im }
}

#[inline(always)]
pub fn square<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    multiply(z, z)
}

/// An even power of two that keeps a sum of the parts of `z` clear of overflow and of subnormal numbers.
#[inline(always)]
fn margin<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Lane<M, T> {
    let size = z.re.abs() + z.im.abs();
    let raised = size.lt(two_to(T::FRACTION + 2 - T::BIAS)).select::<T>(two_to(2 * T::FRACTION), 1.0);
    size.gt(two_to(T::BIAS - 1)).select(0.25, raised)
}

/// Smith's method, which divides each part exactly as reals do if `b` is real.
#[inline(always)]
pub fn divide<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Pair<M, T> {
    let (above, below) = (margin(a), margin(b));
    let steep = b.re.abs().lt(b.im.abs());
    let top = scaled(select(steep, Pair { re: a.im, im: -a.re }, a), above);
    let bottom = scaled(select(steep, Pair { re: b.im, im: -b.re }, b), below);
    let slope = bottom.im / bottom.re.eq(0.0).select::<T>(1.0, bottom.re);
    let divisor = bottom.im.eq(0.0).select::<T>(bottom.re, slope.fma(bottom.im, bottom.re));
    let quotient = Pair { re: slope.fma(top.im, top.re) / divisor, im: (-slope).fma(top.re, top.im) / divisor };
    let quotient = scaled(quotient, below / above);
    let [re, im] = (quotient.re.is_nan() & quotient.im.is_nan() & (isinf(a) ^ isinf(b))).rare(
        [quotient.re, quotient.im],
        #[inline(always)]
        || {
            let towards = select(logical_not(b), one(), direction(b));
            let heading = plain_product(scaled(direction(a), above), conj(towards));
            let limit = scaled(heading, isinf(a).select(f64::INFINITY, 0.0));
            [limit.re, limit.im]
        },
    );
    Pair { re, im }
}

#[inline(always)]
pub fn reciprocal<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    divide(one(), z)
}

#[inline(always)]
pub fn abs<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Lane<M, T> {
    hypot(z.re, z.im)
}

#[inline(always)]
pub fn sign<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    let bounded = select(isnan(z), z, direction(z));
    let Pair { re, im } = scaled(bounded, Rescale::of(bounded.re, bounded.im).factor);
    let size = re.fma(re, im * im).sqrt();
    Pair { re: (re / size).or_zero(size.ne(0.0)), im: (im / size).or_zero(size.ne(0.0)) }
}

/// The larger part is √((|re| + |z|) / 2), in which nothing cancels; the smaller is |im| over twice that.
#[inline(always)]
pub fn sqrt<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    let factor = margin(z);
    let safe = scaled(z, factor);
    let undo = factor.lt(1.0).select::<T>(2.0, factor.gt(1.0).select::<T>(two_to(-T::FRACTION), 1.0));
    let larger = ((safe.re.abs() + abs(safe)) * 0.5).sqrt() * undo;
    let smaller = (z.im.abs() / (larger + larger)).or_zero(larger.ne(0.0));
    let (left, endless) = (z.re.lt(0.0), z.im.is_infinite());
    let re = endless.select::<T>(f64::INFINITY, left.select::<T>(smaller, larger));
    Pair { re, im: endless.select(z.im, copysign(left.select(larger, smaller), z.im)) }
}

#[inline(always)]
pub fn round<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Pair<M, T> {
    Pair { re: real::round(z.re), im: real::round(z.im) }
}

/// Each part is two real `fma`s onto `c`, the product with `a.re` first. `matmul_exact` takes this step.
#[inline(always)]
pub fn fma<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>, c: Pair<M, T>) -> Pair<M, T> {
    Pair { re: (-a.im).fma(b.im, a.re.fma(b.re, c.re)), im: a.im.fma(b.re, a.re.fma(b.im, c.im)) }
}

/// Compares the imaginary parts if the real ones agree, and else those again. With `&`, LLVM would compare the parts as
/// they lie in memory and then sort out the answers bit by bit.
#[inline(always)]
pub fn equal<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Mask<M> {
    let agree = a.re.eq(b.re);
    agree.select::<T>(a.im, a.re).eq(agree.select::<T>(b.im, b.re))
}

#[inline(always)]
pub fn not_equal<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Mask<M> {
    !equal(a, b)
}

#[inline(always)]
pub fn isnan<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Mask<M> {
    z.re.is_nan() | z.im.is_nan()
}

#[inline(always)]
pub fn isinf<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Mask<M> {
    z.re.is_infinite() | z.im.is_infinite()
}

#[inline(always)]
pub fn isfinite<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Mask<M> {
    z.re.is_finite() & z.im.is_finite()
}

#[inline(always)]
pub fn logical_not<M: Lanes, T: Ieee>(z: Pair<M, T>) -> Mask<M> {
    z.re.eq(0.0) & z.im.eq(0.0)
}

#[inline(always)]
pub fn logical_and<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Mask<M> {
    !(logical_not(a) | logical_not(b))
}

#[inline(always)]
pub fn logical_or<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Mask<M> {
    !(logical_not(a) & logical_not(b))
}

#[inline(always)]
pub fn logical_xor<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Mask<M> {
    logical_not(a) ^ logical_not(b)
}

/// `a * b` by the plain formula, but +0 if either is 0.
#[inline(always)]
pub fn strong_product<M: Lanes, T: Ieee>(a: Pair<M, T>, b: Pair<M, T>) -> Pair<M, T> {
    select(logical_not(a) | logical_not(b), Pair { re: Lane::of(0.0), im: Lane::of(0.0) }, plain_product(a, b))
}
