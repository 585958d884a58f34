//! What `c/replay.c` does with exported code, written by hand in `sateen-fixed`.

#![no_std]
#![no_main]
#![allow(clippy::excessive_precision, reason = "Python prints each weight as an `f64`")]

use core::f32::consts::PI;
use core::hint::black_box;

use cortex_m_semihosting::hprintln;
use firmware::board;
use sateen_fixed::prelude::*;
use sateen_fixed::scalar::{clip, cos, sin};

// As `c/prepare.py` writes them.
include!(env!("PPO_WEIGHTS"));

const STEPS: usize = 200;

fn policy([angle, speed]: [f32; 2]) -> f32 {
    let seen = Vector::new([cos(angle), sin(angle), speed]).standardize_by(MEAN, DEVIATION);
    let hidden = (seen.matmul(&FIRST) + FIRST_BIAS).maximum(0.0);
    let hidden = (hidden.matmul(&SECOND) + SECOND_BIAS).maximum(0.0);
    (hidden.matmul(&LAST) + LAST_BIAS).item()
}

fn swing([angle, speed]: [f32; 2], action: f32) -> [f32; 2] {
    let speed = clip(speed + 0.75 * sin(angle) + 0.15 * clip(2.0 * action, -2.0, 2.0), -8.0, 8.0);
    [angle + 0.05 * speed, speed]
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let timer = &mut cortex_m::Peripherals::take().expect("this is their first use").SYST;
    let mut states = [[PI, 0.0]; STEPS + 1];
    let count = board::instructions(timer, || {
        let states = black_box(&mut states);
        (0..STEPS).for_each(|step| states[step + 1] = swing(states[step], policy(states[step])));
    });
    for [angle, speed] in &states[1..] {
        hprintln!("bits {:08x} {:08x}", angle.to_bits(), speed.to_bits());
    }
    hprintln!("instructions {}", count as usize / STEPS);
    board::exit(true)
}
