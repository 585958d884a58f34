//! Lloyd's k-means, with the same bits on every device.
//!
//! `cargo run --release --example kmeans -- [FILE.npy] [--clusters K] [--device D]`

use std::error::Error;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use sateen::prelude::*;

/// Clusters the rows of a table, starting from its first rows, until no label changes.
#[derive(Parser)]
pub struct Options {
    /// A 2-D .npy file of any real dtype [default: 1797 handwritten digits]
    file: Option<PathBuf>,
    /// The number of clusters
    #[arg(long, value_name = "K", default_value_t = 10)]
    clusters: usize,
    /// cpu, cuda or cuda:N [default: every device present]
    #[arg(long, value_name = "D")]
    device: Option<String>,
}

/// The state between two iterations.
pub struct Clusters {
    /// One row for each cluster.
    pub centres: Tensor<f32>,
    /// The cluster of each point.
    pub labels: Tensor<i64>,
    /// The sum of the squared distances from each point to its centre.
    pub inertia: f32,
}

/// The nearest centre to each point, and its squared distance. This is one kernel, which stores no table of distances.
pub fn nearest<'a>(points: &'a Tensor<f32>, centres: &'a Tensor<f32>) -> (Expr<'a, i64>, Expr<'a, f32>) {
    let distances = (points.expr().expand_dims(1) - centres).square().sum(-1);
    (distances.argmin(-1), distances.min(-1))
}

impl Clusters {
    /// Starts from the first `count` points.
    pub fn new(points: &Tensor<f32>, count: usize) -> sateen::Result<Clusters> {
        let labels = Tensor::full(&points.shape()[..1], -1, points.device())?;
        Ok(Clusters { centres: points.narrow(0, 0, count)?.copy()?, labels, inertia: f32::INFINITY })
    }

    /// Labels the points, and moves each centre to the mean of its own. Says whether any label changed.
    pub fn iterate(&mut self, points: &Tensor<f32>) -> sateen::Result<bool> {
        let (labels, distances) = sateen::eval(nearest(points, &self.centres))?;
        let (changed, inertia) = sateen::eval((labels.not_equal(&self.labels).any(..), distances.sum(..)))?;

        let numbers = Expr::arange(0, self.centres.shape()[0] as i64, 1, points.device());
        let belongs = labels.expand_dims(1)?.equal(numbers).expand_dims(2);
        let (sums, sizes) = (belongs.select(points.expand_dims(1)?, 0.0).sum(0), belongs.sum(0));
        // A centre that has no points stays where it is.
        self.centres.update(|centres| sizes.select(sums / sizes.cast(), centres))?;

        (self.labels, self.inertia) = (labels, inertia.item()?);
        changed.item()
    }
}

/// Draws 8 × 8 images with values from 0 to 16, four abreast.
fn draw(images: &Tensor<f32>, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let shades = (images / 4.0).round().cast::<u8>().to_vec()?;
    for images in shades.chunks(4 * 64) {
        writeln!(out)?;
        for row in 0..8 {
            let pixels = images.chunks(64).flat_map(|image| image[8 * row..][..8].iter().chain(&[0]));
            let line: String = pixels.map(|&shade| ["  ", "░░", "▒▒", "▓▓", "██"][usize::from(shade)]).collect();
            writeln!(out, "{}", line.trim_end())?;
        }
    }
    Ok(())
}

/// Does what the options say, and writes the report.
pub fn run(Options { file, clusters: count, device }: Options, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    // Rounding could make the labels cycle for ever.
    const MAX_ITERATIONS: usize = 10_000;
    let devices = device.map_or_else(|| Ok(Device::all()), |name| name.parse().map(|device| vec![device]))?;
    let table = file.as_ref().map_or_else(|| DynTensor::decode(include_bytes!("data/digits.npy")), DynTensor::load)?;
    let (shape, dtype) = (table.shape(), table.dtype());
    if shape.len() != 2 || dtype.is_complex() {
        Err(format!("the points must be a 2-D table of real numbers, not {dtype} of shape {shape:?}"))?;
    }
    if !(1..=shape[0]).contains(&count) {
        Err(format!("shape {shape:?} has {} points, which cannot make {count} clusters", shape[0]))?;
    }
    if !table.cast::<f32>().all_finite(..).item()? {
        Err("the points must be finite in float32, but some are NaN or too large")?;
    }

    for device in devices {
        let points = table.to(&device)?.cast::<f32>().eval()?;
        let (start, mut clusters, mut iterations) = (Instant::now(), Clusters::new(&points, count)?, 1);
        while clusters.iterate(&points)? {
            iterations += 1;
            if iterations > MAX_ITERATIONS {
                Err(format!("labels still change after {MAX_ITERATIONS} iterations"))?;
            }
        }
        writeln!(out, "{device}: {iterations} iterations in {:.1?}", start.elapsed())?;
        writeln!(out, "inertia {}", clusters.inertia)?;
        writeln!(out, "digest {:016x}", clusters.centres.digest()?)?;
        if file.is_none() {
            draw(&clusters.centres, out)?;
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run(Options::parse(), &mut io::stdout()) else { return ExitCode::SUCCESS };
    if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
        eprintln!("error: {error}");
    }
    ExitCode::FAILURE
}
