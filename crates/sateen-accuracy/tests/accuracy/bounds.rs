use std::sync::LazyLock;

use sateen_accuracy::error::{Format, single_error};
use sateen_accuracy::glibc::Long;
use sateen_accuracy::run::Runner;
use sateen_accuracy::subjects::{SUBJECTS, Subject};
use sateen_accuracy::sweep::{Findings, Sweep};
use sateen_engine::Isa;
use sateen_math::{Complex, DType, Op, Scalar};

pub fn sweep(subject: &Subject, dtype: DType) -> Sweep<'_> {
    static RUNNERS: LazyLock<Vec<Runner>> =
        LazyLock::new(|| Isa::present().iter().map(|isa| Runner::named(isa.name()).unwrap()).collect());
    Sweep { subject, dtype, runners: &RUNNERS, measure: true }
}

#[track_caller]
pub fn assert_within(subject: &Subject, findings: Findings, bound: f64) {
    assert!(findings.error <= bound, "{} is {} ULP off at {:?}", subject.op.name(), findings.error, findings.worst);
    assert_eq!(findings.difference, None, "{}", subject.op.name());
}

#[test]
fn a_seeded_sample_is_within_each_bound() {
    for subject in SUBJECTS {
        for dtype in subject.dtypes() {
            let sweep = sweep(subject, dtype);
            assert_within(subject, sweep.samples(20_000).unwrap(), subject.bound);
            if let Some(findings) = sweep.every_single(65_521) {
                assert_within(subject, findings.unwrap(), subject.bound);
            }
        }
    }
}

#[test]
fn atan_is_within_its_bound_where_its_terms_cancel_most() {
    let subject = SUBJECTS.iter().find(|subject| subject.op == Op::Atan).unwrap();
    let operand = Complex { re: 1.0029854761163484, im: 0.0 };
    assert_within(subject, sweep(subject, DType::F64).operands(0, &[[operand; 2]]).unwrap(), subject.bound);
}

#[test]
fn every_half_precision_input_is_within_one_ulp() {
    for dtype in [DType::F16, DType::BF16] {
        let value = |bits: u16| Scalar::from_bytes(dtype, &bits.to_le_bytes()).to::<Complex<f64>>();
        let all: Vec<_> = (0..=u16::MAX).map(|bits| [value(bits), value(bits.wrapping_mul(40_503))]).collect();
        for subject in SUBJECTS.iter().filter(|subject| !subject.is_complex()) {
            assert_within(subject, sweep(subject, dtype).operands(0, &all).unwrap(), subject.bound.min(1.0));
        }
    }
}

#[test]
fn half_precision_complex_results_are_within_one_ulp() {
    for subject in SUBJECTS.iter().filter(|subject| subject.is_complex()) {
        assert_within(subject, sweep(subject, DType::Complex32).samples(5_000).unwrap(), 1.0);
    }
}

#[test]
fn the_measure_counts_last_places_and_wrong_special_values() {
    let (single, double) = (Format::of(DType::F32), Format::of(DType::F64));
    for (result, truth, error) in [
        (1.0 + 3.0 * f32::EPSILON, 1.0, 3.0),
        (1.0, 1.0 - f64::from(f32::EPSILON), 2.0),
        (0.0, f64::from(1e-45f32) / 4.0, 0.25),
        (f32::INFINITY, f64::from(f32::MAX), 1.0),
        (f32::INFINITY, 1e60, 0.0),
        (f32::MAX, f64::INFINITY, f64::INFINITY),
        (0.0, -0.0, f64::INFINITY),
        (f32::NAN, 1.0, f64::INFINITY),
        (1.0, f64::NAN, f64::INFINITY),
    ] {
        assert_eq!(single_error(result, truth, 0.0), error);
        assert_eq!(single.real_error(result.into(), Long::of(truth), 0.0), error);
    }
    let just_over_one = Long::of(1.0) + Long::of(f64::EPSILON / 8.0);
    assert_eq!(double.real_error(1.0, just_over_one, 0.0), 0.125);
    let truth = Complex { re: Long::of(0.0), im: Long::of(1.0) };
    assert_eq!(double.complex_error(Complex { re: 3.0 * f64::EPSILON, im: 1.0 + 4.0 * f64::EPSILON }, truth), 5.0);
}
