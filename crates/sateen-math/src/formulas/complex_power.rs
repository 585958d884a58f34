//! Complex powers, as exp(w log z).
//!
//! The absolute error of w log z is the result's relative error, so the logarithm needs as many more bits as w has
//! before its point. Two `f64`s hold enough for exponents up to about 2^42. Beyond, it is found bit by bit.

use core::f64::consts::FRAC_PI_2;

use super::binade::{shifter, split};
use super::circular::Angle;
use super::complex::{isfinite, logical_not, multiply, one, plain_product, scaled, select, sqrt};
use super::complex_exponential::{exp, log, squared_size};
use super::complex_squaring;
use super::constants::{ATAN_HALF, ATAN_QUARTER, HALF_PI, LN_2, TURNS_PER_LN_2, TWO_OVER_PI};
use super::exponential::Scaled;
use super::long::{Digits, Long, Unsigned, placed};
use super::real::{self, signbit};
use super::wide::Wide;
use crate::lane::{Ieee, Lane, Lanes, Mask, Pair, two_to};

/// A number reflected into the first octant. The magnitude of its argument was `axis` right angles, plus the argument
/// that it has now, or minus that if it is `mirrored`.
struct Octant<M: Lanes> {
    run: Lane<M, f64>,
    rise: Lane<M, f64>,
    axis: Lane<M, f64>,
    mirrored: Mask<M>,
}

impl<M: Lanes> Octant<M> {
    #[inline(always)]
    fn of(z: Pair<M, f64>) -> Self {
        let (steep, left) = (z.im.abs().gt(z.re.abs()), signbit(z.re));
        let (rise, run) = (steep.select::<f64>(z.re, z.im).abs(), steep.select::<f64>(z.im, z.re).abs());
        Octant { run, rise, axis: steep.select(1.0, left.select::<f64>(2.0, 0.0)), mirrored: steep ^ left }
    }
}

/// The argument of a finite `z` other than 0 in right angles, so that the axes and diagonals are exact. It turns `z` to
/// within 10° of the real axis by the slope 0, 1/4, 1/2 or 1, with which products are exact.
#[inline(always)]
fn argument<M: Lanes>(z: Pair<M, f64>, fine: bool) -> Wide<M, f64> {
    let (zero, unit) = (Wide::<M, f64>::of(Lane::of(0.0)), Lane::<M, f64>::of(1.0));
    let Octant { run, rise, axis, mirrored } = Octant::of(z);
    let (mut slope, mut base) = (zero.high, zero);
    for (above, next, angle) in [
        (0.125, 0.25, Wide::constant(&ATAN_QUARTER)),
        (0.37, 0.5, Wide::constant(&ATAN_HALF)),
        (0.72, 1.0, Wide::of(Lane::of(0.5))),
    ] {
        let past = rise.gt(run * above);
        (slope, base) = (past.select(next, slope), Wide::select(past, angle, base));
    }
    let s = Wide::of((-slope).fma(run, rise)) / Wide::ordered_sum(run, slope * rise);
    let octant = base.plus_smaller(s.odd_series_to(-(s * s), fine) * Wide::constant(&TWO_OVER_PI));
    Wide::of(axis).plus_smaller(Wide::select(mirrored, -octant, octant)).scaled(unit.times_sign_of(z.im))
}

/// ⌊log₂ `size`⌋, for a finite `size` > 0.
#[inline(always)]
fn exponent_of<M: Lanes>(size: Lane<M, f64>) -> Unsigned<M> {
    split(size, 1.0).0.convert::<i64>().reinterpret()
}

/// |`x`| / 2^`exponent`, for a finite `x`.
#[inline(always)]
fn digits_of<M: Lanes>(x: Lane<M, f64>, exponent: Unsigned<M>) -> impl Digits<M> {
    let bits = x.abs().reinterpret::<u64>();
    let binade = (bits >> 52).eq(0).select::<u64>(0, (bits >> 52) - 1);
    placed(bits - (binade << 52), binade - 1074 - exponent)
}

/// w log z to within 2^−59, for finite operands with z ≠ 0 and |w| ≥ 1: the two pieces of its real part, and of its
/// imaginary part in right angles less whole turns.
///
/// Squaring doubles a logarithm. So each square of z, brought back to a modest size and to the first quadrant, gives
/// the next digit of log₂ |z| and of the argument. An error in the kth square counts 2^−k times.
#[inline(always)]
fn long_exponent<M: Lanes>(z: Pair<M, f64>, w: Pair<M, f64>) -> [Lane<M, f64>; 4] {
    let Octant { run, rise, axis, mirrored } = Octant::of(z);
    let (binade, length) = (exponent_of(run), exponent_of(real::maximum(w.re.abs(), w.im.abs())) + 1);
    let (first, plus) = (Unsigned::<M>::of(0), Mask::<M>::constant(false));
    let [x, y, a, b, size, turns] = [(); 6].map(|()| Long::zero((length + 197) >> 6));
    x.set(digits_of(run, binade));
    y.set(digits_of(rise, binade));
    size.set(placed(binade, first));
    turns.set(placed(axis.convert(), Lane::of(-2)));
    Lane::repeat(
        [first + 1],
        |[place]| place.le(length + 62),
        |[place]| {
            a.set_product(&x, &x);
            b.set_product(&y, &y);
            y.set_product(&x, &y);
            // Judging by the whole parts alone keeps the magnitude from 1 to 3.
            let square = a.word(first) + b.word(first);
            let halvings = square.ge(4).select::<u64>(2, square >> 1);
            b.add(!plus, |at| a.word(at));
            let turned = !b.take_sign();
            a.set(y.shifted(-halvings + 1));
            b.set(b.shifted(-halvings));
            x.set(|at| turned.select(a.word(at), b.word(at)));
            y.set(|at| turned.select(b.word(at), a.word(at)));
            size.add(plus, placed(halvings, -place));
            turns.add(mirrored, placed(turned.select(1, 0), -place - 2));
            [place + 1]
        },
    );

    // log z / 2π is ±`size` ± i `turns`. Its product with w / 2^`length` goes to `x` + i `y`.
    let (shrinks, below) = (size.take_sign(), signbit(z.im));
    a.set(|at| Lane::lookup(&TURNS_PER_LN_2, at.convert()));
    size.set_product(&size, &a);
    for (sum, factors) in [(&x, [w.re, -w.im]), (&y, [w.im, w.re])] {
        sum.set(|_| first);
        for (factor, (part, negative)) in factors.into_iter().zip([(&size, shrinks), (&turns, below)]) {
            a.set(digits_of(factor, length));
            a.set_product(&a, part);
            sum.add(negative ^ signbit(factor), |at| a.word(at));
        }
    }
    let sign = x.take_sign().select::<f64>(-4.0, 4.0);
    let digits = x.shifted(length + 40);
    let coarse = x.reaches(-length + 10).select::<f64>(two_to(50), digits(first).convert());
    let growth = Wide::sum(coarse, digits(first + 1).convert::<f64>() * two_to(-64)).scaled(sign * two_to(-40));
    let (growth, phase) = (growth * Wide::constant(&HALF_PI), y.shifted(length)(first + 1));
    let right_angles = |bits: Unsigned<M>| bits.convert::<f64>() * two_to(-62);
    [growth.high, growth.low, right_angles(phase & -2048), right_angles(phase & 2047)]
}

/// w log z, for finite operands with z ≠ 0: its real part, and its imaginary part in right angles. Where `fine` does
/// not hold, it is good enough only for `f32`.
#[inline(always)]
fn exponent<M: Lanes>(z: Pair<M, f64>, w: Pair<M, f64>, ordinary: Mask<M>, fine: bool) -> [Wide<M, f64>; 2] {
    let (square, rescale) = squared_size(Wide::of(z.re), z.im);
    let log_size = square.ln_to(fine).scaled(Lane::of(0.5)) + Wide::constant(&LN_2) * rescale.exponent;
    let turn = argument(scaled(z, rescale.factor), fine);
    let growth = log_size * w.re + turn * Wide::constant(&HALF_PI) * -w.im;
    let phase = turn * w.re + log_size * Wide::constant(&TWO_OVER_PI) * w.im;

    let huge = ((w.re.abs() + w.im.abs()) * (log_size.high.abs() + 32.0)).gt(two_to(47));
    let [growth_high, growth_low, phase_high, phase_low] = (ordinary & huge).rare(
        [growth.high, growth.low, phase.high, phase.low],
        #[inline(always)]
        || {
            // Most such powers plainly overflow or vanish. The test is scaled, so that it does not overflow itself.
            let Pair { re, im } = scaled(w, Lane::of(two_to(-12)));
            let (a, b) = (log_size.rounded() * re, turn.rounded() * FRAC_PI_2 * im);
            let doubt = (a.abs() + b.abs()).fma(two_to(-48), (re.abs() + im.abs()) * two_to(-98));
            let (endless, known) = (Lane::<M, f64>::of(4096.0).times_sign_of(a - b), phase.rounded().is_finite());
            (a - b).abs().lt(doubt + 0.5).rare(
                [endless, Lane::of(0.0), phase.high.or_zero(known), phase.low.or_zero(known)],
                #[inline(always)]
                || long_exponent(z, w),
            )
        },
    );
    [Wide::sum(growth_high, growth_low), Wide::sum(within_a_turn(phase_high), within_a_turn(phase_low))]
}

#[inline(always)]
fn pow_of_doubles<M: Lanes>(z: Pair<M, f64>, w: Pair<M, f64>, fine: bool) -> Pair<M, f64> {
    let ordinary = isfinite(z) & !logical_not(z) & isfinite(w);
    let [growth, phase] = exponent(z, w, ordinary, fine);
    let shifted = phase.high + shifter::<f64>(0);
    let rest = Wide::sum(phase.high - (shifted - shifter::<f64>(0)), phase.low) * Wide::constant(&HALF_PI);
    let (sin, cos) = Angle { shifted, rest }.sin_cos();
    let size = Scaled::exp(growth);
    let common = Pair { re: size.times(cos + 0.0), im: size.times(sin + 0.0) };

    let vanishes = logical_not(z) & w.re.gt(0.0);
    let [re, im] = (!ordinary & !vanishes).rare(
        [common.re.or_zero(!vanishes), common.im.or_zero(!vanishes)],
        #[inline(always)]
        || {
            // A real exponent scales each part, so that an infinite base keeps its direction.
            let log = log(z);
            let power = exp(select(w.im.eq(0.0), scaled(log, w.re), multiply(w, log)));
            [power.re, power.im]
        },
    );
    Pair { re, im }
}

/// A number of right angles, less the nearest whole number of turns.
#[inline(always)]
fn within_a_turn<M: Lanes, T: Ieee>(right_angles: Lane<M, T>) -> Lane<M, T> {
    real::round(right_angles * 0.25).fma(-4.0, right_angles)
}

/// The powers 0, ½, 1 and 2 are what arithmetic gives, and other small whole ones are found by squaring.
#[inline(always)]
pub fn pow<M: Lanes, T: Ieee>(z: Pair<M, T>, w: Pair<M, T>) -> Pair<M, T> {
    let (base, exponent) =
        (Pair { re: z.re.convert(), im: z.im.convert() }, Pair { re: w.re.convert(), im: w.im.convert() });
    let power = pow_of_doubles::<M>(base, exponent, T::DOUBLE);
    let [re, im] = complex_squaring::takes(exponent).rare(
        [power.re, power.im],
        #[inline(always)]
        || {
            let (whole, is_safe) = complex_squaring::pow(base, exponent.re);
            let Pair { re, im } = select(is_safe, whole, power);
            [re, im]
        },
    );
    let (real, square) = (w.im.eq(0.0), plain_product(z, z));
    let [re, im] = (real & w.re.eq(0.5) & isfinite(z)).rare(
        [re.convert(), im.convert()],
        #[inline(always)]
        || {
            let Pair { re, im } = sqrt(z);
            [re, im]
        },
    );
    let power = Pair { re, im };
    let power = select(real & w.re.eq(2.0) & isfinite(square), square, select(real & w.re.eq(1.0), z, power));
    select(logical_not(w), one(), power)
}
