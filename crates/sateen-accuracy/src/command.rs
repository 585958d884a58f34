//! The command line of the sweep.

use std::error::Error;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;

use crate::run::Runner;
use crate::subjects::SUBJECTS;
use crate::sweep::Sweep;

/// Prints each function's largest error in ULP and a digest of its results.
///
/// Fails if an error is over its bound, or if two devices differ in any bit but a NaN's.
#[derive(Parser)]
#[command(name = "sateen-accuracy")]
struct Options {
    /// The functions to sweep; all by default.
    functions: Vec<String>,
    /// The devices: cpu, cuda, cuda:N, or one of scalar, avx2 and avx512. The first is measured, and every result of
    /// the others is compared with it.
    #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = "cpu")]
    devices: Vec<String>,
    /// The number of threads; one for each core by default.
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Takes every Nth float32 for a real function of one operand.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    stride: u32,
    /// The number of seeded operands for any other function or dtype; 0 leaves them out.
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

fn sweep(options: &Options) -> Result<(), Box<dyn Error>> {
    let names = &options.functions;
    if let Some(name) = names.iter().find(|&name| SUBJECTS.iter().all(|subject| subject.op.name() != name)) {
        return Err(format!("there is no reference for a function named {name:?}").into());
    }
    rayon::ThreadPoolBuilder::new().num_threads(options.threads.unwrap_or(0)).build_global()?;
    let runners = options.devices.iter().map(|name| Runner::named(name)).collect::<Result<Vec<_>, _>>()?;
    let mut faults = Vec::new();
    println!("function     dtype           count digest           seconds  error bound worst operands");
    for subject in
        SUBJECTS.iter().filter(|subject| names.is_empty() || names.iter().any(|name| name == subject.op.name()))
    {
        for dtype in subject.dtypes() {
            let (name, start) = (subject.op.name(), Instant::now());
            let sweep = Sweep { subject, dtype, runners: &runners, measure: !options.digests_only };
            let found = sweep.every_single(options.stride.into()).unwrap_or_else(|| sweep.samples(options.samples))?;
            if found.count == 0 {
                continue;
            }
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
                faults.push(format!("{name} on {dtype} is over its bound"));
            }
            if let Some(difference) = found.difference {
                println!("    {difference}");
                faults.push(format!("{name} on {dtype} differs between devices"));
            }
        }
    }
    if !faults.is_empty() {
        return Err(faults.join("; ").into());
    }
    println!("passed on {}", options.devices.join(", "));
    Ok(())
}
