//! Launches that are asked to stop. Those that must obey would run for seconds or for days.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use sateen_cpu::{Cpu, Isa, interrupt};
use sateen_math::{DType, Op};
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store};
use sateen_plan::reducer::Reducer;
use sateen_plan::task::{Cumulative, Factor, Matmul, Piece};
use sateen_plan::{Backend, ErrorKind, Kernel, Result, Task};

const HUGE: usize = 1 << 46;

fn pressed() -> Option<&'static AtomicBool> {
    static FLAG: AtomicBool = AtomicBool::new(true);
    Some(&FLAG)
}

fn launch(task: &Task, threads: usize, pointers: &[usize]) -> Result<()> {
    let cpu = Cpu::with(Isa::present().pop().unwrap(), threads).unwrap();
    crate::launch(&cpu, &*cpu.prepare(task, &[]).unwrap(), pointers)
}

fn assert_interrupted(result: Result<()>) {
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Io(io::ErrorKind::Interrupted));
}

/// Stores the sum of `0..length` to every second `i64`, for each of `rows`.
fn sums(rows: usize, length: usize) -> Task {
    let instructions = vec![
        Instruction { action: Action::Index(1), dtype: DType::I64, level: 1 },
        Instruction { action: Action::Reduce(Reducer::Fold(Op::Add), [0][..].into()), dtype: DType::I64, level: 0 },
    ];
    let stores = vec![Store { value: 1, pointer: 0, dtype: DType::I64, access: 0, level: 0 }];
    Task::Kernel(Kernel::new(
        Arc::new(Body { instructions, stores }),
        vec![Axis { extent: rows, level: 0 }, Axis { extent: length, level: 1 }],
        [[2, 0], [0, 1]].map(|strides| Access { offset: 0, strides: strides[..].into() }).into(),
    ))
}

/// The product of two matrices that each repeat one `f32`.
fn product([m, n, k]: [usize; 3]) -> Task {
    let factor = Factor { offset: 0, batch: Vec::new(), row: 0, column: 0, conjugate: false };
    let (dtype, left, right) = (DType::F32, factor.clone(), factor);
    Task::Matmul(Matmul { dtype, result: dtype, exact: true, batch: Vec::new(), m, n, k, left, right, epilogue: None })
}

#[test]
fn long_kernels_and_products_stop_on_any_number_of_threads() {
    let (mut results, one) = (vec![0i64; 1 << 17], 1f32);
    let (results, one) = (results.as_mut_ptr() as usize, &raw const one as usize);
    for threads in [1, 3] {
        for (task, pointers) in [(sums(2, HUGE), &[results][..]), (product([8, 8, HUGE]), &[one, one, results])] {
            assert_interrupted(interrupt::watch(pressed, || launch(&task, threads, pointers)));
        }
    }
}

#[test]
fn a_series_of_short_launches_stops() {
    let mut values = [0i64; 64];
    let task =
        Task::Cumulative(Cumulative { op: Op::Add, dtype: DType::I64, outer: 1, length: values.len(), inner: 1 });
    let pointers = [values.as_mut_ptr() as usize; 2];
    assert_interrupted(interrupt::watch(pressed, || (0..HUGE).try_for_each(|_| launch(&task, 1, &pointers))));
}

#[test]
fn a_stopped_launch_puts_back_what_it_overwrote() {
    let (old, one): (Vec<i64>, _) = ((0..1 << 21).collect(), 1f32);
    // The first piece finishes, and writes to the odd positions.
    let piece = |task, pointer| {
        let Task::Kernel(kernel) = task else { unreachable!() };
        Piece { kernel, pointers: pointer..pointer + 1, scalars: 0..0, cut_from: 0, has_filled_gaps: false }
    };
    let pieces = Task::Pieces(vec![piece(sums(9, 5), 0), piece(sums(2, HUGE), 1)]);
    let mut values = old.clone();
    let (results, one) = (values.as_mut_ptr() as usize, &raw const one as usize);
    for (task, pointers) in [
        (sums(1 << 20, 1 << 20), &[results][..]),
        (product([1 << 17, 32, 1 << 17]), &[one, one, results]),
        (pieces, &[results + 8, results]),
    ] {
        assert_interrupted(interrupt::watch(pressed, || {
            let _overwrite = interrupt::overwrite();
            launch(&task, 2, pointers)
        }));
        assert!(values == old);
    }
}

#[test]
fn once_an_array_is_overwritten_the_other_launches_follow() {
    let mut values = [0i64; 4];
    let pointers = [values.as_mut_ptr() as usize];
    interrupt::watch(pressed, || {
        let overwrite = interrupt::overwrite();
        launch(&sums(2, 5), 1, &pointers).unwrap();
        while interrupt::check(1 << 20).is_ok() {}
        launch(&sums(2, 6), 1, &pointers).unwrap();
        drop(overwrite);
        assert_interrupted(launch(&sums(2, 7), 1, &pointers));
    });
    assert_eq!(values, [15, 0, 15, 0]);
}

#[test]
fn short_work_never_listens() {
    let mut values = [0i64; 4];
    interrupt::watch(|| panic!("it listened"), || launch(&sums(2, 1000), 1, &[values.as_mut_ptr() as usize])).unwrap();
    assert_eq!(values, [499_500, 0, 499_500, 0]);
}
