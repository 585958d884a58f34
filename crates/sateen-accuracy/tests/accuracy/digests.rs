//! Computes a function's digest through the engine. The test of WebAssembly uses this too.

use sateen_engine::{Array, Device, Result, Rng, Term};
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

/// Whether a function has other bits on `device` than the committed ones.
pub fn differs(case: Case, device: &Device) -> bool {
    let digest = case.digest_with(|dtype| results(case, dtype, device).unwrap_or_else(|e| panic!("{case}: {e}")));
    case.committed() != Some(digest)
}
