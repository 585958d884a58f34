//! `sateen-fixed` against plain loops and `sateen-math`'s own statement of the order.

mod elementwise;
mod product;
mod random;
mod reductions;
mod views;
mod write;

use sateen_fixed::prelude::*;
use sateen_fixed::{Element, Shape};

/// Values of both signs and many sizes, so that any other order of addition shows.
fn sample<T: Element, S: Shape>(seed: u64) -> Tensor<T, S> {
    let mut state = seed;
    Tensor::from_fn(|_| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        T::from_f64((state as i64 >> 32) as f64 / (1u64 << (25 + (state >> 20) % 8)) as f64)
    })
}

// The whole message is compared, so only one compiler can. The crate's `compile_fail` examples run on every one.
#[rustversion::attr(not(stable(1.95)), ignore = "the expected messages are those of Rust 1.95")]
#[test]
fn shapes_that_do_not_fit_are_readable_compile_errors() {
    trybuild::TestCases::new().compile_fail("tests/refused/*.rs");
}
