//! The heap levels off under ever new expressions and under a long training loop. It has a binary to itself, because it
//! counts the whole process's allocations.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sateen_engine::{Array, Device, Over, Result, Term};
use sateen_math::Op;

struct Counting(AtomicUsize);

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static HEAP: Counting = Counting(AtomicUsize::new(0));

/// The most bytes in use after any of these calls.
fn peak(calls: std::ops::Range<i64>, call: impl Fn(i64) -> Result<()>) -> usize {
    calls.map(|number| call(number).map(|()| HEAP.0.load(Relaxed)).unwrap()).max().unwrap()
}

#[test]
fn the_heap_levels_off() {
    let x = Array::from_slice(&[3i64], &[1], &Device::cpu()).unwrap().term();
    let distinct = |number: i64| {
        let (mut term, mut expected) = (x.clone(), 3);
        for digit in 0..7 {
            let choice = (number >> (2 * digit) & 3) as usize;
            term = term.binary([Op::Add, Op::Subtract, Op::Multiply, Op::BitwiseXor][choice], &x)?;
            expected = [expected + 3, expected - 3, expected * 3, expected ^ 3][choice];
        }
        term.eval()?.item().map(|value| assert_eq!(value.to::<i64>(), expected))
    };
    let (early, late) = (peak(0..6000, distinct), peak(6000..12_000, distinct));
    assert!(late < early + early / 4, "{early} bytes grew to {late}");

    // `SATEEN_STEPS` lengthens the loop.
    let steps = std::env::var("SATEEN_STEPS").map_or(10_000, |steps| steps.parse().unwrap());
    let weights = Array::from_slice(&[1f32; 64], &[8, 8], &Device::cpu()).unwrap();
    let train = |step: i64| {
        let gradient =
            weights.term().matmul(&weights.term(), true, None)?.unary(Op::Tanh)?.mean(Over::axes(&[0]))?.eval()?;
        let change = gradient.term().binary(Op::Multiply, &Term::weak(0.1 / (step + 1) as f64))?;
        weights.assign(&weights.term().binary(Op::Subtract, &change)?)
    };
    let (early, late) = (peak(0..100, train), peak(100..steps, train));
    assert!(late <= early + 4096, "{early} bytes grew to {late}");
}
