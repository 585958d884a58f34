//! Programs that are written one operation at a time do the same run at once, fused, and traced into a function.

use fastrand::Rng;
use sateen_engine::{Array, Assignment, Device, Fusing, Index, IndexMode, Over, Result, Term, Views, evaluate, trace};
use sateen_math::{DType, Op};

use crate::{devices, noise, setting};

/// A random view of `array` with this shape, which is no larger on any axis.
fn window(rng: &mut Rng, array: &Array, shape: &[usize]) -> Result<Array> {
    let cut = |(&extent, &length): (&usize, &usize)| {
        let step = if 2 * length <= extent && rng.u8(..4) == 0 { 2 } else { 1 };
        let span = (length - 1) * step + 1;
        let start = rng.usize(..=extent - span) as isize;
        Index::Range { start: Some(start), stop: Some(start + span as isize), step: step as isize }
    };
    let view = array.slice(&array.shape().iter().zip(shape).map(cut).collect::<Vec<_>>())?;
    if rng.u8(..6) == 0 { view.flip(Some(&[rng.isize(0..2)])) } else { Ok(view) }
}

/// Runs the program of a seed on matrices of one shape, and gives those that it leaves.
fn program(seed: u64, arguments: &[Array]) -> Result<Vec<Array>> {
    let (mut rng, mut arrays) = (Rng::with_seed(seed), arguments.to_vec());
    let whole = arguments[0].shape().to_vec();
    for _ in 0..rng.usize(1..24) {
        let [a, b, c] = [(); 3].map(|()| arrays[rng.usize(..arrays.len())].clone());
        let part: Vec<usize> = whole.iter().map(|&extent| [extent, 1, rng.usize(1..=extent)][rng.usize(..3)]).collect();
        let [x, y, z] = [&a, &b, &c].map(|array| window(&mut rng, array, &part).unwrap());
        let axis = rng.isize(0..2);
        let made = match rng.u8(..16) {
            0..=2 => x.assign(&y.term().binary(Op::Subtract, &z.term())?.eval()?.term()).map(|()| None)?,
            3 => x.assign(&x.term().binary(Op::Add, &y.term())?).map(|()| None)?,
            4 => a.assign(&b.term().binary(Op::Maximum, &z.term().min(Over::ALL)?)?).map(|()| None)?,
            5 => {
                let positions = y.term().cast(DType::I32)?;
                x.put(&positions, &z.term(), None, IndexMode::Wrap).map(|()| None)?
            }
            6 => Some(a.term().binary(Op::Multiply, &b.term())?.unary(Op::Sin)?),
            7 | 8 => {
                let rolled = a.term().roll(&[rng.isize(-3..4)], rng.bool().then_some(&[axis]))?.eval()?;
                Some(rolled.term().binary(Op::Subtract, &b.term())?)
            }
            9 => {
                let (extent, at) = (whole[axis as usize], rng.usize(..=whole[axis as usize]));
                Some(Term::concat(&[&a.narrow(axis, at, extent - at)?.term(), &b.narrow(axis, 0, at)?.term()], axis)?)
            }
            10 => Some(a.term().binary(Op::Subtract, &b.term().var(Over::axes(&[axis]).kept(), 0.0)?.eval()?.term())?),
            11 => {
                Some(a.term().binary(Op::Add, &y.term().matmul(&z.transpose()?.term(), true, None)?.max(Over::ALL)?)?)
            }
            12 => {
                let pair = Term::complex(&a.term(), &b.term())?.eval()?;
                window(&mut rng, &pair.imaginary_part()?, &part)?.assign(&z.term())?;
                pair.real_part()?.put(&y.term().cast(DType::I32)?, &x.term(), None, IndexMode::Wrap)?;
                Some(pair.real_part()?.term().binary(Op::Subtract, &pair.imaginary_part()?.term())?)
            }
            13 => {
                let flat = a.copy()?.reshape(&[1, -1])?;
                let length = [1, rng.usize(1..=flat.size())];
                window(&mut rng, &flat, &length)?.assign(&window(&mut rng, &flat, &length)?.term())?;
                Some(flat.reshape(&[whole[0] as isize, -1])?.term().cumulative_sum(axis, None, false)?)
            }
            14 => {
                let stacked = Term::stack(&[&a.term(), &b.term(), &c.term()], axis)?.eval()?.term();
                let over = Over::axes(std::slice::from_ref(&axis));
                let centred = stacked.binary(Op::Subtract, &stacked.max(over.kept())?)?;
                Some(centred.var(over, 1.0)?.binary(Op::Add, &stacked.argmin(over)?.cast(DType::F32)?)?)
            }
            _ => arrays.drain(arguments.len()..arrays.len().min(arguments.len() + 2)).next().and(None),
        };
        arrays.extend(made.map(|term| term.eval()).transpose()?);
    }
    Ok(arrays)
}

fn digests(arrays: &[Array]) -> Vec<u64> {
    arrays.iter().map(|array| array.digest().unwrap()).collect()
}

/// Three matrices, the first two of which overlap if `overlapping`.
fn arguments(seed: u64, overlapping: bool, device: &Device) -> Vec<Array> {
    let (rows, columns) = [(3, 4), (12, 20), (1, 30), (33, 17)][seed as usize % 4];
    let (base, shift) = (noise(&[2 * rows, columns], seed, device), if overlapping { rows / 2 } else { rows });
    let windows = [0, shift].map(|start| base.narrow(0, start, rows).unwrap());
    windows.into_iter().chain([noise(&[columns, rows], !seed, device).transpose().unwrap()]).collect()
}

/// Each device with each seed. A GPU takes fewer, since it compiles every kernel.
fn cases() -> impl Iterator<Item = (Device, u64)> {
    let (first, count) = (setting("SATEEN_SEED", 0), setting("SATEEN_CASES", 400));
    devices().into_iter().flat_map(move |device| {
        let count = if device.is_cpu() { count } else { count.div_ceil(20) };
        (first..first + count).map(move |seed| (device.clone(), seed))
    })
}

#[test]
fn a_fused_program_gives_and_writes_what_it_does_unfused() {
    for (device, seed) in cases() {
        let expected = program(seed, &arguments(seed, seed % 3 == 0, &Device::cpu())).unwrap();
        let (given, fusing) = (arguments(seed, seed % 3 == 0, &device), Fusing::start());
        let results = program(seed, &given).unwrap();
        fusing.end().unwrap();
        assert_eq!(digests(&results), digests(&expected), "seed {seed} on {device}");
    }
}

#[test]
fn a_traced_program_is_a_pure_function_of_its_arguments() {
    for (device, seed) in cases() {
        let expected = program(seed, &arguments(seed, false, &Device::cpu())).unwrap();
        let (examples, given) = (arguments(seed + 4, false, &device), arguments(seed, false, &device));
        let traced = trace("program", &examples.iter().collect::<Vec<_>>(), |inside| program(seed, inside)).unwrap();
        let terms: Vec<Term> = given.iter().map(Array::term).collect();
        let results = traced.call(&terms.iter().collect::<Vec<_>>()).unwrap();
        let results = evaluate(&results.iter().map(Assignment::fresh).collect::<Vec<_>>()).unwrap();
        assert_eq!(digests(&results[..expected.len()]), digests(&expected), "seed {seed} on {device}");
        assert_eq!(digests(&given), digests(&arguments(seed, false, &device)), "seed {seed} on {device}");
    }
}

#[test]
fn a_stencil_of_27_points_is_cut_along_its_rows_on_a_gpu_too() {
    let u = noise(&[20, 30, 40], 0, &Device::cpu()).term();
    let rolls = (0..27).map(|n| u.roll(&[n / 9 - 1, n / 3 % 3 - 1, n % 3 - 1], Some(&[0, 1, 2])).unwrap());
    let stencil = rolls.reduce(|sum, rolled| sum.binary(Op::Add, &rolled).unwrap()).unwrap();
    let tasks = sateen_engine::tasks(&[Assignment::fresh(&stencil)]).unwrap();
    assert!(matches!(&tasks[..], [(sateen_plan::Task::Pieces(pieces), _)] if pieces.len() == 27));
}

#[test]
fn a_periodic_stencil_compiles_for_cuda_with_its_rows_whole() {
    if !sateen_cuda::nvrtc_present() {
        return assert!(std::env::var("SATEEN_REQUIRE_NVRTC").is_err(), "NVRTC was not found");
    }
    for (shape, count, architecture) in [(&[300, 1000][..], 3, 90), (&[20, 30, 40], 9, 75)] {
        let u = noise(shape, 0, &Device::cpu()).term();
        let rolls = (0..shape.len() as isize).flat_map(|axis| [1, -1].map(|shift| u.roll(&[shift], Some(&[axis]))));
        let scaled = u.binary(Op::Multiply, &Term::weak(-4.0)).unwrap();
        let stencil = rolls.fold(scaled, |sum, rolled| sum.binary(Op::Add, &rolled.unwrap()).unwrap());
        let [(task, alignments)] = &sateen_engine::tasks(&[Assignment::fresh(&stencil)]).unwrap()[..] else {
            panic!("a stencil is one task");
        };
        assert!(matches!(task, sateen_plan::Task::Pieces(pieces) if pieces.len() == count), "{task}");
        sateen_cuda::compile_only(task, alignments, architecture).unwrap();
    }
}
