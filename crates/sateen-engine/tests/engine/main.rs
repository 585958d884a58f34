//! The engine's tests, in one binary.

mod comparison;
mod fourier;
mod fusion;
mod loops;
mod pairs;
mod products;
mod programs;
mod strain;
mod tracing;

use sateen_engine::{Array, Device, Isa, Term};
use sateen_math::DType;

/// A number from the environment.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a whole number"))
}

/// The first GPU, or `None` with a message that says why its half of a test is skipped.
fn gpu() -> Option<Device> {
    let required = std::env::var("SATEEN_REQUIRE_CUDA").is_ok_and(|value| value == "1");
    let skip = |error| {
        assert!(!required, "SATEEN_REQUIRE_CUDA=1, but {error}");
        // Written past the test harness, which would hide it.
        static SAID: std::sync::Once = std::sync::Once::new();
        SAID.call_once(|| {
            drop(std::io::Write::write_all(&mut std::io::stderr(), format!("CUDA half skipped: {error}\n").as_bytes()))
        });
    };
    Device::cuda(0).map_err(skip).ok()
}

/// The CPU with each instruction set that it has, on one thread and on three.
fn cpus() -> Vec<(String, Device)> {
    let best = Isa::present().into_iter().map(|isa| (isa, 3)).chain(Isa::present().pop().map(|isa| (isa, 1)));
    best.map(|(isa, threads)| (format!("{isa} × {threads}"), Device::cpu_with(isa, threads).unwrap())).collect()
}

/// The CPU and any GPU, each on a stream of its own, so that its counters are this test's.
fn devices() -> Vec<Device> {
    [Some(Device::cpu()), gpu()].into_iter().flatten().map(|device| device.new_stream().unwrap()).collect()
}

/// Seeded `f32` values in [−2, 2).
fn noise(shape: &[usize], seed: u64, device: &Device) -> Array {
    let rng = sateen_engine::Rng::new(seed);
    rng.uniform(&Term::weak(-2.0), &Term::weak(2.0), shape, DType::F32, device).unwrap().eval().unwrap()
}
