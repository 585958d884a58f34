//! The GNU C library's functions on `double`, and on x86's `long double` with its 64-bit significand.
#![allow(unsafe_code)]

use std::arch::asm;
use std::ops::{Add, Div, Mul, Neg, Sub};

use sateen_math::Complex;

/// A `long double`, as it lies in memory.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(16))]
pub struct Long {
    significand: u64,
    sign_and_exponent: u16,
}

/// Runs x87 instructions that read `{a}` and `{b}`, write `{out}`, and leave the register stack empty.
macro_rules! x87 {
    ($out:ident <- $($instruction:literal),+; $($name:ident = $value:expr),+) => {
        // SAFETY: the instructions touch only the operands, each at its own size, and the declared registers.
        unsafe {
            asm!($($instruction),+, $($name = in(reg) &$value),+, out = in(reg) &mut $out,
                out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _, options(nostack));
        }
    };
}

impl Long {
    /// The same value.
    pub fn of(value: f64) -> Long {
        let mut out = Long::default();
        x87!(out <- "fld qword ptr [{a}]", "fstp tbyte ptr [{out}]"; a = value);
        out
    }

    /// The nearest `f64`.
    pub fn nearest(self) -> f64 {
        let mut out = 0f64;
        x87!(out <- "fld tbyte ptr [{a}]", "fstp qword ptr [{out}]"; a = self);
        out
    }

    /// 2^`exponent`.
    pub fn power_of_two(exponent: i32) -> Long {
        Long { significand: 1 << 63, sign_and_exponent: (exponent + 16383) as u16 }
    }

    /// ⌊log₂ |self|⌋: −16383 for zero, and 16384 if the value is not finite.
    pub fn exponent(self) -> i32 {
        i32::from(self.sign_and_exponent & 0x7fff) - 16383
    }

    /// Whether the value is exactly ±0.
    pub fn is_zero(self) -> bool {
        self.significand == 0
    }

    /// Whether the value is neither infinite nor NaN.
    pub fn is_finite(self) -> bool {
        self.exponent() < 16384
    }
}

impl Neg for Long {
    type Output = Long;
    fn neg(self) -> Long {
        Long { sign_and_exponent: self.sign_and_exponent ^ 0x8000, ..self }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $instruction:literal),*) => {$(
        impl $trait for Long {
            type Output = Long;
            fn $method(self, other: Long) -> Long {
                let mut out = Long::default();
                x87!(out <- "fld tbyte ptr [{b}]", "fld tbyte ptr [{a}]", $instruction, "fstp tbyte ptr [{out}]",
                    "fstp st(0)"; a = self, b = other);
                out
            }
        }
    )*};
}

operators!(Add add "fadd st, st(1)", Sub sub "fsub st, st(1)", Mul mul "fmul st, st(1)", Div div "fdiv st, st(1)");

/// Calls a C function of up to four `long double`s, which Rust has no type for, and gives one or two of them.
///
/// # Safety
/// `function` must take no other arguments but a pointer to an `int` that it may write, and must return a complex
/// number exactly if `complex` holds.
unsafe fn call(function: unsafe extern "C" fn(), operands: &[Long], complex: bool) -> Complex<Long> {
    let (mut values, mut sign) = ([Long::default(); 4], 0i32);
    values[..operands.len()].copy_from_slice(operands);
    // SAFETY: the System V convention passes these arguments on the aligned stack and returns them in st(0) and st(1).
    // The callee keeps r12 and r13.
    unsafe {
        asm!(
            "sub rsp, 64",
            "movaps xmm0, [r12]", "movaps xmm1, [r12 + 16]", "movaps xmm2, [r12 + 32]", "movaps xmm3, [r12 + 48]",
            "movaps [rsp], xmm0", "movaps [rsp + 16], xmm1", "movaps [rsp + 32], xmm2", "movaps [rsp + 48], xmm3",
            "call rax",
            "add rsp, 64",
            "fstp tbyte ptr [r12]",
            "test r13, r13",
            "jz 2f",
            "fstp tbyte ptr [r12 + 16]",
            "2:",
            in("rax") function, in("rdi") &mut sign, in("r12") &mut values, in("r13") u64::from(complex),
            clobber_abi("C"),
        );
    }
    Complex { re: values[0], im: values[1] }
}

macro_rules! functions {
    ($($name:ident),*: $operands:tt -> $result:ty = $parts:tt, $complex:literal, $pick:expr) => {
        $(functions!(@one $name $operands -> $result = $parts, $complex, $pick);)*
    };
    (@one $name:ident $operands:tt -> $result:ty = $parts:tt, $complex:literal, $pick:expr) => {
        #[doc = concat!("C's `", stringify!($name), "`.")]
        pub fn $name $operands -> $result {
            unsafe extern "C" {
                fn $name();
            }
            // SAFETY: this is the function's signature in C.
            $pick(unsafe { call($name, &$parts, $complex) })
        }
    };
}

fn first(z: Complex<Long>) -> Long {
    z.re
}

functions!(expl, exp2l, expm1l, logl, log2l, log10l, log1pl, logbl, sqrtl, cbrtl, sinl, cosl, tanl, asinl, acosl, atanl,
    sinhl, coshl, tanhl, asinhl, acoshl, atanhl, erfl, erfcl, tgammal, ceill, floorl, truncl, rintl, roundl,
    lgammal_r: (x: Long) -> Long = [x], false, first);
functions!(powl, hypotl, atan2l, fmodl: (a: Long, b: Long) -> Long = [a, b], false, first);
functions!(csqrtl, cexpl, clogl, csinl, ccosl, ctanl, casinl, cacosl, catanl, csinhl, ccoshl, ctanhl, casinhl, cacoshl,
    catanhl: (z: Complex<Long>) -> Complex<Long> = [z.re, z.im], true, std::convert::identity);
functions!(cpowl: (z: Complex<Long>, w: Complex<Long>) -> Complex<Long> = [z.re, z.im, w.re, w.im], true,
    std::convert::identity);

unsafe extern "C" {
    /// C's `erf`.
    pub safe fn erf(x: f64) -> f64;
    /// C's `erfc`.
    pub safe fn erfc(x: f64) -> f64;
    /// C's `logb`.
    pub safe fn logb(x: f64) -> f64;
    /// C's `asinh`.
    pub safe fn asinh(x: f64) -> f64;
    /// C's `acosh`.
    pub safe fn acosh(x: f64) -> f64;
    /// C's `atanh`.
    pub safe fn atanh(x: f64) -> f64;
    safe fn lgamma_r(x: f64, sign: &mut i32) -> f64;
}

/// ln |Γ(x)|, and the sign of Γ(x).
pub fn lgamma(x: f64) -> (f64, f64) {
    let mut sign = 0;
    (lgamma_r(x, &mut sign), f64::from(sign))
}
