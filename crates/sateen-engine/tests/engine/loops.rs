//! A loop's kernel gives the same bits with each instruction set and count of threads, and compiles for CUDA.

use sateen_engine::{Array, Assignment, Device, IndexMode, Over, Result, Rng, Term, evaluate, scan, tasks};
use sateen_math::{DType, Op};
use sateen_plan::Task;

use crate::{cpus, gpu, noise};

/// The results of worlds that draw, look up a table and follow a policy with `hidden` units, in `dtype`.
fn worlds(count: usize, hidden: usize, dtype: DType, device: &Device) -> Result<Vec<Assignment>> {
    let values = |shape: &[usize], seed| {
        Ok::<_, sateen_engine::Error>(noise(shape, seed, device).term().cast(dtype)?.eval()?.term())
    };
    let (first, second, table, rng) =
        (values(&[2, hidden], 0)?, values(&[hidden, 2], 1)?, values(&[2], 2)?, Rng::new(3));
    let step = |arguments: &[Array]| {
        let [state, time, row] = [0, 1, 2].map(|number| arguments[number].term());
        let action = state.matmul(&first, true, None)?.unary(Op::Sign)?.matmul(&second, true, None)?;
        let choice = rng.integers(&Term::weak(0i64), &Term::weak(1i64), &[count, 2], DType::I32, device)?;
        let state = action.binary(Op::Add, &table.take(&choice, 0, IndexMode::Clip)?)?.binary(Op::Multiply, &row)?;
        let is_zero = state.sum(Over::axes(&[-1]), None)?.binary(Op::Equal, &time)?;
        Ok(vec![state.clone(), time.binary(Op::Add, &time)?, state, is_zero, time])
    };
    let results = scan(&[values(&[count, 2], 4)?, values(&[], 5)?], &[values(&[21, count, 1], 6)?], None, false, step)?;
    Ok(results.iter().map(Assignment::fresh).collect())
}

const CASES: [(usize, usize, DType); 9] = [
    (5000, 4, DType::F32),
    (1100, 30, DType::F64),
    (333, 3, DType::BF16),
    (70, 2, DType::Complex64),
    (64, 2, DType::I8),
    (200, 21, DType::F32),
    (13, 21, DType::F32),
    (7, 9, DType::F64),
    (3, 2, DType::F32),
];

#[test]
fn a_loop_has_the_same_bits_on_every_device() {
    let devices = cpus().into_iter().chain(gpu().map(|gpu| ("cuda".into(), gpu)));
    let digests = |device: &Device| {
        let results =
            CASES.map(|(count, hidden, dtype)| evaluate(&worlds(count, hidden, dtype, device).unwrap()).unwrap());
        Vec::from_iter(results.iter().flatten().map(|result| result.digest().unwrap()))
    };
    let expected = digests(&Device::cpu());
    devices.for_each(|(name, device)| assert_eq!(digests(&device), expected, "{name}"));
}

#[test]
fn independent_worlds_are_one_kernel_that_compiles_for_cuda() {
    for ((count, hidden, dtype), architecture) in CASES.into_iter().zip([75, 90].into_iter().cycle()) {
        let [(task, alignments)] = &tasks(&worlds(count, hidden, dtype, &Device::cpu()).unwrap()).unwrap()[..] else {
            panic!("worlds of {dtype} take several launches")
        };
        assert!(matches!(task, Task::Loop(kernel) if kernel.lanes() == count && kernel.steps() == 21), "{task}");
        if sateen_cuda::nvrtc_present() {
            let source = sateen_cuda::compile_only(task, alignments, architecture);
            let source = source.unwrap_or_else(|error| panic!("{error}\n{task}"));
            // With one for each weight, a policy of two layers would take minutes to compile.
            assert!(source.matches("assume_aligned").count() <= alignments.len());
        }
    }
}
