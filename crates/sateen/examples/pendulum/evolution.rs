//! An evolution strategy on separate islands. Several are needed, as some settle for spinning the pendulum.

use sateen::Result;
use sateen::prelude::*;

use crate::world::{HIDDEN, ROWS, returns};

pub const GENERATIONS: usize = 120;
const ISLANDS: usize = 16;
const MEMBERS: usize = 64;
/// The members whose mean is an island's next centre.
const PARENTS: i64 = 8;
/// The episodes that each member is scored on.
const STARTS: usize = 8;

/// Trains a policy, `[ROWS, HIDDEN, 1, 1]`. After each generation, `report` gets each island's mean return.
pub fn train(rng: &mut Rng, device: &Device, mut report: impl FnMut(Vec<f32>)) -> Result<Tensor<f32>> {
    let mut centres = rng.normal(0.0, 1.0, [ROWS, HIDDEN, ISLANDS, 1], device).eval()?;
    let mut spread = Tensor::scalar(0.7, device)?;

    let (mut generation, means) = device.record(|| {
        let members = rng.normal(&centres, &spread, [ROWS, HIDDEN, ISLANDS, MEMBERS], device).eval()?;
        let scores = returns(&members, STARTS, rng)?;
        let betters = scores.expand_dims(-1)?.less(scores.expand_dims(-2)?).sum(-1);
        let is_parent = betters.less(PARENTS).cast::<f32>();
        centres.assign((&members * &is_parent).sum(keepdims(-1)) / is_parent.sum(keepdims(-1)))?;
        spread.mul_assign(0.985)?;
        scores.mean(-1).eval()
    })?;
    report(means.to_vec()?);
    for _ in 1..GENERATIONS {
        Device::without_allocation(|| generation.replay())?;
        report(means.to_vec()?);
    }

    let finals = returns(&centres, 500, rng)?;
    centres.take(finals.argmax(0), 2, IndexMode::Clip).eval()
}
