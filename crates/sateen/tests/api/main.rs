//! The Rust API as its users call it, on every device that is present. One binary, since each costs a link.

mod devices;
mod dtypes;
#[cfg(feature = "export")]
mod export;
mod expressions;
mod files;
mod fixed;
mod formats;
mod host_loops;
mod indexing;
mod kmeans;
mod linalg;
#[cfg(feature = "ndarray")]
mod ndarray;
mod printing;
mod programs;
mod random;
mod reductions;
#[cfg(feature = "transforms")]
mod scan;
mod search;
#[cfg(feature = "serde")]
mod serde;
mod tensors;
#[cfg(feature = "transforms")]
mod transforms;
mod views;

use std::fmt::Debug;

use sateen::prelude::*;
use sateen::{ErrorKind, Result};

/// Runs a test on the CPU and on each GPU, with a stream of its own so that the counters are the test's.
fn on_every_device(test: impl Fn(&Device) -> Result<()>) {
    if std::env::var("SATEEN_REQUIRE_CUDA").is_ok_and(|value| value == "1") {
        Device::cuda(0).unwrap();
    }
    for device in Device::all() {
        test(&device.new_stream().unwrap()).unwrap_or_else(|error| panic!("on {device}: {error}"));
    }
}

const DIGITS: &[u8] = include_bytes!("../../examples/data/digits.npy");

fn digits(device: &Device) -> Result<Tensor<f32>> {
    Tensor::<u8>::decode(DIGITS)?.to(device)?.cast().eval()
}

/// 0, 1, 2, … in row-major order.
fn counting<T: Element>(shape: &[usize], device: &Device) -> Result<Tensor<T>> {
    Expr::arange(0, shape.iter().product::<usize>() as i64, 1, device).cast().reshape(shape).eval()
}

/// The kernels that `work` launches and the allocations that it makes.
fn cost<R>(device: &Device, work: impl FnOnce() -> Result<R>) -> Result<(u64, u64)> {
    let before = device.stats();
    work()?;
    let spent = device.stats() - before;
    Ok((spent.launches, spent.allocations))
}

/// Asserts that `result` is a one-line error of this kind that contains `words`.
#[track_caller]
fn assert_refused<R: Debug>(result: Result<R>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    let line = error.to_string();
    assert!(error.kind() == kind && line.contains(words) && !line.contains('\n'), "{:?}: {line}", error.kind());
}
