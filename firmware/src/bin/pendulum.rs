//! Swings the pendulum up from hanging at rest, and prints the bits of each of its 200 states.

#![no_std]
#![no_main]

use cortex_m_semihosting::{heprintln, hprintln};
use firmware::{Pendulum, board, policy};

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut pendulum = Pendulum { angle: core::f32::consts::PI, speed: 0.0, score: 0.0 };
    for _ in 0..200 {
        pendulum.step(policy(pendulum.angle, pendulum.speed));
        let [angle, speed, score] = [pendulum.angle, pendulum.speed, pendulum.score].map(f32::to_bits);
        hprintln!("{:08x} {:08x} {:08x}", angle, speed, score);
    }
    let (flash, ram) = board::memory();
    heprintln!("flash: {} bytes, RAM: {} bytes", flash, ram);
    board::exit(ram < 8 * 1024)
}
