//! Swings the pendulum up from hanging at rest, and prints the bits of each of its 200 states.

#![no_std]
#![no_main]

use cortex_m_semihosting::{heprintln, hprintln};
use firmware::board;

// `advance`, one step of the policy and the simulation, as the pendulum example's `--policy` exports it.
include!(env!("PENDULUM_POLICY"));

#[cortex_m_rt::entry]
fn main() -> ! {
    let (mut angle, mut speed, mut score) = ([core::f32::consts::PI], [0.0], [0.0]);
    for _ in 0..200 {
        advance(&mut angle, &mut speed, &mut score);
        hprintln!("{:08x} {:08x} {:08x}", angle[0].to_bits(), speed[0].to_bits(), score[0].to_bits());
    }
    let is_right = advance_check();
    let (flash, ram) = board::memory();
    heprintln!("flash: {} bytes, RAM: {} bytes", flash, ram);
    board::exit(is_right && ram < 8 * 1024)
}
