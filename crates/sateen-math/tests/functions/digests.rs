use sateen_math::digests::{self, Case};
use sateen_math::{Complex, DType, Op, Scalar};

#[test]
fn this_target_computes_the_committed_bits() {
    let differing: Vec<String> = digests::mismatches().map(|case| case.to_string()).collect();
    assert!(differing.is_empty(), "the bits of {differing:?} differ from digests.txt");
    assert_eq!(digests::FILE.lines().count(), Case::all().count());
}

#[test]
fn a_digest_tells_zeros_and_positions_apart_but_not_nans() {
    let of = |position, x: f32| digests::digest_of(position, Scalar::new(x));
    assert_ne!(of(0, 0.0), of(0, -0.0));
    assert_ne!(of(0, 1.0), of(1, 1.0));
    assert_ne!(of(0, f32::NAN), of(0, f32::INFINITY));
    assert_eq!(of(0, f32::NAN), of(0, f32::from_bits(0xff80_0001)));
}

#[test]
fn no_result_depends_on_the_sign_or_payload_of_a_nan() {
    let nans = [0x7ff8 << 48, 0xfff8 << 48, u64::MAX, 0x7ffa_5a5a_e000_0001].map(f64::from_bits);
    let values = [f64::NAN, 0.0, -0.0, 1.0, -2.5, f64::INFINITY, f64::NEG_INFINITY];
    for dtype in [DType::F32, DType::F64, DType::Complex64, DType::Complex128] {
        for &op in Op::ALL.iter().filter(|op| op.takes(dtype)) {
            for choice in
                0..values.len().pow(if dtype.is_complex() { 2 * op.arity().min(2) } else { op.arity() } as u32)
            {
                let digests = nans.map(|nan| {
                    let mut parts = (0..).map(|place| values[choice / values.len().pow(place) % values.len()]);
                    let mut part = || parts.next().filter(|x| !x.is_nan()).unwrap_or(nan);
                    let mut operand = || Complex { re: part(), im: if dtype.is_complex() { part() } else { 0.0 } };
                    let operands: Vec<Scalar> = (0..op.arity()).map(|_| Scalar::new(operand()).cast(dtype)).collect();
                    digests::digest_of(0, Scalar::apply(op, &operands).unwrap())
                });
                assert_eq!(digests, [digests[0]; 4], "{} on {dtype}, choice {choice}", op.name());
            }
        }
    }
}
