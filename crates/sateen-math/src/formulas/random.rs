//! Random values as functions of position: Philox's counter is (index, draw), and its key is the seed.

use core::f64::consts::PI;

use super::circular::sin_pi_over_pi;
use super::logarithm::log_of_normal;
use crate::lane::{Ieee, Lane, Lanes, two_to};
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

/// A number in (0, 1] from 62 random bits, which keeps its precision near 0.
#[inline(always)]
fn fraction<M: Lanes, T: Ieee>(high: Lane<M, u32>, low: Lane<M, u32>) -> Lane<M, T> {
    let (high, low) = ((high >> 1).convert::<i32>().convert::<T>(), (low >> 1).convert::<i32>().convert::<T>());
    high.fma(two_to(-31), low.fma(two_to(-62), two_to(-63)))
}

/// A standard normal value by Box and Muller's method, √(−2 ln u) sin(πv/2) with a random sign. It reaches ±9.3.
#[inline(always)]
pub fn normal<M: Lanes, T: Ieee>(index: Lane<M, u64>, draw: Lane<M, u64>, seed: Lane<M, u64>) -> Lane<M, T> {
    let [a, b, c, d] = words(index, draw, seed);
    let radius = (log_of_normal(fraction::<M, T>(a, b), Lane::of(-0.0)).abs() * (2.0 * PI * PI)).sqrt();
    let size = radius * sin_pi_over_pi(fraction::<M, T>(c, d) * 0.5).high;
    (d & 1).eq(0).select(size, -size)
}
