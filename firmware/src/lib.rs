//! The trained policy and the pendulum, as `crates/sateen/examples/pendulum/world.rs` has them for whole populations.

#![no_std]

pub mod board;

use core::f32::consts::{PI, TAU};

use sateen_fixed::prelude::*;
use sateen_fixed::scalar::{clip, cos, remainder, sin};

// `WEIGHTS`, `BIAS` and `OUTPUT`, as the example's `--policy` writes them.
include!(env!("PENDULUM_POLICY"));

/// The torque that the perceptron asks for. The angle is 0 upright.
pub fn policy(angle: f32, speed: f32) -> f32 {
    let observation = Vector::new([cos(angle), sin(angle), speed * 0.5]);
    ((observation.matmul(&WEIGHTS) + BIAS).tanh() * OUTPUT).sum(..)
}

/// The state of the simulation.
pub struct Pendulum {
    pub angle: f32,
    pub speed: f32,
    /// The sum of the rewards so far.
    pub score: f32,
}

impl Pendulum {
    /// Advances by 0.05 s.
    pub fn step(&mut self, torque: f32) {
        let Pendulum { angle, speed, score } = *self;
        let torque = clip(torque, -2.0, 2.0);
        let error = remainder(angle + PI, TAU) - PI;
        self.score = score - (error * error + speed * speed * 0.1 + torque * torque * 0.001);
        self.speed = clip(speed + (sin(angle) * 15.0 + torque * 3.0) * 0.05, -8.0, 8.0);
        self.angle = angle + self.speed * 0.05;
    }
}
