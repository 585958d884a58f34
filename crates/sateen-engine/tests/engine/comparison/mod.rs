//! Seeded random expressions over random views, against a naive evaluator, bit for bit, on every instruction set and
//! device that is present.
//!
//! `SATEEN_CASES=N` runs N small cases and a twentieth as many large ones, from the seed `SATEEN_SEED`.

mod case;
mod data;
mod naive;
mod order;

use std::sync::atomic::{AtomicU64, Ordering};

use sateen_engine::{Array, Assignment, Combine, Device, IndexMode, Term, Views, evaluate, explain};
use sateen_math::{DType, Scalar};

use case::{Both, Case, Stored};
use data::View;
use naive::Naive;

use crate::setting;

const CASES: u64 = 800;

/// Runs cases on all cores, and fails with the first few that differ.
fn compare(devices: &[(String, Device)], count: u64, most: usize) {
    let (first, next) = (setting("SATEEN_SEED", 0), AtomicU64::new(0));
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&done| done < count);
        let outcome = |seed| std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(seed, devices, most)));
        seeds.map(|done| first + done).filter(|&seed| outcome(seed).is_err()).take(3).collect::<Vec<u64>>()
    };
    let failed: Vec<u64> = std::thread::scope(|scope| {
        let workers: Vec<_> =
            (0..std::thread::available_parallelism().unwrap().get()).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failed.is_empty(), "seeds {failed:?} failed; repeat one with SATEEN_SEED and SATEEN_CASES=1");
}

/// The row-major positions in a stored array of the elements that its views pick.
fn positions(stored: &Stored) -> Naive {
    let mut position = 0i64..;
    let all = Naive::from_fn(&stored.naive.shape, DType::I64, |_| position.next().unwrap().into());
    stored.views.iter().fold(all, |naive, view| view.on_naive(&naive))
}

/// Chooses where a value goes, and updates the naive memory to match. Gives each device's assignment.
fn destination(case: &mut Case<'_>, value: &Both, taken: &mut Vec<usize>) -> Vec<Assignment> {
    let shape = &value.naive.shape;
    let seen = |stored: &Stored, device: usize| {
        stored.views.iter().fold(stored.arrays[device].clone(), |array, view| view.on(&array))
    };
    let reusable = (0..case.stored.len()).find(|number| {
        let array = seen(&case.stored[*number], 0);
        array.shape() == shape && array.is_writable() && !taken.contains(number)
    });
    let number = reusable.filter(|_| case.rng.u8(..4) > 0).unwrap_or_else(|| {
        case.store(shape, value.naive.dtype, false);
        case.stored.len() - 1
    });
    taken.push(number);
    let stored = &mut case.stored[number];
    let count = shape.first().copied().unwrap_or(0);
    if count > 0 && case.rng.u8(..4) == 0 {
        stored.views.push(View::Slice { axis: 0, start: count - 1, count, step: -1 });
    }
    let rows: Option<Vec<i64>> =
        (count > 0 && case.rng.u8(..5) == 0).then(|| (0..count).map(|_| case.rng.i64(0..count as i64)).collect());
    case.story.push(format!("written to array {number} through {:?}, scattered: {}", stored.views, rows.is_some()));

    let (value, mut places) = (value.cast(stored.naive.dtype), positions(stored));
    if let Some(rows) = &rows {
        places = places.pick(shape, |index| index[0] = rows[index[0]] as usize);
    }
    let combine = if rows.is_some() { order::combine(&mut case.rng, value.naive.dtype) } else { Combine::Replace };
    order::scatter(&mut stored.naive, &places, &value.naive, combine);
    let assignment = |(device, term): (usize, &Term)| match (&rows, seen(stored, device)) {
        (None, array) => Assignment::to(array, term.clone()),
        (Some(rows), array) => {
            let rows = Array::from_slice(rows, &[count], array.device())?.term();
            Assignment::put(&array, &rows, term, Some(0), IndexMode::Check, combine)
        }
    };
    value.terms.iter().enumerate().map(assignment).map(Result::unwrap).collect()
}

/// A random case, with each device's assignments and the naive values of the new arrays.
fn build(seed: u64, devices: &[Device], most: usize) -> (Case<'_>, Vec<Vec<Assignment>>, Vec<Naive>) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (mut shape, mut dtype, wild) = (data::shape(&mut rng, most), data::dtype(&mut rng), rng.u8(..3) == 0);
    let is_layered = seed % 4 == 3;
    if is_layered {
        let (batch, k) = (data::choose(&mut rng, &[1, 1, 2, 3]), data::extent(&mut rng, most / 32).max(2));
        shape = [batch, data::extent(&mut rng, most / 4 / k), k][usize::from(batch == 1)..].into();
        dtype = data::choose(&mut rng, &[dtype, dtype, DType::F32, DType::F64]);
    }
    let frame = (!is_layered && shape.len() > 1 && rng.bool()).then(|| shape.clone());
    let (values, stored, story) = Default::default();
    let mut case = Case { rng, devices, most, wild, frame, is_layered, values, stored, story };
    let (shape, steps) = if case.frame.is_some() { (case.beside(&shape), 4) } else { (shape, 0) };
    let first = case.leaf(&shape, dtype);
    case.values.push(first);
    for _ in 0..steps + case.rng.usize(1..if most > 10_000 { 6 } else { 10 }) {
        case.step();
    }
    let (mut assignments, mut fresh, mut taken) = (vec![Vec::new(); devices.len()], Vec::new(), Vec::new());
    for output in 0..data::choose(&mut case.rng, &[1, 1, 1, 2, 3]) {
        let number = if output == 0 { case.values.len() - 1 } else { case.rng.usize(..case.values.len()) };
        let value = case.values[number].clone();
        case.story.push(format!("output: value {number}"));
        let each = if case.rng.u8(..3) == 0 {
            destination(&mut case, &value, &mut taken)
        } else {
            fresh.push(value.naive);
            value.terms.iter().map(Assignment::fresh).collect()
        };
        assignments.iter_mut().zip(each).for_each(|(all, one)| all.push(one));
    }
    (case, assignments, fresh)
}

fn difference(array: &Array, expected: &Naive) -> Option<String> {
    if (array.shape(), array.dtype()) != (&expected.shape[..], expected.dtype) {
        return Some(format!("{array:?} should be {} {:?}", expected.dtype, expected.shape));
    }
    let read = |bytes: &[u8]| {
        bytes.chunks(expected.dtype.size()).map(|bytes| Scalar::from_bytes(expected.dtype, bytes)).collect()
    };
    let values: Vec<Scalar> = array.with_bytes(read).unwrap();
    let mut wrong = (0..values.len()).filter(|&i| !naive::same(values[i], expected.values[i]));
    let first = wrong.next()?;
    let (got, want, count) = (values[first], expected.values[first], wrong.count() + 1);
    Some(format!("{count} elements of {array:?} differ; element {first} is {got:?}, not {want:?}"))
}

fn run(seed: u64, named: &[(String, Device)], most: usize) {
    let devices: Vec<Device> = named.iter().map(|(_, device)| device.clone()).collect();
    let (case, assignments, fresh) = build(seed, &devices, most);
    for (device, assignments) in assignments.iter().enumerate() {
        let fault = evaluate(assignments).map(|arrays| {
            let stored = case.stored.iter().map(|stored| (&stored.arrays[device], &stored.naive));
            arrays.iter().zip(&fresh).chain(stored).find_map(|(array, naive)| difference(array, naive))
        });
        if let Some(fault) = fault.unwrap_or_else(|error| Some(error.to_string())) {
            let plan = explain(assignments).unwrap_or_default();
            panic!("seed {seed} on {}: {fault}\n{}\n{plan}", named[device].0, case.story.join("\n"));
        }
    }
}

fn gpus() -> Vec<(String, Device)> {
    crate::gpu().map(|gpu| (gpu.to_string(), gpu)).into_iter().collect()
}

#[test]
fn small_expressions_have_the_naive_bits_on_every_cpu() {
    // Only the default queue runs small work without a plan.
    let devices = [crate::cpus(), vec![("the default queue".into(), Device::cpu())]].concat();
    compare(&devices, setting("SATEEN_CASES", CASES), 1500);
}

#[test]
fn large_expressions_have_the_naive_bits_on_every_cpu() {
    compare(&crate::cpus(), setting("SATEEN_CASES", CASES).div_ceil(20), 300_000);
}

#[test]
fn small_expressions_have_the_naive_bits_on_the_gpu() {
    gpus().chunks(1).for_each(|gpu| compare(gpu, setting("SATEEN_CASES", CASES), 1500));
}

#[test]
fn large_expressions_have_the_naive_bits_on_the_gpu() {
    gpus().chunks(1).for_each(|gpu| compare(gpu, setting("SATEEN_CASES", CASES).div_ceil(20), 300_000));
}

#[test]
fn the_kernels_of_random_expressions_compile_for_cuda() {
    if !sateen_cuda::nvrtc_present() {
        assert!(std::env::var("SATEEN_REQUIRE_NVRTC").is_err(), "SATEEN_REQUIRE_NVRTC is set, but NVRTC was not found");
        return eprintln!("skipped: NVRTC was not found");
    }
    let (first, cpu) = (setting("SATEEN_SEED", 0), [Device::cpu()]);
    for seed in first..first + setting("SATEEN_CASES", CASES).div_ceil(20) {
        for (task, alignments) in sateen_engine::tasks(&build(seed, &cpu, 1500).1[0]).unwrap() {
            sateen_cuda::compile_only(&task, &alignments, 90)
                .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{task}"));
        }
    }
}
