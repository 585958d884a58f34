//! What the first release stored, which every later one must read alike.

use sateen::prelude::*;
use sateen::{ErrorKind, Result, fixed};

use crate::assert_refused;

/// The seed 7 after two draws.
const STATE: &[u8] = include_bytes!("fixtures/generator_1.bin");

#[test]
fn a_generator_state_of_version_1_goes_on_with_its_draws() -> Result<()> {
    const NEXT: [u32; 3] = [3654806341, 955157873, 3144359755];
    assert_eq!(Rng::from_bytes(STATE)?.integers::<u32>(.., [3], &Device::cpu()).to_vec()?, NEXT);
    let small: fixed::Vector<u32, 3> = fixed::Rng::from_bytes(STATE).unwrap().integers(..).unwrap();
    assert_eq!(small.to_array(), NEXT);
    Ok(())
}

#[test]
fn a_generator_state_of_a_later_version_is_refused() {
    let later = [&STATE[..7], &[2], &STATE[8..]].concat();
    assert_refused(Rng::from_bytes(&later), ErrorKind::Format, "version 2, which needs a newer Sateen");
    assert!(fixed::Rng::from_bytes(&later).is_err());
}

#[cfg(feature = "serde")]
#[test]
fn serde_reads_and_writes_version_1() -> Result<()> {
    let text = include_str!("fixtures/serde_1.json").trim_end();
    let (x, rng): (Tensor<i16>, Rng) = serde_json::from_str(text).unwrap();
    assert_eq!((x.shape(), x.to_vec()?, rng.to_bytes()), (&[2, 1][..], vec![1, -2], STATE.to_vec()));
    assert_eq!(serde_json::to_string(&(x, rng)).unwrap(), text);
    Ok(())
}

#[test]
fn a_digest_is_that_of_the_first_release() -> Result<()> {
    let x = Tensor::<f32>::from_nested([[1.5, -0.0, f32::NAN]], &Device::cpu())?;
    assert_eq!(x.digest()?, 0x770a_9434_8ccf_e201);
    Ok(())
}
