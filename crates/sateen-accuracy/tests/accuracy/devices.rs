//! Every function on every dtype, through the engine, against the committed digests.

use rayon::prelude::*;
use sateen_engine::{Device, Isa};
use sateen_math::digests::Case;

use crate::digests;

fn assert_committed(name: &str, device: &Device) {
    let differs = |case: &Case| digests::differs(*case, device);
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
