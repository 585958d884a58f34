//! Random values as functions of position: Philox's counter is (index, draw), and its key is the seed.

use crate::lane::{Lane, Lanes};
use crate::philox::philox;

#[inline(always)]
fn words<M: Lanes>(index: Lane<M, u64>, draw: Lane<M, u64>, seed: Lane<M, u64>) -> [Lane<M, u32>; 4] {
    let counter = [index.convert(), (index >> 32).convert(), draw.convert(), (draw >> 32).convert()];
    philox(counter, [seed.convert(), (seed >> 32).convert()])
}

/// 64 random bits.
#[inline(always)]
pub fn bits<M: Lanes>(index: Lane<M, u64>, draw: Lane<M, u64>, seed: Lane<M, u64>) -> Lane<M, u64> {
    let [low, high, ..] = words(index, draw, seed);
    high.convert::<u64>() << 32 | low.convert::<u64>()
}

/// A multiple of 2^−24 in [0, 1).
#[inline(always)]
pub fn uniform_f32<M: Lanes>(index: Lane<M, u64>, draw: Lane<M, u64>, seed: Lane<M, u64>) -> Lane<M, f32> {
    (words(index, draw, seed)[0] >> 8).convert::<i32>().convert::<f32>() * (1.0 / (1 << 24) as f64)
}

/// A multiple of 2^−53 in [0, 1).
#[inline(always)]
pub fn uniform_f64<M: Lanes>(index: Lane<M, u64>, draw: Lane<M, u64>, seed: Lane<M, u64>) -> Lane<M, f64> {
    let [high, low, ..] = words(index, draw, seed);
    let (high, low) = ((high >> 5).convert::<i32>().convert::<f64>(), (low >> 6).convert::<i32>().convert::<f64>());
    high.fma((1 << 26) as f64, low) * (1.0 / (1u64 << 53) as f64)
}
