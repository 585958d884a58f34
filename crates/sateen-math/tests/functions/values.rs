//! Results that must be exact, and special values that C leaves open or that the Array API standard sets otherwise.

use std::f64::consts::{FRAC_PI_2, PI};

use sateen_math::{Complex, DType, Op, Scalar};

use crate::apply;

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// Asserts the bits of a result in single and in double precision.
#[track_caller]
fn check_as(dtypes: [DType; 2], op: Op, operands: &[(f64, f64)], expected: (f64, f64)) {
    let scalar = |(re, im), dtype| Scalar::new(Complex { re, im }).cast(dtype);
    for dtype in dtypes {
        let operands: Vec<Scalar> = operands.iter().map(|&x| scalar(x, dtype)).collect();
        let (got, expected) = (Scalar::apply(op, &operands).unwrap(), scalar(expected, op.result(dtype).unwrap()));
        assert_eq!(format!("{got:?}"), format!("{expected:?}"), "{} of {operands:?}", op.name());
    }
}

#[track_caller]
fn real(op: Op, operands: &[f64], expected: f64) {
    let operands: Vec<_> = operands.iter().map(|&x| (x, 0.0)).collect();
    check_as([DType::F32, DType::F64], op, &operands, (expected, 0.0));
}

#[track_caller]
fn complex(op: Op, operands: &[(f64, f64)], expected: (f64, f64)) {
    check_as([DType::Complex64, DType::Complex128], op, operands, expected);
}

#[test]
fn results_that_are_floats_come_out_exactly() {
    for n in (1..=255).map(f64::from) {
        real(Op::Cbrt, &[-n * n * n], -n);
        real(Op::Pow, &[-n, 3.0], -n * n * n);
        real(Op::Pow, &[n * n, 0.5], n);
        real(Op::Pow, &[n / 7.0, 1.0], n / 7.0);
        real(Op::Hypot, &[3.0 * n, 4.0 * n], 5.0 * n);
    }
    for n in -149..128 {
        let (exponent, power) = (f64::from(n), 2f64.powi(n));
        real(Op::Exp2, &[exponent], power);
        real(Op::Pow, &[2.0, exponent], power);
        real(Op::Log2, &[power], exponent);
    }
    let (mut power, mut factorial) = (1.0, 1.0);
    for n in (1..=14).map(f64::from) {
        real(Op::Tgamma, &[n], factorial);
        (power, factorial) = (power * 10.0, factorial * n);
        real(Op::Log10, &[power], n);
        assert_eq!(apply::<_, f64>(Op::Pow, &[10.0, n]), power);
    }
    for (op, x, y) in [(Op::Exp, 0.0, 1.0), (Op::Cos, 1e-9, 1.0), (Op::Sin, FRAC_PI_2, 1.0), (Op::Cos, PI, -1.0)] {
        real(op, &[x], y);
    }
    for (op, x, y) in [(Op::Erf, 7.0, 1.0), (Op::Erfc, 0.0, 1.0), (Op::Tanh, -30.0, -1.0), (Op::Sigmoid, 0.0, 0.5)] {
        real(op, &[x], y);
    }
}

#[test]
fn zeros_and_nans_keep_the_standards_rules() {
    real(Op::Minimum, &[0.0, -0.0], -0.0);
    real(Op::Maximum, &[-0.0, 0.0], 0.0);
    for operands in [[NAN, 1.0, 2.0], [1.0, NAN, 2.0], [1.0, 0.0, NAN]] {
        real(Op::Clip, &operands, NAN);
    }
    for (x, sign) in [(-0.0, 0.0), (NAN, NAN), (-INF, -1.0), (1e-44, 1.0)] {
        real(Op::Sign, &[x], sign);
    }
    real(Op::CopySign, &[-2.0, -NAN], 2.0);
    real(Op::CopySign, &[2.0, -0.0], -2.0);
    real(Op::SignBit, &[-0.0], 1.0);
    real(Op::SignBit, &[-NAN], 0.0);
    real(Op::NextAfter, &[0.0, -0.0], -0.0);
    assert_eq!(apply::<_, f32>(Op::NextAfter, &[0.0f32, -1.0]), -1e-45);
    assert_eq!(apply::<_, f64>(Op::NextAfter, &[-INF, 0.0]), f64::MIN);
    real(Op::LogicalAnd, &[NAN, -1.0], 1.0);
    real(Op::LogicalNot, &[-0.0], 1.0);
    real(Op::OneMinus, &[1.0], 0.0);
}

#[test]
fn division_with_infinities_follows_the_array_api() {
    real(Op::FloorDivide, &[INF, 2.0], INF);
    real(Op::FloorDivide, &[1.0, -INF], -0.0);
    real(Op::Remainder, &[1.0, -INF], -INF);
    real(Op::Remainder, &[-4.0, 2.0], 0.0);
    real(Op::FloorDivide, &[1.0, 0.1], 9.0);
}

#[test]
fn fast_activations_are_their_formulas() {
    for x in (-40..=40).map(|i| i as f32 * 0.19) {
        let rough = |x: f32| x * (27.0 + x * x) / (27.0 + 9.0 * (x * x));
        assert_eq!(apply::<_, f32>(Op::FastTanh, &[x]), rough(x.clamp(-3.0, 3.0)));
        assert_eq!(apply::<_, f32>(Op::FastSigmoid, &[x]), 0.5 * rough((0.5 * x).clamp(-3.0, 3.0)) + 0.5);
    }
}

#[test]
fn complex_arithmetic_keeps_infinities() {
    complex(Op::Multiply, &[(INF, INF), (1.0, 0.0)], (INF, INF));
    complex(Op::Multiply, &[(INF, NAN), (1.0, -1.0)], (INF, -INF));
    complex(Op::Multiply, &[(NAN, 1.0), (1.0, 1.0)], (NAN, NAN));
    complex(Op::Divide, &[(1.0, -1.0), (0.0, 0.0)], (INF, -INF));
    complex(Op::Divide, &[(0.0, 0.0), (0.0, 0.0)], (NAN, NAN));
    complex(Op::Divide, &[(INF, INF), (2.0, 0.0)], (INF, INF));
    complex(Op::Divide, &[(3.0, 1.0), (INF, INF)], (0.0, -0.0));
    complex(Op::Divide, &[(INF, 1.0), (INF, 1.0)], (NAN, NAN));
    complex(Op::Abs, &[(NAN, -INF)], (INF, 0.0));
    complex(Op::Sign, &[(-0.0, 0.0)], (0.0, 0.0));
    complex(Op::Sign, &[(-INF, 2.0)], (-1.0, 0.0));
    complex(Op::Sign, &[(INF, NAN)], (NAN, NAN));
    complex(Op::IsInf, &[(NAN, INF)], (1.0, 0.0));
    complex(Op::IsNan, &[(INF, NAN)], (1.0, 0.0));
    complex(Op::Round, &[(2.5, -0.5)], (2.0, -0.0));
    assert_eq!(apply::<_, Complex<f32>>(Op::Square, &[Complex::new(1e30f32, 1e30)]), Complex::new(0.0, f32::INFINITY));
}

#[test]
fn complex_powers_on_the_axes_are_exact() {
    complex(Op::Pow, &[(0.0, 1.0), (3.0, 0.0)], (0.0, -1.0));
    complex(Op::Pow, &[(-4.0, 0.0), (0.5, 0.0)], (0.0, 2.0));
    complex(Op::Pow, &[(-4.0, -0.0), (0.5, 0.0)], (0.0, -2.0));
    complex(Op::Pow, &[(1.0, 1.0), (8.0, 0.0)], (16.0, 0.0));
    complex(Op::Pow, &[(1.0, 2.0), (2.0, 0.0)], (-3.0, 4.0));
    complex(Op::Pow, &[(0.0, 0.0), (0.5, 3.0)], (0.0, 0.0));
    complex(Op::Pow, &[(NAN, 0.0), (0.0, 0.0)], (1.0, 0.0));
    complex(Op::Pow, &[(INF, 0.0), (3.0, 0.0)], (INF, 0.0));
    complex(Op::Pow, &[(2.0, 0.0), (NAN, 0.0)], (NAN, NAN));
}

#[test]
fn complex_special_values_follow_the_array_api() {
    complex(Op::Tanh, &[(INF, 2.0)], (1.0, 0.0));
    complex(Op::Expm1, &[(-0.0, 0.0)], (0.0, 0.0));
    complex(Op::Expm1, &[(-INF, 4.0)], (-1.0, -0.0));
    complex(Op::Acosh, &[(0.0, NAN)], (NAN, FRAC_PI_2));
}

/// The values are mpmath's.
#[test]
fn complex_functions_keep_small_parts_and_large_angles() {
    let check = |op, operands: &[(f64, f64)], (re, im): (f64, f64)| {
        let operands: Vec<_> = operands.iter().map(|&(re, im)| Complex { re, im }).collect();
        let got: Complex<f64> = apply(op, &operands);
        let error = (got.re / re - 1.0).abs().max((got.im / im - 1.0).abs());
        assert!(error < 8.0 * f64::EPSILON, "{} of {operands:?} gave {got:?}", op.name());
    };
    check(Op::Log1p, &[(-3.0 * 2f64.powi(-56), 2f64.powi(-30))], (-4.119968255444917e-17, 9.313225746154785e-10));
    check(Op::Log1p, &[(2f64.powi(-70), 2f64.powi(-60))], (8.470329472543007e-22, 8.673617379884035e-19));
    check(Op::Exp2, &[(0.0, 1000000.5)], (0.6140742072502761, -0.7892482929914673));
    check(Op::Exp2, &[(0.0, 2f64.powi(100))], (-0.5552362092376004, 0.8316927028364861));
    check(Op::Exp2, &[(0.0, 2f64.powi(1000))], (-0.03778706504265101, 0.9992858138267863));
    check(Op::Pow, &[(0.6, 0.8), (4000.5, 0.0)], (-0.8384277821252312, 0.5450127100910066));
    check(Op::Pow, &[(3.0, -4.0), (0.25, 300.0)], (3.4929799710759733e+120, -9.138878909775276e+120));
    check(Op::Pow, &[(1e-200, 2e-200), (0.0, 10.0)], (-8.752278078810477e-06, 1.285231927149103e-05));
}
