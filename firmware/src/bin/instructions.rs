//! Counts the instructions of a policy step, and of a larger perceptron, beside `nalgebra` and `libm`.

#![no_std]
#![no_main]

use core::hint::black_box;

use cortex_m::peripheral::SYST;
use cortex_m_semihosting::hprintln;
use firmware::{BIAS, OUTPUT, Pendulum, WEIGHTS, board, policy};
use nalgebra::{ArrayStorage, SMatrix, SVector};
use sateen_fixed::prelude::*;

/// The same numbers in the same order in memory, which for `nalgebra` is the transpose.
const fn peer<const I: usize, const O: usize>(weights: &Matrix<f32, I, O>) -> SMatrix<f32, O, I> {
    SMatrix::from_array_storage(ArrayStorage(*weights.as_array()))
}

fn peer_policy(angle: f32, speed: f32) -> f32 {
    const PEER_WEIGHTS: SMatrix<f32, 8, 3> = peer(&WEIGHTS);
    const PEER_BIAS: SVector<f32, 8> = peer(&Matrix::new([*BIAS.as_array()]));
    const PEER_OUTPUT: SVector<f32, 8> = peer(&Matrix::new([*OUTPUT.as_array()]));
    let observation = SVector::from([libm::cosf(angle), libm::sinf(angle), speed * 0.5]);
    (PEER_WEIGHTS * observation + PEER_BIAS).map(libm::tanhf).dot(&PEER_OUTPUT)
}

/// Prints the mean instructions of `work` on each of `inputs`.
fn report<X, R>(timer: &mut SYST, name: &str, inputs: &[X], work: impl Fn(&X) -> R) {
    let total = board::instructions(timer, || inputs.iter().for_each(|input| drop(black_box(work(black_box(input))))));
    hprintln!("{:>8} {}", total as usize / inputs.len(), name);
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let timer = &mut cortex_m::Peripherals::take().expect("this is their first use").SYST;
    let mut pendulum = Pendulum { angle: core::f32::consts::PI, speed: 0.0, score: 0.0 };
    let states: [_; 200] = core::array::from_fn(|_| {
        pendulum.step(policy(pendulum.angle, pendulum.speed));
        (pendulum.angle, pendulum.speed)
    });
    report(timer, "policy step, sateen-fixed", &states, |&(angle, speed)| policy(angle, speed));
    report(timer, "policy step, nalgebra and libm", &states, |&(angle, speed)| peer_policy(angle, speed));

    let mut rng = Rng::new(0);
    let (square, last): (Matrix<f32, 64, 64>, Matrix<f32, 64, 4>) = (rng.normal(0.0, 0.125), rng.normal(0.0, 0.125));
    let inputs: [Vector<f32, 64>; 4] = core::array::from_fn(|_| rng.normal(0.0, 1.0));
    let (peer_square, peer_last, bias) = (peer(&square), peer(&last), inputs[0]);
    let peer_bias = SVector::from(bias.to_array());
    report(timer, "64→64→64→4 with tanh, sateen-fixed", &inputs, |x| {
        let layer = |x: &Vector<f32, 64>| (x.matmul(black_box(&square)) + bias).tanh();
        layer(&layer(x)).matmul(&last)
    });
    report(timer, "64→64→64→4 with tanh, nalgebra and libm", &inputs, |x| {
        let layer = |x: SVector<f32, 64>| (black_box(&peer_square) * x + peer_bias).map(libm::tanhf);
        peer_last * layer(layer(x.to_array().into()))
    });
    board::exit(states.iter().all(|&(angle, speed)| (policy(angle, speed) - peer_policy(angle, speed)).abs() < 1e-3))
}
