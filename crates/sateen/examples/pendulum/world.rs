//! Many pendulums at once, each under its own policy: the dynamics, cost and starts of Gymnasium's Pendulum-v1.

use std::f32::consts::{PI, TAU};

use sateen::Result;
use sateen::prelude::*;

/// The steps of one episode, each of 0.05 s.
pub const STEPS: usize = 200;
/// The perceptron's hidden units.
pub const HIDDEN: usize = 8;
/// Each hidden unit has three weights for the observation, a bias, and a weight for the torque.
pub const ROWS: usize = 5;

/// Pendulums of the shape `[starts, islands, members]`. The angle is 0 upright.
pub struct Pendulums {
    pub angle: Tensor<f32>,
    pub speed: Tensor<f32>,
    /// The sum of the rewards so far.
    pub score: Tensor<f32>,
}

impl Pendulums {
    /// Random starts. The members of an island all get the same ones, so their scores can be compared.
    pub fn random(shape: [usize; 3], rng: &mut Rng, device: &Device) -> Result<Pendulums> {
        let mut start = |limit: f32| rng.uniform(-limit, limit, [shape[0], shape[1], 1], device).broadcast_to(shape);
        let (angle, speed, score) = sateen::eval((start(PI), start(1.0), Expr::full(shape, 0.0, device)))?;
        Ok(Pendulums { angle, speed, score })
    }

    /// One pendulum that hangs at rest.
    pub fn hanging(device: &Device) -> Result<Pendulums> {
        let [angle, speed, score] = sateen::eval([PI, 0.0, 0.0].map(|value| Expr::full([1, 1, 1], value, device)))?;
        Ok(Pendulums { angle, speed, score })
    }

    /// Advances each pendulum under the policies `[ROWS, HIDDEN, islands, members]`.
    pub fn step(&mut self, policies: &Tensor<f32>) -> Result<()> {
        sateen::update((&mut self.angle, &mut self.speed, &mut self.score), |state| advance(policies, state))
    }
}

/// Angles, speeds and scores.
type State<'a> = (Expr<'a, f32>, Expr<'a, f32>, Expr<'a, f32>);

/// The state one step later.
pub fn advance<'a>(policies: &'a Tensor<f32>, (angle, speed, score): State<'a>) -> State<'a> {
    let torque = policy(policies, &angle, &speed).clip(-2.0, 2.0);
    let error = (&angle + PI) % TAU - PI;
    let score = score - (error.square() + speed.square() * 0.1 + torque.square() * 0.001);
    let speed = (speed + (angle.sin() * 15.0 + torque * 3.0) * 0.05).clip(-8.0, 8.0);
    (angle + &speed * 0.05, speed, score)
}

/// The torque that each perceptron asks for.
fn policy<'a>(policies: &'a Tensor<f32>, angle: &Expr<'a, f32>, speed: &Expr<'a, f32>) -> Expr<'a, f32> {
    let row = |number: usize| policies.expr().slice_axis(0, number).expand_dims(1);
    // This chain has the bits of the product of an observation and the first three rows, and it fuses.
    let product = (speed * 0.5).fma(row(2), angle.sin().fma(row(1), angle.cos().fma(row(0), 0.0)));
    ((product + row(3)).tanh() * row(4)).sum(0)
}

/// The mean return of each policy, `[islands, members]`, over some random starts.
pub fn returns(policies: &Tensor<f32>, starts: usize, rng: &mut Rng) -> Result<Tensor<f32>> {
    let mut pendulums = Pendulums::random([starts, policies.shape()[2], policies.shape()[3]], rng, policies.device())?;
    (0..STEPS).try_for_each(|_| pendulums.step(policies))?;
    pendulums.score.mean(0).eval()
}
