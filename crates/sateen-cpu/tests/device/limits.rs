//! The back end at its limits: huge counts, exhausted memory and a foreign floating-point mode.

#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, unused_imports))]

use std::sync::Arc;

use sateen_cpu::{Cpu, Isa};
use sateen_math::{DType, Op, Pointwise};
use sateen_plan::backend::ALIGNMENT;
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store};
use sateen_plan::reducer::Reducer;
use sateen_plan::{Backend, ErrorKind, Kernel, Task};

fn widest(threads: usize) -> Cpu {
    Cpu::with(Isa::present().pop().unwrap(), threads).unwrap()
}

/// Runs a kernel of one axis, whose accesses have the `strides`, and stores its last value to the first pointer.
fn run(cpu: &Cpu, axis: Axis, strides: [isize; 2], instructions: Vec<Instruction>, pointers: &[usize]) {
    let value = instructions.len() - 1;
    let stores = vec![Store { value, pointer: 0, dtype: instructions[value].dtype, access: 0, level: 0 }];
    let accesses = strides.map(|stride| Access { offset: 0, strides: [stride][..].into() }).into();
    let task = Task::Kernel(Kernel::new(Arc::new(Body { instructions, stores }), vec![axis], accesses));
    crate::launch(cpu, &*cpu.prepare(&task, &[4]).unwrap(), pointers).unwrap();
}

#[test]
#[cfg(target_arch = "x86_64")] // Other processors are tested under emulation, where this takes minutes.
fn a_reduction_counts_past_two_to_the_32() {
    let (count, mut sum) = ((1 << 32) + 5, 0i64);
    let instructions = vec![
        Instruction { action: Action::Index(1), dtype: DType::I64, level: 1 },
        Instruction { action: Action::Reduce(Reducer::Fold(Op::Add), [0][..].into()), dtype: DType::I64, level: 0 },
    ];
    run(&widest(2), Axis { extent: count, level: 1 }, [0, 1], instructions, &[&raw mut sum as usize]);
    assert_eq!(sum, (count as i128 * (count as i128 - 1) / 2) as i64);
}

#[test]
#[cfg(target_arch = "x86_64")]
#[allow(deprecated)] // Changing the mode behind Rust's back is the point.
fn subnormals_survive_a_caller_that_flushes_them() {
    use std::arch::x86_64::{_mm_getcsr, _mm_setcsr};
    const FLUSHING: u32 = 0x9fc0;
    let (cpu, mut bits) = (widest(3), vec![3u32; 1 << 20]);
    let load = Action::Load { pointer: 0, dtype: DType::F32, access: 0, shift: None };
    let actions = [load, Action::Apply(Pointwise::Op(Op::Add), [0, 0][..].into())];
    let instructions = actions.map(|action| Instruction { action, dtype: DType::F32, level: 0 }).into();
    // SAFETY: this thread does no arithmetic on floats until the mode is back. The helpers start meanwhile.
    let after = unsafe {
        let before = _mm_getcsr();
        _mm_setcsr(FLUSHING);
        run(&cpu, Axis { extent: bits.len(), level: 0 }, [1, 1], instructions, &[bits.as_mut_ptr() as usize]);
        let after = _mm_getcsr();
        _mm_setcsr(before);
        after
    };
    assert_eq!(after, FLUSHING);
    assert!(bits == vec![6; 1 << 20]);
}

#[test]
fn an_impossible_allocation_is_an_error() {
    for bytes in [1 << 60, usize::MAX] {
        assert_eq!(widest(1).allocate(bytes).unwrap_err().kind(), ErrorKind::Memory);
    }
}

#[test]
fn memory_is_aligned_and_large_buffers_are_used_again() {
    let cpu = widest(1);
    for bytes in [1, 63, 4097, 1 << 17, 5 << 20] {
        let first = cpu.allocate(bytes).unwrap();
        assert_eq!(first % ALIGNMENT, 0);
        // SAFETY: just allocated, and not used.
        unsafe { cpu.free(first, bytes) };
        let second = cpu.allocate(bytes).unwrap();
        assert!(bytes < 1 << 17 || second == first);
        // SAFETY: as above.
        unsafe { cpu.free(second, bytes) };
    }
}

#[test]
fn a_missing_instruction_set_is_refused_with_those_present() {
    let missing = if cfg!(target_arch = "aarch64") { Isa::Avx2 } else { Isa::Neon };
    let message = Cpu::with(missing, 1).err().unwrap().to_string();
    assert!(message.starts_with(&format!("cpu: this processor lacks {missing}; it has scalar")), "{message}");
}
