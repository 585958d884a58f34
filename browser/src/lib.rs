//! Checks every function against the committed digests, and runs k-means, in WebAssembly.

#[path = "../../crates/sateen-accuracy/tests/accuracy/digests.rs"]
mod digests;
#[allow(dead_code)]
#[path = "../../crates/sateen/examples/kmeans.rs"]
mod kmeans;

use sateen::prelude::*;
use sateen_math::digests::Case;

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    fn print(text: *const u8, length: usize);
}

fn say(line: &str) {
    // SAFETY: the host only reads these bytes.
    unsafe { print(line.as_ptr(), line.len()) }
}

/// Prints the digest of the digits' centres as the example does. Any failure is printed, and then traps.
#[unsafe(no_mangle)]
pub extern "C" fn check() {
    std::panic::set_hook(Box::new(|panic| say(&panic.to_string())));
    let differing: Vec<Case> = Case::all().filter(|&case| digests::differs(case, &Device::cpu())).collect();
    assert!(differing.is_empty(), "the bits of {differing:?} differ from digests.txt");
    say(&format!("all {} functions have the committed bits", Case::all().count()));
    say(&format!("digest {:016x}", centres_of_digits().unwrap()));

    // What this build leaves out is an error, and not a trap.
    assert_eq!(Device::all(), [Device::best()]);
    assert!(Device::cuda(0).unwrap_err().to_string().contains("without its feature `cuda`"));
    assert!(DynTensor::decode(b"PK\x03\x04").unwrap_err().to_string().contains("without its feature `archives`"));
    assert!(DynTensor::load("digits.npy").is_err());
}

fn centres_of_digits() -> sateen::Result<u64> {
    let points = DynTensor::decode(include_bytes!("../../crates/sateen/examples/data/digits.npy"))?.cast().eval()?;
    let mut clusters = kmeans::Clusters::new(&points, 10)?;
    while clusters.iterate(&points)? {}
    clusters.centres.digest()
}
