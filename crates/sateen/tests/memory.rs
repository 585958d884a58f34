//! The heap levels off however long a program runs, and running out of it is an error. These tests have a binary to
//! themselves, because they replace the allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use sateen::prelude::*;
use sateen::{ErrorKind, Result};

/// The least size that counts as large. Only a tensor's size makes Sateen ask for as much.
const LARGE: usize = 1 << 19;

struct Heap {
    bytes: AtomicUsize,
    /// How many more large allocations will succeed.
    granted: AtomicUsize,
}

// SAFETY: it refuses a call, or passes it on to the system's allocator.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() >= LARGE && self.granted.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_err() {
            return std::ptr::null_mut();
        }
        self.bytes.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.bytes.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static HEAP: Heap = Heap { bytes: AtomicUsize::new(0), granted: AtomicUsize::new(usize::MAX) };

/// Keeps the other tests off the heap.
fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The most bytes in use after any of these calls.
fn peak(calls: std::ops::Range<usize>, mut call: impl FnMut(usize) -> Result<()>) -> Result<usize> {
    calls.into_iter().try_fold(0, |peak, number| call(number).map(|()| HEAP.bytes.load(Relaxed).max(peak)))
}

#[test]
fn the_heap_levels_off_under_ever_new_expressions() -> Result<()> {
    let (_turn, x) = (alone(), Tensor::<i64>::from_nested([3], &Device::cpu())?);
    let distinct = |number: usize| {
        let (expr, expected) = (0..7).fold((x.expr(), 3), |(expr, value), digit| match number >> (2 * digit) & 3 {
            0 => (expr + &x, value + 3),
            1 => (expr - &x, value - 3),
            2 => (expr * &x, value * 3),
            _ => (expr ^ &x, value ^ 3),
        });
        expr.item().map(|value| assert_eq!(value, expected))
    };
    let (early, late) = (peak(0..6000, distinct)?, peak(6000..12_000, distinct)?);
    assert!(late < early + early / 4, "{early} bytes grew to {late}");
    Ok(())
}

/// `SATEEN_STEPS` lengthens the loop.
#[test]
fn the_heap_levels_off_in_a_training_loop() -> Result<()> {
    let steps = std::env::var("SATEEN_STEPS").map_or(3000, |steps| steps.parse().unwrap());
    let (_turn, cpu, mut rng) = (alone(), Device::cpu(), Rng::new(0));
    let (data, truth) = (rng.normal::<f32>(0.0, 1.0, [64, 8], &cpu).eval()?, Tensor::<f32>::ones([8, 1], &cpu)?);
    let (mut weights, mut velocity) = (Tensor::<f32>::zeros([8, 1], &cpu)?, Tensor::<f32>::zeros([8, 1], &cpu)?);
    let mut loss = f32::NAN;
    let mut train = |step: usize| {
        let batch = data.take(rng.integers(0..64, [8 + step % 4], &cpu), 0, IndexMode::Check).eval()?;
        let error = (batch.matmul(&weights) - batch.matmul(&truth)).eval()?;
        let gradient = batch.t().matmul(&error).eval()?;
        let rate = 0.002 + 0.01 / (step + 1) as f32;
        sateen::update((&mut weights, &mut velocity), |(w, v)| (w - rate * &v, 0.5 * v + &gradient))?;
        loss = error.mean_squares(..).item()?;
        Ok(())
    };
    let (early, late) = (peak(0..100, &mut train)?, peak(100..steps, &mut train)?);
    println!("{early} bytes after 100 steps, and at most {late} in {steps}");
    assert!(late <= early + 4096 && loss < 1e-6, "{early} bytes grew to {late}, with a loss of {loss}");
    Ok(())
}

/// Refuses the first large allocation of `work`, then the second, and so on until it has all that it needs.
#[track_caller]
fn starve<R>(mut work: impl FnMut() -> Result<R>) {
    for granted in 0..64 {
        Device::cpu().release_pool().unwrap();
        HEAP.granted.store(granted, Relaxed);
        let result = work();
        HEAP.granted.store(usize::MAX, Relaxed);
        match result {
            Ok(_) => return assert!(granted > 0, "it needs no large allocation"),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Memory, "{error}"),
        }
    }
    panic!("it never has enough");
}

#[test]
fn any_large_allocation_that_fails_is_an_error_and_changes_nothing() -> Result<()> {
    let (_turn, cpu, folder) = (alone(), Device::cpu(), tempfile::tempdir().unwrap());
    let mut x = Tensor::<i64>::arange(0, 1 << 16, 1, &cpu)?.into_shape([256, 256])?;
    starve(|| Tensor::<u8>::zeros([LARGE], &cpu));
    starve(|| Tensor::from_fn([LARGE], |_| true, &cpu));
    starve(|| Tensor::from_slice(x.as_slice()?, x.shape(), &cpu));
    starve(|| x.t().to_vec());
    starve(|| x.t().iter().map(Iterator::count));
    starve(|| x.t().digest());
    starve(|| x.t().zip_map(&x, i64::max));
    starve(|| x.matmul_exact(&x).cumulative_sum(0).eval());
    starve(|| sateen::concat([&x, &x], 0).take(x.flatten()?.narrow(0, 0, 256)?, 0, IndexMode::Check).eval());
    starve(|| x.flatten()?.sorted(0));
    starve(|| x.nonzero());
    starve(|| x.unique_inverse());
    starve(|| Rng::new(0).permutation(x.size(), &cpu));
    for name in ["x.npz", "x.safetensors"] {
        let path = folder.path().join(name);
        starve(|| sateen::save_named(&path, [("x", &x.t())]));
        starve(|| sateen::load_named(&path));
    }
    let expected = (&x + x.t()).eval()?.digest()?;
    starve(|| x.update(|x| &x + x.t()));
    assert_eq!(x.digest()?, expected);
    Ok(())
}
