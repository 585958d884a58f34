//! Every function on every dtype, through the engine, against the committed digests.

use rayon::prelude::*;
use sateen_engine::{Array, Device, Isa, Result, Rng, Term};
use sateen_math::digests::{Case, SAMPLES};
use sateen_math::{DType, Distribution, Scalar};

fn draw(distribution: Distribution, device: &Device) -> Result<Term> {
    let mut state = Rng::new(Case::SEED).to_bytes();
    *state.last_chunk_mut().unwrap() = Case::DRAW.to_le_bytes();
    let (rng, zero, one) = (Rng::from_bytes(&state)?, Term::scalar(0u64), Term::scalar(1u64));
    match distribution {
        Distribution::Bits => rng.integers(&zero, &Term::scalar(u64::MAX), &[SAMPLES], DType::U64, device),
        Distribution::UniformF32 => rng.uniform(&zero, &one, &[SAMPLES], DType::F32, device),
        Distribution::UniformF64 => rng.uniform(&zero, &one, &[SAMPLES], DType::F64, device),
        Distribution::NormalF32 => rng.normal(&zero, &one, &[SAMPLES], DType::F32, device),
        Distribution::NormalF64 => rng.normal(&zero, &one, &[SAMPLES], DType::F64, device),
    }
}

fn results(case: Case, dtype: DType, device: &Device) -> Result<Vec<Scalar>> {
    let column = |position| {
        let element = |index| case.operand(dtype, position, index).to_bytes().into_iter().take(dtype.size());
        let bytes: Vec<u8> = (0..SAMPLES).flat_map(element).collect();
        Array::from_bytes(&bytes, &[SAMPLES], dtype, device).map(|array| array.term())
    };
    let term = match case {
        Case::Op(op) => Term::apply(op, &[&column(0)?, &column(1)?, &column(2)?][..op.arity()]),
        Case::Cast(to) => column(0)?.cast(to),
        Case::Draw(distribution) => draw(distribution, device),
    };
    let array = term?.eval()?;
    let element = |bytes| Scalar::from_bytes(array.dtype(), bytes);
    Ok(array.with_bytes(<[u8]>::to_vec)?.chunks(array.dtype().size()).map(element).collect())
}

fn assert_committed(name: &str, device: &Device) {
    let differs = |case: &Case| {
        let digest = case.digest_with(|dtype| results(*case, dtype, device).unwrap_or_else(|e| panic!("{case}: {e}")));
        case.committed() != Some(digest)
    };
    let cases: Vec<Case> = Case::all().collect();
    let differing: Vec<String> = cases.into_par_iter().filter(differs).map(|case| case.to_string()).collect();
    assert!(differing.is_empty(), "on {name}, the bits of {differing:?} differ from digests.txt");
}

#[test]
fn every_instruction_set_computes_the_committed_bits() {
    for isa in Isa::present() {
        assert_committed(isa.name(), &Device::cpu_with(isa, 1).unwrap());
    }
}

#[test]
fn the_gpu_computes_the_committed_bits() {
    match Device::cuda(0) {
        Ok(device) => assert_committed("cuda", &device),
        Err(error) if std::env::var_os("SATEEN_REQUIRE_CUDA").is_some_and(|value| value == "1") => panic!("{error}"),
        Err(error) => eprintln!("skipped: {error}"),
    }
}
