//! The special values and branch cuts of C's Annexes F and G.

use sateen_accuracy::glibc::Long;
use sateen_accuracy::subjects::{Reference, SUBJECTS};
use sateen_math::{Complex, DType, Op, Scalar};

use crate::bounds::{assert_within, sweep};

fn signed_pairs(sizes: &[f64]) -> Vec<(f64, f64)> {
    let values = || sizes.iter().flat_map(|&size| [size, -size]);
    values().flat_map(|a| values().map(move |b| (a, b))).collect()
}

#[test]
fn real_special_values_are_those_of_annex_f() {
    let ends = [5e-324, 1e-45, 6e-8, f64::MIN_POSITIVE, 65504.0, f32::MAX.into(), f64::MAX, f64::INFINITY, f64::NAN];
    let pairs = signed_pairs(&[&[0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 16_777_215.0][..], &ends].concat());
    let operands: Vec<_> = pairs.into_iter().map(|(a, b)| [a, b].map(|re| Complex { re, im: 0.0 })).collect();
    for subject in SUBJECTS.iter().filter(|subject| !subject.is_complex()) {
        for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64] {
            assert_within(subject, sweep(subject, dtype).operands(0, &operands).unwrap(), subject.bound);
        }
    }
}

/// Whether Annex G leaves the sign of this part open, or the Array API standard sets it otherwise.
fn sign_is_open(op: Op, (x, y): (f64, f64), imaginary: bool) -> bool {
    match op {
        Op::Exp | Op::Expm1 => x.is_infinite() && !y.is_finite(),
        Op::Sinh => !imaginary && !y.is_finite(),
        Op::Cosh => imaginary && !(x * y).is_finite() && (x.is_nan() || !y.is_finite()),
        Op::Tanh => imaginary && x.is_infinite(),
        Op::Sin => sign_is_open(Op::Sinh, (y, x), !imaginary),
        Op::Cos => sign_is_open(Op::Cosh, (y, x), imaginary),
        Op::Tan => sign_is_open(Op::Tanh, (y, x), !imaginary),
        Op::Sqrt | Op::Asin | Op::Acos | Op::Acosh | Op::Atan => imaginary && y.is_nan(),
        Op::Asinh | Op::Atanh => !imaginary && x.is_nan(),
        _ => false,
    }
}

#[test]
fn complex_special_values_and_cuts_are_those_of_annex_g() {
    let mut faults = Vec::new();
    // C has none of these, and their references are right for finite operands only.
    let defined = |op| !matches!(op, Op::Sign | Op::Square | Op::Reciprocal | Op::Exp2);
    for subject in SUBJECTS.iter().filter(|subject| defined(subject.op)) {
        let Reference::Complex(truth) = subject.reference else { continue };
        for (x, y) in signed_pairs(&[0.0, 0.5, 1.0, 2.0, 4.0, f64::INFINITY, f64::NAN]) {
            if subject.op == Op::Expm1 && x == 0.0 && y == 0.0 {
                continue;
            }
            let truth = truth(Complex { re: Long::of(x), im: Long::of(y) });
            for dtype in subject.dtypes() {
                let z = Scalar::new(Complex { re: x, im: y }).cast(dtype);
                let got: Complex<f64> = Scalar::apply(subject.op, &[z]).unwrap().to();
                for (got, truth, imaginary) in [(got.re, truth.re.nearest(), false), (got.im, truth.im.nearest(), true)]
                {
                    let size = got.abs() == truth.abs() || (got.abs() / truth.abs() - 1.0).abs() < 1e-5;
                    let sign = got.signum() == truth.signum() || sign_is_open(subject.op, (x, y), imaginary);
                    if !(size && sign || got.is_nan() && truth.is_nan()) {
                        faults.push(format!("{} of {z:?} has {got} for {truth}", subject.op.name()));
                    }
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
