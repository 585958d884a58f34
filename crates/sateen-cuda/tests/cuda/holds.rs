//! The back end under strain: exhausted memory, huge tensors, streams, threads, graphs and `fork`.

use std::sync::Arc;

use sateen_math::{DType, Op, Pointwise, Scalar};
use sateen_plan::backend::Arguments;
use sateen_plan::kernel::{Access, Action, Axis, Body, Instruction, Store};
use sateen_plan::reducer::Reducer;
use sateen_plan::{Backend, ErrorKind, Kernel, Task};

use crate::rig::{Block, gpu, launch};

/// A kernel of instructions that each read the one before, which stores the last. Access 0 is dense, and access 1 is
/// dense over level 0.
fn chain(extents: &[(usize, usize)], steps: Vec<(Action, DType, usize)>, pointer: usize, dtype: DType) -> Task {
    let axes: Vec<Axis> = extents.iter().map(|&(extent, level)| Axis { extent, level }).collect();
    let accesses = [1, 0].map(|deepest| {
        let after = |axis: usize| {
            axes[axis..].iter().skip(1).filter(|a| a.level <= deepest).map(|a| a.extent as isize).product()
        };
        Access {
            offset: 0,
            strides: (0..axes.len()).map(|axis| if axes[axis].level <= deepest { after(axis) } else { 0 }).collect(),
        }
    });
    let stores = vec![Store { value: steps.len() - 1, pointer, dtype, access: 1, level: 0 }];
    let instructions = steps.into_iter().map(|(action, dtype, level)| Instruction { action, dtype, level }).collect();
    Task::Kernel(Kernel::new(Arc::new(Body { instructions, stores }), axes, accesses.into()))
}

fn apply(function: Pointwise, operands: &[usize]) -> Action {
    Action::Apply(function, operands.into())
}

/// Adds the launch's scalar to bytes, from pointer 0 to pointer `to`.
fn increment(count: usize, to: usize) -> Task {
    let load = Action::Load { pointer: 0, dtype: DType::U8, access: 0, shift: None };
    let steps = [load, Action::Scalar(0), apply(Pointwise::Op(Op::Add), &[0, 1])].map(|action| (action, DType::I32, 0));
    chain(&[(count, 0)], steps.into(), to, DType::U8)
}

#[test]
fn exhausted_memory_is_an_error_after_which_the_device_works() {
    let Some(cuda) = gpu() else { return };
    assert_eq!(cuda.allocate(usize::MAX / 2).unwrap_err().kind(), ErrorKind::Memory);
    // The largest block that fits, halved until it does, leaves room for the other tests. A second does not fit.
    let free = |address, bytes| {
        // SAFETY: each block was just allocated.
        unsafe { cuda.free(address, bytes) }
    };
    let sizes = std::iter::successors(Some(1usize << 40), |bytes| Some(bytes / 4 * 3));
    let (address, bytes) = { sizes }.find_map(|bytes| Some((cuda.allocate(bytes).ok()?, bytes))).unwrap();
    let error = cuda.allocate(bytes).unwrap_err();
    assert!(error.kind() == ErrorKind::Memory && error.to_string().contains(&bytes.to_string()), "{error}");
    // Freed memory serves another stream, though the pool holds it.
    free(address, bytes);
    drop(Block::new(&cuda.new_stream().unwrap(), bytes));
    cuda.release_pool().unwrap();
    let block = Block::holding(&cuda, &[1, 2]);
    launch(&cuda, &increment(2, 0), &[block.address], &[Scalar::new(1)]);
    assert_eq!(block.read(0..2), [2, 3]);
    assert_eq!(sateen_cuda::ordinal_of(block.address).unwrap(), 0);
}

#[test]
fn more_than_two_to_the_32_elements_are_all_reached() {
    let Some(cuda) = gpu() else { return };
    let (rows, columns) = (17_000_001, 255);
    let count = rows * columns;
    let (data, sums) = (Block::new(&cuda, count), Block::new(&cuda, 8 * rows));
    let steps = vec![
        (Action::Index(0), DType::I64, 0),
        (Action::Constant(Scalar::new(columns as i64)), DType::I64, 0),
        (apply(Pointwise::Op(Op::Remainder), &[0, 1]), DType::I64, 0),
        (apply(Pointwise::Cast(DType::U8), &[2]), DType::I32, 0),
    ];
    launch(&cuda, &chain(&[(count, 0)], steps, 0, DType::U8), &[data.address], &[]);
    assert_eq!(data.read(count - columns..count), (0..columns as u8).collect::<Vec<u8>>());

    let sum = |extents: &[(usize, usize)], by_columns: bool, last: usize| {
        let steps = vec![
            (Action::Load { pointer: 0, dtype: DType::U8, access: 0, shift: None }, DType::I32, 1),
            (apply(Pointwise::Cast(DType::U64), &[0]), DType::U64, 1),
            (Action::Reduce(Reducer::Fold(Op::Add), [1][..].into()), DType::U64, 0),
        ];
        let mut task = chain(extents, steps, 1, DType::U64);
        if let (Task::Kernel(kernel), true) = (&mut task, by_columns) {
            kernel.accesses[0].strides = [1, columns as isize][..].into();
        }
        launch(&cuda, &task, &[data.address, sums.address], &[]);
        Scalar::from_bytes(DType::U64, &sums.read(8 * last..8 * last + 8)).to::<u64>() as usize
    };
    let row = columns * (columns - 1) / 2;
    assert_eq!(sum(&[(count, 1)], false, 0), rows * row);
    assert_eq!(sum(&[(rows, 0), (columns, 1)], false, rows - 1), row);
    assert_eq!(sum(&[(columns, 0), (rows, 1)], true, columns - 1), rows * (columns - 1));
}

#[test]
fn a_stream_that_follows_another_sees_its_work() {
    let Some(cuda) = gpu() else { return };
    // SAFETY: 2 is the per-thread default stream.
    let streams = [cuda.new_stream().unwrap(), unsafe { cuda.adopt_stream(2) }.unwrap(), cuda.clone()];
    let count = 1 << 26;
    let block = Block::holding(&cuda, &vec![0; count]);
    for turn in 0..30 {
        streams[turn % 3].follow(&streams[(turn + 2) % 3]).unwrap();
        launch(&streams[turn % 3], &increment(count, 0), &[block.address], &[Scalar::new(1)]);
    }
    assert!(block.read(0..count).iter().all(|&byte| byte == 30));
}

#[test]
fn threads_share_a_queue_and_free_blocks_that_kernels_still_use() {
    let Some(cuda) = gpu() else { return };
    std::thread::scope(|scope| {
        for (thread, count) in [100, 100, 100, 3 << 20, 3 << 20].into_iter().enumerate() {
            let cuda = if thread % 3 == 0 { cuda.new_stream().unwrap() } else { cuda.clone() };
            scope.spawn(move || {
                let mut block = Block::holding(&cuda, &vec![thread as u8; count]);
                for _ in 0..100 {
                    let next = Block::new(&cuda, count);
                    launch(&cuda, &increment(count, 1), &[block.address, next.address], &[Scalar::new(2)]);
                    block = next;
                }
                assert!(block.read(0..count).iter().all(|&byte| byte == 200 + thread as u8));
            });
        }
    });
}

#[test]
fn a_graph_runs_only_when_replayed_and_outlives_its_tasks() {
    let Some(cuda) = gpu() else { return };
    let (block, prepared) = (Block::holding(&cuda, &[0; 1000]), cuda.prepare(&increment(1000, 0), &[16]).unwrap());
    let (pointers, scalars) = ([block.address], [[Scalar::new(1)], [Scalar::new(10)]]);
    let launches =
        scalars.each_ref().map(|scalars| (&*prepared, Arguments { pointers: &pointers, scalars, workspace: 0 }));
    // SAFETY: the block outlives the replays.
    let graph = unsafe { cuda.record(&launches) }.unwrap().unwrap();
    drop(prepared);
    assert_eq!(block.read(0..1000), [0; 1000]);
    for _ in 0..3 {
        // SAFETY: as above.
        unsafe { cuda.launch(&*graph, Arguments::default()) }.unwrap();
    }
    assert_eq!(block.read(0..1000), [33; 1000]);
}

#[test]
#[cfg(unix)]
fn a_child_of_fork_gets_an_error() {
    let Some(cuda) = gpu() else { return };
    let mut status = -1;
    // SAFETY: the child only allocates a message, which the C library makes safe, and leaves without unwinding.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::_exit(i32::from(!cuda.allocate(8).is_err_and(|error| error.to_string().contains("forked"))));
        }
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!(status, 0);
    cuda.wait().unwrap();
}

#[test]
fn a_missing_gpu_is_a_one_line_error() {
    let error = sateen_cuda::Cuda::open(1000).err().unwrap();
    assert!(
        error.kind() == ErrorKind::Device
            && error.to_string().starts_with("cuda: ")
            && !error.to_string().contains('\n')
    );
}
