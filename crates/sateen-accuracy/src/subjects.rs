//! The functions that are measured, each with its bound and its reference.

use sateen_math::{Complex, DType, Op};

use crate::glibc::{self as c, Long};
use crate::power;

type Z = Complex<Long>;

/// What a function gives at −x, given what it gives at x.
#[derive(Clone, Copy, PartialEq)]
pub enum Parity {
    /// The same.
    Even,
    /// The negative.
    Odd,
    /// NaN, for any x > 0.
    Undefined,
    /// Something else.
    Neither,
}

/// The true value of a function, to at least 11 bits more than the values that are measured against it.
#[derive(Clone, Copy)]
pub enum Reference {
    /// Of one real operand: quickly for `f32`, and for `f64`.
    Unary(Parity, fn(f64) -> f64, fn(Long) -> Long),
    /// Of two real operands.
    Binary(fn(Long, Long) -> Long),
    /// Of one complex operand.
    Complex(fn(Z) -> Z),
    /// Of two complex operands.
    ComplexBinary(fn(Z, Z) -> Z),
}

/// A function of real or of complex numbers.
#[derive(Clone, Copy)]
pub struct Subject {
    /// The row of the table.
    pub op: Op,
    /// The largest error allowed, in units in the last place.
    pub bound: f64,
    /// The true value.
    pub reference: Reference,
}

impl Subject {
    /// Whether the operands are complex.
    pub fn is_complex(&self) -> bool {
        matches!(self.reference, Reference::Complex(_) | Reference::ComplexBinary(_))
    }

    /// The dtypes that the bound is for.
    pub fn dtypes(&self) -> [DType; 2] {
        if self.is_complex() { [DType::Complex64, DType::Complex128] } else { [DType::F32, DType::F64] }
    }

    /// The least magnitude at which the last place of a result is counted, where its first operand is `x`.
    #[inline]
    pub fn floor(&self, x: f64) -> f64 {
        match self.op {
            Op::Lgamma if x < 0.0 => 8.0,
            Op::LogAddExp => 1.0,
            _ => 0.0,
        }
    }

    /// Whether there is a true value where the first operand is `a`. The powers of a complex 0 are conventions.
    pub fn is_known(&self, a: Z) -> bool {
        !(self.op == Op::Pow && a.re.is_zero() && a.im.is_zero())
    }
}

macro_rules! subjects {
    ($($op:ident $bound:literal $kind:ident $reference:tt;)*) => {
        /// Every function that rounds, or that C defines.
        pub static SUBJECTS: &[Subject] = &[$(Subject { op: Op::$op, bound: $bound, reference: Reference::$kind $reference }),*];
    };
}

use Parity::{Even, Neither, Odd, Undefined};

subjects! {
    Exp 1.0 Unary(Neither, f64::exp, c::expl);
    Exp2 1.0 Unary(Neither, f64::exp2, c::exp2l);
    Expm1 2.0 Unary(Neither, f64::exp_m1, c::expm1l);
    Log 1.0 Unary(Undefined, f64::ln, c::logl);
    Log2 2.0 Unary(Undefined, f64::log2, c::log2l);
    Log10 2.0 Unary(Undefined, f64::log10, c::log10l);
    Log1p 2.0 Unary(Neither, f64::ln_1p, c::log1pl);
    Cbrt 2.0 Unary(Odd, f64::cbrt, c::cbrtl);
    Sin 2.0 Unary(Odd, f64::sin, c::sinl);
    Cos 2.0 Unary(Even, f64::cos, c::cosl);
    Tan 3.0 Unary(Odd, f64::tan, c::tanl);
    Asin 2.0 Unary(Odd, f64::asin, c::asinl);
    Acos 2.0 Unary(Neither, f64::acos, c::acosl);
    Atan 2.0 Unary(Odd, f64::atan, c::atanl);
    Sinh 2.0 Unary(Odd, f64::sinh, c::sinhl);
    Cosh 2.0 Unary(Even, f64::cosh, c::coshl);
    Tanh 2.0 Unary(Odd, f64::tanh, c::tanhl);
    Asinh 3.0 Unary(Odd, |x| c::asinh(x), c::asinhl);
    Acosh 3.0 Unary(Undefined, |x| c::acosh(x), c::acoshl);
    Atanh 3.0 Unary(Odd, |x| c::atanh(x), c::atanhl);
    Erf 2.0 Unary(Odd, |x| c::erf(x), c::erfl);
    Erfc 5.0 Unary(Neither, |x| c::erfc(x), c::erfcl);
    Lgamma 5.0 Unary(Neither, |x| c::lgamma(x).0, c::lgammal_r);
    Tgamma 5.0 Unary(Neither, gamma, c::tgammal);
    Sigmoid 3.0 Unary(Neither, |x| 1.0 / (1.0 + (-x).exp()), |x| long(1.0) / (long(1.0) + c::expl(-x)));
    Sqrt 0.5 Unary(Undefined, f64::sqrt, c::sqrtl);
    Reciprocal 0.5 Unary(Odd, f64::recip, |x| long(1.0) / x);
    Logb 0.0 Unary(Even, |x| c::logb(x), c::logbl);
    Ceil 0.0 Unary(Neither, f64::ceil, c::ceill);
    Floor 0.0 Unary(Neither, f64::floor, c::floorl);
    Trunc 0.0 Unary(Odd, f64::trunc, c::truncl);
    Round 0.0 Unary(Odd, f64::round_ties_even, c::rintl);
    RoundAway 0.0 Unary(Odd, f64::round, c::roundl);

    Pow 2.0 Binary(c::powl);
    Hypot 2.0 Binary(c::hypotl);
    Atan2 3.0 Binary(c::atan2l);
    LogAddExp 2.0 Binary(logaddexp);
    Remainder 0.5 Binary(remainder);
    FloorDivide 0.5 Binary(floor_divide);

    Multiply 8.0 ComplexBinary(multiply);
    Divide 8.0 ComplexBinary(divide);
    Pow 8.0 ComplexBinary(power::pow);
    Abs 2.0 Complex(|z| real(c::hypotl(z.re, z.im)));
    Sign 8.0 Complex(|z| if z.re.is_zero() && z.im.is_zero() { z } else { over(z, c::hypotl(z.re, z.im)) });
    Square 8.0 Complex(|z| multiply(z, z));
    Reciprocal 8.0 Complex(|z| divide(real(long(1.0)), z));
    Sqrt 8.0 Complex(c::csqrtl);
    Exp 8.0 Complex(c::cexpl);
    Exp2 8.0 Complex(power::exp2);
    Expm1 8.0 Complex(expm1);
    Log 8.0 Complex(c::clogl);
    Log2 8.0 Complex(|z| over(c::clogl(z), c::logl(long(2.0))));
    Log10 8.0 Complex(|z| over(c::clogl(z), c::logl(long(10.0))));
    Log1p 8.0 Complex(log1p);
    Sin 8.0 Complex(c::csinl);
    Cos 8.0 Complex(c::ccosl);
    Tan 8.0 Complex(c::ctanl);
    Asin 8.0 Complex(c::casinl);
    Acos 8.0 Complex(c::cacosl);
    Atan 8.0 Complex(c::catanl);
    Sinh 8.0 Complex(c::csinhl);
    Cosh 8.0 Complex(c::ccoshl);
    Tanh 8.0 Complex(c::ctanhl);
    Asinh 8.0 Complex(c::casinhl);
    Acosh 8.0 Complex(c::cacoshl);
    Atanh 8.0 Complex(c::catanhl);
}

fn long(x: f64) -> Long {
    Long::of(x)
}

fn real(re: Long) -> Z {
    Z { re, im: long(0.0) }
}

fn over(z: Z, divisor: Long) -> Z {
    Z { re: z.re / divisor, im: z.im / divisor }
}

/// Through the logarithm, which is several times faster than C's `tgamma` and good to 45 bits where `f32` holds it.
fn gamma(x: f64) -> f64 {
    if x < 0.0 && x == x.floor() {
        return f64::NAN;
    }
    let (log, sign) = c::lgamma(x);
    sign * log.exp()
}

fn logaddexp(a: Long, b: Long) -> Long {
    let (small, large) = if a.nearest() < b.nearest() { (a, b) } else { (b, a) };
    if !a.is_finite() && a.nearest() == b.nearest() { a } else { large + c::log1pl(c::expl(small - large)) }
}

fn remainder(a: Long, b: Long) -> Long {
    let rest = c::fmodl(a, b);
    match (rest.is_zero(), (rest.nearest() < 0.0) == (b.nearest() < 0.0)) {
        (true, _) => long(0f64.copysign(b.nearest())),
        (false, true) => rest,
        (false, false) => rest + b,
    }
}

fn floor_divide(a: Long, b: Long) -> Long {
    let quotient = a / b;
    if quotient.is_zero() || quotient.exponent() > 60 {
        return quotient;
    }
    let whole = c::rintl((a - remainder(a, b)) / b);
    if whole.is_zero() { long(0.0) } else { whole }
}

pub(crate) fn multiply(a: Z, b: Z) -> Z {
    Z { re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re }
}

fn divide(a: Z, b: Z) -> Z {
    if b.im.is_zero() { over(a, b.re) } else { over(multiply(a, Z { im: -b.im, ..b }), b.re * b.re + b.im * b.im) }
}

fn expm1(z: Z) -> Z {
    let (power, half) = (c::cexpl(z), c::sinl(z.im * long(0.5)));
    let near = c::expm1l(z.re) * c::cosl(z.im) - long(2.0) * half * half;
    Z { re: if z.re.exponent() < 0 { near } else { power.re - long(1.0) }, im: power.im }
}

fn log1p(z: Z) -> Z {
    let log = c::clogl(Z { re: z.re + long(1.0), im: z.im });
    let near = c::log1pl(z.re * (z.re + long(2.0)) + z.im * z.im) * long(0.5);
    Z { re: if z.re.exponent() < -1 && z.im.exponent() < -1 { near } else { log.re }, im: log.im }
}
