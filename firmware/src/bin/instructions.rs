//! Counts the instructions of a perceptron beside `nalgebra` and `libm`, and of products by a transpose.

#![no_std]
#![no_main]

use core::hint::black_box;

use cortex_m::peripheral::SYST;
use cortex_m_semihosting::hprintln;
use firmware::board;
use nalgebra::{ArrayStorage, SMatrix, SVector};
use sateen_fixed::prelude::*;

/// The same numbers in the same order in memory, which for `nalgebra` is the transpose.
const fn peer<const I: usize, const O: usize>(weights: &Matrix<f32, I, O>) -> SMatrix<f32, O, I> {
    SMatrix::from_array_storage(ArrayStorage(*weights.as_array()))
}

/// Prints the mean instructions of `work` on each of `inputs`.
fn report<X, R>(timer: &mut SYST, name: &str, inputs: &[X], work: impl Fn(&X) -> R) {
    let total = board::instructions(timer, || inputs.iter().for_each(|input| drop(black_box(work(black_box(input))))));
    hprintln!("{:>8} {}", total as usize / inputs.len(), name);
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let timer = &mut cortex_m::Peripherals::take().expect("this is their first use").SYST;
    let mut rng = Rng::new(0);
    let (square, last): (Matrix<f32, 64, 64>, Matrix<f32, 64, 4>) = (rng.normal(0.0, 0.125), rng.normal(0.0, 0.125));
    let inputs: [Vector<f32, 64>; 4] = core::array::from_fn(|_| rng.normal(0.0, 1.0));
    let (peer_square, peer_last, bias) = (peer(&square), peer(&last), inputs[0]);
    let peer_bias = SVector::from(bias.to_array());
    let ours = |x: &Vector<f32, 64>| {
        let layer = |x: &Vector<f32, 64>| (x.matmul(black_box(&square)) + bias).tanh();
        layer(&layer(x)).matmul(&last)
    };
    let theirs = |x: &Vector<f32, 64>| {
        let layer = |x: SVector<f32, 64>| (black_box(&peer_square) * x + peer_bias).map(libm::tanhf);
        peer_last * layer(layer(x.to_array().into()))
    };
    report(timer, "64→64→64→4 with tanh, sateen-fixed", &inputs, ours);
    report(timer, "64→64→64→4 with tanh, nalgebra and libm", &inputs, theirs);

    let batches: [Matrix<f32, 32, 64>; 1] = [rng.normal(0.0, 1.0)];
    report(timer, "1 row by a transpose", &inputs, |x| x.matmul(&black_box(&square).t()));
    report(timer, "1 row by its copy", &inputs, |x| x.matmul(&black_box(&square).t().to_owned()));
    report(timer, "32 rows by a transpose", &batches, |x| x.matmul(&black_box(&square).t()));
    report(timer, "32 rows by its copy", &batches, |x| x.matmul(&black_box(&square).t().to_owned()));
    board::exit(inputs.iter().all(|x| (ours(x)[0] - theirs(x)[0]).abs() < 1e-3))
}
