//! The CPU back end against the plain meaning of each task, on every instruction set present.

mod cumulative;
mod interrupts;
mod kernels;
mod limits;
mod order;
mod products;

use sateen_cpu::{Cpu, Isa};
use sateen_math::{Complex, DType, Scalar};
use sateen_plan::backend::{Arguments, Prepared};
use sateen_plan::reference::Memory;
use sateen_plan::{Backend, Result, Task};

/// Seeded random choices.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Finite values whose sums depend on their order, and whose products stay in range.
    fn memory(&mut self, dtype: DType, count: usize, origin: usize) -> Memory {
        let mut part = || (self.below(20001) as f64 / 50000.0 + 0.81) * if dtype.is_float() { 1.0 } else { 90.0 };
        let mut element = || Scalar::new(Complex::new(part(), (part() - 1.0) / 64.0)).cast(dtype).to_bytes();
        let bytes = (0..count).flat_map(|_| element().into_iter().take(dtype.size())).collect();
        Memory { bytes, origin: origin * dtype.size() }
    }
}

fn launch(cpu: &Cpu, prepared: &dyn Prepared, pointers: &[usize]) -> Result<()> {
    let mut workspace = vec![0xa5u8; prepared.workspace()];
    // SAFETY: each test sizes its memory for its task.
    unsafe { cpu.launch(prepared, Arguments { pointers, scalars: &[], workspace: workspace.as_mut_ptr() as usize }) }
}

/// Runs `task` on copies of `memory` on each instruction set, and checks that each ends with the bytes of `expected`.
/// With no cache to speak of, even small kernels prefetch and stream.
fn check(task: &Task, memory: &[Memory], expected: &[Memory]) {
    let usual = Isa::present().into_iter().zip([1, 3, 1]).map(|(isa, threads)| Cpu::with(isa, threads).unwrap());
    let uncached = (Isa::present().into_iter().skip(1).zip([1, 3]))
        .map(|(isa, threads)| Cpu::with(isa, threads).unwrap().with_cache_bytes(256));
    for cpu in usual.chain(uncached) {
        let mut copies: Vec<Vec<u8>> = memory.iter().map(|memory| memory.bytes.clone()).collect();
        let pointers: Vec<usize> =
            copies.iter_mut().zip(memory).map(|(copy, memory)| copy.as_mut_ptr() as usize + memory.origin).collect();
        let prepared = cpu.prepare(task, &vec![1; pointers.len()]).unwrap();
        launch(&cpu, &*prepared, &pointers).unwrap();
        for (pointer, (got, expected)) in copies.iter().zip(expected).enumerate() {
            let wrong = || got.iter().zip(&expected.bytes).position(|(got, expected)| got != expected);
            assert!(
                *got == expected.bytes,
                "byte {:?} of pointer {pointer}, by {}, in {task:?}",
                wrong(),
                prepared.strategy()
            );
        }
    }
}

fn copied(memory: &[Memory]) -> Vec<Memory> {
    memory.iter().map(|memory| Memory { bytes: memory.bytes.clone(), origin: memory.origin }).collect()
}

fn element(memory: &Memory, dtype: DType, position: isize) -> Scalar {
    Scalar::from_bytes(dtype, &memory.bytes[memory.origin.wrapping_add_signed(position * dtype.size() as isize)..])
}

fn bytes(elements: impl Iterator<Item = Scalar>) -> Vec<u8> {
    elements.flat_map(|element| element.to_bytes().into_iter().take(element.dtype().size())).collect()
}
