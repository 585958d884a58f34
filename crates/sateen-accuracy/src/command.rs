//! The command line of the sweep.

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;

use crate::run::{Failure, Runner};
use crate::subjects::SUBJECTS;
use crate::sweep::Sweep;

/// Prints each function's largest error in ULP and a digest of its results, and fails if one is over its bound.
///
/// SATEEN_ISA chooses the CPU's instruction set, and RAYON_NUM_THREADS the number of threads.
#[derive(Parser)]
#[command(name = "sateen-accuracy")]
struct Options {
    /// The functions to sweep; all by default.
    functions: Vec<String>,
    /// Takes every Nth float32 for a real function of one operand.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    stride: u32,
    /// The number of seeded operands for any other function or dtype.
    #[arg(long, value_name = "N", default_value_t = 10_000_000)]
    samples: u64,
    /// Measures no errors, which is much faster.
    #[arg(long)]
    digests_only: bool,
}

/// Runs the sweep that the command line asks for.
pub fn main() -> ExitCode {
    match sweep(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("sateen-accuracy: {failure}");
            ExitCode::FAILURE
        }
    }
}

fn sweep(options: &Options) -> Result<(), Failure> {
    let names = &options.functions;
    if let Some(name) = names.iter().find(|&name| SUBJECTS.iter().all(|subject| subject.op.name() != name)) {
        return Err(format!("there is no reference for a function named {name:?}").into());
    }
    let runner = Runner::Elements;
    let mut over = Vec::new();
    println!("function     dtype           count digest           seconds  error bound worst operands");
    for subject in
        SUBJECTS.iter().filter(|subject| names.is_empty() || names.iter().any(|name| name == subject.op.name()))
    {
        for dtype in subject.dtypes() {
            let (name, start) = (subject.op.name(), Instant::now());
            let sweep = Sweep { subject, dtype, runner: &runner, measure: !options.digests_only };
            let found = sweep.every_single(options.stride.into()).unwrap_or_else(|| sweep.samples(options.samples))?;
            print!(
                "{name:12} {dtype:10} {:10} {:016x} {:7.1}",
                found.count,
                found.digest,
                start.elapsed().as_secs_f64()
            );
            if sweep.measure {
                print!(" {:6.3} {:5} {:?}", found.error, subject.bound, found.worst);
            }
            println!();
            if found.error > subject.bound {
                over.push(format!("{name} on {dtype}"));
            }
        }
    }
    if over.is_empty() { Ok(()) } else { Err(format!("over the bound: {}", over.join(", ")).into()) }
}
