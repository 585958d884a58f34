//! Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011).

use crate::lane::{Lane, Lanes};

/// The 128 random bits for `counter` under `key`.
#[inline(always)]
pub fn philox<M: Lanes>(counter: [Lane<M, u32>; 4], key: [Lane<M, u32>; 2]) -> [Lane<M, u32>; 4] {
    const MULTIPLIERS: [i64; 2] = [0xD251_1F53, 0xCD9E_8D57];
    const KEY_STEPS: [i64; 2] = [0x9E37_79B9, 0xBB67_AE85];
    let ([mut a, mut b, mut c, mut d], [mut first, mut second]) = (counter, key);
    for _ in 0..10 {
        (a, b, c, d) = (
            c.multiply_high(MULTIPLIERS[1]) ^ b ^ first,
            c * MULTIPLIERS[1],
            a.multiply_high(MULTIPLIERS[0]) ^ d ^ second,
            a * MULTIPLIERS[0],
        );
        (first, second) = (first + KEY_STEPS[0], second + KEY_STEPS[1]);
    }
    [a, b, c, d]
}
