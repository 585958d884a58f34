//! Results that must be exact, and special values that C leaves open or that the Array API standard sets otherwise.

use std::f64::consts::{FRAC_PI_2, PI};

use sateen_math::digests::operand;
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
fn powers_that_have_a_function_of_their_own_have_its_bits() {
    for (dtype, index) in [DType::F32, DType::F64].into_iter().flat_map(|dtype| (0..9999).map(move |i| (dtype, i))) {
        let x = Scalar::apply(Op::Abs, &[operand(dtype, 0, index)]).unwrap();
        for (y, op) in [(1.0, Op::Positive), (2.0, Op::Square), (-1.0, Op::Reciprocal), (0.5, Op::Sqrt)] {
            let power = Scalar::apply(Op::Pow, &[x, Scalar::new(y).cast(dtype)]);
            assert_eq!(format!("{power:?}"), format!("{:?}", Scalar::apply(op, &[x])), "{x:?} to the power {y}");
        }
    }
}

#[test]
fn small_powers_keep_the_special_values_of_c() {
    for y in (1..=66).map(|halves| f64::from(halves) / 2.0) {
        let (sign, whole) = (if y % 2.0 == 1.0 { -1.0 } else { 1.0 }, y.fract() == 0.0);
        for (x, power) in [(0.0, 0.0), (-0.0, 0.0 * sign), (INF, INF), (-INF, INF * sign), (1.0, 1.0), (NAN, NAN)] {
            real(Op::Pow, &[x, y], power);
            real(Op::Pow, &[x, -y], 1.0 / power);
            real(Op::Pow, &[x, 0.0], 1.0);
        }
        real(Op::Pow, &[-1.0, y], if whole { sign } else { NAN });
        real(Op::Pow, &[4.0, -y], 1.0 / (1u128 << (2.0 * y) as u32) as f64);
    }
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

/// The values are mpmath's, at 3,000 bits.
#[test]
fn complex_powers_keep_their_bound_up_to_the_largest_exponent() {
    let check = |dtype, epsilon: f64, case: [(f64, f64); 3]| {
        let [z, w, truth] = case.map(|(re, im)| Scalar::new(Complex { re, im }).cast(dtype));
        let [got, truth] = [Scalar::apply(Op::Pow, &[z, w]).unwrap(), truth].map(Scalar::to::<Complex<f64>>);
        let error = (got.re - truth.re).hypot(got.im - truth.im) / truth.re.hypot(truth.im);
        assert!(error < 4.0 * epsilon, "{z:?} to the power {w:?} gave {got:?}");
    };
    for case in [
        [(0.6, 0.8), (1048576.5, 0.0), (-0.22884085014464914, -0.9734638490214418)],
        [(0.6, 0.8), (3000000000000.0, 0.0), (-0.30810355104707277, 0.951422848932176)],
        [(0.6, 0.8), (10000000000000.0, 0.0), (-0.49727330560901495, 0.8678498990958892)],
        [(-0.28, 0.96), (-1e18, 2.0), (9137510923.08865, -294145499.2113574)],
        [(3.0, 0.0), (0.0, 1e17), (0.8085497906879988, -0.5884277661517965)],
        [(3.0, 0.0), (0.5, 1.7e308), (0.2675395386493562, 1.7112634499863806)],
        [(5e-324, 0.0), (-0.0, -1e300), (-0.095100008667376, 0.9954677234101892)],
        [(-1.0, 1e-150), (1e300, 0.0), (1.3382219645129814, -0.9630388373030768)],
        [(1e-160, -1.0), (-1.5e308, 1.0), (2.9403651949518563, -3.8072227611554714)],
        [(1.0, 3e-308), (0.0, 1e308), (0.04978706836786393, 2.24041807655388e-309)],
        [(3.0, -4.0), (9.272952180016122e16, -1.6094379124341002e17), (-3594.528847456902, 1234.3810644679925)],
    ] {
        check(DType::Complex128, f64::EPSILON, case);
    }
    for case in [
        [(0.6, 0.8), (1e08, 0.0), (-9.657826, -4.945075)],
        [(3.0, 0.0), (0.0, 1e12), (0.5673959, -0.8234451)],
        [(3.0, 0.0), (0.0, 1e14), (0.8250614, -0.56504315)],
        [(0.1, 0.0), (2.0, -3e38), (0.008714659, 0.004904562)],
        [(-1.0, 1e-19), (3e38, 0.0), (2.0835655, 3.9679072)],
    ] {
        check(DType::Complex64, f32::EPSILON.into(), case);
    }
}

#[test]
fn huge_complex_powers_on_the_axes_are_exact() {
    complex(Op::Pow, &[(0.0, -1.0), (1e30, 0.0)], (1.0, 0.0));
    complex(Op::Pow, &[(-2.0, 0.0), (1e30, 0.0)], (INF, 0.0));
    complex(Op::Pow, &[(1.0, 0.0), (-1e30, 1e38)], (1.0, 0.0));
    let pow = |z: Complex<f64>, re: f64| apply::<_, Complex<f64>>(Op::Pow, &[z, Complex::new(re, 0.0)]);
    assert_eq!(pow(Complex::new(0.0, 1.0), 2f64.powi(53) - 1.0), Complex::new(0.0, -1.0));
    assert_eq!(pow(Complex::new(-1.0, 0.0), f64::MAX), Complex::new(1.0, 0.0));
    assert_eq!(pow(Complex::new(-0.5, 0.0), f64::MAX), Complex::new(0.0, 0.0));
}
