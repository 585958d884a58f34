//! Trains a perceptron to swing up a pendulum. The weights have the same bits on every device, and `firmware/` runs
//! them on a microcontroller with the same bits again.

mod evolution;
mod plot;
mod world;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use sateen::prelude::*;
use world::{Pendulums, STEPS};

/// Trains a perceptron by an evolution strategy to swing up a pendulum.
#[derive(Parser)]
struct Options {
    /// cpu, cuda or cuda:N [default: the best that is present]
    #[arg(long)]
    device: Option<String>,
    /// Decides every random draw
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Where to draw the learning curves and one swing
    #[arg(long, value_name = "FILE", default_value = "pendulum.svg")]
    plot: PathBuf,
    /// Exports one step of the policy and the simulation as Rust, for the firmware
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Writes the bits of the swing, as the firmware prints them
    #[arg(long, value_name = "FILE")]
    trajectory: Option<PathBuf>,
}

/// The state of one pendulum after a step.
struct Step {
    angle: f32,
    speed: f32,
    score: f32,
}

fn main() -> ExitCode {
    run(Options::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(options: Options) -> Result<(), Box<dyn Error>> {
    let device = options.device.map_or_else(|| Ok(Device::best()), |name| name.parse())?;
    let (mut rng, mut curves, start) = (Rng::new(options.seed), Vec::new(), Instant::now());
    let style = ProgressStyle::with_template("{bar:40} generation {pos}/{len}, best island {msg}")?;
    let bar = ProgressBar::new(evolution::GENERATIONS as u64).with_style(style);
    let policy = evolution::train(&mut rng, &device, |means| {
        bar.set_message(format!("{:.0}", means.iter().copied().fold(f32::MIN, f32::max)));
        bar.inc(1);
        curves.push(means);
    })?;
    bar.finish_and_clear();

    let mean = world::returns(&policy, 1000, &mut rng)?.item()?;
    println!("trained on {device} in {:.1} s", start.elapsed().as_secs_f64());
    println!("return {mean:.1}");
    println!("digest {:016x}", policy.digest()?);

    let swing = swing(&policy)?;
    write(&options.plot, plot::draw(&curves, &swing)?)?;
    if let Some(path) = options.policy {
        write(&path, source(&policy)?)?;
    }
    if let Some(path) = options.trajectory {
        let line = |step: &Step| {
            format!("{:08x} {:08x} {:08x}\n", step.angle.to_bits(), step.speed.to_bits(), step.score.to_bits())
        };
        write(&path, swing.iter().map(line).collect())?;
    }
    Ok(())
}

/// One episode from hanging at rest.
fn swing(policy: &Tensor<f32>) -> sateen::Result<Vec<Step>> {
    let mut pendulum = Pendulums::hanging(policy.device())?;
    let step = |_| {
        pendulum.step(policy)?;
        Ok(Step { angle: pendulum.angle.item()?, speed: pendulum.speed.item()?, score: pendulum.score.item()? })
    };
    (0..STEPS).map(step).collect()
}

/// A `no_std` module whose function `advance` moves one pendulum on by a step.
fn source(policy: &Tensor<f32>) -> sateen::Result<String> {
    let Pendulums { angle, speed, score } = Pendulums::hanging(policy.device())?;
    let state = (&angle, &speed, &score);
    sateen::export_step("advance", sateen::Language::Rust, state, (), [], |state, (), []| {
        Ok((world::advance(policy, state), ()))
    })
}

fn write(path: &Path, text: String) -> Result<(), String> {
    std::fs::write(path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    println!("wrote {}", path.display());
    Ok(())
}
