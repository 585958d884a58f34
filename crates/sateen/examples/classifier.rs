//! Trains a perceptron to read handwritten digits. Its weights have the same bits on every device.
//!
//! `cargo run --release --example classifier -- [--device D] [--epochs N]`

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use sateen::prelude::*;

const HIDDEN: usize = 64;
/// The first images are for training, and the other 297 for testing.
const TRAINING: usize = 1500;
const BATCH: usize = 50;
const RATE: f32 = 0.3;

/// Trains on 1,500 images of digits by stochastic gradient descent, and tests on 297 others.
#[derive(Parser)]
pub struct Options {
    /// cpu, cuda or cuda:N [default: every device present]
    #[arg(long, value_name = "D")]
    device: Option<Device>,
    /// The passes through the training images
    #[arg(long, value_name = "N", default_value_t = 40)]
    epochs: usize,
}

/// For each image, a score for each digit. `weights` has a matrix and a bias for each of the two layers.
fn scores<'a>(weights: &[Expr<'a, f32>], images: Expr<'a, f32>) -> Expr<'a, f32> {
    (images.matmul(&weights[0]) + &weights[1]).maximum(0.0).matmul(&weights[2]) + &weights[3]
}

/// The mean of the negative log-probabilities that the scores give the right digits.
fn cross_entropy<'a>(scores: Expr<'a, f32>, digits: Expr<'a, u8>) -> Expr<'a, f32> {
    let shifted = &scores - scores.max(keepdims(-1)).stop_gradient();
    let right = shifted.take_along_axis(digits.expand_dims(1), 1, IndexMode::Clip);
    (shifted.exp().sum(keepdims(-1)).log() - right).mean(..)
}

/// The trained weights, and the share of the test images that they read right.
fn train(device: &Device, epochs: usize) -> sateen::Result<(Vec<Tensor<f32>>, f32)> {
    let images = (Tensor::<u8>::decode(include_bytes!("data/digits.npy"))?.to(device)?.cast::<f32>() / 16.0).eval()?;
    let digits = Tensor::<u8>::decode(include_bytes!("data/digit_labels.npy"))?.to(device)?;
    let mut rng = Rng::new(0);
    let shapes = [vec![64, HIDDEN], vec![HIDDEN], vec![HIDDEN, 10], vec![10]];
    let mut weights = sateen::eval(Vec::from(shapes.map(|shape| rng.uniform(-0.125, 0.125, shape, device))))?;

    for _ in 0..epochs {
        let order = rng.permutation(TRAINING, device)?;
        for start in (0..TRAINING).step_by(BATCH) {
            let batch = order.narrow(0, start, BATCH)?;
            let (images, digits) = (images.take(&batch, 0, IndexMode::Clip), digits.take(&batch, 0, IndexMode::Clip));
            let slopes = sateen::grad(&weights, |weights| Ok(cross_entropy(scores(&weights, images), digits)))?;
            // The loss, its gradient and the step are one plan, which every batch uses again.
            weights = sateen::eval(Vec::from_iter(weights.iter().zip(slopes).map(|(old, slope)| old - slope * RATE)))?;
        }
    }

    let guesses =
        scores(&Vec::from_iter(weights.iter().map(Ops::expr)), images.expr().slice_axis(0, TRAINING..)).argmax(-1);
    let accuracy = guesses.cast::<u8>().equal(digits.expr().slice_axis(0, TRAINING..)).cast::<f32>().mean(..).item()?;
    Ok((weights, accuracy))
}

/// Does what the options say, and writes the report.
pub fn run(Options { device, epochs }: Options, out: &mut impl Write) -> Result<(), Box<dyn std::error::Error>> {
    for device in device.map_or_else(Device::all, |device| vec![device]) {
        let start = Instant::now();
        let (weights, accuracy) = train(&device, epochs)?;
        writeln!(out, "{device}: {epochs} epochs in {:.1?}\naccuracy {accuracy:.3}", start.elapsed())?;
        let all = sateen::concat(weights.iter().map(|part| part.expr().flatten()), 0).eval()?;
        writeln!(out, "digest {:016x}", all.digest()?)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run(Options::parse(), &mut io::stdout()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
