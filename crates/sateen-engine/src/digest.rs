//! A short fingerprint of an array, for comparing results across devices and machines.

use sateen_math::Kind;
use sateen_plan::{Result, order};

use crate::{Array, Views};

/// The finaliser of SplitMix64 on `state + word`. It is a bijection of either, so one changed word changes the digest.
fn absorb(state: u64, word: u64) -> u64 {
    let mut mixed = state.wrapping_add(word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

impl Array {
    /// A 64-bit hash of the dtype, the shape and the values, with all NaNs alike. It is not cryptographic.
    pub fn digest(&self) -> Result<u64> {
        let name = self.dtype.name().bytes().map(u64::from);
        let extents = self.shape().iter().map(|&extent| extent as u64);
        let start = name.chain([self.rank() as u64]).chain(extents).fold(0, absorb);
        let part = self.dtype.real();
        let infinity = order::infinity(part);
        let magnitude = u64::MAX >> (65 - 8 * part.size());
        let canonical = |bytes: &[u8]| {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            match part.kind() {
                Kind::Bool => bits.min(1),
                Kind::Real if bits & magnitude > infinity => magnitude,
                _ => bits,
            }
        };
        self.to_inspect()?.with_bytes(|bytes| bytes.chunks_exact(part.size()).map(canonical).fold(start, absorb))
    }
}
